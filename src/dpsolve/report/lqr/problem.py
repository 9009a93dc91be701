"""An LQR problem before it is solved."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dpsolve.model.arrays import Floats
from dpsolve.model.lqr import LQRProblem
from dpsolve.report.document import Document, Heading, Note, titled
from dpsolve.report.lqr.matrices import DRAWN_SIDE, matrices
from dpsolve.report.names import criterion_words
from dpsolve.report.style import Style, counted, significant


def introduction(problem: LQRProblem) -> Document:
    """The top of every page about this problem: its name, size and criterion."""
    states, inputs = problem.size
    words = criterion_words(problem.criterion, "cost")
    sizes = f"{counted(states, 'state')} and {counted(inputs, 'input')}"
    if problem.sensor:
        sizes = f"{sizes.replace(' and', ',')} and {counted(len(problem.sensor.C), 'measurement')}"
    about = f"{'LQG' if problem.sensor else 'LQR'} with {sizes}: {words}"
    if problem.continuous:
        about = "Continuous-time " + about.replace("per step", per_time(problem))
    if problem.stabilize and problem.criterion.horizon is None:
        about += ", among stabilising gains"
    return titled(problem.name, problem.description, about)


def per_time(problem: LQRProblem) -> str:
    return "per unit of time" if problem.continuous else "per step"


def linearisation(problem: LQRProblem, style: Style) -> Document:
    """The operating point of a nonlinear plant, and its Jacobians."""
    if (plant := problem.plant) is None:
        return []

    def point(names: Sequence[str], values: Floats) -> str:
        listed = [f"{name} = {significant(value, 6)}" for name, value in zip(names, values, strict=True)]
        return ", ".join(listed[:DRAWN_SIDE]) + (", ..." if len(listed) > DRAWN_SIDE else "")

    sampling = "" if problem.sample_time is None else f", then sampled every {problem.sample_time:g}"
    return [
        Heading(
            f"Linearised about x0 ({point(plant.states, plant.x0)}) and u0 ({point(plant.inputs, plant.u0)}){sampling}"
        ),
        matrices({"A": plant.A, "B": plant.B}, style),
    ]


def size_of(problem: LQRProblem) -> dict[str, Any]:
    """A row for `dpsolve check`."""
    states, inputs = problem.size
    return {"kind": problem.kind, "criterion": problem.criterion.name, "states": states, "inputs": inputs}


def document(problem: LQRProblem, style: Style) -> Document:
    given = problem.stage(0).about(*problem.operating_point)._asdict() | {"P0": problem.P0}
    given |= problem.sensor._asdict() if problem.sensor else {}
    del given["continuous"], given["constant_cost"]
    shown = {name: np.asarray(part) for name, part in given.items() if name in "ABQR" or np.any(part)}
    return [*introduction(problem), *([Note("At t = 0:")] if problem.time_varying else []), matrices(shown, style)]
