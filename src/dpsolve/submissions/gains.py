"""Reads the matrices of an LQR answer: a gain K with its offset k, or P with p."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dpsolve.errors import InputError, Place, did_you_mean, warn
from dpsolve.io.located import Node, Source, Text
from dpsolve.io.tables.matrix import read_matrix
from dpsolve.io.tables.table import Table
from dpsolve.kinds.context import describe_shape
from dpsolve.kinds.labels import to_numbers
from dpsolve.kinds.lqr.matrices import fitted
from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import Controller, Feedback, LQRProblem, LQRSolution
from dpsolve.model.policy import ANY_TIME, Answer, Numbers
from dpsolve.submissions.data import stages_of
from dpsolve.submissions.entries import as_numbers, whole_times, within_horizon
from dpsolve.submissions.given import Given, as_text, context_of, method_of, open_given
from dpsolve.submissions.markup import LONGEST_MARKUP, without_markup
from dpsolve.submissions.sections import split_sections

RECORDED_STAGES = 25  # in continuous time, about how many `run` writes

Written = Mapping[int, Any]  # by time or by iteration: matrices by name, as they were written


def read_matrices(problem: LQRProblem, given: Any, option: str, names: str, is_submitted: bool = False) -> Answer:
    """By time and name. `names` is "Kk" or "Pp": the matrix, which must be there, and the vector, which may."""
    (n, m), main, horizon = problem.size, names[0], problem.criterion.horizon
    shapes = {"K": (m, n), "k": (m,), "P": (n, n), "p": (n,)}
    times = 1 if horizon is None else RECORDED_STAGES if problem.continuous else horizon + 1
    opened = open_given(_as_data(given), option, (n + m) ** 2 * times if is_submitted else None)
    if problem.continuous and isinstance(opened.data, Mapping) and opened.data.get("stages"):
        if option == "--policy" and not is_submitted:
            raise _has_stages(opened.place)
        warn(f"in continuous time only the {main} of time 0 is used, not the stages", opened.place)
        opened = opened._replace(data={key: part for key, part in opened.data.items() if key != "stages"})

    def matrices(parts: Mapping[str, Any]) -> dict[str, Numbers]:
        found = {}
        for name in filter(parts.__contains__, names):
            written = parts[name]
            if isinstance(written, Node) and not opened.from_file:
                written = _computed(problem, written)
            found[name] = _shaped(name, written, shapes[name], getattr(written, "place", opened.place))
        return found

    errors = [opened.syntax_error] if opened.syntax_error else []
    for read in _readings(opened, names):
        try:
            by_time, iterations = read()
            if problem.continuous and ANY_TIME not in by_time:
                raise _has_stages(opened.place)
            by_time = within_horizon(by_time, horizon, opened.place, at_horizon=main == "P")
            steps = {k: step and matrices({main: step[main]}) for k, step in iterations.items() if main == "P"}
            method = method_of(opened) if steps else None
            return Answer({t: matrices(parts) for t, parts in by_time.items()}, {}, steps, method)
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _has_stages(place: Place | None) -> InputError:
    cause = "in continuous time, matrices at a few times do not say what holds between them"
    return InputError(cause, "Give one matrix for all times.", place)


def _as_data(given: Any) -> Any:
    if isinstance(given, LQRSolution):
        stages = [{"t": s.t} | s.value._asdict() | (s.feedback._asdict() if s.feedback else {}) for s in given.stages]
        return given.value._asdict() | given.feedback._asdict() | {"stages": stages}
    return given._asdict() if isinstance(given, Feedback) else given


def _readings(given: Given, names: str) -> Iterator[Callable[[], tuple[Written, Written]]]:
    """Each gives the matrices by time, and by iteration."""
    if given.data is not None or given.text is None:
        yield partial(_from_data, given, names[0])
    if given.text is not None:
        yield partial(_from_text, given.text, names)
    if given.text is not None and len(given.text.text) <= LONGEST_MARKUP:
        yield lambda: _from_text(without_markup(given.text), names)  # type: ignore[arg-type]


def _from_data(given: Given, main: str) -> tuple[Written, Written]:
    data = given.data
    if isinstance(data, np.ndarray) and data.ndim == 3:
        return {t: {main: stage} for t, stage in enumerate(data)}, {}
    if not isinstance(data, Mapping) or list(data) == ["diag"]:
        return {ANY_TIME: {main: data}}, {}
    staged = stages_of(data, main, given.place)
    if main not in data and not staged:
        raise InputError(f"there is no {main} here", f"Write {main}: [[...], ...].", given.place)
    return staged or {ANY_TIME: data}, stages_of(data, main, given.place, among="trace")


def _from_text(source: Source, names: str) -> tuple[Written, Written]:
    """The matrices under their names as captions, run's CSV, or one plain matrix."""
    sections = split_sections(source)
    captioned = {name: section for section in sections for name in section.parts if name in set(names)}
    if names[0] in captioned:
        parts = {name: _cells(Table(_first_rows(section.source))) for name, section in captioned.items()}
        return {ANY_TIME: parts}, {section.k: None for section in sections if section.k is not None}
    table = Table(source)
    if table.lines and {"name", "row", "col", "value"} <= set(map(str.lower, table.row(0))):
        return _from_entries(table, names[0])
    return {ANY_TIME: {names[0]: _cells(table)}}, {}


def _cells(table: Table) -> Any:
    """The numbers of a table; as text, which shows their rounding, where that reads the same."""
    matrix = read_matrix(table)
    numbers, cells = matrix.numbers(), table.cells[np.ix_(matrix.rows, matrix.columns)]
    return cells if np.array_equal(to_numbers(cells.ravel().tolist()), numbers.ravel()) else numbers


