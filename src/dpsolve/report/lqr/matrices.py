"""Matrices and vectors on the page."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import LQRProblem, LQRSolution, LQRStage, Quadratic, cleaned, largest
from dpsolve.report.document import Panels, Table
from dpsolve.report.style import NumberFormat, Style, significant

DRAWN_SIDE = 12  # a matrix with more rows or columns is summarised


def matrices(named: Mapping[str, Floats], style: Style) -> Panels | Table:
    """Side by side, or summarised in one table if they are large. A vector stands as a column."""
    if max(max(matrix.shape) for matrix in named.values()) <= DRAWN_SIDE:
        return Panels(
            [Table(entry_rows(m.reshape(len(m), -1), entry_format(m, style)), title=name) for name, m in named.items()]
        )
    rows = [
        [
            name,
            " × ".join(map(str, m.shape)),
            *(style.number(float(x), 4) for x in (m.min(), m.max(), np.linalg.norm(m))),
        ]
        for name, m in named.items()
    ]
    header, caption = ["", "size", "least", "greatest", "norm"], "--format json or csv gives every entry."
    return Table(rows, header, caption=caption, labels=1, align="lr")


def vector(values: Floats, style: Style) -> str:
    more = f", and {len(values) - DRAWN_SIDE:,} more" if len(values) > DRAWN_SIDE else ""
    return f"[{', '.join(map(style.number, values[:DRAWN_SIDE]))}{more}]"


def stage_about_operating_point(problem: LQRProblem, stage: LQRStage) -> LQRStage:
    """V and the feedback as functions of x - x0, the feedback giving u - u0. What cancels to rounding becomes 0."""
    x0, u0 = problem.operating_point
    if not (x0.any() or u0.any()):
        return stage
    (P, p, constant), feedback, size = stage.value, stage.feedback, abs(x0)
    constant = float(cleaned(stage.value(x0), 100 * Quadratic(abs(P), abs(p), abs(constant))(size)))
    value = Quadratic(P, cleaned(p + P @ x0, 100 * (abs(p) + abs(P) @ size)), constant)
    if feedback:
        feedback = feedback._replace(k=cleaned(u0 - feedback(x0), 100 * (abs(u0) + abs(feedback.K) @ size)))
    return stage._replace(value=value, feedback=feedback)


def about_operating_point(solution: LQRSolution) -> LQRSolution:
    """For showing only: its value and feedback no longer take x itself."""
    _, _, value, feedback = stage_about_operating_point(
        solution.problem, LQRStage(0, 0, solution.value, solution.feedback)
    )
    return replace(solution, p=value.p, constant=value.constant, k=(feedback or solution.feedback).k)


def parts_of(solution: LQRSolution) -> dict[str, Floats]:
    """P and K, with p and k unless they are 0. Those of a nonlinear plant are about its operating point."""
    solution = about_operating_point(solution)
    named = {"P": solution.P, "p": solution.p, "K": solution.K, "k": solution.k}
    return {name: part for name, part in named.items() if name.isupper() or part.any()}


def formula(value: Quadratic, style: Style) -> str:
    """Such as `x'Px + 2p'x - 3`, without the terms that are 0."""
    added = f" {'-' if value.constant < 0 else '+'} {style.number(abs(value.constant))}" if value.constant else ""
    return "x'Px" + (" + 2p'x" if value.p.any() else "") + added


def entry_format(values: Floats, style: Style) -> NumberFormat:
    """Entries are in different units, so a small one is never rounded away beside a large one."""
    sizes = np.sort(abs(values)[abs(values) > 1e-13 * largest(values)])
    if not style.precision_is_chosen and sizes.size and sizes[0] < 1e-3 * min(1, sizes[sizes.size // 2]):
        return lambda value: significant(value, 4)
    return style.numbers(values, 5)


def entry_rows(matrix: Floats, write: NumberFormat) -> list[list[str]]:
    return [list(map(write, row)) for row in matrix.tolist()]
