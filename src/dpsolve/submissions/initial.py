"""Where a method starts: `init` and `init_policy`, for a problem of either family."""

from typing import Any

from dpsolve import arithmetic
from dpsolve.model.policy import numbering
from dpsolve.model.problem import Problem
lazy from dpsolve.model.lqr import LQRProblem
lazy from dpsolve.submissions.gains import read_matrices
lazy from dpsolve.submissions.policy import read_policy
lazy from dpsolve.submissions.values import read_initial_values


def read_initial(problem: Problem | LQRProblem, key: str, given: Any) -> Any:
    """The field of `Options` called `key`: V_0 or an action code per state, or for LQR the matrix P_0 or K."""
    option = f"--{key.replace('_', '-')}"
    if not isinstance(problem, Problem):
        names = "Pp" if key == "init" else "Kk"
        matrices = read_matrices(problem, given, option, names).values
        return matrices[min(matrices)][names[0]].values
    if key == "init":
        with arithmetic.using(problem.fraction_table):
            return arithmetic.decoded(read_initial_values(problem, given))
    mdp, rule = numbering(problem, 0), read_policy(problem, given, option).rule(0)
    return mdp.action[rule.completed(mdp).likeliest(mdp)[: len(problem.states)]]
