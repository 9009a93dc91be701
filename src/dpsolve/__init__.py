"""Dynamic programming and optimal control, with a true error bound on every answer.

Each name is imported when first used, so that the command line loads only what its command needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dpsolve.api.policies import evaluate, explain, grade, simulate
    from dpsolve.api.problems import from_arrays, from_gymnasium, from_pairs, load, lqr, render, solve
    from dpsolve.api.studies import compare, plot, thresholds, turnpike
    from dpsolve.errors import InputError, NoAnswerError

__all__ = [
    "InputError",
    "NoAnswerError",
    "compare",
    "evaluate",
    "explain",
    "from_arrays",
    "from_gymnasium",
    "from_pairs",
    "grade",
    "load",
    "lqr",
    "plot",
    "render",
    "simulate",
    "solve",
    "thresholds",
    "turnpike",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        for home in ("errors", "api.problems", "api.policies", "api.studies"):
            if found := getattr(import_module(f"dpsolve.{home}"), name, None):
                return found
    raise AttributeError(f"module 'dpsolve' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
