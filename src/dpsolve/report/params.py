"""The params under which a result was worked out, which every output records."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Any

import numpy as np

from dpsolve.report.document import Document, Note
from dpsolve.report.style import significant

RECORDED_ENTRIES = 10_000  # JSON gives only the shape of a larger table
WRITTEN_CHARACTERS = 40  # and a page that of one that takes more room


def params_of(result: Any) -> Mapping[str, Any] | None:
    """Those that hold for the whole result, and so not those that it varies. None if it is about no problem."""
    lists = (getattr(result, name, None) for name in ("solutions", "regimes", "verdicts"))
    parts = next(filter(None, lists), [getattr(result, "solution", result)])
    every = [problem.params for problem in dict.fromkeys(getattr(part, "problem", None) for part in parts) if problem]
    if not every:
        return None
    varied = result.name if hasattr(result, "regimes") else None
    first, *rest = every
    return {
        name: value
        for name, value in first.items()
        if name != varied and all(_plain(other.get(name, "")) == _plain(value) for other in rest)
    }


def params_text(params: Mapping[str, Any]) -> str:
    """Such as `p = 0.4, price = [1, 2], demand = a table of 12 × 3`."""
    return ", ".join(f"{name} = {_brief(value)}" for name, value in params.items())


def with_params(document: Document, params: Mapping[str, Any] | None) -> Document:
    """The page with a line of params under its title and the plain notes that follow that."""
    if not params:
        return document
    end = 1 + len(list(takewhile(lambda block: isinstance(block, Note) and not block.tone, document[1:])))
    return [*document[:end], Note(f"params: {params_text(params)}"), *document[end:]]


def params_data(params: Mapping[str, Any]) -> dict[str, Any]:
    """For JSON."""
    return {name: _plain(value) for name, value in params.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return {"shape": list(value.shape)} if value.size > RECORDED_ENTRIES else _plain(value.tolist())
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, str | int):
        return value
    number = float(value)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _brief(value: Any) -> str:
    if not isinstance(value, Mapping | list | tuple) and not np.ndim(value):
        return _written(_plain(value))
    shape = getattr(value, "shape", (len(value),))
    if np.prod(shape) <= WRITTEN_CHARACTERS and len(text := _written(_plain(value))) <= WRITTEN_CHARACTERS:
        return text
    return f"a table of {' × '.join(f'{length:,}' for length in shape)}"


def _written(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_written(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_written, value))}]"
    return significant(value, 12) if isinstance(value, float) else str(value)
