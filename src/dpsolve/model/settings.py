"""What a caller may change in a problem file without editing it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

_NO_PARAMS: Mapping[str, Any] = {}


class Settings(NamedTuple):
    """`gamma` or `horizon` replaces a file's `average`, and `average` replaces both."""

    gamma: float | None = None
    horizon: float | None = None  # a number of steps or a length of time, or inf to drop the file's
    average: bool = False
    params: Mapping[str, Any] = _NO_PARAMS  # values, or the text given to --set
