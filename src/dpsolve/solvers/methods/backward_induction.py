"""The finite horizon: V_0 is the final payoff, and V_k = T V_(k-1) is the value with k steps to go."""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

import numpy as np

from dpsolve import jit
from dpsolve.errors import InputError, NoAnswerError
from dpsolve.model.arrays import EPS, Floats, Ints, distance
from dpsolve.model.mdp import MDP, NO_ACTION
from dpsolve.model.options import Options
from dpsolve.model.problem import Problem
from dpsolve.model.solution import KEPT_STAGE_VALUES, Decisions, Iteration, Lookahead, Solution, Stage
from dpsolve.model.spaces import labels
from dpsolve.operators.sparse import backup, expect
from dpsolve.solvers import translation
from dpsolve.solvers.certificates.discounted import ROUNDED_UP, greedy_look_ahead

_TIE = 1e-13  # rounding may part tied actions by the error so far; allowing all of it would compound


class _Layer(NamedTuple):
    to_go: int
    values: Floats
    error: float
    later: Floats | None = None  # the values one step on
    action: Ints | None = None


def _layers(problem: Problem, horizon: int, final: Floats | None, options: Options) -> Iterator[_Layer]:
    mdp, gamma = problem.stage(max(horizon - 1, 0)), _discount(problem)
    jit.foresee((mdp.n_pairs + mdp.n_entries) * horizon)
    values = translation.to_solver(problem, mdp, final)
    infinities = {bound for bound in (values.min(), values.max()) if abs(bound) == inf}
    error = EPS * float(np.abs(values[np.isfinite(values)]).max(initial=0))
    yield _Layer(0, values, error)
    for to_go in range(1, horizon + 1):
        mdp = mdp if to_go == 1 else problem.stage(horizon - to_go)
        later = _fitted(problem, mdp, values)
        if len(infinities) == 2:
            _refuse_mixed_infinities(problem, mdp, later)
        slack = min(error, _TIE, options.tol / 2 / horizon)
        step = backup(mdp, gamma, later, slack)
        if not infinities and not step.residual < inf:
            raise NoAnswerError(translation.OVERFLOW)
        values, error = step.values, gamma * error + slack + step.rounding
        may_be_shown = options.stop_is_asked or to_go == horizon or _is_kept(problem, options, to_go)
        yield _Layer(
            to_go, values, error, later, translation.actions_of(problem, mdp, step.pairs) if may_be_shown else None
        )


def backward_induction(problem: Problem, options: Options) -> Solution:
    horizon = problem.criterion.horizon or 0
    if options.init is not None and problem.final is not None and problem.final.any():
        raise InputError("with a horizon, V_0 is the file's final payoff", "Drop --init, or drop `final`.")
    kept: list[_Layer] = []
    stop = after_stop = None
    for layer in _layers(problem, horizon, problem.final if options.init is None else options.init, options):
        if stop is None:
            if _stops_here(options, layer) or layer.to_go == horizon:
                stop = layer
            if _is_kept(problem, options, layer.to_go):
                kept.append(layer)
        elif after_stop is None:
            after_stop = layer
        if options.progress:
            options.progress(layer.to_go, inf)
    assert stop is not None

    # The last layer is the answer; any other is as far from it as it is.
    def bound(of: _Layer) -> float:
        apart = distance(*(translation.to_user(problem, values) for values in (of.values, layer.values)))
        return layer.error + apart * ROUNDED_UP

    shown = [each for each in kept if options.keep.wants(each.to_go)]
    if options.keep.last and not options.keep.wants(stop.to_go):
        shown.append(stop)
    converged = bound(stop) <= options.tol or (stop is layer and translation.within_rounding(layer.error, layer.values))
    solution = Solution(
        problem,
        options.chosen_method,
        converged,
        stop.to_go,
        bound(stop),
        translation.to_user(problem, stop.values),
        _decisions(problem, after_stop or stop),
        trace=tuple(
            Iteration(each.to_go, translation.to_user(problem, each.values), _change(each), bound(each), "vi")
            for each in shown
        ),
        stages=tuple(_stage(problem, each) for each in reversed(kept)),
        strategy="backward induction",
    )
    if converged or options.stop_is_asked:
        return solution
    raise NoAnswerError(translation.rounding_failure(layer.error, options.tol), solution)


def _is_kept(problem: Problem, options: Options, to_go: int) -> bool:
    stages = (problem.criterion.horizon or 0) + 1
    return len(problem.states) * stages <= KEPT_STAGE_VALUES or options.keep.wants(to_go)


def _stops_here(options: Options, layer: _Layer) -> bool:
    if options.stop_change is not None and (change := _change(layer)) is not None and change < options.stop_change:
        return True
    return layer.to_go == options.iterations


def _change(layer: _Layer) -> float | None:
    return None if layer.later is None else distance(layer.values, layer.later)


def _stage(problem: Problem, layer: _Layer) -> Stage:
    t, values = (problem.criterion.horizon or 0) - layer.to_go, translation.to_user(problem, layer.values)
    return Stage(t, layer.to_go, values, _decisions(problem, layer) if layer.to_go else None)


def _decisions(problem: Problem, layer: _Layer) -> Decisions:
    t, later = (problem.criterion.horizon or 0) - layer.to_go, layer.later
    if later is None or layer.action is None:  # a horizon of 0 leaves nothing to decide
        none = np.empty(0, np.int32)
        nothing = Lookahead(none, none, np.empty(0), np.empty(0, bool))
        return Decisions(t, np.full(len(problem.states), NO_ACTION), lambda: nothing)
    return translation.decisions(
        problem, t, layer.action, lambda: greedy_look_ahead(problem.stage(t), _discount(problem), later)(layer.error)
    )


def _discount(problem: Problem) -> float:
    """Gamma, kept above 0 so that an infinite final payoff stays a hard constraint instead of becoming NaN."""
    hard = problem.criterion.gamma == 0 and problem.final is not None and np.isinf(problem.final).any()
    return 1e-300 if hard else problem.criterion.gamma


def _fitted(problem: Problem, mdp: MDP, values: Floats) -> Floats:
    """One stage may have a hidden sink where the next has none."""
    return values if len(values) == mdp.n_states else np.append(values, 0.0)[: mdp.n_states]


def _refuse_mixed_infinities(problem: Problem, mdp: MDP, values: Floats) -> None:
    if (undefined := np.isnan(expect(mdp, values))).any():
        state = labels(problem.states.columns(mdp.state_of_pair[undefined][:1]))[0]
        raise InputError(
            f"from state {state} one action may end at both inf and -inf, so its expected payoff is undefined",
            "Give `final` infinities of one sign only.",
        )
