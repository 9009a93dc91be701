import numpy as np
import pytest

import dpsolve


def test_a_riccati_step():
    step = dpsolve.explain(dpsolve.lqr(1, 1, 1, 2, W=1, horizon=2), [3])
    assert (step.u, step.cost, step.noise_cost, step.backup) == pytest.approx((-1, 11, 1, 16))
    assert step.now(np.array([3.0])) == pytest.approx(16)
