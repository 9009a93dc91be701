"""The long-run share of time in each state: the limit of the mean of the first n distributions.

It is the sum, over the recurrent classes, of the probability of ending in the class times the class's stationary
distribution. That holds for periodic chains too.
"""

import numpy as np

from dpsolve.model.arrays import Bools, Floats, sums_by
from dpsolve.solvers.markov.absorbing import AbsorbingChain, part_of
from dpsolve.solvers.markov.classes import Classes
from dpsolve.solvers.markov.flow import Estimate, pushed
from dpsolve.solvers.markov.stationary import Recurrent, stationary


def long_run(classes: Classes, start: Floats, tolerance: float) -> Estimate:
    """From this start distribution. Work stops once the error is within `tolerance`, or is only rounding."""
    chain, reachable = classes.chain, classes.reachable(start > 0)
    ending_in, error = _absorption(classes, start, reachable, tolerance / 2)
    kept = reachable & classes.recurrent
    states = np.flatnonzero(kept[classes.of_state]).astype(np.int32)
    shares, residual = np.zeros(chain.n_states, start.dtype), 0.0
    if len(states) == kept.sum():  # every one absorbs
        shares[states] = ending_in[classes.of_state[states]]
    else:
        group = (np.cumsum(kept) - 1)[classes.of_state[states]]
        own = stationary(
            Recurrent(part_of(chain, states), group, ending_in[kept]), tolerance - min(error, tolerance / 2)
        )
        shares[states], error, residual = own.probabilities, error + own.error, own.residual
    return Estimate(shares, error, residual)


def _absorption(classes: Classes, start: Floats, reachable: Bools, tolerance: float) -> tuple[Floats, float]:
    """The probability of ending in each class, and the error of that distribution."""
    chain, ends = classes.chain, reachable & classes.recurrent
    if ends.sum() == 1:
        return np.where(ends, chain.probability[0] ** 0, 0), 0.0
    arrivals, error = start, 0.0
    if len(transient := np.flatnonzero((reachable & ~ends)[classes.of_state]).astype(np.int32)):
        system = AbsorbingChain(part_of(chain, transient), classes.along_the_flow(transient), tolerance / 2)
        visits, error = system.visits(np.append(start[transient], 0), weighted=False)
        mass = np.zeros_like(start)
        mass[transient] = visits[:-1]
        arrivals = start + pushed(chain, mass)
    ending_in = sums_by(classes.of_state, arrivals, classes.count) * ends
    return ending_in / ending_in.sum(), 2 * error + chain.epsilon * (chain.n_entries + chain.n_states)
