"""Distributions. Each draws a position 0, 1, ... (its `digit`), of which the noise variable is then a formula."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
lazy from numpy.polynomial.hermite_e import hermegauss

from dpsolve import arithmetic, limits
from dpsolve.errors import did_you_mean
from dpsolve.expr.operations import lgamma
from dpsolve.expr.values import Array, Fault, Value, find
from dpsolve.io.located import Fields, Items, Node, Text
from dpsolve.kinds.context import Context
from dpsolve.kinds.lower import NEGATIVE_TOLERANCE, describe_bad_distribution, is_not_one
from dpsolve.kinds.system.continuous import FAMILIES
from dpsolve.kinds.system.domains import SNAP, Domain, length_of, listed, read_domain
from dpsolve.kinds.system.grouping import group
from dpsolve.kinds.system.names import Names, span_of
from dpsolve.kinds.system.spec import DISTRIBUTIONS
from dpsolve.kinds.system.terms import (
    Known,
    Level,
    Term,
    evaluate,
    failure,
    faulty,
    formula,
    frontier,
    or_nan,
    variable,
)
from dpsolve.model.arrays import EPS, Floats

TAIL = 1e-12
_COMPANIONS = {
    "values": ("p", "weight"),
    **dict.fromkeys(("normal", "lognormal"), ("points", "round")),
    **dict.fromkeys(("exponential", "gamma"), ("round",)),
}
# Files have used these words as labels, which they still are in a mapping that gives each key a probability.
_ALSO_LABELS = ("geometric", "negative_binomial", "lognormal", "exponential", "gamma", "weight", "round")
_WEIGHTS = "needs finite weights of 0 or more, not all 0"
_RATIONAL = (None, "values", "uniform", "bernoulli", "binomial")  # the forms that --exact takes
_UNDER_LET = "To cap or shift a variable, write a formula of it under 'let'."
_FORMS = "Write {value: probability, ...}, or a distribution such as {poisson: 4}."


class Distribution(NamedTuple):
    """The values of a noise variable, and their probabilities.

    `probabilities` turns a column of each argument into a row of weights per case. Without it, the one argument is
    that row.
    """

    domain: Domain
    arguments: list[Term]
    probabilities: Callable[..., Floats] | None = None


class Noise:
    """A noise variable: its `value` is a formula of its `digit`, whose probabilities `table` gives."""

    def __init__(self, name: Text, distribution: Distribution, names: Names) -> None:
        self.name = name
        domain, self.arguments, self._probabilities = distribution
        self.width = names.without_faults(domain.size)  # the most digits that it can take
        self.digit = variable(name, Level.NOISE, domain.span, given=[*self.arguments, self.width])
        self.value, self.continuous = domain.at(self.digit), domain.continuous
        self._latest: tuple[Floats, Floats, Array] = np.zeros(0), np.zeros(0), np.zeros(0)
        self.fixed: Value | None = None
        if self.digit.uses == {self.digit}:
            self.widest({})
            self.fixed = self.table({})
            for fault in self.fixed.faults:
                raise names.codes.error(fault)

    def widest(self, known: Known) -> int:
        if self.fixed:
            return self.fixed.data.shape[1]
        [width] = evaluate([self.width], known)
        widest = np.max(np.where(faulty([width]), 1, width.data), initial=1)
        if widest > limits.NOISE_VALUES:
            cause = f"'{self.name}' takes {widest:,.0f} values, and the limit is {limits.NOISE_VALUES:,}"
            raise self.name.error(cause, "Count it in larger units, or use a normal distribution.")
        return int(widest)

    def table(self, known: Known) -> Value:
        """The probability of each digit: one row, or one per case. A case with a fault is certain to draw 0."""
        if self.fixed:
            return self.fixed
        arguments = evaluate(self.arguments, known)
        faults = {fault: np.atleast_1d(cases) for value in arguments for fault, cases in value.faults.items()}
        broken = np.atleast_1d(faulty(arguments))
        if self._probabilities is None:
            probabilities = np.atleast_2d(np.where(np.isnan(arguments[0].data), 0.0, arguments[0].data))
            faults |= self._sum_faults(probabilities, broken)
            for cases in faults.values():
                probabilities = np.where(cases[:, None], np.arange(probabilities.shape[1]) == 0, probabilities)
            return Value(_normalised(probabilities), (None,), faults=faults)
        columns = np.broadcast_arrays(*(np.where(broken, 0.0, value.data) for value in arguments))
        of_case, member = group(columns, len(columns[0]))
        different = np.array([column[member, None] for column in columns])
        latest = self._latest  # another thread may replace it
        if not np.array_equal(different, latest[0]):  # one chunk of cases is often like the one before
            with np.errstate(all="ignore"):
                weights = self._probabilities(*different)
                total = weights.sum(axis=1)
                unusable = ~((total > 0) & (total < np.inf) & (weights >= 0).all(axis=1))
                weights[unusable] = np.arange(weights.shape[1]) == 0
                self._latest = latest = different, _normalised(weights), unusable
        _, probabilities, unusable = latest
        if (wrong := unusable[of_case] & ~broken).any():
            faults[Fault(self.digit.span, f"'{self.name}' {_WEIGHTS}", "")] = wrong
        return Value(probabilities.take(of_case, axis=0), (None,), faults=faults)

    def _sum_faults(self, probabilities: Floats, broken: Array) -> dict[Fault, Array]:
        with np.errstate(all="ignore"):
            negative = (probabilities < -NEGATIVE_TOLERANCE).any(axis=1)
            wrong = (is_not_one(probabilities.sum(axis=1)) | negative) & ~broken
        if not wrong.any():
            return {}
        cause, hint = describe_bad_distribution(probabilities[wrong.argmax() % len(probabilities)])
        return {Fault(self.digit.span, f"the probabilities of '{self.name}' {cause}", hint): wrong}


def _normalised(probabilities: Floats) -> Floats:
    """The rows scaled to sum to 1, without the columns at the end that no case can draw."""
    probabilities = np.where(probabilities > 1e-300, probabilities, 0.0)  # smaller numbers slow the processor down
    if arithmetic.is_exact():
        weights = arithmetic.decoded(probabilities)
        return arithmetic.encoded(weights / weights.sum(axis=1, keepdims=True))
    total = probabilities.sum(axis=1, keepdims=True)
    width = np.flatnonzero(probabilities.any(axis=0))[-1] + 1
    return probabilities[:, :width] / np.where(abs(total - 1) <= EPS, 1, total)


def _form(node: Fields, context: Context) -> str | None:
    """The distribution that a mapping names. In {normal: 0.9, broken: 0.1}, it is only a label."""
    if _gives_probabilities_to_labels(node, context):
        return None
    for key, value in node.items():
        if key in DISTRIBUTIONS:
            companions = _COMPANIONS.get(key, ())
            others = [other for other in node if other not in (key, *companions)]
            if len(given := [other for other in node if other in companions]) > 1:
                raise given[1].error(f"'{given[1]}' excludes '{given[0]}'", "Keep one of the two.")
            if not others:
                return key
            if not isinstance(value, Text) or given:
                hint = did_you_mean(others[0], companions) if companions else _UNDER_LET
                raise others[0].error(f"{others[0].shown} does not go with '{key}'", hint)
    for key, value in node.items():
        if len(node) == 1 or not isinstance(value, Text):
            hint = did_you_mean(key, DISTRIBUTIONS)
            if key.isidentifier() and (hint.startswith("Did") or value not in ("1", "1.0")):
                raise key.error(f"unknown distribution {key.shown}", hint)
    return None


def _gives_probabilities_to_labels(node: Fields, context: Context) -> bool:
    """Whether it is like {gamma: 1} or {exponential: 0.3, round: 0.7}, and has no range or list."""
    if not any(key in _ALSO_LABELS for key in node) or not all(isinstance(value, Text) for value in node.values()):
        return False
    if len(node) == 1:
        return next(iter(node.values())) in ("1", "1.0")
    if "p" in node or "points" in node:
        return "values" not in node and "lognormal" not in node
    return not any(".." in value or np.ndim(context.params.get(value, 0)) for value in node.values())  # type: ignore[arg-type]


def listed_values(node: Node, context: Context) -> Iterator[Node]:
    """The values that a distribution lists, which may be labels."""
    if isinstance(node, Fields):
        form = _form(node, context)
        if form is None:
            yield from node
        elif form in ("values", "uniform") and isinstance(items := node.field(form), Items):
            yield from items


def read_distribution(name: Text, node: Node, names: Names) -> Distribution:
    span = span_of(node)
    if not isinstance(node, Fields):
        probabilities = names.link(node) if isinstance(node, Text) and not re.search(r"\.\.|\(", node) else None
        if probabilities is None or len(probabilities.value.keys) != 1 or probabilities.value.keys[0] is None:
            raise node.error("this is not a distribution", _FORMS)
        return Distribution(listed(formula("keys", span, keys=probabilities.value.keys[0]), span), [probabilities])
    form = _form(node, names.context)
    if arithmetic.is_exact() and form not in _RATIONAL:
        hint = "List the values with their probabilities, or leave out --exact."
        raise node.key(str(form)).error(f"'{form}' has no finite list of rational probabilities for --exact", hint)
    match form:
        case None:
            levels = names.table(Items(node).beside(node), _FORMS)
            probabilities = names.table(Items(node.values()).beside(node), _FORMS, as_number=True)
            return _given(listed(levels, span), probabilities, node, names)
        case "values" if "weight" in node:
            return _weighted(
                name, read_domain(node.field("values"), names)._replace(span=span), node.field("weight"), names
            )
        case "values":
            if "p" not in node:
                raise node.error(
                    "'p' is missing here",
                    "Add the probabilities as 'p: [...]' or a formula as 'weight', or use 'uniform'.",
                )
            hint = "Write a list, or a row of a param such as Pi[z]."
            probabilities = names.table(node.field("p"), hint, as_number=True)
            domain = read_domain(node.field("values"), names)._replace(span=span)
            return _given(domain, probabilities, node.field("p"), names)
        case "uniform":
            domain = read_domain(node.field("uniform"), names)
            count = checked(domain.size, "x > 0", domain.size, node.field("uniform"), "has no values")
            return Distribution(domain._replace(size=count), [count], _uniform)
        case "normal" | "lognormal" as form if "round" not in node:
            return _normal(form, node, names)
        case "normal" | "lognormal" | "exponential" | "gamma" as form:
            return _rounded(form, node, names)
        case "geometric" | "negative_binomial" as form:
            return _waiting(form, node.field(form), names)
        case form:
            return _counting(str(form), node.field(str(form)), names)


def checked(term: Term, rule: str, x: Term, node: Node, cause: str, hint: str = "") -> Term:
    """The term, with a fault wherever x breaks the rule."""
    span = span_of(node)
    if x.level == Level.CONSTANT and span.text != (shown := f"{x.value.data.item():.10g}") and cause.startswith("must"):
        cause += f", not {shown}"
    wrong = failure(span, f"'{span.text}' {cause}", hint)
    return formula(f"term if {rule} else wrong", span, term=term, x=x, wrong=wrong)


def _given(domain: Domain, probabilities: Term, node: Node, names: Names) -> Distribution:
    """Probabilities that the file gives: in the order of the values, or by label."""
    span, [keys], length = domain.span, probabilities.value.keys, length_of(probabilities)
    if probabilities.value.labelled:
        raise node.error("probabilities are numbers, but there is a label among these")
    if keys is None:
        count = f"{float(length.value.data):.0f}" if length.level == Level.CONSTANT else "a number of"
        cause = f"has {count} probabilities, which is not the number of values"
        extra = formula("a - b", span, a=length, b=domain.size)
        return Distribution(domain, [checked(probabilities, "x == 0", extra, node, cause, "Give one for each.")])
    if all(term.level == Level.CONSTANT for term in domain.terms) and "items" in domain.parts:
        found = find(domain.parts["items"].value.data, keys)[1]
        if not found.all():
            stray = names.codes.show(keys[found.argmin()])
            raise node.error(f"this has a probability for {stray}, which is not among the values")
    return Distribution(listed(formula("keys", span, keys=keys), span), [probabilities])


def _arguments(node: Node, names: Names, form: str) -> list[tuple[Term, Node]]:
    if not isinstance(node, Items) or len(node) != 2:
        raise node.error("expected a list of two here", f"Write {form}.")
    return [(names.number(item), item) for item in node]


def _counting(form: str, node: Node, names: Names) -> Distribution:
    span = span_of(node)

    def counts(width: str, x: Term) -> Domain:
        return Domain(formula(width, span, x=x), "digit", {}, span)

    if form == "poisson":
        mean = names.number(node)
        mean = checked(mean, "0 <= x < inf", mean, node, "must be a mean of 0 or more")
        return Distribution(counts("floor(x + 10 * sqrt(x) + 30)", mean), [mean], _poisson)
    given = _arguments(node, names, "{binomial: [n, p]}") if form == "binomial" else [(names.number(node), node)]
    p, rule = given[-1][0], f"{-NEGATIVE_TOLERANCE} <= x <= 1 + {NEGATIVE_TOLERANCE}"
    p = checked(formula("clip(p, 0, 1)", span, p=p), rule, p, given[-1][1], "must be a probability, from 0 to 1")
    if form == "bernoulli":
        return Distribution(Domain(formula("2", span), "digit", {}, span), [formula("[1 - p, p]", span, p=p)])
    n, rule = given[0][0], f"-{SNAP} <= x < inf and abs(x - round(x)) < {SNAP}"
    n = checked(formula("round(n)", span, n=n), rule, n, given[0][1], "must be a whole number of trials, 0 or more")
    return Distribution(counts("x + 1", n), [n, p], _binomial_exactly if arithmetic.is_exact() else _binomial)


def _waiting(form: str, node: Node, names: Names) -> Distribution:
    span = span_of(node)
    n, (p, p_node) = formula("1", span), (None, node)
    if form == "geometric":
        p = names.number(node)
    else:
        (n, n_node), (p, p_node) = _arguments(node, names, "{negative_binomial: [n, p]}")
        n = checked(n, "0 < x < inf", n, n_node, "must be a number of successes above 0")
    p = checked(p, "0 < x <= 1", p, p_node, "must be a probability above 0, and at most 1")
    width = formula("floor((n + 10 * sqrt(n) + 35) / p) + 1", span, n=n, p=p)
    return Distribution(Domain(width, "digit", {}, span), [n, p], _negative_binomial)


def _rounded(form: str, node: Fields, names: Names) -> Distribution:
    family, written = FAMILIES[form], node.field(form)
    hint = f"Write {{{family.form}, round: 0..100}}: each whole number takes what rounds to it."
    if "round" not in node:
        raise node.error("'round' is missing here", hint)
    domain = read_domain(node.field("round"), names)
    if list(domain.parts) != ["low"]:
        raise node.field("round").error("expected a range of whole numbers here", hint)
    count = checked(domain.size, "x > 0", domain.size, node.field("round"), "has no values")
    if len(family.rules) == 1:
        given = [(names.number(written), written)]
    else:
        given = _arguments(written, names, f"{{{family.form}, round: a..b}}")
    parameters = [
        checked(x, rule, x, item, cause) for (x, item), (rule, cause) in zip(given, family.rules, strict=True)
    ]
    return Distribution(domain._replace(size=count), [domain.parts["low"], count, *parameters], family.rounded)


def _weighted(name: Text, domain: Domain, node: Node, names: Names) -> Distribution:
    """Probabilities in proportion to a list, or to a formula in which the variable's name stands for each value."""
    position = variable(name, Level.NOISE, domain.span)
    names.terms[name] = domain.at(position)
    weight = names.link(node, as_number=True)
    names.terms = {key: term for key, term in names.terms.items() if position not in term.uses}
    if weight.value.keys:
        if position in weight.uses:
            raise node.error("a list of weights cannot use the variable itself", "Write one formula for all values.")
        probabilities = formula("w / sum(w)", domain.span, w=weight)
        return _given(
            domain,
            checked(probabilities, "x > 0", formula("sum(w)", domain.span, w=weight), node, _WEIGHTS),
            node,
            names,
        )
    weight = formula("x + 0", span_of(node), x=weight)
    parts = frontier([weight], lambda term: position not in term.uses)
    parts += [term for term in weight.uses if term.level == Level.TIME]
    count = checked(domain.size, "x > 0", domain.size, node, "has no values")
    return Distribution(domain._replace(size=count), [count, *parts], _Weights(weight, position, parts))


