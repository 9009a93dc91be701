"""The kinds of problem file. Each is imported only when a file of that kind is met, which keeps start-up short."""

from collections.abc import Callable
from typing import Any, NamedTuple

from dpsolve.kinds.context import Context
from dpsolve.kinds.spec import ProblemSpec
lazy from dpsolve.kinds import grid, line, lqr, mdp, system
lazy from dpsolve.kinds.grid.spec import GridSpec
lazy from dpsolve.kinds.line import LineSpec
lazy from dpsolve.kinds.lqr.spec import LQRSpec
lazy from dpsolve.kinds.mdp.spec import MDPSpec
lazy from dpsolve.kinds.system.spec import SystemSpec

KINDS = ("grid", "line", "mdp", "system", "lqr")


class Kind(NamedTuple):
    """`build` sets the problem's criterion and start. The loader adds its name, params and solver options."""

    spec: type[ProblemSpec]
    build: Callable[[Any, Context], Any]


def find_kind(name: str) -> Kind:
    match name:
        case "grid":
            return Kind(GridSpec, grid.build)
        case "line":
            return Kind(LineSpec, line.build)
        case "mdp":
            return Kind(MDPSpec, mdp.build)
        case "system":
            return Kind(SystemSpec, system.build)
        case "lqr":
            return Kind(LQRSpec, lqr.build)
    raise KeyError(name)
