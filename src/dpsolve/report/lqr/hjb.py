"""The Hamilton-Jacobi-Bellman equation of a continuous-time problem, term by term at one state."""

import math
from collections.abc import Iterator
from typing import Any

from dpsolve.analysis.lqr.explanation import HJBExplanation
from dpsolve.model.spaces import Column
from dpsolve.report.document import Document, Heading, Note, Table
from dpsolve.report.lqr.matrices import matrices, vector
from dpsolve.report.lqr.problem import introduction
from dpsolve.report.lqr.solution_data import entry_records
from dpsolve.report.style import Style

AT_STATE = (
    *("state", "u", "cost", "derivative", "gradient", "noise_cost", "estimation_cost"),
    *("hamiltonian", "average_cost", "value"),
)


def document(result: HJBExplanation, style: Style) -> Document:
    problem, number, (K, k) = result.problem, style.number, result.controller
    gamma, horizon, _ = problem.criterion
    named = {"P": result.now.P, "p": result.now.p, "R": problem.stage(0).R, "K": K, "k": k}
    terms = {
        "cost per unit of time": result.cost,
        "gradient × dx/dt": result.value_change,
        **({"the noise adds trace(PW)": result.noise_cost} if result.noise_cost else {}),
        **({"the estimate's error adds trace(K'RK Sigma)": result.estimation_cost} if problem.sensor else {}),
    }
    rows = [
        ["V(x)", number(result.value)],
        ["gradient of V", vector(result.gradient, style)],
        ["u = -Kx - k" if k.any() else "u = -Kx", vector(result.u, style)],
        ["dx/dt, without the noise" if result.noise_cost else "dx/dt", vector(result.derivative, style)],
        *([name, number(term)] for name, term in terms.items()),
    ]
    left = f"{number(-math.log(gamma))} × V(x)" if gamma < 1 else "average cost" if result.average_cost else ""
    if horizon:
        left += " - dV/dt" if left else "-dV/dt"
    total = " + ".join(map(number, terms.values())).replace("+ -", "- ")
    cross = " + N'" if problem.stage(0).N.any() else ""
    return [
        *introduction(problem),
        Heading("The Hamilton-Jacobi-Bellman equation" + (" at time 0" if horizon else "")),
        Note(f"The best u minimises the cost plus the gradient of V times dx/dt, so K solves RK = B'P{cross}."),
        matrices({name: part for name, part in named.items() if name.isupper() or part.any()}, style),
        Table(rows, title=f"At x = {vector(result.state, style)}", align="l"),
        Heading(f"{left or 0} = {total} = {number(result.hamiltonian)}"),
    ]


def data(result: HJBExplanation, style: Style) -> dict[str, Any]:
    return {name: getattr(result, name) for name in AT_STATE} | result.controller._asdict() | result.now._asdict()


def records(result: HJBExplanation, style: Style) -> Iterator[list[Column]]:
    return entry_records(data(result, style))
