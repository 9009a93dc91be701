"""For each criterion and method: the iterates to run, and the certificate that watches them.

The solvers for large and undiscounted models are imported lazily, which keeps start-up short.
"""

from collections.abc import Callable
from contextlib import suppress
from itertools import chain, islice
from math import inf
from typing import NamedTuple

import numpy as np

from dpsolve import limits
from dpsolve.errors import InputError, NoAnswerError
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.criterion import CriterionName
from dpsolve.model.options import SHOWN_SWEEPS, Method, Options
from dpsolve.model.tolerance import Tolerance
from dpsolve.operators.base import BellmanOperator
from dpsolve.operators.sparse import SparseOperator
from dpsolve.solvers.certificates.base import Certificate
from dpsolve.solvers.certificates.macqueen import MacQueenCertificate
from dpsolve.solvers.certificates.reference import ReferenceCertificate
from dpsolve.solvers.iterates import Answer, Iterate, Iterates, answer_of, certified
from dpsolve.solvers.methods.policy_iteration import modified_policy_iteration, policy_iteration
from dpsolve.solvers.methods.value_iteration import relative_value_iteration, value_iteration
lazy from dpsolve.model.rounding import rounded
lazy from dpsolve.operators.fractions import budget
lazy from dpsolve.operators.implicit import OnTheFlyOperator
lazy from dpsolve.solvers.accurate import solve_accurately
lazy from dpsolve.solvers.certificates.exact import ExactCertificate
lazy from dpsolve.solvers.certificates.odoni import OdoniCertificate
lazy from dpsolve.solvers.exact import solve_exactly
lazy from dpsolve.solvers.graph import Graph
lazy from dpsolve.solvers.methods import auto
lazy from dpsolve.solvers.methods.gauss_seidel import gauss_seidel
lazy from dpsolve.solvers.methods.linear_program import gain_optimal_basis, optimal_basis
lazy from dpsolve.solvers.methods.matrix_free import inexact_policy_iteration
lazy from dpsolve.solvers.undiscounted.average import average_iterate, solve_average
lazy from dpsolve.solvers.undiscounted.multichain import multichain_policy_iteration
lazy from dpsolve.solvers.undiscounted.perturbed import OwnBounds, solve_by_perturbation
lazy from dpsolve.solvers.undiscounted.ssp import reduce_to_ssp
lazy from dpsolve.solvers.undiscounted.total import solve_total, total_iterate
lazy from dpsolve.solvers.undiscounted.warm_start import discounted_warm_start


class Task(NamedTuple):
    """An infinite-horizon problem as the methods see it."""

    operator: BellmanOperator
    criterion: CriterionName
    options: Options
    values: Floats  # V_0
    policy: Ints | None = None  # where policy iteration starts
    is_small: bool = False  # `auto` starts with sweeps of value iteration, and ties are settled exactly
    most_sweeps: float = inf  # without the stored model, where that is the alternative

    @property
    def tolerance(self) -> Tolerance:
        return Tolerance(0.0) if self.is_exact else self.options.tolerance

    @property
    def is_exact(self) -> bool:
        return self.values.dtype.hasobject

    @property
    def rounded(self) -> Task:
        """The same task in double precision."""
        operator = SparseOperator(rounded(self.sparse.mdp), float(self.operator.gamma))
        return self._replace(operator=operator, values=rounded(self.values), options=Options())

    @property
    def is_stored(self) -> bool:
        return isinstance(self.operator, SparseOperator)

    @property
    def has_infinite_costs(self) -> bool:
        return self.is_stored and self.sparse.mdp.reward.min() == -inf

    @property
    def sparse(self) -> SparseOperator:
        """The operator, for what needs the graph or the matrix."""
        if not isinstance(self.operator, SparseOperator):
            cause = f"--method {self.options.chosen_method} needs the stored model under the {self.criterion} criterion"
            raise InputError(cause, "Use --method auto, or --operator sparse.")
        return self.operator


class Plan(NamedTuple):
    iterates: Iterates
    certificate: Certificate


def plan(task: Task) -> Plan:
    return (_in_fractions if task.is_exact else _PLANS[task.criterion, task.options.chosen_method])(task)


