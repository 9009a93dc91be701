"""Error bounds for undiscounted problems. They check values against the model, whatever produced them."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice
from math import inf

import numpy as np

from dpsolve.errors import NoAnswerError
from dpsolve.model.arrays import EPS, Bools, Floats, Ints
from dpsolve.model.mdp import MDP
from dpsolve.model.options import Method
from dpsolve.model.submodels import STOP, Quotient
from dpsolve.operators.sparse import SparseOperator, advantage, first_per_state
from dpsolve.solvers.iterates import Iterate
from dpsolve.solvers.methods.auto import newton
from dpsolve.solvers.methods.policy_iteration import policy_iteration

_TIE_ROOM = 4  # true ties differ by a few residuals
_ATTEMPTS = 60


def stopping_bound(mdp: MDP, values: Floats, pairs: Ints) -> tuple[float, Bools]:
    """A bound on the error of `values` in a stopping problem, and the pairs of which any policy earns them.

    `pairs` is a near-greedy policy that stops for sure. Let eta cover the residual, and let w nearly solve the
    problem whose reward is 3 + advantage / eta: it is about 3 times the longest expected time to stop among tied
    actions. Then no backup raises V + eta w, so V* lies below it, and no backup by a tied action lowers V - eta w,
    so every policy of tied actions stops and is worth at least that.
    """
    gain, noise = advantage(mdp, 1.0, mdp.reward, values)
    noise += mdp.reward_error * (mdp.reward != 0)
    eta = _TIE_ROOM * max((gain + noise).max(), (noise - gain)[pairs].max())
    tied = gain - noise >= -eta
    if not eta:
        return float(np.abs(values).max()), tied  # all are 0, but for underflow
    with np.errstate(over="ignore"):
        bonus = SparseOperator(
            replace(mdp, reward=3 + np.maximum((gain + noise) / eta, -1 / EPS), reward_error=0.0), 1.0
        )
    try:
        for step in islice(newton(bonus, np.zeros(mdp.n_states), pairs, 0.5), _ATTEMPTS):
            if (checked := bonus.backup(step.values)).high + checked.rounding <= 1:
                return eta * float(step.values.max()) + EPS * float(np.abs(values).max()), tied
    except NoAnswerError:
        pass  # tied actions can put off stopping for longer than double precision can count
    return inf, tied


def upper_values(mdp: MDP, start: Iterate) -> tuple[Floats, Iterate]:
    """Values that the optimal ones do not exceed, and a policy at least as good as the given one.

    V* - V solves the problem whose rewards are the advantages over V. Solving that doubles the digits, and charges
    each step its own rounding rather than the worst step's.
    """
    assert start.policy is not None
    step, (lead, noise) = start, advantage(mdp, 1.0, mdp.reward, start.values)
    rest = replace(mdp, reward=lead + noise + mdp.reward_error * (mdp.reward != 0), reward_error=0.0)
    with suppress(NoAnswerError):
        for step in policy_iteration(SparseOperator(rest, 1.0), start.policy):  # noqa: B007
            pass
        assert step.policy is not None
        return start.values + (step.values + stopping_bound(rest, step.values, step.policy)[0]), step
    return np.full(mdp.n_states, inf), step


def shortfall(merged: Quotient, lead: Floats, pairs: Ints, tol: float) -> float:
    """The most that any policy can collect of the pairs' leads over the given policy, before it stops."""
    mdp, origin = merged.mdp, merged.origin
    chosen = np.zeros(len(lead) + 1, bool)
    chosen[pairs] = chosen[STOP] = True
    leads = replace(mdp, reward=np.where(origin == STOP, 0.0, lead[origin]), reward_error=0.0)
    nothing, own = np.zeros(mdp.n_states), first_per_state(mdp, chosen[origin])
    rough = stopping_bound(leads, nothing, own)[0]
    return (
        rough
        if rough <= tol / 2
        else min(rough, float(upper_values(leads, Iterate(Method.POLICY_ITERATION, nothing, own))[0].max(initial=0)))
    )
