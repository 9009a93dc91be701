"""From actions as people write them (arrows, letters, names, numbers, ties, probabilities) to the pairs of a model."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from dpsolve import arithmetic
from dpsolve.expr.values import LabelCodes
from dpsolve.kinds.labels import PRINTED, LabelIndex, to_numbers
from dpsolve.model.arrays import Bools, Floats, Ints, gather, owners
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.problem import Problem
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

Action = tuple[float, ...]  # a number for each variable; a label as its code
Choice = list[tuple[Action, float]]  # actions with their probabilities


class Offer:
    """The actions of a problem at one time."""

    def __init__(self, problem: Problem, t: int) -> None:
        self.mdp, self.kind = problem.stage(t), problem.kind
        acting = np.flatnonzero(self.mdp.action != NO_ACTION)
        columns = problem.actions(t, self.mdp.state_of_pair[acting], self.mdp.action[acting])
        self.variables = tuple(column.name for column in columns)
        self.codes = LabelCodes()
        self.fractional = [column.levels.dtype.kind == "f" for column in columns]
        self.values = np.full((len(columns), self.mdp.n_pairs), np.inf)
        for row, column in zip(self.values, columns, strict=True):
            self.codes.keep_apart(column.levels.tolist() if column.levels.dtype == object else ())
            row[acting] = self.codes.varying(column.levels).data[column.codes]
        named = (level for column in columns if column.levels.dtype.kind in "OU" for level in column.levels.tolist())
        self.labels = [label for label in dict.fromkeys(named) if isinstance(label, str)]
        self._labels = LabelIndex(self.labels)
        self._moves = {_MOVES[key]: self.codes.code(name) for name in self.labels if (key := name.lower()) in _MOVES}
        self._moves |= _ON_A_LINE if self.kind == "line" else {}
        self._s_is_stay = False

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
        starts, pairs = gather(self.mdp.first_pair, state)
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


def _several(text: str) -> list[str] | dict[str, str]:
    """`a | b`, `a: 0.3 | b: 0.7`, `a/b`, `a, b` or `↓→`."""
    text = unicodedata.normalize("NFC", text).replace("\ufe0f", "").strip().removeprefix("'")[:100_000]
    parts = re.split(r"\s*\|\s*" if "|" in text or ":" in text or "=" in text else r"\s+or\s+|\s*[/,;\s]\s*", text)
    parts = [part for part in parts if not re.fullmatch(r"\d+ more", part)]
    if all(":" in part for part in parts):
        return dict(part.rsplit(":", 1) for part in parts)
    are_signs = len(parts) == 1 and not re.search(r"\d|[a-uw-z]{3}", text)
    return re.findall(r"\(..\)|.", text) if are_signs else parts
