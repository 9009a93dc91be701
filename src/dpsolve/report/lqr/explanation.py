"""One step of the Riccati recursion, and the backup that it stands for at one state."""

from collections.abc import Iterator
from typing import Any

from dpsolve.analysis.lqr.explanation import LQRExplanation
from dpsolve.model.spaces import Column
from dpsolve.report.document import Document, Heading, Note, Table
from dpsolve.report.lqr.matrices import matrices, vector
from dpsolve.report.lqr.problem import heading
from dpsolve.report.lqr.solution_data import entry_records
from dpsolve.report.style import Style, counted


def document(result: LQRExplanation, style: Style) -> Document:
    problem, number, k = result.problem, style.number, result.k
    gamma, cross = problem.criterion.gamma, "N' + " if problem.stage(result.t).N.any() else ""
    g, (now, later) = "γ" * (gamma != 1), ("V", "V") if k is None else (f"V_{k}", f"V_{k - 1}")
    when = "on the optimal values" if k is None else f"in iteration {k}"
    if problem.criterion.horizon is not None:
        when = f"at time {result.t}, with {counted(k or 0, 'step')} to go"
    named = {"P": result.later.P, "H": result.curvature, "G": result.coupling, "K": result.law.K, "new P": result.now.P}
    named |= {"k": result.law.k} if result.law.k.any() else {}
    following, noise = number(float(result.later(result.next_state))), number(result.noise_cost)
    rows = [
        ["u = -Kx" + " - k" * bool(result.law.k.any()), vector(result.u, style)],
        ["cost of the step", number(result.cost)],
        ["next x" + ", before the noise" * bool(result.noise_cost), vector(result.next_state, style)],
        [f"{later}(next x)", following],
        *[["the noise adds trace(PW)", noise]] * bool(result.noise_cost),
    ]
    ahead = f"({following} + {noise})" if result.noise_cost else following
    left = f"average cost + {now}(x)" if result.average_cost else f"{now}(x)"
    return [
        *heading(problem),
        Heading(f"Backup {when}: P is that of {later}"),
        Note(f"H = R + {g}B'PB and G = {cross}{g}B'PA; K solves HK = G; new P = Q + {g}A'PA - G'K"),
        matrices(named, style),
        Table(rows, title=f"At x = {vector(result.state, style)}", align="l"),
        Heading(f"{left} = {number(result.cost)} + {f'{number(gamma)} × ' * bool(g)}{ahead} = {number(result.backup)}"),
    ]


def data(result: LQRExplanation, style: Style) -> dict[str, Any]:
    names = ("state", "u", "cost", "next_state", "noise_cost", "backup", "average_cost", "value")
    fields = {"iteration": result.k, "t": None if result.problem.criterion.horizon is None else result.t}
    matrices = {"later_P": result.later.P, "H": result.curvature, "G": result.coupling}
    at_state = {name: getattr(result, name) for name in names} | {"next_value": result.later(result.next_state)}
    return fields | at_state | matrices | result.law._asdict() | result.now._asdict()


def records(result: LQRExplanation, style: Style) -> Iterator[list[Column]]:
    return entry_records({name: part for name, part in data(result, style).items() if part is not None})
