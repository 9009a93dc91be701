"""Solves a discounted or stochastic shortest path problem one strongly connected component at a time.

Components are taken in reverse topological order, so that all which a component can lead to is solved already (Dai and
Goldsmith, Topological value iteration, 2007). Most are solved in one compiled loop. One whose elimination fills in too
much, as a large grid's does, is handed to the iterative solvers.
"""

from collections import deque
from math import inf

import numpy as np

from dpsolve.model.arrays import Floats, Ints, gather, owners
from dpsolve.model.mdp import MDP
from dpsolve.model.options import Method
from dpsolve.model.submodels import restricted
from dpsolve.operators.advantage import discount, transitions
from dpsolve.solvers import tuning
from dpsolve.solvers.components import Components, find_components
from dpsolve.solvers.iterates import Iterate, Iterates
from dpsolve.solvers.linalg import policy_evaluator
from dpsolve.solvers.methods.small_components import Limits, Rewarded, solve_components, workspace
lazy from dpsolve.solvers.methods.large_component import solve_large_component


class TopologicalSolver:
    """For any rewards on one model's transitions. A reward of -inf takes a pair out.

    With gamma = 1, some policy must stop from every state, and any that does not must be infinitely bad. `components`
    may be those of a model with more pairs. `by_state` asks for every value to its own last digits.
    """

    def __init__(self, mdp: MDP, gamma: float, components: Components | None = None, by_state: bool = False) -> None:
        self.mdp, self.gamma = mdp, gamma
        self.components = components or find_components(mdp, np.ones(mdp.n_pairs, bool))
        self.by_state = by_state or mdp.n_states <= policy_evaluator.DENSE_STATES
        self.largest = self.components.largest
        is_compiled = mdp.expanded_entries > tuning.SMALL_MODEL_ENTRIES
        self._most_states = mdp.n_states if is_compiled else tuning.INTERPRETED_COMPONENT_STATES
        self._too_large: set[int] = set()  # the components that the compiled loop has given up on
        is_branching = mdp.expanded_entries >= tuning.BRANCHING * mdp.n_pairs
        self._as_a_whole = self.largest > max(mdp.n_states / 2, tuning.INTERPRETED_COMPONENT_STATES) and is_branching

    @property
    def is_normwise(self) -> bool:
        """Whether some values may be accurate only beside the largest, as those of an iterative method are."""
        return self.largest > 1 and not self.by_state

    def solve(self, reward: Floats, policy: Ints | None = None, goal: float = 0.0) -> tuple[Floats, Ints]:
        [last] = deque(self.iterates(reward, policy, goal), maxlen=1)
        assert last.policy is not None
        return last.values, last.policy

    def iterates(self, reward: Floats, policy: Ints | None = None, goal: float = 0.0) -> Iterates:
        """The last has the optimal values and policy. `policy` must be proper; a Bellman residual of `goal` will do."""
        if not self._as_a_whole and (solved := self.solve_by_component(reward, policy, goal)):
            yield Iterate(Method.POLICY_ITERATION, *solved)
        else:
            self._as_a_whole = True
            yield from self._iteratively(self.mdp.with_rewards(reward), policy, goal)

    def solve_by_component(self, reward: Floats, policy: Ints | None, goal: float) -> tuple[Floats, Ints] | None:
        """None if taking out the components that are too large would cost more than solving the model as a whole."""
        mdp, components = self.mdp, self.components
        values = np.zeros(mdp.n_states)
        found = mdp.first_pair[:-1].copy() if policy is None else policy.astype(np.int32)
        problem, space = Rewarded(transitions(mdp), reward, discount(self.gamma)), workspace(mdp, self.largest)
        limits = Limits(
            goal,
            self._most_states,
            tuning.ELIMINATION_FILL,
            tuning.COMPONENT_EVALUATIONS,
            tuning.COMPONENT_SWEEPS,
            tuning.IMPROVEMENT_SWEEPS,
        )
        work, done = (mdp.n_pairs + mdp.expanded_entries) * (1 if self.largest == 1 else 10), 0
        while True:
            stop = min((known for known in self._too_large if known >= done), default=components.size)
            share = work // (1 + len(self._too_large))
            done = solve_components(share, done, stop, problem, components, limits, space, values, found)
            if done == components.size:
                return values, found
            states = np.sort(components.order[components.start[done] : components.start[done + 1]])
            if len(states) > mdp.n_states / 2 or self._are_too_many_like(done):
                return None
            self._too_large.add(done)
            part = _with_exits_paid(mdp, states, reward, values, self.gamma)
            shift = mdp.first_pair[states] - part.first_pair[:-2]
            start = None if policy is None else np.append(policy[states] - shift, part.first_pair[-2])
            [last] = deque(self._iteratively(part, start, goal), maxlen=1)
            assert last.policy is not None
            values[states], found[states] = last.values[:-1], last.policy[:-1] + shift
            done += 1

    def _are_too_many_like(self, component: int) -> bool:
        """Whether a discounted model has too many components of about this one's size to set up a solve for each."""
        if self.gamma == 1 or self.by_state:
            return False
        sizes = np.diff(self.components.start[component:])
        return bool(np.count_nonzero(2 * sizes >= sizes[0]) > 2 + self.mdp.n_states / tuning.STATES_PER_HANDOVER)

    def _iteratively(self, mdp: MDP, policy: Ints | None, goal: float) -> Iterates:
        if mdp.reward.min() > -inf:
            yield from solve_large_component(mdp, self.gamma, policy, goal, self.by_state)
            return
        kept, _, origin = restricted(mdp, mdp.reward > -inf)
        policy = None if policy is None else np.searchsorted(origin, policy).astype(np.int32)
        for iterate in solve_large_component(kept, self.gamma, policy, goal, self.by_state):
            yield iterate._replace(policy=origin[iterate.policy])


def _with_exits_paid(mdp: MDP, states: Ints, reward: Floats, values: Floats, gamma: float) -> MDP:
    """These states (ascending) as a model of their own. Leaving them is paid at once, and leads to one last state."""
    first_pair, pairs = gather(mdp.first_pair, states)
    row_start, entries = mdp.entries(pairs)
    target, probability = mdp.next_state[entries], mdp.probability[entries]
    local = np.minimum(np.searchsorted(states, target), len(states) - 1)
    leaves = states[local] != target
    paid = np.bincount(owners(row_start)[leaves], probability[leaves] * values[target[leaves]], len(pairs))
    return MDP(
        first_pair=np.append(first_pair, first_pair[-1] + 1),
        action=np.append(mdp.action[pairs], np.int32(0)),
        reward=np.append(reward[pairs] + gamma * paid, 0.0),
        row_of_pair=None,
        row_start=np.append(row_start, row_start[-1]),
        next_state=np.where(leaves, len(states), local).astype(np.int32),
        probability=probability,
    )
