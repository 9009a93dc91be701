import numpy as np
import pytest

import dpsolve


def test_an_lqr_trajectory_follows_the_gain():
    solution = dpsolve.solve(dpsolve.lqr(1, 1, 1, 1, start=[2]))
    states = dpsolve.plot(solution).axes[0].lines[0].get_ydata()
    assert states[:3] == pytest.approx(2 * (1 - solution.K[0, 0]) ** np.arange(3))


PLANT = dpsolve.lqr(0.5, 1, 1, 1, start=[2])


@pytest.mark.parametrize(
    ("result", "first_title"),
    [
        (lambda: dpsolve.compare(PLANT, gamma=[0.5, 0.9]), "State 0, without noise"),
        (lambda: dpsolve.evaluate(PLANT, [[0.1]]), "State 0, without noise"),
        (lambda: dpsolve.simulate(PLANT), "State"),
        (lambda: dpsolve.simulate(PLANT, runs=3), "3 cut short"),
        (lambda: dpsolve.turnpike(PLANT), "By horizon (◀ the limit)"),
    ],
)
def test_each_lqr_result_has_its_own_figure(result, first_title):
    assert dpsolve.plot(result()).axes[0].get_title() == first_title
