from functools import partial
from typing import Annotated

from typer import Option

from dpsolve.api.policies import explain
from dpsolve.cli.options import Changes, Exact, File, Solving, real
from dpsolve.cli.output import Output

WITHOUT = ("stop_change", "init_policy", "q", "trace", "show")


def command(
    file: File,
    changes: Changes,
    solving: Solving,
    output: Output,
    state: Annotated[
        str | None, Option(metavar="S", help="2,3 or a name or stock=3,mode=idle (default: the start).")
    ] = None,
    iterations: Annotated[float | None, real("The backup that makes V_K from V_(K-1).", "K")] = None,
    policy: Annotated[str | None, Option(metavar="P", help="The backup of this policy, as in evaluate.")] = None,
    exact: Exact = False,
) -> None:
    """One Bellman backup, written out with its numbers.

    Examples:
      dpsolve explain grid4x3 --state 2,2
      dpsolve explain racing --state cool --iterations 2
    """
    problem = changes.load(file, exact)
    options = solving._replace(iterations=iterations).options(problem)
    output.answer(partial(explain, state=state, policy=policy), problem, options)
