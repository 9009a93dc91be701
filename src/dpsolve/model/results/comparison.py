"""One problem solved under several settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from dpsolve.errors import InputError, NoAnswerError
from dpsolve.model.arrays import Bools
from dpsolve.model.display import Displayed


class Trial(NamedTuple):
    setting: Mapping[str, Any]  # what varies: gamma, horizon, params by name, method
    solution: Any = None  # a Solution or an LQRSolution; after a failure, the best that was reached, if any
    seconds: float = 0.0
    failure: InputError | NoAnswerError | None = None
    gap: float | None = None  # the largest difference from the first method's values (or P) in the same setting
    agrees: bool = False  # it is certified, and the gap is within what the two methods promise
    differs: Bools | None = None  # per state: no action is optimal here in every setting
    policy: int = 0  # trials with the same optimal actions everywhere share a number, counted from 1
    moved: Bools | None = None  # for the first trial with a number: where it differs from the number before


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    trials: tuple[Trial, ...]
    differing: int = 0  # states in which no action is optimal in every setting
    by_method: bool = False

    @property
    def solutions(self) -> list[Any]:
        """One per setting; None where there is none."""
        return [trial.solution for trial in self.trials]

    @property
    def distinct(self) -> list[Trial]:
        """The trials with an answer, less those that only confirm another method's."""
        return [t for t in self.trials if t.solution is not None and not (t.agrees and t.gap is not None)]

    def __repr__(self) -> str:
        return f"<comparison of {len(self.trials)} settings>"
