"""The options that state a problem and say how to solve it, each declared once, in groups that know their use."""

import math
import re
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Argument, BadParameter, Option

from dpsolve import arithmetic, jit
from dpsolve.api.checks import options_for, settings_for, whole
from dpsolve.cli.progress import status
from dpsolve.errors import InputError, Place
from dpsolve.io.located import WITHOUT_THOUSANDS
from dpsolve.model.options import METHODS, OPERATORS, Options
from dpsolve.model.settings import Settings
lazy from dpsolve.loading import bundled, open_problem

NUMBER = r"(?i)[-+−]?(\d[\d_]*\.?\d*|\.\d+)(e[-+]?\d+)?(/\d+)?|inf"  # the pattern of what `number` reads


def number(text: str) -> float:
    """An option's value: a decimal, a fraction such as 2/3, or inf."""
    top, slash, bottom = text.replace("−", "-").partition("/")
    try:
        value = float(top) / (float(bottom) if slash else 1)
    except ValueError, ZeroDivisionError:
        value = math.nan
    if math.isnan(value):
        hint = f" {WITHOUT_THOUSANDS}" if "," in text else ""
        raise BadParameter(f"{text!r} is not a number.{hint}")
    is_long = bool(slash) or len(text) > 15  # so that a double may not hold all that it says
    return arithmetic.literal(value, top + slash + bottom) if is_long else value


def assignments(given: list[str] | None) -> dict[str, str]:
    """The text of each `--set NAME=VALUE`, by name."""
    assigned: dict[str, str] = {}
    for text in given or ():
        if not re.fullmatch(r"(?s)\s*[^=\s]+\s*=\s*\S.*", text):
            raise InputError(f"'{text}' is not NAME=VALUE", "For example: --set p=0.25", Place("--set"))
        name, _, value = map(str.strip, text.partition("="))
        if name in assigned:
            raise InputError(
                f"'{name}' is set twice", "Keep one. 'dpsolve compare' takes several values.", Place("--set")
            )
        assigned[name] = value
    return assigned


def complete_name(incomplete: str) -> list[str]:
    return [name for name in bundled() if incomplete and name.startswith(incomplete)]


FILE = Argument(
    metavar="FILE",
    help="A problem file, the name of a bundled problem, a .csv, .npz or .mat model, or - for standard input.",
    autocompletion=complete_name,
)
File = Annotated[str, FILE]


def real(help: str, metavar: str = "X") -> Any:
    return Option(parser=number, metavar=metavar, help=help)


PolicyOrOptimal = Annotated[str | None, Option(metavar="P", help="As in evaluate (default: the optimal one).")]
Root = Annotated[
    Path | None, Option(metavar="DIR", help="Let the problem file name files anywhere in DIR, not only beside it.")
]


Exact = Annotated[bool, Option("--exact", help="Work in fractions, in which 0.9 is 9/10.")]


Reference = Annotated[str | None, Option(metavar="STATE", help="Under --average, make the bias 0 in this state.")]


class Changes(NamedTuple):
    """What to change in the problem file."""

    gamma: Annotated[float | None, real("The discount, from 0 to 1.", "G")] = None
    horizon: Annotated[float | None, real("The number of decisions; inf drops the file's.", "T")] = None
    average: Annotated[bool, Option("--average", help="Optimise the long-run average per step.")] = False
    params: Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="Replace a param.")] = None
    root: Root = None

    @property
    def settings(self) -> Settings:
        return settings_for(self.gamma, self.horizon, self.average, assignments(self.params))

    def load(self, file: str, exact: bool = False) -> Any:
        """A `Problem` or an `LQRProblem`."""
        with nullcontext() if file == "-" else status("Building the model"):  # someone may be typing
            settings = self.settings
            return open_problem(file, self.root).build(settings, exact)


class Solving(NamedTuple):
    """How to solve. What is not given here comes from the file's `solver` block."""

    method: Annotated[
        str | None,
        Option(metavar="|".join(METHODS), help="How to solve (default auto).", autocompletion=lambda: METHODS),
    ] = None
    tol: Annotated[float | None, real("The largest error allowed in any value (default 1e-6).", "E")] = None
    rtol: Annotated[float | None, real("The largest error as a share of each value, in place of --tol.", "E")] = None
    iterations: Annotated[float | None, real("Stop at exactly V_K.", "K")] = None
    stop_change: Annotated[float | None, real("Stop once a sweep changes no value by E or more.", "E")] = None
    max_iter: Annotated[float | None, real("Give up after N iterations (default 1e6).", "N")] = None
    init: Annotated[str | None, Option(metavar="VALUES", help="V_0: a number, an expression or a file.")] = None
    init_policy: Annotated[str | None, Option(metavar="POLICY", help="Where policy iteration starts.")] = None
    operator: Annotated[
        str | None,
        Option(
            metavar="|".join(OPERATORS),
            help="Store a system's transitions, or factor them (default auto).",
            autocompletion=lambda: OPERATORS,
        ),
    ] = None
    threads: Annotated[int | None, Option(metavar="N", help="Use at most N threads (default: every core).")] = None

    def options(self, problem: Any) -> Options:
        return options_for(problem, **self._asdict())

    def limited_threads(self) -> AbstractContextManager[None]:
        """For a command that solves many times, by its own choice of methods."""
        return jit.threads(None if self.threads is None else whole("threads", self.threads, 1))
