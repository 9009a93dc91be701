"""A given policy, which may be randomised, as cells, as JSON and as a CSV column."""

from typing import Any

import numpy as np

from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.policy import Policy, numbering
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Decisions, Lookahead
from dpsolve.model.spaces import Column
from dpsolve.report.document import Cell
from dpsolve.report.formats.columns import Texts, column, json_items, texts
from dpsolve.report.formats.json import Items, label_pieces
from dpsolve.report.names import action_column
from dpsolve.report.parts.layout import Layout
from dpsolve.report.parts.tables import LISTED_TIES, action_signs, policy_cells
from dpsolve.report.style import significant


def taken(problem: Problem, policy: Policy, t: int) -> Decisions:
    """The policy as `Decisions`, so that it is drawn like an optimal one: its actions tie, and Q is the probability."""
    mdp, rule = numbering(problem, t), policy.rule(t)
    acting = mdp.action[rule.pairs] != NO_ACTION
    pairs = rule.pairs[acting]
    every = Lookahead(mdp.state_of_pair[pairs], mdp.action[pairs], rule.probability[acting], acting[acting])
    return Decisions(t, mdp.action[rule.likeliest(mdp)[: len(problem.states)]], lambda: every)


def probability_cells(layout: Layout, policy: Policy, t: int, states: Ints) -> list[Cell]:
    """Equally likely actions are drawn as ties are, and others with their probabilities."""
    decisions = taken(layout.problem, policy, t)
    cells, (state, action, probability, _) = policy_cells(layout, decisions, states), decisions.lookahead
    for place, (low, high) in enumerate(zip(*np.searchsorted(state, [states, states + 1]).tolist(), strict=True)):
        if high - low > 1 and np.ptp(probability[low:high]) > 1e-9:
            at = low + np.argsort(-probability[low:high], kind="stable")[: LISTED_TIES + 1]
            signs = action_signs(layout, t, state[at], action[at])
            parts = [f"{sign}:{significant(p, 3)}" for sign, p in zip(signs, probability[at], strict=True)]
            if high - low > len(at):
                parts.append(f"{high - low - len(at)} others")
            cells[place] = Cell("|".join(parts))
        elif high - low > LISTED_TIES and not layout.is_map:
            cells[place] = Cell(f"any of {high - low}")
    return cells


def probability_items(problem: Problem, policy: Policy, t: int) -> Items:
    """Per state: null, one action, or a mapping from action to probability."""

    def write(at: Ints) -> bytes:
        state, action, probability, starts = _part(problem, policy, t, at)
        keys = texts(action_column(problem, t, state, action), lambda names: json_items(names.astype(str)))
        items = _bytes(b"{") + _joined(keys + _bytes(b":") + json_items(probability), starts, b",") + _bytes(b"}")
        alone = starts[:-1][np.diff(starts) == 1]
        acting = alone[action[alone] != NO_ACTION]
        items[state[alone] - at[0]] = b"null"
        if len(acting):
            pieces = label_pieces(problem.actions(t, state[acting], action[acting]))
            items[state[acting] - at[0]] = sum(map(_bytes, pieces), _bytes(b""))
        return b",".join(items.tolist()) + b","

    mdp = numbering(problem, t)
    return Items(len(problem.states), write, max(1, 100_000 * mdp.n_states // len(policy.rule(t).pairs)))


def probability_column(problem: Problem, policy: Policy, t: int, at: Ints) -> Column:
    """Such as `up:0.25|down:0.75`, for some consecutive states."""
    state, action, probability, starts = _part(problem, policy, t, at)
    names = texts(action_column(problem, t, state, action), lambda levels: levels.astype(str).astype(object))
    distinct, codes = np.unique(probability, return_inverse=True)
    suffixes = np.array(["" if p == 1 else f":{p!r}" for p in distinct.tolist()], object)
    return column("action", _joined(np.where(action == NO_ACTION, "", names + suffixes[codes]), starts, "|"))


def _part(problem: Problem, policy: Policy, t: int, at: Ints) -> tuple[Ints, Ints, Floats, Ints]:
    """The rule in some consecutive states: each pair's state, action and probability, and where each state's begin."""
    mdp, rule = numbering(problem, t), policy.rule(t)
    starts = np.searchsorted(rule.pairs, mdp.first_pair[at[0] : at[-1] + 2])
    own = slice(starts[0], starts[-1])
    return mdp.state_of_pair[rule.pairs[own]], mdp.action[rule.pairs[own]], rule.probability[own], starts - starts[0]


def _joined(parts: Texts, starts: Ints, separator: bytes | str) -> Texts:
    """For each state, its parts joined by the separator."""
    ends = np.full(len(parts), _bytes(separator))
    ends[starts[1:] - 1] = separator[:0]
    return np.add.reduceat(parts + ends, starts[:-1])


def _bytes(piece: Any) -> Texts:
    """As an array of objects, so that + joins texts item by item."""
    return np.asarray(piece, object)
