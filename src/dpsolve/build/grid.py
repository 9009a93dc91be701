"""kind: grid"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dpsolve.build.cells import Cells
from dpsolve.build.context import Context
from dpsolve.build.finite import Dynamics, assemble, distribution, per_state_amounts
from dpsolve.build.lower import NEGATIVE_TOLERANCE, offered_pairs
from dpsolve.build.moves import Payments, move_amounts, payments
from dpsolve.build.states import StateFinder, state_name
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.layout import MOVES, Column, States, listed_actions
from dpsolve.model.problem import ENDED, Outcomes, Problem
from dpsolve.spec.base import choose, expect
from dpsolve.spec.grid import GridSpec
from dpsolve.spec.located import Fields, Items, Node, Text

_DIRECTIONS = np.array(list(MOVES), object)
_DOWN, _RIGHT = np.array(list(MOVES.values())).T
_CODES = {move: code for code, move in enumerate(MOVES.values())}
_STAY = _CODES[0, 0]
# Where a move (down, right) goes instead, as seen by the one who makes it.
_SLIPS: dict[str, Callable[[int, int], tuple[int, int]]] = {
    "forward": lambda down, right: (down, right),
    "left": lambda down, right: (-right, down),
    "right": lambda down, right: (right, -down),
    "back": lambda down, right: (-down, -right),
    "stay": lambda down, right: (0, 0),
}


class Floor:
    """Where moves lead. The grid is framed by a ring of walls, so that an edge needs no test of its own."""

    def __init__(self, states: States, wind: Ints | None) -> None:
        self.rows, self.cols = states.shape
        self.wind = wind
        numbers = states.boxed(np.arange(len(states), dtype=np.int32), -1)
        self.state_at = np.pad(numbers, 1, constant_values=-1).ravel()
        self.position = np.flatnonzero(self.state_at >= 0)
        self.offset = _DOWN * (self.cols + 2) + _RIGHT

    def is_open(self, direction: int) -> Bools:
        return self.state_at[self.position + self.offset[direction]] >= 0

    def move(self, states: Ints, directions: Ints) -> tuple[Ints, Bools]:
        """The states reached, and whether by a bump. `directions` has a row for each of the states."""
        position = self.position[states, None]
        reached = self.state_at[position + self.offset[directions]]
        bumped = reached < 0
        if self.wind is not None:
            row, col = np.divmod(position, self.cols + 2)
            push = self.wind[col - 1]
            moved, aside = row + _DOWN[directions], col + _RIGHT[directions]
            to_row, to_col = np.clip(moved - push, 1, self.rows), np.clip(aside, 1, self.cols)
            reached = np.where(push == 0, reached, self.state_at[to_row * (self.cols + 2) + to_col])
            # Being blown against an edge or a wall is no bump; moving into one is, unless the wind undoes it.
            at_edge = (to_col != aside) | ((moved - to_row) * (moved - push - to_row) > 0) & (
                (moved < 1) | (moved > self.rows)
            )
            bumped = at_edge | (reached < 0) & (directions != _STAY)
        return np.where(reached < 0, states[:, None], reached), bumped


class World(NamedTuple):
    floor: Floor
    directions: Ints  # by action and way of slipping
    chances: Floats  # likewise; 0 where an action cannot slip that way
    payments: Payments
    jump: Ints | None  # per state: where a step that ends there lands
    departure: Ints | None  # per state: where each of its actions lands, if it is an exit or a teleport; else itself
    departs: Bools | None

    def outcomes(self, states: Ints, actions: Ints) -> Outcomes:
        directions, chances = self.directions[actions], self.chances[actions]
        reached, bumped = self.floor.move(states, directions)
        amount = self.payments.amounts(states, actions, reached, bumped)
        if self.jump is not None:
            reached = self.jump[reached]
        if self.departs is not None and self.departure is not None and len(own := np.flatnonzero(self.departs[states])):
            amount = amount.copy()
            amount[own, 0] = self.payments.step[states[own]] + self.payments.move[actions[own]]
            reached[own, 0] = self.departure[states[own]]
            chances[own] = np.eye(1, chances.shape[1])
        origin = np.repeat(np.arange(len(states), dtype=np.int32), chances.shape[1])
        kept = slice(None) if chances.all() else np.flatnonzero(chances)
        noise = (Column("direction", _DIRECTIONS, directions.ravel()[kept]),) if chances.shape[1] > 1 else ()
        return Outcomes(origin[kept], chances.ravel()[kept], reached.ravel()[kept], amount.ravel()[kept], noise)


def build(spec: GridSpec, context: Context) -> Problem:
    objective, names = spec.objective, _actions(spec.actions)
    directions, chances = _slips(spec.slip, [*names, "stay"], context)  # the last action is `exit`
    amounts = per_state_amounts(spec, context, ("row", "col"))
    cells = Cells(spec, context, amounts.values(), len(names), len(names) * chances.shape[1])
    states = _states(spec, cells)
    roles = {role: _of_states(cells.having(role), states) for role in ("terminal", "exit", "jump", "teleport")}
    start = _start(spec, cells, states)
    floor = Floor(states, _wind(spec.wind, states.shape, context))

    moving = np.array([name != "stay" for name in names] + [False])
    move = (spec.cost or spec.reward).move  # type: ignore[union-attr]
    move_amount = move_amounts(move, context, moving, lambda key: names.index(choose(key, names, "action")))
    paid = payments(amounts, states, ~(roles["terminal"] | roles["exit"]), move_amount)
    step = _overlaid(_overlaid(paid.step, cells, "step", states), cells, "exit", states)
    paid = paid._replace(step=step, enter=_overlaid(paid.enter, cells, "enter", states))

    departs = roles["exit"] | roles["teleport"]
    departure = None
    if departs.any():
        departure = np.where(roles["exit"], ENDED, _destinations(cells, "teleport", states, start))
    jump = _destinations(cells, "jump", states, start) if roles["jump"].any() else None
    world = World(floor, directions, chances, paid, jump, departure, departs)
    counts, action = offered_pairs(_offered(spec, names, floor, roles, states))
    most_outcomes = len(action) * chances.shape[1]
    actions = listed_actions(np.array([*names, "exit"], object))
    dynamics = Dynamics(states, actions, counts, action, world.outcomes, most_outcomes)
    marks = {role: np.flatnonzero(has) for role, has in roles.items() if has.any()}
    return assemble(spec, context, dynamics, objective, amounts.get("final"), start=start, marks=marks)


def _actions(node: Node | None) -> list[str]:
    if node is None:
        return list(MOVES)[:4]
    names: list[str] = []
    for item in expect(node, Items):
        name = choose(item, MOVES, "action")
        if name in names:
            raise item.error(f"'{name}' is listed twice", "Keep one of the two.")
        names.append(name)
    if not names:
        raise node.error("there are no actions", "List some, or leave 'actions' out for up, down, left and right.")
    return names


def _slips(node: Node | None, names: list[str], context: Context) -> tuple[Ints, Floats]:
    """For each action and each way of slipping that can happen: the direction taken, and its probability."""
    ways = {"forward": 1.0}
    if node is not None and isinstance(node := context.spelt_out(node), Fields):
        given = {choose(key, _SLIPS, "way to slip"): context.number(value) for key, value in node.items()}
        ways = dict(zip(given, distribution(list(given.values()), node, "'slip'"), strict=True))
    elif node is not None:
        slip = context.number(node)
        if not -NEGATIVE_TOLERANCE <= slip <= 1 + NEGATIVE_TOLERANCE:
            raise node.error(f"'slip' must be from 0 to 1, not {slip:.12g}")
        slip = min(1.0, max(0.0, slip))
        ways = {"forward": 1 - slip, "left": slip / 2, "right": slip / 2}
    ways = {way: chance for way, chance in ways.items() if chance > 0}
    directions = [[_CODES[_SLIPS[way](*MOVES[name])] for way in ways] for name in names]
    chances = [np.eye(len(ways))[0] if name == "stay" else list(ways.values()) for name in names]
    return np.array(directions), np.array(chances)


def _wind(node: Node | None, shape: tuple[int, ...], context: Context) -> Ints | None:
    if node is None:
        return None
    rows, cols = shape
    if isinstance(node, Text) and "col" in context.names(node):
        wind = context.expression(node).evaluate(context.scope, {"col": np.arange(cols)})
    else:
        wind = context.array(node)
    if wind.dtype == object or wind.squeeze().shape not in ((), (cols,)) or (wind.ndim and wind.size != cols):
        raise node.error(f"'wind' needs one number for each of the {cols} columns, and has {wind.size}")
    if (wind != np.rint(wind)).any():
        raise node.error(f"'wind' must be whole numbers, not {wind[wind != np.rint(wind)][0]:g}")
    return np.broadcast_to(np.clip(wind.ravel(), -rows - 1, rows + 1).astype(int), cols)


def _states(spec: GridSpec, cells: Cells) -> States:
    walls = cells.having("wall")
    if walls.all():
        raise spec.error("map", "every cell is a wall")
    return States(cells.box.axes, np.flatnonzero(~walls).astype(np.int32)) if walls.any() else cells.box


def _of_states(per_cell: np.ndarray, states: States) -> np.ndarray:
    return per_cell if states.cells is None else per_cell[states.cells]


def _overlaid(amounts: Floats | None, cells: Cells, key: str, states: States) -> Floats | None:
    """The block's amounts, with those of single cells in their place."""
    own = cells.numbers(key)
    if own is None:
        return amounts
    own = _of_states(own, states)
    return own if amounts is None else np.where(np.isnan(own), amounts, own)


