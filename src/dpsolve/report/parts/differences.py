"""Several policies side by side, with the states in which they differ marked."""

from collections.abc import Sequence
from typing import Any

from dpsolve.model.solution import Decisions
from dpsolve.report.document import Cell, Document, Panels, Table
from dpsolve.report.names import state_names
from dpsolve.report.parts.sample import Sample
from dpsolve.report.parts.tables import Layer, key

MARK = "!"


def arrows(samples: list[Sample], policies: Sequence[tuple[str, Decisions, Any]]) -> Document:
    """Policies side by side. Each is given with its title and, per state, whether to mark it."""
    layers, plain = [], []
    for sample, (title, decisions, marks) in zip(samples, policies, strict=True):
        cells = sample.policy(decisions)
        plain += cells
        pairs = zip(cells, marks[sample.states].tolist(), strict=True)
        layers.append(Layer(title, [Cell(c.text + MARK, tone="bad") if mark else c for c, mark in pairs], align="c"))
    return [together(samples, layers), *key(samples[0].layout, plain)]


def together(samples: list[Sample], layers: list[Layer]) -> Table | Panels:
    """One table if the settings have the same states, else one for each."""
    if len({(sample.layout.shape, *state_names(sample.problem, sample.states)) for sample in samples}) == 1:
        return samples[0].tables(layers)
    return Panels([sample.tables([layer]) for sample, layer in zip(samples, layers, strict=True)])
