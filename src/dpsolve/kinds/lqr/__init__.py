"""kind: lqr, from a file or from arrays. Both are read into `Written` matrices and assembled alike."""

import math
from collections.abc import Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from dpsolve.errors import InputError, Place, did_you_mean
from dpsolve.io.located import Fields
from dpsolve.kinds.context import Context, is_file
from dpsolve.kinds.lqr.assembly import Timing, assemble
from dpsolve.kinds.lqr.matrices import AXES, ONCE, Written, check_stages, find_size, times_used
from dpsolve.kinds.lqr.reading import MatrixOfTime, read_matrix, uses_time, with_commas
from dpsolve.model.arrays import Floats
from dpsolve.model.criterion import Criterion
from dpsolve.model.lqr import LQRProblem
lazy from dpsolve.kinds.lqr.plant import linearise, state_by_name
lazy from dpsolve.kinds.lqr.spec import LQRSpec


def build(spec: LQRSpec, context: Context) -> LQRProblem:
    _check_keys(spec)
    written = {name: getattr(spec, name) for name in AXES} | ({} if spec.Qf is None else {"P0": spec.Qf})
    nodes = {name: with_commas(node) for name, node in written.items() if node is not None}
    horizon, timing = context.criterion.horizon, _timing(spec, context)
    if horizon is None and "P0" in nodes and ({"t", "T"} - context.params.keys()) & context.names(nodes["P0"]):
        del nodes["P0"]  # there is no end at which to pay it
    for name in nodes.keys() & {"C", "V"}:
        if uses_time(nodes[name], context):
            raise nodes[name].error(f"{name} cannot change with time", "The Kalman filter is the steady-state one.")
    plant, given = None, {}
    if spec.dynamics is not None:
        plant = linearise(spec, context, is_derivative=bool(spec.continuous))
        given = {"A": [Written(plant.A[None])], "B": [Written(plant.B[None])]}
        for name in ("start", "target"):
            if isinstance(node := nodes.get(name), Fields) and not is_file(node) and "stages" not in node:
                nodes[name] = state_by_name(node, plant)
    given |= {name: read_matrix(name, node, context, timing.continuous) for name, node in nodes.items()}
    formulas = {}
    if timing.continuous and horizon is not None:
        changing = (name for name, node in nodes.items() if name not in ONCE and uses_time(node, context))
        formulas = {name: MatrixOfTime(nodes[name], context) for name in changing}
    return assemble(given, context.criterion, spec.stabilize, timing, plant, formulas)


def from_matrices(
    matrices: Mapping[str, Any],
    criterion: Criterion,
    stabilize: bool = False,
    dt: float | None = None,
    continuous: bool = False,
) -> LQRProblem:
    """An array with one more axis than its matrix or vector holds one per time."""
    if continuous not in (True, False):
        raise InputError(f"continuous must be True or False, not {continuous!r}", "To sample the system, give dt.")
    timing = Timing(continuous and dt is None, None if dt is None else _sample_time(dt, None))
    given: dict[str, list[Written]] = {}
    for key, value in matrices.items():
        name = "P0" if key == "Qf" and "P0" not in matrices else key
        if name not in AXES:
            known = [*AXES, "gamma", "horizon", "dt", "continuous"]
            hint = "Write it in a problem file." if key in ("dynamics", "about") else did_you_mean(key, known)
            raise InputError(f"dpsolve.lqr has no '{key}'", hint)
        if value is None and name not in "ABQR":
            continue
        values = _real_array(name, value)
        is_vector = len(AXES[name]) == 1 and not timing.continuous
        if values.ndim == 3 and timing.continuous:
            raise InputError(f"{name} has stages, but continuous time has none", "Write formulas of t in a file.")
        length = getattr(find_size(given), AXES[name]) if is_vector else None
        if values.ndim == 3 or (length and values.shape == (times_used(name, criterion), length)):
            check_stages(name, len(values), criterion, None)
        else:
            values = values[None]
        given[name] = [Written(values)]
    return assemble(given, criterion, bool(stabilize), timing)


def _check_keys(spec: LQRSpec) -> None:
    if spec.P0 is not None and spec.Qf is not None:
        raise spec.error("Qf", "'Qf' is another name for 'P0'", "Keep one of the two.")
    if spec.dynamics is not None:
        for key in ("A", "B", "c"):
            if getattr(spec, key) is not None:
                raise spec.error(key, f"'dynamics' takes the place of '{key}'", "Keep one of the two.")
    elif spec.about is not None:
        raise spec.error("about", "'about' is the operating point of 'dynamics', which is missing", "Add 'dynamics'.")
    else:
        for key in "AB":
            if getattr(spec, key) is None:
                raise spec.error(key, f"'{key}' is missing here", f"Add '{key}: ...', or 'dynamics' and 'about'.")


def _timing(spec: LQRSpec, context: Context) -> Timing:
    if isinstance(spec.continuous, bool):
        return Timing(spec.continuous)
    dt = spec.continuous.dt
    return Timing(False, _sample_time(context.number(dt), dt.place), dt.place)


def _sample_time(dt: Any, place: Place | None) -> float:
    if not (isinstance(dt, Real) and 0 < float(dt) < math.inf):
        raise InputError(f"dt must be a number above 0, not {dt!r}", "", place)
    return float(dt)


def _real_array(name: str, value: Any) -> Floats:
    with suppress(TypeError, ValueError):
        values = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
        if values.dtype.kind in "biufO" and value is not None:
            return values.astype(float)
    hint = "Write it as a list of rows: [[1, 0.1], [0, 1]]." if isinstance(value, str) else ""
    raise InputError(f"{name} must be a real number or an array of them, with rows of equal length", hint)
