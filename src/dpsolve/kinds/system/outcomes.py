"""The outcomes of given pairs, in the user's words: for listing and sampling, and to show where a mistake is."""

from collections.abc import Iterator
from typing import NoReturn

import numpy as np
lazy from numpy.random import Generator

from dpsolve import arithmetic
from dpsolve.errors import InputError
from dpsolve.expr.values import Array, LabelCodes, is_label
from dpsolve.kinds.lower import INFINITE_PAYOFFS
from dpsolve.kinds.states import state_numbers
from dpsolve.kinds.system.domains import shown_levels
from dpsolve.kinds.system.expansion import Batch, Expansion
from dpsolve.kinds.system.factors import Arrivals, Factor
from dpsolve.kinds.system.grouping import group
from dpsolve.kinds.system.pairs import Pairs
from dpsolve.kinds.system.terms import Term
from dpsolve.model.arrays import Bools
from dpsolve.model.problem import ENDED, Outcomes
from dpsolve.model.spaces import Column

_OUTSIDE = (
    "If such an action is impossible, rule it out with 'require' or 'outside: forbid'.\n"
    "If the excess is really lost, add 'outside: clip'."
)


_OUTSIDE_BY_EVENT = "Make the event's rate 0 there, as in 'rate: mu * (n > 0)', or add 'outside: clip'."


def column(name: str, values: Array, continuous: bool, codes: LabelCodes) -> Column:
    of_case, member = group([values], len(values))
    order = np.argsort(values[member])
    levels = shown_levels(values[member][order].astype(float), continuous, codes)
    return Column(str(name), levels, np.argsort(order)[of_case])


class Steps:
    """Whole steps: the next state, the end and the payoff together."""

    def __init__(self, factor: Factor, payoff: Term) -> None:
        self.factor = factor
        self.expansion = Expansion(factor.system, [*factor.roots, payoff], detail=True, merge=False)
        # An `end` that is a condition on the next state names that state, and a run that meets it arrives there.
        self.unending = (
            Factor(factor.system, factor.roots, factor.axes, None) if factor.system.ends_on_arrival else None
        )

    def outcomes(self, pairs: Pairs, generator: Generator | None = None) -> Outcomes:
        """All of them, or with a generator one for each pair."""
        noise = self.expansion.noise
        parts = [self._listed(batch, generator) for batch in self.expansion.batches(pairs, 1, generator)]
        empty = [np.zeros(0, dtype) for dtype in (np.int32, float, np.int32, np.int32, float, *[float] * len(noise))]
        origin, probability, cell, named, payoff, *draws = map(np.concatenate, zip(empty, *parts, strict=True))
        next_state = np.where(cell == ENDED, ENDED, state_numbers(pairs.states, cell))
        drawn = dict(zip(noise, draws, strict=True))
        codes = pairs.system.names.codes
        columns = tuple(column(w.name, drawn[w], w.continuous, codes) for w in pairs.system.noise if w in drawn)
        arrival = np.where(named == ENDED, ENDED, state_numbers(pairs.states, named)) if self.unending else None
        return Outcomes(origin, probability, next_state, arithmetic.decoded(payoff), columns, arrival)

    def _listed(self, batch: Batch, generator: Generator | None) -> list[Array]:
        cell, probability, ended, _, _ = self.factor.arrivals(batch)
        named = cell
        if ended.any() and self.unending:
            named, probability, _, beyond, broken = self.unending.arrivals(batch)
            named = np.where((beyond | broken)[..., None], ENDED, named)
            cell = np.where(ended[..., None], ENDED, named)
        elif ended.any():
            cell = np.where(ended[..., None], ENDED, cell)
            probability[ended, 0] = batch.probability[ended]
        if generator is None:
            row, way, corner = np.nonzero(probability)
        else:
            row, cumulative = np.arange(len(cell)), np.cumsum(probability[:, 0], axis=1)
            way = corner = np.zeros(len(cell), np.intp)
            if cumulative.shape[1] > 1:
                corner = (cumulative <= generator.random((len(cell), 1)) * cumulative[:, -1:]).sum(axis=1)
        values = (np.broadcast_to(v.data, batch.probability.shape)[row, way] for v in (batch.values[-1], *batch.noise))
        probabilities = probability[row, way, corner] if generator is None else np.ones(len(row))
        return [batch.origin[row], probabilities, cell[row, way, corner], named[row, way, corner], *values]


