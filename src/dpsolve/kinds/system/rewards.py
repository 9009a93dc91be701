"""The expected payoff of each pair. Sums and independent products are split, so each part needs only its own noise."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dpsolve import arithmetic
from dpsolve.expr.values import Value
from dpsolve.kinds.system.expansion import Expansion
from dpsolve.kinds.system.formulas import System
from dpsolve.kinds.system.grouping import Groups, blocks
from dpsolve.kinds.system.pairs import Pairs
from dpsolve.kinds.system.terms import Level, Term, below, formula, frontier, operation, or_nan, variable
from dpsolve.model.arrays import EPS, Floats, Ints, sums_by

_SUM_DEPTH = 32  # the most roundings in a product of probabilities and a pairwise sum of a row


class Means(NamedTuple):
    """The expectation of one part of the payoff, for each group of pairs. It is NaN if an outcome has a fault."""

    of_pair: Ints | None
    mean: Floats
    rounding: Floats


class _Part(NamedTuple):
    expansion: Expansion
    mean: Term  # the variables that stand for it in the formula of the whole
    rounding: Term


def _splits(term: Term) -> bool:
    """Whether the expectation passes through this operation, by linearity or by independence."""
    match term.op, term.args:
        case _ if any(arg.value.labelled or arg.value.keys for arg in term.args):
            return False
        case "*", (left, right):
            return left.noise.isdisjoint(right.noise)
        case ("/", (_, fixed)) | ("if", (fixed, _, _)):
            return not fixed.noise
    return term.op in ("+", "-", "negate")


class Expectation:
    """The mean of a payoff, as a formula of the means of its parts, by linearity and independence."""

    def __init__(self, system: System, payoff: Term) -> None:
        self.system, self.parts = system, list[_Part]()
        whole = frontier([payoff], lambda term: not (term.noise and _splits(term)))
        means = {term: self._part(term) for term in whole if term.noise}
        for term in below([payoff], whole):
            if term.noise:
                means[term] = _combined(term, [means.get(arg, (arg, None)) for arg in term.args])
        self.mean, self.rounding = means.get(payoff, (payoff, None))

    def _part(self, term: Term) -> tuple[Term, Term | None]:
        mean, rounding = (variable("", Level.NOISE, term.span, np.array(0.5)) for _ in range(2))
        self.parts.append(_Part(Expansion(self.system, [term]), mean, rounding))
        return mean, rounding

    def over(self, pairs: Pairs, means_of: Callable[[Expansion], Means]) -> tuple[Floats, Floats | None]:
        """Each pair's mean, NaN if it has a fault, and the most by which it may have been rounded."""
        tables = [means_of(part.expansion) for part in self.parts]
        mean, rounding = np.empty(len(pairs)), np.zeros(len(pairs)) if self.rounding else None
        for block in blocks(len(pairs)):
            given: dict[Term, Value] = {}
            for part, table in zip(self.parts, tables, strict=True):
                index = block if table.of_pair is None else table.of_pair[block].astype(np.intp)
                given |= {part.mean: Value(table.mean[index]), part.rounding: Value(table.rounding[index])}
            value, *error = pairs[block].values([self.mean, *filter(None, [self.rounding])], given)
            mean[block] = or_nan(value)
            if rounding is not None:
                rounding[block] = bound = np.where(error[0].data < np.inf, error[0].data, 0)
                mean[block][abs(mean[block]) <= bound] = 0.0  # a fair bet must not look like a gain
        return mean, rounding


def _combined(term: Term, args: list[tuple[Term, Term | None]]) -> tuple[Term, Term]:
    """The terms for the expectation of an operation that `_splits`, and for a bound on its rounding error."""
    mean = operation(term.op, [arg for arg, _ in args], term.span)
    (a, a_error), (b, b_error) = args[-min(2, len(args))], args[-1]
    if term.op == "if":
        rule = "a_error if condition else b_error"
    elif term.op == "*":
        products = {"abs(b) * a_error": a_error, "abs(a) * b_error": b_error}
        rule = " + ".join(product for product, error in products.items() if error)
    elif term.op == "/":
        rule = "a_error / abs(b)"
    elif a_error and b_error and term.op != "negate":
        rule = "a_error + b_error"
    else:
        rule = "a_error" if a_error else "b_error"
    parts = {"a": a, "b": b, "a_error": a_error or 0.0, "b_error": b_error or 0.0, "condition": args[0][0]}
    return mean, formula(rule, term.span, **parts)


def means(expansion: Expansion, pairs: Pairs, groups: Groups | None) -> Means:
    """The expectation of the expansion's one formula, computed for one pair of each group."""
    members = pairs[groups.member] if groups else pairs
    if arithmetic.is_exact():
        return Means(groups.of_case if groups else None, _exact_means(expansion, members), np.zeros(len(members)))
    mean, size, rows = np.zeros((3, len(members)))
    for origin, probability, [value], _ in expansion.batches(members):
        own, origin = slice(origin[0], origin[-1] + 1), origin - origin[0]
        with np.errstate(all="ignore"):
            terms = probability * or_nan(value)
            if np.isnan(total := terms.sum(axis=1)).any():
                terms = np.where(probability > 0, terms, 0)
                total = terms.sum(axis=1)
            mean[own] += np.bincount(origin, total)
            size[own] += np.bincount(origin, total if value.data.min() >= 0 else abs(terms).sum(axis=1))
        rows[own] += np.bincount(origin)
    return Means(groups.of_case if groups else None, mean, size * EPS * (rows + _SUM_DEPTH))


def _exact_means(expansion: Expansion, pairs: Pairs) -> Floats:
    """Encoded, since formulas go on to combine them."""
    mean = np.zeros(len(pairs), object)
    for origin, probability, [value], _ in expansion.batches(pairs):
        payoff = arithmetic.decoded(np.where(probability > 0, or_nan(value), 0.0))
        with np.errstate(invalid="ignore"):
            mean += sums_by(origin, (probability * payoff).sum(axis=1), len(pairs))
    return arithmetic.encoded(mean)
