"""The keys of an lqr file."""

from typing import Annotated, ClassVar

from pydantic import Field

from dpsolve.io.spec import Flag, Scalar, Spec, Value
from dpsolve.kinds.spec import ProblemSpec


class Sampling(Spec):
    dt: Scalar = Field(description="The time between samples.")


class LQRSpec(ProblemSpec):
    default_gamma: ClassVar[float | None] = 1.0

    A: Value = Field(description="The dynamics x' = Ax + Bu + c + w: states by states.")
    B: Value = Field(description="States by inputs; a flat list is one column.")
    Q: Value = Field(description="The cost x'Qx of the state.")
    R: Value = Field(description="The cost u'Ru of the input; it may be singular.")
    N: Value | None = Field(None, description="The cross cost 2x'Nu: states by inputs.")
    q: Value | None = Field(None, description="The linear cost 2q'x.")
    r: Value | None = Field(None, description="The linear cost 2r'u.")
    c: Value | None = Field(None, description="An offset added to the next state.")
    W: Value | None = Field(None, description="The covariance of the noise w.")
    target: Value | None = Field(None, description="The point from which x'Qx and x'P0 x are measured.")
    P0: Value | None = Field(None, description="The terminal cost x'P0 x.")
    Qf: Value | None = Field(None, description="Another name for P0.")
    continuous: Sampling | None = Field(None, description="Read A and B as dx/dt = Ax + Bu, and sample them.")
    stabilize: Annotated[Flag, Field(description="Ask for the least cost among stabilising laws.")] = False
