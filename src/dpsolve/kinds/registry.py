"""The kinds of problem file. Each is imported only when a file of that kind is met, which keeps start-up short."""

from collections.abc import Callable
from typing import Any, NamedTuple

from dpsolve.kinds.context import Context
from dpsolve.kinds.spec import ProblemSpec

KINDS = ("grid", "line", "mdp", "system", "lqr")


class Kind(NamedTuple):
    """`build` sets the problem's criterion and start. The loader adds its name, params and solver options."""

    spec: type[ProblemSpec]
    build: Callable[[Any, Context], Any]


def find_kind(name: str) -> Kind:
    match name:
        case "grid":
            from dpsolve.kinds import grid
            from dpsolve.kinds.grid.spec import GridSpec

            return Kind(GridSpec, grid.build)
        case "line":
            from dpsolve.kinds import line
            from dpsolve.kinds.line import LineSpec

            return Kind(LineSpec, line.build)
        case "mdp":
            from dpsolve.kinds import mdp
            from dpsolve.kinds.mdp.spec import MDPSpec

            return Kind(MDPSpec, mdp.build)
        case "system":
            from dpsolve.kinds import system
            from dpsolve.kinds.system.spec import SystemSpec

            return Kind(SystemSpec, system.build)
        case "lqr":
            from dpsolve.kinds import lqr
            from dpsolve.kinds.lqr.spec import LQRSpec

            return Kind(LQRSpec, lqr.build)
    raise KeyError(name)
