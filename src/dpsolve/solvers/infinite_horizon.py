"""Solves a problem without a horizon: runs the planned method, and makes an answer of where it ends."""

from math import inf
from typing import NamedTuple

import numpy as np

from dpsolve import jit
from dpsolve.errors import InputError, NoAnswerError
from dpsolve.model.arrays import is_finite
from dpsolve.model.criterion import CriterionName
from dpsolve.model.options import SHOWN_SWEEPS, Keep, Method, Options
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Iteration, Solution
from dpsolve.operators.base import BellmanOperator
from dpsolve.solvers import dispatch, translation, tuning
from dpsolve.solvers.certificates.base import Certificate
from dpsolve.solvers.certificates.reference import SWEEPING, ReferenceCertificate, measured_against
from dpsolve.solvers.dispatch import Task
from dpsolve.solvers.driver import Ending, Record, Run, drive
from dpsolve.solvers.iterates import Answer, Iterate, Iterates
from dpsolve.solvers.lookahead import decisions
lazy from dpsolve.operators.implicit import OnTheFlyOperator
lazy from dpsolve.solvers import unstored
lazy from dpsolve.solvers.accurate import solve_accurately
lazy from dpsolve.solvers.certificates.supersolution import Candidate, constant_bound
lazy from dpsolve.solvers.checkpoint import Checkpoint, Saved
lazy from dpsolve.solvers.infeasible import solve_with_infeasible_states

_NAMES = {
    Method.GAUSS_SEIDEL: "Gauss-Seidel value iteration",
    Method.LINEAR_PROGRAM: "linear program",
    Method.VALUE_ITERATION: "value iteration",
    Method.MODIFIED_POLICY_ITERATION: "modified policy iteration",
    Method.POLICY_ITERATION: "policy iteration",
}


class Outcome(NamedTuple):
    run: Run[Iterate]
    answer: Answer
    is_final: bool  # the method went as far as it can, so the answer is meant as the optimum and not as an iterate
    methods: tuple[Method, ...]  # those that took part, in order
    bias_is_certifiable: bool  # by some method, so that one which has only the gain right has settled elsewhere


def solve(problem: Problem, options: Options, checkpoint: Checkpoint | None = None) -> Solution:
    if not (problem.factored and options.operator == "auto" and not options.distributed and problem.factored.size.fits):
        return _solve(problem, _task(problem, options), checkpoint)
    if problem.criterion.name != CriterionName.TOTAL:
        try:
            return _solve(
                problem, _task(problem, options)._replace(most_sweeps=tuning.SWEEPS_BEFORE_STORING), checkpoint
            )
        except NoAnswerError as error:
            if error.solution and error.solution.iterations >= options.max_iter:
                raise
    return solve(problem.stored(), options, checkpoint)


def _solve(problem: Problem, task: Task, checkpoint: Checkpoint | None) -> Solution:
    options = task.options
    if problem.factored and isinstance(task.operator, OnTheFlyOperator) and not _counts_sweeps(task):
        unstored.find_infeasible_states(task.operator, task.values)
        outcome = unstored.with_infeasible_states(task.operator, solve_task(task, problem.drawable, checkpoint))
    elif task.has_infinite_costs and not _counts_sweeps(task):
        outcome = solve_with_infeasible_states(
            task, lambda feasible: solve_task(feasible, problem.drawable, checkpoint)
        )
    else:
        outcome = solve_task(task, problem.drawable, checkpoint)
    solution = _solution(problem, task, outcome)
    if solution.converged or outcome.run.ending is Ending.REQUESTED:
        return solution
    if outcome.run.ending is Ending.EXHAUSTED and options.stop_is_asked:
        return solution
    gave_up = problem.factored and outcome.run.ending is not Ending.MAX_ITER and not options.stop_is_asked
    raise NoAnswerError((gave_up and unstored.failure(task.criterion)) or _failure(options, outcome), solution)


