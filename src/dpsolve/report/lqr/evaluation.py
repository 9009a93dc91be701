"""The cost of a given gain: the page of `run`, and then its loss against the optimal gain."""

from typing import Any

from dpsolve.analysis.lqr.evaluation import LQREvaluation
from dpsolve.report.document import Document, Heading, Note
from dpsolve.report.lqr import solution
from dpsolve.report.lqr.matrices import about_operating_point, matrices
from dpsolve.report.lqr.problem import per_time
from dpsolve.report.lqr.solution import verdict
from dpsolve.report.lqr.solution_data import records
from dpsolve.report.style import Style

__all__ = ["data", "document", "records", "verdict"]


def document(result: LQREvaluation, style: Style) -> Document:
    page, best = solution.document(result, style), result.best
    if not (result.excess_P.any() or result.loss or abs(result.k - best.k).max() > 1e-9 * abs(best.k).max()):
        return [*page, Heading("No loss: the gain is optimal.")]
    named = {"P - best P": result.excess_P, "best K": best.K}
    if ((best_k := about_operating_point(best).k) - about_operating_point(result).k).any():
        named["best k"] = best_k
    page += [Heading("Loss against the best"), matrices(named, style)]
    if result.loss is not None:
        where = (
            f"{per_time(result.problem)} on average" if result.average_cost or best.average_cost else "from the start"
        )
        page.append(Note(f"The gain costs {style.number(result.loss)} more than the best {where}.", "strong"))
    return page


def data(result: LQREvaluation, style: Style) -> dict[str, Any]:
    return solution.data(result, style) | {"loss": result.loss, "excess_P": result.excess_P}
