"""Which operator applies a model that is not stored."""

from dpsolve.model.factored import Implicit, Tables
from dpsolve.operators.factored import FactoredOperator
from dpsolve.operators.implicit import OnTheFlyOperator
from dpsolve.operators.searching import SearchingOperator
from dpsolve.operators.team import ALONE


def operator_for(model: Implicit, t: int, gamma: float, distributed: bool = False) -> OnTheFlyOperator:
    team = ALONE
    if (form := model.factored(t)) is None:
        return OnTheFlyOperator(model, t, gamma, team)
    return (FactoredOperator if isinstance(form.reward, Tables) else SearchingOperator)(model, t, gamma, form, team)
