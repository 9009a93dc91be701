"""An LQR problem before it is solved."""

from typing import Any

import numpy as np

from dpsolve.model.lqr import LQRProblem
from dpsolve.report.document import Document, Note, titled
from dpsolve.report.lqr.matrices import matrices
from dpsolve.report.names import criterion_words
from dpsolve.report.style import Style, counted


def introduction(problem: LQRProblem) -> Document:
    """The top of every page about this problem: its name, size and criterion."""
    states, inputs = problem.size
    words = criterion_words(problem.criterion, "cost")
    about = f"LQR with {counted(states, 'state')} and {counted(inputs, 'input')}: {words}"
    if problem.stabilize and problem.criterion.horizon is None:
        about += ", among stabilising gains"
    return titled(problem.name, problem.description, about)


def size_of(problem: LQRProblem) -> dict[str, Any]:
    """A row for `dpsolve check`."""
    states, inputs = problem.size
    return {"kind": problem.kind, "criterion": problem.criterion.name, "states": states, "inputs": inputs}


def document(problem: LQRProblem, style: Style) -> Document:
    given = problem.stage(0)._asdict() | {"P0": problem.P0}
    shown = {name: np.asarray(part) for name, part in given.items() if name in "ABQR" or np.any(part)}
    return [*introduction(problem), *([Note("At t = 0:")] if problem.time_varying else []), matrices(shown, style)]
