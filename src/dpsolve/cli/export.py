from pathlib import Path
from typing import Annotated

from typer import Option

from dpsolve.cli import streams
from dpsolve.cli.options import Changes, File
from dpsolve.cli.output import ONLY_FORMAT, Output, writable
from dpsolve.report.export import export
from dpsolve.report.results.listing import Listing
from dpsolve.report.results.problem import size_of

WITHOUT = ONLY_FORMAT


def command(
    file: File,
    output: Annotated[
        Path, Option("--output", "-o", metavar="OUT", help="A .csv, .npz or .lp file.", callback=writable)
    ],
    changes: Changes,
    report: Output,
) -> None:
    """Write the model as a table of transitions, as arrays, or as a linear program.

    Examples:
      dpsolve export grid4x4 -o model.csv
      dpsolve run model.csv --gamma 0.9
    """
    problem = changes.load(file)
    with streams.replacing(output) as draft:
        export(problem, draft)
    report.deliver(Listing([{"written": str(output)} | size_of(problem)]))
