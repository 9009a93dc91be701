"""Builds the stored model of each time step, and reuses the parts that do not depend on the time."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from dpsolve import arithmetic
from dpsolve.errors import InputError
from dpsolve.kinds.states import state_at
from dpsolve.kinds.system.estimate import check_estimate
from dpsolve.kinds.system.expansion import Expansion
from dpsolve.kinds.system.factors import Factor, independent_factors
from dpsolve.kinds.system.grouping import Groups
from dpsolve.kinds.system.outcomes import raise_payoff_error, raise_transition_error
from dpsolve.kinds.system.pairs import Pairs, offered, radices
from dpsolve.kinds.system.rewards import Expectation, Means, means
from dpsolve.kinds.system.rows import Rows, Table, multiply, tabulate, with_room
from dpsolve.kinds.system.terms import Term, below, separate_noise
from dpsolve.model.arrays import Bools, Ints, gather, offsets
from dpsolve.model.mdp import MDP, MEAN_ROUNDING, NO_ACTION

KEPT_ITEMS = 4_000_000  # pairs and entries, in all the stages that are kept for a second use


class _Transitions(NamedTuple):
    finite: Bools  # the offered pairs that no infinite payoff forbids
    kept: Ints | slice  # and those of them that stay within the states
    mdp: MDP  # with rewards of 0, or of -inf in a state whose actions are all forbidden
    paid: Bools | slice  # where the kept pairs are among the model's


def _may_be_infinite(payoff: Term) -> bool:
    """Whether the formula has an infinite number, or an operation with a pole."""
    return any(
        term.atom in ("log", "lgamma")
        or term.op == "^"
        or (term.op == "/" and (term.args[1].uses or not term.args[1].value.data.all()))
        or bool(np.isinf(term.value.data).any())
        for term in below([payoff])
    )


class Stages:
    """Builds the stored model of any time. `whole` is the one factor of all variables, for listing outcomes."""

    def __init__(self, states: Pairs, terminal: Bools, payoff: Term, sign: float) -> None:
        self.system = system = states.system
        self.acting, self.terminal, self.sign = states[~terminal], terminal, sign
        self.payoff, *moves = separate_noise([payoff, *system.next, *filter(None, [system.end])])
        end = moves.pop() if system.end else None
        self.whole = Factor(system, moves, range(len(moves)), end)
        self.factors = independent_factors(system, moves, end)
        self.expectation = Expectation(system, self.payoff)
        offering = [term for action in system.actions for term in (action.size, action.value)]
        self.offers_vary = self._use_time([*offering, *filter(None, [system.require])])
        self.time_varying = self.offers_vary or self._use_time([self.payoff, *self.whole.roots])
        self._radices: dict[int, tuple[int, ...]] = {}
        self._stages: dict[int, MDP] = {}
        self._room = KEPT_ITEMS
        self._timeless: dict[object, Any] = {}
        self._last_transitions: _Transitions | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Parts are pickled before the terms that use them, or a long formula would be too deep for pickle."""
        system = self.system
        roots = [self.payoff, self.expectation.mean, self.expectation.rounding, *self.whole.roots]
        roots += [*system.names.terms.values(), system.require, system.end, system.exclude, system.terminal]
        return {"_terms": below(filter(None, roots))} | self.__dict__

    def _use_time(self, terms: Iterable[Term]) -> bool:
        return any(self.system.time in term.uses for term in terms)

    def _once[Part](self, key: object, terms: Iterable[Term], make: Callable[[], Part]) -> Part:
        """Calls `make`, and keeps its result for all stages if none of the `terms` depends on the time."""
        if not self.time_varying or self.offers_vary or self._use_time(terms):
            return make()
        if key not in self._timeless:
            self._timeless[key] = make()
        return self._timeless[key]

    def _groups(self, expansion: Expansion, pairs: Pairs, every_pair: bool = True) -> Groups | None:
        make = partial(expansion.groups, pairs)
        return self._once((expansion, "groups"), expansion.needed[0], make) if every_pair else make()

    def allowed(self, pairs: Pairs, grouped: bool = False) -> Bools:
        """Which pairs no infinite payoff forbids."""

        def means_of(part: Expansion) -> Means:
            return means(part, pairs, part.groups(pairs) if grouped and len(pairs) else None)

        return self.expectation.over(pairs, means_of)[0] != -self.sign * np.inf

    def _offered(self, t: int) -> Pairs:
        states = replace(self.acting, t=t)
        estimate = partial(check_estimate, states, self.factors, self.allowed)
        pairs = replace(self._once("pairs", (), lambda: offered(states, self.system.require, estimate)), t=t)
        self.radices(t, partial(radices, pairs))
        return pairs

    def radices(self, t: int, find: Callable[[], tuple[int, ...]]) -> tuple[int, ...]:
        """The bases of the action codes at a time. Those that are found first stay."""
        if t * self.offers_vary not in self._radices:
            self._radices[t * self.offers_vary] = find()
        return self._radices[t * self.offers_vary]

    def pairs(self, t: int, states: Ints, codes: Ints) -> Pairs:
        if t * self.offers_vary not in self._radices:
            self._offered(t)
        bases = self._radices[t * self.offers_vary]
        return replace(self.acting, t=t, state=states, digits=np.unravel_index(codes, bases) if bases else ())

    def stage(self, t: int) -> MDP:
        t *= self.time_varying
        if t not in self._stages:
            if self._room < 0 and len(self._stages) > 1:  # the newest makes way
                self._stages.popitem()
            self._stages[t] = mdp = self._build(self._offered(t))
            self._room -= mdp.n_pairs + mdp.n_entries + 200
        return self._stages[t]

    def part(self, t: int, states: Ints, codes: Ints | None) -> MDP:
        """The model of these states alone, with all their actions, one in each, or those of a row that are offered."""
        acts = ~self._is_free(states)
        if codes is None:
            pairs = offered(replace(self.acting, t=t, state=states[acts]), self.system.require)
        elif codes.ndim == 1:
            pairs = self.pairs(t, states[acts], codes[acts])
        else:
            pairs = self.pairs(t, np.repeat(states[acts], codes.shape[1]), codes[acts].ravel())
            for depth in range(len(pairs.digits)):
                pairs = pairs[pairs.digits[depth] < replace(pairs, digits=pairs.digits[:depth]).choices()]
            pairs = pairs[pairs.checked(self.system.require)] if self.system.require else pairs
        mdp = self._build(pairs, states)
        return replace(mdp, next_state=mdp.next_state.copy(), probability=mdp.probability.copy())  # frees spare room

    def offers(self, t: int, states: Ints) -> tuple[Ints, Ints]:
        pairs = offered(replace(self.acting, t=t, state=states[~self._is_free(states)]), self.system.require)
        finite = self.allowed(pairs, grouped=True) if _may_be_infinite(self.payoff) else np.ones(len(pairs), bool)
        kept = pairs[finite]
        if self.system.spec.outside == "forbid" and len(kept):
            within = self._tables(kept, False)[0] if kept.states.cells is None else self.rows(kept, False)[0]
            kept = kept if within is None else kept[within]
        state, codes = kept.state, self._codes(kept)
        if len(kept) < len(pairs) and len(stuck := np.setdiff1d(pairs.state, state)):
            at, loops = np.searchsorted(state, stuck), self._codes(self._first_forbidden(stuck, pairs, finite))
            return np.insert(state, at, stuck), np.insert(codes, at, loops)
        return state, codes

    def _is_free(self, states: Ints) -> Bools:
        """Which of these are terminal, or the sink."""
        return self.terminal.take(states, mode="clip") | (states == len(self.terminal))

    def _build(self, pairs: Pairs, states: Ints | None = None) -> MDP:
        """From the offered pairs of some states, or of all. Only then are parts shared with other stages."""
        is_whole = states is None
        once = self._once if is_whole else lambda key, terms, make: make()

        def means_of(part: Expansion) -> Means:
            return once(part, part.roots, lambda: means(part, pairs, self._groups(part, pairs, is_whole)))

        reward, rounding = once("payoffs", [self.payoff], lambda: self.expectation.over(pairs, means_of))
        _, kept, mdp, paid = self._transitions(pairs, reward != -self.sign * np.inf, states)
        reward = reward[kept]
        if not np.isfinite(reward).all():
            raise_payoff_error(pairs[kept][[np.isfinite(reward).argmin()]], self.payoff, self.sign)
        rewards = reward * self.sign + 0.0
        if mdp.n_pairs > len(reward):
            rewards = mdp.reward.copy()
            rewards[paid] = reward * self.sign + 0.0
        if rounding is None or arithmetic.is_exact():
            return replace(mdp, reward=arithmetic.decoded(rewards), reward_error=0.0)
        rounding, paying = rounding[kept], reward != 0
        cancelled = float((rounding - MEAN_ROUNDING * abs(reward)).max(initial=0, where=paying))
        error = float(rounding.max(initial=0, where=paying))
        return replace(mdp, reward=rewards, reward_error=error, cancellation_error=cancelled)

    def _transitions(self, pairs: Pairs, finite: Bools, states: Ints | None) -> _Transitions:
        is_whole = states is None
        if is_whole and self._last_transitions and np.array_equal(self._last_transitions.finite, finite):
            return self._last_transitions
        kept: Ints | slice = slice(None) if finite.all() else np.flatnonzero(finite)
        within, rows = self.rows(pairs[kept], is_whole and bool(finite.all()))
        if within is not None:
            kept = np.flatnonzero(finite)[within]
        if states is None:
            states = np.arange(len(self.terminal) + bool(self.system.end), dtype=np.int32)
        transitions = _Transitions(finite, kept, *self._assemble(states, pairs, finite, pairs[kept], rows))
        if is_whole and self.time_varying and not (self.offers_vary or self._use_time(self.whole.roots)):
            self._last_transitions = transitions
        return transitions

    def rows(self, pairs: Pairs, every_pair: bool) -> tuple[Ints | None, Rows]:
        """Which pairs stay within the states (None if all do), and their rows, by state number."""
        kept, tables = self._tables(pairs, every_pair)
        rows = multiply(tables, pairs, kept, math.prod(pairs.states.shape))
        return (kept, rows) if pairs.states.cells is None else self._skip_excluded(pairs, kept, rows)

    def _tables(self, pairs: Pairs, every_pair: bool) -> tuple[Ints | None, list[Table]]:
        """Which pairs stay within the domains (None if all do), and the moves of each factor."""
        tables = [tabulate(factor, pairs, self._groups(factor.expansion, pairs, every_pair)) for factor in self.factors]
        forbid, kept = self.system.spec.outside == "forbid", None
        if any(table.beyond.any() or table.broken.any() for table in tables):
            # What the other variables would do does not matter if the run is sure to end.
            matters = [np.ones(len(pairs), bool)] + [tables[0].per_pair(np.diff(tables[0].start) > 0)] * len(tables)
            beyond = [table.per_pair(table.beyond) & where for table, where in zip(tables, matters, strict=False)]
            allowed = ~np.logical_or.reduce(beyond) if forbid else matters[0]
            for factor, table, where in zip(self.factors, tables, matters, strict=False):
                if (wrong := table.per_pair(table.beyond | table.broken) & where & allowed).any():
                    raise_transition_error(pairs[[wrong.argmax()]], factor)
            kept = None if allowed.all() else np.flatnonzero(allowed).astype(np.int32)
        return kept, tables

    @cached_property
    def _state_at(self) -> Ints:
        return np.append(state_at(self.acting.states), np.int32(len(self.terminal)))

    def _skip_excluded(self, pairs: Pairs, kept: Ints | None, rows: Rows) -> tuple[Ints | None, Rows]:
        rows = rows._replace(cell=self._state_at[rows.cell[: rows.start[-1]]])
        if rows.cell.min(initial=0) >= 0:
            return kept, rows
        good_row = np.minimum.reduceat(rows.cell, rows.start[:-1]) >= 0
        good = good_row if rows.of_pair is None else good_row[rows.of_pair]
        kept = np.arange(len(pairs)) if kept is None else kept
        if self.system.spec.outside != "forbid":
            raise_transition_error(pairs[[kept[good.argmin()]]], self.whole)
        start, entries = gather(rows.start, np.flatnonzero(good_row))
        of_pair = None if rows.of_pair is None else (np.cumsum(good_row, dtype=np.int32) - 1)[rows.of_pair[good]]
        return kept[good], Rows(of_pair, start, rows.cell[entries], rows.probability[entries])

    def _assemble(
        self, states: Ints, offers: Pairs, finite: Bools, pairs: Pairs, rows: Rows
    ) -> tuple[MDP, Bools | slice]:
        """The model without the pairs' rewards, and where the pairs are in it.

        A state with no pair gets a loop: a free one if it is terminal or the sink, and else its first forbidden action.
        """
        is_free = self._is_free(states)
        first_pair: Ints = np.append(np.searchsorted(pairs.state, states), len(pairs)).astype(np.int32)
        counts = np.diff(first_pair)
        loops, action = np.flatnonzero(counts == 0), self._codes(pairs)
        of_pair, start, next_state, probability = rows
        if of_pair is not None and len(start) - 1 == len(pairs):
            of_pair = None  # groups are numbered in the order of their pairs
        used = int(start[-1])
        next_state, probability = (with_room(array, used, used + len(loops)) for array in (next_state, probability))
        if not len(loops):
            return MDP(first_pair, action, np.zeros(len(action)), of_pair, start, next_state, probability), slice(None)
        loop_action = np.full(len(loops), NO_ACTION)
        if not is_free[loops].all():
            stuck = states[loops[~is_free[loops]]]
            loop_action[~is_free[loops]] = self._codes(self._first_forbidden(stuck, offers, finite))
        at, count = first_pair[loops], np.arange(len(loops), dtype=np.int32)
        of_pair = np.arange(len(pairs), dtype=np.int32) if of_pair is None else of_pair
        action, of_pair = np.insert(action, at, loop_action), np.insert(of_pair, at, len(start) - 1 + count)
        start, first_pair = np.append(start, used + 1 + count), offsets(np.maximum(counts, 1))
        next_state[used:], probability[used:] = states[loops], 1
        reward, is_paid = np.zeros(len(action)), np.ones(len(action), bool)
        reward[first_pair[loops[~is_free[loops]]]], is_paid[first_pair[loops]] = -np.inf, False
        return MDP(first_pair, action, reward, of_pair, start, next_state, probability), is_paid

    def _codes(self, pairs: Pairs) -> Ints:
        codes = np.zeros(len(pairs), np.int32)
        for digit, base in zip(pairs.digits, self._radices[pairs.t * self.offers_vary], strict=True):
            codes = codes * np.int32(base) + digit
        return codes

    def _first_forbidden(self, states: Ints, offers: Pairs, finite: Bools) -> Pairs:
        """For each of these states, its first pair with an infinite cost. A state that has none offers no action: an
        error.
        """
        forbidden = offers[np.flatnonzero(~finite)]
        if (stuck := ~np.isin(states, forbidden.state, kind="table")).any():
            raise self._no_action(int(states[stuck.argmax()]), offers)
        return forbidden[np.searchsorted(forbidden.state, states)]

    def _no_action(self, state: int, offers: Pairs) -> InputError:
        spec, own = self.system.spec, offers.state == state
        alone = replace(self.acting, t=offers.t, state=np.array([state], np.int32))
        if own.any():
            key, why = "outside", "each one can lead outside the states"
        elif spec.require is not None and len(offered(alone, None)):
            key, why = "require", "none meets 'require'"
        else:
            key, why = "actions", "the bounds leave none"
        cause = f"the state {alone.describe(0)} offers no action: {why}"
        hint = "Leave it one. If it cannot occur, name it in 'exclude'; if the run ends there, worth 0, in 'terminal'."
        return spec.error(key, cause, hint)
