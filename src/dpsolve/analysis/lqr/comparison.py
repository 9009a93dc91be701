"""A linear-quadratic problem under several settings."""

from dpsolve.analysis.comparison import Comparison, Trial, with_gaps
from dpsolve.model.lqr import largest


class LQRComparison(Comparison):
    """Its solutions are `LQRSolution`s. Gains change smoothly, so no states are marked as differing."""


def compare_regulators(groups: list[list[Trial]], by_method: bool) -> LQRComparison:
    """From the trials of each setting, one for each method."""
    return LQRComparison(tuple(with_gaps(groups, _gap)), by_method=by_method)


def _gap(trial: Trial, first: Trial) -> tuple[float, float]:
    """P has no error bound, so two methods agree if they are within their tolerance, or within rounding error."""
    P = trial.solution.P
    return largest(P - first.solution.P), max(2 * trial.tol, 1e-11 * largest(P))
