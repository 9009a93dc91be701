"""The other solvers, each asked for the same accuracy."""

from functools import partial
from itertools import pairwise

import mdpsolver
import numpy as np
import quantecon
import stormpy
from stormpy import datastructures, models

from benchmarks.contest import TOL


def _discrete_dp(model):
    return quantecon.markov.DiscreteDP(model.reward, model.P, model.gamma, model.states, model.actions)


def quantecon_by(method, **options):
    # Its values are within epsilon / 2 of the optimum.
    return lambda model: lambda: _discrete_dp(model).solve(method, epsilon=2 * TOL, max_iter=10**7, **options).v


def quantecon_backward(horizon):
    return lambda model: lambda: quantecon.markov.backward_induction(_discrete_dp(model), horizon)[0][0]


_nested = {}


def as_nested_lists(model):
    """mdpsolver's input. The last one is kept, so that its methods need not each wait for it."""
    if _nested.get("model") is not model:
        firsts = np.searchsorted(model.states, range(model.P.shape[1] + 1))
        rows = {"tranMatProbs": model.P.data, "tranMatColumns": model.P.indices}
        lists = {name: _runs(_runs(array.tolist(), model.P.indptr), firsts) for name, array in rows.items()}
        _nested.update(model=model, lists=lists | {"rewards": _runs(model.reward.tolist(), firsts)})
    return _nested["lists"]


def _runs(items, starts):
    return [items[first:last] for first, last in pairwise(starts.tolist())]


def mdpsolver_by(algorithm, update="standard"):
    """Making its nested lists, and loading them into it, is left out of its time."""

    def prepare(model):
        solver = mdpsolver.model()
        solver.mdp(discount=model.gamma, **as_nested_lists(model))
        # Without these it would start each repeat from the last one's answer.
        cold = {"initPolicy": [0] * model.P.shape[1], "initValueVector": [0.0] * model.P.shape[1]}

        def solve():
            solver.solve(algorithm=algorithm, update=update, tolerance=TOL, **cold)
            return solver.getValueVector()

        return solve

    return prepare


def storm_sound(model):
    """Least expected cost to the free absorbing states. Building its model is left out of its time."""
    n = model.P.shape[1]
    builder = datastructures.SparseMatrixBuilder[float](force_dimensions=False, has_custom_row_grouping=True)
    rows = np.repeat(np.arange(len(model.states)), np.diff(model.P.indptr))
    groups = np.searchsorted(model.states, range(n))
    builder.add_next_values(rows.tolist(), model.P.indices.tolist(), model.P.data.tolist(), groups.tolist())
    labels = models.StateLabeling(n)
    for label, states in ("init", [0]), ("goal", model.states[model.reward == 0].tolist()):
        labels.add_label(label)
        labels.set_states(label, datastructures.BitVector(n, states))
    costs = {"cost": models.SparseRewardModel[float](optional_state_action_reward_vector=(-model.reward).tolist())}
    mdp = models.SparseMdp[float](models.SparseModelComponents[float](builder.build(), labels, costs))
    question = stormpy.parse_property('Rmin=? [F "goal"]')
    environment = stormpy.environments.sound()
    environment.solver().min_max().precision = stormpy.Rational(TOL)
    environment.solver().min_max().relative_termination_criterion = False
    check = partial(stormpy.model_checking, mdp, question, environment=environment)
    return lambda: -np.array(check().get_finite_value_vector())


DISCOUNTED = {
    "QuantEcon mpi": quantecon_by("mpi"),
    "QuantEcon mpi, k = 100": quantecon_by("mpi", k=100),
    "QuantEcon pi": quantecon_by("pi"),
    "QuantEcon vi": quantecon_by("vi"),
    "mdpsolver mpi": mdpsolver_by("mpi"),
    "mdpsolver mpi, gs": mdpsolver_by("mpi", "gs"),
    "mdpsolver pi": mdpsolver_by("pi"),
    "mdpsolver vi": mdpsolver_by("vi"),
}
