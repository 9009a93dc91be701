"""Which column of a table of transitions holds what, and what is said of the columns that are left over."""

import re
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from dpsolve.errors import InputError, Place, did_you_mean
from dpsolve.io.located import Items, Text
from dpsolve.io.spec import choose, expect
from dpsolve.io.tables.columns import Columns, heading_key
from dpsolve.io.tables.numerals import is_number
from dpsolve.kinds.finite import Objective
from dpsolve.kinds.labels import LabelIndex
from dpsolve.kinds.mdp.spec import SourceSpec
from dpsolve.model.arrays import Bools, Floats, Ints

# As `heading_key` writes them. Of several that a table has, the earliest here counts.
_WAYS = {
    "state": "state fromstate currentstate from s statefrom source src origin",
    "action": "action a act decision",
    "next": "next nextstate tostate to state' s' stateto newstate sprime snext nexts sp successor target destination "
    "dest dst",
    "probability": "probability prob p pr proba probabilities chance transitionprobability transitionprob",
    "reward": "reward rewards r immediatereward expectedreward",
    "cost": "cost costs c immediatecost expectedcost",
    "terminated": "terminated done terminal isdone isterminal isterminated",
    "final": "final",
}
SPELLINGS = {name: ways.split() for name, ways in _WAYS.items()}
_NAMES = ("state", "action", "next", "terminated")  # the other columns hold numbers
_PREFIX = re.compile(r"(?i)^(?:p|pr|prob|to|next)(?:[ _.:=]+|\()(.+?)\)?$")  # as in P(busy) and to_busy

TRUTHS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


