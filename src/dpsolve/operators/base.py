"""The interface through which methods and certificates see a model: its Bellman operator

    (TV)(s) = max over a of r(s, a) + gamma E[V(s') | s, a].

Payoffs are rewards here, so a cost is negated. A policy is an integer for each state, in the operator's own numbering
of the choices; `actions` turns it into the problem's action codes.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, Protocol

from dpsolve.model.arrays import Floats, Ints


class Backup(NamedTuple):
    values: Floats  # TV
    policy: Ints  # greedy for V: the first action within the slack of the best
    low: float  # the least and the greatest of TV - V
    high: float
    rounding: float  # the most by which any of these is off, the rounding of the model's own numbers included
    expected: Floats | None = None  # E[V(s')] for each stored row, where the operator computed that on the way

    @property
    def residual(self) -> float:
        """The Bellman residual, max |TV - V|."""
        return max(self.high, -self.low)

    @property
    def span(self) -> float:
        return self.high - self.low


class QValues(NamedTuple):
    """One item for each offered action, state by state. A terminal state has one, with the code NO_ACTION."""

    state: Ints
    action: Ints
    q: Floats


class Rounding(NamedTuple):
    """A computed Q-value is off by at most `absolute` + `relative` (|r| + gamma E|V(s')|)."""

    relative: float
    absolute: float = 0.0


class BellmanOperator(Protocol):
    @property
    def n_states(self) -> int: ...

    @property
    def gamma(self) -> float: ...

    @property
    def rounding(self) -> Rounding: ...

    def backup(self, values: Floats, slack: float = 0.0) -> Backup:
        """TV and a greedy policy. A later action displaces an earlier one only if it is better by `slack`."""

    def apply(self, values: Floats) -> Floats:
        """TV alone."""

    def for_policy(self, policy: Ints) -> BellmanOperator:
        """The operator T_pi of one policy."""

    def q_values(self, values: Floats, states: Ints | None = None) -> QValues:
        """Each action's one-step lookahead, in these states (ascending) or in all."""

    def actions(self, policy: Ints) -> Ints:
        """The policy's action code in each state; NO_ACTION in a terminal state."""


def remembering_the_last[Method: Callable[..., "Backup"]](backup: Method) -> Method:
    """Lets a method and its certificate share one backup. Arrays are compared by identity, and never modified."""

    @wraps(backup)
    def remembered(operator: Any, values: Floats, slack: float = 0.0) -> Backup:
        last = getattr(operator, "_last_backup", None)
        if last is None or last[0] is not values or last[1] != slack:
            operator._last_backup = last = None  # frees the old arrays before the new ones are made
            operator._last_backup = last = values, slack, backup(operator, values, slack)
        return last[2]

    return remembered  # type: ignore[return-value]


def forget_last_backup(operator: Any) -> None:
    """Frees the remembered backup, which may hold a number for each pair."""
    operator._last_backup = None
