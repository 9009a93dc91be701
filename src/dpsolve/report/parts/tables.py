"""Per-state values and actions as tables: a grid for two state variables, a list by state for any other number.

Where a function takes a layout, a problem stands for its default one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Decisions
from dpsolve.report.document import Cell, Note, Panels, Table
from dpsolve.report.names import ARROWS, EXIT, TERMINAL, WALL, level, names
from dpsolve.report.parts.layout import Layout
from dpsolve.report.style import NumberFormat

LISTED_TIES = 3  # in words; arrows show them all
# The signs of cells in which the action makes no difference, or which are never left.
ROLE_SIGNS = {"jump": "J", "teleport": "*", "hole": "H", "cliff": "C", "goal": "G"}
MEANINGS = {ARROWS["stay"]: "stay", WALL: "wall", TERMINAL: "terminal", EXIT: "exit"}
MEANINGS |= {sign: role for role, sign in ROLE_SIGNS.items()}


class Layer(NamedTuple):
    """One cell per state: a whole grid, or one column of a list."""

    title: str
    cells: Sequence[Cell]
    caption: str = ""
    align: str = "r"


class Scale(NamedTuple):
    """The values that get the first and the last shade. Tables that are read together share one."""

    low: float
    high: float

    @classmethod
    def of(cls, values: ArrayLike) -> Scale:
        values = np.asarray(values, float)
        finite = values[np.isfinite(values)]
        return cls(float(finite.min()), float(finite.max())) if len(finite) else cls(0.0, 0.0)

    def shades(self, values: Floats) -> list[float]:
        middle, half = self.low / 2 + self.high / 2, self.high / 2 - self.low / 2
        half = half if half > 1e-9 * abs(middle) else abs(middle) or 1.0  # rounding noise gets no colour
        return (0.5 + 0.5 * np.clip(np.nan_to_num((np.asarray(values, float) - middle) / half), -1, 1)).tolist()


def is_grid(layout: Layout | Problem) -> bool:
    return Layout.of(layout).is_grid


def value_cells(values: Floats, number: NumberFormat, scale: Scale | None = None) -> list[Cell]:
    return list(map(Cell, map(number, values.tolist()), (scale or Scale.of(values)).shades(values), strict=True))


def action_cells(layout: Layout | Problem, t: int, codes: Ints, states: Ints | None = None) -> list[Cell]:
    """The one action of each state, or of the given states. `codes` has an action code for every state."""
    states = np.arange(len(codes)) if states is None else states
    acting = states[codes[states] != NO_ACTION]
    return _choices(Layout.of(layout), t, acting, codes[acting], states)


def policy_cells(layout: Layout | Problem, decisions: Decisions, states: Ints | None = None) -> list[Cell]:
    """Every optimal action of each state, or of the given ones, with the policy's own first."""
    layout = Layout.of(layout)
    states = np.arange(len(layout.problem.states)) if states is None else states
    state, action, _, optimal = decisions.lookahead_in(states)
    state, action = state[optimal], action[optimal]
    order = np.argsort(action != decisions.action[state], kind="stable")
    return _choices(layout, decisions.t, state[order], action[order], states)


def action_signs(layout: Layout, t: int, states: Ints, codes: Ints) -> list[str]:
    """These actions as a cell writes them: on a map as arrows, and in any grid without their variables' names."""
    named = names(layout.problem.actions(t, states, codes), brief=layout.is_grid) if len(states) else []
    if layout.moves is None:
        return named
    signs = {name: ARROWS[move] for name, move in layout.moves.items()}
    return [signs.get(name, EXIT if layout.problem.kind == "grid" else name) for name in named]


def by_state(layout: Layout | Problem, layers: Sequence[Layer], states: Ints | None = None) -> Table | Panels:
    """The layers side by side. With `states`, they hold cells for those alone, and are always listed."""
    if states is None and (layout := Layout.of(layout)).is_grid:
        return Panels([grid(layout, layer) for layer in layers])
    columns = (layout.problem if isinstance(layout, Layout) else layout).states.columns(states)
    rows: list[Sequence[Cell | str]] = list(
        zip(*(map(level, c.values.tolist()) for c in columns), *(layer.cells for layer in layers), strict=True)
    )
    align = ["l" if c.levels.dtype.kind in "OU" else "r" for c in columns] + [layer.align for layer in layers]
    header = [c.name for c in columns] + [layer.title for layer in layers]
    return Table(rows, header, labels=len(columns), align="".join(align).replace("c", "l"))


