"""kind: mdp"""

from typing import Annotated

from pydantic import Field

from dpsolve.spec.base import MapOf, Scalar, Spec, Value, one_of
from dpsolve.spec.common import FiniteSpec


class Paying(Spec):
    cost: Scalar | None = None
    reward: Scalar | None = None


class OutcomeSpec(Paying):
    state: Scalar
    p: Scalar | None = Field(None, description="The probability; 1 if left out.")


class ActionSpec(Paying):
    to: Value = Field(description="A state, {state: probability}, or a list of {state, p, cost or reward}.")


class SourceSpec(Spec):
    file: Scalar | None = Field(None, description="A .csv table of transitions, or arrays in a .npz.")
    layout: Annotated[str, one_of("ass", "sas", what="layout")] | None = None
    gymnasium: Scalar | None = Field(None, description="The name of an environment, such as FrozenLake-v1.")
    options: MapOf[Value] = Field({}, description="Arguments for the environment.")


class MDPSpec(FiniteSpec):
    transitions: Value | None = Field(None, description="For each state, the actions that it offers.")
    source: Value | None = Field(None, description="Where to read the model, in place of 'transitions'.")
    terminal: Value | None = Field(None, description="The states in which the run is over.")
