import numpy as np
import pytest

import dpsolve


def test_scalar_lqr_with_noise_in_closed_form():
    found = dpsolve.turnpike(dpsolve.lqr(1, 1, 1, 1, W=2))
    golden, P, constant = (1 + 5**0.5) / 2, 0, 0
    for _ in range(100):
        P, constant = 1 + P / (1 + P), constant + 2 * (P - golden)
    assert found.steady_cost == pytest.approx(2 * golden)
    assert found.limit.constant == pytest.approx(constant)
    assert found.steady.constant + found.offset == pytest.approx(constant)


@pytest.mark.parametrize(("R", "horizon"), [(1, 200), (1e4, 4000)])
def test_lqr_with_an_offset_against_a_long_horizon(R, horizon):
    given, x = {"A": 1, "B": 1, "Q": 1, "R": R, "c": [0.1], "P0": 3}, np.array([2.0])
    found = dpsolve.turnpike(dpsolve.lqr(**given))
    assert found.steady_cost == pytest.approx(0.01 * R)
    assert found.steady_state[1] == pytest.approx([-0.1])
    long = dpsolve.solve(dpsolve.lqr(**given, horizon=horizon)).value(x) - horizon * found.steady_cost
    assert found.steady.value(x) + found.offset == pytest.approx(long, abs=1e-6)


def test_lqr_whose_terminal_cost_sees_an_unstable_mode():
    """Doing nothing is free for ever, but at any horizon it pays to stabilise: P = a² - 1."""
    found = dpsolve.turnpike(dpsolve.lqr(2, 1, 0, 1, P0=1))
    assert (found.limit.P[0, 0], found.offset) == (pytest.approx(3), None)
    with pytest.raises(dpsolve.NoAnswerError, match="moves by 3"):
        dpsolve.turnpike(dpsolve.lqr(2, 1, 0, 1, P0=1, W=1))


def test_lqr_whose_terminal_cost_sees_a_rotation():
    found = dpsolve.turnpike(dpsolve.lqr([[0, 1], [-1, 0]], [0, 0], 0, 1, P0=np.diag([1, 0])))
    assert (found.period, found.offset) == (2, None)
