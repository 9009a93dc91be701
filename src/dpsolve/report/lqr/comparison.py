"""A comparison of LQR solutions: P and K in each setting. Its JSON and CSV are those of any comparison."""

from dpsolve.analysis.lqr.comparison import LQRComparison
from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import LQRSolution
from dpsolve.report.document import Document, Heading, Note
from dpsolve.report.lqr import solution as solution_view
from dpsolve.report.lqr.matrices import matrices, parts_of
from dpsolve.report.results.comparison import (
    answer_label,
    closing,
    data,
    is_abridged,
    label,
    opening,
    played_trials,
    records,
)
from dpsolve.report.style import Style, significant
lazy from dpsolve.report.page.matrices import MatrixTrack

__all__ = ["data", "document", "records", "tracks"]


def document(comparison: LQRComparison, style: Style) -> Document:
    page = opening(comparison, style)
    if not is_abridged(comparison, style):
        for trial in comparison.distinct:
            title = [answer_label(trial, comparison), "at time 0" if trial.solution.stages else ""]
            page += [Heading(", ".join(filter(None, title)) or "Answer"), matrices(_parts(trial.solution), style)]
        has_plant = any(trial.solution.problem.plant for trial in comparison.distinct)
        origin = ", with x and u measured from the operating point" if has_plant else ""
        page.append(
            Note(f"V(x) = x'Px + 2p'x + constant and u = -Kx - k{origin}; p and k are left out where 0.", "muted")
        )
    return page + closing(comparison, lambda trial: _facts(trial.solution, style), "P")


def tracks(comparison: LQRComparison, style: Style) -> list[MatrixTrack]:
    return [
        track
        for trial in played_trials(comparison)
        for track in solution_view.tracks(trial.solution, style, label(trial))
    ]


def _parts(solution: LQRSolution) -> dict[str, Floats]:
    return parts_of(solution) | ({"L": solution.kalman.L} if solution.kalman else {})


def _facts(solution: LQRSolution, style: Style) -> dict[str, str]:
    facts, start = {}, solution.problem.start
    if solution.average_cost:
        facts["average cost"] = style.number(solution.average_cost)
    elif start is not None:
        facts["start cost"] = style.number(float(solution.value(start)))
    worst = solution.eigenvalues[0]
    name, value = ("max Re(eig)", worst.real) if solution.problem.continuous else ("max |eig|", abs(worst))
    facts[name] = significant(value, 4) + ("" if solution.stable else " (unstable)")
    return facts | {"iterations": f"{solution.iterations:,}", "residual": significant(solution.residual, 2)}
