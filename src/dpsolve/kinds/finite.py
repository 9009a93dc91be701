"""The steps that grids, lines and MDPs share on the way to a problem."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from dpsolve.errors import InputError, Place
from dpsolve.io.located import Node
from dpsolve.kinds.context import Context
from dpsolve.kinds.lower import lower, normalised
from dpsolve.kinds.payoffs import SIGNS, PerState, read_final
from dpsolve.kinds.spec import FiniteSpec
from dpsolve.kinds.states import state_name
from dpsolve.model.arrays import Floats, Ints, owners
from dpsolve.model.criterion import Criterion
from dpsolve.model.mdp import MDP
from dpsolve.model.problem import ENDED, Outcomes, Problem
from dpsolve.model.spaces import ActionNames, States, Stationary
lazy from dpsolve.kinds.report import read_reports

Objective = Literal["cost", "reward"]


class Dynamics(NamedTuple):
    """A model that does not change with time, before it is stored as arrays."""

    states: States
    actions: ActionNames
    counts: Ints  # per state: the number of actions that it offers; 0 if it is terminal
    action: Ints  # the codes of those actions, state by state
    outcomes: Callable[[int, Ints, Ints], Outcomes]  # as in `Problem`
    most_outcomes: int  # of all pairs together
    mdp: MDP | None = None  # the arrays, if they are at hand already


@dataclass(frozen=True, eq=False)
class StoredOutcomes:
    """The outcomes of a stored model: one for each entry of a row, all with the pair's expected payoff."""

    mdp: MDP
    sign: float
    n_states: int  # any state past these is the sink

    def __call__(self, t: int, states: Ints, actions: Ints) -> Outcomes:
        pairs = self.mdp.pairs_at(states, actions)
        starts, entries = self.mdp.entries(pairs)
        origin, next_state = owners(starts), self.mdp.next_state[entries]
        next_state[next_state == self.n_states] = ENDED
        payoff = self.sign * self.mdp.reward[pairs] + 0
        return Outcomes(origin, self.mdp.probability[entries], next_state, payoff[origin])


def distribution(probabilities: Sequence[float] | Floats, node: Node, what: str) -> Floats:
    """The probabilities written at a node, checked and rescaled to sum to 1."""

    def error(row: int, cause: str, hint: str) -> InputError:
        return node.error(f"the probabilities of {what} {cause}", hint)

    return normalised(np.array(probabilities, float), np.zeros(len(probabilities), np.intp), 1, error)


def assemble(spec: FiniteSpec, context: Context, dynamics: Dynamics, objective: Objective, **more: Any) -> Problem:
    """The problem of a file: these dynamics with its `final` payoffs. `more` are further fields of the problem."""
    states, terminal = dynamics.states, dynamics.counts == 0

    def read(node: Node) -> Floats:
        return PerState(node, context, [axis.name for axis in states.axes]).over(states, ~terminal)

    if (final := read_final(spec, context, states, terminal, read)) is not None:
        more["final"] = final
    key = next((key for key in (objective, "transitions", "matrix", "source") if key in spec.written), "kind")
    problem = as_problem(spec.kind.lower(), dynamics, objective, context.criterion, spec.written.key(key).place, **more)
    return replace(problem, reports=read_reports(spec.report, problem, context)) if spec.report else problem


def as_problem(
    kind: Any, dynamics: Dynamics, objective: Objective, criterion: Criterion, place: Place | None, **more: Any
) -> Problem:
    """`place` is given for any mistake in the payoffs."""
    states, names, counts, action, outcomes, most_outcomes, mdp = dynamics

    def error(state: int, cause: str, hint: str) -> InputError:
        return InputError(f"state {state_name(states, state)} {cause}", hint, place)

    mdp = mdp or lower(counts, action, outcomes, most_outcomes, SIGNS[objective], error)
    return Problem(kind, objective, criterion, states, names, Stationary(mdp), outcomes, **more)
