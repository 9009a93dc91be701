"""The expression language of problem files: parsed and evaluated here, never by Python.

    parse("1 - p", place).evaluate({"p": 0.25})                                      # 0.75
    parse("c[row] + col", place).evaluate(params, {"row": rows, "col": cols})        # an array

`params` are the same in every case: numbers, labels (str), lists, arrays (tables) and dicts by label.
`variables` are arrays that broadcast against each other, one item per case, of numbers or labels.
A bare name is a label if the params or the variables mention that label, or if it is among the `labels` that the
result may be, such as the names of actions.

A NaN or a bad index counts only in the branch that is taken, and only in the cases that `where` marks. It
raises an InputError that names the first such case by its variables: "... where row = 0, col = 2".
"""

import math
from collections.abc import Callable, Container, Mapping, Sequence, Set
from types import MappingProxyType
from typing import Any

import numpy as np

from dpsolve import arithmetic
from dpsolve.errors import Place, did_you_mean
from dpsolve.expr.operations import FUNCTIONS, IRRATIONAL, apply
from dpsolve.expr.syntax import POWERS, Node, Parser, Span, walk
from dpsolve.expr.values import Array, LabelCodes, OperandError, Value, labels_in

CONSTANTS = {"pi": math.pi, "π": math.pi, "inf": math.inf, "∞": math.inf, "True": 1, "true": 1, "False": 0, "false": 0}
_UNKNOWN = {
    "e": "Write exp(1).",
    "t": "The time t exists only with a horizon.",
    "T": "T is the horizon, and none is in force here.",
}
# Functions that the language lacks. Each is spelt nearly like one that means something else.
_OTHERWISE = {
    "ln": "Write log.",
    "log2": "Write log(x, 2).",
    "log10": "Write log(x, 10).",
    "log1p": "Write log(1 + x).",
    "expm1": "Write exp(x) - 1.",
    "sqr": "Write x^2 for a square, or sqrt(x) for its root.",
    "cbrt": "Write sign(x) * abs(x)^(1/3).",
    "sinh": "Write (exp(x) - exp(-x)) / 2.",
    "cosh": "Write (exp(x) + exp(-x)) / 2.",
    "tanh": "Write 1 - 2 / (exp(2 * x) + 1).",
    "asin": "Write atan2(x, sqrt(1 - x^2)).",
    "acos": "Write atan2(sqrt(1 - x^2), x).",
    "atan": "Write atan2(x, 1).",
    "cot": "Write 1 / tan(x).",
    "gamma": "The gamma function is exp(lgamma(x)). Write a product as gamma * (...).",
    "mean": "Write sum(list) / len(list).",
    "int": "Write sign(x) * floor(abs(x)), which is floor(x) from 0 up. A comparison is already worth 1 or 0.",
    "pow": "Write x^y.",
    "mod": "Write x % y.",
    "factorial": "Write exp(lgamma(n + 1)).",
}


class Expression:
    """A parsed formula. `nodes` lists its tree with arguments first, and `names` are those that it mentions."""

    def __init__(self, tree: Node) -> None:
        self.tree, self.place = tree, tree.span.place
        self.text = tree.span.whole
        self.nodes = walk([tree])
        self.names = frozenset(node.atom for node in self.nodes if node.op == "name")
        for node in self.nodes:
            if node.op == "call":
                _check_call(node)

    def evaluate(
        self,
        params: Mapping[str, Any],
        variables: Mapping[str, Any] = MappingProxyType({}),
        where: Array | bool = True,
        labels: Sequence[str] = (),
    ) -> Any:
        """A float, a label, a table (array or dict) or, given variables, an array in their common shape.

        Arrays are float, or hold objects if there are labels among the items. They may be read-only.
        """
        params = {**dict(zip(labels, labels, strict=True)), **params} if labels else params
        codes, known, named = LabelCodes(), {}, dict[str, Value]()
        for name in self.names & variables.keys():
            if np.asarray(variables[name]).dtype == object:
                codes.keep_apart(np.ravel(variables[name]).tolist())
        for node in self.nodes:
            if node.op == "name":
                known[node] = named[node.atom] = named.get(node.atom) or look_up(node, params, variables, codes)
            elif node.op == "label" or (node.op == "number" and node.atom in codes.codes):
                known[node] = codes.constant(node.atom)
        if constants := {name: params[name] for name in self.names - variables.keys() if name in params}:
            keys = set(labels_in(list(constants.values())))
            both = constants.keys() & {*labels, *keys, *labels_in([variables.get(name) for name in self.names])}
            as_labels = self.label_uses(both, keys, not labels, lambda side: Program([side], known).run(known)[0])
            known |= {node: codes.constant(node.atom) for node in as_labels}
        [value] = Program([self.tree], known).run(known)
        shape, span = np.broadcast_shapes(*map(np.shape, variables.values())), self.tree.span
        for fault, cases in value.faults.items():
            if (faulty := np.broadcast_to(cases & where, shape)).any():
                at = np.unravel_index(faulty.argmax(), shape)
                case = {name: codes.code(np.broadcast_to(array, shape)[at]) for name, array in variables.items()}
                raise codes.error(fault, codes.describe(case))
        if variables:
            check_single(span, value)
            items = codes.export(value)
            return np.broadcast_to(np.array(items, object) if isinstance(items, str) else items, shape)
        if len(value.keys) > 1 and all(axis is None for axis in value.keys) and np.isnan(value.data).any():
            raise span.error(f"'{span.text}' has rows of different lengths")
        return codes.export(value)

    def label_uses(
        self, both: Set[str], keys: Container[str], as_number: bool, value_of: Callable[[Node], Value]
    ) -> set[Node]:
        """Resolves names that are both a label and a param: returns the nodes at which the label is meant.

        A name is a number wherever a number is needed, and a label elsewhere. In 'fix if a == fix else 0', the second
        `fix` is the label. `keys` are the keys of the params' mappings, and `as_number` says whether the whole formula
        must give a number.
        """
        if not both:
            return set()
        uses = {node for node in self.nodes if node.op == "name" and node.atom in both}
        numeric = {self.tree} if as_number else set()
        for node in reversed(self.nodes):
            if node.op in ("==", "!=", "in"):
                sides = (value_of(side) for side in node.args if uses.isdisjoint(walk([side])))
                numeric.update(() if any(side.labelled for side in sides) else node.args)
            elif node.op == "index":
                numeric.update(node.args[:1], (index for index in node.args if index.atom not in keys))
            elif node.op in ("if", "list") and node not in numeric:
                numeric.update(node.args[: node.op == "if"])
            else:
                numeric.update(node.args)
        return uses - numeric


