"""A small MDP as a node diagram, with its values and the arrows of its policy."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.path import Path

from dpsolve.model.arrays import Floats
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Decisions
from dpsolve.report.names import state_names
from dpsolve.report.parts.diagram import RADIUS, Diagram, Edge, Transition
from dpsolve.report.parts.tables import Scale
from dpsolve.report.plots.canvas import COLOURS, footnote, ink_on, short
from dpsolve.report.style import Style, significant

INCHES, WIDEST = 1.25, 10.0  # to a unit of the diagram, and across the panel
MARGIN = 0.65
LABEL_POINTS = 8.5
LABELLED = 30  # transitions: with more, only those of the policy get a label


def panel_size(diagram: Diagram) -> tuple[float, float]:
    low, high = diagram.bounds(MARGIN)
    return max(4.0, _inches(diagram) * (high - low).real), max(2.6, _inches(diagram) * (high - low).imag + 0.4)


def draw_diagram(
    axes: Axes, diagram: Diagram, problem: Problem, values: Floats, decisions: Decisions | None, scale: Scale | None
) -> None:
    low, high = diagram.bounds(MARGIN)
    axes.set(xlim=(low.real, high.real), ylim=(low.imag, high.imag), aspect="equal")
    axes.set_axis_off()
    _nodes(axes, diagram, problem, values, scale or Scale.of(values))
    is_sparse = sum(len(edge.transitions) for edge in diagram.edges) <= LABELLED
    names = state_names(problem, np.arange(len(values)))
    for edge, taken in zip(diagram.edges, diagram.taken(decisions), strict=True):
        colour = COLOURS[0] if taken else "0.7"
        curve = Path([(z.real, z.imag) for z in edge.curve], [Path.MOVETO, *[Path.CURVE4] * 3])
        width = 1.8 if taken else 0.8
        axes.add_patch(FancyArrowPatch(path=curve, arrowstyle="-|>", mutation_scale=11, color=colour, linewidth=width))
        _label(axes, edge, edge.transitions if is_sparse else taken, taken, names)
    footnote(axes.figure, f"blue: the policy;  labels: action (probability): {problem.objective}")


def _inches(diagram: Diagram) -> float:
    low, high = diagram.bounds(MARGIN)
    return min(INCHES, WIDEST / max((high - low).real, (high - low).imag))


def _nodes(axes: Axes, diagram: Diagram, problem: Problem, values: Floats, scale: Scale) -> None:
    shades = ScalarMappable(Normalize(0, 1), "viridis").to_rgba(np.array(scale.shades(values)))
    number, room = Style().numbers(values, 4, 1e-6), 72 * 2 * RADIUS * _inches(diagram)
    for state, (name, z) in enumerate(
        zip([*state_names(problem, np.arange(len(values))), "(end)"], diagram.nodes, strict=False)
    ):
        is_state = state < len(values)
        face = tuple(shades[state]) if is_state else (1.0, 1.0, 1.0, 1.0)
        rim = {"linewidth": 2.5, "edgecolor": COLOURS[1]} if state == problem.start else {"edgecolor": "0.3"}
        axes.add_patch(Circle((z.real, z.imag), RADIUS, facecolor=face, **rim))
        lines = [short(name, 14), number(values[state])] if is_state else [name]
        size = min(10.0, 1.4 * room / max(map(len, lines)), room / 4)
        axes.text(z.real, z.imag, "\n".join(lines), color=ink_on(face), fontsize=size, ha="center", va="center")
    if problem.start is not None:
        footnote(axes.figure, "orange rim: the start")


def _label(axes: Axes, edge: Edge, shown: Sequence[Transition], taken: Sequence[Transition], names: list[str]) -> None:
    """An action that is named after the state that it leads to needs no name. Labels of crossing arrows stay apart."""
    is_loop = edge.origin == edge.target
    z = edge.at(0.5 if is_loop else 0.36)
    rise = np.sign(z.imag - edge.at(0).imag) * (len(shown) + 0.6) / 2 if is_loop else 0.0  # in lines, off the loop
    for line, each in enumerate(shown):
        name = "" if [each.name] == names[edge.target : edge.target + 1] else short(each.name, 12)
        chance = "" if each.probability == 1 else f" ({significant(each.probability, 3)})"
        text = ": ".join(filter(None, [(name + chance).strip(), significant(each.payoff, 4)]))
        offset = 1.25 * LABEL_POINTS * (rise + (len(shown) - 1) / 2 - line)
        axes.annotate(
            text, (z.real, z.imag), (0, offset), textcoords="offset points", fontsize=LABEL_POINTS, ha="center",
            va="center", color=COLOURS[0] if each in taken else "0.35",
            bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.9, "pad": 1.0},
        )  # fmt: skip
