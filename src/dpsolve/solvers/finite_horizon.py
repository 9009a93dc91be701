"""Solves a problem with a horizon, and keeps the stages that are wanted."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from math import inf

import numpy as np

from dpsolve import jit
from dpsolve.errors import InputError, NoAnswerError, warn
from dpsolve.model.arrays import Floats, differences, distance
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.options import KEEP_ALL, Keep, Options
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Decisions, Iteration, Lookahead, Solution, Stage
from dpsolve.model.spaces import Stationary, labels
from dpsolve.model.tolerance import Tolerance
from dpsolve.operators.base import BellmanOperator
from dpsolve.solvers import translation, tuning
from dpsolve.solvers.certificates.base import ROUNDED_UP
from dpsolve.solvers.driver import Assessment, Record, drive
from dpsolve.solvers.iterates import Answer
from dpsolve.solvers.lookahead import decisions
from dpsolve.solvers.methods.backward_induction import Layer, all_stages_fit, backward_induction
lazy from dpsolve.solvers.checkpoint import Checkpoint, Saved


class _StageMonitor:
    """How far a stage is from the last is known only at the end."""

    def assess(self, k: int, iterate: Layer) -> Assessment:
        return Assessment()

    def change(self, iterate: Layer, previous: Layer) -> float:
        assert iterate.later is not None
        return distance(iterate.values, iterate.later)


def solve(problem: Problem, options: Options, checkpoint: Checkpoint | None = None) -> Solution:
    horizon, tolerance = problem.criterion.horizon or 0, Tolerance(0.0) if problem.is_exact else options.tolerance
    kept = KEEP_ALL if all_stages_fit(len(problem.states), horizon) else options.keep._replace(last=False)
    keeping = options._replace(keep=kept, max_iter=horizon + 1)
    first = None if checkpoint is None else _resumed(checkpoint, kept)
    layers = _layers(problem, keeping, first)
    watched = checkpoint.watching(layers, lambda _, layer: Saved(*layer[:3])) if checkpoint else layers
    run = drive(watched, _StageMonitor(), keeping, first.to_go if first else 0)
    # After a requested stop the rest still runs: the next layer has the greedy policy, and the last the optimum.
    stop = run.last.iterate
    following = next(layers, stop)
    to_the_end = Options(max_iter=horizon + 1, progress=options.progress)
    last = drive(chain([following], layers), _StageMonitor(), to_the_end, following.to_go).last.iterate
    optimum, errors = translation.to_user(problem, last.values), translation.bounds_to_user(problem, last.errors)

    def bounds(layer: Layer) -> Floats:
        if layer is last:
            return errors
        return errors + differences(translation.to_user(problem, layer.values), optimum).astype(float) * ROUNDED_UP

    def iteration(record: Record[Layer]) -> Iteration:
        values = translation.to_user(problem, record.iterate.values)
        return Iteration(record.k, values, record.change, float(bounds(record.iterate).max()), "vi")

    shown = [record for record in run.trace if options.keep.wants(record.k)]
    if options.keep.last and not options.keep.wants(stop.to_go):
        shown.append(run.last)
    values = translation.to_user(problem, stop.values)
    solution = Solution(
        problem,
        options.chosen_method.value,
        converged=(tolerance.allowing_rounding() if stop is last else tolerance).is_met(bounds(stop), values),
        iterations=stop.to_go,
        error_bounds=bounds(stop),
        values=values,
        decisions=_decisions(problem, following),
        trace=tuple(map(iteration, shown)),
        stages=tuple(_stage(problem, record.iterate) for record in reversed(run.trace)),
        strategy="backward induction",
        rtol=options.rtol,
    )
    if solution.converged or options.stop_is_asked:
        return solution
    if problem.factored and options.operator == "auto" and not options.distributed and problem.factored.size.fits:
        return solve(problem.stored(), options)  # there, each reward has an error of its own
    raise NoAnswerError(translation.rounding_failure(solution.error_bound, options), solution)


def _resumed(checkpoint: Checkpoint, kept: Keep) -> Layer | None:
    """The saved stage, unless the output needs one that was computed before it."""
    if checkpoint.saved is None:
        return None
    if any(span and span.start <= checkpoint.saved.k for span in kept.ranges):
        warn("the output has stages that the checkpoint does not hold, so the run starts again")
        return None
    return Layer(*checkpoint.saved)


def _layers(problem: Problem, options: Options, first: Layer | None) -> Iterator[Layer]:
    horizon = problem.criterion.horizon or 0
    if options.init is not None and problem.final is not None and problem.final.any():
        raise InputError("with a horizon, V_0 is the file's final payoff", "Drop --init, or drop `final`.")
    mdp = None if problem.factored else problem.stage(max(horizon - 1, 0))
    work = translation.work_of(problem, max(horizon - 1, 0)) * horizon
    jit.foresee(work)
    final = translation.to_solver(problem, mdp, problem.final if options.init is None else options.init)
    if work <= tuning.ALWAYS_BY_STATE:
        uniform_error = 0.0
    else:
        uniform_error = min(options.tol / 2, tuning.DRAWN_UNIFORM_ERROR if problem.drawable else inf)

    def may_be_shown(to_go: int) -> bool:
        return options.stop_is_asked or to_go == horizon or options.keep.wants(to_go)

    operator_at: Callable[[int], BellmanOperator] = partial(
        translation.operator_of, problem, distributed=options.distributed
    )
    if problem.factored and not problem.time_varying:
        operator_at = Stationary(operator_at(0))
    layers = backward_induction(operator_at, final, horizon, uniform_error, may_be_shown, first)
    return _with_defined_expectations(problem, layers) if final.max() == inf else layers


def _with_defined_expectations(problem: Problem, layers: Iterator[Layer]) -> Iterator[Layer]:
    for layer in layers:
        if layer.later is not None:
            ahead = translation.operator_of(problem, _time(problem, layer)).q_values(layer.later)
            if (undefined := ahead.q != ahead.q).any():
                state = labels(problem.states.columns(ahead.state[undefined][:1]))[0]
                raise InputError(
                    f"from state {state} one action may end at both inf and -inf, so its expected payoff is undefined",
                    "Give `final` infinities of one sign only.",
                )
        yield layer


def _time(problem: Problem, layer: Layer) -> int:
    return (problem.criterion.horizon or 0) - layer.to_go


def _stage(problem: Problem, layer: Layer) -> Stage:
    values = translation.to_user(problem, layer.values)
    return Stage(_time(problem, layer), layer.to_go, values, _decisions(problem, layer) if layer.to_go else None)


def _decisions(problem: Problem, layer: Layer) -> Decisions:
    t = _time(problem, layer)
    if layer.later is None or layer.action is None:  # a horizon of 0 leaves nothing to decide
        return Decisions(t, np.full(len(problem.states), NO_ACTION), _no_lookahead)
    return decisions(problem, t, layer.action, Answer(layer.later, layer.action, layer.later_errors))


def _no_lookahead() -> Lookahead:
    return Lookahead(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0), np.empty(0, bool))
