"""Value iteration, V <- TV, and its form for the average criterion."""

from dpsolve.model.arrays import Floats
from dpsolve.operators.sparse import SparseOperator
from dpsolve.solvers.steps import Step, Steps


def value_iteration(bellman: SparseOperator, values: Floats) -> Steps:
    while True:
        yield Step("vi", values)
        values = bellman(values).values


def relative_value_iteration(bellman: SparseOperator, values: Floats, damping: float = 1.0) -> Steps:
    """Subtracts the first state's value after each sweep. Damping below 1 lets a periodic model settle."""
    while True:
        gain = bellman(values).values - values
        yield Step("vi", values, gain=gain)
        values = values + damping * gain
        values = values - values[0]
