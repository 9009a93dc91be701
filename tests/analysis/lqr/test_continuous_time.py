"""Simulation, evaluation and the turnpike in continuous time, with measurements, and on nonlinear plants."""

import numpy as np
import pytest
from plants import assert_close
from scipy.integrate import solve_ivp
from scipy.linalg import expm

import dpsolve

A, B = np.array([[0, 1], [-1, -0.2]]), np.array([[0], [1.0]])
PENDULUM = """
kind: lqr
continuous: %s
dynamics: {angle: speed, speed: torque - 9.81 * sin(angle)}
about: {angle: 2.5, speed: 0, torque: 9.81 * sin(2.5)}
Q: 1
R: 1
start: {angle: 1}
"""


def oscillator(**more):
    return dpsolve.lqr(A, B, 1, 1, **{"start": [2, 1], "continuous": True} | more)


def test_a_linear_run_is_the_matrix_exponential_and_costs_the_value():
    run = dpsolve.simulate(oscillator(gamma=0.8), duration=3, dt=0.5)
    loop = dpsolve.solve(run.problem).closed_loop
    assert run.times.tolist() == [0, 0.5, 1, 1.5, 2, 2.5, 3]
    assert_close(run.trajectory.states, [expm(loop * t) @ [2, 1] for t in run.times])
    assert_close(run.completed_mean, run.exact)


@pytest.mark.parametrize("duration", [0.7, None])
def test_a_run_with_a_horizon_costs_the_value(duration):
    run = dpsolve.simulate(oscillator(horizon=2.5, P0=30, target=[1, 0], gamma=0.6), duration=duration)
    assert_close(run.completed_mean, run.exact, 1e-7)


@pytest.mark.parametrize("gain", [None, [1, 2]])
@pytest.mark.parametrize(
    "keys", [{}, {"gamma": 0.5}, {"horizon": 1.5, "P0": 5}, {"continuous": False, "dt": 0.5, "horizon": 4}]
)
def test_the_mean_of_runs_on_an_estimate_is_the_exact_cost(keys, gain):
    problem = oscillator(W=0.5, C=[1, 0], V=0.2, target=[1, 0], **keys)
    run = dpsolve.simulate(problem, gain, runs=4000, steps=10, dt=0.1 if problem.continuous else None)
    assert abs(run.completed_mean - run.exact) < 3.5 * run.completed_standard_error < 0.1 * run.exact


def test_a_stiff_plant_with_noise_and_a_horizon():
    problem = dpsolve.lqr(np.diag([-1e6, 1]), [1e3, 1], 1, 1, start=1, horizon=3, W=1, P0=1, continuous=True)
    run = dpsolve.simulate(problem, runs=20_000, steps=10)
    assert abs(run.mean - run.exact) < 3.5 * run.standard_error < 0.03 * run.exact


def test_the_error_of_the_estimate_has_the_filters_covariance():
    problem = oscillator(W=0.5, C=[1, 0], V=0.2)
    run = dpsolve.simulate(problem, duration=20_000, dt=1)
    assert_close(np.cov((run.trajectory.states - run.estimates).T), dpsolve.solve(problem).Sigma, 0.04)
    assert abs(run.mean - run.exact) < 3.5 * run.standard_error < 0.1 * run.exact


def test_the_controller_drives_the_nonlinear_plant(build):
    run = dpsolve.simulate(problem := build(PENDULUM % "true"), duration=2, dt=0.25)
    K, u0 = dpsolve.solve(problem).K[0], 9.81 * np.sin(2.5)

    def derivative(t, y):
        miss = y[:2] - [2.5, 0]
        return [y[1], u0 - K @ miss - 9.81 * np.sin(y[0]), miss @ miss + (K @ miss) ** 2]

    true = solve_ivp(derivative, (0, 2), [1, 0, 0], t_eval=run.times, rtol=1e-11, atol=1e-12).y.T
    assert_close(run.trajectory.states, true[:, :2], 1e-8)
    assert_close(run.mean, true[-1, 2], 1e-8)


def test_a_sampled_plant_holds_its_input(build):
    path = dpsolve.simulate(build(PENDULUM % "{dt: 0.1}"), duration=0.3).trajectory
    assert len(path.actions) == 3
    for x, (u,), reached in zip(path.states, path.actions, path.states[1:], strict=False):
        true = solve_ivp(lambda t, y, u=u: [y[1], u - 9.81 * np.sin(y[0])], (0, 0.1), x, rtol=1e-11, atol=1e-12)
        assert_close(reached, true.y[:, -1], 1e-8)


@pytest.mark.parametrize("continuous", ["true", "{dt: 0.3}"])
def test_a_linear_plant_written_as_formulas_has_the_exact_cost(build, continuous):
    plant = "dynamics: {x: v, v: u - x - 0.2 * v}, about: {x: 3, v: 0, u: 3}, C: [1, 0], V: 0.2, W: 0.5"
    run = dpsolve.simulate(
        build(f"{{kind: lqr, continuous: {continuous}, {plant}, Q: 1, R: 1}}"),
        runs=2000,
        steps=10,
        dt=0.3 if continuous == "true" else None,
    )
    assert abs(run.completed_mean - run.exact) < 3.5 * run.completed_standard_error < 0.1 * run.exact


