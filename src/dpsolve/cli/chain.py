from functools import partial
from math import inf
from typing import Annotated

from typer import Option

from dpsolve.api.chains import chain
from dpsolve.cli import streams
from dpsolve.cli.options import Changes, Exact, File, PolicyOrOptimal, Solving, real
from dpsolve.cli.output import Output

WITHOUT = ("iterations", "stop_change", "init", "init_policy", "q", "show", "trace")


def command(
    file: File,
    changes: Changes,
    solving: Solving,
    output: Output,
    policy: PolicyOrOptimal = None,
    steps: Annotated[float | None, real("Add the distribution after N steps, or N units of time.", "N")] = None,
    to: Annotated[
        list[str] | None, Option(metavar="S", help="Add the chance of reaching a state or a condition, and the steps.")
    ] = None,
    start: Annotated[str | None, Option(metavar="S", help="Where runs start (default: the file's start).")] = None,
    exact: Exact = False,
) -> None:
    """Show what a policy leads to: the long-run distribution, means, and the chance of reaching a state.

    Examples:
      dpsolve chain weather --steps 2
      dpsolve chain grid4x3 --to 0,3
      dpsolve chain naor --policy 'n < 10' --to 'n >= 5'
    """
    problem = changes.load(file, exact)
    ask = partial(chain, policy=policy, steps=steps, to=frozenset(to) if to else None, start=start)
    result = output.answer(ask, problem, solving.options(problem))
    if output.chosen_format == "csv":  # the table has no place for these
        if result.start_is_assumed:
            streams.say("there is no start, so every state is taken as equally likely", "note")
        if result.error_bound == inf:
            streams.say(f"the long run is not certified: its residual is {result.residual:.1e}", "note")
