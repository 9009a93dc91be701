"""The `matrix` of an mdp file: one transition matrix, or one for each action."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dpsolve import limits
from dpsolve.errors import InputError
from dpsolve.io.located import Fields, Items, Node, Text, as_label, distinct_labels, name_key
from dpsolve.io.spec import expect
from dpsolve.kinds.context import Context, describe_shape, is_file, read_table
from dpsolve.kinds.lower import is_not_one
from dpsolve.kinds.mdp.spec import MDPSpec
from dpsolve.kinds.mdp.transitions import FindTerminal, Model, Transitions, listed_dynamics
from dpsolve.kinds.params import join_params
from dpsolve.kinds.states import StateFinder, state_name
from dpsolve.model.arrays import Floats
from dpsolve.model.spaces import Axis, States
lazy from dpsolve.expr import parse_range
lazy from dpsolve.io.tables.matrix import SIDE, TOP, Matrix
lazy from dpsolve.kinds.tables import Join, readings

ONLY_ACTION = "none"  # as in a system without actions


def read_matrices(spec: MDPSpec, given: Node, context: Context, find_terminal: FindTerminal) -> Model:
    """Row s of an action's matrix is the distribution of the next state. A blank row means that s does not offer it."""
    actions, nodes = _by_action(_written(given, context), context)
    levels = _states_of(nodes[0], context) if spec.states is None else _listed_states(spec.states, context)
    states = States((Axis("state", levels),))
    join_params(spec, context, states.axes)
    acting = np.ones(len(states), bool)
    acting[find_terminal(states)] = False
    parts, has_action = [], ~acting
    for action, node in enumerate(nodes):
        matrix = _matrix(node, states, context)
        offered = acting & ~np.isnan(matrix).all(axis=1)
        listed = (matrix != 0) & ~np.isnan(matrix) & offered[:, None]
        _check_sums(np.where(listed, matrix, 0)[offered], np.flatnonzero(offered), node, states)
        state, target = (part.astype(np.int32) for part in np.nonzero(listed))
        parts.append((state, np.full(len(state), action, np.int32), target, matrix[listed], np.zeros(len(state))))
        has_action |= offered
    if not has_action.all():
        cause = f"state {state_name(states, int(has_action.argmin()))} has no row"
        raise given.error(cause, "Give it one. If the run ends there, list it under 'terminal'.")
    transitions = Transitions(*map(np.concatenate, zip(*parts, strict=True)))

    def place(item: int) -> Any:
        return _row(nodes[transitions.action[item]], int(transitions.state[item])).place

    return Model(listed_dynamics(transitions, levels, actions, place), None)


def _written(node: Node, context: Context) -> Node:
    """The node, or if it only names a param that is a file or a mapping, that param as it was written."""
    param = context.written.get(node) if isinstance(node, Text) else None
    return param if isinstance(param, Fields) else node


def _by_action(node: Node, context: Context) -> tuple[NDArray[Any], list[Node]]:
    """The actions' names and their matrices. Actions in a list are numbered from 0."""
    if not node and not isinstance(node, Text):
        raise node.error("the matrix is empty", "Write a row of probabilities for each state.")
    if isinstance(node, Fields) and not is_file(node) and all(_is_matrix(item, context) for item in node.values()):
        return _names(list(node), "action"), [_written(item, context) for item in node.values()]
    if isinstance(node, Items) and all(_is_matrix(item, context) for item in node):
        return np.arange(len(node)), [_written(item, context) for item in node]
    return np.array([ONLY_ACTION], object), [node]


def _is_matrix(node: Node, context: Context) -> bool:
    """Whether it is a whole matrix, and not one row of it."""
    node = _written(node, context)
    if isinstance(node, Text):
        return not node.is_null and np.ndim(context.evaluate(node)) == 2
    items = node.values() if isinstance(node, Fields) else node
    return is_file(node) or any(not isinstance(item, Text) for item in items)


def _names(nodes: list[Any], what: str) -> NDArray[Any]:
    texts, seen = [expect(node, Text) for node in nodes], set()
    for text in texts:
        if not text.strip():
            raise text.error("a name is missing here")
        if name_key(text) in seen:
            raise text.error(f"{what} {text.shown} is given twice", "Keep one of the two.")
        text.check_decoded()
        seen.add(name_key(text))
    labels = distinct_labels(texts)
    return np.array(labels, int if all(type(label) is int and abs(label) < 2**62 for label in labels) else object)


def _listed_states(node: Node, context: Context) -> NDArray[Any]:
    """A list of names, a range a..b, or a number of states, which then count from 0."""
    if isinstance(node, Text) and not node.is_null and not (node in context.params and np.ndim(context.params[node])):
        if ends := parse_range(node, node.place):
            low, high = (context.whole(Text(end.tree.span.text).beside(node), what="a range's end") for end in ends)
        else:
            low, high = 0, context.whole(node, 1, what="the number of states") - 1
        if high < low:
            raise node.error("there are no states", "In a..b, a must not be above b.")
        limits.check_model_size(count := high - low + 1, count, count, node.place)
        return np.arange(low, high + 1)
    if not (names := expect(context.expanded(node), Items)):
        raise node.error("there are no states", "List their names, or leave 'states' out to count from 0.")
    return _names(list(names), "state")


