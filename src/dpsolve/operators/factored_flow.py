"""The transposed product of a factored policy operator: where a distribution goes in one step.

An expectation passes values through the steps from the last to the first. Probability flows through the transposed
steps from the first to the last, over the same slices and in as little memory.
"""

import numpy as np

from dpsolve.jit import Kernel
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.factored import Step
from dpsolve.operators.factored import FactoredPolicy


def pushed(policy: FactoredPolicy, mass: Floats) -> Floats:
    """mass P, for the hidden sink too."""
    whole = policy.whole
    form, (states, _, first_index, length, depth, by_rows) = whole.form, whole.slices
    arrivals = np.zeros(len(form.cells))
    shared = np.zeros(_source_size(form.steps[max(depth - 1, 0)], 1) if by_rows or not depth else 0)

    for number, slices in policy.runs:
        first, last = (int(first_index[number]), int(first_index[number + slices])) if depth else (0, 1)
        array = np.empty(0)
        for at, step in enumerate(form.steps[: max(depth, 1)]):
            count, is_shared = len(step.reward), not depth or (by_rows and at == depth - 1)
            source = shared if is_shared else np.zeros(_source_size(step, last - first))
            if at == 0:
                own = whole.places(number, slices)
                work = _work(step, own.stop - own.start)
                _leave(work, own.start, own.stop, states, policy.row, policy.start, step, mass, source)
            else:
                rows = (first * count // length, last * count // length) if is_shared else (0, count)
                _spread(_work(step, len(array)), *rows, 1 if is_shared else last - first, step, array, source)
            array = source
        if depth and not by_rows:
            arrivals.reshape(length, -1)[first:last] += array.reshape(last - first, -1)
    if len(shared):
        arrivals = shared
        for step in form.steps[max(depth, 1) :]:
            array, arrivals = arrivals, np.zeros(_source_size(step, 1))
            _spread(_work(step, len(array)), 0, len(step.reward), 1, step, array, arrivals)

    later = np.bincount(form.cells, arrivals, len(mass) + 1)[: len(mass)] + mass * whole.model.idle
    if whole.model.has_sink:  # the outcomes that end a run are left out of the steps
        later[-1] += mass.sum() - later.sum()
    return later


def _source_size(step: Step, copies: int) -> int:
    return copies * step.before * step.width * step.after


def _work(step: Step, numbers: int) -> int:
    return numbers * (len(step.column) // len(step.reward) + 1)


@Kernel
def _leave(
    first: int, last: int, states: Ints, row: Ints, start: Ints, step: Step, mass: Floats, source: Floats
) -> None:
    """Sends each state's mass along its own row of the first step."""
    row_start, column, probability, _, _, _, after = step
    for place in range(first, last):
        own, write = mass[states[place]], 0 + start[place]
        if own != 0:
            for entry in range(row_start[row[place]], row_start[row[place] + 1]):
                source[write + column[entry] * after] += own * probability[entry]


@Kernel
def _spread(start: int, stop: int, copies: int, step: Step, target: Floats, source: Floats) -> None:
    """Adds the transpose of some rows of a step, applied to each of several arrays laid end to end."""
    row_start, column, probability, _, before, width, after = step
    for copy in range(copies):
        for row in range(start, stop):
            for outer in range(before):
                read = target[((copy * (stop - start) + row - start) * before + outer) * after :]
                for entry in range(row_start[row], row_start[row + 1]):
                    out, p = source[((copy * before + outer) * width + column[entry]) * after :], probability[entry]
                    for j in range(after):
                        out[j] += p * read[j]