def grid(layout: Layout | Problem, layer: Layer, numbered: bool = True) -> Table:
    """A layer in the shape of the two free variables, with its rows and columns named unless not `numbered`."""
    layout = Layout.of(layout)
    down, across = layout.axes
    cells = [*layer.cells, Cell(WALL if layout.is_map else "", tone="muted")]
    places = np.where(layout.box < 0, -1, layout.states.searchsorted(layout.box)).tolist()
    rows = [[cells[place] for place in row] for row in places]
    width = max(len(cell.text) for cell in cells)
    align = layer.align if layout.is_map else "r"
    if not numbered:
        return Table(rows, (), layer.title, layer.caption, align=align, cell_width=width)
    corner = "" if layout.has_rows_and_columns else f"{down.name}\\{across.name}"
    rows = [[Cell(level(name), tone="muted"), *row] for name, row in zip(down.levels.tolist(), rows, strict=True)]
    header = [corner, *map(level, across.levels.tolist())]
    return Table(rows, header, layer.title, layer.caption, labels=1, align="r" + align, cell_width=width)


def key(layout: Layout | Problem, cells: Sequence[Cell], several: str = "a tie") -> list[Note]:
    """A legend of the signs in these action cells, if any needs one. `several` is what several actions stand for."""
    layout, texts, parts = Layout.of(layout), [cell.text for cell in cells], []
    if layout.moves is not None:
        signs = {sign for text in texts for sign in (text if _is_arrows(text) else [text])}
        signs |= {WALL} if (layout.box < 0).any() else set()
        named = {ARROWS[move]: name for name, move in layout.moves.items() if name != move}
        named = {sign: f"action {name}" if name.isdigit() else name for sign, name in named.items()}
        parts += [f"{sign} {meaning}" for sign, meaning in (named | MEANINGS | named).items() if sign in signs]
        if any(len(text) > 1 and sum(map(_is_arrows, text)) > 1 for text in texts):
            parts.append(f"several arrows: {several}")
    elif layout.is_grid and (variables := _action_variables(layout.problem)) not in ("", "action"):
        parts.append(f"action: {variables}")
    if any(" | " in text for text in texts):
        parts.append(f"a | b: {several}")
    return [Note(", ".join(parts), "muted")] if parts else []


def _choices(layout: Layout, t: int, state: Ints, action: Ints, states: Ints) -> list[Cell]:
    """A cell for each of `states`, which lists its actions among the pairs `state`, `action`."""
    chosen: dict[int, list[str]] = {s: [] for s in states.tolist()}
    for s, sign in zip(state.tolist(), action_signs(layout, t, state, action), strict=True):
        chosen[s].append(sign)
    if not layout.is_map:
        return [Cell(_in_words(ties)) if ties else Cell("(end)", tone="muted") for ties in chosen.values()]
    signs = {
        s: ("".join(ties) or TERMINAL) if _is_arrows("".join(ties)) else _in_words(ties) for s, ties in chosen.items()
    }
    for role, sign in ROLE_SIGNS.items():
        signs |= dict.fromkeys(signs.keys() & np.asarray(layout.problem.marks.get(role, ())).tolist(), sign)
    return [Cell(sign) for sign in signs.values()]


def _is_arrows(text: str) -> bool:
    return not text.strip("".join(ARROWS.values()))


def _action_variables(problem: Problem) -> str:
    """Their names, such as `buy,rest`, read from the first pair that is an action."""
    if problem.factored:
        state, action = problem.factored.offers(0, np.array([problem.idle().argmin()], np.int32))
        return ",".join(column.name for column in problem.actions(0, state[:1], action[:1]))
    mdp = problem.mdp
    pair = np.array([np.argmax(mdp.action != NO_ACTION)])
    if mdp.action[pair] == NO_ACTION:
        return ""
    state = np.searchsorted(mdp.first_pair, pair.astype(np.int32), side="right") - 1
    return ",".join(column.name for column in problem.actions(0, state, mdp.action[pair]))


def _in_words(ties: list[str]) -> str:
    if len(ties) > LISTED_TIES:
        ties = [*ties[: LISTED_TIES - 1], f"{len(ties) - LISTED_TIES + 1} more"]
    return " | ".join(ties)
