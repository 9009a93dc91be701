"""From actions as people write them (arrows, letters, names, numbers, ties, probabilities) to the pairs of a model."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from dpsolve import arithmetic, limits
from dpsolve.expr.values import LabelCodes
from dpsolve.kinds.labels import PRINTED, LabelIndex, to_numbers
from dpsolve.model.arrays import Bools, Floats, Ints, gather, owners
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.policy import PairKeys
from dpsolve.model.problem import Problem
from dpsolve.model.spaces import Column
from dpsolve.submissions.naming import by_variable

_SPELLINGS = {
    "up": "↑ ⬆ ⇧ ⇑ ▲ ∧ ^ u n north uparrow",
    "down": "↓ ⬇ ⇩ ⇓ ▼ ∨ v d s south downarrow",
    "left": "← ⬅ ⇦ ⇐ ◀ ◄ < <- l w west leftarrow",
    "right": "→ ➡ ⮕ ⇨ ⇒ ▶ ► > -> r e east rightarrow",
    "stay": "• · ● ○ o . 0 bullet circ",
    "up-left": "↖ (^<) ul nw north-west northwest nwarrow",
    "up-right": "↗ (^>) ur ne north-east northeast nearrow",
    "down-left": "↙ (v<) dl sw south-west southwest swarrow",
    "down-right": "↘ (v>) dr se south-east southeast searrow",
}
_MOVES = {sign: move for move, signs in _SPELLINGS.items() for sign in (move, *signs.split())}
_ON_A_LINE = {"left": -1, "stay": 0, "right": 1}

PAIRS_AT_ONCE = 200_000

Action = tuple[float, ...]  # a number for each variable; a label as its code
Choice = list[tuple[Action, float]]  # actions with their probabilities


class Offer:
    """The actions of a problem at one time."""

    def __init__(self, problem: Problem, t: int) -> None:
        self.problem, self.t, self.kind, self.codes = problem, t, problem.kind, LabelCodes()
        columns = self._list()
        self.variables = tuple(column.name for column in columns)
        self.fractional = [column.levels.dtype.kind == "f" for column in columns]
        named = (level for column in columns if column.levels.dtype.kind in "OU" for level in column.levels.tolist())
        self.labels = [label for label in dict.fromkeys(named) if isinstance(label, str)]
        self._labels = LabelIndex(self.labels)
        self._moves = {_MOVES[key]: self.codes.code(name) for name in self.labels if (key := name.lower()) in _MOVES}
        self._moves |= _ON_A_LINE if self.kind == "line" else {}
        self._s_is_stay = False

    def _list(self) -> list[Column]:
        self.mdp = self.problem.stage(self.t)
        return self._tabulate(self.mdp.first_pair, self.mdp.state_of_pair, self.mdp.action)

    def _tabulate(self, first_pair: Ints, state: Ints, action: Ints) -> list[Column]:
        """Notes the value of each action variable in these pairs, among which `find` then looks."""
        acting = np.flatnonzero(action != NO_ACTION)
        columns = self.problem.actions(self.t, state[acting], action[acting])
        self.first_pair, self.values = first_pair, np.full((len(columns), len(action)), np.inf)
        for row, column in zip(self.values, columns, strict=True):
            self.codes.keep_apart(column.levels.tolist() if column.levels.dtype == object else ())
            row[acting] = self.codes.varying(column.levels).data[column.codes]
        return columns

    @property
    def counts(self) -> Ints:
        """Of each state's actions."""
        return np.diff(self.first_pair)

    def offered(self, state: int) -> Ints:
        return self.mdp.action[self.first_pair[state] : self.first_pair[state + 1]]

    def note_alphabet(self, texts: Iterable[object]) -> None:
        """S is south among N, W and E, but among other arrows it can only be stay."""
        signs = {text.lower() for text in texts if isinstance(text, str) and len(text) == 1}
        self._s_is_stay = "stay" in self._moves and bool(signs & _MOVES.keys() - set("nsweo.0•"))

    def choice(self, item: Any) -> Choice | None:
        """One action, several that are equally likely, or several with their probabilities; otherwise None."""
        if (action := self.action(item)) is not None:
            return [(action, 1.0)]
        if isinstance(item, str):
            item = _several(item)
        if not (isinstance(item, Mapping | list | tuple) and item):
            return None
        probabilities = [arithmetic.ratio(1, len(item))] * len(item)
        if isinstance(item, Mapping):
            probabilities = to_numbers(list(item.values())).tolist()
        actions = [action for action in map(self.action, item) if action is not None]
        if len(actions) < len(item) or (len(set(actions)) < len(item)) or np.isnan(probabilities).any():
            return None
        return list(zip(actions, probabilities, strict=True))

    def fits(self, cell: str) -> bool:
        return self.choice(cell) is not None or (self.kind == "grid" and self._is_row_of_signs(cell))

    def find(self, state: Ints, wanted: Floats) -> tuple[Ints, Bools]:
        """The pair of each state with the wanted row of values, or -1; and whether it is only the nearest.

        A variable that takes fractions goes to its nearest value, if it lies within those that the state offers.
        """
        starts, pairs = gather(self.first_pair, state)
        asker, first = owners(starts), starts[:-1]
        distance = np.zeros(len(pairs))
        for values, want, fractional in zip(self.values, wanted.T, self.fractional, strict=True):
            gap = values[pairs] - want[asker]
            if fractional:
                slack = PRINTED * abs(want) + 1e-12
                inside = (np.minimum.reduceat(gap, first) <= slack) & (np.maximum.reduceat(gap, first) >= -slack)
                distance += np.where(inside[asker], np.maximum(abs(gap), 1e-300), np.inf)
            else:
                distance[~(abs(gap) <= 1e-9)] = np.inf
        least = np.minimum.reduceat(distance, first)
        nearest = np.flatnonzero(distance == least[asker])
        found = np.where(least < np.inf, pairs[nearest[np.searchsorted(nearest, first)]], -1)
        return found, (found >= 0) & (least > PRINTED * abs(wanted[:, self.fractional]).sum(axis=1) + 1e-9)

    def action(self, item: Any) -> Action | None:
        if len(self.variables) == 1 and not isinstance(item, Mapping | list | tuple):
            parts = [str(item).removeprefix(f"{self.variables[0]}=")]
        else:
            parts = list(item if isinstance(item, list | tuple) else by_variable(item, self.variables))
        values = tuple(value for value in map(self._value, map(str, parts)) if value is not None)
        return values if len(values) == len(parts) == len(self.variables) else None

    def _value(self, text: str) -> float | None:
        if (position := self._labels.position(text)) >= 0:
            return self.codes.code(self.labels[position])
        sign = re.sub(r"[_ ]", "-", text.strip().strip("'\"").lower().replace("\ufe0f", ""))
        move = "stay" if sign == "s" and self._s_is_stay else _MOVES.get(sign)
        if move in self._moves and (self.kind == "grid" or sign not in "0."):
            return self._moves[move]
        number = np.nan if self.kind == "grid" else float(to_numbers([text], ";")[0])
        return number if abs(number) < 1e300 else None

    def _is_row_of_signs(self, cell: str) -> bool:
        signs = [sign for sign in cell[:200] if sign.isupper() or not sign.isalnum() or sign in "vo"]
        return len(signs) == len(cell[:200]) > 1 and 2 * sum(sign.lower() in _MOVES for sign in signs) >= len(signs)


