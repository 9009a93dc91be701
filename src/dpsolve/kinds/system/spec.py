"""The keys of a system file."""

from typing import Annotated

from pydantic import Field

from dpsolve.io.located import Node
from dpsolve.io.spec import Flag, MapOf, Scalar, Spec, Value, checked_by, one_of, read_later
from dpsolve.kinds.spec import FiniteSpec

DISTRIBUTIONS = (
    *("values", "bernoulli", "binomial", "poisson", "geometric", "negative_binomial", "uniform"),
    *("normal", "lognormal", "exponential", "gamma"),
)
_DOMAIN_KEYS = ("from", "to", "points", "grid", "wrap", "file", "ar1", "method", "mean")


def _written_as(*types: str, keys: tuple[str, ...], others: bool) -> object:
    """Leaves a value of several possible shapes as it is, and tells editors its shapes and keys."""
    schema = {"type": [*types, "object"], "properties": {key: {} for key in keys}, "additionalProperties": others}
    return checked_by(lambda node: node, schema)


Domain = Annotated[Node, _written_as("string", "array", keys=_DOMAIN_KEYS, others=False)]
WrittenDistribution = Annotated[
    Node, _written_as("string", keys=(*DISTRIBUTIONS, "p", "weight", "points", "round"), others=True)
]


class ContinuousSpec(Spec):
    """A continuous range: evenly spaced points, or a given grid."""

    low: Scalar | None = Field(None, alias="from")
    to: Scalar | None = None
    points: Scalar | None = None
    grid: Value | None = None
    wrap: Flag = False


class AutoregressionSpec(Spec):
    """A state that moves by itself, as a first-order autoregression."""

    ar1: Value
    points: Scalar
    mean: Scalar | None = None
    method: Annotated[str, one_of("rouwenhorst", "tauchen", what="method")] = "rouwenhorst"


class EventSpec(Spec):
    rate: Scalar = Field(description="How often it happens in a unit of time; a formula of the state and the action.")
    next: MapOf[Scalar] = Field({}, description="The variables that it changes.")
    cost: Scalar | None = Field(None, description="Paid each time that it happens.")
    reward: Scalar | None = Field(None, description="Paid each time that it happens.")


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
    events: MapOf[Annotated[Node, read_later(EventSpec.model_json_schema)]] = Field(
        {}, description="Continuous time: what can happen, each with its rate."
    )
    outside: Annotated[
        str, one_of("error", "clip", "forbid"), Field(description="What a next state beyond its domain means.")
    ] = "error"