def test_a_plant_that_escapes_has_an_infinite_cost(cli):
    text = "{kind: lqr, continuous: true, dynamics: {x: x^2 + u}, about: {x: 0, u: 0}, Q: 1, R: 1}"
    assert np.isfinite(cli("simulate p.yaml --start x=0.9 --format json", {"p.yaml": text}).json["mean"])
    run = dpsolve.simulate(dpsolve.load("p.yaml"), start=2, dt=0.1)
    assert run.mean == np.inf and run.times[-1] == 0.7  # x' = x² - x reaches infinity at log 2


def test_a_plant_that_spins_ever_faster_is_given_up(cli):
    plant = "dynamics: {x: x + x^3 / (1 + x^2) + u, y: sin(x) - y}, about: {x: 0, y: 0, u: 0}"
    done = cli(
        "simulate p.yaml --policy 1.5,0 --start 5,0 --duration 99 --dt 3",
        {"p.yaml": f"{{kind: lqr, continuous: true, {plant}, Q: 1, R: 1}}"},
    )
    assert done.status == 0 and "The run ran away" in done.out


def test_the_cost_of_a_gain_in_closed_form():
    plant = {"A": 1, "B": 1, "Q": 1, "R": 1, "continuous": True}
    assert_close(dpsolve.evaluate(dpsolve.lqr(**plant), 3).P, 10 / 4)
    assert_close(dpsolve.evaluate(dpsolve.lqr(**plant, horizon=0.5), 3).P, 10 / 4 * -np.expm1(-2))
    best = dpsolve.solve(dpsolve.lqr(**plant, horizon=0.5))
    assert_close(dpsolve.evaluate(best.problem, best).P, best.P, 1e-8)


def test_the_turnpike_in_closed_form():
    """With x' = u, V(x, T) = tanh(T) x² + w log cosh T, and W has the mean 0 under a variance of w / 2."""
    found = dpsolve.turnpike(dpsolve.lqr(0, 1, 1, 1, W=3, continuous=True, start=1))
    assert_close([found.steady_cost, found.offset], [3, 1.5 - 3 * np.log(2)])
    T, values = found.history[3]
    assert_close(values, np.tanh(T) + 3 * np.log(np.cosh(T)) - 3 * T)


def test_the_turnpike_is_the_cheapest_steady_state():
    found = dpsolve.turnpike(problem := oscillator(target=[1, 0], P0=2))
    assert_close(np.hstack([*found.steady_state, found.steady_cost]), [0.5, 0, 0.5, 0.5])
    long = dpsolve.solve(oscillator(target=[1, 0], P0=2, horizon=77.7)).value(problem.start)
    assert_close(long - 0.5 * 77.7, found.steady.value(problem.start) + found.offset)


def test_a_final_cost_on_a_mode_that_q_does_not_see():
    assert_close(dpsolve.turnpike(dpsolve.lqr(1, 1, 0, 1, P0=1, continuous=True)).limit.P, 2)
    with pytest.raises(dpsolve.NoAnswerError, match="moves by 2 per unit of time"):
        dpsolve.turnpike(dpsolve.lqr(1, 1, 0, 1, P0=1, W=1, continuous=True))


@pytest.mark.parametrize("gamma", [1, 0.7])
def test_the_explanation_balances(gamma):
    keys = {"W": 0.5, "C": [1, 0], "V": 0.2, "target": [1, 0], "gamma": gamma}
    hjb, backup = (dpsolve.explain(oscillator(**keys, dt=dt)) for dt in (None, 0.3))
    assert_close(hjb.hamiltonian, hjb.average_cost - np.log(gamma) * hjb.value)
    assert_close(backup.value, backup.now(backup.state))


@pytest.mark.parametrize(
    "command",
    ["run", "run --horizon 1.5", "simulate --duration 0.2 --dt 0.1", "evaluate --policy 20,5", "explain", "turnpike"],
)
def test_every_command_writes_every_format(cli, command):
    files = {"p.yaml": PENDULUM % "true" + "W: 0.01\nC: [1, 0]\nV: 0.01"}
    for form in ("text", "json", "csv", "html"):
        done = cli(f"{command} p.yaml --format {form}", files)
        assert done.status == 0 and done.out, done.err


def test_the_estimate_stands_beside_the_state(cli):
    files = {"p.yaml": PENDULUM % "true" + "W: 0.01\nC: [1, 0]\nV: 0.01"}
    lines = cli("simulate p.yaml --steps 3 --dt 0.1 --format csv", files).out.splitlines()
    assert lines[0] == "t,angle,angle_estimate,speed,speed_estimate,torque,cost"
    assert [line.partition(",")[0] for line in lines[-2:]] == ["0.2", "0.3"]


@pytest.mark.parametrize(
    ("command", "says"),
    [
        ("simulate double-integrator --duration 2", "for continuous time"),
        ("simulate cart-pole --dt 0.1", "sampled every 0.02"),
        ("simulate grid4x4 --dt 0.1", "Use --steps"),
        ("simulate p.yaml --dt 1e-9", "too many steps"),
        ("simulate p.yaml --duration 0", "above 0"),
        ("run p.yaml --gamma 0", "gamma must be above 0"),
        ("run p.yaml --iterations 3", "no steps to count"),
        ("compare double-integrator --horizon 1.5 2.5", "whole number"),
    ],
)
def test_options_of_the_other_kind_of_time_are_refused(cli, command, says):
    done = cli(command, {"p.yaml": PENDULUM % "true"})
    assert done.status == 2 and says in done.err