class UnlistedOffer(Offer):
    """Of a factored problem, whose pairs are listed a block of states at a time. They are numbered by `PairKeys`."""

    def _list(self) -> list[Column]:
        assert self.problem.factored
        self.model, acting = self.problem.factored, np.flatnonzero(~self.problem.idle())
        return self._list_block(acting[:: len(acting) // 100 + 1])[0]

    def _list_block(self, states: Ints) -> tuple[list[Column], Ints]:
        state, action = self.model.offers(self.t, states.astype(np.int32))
        first_pair = np.append(state.searchsorted(states), len(state))
        return self._tabulate(first_pair, state, action), PairKeys.pairs_at(state, action)

    @cached_property
    def _survey(self) -> tuple[Ints, Ints]:
        counts, only = [], []
        for block in self.model.blocks():
            state, action = self.model.offers(self.t, block)
            counts.append(np.bincount(state - block[0], minlength=len(block)).astype(np.int32))
            is_only = counts[-1][state - block[0]] == 1
            only.append(PairKeys.pairs_at(state[is_only], action[is_only]))
        return np.concatenate(counts), np.concatenate(only)

    @property
    def counts(self) -> Ints:
        return self._survey[0]

    @property
    def only_pairs(self) -> Ints:
        """Those of the states that have no choice."""
        return self._survey[1]

    def offered(self, state: int) -> Ints:
        return self.model.offers(self.t, np.array([state], np.int32))[1]

    def every_pair(self) -> Ints:
        limits.check_model_size(len(self.counts), int(self.counts.sum(dtype=np.int64)), 0, None, "Name the actions.")
        return np.concatenate([PairKeys.pairs_at(*self.model.offers(self.t, block)) for block in self.model.blocks()])

    def find(self, state: Ints, wanted: Floats) -> tuple[Ints, Bools]:
        found, rounded = np.full(len(state), -1), np.zeros(len(state), bool)
        order = np.flatnonzero(self.counts[state])
        order = order[np.argsort(state[order], kind="stable")]
        ends = np.flatnonzero(np.diff(np.cumsum(self.counts[state[order]], dtype=np.int64) // PAIRS_AT_ONCE)) + 1
        for entries in filter(len, np.split(order, ends)):
            states, place = np.unique(state[entries], return_inverse=True)
            keys = self._list_block(states)[1]
            pairs, rounded[entries] = super().find(place, wanted[entries])
            found[entries] = np.where(pairs >= 0, keys[pairs], -1)
        return found, rounded


def _several(text: str) -> list[str] | dict[str, str]:
    """`a | b`, `a: 0.3 | b: 0.7`, `a/b`, `a, b` or `↓→`."""
    text = unicodedata.normalize("NFC", text).replace("\ufe0f", "").strip().removeprefix("'")[:100_000]
    parts = re.split(r"\s*\|\s*" if "|" in text or ":" in text or "=" in text else r"\s+or\s+|\s*[/,;\s]\s*", text)
    parts = [part for part in parts if not re.fullmatch(r"\d+ more", part)]
    if all(":" in part for part in parts):
        return dict(part.rsplit(":", 1) for part in parts)
    are_signs = len(parts) == 1 and not re.search(r"\d|[a-uw-z]{3}", text)
    return re.findall(r"\(..\)|.", text) if are_signs else parts
