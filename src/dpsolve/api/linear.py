"""The questions as asked of a linear-quadratic problem. Each imports what it needs, which keeps start-up short."""

from dataclasses import replace
from typing import Any

from dpsolve import control
from dpsolve.errors import InputError
from dpsolve.model.arrays import Floats
from dpsolve.model.criterion import Criterion
from dpsolve.model.lqr import Controller, LQRProblem
from dpsolve.model.options import Options
lazy from dpsolve.analysis.grading import Grading, Submission
lazy from dpsolve.analysis.lqr import grading, simulation
lazy from dpsolve.analysis.lqr.evaluation import LQREvaluation, evaluate_gain
lazy from dpsolve.analysis.lqr.explanation import HJBExplanation, LQRExplanation, explain_hjb, explain_riccati
lazy from dpsolve.analysis.lqr.turnpike import LQRTurnpike, lqr_turnpike
lazy from dpsolve.analysis.simulation.plan import Plan
lazy from dpsolve.analysis.simulation.result import Simulation
lazy from dpsolve.model.policy import Answer
lazy from dpsolve.submissions.gains import read_gains, read_matrices, read_vector

solve = control.solve


def evaluate(problem: LQRProblem, policy: Any, options: Options) -> LQREvaluation:
    return evaluate_gain(problem, _gains(problem, policy), options)


def explain(problem: LQRProblem, state: Any, policy: Any, options: Options) -> LQRExplanation | HJBExplanation:
    if policy is not None:
        raise InputError("for an lqr problem, only the optimal backup can be explained", "Leave out --policy.")
    return (explain_hjb if problem.continuous else explain_riccati)(problem, _state(problem, state, "--state"), options)


def simulate(problem: LQRProblem, policy: Any, start: Any, plan: Plan, options: Options) -> Simulation:
    if plan.off_grid:
        raise InputError("an lqr problem has no grid to leave", "Leave out --off-grid.")
    start = _state(problem, start, "--start")
    return simulation.simulate(problem, None if policy is None else _gains(problem, policy), start, plan, options)


def turnpike(problem: LQRProblem, options: Options) -> LQRTurnpike:
    return lqr_turnpike(replace(problem, criterion=Criterion()), options)


def grade(problem: LQRProblem, submissions: list[Submission], within: float | None, options: Options) -> Grading:
    return grading.grade(problem, submissions, within, options)


def submitted_values(problem: LQRProblem, given: Any) -> Answer:
    return read_matrices(problem, given, "--values", "Pp", is_submitted=True)


def submitted_policy(problem: LQRProblem, given: Any) -> Answer:
    return read_matrices(problem, given, "--policy", "Kk", is_submitted=True)


def _gains(problem: LQRProblem, given: Any) -> Controller:
    return read_gains(problem, given)


def _state(problem: LQRProblem, given: Any, option: str) -> Floats:
    return problem.start if given is None and problem.start is not None else read_vector(problem, given, option)
