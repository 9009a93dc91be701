from dpsolve.api.studies import turnpike
from dpsolve.cli.options import Changes, File, Output, Solving
from dpsolve.cli.progress import progress
from dpsolve.errors import NoAnswerError
from dpsolve.model.options import Options

WITHOUT = (
    *("gamma", "horizon", "average", "q"),
    *("method", "iterations", "stop_change", "init", "init_policy", "threads"),
)


def command(file: File, changes: Changes, solving: Solving, output: Output) -> None:
    """Follow V(x, T) - V_s T as the horizon T grows.

    V_s is the optimal average cost per step, and gamma is set to 1.

    Examples:
      dpsolve turnpike grid4x4
      dpsolve turnpike machine --plot turnpike.png
    """
    params, tol, max_iter = changes.settings.params, solving.tol, solving.max_iter
    try:
        with progress(Options()) as watched:
            found = turnpike(file, params=params, tol=tol, max_iter=max_iter, progress=watched.progress)
    except NoAnswerError as failure:
        if failure.solution is not None:
            output.deliver(failure.solution)
        raise
    output.deliver(found)