def check_method(criterion: CriterionName, method: Method) -> None:
    if criterion == CriterionName.FINITE:
        valid, why = [Method.AUTO, Method.VALUE_ITERATION], "a horizon, where backward induction is exact in one pass"
    else:
        valid = [each for each in Method if (criterion, each) in _PLANS]
        why = "the average criterion, where sweeps in place need not converge"
    if method not in valid:
        raise InputError(f"the method {method} is not valid with {why}", f"Use --method {' or '.join(valid)}.")


def first_sweeps(task: Task, certificate: Certificate) -> Iterates:
    """V_0 to V_20 of value iteration, with which the trace of `auto` begins on a problem that can be drawn."""
    return islice(_value_iteration(task, certificate), SHOWN_SWEEPS + 1)


def _value_iteration(task: Task, certificate: Certificate) -> Iterates:
    if task.criterion != CriterionName.AVERAGE:
        return value_iteration(task.operator, task.values)
    is_aperiodic = isinstance(certificate, ReferenceCertificate) and (
        certificate.reference is None or certificate.chain.period() == 1
    )
    return relative_value_iteration(task.operator, task.values, damped=not is_aperiodic)


def _gauss_seidel(task: Task, certificate: Certificate) -> Iterates:
    return gauss_seidel(task.sparse, task.values)


def _modified_policy_iteration(task: Task, certificate: Certificate) -> Iterates:
    return modified_policy_iteration(task.operator, task.values, task.policy, task.criterion == CriterionName.AVERAGE)


def _matrix_free(task: Task, certificate: Certificate) -> Iterates:
    is_average = task.criterion == CriterionName.AVERAGE
    enough = task.tolerance.absolute * (1 if is_average else 1 - task.operator.gamma)
    return inexact_policy_iteration(task.operator, task.values, is_average, enough, task.most_sweeps)


def _sweeps(method: Callable[[Task, Certificate], Iterates]) -> Callable[[Task], Plan]:
    """A method that only applies the operator, with the cheapest certificate that can show the tolerance met."""

    def with_certificate(task: Task) -> Plan:
        certificate: Certificate
        if task.has_infinite_costs:
            certificate = ReferenceCertificate(task.sparse.mdp, None, task.tolerance)
        elif task.criterion == CriterionName.DISCOUNTED and not _needs_bounds_by_state(task):
            certificate = MacQueenCertificate(task.operator, task.tolerance)
        elif task.criterion == CriterionName.AVERAGE and not task.is_stored:
            certificate = OdoniCertificate(task.operator, task.tolerance)
        elif not task.is_stored and task.options.stop_is_asked:
            certificate = OwnBounds(task.operator, task.tolerance)
        else:
            certificate = against_reference(task)
        return Plan(method(task, certificate), certificate)

    return with_certificate


def _needs_bounds_by_state(task: Task) -> bool:
    """Whether the rounding of the largest value that there could be would keep one bound for all states too wide."""
    if not task.is_stored or task.options.stop_is_asked:
        return False
    largest = float(np.abs(task.sparse.mdp.reward).max()) / (1 - task.operator.gamma)
    rounding = 8 * task.operator.rounding.relative * largest / (1 - task.operator.gamma)
    return rounding > task.tolerance.absolute


def against_reference(task: Task) -> ReferenceCertificate:
    reference: Answer | None = None
    try:
        reference = answer_of(_certified_solver(task))
    except NoAnswerError:
        if not task.options.stop_is_asked:  # iterations that were asked for can still be shown, without a bound
            raise
    return ReferenceCertificate(task.sparse.mdp, reference, task.tolerance)


def _certified_solver(task: Task) -> Iterates:
    """Iterates of which the last carries an answer with its own bounds."""
    if task.criterion == CriterionName.DISCOUNTED:
        return iter([certified(solve_accurately(task.sparse, task.tolerance))])
    return (solve_average if task.criterion == CriterionName.AVERAGE else solve_total)(task.sparse.mdp, task.tolerance)


