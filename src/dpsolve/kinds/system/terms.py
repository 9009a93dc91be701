"""A system's formulas as one expression graph, in which each node knows which variables it depends on."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from dpsolve import limits
from dpsolve.expr import Expression, Program, parse
from dpsolve.expr.operations import apply
from dpsolve.expr.syntax import Node, Span, walk
from dpsolve.expr.values import Array, Fault, Value, is_label

_ENTRIES_AT_ONCE = 2**22
_KEEP_WHOLE = {"+", "-", "*", "//", "%", "negate", "and", "or", "list", "min", "max", "abs", "clip", "sum"}
_MAKE_WHOLE = {"floor", "ceil", "sign", "len"}


class Level(IntEnum):
    """The order in which things become known during a step."""

    CONSTANT = 0
    TIME = 1
    STATE = 2
    ACTION = 3
    NOISE = 4


class Term(Node):
    """A node of the graph: a constant, a variable, or an operation on other terms."""

    __slots__ = ("level", "uses", "value", "whole")
    args: tuple[Term, ...]
    level: Level
    uses: frozenset[Term]  # the variables below it
    value: Value  # of a constant; otherwise its value in no cases, which still has its table shape
    whole: bool  # certainly a whole number, so that sums of it do not round

    @property
    def noise(self) -> frozenset[Term]:
        return frozenset(variable for variable in self.uses if variable.level == Level.NOISE)


Known = Mapping[Term, Value]


def constant(value: Value, span: Span) -> Term:
    term = Term("constant", (), span)
    term.level, term.uses, term.value = Level.CONSTANT, frozenset(), value
    term.whole = are_whole(value.data)
    return term


def are_whole(data: Array) -> bool:
    return data.dtype == bool or bool(((np.abs(data) < 2**40) & (data == np.rint(data))).all())


def variable(name: str, level: Level, span: Span, like: Array | None = None, given: Iterable[Term] = ()) -> Term:
    """A new variable. `like` are sample values, by default whole numbers; its distribution depends on `given`."""
    term = Term("variable", (), span, name)
    term.level, term.uses = level, frozenset([term]).union(*(other.uses for other in given))
    term.value = Value(np.zeros(0), labelled=like is not None and bool(is_label(like).any()))
    term.whole = like is None or are_whole(like)
    return term


def operation(op: str, args: Sequence[Term], span: Span, atom: str = "") -> Term:
    """The term for an operation on terms. It is type-checked, and folded to a constant if it uses no variable."""
    term = Term(op, tuple(args), span, atom)
    with np.errstate(all="ignore"):
        value = apply(term, [arg.value for arg in args])
    term.level = max((arg.level for arg in args), default=Level.CONSTANT)
    if term.level == Level.CONSTANT:
        return constant(value, span)
    if op == "if" and args[0].level == Level.CONSTANT and not (args[0].value.faults or args[0].value.labelled):
        return args[1] if args[0].value.data else args[2]
    if (entries := math.prod(value.table_shape)) > limits.ENTRIES_PER_CASE:
        cause = f"'{span.text}' makes a table of {entries:,} entries in each case"
        raise span.error(f"{cause}, and the limit is {limits.ENTRIES_PER_CASE:,}", "Index the table first.")
    term.uses = frozenset().union(*(arg.uses for arg in args))
    term.value = Value(np.zeros((0, *value.table_shape), value.data.dtype), value.keys, value.labelled)
    operands = args[1:] if op == "if" else args[:1] if op == "index" else args if (atom or op) in _KEEP_WHOLE else ()
    rounded = value.data.dtype == bool or atom in _MAKE_WHOLE or (atom == "round" and len(args) == 1)
    term.whole = rounded or (bool(operands) and all(operand.whole for operand in operands))
    return term


def link(expression: Expression, resolve: Callable[[Node], Term], span: Span | None = None) -> Term:
    """The term of a parsed formula. `resolve` gives those of its names and labels."""
    terms: dict[Node, Term] = {}
    for node in expression.nodes:
        args, is_atom = [terms[arg] for arg in node.args], node.op in ("name", "label")
        terms[node] = resolve(node) if is_atom else operation(node.op, args, span or node.span, node.atom)
    return terms[expression.tree]


_parsed = lru_cache(256)(parse)


def formula(text: str, span: Span, **parts: Term | float | Array) -> Term:
    """The term of a formula in the code, whose names are these `parts`. Its faults are reported at `span`."""

    def resolve(name: Node) -> Term:
        part = np.inf if name.atom == "inf" else parts[name.atom]
        if isinstance(part, Term):
            return part
        data = np.asarray(part, float)
        return constant(Value(data, (None,) * data.ndim, bool(is_label(data).any())), span)

    return link(_parsed(text), resolve, span)


def failure(span: Span, cause: str, hint: str = "") -> Term:
    """A constant that raises this error in any case that uses it."""
    fault = Fault(span, cause, hint)
    return constant(Value(np.asarray(0.0), faults={fault: np.asarray(True)}), span)


def below(roots: Iterable[Term], known: Any = ()) -> list[Term]:
    """The roots and the terms that they use, in post-order. The search does not enter `known` terms."""
    return walk(roots, known)  # type: ignore[return-value]


def evaluate(roots: Sequence[Term], known: Known) -> list[Value]:
    """The values of the roots, from those of the variables or parts that are `known`.

    Where each case has a long list of its own, as in sum(P[z] * v), the cases are taken a few at a time.
    """
    program, constants, width = _program(tuple(roots), frozenset(known))
    shape = np.broadcast_shapes(*(value.cases for value in known.values())) if width > 1 else ()
    if width * math.prod(shape) <= _ENTRIES_AT_ONCE or not shape or shape[0] == 1:
        return program.run({**constants, **known})
    parts = slice(shape[0] // 2), slice(shape[0] // 2, None)
    halves = (
        evaluate(roots, {term: take(v, part, shape) if v.cases else v for term, v in known.items()}) for part in parts
    )
    return [_end_to_end(first, second, shape) for first, second in zip(*halves, strict=True)]


def _end_to_end(first: Value, second: Value, shape: tuple[int, ...]) -> Value:
    """Concatenates the values of the two halves of a batch of cases."""

    def joined(a: Array | bool, b: Array | bool, table: tuple[int, ...] = ()) -> Array:
        halves = (a, shape[0] // 2), (b, shape[0] - shape[0] // 2)
        return np.concatenate([np.broadcast_to(half, (count, *shape[1:], *table)) for half, count in halves])

    faults = {
        f: joined(first.faults.get(f, False), second.faults.get(f, False)) for f in {**first.faults, **second.faults}
    }
    return first._replace(data=joined(first.data, second.data, first.table_shape), faults=faults)


@lru_cache(256)
def _program(roots: tuple[Term, ...], known: frozenset[Term]) -> tuple[Program, Known, int]:
    """The program for the roots, its constants, and the most entries that one case has on the way."""
    terms = below(roots, known)
    constants = {term: term.value for term in terms if term.level == Level.CONSTANT}
    width = max((math.prod(term.value.table_shape) for term in terms if term.level > Level.TIME), default=1)
    return Program(roots, known | constants.keys()), constants, width


def frontier(roots: Iterable[Term], available: Callable[[Term], bool]) -> list[Term]:
    """The maximal subterms of the roots that are `available`.

    Their values are all that has to be kept in order to finish evaluating the roots later.
    """
    found, seen, stack = [], set(), list(roots)[::-1]
    while stack:
        term = stack.pop()
        if term not in seen and term.level > Level.TIME:
            seen.add(term)
            if available(term) and not term.value.keys:
                found.append(term)
            else:
                stack += term.args[::-1]
    return found


def take(value: Value, index: Any, shape: tuple[int, ...]) -> Value:
    """Some of the cases of a value, whose cases broadcast to `shape`."""

    def pick(array: Array) -> Array:
        return (array if array.shape == shape else np.broadcast_to(array, shape))[index]

    faults = {fault: pick(cases) for fault, cases in value.faults.items()}
    return Value(pick(value.data), (), value.labelled, faults)


def faulty(values: Iterable[Value]) -> Array:
    """The cases in which any of the values has a fault."""
    cases = np.asarray(False)
    for value in values:
        for more in value.faults.values():
            cases = cases | more
    return cases


def or_nan(value: Value) -> Array:
    """The value's data, with NaN in the cases that have a fault."""
    return np.where(faulty([value]), np.nan, value.data) if value.faults else value.data


