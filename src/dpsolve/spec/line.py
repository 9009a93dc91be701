"""kind: line"""

from pydantic import Field

from dpsolve.spec.base import Value
from dpsolve.spec.moves import MovingSpec


class LineSpec(MovingSpec):
    states: Value = Field(description="a..b, or a count n for 0..n-1.")
    actions: Value | None = Field(None, description="Whole displacements: a list, or a..b. By default -1, 0 and 1.")
    noise: Value | None = Field(None, description="{displacement: probability}")
    terminal: Value | None = Field(None, description="The states in which the run is over.")
