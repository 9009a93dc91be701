"""A table of transitions, in one of three forms.

- A row for each state, action and next state. Without probabilities, each action has one outcome.
- A row for each state and action, with the probabilities in a column for each next state.
- A list of edges: no action, which is then named after the state that it leads to.

A row with nothing but a state marks it as terminal, and a row that is `terminated` ends the run.
"""

import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dpsolve.errors import InputError, Place, nearest
from dpsolve.io.located import Text, as_label
from dpsolve.io.tables.numerals import not_a_number
from dpsolve.kinds.labels import LabelIndex
from dpsolve.kinds.mdp.headings import TRUTHS, Headings
from dpsolve.kinds.mdp.spec import SourceSpec
from dpsolve.kinds.mdp.transitions import FindTerminal, Model, Transitions, listed_dynamics
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.problem import ENDED, Start
from dpsolve.model.spaces import Axis, States


def read_table(path: Path, source: SourceSpec, terminal: list[Text], find_terminal: FindTerminal) -> Model:
    table = Headings(path, source)
    rows = _Rows(table, terminal, find_terminal) if "next" in table else _WideRows(table, terminal, find_terminal)
    transitions, row_of = rows.transitions()

    def place(item: int) -> Place:
        return table.cell(int(row_of[item]), "probability" if "probability" in table else "state").place

    dynamics = listed_dynamics(transitions, rows.states, rows.actions, place)
    if (mixed := ~rows.acting & (dynamics.counts[rows.state] > 0)).any():
        name = "action" if "action" in table else "next"
        raise table.cell(int(mixed.argmax()), name).error(f"the {name} is missing here")
    unread_payoffs, notes = table.unused()
    has_payoffs = bool(transitions.payoff.any())
    return Model(dynamics, table.objective, rows.final(), Start(), None if has_payoffs else unread_payoffs, notes)


