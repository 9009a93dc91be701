"""kind: grid. `map` and `cells` say what stands where, and `dynamics` where a step leads."""

from collections.abc import Callable

import numpy as np

from dpsolve import arithmetic, limits
from dpsolve.io.located import Fields, Items, Node, Text
from dpsolve.io.spec import choose, expect
from dpsolve.kinds.context import Context, refuse_flag
from dpsolve.kinds.finite import Dynamics, assemble, distribution
from dpsolve.kinds.grid.cells import Cells
from dpsolve.kinds.grid.dynamics import DIRECTIONS, RESTART, Geometry, GridDynamics, Restarting
from dpsolve.kinds.grid.spec import GridSpec
from dpsolve.kinds.lower import NEGATIVE_TOLERANCE, offered_pairs
from dpsolve.kinds.moves import StepPayoffs, move_payoffs, read_payoffs, step_payoffs
from dpsolve.kinds.payoffs import PerState, read_objective, refuse_unpaid_step
from dpsolve.kinds.states import state_name
from dpsolve.model.arrays import Bools, Floats, Ints, offsets, owners
from dpsolve.model.problem import ENDED, Problem
from dpsolve.model.spaces import MOVES, ListedActions, States

# Where a move (down, right) goes instead, as seen by the one who makes it.
_SLIPS: dict[str, Callable[[int, int], tuple[int, int]]] = {
    "forward": lambda down, right: (down, right),
    "left": lambda down, right: (-right, down),
    "right": lambda down, right: (right, -down),
    "back": lambda down, right: (-down, -right),
    "stay": lambda down, right: (0, 0),
}


def build(spec: GridSpec, context: Context) -> Problem:
    objective, names = read_objective(spec, context), _actions(spec.actions)
    directions, probabilities = _slips(spec.slip, [*names, "stay"], context)  # the last action is `exit`
    ways = probabilities.shape[1]
    payoffs = read_payoffs(spec, context, ("row", "col"))
    cells = Cells(spec, context, payoffs, len(names), len(names) * ways)
    roles = {role: cells.having(role) for role in ("terminal", "exit", "jump", "teleport")}
    grid = GridDynamics(
        Geometry(cells.states, _wind(spec.wind, cells.states.shape, context)),
        directions,
        probabilities,
        _payoffs(spec, context, names, payoffs, cells),
        jump=cells.destinations("jump") if roles["jump"].any() else None,
        departs=roles["exit"] | roles["teleport"],
        departure=np.where(roles["exit"], ENDED, cells.destinations("teleport")),
    )
    counts, action = offered_pairs(_offered(spec, names, grid.geometry, roles, cells.states))
    actions = ListedActions(np.array([*names, "exit"], object))
    dynamics = Dynamics(cells.states, actions, counts, action, grid.outcomes, len(action) * ways)
    if cells.start.start_distribution is not None and (roles["jump"] | roles["teleport"]).any():
        dynamics = _with_restarts(spec, dynamics, grid, cells.start.start_distribution)
    marks = {role: np.flatnonzero(has) for role, has in roles.items() if has.any()}
    return assemble(spec, context, dynamics, objective, marks=marks, **cells.start._asdict())


