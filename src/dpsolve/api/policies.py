"""Questions about a policy: evaluate, explain and simulate.

A policy is "uniform", an action, an expression of the state, a path, a mapping from state to action or to the
actions' probabilities, an array of actions, an array of probabilities by state and action, or a solution; for LQR,
a gain K or {"K": ..., "k": ...}.
"""

from typing import Any, Unpack, overload

from dpsolve.api.checks import options_for, positive, stated, whole
from dpsolve.api.families import family_of
from dpsolve.api.solving import from_reference
from dpsolve.api.types import MethodOptions
from dpsolve.errors import InputError
lazy from dpsolve.analysis.evaluation import Evaluation
lazy from dpsolve.analysis.explanation import Explanation
lazy from dpsolve.analysis.lqr.evaluation import LQREvaluation
lazy from dpsolve.analysis.lqr.explanation import LQRExplanation
lazy from dpsolve.analysis.simulation.plan import MOST_RUNS, MOST_STEPS, Plan
lazy from dpsolve.analysis.simulation.result import Simulation
lazy from dpsolve.api.types import LoadedEvaluation, LoadedExplanation, LoadedProblem
lazy from dpsolve.model.lqr import LQRProblem
lazy from dpsolve.model.problem import Problem


@overload
def evaluate(problem: LoadedProblem, policy: Any, **options: Unpack[MethodOptions]) -> LoadedEvaluation: ...
@overload
def evaluate(problem: Problem, policy: Any, **options: Unpack[MethodOptions]) -> Evaluation: ...
@overload
def evaluate(problem: LQRProblem, policy: Any, **options: Unpack[MethodOptions]) -> LQREvaluation: ...
def evaluate(problem: Any, policy: Any, **options: Unpack[MethodOptions]) -> Any:
    """The policy's `values` (and `gain`) with their `error_bound`, its `loss` in each state, and the `best` solution.

    The keywords are those of `solve`: `iterations=K` gives the values after K sweeps, and `trace` keeps each one.
    """
    problem = stated(problem, options.pop("exact", False))
    reference, evaluate = options.pop("reference", None), family_of(problem).evaluate
    checked = options_for(problem, **options)
    return from_reference(lambda problem, options: evaluate(problem, policy, options), problem, checked, reference)


@overload
def explain(
    problem: LoadedProblem, state: Any = None, *, policy: Any = None, **options: Unpack[MethodOptions]
) -> LoadedExplanation: ...
@overload
def explain(
    problem: Problem, state: Any = None, *, policy: Any = None, **options: Unpack[MethodOptions]
) -> Explanation: ...
@overload
def explain(
    problem: LQRProblem, state: Any = None, *, policy: Any = None, **options: Unpack[MethodOptions]
) -> LQRExplanation: ...
def explain(problem: Any, state: Any = None, *, policy: Any = None, **options: Unpack[MethodOptions]) -> Any:
    """One backup in a state, by default the start: `q` for each action, and the `value` that they give.

    With `iterations=K` it is the backup that makes V_K, and with a policy it is that policy's.
    """
    family, problem = family_of(problem), stated(problem, options.pop("exact", False))
    if state is None and problem.start is None:
        raise InputError("no state is given, and the problem has no single start", "Add --state.")
    return family.explain(problem, state, policy, options_for(problem, **options))


def simulate(
    problem: Problem | LQRProblem,
    policy: Any = None,
    *,
    runs: float = 1,
    steps: float | None = None,
    start: Any = None,
    seed: int = 0,
    duration: float | None = None,
    dt: float | None = None,
    off_grid: bool = False,
    **options: Unpack[MethodOptions],
) -> Simulation:
    """Runs under the optimal or a given policy: their `totals`, `mean` and `standard_error`, and the `exact` value.

    A single run also has its `trajectory`. `cut_short` counts the runs that had not ended after `steps`.
    In continuous time a run lasts for `duration`, and is recorded every `dt`. With `off_grid`, a system with continuous
    states follows its true dynamics, not those of its grid.
    """
    plan = Plan(whole("runs", runs, 1), None if steps is None else whole("steps", steps, 1), _seed(seed))
    times = {
        name: float(positive(name, time)) for name, time in (("duration", duration), ("dt", dt)) if time is not None
    }
    plan = plan._replace(duration=times.get("duration"), dt=times.get("dt"), off_grid=bool(off_grid))
    for name, count, most in (("runs", plan.runs, MOST_RUNS), ("steps", plan.steps, MOST_STEPS)):
        if count and count > most:
            raise InputError(f"{count:,} {name} are too many: the limit is {most:,}")
    return family_of(problem).simulate(problem, policy, start, plan, options_for(problem, **options))


def _seed(seed: Any) -> int:
    return seed if type(seed) is int and seed >= 0 else whole("seed", seed, 0)