def _start(spec: GridSpec, cells: Cells, states: States) -> int | None:
    if spec.start is not None:
        return StateFinder(states, cells.context).state(spec.start)
    marked = np.flatnonzero(_of_states(cells.having("start"), states))
    if len(marked) > 1:
        first, second = (state_name(states, int(state)) for state in marked[:2])
        raise spec.error("map", f"there are two starts, {first} and {second}", "Keep one, or add 'start: [row, col]'.")
    return int(marked[0]) if len(marked) else None


def _destinations(cells: Cells, role: str, states: States, start: int | None) -> Ints:
    """Per state: where its jump or teleport lands, or else itself."""
    finder = StateFinder(states, cells.context)

    def find(node: Node | None) -> int:
        if node is None:
            return -1
        if node != "start":
            return finder.state(node)
        if start is None:
            raise node.error(
                "there is no start",
                "Add 'start: [row, col]', or S to the map (with 'start: true' in its legend, if it has one).",
            )
        return start

    lands = _of_states(np.array([find(sort.get(role)) for sort in cells.sorts], np.int32)[cells.sort], states)
    return np.where(lands < 0, np.arange(len(states), dtype=np.int32), lands)


def _offered(spec: GridSpec, names: list[str], floor: Floor, roles: dict[str, Bools], states: States) -> Bools:
    """By state and action, the last action being `exit`."""
    acting = ~(roles["terminal"] | roles["exit"])
    offered = np.repeat(acting[:, None], len(names) + 1, axis=1)
    offered[:, -1] = roles["exit"]
    if spec.blocked == "forbid":
        for action, name in enumerate(names):
            offered[:, action] &= floor.is_open(_CODES[MOVES[name]])
        stuck = acting & ~offered.any(axis=1)
        offered[stuck, :-1] = True  # a teleport needs no way out
        if (stuck := stuck & ~roles["teleport"]).any():
            cause = f"state {state_name(states, int(stuck.argmax()))} offers no action: every move from it is blocked"
            raise spec.error("blocked", cause, "Add 'stay' to the actions, or make the cell a wall or terminal.")
    return offered
