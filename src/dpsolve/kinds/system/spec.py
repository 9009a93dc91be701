"""The keys of a system file."""

from typing import Annotated

from pydantic import Field

from dpsolve.io.located import Node
from dpsolve.io.spec import Flag, MapOf, Scalar, Spec, Value, checked_by, one_of
from dpsolve.kinds.spec import FiniteSpec

DISTRIBUTIONS = ("values", "bernoulli", "binomial", "poisson", "uniform", "normal")


def _written_as(*types: str, keys: tuple[str, ...], others: bool) -> object:
    """Leaves a value of several possible shapes as it is, and tells editors its shapes and keys."""
    schema = {"type": [*types, "object"], "properties": {key: {} for key in keys}, "additionalProperties": others}
    return checked_by(lambda node: node, schema)


Domain = Annotated[
    Node, _written_as("string", "array", keys=("from", "to", "points", "grid", "wrap", "file"), others=False)
]
WrittenDistribution = Annotated[Node, _written_as("string", keys=(*DISTRIBUTIONS, "p", "points"), others=True)]


class ContinuousSpec(Spec):
    """A continuous range: evenly spaced points, or a given grid."""

    low: Scalar | None = Field(None, alias="from")
    to: Scalar | None = None
    points: Scalar | None = None
    grid: Value | None = None
    wrap: Flag = False


class SystemSpec(FiniteSpec):
    states: MapOf[Domain] = Field(description="Each variable's domain: a..b, a list, or {from, to, points}.")
    actions: MapOf[Domain] = Field({}, description="Each variable's domain. Its bounds may use the state.")
    noise: MapOf[WrittenDistribution] = Field({}, description="Each variable's distribution, such as {poisson: 4}.")
    let: MapOf[Value] = Field({}, description="Named formulas or lists of them, for use in any other.")
    require: Scalar | None = Field(None, description="What an action must satisfy to be offered.")
    exclude: Scalar | None = Field(None, description="States that satisfy this do not exist.")
    terminal: Scalar | None = Field(None, description="In states that satisfy this, the run is over.")
    end: Scalar | None = Field(None, description="A step that satisfies this is paid, and then the run stops.")
    next: MapOf[Scalar] = Field({}, description="Each variable's next value. One left out keeps its value.")
    outside: Annotated[
        str, one_of("error", "clip", "forbid"), Field(description="What a next state beyond its domain means.")
    ] = "error"
