from collections.abc import Sequence
from typing import Annotated, Any

import typer

from dpsolve.cli import streams
from dpsolve.cli.options import FILE, Changes
from dpsolve.cli.output import ONLY_FORMAT, Output
from dpsolve.errors import InputError, Place, warn
from dpsolve.model.problem import Problem
from dpsolve.report.results.listing import Listing
from dpsolve.report.results.problem import size_of

WITHOUT = ONLY_FORMAT
MOST_STAGES = 10_000  # that are all built
SAMPLE = 200  # stages from the start of a longer horizon, from its middle and from its end


def command(files: Annotated[list[str], FILE], changes: Changes, output: Output) -> None:
    """Validate problems and give their sizes, without solving.

    Examples:
      dpsolve check grid4x4
      dpsolve check homework/*.yaml
    """
    rows = [{"file": file} | _checked(file, changes) for file in files]
    output.deliver(Listing(rows))
    if not all(row["valid"] for row in rows):
        raise typer.Exit(2)


def _checked(file: str, changes: Changes) -> dict[str, Any]:
    try:
        problem = changes.load(file)
        if problem.time_varying and isinstance(problem, Problem):  # an lqr problem is checked as it is built
            _build_stages(file, problem)
    except InputError as error:
        streams.report(error)
        return {"valid": False}
    return {"valid": True} | size_of(problem)


def _build_stages(file: str, problem: Any) -> None:
    """A formula may be wrong at one time only. Of a very long horizon, both ends and a sample between are built."""
    horizon = problem.criterion.horizon
    times: Sequence[int] = range(horizon)
    if horizon > MOST_STAGES:
        times = sorted({*times[:SAMPLE], *times[:: horizon // SAMPLE], *times[-SAMPLE:]})
        warn(f"only {len(times):,} of the {horizon:,} stages were checked", Place(file))
    for t in times:
        problem.stage(t)
