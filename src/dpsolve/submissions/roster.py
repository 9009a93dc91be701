"""Reads a class list: a row for each student, with a name, the params of their variant, and their files."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dpsolve import limits
from dpsolve.errors import InputError, did_you_mean, warn
from dpsolve.io import files
from dpsolve.io.located import Text
from dpsolve.io.tables.columns import heading_key
from dpsolve.io.tables.numerals import is_number, not_a_number, parse_numbers
from dpsolve.io.tables.table import Table, find_separator

# As `heading_key` writes them. Of several that a roster has, the earliest here counts.
_SPELLINGS = {
    "name": "name studentname fullname student username login email id studentid",
    "values": "values valuesfile value valuefile",
    "policy": "policy policyfile policies",
    "gamma": "gamma discount",
    "horizon": "horizon",
}
_WAYS = {role: ways.split() for role, ways in _SPELLINGS.items()}
_ABOUT_THE_STUDENT = re.compile(r"(student|user|sis|sisuser)?(id|number|no)|matric\w*|group|section|year|marks?|grade|")
_PARTS = {"values": "no values were handed in", "policy": "no policy was handed in"}
_CRITERION = ("gamma", "horizon")


class Student(NamedTuple):
    name: Text
    params: Mapping[str, Any]  # each a number, or a text as --set takes it; a blank cell leaves its param out
    criterion: Mapping[str, float]  # gamma and horizon, where they are given
    parts: Mapping[str, Path | InputError]  # values and policy: a file, or the reason that there is none


def read_roster(path: Path, params: Collection[str]) -> list[Student]:
    """`params` are the names of the problem's. Files are named from the roster's folder."""

    def names_files(cell: str) -> bool:
        return any(heading_key(cell) in _WAYS[part] for part in _PARTS)

    def is_heading(cell: str) -> bool:
        return cell.strip() in params or any(heading_key(cell) in ways for ways in _WAYS.values())

    source = files.read_source(path, limit=limits.PROBLEM_FILE_BYTES)
    table = Table(source, find_separator(source.text, is_heading))
    rows = range(len(table.lines))
    top = next((row for row in rows if any(map(names_files, table.row(row))) and len(table.row(row)) > 1), None)
    if top is None or top == rows[-1]:
        cause = "the roster has no column 'values' or 'policy'" if top is None else "the roster lists no students"
        header = ",".join(["name", *list(params)[:1], *_PARTS])
        raise InputError(cause, f"Give a row for each student, under a header such as {header}.", source.place(0))
    columns = {
        table.cell(top, column): [table.cell(row, column) for row in rows[top + 1 :]]
        for column in _distinct_columns(table, top)
    }
    varied = {name: columns.pop(heading) for name in params if (heading := _heading_of(name, columns, params))}
    roles = {role: columns.pop(heading) for role, ways in _WAYS.items() if (heading := _first_of(ways, columns))}
    if "name" not in roles:
        raise table.cell(top, 0).error("the roster has no column 'name'", "Add one with each student's name.")
    _account_for(columns, params)
    settings = _settings(varied | {role: roles[role] for role in _CRITERION if role in roles}, varied, table.separator)
    return [
        Student(
            name,
            {param: settings[param][row] for param in varied if varied[param][row]},
            {role: settings[role][row] for role in _CRITERION if role in roles and roles[role][row]},
            {part: _file(roles[part][row], path.parent, part) for part in _PARTS if part in roles},
        )
        for row, name in enumerate(_names(roles["name"]))
    ]


def _distinct_columns(table: Table, top: int) -> list[int]:
    """Those with a heading. The headings must all differ."""
    header, seen = table.row(top), set()
    for column in table.used_columns(range(top, len(table.lines))):
        heading = table.cell(top, column)
        if heading in seen:
            raise heading.error(f"there are two columns {heading.shown}", "Keep one of the two.")
        if column >= len(header):
            raise heading.error(
                "some rows have more cells than the header", "Put a list or a name with commas in quotes."
            )
        seen |= {heading} - {""}
    return [column for column, heading in enumerate(header) if heading]


def _heading_of(param: str, columns: Collection[Text], params: Collection[str]) -> Text | None:
    """The param's own name, or else that in other letter case."""
    alike = (heading for heading in columns if heading.lower() == param.lower() and heading not in params)
    return Text(param) if param in columns else next(alike, None)


def _first_of(ways: list[str], columns: Collection[Text]) -> Text | None:
    return next((heading for way in ways for heading in columns if heading_key(heading) == way), None)


def _account_for(unused: Mapping[Text, list[Text]], params: Collection[str]) -> None:
    """A column of numbers may be a misspelt param, and the students would be marked on the wrong variant."""
    for heading, cells in unused.items():
        if (
            _ABOUT_THE_STUDENT.fullmatch(heading_key(heading))
            or heading_key(heading) in _WAYS["name"]
            or not any(cells)
        ):
            continue
        if all(is_number(cell) or cell.startswith("[") for cell in cells if cell):
            hint = did_you_mean(heading, [*params, *_CRITERION])
            raise heading.error(f"the column {heading.shown} has numbers, but names no param of the problem", hint)
        warn(f"not used: the column {heading.shown}", heading.place)


def _settings(columns: Mapping[str, list[Text]], params: Collection[str], separator: str) -> dict[str, list[Any]]:
    """The numbers of all the columns are read together, since a file has one decimal mark."""
    cells = [cell for column in columns.values() for cell in column]
    numbers = iter(parse_numbers(cells, separator).tolist() if cells else ())

    def setting(name: str, cell: Text, number: float) -> Any:
        if np.isnan(number) and cell and (is_number(cell) or name not in params):
            raise not_a_number(cell)
        return str(cell) if np.isnan(number) else number

    return {name: [setting(name, cell, next(numbers)) for cell in column] for name, column in columns.items()}


def _names(cells: list[Text]) -> list[Text]:
    for cell in cells:
        if not cell:
            raise cell.error("this student has no name", "Write one, or delete the row.")
    return cells


def _file(cell: Text, folder: Path, part: str) -> Path | InputError:
    return folder / cell if cell else InputError(_PARTS[part])
