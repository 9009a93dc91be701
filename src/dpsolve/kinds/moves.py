"""What a step pays in a grid or on a line."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from dpsolve import arithmetic
from dpsolve.io.located import Fields, Text
from dpsolve.io.spec import Value, one_of
from dpsolve.kinds.context import Context
from dpsolve.kinds.payoffs import PerState
from dpsolve.kinds.spec import FiniteSpec, Payoffs
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.spaces import States


class MovePayoffs(Payoffs):
    move: Value | None = Field(None, description="On top of the step: a number, or a mapping by action.")
    enter: Value | None = Field(None, description="In place of step, when the step ends in that state.")
    bump: Value | None = Field(None, description="In place of step and enter, when the move is blocked.")


class MovingSpec(FiniteSpec):
    cost: MovePayoffs | None = Field(None, description="What is minimised.")
    reward: MovePayoffs | None = Field(None, description="What is maximised.")
    blocked: Annotated[str, one_of("stay", "forbid")] = Field(
        "stay", description="A move into an edge or a wall stays in place, or is not offered."
    )


class StepPayoffs(NamedTuple):
    """Payoffs per state, with NaN where `enter` is not given, and `move` per action."""

    step: Floats
    enter: Floats | None
    bump: Floats | None
    move: Floats

    def of(self, states: Ints, actions: Ints, reached: Ints, bumped: Bools) -> Floats:
        """The payoff of each outcome. `reached` and `bumped` have a row for each pair and a column for each outcome."""
        payoff = self.step[states, None]
        if self.enter is not None:
            entered = self.enter[reached]
            payoff = np.where(np.isnan(entered), payoff, entered)
        if self.bump is not None:
            payoff = np.where(bumped, self.bump[states, None], payoff)
        with np.errstate(invalid="ignore", over="ignore"):  # the lowering refuses what is not finite
            total = arithmetic.decoded(payoff) + arithmetic.decoded(self.move[actions, None])
        return np.broadcast_to(total, reached.shape)


def read_payoffs(spec: MovingSpec, context: Context, variables: Sequence[str]) -> dict[str, PerState]:
    """The payoffs `step`, `enter` and `bump`, as far as the file gives them."""
    given = {key: getattr(spec.payoffs, key, None) for key in ("step", "enter", "bump")}
    return {key: PerState(node, context, variables) for key, node in given.items() if node is not None}


def step_payoffs(
    given: Mapping[str, PerState], states: States, paying: Bools, terminal: Bools, move: Floats, kind: str
) -> StepPayoffs:
    """Evaluates the payoffs in every state. `paying` marks the states in which the file's `step` applies."""
    step, enter, bump = np.broadcast_to(0.0, len(states)), None, None
    if "step" in given:
        step = given["step"].as_step(states, paying, terminal, kind)
    if "enter" in given:
        needed = np.broadcast_to(given["enter"].is_formula, len(states))  # a table may leave cells blank
        enter = given["enter"].over(states, needed, elsewhere=np.nan)
    if "bump" in given:
        bump = given["bump"].over(states, paying)
    return StepPayoffs(step, enter, bump, move)


def move_payoffs(spec: MovingSpec, context: Context, moving: Bools, find_action: Callable[[Text], int]) -> Floats:
    """One number for every action but staying, or a mapping by action with 0 for those left out."""
    if (given := getattr(spec.payoffs, "move", None)) is None:
        return np.zeros(len(moving))
    node = context.expanded(given)
    if not isinstance(node, Fields):
        return np.where(moving, context.number(node), 0.0)
    payoffs = np.full(len(moving), np.nan)
    for key, value in node.items():
        action = find_action(key)
        if not np.isnan(payoffs[action]):
            raise key.error(f"action {key.shown} is given twice", "Keep one of the two.")
        payoffs[action] = context.number(value)
    return np.where(np.isnan(payoffs), 0.0, payoffs)
