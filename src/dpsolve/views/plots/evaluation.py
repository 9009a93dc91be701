"""A given policy's values, and what it loses against the best."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from dpsolve.model.evaluation import Evaluation, LQREvaluation
from dpsolve.model.solution import Decisions, Lookahead
from dpsolve.views.plots import lqr, solution
from dpsolve.views.plots.canvas import heading
from dpsolve.views.plots.layers import Layer, draw


def figure(result: Evaluation | LQREvaluation) -> Figure:
    title = heading(result.problem, "the given policy beside the best")
    if isinstance(result, LQREvaluation):
        return lqr.side_by_side(title, [("given", result), ("optimal", result.best)])[0]
    problem, best, t = result.problem, result.best, result.decisions.t
    mdp, pairs = problem.stage(t), result.given.rule(t).pairs
    pairs = pairs[mdp.action[pairs] >= 0]
    taken = Lookahead(mdp.state_of_pair[pairs], mdp.action[pairs], np.zeros(len(pairs)), np.ones(len(pairs), bool))
    average = result.gain is not None
    layers = [
        Layer(
            "given",
            problem,
            result.gain if average else result.values,
            Decisions(t, result.decisions.action, lambda: taken),
        ),
        Layer("optimal", problem, best.gain if average else best.values, best.decisions),
        Layer("loss", problem, result.loss),
    ]
    return draw(title, layers, "gain" if average else "value")[0]


def frames(result: Evaluation | LQREvaluation) -> Iterator[Figure]:
    return iter(()) if isinstance(result, LQREvaluation) else solution.frames(result, with_policy=False)
