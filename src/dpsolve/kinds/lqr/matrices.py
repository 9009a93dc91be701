"""Gives the matrices of an LQR problem their full shapes, and checks them. The first axis is always time."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dpsolve import limits
from dpsolve.errors import InputError, Place
from dpsolve.model.arrays import Floats
from dpsolve.model.criterion import Criterion
from dpsolve.model.lqr import is_semidefinite, is_zero
from dpsolve.model.semidefinite import SINGLE_PRECISION, rounding_hint, without_rounding_error

# The axes of each: n counts the states, m the inputs and p the measurements.
AXES = {"A": "nn", "B": "nm", "Q": "nn", "R": "mm", "N": "nm", "q": "n", "r": "m", "c": "n", "W": "nn"}
AXES |= {"target": "n", "P0": "nn", "start": "n", "C": "pn", "V": "pp"}
ONCE = ("P0", "start", "C", "V")  # these do not change with time
SYMMETRIC = ("Q", "R", "W", "P0", "V")


class Written(NamedTuple):
    """A matrix as it was given, for one time or for several in a row."""

    values: Floats
    place: Place | None = None


class Size(NamedTuple):
    n: int
    m: int
    p: int
    reason: str  # where the two come from


def find_size(given: Mapping[str, Sequence[Written]]) -> Size:
    """From the first matrix that is more than a number. A number for B makes as many inputs as states."""
    shapes = {name: piece.values.shape[1:] for name in given for piece in given[name][::-1] if piece.values.ndim > 1}
    first_axes = "n" if "B" in shapes else "nm"
    sized = [name for name in AXES if name in shapes and (AXES[name][0] in first_axes or name == "C")]
    source = sized[0] if sized else "A"
    shape = shapes.get(source, (1,))
    n = max(shape) if len(AXES[source]) == 1 else shape[-1 if source == "C" else 0]
    m = (*shapes["B"], 1)[1] if "B" in shapes else n
    reason = f"The number of states is {n} (from {source}), and of inputs {m} (from B)."
    if "C" not in given:
        return Size(n, m, 0, reason)
    rows = shapes.get("C", (n, n))
    p = rows[0] if len(rows) > 1 or n == 1 else 1  # a flat list is one row
    return Size(n, m, p, f"{reason} That of measurements is {p} (from C).")


def in_full(name: str, written: Written, size: Size) -> Floats:
    values, place = written
    shape, found = tuple(getattr(size, axis) for axis in AXES[name]), values.shape[1:]
    if not values.size:
        raise InputError(f"{name} is empty", "Give it at least one number.", place)
    if np.count_nonzero(np.isfinite(values)) < values.size:
        raise InputError(f"{name} must hold finite numbers, not {values[~np.isfinite(values)][0]}", "", place)
    if (full := fitted(values, shape)) is None:
        raise _wrong_shape(name, shape, found, size, place)
    return _symmetric(name, full, place) if name in SYMMETRIC else full


def fitted(values: Floats, shape: tuple[int, ...]) -> Floats | None:
    """A number fills a vector or a diagonal, and a flat list is one row or column. None for any other shape."""
    found = values.shape[1:]
    if found == shape:
        return values
    if not found and (len(shape) == 1 or shape[0] == shape[1] or not values.any()):
        return np.multiply.outer(values, np.ones(shape) if len(shape) == 1 else np.eye(shape[0], shape[1]))
    is_flat = len(found) + len(shape) == 3 and [side for side in found if side > 1] == [s for s in shape if s > 1]
    return values.reshape(len(values), *shape) if is_flat else None


def sampled(A: Floats, B: Floats, dt: float) -> tuple[Floats, Floats]:
    """With u held between samples, exp([[A, B], [0, 0]] dt) = [[A', B'], [0, I]].

    The series is that of exp - I, halved and then squared back, which loses nothing of a short step.
    """
    n, m = B.shape[1:]
    rates = np.zeros((max(len(A), len(B)), n + m, n + m))
    rates[:, :n, :n], rates[:, :n, n:] = A * dt, B * dt
    halvings = max(0, int(np.frexp(abs(rates[:, :n, :n]).sum(axis=2).max())[1]) + 1)
    change = term = rates = np.ldexp(rates, -halvings)
    for order in range(2, 18):
        term = term @ rates / order
        change = change + term
    for _ in range(halvings):
        change = 2 * change + change @ change
    return np.eye(n) + change[:, :n, :n], change[:, :n, n:]


def _wrong_shape(
    name: str, shape: tuple[int, ...], found: tuple[int, ...], size: Size, place: Place | None
) -> InputError:
    def words(sides: tuple[int, ...]) -> str:
        return " x ".join(map(str, sides)) if len(sides) > 1 else f"a list of {sides[0]}" if sides else "one number"

    hint = size.reason
    if len(shape) == 2 and found == shape[::-1]:
        hint += " Is it transposed?"
    elif len(shape) == 2 and found == shape[:1] == shape[1:]:
        hint = "Write it row by row, as [[..], [..]], or write {diag: [..]} for a diagonal."
    elif name == "B" and found[1:] == shape[:1]:
        return InputError(
            f"B must have {size.n} rows, one per state, but it is {words(found)}", "Is it transposed?", place
        )
    elif name == "C":
        cause = f"C must have {size.n} columns, one per state, but it is {words(found)}"
        return InputError(cause, "Give it a row for each measurement.", place)
    elif name == "A" and len(found) == 2:
        return InputError(f"A must be square, but it is {words(found)}", "Give it a row and a column per state.", place)
    return InputError(f"{name} must be {words(shape)}, but it is {words(found)}", hint, place)


def _symmetric(name: str, values: Floats, place: Place | None) -> Floats:
    if not is_zero(values != values.mT):
        skew = abs(values / 2 - values.mT / 2) - SINGLE_PRECISION * abs(values).max(axis=(1, 2), keepdims=True)
        if skew.max() > 0:
            t, i, j = np.unravel_index(skew.argmax(), skew.shape)
            pair = " and ".join(f"row {a + 1}, column {b + 1} is {values[t, a, b]:.12g}" for a, b in ((i, j), (j, i)))
            raise InputError(f"{name} must be symmetric, but {pair}", "Write their mean in both places.", place)
        values = values / 2 + values.mT / 2
    if name not in ("W", "V"):
        return values
    covariances = [without_rounding_error(matrix) for matrix in values]
    for matrix in covariances:
        if not is_semidefinite(matrix):
            lowest = np.linalg.eigvalsh(matrix)[0]
            cause = f"{name} is a covariance, so it cannot have a negative eigenvalue ({lowest:.4g})"
            raise InputError(cause, rounding_hint(matrix) or "Put the variances on its diagonal.", place)
    return np.array(covariances)


def times_used(name: str, criterion: Criterion) -> int | None:
    """The times at which a matrix is used."""
    return None if criterion.horizon is None or name in ONCE else criterion.horizon + (name == "target")


def check_stages(name: str, found: int, criterion: Criterion, place: Place | None) -> None:
    if name in ONCE:
        raise InputError(f"{name} belongs to one time, so it has no stages", "", place)
    if (count := times_used(name, criterion)) is None:
        raise InputError(f"{name} has stages, but the problem has no horizon", "Add a horizon.", place)
    if found != count or not found:
        last = "the horizon" if name == "target" else "the last decision"
        hint = f"Give one for each time from 0 to {count - 1}, {last}."
        raise InputError(f"{name} must have {count:,} stages, but it has {found:,}", hint, place)


def check_length(times: int, entries: int, place: Place | None) -> None:
    if times * entries > limits.STATES:
        cause = f"this is too large: over the horizon it makes {times * entries:,} numbers"
        raise InputError(f"{cause}, and the limit is {limits.STATES:,}", "Shorten the horizon.", place)
