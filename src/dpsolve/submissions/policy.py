"""Reads a policy in any of its forms: `uniform`, one action, an expression, a table, a mapping or a solution."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from dpsolve.errors import InputError, Place, did_you_mean
from dpsolve.expr.values import plain, varying
from dpsolve.io.located import HOLES, Text, quoted
from dpsolve.kinds.lower import normalised
from dpsolve.kinds.states import state_name
from dpsolve.model.arrays import Bools, Floats, Ints, gather, offsets, owners
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.policy import ANY_TIME, Policy, Rule, acting_states
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Solution
from dpsolve.model.spaces import labels
from dpsolve.submissions.actions import Choice, Offer
from dpsolve.submissions.entries import Entries, Subject, read_entries
from dpsolve.submissions.given import Given, context_of, open_given

_BLANKS = (*HOLES, "none", "(end)", "{}", "[]")


def read_policy(problem: Problem, given: Any, folder: Path, option: str = "--policy", strict: bool = True) -> Policy:
    """Unless `strict`, a state that is given no offered action is no error, but is `rejected` in the rule."""
    if isinstance(given, Solution):
        staged = [
            {"t": t, "policy": replace(given, decisions=choice).policy} for t, _, _, choice in given.stages if choice
        ]
        given = {"criterion": "", "policy": given.policy, "stages": staged}
    reader = _Reader(problem, open_given(str(given) if isinstance(given, Real) else given, folder, option), strict)
    rule, times = reader.worded() if isinstance(reader.given.content, Text) else reader.tabled()
    remembered = lru_cache(maxsize=2)(rule)
    varies = times is not None or problem.time_varying
    return Policy(remembered if varies else lambda t: remembered(0), times, reader.given.name)


def read_actions(problem: Any, given: Any, folder: Path) -> Any:
    """Where policy iteration starts: the likeliest action's code in each state, or the gain K."""
    if problem.kind == "lqr":
        from dpsolve.submissions.gains import read_matrices

        matrices = read_matrices(problem, given, folder, "--init-policy", "Kk")
        return matrices[min(matrices)]["K"]
    mdp, rule = problem.mdp, read_policy(problem, given, folder, "--init-policy").rule(0)
    return mdp.action[rule.completed(mdp).likeliest(mdp)[: len(problem.states)]]


