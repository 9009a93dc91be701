"""The steady-state Kalman filter, as the dual of the regulator (Kalman, 1960; Kalman and Bucy, 1961).

The error covariance Sigma is the stabilising root of the Riccati equation of (A', C', W, V), and L is the transpose of
its gain: A Sigma C'(C Sigma C' + V)⁺ for the one-step predictor, and Sigma C' V⁻¹ in continuous time.
"""

import numpy as np

from dpsolve.control.algebraic import MarginalModeError, UncontrollableModeError, least_root
from dpsolve.control.regulator import Regulator, SingularHessianError
from dpsolve.control.stationary import stabilising_tie
from dpsolve.errors import NoAnswerError
from dpsolve.model.lqr import KalmanFilter, LQRProblem


def steady_state_filter(problem: LQRProblem) -> KalmanFilter | None:
    """None if the controller sees the state itself."""
    if problem.sensor is None:
        return None
    step, (C, V) = problem.stage(0), problem.sensor
    dual = Regulator(step.A.T, C.T, step.W, V, np.zeros_like(C.T), step.continuous)
    try:
        root = least_root(dual, stabilize=True)
    except UncontrollableModeError as failure:
        raise NoAnswerError(
            f"No estimator follows the state: {failure.mode.describe(problem)} does not die out and cannot be "
            "detected from the measurements, so (A, C) is not detectable. Add a row to C that sees it."
        ) from None
    except MarginalModeError as failure:
        raise NoAnswerError(
            f"The Kalman filter has no stabilising gain: the noise W does not reach {failure.mode.describe(problem)}, "
            "which is on the edge of stability, so its gain tends to 0 and an error in it never dies out. Give that "
            "mode some noise in W."
        ) from None
    except SingularHessianError:
        raise NoAnswerError(
            "The Kalman filter has no finite gain: V is singular, and in continuous time a measurement without noise "
            "would be differentiated. Make V positive definite."
        ) from None
    if reason := root.failure("Sigma"):
        raise NoAnswerError(reason)
    gain = root.K if root.stabilises else stabilising_tie(dual, root)
    if gain is None:
        raise NoAnswerError("No Kalman gain makes A - LC stable. Make V positive definite.")
    return KalmanFilter(gain.T, root.P)
