"""kind: line. The states are whole numbers, and each action moves by a whole number."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from dpsolve import arithmetic, limits
from dpsolve.errors import choose_from
from dpsolve.io.located import Fields, Items, Node, Text
from dpsolve.io.spec import Value, expect
from dpsolve.kinds.context import Context
from dpsolve.kinds.finite import Dynamics, assemble, distribution
from dpsolve.kinds.lower import offered_pairs
from dpsolve.kinds.moves import MovingSpec, StepPayoffs, move_payoffs, read_payoffs, step_payoffs
from dpsolve.kinds.params import join_params
from dpsolve.kinds.payoffs import read_objective
from dpsolve.kinds.start import read_start
from dpsolve.kinds.states import StateFinder, state_name
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.problem import Outcomes, Problem, Start
from dpsolve.model.spaces import Axis, Column, ListedActions, States


class LineSpec(MovingSpec):
    states: Value = Field(description="a..b, or a count n for 0..n-1.")
    actions: Value | None = Field(None, description="Whole displacements: a list, or a..b. By default -1, 0 and 1.")
    noise: Value | None = Field(None, description="{displacement: probability}")
    terminal: Value | None = Field(None, description="The states in which the run is over.")


class LineDynamics(NamedTuple):
    """x' = x + u + w, clipped to the ends."""

    length: int
    moves: Ints
    noise: Ints
    probabilities: Floats
    payoffs: StepPayoffs

    def outcomes(self, t: int, states: Ints, actions: Ints) -> Outcomes:
        aimed = (states + self.moves[actions])[:, None] + self.noise
        reached = np.clip(aimed, 0, self.length - 1)
        payoff = self.payoffs.of(states, actions, reached, reached != aimed)
        origin, way = np.indices(aimed.shape, np.int32).reshape(2, -1)
        noise = (Column("w", self.noise, way),) if len(self.noise) > 1 else ()
        return Outcomes(origin, self.probabilities[way], reached.ravel(), payoff.ravel(), noise)


def build(spec: LineSpec, context: Context) -> Problem:
    objective = read_objective(spec, context)
    span, moves = _span(spec.states, context), _moves(spec.actions, context)
    noise, probabilities = _noise(spec.noise, context)
    n_pairs = len(span) * len(moves)
    limits.check_model_size(len(span), n_pairs, n_pairs * len(noise), spec.states.place)
    states = States((Axis("x", np.arange(span.start, span.stop)),))
    join_params(spec, context, states.axes)
    finder = StateFinder(states, context)
    terminal = _terminal(spec.terminal, finder)

    def find_action(key: Text) -> int:
        move = context.whole(key, what="an action")
        if move not in moves:
            raise key.error(f"unknown action {key.shown}", choose_from(moves))
        return moves.index(move)

    steps = np.array(moves)
    move = move_payoffs(spec, context, steps != 0, find_action)
    payoffs = step_payoffs(read_payoffs(spec, context, ["x"]), states, ~terminal, terminal, move, "line")
    line = LineDynamics(len(span), steps, noise, probabilities, payoffs)
    counts, action = offered_pairs(_offered(spec, steps, terminal, states))
    dynamics = Dynamics(states, ListedActions(steps), counts, action, line.outcomes, len(action) * len(noise))
    start = Start() if spec.start is None else read_start(spec.start, finder, dynamics.counts == 0)
    marks = {"terminal": np.flatnonzero(terminal)} if terminal.any() else {}
    return assemble(spec, context, dynamics, objective, marks=marks, **start._asdict())


def _range(node: Node, context: Context) -> range | None:
    """The whole numbers of 'a..b'; None if it is written otherwise."""
    if not isinstance(node, Text) or ".." not in node:
        return None
    split = node.index("..")
    low, high = (context.whole(end, what="each end of a range") for end in (node.part(0, split), node.part(split + 2)))
    if low > high:
        raise node.error(f"the range {low}..{high} is empty", "Put the smaller end first.")
    return range(low, high + 1)


def _span(node: Node, context: Context) -> range:
    if not isinstance(node, Items):
        return _range(node, context) or range(context.whole(node, 1, what="the number of states"))
    listed = [context.whole(item, what="a state") for item in node]
    if not listed or listed != list(range(listed[0], listed[0] + len(listed))):
        raise node.error("the states of a line are consecutive whole numbers", "Write them as a..b.")
    return range(listed[0], listed[-1] + 1)


def _moves(node: Node | None, context: Context) -> range | list[int]:
    if node is None:
        return range(-1, 2)
    return _range(node, context) or _distinct(list(expect(context.expanded(node), Items)), node, "action", context)


def _distinct(items: list[Node], where: Node, what: str, context: Context) -> list[int]:
    found: dict[int, None] = {}
    for item in items:
        number = context.whole(item, what=f"each {what}")
        if number in found:
            raise item.error(f"the {what} {number} is listed twice", "Keep one of the two.")
        found[number] = None
    if not found:
        raise where.error(f"at least one {what} is needed here")
    return list(found)


def _noise(node: Node | None, context: Context) -> tuple[Ints, Floats]:
    if node is None:
        return np.zeros(1, int), np.ones(1, arithmetic.dtype())
    given = expect(context.expanded(node), Fields)
    displacements = np.array(_distinct(list(given), node, "displacement", context))
    probabilities = distribution([context.number(value) for value in given.values()], node, "'noise'")
    return displacements[probabilities > 0], probabilities[probabilities > 0]


def _terminal(node: Node | None, finder: StateFinder) -> Bools:
    terminal = np.zeros(len(finder.states), bool)
    if node is None or node == "":
        return terminal
    context, levels = finder.context, finder.states.axes[0].levels
    if isinstance(node, Text) and ".." not in node and "x" in context.names(node):
        return context.expression(node).evaluate(context.scope, {"x": levels}) != 0
    listed = node if ".." in node else context.expanded(node)
    for item in listed if isinstance(listed, Items) else [listed]:
        span = _range(item, context)
        ends = [Text(end).beside(item) for end in (span[0], span[-1])] if span else [item]
        terminal[finder.state(ends[0]) : finder.state(ends[-1]) + 1] = True
    return terminal


def _offered(spec: LineSpec, moves: Ints, terminal: Bools, states: States) -> Bools:
    offered = np.repeat(~terminal[:, None], len(moves), axis=1)
    if spec.blocked == "forbid":
        x = np.arange(len(states))[:, None]
        offered &= (moves >= -x) & (moves < len(states) - x)
        if (stuck := ~terminal & ~offered.any(axis=1)).any():
            cause = f"state {state_name(states, int(stuck.argmax()))} offers no action: every move leaves the line"
            hint = "If one may stay there, add 0 to the actions. If the run ends there, make the state terminal."
            raise spec.error("blocked", cause, hint)
    return offered
