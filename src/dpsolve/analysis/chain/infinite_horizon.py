"""The chain of a stationary policy."""

from dataclasses import replace
from math import inf

import numpy as np

from dpsolve import jit
from dpsolve.analysis.chain.decisions import Behaviour
from dpsolve.analysis.chain.induced import Induced, induced
from dpsolve.analysis.chain.means import Occupied, means
from dpsolve.analysis.chain.result import Chain, Partition, Question, Reach, Target
from dpsolve.errors import InputError
from dpsolve.model.arrays import Floats
from dpsolve.model.problem import Problem
from dpsolve.solvers import tuning
from dpsolve.solvers.markov.classes import Classes
from dpsolve.solvers.markov.long_run import long_run
lazy from dpsolve.analysis.chain import unstored
lazy from dpsolve.solvers.markov.passage import first_passage
lazy from dpsolve.solvers.markov.transient import after_steps, after_time


def analyse(blank: Chain, behaviour: Behaviour, question: Question, tolerance: float) -> Chain:
    """Fills in a result that has only its problem and its start."""
    problem, choice = blank.problem, behaviour.at(0)
    if problem.factored and (products := unstored.products_of(problem, choice, question)):
        return unstored.analyse(blank, choice, products, question, tolerance)
    own = induced(problem, 0, choice)
    jit.foresee(tuning.TYPICAL_SWEEPS * own.chain.n_entries)
    classes, start = Classes(own.chain), own.extended(blank.start)
    ends = classes.reachable(start > 0) & classes.recurrent
    recurrent = ends[classes.of_state]

    def occupied(shares: Floats) -> tuple[Occupied, Occupied]:
        acting = Occupied(shares[: own.n_own], recurrent[: own.n_own] & ~own.is_over)
        return acting, Occupied(own.ended_in(shares), own.ended_in(recurrent))

    limit = long_run(classes, start, tolerance)
    found = means(problem, 0, choice, *occupied(limit.probabilities))
    size = max((mean.size for mean in found.values() if mean.size < inf), default=1.0)
    if tolerance and tolerance < limit.error * size < inf and limit.error > tuning.CHAIN_USEFUL_ERROR < tolerance:
        limit = long_run(classes, start, tolerance / size)  # a large formula needs a sharper distribution
        found = means(problem, 0, choice, *occupied(limit.probabilities))
    shares, ended = own.folded(limit.probabilities)
    several = int(ends.sum()) > 1
    result = replace(
        blank,
        start_is_assumed=blank.start_is_assumed and (several or question.steps is not None),
        long_run=shares,
        ended=ended,
        error_bound=limit.error,
        residual=limit.residual,
        means={name: mean.value for name, mean in found.items()},
        mean_errors={name: mean.error(limit.error) for name, mean in found.items()},
        partition=_partition(problem, classes, own.n_own),
        reach=question.to and _reach(problem, classes, own, question.to, tolerance),
    )
    if question.steps is None:
        return result
    if problem.clock and problem.is_exact:
        raise InputError("the distribution at a time is not rational", "Leave out --steps or --exact.")
    if problem.clock:
        later = after_time(own.chain, start, question.steps * problem.clock.rate, limit)
    else:
        later = after_steps(own.chain, start, int(question.steps), limit)
    after, ended = own.folded(later.probabilities)
    return replace(result, steps=question.steps, after=after, after_ended=ended, after_error=later.error)


def _partition(problem: Problem, classes: Classes, count: int) -> Partition:
    """Of the problem's own states. Continuous time has no periods."""
    of_state, first = classes.of_state[:count], np.full(classes.count, count, np.int32)
    np.minimum.at(first, of_state, np.arange(count, dtype=np.int32))
    is_first = np.zeros(count + 1, bool)
    is_first[first] = True
    ordered, number = of_state[is_first[:count]], np.zeros(classes.count, np.int32)
    number[ordered] = np.arange(len(ordered))
    periods = np.ones(len(ordered), int) if problem.clock else classes.periods[ordered]
    return Partition(number[of_state], classes.recurrent[ordered], periods)


def _reach(problem: Problem, classes: Classes, own: Induced, target: Target, tolerance: float) -> Reach:
    rate = problem.clock.rate if problem.clock else 1
    passage = first_passage(classes, own.marking(target.states), tolerance)
    probability, steps = passage.probability[: own.n_own], passage.steps[: own.n_own]
    steps = np.where(steps < inf, steps / rate, inf) if problem.clock else steps
    return Reach(target, probability, steps, passage.probability_error, passage.steps_error / float(rate))