def _states_of(node: Node, context: Context) -> NDArray[Any]:
    """The states that a matrix names by its labels or keys; or else the numbers from 0."""
    if isinstance(node, Fields) and not is_file(node):
        return _names(list(node), "state")
    if is_file(node) and (table := read_table(node, blanks=True)):
        table = _with_labels(table)
        edge = SIDE if table.margin is not None and not (table.is_index(SIDE) and table.header is not None) else TOP
        if table.shape[SIDE] < table.shape[TOP]:  # terminal states need no row
            edge = TOP
        if labels := table.labels(edge):
            return _names([table.label(edge, index) for index in range(len(labels))], "state")
        return np.arange(table.shape[SIDE])
    return np.arange(len(node) if isinstance(node, Items) else len(np.atleast_1d(context.array(node))))


def _with_labels(table: Matrix) -> Matrix:
    """Numbers along an edge are labels if the rest is then square, and the rows sum to 1 only without them."""
    square = [reading for reading in readings(table) if reading.shape[SIDE] == reading.shape[TOP]]
    return next(filter(_is_stochastic, square), square[0] if square else table)


def _is_stochastic(table: Matrix) -> bool:
    sums = np.nansum(table.numbers(blanks=True), axis=1)
    return not is_not_one(sums[sums != 0]).any()


def _matrix(node: Node, states: States, context: Context) -> Floats:
    """By state and next state, with NaN for a blank."""
    count, [axis] = len(states), states.axes
    if isinstance(node, Fields) and not is_file(node):
        limits.check_model_size(count, count, count**2, node.place)
        return _from_rows(node, StateFinder(states, context))
    if is_file(node) and (table := read_table(node, blanks=True)):
        matrix = _joined(_with_labels(table), axis)
    else:
        matrix = context.array(node, blanks=True)
    if matrix.shape != (count, count):
        cause = f"this is {describe_shape(matrix.shape)}, but {count:,} states need {describe_shape((count, count))}"
        raise node.error(cause, "Give a row for each state, with a probability for each next state.")
    return matrix


def _joined(table: Matrix, axis: Axis) -> Floats:
    """An edge without labels has its states in the order of the other edge."""
    join = Join.of(table, (axis, axis))
    side, top = join.positions
    for edge, found in zip((SIDE, TOP), join.positions, strict=True):
        if found is None and (labels := table.labels(edge)) and not table.is_index(edge):
            if not isinstance(as_label(labels[0]), str) or not axis.has_names:
                continue  # names beside numbered states, or numbers beside named ones, are read by position
            label = table.label(edge, 0)
            raise label.error(f"{label.shown} is not among the states", "Spell the labels as in 'states'.")
    numbers = join.numbers(blanks=True)
    if (side is None) == (top is None) or table.shape != (len(axis.levels),) * 2:
        return numbers
    return numbers[np.argsort(top)] if side is None else numbers[:, np.argsort(side)]  # type: ignore[arg-type]


def _from_rows(rows: Fields, finder: StateFinder) -> Floats:
    """From {state: row}, where a row is a list or {next state: probability}."""
    count, context = len(finder.states), finder.context
    matrix = np.full((count, count), np.nan)
    for key, row in rows.items():
        if isinstance(row, Fields):
            numbers = np.zeros(count)
            for target, probability in row.items():
                numbers[finder.state(target)] += context.number(probability)
        elif (numbers := context.array(row, blanks=True)).shape != (count,):
            raise row.error(f"this is {describe_shape(numbers.shape)}, but a row has {count:,} probabilities")
        matrix[finder.state(key)] = numbers
    return matrix


def _row(node: Node, state: int) -> Node:
    return node[state] if isinstance(node, Items) else node


def _check_sums(rows: Floats, owners: NDArray[Any], node: Node, states: States) -> None:
    """Names the usual causes of a wrong sum. Any other is left to the check that all transitions get."""
    sums = rows.sum(axis=1)
    if not (wrong := is_not_one(sums)).any():
        return
    state = int(owners[wrong.argmax()])

    def error(hint: str) -> InputError:
        cause = f"the row of state {state_name(states, state)} sums to {float(sums[wrong][0]):.12g}, not 1"
        return _row(node, state).error(cause, hint)

    if not is_not_one(rows.sum(axis=0)).any():
        raise error("The columns sum to 1. Transpose the matrix, so that each row holds a state's next states.")
    if not abs(sums).max() > 1e-9 and rows.any():
        raise error("These look like rates. Write a continuous-time chain as a system with 'events'.")
    if not (empty := rows.any(axis=1)).all():
        state, wrong = int(owners[empty.argmin()]), ~empty
        raise error("If the state lacks this action, leave the row blank, or write # in each cell. "
                    "If the run ends there, list it under 'terminal'.")  # fmt: skip
