"""The other solvers, each asked for the same accuracy."""

from functools import partial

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


def storm_sound(model, question='Rmin=? [F "goal"]', relative=False):
    """By default, the least expected cost to the free states. Building its model is left out of its time."""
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
    question = stormpy.parse_property(question)
    environment = stormpy.environments.sound()
    environment.solver().min_max().precision = stormpy.Rational(TOL)
    environment.solver().min_max().relative_termination_criterion = relative
    check = partial(stormpy.model_checking, mdp, question, environment=environment)
    return lambda: -np.array(check().get_finite_value_vector())


DISCOUNTED = {
    "QuantEcon mpi": quantecon_by("mpi"),
    "QuantEcon mpi, k = 100": quantecon_by("mpi", k=100),
    "QuantEcon pi": quantecon_by("pi"),
    "QuantEcon vi": quantecon_by("vi"),
}
