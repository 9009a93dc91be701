"""kind: mdp. The transitions are written `inline` or as a `matrix`, or come from a source.

A source is a `table`, an `archive` of arrays or `gymnasium`.
"""

from dataclasses import dataclass, replace

import numpy as np

from dpsolve import arithmetic
from dpsolve.errors import InputError, warn
from dpsolve.io.located import Items, Text
from dpsolve.io.spec import expect
from dpsolve.kinds.context import Context, path_in
from dpsolve.kinds.finite import Dynamics, assemble
from dpsolve.kinds.mdp.spec import MDPSpec, SourceSpec
from dpsolve.kinds.mdp.transitions import Model
from dpsolve.kinds.params import join_params
from dpsolve.kinds.payoffs import PerState, checked_final, read_objective
from dpsolve.kinds.start import read_start
from dpsolve.kinds.states import StateFinder
from dpsolve.model.arrays import EPS, Floats, Ints
from dpsolve.model.problem import Clock, Outcomes, Problem
from dpsolve.model.spaces import States
lazy from dpsolve.kinds.mdp.action_payoffs import read_action_payoffs
lazy from dpsolve.kinds.mdp.archive import read_model
lazy from dpsolve.kinds.mdp.gymnasium import read_named
lazy from dpsolve.kinds.mdp.inline import read_transitions
lazy from dpsolve.kinds.mdp.matrix import read_matrices
lazy from dpsolve.kinds.mdp.table import read_table

ARCHIVES = (".npz", ".mat")
_KEYS = {"table": ("columns", "ignore"), "archive": ("layout",), "Gymnasium environment": ("options",)}


def build(spec: MDPSpec, context: Context) -> Problem:
    model = _read(spec, context)
    dynamics = model.dynamics
    states, terminal = dynamics.states, dynamics.counts == 0
    if spec.source is not None:
        join_params(spec, context, states.axes)
    if model.unread_payoffs and not spec.payoffs:
        raise model.unread_payoffs
    objective = read_objective(spec, context) if spec.payoffs or not model.objective else model.objective
    if model.objective not in (None, objective):
        cause = f"the transitions speak of '{model.objective}', so the file cannot have a '{objective}'"
        raise spec.error(objective, cause, "A cost is minus a reward.")
    step = _step_payoffs(spec, dynamics, context)
    if step is not None:
        dynamics = dynamics._replace(outcomes=_WithStep(dynamics, step), mdp=None)
    pays_steps = step is not None and bool(step[~terminal].any())
    final = model.final
    if final is not None:
        final = checked_final(final, terminal, objective, spec.written.key("source"), states, "mdp")
    start = model.start if spec.start is None else read_start(spec.start, StateFinder(states, context), terminal)
    drawn = {"drawing": model.drawing, "marks": model.marks or {}}
    problem = assemble(spec, context, dynamics, objective, final=final, **start._asdict(), **drawn)
    if model.unread_payoffs and not pays_steps and (problem.final is None or not problem.final.any()):
        raise model.unread_payoffs
    for note in model.notes:
        warn(*note)
    if model.clock_rate is None:
        return problem
    if problem.criterion.gamma < 1 or problem.criterion.horizon is not None:
        cause = "this model is in continuous time, and was exported with no discount and no horizon"
        raise InputError(cause, "Export it again, with the --gamma that you want.")
    context.reads_criterion = True
    return replace(problem, clock=Clock(arithmetic.decoded(model.clock_rate), arithmetic.decoded(1.0)))


def _step_payoffs(spec: MDPSpec, dynamics: Dynamics, context: Context) -> Floats | None:
    """The file's `step` and `action` payoffs: a column by state, or a table by state and action code."""
    if (block := spec.cost or spec.reward) is None:
        return None
    states, terminal = dynamics.states, dynamics.counts == 0
    step, by_action = block.step, block.action
    if isinstance(by_action, Text) and len(block.written) == 1 and "action" in states.axes[0].levels.tolist():
        step, by_action = block.written, None  # the payoff of a state that is called 'action'
    parts = [] if by_action is None else [read_action_payoffs(by_action, dynamics, context)]
    if step is not None:
        parts.append(PerState(step, context, ["state"]).as_step(states, ~terminal, terminal, "mdp")[:, None])
    return arithmetic.encoded(sum(map(arithmetic.decoded, parts))) if parts else None


def _read(spec: MDPSpec, context: Context) -> Model:
    listed = spec.terminal if isinstance(spec.terminal, Items) else [spec.terminal] if spec.terminal else []
    terminal = [expect(name, Text) for name in listed]

    def find_terminal(states: States) -> Ints:
        return np.array(list(map(StateFinder(states, context).state, terminal)), int)

    if spec.matrix is not None:
        for key in {"transitions", "source"}.intersection(key for key, value in spec if value is not None):
            raise spec.error("matrix", f"'matrix' takes the place of '{key}'", "Keep one of the two.")
        return read_matrices(spec, spec.matrix, context, find_terminal)
    if spec.states is not None:
        raise spec.error("states", "'states' goes with 'matrix'", "Leave it out: transitions name their own states.")
    if spec.source is None:
        return read_transitions(spec, terminal, context)
    if spec.transitions is not None:
        raise spec.error("source", "'source' takes the place of 'transitions'", "Keep one of the two.")
    source = SourceSpec.read(spec.source)
    if (source.file is None) == (source.gymnasium is None):
        raise spec.source.error("a source is either {file: path} or {gymnasium: name}")

    if source.file is None:
        _check_keys(source, "Gymnasium environment")
        return read_named(source, context, find_terminal)
    if source.file.lower().endswith(ARCHIVES):
        _check_keys(source, "archive")
        return read_model(path_in(spec.source), source.file.place, source.layout, find_terminal)
    _check_keys(source, "table")
    return read_table(path_in(spec.source), source, terminal, find_terminal)


def _check_keys(source: SourceSpec, form: str) -> None:
    for other, keys in _KEYS.items():
        for key in keys:
            if other != form and getattr(source, key):
                raise source.error(key, f"'{key}' is for another kind of source: {other}s have it, and {form}s do not")


@dataclass(frozen=True, eq=False)
class _WithStep:
    """Outcomes whose payoffs include that of the state being left, and of the action."""

    dynamics: Dynamics
    step: Floats

    def __call__(self, t: int, states: Ints, actions: Ints) -> Outcomes:
        rows = self.dynamics.outcomes(t, states, actions)
        own = arithmetic.decoded(self.step[states, actions if self.step.shape[1] > 1 else 0])[rows.origin]
        with np.errstate(invalid="ignore", over="ignore"):  # `lower` refuses what is not finite
            total = own + rows.payoff
        if arithmetic.is_exact():
            return rows._replace(payoff=total)
        return rows._replace(payoff=np.where(abs(total) < 2 * EPS * abs(own), 0.0, total))  # 0.1 + 0.2 - 0.3 is 0