@dataclass(frozen=True, eq=False)
class _Weights:
    """Evaluates a formula of weights at each position, from the values of its other parts."""

    weight: Term
    position: Term
    parts: list[Term]

    def __call__(self, count: Floats, *columns: Floats) -> Floats:
        positions = np.arange(max(count.max(), 1))[None, :]
        known = {
            part: Value(column, labelled=part.value.labelled) for part, column in zip(self.parts, columns, strict=True)
        }
        [value] = evaluate([self.weight], {**known, self.position: Value(positions)})
        weights = np.where(positions < count, or_nan(value), 0.0)
        if arithmetic.is_exact():
            return weights
        return weights / abs(weights).max(axis=1, keepdims=True)  # or tiny ones would all be taken for 0


def _times_log(factor: Floats, logarithm: Floats) -> Floats:
    return np.where(factor == 0, 0.0, factor * logarithm)


@cache
def _log_factorials(bits: int) -> Floats:
    return lgamma(np.arange(2**bits) + 1.0)


def _up_to(last: float) -> tuple[Floats, Floats]:
    """The numbers k from 0, and log k!."""
    return np.arange(int(last) + 1.0), _log_factorials(int(last).bit_length())[: int(last) + 1]


def _uniform(count: Floats) -> Floats:
    return (np.arange(max(count.max(), 1)) < np.maximum(count, 1)).astype(float)


