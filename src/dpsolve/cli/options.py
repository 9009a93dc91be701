"""The options that commands share, each declared once, in groups that know what to do with them."""

import math
import os
import re
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from typer import Argument, BadParameter, Option

from dpsolve.api import problems
from dpsolve.cli import streams
from dpsolve.cli.progress import status
from dpsolve.errors import InputError, Place
from dpsolve.model.options import KEEP_ALL, METHODS, SHOWN_SWEEPS, Keep, Options
from dpsolve.model.settings import Settings
from dpsolve.views import render
from dpsolve.views.style import Style

Format = Literal["text", "json", "csv", "markdown", "latex", "html"]
SUFFIXES = {".json": "json", ".csv": "csv", ".md": "markdown", ".tex": "latex", ".html": "html"}
ONLY_FORMAT = ("q", "trace", "show", "full", "digits", "sig", "plot")  # WITHOUT these, for a plain listing
FIRST_AND_LAST = Keep((range(SHOWN_SWEEPS + 1),), last=True)
PLOTTED = Keep((range(1000),), last=True)
NUMBER = r"(?i)[-+−]?(\d[\d_]*\.?\d*|\.\d+)(e[-+]?\d+)?(/\d+)?|inf"  # the pattern of what `number` reads


def number(text: str) -> float:
    """An option's value: a decimal, a fraction such as 2/3, or inf."""
    top, slash, bottom = text.replace("−", "-").partition("/")
    try:
        value = float(top) / (float(bottom) if slash else 1)
    except (ValueError, ZeroDivisionError):
        value = math.nan
    if math.isnan(value):
        raise BadParameter(f"{text!r} is not a number." + " Write decimals with a point." * ("," in text))
    return value


def assignments(given: list[str] | None) -> dict[str, str]:
    """The text of each `--set NAME=VALUE`, by name."""
    for text in given or ():
        if not re.fullmatch(r"(?s)\s*[^=\s]+\s*=\s*\S.*", text):
            raise InputError(f"'{text}' is not NAME=VALUE", "For example: --set p=0.25", Place("--set"))
    return {name.strip(): value.strip() for name, _, value in (text.partition("=") for text in given or ())}


def writable(path: Path | None) -> Path | None:
    """Refuses a place that cannot be written before the work is done, not after."""
    if path is not None and os.path.isdir(path):
        raise BadParameter(f"'{path}' is a folder.")
    if path is not None and not os.path.isdir(path.parent):
        raise BadParameter(f"there is no folder '{path.parent}'.")
    return path


def _drawable(path: Path | None) -> Path | None:
    if path is not None:
        from dpsolve.views.plots import check

        check(path)
    return writable(path)


def complete_name(incomplete: str) -> list[str]:
    from dpsolve.build.load import bundled

    return [name for name in bundled() if incomplete and name.startswith(incomplete)]


FILE = Argument(
    metavar="FILE",
    help="A problem file, the name of a bundled problem, a .csv or .npz model, or - for standard input.",
    autocompletion=complete_name,
)
File = Annotated[str, FILE]


def real(help: str, metavar: str = "X") -> Any:
    return Option(parser=number, metavar=metavar, help=help)


def whole(help: str, metavar: str = "N", **limits: Any) -> Any:
    return Option(metavar=metavar, help=help, **limits)


class Changes(NamedTuple):
    """What to change in the problem file."""

    gamma: Annotated[float | None, real("The discount, from 0 to 1.", "G")] = None
    horizon: Annotated[float | None, real("The number of decisions; inf drops the file's.", "T")] = None
    average: Annotated[bool, Option("--average", help="Optimise the long-run average per step.")] = False
    params: Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="Replace a param.")] = None

    @property
    def settings(self) -> Settings:
        return problems.settings_for(self.gamma, self.horizon, self.average, assignments(self.params))

    def load(self, file: str) -> Any:
        """A `Problem` or an `LQRProblem`."""
        with nullcontext() if file == "-" else status("Building the model"):  # someone may be typing
            return problems.load(file, **self.settings._asdict())


