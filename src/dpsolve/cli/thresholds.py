from typing import Annotated

from typer import Option

from dpsolve.api.studies import thresholds
from dpsolve.cli.options import Changes, File, Solving, number
from dpsolve.cli.output import Output
from dpsolve.cli.progress import status

WITHOUT = (
    *("q", "trace", "show"),
    *("method", "tol", "rtol", "iterations", "stop_change", "max_iter", "init", "init_policy", "operator"),
)


def command(
    file: File,
    changes: Changes,
    solving: Solving,
    output: Output,
    vary: Annotated[str, Option(metavar="NAME", help="gamma, or a param.")] = "gamma",
    low: Annotated[float | None, Option("--from", parser=number, metavar="A", help="For gamma, default 0.")] = None,
    high: Annotated[float | None, Option("--to", parser=number, metavar="B", help="For gamma, default 1.")] = None,
) -> None:
    """Find the values of gamma or a param at which the policy changes.

    Examples:
      dpsolve thresholds grid4x4 --vary gamma --from 0.1 --to 0.9
      dpsolve thresholds grid4x3 --vary living --from -2 --to -0.001
    """
    with status("Following the policy"), solving.limited_threads():
        found = thresholds(file, vary, low, high, **changes.settings._asdict(), root=changes.root)
    output.deliver(found)