class _Rows:
    """The rows of a table that has a column `next`. The rows of states listed as terminal are not looked at."""

    def __init__(self, table: Headings, terminal: list[Text], find_terminal: FindTerminal) -> None:
        self.table = table
        self.states, self.state, self.target = self.read_states(terminal)
        if not len(self.state):
            raise InputError("there are no transitions below the header", "", table.place)
        self.refuse(self.state < 0, "state", "the state is missing here")
        self.actions, (self.action,) = table.labels("action") if "action" in table else (self.states, [self.target])
        for name, levels, codes in (("state", self.states, self.state), ("action", self.actions, self.action)):
            self.check_decoded(name, levels, codes)
        self.is_terminal = np.zeros(len(self.states), bool)
        self.is_terminal[find_terminal(States((Axis("state", self.states),)))] = True
        self.used = ~self.is_terminal[self.state]
        has_action = self.action >= 0
        self.acting = self.used if has_action.all() else self.used & (has_action | self.has_outcome())
        self.refuse(self.acting & ~has_action, "action", "the action is missing here")

    def read_states(self, terminal: list[Text]) -> tuple[NDArray[Any], Ints, Ints]:
        """The states' names, those that have rows first; and each row's state and next state, -1 where empty."""
        names, (state, target) = self.table.labels("state", "next")
        return names, state, target

    def has_outcome(self) -> Bools:
        return (self.target >= 0) | ("probability" in self.table and self.table.filled("probability"))

    def transitions(self) -> tuple[Transitions, Ints | range]:
        """And the row that each comes from."""
        target = self.target
        ended = self.ended()
        hint = "If the run ends there, say 'true' in a column 'terminated'."
        self.refuse(self.acting & ~ended & (target < 0), "next", "the next state is missing here", hint)
        going_on = np.where(ended, ENDED, target) if ended.any() else target
        self.check_targets(going_on)
        self.check_spellings(going_on)
        probability = self.numbers("probability", self.acting) if "probability" in self.table else self.certainties()
        transitions = Transitions(self.state, self.action, target, probability, self.payoffs(), ended)
        if self.acting.all():
            return transitions, range(len(target))
        return transitions.only(self.acting), np.flatnonzero(self.acting)

    def payoffs(self) -> Floats:
        if self.table.objective is None:
            return np.zeros(len(self.state))
        payoffs = self.numbers(self.table.objective, self.acting)
        if not self.acting.all():
            cause = "this row marks a terminal state, so its payoff would never be paid"
            hint = "Put it on the transitions that lead there, or on an action of this state that is 'terminated'."
            self.refuse(self.used & ~self.acting & (abs(payoffs) > 0), self.table.objective, cause, hint)
        return payoffs

    def certainties(self) -> Floats:
        """Without a column of probabilities, no pair may have two rows."""
        rows = np.flatnonzero(self.acting)
        pair = self.state[rows].astype(np.int64) * len(self.actions) + self.action[rows]
        order = np.argsort(pair, kind="stable")
        if len(repeats := rows[order[1:][np.diff(pair[order]) == 0]]):
            name, what = ("probability", "state and action") if "action" in self.table else ("action", "edge")
            cause = f"there is no column '{name}', and an earlier row has the same {what}"
            raise self.table.cell(int(repeats.min()), "state").error(cause, self.table.how_to_name(name))
        return np.ones(len(self.state))

    def ended(self) -> Bools:
        if "terminated" not in self.table:
            return np.zeros(len(self.state), bool)
        words, (codes,) = self.table.labels("terminated")
        truths = [TRUTHS.get(str(word).lower().removesuffix(".0")) for word in words]
        if (wrong := self.used & np.array([*(truth is None for truth in truths), False])[codes]).any():
            cell = self.table.cell(int(wrong.argmax()), "terminated")
            hint = "If this column does not end runs, list it under 'source: {ignore: [...]}'."
            raise cell.error(f"expected true or false, not {cell.shown}", hint)
        return np.array([*truths, False], bool)[codes]

    def final(self) -> Floats | None:
        """A state's final payoff stands in any or all of its rows."""
        if "final" not in self.table:
            return None
        given = self.used & self.table.filled("final")
        numbers, final = self.numbers("final", given), np.zeros(len(self.states))
        final[self.state[given]] = numbers[given]
        self.refuse(given & (final[self.state] != numbers), "final", "this state has another 'final' further down")
        return final

    def numbers(self, name: str | int, needed: Bools) -> Floats:
        numbers = self.table.numbers(name)
        if (missing := np.isnan(numbers) & needed).any():
            raise not_a_number(self.table.cell(int(missing.argmax()), name))
        return numbers

    def refuse(self, wrong: Bools, name: str, cause: str, hint: str = "") -> None:
        """Raise at the named column's cell in the first of the wrong rows, if there is one."""
        if wrong.any():
            raise self.table.cell(int(wrong.argmax()), name).error(cause, hint)

    def check_decoded(self, name: str, levels: NDArray[Any], codes: Ints) -> None:
        if name in self.table and levels.dtype == object and "\ufffd" in "".join(map(str, levels)):
            damaged = np.array([*("\ufffd" in str(level) for level in levels), False])
            self.table.cell(int(damaged[codes].argmax()), name).check_decoded()

    def check_targets(self, target: Ints) -> None:
        n_written = int(self.state.max()) + 1
        if n_written == len(self.states):
            return
        if (stray := self.acting & (target >= n_written) & ~self.is_terminal[self.target]).any():
            cell = self.table.cell(int(stray.argmax()), "next")
            near = "" if cell.source.private or self.states.dtype != object else nearest(cell, self.states[:n_written])
            hint = "If the run ends there, list it under 'terminal', or give it a row with no action."
            raise cell.error(f"state {cell.shown} is only ever a target", f"{near} {hint}".strip())

    def check_spellings(self, target: Ints) -> None:
        """A spreadsheet capitalises a cell unasked, which makes a second state that nothing leads to."""
        if self.states.dtype != object:
            return
        reached = np.bincount(target + 1, minlength=len(self.states) + 1)[1:] > 0
        names = self.states
        unreached = {_folded(names[code]): code for code in np.flatnonzero(~reached) if len(str(names[code])) > 2}
        for name in names[reached] if unreached else ():
            if (other := unreached.get(_folded(name))) is not None and (self.state == other).any():
                cell = self.table.cell(int((self.state == other).argmax()), "state")
                raise cell.error(f"{cell.shown} looks like a slip for '{name}'", "Spell them alike, or further apart.")


class _WideRows(_Rows):
    """The rows of a table with a column for each next state."""

    def read_states(self, terminal: list[Text]) -> tuple[NDArray[Any], Ints, Ints]:
        names, (state,) = self.table.labels("state")
        known = LabelIndex(names.tolist())
        further = [as_label(name) for name in dict.fromkeys(terminal) if known.position(name) < 0]
        names = np.array([*names.tolist(), *further], object) if further else names
        self.columns = self.table.next_states(LabelIndex(names.tolist()))
        return names, state, state

    def has_outcome(self) -> Bools:
        return np.logical_or.reduce([self.table.filled(column) for column in self.columns])

    def transitions(self) -> tuple[Transitions, Ints | range]:
        cells = [self.numbers(column, self.acting & self.table.filled(column)) for column in self.columns]
        probabilities = np.column_stack(cells)
        probabilities[np.isnan(probabilities)] = 0.0
        if (probabilities.sum(axis=1) < 0.99)[self.acting].any():
            self.table.refuse_unknown_states()
        listed = probabilities != 0
        listed[:, 0] = True  # so that a row of zeros is refused
        row, column = np.nonzero(listed & self.acting[:, None])
        target = np.array(list(self.columns.values()), np.int32)[column]
        payoff = self.payoffs()[row]
        probability, ended = probabilities[row, column], self.ended()[row]
        return Transitions(self.state[row], self.action[row], target, probability, payoff, ended), row


def _folded(name: object) -> str:
    return unicodedata.normalize("NFKC", str(name)).casefold().rstrip(".")
