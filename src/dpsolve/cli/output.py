"""What a command shows and where: the options that say so, and the delivery of its result."""

import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from typer import BadParameter, Option

from dpsolve.cli import streams
from dpsolve.cli.progress import progress
from dpsolve.errors import InputError, NoAnswerError, Place
from dpsolve.model.options import EVERY_STAGE, KEEP_ALL, SHOWN_SWEEPS, Keep, Options
from dpsolve.model.problem import Problem
from dpsolve.report import render
from dpsolve.report.style import Style, shown_iterations
from dpsolve.report.views import view_of
lazy from dpsolve.report.parts.layout import Layout
lazy from dpsolve.report.plots import check, save

Format = Literal["text", "json", "csv", "markdown", "latex", "html"]
SUFFIXES = {".json": "json", ".csv": "csv", ".md": "markdown", ".tex": "latex", ".html": "html"}
ONLY_FORMAT = (
    "q",
    "trace",
    "show",
    "full",
    "axes",
    "at",
    "digits",
    "sig",
    "plot",
)  # a plain listing goes without these options
FIRST_AND_LAST = Keep((range(SHOWN_SWEEPS + 1),), last=True)
PLOTTED = Keep((range(1000),), last=True)
STEPPED_STATES = 1_000_000  # the page of a larger problem shows only the answer, to spare the memory of its iterations

ResultTypes = type[Any] | tuple[type[Any], ...]


def writable(path: Path | None) -> Path | None:
    """Refuse a path that cannot be written, before the work is done."""
    if path is not None and os.path.isdir(path):
        raise BadParameter(f"'{path}' is a folder.")
    if path is not None and not os.path.isdir(path.parent):
        raise BadParameter(f"there is no folder '{path.parent}'.")
    return path


def _figure_path(path: Path | None) -> Path | None:
    if path is not None:
        check(path)
    return writable(path)


class Output(NamedTuple):
    """What to show, and where."""

    q: Annotated[bool, Option("--q", help="Add the value of every action in every state.")] = False
    trace: Annotated[bool, Option("--trace", help="Keep every iteration or step, in JSON and CSV too.")] = False
    show: Annotated[str | None, Option(metavar="LIST", help="Iterations to print: 0..5,10,last or all or none.")] = None
    full: Annotated[bool, Option("--full", help="Show all of a large result, not a sample.")] = False
    axes: Annotated[str | None, Option(metavar="A,B", help="The one or two state variables to draw.")] = None
    at: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="Draw only where a variable has a value.")] = None
    digits: Annotated[int | None, Option(metavar="N", help="Decimals to print.", min=0, max=17)] = None
    sig: Annotated[int | None, Option(metavar="N", help="Significant figures to print.", min=1, max=17)] = None
    ascii: Annotated[bool, Option("--ascii", help="Print ^ v < > for arrows, and nothing but ASCII.")] = False
    format: Annotated[
        Format | None, Option(case_sensitive=False, help="Default: text, or what the suffix of --output says.")
    ] = None
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="PATH", help="Write to this file.", callback=writable)
    ] = None
    plot: Annotated[
        Path | None, Option(metavar="PATH", help="Also draw a .png, .svg, .pdf or .gif.", callback=_figure_path)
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
        page = streams.style_for(sys.stdout) if self.prints_text else Style()
        show = KEEP_ALL if self.trace else None
        if self.show is not None:
            show = shown_iterations(self.show)
        asked = {name: value for name, value in self._asdict().items() if name in Style._fields}
        return page._replace(**asked)._replace(show=show, at=_held(self.at or []), ascii=self.ascii or page.ascii)

    def keep(self, problem: Any) -> Keep:
        """The iterations that a solver must keep for this output."""
        show, drawable = self.style.show, problem.drawable
        if self.trace and self.chosen_format == "json":  # --show chooses what is printed on a page
            return KEEP_ALL
        is_drawn = drawable and (self.plot is not None or self.chosen_format == "html")
        if show is not None and show.ranges and is_drawn and self.chosen_format != "csv":
            return show._replace(ranges=(*show.ranges, *PLOTTED.ranges), last=True)  # for the errors and backups
        if show is not None and (show.ranges or not self.plot):
            return show
        if self.chosen_format == "csv" and problem.criterion.horizon is not None:
            return KEEP_ALL if self.plot else EVERY_STAGE
        if is_drawn:
            return PLOTTED
        if self.chosen_format == "html" and len(getattr(problem, "states", ())) <= STEPPED_STATES:
            return FIRST_AND_LAST
        if self.plot and self.plot.suffix.lower() == ".gif":
            return FIRST_AND_LAST
        return FIRST_AND_LAST if drawable and self.chosen_format not in ("json", "csv") else Keep()

    @property
    def prints_text(self) -> bool:
        """Whether the result goes to standard output as text."""
        return self.output is None and self.chosen_format == "text"

    def answer[Result](
        self, ask: Callable[[Any], Result], problem: Any, options: Options, types: ResultTypes = ()
    ) -> Result:
        """Call `ask` on the problem under these options, with a progress bar, and deliver its result.

        If it fails, a partial result of one of `types` is delivered all the same.
        """
        self.check_view(problem)
        with self.delivering_partial(types), progress(options, problem.criterion.horizon) as watched:
            result = ask(replace(problem, options=watched))
        self.deliver(result)
        if self.chosen_format == "csv" and not getattr(result, "converged", True):  # the table has no place to say so
            streams.say(view_of(result).verdict(result)[0].text)
        return result

    def check_view(self, problem: Any) -> None:
        """Refuse a wrong --axes or --at before the work is done."""
        if not (self.axes or self.at):
            return
        if not isinstance(problem, Problem):
            raise InputError("--axes and --at choose among finite states, and an LQR problem has none")
        Layout.of(problem, self.style)

    @contextmanager
    def delivering_partial(self, types: ResultTypes) -> Iterator[None]:
        """If the block certifies no answer, deliver the best that it reached, provided that is of one of `types`."""
        try:
            yield
        except NoAnswerError as failure:
            if failure.solution is not None and isinstance(failure.solution, types):
                self.deliver(failure.solution)
            raise

    def deliver(self, result: object) -> None:
        """Write the result, and its figure if one was asked for."""
        if (problem := getattr(result, "problem", None)) is not None:
            self.check_view(problem)
        streams.write(render(result, self.chosen_format, self.style), self.output)
        if self.plot:
            _save_figure(result, self.plot, self.style)


def _save_figure(result: object, path: Path, style: Style) -> None:
    # A file needs no backend. A notebook passes its own to the commands that it runs, and matplotlib cannot be
    # imported where that one is not installed.
    os.environ.pop("MPLBACKEND", None)
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as raised:  # noqa: SIM117
        with streams.replacing(path) as draft:
            save(result, draft, style)
    for message in dict.fromkeys(str(warning.message) for warning in raised):  # such as a letter that the font lacks
        streams.say(message, "warning")


def _held(given: list[str]) -> dict[str, str]:
    """Read the values of --at, each of which may be a list."""
    held: dict[str, str] = {}
    for text in (part for each in given for part in re.split(r",(?=\s*\w+\s*=)", each)):
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals or name in held:
            cause = f"{name} is given twice" if equals else f"'{text}' is not NAME=VALUE"
            raise InputError(cause, "For example: --at c=3,d=0", Place("--at"))
        held[name] = value
    return held
