from dpsolve.api.solving import solve
from dpsolve.cli.options import Changes, File, Solving
from dpsolve.cli.output import Output


def command(file: File, changes: Changes, solving: Solving, output: Output) -> None:
    """Solve a problem, showing each iteration and the policy.

    Examples:
      dpsolve run grid4x4
      dpsolve run grid4x4 --gamma 0.6 --stop-change 0.1
      dpsolve run my-problem.yaml --method pi --q --output answer.json
    """
    problem = changes.load(file)
    output.answer(solve, problem, solving.options(problem)._replace(keep=output.keep(problem)), object)
