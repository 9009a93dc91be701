"""Estimates the means of the `report` formulas from simulated runs.

Each step counts with the formula's mean over the action and the noise, which lowers the variance at no cost in bias.
Without a horizon the first part of each run is left out, since it still shows the start (Asmussen and Glynn,
"Stochastic Simulation", chapter IV), and a run that has ended stays where it is for ever.
"""

from collections.abc import Mapping

import numpy as np

from dpsolve.analysis.chain.decisions import Behaviour, reported
from dpsolve.analysis.simulation.result import BATCHES, SHORTEST_BATCH, ReportedMean, standard_error_of
from dpsolve.analysis.stages import ByTime
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.problem import ENDED, Problem

WARM_UP = 0.2  # of a run's steps


class Tally:
    """Sums each formula along each run."""

    def __init__(self, problem: Problem, behaviour: Behaviour, runs: int, steps: int) -> None:
        self.problem, self.behaviour, self.steps = problem, behaviour, steps
        self.first = int(WARM_UP * steps) if problem.criterion.horizon is None else 0
        self.sums = np.zeros((runs, len(problem.reports)))
        self.arrival = np.full(runs, ENDED)  # of a run that has ended, the state that its last step named
        self._path: list[Floats] = []  # the values along a single run
        self.varies = problem.criterion.horizon is not None  # a formula may use the time, even if the model does not
        self._known = ByTime(self._nothing_known, self.varies, remembered=1)

    def add_step(self, t: int, runs: Ints, states: Ints) -> None:
        """These runs take a step from these states at time t."""
        if t >= self.first:
            self.sums[runs] += (values := self._values(t, states))
            self._path += [values] * (len(self.sums) == 1)

    def add_path(self, t: int, run: int, states: Ints) -> None:
        """This run takes its steps from these states, from time t on."""
        values = self._values(t, states[max(self.first - t, 0) :])
        self.sums[run] += values.sum(axis=0)
        self._path += [values] * (len(self.sums) == 1)

    def estimates(self, last: Ints, lengths: Ints, exact: Mapping[str, float]) -> dict[str, ReportedMean]:
        """From each run's last state and number of steps."""
        is_over = np.append(self.problem.idle()[: len(self.problem.states)], True)[last]
        over, means = np.flatnonzero(is_over), self.sums.copy()
        rests = np.where(last == ENDED, self.arrival, last)[over]
        if self.problem.criterion.horizon is None:
            means /= max(self.steps - self.first, 1)
            means[over] = self._at_rest(0, rests)
        else:
            for t in range(int(lengths[over].min(initial=self.steps)), self.steps):
                waiting = lengths[over] <= t
                means[over[waiting]] += self._at_rest(t, rests[waiting])
            means /= max(self.steps, 1)
        samples = means
        if len(means) == 1 and not len(over) and self.problem.criterion.horizon is None:
            path = np.concatenate(self._path)
            if (size := len(path) // BATCHES) >= SHORTEST_BATCH:
                samples = path[: size * BATCHES].reshape(BATCHES, size, -1).mean(axis=1)
        columns = zip(self.problem.reports, means.T, samples.T, strict=True)
        return {
            name: ReportedMean(float(own.mean()), standard_error_of(each), exact[name]) for name, own, each in columns
        }

    def _nothing_known(self, t: int) -> Floats:
        return np.full((len(self.problem.states), len(self.problem.reports)), np.nan)

    def _values(self, t: int, states: Ints) -> Floats:
        """A row for each state. A formula is evaluated only where a run has been, once."""
        known = self._known(t)
        if len(new := np.unique(states[np.isnan(known[states, 0])])):
            for place, report in enumerate(self.problem.reports.values()):
                known[new, place] = reported(self.problem, report, t, self.behaviour.at(t), new)
        return known[states]

    def _at_rest(self, t: int, states: Ints) -> Floats:
        values, named = np.zeros((len(states), len(self.problem.reports))), states != ENDED
        for place, report in enumerate(self.problem.reports.values() if named.any() else ()):
            values[named, place] = reported(self.problem, report, t, None, states[named])
        return values
