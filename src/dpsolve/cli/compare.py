import sys
from typing import Annotated, Any

from typer import Exit, Option

from dpsolve.api.studies import LECTURE_GRID, compare_variants
from dpsolve.api.variants import Variants
from dpsolve.cli import several, streams
from dpsolve.cli.options import FILE, Exact, Root, Solving
from dpsolve.cli.output import Output
from dpsolve.cli.progress import progress
from dpsolve.errors import InputError
from dpsolve.model.options import METHODS, Options
from dpsolve.report.results.comparison import label

VARIADIC = several.VARIADIC | {"--method": r"(?i)(({}|all),?)+".format("|".join(METHODS))}


def command(
    solving: Solving,
    output: Output,
    file: Annotated[str | None, FILE] = None,
    gamma: Annotated[list[str] | None, Option(metavar="G...", help="Discounts: 0.5 0.9")] = None,
    horizon: Annotated[list[str] | None, Option(metavar="T...", help="Horizons: 1 5 inf, or 1..10")] = None,
    method: Annotated[list[str] | None, Option(metavar="M...", help=f"Of {' '.join(METHODS)}, or all.")] = None,
    params: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=A,B", help="Values of a param, or a range: 0..3. A list goes in [brackets]."),
    ] = None,
    average: Annotated[bool, Option("--average", help="Optimise the long-run average per step.")] = False,
    root: Root = None,
    exact: Exact = False,
) -> None:
    """Solve under several settings and mark where the policies differ.

    Every combination is solved. Without FILE, the problem is the lecture's 4x4 grid.

    Examples:
      dpsolve compare --gamma 0.5 0.9
      dpsolve compare grid4x3 --set living=-2,-0.04
      dpsolve compare inventory --set capacity=2..5
      dpsolve compare forest --horizon 1 5 inf
      dpsolve compare frozenlake --method vi gs pi
    """
    choices: dict[str, Any] = several.settings(gamma, horizon, params) | {
        "method": [word.lower() for word in several.words(method)]
    }
    values = choices.pop("params")
    if file is None:
        streams.say(f"No FILE was given, so this is the lecture's 4x4 grid ({LECTURE_GRID}).")
    with progress(Options()) as watched:

        def options(problem: Any, method: str | None) -> Options:
            chosen = solving._replace(method=method).options(problem)
            return chosen._replace(keep=output.keep(problem), progress=watched.progress)

        comparison = compare_variants(Variants(file or LECTURE_GRID, root, exact), choices, values, average, options)
    output.deliver(comparison)
    failed = [trial for trial in comparison.trials if trial.failure]
    if not (output.prints_text and sys.stdout.isatty()):  # a page on the screen has said it already
        for trial in failed:
            streams.say(f"{label(trial)}: {trial.failure}", "failed")
    if failed:
        raise Exit(2 if any(isinstance(trial.failure, InputError) for trial in failed) else 3)
