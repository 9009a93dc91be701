"""What stands in each cell of a grid: its map, its legend and its list of cells, put together."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from dpsolve import arithmetic, limits
from dpsolve.errors import InputError
from dpsolve.io.located import Items, Node, Text, refuse
from dpsolve.kinds.context import Context
from dpsolve.kinds.grid.dynamics import RESTART
from dpsolve.kinds.grid.map import Map, read_map
from dpsolve.kinds.grid.spec import CellSpec, GridSpec
from dpsolve.kinds.payoffs import PerState
from dpsolve.kinds.start import read_start
from dpsolve.kinds.states import StateFinder
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.problem import Start
from dpsolve.model.spaces import Axis, States

ROLES = ("wall", "terminal", "exit", "jump", "teleport")  # a cell has at most one
_BUILT_IN: dict[str, dict[str, Any]] = {".": {}, "_": {}, "#": {"wall": True}, "S": {"start": True}}

Properties = dict[str, Any]  # True for a flag; a payoff or a destination as it was written


class Cells:
    """Cells that are alike share one set of properties, so that a large grid needs no work per cell."""

    def __init__(
        self, spec: GridSpec, context: Context, payoffs: Mapping[str, PerState], n_pairs: int, n_outcomes: int
    ) -> None:
        self.context = context
        drawing = _map(spec)
        rows, cols = _shape(spec, context, drawing, payoffs)
        size = rows * cols
        limits.check_model_size(size, size * n_pairs, size * n_outcomes, spec.error("size", "").place)
        self.states = States((Axis("row", np.arange(rows)), Axis("col", np.arange(cols))))
        self.kinds: list[Properties] = self._legend(spec, drawing) if drawing else [{}]
        self.kind_of = drawing.cells.flatten() if drawing else np.zeros(size, np.int32)  # per state, a place in `kinds`
        self._apply(spec.cells)
        if (walls := self.having("wall")).all():
            raise spec.error("map", "every cell is a wall")
        if walls.any():
            self.states, self.kind_of = (
                States(self.states.axes, np.flatnonzero(~walls).astype(np.int32)),
                self.kind_of[~walls],
            )
        self.start = self._start(spec)

    def having(self, key: str) -> Bools:
        """For each state, whether its cell has this property."""
        has = np.array([key in kind for kind in self.kinds])
        return has.take(self.kind_of) if has.any() else np.zeros(len(self.kind_of), bool)

    def overlay(self, payoffs: Floats | float, key: str) -> Floats:
        """The payoffs by state, with a cell's own payoff for `key` in place wherever it has one."""
        own = [kind.get(key) for kind in self.kinds]
        if all(text is None for text in own):
            return np.broadcast_to(payoffs, len(self.kind_of))
        formulas = {
            text: PerState(text, self.context, ("row", "col")) for text in dict.fromkeys(own) if text is not None
        }
        fixed = {text: self.context.number(text) for text, each in formulas.items() if not each.is_formula}
        payoffs = np.where(self.having(key), np.array([fixed.get(text, np.nan) for text in own])[self.kind_of], payoffs)
        for text in formulas.keys() - fixed.keys():
            here = np.array([other == text for other in own])[self.kind_of]
            payoffs[here] = formulas[text].over(self.states, here)[here]
        return payoffs

    def terminal_steps(self) -> Iterator[tuple[Text, Bools]]:
        """Each `step` that the legend or `cells` gives to terminal cells, and the states that have it."""
        for code, kind in enumerate(self.kinds):
            if "terminal" in kind and "step" in kind:
                yield kind["step"], self.kind_of == code

    def destinations(self, role: str) -> Ints:
        """Per state: where its jump or teleport lands, which may be RESTART; or else itself."""
        finder = StateFinder(self.states, self.context)
        lands = np.array(
            [self._destination(kind[role], finder) if role in kind else 0 for kind in self.kinds], np.int32
        )
        return np.where(self.having(role), lands[self.kind_of], np.arange(len(self.kind_of), dtype=np.int32))

    def _destination(self, node: Node, finder: StateFinder) -> int:
        if node != "start":
            return finder.state(node)
        if self.start.start_distribution is not None:
            return RESTART
        if self.start.start is None:
            hint = "Add 'start: [row, col]', or put S on the map. If the legend defines S, give it 'start: true'."
            raise node.error("there is no start", hint)
        return self.start.start

    def _start(self, spec: GridSpec) -> Start:
        """The `start` key, or else the cells that are marked as starts, which are equally likely."""
        if spec.start is not None:
            return read_start(spec.start, StateFinder(self.states, self.context), self.having("terminal"))
        marked = self.having("start")
        return Start.drawn_from(arithmetic.decoded(marked) / max(int(marked.sum()), 1))

    def _legend(self, spec: GridSpec, drawing: Map) -> list[Properties]:
        known = dict(_BUILT_IN)
        for symbol, cell in spec.legend.items():
            if cell.at is not None:
                raise cell.error("at", "'at' belongs in 'cells'", "The map says where a symbol is.")
            known[symbol] = _over({}, self._properties(cell))
        kinds = [known[symbol] if symbol in known else self._exit(symbol, drawing) for symbol in drawing.symbols]
        unknown = [code for code, kind in enumerate(kinds) if kind is None][: limits.REPORTED_MISTAKES]
        refuse(_unknown(drawing.first(code), known) for code in unknown)
        return kinds  # type: ignore[return-value]

    def _exit(self, symbol: str, drawing: Map) -> Properties | None:
        """The exit cell that a map symbol stands for, if the symbol is a number or a formula of the params."""
        formula = re.sub(r"^([-+]?\d+),(\d\d?)$", r"\1.\2", symbol.replace("−", "-").replace("–", "-"))
        payoff = Text(formula).beside(drawing.place)
        with suppress(InputError):
            if self.context.names(payoff) <= self.context.params.keys() and math.isfinite(self.context.number(payoff)):
                return {"exit": payoff}
        return None

    def _apply(self, cells: list[CellSpec]) -> None:
        finder = StateFinder(self.states, self.context)
        for cell in cells:
            if cell.at is None:
                raise cell.error("at", "'at' is missing here", "Add 'at: [row, col]'.")
            position = finder.cell(cell.at)
            self.kinds.append(_over(self.kinds[self.kind_of[position]], self._properties(cell)))
            self.kind_of[position] = len(self.kinds) - 1

    def _properties(self, cell: CellSpec) -> Properties:
        given = {key: value for key, value in cell if value is not None and key != "at"}
        roles = [role for role in ROLES if given.get(role, False) is not False]
        if len(roles) > 1:
            raise cell.error(roles[1], f"a cell cannot be both '{roles[0]}' and '{roles[1]}'", "Keep one of the two.")
        return given


