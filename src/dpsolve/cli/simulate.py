from functools import partial
from typing import Annotated

from typer import Option

from dpsolve.api.policies import simulate
from dpsolve.cli.options import Changes, File, PolicyOrOptimal, Solving, real
from dpsolve.cli.output import Output

WITHOUT = ("iterations", "stop_change", "init", "init_policy", "q", "show")


def command(
    file: File,
    changes: Changes,
    solving: Solving,
    output: Output,
    policy: PolicyOrOptimal = None,
    runs: Annotated[float | None, real("How many runs (default 1, which is shown step by step).", "N")] = None,
    steps: Annotated[float | None, real("The most steps in a run (default: until nothing is left).", "N")] = None,
    start: Annotated[str | None, Option(metavar="S", help="Where runs start (default: the file's start).")] = None,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same runs.", min=0)] = 0,
    duration: Annotated[float | None, real("For lqr in continuous time: how long a run lasts.", "T")] = None,
    dt: Annotated[float | None, real("And the time between its recorded states.", "H")] = None,
    off_grid: Annotated[bool, Option("--off-grid", help="Follow a system's true dynamics, not its grid's.")] = False,
) -> None:
    """Run the model: one trajectory, or the mean of many beside the exact value.

    Examples:
      dpsolve simulate grid4x3 --seed 3
      dpsolve simulate grid4x3 --runs 10000 --policy uniform
      dpsolve simulate double-integrator --start 1,0
    """
    problem = changes.load(file)
    ask = partial(simulate, policy=policy, start=start, runs=1 if runs is None else runs, steps=steps, seed=seed)
    ask = partial(ask, duration=duration, dt=dt, off_grid=off_grid)
    output.answer(ask, problem, solving.options(problem))
