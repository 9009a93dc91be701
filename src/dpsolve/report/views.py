"""Which module shows each type of result, and which draws it.

To add a result, give it a case in `view_of` and a row in `figures_of`; for an LQR result, in `lqr/views.py`.

A view is a module with these functions. The view of a problem has only the first.

    document(result, style) -> Document                for text, Markdown, LaTeX, HTML and notebooks
    data(result, style) -> Any                         for JSON: dicts, lists, numbers and arrays
    records(result, style) -> Iterable[list[Column]]   for CSV: batches of rows, column by column
    tracks(result, style) -> list[Track]               only if it has steps: what the HTML page plays
    verdict(result) -> list[Note]                      only if the result has `converged`: the closing line

Everything is imported inside the functions, so that a command loads one view, and matplotlib only for a figure.
"""

from collections.abc import Callable, Iterable
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from dpsolve.errors import InputError
from dpsolve.report.style import Style

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Figures(NamedTuple):
    """How to draw a result: as one figure, and as the frames of an animation if it has steps."""

    still: Callable[[Any], Figure]
    frames: Callable[[Any], Iterable[Figure]] = lambda result: ()


def view_of(result: object) -> ModuleType:
    from dpsolve.model.solution import Solution

    # These two come first, so that `run` and `check` do not wait about 7 ms for the other records to load.
    if type(result) is Solution:
        from dpsolve.report.results import solution

        return solution
    from dpsolve.report.results import listing

    if isinstance(result, listing.Listing):
        return listing
    if lqr_view := _lqr_view_of(result):
        return lqr_view

    from dpsolve.analysis.chain.result import Chain
    from dpsolve.analysis.comparison import Comparison
    from dpsolve.analysis.evaluation import Evaluation
    from dpsolve.analysis.explanation import Explanation
    from dpsolve.analysis.grading import Grading
    from dpsolve.analysis.learning.result import Learning
    from dpsolve.analysis.simulation.off_grid import OffGridSimulation
    from dpsolve.analysis.simulation.result import Simulation
    from dpsolve.analysis.thresholds.result import Thresholds
    from dpsolve.analysis.turnpike.result import Turnpike
    from dpsolve.model.problem import Problem

    view: ModuleType
    match result:
        case Chain():
            import dpsolve.report.results.chain as view
        case Comparison():
            import dpsolve.report.results.comparison as view
        case Evaluation():
            import dpsolve.report.results.evaluation as view
        case Explanation():
            import dpsolve.report.results.explanation as view
        case Grading():
            import dpsolve.report.results.grading as view
        case Learning():
            import dpsolve.report.results.learning as view
        case OffGridSimulation():
            import dpsolve.report.results.off_grid as view
        case Problem():
            import dpsolve.report.results.problem as view
        case Simulation():
            import dpsolve.report.results.simulation as view
        case Thresholds():
            import dpsolve.report.results.thresholds as view
        case Turnpike():
            import dpsolve.report.results.turnpike as view
        case _:
            raise InputError(f"a {type(result).__name__} cannot be shown", "Give a solution or another result.")
    return view


def figures_of(result: object, style: Style) -> Figures:
    """A figure that draws values by state is given the style, which chooses the view."""
    from dpsolve.analysis.chain.result import Chain
    from dpsolve.analysis.comparison import Comparison
    from dpsolve.analysis.evaluation import Evaluation
    from dpsolve.analysis.explanation import Explanation
    from dpsolve.analysis.grading import Grading
    from dpsolve.analysis.learning.result import Learning
    from dpsolve.analysis.simulation.off_grid import OffGridSimulation
    from dpsolve.analysis.simulation.result import Simulation
    from dpsolve.analysis.thresholds.result import Thresholds
    from dpsolve.analysis.turnpike.result import Turnpike
    from dpsolve.model.solution import Solution
    from dpsolve.report.lqr import views
    from dpsolve.report.plots import (
        chain,
        comparison,
        evaluation,
        explanation,
        grading,
        learning,
        simulation,
        solution,
        thresholds,
        turnpike,
    )

    figures: dict[type, Figures] = {
        Chain: Figures(partial(chain.figure, style=style)),
        Comparison: Figures(partial(comparison.figure, style=style)),
        Evaluation: Figures(partial(evaluation.figure, style=style), partial(evaluation.frames, style=style)),
        Explanation: Figures(explanation.figure),
        Grading: Figures(grading.figure),
        Learning: Figures(learning.figure, partial(learning.frames, style=style)),
        OffGridSimulation: Figures(simulation.off_grid_figure),
        Simulation: Figures(simulation.figure),
        Solution: Figures(partial(solution.figure, style=style), partial(solution.frames, style=style)),
        Thresholds: Figures(partial(thresholds.figure, style=style)),
        Turnpike: Figures(partial(turnpike.figure, style=style)),
        **views.figures(),
    }
    if type(result) not in figures:
        raise InputError(f"there is no figure of a {type(result).__name__}", "Solve it, and plot the solution.")
    return figures[type(result)]


def _lqr_view_of(result: object) -> ModuleType | None:
    from dpsolve.model.lqr import LQRProblem
    from dpsolve.report.lqr import views

    return views.view_of(result) if isinstance(getattr(result, "problem", result), LQRProblem) else None
