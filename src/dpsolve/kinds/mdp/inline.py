"""The `transitions` of an mdp file."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dpsolve import arithmetic
from dpsolve.errors import InputError, nearest
from dpsolve.io.located import Fields, Items, Label, Node, Text, distinct_labels, name_key, refuse
from dpsolve.io.spec import expect
from dpsolve.kinds.context import Context
from dpsolve.kinds.mdp.spec import ActionSpec, MDPSpec, OutcomeSpec, PayoffSpec
from dpsolve.kinds.mdp.transitions import Model, Transitions, listed_dynamics
from dpsolve.kinds.params import join_params
from dpsolve.model.spaces import Axis


class _Names:
    """Numbers names as they are first met. 1, 1.0 and "1" are one name."""

    def __init__(self) -> None:
        self.written: list[Text] = []
        self._codes: dict[Label, int] = {}

    def find(self, name: Text) -> int | None:
        code = self._codes.get(name)
        return self._codes.get(name_key(name)) if code is None else code

    def add(self, name: Text) -> int:
        code = self.find(name)
        if code is None:
            if not name.strip():
                raise name.error("a name is missing here")
            name.check_decoded()
            code = self._codes[name_key(name)] = len(self.written)
            self.written.append(name)
        self._codes[name] = code
        return code

    @property
    def levels(self) -> NDArray[Any]:
        return np.array(distinct_labels(self.written), object)


def read_transitions(spec: MDPSpec, terminal: list[Text], context: Context) -> Model:
    if spec.transitions is None:
        raise spec.error(
            "kind", "'transitions' is missing", "Add 'transitions' or 'matrix', or a 'source' to read them from."
        )
    reader = _Reader(context)
    written = expect(spec.transitions, Fields)
    if not written:
        raise written.error("there are no states", "List each state with the actions that it offers.")
    for index, name in enumerate(written):
        if reader.states.add(name) != index:
            raise name.error(f"state {name.shown} is given twice", "Keep one of the two.")
    ends = {reader.states.add(name) for name in terminal}
    states = reader.states.levels
    join_params(spec, context, [Axis("state", states)])
    refuse(reader.mistakes(written, ends))
    kinds = (np.int32, np.int32, np.int32, float, float)
    transitions = Transitions(*(np.array(reader.items[index::5], kind) for index, kind in enumerate(kinds)))
    dynamics = listed_dynamics(transitions, states, reader.actions.levels, lambda item: reader.targets[item].place)
    return Model(dynamics, reader.objective)  # type: ignore[arg-type]


class _Reader:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.states, self.actions = _Names(), _Names()
        self.items: list[float] = []  # those of the transitions, five by five
        self.targets: list[Node] = []  # for each outcome, the `to` that it is part of
        self.objective: str | None = None

    def mistakes(self, written: Fields, ends: set[int]) -> Iterator[InputError]:
        """Read every state, yielding what is wrong with any."""
        for state, (name, actions) in enumerate(written.items()):
            try:
                self.state(state, name, expect(actions, Fields), state in ends)
            except InputError as mistake:
                yield mistake

    def state(self, state: int, name: Text, actions: Fields, terminal: bool) -> None:
        if terminal and actions:
            raise name.error(
                f"state {name.shown} is terminal, so it has no actions", "Remove them, or take it off 'terminal'."
            )
        if not terminal and not actions:
            raise name.error(
                f"state {name.shown} offers no action", "Give it one. If the run ends there, list it under 'terminal'."
            )
        offered = set()
        for label, node in actions.items():
            action = self.actions.add(label)
            if action in offered:
                raise label.error(f"action {label.shown} is given twice", "Keep one of the two.")
            offered.add(action)
            if label in ("to", "cost", "reward") and not (isinstance(node, Fields) and "to" in node):
                hint = "Write 'state: {action: {to: ...}}'. Payoffs by state go in the file's own 'cost' or 'reward'."
                raise label.error(f"an action's name is expected here, not '{label}'", hint)
            spec = ActionSpec.read(node)
            payoff = self.payoff(spec)
            for target, probability, extra in self.outcomes(spec.to):
                total = arithmetic.encoded(arithmetic.decoded(payoff) + arithmetic.decoded(extra)) if extra else payoff
                self.items += state, action, self.target(target), probability, total
                self.targets.append(spec.to)

    def outcomes(self, to: Node) -> list[tuple[Text, float, float]]:
        if isinstance(to, Text) and self.states.find(to) is None and to in self.context.params:
            to = self.context.expanded(to)
        if isinstance(to, Text):
            return [(to, 1.0, 0.0)]
        if not to:
            raise to.error("'to' names no state")
        if isinstance(to, Fields):
            if "state" in to and self.states.find(to.key("state")) is None:
                return self.outcomes(Items([to]).beside(to))
            return [(target, self.context.number(probability), 0.0) for target, probability in to.items()]
        specs = map(OutcomeSpec.read, to)
        return [
            (spec.state, 1.0 if spec.p is None else self.context.number(spec.p), self.payoff(spec)) for spec in specs
        ]

    def target(self, name: Text) -> int:
        state = self.states.find(name)
        if state is None:
            hint = f"{nearest(name, self.states.written)} If the run ends there, list it under 'terminal'."
            raise name.error(f"state {name.shown} is only ever a target", hint.strip())
        return state

    def payoff(self, spec: PayoffSpec) -> float:
        for word, other, node in (("cost", "reward", spec.cost), ("reward", "cost", spec.reward)):
            if node is not None and self.objective == other:
                raise spec.error(
                    word, f"this file speaks of '{other}', so it cannot have a '{word}'", "A cost is minus a reward."
                )
            self.objective = self.objective if node is None else word
        node = spec.reward if spec.cost is None else spec.cost
        return 0.0 if node is None else self.context.number(node)
