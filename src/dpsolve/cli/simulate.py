from typing import Annotated

from typer import Option

from dpsolve.api.policies import simulate_with
from dpsolve.cli.options import Changes, File, Output, Solving, real, whole
from dpsolve.cli.progress import progress

WITHOUT = ("method", "iterations", "stop_change", "init", "init_policy", "q", "show")


def command(
    file: File,
    changes: Changes,
    solving: Solving,
    output: Output,
    policy: Annotated[str | None, Option(metavar="P", help="As in evaluate (default: the optimal one).")] = None,
    runs: Annotated[float | None, real("How many runs (default 1, which is shown step by step).", "N")] = None,
    steps: Annotated[float | None, real("The most steps in a run (default: until nothing is left).", "N")] = None,
    start: Annotated[str | None, Option(metavar="S", help="Where runs start (default: the file's start).")] = None,
    seed: Annotated[int, whole("The same seed gives the same runs.", min=0)] = 0,
    trace: Annotated[bool, Option("--trace", help="Keep a long trajectory in JSON too.")] = False,
    full: Annotated[bool, Option("--full", help="List every step of a long trajectory.")] = False,
) -> None:
    """Run the model: one trajectory, or the mean of many beside the exact value.

    Examples:
      dpsolve simulate grid4x3 --seed 3
      dpsolve simulate grid4x3 --runs 10000 --policy uniform
      dpsolve simulate double-integrator --start 1,0
    """
    problem = changes.load(file)
    with progress(solving.options(problem), problem.criterion.horizon) as watched:
        simulation = simulate_with(problem, policy, start, 1 if runs is None else runs, steps, seed, watched)
    output._replace(trace=trace, full=full).deliver(simulation)
