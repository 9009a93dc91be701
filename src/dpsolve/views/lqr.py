"""An LQR problem or its answer as a page: the recursion, then V and the law, then the closed loop."""

from collections.abc import Mapping, Sequence

import numpy as np

from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import LQRProblem, LQRSolution, LQRStage, largest
from dpsolve.model.options import SHOWN_SWEEPS
from dpsolve.views.document import Document, Heading, Hint, Note, Panels, Table
from dpsolve.views.lqr_data import data, records
from dpsolve.views.names import criterion_words
from dpsolve.views.style import NumberFormat, Style, counted, significant

__all__ = ["data", "document", "records"]

DRAWN_SIDE = 12  # a matrix with more rows or columns is summarised
DRAWN_SIDE_BY_STEP = 6  # and above this, so is each step of the recursion
LISTED_MODES = 8


def document(result: LQRSolution | LQRProblem, style: Style) -> Document:
    if isinstance(result, LQRProblem):
        given = result.stage(0)._asdict() | {"P0": result.P0}
        shown = {name: np.asarray(part) for name, part in given.items() if name in "ABQR" or np.any(part)}
        return [*heading(result), *([Note("At t = 0:")] if result.time_varying else []), matrices(shown, style)]
    steps = _stages(result, style) if result.stages else _iterations(result, style)
    return [*heading(result.problem), *steps, *_answer(result, style), *closed_loop(result), verdict(result)]


