"""The keys of an mdp file."""

from typing import Annotated, Any

from pydantic import Field

from dpsolve.io.located import Fields, Node
from dpsolve.io.spec import MapOf, Scalar, Spec, Value, one_of, read_later
from dpsolve.kinds.spec import FiniteSpec, Payoffs


class PayoffSpec(Spec):
    cost: Scalar | None = None
    reward: Scalar | None = None


class OutcomeSpec(PayoffSpec):
    state: Scalar
    p: Scalar | None = Field(None, description="The probability; 1 if left out.")


class ActionSpec(PayoffSpec):
    to: Value = Field(description="A state, {state: probability}, or a list of {state, p, cost or reward}.")


class SourceSpec(Spec):
    """Where to read the model, in place of 'transitions'."""

    file: Scalar | None = Field(None, description="A .csv table of transitions, or arrays in a .npz or .mat.")
    columns: MapOf[Scalar] = Field({}, description="A table's own headings, as in {next: idstateto}.")
    ignore: Value | None = Field(None, description="The headings of columns to skip.")
    layout: Annotated[str, one_of("ASS", "SAS", "SSA", what="layout")] | None = None
    gymnasium: Scalar | None = Field(None, description="The name of an environment, such as FrozenLake-v1.")
    options: MapOf[Value] = Field({}, description="Arguments for the environment.")


def _transitions_schema() -> dict[str, Any]:
    action = ActionSpec.model_json_schema()
    action["properties"]["to"]["items"] = OutcomeSpec.model_json_schema()
    state = {"type": ["object", "null"], "additionalProperties": action}
    return {"type": "object", "additionalProperties": state}


class MDPPayoffs(Payoffs):
    action: Value | None = Field(None, description="Paid for each action: {action: a number or one for each state}.")

    @classmethod
    def expand(cls, node: Node) -> Fields:
        """Beside other states, `action` is the name of a state."""
        is_block = isinstance(node, Fields) and list(node) == ["action"]
        return node if is_block else Payoffs.expand(node)  # type: ignore[return-value]


class MDPSpec(FiniteSpec):
    cost: MDPPayoffs | None = Field(None, description="What is minimised.")
    reward: MDPPayoffs | None = Field(None, description="What is maximised.")
    states: Value | None = Field(None, description="The states of 'matrix': a list of names, or a..b.")
    matrix: Value | None = Field(None, description="A transition matrix, or {action: matrix}; inline or {file: path}.")
    transitions: Annotated[Node, read_later(_transitions_schema)] | None = Field(
        None, description="For each state, the actions that it offers."
    )
    source: Annotated[Node, read_later(SourceSpec.model_json_schema)] | None = None
    terminal: Value | None = Field(None, description="The states in which the run is over.")
