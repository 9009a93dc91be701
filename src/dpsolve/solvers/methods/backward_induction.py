"""Backward induction (Puterman, Markov Decision Processes, 4.5).

V_0 is the final payoff, and V_k = T V_(k-1) is the optimal value with k steps to go. The only error is rounding, which
is carried along.
"""

from collections.abc import Callable, Iterator
from math import inf
from typing import NamedTuple

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Floats, Ints, differences
from dpsolve.model.solution import KEPT_STAGE_VALUES
from dpsolve.operators.base import BellmanOperator
from dpsolve.operators.sparse import SparseOperator
from dpsolve.solvers.translation import OVERFLOW

TIE = 1e-13  # rounding may part tied actions by the error so far; allowing all of it would compound


class Layer(NamedTuple):
    """The result of one backup, with the values and errors that it read."""

    to_go: int
    values: Floats
    errors: Floats | float  # a bound for each state, or one for all
    later: Floats | None = None
    later_errors: Floats | float = 0.0
    action: Ints | None = None  # the code of a best action in each state


def backward_induction(
    operator_at: Callable[[int], BellmanOperator],
    final: Floats,
    horizon: int,
    uniform_error: float,
    needs_actions: Callable[[int], bool],
    first: Layer | None = None,
) -> Iterator[Layer]:
    """Yields the layers with 0 to `horizon` steps to go, or those from `first` on.

    One error bound serves all states for as long as it promises to stay below `uniform_error`. After that each state
    has its own, which takes three backups a stage.
    """
    is_exact = final.dtype.hasobject
    sizes = np.zeros(1) if is_exact else np.where(np.isfinite(final), np.abs(final), 0.0)
    layer = Layer(0, final, EPS * float(sizes.max()))
    if layer.errors * max(horizon, 1) > uniform_error:
        layer = layer._replace(errors=EPS * sizes)
    yield (layer := first or layer)
    for to_go in range(layer.to_go + 1, horizon + 1):
        operator = operator_at(horizon - to_go)
        later, later_errors = _fitted(layer.values, operator), layer.errors
        slack = min(float(np.min(later_errors)), TIE, uniform_error / horizon)
        step = operator.backup(later, slack)
        if not (is_exact or step.residual < inf) and _has_overflowed(operator, later, step.values):
            raise NoAnswerError(OVERFLOW)
        if isinstance(later_errors, float) and later_errors + (horizon - to_go + 1) * step.rounding <= uniform_error:
            errors: Floats | float = float(operator.gamma) * later_errors + slack + step.rounding
        else:
            later_errors = later_errors if isinstance(later_errors, float) else _fitted(later_errors, operator)
            errors = _errors_by_state(operator, later, later_errors, step.values) + slack
        layer = Layer(
            to_go,
            step.values,
            errors,
            later,
            later_errors,
            operator.actions(step.policy) if needs_actions(to_go) else None,
        )
        yield layer


def all_stages_fit(n_states: int, horizon: int) -> bool:
    """Whether every stage is kept without being asked for."""
    return n_states * (horizon + 1) <= KEPT_STAGE_VALUES


def _errors_by_state(operator: BellmanOperator, later: Floats, later_errors: Floats | float, values: Floats) -> Floats:
    """T is monotone, so backing up the two ends of each value's interval encloses the true result."""
    relative, absolute = operator.rounding
    radius = later_errors + 3 * relative * np.where(np.isfinite(later), np.abs(later), 0.0)
    upper = lower = operator
    if absolute and isinstance(operator, SparseOperator):  # each reward's own error, so that a value of 0 stays exact
        mdp, errors = operator.mdp, operator.mdp.reward_errors
        upper, lower = (SparseOperator(mdp.with_rewards(mdp.reward + e), operator.gamma) for e in (errors, -errors))
        absolute = 0.0
    above, below = differences(upper.apply(later + radius), values), differences(lower.apply(later - radius), values)
    return np.maximum(above, below) + 2 * relative * np.where(np.isfinite(values), np.abs(values), 0.0) + absolute


def _has_overflowed(operator: BellmanOperator, later: Floats, values: Floats) -> bool:
    """Whether a value is infinite although it would not be if the finite values that it read were 0."""
    inherited = operator.apply(np.where(np.isfinite(later), 0.0, later))
    return bool((np.isinf(values) & np.isfinite(inherited)).any())


def _fitted(values: Floats, operator: BellmanOperator) -> Floats:
    """One stage may have a hidden sink where the next has none."""
    return values if len(values) == operator.n_states else np.append(values, 0)[: operator.n_states]
