"""A small MDP as a graph: where its nodes stand, and the curve of each arrow. Points are complex numbers x + iy."""

from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.problem import ENDED, Problem
from dpsolve.model.solution import Decisions
from dpsolve.report.names import action_names

MOST_NODES, MOST_IN_A_RING, MOST_OUTCOMES = 20, 9, 80
RADIUS = 0.3  # of a node
COLUMN_GAP, ROW_GAP, RING_GAP = 1.9, 1.35, 2.1
LOOP = 0.95  # how far from its node's centre the control points of a loop are


class Transition(NamedTuple):
    action: int
    name: str
    probability: float
    payoff: float


class Edge(NamedTuple):
    """All the transitions from one node to another."""

    origin: int
    target: int
    transitions: list[Transition]
    curve: tuple[complex, complex, complex, complex]  # a cubic Bézier curve, from rim to rim

    def at(self, share: float) -> complex:
        a, b, c, d = self.curve
        rest = 1 - share
        return rest**3 * a + 3 * rest**2 * share * b + 3 * rest * share**2 * c + share**3 * d


class Diagram(NamedTuple):
    nodes: list[complex]  # one per state, and one more for the end of a run if some transition ends it
    edges: list[Edge]

    def bounds(self, margin: float) -> tuple[complex, complex]:
        """The lower left and upper right corners of a box that holds it."""
        points = np.array([*self.nodes, *(edge.at(0.5) for edge in self.edges)])
        low, high = complex(points.real.min(), points.imag.min()), complex(points.real.max(), points.imag.max())
        return low - margin * (1 + 1j), high + margin * (1 + 1j)

    def taken(self, decisions: Decisions | None) -> list[list[Transition]]:
        """For each edge, its transitions under an optimal action."""
        chosen = set()
        if decisions:
            state, action, _, optimal = decisions.lookahead
            chosen = set(zip(state[optimal].tolist(), action[optimal].tolist(), strict=True))
        return [[each for each in edge.transitions if (edge.origin, each.action) in chosen] for edge in self.edges]


def diagram_of(problem: Problem) -> Diagram | None:
    """None unless the problem is an `mdp` small enough to read as a graph."""
    count = len(problem.states)
    if problem.kind != "mdp" or problem.drawing or count > MOST_NODES or problem.mdp.expanded_entries > MOST_OUTCOMES:
        return None
    mdp = problem.mdp
    offered = mdp.action != NO_ACTION
    states, codes = mdp.state_of_pair[offered], mdp.action[offered]
    if not len(states):
        return None
    listed, names = problem.outcomes(0, states, codes), action_names(problem, 0, states, codes)
    between: dict[tuple[int, int], list[Transition]] = {}
    for pair, probability, target, payoff in zip(*(part.tolist() for part in listed[:4]), strict=True):
        transition = Transition(int(codes[pair]), names[pair], float(probability), float(payoff))
        between.setdefault((int(states[pair]), count if target == ENDED else target), []).append(transition)
    count += any(target == count for _, target in between)
    columns = _columns(count, list(between))
    if columns is None and count > MOST_IN_A_RING:
        return None
    nodes = _ring(count) if columns is None else _in_columns(columns)
    edges = [
        Edge(*ends, transitions, _curve(nodes, *ends, ends[::-1] in between, columns is None))
        for ends, transitions in between.items()
    ]
    return Diagram(nodes, edges)


def _columns(count: int, arrows: list[tuple[int, int]]) -> list[list[int]] | None:
    """The nodes in columns such that every arrow but a loop points to the right; None if there is a cycle."""
    sorter = TopologicalSorter({node: [a for a, b in arrows if b == node != a] for node in range(count)})
    try:
        sorter.prepare()
    except CycleError:
        return None
    columns = []
    while ready := sorter.get_ready():
        columns.append(sorted(ready))
        sorter.done(*ready)
    return columns


def _in_columns(columns: list[list[int]]) -> list[complex]:
    points = {
        node: complex(COLUMN_GAP * x, ROW_GAP * ((len(column) - 1) / 2 - y))
        for x, column in enumerate(columns)
        for y, node in enumerate(column)
    }
    return [points[node] for node in sorted(points)]


def _ring(count: int) -> list[complex]:
    """Clockwise from the left."""
    radius = RING_GAP / 2 / np.sin(np.pi / count)
    first = np.pi if count == 2 else np.pi / 2 + np.pi / count
    return (radius * np.exp(1j * (first - 2 * np.pi * np.arange(count) / count))).tolist()


def _curve(
    nodes: list[complex], origin: int, target: int, two_way: bool, in_ring: bool
) -> tuple[complex, complex, complex, complex]:
    """A loop points outwards. An arrow bends if there is one back, or a node in its way."""
    start, end = nodes[origin], nodes[target]
    if origin == target:
        outward, turn = start / abs(start) if in_ring else 1j, complex(np.exp(0.5j))
        left, right = outward * turn, outward / turn
        return start + RADIUS * left, start + LOOP * left, start + LOOP * right, start + RADIUS * right
    line = end - start
    along = (np.array(nodes) - start) / line
    is_blocked = ((along.real > 0.01) & (along.real < 0.99) & (abs(along.imag * line) < 1.2 * RADIUS)).any()
    bend = -0.25j if is_blocked else 0.13j if two_way else 0
    first, second = start + line * (1 / 3 + bend), start + line * (2 / 3 + bend)
    leaving, arriving = (first - start) / abs(first - start), (second - end) / abs(second - end)
    return start + RADIUS * leaving, first, second, end + RADIUS * arriving
