"""The answer to an LQR problem as a page: the recursion, then V and the gain, then the closed loop."""

from collections.abc import Mapping, Sequence

import numpy as np

from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import LQRSolution, LQRStage
from dpsolve.model.options import SHOWN_SWEEPS
from dpsolve.report.document import Document, Heading, Hint, Note, Panels, Table, convergence_note
from dpsolve.report.lqr.matrices import DRAWN_SIDE, entry_format, entry_rows, formula, matrices, parts_of
from dpsolve.report.lqr.problem import introduction
from dpsolve.report.lqr.solution_data import data, records, step_parts
from dpsolve.report.style import Style, counted, significant

__all__ = ["data", "document", "records"]

DRAWN_SIDE_BY_STEP = 6  # and above this, so is each step of the recursion
LISTED_MODES = 8


def document(result: LQRSolution, style: Style) -> Document:
    steps = _stages(result, style) if result.stages else _iterations(result, style)
    return [*introduction(result.problem), *steps, *_answer(result, style), *_closed_loop(result), *verdict(result)]


def _closed_loop(solution: LQRSolution) -> list[Note]:
    problem, modes = solution.problem, solution.eigenvalues
    listed = [_mode(mode) for mode in modes if mode.imag >= 0]
    more = f" and {len(listed) - LISTED_MODES} smaller" if len(listed) > LISTED_MODES else ""
    when = " at t = 0" if solution.stages and solution.converged else ""
    notes = [Note(f"Eigenvalues of A - BK{when}: {', '.join(listed[:LISTED_MODES])}{more}.")]
    modulus = f"the largest modulus is {_modulus(abs(modes[0]))}"
    if solution.stable:
        return [*notes, Note(f"Stable: {modulus}.", "good")]
    if when or not solution.converged or solution.method == "given":
        return [*notes, Note(f"Not stable: {modulus}.", "bad")]
    if problem.criterion.gamma * abs(modes[0]) ** 2 < 1 - 1e-9:
        why = "the discount outweighs it."
    else:
        why = "the cost does not see it."
        if not problem.stabilize:
            why += " `stabilize: true` asks for a gain that does."
    return [*notes, Note(f"Not stable: {modulus}. The gain does not stabilise that mode, as {why}", "bad")]


def verdict(solution: LQRSolution) -> list[Note]:
    residual = f"relative residual {significant(solution.residual, 2)}"
    if solution.method == "given":
        return [Note(f"The exact cost of the given gain; {residual}.")]
    how = solution.method + (f" ({solution.strategy})" if solution.strategy else "")
    facts = f"{how}, {counted(solution.iterations, 'stage' if solution.stages else 'iteration')}, {residual}"
    return [convergence_note(solution.converged, facts)]


def _answer(solution: LQRSolution, style: Style) -> Document:
    when = "At t = 0: " if solution.stages else ""
    if not solution.converged:
        when = f"At iteration {solution.iterations:,}: "
    feedback = "-Kx - k" if solution.k.any() else "-Kx"
    blocks: Document = [
        Heading(f"{when}V(x) = {formula(solution.value, style)} and u = {feedback}"),
        matrices(parts_of(solution), style),
    ]
    if solution.average_cost:
        average = style.number(solution.average_cost)
        blocks.append(
            Note(f"Average cost per step: {average}. The total is infinite; V is the cost beyond that average.")
        )
    if (start := solution.problem.start) is not None:
        where = f" [{', '.join(significant(x, 6) for x in start)}]" if len(start) <= DRAWN_SIDE else ""
        what = "Relative cost" if solution.average_cost else "Cost"
        blocks.append(Note(f"{what} from the start{where}: {style.number(float(solution.value(start)))}", "strong"))
    return blocks


def _stages(solution: LQRSolution, style: Style) -> Document:
    stages = {stage.to_go: stage for stage in reversed(solution.stages)}
    shown = [stages[k] for k in _chosen(list(stages), style)]
    affine = any(stage.value.p.any() or (stage.feedback and stage.feedback.k.any()) for stage in shown)

    def parts(stage: LQRStage) -> dict[str, Floats]:
        named = step_parts(stage)
        return {name: named[name] for name in ("PpKk" if affine else "PK") if name in named}

    titles = [f"k = {stage.to_go}, t = {stage.t}" for stage in shown]
    captions = [f"constant {style.number(s.value.constant, 4)}" if s.value.constant else "" for s in shown]
    return _steps(titles, list(map(parts, shown)), captions, solution.iterations + 1, style)


def _iterations(solution: LQRSolution, style: Style) -> Document:
    if solution.method == "auto" and style.show is None:
        return []
    trace = {step.k: step for step in solution.trace}
    shown = [trace[k] for k in _chosen(list(trace), style)]
    parts = list(map(step_parts, shown))
    captions = ["" if step.change is None else f"change {significant(step.change, 3)}" for step in shown]
    return _steps([f"k = {step.k}" for step in shown], parts, captions, max(trace, default=0) + 1, style)


def _chosen(kept: list[int], style: Style) -> list[int]:
    if style.show is not None:
        return [k for k in kept if style.show.picks(k, kept[-1])]
    return kept if kept and kept[-1] <= SHOWN_SWEEPS else [k for k in kept if k <= 5 or k in (10, kept[-1])]


def _steps(
    titles: list[str], parts: Sequence[Mapping[str, Floats]], captions: list[str], total: int, style: Style
) -> Document:
    """A panel for each step of the recursion, or a row for each if the matrices are large."""
    if not parts:
        return []
    names = list(parts[-1])
    side = max(max(part.shape) for part in parts[-1].values())
    left_out: Document = []
    if style.show is None and len(parts) < total:
        left_out.append(Hint(f"{len(parts)} of {total:,} are shown; --show all prints every one."))
    if side > DRAWN_SIDE_BY_STEP:
        norms = [
            [style.number(float(np.linalg.norm(p[name])), 4) if name in p else "" for name in names] for p in parts
        ]
        rows = [[title, *norm, caption] for title, norm, caption in zip(titles, norms, captions, strict=True)]
        return [Table(rows, ["", *(f"norm of {name}" for name in names), ""], labels=1, align="lr"), *left_out]
    writers = {name: entry_format(np.array([part[name] for part in parts if name in part]), style) for name in names}
    panels = []
    for title, part, caption in zip(titles, parts, captions, strict=True):
        rows = [
            ["" if index else name, *row, *[""] * (side - len(row))]
            for name, matrix in part.items()
            for index, row in enumerate(entry_rows(np.atleast_2d(matrix), writers[name]))
        ]
        panels.append(Table(rows, title=title, caption=caption, labels=1, align="lr"))
    return [Panels(panels), *left_out]


def _mode(mode: complex) -> str:
    real, imaginary = (significant(round(part, 12), 4) for part in (mode.real, mode.imag))
    return real if imaginary == "0" else f"{real}±{imaginary}i"


def _modulus(value: float) -> str:
    """With figures enough to tell it from 1."""
    texts = (significant(value, figures) for figures in range(4, 13))
    return next((text for text in texts if text != "1"), "1")
