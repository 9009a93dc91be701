"""How probability flows through a chain in one step."""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

import numpy as np

from dpsolve.jit import Kernel
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.mdp import MDP


class Estimate(NamedTuple):
    """A distribution, a bound on its error (inf where none is known), and the residual of its equations."""

    probabilities: Floats
    error: float
    residual: float = 0.0


def pushed(chain: MDP, mass: Floats) -> Floats:
    """The distribution one step later: mass P."""
    later = np.zeros(chain.n_states, chain.probability.dtype)
    _push(chain.n_entries, chain.row_start, chain.next_state, chain.probability, mass, later)
    return later


def step_error(chain: MDP) -> float:
    """The most that rounding, in the sums or in the chain's numbers, adds to the error of a `pushed` distribution."""
    return chain.epsilon * (int(np.bincount(chain.next_state).max()) / 2 + chain.longest_row + 4)


def imbalance(chain: MDP, source: Floats, mass: Floats) -> tuple[Floats, Floats]:
    """What flows into each state less what flows out, source + mass P - mass, and a bound on its rounding.

    What stays in a state is left out of both, so that the rounding is small beside what moves.
    """
    net, noise = source.copy(), abs(source)
    _balance(chain.n_entries, chain.every_row, chain.row_start, chain.next_state, chain.probability, mass, net, noise)
    return net, chain.epsilon * noise


def longest_wait(expect: Callable[[Floats], Floats], targets: Bools, most_steps: int, rounding: float) -> float:
    """At least the expected steps to a target from any state: k / q, if k steps get there with probability q.

    `expect` is v -> P v, with an error of at most `rounding` for a v from 0 to 1.
    """
    within, wait = np.zeros(len(targets)), inf
    for steps in range(1, most_steps + 1):
        within = np.where(targets, 1.0, expect(np.where(targets, 1.0, within)))
        least = float(within.min()) - steps * rounding
        previous, wait = wait, min(wait, steps / least if least > 0 else inf)
        if 0.8 * previous < wait < inf:
            break
    return wait


@Kernel
def _push(row_start: Ints, next_state: Ints, probability: Floats, mass: Floats, later: Floats) -> None:
    for state in range(len(mass)):
        own = mass[state]
        if own != 0:
            for entry in range(row_start[state], row_start[state + 1]):
                later[next_state[entry]] += own * probability[entry]


@Kernel
def _balance(
    rows: Ints, row_start: Ints, next_state: Ints, probability: Floats, mass: Floats, net: Floats, noise: Floats
) -> None:
    """`noise` is a running error bound (Higham, "Accuracy and Stability of Numerical Algorithms", section 3.3)."""
    for state in range(len(mass)):
        first, last = row_start[rows[state]], row_start[rows[state] + 1]
        out = 0.0 if first < last else mass[state]
        for entry in range(first, last):
            successor = next_state[entry]
            if successor != state:
                moved = mass[state] * probability[entry]
                out += moved
                net[successor] += moved
                noise[successor] += 4 * abs(moved) + abs(net[successor])
        net[state] -= out
        noise[state] += (4 + last - first) * abs(out) + abs(net[state])
