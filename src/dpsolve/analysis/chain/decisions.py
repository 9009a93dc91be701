"""What a policy does at one time, and the means of the `report` formulas that follow from it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from dpsolve.analysis.policies import completed, converged_solution, depends_on_time, mixture_of
from dpsolve.analysis.stages import ByTime
from dpsolve.model.arrays import Floats, Ints, gather, sums_by
from dpsolve.model.factored import Mixture
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.options import EVERY_STAGE, Keep, Options
from dpsolve.model.policy import Policy, Rule, numbering
from dpsolve.model.problem import Problem, Report
from dpsolve.model.solution import Solution
from dpsolve.solvers.translation import pairs_of


class Behaviour(NamedTuple):
    """A policy, as a function of the time: a completed rule, or an action code for each state."""

    at: Callable[[int], Rule | Ints]
    varies: bool

    @classmethod
    def optimal(cls, solution: Solution) -> Behaviour:
        return cls(partial(_optimal_actions, solution), solution.problem.criterion.horizon is not None)

    @classmethod
    def of(cls, problem: Problem, policy: Policy | None, options: Options) -> Behaviour:
        """The given policy; or else the optimal one, which needs no solving where there is nothing to choose."""
        if policy:
            return cls(completed(problem, policy).rule, depends_on_time(problem, policy))
        if not problem.has_choices:
            return cls(ByTime(partial(_only_actions, problem), problem.time_varying), problem.time_varying)
        keep = Keep() if problem.criterion.horizon is None else EVERY_STAGE
        return cls.optimal(converged_solution(problem, options, keep, options.method))


def _optimal_actions(solution: Solution, t: int) -> Ints:
    decisions = solution.stages[t].decisions if solution.stages else None
    return (decisions or solution.decisions).action


def _only_actions(problem: Problem, t: int) -> Ints:
    if problem.factored:
        return np.where(problem.idle(t), NO_ACTION, 0).astype(np.int32)[: len(problem.states)]
    return problem.stage(t).action[: len(problem.states)]


def mixture(problem: Problem, t: int, choice: Rule | Ints) -> Mixture:
    """For a factored problem: deterministic policies, with the weight of each in every state and the sink."""
    if isinstance(choice, Rule):
        return mixture_of(problem, Policy(lambda _: choice), t)
    return [(codes := pairs_of(problem, choice), np.ones(len(codes)))]


def reported(problem: Problem, report: Report, t: int, choice: Rule | Ints | None, states: Ints) -> Floats:
    """The mean of a reported quantity over one step from each of these states. With no choice, the run is over."""
    states = states.astype(np.int32)
    if not isinstance(choice, Rule):
        return report(t, states, np.full(len(states), NO_ACTION) if choice is None else choice[states])
    mdp = numbering(problem, t)
    starts, items = gather(choice.starts(mdp), states)
    pairs, owner = choice.pairs[items], np.repeat(np.arange(len(states)), np.diff(starts))
    return sums_by(owner, choice.probability[items] * report(t, states[owner], mdp.action[pairs]), len(states))
