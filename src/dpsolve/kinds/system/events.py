"""Continuous time by uniformisation (Puterman, "Markov Decision Processes", section 11.5).

A clock ticks at a constant rate that no state's total rate exceeds. At each tick one event happens, with probability
its rate over the clock's, or else none does. With beta = -log(gamma), one tick is discounted by rate / (rate + beta)
and lasts 1 / (rate + beta) units of discounted time. The discrete model then has the values of the continuous one.
"""

from collections.abc import Callable, Mapping
from decimal import ROUND_UP, Decimal
from functools import reduce

from dpsolve.errors import did_you_mean
from dpsolve.io.located import Node, Text
from dpsolve.kinds.system.domains import listed
from dpsolve.kinds.system.names import Names, restrict, span_of
from dpsolve.kinds.system.noise import Distribution, Noise, checked
from dpsolve.kinds.system.spec import EventSpec, SystemSpec
from dpsolve.kinds.system.terms import Level, Term, constant, formula, operation
from dpsolve.model.arrays import EPS

NO_EVENT = "none"
_DECIMALS = 15  # of a discount that a double stands for exactly
_NEAR_1 = 0.999
_INSTEAD = {
    "next": "Write each change under the 'next' of the event that makes it.",
    "end": "Let an event lead to a state that is 'terminal'.",
}


def read_events(spec: SystemSpec) -> dict[Text, EventSpec]:
    """The file's events, which are refused beside anything that happens once a step."""
    events = {name: EventSpec.read(node) for name, node in spec.events.items()}
    for key, hint in _INSTEAD.items():
        if events and getattr(spec, key):
            raise spec.error(key, f"a system with 'events' has no steps, and so no '{key}'", hint)
    for event in events.values():
        for name in event.next:
            if name not in spec.states:
                raise name.error(f"{name.shown} is not a state variable", did_you_mean(name, spec.states))
    return events


def clock_rate(highest: float, gamma: float, spec: SystemSpec) -> float:
    """The highest total rate; or a hair more, where the solvers would misjudge the rounding of a tick's discount.

    They take a short decimal as exact, and allow any other discount half a last digit, which is too much near 1.
    """
    if gamma == 1:
        return highest
    discount, beta = _tick_discount(highest, gamma), _discount_rate(gamma)
    is_short = round(float(discount), _DECIMALS) == float(discount)
    if discount == round(discount, _DECIMALS) or (discount < _NEAR_1 and not is_short):
        return highest
    if (discount := discount.quantize(Decimal(10) ** -_DECIMALS, ROUND_UP)) == 1:
        cause = f"gamma is too near 1 for a total rate as high as {highest:g}"
        raise spec.error("events", cause, "Use 'average: true', or a gamma further from 1.")
    return float(beta * discount / (1 - discount))


def _tick_discount(rate: float, gamma: float) -> Decimal:
    """A short decimal, if only the rounding of the rate parts it from one."""
    discount = Decimal(rate) / (Decimal(rate) + _discount_rate(gamma))
    short = round(discount, _DECIMALS)
    return short if abs(discount - short) <= Decimal(EPS) * (1 - discount) else discount


def _discount_rate(gamma: float) -> Decimal:
    return -Decimal(repr(float(gamma))).ln()


class Events:
    """The events of a system, as the noise that says which of them happens at a tick."""

    def __init__(self, events: Mapping[Text, EventSpec], names: Names, node: Node, clock_rate: float) -> None:
        self.events, self.names, self.span, self.clock_rate = list(events.values()), names, span_of(node), clock_rate
        rates = [self._rate(event.rate) for event in self.events]
        self.total_rate = reduce(lambda a, b: formula("a + b", self.span, a=a, b=b), rates)
        idle = formula("max(clock - total, 0)", self.span, clock=clock_rate, total=self.total_rate)
        weights = operation("list", [*rates, idle], self.span)
        labels = [constant(names.codes.constant(str(name)), self.span) for name in (*events, NO_EVENT)]
        which = listed(operation("list", labels, self.span), self.span)
        self.noise = Noise(
            Text("event").beside(node), Distribution(which, [formula("x / sum(x)", self.span, x=weights)]), names
        )

    def _rate(self, node: Node) -> Term:
        rate = formula("x + 0", span_of(node), x=self.names.number(node))
        restrict([rate], (Level.STATE, Level.ACTION), node, "a rate")
        return checked(rate, "0 <= x < inf", rate, node, "must be a finite rate of 0 or more")

    def chosen(self, otherwise: Term, own: Callable[[EventSpec], Term | None]) -> Term:
        """What the event that happens makes of something."""
        for place, event in enumerate(self.events):
            if (term := own(event)) is not None:
                rule = f"term if digit == {place} else otherwise"
                otherwise = formula(rule, term.span, term=term, digit=self.noise.digit, otherwise=otherwise)
        return otherwise

    def refuse_next(self, term: Term, node: Node) -> None:
        """Something that is measured over time cannot depend on what a tick of the clock does."""
        if self.noise.digit in term.uses:
            hint = "Write a lump payoff under its event, and count an event by its rate."
            raise node.error("this is per unit of time, so it cannot use the next state", hint)

    def payoff(self, per_time: Term, objective: str, gamma: float) -> Term:
        """The payoff of one tick: what flows until the next, and the lump of the event that then happens."""

        def lump(event: EventSpec) -> Term | None:
            node = getattr(event, objective)
            return None if node is None else self.names.number(node)

        lumps = self.chosen(formula("0", self.span), lump)
        parts: dict[str, Term | float] = {"flow": per_time, "lumps": lumps, "rate": self.clock_rate}
        return formula("(flow + rate * lumps) / both", per_time.span, both=self._with_discount(gamma), **parts)

    def tick_discount(self, gamma: float) -> float:
        return gamma if gamma == 1 else float(_tick_discount(self.clock_rate, gamma))

    def _with_discount(self, gamma: float) -> float:
        return self.clock_rate if gamma == 1 else self.clock_rate + float(_discount_rate(gamma))