class Solving(NamedTuple):
    """How to solve. What is not given here comes from the file's `solver` block."""

    method: Annotated[
        str | None,
        Option(metavar="|".join(METHODS), help="How to solve (default auto).", autocompletion=lambda: METHODS),
    ] = None
    tol: Annotated[float | None, real("The largest error allowed in any value (default 1e-6).", "E")] = None
    iterations: Annotated[float | None, real("Stop at exactly V_K.", "K")] = None
    stop_change: Annotated[float | None, real("Stop once a sweep changes no value by E or more.", "E")] = None
    max_iter: Annotated[float | None, real("Give up after N iterations (default 1e6).", "N")] = None
    init: Annotated[str | None, Option(metavar="VALUES", help="V_0: a number, an expression or a file.")] = None
    init_policy: Annotated[str | None, Option(metavar="POLICY", help="Where policy iteration starts.")] = None
    threads: Annotated[int | None, whole("Use at most N threads (default: every core).")] = None

    def options(self, problem: Any) -> Options:
        return problems.options_for(problem, **self._asdict())


class Output(NamedTuple):
    """What to show, and where."""

    q: Annotated[bool, Option("--q", help="Add the value of every action in every state.")] = False
    trace: Annotated[bool, Option("--trace", help="Keep every iteration, in JSON and CSV too.")] = False
    show: Annotated[str | None, Option(metavar="LIST", help="Iterations to print: 0..5,10,last or all or none.")] = None
    full: Annotated[bool, Option("--full", help="Draw every state of a large problem, not a sample.")] = False
    digits: Annotated[int | None, whole("Decimals to print.", min=0, max=17)] = None
    sig: Annotated[int | None, whole("Significant figures to print.", min=1, max=17)] = None
    ascii: Annotated[bool, Option("--ascii", help="Print ^ v < > for arrows, and nothing but ASCII.")] = False
    format: Annotated[
        Format | None, Option(case_sensitive=False, help="Default: text, or what the suffix of --output says.")
    ] = None
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="PATH", help="Write to this file.", callback=writable)
    ] = None
    plot: Annotated[
        Path | None, Option(metavar="PATH", help="Also draw a .png, .svg, .pdf or .gif.", callback=_drawable)
    ] = None

    @property
    def chosen_format(self) -> str:
        return self.format or SUFFIXES.get(self.output.suffix.lower() if self.output else "", "text")

    @property
    def style(self) -> Style:
        if self.digits is not None and self.sig is not None:
            raise InputError("--digits and --sig cannot both be given", "Choose decimals or significant figures.")
        if self.plot and self.plot == self.output:
            raise InputError("--output and --plot name the same file", "Choose another name.")
        if self.output and self.output.suffix.lower() in (".png", ".svg", ".pdf", ".gif"):
            raise InputError(f"--output writes tables, not a figure such as {self.output}", "Use --plot for that.")
        page = streams.style_for(sys.stdout) if self.output is None and self.chosen_format == "text" else Style()
        show = _iterations(self.show) if self.show is not None else KEEP_ALL if self.trace else None
        asked = {name: value for name, value in self._asdict().items() if name in Style._fields}
        return page._replace(**asked)._replace(show=show, ascii=self.ascii or page.ascii)

    def keep(self, problem: Any) -> Keep:
        """The iterations that a solver must keep for this output."""
        show, drawable = self.style.show, problem.kind == "lqr" or problem.drawable
        if show is not None and (show.ranges or not self.plot):
            return show
        if self.chosen_format == "csv" and problem.criterion.horizon is not None:
            return KEEP_ALL
        if self.plot and drawable:
            return PLOTTED
        if self.plot and self.plot.suffix.lower() == ".gif":
            return FIRST_AND_LAST
        return FIRST_AND_LAST if drawable and self.chosen_format not in ("json", "csv") else Keep()

    def deliver(self, result: object) -> None:
        streams.write(render(result, self.chosen_format, self.style), self.output)
        if self.plot:
            from dpsolve.views.plots import save

            with streams.replacing(self.plot) as draft:
                save(result, draft)


def _iterations(text: str) -> Keep:
    words = text.lower().replace(" ", "").split(",")
    spans = tuple(_span(word) for word in words if word not in ("all", "last", "none"))
    return KEEP_ALL if "all" in words else Keep(spans, last="last" in words)


def _span(word: str) -> range:
    """`3`, `3..5` or `3-5`; `3..` and `3..last` have no end."""
    if found := re.fullmatch(r"(\d{1,18})(?:(?:\.\.|-)(\d{1,18}|last|))?", word):
        first, last = found.groups(default=found[1])
        if span := range(int(first), int(last) + 1 if last.isdigit() else sys.maxsize):
            return span
    mend = "Write for example 0..5,10,last or all or none."
    raise InputError(f"'{word}' is not an iteration or a rising range of them", mend, Place("--show"))
