"""By how much each action would beat a policy. The policy is optimal exactly where no margin is above 0.

Without discount or horizon a margin has three ranks, of which the first that is not 0 counts: the next gain, the
bias, and the term after the bias, which tells a loop that attains the values from one that does not (Veinott).
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dpsolve.analysis.matching import identities
from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Bools, Floats, Ints, offsets, owners
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.options import KEEP_ALL, Keep, Options
from dpsolve.model.problem import Problem
from dpsolve.model.spaces import Column
from dpsolve.operators.sparse import advantage, q_values
from dpsolve.solvers import solve, translation
from dpsolve.solvers.chain import Chain
from dpsolve.solvers.graph import Graph

_DECISIVE = 1e100  # stands for an infinite margin, which an end constraint gives


class Margins(NamedTuple):
    margin: Floats  # by rank and pair
    size: Floats  # of the terms behind each, to which its rounding is proportional
    error: Floats  # the further rounding that long runs may gather


class Choices:
    """A problem's decision points, which are its states at every time, and their pairs, laid end to end."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        horizon = problem.criterion.horizon
        self.stages = [problem.stage(t) for t in range(1 if horizon is None else horizon)]
        self.first_pair_at = offsets(np.array([mdp.n_pairs for mdp in self.stages]))
        self.first_point_at = offsets(np.array([mdp.n_states for mdp in self.stages]))

    @cached_property
    def first_pair(self) -> Ints:
        return offsets(np.concatenate([np.diff(mdp.first_pair) for mdp in self.stages]))

    @cached_property
    def point_of_pair(self) -> Ints:
        return owners(self.first_pair)

    @cached_property
    def action(self) -> Ints:
        return np.concatenate([mdp.action for mdp in self.stages])

    @property
    def undiscounted(self) -> bool:
        return self.problem.criterion.name in ("total", "average")

    def is_like(self, other: "Choices") -> bool:
        """Whether points and pairs are numbered alike."""
        if self.problem.states.shape != other.problem.states.shape or len(self.stages) != len(other.stages):
            return False
        cells = [-1 if each.problem.states.cells is None else each.problem.states.cells for each in (self, other)]
        return np.array_equal(cells[0], cells[1]) and self._agree(other, "first_pair", "action")

    def moves_like(self, other: "Choices") -> bool:
        same_discount = self.problem.criterion == other.problem.criterion
        return same_discount and self._agree(other, "every_row", "row_start", "next_state", "probability")

    def _agree(self, other: "Choices", *arrays: str) -> bool:
        stages = set(zip(self.stages, other.stages, strict=True))
        return all(a is b or np.array_equal(getattr(a, name), getattr(b, name)) for a, b in stages for name in arrays)

    def optimal_policy(self) -> Ints:
        problem = self.problem
        try:
            solution = solve(problem, Options(keep=Keep() if problem.criterion.horizon is None else KEEP_ALL))
        except NoAnswerError as failure:
            if (solution := failure.solution) is None:
                raise
        pairs = self.first_pair[:-1].copy()
        for t, decisions in enumerate([s.decisions for s in solution.stages if s.decisions] or [solution.decisions]):
            own = self.stages[t].find_pairs(decisions.action)
            pairs[self.first_point_at[t] :][: len(own)] = self.first_pair_at[t] + own
        return pairs

    def looping(self, pairs: Bools) -> Bools:
        """Those of the pairs that a policy made of them can use for ever."""
        return Graph(self.stages[0]).end_components(pairs)[1]

    def place(self, points: Ints) -> tuple[Ints, Ints]:
        """The time and the state of each point."""
        t = self.first_point_at.searchsorted(points, "right") - 1
        return t, points - self.first_point_at[t]

    def named(self) -> Iterator[tuple[Ints, list[Column], list[Column]]]:
        """For each time, the pairs that are real actions, with their time and state, and with their names."""
        for t, mdp in enumerate(self.stages):
            if len(pairs := np.flatnonzero(mdp.action != NO_ACTION)):
                state, time = mdp.state_of_pair[pairs], Column("t", np.array([t]), np.zeros(len(pairs), int))
                where = [time, *self.problem.states.columns(state)]
                yield self.first_pair_at[t] + pairs, where, self.problem.actions(t, state, mdp.action[pairs])


