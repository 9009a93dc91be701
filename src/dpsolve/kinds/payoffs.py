"""Payoffs that a file gives by state: `step`, `enter`, `bump` and `final`."""

from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any, Literal

import numpy as np

from dpsolve.errors import InputError, nearest
from dpsolve.io.located import Fields, Items, Node, Text
from dpsolve.kinds.context import Context, describe_shape, is_file, read_table, refuse_flag
from dpsolve.kinds.spec import BLOCK_KEYS, FiniteSpec
from dpsolve.kinds.states import StateFinder, state_name
from dpsolve.model.arrays import Bools, Floats
from dpsolve.model.spaces import States
lazy from dpsolve.expr.syntax import COMPARISONS, walk
lazy from dpsolve.expr.syntax import Node as Formula
lazy from dpsolve.io.tables.matrix import TOP
lazy from dpsolve.kinds.tables import by_state

SIGNS = {"cost": -1, "reward": 1}
_ON_ARRIVAL = "To pay it on arrival, "
_PAY_INSTEAD = {  # by kind of problem
    "grid": _ON_ARRIVAL + "write it as 'enter'. For a cell that is worth that much, write 'exit' for 'terminal'.",
    "line": _ON_ARRIVAL + "write it as 'enter', which takes the place of that step's payoff.",
    "mdp": _ON_ARRIVAL + "put it on each transition that leads there. For a state that is worth that much, give it "
    "one action that pays it and leads to a further, terminal state.",
    "system": _ON_ARRIVAL + "add it to the step's formula with a condition on next.NAME. For a state that is worth "
    "that much, write 'end' for 'terminal', so that its step is paid.",
}


class PerState:
    """One number, a table shaped like the states, a mapping from state to number, or a formula of the `variables`.

    The labels of a table in a file are joined to the states, except in a grid, which is read as it is drawn.
    """

    def __init__(self, node: Node, context: Context, variables: Collection[str]) -> None:
        refuse_flag(node)
        self.node, self.context, self.is_drawn = node, context, "row" in variables and "col" in variables
        self.is_formula = isinstance(node, Text) and not context.names(node).isdisjoint(variables)
        self.written = node  # or if it only names a param, that param
        if isinstance(node, Text) and not self.is_formula:
            self.written = context.written.get(node, node)

    @cached_property
    def constant(self) -> Any:
        """The number, the table by position, or a param's mapping; None for a formula or a mapping written out."""
        if self.is_drawn and is_file(self.node) and (matrix := read_table(self.node, blanks=True)):
            if [heading[:3].lower() for heading in matrix.labels(TOP)[:-1]] == ["row", "col"]:
                hint = "Give it a row of numbers for each row of the grid, or write a mapping such as {[0, 2]: 5}."
                raise self.node.error(
                    "this table lists cells by row and col, but a grid's is read as it is drawn", hint
                )
            return matrix.numbers(blanks=True)
        if isinstance(self.node, Items) or is_file(self.node):
            return self.context.array(self.node, blanks=True)
        return None if self.is_formula or isinstance(self.node, Fields) else self.context.evaluate(self.node)

    def over(self, states: States, needed: Bools, elsewhere: float = 0.0) -> Floats:
        """One payoff for each state. States that a mapping leaves out get `elsewhere`.

        Only the `needed` states must have a payoff. That of any other may be NaN.
        """
        if is_file(self.written) and not self.is_drawn and (matrix := read_table(self.written, blanks=True)):
            return self._from_table(by_state(matrix, states.axes), states, needed)
        if self.is_formula:
            variables = {column.name: column.values for column in states.columns()}
            payoffs = self.context.expression(self.node).evaluate(self.context.scope, variables, where=needed)
            if payoffs.dtype == object:
                raise self.node.error("this gives a label where a number is needed")
            return payoffs
        if self.constant is not None and not isinstance(self.constant, dict):
            return self._from_table(np.asarray(self.constant), states, needed)
        return self._from_mapping(self.context.expanded(self.node), states, elsewhere)  # type: ignore[arg-type]

    def as_step(self, states: States, paying: Bools, terminal: Bools, kind: str) -> Floats:
        """The payoff of a step from each of the `paying` states. Refuses one that is meant for a terminal state."""
        payoffs = self.over(states, paying)
        if not terminal.any():
            return payoffs
        if not self.is_formula or singles_out(self.context.expression(self.node).tree, payoffs[paying]):
            by_name = isinstance(self.written, Fields) and not is_file(self.written)
            refuse_unpaid_step(payoffs, paying, terminal, by_name, self.node, states, kind)
        return payoffs

    def _from_mapping(self, node: Fields, states: States, elsewhere: float) -> Floats:
        finder, given = StateFinder(states, self.context), {}
        for key, value in node.items():
            try:
                state = finder.state(key)
            except InputError:
                if key in BLOCK_KEYS:
                    hint = "Put the payoff on the transitions, or in a system on a condition of next.NAME."
                    raise key.error(f"only grids and lines have {key.shown}", hint) from None
                is_word = key.isidentifier() and key not in self.context.scope and not states.axes[0].has_names
                if (near := nearest(key, BLOCK_KEYS)) or is_word:
                    raise key.error(f"unknown key {key.shown}", near or "Write 'step', 'final' or a state.") from None
                raise
            if state in given:
                raise key.error(f"state {state_name(states, state)} is given twice", "Keep one of the two.")
            given[state] = self.context.number(value)
        payoffs = np.full(len(states), elsewhere)
        payoffs[list(given)] = list(given.values())
        return payoffs

    def _from_table(self, table: Floats, states: States, needed: Bools) -> Floats:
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


