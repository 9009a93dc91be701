"""Where runs start: in one state, or in a state drawn from a distribution."""

from collections.abc import Callable

import numpy as np

from dpsolve import arithmetic
from dpsolve.io.located import Fields, Node, Text
from dpsolve.kinds.context import is_file
from dpsolve.kinds.finite import distribution
from dpsolve.kinds.payoffs import PerState
from dpsolve.kinds.states import StateFinder, state_name
from dpsolve.model.arrays import Bools, Floats
from dpsolve.model.problem import Start

_KEY = "distribution"


def read_start(
    node: Node, finder: StateFinder, terminal: Bools, formula: Callable[[Node], Floats | None] | None = None
) -> Start:
    """A state, or {distribution: ...} with probabilities by state, a formula of weights, or the word 'uniform'.

    `formula` evaluates a node in every state, for a kind whose formulas have further names; None if it is no formula.
    """
    states, context = finder.states, finder.context
    names = [axis.name for axis in states.axes]
    if not isinstance(node, Fields) or list(node) != [_KEY] or _names_a_variable(node, names):
        return Start(finder.state(node))
    given = node.field(_KEY)
    if given == "uniform" and given not in context.params:
        return _weighted((~terminal).astype(float), given, finder)
    if formula and (weights := formula(given)) is not None:
        return _weighted(weights, given, finder)
    if isinstance(given, Fields) and not is_file(given):
        probabilities = np.zeros(len(states), arithmetic.dtype())
        for key, value in given.items():
            probabilities[finder.state(key)] += arithmetic.decoded(context.number(value, 0, 1, "a probability"))
        probabilities = arithmetic.encoded(probabilities)
    else:
        per_state = PerState(given, context, names)
        probabilities = per_state.over(states, np.full(len(states), per_state.is_formula))
        if per_state.is_formula:
            return _weighted(probabilities, given, finder)
        probabilities = np.where(np.isnan(probabilities), 0.0, probabilities)  # a blank cell
    return Start.drawn_from(distribution(probabilities, given, "the start"))


def _names_a_variable(node: Fields, names: list[str]) -> bool:
    """In a system whose one variable is called 'distribution', {distribution: 3} is a state."""
    return names == [_KEY] and isinstance(node.field(_KEY), Text)


def _weighted(weights: Floats, node: Node, finder: StateFinder) -> Start:
    weights = weights.astype(float)
    if (wrong := ~((weights >= 0) & (weights < np.inf))).any():
        state = int(wrong.argmax())
        cause = f"the start's weight is {weights[state]:g} in state {state_name(finder.states, state)}"
        raise node.error(cause, "A weight is a finite number, 0 or more.")
    if not weights.any():
        raise node.error("the start's weight is 0 in every state", "Runs start in proportion to this formula.")
    weights = arithmetic.decoded(weights)
    return Start.drawn_from(weights / weights.sum())
