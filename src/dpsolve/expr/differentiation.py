"""Formulas as a function of a vector, and their derivatives by forward-mode automatic differentiation.

Each operation applies the chain rule to its arguments' derivatives (Griewank and Walther, "Evaluating Derivatives",
chapter 3), so the result is exact but for rounding.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.special import digamma

from dpsolve.expr import Expression, Program, look_up
from dpsolve.expr.syntax import COMPARISONS, Node, walk
from dpsolve.expr.values import Array, LabelCodes, Value

# A kink or a jump is a difference between the two sides of a point that does not shrink from the second of these
# relative distances to the first.
_NEAR, _FAR = 1e-12, 1e-10
_EPS = np.finfo(float).eps


def _zero_at_roots(values: Array, angle: Array) -> Array:
    """cos(pi / 2) is 0, not the rounding error of pi."""
    return np.where(abs(values) < 2 * _EPS * abs(angle), 0.0, values)


def _log_partials(result: Array, x: Array, base: Array | None = None) -> list[Any]:
    return [1 / x] if base is None else [1 / (x * np.log(base)), -result / (base * np.log(base))]


def _chosen(result: Array, *args: Array) -> list[Any]:
    """For an operation that returns one of its arguments: 1 for the first that it equals."""
    first = np.argmax([arg == result for arg in args], axis=0)
    return [first == index for index in range(len(args))]


# From an operation's result and arguments, its partial derivative with respect to each argument.
_PARTIALS: dict[str, Callable[..., Sequence[Any]]] = {
    "+": lambda result, a, b: (1, 1),
    "-": lambda result, a, b: (1, -1),
    "*": lambda result, a, b: (b, a),
    "/": lambda result, a, b: (1 / b, -result / b),
    "%": lambda result, a, b: (1, -(a // b)),
    "^": lambda result, a, b: (np.where(b == 0, 0, b * a ** (b - 1)), np.where(result == 0, 0, result * np.log(a))),
    "negate": lambda result, x: (-1,),
    "if": lambda result, test, yes, no: (0, test != 0, test == 0),
    "and": lambda result, a, b: (0, a != 0),
    "or": lambda result, a, b: (a != 0, a == 0),
    "sum": lambda result, *items: [1] * len(items),
    "abs": lambda result, x: (np.sign(x),),
    "sqrt": lambda result, x: (0.5 / result,),
    "exp": lambda result, x: (result,),
    "log": _log_partials,
    "lgamma": lambda result, x: (digamma(x),),
    "sin": lambda result, x: (_zero_at_roots(np.cos(x), x),),
    "cos": lambda result, x: (-_zero_at_roots(np.sin(x), x),),
    "tan": lambda result, x: (1 + result**2,),
    "atan2": lambda result, y, x: (x / (x**2 + y**2), -y / (x**2 + y**2)),
    **dict.fromkeys(["min", "max", "clip"], _chosen),
    **dict.fromkeys([*COMPARISONS, "not", "//", "floor", "ceil", "round", "sign"], lambda result, *args: ()),
}


class Linearisation(NamedTuple):
    values: Array
    jacobian: Array
    sizes: Array  # of the terms that make each value, beside which its rounding is judged


class VectorFunction:
    """One formula for each entry of the result, in the named variables."""

    def __init__(self, formulas: Sequence[Expression], variables: Sequence[str], params: Mapping[str, Any]) -> None:
        self.formulas, self.variables, self.params = formulas, list(variables), params
        roots, codes = [formula.tree for formula in formulas], LabelCodes()
        nodes = walk(roots)
        self._positions = {n: self.variables.index(n.atom) for n in nodes if n.op == "name" and n.atom in variables}
        varying = set(self._positions)
        for node in nodes:
            if not varying.isdisjoint(node.args):
                varying.add(node)
        leaves = {n: look_up(n, params, {}, codes) for n in nodes if n.op == "name" and n not in varying}
        leaves |= {node: codes.constant(node.atom) for node in nodes if node.op == "label"}
        fixed = [node for node in nodes if node not in varying]
        self._constants = dict(zip(fixed, Program(fixed, leaves).run(leaves), strict=True))
        self._program = Program(roots, {*fixed, *self._positions})

    def __call__(self, *parts: Array) -> Array:
        """At a point, or at one in each row, whose variables are given in one or more parts. NaN where undefined."""
        points = np.concatenate(parts, axis=-1)
        result = np.empty((*points.shape[:-1], len(self.formulas)))
        for index, value in enumerate(self._program.run(self._known(points))):
            result[..., index] = value.data
            for cases in value.faults.values():
                result[..., index] = np.where(cases, np.nan, result[..., index])
        return result

    def linearised(self, point: Array) -> Linearisation:
        """Raises `InputError` if a formula has no value at the point, or no derivative."""
        at_point = {name: np.array(value) for name, value in zip(self.variables, point, strict=True)}
        values, jacobian, sizes = np.zeros(len(self.formulas)), np.zeros((len(self.formulas), len(point))), []
        for row, formula in enumerate(self.formulas):
            values[row] = formula.evaluate(self.params, at_point).astype(float)
            if not np.isfinite(values[row]):
                raise formula.tree.span.error("this is infinite at the operating point")
            used = [index for index, name in enumerate(self.variables) if name in formula.names]
            with np.errstate(all="ignore"):
                jacobian[row, used], size = self._gradient(formula, point, used)
            sizes.append(size)
        return Linearisation(values, jacobian, np.array(sizes))

    def _known(self, points: Array) -> dict[Node, Value]:
        return self._constants | {node: Value(points[..., index]) for node, index in self._positions.items()}

    def _gradient(self, formula: Expression, point: Array, used: list[int]) -> tuple[Array, float]:
        """Each partial derivative is taken at the point, and just to each side of it along its variable."""
        directions = np.eye(len(point))[used]
        offsets = np.array([0, _NEAR, -_NEAR, _FAR, -_FAR])[:, None, None] * np.where(point, abs(point), 1)
        values, slopes, size = self._forward(formula, point + offsets * directions, directions)
        (centre, right, left, far_right, far_left), steepest = slopes, abs(slopes[1:]).max(axis=0, initial=0)
        near_gap, far_gap = abs(right - left), abs(far_right - far_left)
        has_kink = ~(near_gap <= far_gap / 2 + 1e-9 * steepest) | (abs(right) > 2 * abs(far_right) + far_gap + 1e-3)
        has_jump = abs(values[1:3] - values[0]).max(axis=0) > abs(values[3:] - values[0]).max(axis=0) / 2 + 1e-9 * size
        if (broken := has_kink | has_jump).any():
            name = self.variables[used[broken.argmax()]]
            raise formula.tree.span.error(
                f"this has no derivative with respect to {name} at the operating point",
                "Make the formula smooth there, or choose another point.",
            )
        # The chain rule can fail at the point itself, as for sign(x) * abs(x), though the two sides agree.
        mean = (right + left) / 2
        is_consistent = abs(centre - mean) <= 2 * (far_gap + abs(far_right - right)) + 1e-9 * steepest
        gradient = np.where(is_consistent, centre, np.where(abs(mean) <= abs(far_right - right), 0, mean))
        return gradient, size + float(abs(gradient) @ abs(point[used]))

    def _forward(self, formula: Expression, points: Array, directions: Array) -> tuple[Array, Array, float]:
        """The formula and its derivative along each direction at each point, and its largest term at the first."""
        known, shape = self._known(points), points.shape[:-1]
        nodes = walk([formula.tree], known)
        known |= zip(nodes, Program(nodes, known).run(known), strict=True)
        slopes = {node: directions[:, index] for node, index in self._positions.items()}
        size = 0.0
        for node in nodes:
            operation = node.atom if node.op == "call" else node.op
            if operation not in _PARTIALS or any(known[arg].keys or known[arg].labelled for arg in node.args):
                raise node.span.error("only numbers can be differentiated, not lists", "Write out each term.")
            result, *args = (np.broadcast_to(known[each].data, shape).astype(float) for each in (node, *node.args))
            slopes[node] = np.zeros(shape)
            for arg, partial in zip(node.args, _PARTIALS[operation](result, *args), strict=False):
                if arg in slopes:  # a factor of 0 wins over one that is undefined, as in a branch that is not taken
                    slopes[node] += np.where((slopes[arg] == 0) | (partial == 0), 0, partial * slopes[arg])
            if operation in ("sin", "cos"):
                known[node] = Value(_zero_at_roots(result, args[0]))
            if operation in ("+", "-", "sum"):
                size = max([size, *(abs(arg[0, 0]) for arg in args if np.isfinite(arg[0, 0]))])
        root = formula.tree
        return (
            np.broadcast_to(known[root].data, shape).astype(float),
            np.broadcast_to(slopes.get(root, 0.0), shape),
            size,
        )
