"""How many mistakes each submission has, and where the class goes wrong."""

import numpy as np
from matplotlib.figure import Figure

from dpsolve.analysis.grading import Grading
from dpsolve.model.problem import Problem
from dpsolve.report.plots.canvas import heading, label, named_ticks, panels, whole_ticks
from dpsolve.report.plots.layers import Layer, draw


def figure(result: Grading) -> Figure:
    problem, verdicts = result.solution.problem, result.verdicts
    title = heading(problem, f"{sum(verdict.passed for verdict in verdicts):,} of {len(verdicts):,} submissions passed")
    if not isinstance(problem, Problem) or any(
        v.problem.states.shape != problem.states.shape or len(v.problem.states) != len(problem.states) for v in verdicts
    ):
        drawn, (axes,) = panels(1, title)
    else:
        wrong = np.zeros((len(verdicts), len(problem.states)), bool)
        for row, verdict in zip(wrong, verdicts, strict=True):
            for finding in verdict.findings:
                row[finding.at] = True
        drawn, (axes,) = draw(title, [Layer("", problem, 1.0 * wrong.sum(axis=0))], "submissions wrong", spare=1)
    axes.barh(range(len(verdicts)), [sum(len(finding.at) for finding in verdict.findings) for verdict in verdicts])
    names = [("(unread) " if verdict.errors else "") + verdict.name.rpartition("/")[2] for verdict in verdicts]
    named_ticks(axes.yaxis, names, 20)
    label(axes, "By submission", "mistakes", "")
    whole_ticks(axes.xaxis)
    axes.set_xlim(left=0)
    axes.invert_yaxis()
    return drawn
