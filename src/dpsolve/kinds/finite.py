"""The steps that grids, lines and MDPs share on the way to a problem."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from dpsolve.errors import InputError
from dpsolve.io.located import Node
from dpsolve.kinds.context import Context
from dpsolve.kinds.lower import lower, normalised
from dpsolve.kinds.spec import FiniteSpec
from dpsolve.kinds.states import PerState, final_payoffs, state_name
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.criterion import Criterion
from dpsolve.model.mdp import MDP
from dpsolve.model.problem import Outcomes, Problem
from dpsolve.model.spaces import ActionNames, States

Objective = Literal["cost", "reward"]
SIGNS = {"cost": -1.0, "reward": 1.0}


class Dynamics(NamedTuple):
    """State s offers the next counts[s] codes of `action`, and is terminal if that is none."""

    states: States
    actions: ActionNames
    counts: Ints
    action: Ints
    outcomes: Callable[[Ints, Ints], Outcomes]
    most_outcomes: int
    mdp: MDP | None = None  # if it has been lowered already


def per_state_payoffs(spec: FiniteSpec, context: Context, variables: Sequence[str]) -> dict[str, PerState]:
    """Those of the file's block that it gives, by key."""
    given = {key: getattr(spec.payoffs, key, None) for key in ("step", "enter", "bump")}
    given["final"] = final_in_force(spec, context)
    return {key: PerState(node, context, variables) for key, node in given.items() if node is not None}


def final_in_force(spec: FiniteSpec, context: Context) -> Node | None:
    final = spec.payoffs.final if spec.payoffs else None
    if final is not None and context.criterion.horizon is None:
        final, context.reads_criterion = None, True  # it is ignored, and may use T
    return final


def distribution(probabilities: Sequence[float], node: Node, what: str) -> Floats:
    def blame(row: int, cause: str, hint: str) -> InputError:
        return node.error(f"the probabilities of {what} {cause}", hint)

    return normalised(np.array(probabilities, float), np.zeros(len(probabilities), np.intp), 1, blame)


def assemble(
    spec: FiniteSpec, context: Context, dynamics: Dynamics, objective: Objective, final: PerState | None, **more: Any
) -> Problem:
    key = next((key for key in (objective, "transitions", "source") if key in spec.written), "kind")
    if final:
        more["final"] = final_payoffs(final, dynamics.states, dynamics.counts == 0, SIGNS[objective])
    return as_problem(spec.kind.lower(), dynamics, objective, context.criterion, spec.written.key(key), **more)


def as_problem(
    kind: Any, dynamics: Dynamics, objective: Objective, criterion: Criterion, where: Node | None, **more: Any
) -> Problem:
    """`where` is blamed for what the lowering finds, and `more` are further fields of the problem."""
    states, names, counts, action, outcomes, most_outcomes, lowered = dynamics

    def blame(state: int, cause: str, hint: str) -> InputError:
        return InputError(f"state {state_name(states, state)} {cause}", hint, where.place if where else None)

    mdp = lowered or lower(counts, action, outcomes, most_outcomes, SIGNS[objective], blame)
    return Problem(kind, objective, criterion, states, names, lambda t: mdp, lambda t, *pairs: outcomes(*pairs), **more)
