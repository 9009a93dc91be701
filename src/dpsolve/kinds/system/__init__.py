"""kind: system. Turns formulas x' = f(x, u, w) into a finite model without listing more than it must.

formulas    the file as a graph of `terms`, by way of `names`, `domains`, `noise` and `autoregression`
events      continuous time, as one more noise variable
pairs       the states and the actions that they offer
expansion   what the noise does to some terms, worked out once for pairs that look alike (`grouping`)
rewards     expected payoffs, split over sums and independent factors
rows        next states, as a product of independent `factors`
estimate    the size of a large model, from a sample
stages      the stored model of each time step, or of some of its states
implicit    the model as one that need not be stored, which `elimination` factors
outcomes    single steps for explaining and simulating, and for naming where a mistake happens
off_grid    the true steps and the best actions between the points of the grid
reports     the means of the formulas in `report`
"""

import math
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
lazy from numpy.random import Generator

from dpsolve import arithmetic
from dpsolve.io.located import Node, Source, Text
from dpsolve.kinds.context import Context
from dpsolve.kinds.finite import Objective, StoredOutcomes
from dpsolve.kinds.payoffs import SIGNS, PerState, read_final, read_objective, refuse_unpaid_step, singles_out
from dpsolve.kinds.start import read_start
from dpsolve.kinds.states import StateFinder
from dpsolve.kinds.system.events import Events, clock_rate, read_events
from dpsolve.kinds.system.formulas import System
from dpsolve.kinds.system.implicit import ImplicitSystem
from dpsolve.kinds.system.names import restrict, span_of
from dpsolve.kinds.system.off_grid import OffGridSystem
from dpsolve.kinds.system.outcomes import Steps, column
from dpsolve.kinds.system.pairs import Pairs, offered
from dpsolve.kinds.system.reports import Reported
from dpsolve.kinds.system.spec import SystemSpec
from dpsolve.kinds.system.stages import Stages
from dpsolve.kinds.system.terms import Level, Term, formula
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.problem import Clock, Outcomes, Problem, Start
from dpsolve.model.spaces import Column, States
lazy from dpsolve.kinds.system.elimination.axes import Variables

MANY_STATES = 500_000
LISTED_DRAWS = 2000  # with more draws of the noise than this, outcomes are listed by next state instead


def build(spec: SystemSpec, context: Context) -> Problem:
    objective = _objective(spec, context)
    sign = SIGNS[objective]
    system = System(spec, context)
    states = _states(system)
    terminal = _holds(system.terminal, states) if system.terminal else np.zeros(len(states), bool)
    if system.events:
        states = _uniformised(states, terminal, system.events)
        system = states.system
    payoff = _step(spec.payoffs.step if spec.payoffs else None, states, terminal)
    reported = {name: system.names.number(node) for name, node in spec.report.items()}
    criterion, clock = context.criterion, None
    if events := system.events:
        events.refuse_next(payoff, (spec.payoffs or spec).written)
        for name, term in reported.items():
            events.refuse_next(term, name)
        payoff = events.payoff(payoff, objective, criterion.gamma)
        clock = Clock(arithmetic.decoded(events.clock_rate), arithmetic.decoded(criterion.gamma))
        criterion = criterion._replace(gamma=events.tick_discount(criterion.gamma))
    final = read_final(spec, context, states.states, terminal, partial(_final, states, terminal))
    start, finder = Start(), _StartFinder(states, context)
    if spec.start is not None:
        start = read_start(spec.start, finder, terminal, partial(_start_weights, states))
    stages = Stages(states, terminal, payoff, sign)
    model = ImplicitSystem(stages, payoff)
    is_factored = not arithmetic.is_exact() and model.is_better_factored(context.criterion)
    if not is_factored:
        stages.stage(0)
    queries = _Queries(model)
    off_grid = None
    if not (clock or arithmetic.is_exact()):
        written = spec.payoffs.final if spec.payoffs and final is not None else None
        final_formula = written if written is not None and _is_formula(written, system) else None
        off_grid = OffGridSystem(stages, start.start, finder.between_points, final_formula)
    return Problem(
        kind="system",
        objective=objective,
        criterion=criterion,
        states=states.states,
        actions=queries.actions,
        stage=model,
        prefers_factored=is_factored,
        outcomes=queries.outcomes,
        sample=None if queries.lists_draws else queries.sample,
        final=final,
        time_varying=stages.time_varying,
        start=start.start,
        start_distribution=start.start_distribution,
        reports={
            str(name): arithmetic.Using(arithmetic.table_in_force(), Reported(stages, term, name))
            for name, term in reported.items()
        },
        meeting=arithmetic.Using(arithmetic.table_in_force(), partial(_meeting, states)),
        clock=clock,
        true_dynamics=off_grid,
        marks={"terminal": np.flatnonzero(terminal)} if terminal.any() else {},
    )


