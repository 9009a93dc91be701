from dpsolve.cli import streams
from dpsolve.cli.options import Changes, File, Output, Solving
from dpsolve.cli.progress import progress
from dpsolve.errors import NoAnswerError
from dpsolve.solvers import solve


def command(file: File, changes: Changes, solving: Solving, output: Output) -> None:
    """Solve a problem, showing each iteration and the policy.

    Examples:
      dpsolve run grid4x4
      dpsolve run grid4x4 --gamma 0.6 --stop-change 0.1
      dpsolve run my-problem.yaml --method pi --q --output answer.json
    """
    problem = changes.load(file)
    options = solving.options(problem)._replace(keep=output.keep(problem))
    try:
        with progress(options, problem.criterion.horizon) as watched:
            solution = solve(problem, watched)
    except NoAnswerError as failure:
        if failure.solution is not None:
            output.deliver(failure.solution)
        raise
    output.deliver(solution)
    if output.chosen_format == "csv" and not solution.converged:  # the table itself has no place to say so
        from dpsolve.views.solution import verdict

        streams.say("Not converged." if problem.kind == "lqr" else verdict(solution)[0].text)
