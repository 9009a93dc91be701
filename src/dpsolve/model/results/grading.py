"""Submissions, and what was found in each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from dpsolve.errors import InputError
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.display import Displayed
from dpsolve.model.solution import Lookahead


class Submission(NamedTuple):
    """Each part is read when its turn comes, and may raise `InputError` then."""

    name: str
    values: Callable[[], Any] | None  # gives `Tables`, or `Matrices` for LQR
    policy: Callable[[], Any] | None  # gives a `Policy`, or `Matrices`


class WrongNumbers(NamedTuple):
    part: str  # "values", or the name of a matrix
    t: int | None  # None without a horizon
    at: Ints  # states, or rows of indices into the matrix
    given: Floats  # NaN where there is none
    expected: Floats
    checked: int


class WrongActions(NamedTuple):
    t: int | None
    at: Ints  # states
    faults: Sequence[Literal["missing", "not offered", "not optimal", "never ends"]]
    action: Ints  # the code of a wrong action taken, or NO_ACTION
    written: Sequence[str]  # what stands there, where that is no offered action
    right: Lookahead
    part: str = "policy"


class Verdict(NamedTuple):
    name: str
    findings: tuple[WrongNumbers | WrongActions, ...] = ()  # none of them empty
    errors: tuple[InputError, ...] = ()  # why a part could not be read

    @property
    def passed(self) -> bool:
        return not (self.findings or self.errors)


@dataclass(frozen=True, eq=False, repr=False)
class Grading(Displayed):
    solution: Any  # the `Solution` or `LQRSolution` that all were held against
    within: float
    iterations: int | None  # K, if the values asked for are V_K
    verdicts: tuple[Verdict, ...]

    @property
    def passed(self) -> bool:
        return all(verdict.passed for verdict in self.verdicts)

    def __repr__(self) -> str:
        return f"<grading: {sum(verdict.passed for verdict in self.verdicts):,} of {len(self.verdicts):,} passed>"
