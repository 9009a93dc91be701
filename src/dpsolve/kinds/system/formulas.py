"""Reads a system's file into terms, and checks all that can be checked without visiting a state."""

import math
from functools import partial
from typing import NamedTuple

from dpsolve import limits
from dpsolve.errors import InputError, Place, did_you_mean
from dpsolve.expr.values import Value
from dpsolve.io.located import Items, Node, Text
from dpsolve.kinds.context import Context
from dpsolve.kinds.params import join_params
from dpsolve.kinds.system.autoregression import Process, is_autoregression, read_autoregression
from dpsolve.kinds.system.domains import Domain, StateVariable, distinct, fixed_points, listed, read_domain
from dpsolve.kinds.system.events import Events, read_events
from dpsolve.kinds.system.names import Names, restrict, span_of
from dpsolve.kinds.system.noise import Distribution, Noise, listed_values, read_distribution
from dpsolve.kinds.system.spec import SystemSpec
from dpsolve.kinds.system.terms import Level, Term, constant, formula, variable
from dpsolve.model.arrays import Floats

_EVENT = "the event"  # a name that no formula can use
BEFORE_NOISE = (Level.TIME, Level.STATE, Level.ACTION)


class Action(NamedTuple):
    name: Text
    digit: Term  # the position of its value among those that the state offers
    size: Term
    value: Term
    continuous: bool