class Headings:
    """A table that has been read, whose columns are asked for by what they hold, or by number."""

    def __init__(self, path: Path, source: SourceSpec) -> None:
        assert source.file is not None
        self.is_bare = source.file.line < 0  # given without a problem file
        mapped = {choose(key, SPELLINGS, "column"): heading for key, heading in source.columns.items()}
        known = {way for ways in SPELLINGS.values() for way in ways} | set(map(heading_key, mapped.values()))
        self.columns = Columns(path, source.file.place, lambda cell: heading_key(cell) in known)
        self.header = self.columns.header
        self.place = self.header[0].source.place(self.header[0].line, 0, 10**6)
        ignored = source.ignore if isinstance(source.ignore, Items) else [source.ignore] if source.ignore else []
        self.at = {name: self._find(heading) for name, heading in mapped.items()}
        skipped = {self._find(expect(heading, Text)) for heading in ignored}
        self.free = [column for column in range(len(self.header)) if column not in {*skipped, *self.at.values()}]
        self._assign("state", "action", "next")
        if 0 in self.free and self.header[0] in ("", "Unnamed: 0"):  # the index that pandas or R writes
            self.at.setdefault("state", self.free.pop(0))
        self._require("state")
        if "next" in self:
            self._assign_the_rest()
        if "action" not in self and ("next" not in self or "probability" in self):
            self._require("next", "action")
        names = [column for name, column in self.at.items() if name in _NAMES]
        numbers = [column for column in self.at.values() if column not in names]
        if "next" not in self:  # next states are known only later, and their first cells may be empty
            flags = [column for column in self.free if heading_key(self.header[column]) in SPELLINGS["terminated"]]
            numbers += [column for column in self.free if column not in flags]
        self.columns.read(names, numbers)

    def __contains__(self, name: str) -> bool:
        return name in self.at

    @property
    def objective(self) -> Objective | None:
        return "cost" if "cost" in self else "reward" if "reward" in self else None

    def labels(self, *names: str) -> tuple[NDArray[Any], list[Ints]]:
        return self.columns.labels(*(self.at[name] for name in names))

    def numbers(self, name: str | int) -> Floats:
        return self.columns.numbers(self._column(name))

    def filled(self, name: str | int) -> Bools:
        return self.columns.filled(self._column(name))

    def cell(self, row: int, name: str | int) -> Text:
        return self.columns.cell(row, self._column(name))

    def next_states(self, states: LabelIndex) -> dict[int, int]:
        """In a table without `next`: the state of each column whose heading names one."""
        found: dict[int, int] = {}
        for column in self.free:
            heading = self.header[column]
            state = max(states.position(heading), states.position(_PREFIX.sub(r"\1", heading)))
            if state in found.values() and heading not in states.exact:  # as the reward `R` beside a state `r`
                continue
            if state in found.values():
                raise heading.error(f"there are two columns for state {heading.shown}", "Keep one of the two.")
            if state >= 0:
                found[column] = state
        if not found:
            self._require("next")
        self.free = [column for column in self.free if column not in found]
        self._assign_the_rest()
        if "probability" in self:
            self._require("next")
        return found

    def refuse_unknown_states(self) -> None:
        """Where probabilities are missing from a table with a column for each next state."""
        for column in filter(self._holds_probabilities, self.free):
            hint = "Give it rows of its own. If the run ends there, list it under 'terminal'."
            raise self.header[column].error(f"the column {self._shown(column)} names no state", hint)

    def unused(self) -> tuple[InputError | None, list[tuple[str, Place | None]]]:
        """Refuse a column that may end runs or hold probabilities, and list the others in a note.

        The error that is returned is for a column of numbers, in case the problem has no payoffs.
        """
        unread_payoffs, listed = None, []
        for column in self.free:
            words = {word.lower() for word in self.columns.words(column)}
            if not words:
                continue
            if "terminated" not in self and words <= {"true", "false", "yes", "no"}:
                raise self._unknown(column, "true and false, and the table has no column that ends runs", "terminated")
            if "action" not in self and self._holds_probabilities(column):
                raise self._unknown(column, "numbers from 0 to 1, and the table has no probabilities", "probability")
            if 2 * sum(is_number(re.sub(r"[$€£¥]", "", word)) for word in words) >= len(words):
                error = self._unknown(column, "numbers, and no payoff other than 0 is given", "reward or cost")
                unread_payoffs = unread_payoffs or error
            listed.append(self._shown(column))
        if self.is_bare and not self.objective and not unread_payoffs:
            raise InputError("there is no column 'reward' or 'cost'", self.how_to_name("reward"), self.place)
        note = f"not used: the {'columns' if len(listed) > 1 else 'column'} {', '.join(listed)[:300]}"
        return unread_payoffs, [(f"{note}. See 'columns' and 'ignore' under 'source'.", self.place)] if listed else []

    def how_to_name(self, name: str) -> str:
        """The hint for a column that is missing."""
        where = "In a problem file, map" if self.is_bare else "Map"
        return f"{where} another heading with 'source: {{columns: {{{name}: HEADING}}}}'."

    def _unknown(self, column: int, holds: str, name: str) -> InputError:
        heading = self.header[column]
        text = "HEADING" if heading.source.private else heading
        mapping = " or ".join(f"'columns: {{{each}: {text}}}'" for each in name.split(" or "))
        where = "In a problem file's 'source'" if self.is_bare else "Under 'source'"
        hint = f"{where}, say what it is with {mapping}, or skip it with 'ignore: [{text}]'."
        return heading.error(f"the unknown column {self._shown(column)} holds {holds}", hint)

    def _holds_probabilities(self, column: int) -> bool:
        if not all(map(is_number, self.columns.words(column))):
            return False
        numbers = self.numbers(column)[self.filled(column)]
        is_fraction = (numbers > 0) & (numbers < 1)
        return bool(((numbers >= 0) & (numbers <= 1)).all() and (is_fraction.any() or "next" not in self))

    def _shown(self, column: int) -> str:
        heading = self.header[column]
        return heading.shown if heading and not heading.source.private else f"number {column + 1}"

    def _column(self, name: str | int) -> int:
        return self.at[name] if isinstance(name, str) else name

    def _find(self, heading: Text) -> int:
        """The column that `columns` or `ignore` names: exactly, or else in any letter case and punctuation."""
        for key in (str, heading_key):
            if key(heading) in (keys := list(map(key, self.header))):
                return keys.index(key(heading))
        hint = "" if self.header[0].source.private else did_you_mean(heading, self.header)
        raise heading.error(f"the table has no column {heading.shown}", hint)

    def _assign(self, *names: str) -> None:
        for name in names:
            for way in SPELLINGS[name] if name not in self else ():
                found = [column for column in self.free if heading_key(self.header[column]) == way]
                if len({self.header[column] for column in found}) < len(found) or len(found) > 1 < len(way):
                    raise InputError(f"there are two columns '{name}'", "Keep one of the two.", self.place)
                if found:
                    self.at[name] = found[0]
                    self.free.remove(found[0])
                    break

    def _assign_the_rest(self) -> None:
        if self.objective is None:
            self._assign("reward", "cost")
        self._assign("probability", "terminated", "final")
        if "reward" in self and "cost" in self:  # a single letter gives way to a word
            letters = [name for name in ("reward", "cost") if len(heading_key(self.header[self.at[name]])) == 1]
            if len(letters) != 1:
                hint = "A cost is minus a reward: give their net amount in one column."
                raise InputError("a table has either 'cost' or 'reward', not both", hint, self.place)
            self.free.append(self.at.pop(letters[0]))

    def _require(self, *names: str) -> None:
        for name in names:
            if name not in self:
                raise InputError(f"there is no column '{name}'", self.how_to_name(name), self.place)