def solve_task(task: Task, drawable: bool = False, checkpoint: Checkpoint | None = None) -> Outcome:
    """The answer in the solvers' own terms. This is all that an operator has to serve."""
    options, saved = task.options, checkpoint.saved if checkpoint else None
    if saved:
        task = task._replace(values=np.nan_to_num(saved.values, posinf=0, neginf=0), policy=None)
    iterates, certificate = dispatch.plan(task)
    if checkpoint:
        iterates = checkpoint.watching(iterates, lambda k, iterate: Saved(k, iterate.values))
    methods: dict[Method, None] = {}

    def noted() -> Iterates:
        for iterate in iterates:
            methods[iterate.method] = None
            yield iterate

    # A model that can be drawn but has many transitions is solved without the sweeps that begin its trace.
    sweeps_aside = (
        drawable
        and not checkpoint
        and task.is_stored
        and not task.is_small
        and options.chosen_method == Method.AUTO
        and not options.stop_is_asked
    )
    run = drive(noted(), certificate, options, first=saved.k if saved else (SHOWN_SWEEPS + 1) * sweeps_aside)
    is_final = _is_final(run, options)
    answer = _final_answer(task, run.last.iterate, certificate) if is_final else _as_it_stands(task, run, certificate)
    if sweeps_aside and any(map(options.keep.wants, range(SHOWN_SWEEPS + 1))):
        run = run._replace(trace=_shown_sweeps(task, answer, certificate) + run.trace)
    if task.is_exact and not np.array_equal(answer.values, run.last.iterate.values):
        methods[Method.POLICY_ITERATION] = None
    return Outcome(
        run, answer, is_final, tuple(methods), isinstance(certificate, ReferenceCertificate) and certificate.is_certain
    )


def _task(problem: Problem, options: Options) -> Task:
    mdp = None if problem.factored else problem.mdp
    jit.foresee(translation.work_of(problem, 0) * (options.iterations or tuning.TYPICAL_SWEEPS))
    values = translation.to_solver(problem, mdp, options.init)
    if not is_finite(values).all():
        raise InputError("the first values, V_0, must be finite", "Check --init.")
    policy = None if options.init_policy is None else translation.pairs_of(problem, options.init_policy)
    is_small = problem.drawable and mdp is not None and mdp.expanded_entries <= tuning.SMALL_MODEL_ENTRIES
    operator = translation.operator_of(problem, 0, options.distributed)
    return Task(operator, problem.criterion.name, options, values, policy, is_small)


def _counts_sweeps(task: Task) -> bool:
    """Whether V_K itself is asked for, which an infinite cost reaches only one step at a time."""
    in_sweeps = task.options.chosen_method in (Method.VALUE_ITERATION, Method.GAUSS_SEIDEL)
    return task.options.stop_is_asked and in_sweeps and task.criterion != CriterionName.AVERAGE


def _is_final(run: Run[Iterate], options: Options) -> bool:
    if run.last.iterate.answer:
        return True
    return not options.stop_is_asked and run.ending is not Ending.MAX_ITER


def _final_answer(task: Task, iterate: Iterate, certificate: Certificate) -> Answer:
    """MacQueen's bound is the same for every state, and blurs ties. Where either matters, each state gets its own."""
    answer = certificate.answer(iterate)
    is_auto = task.options.chosen_method == Method.AUTO
    if isinstance(certificate, ReferenceCertificate):
        return (certificate.reference or answer) if is_auto and not answer.meets(task.tolerance) else answer
    if not task.is_stored or (answer.meets_up_to_rounding(task.tolerance) and not task.is_small):
        return answer
    if (
        task.operator.gamma < 1
        and not task.is_small
        and (sharper := _sharpened(task, answer)).meets_up_to_rounding(task.tolerance)
    ):
        return sharper
    reference = solve_accurately(task.sparse, task.tolerance, answer.policy)
    if iterate.method not in SWEEPING:
        return reference
    swept = measured_against(reference, answer.values)
    if is_auto:
        return swept if task.is_small and swept.meets(task.tolerance) else reference
    return swept if swept.meets_up_to_rounding(task.tolerance) or not answer.meets(task.tolerance) else answer


