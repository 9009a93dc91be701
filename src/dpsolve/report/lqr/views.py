"""Which module shows each type of LQR result, and which function draws it. See `report/views.py`."""

from types import ModuleType

from dpsolve.model.lqr import LQRProblem, LQRSolution
from dpsolve.report.views import Figures
lazy from dpsolve.analysis.lqr.comparison import LQRComparison
lazy from dpsolve.analysis.lqr.evaluation import LQREvaluation
lazy from dpsolve.analysis.lqr.explanation import HJBExplanation, LQRExplanation
lazy from dpsolve.analysis.lqr.simulation import LQRSimulation
lazy from dpsolve.analysis.lqr.turnpike import LQRTurnpike
lazy from dpsolve.report.lqr import (
    comparison,
    evaluation,
    explanation,
    hjb,
    plots,
    problem,
    simulation,
    solution,
    turnpike,
)


def view_of(result: object) -> ModuleType | None:
    """None for a record that both families of problem share."""
    if type(result) is LQRSolution:  # `dpsolve run` need not wait for the other records to load
        return solution

    match result:
        case LQRComparison():
            return comparison
        case LQREvaluation():
            return evaluation
        case LQRExplanation():
            return explanation
        case HJBExplanation():
            return hjb
        case LQRProblem():
            return problem
        case LQRSimulation():
            return simulation
        case LQRTurnpike():
            return turnpike
    return None


def figures() -> dict[type, Figures]:

    return {
        HJBExplanation: Figures(plots.hjb_figure),
        LQRComparison: Figures(plots.comparison_figure),
        LQREvaluation: Figures(plots.evaluation_figure),
        LQRExplanation: Figures(plots.explanation_figure),
        LQRSimulation: Figures(plots.simulation_figure),
        LQRSolution: Figures(plots.solution_figure, plots.solution_frames),
        LQRTurnpike: Figures(plots.turnpike_figure),
    }
