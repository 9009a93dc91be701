"""Names states in messages, and finds the states that a problem file names."""

from bisect import bisect
from functools import cached_property

import numpy as np

from dpsolve.errors import did_you_mean
from dpsolve.io.located import Fields, Items, Node, Text, as_label
from dpsolve.io.spec import expect
from dpsolve.kinds.context import Context
from dpsolve.model.arrays import Ints
from dpsolve.model.spaces import States, labels

NO_STATE = -1  # at a wall, or where a state is excluded


def state_name(states: States, state: int) -> str:
    """How a message names a state."""
    [label] = labels(states.columns(np.array([state])))
    if not isinstance(label, dict):
        return f"'{label}'" if isinstance(label, str) else str(label)
    if list(label) == ["row", "col"]:
        return str(list(label.values()))
    return ", ".join(f"{name} = {value}" for name, value in label.items())


def state_at(states: States) -> Ints:
    """The number of the state in each cell of the product of the variables' domains; NO_STATE in a wall or a hole."""
    return states.boxed(np.arange(len(states), dtype=np.int32), NO_STATE).ravel()


def state_numbers(states: States, cells: Ints) -> Ints:
    """As `state_at`, for these cells only."""
    if states.cells is None:
        return cells
    state = np.minimum(np.searchsorted(states.cells, cells), len(states) - 1)
    return np.where(states.cells[state] == cells, state, NO_STATE)


class StateFinder:
    """Reads a state written as a value, a list of values, '2, 3', or a mapping from variable to value."""

    def __init__(self, states: States, context: Context) -> None:
        self.states, self.context = states, context

    def state(self, node: Node) -> int:
        state = int(state_numbers(self.states, np.array(self.cell(node), np.int32)))
        if state == NO_STATE:
            raise node.error("this is no state: it is a wall, or is excluded")
        return state

    def cell(self, node: Node) -> int:
        """The flat index in the product of the variables' domains, whether or not that cell is a state."""
        cell = 0
        for axis, part in enumerate(self._parts(node)):
            cell = cell * len(self.states.axes[axis].levels) + self._level(axis, expect(part, Text))
        return cell

    def _parts(self, node: Node) -> list[Node]:
        names = [axis.name for axis in self.states.axes]
        if isinstance(node, Text) and len(names) > 1 and node.partition("[")[0] in self.context.params:
            node = self.context.expanded(node)
        if isinstance(node, Fields):
            parts = [node.field(name) for name in names] if set(node) == set(names) else []
        elif isinstance(node, Text) and len(names) > 1:
            parts = [Text(part.strip()).beside(node) for part in node.strip("()[]").split(",")]
        else:
            parts = node if isinstance(node, Items) else [node]
        if len(parts) != len(names):
            form = "one value" if len(names) == 1 else f"[{', '.join(names)}]"
            raise node.error(f"a state is written as {form}")
        return parts

    def _level(self, index: int, text: Text) -> int:
        name, levels = self.states.axes[index][:2]
        if levels.dtype == object:
            known = self._labels[index]
            meant = str(self.context.params.get(text, as_label(text)))
            for spelling in (str(text), str(text.label), meant, meant.removesuffix(".0")):
                if spelling in known:
                    return known[spelling]
            raise text.error(f"unknown {name} {text.shown}", did_you_mean(text, known))
        number = self.context.number(text)
        level = int(np.clip(number - levels[0], 0, len(levels) - 1))  # right at once if the levels count up
        if levels[level] != number:
            order = self._orders[index]
            above = bisect(order, number, key=levels.__getitem__)
            level = int(min(order[max(above - 1, 0) : above + 1], key=lambda code: abs(levels[code] - number)))
        if not abs(levels[level] - number) <= 1e-9 * min(1, abs(levels[level]) or 1):
            raise text.error(f"there is no {name} {number:.12g}", f"It runs from {levels.min()} to {levels.max()}.")
        return level

    @cached_property
    def _labels(self) -> list[dict[str, int]]:
        named = (axis.levels if axis.levels.dtype == object else () for axis in self.states.axes)
        return [{str(level): code for code, level in enumerate(levels)} for levels in named]

    @cached_property
    def _orders(self) -> list[Ints]:
        numbered = (axis.levels[:0] if axis.levels.dtype == object else axis.levels for axis in self.states.axes)
        return [np.argsort(levels, kind="stable") for levels in numbered]
