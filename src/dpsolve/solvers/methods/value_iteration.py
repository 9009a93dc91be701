"""Value iteration, and its form for the average criterion (Puterman, Markov Decision Processes, 6.3 and 8.5)."""

from dpsolve.model.arrays import Floats
from dpsolve.model.options import Method
from dpsolve.operators.base import BellmanOperator
from dpsolve.solvers.iterates import Iterate, Iterates


def value_iteration(operator: BellmanOperator, values: Floats) -> Iterates:
    """Yields V_0, V_1, ..., where V_(k+1) = T V_k."""
    while True:
        yield Iterate(Method.VALUE_ITERATION, values)
        values = operator.backup(values).values


def relative_value_iteration(operator: BellmanOperator, values: Floats, damped: bool = False) -> Iterates:
    """White's method: yields values relative to the first state's, each with TV - V as its estimate of the gain.

    Damping by a half is the aperiodicity transformation, which lets a periodic model converge.
    """
    while True:
        gain = operator.backup(values).values - values
        yield Iterate(Method.VALUE_ITERATION, values, gain=gain)
        values = values + (gain / 2 if damped else gain)
        values = values - values[0]
