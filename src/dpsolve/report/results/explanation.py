"""One backup as it is written by hand: a sum for each action, a line for each outcome, and then the choice."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from pydantic_core import to_json

from dpsolve.analysis.explanation import Explanation
from dpsolve.model.arrays import Floats, Ints, is_finite
from dpsolve.model.problem import ENDED, Outcomes, Problem
from dpsolve.model.spaces import Column, labels
from dpsolve.report.document import Cell, Document, Heading, Hint, Note, Table
from dpsolve.report.formats.columns import Texts, column, interleave, json_items
from dpsolve.report.formats.json import Items, label_pieces
from dpsolve.report.fractions import texts
from dpsolve.report.names import action_column, action_names, level, reached_names, state_labels, state_name
from dpsolve.report.results.problem import introduction
from dpsolve.report.style import Style, bound, counted, significant

WRITTEN_ACTIONS, WRITTEN_OF_MANY, LISTED_ACTIONS = 9, 3, 20
WRITTEN_OUTCOMES = 12


def document(result: Explanation, style: Style) -> Document:
    return _Page(result, style).blocks()


def data(result: Explanation, style: Style) -> dict[str, Any]:
    problem, actions = result.problem, _action_labels(result)
    return {
        "state": state_labels(problem, np.array([result.state]))[0],
        "gamma": problem.criterion.gamma,
        "iteration": result.k,
        "t": None if problem.criterion.horizon is None else result.t,
        "value": result.value,
        "backup": result.backup,
        "gain": result.gain,
        "optimal_actions": [action for action, best in zip(actions, result.optimal, strict=True) if best],
        "q": dict(zip(_names(result), result.q.tolist(), strict=True)),
        "actions": _action_data(result, actions),
    } | ({"fractions": _fraction_data(result.fractions)} if result.fractions else {})


def _fraction_data(exact: Explanation) -> dict[str, Any]:
    value, backup, gain = texts(np.array([exact.value, exact.backup, np.nan if exact.gain is None else exact.gain]))
    return {"value": value, "backup": backup, "gain": gain, "q": dict(zip(_names(exact), texts(exact.q), strict=True))}


def records(result: Explanation, style: Style) -> Iterator[list[Column]]:
    """A row for each outcome of each action."""
    problem, listed = result.problem, result.outcomes(np.arange(len(result.q)))
    later, terms = _terms(result, listed)
    yield [
        action_column(problem, result.t, np.full(len(terms), result.state), result.action[listed.origin]),
        *listed.noise,
        column("next", reached_names(problem, listed.next_state)),
        column("probability", listed.probability),
        column(problem.objective, listed.payoff),
        column("next_value", later),
        column("term", terms),
        column("q", result.q[listed.origin]),
        column("optimal", result.optimal[listed.origin]),
    ]


def route_words(problem: Problem, listed: Outcomes, index: int, count: int) -> str:
    """What stands before the next state of an outcome, which is one of `count`: `to`, or what happened."""
    why = ", ".join(f"{each.name} {level(each.levels[each.codes[index]])}" for each in listed.noise)
    if problem.kind == "grid":
        return f"{why.replace('direction', 'goes')} to" if why and count > 1 else "to"
    return f"{why} →" if why else "to"


def _action_data(result: Explanation, actions: list[Any]) -> Iterator[dict[str, Any]]:
    """For JSON: each action with its Q-value and its outcomes."""
    if not actions:
        return
    listed, problem = result.outcomes(np.arange(len(actions))), result.problem
    later, terms = _terms(result, listed)
    numbers = {"probability": listed.probability, problem.objective: listed.payoff, "next_value": later, "term": terms}
    pieces: list[Any] = [b'{"next":', np.array(list(map(to_json, state_labels(problem, listed.next_state))), object)]
    for name, values in numbers.items():
        pieces += [f',"{name}":'.encode(), json_items(values)]
    if listed.noise:
        pieces += [b',"noise":', *label_pieces(list(listed.noise))]

    def outcomes(low: int, high: int) -> Items:
        return Items(high - low, lambda at: interleave(len(at), *(_part(piece, low + at) for piece in pieces), b"},"))

    per_action = {
        "q": result.q,
        "optimal": result.optimal,
        "probability": result.probability,
        "next_gain": result.next_gain,
    }
    for place, ends in enumerate(pairwise(np.searchsorted(listed.origin, np.arange(len(actions) + 1)).tolist())):
        fields = {name: part[place] for name, part in per_action.items() if part is not None}
        yield {"action": actions[place]} | fields | {"outcomes": outcomes(*ends)}


def _part(piece: bytes | Texts, at: Ints) -> bytes | Texts:
    return piece if isinstance(piece, bytes) else piece[at]


def _terms(result: Explanation, listed: Outcomes) -> tuple[Floats, Floats]:
    """The value of each next state, and what each outcome adds to Q."""
    later = np.where(listed.next_state == ENDED, 0, result.later[listed.next_state])
    discounted = np.multiply(result.problem.criterion.gamma, later, out=later.copy(), where=is_finite(later))
    return later, listed.probability * (listed.payoff + discounted)


def _names(result: Explanation) -> list[str]:
    return action_names(result.problem, result.t, np.full(len(result.q), result.state), result.action)


def _action_labels(result: Explanation) -> list[Any]:
    count = len(result.q)
    return labels(result.problem.actions(result.t, np.full(count, result.state), result.action)) if count else []


class _Page:
    """The document of one explanation, with the names and the order of actions that all its parts share."""

    def __init__(self, result: Explanation, style: Style) -> None:
        self.result, self.problem, self.style, self.names = result, result.problem, style, _names(result)
        self.state = state_name(self.problem, result.state)
        # The symbols for the value that is made, such as V_3(2,2), and for those that are read.
        letter, k = "h" if self.problem.criterion.average else "V", result.k
        self.now, self.later = (letter, letter) if k is None else (f"{letter}_{k}", f"{letter}_{k - 1}")
        self.now += f"({self.state.strip('[]') if self.problem.kind == 'grid' else self.state})"
        self.extreme = "max" if self.problem.objective == "reward" else "min"
        # The best actions come first. Under a given policy the likeliest do, and those never taken are left out.
        priority = result.optimal if result.probability is None else result.probability
        self.ranked = np.lexsort((-self.problem.sign * result.q.astype(float), -priority.astype(float)))
        if result.probability is not None:
            self.ranked = self.ranked[: np.count_nonzero(result.probability)]

    def blocks(self) -> Document:
        ranked = self.ranked
        page = [*introduction(self.problem), Heading(self._heading())]
        if not len(ranked):
            return [*page, Note(f"The state is terminal: it has no action, and {self.now} = 0.", "strong")]
        writes_all = self.style.full or len(ranked) <= WRITTEN_ACTIONS
        page += self._formula()
        page += map(self._sum, (np.sort(ranked) if writes_all else ranked[:WRITTEN_OF_MANY]).tolist())
        if not writes_all:
            page += [self._ranking(), Hint("--full writes out every action and outcome.", "muted")]
        page.append(Heading(self._choice(writes_all)))
        if self.result.probability is None:
            page.append(self._best_actions())
        return page + self._remarks()

    def number(self, value: float) -> str:
        if self.style.precision_is_chosen:
            return self.style.number(value)
        if self.problem.is_exact:
            return str(value)
        return significant(0.0 if abs(value) <= min(self.result.error_bound, 1e-6) else value, 6)

    def _best_actions(self) -> Note:
        best = [self.names[place] for place in np.flatnonzero(self.result.optimal)]
        text = f"{'Best actions, tied' if len(best) > 1 else 'Best action'}: {' | '.join(best[:LISTED_ACTIONS])}"
        if len(best) > LISTED_ACTIONS:
            text += f" and {len(best) - LISTED_ACTIONS:,} more"
        return Note(text)

    def _heading(self) -> str:
        result, text = self.result, f"Backup in state {self.state}"
        if self.problem.criterion.horizon is not None:
            return f"{text} at time {result.t}, with {counted(result.k or 0, 'step')} to go"
        whose = "the optimal values" if result.probability is None else "the policy's values"
        return f"{text}, on {whose}" if result.k is None else f"{text}, in iteration {result.k}"

    def _formula(self) -> list[Note]:
        discount = "" if self.problem.criterion.gamma == 1 else "γ × "
        formula = f"Q(action) = Σ probability × ({self.problem.objective} + {discount}{self.later}(next))"
        pooled = f"Outcomes are too many to list: each line is a next state, with the mean {self.problem.objective}."
        return [Note(formula), Note(pooled, "muted")] if self.problem.sample else [Note(formula)]

    def _sum(self, place: int) -> Table:
        """One action's Q-value, with a line for each of its likeliest outcomes."""
        result, number, gamma = self.result, self.number, self.problem.criterion.gamma
        listed = result.outcomes(np.array([place]))
        later, terms = _terms(result, listed)
        shown = np.arange(len(terms))
        if len(terms) > WRITTEN_OUTCOMES and not self.style.full:
            shown = np.sort(np.argsort(-listed.probability, kind="stable")[: WRITTEN_OUTCOMES - 2])
        reached = reached_names(self.problem, listed.next_state[shown])
        discount = "" if gamma == 1 else f"{number(gamma)} × "
        rows: list[list[Cell | str]] = []
        for index, name in zip(shown.tolist(), reached, strict=True):
            value = _wrapped(number(later[index]))
            inner, probability = f"{number(listed.payoff[index])} + {discount}{value}", listed.probability[index]
            route = route_words(self.problem, listed, index, len(terms))
            product = f"{significant(probability, 6)} × ({inner})" if len(terms) > 1 else inner
            rows.append([f"  {route} {name}", product, "=", number(terms[index])])
        if len(shown) < len(terms):
            probability, rest = np.delete(listed.probability, shown).sum(), sum(np.delete(terms, shown).tolist())
            others = f"  {len(terms) - len(shown):,} less likely outcomes"
            rows.append([others, f"{significant(probability, 6)} in all", "=", number(rest)])
        title = f"Q({self.names[place]}) = {number(result.q[place])}"
        if result.next_gain is not None:
            title += f", and the expected next gain is {number(result.next_gain[place])}"
        return Table(rows, title=title, labels=1, align="lllr")

    def _ranking(self) -> Table:
        result, ranked = self.result, self.ranked
        rows = [[self.names[place], self.number(result.q[place])] for place in ranked[:LISTED_ACTIONS].tolist()]
        caption, rest = "", result.q[ranked[LISTED_ACTIONS:]]
        if len(rest):
            caption = f"{len(rest):,} more, from {self.number(rest.min())} to {self.number(rest.max())}"
        order = "best" if result.probability is None else "likeliest"
        return Table(rows, ["action", "Q"], f"All {len(ranked):,} actions, {order} first", caption, 1, "lr")

    def _choice(self, writes_all: bool) -> str:
        """The equation that combines the Q-values."""
        result, number = self.result, self.number
        places = np.sort(self.ranked).tolist()
        if result.probability is not None:
            terms = (
                f"{significant(result.probability[place], 6)} × {_wrapped(number(result.q[place]))}" for place in places
            )
            how = " + ".join(terms) if writes_all else "the mean Q under the policy"
        elif result.next_gain is not None:
            how = f"{self.extreme} Q among the actions with the best next gain"
        else:
            how = f"{self.extreme}({', '.join(number(result.q[place]) for place in places) if writes_all else 'Q'})"
        left = "backup" if self._is_relative() else self.now
        if result.gain is not None:
            left = f"gain + {self.now}"
        return f"{left} = {how} = {number(result.backup)}"

    def _is_relative(self) -> bool:
        """Whether this is a sweep of relative value iteration."""
        return self.problem.criterion.average and self.result.k is not None

    def _remarks(self) -> list[Note]:
        result, number, notes = self.result, self.number, []
        if result.gain is not None:
            gain = result.gain / self.problem.clock.rate if self.problem.clock else result.gain
            notes.append(f"With a gain of {number(gain)} per step, {self.now} = {number(result.value)}.")
        elif self._is_relative():
            how = "takes off the first state's value (after averaging with the old values, if the model is periodic)"
            notes.append(f"Relative value iteration then {how}: {self.now} = {number(result.value)}.")
        elif result.k is None and not is_finite(result.later).all():
            notes.append(
                "A value is infinite where the long-run gain is not 0. Where inf meets -inf, the gains decide."
            )
        if clock := self.problem.clock:
            notes.append(
                f"This is one step of the uniformised model, which has {float(clock.rate):g} in a unit of time."
            )
        if result.k is None:
            accuracy = "are exact" if self.problem.is_exact else f"have an error ≤ {bound(result.error_bound)}"
            notes.append(f"The values used {accuracy}.")
        return [Note(note, "muted") for note in notes]


def _wrapped(number: str) -> str:
    return f"({number})" if number.startswith("-") else number
