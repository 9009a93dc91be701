"""kind: mdp"""

import dataclasses

import numpy as np

from dpsolve.io.located import Items, Text
from dpsolve.io.spec import expect
from dpsolve.kinds.context import Context
from dpsolve.kinds.finite import Dynamics, assemble, per_state_payoffs
from dpsolve.kinds.mdp.spec import MDPSpec, SourceSpec
from dpsolve.kinds.mdp.transitions import Model
from dpsolve.kinds.states import StateFinder
from dpsolve.model.arrays import EPS, Floats, Ints
from dpsolve.model.problem import Outcomes, Problem


def build(spec: MDPSpec, context: Context) -> Problem:
    listed = (
        [] if spec.terminal in (None, "") else spec.terminal if isinstance(spec.terminal, Items) else [spec.terminal]
    )
    terminal = [expect(name, Text) for name in listed]
    model = _read(spec, terminal, context)
    objective = spec.objective if spec.payoffs or not model.objective else model.objective
    if model.objective not in (None, objective):
        cause = f"the transitions speak of '{model.objective}', so the file cannot have a '{objective}'"
        raise spec.error(objective, cause, "A cost is minus a reward.")
    dynamics = model.dynamics
    finder = StateFinder(dynamics.states, context)
    if spec.source is not None and terminal:
        dynamics = _ending_at([finder.state(name) for name in terminal], dynamics)
    payoffs = per_state_payoffs(spec, context, ["state"])
    if "step" in payoffs:
        dynamics = _paying(payoffs["step"].over(dynamics.states, dynamics.counts > 0), dynamics)
    start = model.start if spec.start is None else finder.state(spec.start)
    problem = assemble(spec, context, dynamics, objective, payoffs.get("final"), start=start)
    if problem.final is None and model.final is not None:
        return dataclasses.replace(problem, final=np.where(dynamics.counts > 0, model.final, 0.0))
    return problem


def _read(spec: MDPSpec, terminal: list[Text], context: Context) -> Model:
    if spec.source is None:
        if spec.transitions is None:
            raise spec.error("kind", "'transitions' is missing", "Add 'transitions', or a 'source' to read them from.")
        from dpsolve.kinds.mdp.inline import read_transitions

        return read_transitions(spec.transitions, terminal, context)
    if spec.transitions is not None:
        raise spec.error("source", "'source' takes the place of 'transitions'", "Keep one of the two.")
    source = SourceSpec.read(spec.source)
    if (source.file is None) == (source.gymnasium is None):
        raise spec.source.error("a source is either {file: path} or {gymnasium: name}")
    is_npz = source.file is not None and source.file.lower().endswith(".npz")
    if source.layout and not is_npz:
        raise source.error("layout", "only a .npz file has a 'layout'")
    if source.file is None:
        from dpsolve.kinds.mdp.gymnasium import read_named

        return read_named(source, context)
    if source.options:
        raise source.error("options", "'options' are for a Gymnasium environment")
    path = context.path(spec.source)
    if is_npz:
        from dpsolve.kinds.mdp.npz import read_arrays

        return read_arrays(path, source.file.place, source.layout)
    from dpsolve.kinds.mdp.csv import read_table

    return read_table(path, source.file.place, terminal)


def _ending_at(terminal: list[int], dynamics: Dynamics) -> Dynamics:
    """Whatever actions the source gives these states are dropped."""
    acting = np.ones(len(dynamics.counts), bool)
    acting[terminal] = False
    action = dynamics.action[np.repeat(acting, dynamics.counts)]
    return dynamics._replace(counts=dynamics.counts * acting, action=action, mdp=None)


def _paying(step: Floats, dynamics: Dynamics) -> Dynamics:
    def outcomes(states: Ints, actions: Ints) -> Outcomes:
        rows = dynamics.outcomes(states, actions)
        own = step[states[rows.origin]]
        with np.errstate(invalid="ignore", over="ignore"):  # the lowering refuses what is not finite
            total = own + rows.payoff
        return rows._replace(payoff=np.where(abs(total) < 2 * EPS * abs(own), 0.0, total))  # 0.1 + 0.2 - 0.3 is 0

    return dynamics._replace(outcomes=outcomes, mdp=None)