class _Search:
    """Searches the outcomes of one pair for an example to show in an error message."""

    def __init__(self, pair: Pairs, expansion: Expansion, batch: Batch) -> None:
        self.pair, self.expansion, self.batch = pair, expansion, batch

    def first(self, cases: Bools | np.bool_) -> tuple[str, list[float]] | None:
        """The first possible outcome among these: its description, and the value of each formula in it."""
        shape = self.batch.probability.shape
        if not (cases := cases & (self.batch.probability > 0)).any():
            return None
        at = np.unravel_index(cases.argmax(), shape)
        drawn = zip(self.expansion.noise, self.batch.noise, strict=True)
        noise = {
            str(w.name): float(np.broadcast_to(value.data, shape)[at])
            for w, value in drawn
            if not any(np.broadcast_to(faulty, shape)[at] for faulty in value.faults.values())
        }
        return self.pair.describe(0, noise), [float(np.broadcast_to(v.data, shape)[at]) for v in self.batch.values]

    def event(self, cases: Bools | np.bool_) -> float | None:
        """The label of the event in the first possible outcome among these; None for a system without events."""
        events, possible = self.pair.system.events, cases & (self.batch.probability > 0)
        if events is None:
            return None
        drawn = self.batch.noise[self.expansion.noise.index(events.noise)]
        return float(np.broadcast_to(drawn.data, possible.shape)[possible][0])

    def raise_faults(self, used: list[Bools]) -> None:
        for value, where in zip(self.batch.values, used, strict=True):
            for fault, cases in value.faults.items():
                if found := self.first(cases & where):
                    raise self.pair.system.names.codes.error(fault, found[0])


def _searches(pair: Pairs, roots: list[Term]) -> Iterator[_Search]:
    expansion = Expansion(pair.system, roots, detail=True)
    return (_Search(pair, expansion, batch) for batch in expansion.batches(pair))


def raise_faults(pair: Pairs, term: Term) -> None:
    """Raise the error for any outcome of this pair in which the formula has no value."""
    for search in _searches(pair, [term]):
        search.raise_faults([np.asarray(True)])


def raise_payoff_error(pair: Pairs, payoff: Term, sign: float) -> NoReturn:
    """Find the outcome that leaves this pair's expected payoff NaN or infinitely good, and raise the error for it."""
    spec, hint = pair.system.spec, INFINITE_PAYOFFS
    for search in _searches(pair, [payoff]):
        search.raise_faults([np.asarray(True)])
        if found := search.first(sign * search.batch.values[0].data == np.inf):
            raise spec.error(spec.objective, f"the {spec.objective} is {sign * np.inf} where {found[0]}", hint)
    raise spec.error(spec.objective, f"the expected {spec.objective} is not a number where {pair.describe(0)}", hint)


def raise_transition_error(pair: Pairs, factor: Factor) -> NoReturn:
    """Find the outcome that takes this pair outside the states, or has a fault, and raise the error for it."""
    for search in _searches(pair, factor.roots):
        arrivals = factor.arrivals(search.batch)
        search.raise_faults([~arrivals.ended] * len(factor.axes) + [np.asarray(True)] * bool(factor.end))
        if error := _off_the_domain(search, factor, arrivals) or _excluded(search, factor, arrivals):
            raise error
    raise AssertionError("the outcomes of a pair differ between two listings")


def _off_the_domain(search: _Search, factor: Factor, arrivals: Arrivals) -> InputError | None:
    show = factor.system.names.codes.show
    for axis, state in enumerate(factor.variables):
        _, _, beyond, between = state.locate(np.atleast_2d(search.batch.values[axis].data))
        for cases in (beyond, between):
            if found := search.first(~arrivals.ended & cases):
                where, value = found[0], found[1][axis]
                hint = _OUTSIDE_BY_EVENT if factor.system.events else _OUTSIDE
                if state.term.value.labelled or is_label(np.asarray(value)):
                    hint = "Add it to the domain, or change the formula."
                elif cases is between or state.points.min() < value < state.points.max():
                    hint = (
                        f"If '{state.name}' is continuous, write its domain as {{from, to, points}} or {{grid: ...}}."
                    )
                cause = f"the next '{state.name}' is {show(value)}, outside its domain {state}, where {where}"
                return factor.system.next_written(state.name, search.event(~arrivals.ended & cases)).error(cause, hint)
    return None


def _excluded(search: _Search, factor: Factor, arrivals: Arrivals) -> InputError | None:
    system, states = factor.system, search.pair.states
    cases = (state_numbers(states, arrivals.cell) < 0) & (arrivals.probability > 0)
    if len(factor.axes) < len(system.states) or not (found := search.first(cases.any(axis=-1))):
        return None
    position = np.unravel_index(arrivals.cell[cases][0], states.shape)
    target = ", ".join(f"{v.name} = {v.codes.show(v.levels[i])}" for v, i in zip(system.states, position, strict=True))
    cause = f"the next state {target} is excluded, and so outside the states, where {found[0]}"
    hint = "If such an action is impossible, rule it out with 'require' or 'outside: forbid'."
    return system.spec.error("events" if system.events else "next", cause, hint)
