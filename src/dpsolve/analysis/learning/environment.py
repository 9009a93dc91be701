"""A problem's own outcomes, in a form that a kernel can sample.

Where they fit in memory, every outcome is listed once with its cumulative probability. Otherwise each pair has a
stack of independent outcomes, drawn in advance and refilled as it runs out (as in `simulation.sampling.PathSampler`).
"""

from typing import NamedTuple

import numpy as np

from dpsolve.analysis.learning.layout import Layout
from dpsolve.analysis.simulation.sampling import sample_steps
from dpsolve.errors import InputError
from dpsolve.jit import reproducible, subroutine
from dpsolve.model.arrays import Bools, Floats, Ints, owners
from dpsolve.model.policy import Policy, acting_states
from dpsolve.model.problem import ENDED, Outcomes, Problem

LISTED_OUTCOMES = 20_000_000  # or four times the model's own entries, if that is more
OUTCOMES_AT_ONCE = 200_000
BLOCK = 512  # neighbouring pairs whose stacks are refilled together
FEWEST_DRAWS, MOST_DRAWS = 8, 4096  # per pair and refill
POOL = 2 * BLOCK * MOST_DRAWS


class Environment(NamedTuple):
    """Pairs that are the same at every stage share a row of outcomes."""

    stride: int  # as in `Layout`
    start: Ints  # the states in which episodes begin
    start_cumulative: Floats
    policy_cumulative: Floats  # per pair, within its node; empty if the agent chooses
    row_of_pair: Ints
    first: Ints  # row j owns the outcomes first[j]:stop[j]
    stop: Ints
    cumulative: Floats  # per outcome, within its row; empty if the rows are stacks
    next_state: Ints  # or ENDED
    reward: Floats


def start_distribution(problem: Problem) -> Floats | None:
    """Per state, the probability that the problem starts there; None if it does not say."""
    if problem.start is None:
        return problem.start_distribution
    return np.bincount([problem.start], minlength=len(problem.states)).astype(float)


def environment_of(layout: Layout, policy: Policy | None) -> Environment:
    """If its rows are stacks, they are empty, and each run needs `Stacks` of its own."""
    problem = layout.problem
    weights = start_distribution(problem)
    weights = acting_states(problem, "jump").astype(float) if weights is None else weights
    start = np.flatnonzero(weights)
    if not layout.acting[start].any():
        hint = "Give a start from which an action can be taken."
        raise InputError("there is nothing to learn: every episode would begin in a terminal state", hint)
    n_rows = layout.n_pairs if problem.time_varying else layout.pairs(0).stop
    nothing = np.empty(0)
    stacks = np.zeros(n_rows, np.int64), np.zeros(n_rows, np.int64), nothing, np.empty(0, np.int64), nothing
    return Environment(
        layout.stride,
        start,
        np.cumsum(weights[start]) / weights.sum(),
        nothing if policy is None else _cumulative(layout.probabilities(policy), layout.first_pair),
        np.arange(layout.n_pairs) % n_rows,
        *(_listed(layout) or stacks),
    )


@subroutine
@reproducible
def pick(cumulative: Floats, first: int, stop: int, uniform: float) -> int:
    """The first of these items whose cumulative probability is above a uniform random number, by bisection."""
    last = stop - 1
    while first < last:
        middle = (first + last) // 2
        if cumulative[middle] > uniform:
            last = middle
        else:
            first = middle + 1
    return first


