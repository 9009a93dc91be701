"""Reads the matrices of an LQR answer: a gain K with its offset k, or P with p."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dpsolve.errors import InputError, Place
from dpsolve.io.located import Node, Source, Text
from dpsolve.io.tables.table import Table, table_numbers
from dpsolve.kinds.context import describe_shape
from dpsolve.kinds.lqr.matrices import fitted
from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import Law, LQRProblem, LQRSolution
from dpsolve.model.policy import ANY_TIME, Matrices
from dpsolve.submissions.entries import stages_of, whole_times, within_horizon
from dpsolve.submissions.given import Given, as_text, context_of, open_given
from dpsolve.submissions.naming import to_numbers


def read_matrices(problem: LQRProblem, given: Any, folder: Path, option: str, names: str) -> Matrices:
    """By time and name. `names` is "Kk" or "Pp": the matrix, which must be there, and the vector, which may."""
    (n, m), main = problem.size, names[0]
    shapes = {"K": (m, n), "k": (m,), "P": (n, n), "p": (n,)}
    opened = open_given(_as_data(given), folder, option)
    found = within_horizon(_by_time(opened, main), problem.criterion.horizon, opened.place, at_horizon=main == "P")

    def matrix(name: str, written: Any) -> Floats:
        if isinstance(written, Node) and not opened.from_file:
            written = _computed(problem, written, folder)
        return _shaped(name, written, shapes[name], getattr(written, "place", opened.place))

    return {t: {name: matrix(name, parts[name]) for name in names if name in parts} for t, parts in found.items()}


def _as_data(given: Any) -> Any:
    if isinstance(given, LQRSolution):
        stages = [{"t": s.t} | s.value._asdict() | (s.law._asdict() if s.law else {}) for s in given.stages]
        return given.value._asdict() | given.law._asdict() | {"stages": stages}
    return given._asdict() if isinstance(given, Law) else given


def _by_time(given: Given, main: str) -> Mapping[int, Mapping[str, Any]]:
    content = given.content
    if isinstance(content, Source):
        return _from_table(Table(content), main)
    if isinstance(content, np.ndarray) and content.ndim == 3:
        return {t: {main: stage} for t, stage in enumerate(content)}
    if not isinstance(content, Mapping) or list(content) == ["diag"]:
        return {ANY_TIME: {main: content}}
    if staged := stages_of(content, main, given.place):
        return staged
    if main not in content:
        raise InputError(f"there is no {main} here", f"Write {main}: [[...], ...].", given.place)
    return {ANY_TIME: content}


def _from_table(table: Table, main: str) -> dict[int, dict[str, Any]]:
    """A plain matrix, or run's CSV, which has a row for each entry."""
    header = [cell.strip().lower() for cell in table.rows[0]] if table.rows else []
    if not {"name", "row", "col", "value"} <= set(header):
        return {ANY_TIME: {main: table_numbers(table)}}
    rows = [dict(zip(header, map(str.strip, row), strict=False)) for row in table.rows]
    at = [i for i, row in enumerate(rows) if row.get("name") in (main, main.lower()) and not row.get("iteration")]

    def whole(key: str) -> list[int]:
        return whole_times([rows[i].get(key) or 0 for i in at], lambda index: table.cell(at[index], 0).place).tolist()

    times = whole("t") if "t" in header else [ANY_TIME] * len(at)
    values = to_numbers([rows[i].get("value") for i in at], table.separator).tolist()
    found: dict[int, dict[str, Any]] = {}
    for t, row, _, i, value in sorted(zip(times, whole("row"), whole("col"), at, values, strict=True)):
        found.setdefault(t, {}).setdefault(rows[i]["name"], {}).setdefault(row, []).append(value)
    if not found or not all(main in parts for parts in found.values()):
        raise InputError(f"there is no {main} here", "", table.source.place(-1))
    return {t: {name: list(lines.values()) for name, lines in parts.items()} for t, parts in found.items()}


def _computed(problem: LQRProblem, node: Node, folder: Path) -> Any:
    """What was typed as an option or in the problem file, where formulas count. `1,2;3,4` is a matrix too."""
    context = context_of(problem, folder)
    if isinstance(node, Mapping) and "diag" in node:
        return np.diag(context.array(node.field("diag")).ravel())
    if isinstance(node, Text):
        rows = [row.replace(",", " ").split() for row in node.split(";")]
        if not np.isnan(to_numbers([cell for row in rows for cell in row])).any():
            return rows if sum(map(len, rows)) > 1 else node
        if node.lower() in ("uniform", "random"):
            raise node.error("an lqr problem has no uniform policy", "Give a gain K, such as '[[0.5, 1]]'.")
    return context.array(node)


def _shaped(name: str, written: Any, shape: tuple[int, ...], place: Place | None) -> Floats:
    cells = np.array(written, object)
    values = to_numbers(cells.ravel().tolist()).reshape(cells.shape)
    if not (values.size and np.isfinite(values).all()):
        raise InputError(f"{name} must be a table of finite numbers, with rows of equal length", "", place)
    if (full := fitted(values.squeeze()[None], shape)) is None:
        hint = "Is it transposed?" * (values.shape == shape[::-1])
        raise InputError(f"{name} must be {describe_shape(shape)}, not {describe_shape(values.shape)}", hint, place)
    return full[0] / 2 + full[0].T / 2 if name == "P" else full[0]


def read_gains(problem: LQRProblem, given: Any, folder: Path, strict: bool) -> Matrices:
    """If `strict`, gains by time must cover the horizon."""
    gains = read_matrices(problem, given, folder, "--policy", "Kk")
    if strict and ANY_TIME not in gains and len(gains) < (horizon := problem.criterion.horizon or 0):
        missing = next(t for t in range(horizon) if t not in gains)
        raise InputError(f"the policy says nothing about time {missing}", "Give it for every time.", Place("--policy"))
    return gains


def read_vector(problem: LQRProblem, given: Any, option: str) -> Floats:
    """A state. Where noise or an offset will move it, it may be left out for 0."""
    step, place = problem.stage(0), Place(option)
    if given is None and not (step.W.any() or step.c.any() or step.target.any()):
        raise InputError("no state is given, and the problem has no start", f"Add {option}, such as {option} 1,0.")
    if isinstance(given, str):
        given = _computed(problem, as_text(given.strip("()[] "), option), Path())
    return _shaped("the state", 0 if given is None else given, step.c.shape, place)