def _with_restarts(spec: GridSpec, dynamics: Dynamics, grid: GridDynamics, start: Floats) -> Dynamics:
    starts = np.flatnonzero(start).astype(np.int32)
    restarts = int((grid.outcomes(0, owners(offsets(dynamics.counts)), dynamics.action).next_state == RESTART).sum())
    most_outcomes = dynamics.most_outcomes + restarts * len(starts)
    limits.check_model_size(len(start), len(dynamics.action), most_outcomes, spec.error("start", "").place)
    return dynamics._replace(outcomes=Restarting(grid, starts, start[starts]).outcomes, most_outcomes=most_outcomes)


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
    ways = {"forward": arithmetic.decoded(1.0)}
    if node is not None and isinstance(node := context.expanded(node), Fields):
        given = {choose(key, _SLIPS, "way to slip"): context.number(value) for key, value in node.items()}
        ways = dict(zip(given, distribution(list(given.values()), node, "'slip'"), strict=True))
    elif node is not None:
        slip = context.number(node)
        if not -NEGATIVE_TOLERANCE <= slip <= 1 + NEGATIVE_TOLERANCE:
            raise node.error(f"'slip' must be from 0 to 1, not {slip:.12g}")
        slip = arithmetic.decoded(min(1.0, max(0.0, slip)))
        ways = {"forward": 1 - slip, "left": slip / 2, "right": slip / 2}
    ways = {way: probability for way, probability in ways.items() if probability > 0}
    directions = [[DIRECTIONS[_SLIPS[way](*MOVES[name])] for way in ways] for name in names]
    probabilities = [np.eye(len(ways), dtype=int)[0] if name == "stay" else list(ways.values()) for name in names]
    return np.array(directions), np.array(probabilities, arithmetic.dtype())


def _wind(node: Node | None, shape: tuple[int, ...], context: Context) -> Ints | None:
    if node is None:
        return None
    refuse_flag(node)
    rows, cols = shape
    if isinstance(node, Text) and "col" in context.names(node):
        wind = context.expression(node).evaluate(context.scope, {"col": np.arange(cols)})
    else:
        wind = context.array(node)
    if wind.dtype == object or wind.shape not in ((), (cols,), (1, cols), (cols, 1)):
        raise node.error(f"'wind' needs one number for each of the {cols} columns, and has {wind.size}")
    if (wind != np.rint(wind)).any():
        raise node.error(f"'wind' must be whole numbers, not {wind[wind != np.rint(wind)][0]:g}")
    return np.broadcast_to(np.clip(wind.ravel(), -rows - 1, rows + 1).astype(int), cols)


def _payoffs(
    spec: GridSpec, context: Context, names: list[str], payoffs: dict[str, PerState], cells: Cells
) -> StepPayoffs:
    """The block's payoffs, with those of single cells in their place."""
    moving = np.array([name != "stay" for name in names] + [False])
    move = move_payoffs(spec, context, moving, lambda key: names.index(choose(key, names, "action")))
    terminal, has_own = cells.having("terminal"), cells.having("step")
    paying = ~(terminal | cells.having("exit"))
    paid = step_payoffs(payoffs, cells.states, paying, terminal & ~has_own, move, "grid")
    step = cells.overlay(cells.overlay(paid.step, "step"), "exit")
    for text, where in cells.terminal_steps():
        refuse_unpaid_step(step, paying, where, True, text, cells.states, "grid")
    if paid.enter is None and not cells.having("enter").any():
        return paid._replace(step=step)
    return paid._replace(step=step, enter=cells.overlay(np.nan if paid.enter is None else paid.enter, "enter"))


def _offered(spec: GridSpec, names: list[str], geometry: Geometry, roles: dict[str, Bools], states: States) -> Bools:
    """By state and action, the last action being `exit`."""
    acting = ~(roles["terminal"] | roles["exit"])
    offered = np.repeat(acting[:, None], len(names) + 1, axis=1)
    offered[:, -1] = roles["exit"]
    if spec.blocked == "forbid":
        for action, name in enumerate(names):
            offered[:, action] &= geometry.is_open(DIRECTIONS[MOVES[name]])
        stuck = acting & ~offered.any(axis=1)
        offered[stuck, :-1] = True  # a teleport needs no way out
        if (stuck := stuck & ~roles["teleport"]).any():
            cause = f"state {state_name(states, int(stuck.argmax()))} offers no action: every move from it is blocked"
            hint = "If one may stay there, add 'stay' to the actions. If no run can be there, make the cell a wall."
            raise spec.error("blocked", cause, hint)
    return offered