def read_objective(spec: FiniteSpec, context: Context) -> Literal["cost", "reward"]:
    """A file without payoffs is noted as incomplete, since a Markov chain needs none."""
    try:
        return spec.objective
    except InputError as error:
        if spec.payoffs:
            raise
        context.incomplete = context.incomplete or error
        return "reward"


def singles_out(formula: Formula, payoffs: Floats) -> bool:
    """Whether a formula picks out particular states, as `prize[x]` and `10 * (x == 4)` do.

    Its value in a terminal state is then deliberate, whereas that of a formula such as `x^2` is incidental. `payoffs`
    are its values in the states that are not terminal.
    """
    if (formula.args[0] if formula.op == "negate" else formula).op == "index":
        return True
    return bool((payoffs == payoffs[:1]).all()) and any(node.op in COMPARISONS for node in walk([formula]))


def refuse_unpaid_step(
    payoffs: Floats, paying: Bools, terminal: Bools, by_name: bool, node: Node, states: States, kind: str
) -> None:
    """Refuses a step payoff that is meant for a terminal state, from which no step is ever taken.

    In a table, an entry is taken to be meant if it lies outside the range of the non-terminal states' entries. If the
    states were given `by_name`, any entry but 0 is, unless all states have the same.
    """
    if not paying.any():
        return
    low, high = payoffs[paying].min(), payoffs[paying].max()
    unpaid = terminal & (abs(payoffs) > 0)
    if low == high or not by_name:
        unpaid &= (payoffs < low) | (payoffs > high)
    if unpaid.any():
        raise _unpaid("step", payoffs, int(unpaid.argmax()), node, states, kind)


def _unpaid(key: str, payoffs: Floats, state: int, node: Node, states: States, kind: str) -> InputError:
    cause = f"'{key}' is {payoffs[state]:g} in state {state_name(states, state)}, which is terminal and so worth 0"
    return node.error(f"{cause}: it would never be paid", f"Make it 0 there. {_PAY_INSTEAD[kind]}")


def read_final(
    spec: FiniteSpec, context: Context, states: States, terminal: Bools, read: Callable[[Node], Floats]
) -> Floats | None:
    """The payoffs at the horizon, which `read` gives for each state; None without them, or without a horizon."""
    node = spec.payoffs.final if spec.payoffs else None
    if node is None:
        return None
    if context.criterion.horizon is not None:
        return checked_final(read(node), terminal, spec.objective, node, states, spec.kind.lower())
    context.reads_criterion = True
    try:
        payoffs = read(node) if terminal.any() else np.zeros(len(states))
    except InputError:  # it is not in force, and may use T
        return None
    _refuse_unpaid_final(payoffs, terminal, node, states, spec.kind.lower())
    return None


def checked_final(payoffs: Floats, terminal: Bools, objective: str, node: Node, states: States, kind: str) -> Floats:
    """The final payoffs, with 0 in terminal states. Refuses an infinitely good one, or one meant for such a state."""
    _refuse_unpaid_final(payoffs, terminal, node, states, kind)
    payoffs = np.where(terminal, 0.0, payoffs)
    if (unbounded := SIGNS[objective] * payoffs == np.inf).any():
        cause = f"'final' is infinitely good in state {state_name(states, int(unbounded.argmax()))}"
        raise node.error(cause, "A hard end constraint is a cost of inf, or a reward of -inf.")
    return payoffs


def _refuse_unpaid_final(payoffs: Floats, terminal: Bools, node: Node, states: States, kind: str) -> None:
    """Refuses a final payoff in a terminal state, unless it is one number that all states share."""
    if (unpaid := terminal & (abs(payoffs) > 0)).any() and (payoffs != payoffs[0]).any():
        raise _unpaid("final", payoffs, int(unpaid.argmax()), node, states, kind)
