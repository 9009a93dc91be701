"""Where an optimal policy leads from the start: its likeliest path, and without chance, every optimal route."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import NamedTuple

import numpy as np

from dpsolve.analysis.lookahead import restricted
from dpsolve.model.arrays import Ints
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.problem import ENDED
from dpsolve.model.solution import Decisions, Lookahead, Solution

LONGEST_PATH = 5000  # steps
LONGEST_HORIZON = 30  # of a problem whose routes are listed
LISTED_ROUTES = 100
SEARCHED_ARCS = 100_000  # where free cycles can make the search for routes exponential


class Node(NamedTuple):
    t: int  # 0 without a horizon
    state: int  # or ENDED


class Route(NamedTuple):
    states: list[int]
    actions: list[int]


class Stage(NamedTuple):
    """The decisions in the states that can be reached after the same number of steps, at the most."""

    t: int
    lookahead: Lookahead


class Routes(NamedTuple):
    listed: list[Route]
    total: int | None  # None if there are more than those listed, and a free cycle kept them from being counted
    stages: list[Stage]  # from the first; none if the network has a cycle


def likeliest_path(solution: Solution) -> Ints:
    """The states from the start, if each step has its likeliest outcome, until the run ends or comes round again.

    Without a horizon a step that stays is passed over. Among equally likely outcomes it takes the best new state.
    The last item is ENDED if an outcome stops the run.
    """
    problem, by_time = solution.problem, _decisions_by_time(solution)
    if problem.start is None or by_time is None:
        return np.empty(0, int)
    path, seen, is_timed = [problem.start], {problem.start}, problem.criterion.horizon is not None
    for step in range(min(len(by_time), LONGEST_PATH) if is_timed else LONGEST_PATH):
        t, state = step * is_timed, np.array(path[-1:], np.int32)
        if (action := by_time[t].action[state]) == NO_ACTION:
            break
        listed, chances = problem.outcomes(t, state, action), dict[int, float]()
        for target, probability in zip(listed.next_state.tolist(), listed.probability.tolist(), strict=True):
            chances[target] = chances.get(target, 0.0) + probability
        ranks = {
            target: (round(chance, 9), target not in seen, target != ENDED, problem.sign * solution.values[target])
            for target, chance in chances.items()
            if is_timed or target != path[-1]
        }
        if not ranks:
            break
        path.append(max(ranks, key=ranks.__getitem__))
        if path[-1] == ENDED or (path[-1] in seen and not is_timed):
            break
        seen.add(path[-1])
    return np.array(path)


def optimal_routes(solution: Solution) -> Routes | None:
    """Of a small problem with a horizon or the total criterion. None if it has chance, or its runs do not end."""
    problem, by_time = solution.problem, _decisions_by_time(solution)
    if not (solution.converged and by_time) or len(by_time) > LONGEST_HORIZON or problem.factored:
        return None
    if any(problem.stage(t).longest_row > 1 for t in range(len(by_time))):
        return None
    arcs = _arcs(solution, by_time)
    start = _only_source(arcs) if problem.start is None else Node(0, problem.start)
    if start is None or start not in arcs or not np.isfinite(float(solution.values[start.state])):
        return None
    best = {node: [arc for arc in out if arc.optimal] for node, out in arcs.items()}
    found, is_complete = _simple_routes(best, start)
    if not found:  # the policy goes round for ever
        return None
    stages = []
    for nodes in _layers(arcs, start) or []:
        if states := sorted(node.state for node in nodes if node in arcs):
            stages.append(Stage(nodes[0].t, restricted(by_time[nodes[0].t].lookahead, np.array(states))))
    return Routes(found, len(found) if is_complete else _count(best, start), stages)


class _Arc(NamedTuple):
    action: int
    target: Node
    optimal: bool


_Network = dict[Node, list[_Arc]]  # a node where runs end is not a key


def _decisions_by_time(solution: Solution) -> list[Decisions] | None:
    """One for each time, or without a horizon for all. None if some stage was not kept."""
    horizon = solution.problem.criterion.horizon
    if horizon is None:
        return [solution.decisions]
    if len(solution.stages) <= horizon or not isinstance(solution.stages, tuple):
        return None
    return [stage.decisions for stage in solution.stages if stage.decisions]


def _arcs(solution: Solution, by_time: list[Decisions]) -> _Network:
    problem, arcs = solution.problem, _Network()
    for t, decisions in enumerate(by_time):
        state, action, _, optimal = decisions.lookahead
        if len(state):
            listed, later = problem.outcomes(t, state, action), 0 if problem.criterion.horizon is None else t + 1
            target = listed.next_state[listed.origin.searchsorted(np.arange(len(state)))]
            for s, a, reached, is_best in zip(
                *(part.tolist() for part in (state, action, target, optimal)), strict=True
            ):
                arcs.setdefault(Node(t, s), []).append(_Arc(a, Node(later, reached), is_best))
    return arcs


def _only_source(arcs: _Network) -> Node | None:
    """The node that nothing leads to, if there is just one."""
    sources = arcs.keys() - {arc.target for out in arcs.values() for arc in out}
    return sources.pop() if len(sources) == 1 else None


def _layers(arcs: _Network, start: Node) -> list[list[Node]] | None:
    """The nodes that can be reached, by the length of the longest way to them. None if there is a cycle."""
    sorter, waiting, seen = TopologicalSorter[Node](), [start], {start}
    for node in waiting:
        for arc in arcs.get(node, ()):
            sorter.add(arc.target, node)
            if arc.target not in seen:
                seen.add(arc.target)
                waiting.append(arc.target)
    try:
        sorter.prepare()
    except CycleError:
        return None
    layers = []
    while ready := sorter.get_ready():
        layers.append(list(ready))
        sorter.done(*ready)
    return layers


def _count(arcs: _Network, start: Node) -> int | None:
    if (layers := _layers(arcs, start)) is None:
        return None
    onward: dict[Node, int] = {}
    for node in (node for layer in reversed(layers) for node in layer):
        onward[node] = sum(onward[arc.target] for arc in arcs[node]) if node in arcs else 1
    return onward[start]


def _simple_routes(arcs: _Network, start: Node) -> tuple[list[Route], bool]:
    """The first routes that visit no node twice, by depth-first search, and whether they are all."""
    pending = [iter(arcs[start])]

    def search() -> Iterator[Route]:
        taken: dict[Node, int] = {start: NO_ACTION}  # the nodes on the way, each with the action that led to it
        for _ in range(SEARCHED_ARCS):
            if not pending:
                return
            if (arc := next(pending[-1], None)) is None:
                pending.pop()
                taken.popitem()
            elif arc.target not in arcs:
                yield Route([node.state for node in (*taken, arc.target)], [*taken.values(), arc.action][1:])
            elif arc.target not in taken:
                taken[arc.target] = arc.action
                pending.append(iter(arcs[arc.target]))

    found = list(islice(search(), LISTED_ROUTES + 1))
    return found[:LISTED_ROUTES], not pending
