"""A table of transitions: one row per state, action and next state.

Two things go beyond that. A row with a state and no action marks a terminal state, and a row that is
`terminated` ends the run, whatever its next state.
"""

import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dpsolve.errors import InputError, Place
from dpsolve.io.located import Text, nearest
from dpsolve.io.tables.columns import Columns
from dpsolve.io.tables.numerals import not_a_number
from dpsolve.kinds.mdp.transitions import Model, Transitions, listed_dynamics
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.problem import ENDED

_SPELLINGS = {
    "state": ("state", "fromstate", "currentstate", "from", "s"),
    "action": ("action", "a"),
    "next": ("next", "nextstate", "tostate", "to", "state'", "s'"),
    "probability": ("probability", "prob", "p"),
    "reward": ("reward", "rewards"),
    "cost": ("cost", "costs"),
    "terminated": ("terminated", "done"),
    "final": ("final",),
}
_TRUTHS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


def read_table(path: Path, named_at: Place, terminal: list[Text]) -> Model:
    columns = Columns(
        path, named_at, _SPELLINGS, required=list(_SPELLINGS)[:4], numeric=("probability", "reward", "cost")
    )
    header = columns.head.place(columns.header.line)
    words = [word for word in ("cost", "reward") if word in columns]
    if len(words) == 2:
        raise InputError("a table has either 'cost' or 'reward', not both", "A cost is minus a reward.", header)
    if not words and named_at.line == 0:
        raise InputError("there is no column 'reward' or 'cost'", "Add one, or check its spelling.", header)
    state_names, (state, target) = columns.labels("state", "next")
    action_names, (action,) = columns.labels("action")
    if not len(action_names):
        raise InputError("there are no transitions below the header", "", header)
    probability = columns.numbers("probability")
    acting = (action >= 0) | (target >= 0) | ~np.isnan(probability)
    for name, missing in (("state", state < 0), ("action", acting & (action < 0))):
        if missing.any():
            raise columns.cell(int(missing.argmax()), name).error(f"the {name} is missing here")
    target = _targets(columns, target, acting)
    _check_decoded(columns, state_names, action_names, state, action)
    _check_targets(columns, state_names, state, target, terminal)
    _check_spellings(columns, state_names, state, target)
    payoff = _numbers(columns, words[0], acting) if words else np.zeros(len(state))
    transitions = Transitions(state, action, target, _numbers(columns, "probability", acting, probability), payoff)
    rows = None if acting.all() else np.flatnonzero(acting)

    def place(item: int) -> Place:
        return columns.cell(item if rows is None else int(rows[item]), "probability").place

    transitions = transitions if rows is None else transitions.only(rows)
    dynamics = listed_dynamics(transitions, state_names, action_names, place)
    if (mixed := ~acting & (dynamics.counts[state] > 0)).any():
        raise columns.cell(int(mixed.argmax()), "action").error("the action is missing here")
    final = _final(columns, state, len(state_names)) if "final" in columns else None
    return Model(dynamics, words[0] if words else None, final)  # type: ignore[arg-type]


def _numbers(columns: Columns, name: str, needed: Bools, numbers: Floats | None = None) -> Floats:
    numbers = columns.numbers(name) if numbers is None else numbers
    if (missing := np.isnan(numbers) & needed).any():
        raise not_a_number(columns.cell(int(missing.argmax()), name))
    return numbers


def _targets(columns: Columns, target: Ints, acting: Bools) -> Ints:
    ended = np.zeros(len(target), bool)
    if "terminated" in columns:
        words, (codes,) = columns.labels("terminated")
        truths = [_TRUTHS.get(str(word).lower().removesuffix(".0")) for word in words]
        if None in truths:
            cell = columns.cell(int((codes == truths.index(None)).argmax()), "terminated")
            raise cell.error(f"expected true or false, not {cell.shown}")
        ended = np.array([*truths, False])[codes]
    if (missing := acting & ~ended & (target < 0)).any():
        hint = "If the run ends there, say 'true' in a column 'terminated'."
        raise columns.cell(int(missing.argmax()), "next").error("the next state is missing here", hint)
    return np.where(ended, ENDED, target)


def _check_decoded(columns: Columns, states: NDArray[Any], actions: NDArray[Any], state: Ints, action: Ints) -> None:
    for name, levels, codes in (("state", states, state), ("action", actions, action)):
        if levels.dtype == object and "\ufffd" in "".join(map(str, levels)):
            damaged = np.array([*("\ufffd" in str(level) for level in levels), False])
            columns.cell(int(damaged[codes].argmax()), name).check_decoded()


def _check_targets(columns: Columns, names: NDArray[Any], state: Ints, target: Ints, terminal: list[Text]) -> None:
    """The states that have rows come first in `names`."""
    n_written = int(state.max()) + 1
    if n_written == len(names):
        return
    listed = {Text(name).label for name in terminal}
    strays = [code for code in range(n_written, len(names)) if names[code] not in listed]
    if (stray := np.isin(target, strays)).any():
        cell = columns.cell(int(stray.argmax()), "next")
        near = "" if cell.source.private or names.dtype != object else nearest(cell, names[:n_written])
        hint = "If the run ends there, list it under 'terminal', or give it a row with no action."
        raise cell.error(f"state {cell.shown} is only ever a target", f"{near} {hint}".strip())


def _check_spellings(columns: Columns, names: NDArray[Any], state: Ints, target: Ints) -> None:
    """A spreadsheet capitalises a cell unasked. The twin that this makes of a state is one that nothing leads to."""
    if names.dtype != object:
        return
    reached = np.bincount(target + 1, minlength=len(names) + 1)[1:] > 0
    unreached = {_folded(names[code]): code for code in np.flatnonzero(~reached) if len(str(names[code])) > 2}
    for name in names[reached] if unreached else ():
        if (twin := unreached.get(_folded(name))) is not None:
            cell = columns.cell(int((state == twin).argmax()), "state")
            raise cell.error(f"{cell.shown} looks like a slip for '{name}'", "Spell them alike, or further apart.")


def _folded(name: object) -> str:
    return unicodedata.normalize("NFKC", str(name)).casefold().rstrip(".")


def _final(columns: Columns, state: Ints, n_states: int) -> Floats:
    """A state's final payoff stands in any or all of its rows."""
    numbers = _numbers(columns, "final", columns.labels("final")[1][0] >= 0)
    given = ~np.isnan(numbers)
    final = np.zeros(n_states)
    final[state[given]] = numbers[given]
    if (differs := given & (final[state] != numbers)).any():
        raise columns.cell(int(differs.argmax()), "final").error("this state has another 'final' further down")
    return final
