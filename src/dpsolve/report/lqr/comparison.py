"""A comparison of LQR solutions: P and K in each setting. Its JSON and CSV are those of any comparison."""

from dpsolve.analysis.lqr.comparison import LQRComparison
from dpsolve.model.lqr import LQRSolution
from dpsolve.report.document import Document, Heading, Note
from dpsolve.report.lqr.matrices import matrices, parts_of
from dpsolve.report.results.comparison import answer_label, closing, data, is_abridged, opening, records
from dpsolve.report.style import Style, significant

__all__ = ["data", "document", "records"]


def document(comparison: LQRComparison, style: Style) -> Document:
    page = opening(comparison, style)
    if not is_abridged(comparison, style):
        for trial in comparison.distinct:
            title = [answer_label(trial, comparison), "at time 0" if trial.solution.stages else ""]
            page += [Heading(", ".join(filter(None, title)) or "Answer"), matrices(parts_of(trial.solution), style)]
        page.append(Note("V(x) = x'Px + 2p'x + constant and u = -Kx - k; p and k are left out where 0.", "muted"))
    return page + closing(comparison, lambda trial: _facts(trial.solution, style), "P")


def _facts(solution: LQRSolution, style: Style) -> dict[str, str]:
    facts, start = {}, solution.problem.start
    if solution.average_cost:
        facts["average cost"] = style.number(solution.average_cost)
    elif start is not None:
        facts["start cost"] = style.number(float(solution.value(start)))
    radius = significant(abs(solution.eigenvalues[0]), 4)
    facts["max |eig|"] = radius if solution.stable else f"{radius} (unstable)"
    return facts | {"iterations": f"{solution.iterations:,}", "residual": significant(solution.residual, 2)}