class System:
    """The variables of a system, and the terms of its next state and its conditions."""

    def __init__(self, spec: SystemSpec, context: Context, clock_rate: float = 1.0) -> None:
        """`clock_rate` is that of uniformisation, for a system with events."""
        self.spec, self.context = spec, context
        self.sizes: dict[Text, float] = {}  # the most values that each variable has been seen to take
        self.names = names = _names(spec, context)
        span = span_of(spec.written)
        self.time, self.state_number = variable("t", Level.TIME, span), variable("state", Level.STATE, span)
        if context.criterion.horizon is not None and "t" not in {*names.declared, *context.params}:
            names.terms["t"] = self.time
        self.states = self._states()
        self.axes = tuple(state.axis for state in self.states)
        join_params(spec, context, self.axes)
        names.forget_params(kept={"t", *spec.states} - spec.let.keys())
        self.actions: list[Action] = []
        self.noise: list[Noise] = []
        self._conditions: list[Term] = []
        self.events: Events | None = None
        self._define_the_rest(clock_rate)
        self.next = [names.terms[f"next.{state.name}"] for state in self.states]
        self.exclude = self._condition("exclude", Level.STATE)
        self.terminal = self._condition("terminal", Level.STATE)
        self.end = self._condition("end", *BEFORE_NOISE, Level.NOISE)
        self.ends_on_arrival = spec.end is not None and any(
            name.startswith("next.") for name in context.names(spec.end)
        )
        self.require = self._condition("require", *BEFORE_NOISE)
        for condition in self._conditions:
            self.require = formula("a and b", span, a=condition, b=self.require) if self.require else condition

    def check_size(self, states: int, pairs: float, entries: float) -> None:
        """A system's pairs take half as much memory again as other kinds' while they are built."""
        limits.check_model_size(states, int(1.5 * pairs), int(entries), *self._what_to_shrink(entries / max(pairs, 1)))

    def check_work(self, count: float, limit: int, what: str) -> None:
        if count > limit:
            place, hint = self._what_to_shrink()
            cause = f"the model is too large: about {count:.2g} {what}, and the limit is {limit:.2g}"
            raise InputError(cause, hint, place)

    def _what_to_shrink(self, row_length: float = math.inf) -> tuple[Place, str]:
        """The largest factor of the size. A noise variable counts only for as many next states as it leads to, and
        state variables of one size count together, since one param usually sets them all."""
        sizes, states = self.sizes, self.spec.states
        alike = {
            name: [n for n in sizes if n in states and sizes[n] == sizes[name]] for name in sizes if name in states
        }

        def factor(name: Text) -> float:
            if name in self.spec.noise:
                return min(sizes[name], row_length)
            return math.prod(sizes[each] for each in alike.get(name, [name]))

        first, *rest = sorted(sizes, key=factor, reverse=True)
        named = alike.get(first, [first])
        takes = "which takes {:,.0f} values" if len(named) == 1 else "which take {:,.0f} values each"
        hint = f"Shrink {', '.join(f"'{name}'" for name in named)}, {takes.format(sizes[first])}"
        others = ", ".join([f"'{name}' {sizes[name]:,.0f}" for name in rest if name not in named][:3])
        return first.place, f"{hint} ({others})." if others else f"{hint}."

    def note_size(self, name: Text, size: float) -> None:
        self.sizes[name] = max(float(size), self.sizes.get(name, 0))

    def _states(self) -> list[StateVariable]:
        written = self.spec.states.items()
        processes = {name: read_autoregression(node, self.names) for name, node in written if is_autoregression(node)}
        domains = {name: self._domain(node, processes.get(name)) for name, node in written}
        for name, domain in domains.items():
            restrict(domain.terms, (), self.spec.states[name], "the domain of a state")
            distinct(domain, self.names.codes, strict=True)
            self.note_size(name, size := float(self.names.without_faults(domain.size).value.data))
            if size == math.inf:
                raise domain.span.error(f"'{name}' has infinitely many values", "End it where it is seldom reached.")
        count = math.prod(max(int(size), 1) for size in self.sizes.values())
        self.check_size(count, count, count)
        return [self._state(name, domain, processes.get(name)) for name, domain in domains.items()]

    def _domain(self, node: Node, process: Process | None) -> Domain:
        span = span_of(node)
        return listed(formula("x", span, x=process.points), span) if process else read_domain(node, self.names)

    def _state(self, name: Text, domain: Domain, process: Process | None) -> StateVariable:
        points = fixed_points(name, domain)
        step = None if "items" in domain.parts else 1.0
        if step and domain.continuous:
            step = (points[-1] - points[0]) / (len(points) - 1)
        term = self.names.terms[name] = variable(name, Level.STATE, domain.span, points)
        matrix = process.matrix if process else None
        return StateVariable(name, term, points, domain.continuous, domain.wrap, step, self.names.codes, matrix)

    def _define_the_rest(self, clock_rate: float) -> None:
        spec, names = self.spec, self.names
        for name in spec.next:
            if name not in spec.states:
                raise name.error(f"{name.shown} is not a state variable", did_you_mean(name, spec.states))
        rest = {name: partial(self._action, name, node) for name, node in spec.actions.items()}
        rest |= {name: partial(self._noise, name, node) for name, node in spec.noise.items()}
        if spec.events:
            rest[Text(_EVENT).beside(spec.written.key("events"))] = partial(self._events, clock_rate)
        rest |= {name: partial(names.link, text) for name, text in spec.let.items()}
        rest |= {Text(f"next.{v.name}").beside(v.name): partial(self._next, v) for v in self.states}
        names.definitions |= {str(name): define for name, define in rest.items()}
        for name in rest:
            names.term(name, span_of(name))

    def _action(self, name: Text, node: Node) -> Term:
        domain = read_domain(node, self.names)
        restrict(domain.terms, BEFORE_NOISE, node, "the domain of an action")
        _check_order(name, list(self.spec.actions), [action.name for action in self.actions], "action")
        # [-a, 0, a] is no mistake where a is 0, but the same text twice is.
        domain = distinct(domain, self.names.codes, strict=isinstance(node, Items) and len(set(node)) < len(node))
        digit = variable(name, Level.ACTION, domain.span)
        value = domain.at(digit)
        if (items := domain.parts.get("items")) and items.op == "list":
            for place, item in enumerate(items.args):  # [0, x] offers 0 once where x is 0
                rule = f"digit <= {place} or value != item"
                self._conditions.append(formula(rule, domain.span, digit=digit, value=value, item=item))
        self.actions.append(Action(name, digit, self.names.without_faults(domain.size), value, domain.continuous))
        return value

    def _noise(self, name: Text, node: Node) -> Term:
        noise = Noise(name, read_distribution(name, node, self.names), self.names)
        written = list(self.spec.noise)
        _check_order(name, written, [other.name for other in self.noise if other.name in written], "noise")
        self.noise.append(noise)
        return noise.value

    def _events(self, clock_rate: float) -> Term:
        self.events = Events(read_events(self.spec), self.names, self.spec.written.key("events"), clock_rate)
        self.noise.append(self.events.noise)
        return self.events.noise.value

    def _next(self, state: StateVariable) -> Term:
        def target(changes: dict[Text, Text]) -> Term | None:
            if state.name not in changes:
                return None
            value = self.names.value(changes[state.name], as_number=not state.term.value.labelled)
            return state.confine(value, self.spec.outside == "clip")

        if state.matrix is not None:
            return self._next_of_process(state, state.matrix)
        if self.spec.events:
            self.names.term(_EVENT, span_of(state.name))
        if self.events:
            return self.events.chosen(state.term, lambda event: target(event.next))
        return target(self.spec.next) or state.term

    def _next_of_process(self, state: StateVariable, matrix: Floats) -> Term:
        if self.spec.events:
            raise state.name.error("an 'ar1' state moves once a step, and a system with 'events' has no steps")
        if state.name in self.spec.next:
            cause = f"'{state.name}' is an 'ar1' state, which moves by itself"
            raise self.spec.next[state.name].error(cause, "Take it out of 'next'.")
        span = state.term.span
        row = formula("P[z]", span, P=constant(Value(matrix, (state.points, None)), span), z=state.term)
        levels = listed(formula("x", span, x=state.points), span)._replace(continuous=True)
        self.noise.append(Noise(Text(f"next.{state.name}").beside(state.name), Distribution(levels, [row]), self.names))
        return self.noise[-1].value

    def next_written(self, name: Text, event: float | None) -> Node:
        """Where the file gives a variable's next value: under `next`, or under the event with this label."""
        if event is None:
            return self.spec.next[name]
        events = {self.names.codes.code(str(label)): each for label, each in read_events(self.spec).items()}
        return events[event].next[name]

    def _condition(self, key: str, *allowed: Level) -> Term | None:
        if (text := getattr(self.spec, key)) is None:
            return None
        term = self.names.condition(text)
        restrict([term], allowed, text, f"'{key}'")
        return term


