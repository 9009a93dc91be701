import numpy as np
import pytest

import dpsolve


@pytest.mark.parametrize("criterion", [{"gamma": 0.9}, {"horizon": 6}, {}])
@pytest.mark.parametrize("gain", [None, [[0.3, 0.9]]])
def test_lqr_runs_agree_with_the_exact_cost(criterion, gain):
    more = {"W": [[1, 1], [1, 1]], "c": [0.5, 0], "target": [1, 0], "P0": 2, "start": [3, 0]}
    problem = dpsolve.lqr([[1, 1], [0, 1]], [0, 1], np.eye(2), 0.5, **more, **criterion)
    runs = dpsolve.simulate(problem, gain, runs=2000, steps=7)
    assert abs(runs.completed_mean - runs.exact) <= 4.5 * runs.completed_standard_error + 1e-9
    path = dpsolve.simulate(problem, gain, steps=300).trajectory
    noise = path.states[1:] - problem.stage(0).move(path.states[:-1], path.actions)
    assert noise[:, 0] == pytest.approx(noise[:, 1], abs=1e-6)


def test_a_noiseless_lqr_run_costs_its_value_and_a_bad_gain_diverges():
    problem = dpsolve.lqr(1, 1, 1, 2, start=[1])
    assert dpsolve.simulate(problem).mean == pytest.approx(2, abs=1e-5)
    diverging = dpsolve.simulate(problem, 3, steps=3)
    assert (diverging.trajectory.states.ravel().tolist(), diverging.exact) == ([1, -2, 4, -8], np.inf)
