"""The Markov chain that a policy induces at one time.

Its states are the problem's, and then those of runs that are over: first of the runs that ended nowhere, and then, if
a step that ends a run can name a next state, one for the runs that ended in each state. They all absorb.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy import sparse

from dpsolve.analysis.chain.decisions import mixture
from dpsolve.analysis.policies import induced_problem
from dpsolve.model.arrays import EPS, Bools, Floats, Ints, offsets, owners
from dpsolve.model.factored import Implicit, Mixture
from dpsolve.model.mdp import MDP, NO_ACTION
from dpsolve.model.policy import Policy, Rule, numbering
from dpsolve.model.problem import ENDED, Problem
from dpsolve.model.submodels import packed
from dpsolve.solvers.markov.absorbing import as_chain


class Induced(NamedTuple):
    chain: MDP
    n_own: int  # the problem's states
    is_over: Bools  # per state of the problem: a run that is there takes no more actions

    def extended(self, per_state: Floats) -> Floats:
        """With 0 for the runs that are over."""
        return np.append(per_state, np.zeros(self.chain.n_states - self.n_own, per_state.dtype))

    def marking(self, states: Bools) -> Bools:
        """These states, and the runs that ended in them."""
        return np.concatenate([states, [False], states])[: self.chain.n_states]

    def ended_in(self, shares: NDArray[Any]) -> NDArray[Any]:
        """For each state of the problem, the share of the runs that are over there."""
        over = shares[: self.n_own] * self.is_over
        return over + shares[self.n_own + 1 :] if self.chain.n_states > self.n_own + 1 else over

    def folded(self, shares: Floats) -> tuple[Floats, float]:
        """The share of each of the problem's states, and that of the runs that ended nowhere."""
        own, nowhere = shares[: self.n_own], shares[self.n_own : self.n_own + 1].sum()
        return own + shares[self.n_own + 1 :] if self.chain.n_states > self.n_own + 1 else own, nowhere


def induced(problem: Problem, t: int, choice: Rule | Ints) -> Induced:
    """With a horizon, the chains of all times have the same states."""
    count, has_horizon = len(problem.states), problem.criterion.horizon is not None
    is_over = problem.idle(t)[:count]
    if (chain := _with_arrivals(problem, t, choice, is_over)) is None:
        chain = _plain(problem, t, choice)
        return Induced(_with_loops(chain, count + 1 if has_horizon else len(problem.idle(t))), count, is_over)
    if not has_horizon:  # a state such as Gymnasium's goal, whose every step ends the run there, simply absorbs
        ends_itself = chain.next_state == owners(chain.row_start) + count + 1
        absorbs = np.logical_and.reduceat(ends_itself, chain.row_start[:-1])
        number = np.concatenate([np.arange(count + 1), np.arange(count) + ~absorbs * (count + 1)], dtype=np.int32)
        chain = as_chain(chain.row_start, number[chain.next_state], chain.probability, chain.epsilon)
        is_over = is_over | absorbs
    return Induced(_with_loops(chain, 2 * count + 1), count, is_over)


def _plain(problem: Problem, t: int, choice: Rule | Ints) -> MDP:
    if problem.factored:
        return _from_formulas(problem.factored, t, mixture(problem, t, choice))
    if isinstance(choice, Rule):
        problem = induced_problem(problem, Policy(lambda _: choice, range(t, t + 1)))
    mdp = problem.stage(t)
    pairs = np.arange(mdp.n_pairs, dtype=np.int32)
    if mdp.n_pairs > mdp.n_states and not isinstance(choice, Rule):
        wanted = np.append(choice, NO_ACTION)[: mdp.n_states]
        pairs = pairs[mdp.action == np.repeat(wanted.astype(np.int32), np.diff(mdp.first_pair))]
    own = mdp if mdp.row_of_pair is None and len(pairs) == mdp.n_pairs else packed(mdp, pairs)
    return as_chain(own.row_start, own.next_state, own.probability, mdp.epsilon)


def _from_formulas(model: Implicit, t: int, policies: Mixture) -> MDP:
    """Builds the rows of the policy's own pairs alone."""
    states = np.arange(len(model.idle), dtype=np.int32)
    parts = [packed(model.part(t, states, codes), states) for codes, _ in policies]
    if len(parts) == 1:
        return as_chain(parts[0].row_start, parts[0].next_state, parts[0].probability, EPS)
    shape = len(states), len(states)
    matrix: Any = sum(
        sparse.diags_array(weights) @ sparse.csr_array((part.probability, part.next_state, part.row_start), shape)
        for part, (_, weights) in zip(parts, policies, strict=True)
    )
    return as_chain(matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data, EPS)


def _with_arrivals(problem: Problem, t: int, choice: Rule | Ints, is_over: Bools) -> MDP | None:
    """The rows of the problem's states, from its outcomes; None if no step that ends a run names a state."""
    count, acting = len(is_over), np.flatnonzero(~is_over).astype(np.int32)
    if len(problem.idle(t)) == count or not len(acting):
        return None
    if isinstance(choice, Rule):
        mdp = numbering(problem, t)
        taken = mdp.action[choice.pairs] != NO_ACTION
        pairs, weights = choice.pairs[taken], choice.probability[taken]
        states, codes = mdp.state_of_pair[pairs], mdp.action[pairs]
    else:
        states, codes, weights = acting, choice[acting], np.ones(len(acting), int)
    if problem.outcomes(t, states[:1], codes[:1]).arrival is None:
        return None
    outcomes = problem.outcomes(t, states, codes)
    assert outcomes.arrival is not None
    named = np.where(is_over[outcomes.arrival], outcomes.arrival, outcomes.arrival + count + 1)
    ends = np.where(outcomes.arrival == ENDED, count, named)
    origin, loops = states[outcomes.origin], np.flatnonzero(is_over)
    at = np.searchsorted(origin, loops)
    next_state = np.insert(np.where(outcomes.next_state == ENDED, ends, outcomes.next_state), at, loops)
    probability = np.insert(outcomes.probability * weights[outcomes.origin], at, outcomes.probability[0] ** 0)
    row_start = offsets(np.bincount(origin, minlength=count) + is_over)
    return as_chain(row_start, next_state.astype(np.int32), probability, 0.0 if probability.dtype.hasobject else EPS)


def _with_loops(chain: MDP, size: int) -> MDP:
    """With further states, which absorb, up to this many."""
    if not len(loops := np.arange(chain.n_states, size, dtype=np.int32)):
        return chain
    row_start = np.append(chain.row_start, chain.n_entries + 1 + loops - loops[0])
    probability = np.append(chain.probability, np.full(len(loops), chain.probability[0] ** 0))
    return as_chain(row_start, np.append(chain.next_state, loops), probability, chain.epsilon)