def counterparts(new: Choices, old: Choices) -> tuple[Ints, Ints]:
    """For each point and each pair of the new choices, the old one of the same name, or -1."""
    if new.is_like(old):
        return np.arange(len(new.first_pair) - 1), np.arange(len(new.action))
    points, pairs = np.full(len(new.first_pair) - 1, -1), np.full(len(new.action), -1)
    ours, theirs = list(new.named()), list(old.named())
    if ours and theirs:
        our_pairs, their_pairs = (np.concatenate([part[0] for part in parts]) for parts in (ours, theirs))
        same_point = _matches([part[1] for part in ours + theirs], len(our_pairs))
        same_pair = _matches([part[1] + part[2] for part in ours + theirs], len(our_pairs))
        points[new.point_of_pair[our_pairs]] = np.append(old.point_of_pair[their_pairs], -1)[same_point]
        pairs[our_pairs] = np.append(their_pairs, -1)[same_pair]
    return points, pairs


def _matches(tables: list[list[Column]], count: int) -> Ints:
    """For each of the first `count` rows, a later row that reads the same, counted among the later ones; or -1."""
    ours, theirs = np.split(np.concatenate(identities(tables)), [count])
    order = np.argsort(theirs)
    nearest = order.take(theirs.searchsorted(ours, sorter=order), mode="clip")
    return np.where(theirs[nearest] == ours, nearest, -1)


def margins(models: list[Choices], policy: Ints, one_chain: bool = False) -> Margins:
    """The margins in each of several like models, stacked. With `one_chain`, they differ only in their payoffs."""
    first = models[0]
    if first.problem.criterion.horizon is not None:
        found = [_over_horizon(model, policy) for model in models]
    else:
        shared = Chain(first.stages[0], policy) if one_chain else None
        found = [_for_ever(model, policy, shared or Chain(model.stages[0], policy)) for model in models]
    return Margins(*map(np.array, zip(*found, strict=True)))


def _for_ever(model: Choices, policy: Ints, chain: Chain) -> Margins:
    mdp, gamma = model.stages[0], model.problem.criterion.gamma

    def margin(reward: Floats, values: Floats) -> Floats:
        score = advantage(mdp, gamma, reward, values)[0]
        return score - score[policy][mdp.state_of_pair]

    if not model.undiscounted:
        values = chain.discounted(mdp.reward[policy], gamma)
        size = np.abs(mdp.reward) + np.abs(values).max()
        return Margins(margin(mdp.reward, values)[None], size[None], np.zeros((1, 1)))
    gain, bias = chain.gain_and_bias(mdp.reward[policy])
    second = chain.gain_and_bias(-bias)[1]
    terms = [(np.zeros(mdp.n_pairs), gain), (mdp.reward, bias), (-bias[mdp.state_of_pair], second)]
    scale = np.abs(mdp.reward[policy]).max()
    sizes = [np.abs(reward) + np.abs(values).max() + scale for reward, values in terms]
    # A step to an equal gain adds no rounding, so even a remote probability of a lower one tells.
    runs, entries = mdp.entries(np.arange(mdp.n_pairs))
    pair = owners(runs)
    unequal = np.bincount(
        pair, mdp.probability[entries] * (gain[mdp.next_state[entries]] != gain[mdp.state_of_pair[pair]])
    )
    unequal = unequal + unequal[policy][mdp.state_of_pair]
    sizes[0] *= unequal
    waits = np.full(mdp.n_pairs, chain.waits.max())
    error = EPS * scale * np.array([waits * unequal, waits, waits**2])
    return Margins(np.array([margin(*term) for term in terms]), np.array(sizes), error)


def _over_horizon(model: Choices, policy: Ints) -> Margins:
    problem, margin, size = model.problem, [], []
    values, scale = translation.to_solver(problem, model.stages[-1], problem.final), 0.0
    for t, mdp in reversed(list(enumerate(model.stages))):
        scale = max(scale, float(np.abs(values[np.isfinite(values)]).max(initial=0)))
        with np.errstate(invalid="ignore"):
            q = q_values(mdp, problem.criterion.gamma, np.append(values, 0.0)[: mdp.n_states])
            values = q[policy[model.first_point_at[t] : model.first_point_at[t + 1]] - model.first_pair_at[t]]
            margin.append(np.nan_to_num(q - values[mdp.state_of_pair], posinf=_DECISIVE, neginf=-_DECISIVE))
        size.append(np.abs(mdp.reward) + np.abs(margin[-1]) + scale)
    return Margins(np.concatenate(margin[::-1])[None], np.concatenate(size[::-1])[None], np.zeros((1, 1)))
