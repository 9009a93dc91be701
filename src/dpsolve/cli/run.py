from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from dpsolve.api.solving import solve
from dpsolve.cli.options import Changes, Exact, File, Reference, Solving
from dpsolve.cli.output import Output, writable
from dpsolve.errors import InputError
lazy from dpsolve.cli.ranks import run_on_ranks


def command(
    file: File,
    changes: Changes,
    solving: Solving,
    output: Output,
    checkpoint: Annotated[
        Path | None, Option(metavar="PATH", help="Save the run here as it goes, and resume from it.", callback=writable)
    ] = None,
    exact: Exact = False,
    reference: Reference = None,
    distributed: Annotated[
        bool, Option("--distributed", help="Share a system's states among the ranks that mpiexec starts.")
    ] = False,
) -> None:
    """Solve a problem, showing each iteration and the policy.

    Examples:
      dpsolve run grid4x4
      dpsolve run grid4x4 --gamma 0.6 --stop-change 0.1
      dpsolve run machine --exact
      dpsolve run my-problem.yaml --method pi --q --output answer.json
    """
    if checkpoint and checkpoint in (output.output, output.plot):
        raise InputError("the checkpoint and the output are the same file", "Choose another name.")
    if distributed:
        run_on_ranks(partial(solve, checkpoint=checkpoint, reference=reference), file, changes, solving, output, exact)
        return
    problem = changes.load(file, exact)
    options = solving.options(problem)._replace(keep=output.keep(problem))
    output.answer(partial(solve, checkpoint=checkpoint, reference=reference), problem, options, object)