def _discounted_auto(task: Task) -> Plan:
    certificate = MacQueenCertificate(task.operator, task.tolerance)

    def sweeps_then_policy_iteration() -> Iterates:
        for iterate in first_sweeps(task, certificate):
            yield iterate
        yield from policy_iteration(task.sparse, task.operator.backup(iterate.values).policy)

    if task.is_small:
        return Plan(sweeps_then_policy_iteration(), certificate)
    if not task.is_stored:
        return Plan(_matrix_free(task, certificate), certificate)
    return Plan(auto.discounted(task.sparse, task.values, task.tolerance.absolute), certificate)


def _discounted_policy_iteration(task: Task) -> Plan:
    policy = task.operator.backup(task.values).policy if task.policy is None else task.policy
    return Plan(policy_iteration(task.sparse, policy), MacQueenCertificate(task.operator, task.tolerance))


def _discounted_linear_program(task: Task) -> Plan:
    iterates = policy_iteration(task.sparse, optimal_basis(task.sparse.mdp, task.operator.gamma))
    return Plan(_from_linear_program(iterates), MacQueenCertificate(task.operator, task.tolerance))


def _undiscounted_auto(task: Task) -> Plan:
    if task.criterion == CriterionName.AVERAGE and not task.is_stored:
        return _sweeps(_matrix_free)(task)
    if not task.is_stored and isinstance(task.operator, OnTheFlyOperator):
        iterates = solve_by_perturbation(task.operator, task.values, task.tolerance)
        return Plan(iterates, OwnBounds(task.operator, task.tolerance))
    if not task.is_small:
        iterates = chain([Iterate(Method.POLICY_ITERATION, task.values)], _certified_solver(task))
        return Plan(iterates, ReferenceCertificate(task.sparse.mdp, None, task.tolerance))
    certificate = against_reference(task)
    return Plan(chain(first_sweeps(task, certificate), _then_reference(certificate)), certificate)


def _undiscounted_policy_iteration(task: Task) -> Plan:
    """A greedy first policy, or one on the way from it, may be too slow to absorb for double precision."""

    def from_a_usable_policy() -> Iterates:
        if task.is_small:
            with suppress(NoAnswerError):
                yield from _multichain(task, task.operator.backup(task.values).policy)
                return
        with suppress(NoAnswerError):
            yield from _multichain(task, discounted_warm_start(task.sparse.mdp)[0])

    return _ending_at_reference(task, from_a_usable_policy() if task.policy is None else _multichain(task, task.policy))


def _undiscounted_linear_program(task: Task) -> Plan:
    mdp = task.sparse.mdp
    if task.criterion == CriterionName.AVERAGE or not (reduction := reduce_to_ssp(Graph(mdp))):
        return _ending_at_reference(task, _from_linear_program(_multichain(task, gain_optimal_basis(mdp))))
    ssp = reduction.quotient.mdp
    iterates = policy_iteration(SparseOperator(ssp, 1.0), optimal_basis(ssp, 1.0))
    lifted = (Iterate(each.method, reduction.lift(each.values)) for each in iterates)
    return _ending_at_reference(task, _from_linear_program(lifted))


def _in_fractions(task: Task) -> Plan:
    """The textbook form of each method, measured against the exact optimum."""
    certificate = ExactCertificate(task.sparse.mdp, _exact_reference(task), task.options.tolerance)
    match task.options.chosen_method:
        case Method.AUTO if task.is_small:
            sweeps = first_sweeps(task, certificate)
        case Method.AUTO:
            sweeps = iter([Iterate(Method.POLICY_ITERATION, task.values)])
        case Method.VALUE_ITERATION:
            sweeps = _value_iteration(task, certificate)
        case Method.GAUSS_SEIDEL:
            sweeps = _gauss_seidel(task, certificate)
        case Method.MODIFIED_POLICY_ITERATION:
            sweeps = _modified_policy_iteration(task, certificate)
        case Method.POLICY_ITERATION:
            policy = task.operator.backup(task.values).policy if task.policy is None else task.policy
            return Plan(_policy_iteration(task, policy), certificate)
        case Method.LINEAR_PROGRAM:
            return Plan(_from_linear_program(_policy_iteration(task, _program_policy(task.rounded))), certificate)
    return Plan(chain(sweeps, _then_reference(certificate)), certificate)


