"""The two linear systems of a chain that is sure to stop (Kemeny and Snell, "Finite Markov Chains", chapter 3).

With the fundamental matrix N = (I - P)^-1, the expected visits from a source b are b N, and the expected totals of a
payoff b are N b. An empty row stops the chain.

Subtraction-free elimination is used where it is cheap. Its errors are small relative to each entry, because every
entry of N is a ratio of sums of products of transition probabilities (O'Cinneide, 1993). Any other solution is refined
iteratively, and its error is its residual multiplied by N, which the expected steps bound.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from math import inf

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import Bools, Floats, Ints, offsets
from dpsolve.model.mdp import MDP
from dpsolve.model.submodels import packed, stopping_pairs
from dpsolve.model.tolerance import UNDERFLOW
from dpsolve.operators.advantage import advantage
from dpsolve.solvers import tuning
from dpsolve.solvers.linalg.elimination import Elimination, fill_reducing_order
from dpsolve.solvers.linalg.policy_evaluator import PolicyEvaluator
from dpsolve.solvers.markov.flow import imbalance

ROUNDINGS = 16  # for each operation of the elimination, with room for the substitutions and the chain's own numbers
_MOST_ROUNDS = 8  # of refinement


def part_of(chain: MDP, states: Ints) -> MDP:
    """The chain on these states alone. If a step can leave them, it leads to one more state, which stops."""
    if len(states) == chain.n_states:
        return chain
    part, number = packed(chain, states), np.full(chain.n_states, len(states), np.int32)
    number[states] = np.arange(len(states))
    next_state = number[part.next_state]
    size = len(states) + int(next_state.max() == len(states))
    row_start = offsets(np.diff(part.row_start, append=part.row_start[-1])[:size])
    return as_chain(row_start, next_state, part.probability, chain.epsilon)


def as_chain(row_start: Ints, next_state: Ints, probability: Floats, epsilon: float) -> MDP:
    size = len(row_start) - 1
    first_pair, action, reward = np.arange(size + 1, dtype=np.int32), np.zeros(size, np.int32), np.zeros(size)
    return MDP(first_pair, action, reward, None, row_start, next_state, probability, epsilon=epsilon)


class AbsorbingChain:
    """`order` is one in which elimination may be cheap. Errors of up to `tolerance` need no further work."""

    def __init__(self, chain: MDP, order: Ints, tolerance: float, try_elimination: bool = True) -> None:
        self.chain, self.tolerance, self._try_elimination = chain, tolerance, try_elimination
        self.going_on: Bools = ~stopping_pairs(chain)
        self._order = np.append(order, np.arange(len(order), chain.n_states))

    def visits(self, source: Floats, weighted: bool = False) -> tuple[Floats, float]:
        """The expected visits to each state, and an error bound.

        It bounds the summed errors of the visits to the states that stop; or if `weighted`, that of all the visits,
        relative to their sum.
        """

        def solve(elimination: Elimination | None) -> tuple[Floats, float]:
            if elimination is None:
                return self._refined_visits(source, weighted)
            visits = elimination.solve(source, transposed=True)
            error = self._relative_error(elimination, visits)
            if error > self.tolerance and np.isfinite(visits).all():
                error = min(error, self._visit_error(visits, *imbalance(self.chain, source, visits), weighted))
            return visits, error

        return self._best(solve)

    def totals(self, payoff: Floats) -> tuple[Floats, float]:
        """The expected total of a positive payoff from each state, and the largest error of any."""

        def solve(elimination: Elimination | None) -> tuple[Floats, float]:
            totals = elimination.solve(payoff) if elimination else self._evaluator.solve(payoff, by_state=True)
            error = self._relative_error(elimination, totals) if elimination else inf
            error = error and error * float(totals.max())
            if not error <= self.tolerance and np.isfinite(totals).all():
                residual, noise = advantage(self.chain, 1.0, payoff, totals)
                error = min(error, float((abs(residual) + noise).max() * self.most_steps.max()))
            return totals, error

        return self._best(solve, relative=True)

    def _best(
        self, solve: Callable[[Elimination | None], tuple[Floats, float]], relative: bool = False
    ) -> tuple[Floats, float]:
        """By cheap elimination, else by iteration; and where that leaves no useful bound, by costly elimination."""
        best = None
        with suppress(NoAnswerError), np.errstate(all="ignore"):
            best = solve(self.cheap_elimination)
        if self.cheap_elimination is None and self.chain.n_states <= tuning.CHAIN_FACTORED_STATES:
            scale = max(float(best[0].max()), 1) if best and relative else 1
            is_useful = best and best[1] <= max(self.tolerance, tuning.CHAIN_USEFUL_ERROR) * scale
            if not is_useful and (
                costly := self._eliminated(fill_reducing_order(self.chain), tuning.CHAIN_MOST_OPERATIONS)
            ):
                with np.errstate(all="ignore"):
                    best = solve(costly)
        if best is None or not (best[0].dtype.hasobject or np.isfinite(best[0]).all()):
            raise NoAnswerError("this chain turns on events that are too rare for double precision")
        return best[0], best[1] if best[1] < inf else inf

    @cached_property
    def cheap_elimination(self) -> Elimination | None:
        chain = self.chain
        if not chain.epsilon:
            return Elimination(chain, 1, self._order)
        if not self._try_elimination:
            return None
        cheap = tuning.CHAIN_OPERATIONS_PER_ENTRY * (chain.expanded_entries + chain.n_states)
        return self._eliminated(self._order, inf if chain.n_states <= tuning.CHAIN_ELIMINATED_STATES else cheap)

    def _eliminated(self, order: Ints, most_operations: float) -> Elimination | None:
        elimination = Elimination(self.chain, 1.0, order, min(most_operations, 1e18))
        return elimination if elimination.operations >= 0 else None

    def _relative_error(self, elimination: Elimination, solution: Floats) -> float:
        """Of each entry. Nothing is known in advance about one that has come near underflow."""
        if not self.chain.epsilon:
            return 0.0
        if not solution.min(where=self.going_on, initial=1) > UNDERFLOW < elimination.factors.pivot.min():
            return inf
        return ROUNDINGS * self.chain.epsilon * (elimination.operations + self.chain.n_states)

    @cached_property
    def _evaluator(self) -> PolicyEvaluator:
        return PolicyEvaluator(self.chain, 1.0)

    @cached_property
    def most_steps(self) -> Floats:
        if self.cheap_elimination:
            return self.bounded_steps(self.cheap_elimination.solve)
        return self.bounded_steps(lambda short: self._evaluator.approximate(short, tuning.CHAIN_ROUGH))

    def bounded_steps(self, approximate: Callable[[Floats], Floats]) -> Floats:
        """At least the expected steps until the chain stops: rough ones, scaled so that they fall by 1 at each step."""
        ones, steps = self.going_on.astype(float), np.zeros(self.chain.n_states)
        short, least = ones, inf
        for _ in range(_MOST_ROUNDS):
            steps = (steps + approximate(short)) * ones
            short, noise = advantage(self.chain, 1.0, ones, steps)
            if (worst := float((short + noise).max())) < 0.9:
                return np.maximum(steps, 0) / (1 - worst)
            if not (noise.max() < 0.9 and worst < least / 2):
                break
            least = worst
        return np.where(self.going_on, inf, 0.0)

    def _refined_visits(self, source: Floats, weighted: bool) -> tuple[Floats, float]:
        visits, residual, error = np.zeros(len(source)), source, inf
        reduction, least = tuning.CHAIN_FIRST_REDUCTION, inf
        for _ in range(_MOST_ROUNDS):
            visits = np.maximum(visits + self._evaluator.approximate(residual, reduction, transposed=True), 0)
            residual, noise = imbalance(self.chain, source, visits)
            size, error = float(abs(residual).sum()), self._visit_error(visits, residual, noise, weighted)
            if error <= self.tolerance or size <= noise.sum() / 8 or not size < least / 2:
                break
            least, reduction = size, float(np.clip(self.tolerance / error / 4, tuning.CHAIN_FIRST_REDUCTION, 0.01))
        return visits, error

    def _visit_error(self, visits: Floats, residual: Floats, noise: Floats, weighted: bool) -> float:
        """Each unit of residual stops once, after the expected steps from where it stands."""
        misfit = abs(residual) + noise + UNDERFLOW
        return float(misfit @ (self.most_steps + 1) / visits.sum() if weighted else misfit.sum())
