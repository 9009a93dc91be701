"""The keys of an lqr file."""

from typing import Annotated, ClassVar

from pydantic import Field

from dpsolve.io.located import Fields, Node, Text
from dpsolve.io.spec import Flag, MapOf, Scalar, Spec, Value, checked_by
from dpsolve.kinds.spec import ProblemSpec


class Sampling(Spec):
    dt: Scalar = Field(description="The time between samples.")


def _time(node: Node) -> Sampling | bool:
    if isinstance(node, Fields):
        return Sampling.read(node)
    if isinstance(node, Text) and node.lower() in ("true", "false"):
        return node.lower() == "true"
    hint = "Write true for continuous time, or {dt: 0.1} to sample the system at that interval."
    raise node.error("expected true, false or {dt: ...} here", hint)


Time = Annotated[
    Sampling | bool, checked_by(_time, lambda: {"anyOf": [{"type": "boolean"}, Sampling.model_json_schema()]})
]


class LQRSpec(ProblemSpec):
    default_gamma: ClassVar[float | None] = 1.0

    A: Value | None = Field(None, description="The dynamics x' = Ax + Bu + c + w: states by states.")
    B: Value | None = Field(None, description="States by inputs; a flat list is one column.")
    dynamics: MapOf[Scalar] | None = Field(None, description="In place of A and B: a formula for each state's x'.")
    about: MapOf[Scalar] | None = Field(None, description="The equilibrium of `dynamics`: its states, and its inputs.")
    Q: Value = Field(description="The cost x'Qx of the state.")
    R: Value = Field(description="The cost u'Ru of the input; it may be singular.")
    N: Value | None = Field(None, description="The cross cost 2x'Nu: states by inputs.")
    q: Value | None = Field(None, description="The linear cost 2q'x.")
    r: Value | None = Field(None, description="The linear cost 2r'u.")
    c: Value | None = Field(None, description="An offset added to x'.")
    W: Value | None = Field(None, description="The covariance of the noise w; in continuous time, its intensity.")
    C: Value | None = Field(None, description="The measurements y = Cx + v; a flat list is one row.")
    V: Value | None = Field(None, description="The covariance of the noise v; in continuous time, its intensity.")
    target: Value | None = Field(None, description="The point from which x'Qx and x'P0 x are measured.")
    P0: Value | None = Field(None, description="The terminal cost x'P0 x.")
    Qf: Value | None = Field(None, description="Another name for P0.")
    continuous: Time = Field(False, description="x' is dx/dt: true for continuous time, or {dt: ...} to sample it.")
    stabilize: Annotated[Flag, Field(description="Ask for the least cost among stabilising gains.")] = False

    @property
    def time_is_continuous(self) -> bool:
        return self.continuous is True
