"""The outcomes of given pairs, in the user's words: for listing and sampling, and to show where a mistake is."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from dpsolve.errors import InputError
from dpsolve.expr import fault_error
from dpsolve.expr.values import Array, is_label, show
from dpsolve.kinds.lower import ONLY_FORBIDS
from dpsolve.kinds.states import state_numbers
from dpsolve.kinds.system.domains import public
from dpsolve.kinds.system.expansion import Batch, Expansion
from dpsolve.kinds.system.grouping import group
from dpsolve.kinds.system.landing import Landing, Motion
from dpsolve.kinds.system.pairs import Pairs
from dpsolve.kinds.system.terms import Term
from dpsolve.model.arrays import Bools
from dpsolve.model.problem import ENDED, Outcomes
from dpsolve.model.spaces import Column

if TYPE_CHECKING:
    from numpy.random import Generator


def column(name: str, values: Array, continuous: bool) -> Column:
    of_case, member = group([values], len(values))
    order = np.argsort(values[member])
    return Column(str(name), public(values[member][order].astype(float), continuous), np.argsort(order)[of_case])


class Steps:
    """Whole steps: the next state, the end and the payoff together."""

    def __init__(self, motion: Motion, payoff: Term) -> None:
        self.motion = motion
        self.expansion = Expansion(motion.system, [*motion.roots, payoff], detail=True, merge=False)

    def outcomes(self, pairs: Pairs, generator: "Generator | None" = None) -> Outcomes:
        """All of them, or with a generator one for each pair."""
        noise = self.expansion.noise
        parts = [self._listed(batch, generator) for batch in self.expansion.batches(pairs, 1, generator)]
        empty = [np.zeros(0, dtype) for dtype in (np.int32, float, np.int32, float, *[float] * len(noise))]
        origin, probability, cell, payoff, *draws = map(np.concatenate, zip(empty, *parts, strict=True))
        next_state = np.where(cell == ENDED, ENDED, state_numbers(pairs.states, cell))
        drawn = dict(zip(noise, draws, strict=True))
        columns = tuple(column(w.name, drawn[w], w.continuous) for w in pairs.system.noise if w in drawn)
        return Outcomes(origin, probability, next_state, payoff, columns)

    def _listed(self, batch: Batch, generator: "Generator | None") -> list[Array]:
        cell, probability, ended, _, _ = self.motion.land(batch)
        if ended.any():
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
        return [batch.origin[row], probabilities, cell[row, way, corner], *values]


class _Witness:
    """Looks through a batch of one pair's outcomes for one that shows what is wrong."""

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
            if not any(np.broadcast_to(spoilt, shape)[at] for spoilt in value.faults.values())
        }
        return self.pair.describe(0, noise), [float(np.broadcast_to(v.data, shape)[at]) for v in self.batch.values]

    def raise_faults(self, used: list[Bools]) -> None:
        for value, where in zip(self.batch.values, used, strict=True):
            for fault, cases in value.faults.items():
                if found := self.first(cases & where):
                    raise fault_error(fault, found[0])


def _witnesses(pair: Pairs, roots: list[Term]) -> Iterator[_Witness]:
    expansion = Expansion(pair.system, roots, detail=True)
    return (_Witness(pair, expansion, batch) for batch in expansion.batches(pair))


def blame_payoff(pair: Pairs, payoff: Term, sign: float) -> NoReturn:
    spec, hint = pair.system.spec, ONLY_FORBIDS
    for witness in _witnesses(pair, [payoff]):
        witness.raise_faults([np.asarray(True)])
        if found := witness.first(sign * witness.batch.values[0].data == np.inf):
            raise spec.error(spec.objective, f"the {spec.objective} is {show(sign * np.inf)} where {found[0]}", hint)
    raise spec.error(spec.objective, f"the expected {spec.objective} is not a number where {pair.describe(0)}", hint)


def blame_motion(pair: Pairs, motion: Motion) -> NoReturn:
    """For a pair that is known to go wrong. If the motion is the whole one, that may be by an excluded state."""
    for witness in _witnesses(pair, motion.roots):
        landing = motion.land(witness.batch)
        witness.raise_faults([~landing.ended] * len(motion.axes) + [np.asarray(True)] * bool(motion.end))
        if error := _off_the_domain(witness, motion, landing) or _excluded(witness, motion, landing):
            raise error
    raise AssertionError("the outcomes of a pair differ between two listings")


def _off_the_domain(witness: _Witness, motion: Motion, landing: Landing) -> InputError | None:
    spec = motion.system.spec
    for axis, state in enumerate(motion.variables):
        _, _, beyond, between = state.locate(np.atleast_2d(witness.batch.values[axis].data))
        for cases in (beyond, between):
            if found := witness.first(~landing.ended & cases):
                where, value = found[0], found[1][axis]
                hint = "Limit the action or the formula, or add 'outside: clip' or 'outside: forbid'."
                if state.term.value.labelled or is_label(np.asarray(value)):
                    hint = "Add it to the domain, or change the formula."
                elif cases is between or state.points.min() < value < state.points.max():
                    hint = f"Round it, or make '{state.name}' continuous: {{from, to, points}} or {{grid: [...]}}."
                cause = f"the next '{state.name}' is {show(value)}, outside its domain {state}, where {where}"
                return spec.next[state.name].error(cause, hint)
    return None


def _excluded(witness: _Witness, motion: Motion, landing: Landing) -> InputError | None:
    system, states = motion.system, witness.pair.states
    cases = (state_numbers(states, landing.cell) < 0) & (landing.probability > 0)
    if len(motion.axes) < len(system.states) or not (found := witness.first(cases.any(axis=-1))):
        return None
    position = np.unravel_index(landing.cell[cases][0], states.shape)
    target = ", ".join(f"{v.name} = {show(v.levels[i])}" for v, i in zip(system.states, position, strict=True))
    cause = f"the next state {target} is excluded, and so outside the states, where {found[0]}"
    return system.spec.error("next", cause, "Rule the action out with 'require', or add 'outside: forbid'.")