def _program_policy(task: Task) -> Ints:
    """HiGHS works in doubles, so with fractions its policy is only where exact evaluation and improvement start."""
    vertex = next(plan(task._replace(options=Options(Method.LINEAR_PROGRAM))).iterates)
    return task.operator.backup(np.nan_to_num(vertex.values)).policy if vertex.policy is None else vertex.policy


def _exact_reference(task: Task) -> Answer | None:
    """Iterations that were asked for are shown without a bound if the optimum would take long."""

    def approximately() -> Ints:
        return answer_of(_certified_solver(task.rounded)).policy

    if task.has_infinite_costs:
        return None
    if not task.options.stop_is_asked:
        return solve_exactly(task.sparse, task.criterion, approximately)
    with suppress(InputError), budget(limits.EXACT_OPERATIONS / 20):
        return solve_exactly(task.sparse, task.criterion, approximately)
    return None


def _policy_iteration(task: Task, policy: Ints) -> Iterates:
    if task.criterion == CriterionName.DISCOUNTED:
        return policy_iteration(task.sparse, policy)
    return _multichain(task, policy)


def _multichain(task: Task, policy: Ints) -> Iterates:
    evaluations = multichain_policy_iteration(task.sparse.mdp, policy, task.tolerance.absolute)
    return map(average_iterate if task.criterion == CriterionName.AVERAGE else total_iterate, evaluations)


def _ending_at_reference(task: Task, iterates: Iterates) -> Plan:
    """The last policy's values may lack digits that the tolerance asks for, and that the reference has."""
    certificate = against_reference(task)

    def then_reference() -> Iterates:
        with suppress(NoAnswerError):  # its runs may even be too long to evaluate in double precision
            yield from iterates
        yield from _then_reference(certificate)

    return Plan(iterates if task.options.stop_is_asked else then_reference(), certificate)


def _then_reference(certificate: ReferenceCertificate) -> Iterates:
    if certificate.reference is not None:
        yield certified(certificate.reference)


def _from_linear_program(iterates: Iterates) -> Iterates:
    """The first iterate is the program's own policy. Any others improve it within HiGHS's tolerance, or by bias."""
    yield next(iterates)._replace(method=Method.LINEAR_PROGRAM)
    yield from iterates


_DISCOUNTED, _TOTAL, _AVERAGE = CriterionName.DISCOUNTED, CriterionName.TOTAL, CriterionName.AVERAGE
_PLANS: dict[tuple[CriterionName, Method], Callable[[Task], Plan]] = {
    (_DISCOUNTED, Method.AUTO): _discounted_auto,
    (_DISCOUNTED, Method.VALUE_ITERATION): _sweeps(_value_iteration),
    (_DISCOUNTED, Method.GAUSS_SEIDEL): _sweeps(_gauss_seidel),
    (_DISCOUNTED, Method.POLICY_ITERATION): _discounted_policy_iteration,
    (_DISCOUNTED, Method.MODIFIED_POLICY_ITERATION): _sweeps(_modified_policy_iteration),
    (_DISCOUNTED, Method.LINEAR_PROGRAM): _discounted_linear_program,
    (_TOTAL, Method.AUTO): _undiscounted_auto,
    (_TOTAL, Method.VALUE_ITERATION): _sweeps(_value_iteration),
    (_TOTAL, Method.GAUSS_SEIDEL): _sweeps(_gauss_seidel),
    (_TOTAL, Method.POLICY_ITERATION): _undiscounted_policy_iteration,
    (_TOTAL, Method.MODIFIED_POLICY_ITERATION): _sweeps(_modified_policy_iteration),
    (_TOTAL, Method.LINEAR_PROGRAM): _undiscounted_linear_program,
    (_AVERAGE, Method.AUTO): _undiscounted_auto,
    (_AVERAGE, Method.VALUE_ITERATION): _sweeps(_value_iteration),
    (_AVERAGE, Method.POLICY_ITERATION): _undiscounted_policy_iteration,
    (_AVERAGE, Method.MODIFIED_POLICY_ITERATION): _sweeps(_modified_policy_iteration),
    (_AVERAGE, Method.LINEAR_PROGRAM): _undiscounted_linear_program,
}