class _Sum(NamedTuple):
    noiseless: Term | None
    noisy: Term | None


def separate_noise(roots: Sequence[Term]) -> list[Term]:
    """Rewrites `stock - demand + order` as `(stock + order) - demand`, in which many pairs look alike.

    Only sums of whole numbers are rewritten, since the order of any other could change how it rounds.
    """
    new: dict[Term, Term] = {}
    sums: dict[Term, _Sum] = {}
    for term in below(roots):
        args = [new[arg] for arg in term.args]
        if term.level == Level.NOISE and term.op in ("+", "-") and term.whole and not term.value.keys:
            left, right = (sums[arg] for arg in term.args)
            sums[term] = _Sum(*(_join(term, a, b) for a, b in zip(left, right, strict=True)))
            if left.noiseless and right.noiseless:
                new[term] = operation("+", [part for part in sums[term] if part], term.span)
                continue
        new[term] = term if args == list(term.args) else operation(term.op, args, term.span, term.atom)
        sums.setdefault(term, _Sum(None, new[term]) if term.level == Level.NOISE else _Sum(new[term], None))
    return [new[root] for root in roots]


def _join(like: Term, left: Term | None, right: Term | None) -> Term | None:
    if left and right:
        return operation(like.op, [left, right], like.span)
    return operation("negate", [right], like.span) if right and like.op == "-" else left or right
