"""What stands in each cell of a grid: its map, its legend and its list of cells, put together."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from dpsolve.build.context import Context, is_file
from dpsolve.build.states import PerState, StateFinder
from dpsolve.model.arrays import Bools, Floats
from dpsolve.model.layout import Axis, States
from dpsolve.spec import files, limits
from dpsolve.spec.grid import CellSpec, GridSpec
from dpsolve.spec.located import NUMBER, Items, Text, refuse
from dpsolve.spec.map import BUILT_IN, Map, read_map, rows_of_file, rows_of_node

ROLES = ("wall", "terminal", "exit", "jump", "teleport")  # a cell has at most one
_BUILT_IN: dict[str, dict[str, Any]] = {".": {}, "_": {}, "#": {"wall": True}, "S": {"start": True}}

Properties = dict[str, Any]  # True for a flag, a float for an amount, a node for a destination


class Cells:
    """Cells that are alike share one set of properties, so that a large grid needs no work per cell."""

    def __init__(
        self, spec: GridSpec, context: Context, amounts: Iterable[PerState], n_pairs: int, n_outcomes: int
    ) -> None:
        self.context = context
        self.map = _map(spec, context)
        self.shape = _shape(spec, context, self.map, amounts)
        size = math.prod(self.shape)
        limits.check_model_size(size, size * n_pairs, size * n_outcomes, spec.error("size", "").place)
        self.box = States(tuple(Axis(name, np.arange(n)) for name, n in zip(("row", "col"), self.shape, strict=True)))
        self.sorts: list[Properties] = self._legend(spec, self.map) if self.map else [{}]
        self.sort = self.map.cells.flatten() if self.map else np.zeros(size, np.int32)  # a place in `sorts`, per cell
        self._apply(spec.cells)

    def having(self, key: str) -> Bools:
        return np.array([key in sort for sort in self.sorts])[self.sort]

    def numbers(self, key: str) -> Floats | None:
        """An amount for each cell, NaN where it is not given; None if it is given nowhere."""
        by_sort = np.array([sort.get(key, np.nan) for sort in self.sorts])
        return None if np.isnan(by_sort).all() else by_sort[self.sort]

    def _legend(self, spec: GridSpec, picture: Map) -> list[Properties]:
        known = dict(_BUILT_IN)
        for symbol, cell in spec.legend.items():
            if cell.at is not None:
                raise cell.error("at", "'at' belongs in 'cells'", "The map says where a symbol is.")
            known[symbol] = _over({}, self._properties(cell))
        sorts = [known.get(symbol) if symbol in known else _exit(symbol) for symbol in picture.symbols]
        unknown = [code for code, sort in enumerate(sorts) if sort is None][: limits.REPORTED_MISTAKES]
        refuse(_unknown(picture.written(int((picture.cells == code).argmax())), known) for code in unknown)
        return sorts  # type: ignore[return-value]

    def _apply(self, cells: list[CellSpec]) -> None:
        finder = StateFinder(self.box, self.context)
        for cell in cells:
            if cell.at is None:
                raise cell.error("at", "'at' is missing here", "Add 'at: [row, col]'.")
            position = finder.cell(cell.at)
            self.sorts.append(_over(self.sorts[self.sort[position]], self._properties(cell)))
            self.sort[position] = len(self.sorts) - 1

    def _properties(self, cell: CellSpec) -> Properties:
        given = {key: value for key, value in cell if value is not None and key != "at"}
        roles = [role for role in ROLES if given.get(role, False) is not False]
        if len(roles) > 1:
            raise cell.error(roles[1], f"a cell cannot be both '{roles[0]}' and '{roles[1]}'", "Keep one of the two.")
        return given | {key: self.context.number(given[key]) for key in ("step", "enter", "exit") if key in given}


def _over(old: Properties, new: Properties) -> Properties:
    """A new role takes the place of the old one, and `false` takes a flag away."""
    if any(new.get(role, False) is not False for role in ROLES):
        old = {key: value for key, value in old.items() if key not in ROLES}
    return {key: value for key, value in (old | new).items() if value is not False}


def _exit(symbol: str) -> Properties | None:
    number = symbol.replace("−", "-").replace("–", "-")
    return {"exit": float(number)} if NUMBER.fullmatch(number) else None


def _unknown(symbol: Text, known: Mapping[str, Properties]) -> Any:
    mend = f"Define it under 'legend', or use one of {' '.join(list(known)[:20])} or a number."
    if symbol in ("+", "-"):
        mend = "Each character is a cell here. Put spaces between the cells, or write each row as a list."
    return symbol.error(f"unknown symbol {symbol.shown} in the map", mend)


def _map(spec: GridSpec, context: Context) -> Map | None:
    node = spec.map
    if node is None:
        if spec.legend:
            raise spec.error("legend", "there is a legend, but no map", "Add a 'map', or use 'cells'.")
        return None
    if not is_file(node):
        return read_map(rows_of_node(node, {*BUILT_IN, *spec.legend}), node, " " in spec.legend)
    source = files.read_source(context.path(node), node.place)
    if context.path(node).suffix.lower() not in (".csv", ".tsv"):
        return read_map(rows_of_file(source), node, " " in spec.legend)
    from dpsolve.spec.table import read_cells

    return read_map(read_cells(source), node, False)


def _shape(spec: GridSpec, context: Context, picture: Map | None, amounts: Iterable[PerState]) -> tuple[int, ...]:
    drawn = picture.cells.shape if picture else None
    if spec.size is not None:
        sides = context.spelt_out(spec.size)
        if not isinstance(sides, Items) or len(sides) != 2:
            raise sides.error("'size' is written [rows, cols]")
        size = tuple(context.whole(side, 1, what="a side of the grid") for side in sides)
        if drawn and drawn != size:
            raise sides.error(
                f"'size' is {size[0]} x {size[1]}, but the map is {drawn[0]} x {drawn[1]}", "Leave it out."
            )
        return size
    tables = (np.shape(amount.constant) for amount in amounts)
    if shape := drawn or next((shape for shape in tables if len(shape) == 2 and all(shape)), None):
        return shape
    raise spec.error("kind", "the grid has no shape", "Add a 'map', 'size: [rows, cols]' or a table of amounts.")
