"""Enumerates the joint distribution of some formulas, by summing over one noise variable at a time.

After each variable, only the subterms that later steps need are kept, and outcomes that agree in those are merged, as
in variable elimination. So a sum of ten dice has about 50 outcomes at every step, not 6^10.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dpsolve import arithmetic, limits
from dpsolve.expr.values import Array, Value
from dpsolve.kinds.system import grouping
from dpsolve.kinds.system.formulas import System
from dpsolve.kinds.system.grouping import Groups, blocks, group, in_case_order, sample
from dpsolve.kinds.system.noise import Noise
from dpsolve.kinds.system.pairs import Pairs
from dpsolve.kinds.system.terms import Known, Term, evaluate, frontier, or_nan, take
from dpsolve.model.arrays import Floats, Ints, sums_by

if TYPE_CHECKING:
    from numpy.random import Generator


class Batch(NamedTuple):
    """A block of outcomes as a table. All outcomes in a row belong to one pair, and a pair may have several rows."""

    origin: Ints  # per row: its pair; ascending
    probability: Floats  # by row and column; 0 for an outcome that does not exist
    values: list[Value]  # of the formulas; they broadcast against `probability`
    noise: list[Value]  # if asked for: a draw of each noise variable that leads to the outcome


class Expansion:
    """The outcomes of some formulas, the `roots`, under the noise that they use.

    `detail` keeps one draw of the noise with each outcome. Without `merge`, every draw is an outcome of its own.
    """

    def __init__(self, system: System, roots: Sequence[Term], detail: bool = False, merge: bool = True) -> None:
        self.system, self.roots, self.merge = system, list(roots), merge
        self.noise = _in_working_order(system, roots)
        self.shown = [noise.value for noise in self.noise] if detail else []
        self.needed = [self._needed(self.roots, drawn) for drawn in range(len(self.noise) + 1)]
        self.kept = [self._needed(self.roots + self.shown, drawn) for drawn in range(len(self.noise) + 1)]

    def _needed(self, roots: list[Term], drawn: int) -> list[Term]:
        later = self.noise[drawn:]
        arguments = [term for noise in later for term in (*noise.arguments, noise.width)]
        return frontier(roots + arguments, lambda term: all(noise.digit not in term.uses for noise in later))

    def groups(self, pairs: Pairs) -> Groups | None:
        """Groups the pairs that have the same distribution of outcomes; None if too few do for that to save work."""
        if len(pairs) <= grouping.CHUNK:
            return in_case_order(self.alike(pairs))
        # In a sample of m from n, if each pair has r others like it, about r m^2 / 2n of them meet one.
        some = pairs[sample(len(pairs), 20 * int(len(pairs) ** 0.5))]
        if len(some) - len(self.alike(some).member) < 0.3 * len(some) ** 2 / (2 * len(pairs)):
            return None
        of_pair, parts, count = np.empty(len(pairs), np.int32), [], 0
        for block in blocks(len(pairs)):
            keys = self._keys(pairs[block])
            of_case, member = in_case_order(group(keys, block.stop - block.start))
            of_pair[block], count = of_case + count, count + len(member)
            parts.append([member.astype(np.int32) + block.start, *(key[member] for key in keys)])
        member, *keys = map(np.concatenate, zip(*parts, strict=True))
        parts.clear()
        of_member, chosen = in_case_order(group(keys, count))
        return Groups(of_member[of_pair], member[chosen])

    def alike(self, pairs: Pairs) -> Groups:
        """Groups the pairs that agree in every noise-free subterm, and so have the same distribution of outcomes."""
        return group(self._keys(pairs), len(pairs))

    def _keys(self, pairs: Pairs) -> list[Array]:
        return [np.broadcast_to(or_nan(value), len(pairs)) for value in pairs.values(self.needed[0])]

    def batches(self, pairs: Pairs, spread: int = 1, generator: Generator | None = None) -> Iterator[Batch]:
        """All outcomes of the pairs; or with a generator, one sampled outcome for each.

        `spread` is how many array items the caller will make of each outcome, which sets the size of a batch.
        """
        run = _Run(self, pairs.now, spread, generator)
        for block in blocks(len(pairs), 1 if self.noise else spread):
            known = dict(zip(self.kept[0], pairs[block].values(self.kept[0]), strict=True))
            origin = np.arange(block.start, block.stop)
            yield from run.draw(0, origin, np.ones(len(origin), arithmetic.dtype()), known, len(pairs) / len(origin))


class _Run(NamedTuple):
    plan: Expansion
    now: Known
    spread: int
    generator: Generator | None

    def draw(self, drawn: int, origin: Ints, weight: Floats, known: Known, scale: float) -> Iterator[Batch]:
        """Extends partial outcomes, in which `drawn` noise variables have values, by the remaining variables.

        These are about 1 / `scale` of all the partial outcomes at this depth, from which the total work is estimated.
        """
        plan, count = self.plan, len(origin)
        if not plan.noise:
            yield self._finish(
                origin, weight[:, None], {t: take(v, np.s_[:, None], (count,)) for t, v in known.items()}
            )
            return
        noise, last = plan.noise[drawn], drawn + 1 == len(plan.noise)
        width = noise.widest({**self.now, **known})
        plan.system.note_size(noise.name, width)
        if self.generator is None:
            plan.system.check_work(scale * count * width, limits.WEIGHED_OUTCOMES, "outcomes would have to be weighed")
        for block in blocks(count, 1 if self.generator and noise.fixed else width * (self.spread if last else 1)):
            part = {term: take(value, block, (count,)) for term, value in known.items()}
            rows = block.stop - block.start
            digit, probabilities = self._digits(noise.table({**self.now, **part}), rows)
            part = {term: take(value, np.s_[:, None], (rows,)) for term, value in part.items()} | {noise.digit: digit}
            probability = weight[block, None] * arithmetic.decoded(probabilities)
            if last:
                yield self._finish(origin[block], probability, part)
            else:
                going_on = self._flatten(drawn + 1, origin[block], probability, part)
                yield from self.draw(drawn + 1, *going_on, scale * count / rows)

    def _digits(self, table: Value, rows: int) -> tuple[Value, Floats]:
        probabilities, faults = table.data, {fault: cases[:, None] for fault, cases in table.faults.items()}
        if self.generator is None:
            possible = np.flatnonzero(probabilities[0]) if len(probabilities) == 1 else np.s_[:]
            digits = np.arange(probabilities.shape[1], dtype=float)[None, possible]
            return Value(digits, faults=faults), probabilities[:, possible]
        cumulative = np.cumsum(probabilities, axis=1)
        uniform = self.generator.random(rows) * cumulative[:, -1]
        if len(probabilities) == 1:
            digit = np.searchsorted(cumulative[0], uniform, "right")
        else:
            digit = (cumulative <= uniform[:, None]).sum(axis=1)
        return Value(digit[:, None] * 1.0, faults=faults), np.ones((1, 1))

    def _finish(self, origin: Ints, probability: Floats, known: Known) -> Batch:
        roots = self.plan.roots
        values = evaluate(roots + self.plan.shown, {**self.now, **known})
        return Batch(origin, probability, values[: len(roots)], values[len(roots) :])

    def _flatten(self, drawn: int, origin: Ints, probability: Floats, known: Known) -> tuple[Ints, Floats, Known]:
        """Turns a table of partial outcomes into a list, without the impossible ones, and merges equal ones."""
        plan, possible = self.plan, probability > 0
        values = evaluate(plan.kept[drawn], {**self.now, **known})
        kept = {
            term: take(value, possible, possible.shape) for term, value in zip(plan.kept[drawn], values, strict=True)
        }
        origin, weight = np.repeat(origin, possible.sum(axis=1)), probability[possible]
        if plan.merge and self.generator is None:
            of_case, member = group([origin, *(or_nan(kept[term]) for term in plan.needed[drawn])], len(origin))
            if len(member) < len(origin):
                kept = {term: take(value, member, origin.shape) for term, value in kept.items()}
                origin, weight = origin[member], sums_by(of_case, weight)
        return origin, weight, kept


def _in_working_order(system: System, roots: Sequence[Term]) -> list[Noise]:
    """The elimination order: each formula's noise variables together, so that its outcomes can be merged early."""
    order = (noise for root in roots for noise in system.noise if noise.digit in root.uses)
    return list(dict.fromkeys(order))
