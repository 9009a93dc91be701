"""What a step pays in a grid or on a line."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from dpsolve.build.context import Context
from dpsolve.build.states import PerState
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.layout import States
from dpsolve.spec.located import Fields, Text
from dpsolve.spec.moves import MovingSpec


class Payments(NamedTuple):
    """Amounts per state, with NaN where `enter` is not given, and `move` per action."""

    step: Floats
    enter: Floats | None
    bump: Floats | None
    move: Floats

    def amounts(self, states: Ints, actions: Ints, reached: Ints, bumped: Bools) -> Floats:
        """`reached` and `bumped` have a row for each pair and a column for each of its outcomes."""
        amount = self.step[states, None]
        if self.enter is not None:
            entered = self.enter[reached]
            amount = np.where(np.isnan(entered), amount, entered)
        if self.bump is not None:
            amount = np.where(bumped, self.bump[states, None], amount)
        with np.errstate(invalid="ignore", over="ignore"):  # the lowering refuses what is not finite
            return np.broadcast_to(amount + self.move[actions, None], reached.shape)


def payments(given: Mapping[str, PerState], states: States, acting: Bools, move: Floats) -> Payments:
    step = given["step"].over(states, acting) if "step" in given else np.broadcast_to(0.0, len(states))
    enter = bump = None
    if "enter" in given:
        by_formula = given["enter"].constant is None  # a table may leave cells blank
        enter = given["enter"].over(states, np.broadcast_to(by_formula, len(states)), elsewhere=np.nan)
    if "bump" in given:
        bump = given["bump"].over(states, acting)
    return Payments(step, enter, bump, move)


def move_amounts(spec: MovingSpec, context: Context, moving: Bools, find_action: Callable[[Text], int]) -> Floats:
    """One number for every action but staying, or a mapping by action with 0 for those left out."""
    if (given := getattr(spec.amounts, "move", None)) is None:
        return np.zeros(len(moving))
    node = context.spelt_out(given)
    if not isinstance(node, Fields):
        return np.where(moving, context.number(node), 0.0)
    amounts = np.full(len(moving), np.nan)
    for key, value in node.items():
        action = find_action(key)
        if not np.isnan(amounts[action]):
            raise key.error(f"action {key.shown} is given twice", "Keep one of the two.")
        amounts[action] = context.number(value)
    return np.where(np.isnan(amounts), 0.0, amounts)