class _Reader:
    def __init__(self, problem: Problem, given: Given, strict: bool) -> None:
        self.problem, self.given, self.strict = problem, given, strict
        self.minded = acting_states(problem, "exit", "jump", "teleport")  # what stands in any other is ignored
        self._offer = lru_cache(maxsize=2)(lambda t: Offer(problem, t))

    def offer(self, t: int) -> Offer:
        return self._offer(t if self.problem.time_varying else 0)

    def choosing(self, t: int) -> Bools:
        """The states for which the policy must name an action."""
        return self.minded & (np.diff(self.problem.stage(t).first_pair)[: len(self.minded)] > 1)

    def worded(self) -> tuple[Callable[[int], Rule], range | None]:
        text, problem = self.given.content, self.problem
        is_name = len(text) < 3 or " " not in text or text in self.offer(0).labels or re.search(r"[|:]", text)
        if text.lower() in ("uniform", "random") and text not in self.offer(0).labels:
            return self._uniform, None
        variables = [axis.name for axis in problem.states.axes]
        is_formula = text in (*variables, *problem.params, "t") or re.search(r"\d\s*/|\bor\b", text)
        if is_name and not is_formula and (choice := self.offer(0).choice(text)):
            return lambda t: self._everywhere(t, choice), None
        return self._computed(text, variables)

    def tabled(self) -> tuple[Callable[[int], Rule], range | None]:
        problem, offer = self.problem, self.offer(0)
        if matrix := self._from_matrix():
            return lambda t: matrix, None
        acting = acting_states(problem, "exit")
        headings = ("policy", "action", "actions", "optimal_actions")
        found = read_entries(self.given, Subject(problem, headings, offer.fits, acting, offer.variables, offer.labels))
        if ANY_TIME in found:
            return lambda t: self._from_entries(t, found[ANY_TIME]), None
        times = range(min(found), min(max(found) + 1, problem.criterion.horizon or 0))

        def rule(t: int) -> Rule:
            if t not in found:
                hint = "Give it for every time; for a large problem, run writes them all with --trace."
                raise InputError(f"the policy says nothing about time {t}", hint, self.given.place)
            return self._from_entries(t, found[t])

        return rule, times

    def _uniform(self, t: int) -> Rule:
        mdp = self.problem.stage(t)
        return Rule(np.arange(mdp.n_pairs, dtype=np.int32), 1 / np.diff(mdp.first_pair)[mdp.state_of_pair])

    def _everywhere(self, t: int, choice: Choice) -> Rule:
        state, text = np.flatnonzero(self.choosing(t)), self.given.content
        entries = Entries(state, [text] * len(state), lambda _: text.place)
        return self._from_choices(t, entries, [choice], np.zeros(len(state), np.intp))

    def _computed(self, text: Text, variables: list[str]) -> tuple[Callable[[int], Rule], range | None]:
        """One formula, or `a = ..., b = ...` for an action with several variables."""
        problem, context, offer = self.problem, context_of(self.problem, Path()), self.offer(0)
        named = list(re.finditer(rf"(?:^|,)\s*({'|'.join(map(re.escape, offer.variables))})\s*=(?!=)", text))
        ends = [*(found.start() for found in named[1:]), None]
        parts = {found[1]: text.part(found.end(), end) for found, end in zip(named, ends, strict=False)}
        parts = parts or {offer.variables[0]: text}
        if len(parts) != len(offer.variables) or len(named) > len(parts):
            form = ", ".join(f"{name} = ..." for name in offer.variables)
            raise text.error("an action needs one value for each of its variables", f"Write {form}.")
        formulas = [context.expression(parts[name]) for name in offer.variables]
        horizon = problem.criterion.horizon
        uses_time = horizon is not None and any("t" in formula.names for formula in formulas)

        def rule(t: int) -> Rule:
            state = np.flatnonzero(self.choosing(t))
            scope, named = context.scope | ({"t": t} if uses_time else {}), self.offer(t).labels
            cases = {column.name: column.values for column in problem.states.columns(state)}
            wanted = np.column_stack(
                [varying(formula.evaluate(scope, cases, labels=named)).data for formula in formulas]
            )
            entries = Entries(state, _Shown(wanted), lambda _: text.place)  # type: ignore[arg-type]
            return self._matched(t, entries, np.arange(len(state)), wanted, np.ones(len(state)))

        return rule, range(horizon or 0) if uses_time else None

    def _from_matrix(self) -> Rule | None:
        """An array of probabilities with a row per state and a column per action."""
        mdp, count, table = self.problem.mdp, len(self.problem.states), self.given.content
        if not (
            isinstance(table, np.ndarray) and table.ndim == 2 and table.dtype.kind in "fiub" and len(table) == count
        ):
            return None
        pairs = np.flatnonzero(self.choosing(0)[np.minimum(mdp.state_of_pair, count - 1)] & (mdp.action != NO_ACTION))
        if self.problem.kind == "system" or not len(pairs) or table.shape[1] <= mdp.action[pairs].max():
            return None
        if table.shape[0] == self.problem.criterion.horizon and not np.allclose(table.sum(axis=1), 1):
            return None
        return self._rule(0, pairs, table[mdp.state_of_pair[pairs], mdp.action[pairs]].astype(float), {}, None)

    def _from_entries(self, t: int, entries: Entries) -> Rule:
        offer, entries = self.offer(t), entries.within(self.minded)
        keys = entries.items
        if not set(map(type, keys)) <= {str, int, float, type(None)}:
            keys = list(map(repr, keys))
        items = dict(zip(keys, entries.items, strict=True))
        offer.note_alphabet(items.values())
        numbers = dict(zip(items, range(len(items)), strict=True))
        sort = np.fromiter(map(numbers.__getitem__, keys), np.intp, len(keys))
        if not any(isinstance(item, Mapping) for item in items.values()):
            entries.refuse_repeats(self.problem)
        given = np.array([bool(_text(item)) for item in items.values()], bool)[sort] | self.choosing(t)[entries.state]
        choices = [offer.choice(item) or [] for item in items.values()]
        return self._from_choices(t, entries.only(given), choices, sort[given])

    def _from_choices(self, t: int, entries: Entries, choices: list[Choice], sort: Ints) -> Rule:
        """Entry i makes the choice numbered sort[i]."""
        starts, at = gather(offsets(np.array(list(map(len, choices)), int)), sort)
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
        index = np.full(len(bad), -1)
        index[entries.state] = np.arange(len(entries.state))
        if self.strict and bad.any():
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
        order = np.argsort(pairs, kind="stable")
        pairs, probability = pairs[order].astype(np.int32), probability[order]
        state = self.problem.stage(t).state_of_pair[pairs]
        opens = np.diff(state, prepend=-1) > 0

        def blame(row: int, cause: str, hint: str) -> InputError:
            at = int(state[opens][row])
            whose = f"the probabilities of the actions in state {state_name(self.problem.states, at)}"
            return InputError(f"{whose} {cause}", hint, locate(at) if locate else self.given.place)

        probability = normalised(probability, np.cumsum(opens) - 1, int(opens.sum()), blame)
        return Rule(pairs[probability > 0], probability[probability > 0], rejected)

    def _mistake(self, t: int, state: int, entries: Entries, index: int) -> InputError:
        problem, mdp = self.problem, self.problem.stage(t)
        where = f"state {state_name(problem.states, state)}" + f" at time {t}" * (t > 0 or problem.time_varying)
        codes = mdp.action[mdp.first_pair[state] : mdp.first_pair[state + 1]]
        offered = list(map(_text, labels(problem.actions(t, np.full(len(codes), state), codes))))
        text, place = ("", self.given.place) if index < 0 else (_text(entries.items[index]), entries.locate(index))
        if not text:
            return InputError(f"the policy has no action for {where}", did_you_mean("", offered), place)
        is_action = isinstance(entries.items, _Shown) or self.offer(t).choice(entries.items[index])
        hint = did_you_mean("" if is_action else text, offered)
        if "\ufffd" in text or set(text) == {"?"}:
            hint = "Save the file as UTF-8 (in Excel, 'CSV UTF-8'), or write ^ v < > for the arrows."
        return InputError(
            f"{quoted(text, place)} is not {'offered' if is_action else 'an action'} in {where}", hint, place
        )


class _Shown:
    """The actions that a formula gave, put into words only when a message needs one."""

    def __init__(self, wanted: Floats) -> None:
        self.wanted = wanted

    def __getitem__(self, index: int) -> str:
        return ",".join(str(plain(value)) for value in self.wanted[index])


def _text(item: Any) -> str:
    if isinstance(item, Mapping):
        return ",".join(f"{name}={value}" for name, value in item.items())
    return "" if str(item).strip().lower() in _BLANKS else str(item).strip()
