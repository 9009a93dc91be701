"""Reads submitted Q-values: for each state, a number for each action."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np

from dpsolve.errors import InputError
from dpsolve.io.located import PLACEHOLDERS
from dpsolve.io.tables.numerals import is_number
from dpsolve.model.arrays import Bools
from dpsolve.model.policy import Numbers, acting_states
from dpsolve.model.problem import Problem
from dpsolve.submissions.actions import Offer
from dpsolve.submissions.entries import Entries, Subject, as_numbers
from dpsolve.submissions.given import Given
from dpsolve.submissions.reading import read_entries
from dpsolve.submissions.sections import Q, part_named

# A caption, a key or a heading; but not the Q1 or Q2 of a question.
_MENTION = re.compile(r"""(?im)(?<![^\W_])q(?:[ _-]?(?:value|table|function)|\*? ?[\[(:=,;"']|_[a-z]| *$|  )""")


def mentions_q(given: Given) -> bool:
    if isinstance(given.data, Mapping) and len(given.data) < 100 and any(part_named(key) == Q for key in given.data):
        return True
    return given.text is not None and _MENTION.search(given.text.text[:500_000]) is not None


def read_q_values(problem: Problem, given: Given) -> dict[int, Numbers] | None:
    """By time, a number for each pair of that time's model; None if there are none that can be read."""
    offer = Offer(problem, 0)

    is_action = cache(lambda name: offer.action(name) is not None)

    def readable(entries: Entries) -> Bools:
        rows = [list(_by_action(item, offer, problem)) for item in entries.items]
        return np.array([bool(row) and all(is_action(str(name)) and _is_q(q) for name, q in row) for row in rows], bool)

    needed = acting_states(problem, "exit", "jump")
    subject = Subject(problem, Q, offer.fits, readable, needed, True, offer.variables, offer.labels)
    try:
        found = read_entries(given, subject).by_time
    except InputError:
        return None
    tables = {}
    for t, entries in found.items():
        if t != problem.criterion.horizon:
            offer = Offer(problem, t) if problem.time_varying and t > 0 else offer
            tables[t] = _per_pair(entries.within(acting_states(problem)), offer, problem)
    return tables if any(not np.isnan(table.values).all() for table in tables.values()) else None


def _is_q(item: Any) -> bool:
    text = str(item).removesuffix("*")
    return isinstance(item, float) or is_number(text) or text.lower() in (*PLACEHOLDERS, "none")


def _by_action(item: Any, offer: Offer, problem: Problem) -> Iterable[tuple[Any, Any]]:
    """A list has its numbers in the order of the actions, where the problem gives them one."""
    if isinstance(item, Mapping):
        return item.items()
    if isinstance(item, list | tuple) and problem.kind in ("mdp", "line") and len(item) == offer.mdp.action.max() + 1:
        codes = np.arange(len(item))
        return zip(problem.actions(0, np.zeros_like(codes), codes)[0].values.tolist(), item, strict=True)
    return ()


def _per_pair(entries: Entries, offer: Offer, problem: Problem) -> Numbers:
    """A number for an action that its state does not offer is passed over."""
    states, wanted, items, actions = [], [], [], dict[str, Any]()
    for state, row in zip(entries.state.tolist(), entries.items, strict=True):
        for name, item in _by_action(row, offer, problem):
            if (key := str(name)) not in actions:
                actions[key] = offer.action(name)
            if actions[key] is not None:
                states.append(state)
                wanted.append(actions[key])
                items.append(item.removesuffix("*") if isinstance(item, str) else item)  # the screen stars the best
    pairs = offer.find(np.array(states), np.array(wanted))[0] if states else np.zeros(0, int)
    offered = np.flatnonzero(pairs >= 0)
    return as_numbers([items[index] for index in offered], entries.separator, pairs[offered], offer.mdp.n_pairs)
