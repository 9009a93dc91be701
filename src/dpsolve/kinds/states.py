"""Finds the states that a problem file names, and spreads its per-state payoffs over them."""

from bisect import bisect
from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np

from dpsolve.errors import InputError, did_you_mean
from dpsolve.io.located import Fields, Items, Node, Text, nearest
from dpsolve.io.spec import expect
from dpsolve.kinds.context import Context, describe_shape, is_file
from dpsolve.kinds.spec import BLOCK_KEYS
from dpsolve.model.arrays import Bools, Floats, Ints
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
    """The state in each cell of the box, or NO_STATE."""
    return states.boxed(np.arange(len(states), dtype=np.int32), NO_STATE).ravel()


def state_numbers(states: States, cells: Ints) -> Ints:
    """The same for only some cells."""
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
        """The flat position in the box of states, whether or not a state is there."""
        cell = 0
        for axis, part in enumerate(self._parts(node)):
            cell = cell * len(self.states.axes[axis].levels) + self._level(axis, expect(part, Text))
        return cell

    def _parts(self, node: Node) -> list[Node]:
        names = [axis.name for axis in self.states.axes]
        if isinstance(node, Text) and len(names) > 1 and node.partition("[")[0] in self.context.params:
            node = self.context.spelt_out(node)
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
            for spelling in (str(text), str(text.label), str(self.context.params.get(text, text)).removesuffix(".0")):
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


class PerState:
    """One number, a table shaped like the states, a mapping from state to number, or an expression."""

    def __init__(self, node: Node, context: Context, variables: Collection[str]) -> None:
        self.node, self.context = node, context
        self.constant: Any = None  # the number, table or mapping of a param, if it does not vary by formula
        if isinstance(node, Items) or is_file(node):
            self.constant = context.array(node, holes=True)
        elif isinstance(node, Text) and context.names(node).isdisjoint(variables):
            self.constant = context.evaluate(node)

    def over(self, states: States, needed: Bools, elsewhere: float = 0.0) -> Floats:
        """One payoff per state; a mapping leaves `elsewhere`. Where it is not needed, a payoff may be NaN."""
        node = self.node
        if isinstance(self.constant, dict):
            node = self.context.spelt_out(node)
        elif self.constant is not None:
            return self._from_table(states, needed)
        if isinstance(node, Fields):
            return self._from_mapping(node, states, elsewhere)
        variables = {column.name: column.values for column in states.columns()}
        payoffs = self.context.expression(node).evaluate(self.context.scope, variables, where=needed)
        if payoffs.dtype == object:
            raise node.error("this gives a label where a number is needed")
        return payoffs

    def _from_mapping(self, node: Fields, states: States, elsewhere: float) -> Floats:
        finder, given = StateFinder(states, self.context), {}
        for key, value in node.items():
            try:
                state = finder.state(key)
            except InputError:
                if key in BLOCK_KEYS:
                    raise key.error(f"only grids and lines have {key.shown}", "Make it part of 'step'.") from None
                is_word = key.isidentifier() and key not in self.context.scope and states.axes[0].levels.dtype != object
                if (near := nearest(key, BLOCK_KEYS)) or is_word:
                    raise key.error(f"unknown key {key.shown}", near or "Write 'step', 'final' or a state.") from None
                raise
            if state in given:
                raise key.error(f"state {state_name(states, state)} is given twice", "Keep one of the two.")
            given[state] = self.context.number(value)
        payoffs = np.full(len(states), elsewhere)
        payoffs[list(given)] = list(given.values())
        return payoffs

    def _from_table(self, states: States, needed: Bools) -> Floats:
        table = np.asarray(self.constant)
        if table.dtype.kind != "f":
            raise self.node.error("this gives a label where a number is needed")
        if not table.ndim:
            return np.broadcast_to(table, len(states))
        if table.squeeze().shape != tuple(size for size in states.shape if size != 1):
            wanted = describe_shape(states.shape)
            raise self.node.error(f"this is {describe_shape(table.shape)}, but the states need {wanted}")
        payoffs = table.ravel() if states.cells is None else table.ravel()[states.cells]
        if (gaps := np.isnan(payoffs) & needed).any():
            cause = f"the table has no number for state {state_name(states, int(gaps.argmax()))}"
            raise self.node.error(cause, "Only walls and terminal states may be left blank.")
        return payoffs


def final_payoffs(final: PerState, states: States, terminal: Bools, sign: float) -> Floats:
    """What is paid at the horizon. One number is meant for the states that are not terminal."""
    payoffs = final.over(states, ~terminal)
    if not isinstance(final.constant, float) and (paid := terminal & (abs(payoffs) > 0)).any():
        state = int(paid.argmax())
        cause = f"'final' is {payoffs[state]:g} in state {state_name(states, state)}, which is terminal and so worth 0"
        raise final.node.error(cause, "Make it 0 there, and pay for entering the state instead.")
    payoffs = np.where(terminal, 0.0, payoffs)
    if (boundless := sign * payoffs == np.inf).any():
        cause = f"'final' is infinitely good in state {state_name(states, int(boundless.argmax()))}"
        raise final.node.error(cause, "A hard end constraint is a cost of inf, or a reward of -inf.")
    return payoffs
