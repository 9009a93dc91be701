"""A discounted solution that is as accurate as rounding allows, with its ties settled."""

from dpsolve.model.arrays import Ints
from dpsolve.model.tolerance import Tolerance
from dpsolve.operators.sparse import SparseOperator, q_values
from dpsolve.solvers.certificates.macqueen import MacQueenCertificate
from dpsolve.solvers.iterates import Answer
from dpsolve.solvers.methods.policy_iteration import policy_iteration


def solve_accurately(operator: SparseOperator, tolerance: Tolerance, policy: Ints | None = None) -> Answer:
    mdp, gamma, certificate = operator.mdp, operator.gamma, MacQueenCertificate(operator, tolerance)
    *_, last = policy_iteration(operator, mdp.first_pair[:-1] if policy is None else policy)
    answer = certificate.answer(last)
    room = max(tolerance.absolute - answer.bound, 0)
    first = operator.backup(answer.values, min(2 * answer.bound, room * (1 - gamma) / 2)).policy
    loss = max(float((answer.values - q_values(mdp, gamma, answer.values)[first]).max()), 0) / certificate.rate
    return answer._replace(policy=first, bounds=answer.bounds + loss) if loss <= room else answer
