"""Recorded steps, read from a table with the columns episode, state, action, reward or cost, and next.

An empty `next` ends the episode, as does `true` in a column `terminated`. An episode that stops without either was
cut short. Only `state`, the payoff and `next` must be there.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dpsolve.errors import InputError, Place, warn
from dpsolve.io.located import Text
from dpsolve.io.tables.columns import Columns, heading_key
from dpsolve.io.tables.numerals import not_a_number
from dpsolve.kinds.finite import Objective, as_problem
from dpsolve.kinds.mdp.headings import SPELLINGS, TRUTHS
from dpsolve.kinds.mdp.transitions import Transitions, listed_dynamics
from dpsolve.kinds.states import NO_STATE
from dpsolve.model.arrays import Bools, Ints, owners
from dpsolve.model.criterion import Criterion
from dpsolve.model.experience import FOLLOW, NO_PAIR, Experience
from dpsolve.model.policy import acting_states
from dpsolve.model.problem import ENDED, Problem
from dpsolve.submissions.actions import Offer
from dpsolve.submissions.naming import find_states, split_states

# As `heading_key` writes them. Of several that a table has, the earliest here counts.
_SPELLINGS = {
    "episode": ["episode", "episodeid", "episodenumber", "ep", "trial", "trajectory"],
    "state": [*SPELLINGS["state"], "observation", "obs"],
    "next": [*SPELLINGS["next"], "nextobservation", "nextobs"],
    **{name: SPELLINGS[name] for name in ("action", "reward", "cost", "terminated")},
    "truncated": ["truncated"],
}
_CLOCKS = ("t", "step", "time", "timestep", "")  # columns that say nothing which the order of the rows does not


class Recording:
    """A table of steps, in its own names."""

    def __init__(self, path: Path) -> None:
        known = {way for ways in _SPELLINGS.values() for way in ways}
        self.columns = Columns(path, Place(str(path)), lambda cell: heading_key(cell) in known)
        self.at = self._find_columns()
        self.objective: Objective = "cost" if "cost" in self.at else "reward"
        self.columns.read([at for name, at in self.at.items() if name != self.objective], [self.at[self.objective]])
        self.states, (self.state, next_state) = self.columns.labels(self.at["state"], self.at["next"])
        if not len(self.state):
            raise InputError("there are no steps below the header", "", self.columns.header[0].place)
        self._refuse(self.state < 0, "state", "the state is missing here")
        self.next_state = np.where(self._flag("terminated"), ENDED, next_state)
        self.payoff = self.columns.numbers(self.at[self.objective])
        if (missing := np.isnan(self.payoff)).any():
            raise not_a_number(self._cell(int(missing.argmax()), self.objective))
        self._refuse(np.isinf(self.payoff), self.objective, f"a recorded {self.objective} must be finite")
        self.actions, self.action = self._labels("action")
        self.has_actions = bool(len(self.actions))
        self._refuse((self.action < 0) & self.has_actions, "action", "the action is missing here")
        self._split_into_episodes()

    def require_whole_episodes(self, who: str) -> None:
        """Refuse an episode whose steps do not follow one another, for a method that needs them to."""
        hint = f"{who} needs each episode's steps together and in order."
        self._refuse(self._is_stray, "state", "this step does not begin where the episode's last one ended", hint)

    def problem(self, criterion: Criterion) -> Problem:
        """A problem in which each state offers the actions recorded there, with the outcomes recorded for them."""
        action, names = (self.action, self.actions) if self.has_actions else (0 * self.state, FOLLOW)
        _, pair, counts = np.unique(
            self.state.astype(np.int64) * len(names) + action, return_inverse=True, return_counts=True
        )
        _, first, outcome, repeats = np.unique(
            pair * (len(self.states) + 1) + self.next_state, return_index=True, return_inverse=True, return_counts=True
        )
        shares, payoffs = repeats / counts[pair[first]], np.bincount(outcome, self.payoff) / repeats
        seen = Transitions(self.state[first], action[first], self.next_state[first], shares, payoffs)
        dynamics = listed_dynamics(seen.only(np.argsort(first)), self.states, names, lambda _: None)
        return as_problem("mdp", dynamics, self.objective, criterion, None)

    def experience(self, problem: Problem, is_own: bool) -> Experience:
        """The steps in a problem's terms. `is_own` says that the problem was made from them."""
        number = np.append(np.arange(len(self.states)) if is_own else self._state_numbers(problem), ENDED)
        step = np.arange(len(self.state)) - self.first_step[owners(self.first_step)]
        if (horizon := problem.criterion.horizon) is not None:
            self.require_whole_episodes("A horizon")
            self._refuse(step >= horizon, "state", f"this episode goes on past the horizon of {horizon:,} steps")
        t, state = step * (horizon is not None), number[self.state]
        self._refuse(~acting_states(problem)[state], "state", "this state is terminal, so no step can begin in it")
        pair = np.full(len(state), NO_PAIR)
        if self.has_actions:
            key = (t * len(problem.states) + state) * len(self.actions) + self.action
            _, first, same = np.unique(key, return_index=True, return_inverse=True)
            pair = self._pairs(problem, t[first] * problem.time_varying, state[first], self.action[first], is_own)[same]
            self._refuse(pair == NO_PAIR, "action", "the problem does not offer this action in this state")
        reward = self.payoff if self.objective == "reward" else -self.payoff
        return Experience(self.first_step, t, state, pair, reward, number[self.next_state])

    def _find_columns(self) -> dict[str, int]:
        header, at = self.columns.header, {}
        keys = list(map(heading_key, header))
        for name, ways in _SPELLINGS.items():
            if (way := next((way for way in ways if way in keys), None)) is not None:
                at[name] = keys.index(way)
                if keys.count(way) > 1:
                    raise header[at[name]].error(f"there are two columns '{name}'", "Keep one of the two.")
        if "reward" in at and "cost" in at:
            hint = "A cost is minus a reward: give their net amount in one column."
            raise header[at["cost"]].error("a table has either 'cost' or 'reward', not both", hint)
        for name in ("state", "cost" if "cost" in at else "reward", "next"):
            if name not in at:
                hint = "Head the columns episode, state, action, reward (or cost) and next."
                raise header[0].error(f"there is no column '{name}'", hint)
        unused = [
            cell for column, cell in enumerate(header) if column not in at.values() and keys[column] not in _CLOCKS
        ]
        if cell := next((cell for cell in unused if heading_key(cell) in SPELLINGS["probability"]), None):
            raise cell.error("this is a model with probabilities, not recorded steps", "Give it as the problem.")
        if unused:
            names = ", ".join(cell.shown for cell in unused)[:300]
            warn(f"not used: the {'columns' if len(unused) > 1 else 'column'} {names}", unused[0].place)
        return at

    def _split_into_episodes(self) -> None:
        """A new one begins after an end, under a new label, and wherever a step does not follow from the last."""
        _, label = self._labels("episode")
        written = np.maximum.accumulate(np.where(label >= 0, np.arange(len(label)), 0))
        label = label[written]  # a label may stand in its episode's first row only
        is_over = (self.next_state == ENDED) | self._flag("truncated")
        follows = (self.next_state[:-1] == self.state[1:]) & (label[:-1] == label[1:]) & ~is_over[:-1]
        starts = np.flatnonzero(np.append(True, ~follows))
        self.first_step = np.append(starts, len(label))
        # A piece of an episode is astray if an earlier piece has the same label and did not end.
        starts, ends = starts[order := np.argsort(label[starts], kind="stable")], self.first_step[1:][order] - 1
        self._is_stray = np.zeros(len(label), bool)
        self._is_stray[starts[1:]] = (np.diff(label[starts]) == 0) & ~is_over[ends[:-1]] & (label[starts[1:]] >= 0)

    def _state_numbers(self, problem: Problem) -> Ints:
        def locate(index: int) -> Place:
            in_state = self.state == index
            row, name = (in_state, "state") if in_state.any() else (self.next_state == index, "next")
            return self._cell(int(row.argmax()), name).place

        states = problem.states
        number = find_states(states, split_states(states, self.states.tolist(), locate), locate, snap=True)
        if (number == NO_STATE).any():
            raise InputError("this is no state: it is a wall, or is excluded", "", locate(int(number.argmin())))
        return number

    def _pairs(self, problem: Problem, times: Ints, states: Ints, actions: Ints, is_own: bool) -> Ints:
        """The pair of each of these recorded actions; NO_PAIR if it is not offered."""
        if is_own:
            return problem.mdp.pairs_at(states, actions)
        pairs, names = np.full(len(states), NO_PAIR), self.actions.tolist()
        for t in np.unique(times).tolist():
            at, offer = times == t, Offer(problem, t)
            offer.note_alphabet(names)
            unknown = (np.nan,) * len(offer.variables)
            wanted = np.array([offer.action(name) or unknown for name in names], float)
            pairs[at], _ = offer.find(states[at], wanted[actions[at]])
        return pairs

    def _labels(self, name: str) -> tuple[NDArray[Any], Ints]:
        """The names in a column, and each row's place among them; -1 where it is empty or there is no such column."""
        if name not in self.at:
            return np.empty(0, object), np.full(len(self.state), -1)
        levels, (codes,) = self.columns.labels(self.at[name])
        return levels, codes

    def _flag(self, name: str) -> Bools:
        words, codes = self._labels(name)
        truths = [*(TRUTHS.get(str(word).lower().removesuffix(".0")) for word in words), False]
        self._refuse(np.array([truth is None for truth in truths])[codes], name, "expected true or false here")
        return np.array(truths, bool)[codes]

    def _cell(self, row: int, name: str) -> Text:
        return self.columns.cell(row, self.at[name])

    def _refuse(self, wrong: Bools, name: str, cause: str, hint: str = "") -> None:
        if wrong.any():
            raise self._cell(int(wrong.argmax()), name).error(cause, hint)