def _objective(spec: SystemSpec, context: Context) -> Objective:
    """The word that the file uses for its payoffs, those of events included."""
    objective = spec.objective if spec.payoffs else None
    for event in read_events(spec).values():
        for word in ("cost", "reward"):
            if getattr(event, word) is not None and (objective := objective or word) != word:
                cause = f"this file speaks of '{objective}', so it cannot have a '{word}'"
                raise event.error(word, cause, "A cost is minus a reward.")
    return objective or read_objective(spec, context)


def _uniformised(states: Pairs, terminal: Bools, events: Events) -> Pairs:
    """The states of the same system, with a clock as fast as the highest total rate of any state and action."""
    spec, context = states.system.spec, states.system.context
    if context.criterion.horizon is not None:
        raise spec.error("events", "a system with 'events' cannot have a horizon", "Use 'gamma' or 'average: true'.")
    if context.criterion.gamma == 0:
        raise spec.error(
            "events", "in continuous time, gamma must be above 0", "It is the discount over a unit of time."
        )
    if context.criterion.gamma < 1 and arithmetic.is_exact():
        raise spec.error(
            "events", "in continuous time, a discount is not rational", "Leave out --exact, or use --average."
        )
    context.reads_criterion = True
    rates = offered(states[~terminal], states.system.require).everywhere(events.total_rate)
    rate = clock_rate(float(rates.max(initial=0)) or 1.0, context.criterion.gamma, spec)
    return replace(states, system=System(spec, context, rate))


def _states(system: System) -> Pairs:
    box = States(system.axes)
    states = Pairs(system, box, 0, np.arange(len(box), dtype=np.int32))
    if system.exclude is None or not (excluded := _holds(system.exclude, states)).any():
        return states
    if excluded.all():
        raise system.spec.error("exclude", "every state is excluded", "'exclude' names the states that do not exist.")
    cells = states.state[~excluded]
    return Pairs(system, replace(box, cells=cells), 0, np.arange(len(cells), dtype=np.int32))


def _holds(condition: Term, states: Pairs) -> Bools:
    """On many states, each part of the condition is evaluated only for the variables that it uses."""
    if len(states) > MANY_STATES and not arithmetic.is_exact():
        table = Variables(states.system, 0).tabulate(condition, [state.term for state in states.system.states])
        if table.dtype == bool:  # or else it has a fault somewhere, which is then looked for
            return table if states.states.cells is None else table[states.states.cells]
    return states.everywhere(condition)


def _is_formula(node: Node, system: System) -> bool:
    """Whether it uses variables, `let` or labels, and is not a number, table or mapping that params alone give."""
    params = system.context.scope.keys() - system.names.declared.keys() - system.names.labels.keys()
    return isinstance(node, Text) and not system.context.names(node) <= params


def _step(node: Node | None, states: Pairs, terminal: Bools) -> Term:
    system = states.system
    if node is None:
        return formula("0", span_of(system.spec.written))
    if _is_formula(node, system):
        term = system.names.number(node)
        if terminal.any() and all(used.level == Level.STATE for used in term.uses):
            payoffs = states.everywhere(term, np.zeros(len(states), bool))
            if singles_out(term, payoffs[~terminal]):
                refuse_unpaid_step(payoffs, ~terminal, terminal, False, node, states.states, "system")
        return term
    given = PerState(node, system.context, ())
    table = given.as_step(states.states, ~terminal, terminal, "system")
    if isinstance(node, Text) and isinstance(given.constant, float):
        return formula("x", span_of(node), x=given.constant)
    return formula("table[state]", span_of(node), table=table, state=system.state_number)


