"""The distribution of a chain after a number of steps, or of a uniformised chain after some time.

A step never increases the distance between two distributions. So rounding errors only add up, and a distribution that
has come close to the long-run one stays that close.
"""

import math

import numpy as np

from dpsolve.errors import InputError
from dpsolve.model.arrays import Floats, owners
from dpsolve.model.mdp import MDP
from dpsolve.solvers import tuning
from dpsolve.solvers.markov.flow import Estimate, pushed, step_error

MOST_WORK = 2e11  # transitions followed, in all the steps
MOST_EXACT_STEPS = 10_000
_STRIDE = 64  # steps between two comparisons with the long run
_POISSON_TAIL = 1e-17  # more than what is left out beyond 9 standard deviations and 40 steps


def after_steps(chain: MDP, start: Floats, steps: int, limit: Estimate) -> Estimate:
    """start P^steps. `limit` is the long-run distribution from this start."""
    if not chain.epsilon and steps > MOST_EXACT_STEPS:
        raise InputError(f"--exact follows at most {MOST_EXACT_STEPS:,} steps", "Give fewer, or leave out --exact.")
    if chain.epsilon and steps * (chain.n_entries + tuning.CHAIN_STEP_OVERHEAD) > _squaring_work(chain, steps):
        return _by_squaring(chain, start, steps, limit)
    now, rounding = start, step_error(chain)
    for step in range(steps):
        if step and step % _STRIDE == 0:
            if settled := _settled(Estimate(now, step * rounding), limit):
                return settled
            if step * (chain.n_entries + tuning.CHAIN_STEP_OVERHEAD) > MOST_WORK:
                raise InputError(f"the chain has not settled after {step:,} steps, which is the limit for its size")
        now = pushed(chain, now)
    return Estimate(now, (steps + 1) * rounding)


def after_time(chain: MDP, start: Floats, mean_steps: float, limit: Estimate) -> Estimate:
    """After a Poisson number of steps with this mean (Jensen, 1953)."""
    spread = 9 * math.sqrt(mean_steps) + 40
    first = max(math.floor(mean_steps - spread), 0) if mean_steps else 0
    reached = after_steps(chain, start, first, limit)
    if not mean_steps or (settled := _settled(reached, limit)):
        return settled if mean_steps else reached  # type: ignore[return-value]
    counts = np.arange(first + 1, math.ceil(mean_steps + spread))
    if len(counts) * (chain.n_entries + tuning.CHAIN_STEP_OVERHEAD) > MOST_WORK:
        raise InputError(f"this time is too long: it takes {mean_steps:.2g} steps, and the chain has not settled")
    logarithms = np.cumsum(np.log(mean_steps / counts))
    weights = np.exp(np.append(0.0, logarithms) - logarithms.max(initial=0))
    now, mixed = reached.probabilities, np.zeros(chain.n_states)
    for weight in weights / weights.sum():
        mixed += weight * now
        now = pushed(chain, now)
    rounding = len(weights) * (step_error(chain) + chain.epsilon * (4 + float(abs(logarithms).max())))
    return Estimate(mixed, reached.error + rounding + 2 * _POISSON_TAIL)


def _settled(now: Estimate, limit: Estimate) -> Estimate | None:
    """The limit, as the distribution at any later time, if the present one is as close to it as their errors tell."""
    if not 0 < limit.error < math.inf and not now.error:
        return None
    gap = float(abs(now.probabilities - limit.probabilities).sum())
    if not gap <= now.error + limit.error < math.inf:
        return None
    return Estimate(limit.probabilities, gap + now.error + 2 * limit.error)


def _squaring_work(chain: MDP, steps: int) -> float:
    if chain.n_states > tuning.CHAIN_SQUARED_STATES:
        return math.inf
    return steps.bit_length() * (chain.n_states**3 / tuning.CHAIN_DENSE_SPEEDUP + 10 * tuning.CHAIN_STEP_OVERHEAD)


def _by_squaring(chain: MDP, start: Floats, steps: int, limit: Estimate) -> Estimate:
    """Multiplies by P, P^2, P^4, ... where `steps` has that bit. Each squaring doubles the error of the power."""
    n = chain.n_states
    cells = owners(chain.row_start).astype(np.intp) * n + chain.next_state
    power = np.bincount(cells, chain.probability, n * n).reshape(n, n)
    rounding = (max(n, chain.longest_row) + 4) * chain.epsilon
    now, power_error = Estimate(start, rounding), rounding
    while steps:
        if settled := _settled(Estimate(start @ power, power_error + rounding), limit):
            return settled
        if steps % 2:
            now = Estimate(now.probabilities @ power, now.error + power_error + rounding)
        power, steps = power @ power, steps // 2
        power /= power.sum(axis=1, keepdims=True)
        power[power < 1e-150] = 0  # their products would be subnormal, and slow
        power_error = 2 * (power_error + rounding)
    return now
