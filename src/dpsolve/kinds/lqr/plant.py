"""`dynamics` and `about`: a nonlinear plant, linearised at an equilibrium."""

import numpy as np

from dpsolve.errors import did_you_mean, nearest
from dpsolve.expr import CONSTANTS
from dpsolve.expr.differentiation import VectorFunction
from dpsolve.io.located import Fields, Items, Text
from dpsolve.kinds.context import Context
from dpsolve.model.lqr import NonlinearPlant
lazy from dpsolve.kinds.lqr.spec import LQRSpec

EQUILIBRIUM = 1e-8  # how far x' may be from rest, relative to the terms of its formula
MOST_VARIABLES = 500


def linearise(spec: LQRSpec, context: Context, is_derivative: bool) -> NonlinearPlant:
    """Each formula gives its state's derivative, or else its next value."""
    formulas, about = spec.dynamics or {}, spec.about or {}
    states, inputs = _variables(spec, context)
    point = np.array([context.number(about[name]) for name in (*states, *inputs)])
    for name, value in zip((*states, *inputs), point, strict=True):
        if not np.isfinite(value):
            raise about[name].error(f"{name} must be finite at the operating point")
    expressions = [context.expression(formula) for formula in formulas.values()]
    for formula, expression in zip(formulas.values(), expressions, strict=True):
        if "t" in expression.names - {*about, *context.params}:
            raise formula.error("the dynamics cannot use the time t, since they are linearised at an equilibrium")
        for unknown in sorted(expression.names - {*about, *context.scope, *CONSTANTS}):
            hint = nearest(unknown, [*about, *context.scope]) or "If it is an input, give its value in 'about'."
            raise formula.error(f"unknown name '{unknown}'", hint)
    for name in inputs:
        if not any(name in expression.names for expression in expressions):
            hint = nearest(name, states) or "Use it in a formula, or take it out."
            raise name.error(f"'{name}' is no state, so it is an input, but no formula of 'dynamics' uses it", hint)

    f, n = VectorFunction(expressions, [*map(str, states), *map(str, inputs)], context.scope), len(states)
    values, jacobian, sizes = f.linearised(point)
    misses = values if is_derivative else values - point[:n]
    for name, value, miss, size, rest in zip(states, values, misses, sizes, point, strict=False):
        if abs(miss) > EQUILIBRIUM * size:
            found = (
                f"d{name}/dt is {value:.6g}, not 0"
                if is_derivative
                else f"{name} moves from {rest:.10g} to {value:.10g}"
            )
            hint = "Change 'about', and write a rounded number as a formula, such as pi or m * g."
            hint += "" if is_derivative else " If the formulas are derivatives, add 'continuous: true'."
            raise formulas[name].error(f"'about' is not an equilibrium: there {found}", hint)
    names = tuple(map(str, states)), tuple(map(str, inputs))
    return NonlinearPlant(*names, f, point[:n], point[n:], jacobian[:, :n], jacobian[:, n:])


def state_by_name(node: Fields, plant: NonlinearPlant) -> Items:
    """`{angle: 0.1}` as a list, in which a state that is left out is at the operating point."""
    for key in node:
        if key not in plant.states:
            raise key.error(f"there is no state {key.shown}", did_you_mean(key, plant.states))
    at_rest = (Text(float(value)).beside(node) for value in plant.x0)
    return Items(node.get(Text(name), value) for name, value in zip(plant.states, at_rest, strict=True)).beside(node)


def _variables(spec: LQRSpec, context: Context) -> tuple[list[Text], list[Text]]:
    """The states in the order of `dynamics`, and the inputs in that of `about`."""
    states, about = list(spec.dynamics or {}), spec.about or {}
    if not states:
        raise spec.error("dynamics", "'dynamics' is empty", "Give a formula for each state.")
    if missing := [name for name in states if name not in about]:
        hint = f"Give every state and input its value at the equilibrium, as in about: {{{missing[0]}: 0, u: 0}}."
        raise spec.error("about" if about else "dynamics", f"'about' has no value for '{missing[0]}'", hint)
    if len(about) > MOST_VARIABLES:
        raise spec.error("about", f"there are {len(about):,} states and inputs, and the limit is {MOST_VARIABLES}")
    for name in about:
        if not name.isidentifier():
            raise name.error(
                f"{name.shown} cannot name a variable", "Use letters, digits and _, starting with a letter."
            )
        if name in context.params:
            raise name.error(f"'{name}' is both a param and a variable", "Rename one of the two.")
    inputs = [name for name in about if name not in states]
    if not inputs:
        raise spec.error("about", "there is no input", "Add each input to 'about', with its value at the equilibrium.")
    return states, inputs
