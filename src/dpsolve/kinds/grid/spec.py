"""The keys of a grid file."""

from typing import Annotated

from pydantic import Field

from dpsolve.io.spec import Flag, ListOf, MapOf, Scalar, Spec, Value, or_null
from dpsolve.kinds.moves import MovingSpec


class CellSpec(Spec):
    at: Value | None = Field(None, description="[row, col], in 'cells' only.")
    wall: Flag | None = None
    start: Flag | None = None
    step: Scalar | None = Field(None, description="Paid for a step from this cell.")
    enter: Scalar | None = Field(None, description="In place of step, for a step that ends here.")
    terminal: Flag | None = Field(None, description="The run ends on arrival.")
    exit: Scalar | None = Field(None, description="The only action, exit, pays this and ends the run.")
    jump: Value | None = Field(None, description="A step that ends here lands at [row, col], or at 'start'.")
    teleport: Value | None = Field(None, description="Every action taken here lands at [row, col].")


class GridSpec(MovingSpec):
    map: Value | None = Field(None, description="Rows of cells: . floor, # wall, S start, a number for an exit.")
    size: Value | None = Field(None, description="[rows, cols]")
    legend: MapOf[Annotated[CellSpec, or_null]] = Field({}, description="What each symbol of the map means.")
    cells: ListOf[CellSpec] = Field([], description="Single cells, applied after the map.")
    actions: Value | None = Field(None, description="From up, down, left, right, stay and up-left and the like.")
    slip: Value | None = Field(
        None, description="The probability of turning 90 degrees, or probabilities by direction."
    )
    wind: Value | None = Field(None, description="Rows pushed up, for each column.")
