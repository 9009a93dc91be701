"""One step of the Riccati recursion, and the backup that it stands for at one state."""

from collections.abc import Iterator
from typing import Any

from dpsolve.analysis.lqr.explanation import LQRExplanation
from dpsolve.model.spaces import Column
from dpsolve.report.document import Document, Heading, Note, Table
from dpsolve.report.lqr.matrices import matrices, vector
from dpsolve.report.lqr.problem import introduction
from dpsolve.report.lqr.solution_data import entry_records
from dpsolve.report.style import Style, counted


def document(result: LQRExplanation, style: Style) -> Document:
    problem, number, k, controller = result.problem, style.number, result.k, result.controller
    now, later = ("V", "V") if k is None else (f"V_{k}", f"V_{k - 1}")
    when = "on the optimal values" if k is None else f"in iteration {k}"
    if problem.criterion.horizon is not None:
        when = f"at time {result.t}, with {counted(k or 0, 'step')} to go"
    gamma = problem.criterion.gamma
    g, discount = ("", "") if gamma == 1 else ("γ", f"{number(gamma)} × ")
    cross = "N' + " if problem.stage(result.t).N.any() else ""
    named = {"P": result.later.P, "H": result.hessian, "G": result.coupling, "K": controller.K, "new P": result.now.P}
    if controller.k.any():
        named["k"] = controller.k
    ahead = number(float(result.later(result.next_state)))
    rows = [
        ["u = -Kx - k" if controller.k.any() else "u = -Kx", vector(result.u, style)],
        ["cost of the step", number(result.cost)],
        ["next x, before the noise" if result.noise_cost else "next x", vector(result.next_state, style)],
        [f"{later}(next x)", ahead],
    ]
    if result.noise_cost:
        rows.append(["the noise adds trace(PW)", number(result.noise_cost)])
        ahead = f"({ahead} + {number(result.noise_cost)})"
    if problem.sensor:
        rows.append(["the estimate's error adds trace(K'HK Sigma)", number(result.estimation_cost)])
        ahead += f" + {number(result.estimation_cost)}"
    left = f"average cost + {now}(x)" if result.average_cost else f"{now}(x)"
    return [
        *introduction(problem),
        Heading(f"Backup {when}: P is that of {later}"),
        Note(f"H = R + {g}B'PB and G = {cross}{g}B'PA; K solves HK = G; new P = Q + {g}A'PA - G'K"),
        matrices(named, style),
        Table(rows, title=f"At x = {vector(result.state, style)}", align="l"),
        Heading(f"{left} = {number(result.cost)} + {discount}{ahead} = {number(result.backup)}"),
    ]


def data(result: LQRExplanation, style: Style) -> dict[str, Any]:
    names = ("state", "u", "cost", "next_state", "noise_cost", "estimation_cost", "backup", "average_cost", "value")
    fields = {"iteration": result.k, "t": None if result.problem.criterion.horizon is None else result.t}
    matrices = {"later_P": result.later.P, "H": result.hessian, "G": result.coupling}
    at_state = {name: getattr(result, name) for name in names} | {"next_value": result.later(result.next_state)}
    return fields | at_state | matrices | result.controller._asdict() | result.now._asdict()


def records(result: LQRExplanation, style: Style) -> Iterator[list[Column]]:
    return entry_records({name: part for name, part in data(result, style).items() if part is not None})
