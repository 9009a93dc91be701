"""Lets problems and results show as tables in a notebook."""

from collections.abc import Callable
from typing import ClassVar


class Displayed:
    # The package sets this to the HTML writer, so that records need not depend on the reports.
    to_html: ClassVar[Callable[[Displayed], str]]

    def _repr_html_(self) -> str:
        return Displayed.to_html(self)
