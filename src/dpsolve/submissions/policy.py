"""Reads a policy in any of its forms: `uniform`, one action, an expression, a table, a mapping or a solution."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from dpsolve import arithmetic
from dpsolve.errors import InputError, Place, choose_from, did_you_mean
from dpsolve.io.located import PLACEHOLDERS, Items, Text, quoted
from dpsolve.kinds.lower import is_not_one, normalised
from dpsolve.kinds.states import state_name
from dpsolve.model.arrays import Bools, Floats, Ints, gather, offsets, owners
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.policy import ANY_TIME, Policy, Rule, acting_states, numbering
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Solution
from dpsolve.model.spaces import Stationary, labels
lazy from dpsolve.submissions.actions import Choice, Offer, UnlistedOffer
lazy from dpsolve.submissions.entries import Entries, Subject
lazy from dpsolve.submissions.given import Given, answer_size, context_of, open_given
lazy from dpsolve.submissions.reading import read_entries
lazy from dpsolve.submissions.sections import POLICY

_BLANKS = (*PLACEHOLDERS, "none", "(end)", "{}", "[]")


def read_policy(problem: Problem, given: Any, option: str = "--policy", is_submitted: bool = False) -> Policy:
    """In a submission, a state that is given no offered action is no error, but is `rejected` in the rule."""
    if isinstance(given, Solution):
        staged = [
            {"t": stage.t, "policy": replace(given, decisions=stage.decisions).policy}
            for stage in given.stages
            if stage.decisions
        ]
        given = {"criterion": "", "policy": given.policy, "stages": staged}
    size = answer_size(problem) if is_submitted else None
    reader = _Reader(problem, open_given(str(given) if isinstance(given, Real) else given, option, size), is_submitted)
    with arithmetic.using(problem.fraction_table):
        rule, times = reader.from_text() if isinstance(reader.given.data, Text) else reader.from_table()
    rule = arithmetic.Using(problem.fraction_table, rule)
    reader.given = Given(place=reader.given.place, name=reader.given.name)  # the rest has been read
    varies = times is not None or problem.time_varying
    return Policy(_Latest(rule) if varies else Stationary(rule(0)), times, reader.given.name)


class _Latest:
    """A rule by time that remembers its latest answer."""

    def __init__(self, rule: Callable[[int], Rule]) -> None:
        self.rule, self.latest = rule, dict[int, Rule]()

    def __call__(self, t: int) -> Rule:
        if t not in self.latest:
            self.latest = {t: self.rule(t)}
        return self.latest[t]


class _Reader:
    """Its rules are bound methods and partials, so that a policy can be pickled."""

    def __init__(self, problem: Problem, given: Given, lenient: bool) -> None:
        self.problem, self.given, self.lenient = problem, given, lenient
        self.deciding = acting_states(problem, "exit", "jump", "teleport")  # what stands in any other is ignored
        self._offer_type = UnlistedOffer if problem.factored else Offer
        self._offer = 0, self._offer_type(problem, 0)

    def offer(self, t: int) -> Offer:
        if self.problem.time_varying and self._offer[0] != t:
            self._offer = t, self._offer_type(self.problem, t)
        return self._offer[1]

    def choosing(self, t: int) -> Bools:
        """The states for which the policy must name an action."""
        return self.deciding & (self.offer(t).counts[: len(self.deciding)] > 1)

    def from_text(self) -> tuple[Callable[[int], Rule], range | None]:
        """`uniform`, one action for all states, or formulas."""
        text, problem, offer = self.given.data, self.problem, self.offer(0)
        if text.lower() in ("uniform", "random") and text not in offer.labels:
            return self._uniform, None
        variables = [axis.name for axis in problem.states.axes]
        is_name = len(text) < 3 or " " not in text or text in offer.labels or re.search(r"[|:]", text)
        is_formula = text in (*variables, *problem.params, "t") or re.search(r"\d\s*/|\bor\b", text)
        if is_name and not is_formula and offer.choice(text):
            return partial(self._everywhere, text), None
        parts, horizon = _formulas(text, offer.variables), problem.criterion.horizon
        names = context_of(problem).names(Items(parts))
        uses_time = horizon is not None and "t" in names
        return partial(self._computed, parts, uses_time), range(horizon or 0) if uses_time else None

    def from_table(self) -> tuple[Callable[[int], Rule], range | None]:
        problem, offer = self.problem, self.offer(0)
        if matrix := self._from_matrix():
            return Stationary(matrix), None
        needed = acting_states(problem, "exit")
        subject = Subject(problem, POLICY, offer.fits, self._readable, needed, self.lenient)
        found = read_entries(self.given, subject._replace(variables=offer.variables, labels=offer.labels)).by_time
        times = None if ANY_TIME in found else range(min(found), min(max(found) + 1, problem.criterion.horizon or 0))
        return partial(self._from_entries, found), times

    def _readable(self, entries: Entries) -> Bools:
        items, of_entry = _distinct(entries.items)
        is_choice = np.array([self.offer(0).choice(item) is not None for item in items], bool)
        return is_choice[of_entry] | ~self.choosing(0)[entries.state]

    def _uniform(self, t: int) -> Rule:
        if isinstance(offer := self.offer(t), UnlistedOffer):
            pairs = offer.every_pair()
            return Rule(pairs, 1 / offer.counts[numbering(self.problem, t).state_of_pair[pairs]])
        mdp = self.problem.stage(t)
        return Rule(
            np.arange(mdp.n_pairs, dtype=np.int32), arithmetic.decoded(1.0) / np.diff(mdp.first_pair)[mdp.state_of_pair]
        )

    def _everywhere(self, text: Text, t: int) -> Rule:
        state = np.flatnonzero(self.choosing(t))
        entries = Entries(state, [text] * len(state), lambda _: text.place)
        return self._from_choices(t, entries, [self.offer(t).choice(text) or []], np.zeros(len(state), np.intp))

    def _computed(self, parts: list[Text], uses_time: bool, t: int) -> Rule:
        context, offer, state = context_of(self.problem), self.offer(t), np.flatnonzero(self.choosing(t))
        scope = context.scope | ({"t": t} if uses_time else {})
        cases = {column.name: column.values for column in self.problem.states.columns(state)}
        results = [context.expression(part).evaluate(scope, cases, labels=offer.labels) for part in parts]
        wanted = np.column_stack([offer.codes.varying(result).data for result in results])
        entries = Entries(state, _Shown(wanted, offer), lambda _: self.given.place)  # type: ignore[arg-type]
        return self._matched(t, entries, np.arange(len(state)), wanted, np.ones(len(state)))

    def _from_matrix(self) -> Rule | None:
        """An array of probabilities with a row per state and a column per action."""
        if self.problem.kind == "system":
            return None
        mdp, count, table = self.problem.mdp, len(self.problem.states), self.given.data
        if not isinstance(table, np.ndarray) or table.shape[:-1] != (count,) or table.dtype.kind not in "fiub":
            return None
        pairs = np.flatnonzero(self.choosing(0)[np.minimum(mdp.state_of_pair, count - 1)] & (mdp.action != NO_ACTION))
        if not len(pairs) or table.shape[1] <= mdp.action[pairs].max():
            return None
        if table.shape[0] == self.problem.criterion.horizon and not np.allclose(table.sum(axis=1), 1):
            return None
        return self._rule(
            0, pairs, arithmetic.from_python(table[mdp.state_of_pair[pairs], mdp.action[pairs]]).astype(float), {}, None
        )

    def _from_entries(self, found: Mapping[int, Entries], t: int) -> Rule:
        if t not in found and ANY_TIME not in found:
            hint = "Give it for every time; for a large problem, run writes them all with --trace."
            raise InputError(f"the policy says nothing about time {t}", hint, self.given.place)
        offer, entries = self.offer(t), found[t if t in found else ANY_TIME].within(self.deciding)
        items, of_entry = _distinct(entries.items)
        offer.note_alphabet(items)
        if not any(isinstance(item, Mapping) for item in items):
            entries.refuse_repeats(self.problem)
        given = np.array([bool(_text(item)) for item in items], bool)[of_entry] | self.choosing(t)[entries.state]
        choices = [offer.choice(item) or [] for item in items]
        return self._from_choices(t, entries.only(given), choices, of_entry[given])

    def _from_choices(self, t: int, entries: Entries, choices: list[Choice], of_entry: Ints) -> Rule:
        """Entry i makes the choice numbered of_entry[i]."""
        starts, at = gather(offsets(np.array(list(map(len, choices)), int)), of_entry)
        actions = np.array([action for choice in choices for action, _ in choice], float)
        probability = np.array([probability for choice in choices for _, probability in choice], float)[at]
        wanted, taken = actions.reshape(-1, len(self.offer(t).variables))[at], probability != 0
        return self._matched(t, entries, owners(starts)[taken], wanted[taken], probability[taken])

    def _matched(self, t: int, entries: Entries, entry: Ints, wanted: Floats, probability: Floats) -> Rule:
        pairs, rounded = self.offer(t).find(entries.state[entry], wanted) if len(entry) else (entry, entry > 0)
        bad = self.choosing(t)
        bad[entries.state] = True
        bad[entries.state[entry]] = False
        bad[entries.state[entry[pairs < 0]]] = True
        if self.lenient:  # probabilities that are no distribution are one mistake too
            state = entries.state[entry]
            bad[state] |= is_not_one(np.bincount(state, abs(probability), len(bad)).astype(float))[state]
            bad[state[probability < 0]] = True
        index = np.full(len(bad), -1)
        index[entries.state] = np.arange(len(entries.state))
        if not self.lenient and bad.any():
            raise self._mistake(t, int(bad.argmax()), entries, int(index[bad.argmax()]))
        rejected = {s: "" if index[s] < 0 else _text(entries.items[index[s]]) for s in np.flatnonzero(bad).tolist()}
        good = ~bad[entries.state[entry]]
        rule = self._rule(t, pairs[good], probability[good], rejected, lambda state: entries.locate(int(index[state])))
        return rule._replace(rounded=bool(rounded.any()))

    def _rule(
        self,
        t: int,
        pairs: Ints,
        probability: Floats,
        rejected: dict[int, str],
        locate: Callable[[int], Place | None] | None,
    ) -> Rule:
        if isinstance(offer := self.offer(t), UnlistedOffer):  # it could not be completed later
            unnamed = offer.only_pairs[~np.isin(offer.only_pairs, pairs)]
            pairs, probability = np.append(pairs, unnamed), np.append(probability, np.ones(len(unnamed)))
        else:
            pairs = pairs.astype(np.int32)
        order = np.argsort(pairs, kind="stable")
        pairs, probability = pairs[order], probability[order]
        state = numbering(self.problem, t).state_of_pair[pairs]
        opens = np.diff(state, prepend=-1) > 0

        def error(row: int, cause: str, hint: str) -> InputError:
            at = int(state[opens][row])
            whose = f"the probabilities of the actions in state {state_name(self.problem.states, at)}"
            return InputError(f"{whose} {cause}", hint, locate(at) if locate else self.given.place)

        probability = normalised(probability, np.cumsum(opens) - 1, int(opens.sum()), error)
        return Rule(pairs[probability > 0], probability[probability > 0], rejected)

    def _mistake(self, t: int, state: int, entries: Entries, index: int) -> InputError:
        problem, codes = self.problem, self.offer(t).offered(state)
        where = f"state {state_name(problem.states, state)}"
        where += f" at time {t}" if t > 0 or problem.time_varying else ""
        offered = list(map(_text, labels(problem.actions(t, np.full(len(codes), state), codes))))
        text, place = ("", self.given.place) if index < 0 else (_text(entries.items[index]), entries.locate(index))
        if not text:
            return InputError(f"the policy has no action for {where}", choose_from(offered), place)
        is_action = isinstance(entries.items, _Shown) or self.offer(t).choice(entries.items[index])
        hint = choose_from(offered) if is_action else did_you_mean(text, offered)
        if "\ufffd" in text or set(text) == {"?"}:
            hint = "Save the file as UTF-8 (in Excel, 'CSV UTF-8'), or write ^ v < > for the arrows."
        return InputError(
            f"{quoted(text, place)} is not {'offered' if is_action else 'an action'} in {where}", hint, place
        )


class _Shown:
    """The actions that a formula gave, put into words only when a message needs one."""

    def __init__(self, wanted: Floats, offer: Offer) -> None:
        self.wanted, self.offer = wanted, offer

    def __getitem__(self, index: int) -> str:
        return ",".join(str(self.offer.codes.plain(value)) for value in self.wanted[index])


def _formulas(text: Text, variables: Sequence[str]) -> list[Text]:
    """One for each variable of the action, from a single formula or from `a = ..., b = ...`."""
    named = list(re.finditer(rf"(?:^|,)\s*({'|'.join(map(re.escape, variables))})\s*=(?!=)", text))
    ends = [*(found.start() for found in named[1:]), None]
    parts = {found[1]: text.part(found.end(), end) for found, end in zip(named, ends, strict=False)}
    parts = parts or {variables[0]: text}
    if len(parts) != len(variables) or len(named) > len(parts):
        form = ", ".join(f"{name} = ..." for name in variables)
        raise text.error("an action needs one value for each of its variables", f"Write {form}.")
    return [parts[name] for name in variables]


def _distinct(items: Sequence[Any]) -> tuple[list[Any], Ints]:
    """The different items, and each item's place among them."""
    keys = items if set(map(type, items)) <= {str, int, float, type(None)} else list(map(repr, items))
    different = dict(zip(keys, items, strict=True))
    places = dict(zip(different, range(len(different)), strict=True))
    return list(different.values()), np.fromiter(map(places.__getitem__, keys), np.intp, len(keys))


def _text(item: Any) -> str:
    if isinstance(item, Mapping):
        return ",".join(f"{name}={value}" for name, value in item.items())
    return "" if str(item).strip().lower() in _BLANKS else str(item).strip()