def _over(old: Properties, new: Properties) -> Properties:
    """A cell's properties, updated by later ones. A new role replaces the old one, and `false` clears a flag."""
    if any(new.get(role, False) is not False for role in ROLES):
        old = {key: value for key, value in old.items() if key not in ROLES}
    return {key: value for key, value in (old | new).items() if value is not False}


def _unknown(symbol: Text, known: Mapping[str, Properties]) -> InputError:
    hint = f"Define it under 'legend', or use one of {' '.join(list(known)[:20])} or a number."
    if symbol in ("+", "-"):
        hint = "Each character is a cell here. Put spaces between the cells, or write each row as a list."
    return symbol.error(f"unknown symbol {symbol.shown} in the map", hint)


def _map(spec: GridSpec) -> Map | None:
    node = spec.map
    if node is None:
        if spec.legend:
            raise spec.error("legend", "there is a legend, but no map", "Add a 'map', or use 'cells'.")
        return None
    return read_map(node, {*_BUILT_IN, *spec.legend}, has_size=spec.size is not None)


def _shape(spec: GridSpec, context: Context, drawing: Map | None, payoffs: Mapping[str, PerState]) -> tuple[int, ...]:
    drawn = drawing.cells.shape if drawing else None
    if spec.size is not None:
        sides = context.expanded(spec.size)
        if not isinstance(sides, Items) or len(sides) != 2:
            raise sides.error("'size' is written [rows, cols]")
        size = tuple(context.whole(side, 1, what="a side of the grid") for side in sides)
        if drawn and drawn != size:
            raise sides.error(
                f"'size' is {size[0]} x {size[1]}, but the map is {drawn[0]} x {drawn[1]}", "Leave it out."
            )
        return size
    if drawn:
        return drawn
    tables = list(payoffs.values())
    if spec.payoffs and spec.payoffs.final is not None and context.criterion.horizon is not None:
        tables.append(PerState(spec.payoffs.final, context, ("row", "col")))
    for shape in (np.shape(table.constant) for table in tables):
        if len(shape) == 2 and all(shape):
            return shape
    raise spec.error("kind", "the grid has no shape", "Add a 'map', 'size: [rows, cols]' or a table of payoffs.")
