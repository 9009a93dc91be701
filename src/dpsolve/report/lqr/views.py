"""Which module shows each type of LQR result, and which function draws it. See `report/views.py`."""

from types import ModuleType

from dpsolve.model.lqr import LQRProblem, LQRSolution
from dpsolve.report.views import Figures


def view_of(result: object) -> ModuleType | None:
    """None for a record that both families of problem share."""
    if type(result) is LQRSolution:  # `dpsolve run` need not wait for the other records to load
        from dpsolve.report.lqr import solution

        return solution

    from dpsolve.analysis.lqr.comparison import LQRComparison
    from dpsolve.analysis.lqr.evaluation import LQREvaluation
    from dpsolve.analysis.lqr.explanation import HJBExplanation, LQRExplanation
    from dpsolve.analysis.lqr.simulation import LQRSimulation
    from dpsolve.analysis.lqr.turnpike import LQRTurnpike

    view: ModuleType
    match result:
        case LQRComparison():
            import dpsolve.report.lqr.comparison as view
        case LQREvaluation():
            import dpsolve.report.lqr.evaluation as view
        case LQRExplanation():
            import dpsolve.report.lqr.explanation as view
        case HJBExplanation():
            import dpsolve.report.lqr.hjb as view
        case LQRProblem():
            import dpsolve.report.lqr.problem as view
        case LQRSimulation():
            import dpsolve.report.lqr.simulation as view
        case LQRTurnpike():
            import dpsolve.report.lqr.turnpike as view
        case _:
            return None
    return view


def figures() -> dict[type, Figures]:
    from dpsolve.analysis.lqr.comparison import LQRComparison
    from dpsolve.analysis.lqr.evaluation import LQREvaluation
    from dpsolve.analysis.lqr.explanation import HJBExplanation, LQRExplanation
    from dpsolve.analysis.lqr.simulation import LQRSimulation
    from dpsolve.analysis.lqr.turnpike import LQRTurnpike
    from dpsolve.report.lqr import plots

    return {
        HJBExplanation: Figures(plots.hjb_figure),
        LQRComparison: Figures(plots.comparison_figure),
        LQREvaluation: Figures(plots.evaluation_figure),
        LQRExplanation: Figures(plots.explanation_figure),
        LQRSimulation: Figures(plots.simulation_figure),
        LQRSolution: Figures(plots.solution_figure, plots.solution_frames),
        LQRTurnpike: Figures(plots.turnpike_figure),
    }
