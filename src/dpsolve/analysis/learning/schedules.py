"""The step size and the exploration rate, as formulas of `visits` and `episode`, which both count from 1.

A kernel needs one value at each step, where the expression language computes whole arrays. So a formula is
translated into three-address code, which a subroutine runs. Its values are memoised if it has only one variable.
"""

import math
from collections.abc import Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from dpsolve.errors import InputError, Place, did_you_mean
from dpsolve.expr import Expression, parse
from dpsolve.expr.syntax import Node
from dpsolve.jit import reproducible, subroutine
from dpsolve.model.arrays import Floats, Ints

VARIABLES = ("visits", "episode")  # in the first two registers
MEMOISED = 2**20

_OPERATIONS = ("+", "-", "*", "/", "^", "min", "max", "<", "<=", "==", "if", "exp", "log", "floor")
ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, MIN, MAX, LESS, AT_MOST, EQUAL, IF, EXP, LOG, FLOOR = range(len(_OPERATIONS))


class Schedule(NamedTuple):
    """A formula as one run evaluates it."""

    code: Ints  # five numbers for each instruction: the operation, its three operands' registers, and the result's
    registers: Floats
    result: int  # a register
    memo: Floats  # by visits * per_visit + episode * per_episode; 0 where nothing is known yet
    per_visit: int
    per_episode: int
    fault: Floats  # the first visits and episode that gave no number from 0 to 1, and what they gave


class Formula:
    """A number or a formula, checked and translated. `name` is that of its option."""

    def __init__(self, name: str, given: float | str, params: Mapping[str, Any]) -> None:
        self.name, self.place = name, Place(f"--{name}")
        self.text = given.strip() if isinstance(given, str) else f"{given:.15g}"
        self._code: list[int] = []
        self._registers = [0.0] * len(VARIABLES)
        expression = parse(self.text, self.place)
        self._result = self._translate(expression, params)
        self._per_variable = [int(variable in expression.names) for variable in VARIABLES]
        self.constant = None if any(self._per_variable) else self._registers[self._result]
        if self.constant is not None and not 0 <= self.constant <= 1:
            raise InputError(f"{name} must be from 0 to 1, not {self.text}", place=self.place)

    def memo(self) -> Floats:
        """An empty memo, which runs may share."""
        return np.zeros((1, MEMOISED, 0)[sum(self._per_variable)])

    def schedule(self, memo: Floats) -> Schedule:
        code, (per_visit, per_episode) = np.array(self._code, np.int64), self._per_variable
        return Schedule(code, np.array(self._registers), self._result, memo, per_visit, per_episode, np.zeros(3))

    def check(self, schedule: Schedule) -> None:
        """Refuse the formula if it has left the range from 0 to 1."""
        visits, episode, value = schedule.fault
        if visits:
            cause = f"'{self.text}' is {value:g} where visits = {visits:.0f} and episode = {episode:.0f}"
            raise InputError(cause, f"Keep {self.name} from 0 to 1, as clip({self.text}, 0, 1) does.", self.place)

    def _translate(self, expression: Expression, params: Mapping[str, Any]) -> int:
        varying: dict[Node, int] = {}

        def register(node: Node) -> int:
            if node in varying:
                return varying[node]
            value = Expression(node).evaluate(params)
            if not isinstance(value, float | int):
                raise node.span.error(f"'{node.span.text}' is not a number")
            return self._constant(value)

        for node in expression.nodes:
            if node.op == "name" and node.atom in VARIABLES:
                varying[node] = VARIABLES.index(node.atom)
            elif node.op == "name" and node.atom not in (*params, "pi", "inf"):
                raise node.span.error(f"unknown name '{node.atom}'", did_you_mean(node.atom, [*VARIABLES, *params]))
            elif any(argument in varying for argument in node.args):
                varying[node] = self._instructions(node, list(map(register, node.args)))
        return register(expression.tree)

    def _instructions(self, node: Node, operands: list[int]) -> int:
        """Emit one operation of the language in terms of `_OPERATIONS`. Returns the register of its result."""
        emit, zero = self._emit, self._constant(0.0)
        form: tuple[Any, ...] = node.atom if node.op == "call" else node.op, *operands
        match form:
            case "min" | "max" as operation, *items:
                return reduce(lambda a, b: emit(operation, a, b), items)
            case "clip", x, low, high:
                return emit("min", emit("max", x, low), high)
            case "negate", x:
                return emit("-", zero, x)
            case "abs", x:
                return emit("max", x, emit("-", zero, x))
            case "sqrt", x:
                return emit("^", x, self._constant(0.5))
            case "ceil", x:
                return emit("-", zero, emit("floor", emit("-", zero, x)))
            case "log", x, base:
                return emit("/", emit("log", x), emit("log", base))
            case "//", a, b:
                return emit("floor", emit("/", a, b))
            case "%", a, b:
                return emit("-", a, emit("*", b, emit("floor", emit("/", a, b))))
            case ">" | ">=" as comparison, a, b:
                return emit(comparison.replace(">", "<"), b, a)
            case "!=", a, b:
                return emit("==", emit("==", a, b), zero)
            case "not", x:
                return emit("==", x, zero)
            case "and", a, b:
                return emit("if", a, b, a)
            case "or", a, b:
                return emit("if", a, a, b)
            case operation, *_ if operation in _OPERATIONS:
                return emit(operation, *operands)
        hint = "It may use arithmetic, comparisons, if, min, max, clip, abs, sqrt, exp, log, floor and ceil."
        raise node.span.error(f"'{node.span.text}' cannot be part of {self.name}", hint)

    def _constant(self, value: float) -> int:
        self._registers.append(float(value))
        return len(self._registers) - 1

    def _emit(self, operation: str, a: int, b: int = 0, c: int = 0) -> int:
        self._code += [_OPERATIONS.index(operation), a, b, c, self._constant(0.0)]
        return self._code[-1]


