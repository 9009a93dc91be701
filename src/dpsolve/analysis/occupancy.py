"""The occupancy measure of a stationary policy: the variables of the dual linear program.

Puterman, "Markov Decision Processes", sections 6.9 and 8.8. Under the average criterion it is each pair's long-run
share of the steps. Otherwise it is the pair's expected discounted number of uses: x = start + gamma x P.
"""

from dataclasses import replace

import numpy as np

from dpsolve.analysis.chain.analysis import start_of
from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Bools, Floats
from dpsolve.model.mdp import MDP
from dpsolve.model.solution import Solution
from dpsolve.model.submodels import packed, stopped
from dpsolve.solvers.graph import Graph
from dpsolve.solvers.linalg.elimination import Elimination, fill_reducing_order
from dpsolve.solvers.linalg.policy_evaluator import PolicyEvaluator
from dpsolve.solvers.markov.absorbing import as_chain
from dpsolve.solvers.markov.classes import Classes
from dpsolve.solvers.markov.long_run import long_run
from dpsolve.solvers.translation import pairs_of


def with_occupancy(solution: Solution) -> Solution:
    """Of the solution's policy, from the start or else from every state alike. One item for each of its lookahead."""
    problem, policy = solution.problem, solution.decisions.action
    own = packed(problem.mdp, pairs_of(problem, policy))
    chain = as_chain(own.row_start, own.next_state, own.probability, own.epsilon)
    start = start_of(problem, None)
    start = np.append(start, np.zeros(chain.n_states - len(start), start.dtype))
    if problem.criterion.average:
        visits = long_run(Classes(chain), start, 0.0).probabilities
    else:
        visits = _expected_visits(chain, start, problem.criterion.gamma)
    state, action, _, _ = solution.decisions.lookahead
    return replace(solution, occupancy=np.where(action == policy[state], visits[state], 0))


def is_communicating(mdp: MDP) -> bool:
    """Whether every state can be reached from every other. The long-run shares then need not depend on the start."""
    return not Graph(mdp).components(mdp.reward > -np.inf).any()


def may_stay_for_free(mdp: MDP) -> Bools:
    """The states in which a run can stay for ever with no payoff: those of the end components of reward 0."""
    graph = Graph(mdp)
    return graph.having(graph.end_components(mdp.reward == 0)[1])


def _expected_visits(chain: MDP, start: Floats, gamma: float) -> Floats:
    """With no discount, a recurrent state that can be reached is visited infinitely often."""
    classes = Classes(chain)
    is_reached = classes.reachable(start > 0)[classes.of_state]
    is_endless = classes.recurrent[classes.of_state] & (gamma == 1)
    transient = stopped(chain, is_endless)
    try:
        visits = PolicyEvaluator(transient, gamma).approximate(start, EPS, transposed=True)
    except NoAnswerError:  # runs are too long for a method that subtracts
        visits = Elimination(transient, gamma, fill_reducing_order(transient)).solve(start, transposed=True)
    return np.where(is_reached, np.where(is_endless, np.inf, np.maximum(visits, 0)), 0)