def _sharpened(task: Task, answer: Answer) -> Answer:
    """One pass over the advantages often brings the bound within the tolerance, and spares a second solve."""
    bound = constant_bound(task.sparse.mdp, task.operator.gamma, Candidate(answer.values, answer.policy))
    return answer._replace(bounds=np.minimum(answer.bounds, bound)) if bound < answer.bound else answer


def _as_it_stands(task: Task, run: Run[Iterate], certificate: Certificate) -> Answer:
    """The iterate's values with the greedy policy. Undiscounted optimal values get a policy that earns them."""
    _, iterate, _, bound = run.last
    if bound <= task.tolerance.absolute and task.operator.gamma == 1:
        return certificate.answer(iterate)._replace(values=iterate.values, bounds=bound, optimal=None, q=None)
    greedy = task.operator.backup(np.nan_to_num(iterate.values, posinf=1e300, neginf=-1e300))
    return Answer(iterate.values, greedy.policy, bound, iterate.gain, None if iterate.gain is None else bound)


def _shown_sweeps(task: Task, answer: Answer, certificate: Certificate) -> list[Record[Iterate]]:
    if isinstance(certificate, ReferenceCertificate) and not task.is_exact:
        certificate = ReferenceCertificate(task.sparse.mdp, answer, task.tolerance)
    options = Options(iterations=SHOWN_SWEEPS, keep=Keep(task.options.keep.ranges))
    return drive(dispatch.first_sweeps(task, certificate), certificate, options).trace


def _solution(problem: Problem, task: Task, outcome: Outcome) -> Solution:
    run, answer, is_final, methods, _ = outcome
    tolerance, method = task.tolerance, task.options.chosen_method
    certified = answer.meets_up_to_rounding(tolerance) if is_final else answer.meets(tolerance)
    on_gain_alone = is_final and not certified and answer.gain_meets(tolerance) and not outcome.bias_is_certifiable
    return Solution(
        problem,
        method.value,
        converged=certified or on_gain_alone,
        iterations=run.last.k,
        error_bounds=translation.bounds_to_user(problem, answer.bounds),
        values=translation.to_user(problem, answer.values),
        decisions=decisions(problem, 0, task.operator.actions(answer.policy), answer, is_final, on_gain_alone),
        gain=None if answer.gain is None else translation.to_user(problem, answer.gain),
        gain_bound=None if answer.gain is None else answer.gain_bound,
        bias_is_certified=not on_gain_alone,
        trace=tuple(_iteration(problem, task.operator, record) for record in run.trace),
        strategy=", then ".join(_NAMES[each] for each in methods)
        if method == Method.AUTO or (task.is_exact and len(methods) > 1)
        else "",
        rtol=tolerance.relative,
    )


def _iteration(problem: Problem, operator: BellmanOperator, record: Record[Iterate]) -> Iteration:
    k, iterate, change, bound = record
    policy = None if iterate.policy is None else operator.actions(iterate.policy)[: len(problem.states)]
    gain = None if policy is None or iterate.gain is None else translation.to_user(problem, iterate.gain)
    return Iteration(k, translation.to_user(problem, iterate.values), change, bound, iterate.method.value, policy, gain)


def _failure(options: Options, outcome: Outcome) -> str:
    method, ending, bound = options.chosen_method, outcome.run.ending, outcome.answer.bound
    if ending is Ending.MAX_ITER:
        other = "" if method == Method.AUTO else ", or use --method auto"
        return f"nothing was certified within --max-iter {options.max_iter}. Raise it{other}."
    if options.stop_is_asked:
        return "the values cycle, so their change never falls below --stop-change. Leave that option out."
    if ending is Ending.STALLED and method != Method.AUTO and bound < inf:
        return (
            f"the method {method} settles or cycles about {bound:.3g} away from the optimal values, "
            "as it can without a discount. Use --method auto."
        )
    return translation.rounding_failure(bound, options)
