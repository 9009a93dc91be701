"""Certainty equivalence: the maximum-likelihood model of the steps, and its exact values.

Sutton and Barto, "Reinforcement Learning", section 6.3. The probability of a next state is its share of the pair's
steps, and a reward is the mean of those seen. An action that was never tried is not offered.
"""

from typing import Any, NamedTuple

import numpy as np

from dpsolve.analysis.learning.layout import Layout
from dpsolve.analysis.policies import converged_solution
from dpsolve.analysis.simulation.sampling import unique_keys
from dpsolve.errors import NoAnswerError
from dpsolve.kinds.finite import Dynamics, as_problem
from dpsolve.kinds.mdp.transitions import ListedOutcomes
from dpsolve.model.arrays import Floats, Ints, offsets
from dpsolve.model.experience import ONLY_ACTION
from dpsolve.model.mdp import MDP
from dpsolve.model.options import Options
from dpsolve.model.problem import ENDED, Problem

MERGED_AT = 1_000_000  # tallies, or as many as the last merge left
TIE = 1e-9  # Q-values are rounded to this share of the largest, so that rounding errors break no tie


class Tally(NamedTuple):
    """How often each entry, a pair or in prediction a node, led to each next state. Sorted by both."""

    entry: Ints
    next_state: Ints  # or ENDED
    steps: Floats
    total_reward: Floats

    def only(self, kept: Any) -> Tally:
        return Tally(self.entry[kept], self.next_state[kept], self.steps[kept], self.total_reward[kept])

    @property
    def probability(self) -> Floats:
        return self.steps / np.bincount(self.entry, self.steps)[self.entry]

    @property
    def reward(self) -> Floats:
        return self.total_reward / self.steps


class Estimator:
    """Counts steps. Those of all stages are pooled, unless what they show may depend `on_time`."""

    def __init__(self, layout: Layout, predicts: bool, on_time: bool) -> None:
        self.layout, self.predicts, self.on_time = layout, predicts, on_time
        self.per_stage = layout.n_states if predicts else layout.pairs(0).stop
        self._parts = [Tally(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), np.empty(0))]
        self._unmerged = 0

    def add(self, node: Ints, pair: Ints, reward: Floats, next_node: Ints) -> None:
        entry = node if self.predicts else pair
        entry = entry if self.on_time else entry % self.per_stage
        self._parts.append(self._merged(Tally(entry, self.layout.state_of(next_node), np.ones(len(entry)), reward)))
        self._unmerged += len(self._parts[-1].entry)
        if self._unmerged > max(MERGED_AT, len(self._parts[0].entry)):
            self._parts, self._unmerged = [self.tally()], 0

    def tally(self) -> Tally:
        return self._merged(Tally(*map(np.concatenate, zip(*self._parts, strict=True))))

    def without_dead_ends(self, tally: Tally) -> Tally:
        """Leave out the steps into states that only the cut at an episode's end has reached.

        Such a state would pass for a terminal one, which the estimated model's policy might then make for.
        """
        layout = self.layout
        while layout.problem.criterion.horizon is None:
            is_unknown = np.append(layout.acting[: layout.n_states], False)
            is_unknown[self._nodes(tally.entry)] = False
            kept = ~is_unknown[tally.next_state]
            if kept.all() or not kept.any():
                break
            tally = tally.only(kept)
        return tally

    def problem(self, tally: Tally) -> Problem:
        """The estimated model, in which a state with no steps is terminal. The stages must have been pooled."""
        layout, given = self.layout, self.layout.problem
        entries, lengths = np.unique(tally.entry, return_counts=True)
        counts = np.bincount(self._nodes(entries), minlength=layout.n_states)
        codes = np.zeros(len(entries), np.int32) if self.predicts else layout.action[entries]
        rows = offsets(lengths), tally.next_state.astype(np.int32), tally.probability
        outcomes = ListedOutcomes(
            MDP(offsets(counts), codes, np.zeros(len(codes)), None, *rows), given.sign * tally.reward
        )
        actions = ONLY_ACTION if self.predicts else given.actions
        dynamics = Dynamics(given.states, actions, counts, codes, outcomes, len(tally.entry))
        final = None if given.final is None else np.where(counts > 0, given.final, 0.0)
        kept = {name: getattr(given, name) for name in ("start", "start_distribution", "name", "marks")}
        return as_problem(given.kind, dynamics, given.objective, given.criterion, None, final=final, **kept)

    def solve(self, tally: Tally) -> tuple[Floats, float]:
        """The estimated model's optimal Q by pair, or in prediction V by node, with NaN for no data; and its gain."""
        layout, gain = self.layout, 0.0
        estimates = (
            np.where(layout.acting, np.nan, layout.end_value) if self.predicts else np.full(layout.n_pairs, np.nan)
        )
        if not len(tally.entry):
            return estimates, gain
        if layout.problem.criterion.horizon is None:
            values, gain = self._optimal_values(tally)
            self._back_up(estimates, 0, tally, values, gain)
        else:
            values = layout.end_value[layout.nodes(layout.n_stages)]
            for t in reversed(range(layout.n_stages)):
                values = self._back_up(estimates, t, tally, values, gain)
        if not self.predicts and (size := abs(estimates[np.isfinite(estimates)]).max(initial=0)):
            estimates = estimates.round(int(-np.log10(TIE * size)) + 2)
        return estimates, gain

    def _optimal_values(self, tally: Tally) -> tuple[Floats, float]:
        model = self.problem(tally)
        try:
            solution = converged_solution(model, Options())
        except NoAnswerError as failure:
            hint = "More episodes, or a gamma below 1, may help."
            raise NoAnswerError(f"the estimated model has no answer: {failure} {hint}") from None
        visits = np.bincount(self._nodes(tally.entry), tally.steps, len(model.states))
        gain = (
            0.0 if solution.gain is None else float(np.average(solution.gain[visits > 0], weights=visits[visits > 0]))
        )
        return model.sign * solution.values, model.sign * gain

    def _back_up(self, estimates: Floats, t: int, tally: Tally, later: Floats, gain: float) -> Floats:
        """Fill in the estimates of stage t from the next states' values, and return its own states' values."""
        layout = self.layout
        here = layout.nodes(t) if self.predicts else layout.pairs(t)
        if self.on_time:
            tally = tally.only(slice(*np.searchsorted(tally.entry, [here.start, here.stop])))
            tally = tally._replace(entry=tally.entry - here.start)
        gamma = layout.problem.criterion.gamma
        next_values = np.where(tally.next_state == ENDED, 0.0, later[tally.next_state]) if gamma else 0.0
        totals = np.bincount(tally.entry, tally.probability * (tally.reward - gain + gamma * next_values))
        estimates[here][tally.entry] = totals[tally.entry]
        values = np.full(layout.n_states, np.nan)
        entries = here.start + tally.entry
        np.fmax.at(values, self._nodes(entries) % layout.n_states, estimates[entries])
        return np.where(np.isnan(values), 0.0, values)

    def _nodes(self, entries: Ints) -> Ints:
        return entries if self.predicts else self.layout.node_of_pair[entries]

    def _merged(self, tally: Tally) -> Tally:
        if not len(tally.entry):
            return tally
        width = self.layout.n_states + 1
        keys, item = unique_keys(tally.entry * width + tally.next_state - ENDED)
        totals = (np.bincount(item, column).astype(float) for column in (tally.steps, tally.total_reward))
        return Tally(keys // width, keys % width + ENDED, *totals)