def matrices(named: Mapping[str, Floats], style: Style) -> Panels | Table:
    """Side by side, or summarised in one table if they are large. A vector stands as a column."""
    if max(max(matrix.shape) for matrix in named.values()) <= DRAWN_SIDE:
        return Panels(
            [Table(_rows(m.reshape(len(m), -1), _numbers(m, style)), title=name) for name, m in named.items()]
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


def closed_loop(solution: LQRSolution) -> list[Note]:
    problem, modes = solution.problem, solution.eigenvalues
    listed = [_mode(mode) for mode in modes if mode.imag >= 0]
    more = f" and {len(listed) - LISTED_MODES} smaller" if len(listed) > LISTED_MODES else ""
    when = " at t = 0" * bool(solution.stages and solution.converged)
    notes = [Note(f"Eigenvalues of A - BK{when}: {', '.join(listed[:LISTED_MODES])}{more}.")]
    modulus = f"the largest modulus is {_modulus(abs(modes[0]))}"
    if solution.stable:
        return [*notes, Note(f"Stable: {modulus}.", "good")]
    if when or not solution.converged or solution.method == "given":
        return [*notes, Note(f"Not stable: {modulus}.", "bad")]
    why = (
        "the discount outweighs" if problem.criterion.gamma * abs(modes[0]) ** 2 < 1 - 1e-9 else "the cost does not see"
    )
    ask = " `stabilize: true` asks for a law that does." * (not problem.stabilize and why.startswith("the cost"))
    return [*notes, Note(f"Not stable: {modulus}. The law does not stabilise that mode, as {why} it.{ask}", "bad")]


def verdict(solution: LQRSolution) -> Note:
    residual = f"relative residual {significant(solution.residual, 2)}"
    if solution.method == "given":
        return Note(f"The exact cost of the given law; {residual}.")
    how = solution.method + (f" ({solution.strategy})" if solution.strategy else "")
    facts = f"{how}, {counted(solution.iterations, 'stage' if solution.stages else 'iteration')}, {residual}"
    return Note(f"Converged: {facts}", "good") if solution.converged else Note(f"Not converged: {facts}", "bad")


def heading(problem: LQRProblem) -> Document:
    states, inputs = problem.size
    words = criterion_words(problem.criterion, "cost")
    about = f"LQR with {counted(states, 'state')} and {counted(inputs, 'input')}: {words}"
    about += ", among stabilising laws" * (problem.stabilize and problem.criterion.horizon is None)
    lines = [text for text in (problem.name, problem.description, about) if text]
    return [Heading(lines[0]), *map(Note, lines[1:])]


def _answer(solution: LQRSolution, style: Style) -> Document:
    problem, constant = solution.problem, solution.constant
    has_p, has_k = bool(solution.p.any()), bool(solution.k.any())
    added = f" {'-' if constant < 0 else '+'} {style.number(abs(constant))}" if constant else ""
    value = "x'Px" + " + 2p'x" * has_p + added
    when = "At t = 0: " * bool(solution.stages) if solution.converged else f"At iteration {solution.iterations:,}: "
    named = {"P": solution.P, "p": solution.p, "K": solution.K, "k": solution.k}
    blocks: Document = [
        Heading(f"{when}V(x) = {value} and u = -Kx{' - k' * has_k}"),
        matrices({name: part for name, part in named.items() if name.isupper() or part.any()}, style),
    ]
    if solution.average_cost:
        average = style.number(solution.average_cost)
        blocks.append(
            Note(f"Average cost per step: {average}. The total is infinite; V is the cost beyond that average.")
        )
    if (start := problem.start) is not None:
        where = f" [{', '.join(significant(x, 6) for x in start)}]" if len(start) <= DRAWN_SIDE else ""
        what = "Relative cost" if solution.average_cost else "Cost"
        blocks.append(Note(f"{what} from the start{where}: {style.number(float(solution.value(start)))}", "strong"))
    return blocks


def _stages(solution: LQRSolution, style: Style) -> Document:
    stages = {stage.to_go: stage for stage in reversed(solution.stages)}
    shown = [stages[k] for k in _chosen(list(stages), style)]
    affine = any(stage.value.p.any() or (stage.law and stage.law.k.any()) for stage in shown)

    def parts(stage: LQRStage) -> dict[str, Floats]:
        named = stage.value._asdict() | (stage.law._asdict() if stage.law else {})
        return {name: named[name] for name in ("PpKk" if affine else "PK") if name in named}

    titles = [f"k = {stage.to_go}, t = {stage.t}" for stage in shown]
    captions = [f"constant {style.number(stage.value.constant, 4)}" * bool(stage.value.constant) for stage in shown]
    return _steps(titles, list(map(parts, shown)), captions, solution.iterations + 1, style)


def _iterations(solution: LQRSolution, style: Style) -> Document:
    if solution.method == "auto" and style.show is None:
        return []
    trace = {step.k: step for step in solution.trace}
    shown = [trace[k] for k in _chosen(list(trace), style)]
    parts = [{"P": step.P} | ({} if step.K is None else {"K": step.K}) for step in shown]
    captions = ["" if step.change is None else f"change {significant(step.change, 3)}" for step in shown]
    return _steps([f"k = {step.k}" for step in shown], parts, captions, max(trace, default=0) + 1, style)


def _chosen(kept: list[int], style: Style) -> list[int]:
    if style.show is not None:
        return [k for k in kept if style.show.wants(k) or (style.show.last and k == kept[-1])]
    return kept if kept and kept[-1] <= SHOWN_SWEEPS else [k for k in kept if k <= 5 or k in (10, kept[-1])]


def _steps(
    titles: list[str], parts: Sequence[Mapping[str, Floats]], captions: list[str], total: int, style: Style
) -> Document:
    """A panel for each step of the recursion, or a row for each if the matrices are large."""
    if not parts:
        return []
    names = list(parts[-1])
    side = max(max(part.shape) for part in parts[-1].values())
    left_out = [Hint(f"{len(parts)} of {total:,} are shown; --show all prints every one.")]
    left_out *= style.show is None and len(parts) < total
    if side > DRAWN_SIDE_BY_STEP:
        norms = [
            [style.number(float(np.linalg.norm(p[name])), 4) if name in p else "" for name in names] for p in parts
        ]
        rows = [[title, *norm, caption] for title, norm, caption in zip(titles, norms, captions, strict=True)]
        return [Table(rows, ["", *(f"norm of {name}" for name in names), ""], labels=1, align="lr"), *left_out]
    writers = {name: _numbers(np.array([part[name] for part in parts if name in part]), style) for name in names}
    panels = []
    for title, part, caption in zip(titles, parts, captions, strict=True):
        rows = [
            ["" if index else name, *row, *[""] * (side - len(row))]
            for name, matrix in part.items()
            for index, row in enumerate(_rows(np.atleast_2d(matrix), writers[name]))
        ]
        panels.append(Table(rows, title=title, caption=caption, labels=1, align="lr"))
    return [Panels(panels), *left_out]


def _numbers(values: Floats, style: Style) -> NumberFormat:
    """Entries are in different units, so a small one is never rounded away beside a large one."""
    sizes = abs(values)[abs(values) > 1e-13 * largest(values)]
    if (
        style.digits is None
        and style.sig is None
        and sizes.size
        and sizes.min() < 1e-3 * min(1, np.sort(sizes)[sizes.size // 2])
    ):
        return lambda value: significant(value, 4)
    return style.numbers(values, 5)


def _rows(matrix: Floats, write: NumberFormat) -> list[list[str]]:
    return [list(map(write, row)) for row in matrix.tolist()]


def _mode(mode: complex) -> str:
    real, imaginary = (significant(round(part, 12), 4) for part in (mode.real, mode.imag))
    return real if imaginary == "0" else f"{real}±{imaginary}i"


def _modulus(value: float) -> str:
    """With figures enough to tell it from 1."""
    return next((text for figures in range(4, 13) if (text := significant(value, figures)) != "1"), "1")
