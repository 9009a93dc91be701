"""A finite problem: the model that solvers see, with all that maps it back to the user's words."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from dpsolve.arithmetic import FractionTable
from dpsolve.errors import InputError
from dpsolve.model.arrays import Bools, Floats, Ints
from dpsolve.model.criterion import Criterion
from dpsolve.model.display import Displayed
from dpsolve.model.factored import Implicit
from dpsolve.model.mdp import MDP, NO_ACTION
from dpsolve.model.off_grid import TrueDynamics
from dpsolve.model.options import Options
from dpsolve.model.spaces import DRAWABLE_STATES, ActionNames, Column, Drawing, Marks, States

ENDED = -1  # the next state of an outcome that stops the run


class Outcomes(NamedTuple):
    """What may follow some state-action pairs, one item per outcome of positive probability."""

    origin: Ints  # which of the pairs asked about; ascending
    probability: Floats
    next_state: Ints  # or ENDED
    payoff: Floats  # in the user's sign
    noise: tuple[Column, ...] = ()  # what happened, where the kind can name it
    arrival: Ints | None = None  # the next state that each outcome names, even if it stops the run; ENDED for none


# (t, states, action codes) -> the mean of a quantity over one step. With NO_ACTION the run is over, and a quantity
# that needs an action or the noise is 0.
Report = Callable[[int, Ints, Ints], Floats]


class Clock(NamedTuple):
    """How the steps of a uniformised model stand for continuous time."""

    rate: float  # the mean number of steps in a unit of time
    gamma: float  # the discount over a unit of time; the criterion has that of one step


type Sampler = Callable[[int, Ints, Ints, np.random.Generator], Outcomes]  # as an alias, it imports no numpy.random


class Start(NamedTuple):
    """Where runs start, as the fields of a problem. At most one of the two is given."""

    start: int | None = None
    start_distribution: Floats | None = None

    @classmethod
    def drawn_from(cls, probabilities: Floats) -> Start:
        """A distribution with only one possible state is that state."""
        possible = np.flatnonzero(probabilities)
        if len(possible) > 1:
            return cls(None, probabilities)
        return cls(int(possible[0]) if len(possible) else None)


@dataclass(frozen=True, eq=False, repr=False)
class Problem(Displayed):
    kind: Literal["grid", "line", "mdp", "system"]
    objective: Literal["cost", "reward"]
    criterion: Criterion
    states: States
    actions: ActionNames
    stage: Callable[[int], MDP]  # the model at time t; the same object every time unless `time_varying`
    outcomes: Callable[[int, Ints, Ints], Outcomes]  # (t, states, action codes), for offered actions only
    # Draws one outcome per pair, for models with too many outcomes to list: (t, states, action codes, generator).
    sample: Sampler | None = None
    final: Floats | None = None  # per state, in the user's sign; None means 0
    time_varying: bool = False
    reads_criterion: bool = False  # formulas use gamma or T, so another criterion needs another build
    start: int | None = None
    start_distribution: Floats | None = None  # per state, if runs may start in several; `start` is then None
    name: str = ""
    description: str = ""
    params: Mapping[str, Any] = field(default_factory=dict)  # evaluated, for expressions given later
    marks: Marks = field(default_factory=dict)
    drawing: Drawing | None = None
    definition: Callable[[], bytes] | None = None  # gives a digest of the file and the params that state the model
    reports: Mapping[str, Report] = field(default_factory=dict)  # the file's `report` block
    true_dynamics: TrueDynamics | None = None  # of a system, also between the points of its grid
    meeting: Callable[[str, str], Bools] | None = None  # (condition, option) -> states, where a kind has its own names
    clock: Clock | None = None  # only in continuous time
    incomplete: InputError | None = None  # a plain Markov chain may lack payoffs or a criterion; solving it raises this
    options: Options = field(default_factory=Options)  # the file's `solver` block
    # In an exact problem, gamma and all payoffs and probabilities are fractions, and `params` are keys of this table.
    fraction_table: FractionTable | None = None
    build_exactly: Callable[[], Problem] | None = None  # states the same problem again, as an exact one
    prefers_factored: bool = False  # by its size, or as `Options.operator` asks

    @property
    def factored(self) -> Implicit | None:
        """The model, if it is solved without being stored. Reading `mdp` would then store it after all."""
        return self.stage if self.prefers_factored and isinstance(self.stage, Implicit) else None

    @property
    def operator(self) -> Literal["sparse", "factored"]:
        return "factored" if self.factored else "sparse"

    def stored(self) -> Problem:
        """The same problem, for what needs all its transitions at hand."""
        return replace(self, prefers_factored=False) if self.prefers_factored else self

    def idle(self, t: int = 0) -> Bools:
        """For each state of the model, whether it is terminal or the hidden sink."""
        if isinstance(self.stage, Implicit):
            return self.stage.idle
        mdp = self.stage(t)
        return np.asarray(mdp.action[mdp.first_pair[:-1]] == NO_ACTION)

    @property
    def mdp(self) -> MDP:
        return self.stage(0)

    @property
    def is_exact(self) -> bool:
        return self.fraction_table is not None

    @property
    def sign(self) -> int:
        """Multiplies the user's payoffs into rewards, and back."""
        return 1 if self.objective == "reward" else -1

    @property
    def stated_criterion(self) -> Criterion:
        """The criterion as the user gave it."""
        return self.criterion._replace(gamma=self.clock.gamma) if self.clock else self.criterion

    @property
    def has_choices(self) -> bool:
        """Whether some state offers more than one action, at some time."""
        if self.factored:
            return self.factored.has_actions
        stages = map(self.stage, range(self.criterion.horizon or 1) if self.time_varying else [0])
        return any(mdp.n_pairs > mdp.n_states for mdp in stages)

    @property
    def has_start(self) -> bool:
        return self.start is not None or self.start_distribution is not None

    def at_start(self, per_state: Floats) -> float:
        """The item of the start state, or the mean over the start distribution."""
        if self.start_distribution is None:
            return per_state[self.start]  # type: ignore[return-value]
        possible = np.flatnonzero(self.start_distribution)  # an infinite value elsewhere does not count
        with np.errstate(invalid="ignore"):
            return self.start_distribution[possible] @ per_state[possible]  # type: ignore[return-value]

    def draw_starts(self, count: int, generator: np.random.Generator) -> Ints:
        """The first state of each of so many runs, for a problem that has a start."""
        if self.start_distribution is None:
            return np.full(count, self.start, np.int32)
        return generator.choice(len(self.states), count, p=self.start_distribution.astype(float)).astype(np.int32)

    @property
    def drawable(self) -> bool:
        return len(self.states) <= DRAWABLE_STATES

    @property
    def discretised(self) -> bool:
        return any(axis.continuous for axis in self.states.axes)

    def __repr__(self) -> str:
        return f"<{self.kind} problem: {len(self.states):,} states, {self.criterion.name} {self.objective}>"
