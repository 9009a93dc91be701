from typing import Annotated, Any

import typer

from dpsolve.cli import streams
from dpsolve.cli.options import FILE, Changes
from dpsolve.cli.output import ONLY_FORMAT, Output
from dpsolve.errors import InputError
from dpsolve.report.results.listing import Listing
from dpsolve.report.results.problem import size_of

WITHOUT = ONLY_FORMAT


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
        for t in range(problem.criterion.horizon if problem.time_varying else 0):
            problem.stage(t)  # a formula may be wrong at one time only
    except InputError as error:
        streams.report(error)
        return {"valid": False}
    return {"valid": True} | size_of(problem)
