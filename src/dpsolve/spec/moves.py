"""The keys that grids and lines share."""

from typing import Annotated

from pydantic import Field

from dpsolve.spec.base import Value, one_of
from dpsolve.spec.common import Amounts, FiniteSpec


class MoveAmounts(Amounts):
    move: Value | None = Field(None, description="On top of the step: a number, or a mapping by action.")
    enter: Value | None = Field(None, description="In place of step, when the step ends in that state.")
    bump: Value | None = Field(None, description="In place of step and enter, when the move is blocked.")


class MovingSpec(FiniteSpec):
    cost: MoveAmounts | None = Field(None, description="What is minimised.")
    reward: MoveAmounts | None = Field(None, description="What is maximised.")
    blocked: Annotated[str, one_of("stay", "forbid")] = Field(
        "stay", description="A move into an edge or a wall stays in place, or is not offered."
    )
