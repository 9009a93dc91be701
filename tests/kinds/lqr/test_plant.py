"""Nonlinear plants: their linearisation, and the operating point."""

import pickle

import numpy as np
import pytest
from plants import assert_close

import dpsolve

TANK = "{kind: lqr, continuous: true, dynamics: {h: inflow - sqrt(h)}, about: {h: 4, inflow: 2}, Q: 1, R: 1, start: 1"


def scalar(formula, x):
    """A plant whose A is the derivative of the formula at x."""
    at_rest = formula.replace("x", f"({x})").replace(f"e({x})p", "exp").replace(f"ma({x})", "max")
    plant = f'dynamics: {{x: "({formula}) - u"}}, about: {{x: {x}, u: "{at_rest}"}}'
    return f"{{kind: lqr, continuous: true, {plant}, Q: 1, R: 1}}"


@pytest.mark.parametrize(
    ("formula", "x", "slope"),
    [
        ("x^3 / (1 + x)", 2, 28 / 9),
        ("(-x)^2 + 2^x", 3, 6 + 8 * np.log(2)),
        ("exp(sin(x)) * tan(x)", 0.7, np.exp(np.sin(0.7)) * (np.sin(0.7) + 1 / np.cos(0.7) ** 2)),
        ("log(x) + log(8, x) + sqrt(x)", 2, 0.5 - 1.5 / np.log(2) + 8**-0.5),
        ("atan2(x, 2) + atan2(1, x) + lgamma(x)", 1, 0.4 - 0.5 - np.euler_gamma),
        ("clip(3 * x, -1, 1) + max(x, 5) + min(x, 5) + x % 2 + floor(x)", 0.1, 5),
        ("sqrt(x) if x > 0 else 2 * x", -1, 2),
        ("1e12 * x^2", 1e-9, 2000),
        ("x * abs(x) + sign(x) * x^2 + x^3 + x * sqrt(x^2)", 0, 0),
        ("sign(x) * abs(x)", 0, 1),
        ("cos(x)", "pi", 0),
    ],
)
def test_derivatives_are_exact(build, formula, x, slope):
    plant = build(scalar(formula, x)).plant
    np.testing.assert_allclose([plant.A[0, 0], plant.B[0, 0]], [slope, -1], rtol=1e-14)


@pytest.mark.parametrize(
    ("formula", "x"), [("abs(x)", 0), ("max(x, 1)", 1), ("sign(x)", 0), ("sqrt(x)", 0), ("floor(x)", 2), ("x > 1", 1)]
)
def test_a_kink_or_a_jump_is_refused(refusal, formula, x):
    assert "no derivative with respect to x" in refusal(scalar(formula, x))


def test_the_feedback_and_the_cost_are_about_the_operating_point(build):
    solution, K = dpsolve.solve(build(TANK + "}")), (17**0.5 - 1) / 4
    assert_close([solution.K[0, 0], solution.act(1)[0], solution.value(np.ones(1))], [K, 2 + 3 * K, 9 * K])
    assert dpsolve.evaluate(solution.problem, K).loss < 1e-12
    assert_close(dpsolve.solve(pickle.loads(pickle.dumps(solution.problem))).k, solution.k)


def test_in_discrete_time_a_formula_is_the_next_value(build):
    problem = build(
        "{kind: lqr, dynamics: {x: 3 * x * (1 - x) + u}, about: {x: 2/3, u: 0}, Q: 1, R: 1, start: {x: 0.5}}"
    )
    K = dpsolve.solve(problem).K[0, 0]
    assert_close(K, -(5**0.5 - 1) / 2)
    assert_close(dpsolve.simulate(problem).trajectory.states[1], 0.75 + K / 6)


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ("dynamics: {x: 1 - x + u}, about: {x: 0, u: 0}", "x moves from 0 to 1"),
        ("continuous: true, dynamics: {x: sin(x) + u}, about: {x: 3.1416, u: 0}", "dx/dt is -7.3"),
        ("dynamics: {x: y, y: u}, about: {x: 0, u: 0}", "no value for 'y'"),
        ("dynamics: {x: x + force}, about: {x: 0, u: 0}", "unknown name 'force'"),
        ("dynamics: {x: u}, about: {x: 0, u: 0, v: 0}", "no formula of 'dynamics' uses it"),
        ("dynamics: {x: x}, about: {x: 0}", "no input"),
        ("horizon: 3, dynamics: {x: t * u}, about: {x: 0, u: 0}", "cannot use the time"),
        ("dynamics: {x: u}, about: {x: 0, u: 0}, A: 1", "takes the place of 'A'"),
        ("dynamics: {x: 'sum([x, u])'}, about: {x: 0, u: 0}", "not lists"),
        ("dynamics: {x: u}, about: {x: 0, u: 0}, start: {y: 1}", "no state 'y'"),
        ("A: 1, B: 1, C: 1", "'V' is missing"),
        ("A: [[1, 0], [0, 1]], B: 1, C: [1, 0, 0], V: 1", "C must have 2 columns"),
        ("A: 1 + t, B: 1, C: 1, V: 1, horizon: 3", "A cannot change with time"),
        ("A: {stages: [1, 2]}, B: 1, horizon: 2, continuous: true", "no stages"),
        ("A: 1, B: 1, horizon: 0, continuous: true", "above 0"),
        ("A: 1, B: 1, horizon: 1.5", "whole number"),
        ("A: 1, B: 1, continuous: 0.1", "{dt: 0.1}"),
    ],
)
def test_mistakes_are_named(refusal, keys, says):
    assert says in refusal(f"{{kind: lqr, Q: 1, R: 1, {keys}}}")
