"""The answer to an LQR problem as a page: the recursion, then V and the gain, then the closed loop."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import Eigenvalues, LQRSolution, LQRStage, largest
from dpsolve.model.options import SHOWN_SWEEPS
from dpsolve.report.document import Document, Heading, Hint, Note, Panels, Table, convergence_note
from dpsolve.report.lqr.matrices import (
    DRAWN_SIDE,
    about_operating_point,
    entry_format,
    entry_rows,
    formula,
    matrices,
    parts_of,
    stage_about_operating_point,
)
from dpsolve.report.lqr.problem import introduction, linearisation, per_time
from dpsolve.report.lqr.solution_data import data, records, step_parts
from dpsolve.report.style import Style, counted, significant
lazy from dpsolve.report.page.matrices import MatrixFrame, MatrixTrack
lazy from dpsolve.report.parts.steps import early

__all__ = ["data", "document", "records", "tracks"]

DRAWN_SIDE_BY_STEP = 6  # and above this, so is each step of the recursion
LISTED_MODES = 8
PLAYED_STEPS = 200
SHOWN_INTERVAL = 5  # in continuous time, one stage in so many is shown by default


def document(result: LQRSolution, style: Style) -> Document:
    steps = _stages(result, style) if result.stages else _iterations(result, style)
    top = [*introduction(result.problem), *linearisation(result.problem, style)]
    return [*top, *steps, *_answer(result, style), *_closed_loop(result), *verdict(result)]


def tracks(solution: LQRSolution, style: Style, title: str = "") -> list[MatrixTrack]:
    """The stages or the iterations, if there are several and their matrices are small enough to draw."""
    if max(solution.problem.size) > DRAWN_SIDE:
        return []
    if solution.stages:
        stages = list(enumerate(reversed(solution.stages)))
        numbered = {k if solution.problem.continuous else int(stage.to_go): stage for k, stage in stages}
        played = _played(list(numbered), style)
        described = zip(played, *_stage_parts(solution, [numbered[k] for k in played], style), strict=True)
        frames = [MatrixFrame(k, heading, caption, parts) for k, heading, parts, caption in described]
    else:
        trace = {step.k: step for step in solution.trace}
        frames = [
            MatrixFrame(k, f"k = {k}", _change(trace[k].change), step_parts(trace[k]))
            for k in _played(list(trace), style)
        ]
    return [MatrixTrack(title, frames)] if len(frames) > 1 else []


def _played(kept: list[int], style: Style) -> list[int]:
    return early(kept if style.show is None else _chosen(kept, style), PLAYED_STEPS)


def _closed_loop(solution: LQRSolution) -> list[Note]:
    problem, modes = solution.problem, solution.eigenvalues
    when = " at t = 0" if solution.stages and solution.converged else ""
    notes = [Note(f"Eigenvalues of A - BK{when}: {_modes(modes, problem.continuous)}.")]
    if (of_filter := solution.estimator_eigenvalues) is not None:
        notes.append(Note(f"Eigenvalues of A - LC: {_modes(of_filter, problem.continuous)}."))
    gamma, worst = problem.criterion.gamma, modes[0]
    if problem.continuous:
        measure = f"the largest real part is {_mode(complex(worst.real), largest(modes))}"
        is_outweighed = 2 * worst.real + math.log(gamma) < -1e-9 * largest(modes)
    else:
        measure, is_outweighed = f"the largest modulus is {_modulus(abs(worst))}", gamma * abs(worst) ** 2 < 1 - 1e-9
    if solution.stable:
        return [*notes, Note(f"Stable: {measure}.", "good")]
    if when or not solution.converged or solution.method == "given":
        return [*notes, Note(f"Not stable: {measure}.", "bad")]
    if is_outweighed and problem.stabilize:
        matrix = "A - BK + log(gamma) I / 2" if problem.continuous else "sqrt(gamma) (A - BK)"
        why = f"`stabilize` accepts that mode, since with the discount {matrix} is stable."
        return [*notes, Note(f"Not stable: {measure}. {why}")]
    if is_outweighed:
        why = "the discount outweighs it."
    else:
        why = "the cost does not see it."
        if not problem.stabilize:
            why += " `stabilize: true` asks for a gain that does."
    return [*notes, Note(f"Not stable: {measure}. The gain does not stabilise that mode, as {why}", "bad")]


def verdict(solution: LQRSolution) -> list[Note]:
    residual = f"relative residual {significant(solution.residual, 2)}"
    if solution.schedule:
        residual = f"estimated relative error {significant(solution.residual, 2)}"
    if solution.method == "given":
        return [Note(f"The exact cost of the given gain; {residual}.")]
    how = solution.method + (f" ({solution.strategy})" if solution.strategy else "")
    count = counted(solution.iterations, "stage" if solution.stages else "iteration")
    facts = f"{how}, {residual}" if solution.schedule else f"{how}, {count}, {residual}"
    return [convergence_note(solution.converged, facts)]


def _answer(solution: LQRSolution, style: Style) -> Document:
    when = "At t = 0: " if solution.stages else ""
    if not solution.converged:
        when = f"At iteration {solution.iterations:,}: "
    problem, centred = solution.problem, about_operating_point(solution)
    state = "estimate" if solution.kalman else "x"
    feedback, deviation = f"-K {state}" if solution.kalman else "-Kx", "x"
    if problem.plant:
        feedback, deviation = f"u0 - K({state} - x0)", "(x - x0)"
    value = formula(centred.value, style).replace("x", deviation)
    blocks: Document = [
        Heading(f"{when}V(x) = {value} and u = {feedback}{' - k' if centred.k.any() else ''}"),
        matrices(parts_of(solution), style),
    ]
    if solution.kalman:
        blocks += [
            Heading("The Kalman filter: its gain L, and the covariance Sigma of its error"),
            matrices(solution.kalman._asdict(), style),
        ]
    if solution.average_cost:
        average = f"{per_time(problem)}: {style.number(solution.average_cost)}"
        blocks.append(Note(f"Average cost {average}. The total is infinite; V is the cost beyond that average."))
    if (start := solution.problem.start) is not None:
        where = f" [{', '.join(significant(x, 6) for x in start)}]" if len(start) <= DRAWN_SIDE else ""
        what = "Relative cost" if solution.average_cost else "Cost"
        where += ", by the linear model" if problem.plant else ""
        blocks.append(Note(f"{what} from the start{where}: {style.number(float(solution.value(start)))}", "strong"))
    return blocks


def _stages(solution: LQRSolution, style: Style) -> Document:
    if solution.problem.continuous:  # `--show` counts the equal intervals back from the horizon
        stages = dict(enumerate(reversed(solution.stages)))
        chosen = list(stages)[::SHOWN_INTERVAL] if style.show is None else _chosen(list(stages), style)
    else:
        stages = {stage.to_go: stage for stage in reversed(solution.stages)}
        chosen = _chosen(list(stages), style)
    return _steps(*_stage_parts(solution, [stages[k] for k in chosen], style), solution.iterations + 1, style)


def _stage_parts(
    solution: LQRSolution, stages: list[LQRStage], style: Style
) -> tuple[list[str], list[dict[str, Floats]], list[str]]:
    """The title, matrices and caption of each stage."""
    shown = [stage_about_operating_point(solution.problem, stage) for stage in stages]
    affine = any(stage.value.p.any() or (stage.feedback and stage.feedback.k.any()) for stage in shown)

    def parts(stage: LQRStage) -> dict[str, Floats]:
        named = step_parts(stage)
        return {name: named[name] for name in ("PpKk" if affine else "PK") if name in named}

    titles = [f"t = {s.t:.6g}" if solution.problem.continuous else f"k = {s.to_go}, t = {s.t}" for s in shown]
    captions = [f"constant {style.number(s.value.constant, 4)}" if s.value.constant else "" for s in shown]
    return titles, list(map(parts, shown)), captions


def _iterations(solution: LQRSolution, style: Style) -> Document:
    if solution.method == "auto" and style.show is None:
        return []
    trace = {step.k: step for step in solution.trace}
    shown = [trace[k] for k in _chosen(list(trace), style)]
    parts = list(map(step_parts, shown))
    captions = [_change(step.change) for step in shown]
    return _steps([f"k = {step.k}" for step in shown], parts, captions, max(trace, default=0) + 1, style)


def _change(change: float | None) -> str:
    return "" if change is None else f"change {significant(change, 3)}"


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


def _modes(modes: Eigenvalues, continuous: bool) -> str:
    listed = [_mode(mode, largest(modes) if continuous else 1) for mode in modes if mode.imag >= 0]
    more = f" and {len(listed) - LISTED_MODES} {'faster' if continuous else 'smaller'}"
    return ", ".join(listed[:LISTED_MODES]) + (more if len(listed) > LISTED_MODES else "")


def _mode(mode: complex, size: float) -> str:
    """A part that is rounding beside `size` is written as 0."""
    real, imaginary = (significant(part if abs(part) > 5e-13 * size else 0, 4) for part in (mode.real, mode.imag))
    return real if imaginary == "0" else f"{real}±{imaginary}i"


def _modulus(value: float) -> str:
    """With figures enough to tell it from 1."""
    texts = (significant(value, figures) for figures in range(4, 13))
    return next((text for text in texts if text != "1"), "1")
