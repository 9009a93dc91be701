"""Which operator applies a model that is not stored."""

from dpsolve.model.factored import Derived, Implicit, Tables
from dpsolve.operators.branch_and_bound import BranchAndBoundOperator
from dpsolve.operators.communicator import ONE_PROCESS
from dpsolve.operators.factored import FactoredOperator
from dpsolve.operators.implicit import OnTheFlyOperator
from dpsolve.operators.induced import InducedOperator
lazy from dpsolve.operators.distributed import world


def operator_for(model: Implicit, t: int, gamma: float, distributed: bool = False) -> OnTheFlyOperator:
    if isinstance(model, Derived):
        whole = operator_for(model.whole, t + model.start, gamma, distributed)
        return InducedOperator(model, t, whole, model.policy(t)) if model.policy else whole
    communicator = world() if distributed else ONE_PROCESS
    with communicator.together():
        form = model.factored(t)
    if communicator.largest(form is None) or form is None:  # one rank may have less memory than the others
        return OnTheFlyOperator(model, t, gamma, communicator)
    return (FactoredOperator if isinstance(form.reward, Tables) else BranchAndBoundOperator)(
        model, t, gamma, form, communicator
    )
