"""Reads from a file's formulas how its model depends on one name."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from dpsolve.errors import InputError
from dpsolve.expr import parse
from dpsolve.expr.syntax import Node as Formula
from dpsolve.io.located import Fields, Items, Node, Text
from dpsolve.kinds.spec import ProblemSpec

HIGHEST_DEGREE = 20
_NO_FORMULAS = ("kind", "name", "description", "solver", "start")
# Under these keys of a system, a number decides what exists or where it leads, and is not a payoff or a probability.
_SHAPING = {"states", "actions", "next", "require", "exclude", "terminal", "end", "horizon"}
_SHAPING_NOISE = {"poisson", "normal", "uniform", "values", "points", "weight", "round"}
_SHAPING_NOISE |= {"geometric", "negative_binomial", "lognormal", "exponential", "gamma"}


def is_polynomial(spec: ProblemSpec, name: str, replaced: Mapping[str, Any]) -> bool:
    """Whether the name enters only payoffs, probabilities and gamma, and these only as a polynomial."""
    if "events" in spec.written:  # uniformisation divides by the rates
        return False
    degrees = _degrees(spec, name)
    if any(isinstance(text, str) and _degree(text, degrees) for text in replaced.values()):
        return False
    for path, text in _formulas(spec):
        shaping = path[0] in _SHAPING or (path[0] == "noise" and not _SHAPING_NOISE.isdisjoint(path[2:]))
        limit = 0 if shaping and (spec.kind == "system" or path[0] == "horizon") else HIGHEST_DEGREE
        if path[0] not in ("params", "let", "report") and _degree(text, degrees) > limit:
            return False
    return True


def uses(spec: ProblemSpec, name: str) -> Iterator[Text]:
    """The formulas that mention the name."""
    return (text for _, text in _formulas(spec) if _degree(text, {name: 1}))


def indices_of(spec: ProblemSpec, name: str) -> list[tuple[Formula, ...]]:
    """The indices with which formulas look something up in a param, or in one that is made from it."""
    tables, found = _degrees(spec, name), []
    for _, text in _formulas(spec):
        if "[" in text and not tables.keys().isdisjoint(re.findall(r"\w+", text)):
            with suppress(InputError):
                nodes = [node for end in text.split("..") for node in parse(end).nodes]
                found += [node.args[1:] for node in nodes if node.op == "index" and node.args[0].atom in tables]
    return found


def _formulas(spec: ProblemSpec) -> Iterator[tuple[tuple[str, ...], Text]]:
    for key, node in spec.written.items():
        if key not in _NO_FORMULAS:
            yield from _texts(node, (key,))


def _texts(node: Node, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Text]]:
    if isinstance(node, Text):
        yield path, node
    elif isinstance(node, Items):
        for item in node:
            yield from _texts(item, path)
    elif isinstance(node, Fields):
        for key, item in node.items():
            if len(path) == 2 and path[0] == "noise" and not (key in ("p", "weight") and "values" in node):
                yield (*path, "values"), key  # {value: probability}
            yield from _texts(item, (*path, key))


def _degrees(spec: ProblemSpec, name: str) -> dict[str, float]:
    """The degree of every name that depends on this one; inf if it is no polynomial."""
    defined = {"gamma": spec.gamma or spec.discount, "T": spec.horizon} | dict(spec.params) | getattr(spec, "let", {})
    texts = {key: [text for _, text in _texts(node)] for key, node in defined.items() if node and key != name}
    degrees = {name: 1.0}
    for _ in range(len(texts) + 1):  # each pass follows the definitions at least one step further
        before = dict(degrees)
        for key, parts in texts.items():
            if degree := max((_degree(part, degrees) for part in parts), default=0):
                degrees[key] = degree
        if degrees == before:
            break
    return degrees


def _degree(text: str, degrees: Mapping[str, float]) -> float:
    if degrees.keys().isdisjoint(re.findall(r"\w+", text)):
        return 0
    try:
        expression = parse(text)
    except InputError:
        return math.inf
    found: dict[Formula, float] = {}
    for node in expression.nodes:
        found[node] = degrees.get(node.atom, 0) if node.op == "name" else _combined(node, [found[a] for a in node.args])
    return found[expression.tree]


def _combined(node: Formula, parts: list[float]) -> float:
    if not any(parts):
        return 0
    if node.op in ("+", "-", "negate", "list") or node.atom == "sum" or (node.op == "if" and not parts[0]):
        return max(parts)
    if node.op == "*" or (node.op in ("/", "index") and not any(parts[1:])):
        return sum(parts)
    if node.op == "^" and node.args[1].atom.isdecimal():
        return parts[0] * max(float(node.args[1].atom), 1)
    return math.inf
