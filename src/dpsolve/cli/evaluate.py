from functools import partial
from typing import Annotated

from typer import Option

from dpsolve.analysis.evaluation import Evaluation
from dpsolve.api.policies import evaluate
from dpsolve.cli.options import Changes, Exact, File, Reference, Solving
from dpsolve.cli.output import Output
from dpsolve.model.options import Keep
from dpsolve.model.problem import Problem
lazy from dpsolve.analysis.lqr.evaluation import LQREvaluation

WITHOUT = ("init_policy",)
FORMS = "uniform, one action, an expression of the state, or a file; for lqr, a gain K."


def command(
    file: File,
    policy: Annotated[str, Option(metavar="P", help=FORMS)],
    changes: Changes,
    solving: Solving,
    output: Output,
    exact: Exact = False,
    reference: Reference = None,
) -> None:
    """The value of a given policy, and its loss against the best.

    A policy file is a table of arrows or action names, a mapping from state to action or to probabilities, or what
    run wrote. The value is exact, unless --iterations, --stop-change or --method asks for sweeps.

    Examples:
      dpsolve evaluate corners --policy uniform --iterations 3
      dpsolve evaluate grid4x3 --policy "'up' if col == 0 and row > 0 else 'right'"
      dpsolve evaluate grid4x3 --policy arrows.txt
    """
    problem = changes.load(file, exact)
    options = solving.options(problem)
    by_steps = options.stop_is_asked or options.method in ("vi", "gs", "mpi") or problem.criterion.horizon is not None
    options = options._replace(keep=output.keep(problem) if by_steps or output.style.show else Keep())
    output.answer(
        partial(evaluate, policy=policy, reference=reference),
        problem,
        options,
        Evaluation if isinstance(problem, Problem) else LQREvaluation,
    )