def _final(states: Pairs, terminal: Bools, node: Node) -> Floats:
    """A formula may use `let` and labels, and in it the time t is T."""
    system = states.system
    if not _is_formula(node, system):
        return PerState(node, system.context, ()).over(states.states, ~terminal)
    term = system.names.number(node)
    restrict([term], [Level.TIME, Level.STATE], node, "'final'")
    return replace(states, t=system.context.criterion.horizon or 0).everywhere(term, ~terminal).astype(float)


def _meeting(states: Pairs, condition: str, option: str) -> Bools:
    """The states that meet a condition which an option gives."""
    text = Text(condition).at(Source(option, condition), 0, 0)
    restrict([term := states.system.names.condition(text)], [Level.STATE], text, "this")
    if term.level != Level.STATE:
        raise text.error("this is neither a state nor a condition on the state", "Compare a variable, as in 'x == 3'.")
    return _holds(term, states)


def _start_weights(states: Pairs, node: Node) -> Floats | None:
    if not _is_formula(node, states.system):
        return None
    restrict([term := states.system.names.number(node)], [Level.STATE], node, "the start")
    return states.everywhere(term)


class _StartFinder(StateFinder):
    """Takes the nearest grid point of a continuous variable."""

    def __init__(self, states: Pairs, context: Context) -> None:
        super().__init__(states.states, context)
        self.variables, self.names = states.system.states, states.system.names
        self.between_points: dict[int, float] = {}  # by variable, the value that was written

    def _level(self, index: int, text: Text) -> int:
        state = self.variables[index]
        text = text if state.term.value.labelled else self.names.fixed(text)
        if state.matrix is not None:
            return int(abs(state.points - self.context.number(text, -1e300, 1e300)).argmin())
        if not state.continuous:
            return super()._level(index, text)
        value = state.confine(formula("x", span_of(text), x=self.context.number(text)), clip=False).value.data
        point, fraction, beyond, _ = state.locate(np.atleast_1d(value))
        if beyond.any() or fraction is None:
            raise text.error(f"{text.shown} is outside the domain of '{state.name}', {state}")
        self.between_points[index] = float(value)
        return int(point[0] + (fraction[0] > 0.5)) % len(state.levels)


class _Queries:
    """The `actions`, `outcomes` and `sample` of a system's problem."""

    def __init__(self, model: ImplicitSystem) -> None:
        self.model, self.stages, self.system = model, model.stages, model.system
        self.lists_draws = math.prod(self.system.sizes.get(w.name, 1) for w in self.system.noise) <= LISTED_DRAWS

    @cached_property
    def steps(self) -> Steps:
        return Steps(self.stages.whole, self.stages.payoff)

    def actions(self, t: int, states: Ints, codes: Ints) -> list[Column]:
        pairs, actions = self.stages.pairs(t, states, codes), self.system.actions
        if not actions:
            return [Column("action", np.array(["none"], object), codes)]
        labels = self.system.names.codes
        return [column(action.name, pairs.everywhere(action.value), action.continuous, labels) for action in actions]

    def sample(self, t: int, states: Ints, codes: Ints, generator: Generator) -> Outcomes:
        return self.steps.outcomes(self.stages.pairs(t, states, codes), generator)

    def outcomes(self, t: int, states: Ints, codes: Ints) -> Outcomes:
        """One for each draw of the noise; or else for each next state, all with the pair's expected payoff."""
        if self.lists_draws:
            return self.steps.outcomes(self.stages.pairs(t, states, codes))
        listed, place = np.unique(states, return_inverse=True)
        mdp = self.model.part(t, listed.astype(np.int32), codes if np.array_equal(listed, states) else None)
        return StoredOutcomes(mdp, self.stages.sign, len(self.stages.terminal))(t, place, codes)
