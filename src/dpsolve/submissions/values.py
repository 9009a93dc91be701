"""Reads values for every state: a number, an expression, a table, a mapping, or what `run` wrote."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dpsolve.errors import InputError
from dpsolve.io.located import HOLES, Node, Text, quoted
from dpsolve.io.tables.numerals import not_a_number
from dpsolve.kinds.states import PerState, state_name
from dpsolve.model.arrays import Bools, Floats
from dpsolve.model.policy import ANY_TIME, Tables, acting_states
from dpsolve.model.problem import Problem
from dpsolve.submissions.entries import Entries, Subject, read_entries
from dpsolve.submissions.given import as_text, context_of, open_given
from dpsolve.submissions.naming import to_numbers

_HEADINGS = ("values", "value", "bias", "v", "v*")


def read_values(problem: Any, given: Any, folder: Path) -> Floats:
    """V_0, with 0 in the states that a mapping leaves out; for LQR, the matrix P_0."""
    if problem.kind == "lqr":
        from dpsolve.submissions.gains import read_matrices

        matrices = read_matrices(problem, given, folder, "--init", "Pp")
        return matrices[min(matrices)]["P"]
    tables = read_tables(problem, given, folder, "--init", strict=True)
    return np.nan_to_num(tables[min(tables)], nan=0.0, posinf=np.inf, neginf=-np.inf)


def read_tables(problem: Problem, given: Any, folder: Path, option: str, strict: bool = False) -> Tables:
    """Values by time, with NaN where there is none. That is an error only if `strict`."""
    states, acting = problem.states, acting_states(problem)
    opened = open_given(given.values if hasattr(given, "error_bound") else given, folder, option)
    content = opened.content
    if isinstance(content, Text) or (isinstance(given, Node) and not opened.from_file):
        payoffs = PerState(content, context_of(problem, folder), [axis.name for axis in states.axes])
        return {ANY_TIME: np.array(payoffs.over(states, acting))}
    if isinstance(content, int | float | np.number):
        return {ANY_TIME: np.full(len(states), float(content))}
    needed = acting_states(problem, "jump")  # no run is ever there
    subject = Subject(problem, _HEADINGS, lambda cell: not np.isnan(to_numbers([cell], ";")[0]), needed)
    found = read_entries(opened, subject)
    tables = {t: _table(problem, entries.within(acting), needed) for t, entries in found.items()}
    for t, table in tables.items():
        if strict and not found[t].partial and (gaps := np.isnan(table) & needed).any():
            cause = f"there is no value for state {state_name(states, int(gaps.argmax()))}"
            raise InputError(cause, "Only walls and terminal states may be left blank.", opened.place)
    return tables


def _table(problem: Problem, entries: Entries, needed: Bools) -> Floats:
    entries.refuse_repeats(problem)
    numbers = to_numbers(entries.items, entries.separator)
    for index in np.flatnonzero(np.isnan(numbers) & needed[entries.state]).tolist():
        item, place = entries.items[index], entries.locate(index)
        if item is not None and str(item).strip().lower() not in HOLES:
            if isinstance(item, Mapping | list) or np.isnan(to_numbers([item], ";")[0]):
                where = f"in state {state_name(problem.states, int(entries.state[index]))}"
                raise InputError(f"{quoted(item, place)} is not a number, {where}", "", place)
            doubt = not_a_number(as_text(str(item), ""))
            raise InputError(doubt.cause, doubt.hint, place)
    table = np.full(len(problem.states), np.nan)
    table[entries.state] = numbers
    return table
