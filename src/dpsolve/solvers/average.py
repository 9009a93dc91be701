"""The long-run average criterion: optimal gain, a bias-optimal policy and its bias, certified."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.solvers import auto
from dpsolve.solvers.bellman import Bellman, q_values
from dpsolve.solvers.bounds import gain_excess
from dpsolve.solvers.chain import Chain
from dpsolve.solvers.multichain import Evaluated, multichain_policy_iteration
from dpsolve.solvers.steps import Answer, Step, Steps
from dpsolve.solvers.ties import first_that_attain

_WARM_UP = 60  # discounted iterations at most; they only supply a first policy


def solve_average(mdp: MDP, tol: float) -> Steps:
    step = None
    for evaluated in bias_optimal(mdp, tol):
        if step:
            yield step
        step = average_step(evaluated)
    answer = _certify(mdp, evaluated, tol)
    yield Step("pi", answer.values, answer.pairs, answer.gain, answer)


def bias_optimal(mdp: MDP, tol: float) -> Iterator[Evaluated]:
    return multichain_policy_iteration(mdp, far_sighted_policy(mdp), tol)


def far_sighted_policy(mdp: MDP) -> Ints:
    """A good policy for a discount near 1. It is cheap to find, nearly optimal, and does not dawdle on the way."""
    bellman = Bellman(mdp, 1 - 1 / (1000 + 10 * mdp.n_states))
    enough = 1e-6 * (float(np.abs(mdp.reward).max()) or 1.0)
    for step in islice(auto.discounted(bellman, np.zeros(mdp.n_states), enough / (1 - bellman.gamma)), _WARM_UP):
        if (greedy := bellman(step.values)).span <= enough:
            break
    return greedy.pairs


def average_step(evaluated: Evaluated) -> Step:
    return Step("pi", evaluated.long_run.bias, evaluated.pairs, evaluated.long_run.gain)


def _certify(mdp: MDP, best: Evaluated, tol: float) -> Answer:
    pairs, run = best.pairs, best.long_run
    gain, bias = run.gain, run.bias
    gain_bound = max(run.gain_error, gain_excess(mdp, gain, bias, pairs, tol))
    bound = max(gain_bound, run.bias_error)
    first = first_that_attain(mdp, bias, best.keeps_bias, pairs, min(2 * run.bias_error, tol / 10))
    if not np.array_equal(first, pairs):
        # Ties hold only within rounding, so the policy that they give must prove itself.
        own = Chain(mdp, first).long_run()
        apart = max(np.abs(own.gain - gain).max() + own.gain_error, np.abs(own.bias - bias).max() + own.bias_error)
        if apart <= max(tol / 2, 2 * bound):
            pairs, bound = first, max(bound, float(apart))

    def look_ahead(bound: float) -> tuple[Floats, Bools]:
        q = q_values(mdp, 1.0, bias)
        return q, best.keeps_bias | (best.keeps_gain & (q >= (gain + bias)[mdp.state_of_pair] - 3 * bound))

    return Answer(bias, pairs, bound, look_ahead, gain)