def _poisson(mean: Floats) -> Floats:
    k, log_factorial = _up_to(mean.max() + 10 * mean.max() ** 0.5 + 30)
    return _with_tail_lumped(k, np.exp(_times_log(k, np.log(mean)) - mean - log_factorial))


def _negative_binomial(n: Floats, p: Floats) -> Floats:
    """The failures before the nth success."""
    k = np.arange(math.floor(np.where(p > 0, (n + 10 * np.sqrt(n) + 35) / p, 0).max()) + 1.0)
    ways = np.pad(np.cumsum(np.log((n + k[:-1]) / k[1:]), axis=1), ((0, 0), (1, 0)))
    return _with_tail_lumped(k, np.exp(ways + n * np.log(p) + _times_log(k, np.log1p(-p))))


def _with_tail_lumped(k: Floats, probabilities: Floats) -> Floats:
    """The last number whose tail has a probability of at least TAIL takes all of that tail."""
    from_here_on = np.cumsum(probabilities[:, ::-1], axis=1)[:, ::-1]
    last = (from_here_on >= TAIL).sum(axis=1, keepdims=True) - 1
    return np.where(k < last, probabilities, np.where(k == last, from_here_on, 0.0))


def _binomial(n: Floats, p: Floats) -> Floats:
    k, log_factorial = _up_to(n.max())
    rest = np.maximum(n - k, 0)
    ways = log_factorial[n.astype(int)] - log_factorial - log_factorial[rest.astype(int)]
    return np.where(k <= n, np.exp(ways + _times_log(k, np.log(p)) + _times_log(rest, np.log1p(-p))), 0.0)


