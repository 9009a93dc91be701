"""The answer to a finite problem, in the user's sign and without the hidden sink."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dpsolve.errors import InputError
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.display import Displayed
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.problem import Problem
from dpsolve.model.spaces import labels

KEPT_STAGE_VALUES = 1_000_000  # states x stages up to which a finite horizon keeps every stage unasked


class Lookahead(NamedTuple):
    """One item per offered action, state by state. Terminal states have none."""

    state: Ints
    action: Ints
    q: Floats
    optimal: Bools  # the bound cannot rule this action out


class Decisions:
    """What to do in each state at time t. The lookahead is computed when first asked for."""

    def __init__(self, t: int, action: Ints, look_ahead: Callable[..., Lookahead], in_parts: bool = False) -> None:
        """With `in_parts`, `look_ahead` also takes `states`, or `optimal_only`, and then spares the other pairs."""
        self.t = t
        self.action = action  # a code per state; NO_ACTION in terminal states
        self._look_ahead, self._in_parts = look_ahead, in_parts

    @cached_property
    def lookahead(self) -> Lookahead:
        return self._look_ahead()

    def lookahead_in(self, states: Ints) -> Lookahead:
        """The part of the lookahead that is about these states (ascending)."""
        if self._in_parts:
            return self._look_ahead(states=states)
        whole = self.lookahead
        starts, stops = (whole.state.searchsorted(states.astype(whole.state.dtype), side) for side in ("left", "right"))
        pairs = np.repeat(stops - np.cumsum(stops - starts), stops - starts) + np.arange((stops - starts).sum())
        return Lookahead._make(part[pairs] for part in whole)

    @cached_property
    def optimal_pairs(self) -> tuple[Ints, Ints]:
        """The state and the code of each action that is marked optimal."""
        state, action, _, optimal = self._look_ahead(optimal_only=True) if self._in_parts else self.lookahead
        return state[optimal], action[optimal]

    def showing(self, per_pair: Floats) -> Decisions:
        """The same decisions, with these numbers in place of the Q-values, for writing them by state and action."""
        return Decisions(self.t, self.action, lambda: self.lookahead._replace(q=per_pair))

    def named(self, problem: Problem) -> NDArray[Any]:
        """The actions by their names or numbers; None in terminal states."""
        codes = self.action
        acting = np.flatnonzero(codes != NO_ACTION)
        columns = problem.actions(self.t, acting, codes[acting])
        if len(columns) == 1 and len(acting) == len(codes):
            return columns[0].values
        policy = np.full(len(codes), None)
        policy[acting] = columns[0].values if len(columns) == 1 else labels(columns)
        return policy


class Iteration(NamedTuple):
    k: int
    values: Floats
    change: float | None  # the largest change since iteration k - 1; None at the start
    bound: float  # a true bound on the error of these values; inf where none is known
    method: str  # what made this iteration: `auto` switches
    policy: Ints | None = None  # in policy iteration, the action codes of the policy with these values
    gain: Floats | None = None  # of that policy, under the average criterion


class Stage(NamedTuple):
    t: int
    to_go: int
    values: Floats
    decisions: Decisions | None  # None at the horizon


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Displayed):
    problem: Problem
    method: str  # as asked for
    converged: bool
    iterations: int
    error_bounds: Floats  # for each state: never less than the error of its value, and of its gain
    values: Floats  # at time 0; for the average criterion, the bias
    decisions: Decisions
    gain: Floats | None = None
    gain_bound: float | None = None  # on the error of the gain, and on what the policy loses of it
    bias_is_certified: bool = True  # under the average criterion, a run can converge on the gain alone
    trace: tuple[Iteration, ...] = ()  # those that `Options.keep` asked for
    stages: Sequence[Stage] = ()  # by rising t
    strategy: str = ""  # in words, what `auto` did
    rtol: float = 0.0  # as asked for
    reference: int | None = None  # the state in which the bias was asked to be 0
    occupancy: Floats | None = None  # with `lp`: for each item of `decisions.lookahead`, see `analysis.occupancy`
    fractions: Self | None = None  # with `exact`: the same record, with fractions in place of the floats

    @cached_property
    def error_bound(self) -> float:
        """The largest of the states' error bounds."""
        return float(self.error_bounds.max())

    @cached_property
    def policy(self) -> NDArray[Any]:
        """The action in each state by its name or number; None in terminal states."""
        return self.decisions.named(self.problem)

    def act(self, state: Any, t: int = 0) -> Any:
        """For a system: the best action at any point, by one lookahead on the values interpolated from its grid.

        The state is a value, or a sequence or mapping of them. The action is named as in `policy`, and is None where
        the state is terminal.
        """
        system = self.problem.true_dynamics
        if system is None:
            hint = "`policy` has the action of each state."
            raise InputError("only a system in discrete time, solved in floating point, can act off its grid", hint)
        points, later = system.point(state, "state")[None], self.discounted_values_after(t)
        if system.is_terminal(points)[0]:
            return None
        actions = system.best_actions(t, points, later)
        return labels(actions)[0] if actions else "none"

    def discounted_values_after(self, t: int) -> Floats:
        """What a lookahead at time t reads."""
        gamma, horizon, _ = self.problem.criterion
        values = self.values
        if horizon is not None:
            if t not in range(horizon):
                raise InputError(f"t must be a whole number from 0 to {horizon - 1}, not {t}")
            stages = [self.stages[int(t) + 1]] if len(self.stages) > horizon else self.stages
            if (stage := next((stage for stage in stages if stage.t == t + 1), None)) is None:
                raise InputError(f"the solution has not kept the values of time {t + 1}", "Solve with trace=True.")
            values = stage.values
        return gamma * values if gamma else np.zeros(len(values))

    def __repr__(self) -> str:
        status = "converged" if self.converged else "not converged"
        return f"<solution of {len(self.values):,} states: {status}, error bound {self.error_bound:.1e}>"