def _names(spec: SystemSpec, context: Context) -> Names:
    if not spec.states:
        raise spec.error("states", "a system needs a state variable", "Add one, as in 'stock: 0..10'.")
    for key, variables in (("states", spec.states), ("actions", spec.actions), ("noise", spec.noise)):
        if len(variables) > limits.VARIABLES:
            raise spec.error(key, f"'{key}' has {len(variables):,} variables, and the limit is {limits.VARIABLES}")
    if len(spec.events) > limits.EVENTS:
        raise spec.error("events", f"there are {len(spec.events):,} events, and the limit is {limits.EVENTS}")
    names = Names(context, [*spec.states, *spec.actions, *spec.noise, *spec.let])
    # A `let` of params alone may size a state, so these are defined from the start.
    names.definitions |= {name: partial(names.link, text) for name, text in spec.let.items()}
    for name, node in (spec.states | spec.actions).items():
        if isinstance(node, Items):
            names.note_labels(node, formulas=name in spec.actions, quotes_count=not name.style)  # JSON quotes all
    for node in spec.noise.values():
        names.note_labels(list(listed_values(node, context)), formulas=True)
    return names


def _check_order(name: Text, written: list[Text], defined: list[Text], what: str) -> None:
    if later := [other for other in defined if written.index(other) > written.index(name)]:
        raise name.error(f"'{name}' uses the {what} '{later[0]}', which is below it", f"Put '{later[0]}' first.")