def parse(text: str, place: Place | None = None) -> Expression:
    parser = Parser(text, place)
    tree = parser.expression()
    parser.expect("")
    return Expression(tree)


def parse_range(text: str, place: Place | None = None) -> tuple[Expression, Expression] | None:
    """The two ends of 'a..b'; None if the text is a single expression."""
    parser = Parser(text, place)
    low = parser.expression()
    high = parser.expression() if parser.accept("..") else None
    parser.expect("")
    return (Expression(low), Expression(high)) if high else None


def look_up(node: Node, params: Mapping[str, Any], variables: Mapping[str, Any], codes: LabelCodes) -> Value:
    """The value of a name: a variable, else a param, a label or a constant, in that order."""
    name = node.atom
    if name in variables:
        return codes.varying(variables[name])
    if name in params:
        try:
            return codes.constant(params[name])
        except OperandError as error:
            raise node.span.error(f"'{name}' {error.args[0]}", *error.args[1:]) from None
    labels = sorted(set(labels_in([*params.values(), *variables.values()])))
    if name not in labels and CONSTANTS.get(name) == math.pi and arithmetic.is_exact():
        raise node.span.error(f"'{name}' is not a rational number", IRRATIONAL)
    if name in labels or name in CONSTANTS:
        return codes.constant(name if name in labels else CONSTANTS[name])
    if name in FUNCTIONS:
        raise node.span.error(f"'{name}' is a function", f"Call it, as in {name}(x).")
    hint = _UNKNOWN.get(name) or did_you_mean(name, [*variables, *params, *labels, "pi", "inf"])
    if any(sign.isnumeric() and not sign.isdecimal() for sign in name):  # x² or ½
        hint = POWERS
    raise node.span.error(f"unknown name '{node.span.text}'", hint)


class Program:
    """An evaluation order for a formula's graph, which frees each intermediate array after its last use.

    It computes the `roots` from the `known` nodes, which must include every name that the roots use.
    """

    def __init__(self, roots: Sequence[Node], known: Container[Node]) -> None:
        self.roots, order = roots, walk(roots, known)
        last_use = {arg: node for node in order for arg in node.args if arg not in roots}
        self.steps = [(node, {arg for arg in node.args if last_use.get(arg) is node}) for node in order]

    def run(self, known: Mapping[Any, Value]) -> list[Value]:
        values = dict(known)
        with np.errstate(all="ignore"):
            for node, spent in self.steps:
                values[node] = apply(node, [values[arg] for arg in node.args])
                for arg in spent:
                    del values[arg]  # frees its array
        return [values[root] for root in self.roots]


def check_single(span: Span, value: Value) -> None:
    """Refuses a table where one number or label is needed."""
    if value.keys:
        raise span.error(f"'{span.text}' is a list where one value is needed", "Pick one item: p[i].")


def _check_call(node: Node) -> None:
    name = node.atom
    if name not in FUNCTIONS:
        bare = name.rpartition(".")[2]  # of np.exp
        hint = _OTHERWISE.get(bare) or did_you_mean(bare, FUNCTIONS)
        raise node.span.error(f"unknown function '{name[:60]}'", hint)
    _, fewest, most = FUNCTIONS[name]
    if not fewest <= len(node.args) <= most:
        wanted = f"{fewest}" if most == fewest else f"{fewest} or {'more' if most == math.inf else most}"
        raise node.span.error(f"{name} takes {wanted} {'arguments' if most > 1 else 'argument'}, not {len(node.args)}")
