from dpsolve.analysis.lqr.turnpike import LQRTurnpike
from dpsolve.analysis.turnpike.result import Turnpike
from dpsolve.api.studies import turnpike
from dpsolve.cli.options import Changes, File, Solving
from dpsolve.cli.output import Output
from dpsolve.cli.progress import progress
from dpsolve.model.options import Options

WITHOUT = (
    *("gamma", "horizon", "average", "q"),
    *("method", "rtol", "iterations", "stop_change", "init", "init_policy", "operator"),
)


def command(file: File, changes: Changes, solving: Solving, output: Output) -> None:
    """Follow V(x, T) - V_s T as the horizon T grows.

    V_s is the optimal average cost per step, and gamma is set to 1.

    Examples:
      dpsolve turnpike grid4x4
      dpsolve turnpike machine --plot turnpike.png
    """
    params, tol, max_iter = changes.settings.params, solving.tol, solving.max_iter
    with output.delivering_partial((Turnpike, LQRTurnpike)), progress(Options()) as watched, solving.limited_threads():
        found = turnpike(file, params=params, tol=tol, max_iter=max_iter, root=changes.root, progress=watched.progress)
    output.deliver(found)
