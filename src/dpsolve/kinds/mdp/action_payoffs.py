"""The payoffs by action and state, under `cost.action` or `reward.action` of an mdp file."""

import numpy as np

from dpsolve.io.located import Fields, Node, Text
from dpsolve.kinds.context import Context, describe_shape, is_file, read_table
from dpsolve.kinds.finite import Dynamics
from dpsolve.kinds.payoffs import PerState
from dpsolve.kinds.states import StateFinder, state_name
from dpsolve.model.arrays import Bools, Floats, offsets, owners
from dpsolve.model.spaces import Axis, States
lazy from dpsolve.kinds.tables import by_state

_BY_NAME = "Write it as {action: [a number for each state], ...}, or label the table's rows and columns."


def read_action_payoffs(node: Node, dynamics: Dynamics, context: Context) -> Floats:
    """A table by state and action code, from {action: payoffs by state} or from a table of states and actions."""
    states, codes = dynamics.states, np.arange(int(dynamics.action.max(initial=0)) + 1)
    offered = np.zeros((len(states), len(codes)), bool)
    offered[owners(offsets(dynamics.counts)), dynamics.action] = True
    actions = Axis("action", dynamics.actions(0, codes, codes)[0].values)
    written = context.written.get(node, node) if isinstance(node, Text) else node
    if isinstance(written, Fields) and not is_file(written):
        return _by_name(written, states, actions, offered, context)
    table = _table(node, written, states, actions, context)
    if len(gaps := np.argwhere(np.isnan(table) & offered)):
        state, action = gaps[0].tolist()
        raise node.error(f"there is no number for '{actions.levels[action]}' in state {state_name(states, state)}")
    return table


def _by_name(node: Fields, states: States, actions: Axis, offered: Bools, context: Context) -> Floats:
    """An action that is left out pays nothing."""
    finder, table, given = StateFinder(States((actions,)), context), np.zeros(offered.shape), set()
    for key, value in node.items():
        if (action := finder.state(key)) in given:
            raise key.error(f"action {key.shown} is given twice", "Keep one of the two.")
        given.add(action)
        terminal = ~offered.any(axis=1)
        table[:, action] = PerState(value, context, ["state"]).as_step(states, offered[:, action], terminal, "mdp")
    return table


def _table(node: Node, written: Node, states: States, actions: Axis, context: Context) -> Floats:
    shape = len(states), len(actions.levels)
    is_ambiguous = shape[0] == shape[1] > 1
    if is_file(written) and (matrix := read_table(written, blanks=True)):
        table = by_state(matrix, (*states.axes, actions))
        is_ambiguous &= matrix.header is None and matrix.margin is None and matrix.shape == shape
    else:
        table = context.array(node, blanks=True)
    if is_ambiguous:
        raise node.error("with as many actions as states, a plain table does not say which its rows are", _BY_NAME)
    if table.shape == shape[::-1] != shape:
        return table.T
    if table.shape == shape or (1 in shape and table.size == shape[0] * shape[1]):
        return table.reshape(shape)
    wanted = f"{shape[0]:,} states and {shape[1]:,} actions"
    raise node.error(f"this is {describe_shape(table.shape)}, but there are {wanted}", _BY_NAME)
