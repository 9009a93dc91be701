"""Which module shows each type of result, and which draws it.

To add a result, give it a case in `view_of` and a row in `figures_of`; for an LQR result, in `lqr/views.py`.

A view is a module with these functions. The view of a problem has only the first.

    document(result, style) -> Document                for text, Markdown, LaTeX, HTML and notebooks
    data(result, style) -> Any                         for JSON: dicts, lists, numbers and arrays
    records(result, style) -> Iterable[list[Column]]   for CSV: batches of rows, column by column
    tracks(result, style) -> list[Track]               only if it has steps: what the HTML page plays
    verdict(result) -> list[Note]                      only if the result has `converged`: the closing line

Imports are lazy, so that a command loads one view, and matplotlib only for a figure.
"""

from collections.abc import Callable, Iterable
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from dpsolve.errors import InputError
from dpsolve.report.style import Style
lazy from dpsolve.analysis.chain.result import Chain
lazy from dpsolve.analysis.comparison import Comparison
lazy from dpsolve.analysis.evaluation import Evaluation
lazy from dpsolve.analysis.explanation import Explanation
lazy from dpsolve.analysis.grading import Grading
lazy from dpsolve.analysis.learning.result import Learning
lazy from dpsolve.analysis.simulation.off_grid import OffGridSimulation
lazy from dpsolve.analysis.simulation.result import Simulation
lazy from dpsolve.analysis.thresholds.result import Thresholds
lazy from dpsolve.analysis.turnpike.result import Turnpike
lazy from dpsolve.model.lqr import LQRProblem
lazy from dpsolve.model.problem import Problem
lazy from dpsolve.model.solution import Solution
lazy from dpsolve.report.lqr import views as lqr_views
lazy from dpsolve.report.plots import chain as chain_plots
lazy from dpsolve.report.plots import comparison as comparison_plots
lazy from dpsolve.report.plots import evaluation as evaluation_plots
lazy from dpsolve.report.plots import explanation as explanation_plots
lazy from dpsolve.report.plots import grading as grading_plots
lazy from dpsolve.report.plots import learning as learning_plots
lazy from dpsolve.report.plots import simulation as simulation_plots
lazy from dpsolve.report.plots import solution as solution_plots
lazy from dpsolve.report.plots import thresholds as thresholds_plots
lazy from dpsolve.report.plots import turnpike as turnpike_plots
lazy from dpsolve.report.results import (
    chain,
    comparison,
    evaluation,
    explanation,
    grading,
    learning,
    listing,
    off_grid,
    problem,
    simulation,
    solution,
    thresholds,
    turnpike,
)

if TYPE_CHECKING:  # a lazy import would be resolved when NamedTuple reads the annotations
    from matplotlib.figure import Figure


class Figures(NamedTuple):
    """How to draw a result: as one figure, and as the frames of an animation if it has steps."""

    still: Callable[[Any], Figure]
    frames: Callable[[Any], Iterable[Figure]] = lambda result: ()


def view_of(result: object) -> ModuleType:

    # These two come first, so that `run` and `check` do not wait about 7 ms for the other records to load.
    if type(result) is Solution:
        return solution

    if isinstance(result, listing.Listing):
        return listing
    if lqr_view := _lqr_view_of(result):
        return lqr_view

    match result:
        case Evaluation():
            return evaluation
        case Explanation():
            return explanation
        case OffGridSimulation():  # a kind of Simulation
            return off_grid
        case Simulation():
            return simulation
        case Comparison():
            return comparison
        case Chain():
            return chain
        case Grading():
            return grading
        case Learning():
            return learning
        case Problem():
            return problem
        case Thresholds():
            return thresholds
        case Turnpike():
            return turnpike
    raise InputError(f"a {type(result).__name__} cannot be shown", "Give a solution or another result.")


def figures_of(result: object, style: Style) -> Figures:
    """A figure that draws values by state is given the style, which chooses the view."""

    figures: dict[type, Figures] = {
        Chain: Figures(partial(chain_plots.figure, style=style)),
        Comparison: Figures(partial(comparison_plots.figure, style=style)),
        Evaluation: Figures(
            partial(evaluation_plots.figure, style=style), partial(evaluation_plots.frames, style=style)
        ),
        Explanation: Figures(explanation_plots.figure),
        Grading: Figures(grading_plots.figure),
        Learning: Figures(learning_plots.figure, partial(learning_plots.frames, style=style)),
        OffGridSimulation: Figures(simulation_plots.off_grid_figure),
        Simulation: Figures(simulation_plots.figure),
        Solution: Figures(partial(solution_plots.figure, style=style), partial(solution_plots.frames, style=style)),
        Thresholds: Figures(partial(thresholds_plots.figure, style=style)),
        Turnpike: Figures(partial(turnpike_plots.figure, style=style)),
        **lqr_views.figures(),
    }
    if type(result) not in figures:
        raise InputError(f"there is no figure of a {type(result).__name__}", "Solve it, and plot the solution.")
    return figures[type(result)]


def _lqr_view_of(result: object) -> ModuleType | None:

    about = getattr(result, "problem", result)
    return lqr_views.view_of(result) if not isinstance(about, Problem) and isinstance(about, LQRProblem) else None
