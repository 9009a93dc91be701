"""Which operator applies a model that is not stored."""

from dpsolve.model.factored import Derived, Implicit, Tables
from dpsolve.operators.factored import FactoredOperator
from dpsolve.operators.following import FollowingOperator
from dpsolve.operators.implicit import OnTheFlyOperator
from dpsolve.operators.searching import SearchingOperator
from dpsolve.operators.team import ALONE
lazy from dpsolve.operators.distributed import world


def operator_for(model: Implicit, t: int, gamma: float, distributed: bool = False) -> OnTheFlyOperator:
    if isinstance(model, Derived):
        whole = operator_for(model.whole, t + model.start, gamma, distributed)
        return FollowingOperator(model, t, whole, model.policy(t)) if model.policy else whole
    team = world() if distributed else ALONE
    with team.together():
        form = model.factored(t)
    if team.largest(form is None) or form is None:  # one member may have less memory than the others
        return OnTheFlyOperator(model, t, gamma, team)
    return (FactoredOperator if isinstance(form.reward, Tables) else SearchingOperator)(model, t, gamma, form, team)