def _binomial_exactly(n: Floats, p: Floats) -> Floats:
    table = np.zeros((len(n), int(n.max()) + 1))
    for row, trials, success in zip(table, map(int, n.ravel()), arithmetic.decoded(p.ravel()), strict=True):
        for k in range(trials + 1):
            row[k] = arithmetic.encoded(math.comb(trials, k) * success**k * (1 - success) ** (trials - k))
    return table


def _normal(form: str, node: Fields, names: Names) -> Distribution:
    """Gauss-Hermite quadrature, exact for polynomials of degree below twice the number of points."""
    span = span_of(node)
    (mean, _), (sd, sd_node) = _arguments(node.field(form), names, f"{{{FAMILIES[form].form}, points: 7}}")
    sd = names.without_faults(checked(sd, "0 <= x < inf", sd, sd_node, "must be a standard deviation of 0 or more"))
    points = 7
    if "points" in node:
        points = names.context.whole(names.fixed(node.field("points")), 1, limits.NORMAL_POINTS, "points")
    scores, weights = hermegauss(points)
    parts = {"mean": mean, "sd": sd, "scores": formula("x", span, x=scores)}
    rule = "mean + sd * scores[digit]" if form == "normal" else "exp(mean + sd * scores[digit])"
    domain = Domain(formula(str(points), span), rule, parts, span, continuous=True)
    return Distribution(domain, [formula("x", span, x=weights / math.sqrt(math.tau))])