class Stacks:
    """One run's outcomes, drawn in advance. When their pool is full, all that are left are thrown away."""

    def __init__(self, layout: Layout, shared: Environment, random: np.random.Generator) -> None:
        self.layout, self.random, self.used = layout, random, 0
        self.sizes = np.zeros(len(shared.first), np.int64)  # of each stack when it was last filled
        self.environment = shared._replace(
            first=shared.first.copy(), stop=shared.stop.copy(), next_state=np.empty(POOL, int), reward=np.empty(POOL)
        )

    def refill(self, pair: int) -> None:
        """Draw a larger stack for this pair, and for its neighbours that are half used up."""
        layout, pool = self.layout, self.environment
        row = int(pool.row_of_pair[pair])
        t = int(layout.node_of_pair[row]) // layout.n_states
        stage, block = layout.pairs(t), row - row % BLOCK
        rows = np.arange(max(block, stage.start), min(block + BLOCK, stage.stop))
        rows = rows[2 * (pool.stop[rows] - pool.first[rows]) <= self.sizes[rows]]
        self.sizes[rows] = sizes = np.clip(2 * self.sizes[rows], FEWEST_DRAWS, MOST_DRAWS)
        if self.used + sizes.sum() > POOL:
            pool.stop[:], self.used = pool.first, 0
            self.sizes[:] = 0
            self.sizes[rows] = sizes
        pairs = np.repeat(rows, sizes)
        drawn, feasible = np.arange(self.used, self.used + len(pairs)), _feasible(layout, t, pairs)
        pool.next_state[drawn], pool.reward[drawn] = ENDED, -np.inf
        if len(drawn := drawn[feasible]):
            steps = sample_steps(layout.problem, t, *_states_and_actions(layout, pairs[feasible]), self.random)
            pool.next_state[drawn], pool.reward[drawn] = steps.next_state, layout.problem.sign * steps.payoff
        pool.stop[rows] = self.used + np.cumsum(sizes)
        pool.first[rows], self.used = pool.stop[rows] - sizes, self.used + len(pairs)


def _listed(layout: Layout) -> tuple[Ints, Ints, Floats, Ints, Floats] | None:
    """The last five fields of an `Environment`; None if the outcomes are too many to list."""
    problem, parts = layout.problem, []
    if problem.sample:
        return None
    room, at_once = max(LISTED_OUTCOMES, 4 * problem.mdp.n_entries), BLOCK
    for t in range(layout.n_stages if problem.time_varying else 1):
        first, stop = layout.pairs(t).start, layout.pairs(t).stop
        while first < stop:
            pairs = np.arange(first, min(first + at_once, stop))
            origin, probability, next_state, payoff, *_ = _outcomes(layout, t, pairs)
            starts = np.searchsorted(origin, np.arange(len(pairs) + 1))
            parts.append((np.diff(starts), _cumulative(probability, starts), next_state, problem.sign * payoff))
            first, room = first + len(pairs), room - len(origin)
            at_once = max(1, OUTCOMES_AT_ONCE * len(pairs) // len(origin))
            if room < 0:
                return None
    lengths, cumulative, next_state, reward = map(np.concatenate, zip(*parts, strict=True))
    starts = np.append(0, np.cumsum(lengths))
    return starts[:-1], starts[1:], cumulative, next_state.astype(np.int64), reward


def _outcomes(layout: Layout, t: int, pairs: Ints) -> Outcomes:
    """A forbidden action, which only a state with no other has, ends the episode with an infinitely bad payoff."""
    problem, feasible = layout.problem, _feasible(layout, t, pairs)
    if feasible.all():
        return problem.outcomes(t, *_states_and_actions(layout, pairs))
    forbidden, allowed = np.flatnonzero(~feasible), np.flatnonzero(feasible)
    ones = np.ones(len(forbidden))
    parts = [(forbidden, ones, np.full(len(forbidden), ENDED), -problem.sign * np.inf * ones)]
    if len(allowed):
        listed = _outcomes(layout, t, pairs[allowed])
        parts.append((allowed[listed.origin], listed.probability, listed.next_state, listed.payoff))
    origin, probability, next_state, payoff = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(origin, kind="stable")
    return Outcomes(origin[order], probability[order], next_state[order], payoff[order])


def _feasible(layout: Layout, t: int, pairs: Ints) -> Bools:
    return layout.problem.stage(t).reward[layout.model_pair[pairs]] > -np.inf


def _states_and_actions(layout: Layout, pairs: Ints) -> tuple[Ints, Ints]:
    return layout.node_of_pair[pairs] % layout.n_states, layout.action[pairs]


def _cumulative(probability: Floats, starts: Ints) -> Floats:
    """The running total within each group, scaled so that it is exactly 1 from the last possible item on."""
    total, group = np.append(0.0, np.cumsum(probability)), owners(starts)
    before = total[starts[:-1]][group]
    return (total[1:] - before) / (total[starts[1:]][group] - before)
