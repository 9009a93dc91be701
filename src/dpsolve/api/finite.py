"""The questions as asked of a finite problem. Each imports what it needs, which keeps start-up short."""

from dataclasses import replace
from typing import Any

from dpsolve.errors import InputError, warn
from dpsolve.model.criterion import Criterion
from dpsolve.model.options import Options
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Solution
lazy from dpsolve.analysis import evaluation, explanation, grading, stages
lazy from dpsolve.analysis.evaluation import Evaluation
lazy from dpsolve.analysis.explanation import Explanation
lazy from dpsolve.analysis.fractions import in_doubles
lazy from dpsolve.analysis.grading import Grading, Submission
lazy from dpsolve.analysis.simulation import finite, off_grid
lazy from dpsolve.analysis.simulation.plan import MOST_STEPS, Plan
lazy from dpsolve.analysis.simulation.result import Simulation
lazy from dpsolve.analysis.turnpike.finite import finite_turnpike
lazy from dpsolve.analysis.turnpike.result import Turnpike
lazy from dpsolve.model.policy import Answer, Policy, acting_states
lazy from dpsolve.submissions.naming import read_state
lazy from dpsolve.submissions.policy import read_policy
lazy from dpsolve.submissions.values import read_answer


def solve(problem: Problem, options: Options) -> Solution:
    return in_doubles(stages.solve, problem, options)


def evaluate(problem: Problem, policy: Any, options: Options) -> Evaluation:
    return in_doubles(evaluation.evaluate, problem, _policy(problem, policy), options)


def explain(problem: Problem, state: Any, policy: Any, options: Options) -> Explanation:
    state = _state(problem, state, "--state")
    return in_doubles(
        explanation.explain, problem, state, None if policy is None else _policy(problem, policy), options
    )


def simulate(problem: Problem, policy: Any, start: Any, plan: Plan, options: Options) -> Simulation:
    if problem.clock and not plan.dt:
        plan = _in_ticks(plan, problem.clock.rate)
    elif plan.duration or plan.dt:
        raise InputError("--duration and --dt are for lqr problems in continuous time", "Use --steps.")
    if plan.off_grid:
        return _simulate_off_grid(problem, policy, start, plan, options)
    start = _start(problem, start)
    return finite.simulate(problem, None if policy is None else _policy(problem, policy), start, plan, options)


def _in_ticks(plan: Plan, rate: float) -> Plan:
    """In continuous time a run's length is in units of time, and is followed in steps of the uniformised model."""
    if (time := plan.duration or plan.steps) is None:
        return plan
    if time * rate > MOST_STEPS:
        raise InputError(f"this time takes {time * rate:,.0f} steps, and the limit is {MOST_STEPS:,}")
    return plan._replace(steps=max(round(time * rate), 1), duration=None)


def _simulate_off_grid(problem: Problem, policy: Any, start: Any, plan: Plan, options: Options) -> Simulation:
    if (system := problem.true_dynamics) is None or not problem.discretised:
        raise InputError("--off-grid is for a system with continuous states, in discrete time", "Leave it out.")
    if policy is not None:
        raise InputError("a policy says what to do only at the points of the grid", "Leave out --policy or --off-grid.")
    point = system.start if start is None else system.point(start, "--start")
    if point is None and not problem.has_start:
        raise InputError("the problem has no start", "Add --start.")
    if problem.reports:
        warn("off the grid, the quantities under 'report' are not measured")
    return off_grid.simulate(problem, system, point, plan, options)


def turnpike(problem: Problem, options: Options) -> Turnpike:
    if problem.clock:
        raise InputError("a turnpike needs a horizon, and a system with 'events' cannot have one")
    return finite_turnpike(replace(problem.stored(), criterion=Criterion(average=True)), options)


def grade(problem: Problem, submissions: list[Submission], within: float | None, options: Options) -> Grading:
    return grading.grade(problem.stored(), submissions, within, options)


def submitted_values(problem: Problem, given: Any) -> Answer:
    return read_answer(problem.stored(), given)


def submitted_policy(problem: Problem, given: Any) -> Policy:
    return _policy(problem.stored(), given, is_submitted=True)


def _policy(problem: Problem, given: Any, is_submitted: bool = False) -> Policy:
    return read_policy(problem, given, is_submitted=is_submitted)


def _start(problem: Problem, given: Any) -> int | None:
    """None for the problem's start distribution."""
    return None if given is None and problem.start_distribution is not None else _state(problem, given, "--start")


def _state(problem: Problem, given: Any, option: str) -> int:
    """The one given, else the problem's start, else the first that is not terminal."""
    if given is not None:
        return read_state(problem.states, given, option)
    return int(acting_states(problem).argmax()) if problem.start is None else problem.start