def _first_rows(source: Source) -> Source:
    """Up to the first empty line below them."""
    rows = re.match(r"\s*(?:.*\S.*\n?)*", source.text)
    return replace(source, text=rows[0] if rows else "")


def _from_entries(table: Table, main: str) -> tuple[Written, Written]:
    """From run's CSV, which has a row for each entry of each matrix."""
    header = list(map(str.lower, table.row(0)))
    rows = [dict(zip(header, table.row(index), strict=False)) for index in range(len(table.lines))]
    at = [index for index, row in enumerate(rows) if row.get("name") in (main, main.lower())]

    def whole(key: str) -> list[int]:
        return whole_times([rows[i].get(key) or 0 for i in at], lambda index: table.cell(at[index], 0).place).tolist()

    times = whole("t") if "t" in header else [ANY_TIME] * len(at)
    values = to_numbers([rows[i].get("value") for i in at], table.separator).tolist()
    by_time: dict[int, Any] = {}
    iterations: dict[int, Any] = {}
    entries = zip(whole("row"), whole("col"), times, whole("iteration"), at, values, strict=True)
    for row, _, t, k, i, value in sorted(entries):
        parts = iterations.setdefault(k, {}) if rows[i].get("iteration") else by_time.setdefault(t, {})
        parts.setdefault(rows[i]["name"], {}).setdefault(row, []).append(value)
    for parts in (*by_time.values(), *iterations.values()):
        parts.update({name: list(lines.values()) for name, lines in parts.items()})
    if not by_time or not all(main in parts for parts in by_time.values()):
        raise InputError(f"there is no {main} here", "", table.source.place(-1))
    return by_time, {k: parts for k, parts in iterations.items() if main in parts}


def _computed(problem: LQRProblem, node: Node) -> Any:
    """What was typed as an option or in the problem file, where formulas count. `1,2;3,4` is a matrix too."""
    context = context_of(problem)
    if isinstance(node, Mapping) and "diag" in node:
        return np.diag(context.array(node.field("diag")).ravel())
    if isinstance(node, Text):
        rows = [row.replace(",", " ").split() for row in node.split(";")]
        if not np.isnan(to_numbers([cell for row in rows for cell in row])).any():
            return rows if sum(map(len, rows)) > 1 else node
        if node.lower() in ("uniform", "random"):
            raise node.error("an lqr problem has no uniform policy", "Give a gain K, such as '[[0.5, 1]]'.")
    return context.array(node)


def _shaped(name: str, written: Any, shape: tuple[int, ...], place: Place | None) -> Numbers:
    cells = np.array(written, object)
    values, _, units = as_numbers(cells.ravel().tolist(), ",", np.arange(cells.size), cells.size)
    values = values.reshape(cells.shape)
    if not (values.size and np.isfinite(values).all()):
        raise InputError(f"{name} must be a table of finite numbers, with rows of equal length", "", place)
    if (full := fitted(values.squeeze()[None], shape)) is None:
        hint = "Is it transposed?" if values.shape == shape[::-1] else ""
        raise InputError(f"{name} must be {describe_shape(shape)}, not {describe_shape(values.shape)}", hint, place)
    return Numbers(full[0] / 2 + full[0].T / 2 if name == "P" else full[0], units=float(np.min(units)))


def read_gains(problem: LQRProblem, given: Any) -> Controller:
    """A policy to follow, so gains by time must cover the horizon. A K alone acts about the operating point."""
    if isinstance(given, LQRSolution) and given.schedule and problem.continuous:
        if (given.problem.size, given.problem.criterion.horizon) != (problem.size, problem.criterion.horizon):
            raise InputError("this solution is of a problem with another size or horizon", "", Place("--policy"))
        return given.schedule
    gains, horizon = read_matrices(problem, given, "--policy", "Kk").values, problem.criterion.horizon or 0
    if ANY_TIME not in gains and len(gains) < horizon:
        missing = next(t for t in range(horizon) if t not in gains)
        raise InputError(f"the policy says nothing about time {missing}", "Give it for every time.", Place("--policy"))
    by_time = {
        t: Feedback(parts["K"].values, parts["k"].values) if "k" in parts else problem.with_gain(parts["K"].values)
        for t, parts in gains.items()
    }
    return by_time.get(ANY_TIME) or (lambda t: by_time[int(t)])


def read_vector(problem: LQRProblem, given: Any, option: str) -> Floats:
    """A state. Where noise or an offset will move it, it may be left out for the operating point."""
    x0, u0 = problem.operating_point
    if given is None:
        step = problem.stage(0).about(x0, u0)
        if step.W.any() or step.c.any() or step.target.any() or problem.sensor:
            return x0
        raise InputError("no state is given, and the problem has no start", f"Add {option}, such as {option} 1,0.")
    if problem.plant and isinstance(given, str) and "=" in given:
        pairs = (piece.partition("=") for piece in given.split(","))
        given = {name.strip(): context_of(problem).number(as_text(value, option)) for name, _, value in pairs}
    if problem.plant and isinstance(given, Mapping):
        for name in given.keys() - problem.state_names:
            raise InputError(f"there is no state '{name}'", did_you_mean(name, problem.state_names), Place(option))
        given = [given.get(name, rest) for name, rest in zip(problem.state_names, x0, strict=True)]
    if isinstance(given, str):
        given = _computed(problem, as_text(given.strip("()[] "), option))
    return _shaped("the state", given, x0.shape, Place(option)).values
