from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
import typer

from dpsolve.cli import streams
from dpsolve.cli.options import FILE, Changes
from dpsolve.cli.output import ONLY_FORMAT, Output
from dpsolve.errors import InputError, Place, warn
from dpsolve.model.factored import Implicit
from dpsolve.model.problem import Problem
from dpsolve.report.results.listing import Listing
from dpsolve.report.results.problem import size_of

WITHOUT = ONLY_FORMAT
MOST_STAGES = 10_000  # that are all built
SAMPLED_STATES = 24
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
        if isinstance(problem, Problem) and problem.factored:
            _check_a_sample(file, problem, problem.factored)
        elif problem.time_varying and isinstance(problem, Problem):  # an lqr problem is checked as it is built
            _build_stages(file, problem)
    except InputError as error:
        streams.report(error)
        return {"valid": False}
    return {"valid": True} | size_of(problem)


def _check_a_sample(file: str, problem: Problem, model: Implicit) -> None:
    """Of a model that is too large to build in a moment."""
    states = np.unique(np.linspace(0, len(problem.states) - 1, SAMPLED_STATES).astype(np.int32))
    for t in sorted({0, (problem.criterion.horizon or 1) - 1} if problem.time_varying else {0}):
        model.part(t, states)
    how = "by the factored operator" if model.size.has_structure else "with transitions computed on the fly, slowly"
    warn(
        f"this model would be solved {how}; storing it would take {model.size.stored_bytes / 2**30:,.1f} GiB or more. "
        f"Its sizes are estimates. Its formulas were checked in {len(states)} states, and `run` checks the rest",
        Place(file),
    )


def _build_stages(file: str, problem: Any) -> None:
    """A formula may be wrong at one time only. Of a very long horizon, both ends and a sample between are built."""
    horizon = problem.criterion.horizon
    times: Sequence[int] = range(horizon)
    if horizon > MOST_STAGES:
        times = sorted({*times[:SAMPLE], *times[:: horizon // SAMPLE], *times[-SAMPLE:]})
        warn(f"only {len(times):,} of the {horizon:,} stages were checked", Place(file))
    for t in times:
        problem.stage(t)
