import math
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

from dpsolve.analysis.learning.plan import ALPHA, METHODS
from dpsolve.analysis.learning.result import Learning
from dpsolve.api.learning import MOST_EXPLAINED, learn
from dpsolve.cli import several, streams
from dpsolve.cli.options import FILE, Root, real
from dpsolve.cli.output import Output, writable
from dpsolve.cli.progress import Bar, status
from dpsolve.errors import InputError
from dpsolve.model.options import Keep
from dpsolve.model.problem import Problem
lazy from dpsolve.report.export import export

_RATES = rf"{several.NUMBERS}|(?s:.*\b(visits|episode)\b(?!.*\.(ya?ml|csv|npz|mat)$).*)"
VARIADIC = several.VARIADIC | {
    "--method": r"(?i)(({}|q-learning),?)+".format("|".join(METHODS)),
    "--alpha": _RATES,
    "--epsilon": _RATES,
    "--init": several.NUMBERS,
}
Several = list[str] | None


def command(
    output: Output,
    file: Annotated[str | None, FILE] = None,
    method: Annotated[Several, Option(metavar="M...", help=f"Of {' '.join(METHODS)} (default q).")] = None,
    experience: Annotated[
        Path | None, Option("--from", metavar="CSV", help="Replay recorded steps: episode,state,action,reward,next.")
    ] = None,
    policy: Annotated[str | None, Option(metavar="P", help="The policy to follow, as in evaluate.")] = None,
    alpha: Annotated[Several, Option(metavar="A...", help=f"The step size (default {ALPHA}).")] = None,
    epsilon: Annotated[Several, Option(metavar="E...", help="How often to explore (default: less and less).")] = None,
    init: Annotated[Several, Option(metavar="V...", help="First values: a number, an expression or a file.")] = None,
    episodes: Annotated[float | None, real("Episodes in each run (default: by the size of the table).", "N")] = None,
    steps: Annotated[float | None, real("The most steps in an episode.", "N")] = None,
    runs: Annotated[float | None, real("Independent runs to average (default 1).", "N")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="The same seed gives the same result.", min=0)] = None,
    explain: Annotated[bool, Option("--explain", help="Write out the first updates; more with --full.")] = False,
    save_model: Annotated[
        Path | None, Option(metavar="PATH", help="Write the estimated model as .csv or .npz.", callback=writable)
    ] = None,
    show: Annotated[str | None, Option(metavar="LIST", help="Episodes to print tables after: 1..3,100,last.")] = None,
    trace: Annotated[bool, Option("--trace", help="Add the tables and the loss at up to 100 episodes.")] = False,
    gamma: Annotated[Several, Option(metavar="G...", help="The discount, from 0 to 1.")] = None,
    horizon: Annotated[Several, Option(metavar="T...", help="The number of decisions; inf drops the file's.")] = None,
    average: Annotated[bool, Option("--average", help="Optimise the long-run average per step.")] = False,
    params: Annotated[Several, Option("--set", metavar="NAME=A,B", help="Replace a param.")] = None,
    root: Root = None,
    threads: Annotated[int | None, Option(metavar="N", help="Use at most N threads (default: every core).")] = None,
) -> None:
    """Learn from sampled or recorded steps, beside the exact answer.

    --alpha and --epsilon take a number, or a formula of visits and episode. Several values of a setting are compared.

    Examples:
      dpsolve learn grid4x3
      dpsolve learn cliff --method q sarsa --alpha 0.5 --epsilon 0.1 --runs 100
      dpsolve learn corners --method td mc --policy uniform
      dpsolve learn --from steps.csv --gamma 1 --alpha 0.5 --explain
    """
    kept = output._replace(show=show).style.show or Keep()
    output = output._replace(show=show, trace=trace)
    methods = several.words(method)
    if save_model:
        _check_model_path(save_model, output)
        methods = [*methods, "model"]
    problem_settings, bar = several.settings(gamma, horizon, params), _Episodes()
    with status(bar) if file != "-" else nullcontext():
        result = learn(
            file,
            methods,
            experience=experience,
            policy=policy,
            alpha=several.items(alpha),
            epsilon=several.items(epsilon),
            init=several.items(init),
            episodes=episodes,
            steps=steps,
            runs=runs,
            seed=seed,
            show=kept,
            trace=trace or output.plot is not None or output.chosen_format == "html",
            explain=MOST_EXPLAINED if explain and output.full else explain,
            **problem_settings,
            average=average,
            root=root,
            threads=threads,
            progress=bar.count,
        )
    if save_model:
        with streams.replacing(save_model) as draft:
            export(_model(result), draft)
    output.deliver(result)


class _Episodes(Bar):
    """How far the present learner has come."""

    unit = "episode"

    def __init__(self) -> None:
        super().__init__(None, None)

    def count(self, done: int, total: int) -> None:
        self.steps = total
        self.update(done, math.inf)


def _check_model_path(path: Path, output: Output) -> None:
    if path.suffix.lower() not in (".csv", ".npz"):
        raise InputError(f"cannot save a model as '{path.suffix}'", "Name a file that ends in .csv or .npz.")
    if output.output and path.resolve() == output.output.resolve():
        raise InputError("--output and --save-model name the same file", "Choose another name.")


def _model(result: Learning) -> Problem:
    models = [learner.model for learner in result.learners if learner.method == "model"]
    if len(models) > 1:
        raise InputError(
            f"--save-model writes one model, and these settings estimate {len(models)}", "Give one of each."
        )
    if models[0] is None:
        raise InputError("the estimated model changes with the time t, and a saved model cannot")
    return models[0]