@subroutine
@reproducible
def rate(schedule: Schedule, visits: int, episode: int) -> float:
    """The formula's value."""
    memo, key = schedule.memo, visits * schedule.per_visit + episode * schedule.per_episode
    if key < len(memo) and memo[key] > 0:
        return memo[key]
    value = _run(schedule.code, schedule.registers, schedule.result, visits, episode)
    if not 0 <= value <= 1:
        if schedule.fault[0] == 0:
            schedule.fault[0], schedule.fault[1], schedule.fault[2] = float(visits), float(episode), value
        return 0.0
    if key < len(memo):
        memo[key] = value
    return value


@subroutine
@reproducible
def _run(code: Ints, registers: Floats, result: int, visits: int, episode: int) -> float:
    """Both branches of an `if` are evaluated, so no operation may raise: it gives inf or NaN, as NumPy's does."""
    registers[0], registers[1] = float(visits), float(episode)
    for at in range(0, len(code), 5):
        operation, a, b = code[at], registers[code[at + 1]], registers[code[at + 2]]
        if operation == ADD:
            value = a + b
        elif operation == SUBTRACT:
            value = a - b
        elif operation == MULTIPLY:
            value = a * b
        elif operation == DIVIDE:
            value = a / b if b != 0 else a * math.inf
        elif operation == POWER:
            if a < 0 and b % 1 != 0:
                value = math.nan
            elif (a == 0 and b < 0) or (a != 0 and b * math.log(abs(a)) > 709):
                value = math.inf
            else:
                value = math.pow(a, b)
        elif operation == MIN:
            value = a if a < b or math.isnan(a) else b
        elif operation == MAX:
            value = a if a > b or math.isnan(a) else b
        elif operation == LESS:
            value = 1.0 if a < b else 0.0
        elif operation == AT_MOST:
            value = 1.0 if a <= b else 0.0
        elif operation == EQUAL:
            value = 1.0 if a == b else 0.0
        elif operation == IF:
            value = b if a != 0 else registers[code[at + 3]]
        elif operation == EXP:
            value = math.inf if a > 709 else math.exp(a)
        elif operation == LOG:
            value = math.log(a) if a > 0 else -math.inf if a == 0 else math.nan
        else:
            value = a // 1 if math.isfinite(a) else a
        registers[code[at + 4]] = value
    return registers[result]
