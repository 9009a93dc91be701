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

from dpsolve.errors import InputError, Place, did_you_mean
from dpsolve.expr.operations import FUNCTIONS, apply
from dpsolve.expr.syntax import Node, Parser, Source, walk
from dpsolve.expr.values import Array, Fault, Unfit, Value, code, constant, export, labels_in, show, varying

CONSTANTS = {"pi": math.pi, "π": math.pi, "inf": math.inf, "∞": math.inf, "True": 1, "true": 1, "False": 0, "false": 0}
_UNKNOWN = {
    "e": "Write exp(1).",
    "t": "The time t exists only with a horizon.",
    "T": "T is the horizon, and none is in force here.",
}
_OTHERWISE = {
    "ln": "Write log.",
    "int": "Write floor or round. A comparison is already worth 1 or 0.",
    "pow": "Write x^y.",
    "mod": "Write x % y.",
    "factorial": "Write exp(lgamma(n + 1)).",
}


class Expression:
    def __init__(self, tree: Node) -> None:
        self.tree, self.place = tree, tree.source.place
        self.text = tree.source.whole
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
        known, named = {}, dict[str, Value]()
        for node in (node for node in self.nodes if node.op == "name"):
            known[node] = named[node.atom] = named.get(node.atom) or look_up(node, params, variables)
        if constants := {name: params[name] for name in self.names - variables.keys() if name in params}:
            keys = set(labels_in(list(constants.values())))
            both = constants.keys() & {*labels, *keys, *labels_in([variables.get(name) for name in self.names])}
            as_labels = self.label_uses(both, keys, not labels, lambda side: Program([side], known).run(known)[0])
            known |= {node: constant(node.atom) for node in as_labels}
        [value] = Program([self.tree], known).run(known)
        shape, source = np.broadcast_shapes(*map(np.shape, variables.values())), self.tree.source
        for fault, cases in value.faults.items():
            if (spoilt := np.broadcast_to(cases & where, shape)).any():
                at = np.unravel_index(spoilt.argmax(), shape)
                case = {name: code(np.broadcast_to(array, shape)[at]) for name, array in variables.items()}
                raise fault_error(fault, describe(case))
        if variables:
            check_single(source, value)
            items = export(value)
            return np.broadcast_to(np.array(items, object) if isinstance(items, str) else items, shape)
        if len(value.keys) > 1 and all(axis is None for axis in value.keys) and np.isnan(value.data).any():
            raise source.error(f"'{source.text}' has rows of different lengths")
        return export(value)

    def label_uses(
        self, both: Set[str], keys: Container[str], as_number: bool, value_of: Callable[[Node], Value]
    ) -> set[Node]:
        """Where the names that are `both` a label and a number mean the label: the second in 'fix if a == fix else 0'.

        `keys` are those of mappings, and `as_number` says whether the whole must be a number.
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


def look_up(node: Node, params: Mapping[str, Any], variables: Mapping[str, Any]) -> Value:
    """The value of a name."""
    name = node.atom
    if name in variables:
        return varying(variables[name])
    if name in params:
        try:
            return constant(params[name])
        except Unfit as unfit:
            raise node.source.error(f"'{name}' {unfit.args[0]}", *unfit.args[1:]) from None
    labels = sorted(set(labels_in([*params.values(), *variables.values()])))
    if name in labels or name in CONSTANTS:
        return constant(name if name in labels else CONSTANTS[name])
    if name in FUNCTIONS:
        raise node.source.error(f"'{name}' is a function", f"Call it, as in {name}(x).")
    hint = _UNKNOWN.get(name) or did_you_mean(name, [*variables, *params, *labels, "pi", "inf"])
    raise node.source.error(f"unknown name '{node.source.text}'", hint)


class Program:
    """The steps from some known nodes, which include every name that is reached, to the roots."""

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


def describe(case: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {show(item)}" for name, item in case.items())


def fault_error(fault: Fault, case: str) -> InputError:
    return fault.source.error(fault.cause + (f" where {case}" if case else ""), fault.hint)


def check_single(source: Source, value: Value) -> None:
    if value.keys:
        raise source.error(f"'{source.text}' is a list where one value is needed", "Pick one item: p[i].")


def _check_call(node: Node) -> None:
    name = node.atom
    if name not in FUNCTIONS:
        hint = _OTHERWISE.get(name) or did_you_mean(name.rpartition(".")[2], FUNCTIONS)
        raise node.source.error(f"unknown function '{name[:60]}'", hint)
    _, fewest, most = FUNCTIONS[name]
    if not fewest <= len(node.args) <= most:
        wanted = f"{fewest}" if most == fewest else f"{fewest} or {'more' if most == math.inf else most}"
        raise node.source.error(f"{name} takes {wanted} argument{'s' * (most > 1)}, not {len(node.args)}")
