"""Puts the factored model of one time step together."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from dpsolve import limits
from dpsolve.jit import Kernel
from dpsolve.kinds.system.elimination.axes import Axis, Variables
from dpsolve.kinds.system.elimination.planning import TILE, Plan, best_plan
from dpsolve.kinds.system.elimination.schedule import Roots, summands, variables_of
from dpsolve.kinds.system.elimination.steps import Matrix, matrix
from dpsolve.kinds.system.elimination.tables import Formula, Tabulator, split_rewards, stacked, state_parts
from dpsolve.kinds.system.formulas import System
from dpsolve.kinds.system.pairs import Pairs
from dpsolve.kinds.system.terms import Level, Term, formula
from dpsolve.model.arrays import Ints, offsets
from dpsolve.model.factored import Factored, Slices, Step, Tables

PER_STATE = 90  # bytes: the values and policies of a method, and the addresses of each state
WORTH_SEARCHING = 1 << 22  # items in the tables of the reward; interval bounds spare most of them
MANY_SLICES = 400  # each costs a few calls from Python, which threads cannot share; so more than these are made larger
FEWEST_SEARCHED = 128  # actions


class _Link(NamedTuple):
    joined: list[int]
    made: int
    matrix: Matrix


def bounding_radices(system: System, t: int) -> tuple[int, ...]:
    """For each action variable, the most values that it takes anywhere in the box of states."""
    radices: list[int] = []
    for action in system.actions:
        variables = Variables(system, t, radices)
        axes = variables.axes(variables_of(system, [action.size]))
        system.check_work(math.prod(axis.listed for axis in axes), limits.CANDIDATE_PAIRS, "bounds of actions")
        radices.append(int(max(variables.largest(action.size, axes), 1)))
        system.note_size(action.name, radices[-1])
        system.check_work(math.prod(radices), limits.ENTRIES, "combinations of the action variables")
    return tuple(radices)


class Factoring:
    """The plan for one time step, which is quick to make, and the model that it leads to."""

    def __init__(self, acting: Pairs, payoff: Term, sign: float, radices: Sequence[int]) -> None:
        self.acting, self.system = acting, acting.system
        self.variables = Variables(self.system, acting.t, radices)
        self.n_actions = math.prod(radices)
        rewards = summands(formula("x + 0" if sign > 0 else "-x", payoff.span, x=payoff))
        self.n_summands = len(rewards)
        self.rewards = split_rewards(self.system, [term for term in rewards if not term.noise])
        roots = Roots(dict(enumerate(self.system.next)), [term for term in rewards if term.noise], self.system.end)
        self.plan: Plan = best_plan(self.variables, roots)

    @cached_property
    def _tabulated(self) -> float:
        """About how many items the tables of the reward would have."""
        parts = map(state_parts, self.rewards.of_pair)
        return self.n_actions * sum(
            self.variables.distinct(each, sampled=True)[0].size if each else 1 for each in parts
        )

    @cached_property
    def _addresses(self) -> float:
        """About how many items the tables of addresses have."""
        entries = self.plan.schedule.entries
        moved = [each.variables for each in entries if each.variables[-1].level > Level.STATE and not each.addends]
        return self.n_actions * sum(math.prod(self.variables.shape(_of_state(each))) for each in moved)

    @cached_property
    def searches(self) -> bool:
        """Whether the reward stays a formula. That needs all of E[V] at once, so it must be far smaller."""
        many = self._tabulated > WORTH_SEARCHING and self.n_actions >= FEWEST_SEARCHED
        return many and self.plan.whole <= max(self._tabulated / 16, 8 * len(self.acting))

    @property
    def memory(self) -> float:
        """About how many bytes building and solving take."""
        tables = 8 * self._addresses + (48 * self.plan.whole if self.searches else 16 * self._tabulated)
        return self.plan.memory + tables + PER_STATE * len(self.acting.states)

    @property
    def is_practical(self) -> bool:
        return self.memory < 0.9 * limits.available_memory() and self.plan.work < limits.FACTORED_WORK

    def model(self, n_states: int) -> Factored:
        chain = _Chain(self.variables, self.plan._replace(sliced=[]) if self.searches else self.plan)
        slices, index = self._slices(chain)
        tabulator = Tabulator(self.variables, replace(self.acting, state=slices.state))
        offset, shift = self._addresses_in(chain, tabulator, index)
        del index
        of_state = tabulator.of_state(self.rewards.of_state) if self.rewards.of_state else np.zeros(0)
        tables = [] if self.searches else [tabulator.rows(term) for term in self.rewards.of_pair]
        positive = (part.max(initial=0, where=part < np.inf) for part in [of_state, *(table for table, _ in tables)])
        matrices = [link.matrix for link in chain.links]
        return Factored(
            cells=self._states_in(chain.cells(), n_states),
            excluded=-np.inf if self.system.spec.outside == "forbid" else np.nan,
            steps=chain.steps(),
            slices=slices,
            n_actions=self.n_actions,
            offset=offset,
            shift=shift,
            state_reward=of_state,
            reward=Formula(tabulator, self.rewards.of_pair) if self.searches else stacked(tables),
            roundings=self.n_summands + 8 + sum(each.outcomes + 4 for each in matrices),
            gains=float(sum(positive) + sum(each.gain for each in matrices)),
        )

    def _states_in(self, cells: Ints, n_states: int) -> Ints:
        states = self.acting.states
        if states.cells is None:
            return cells
        return states.boxed(np.arange(len(states), dtype=np.int32), n_states).ravel()[cells]

    def _slices(self, chain: _Chain) -> tuple[Slices, Ints | None]:
        """The slices, and each state's position on the leading axis, counted from the start of its slice."""
        state, length = self.acting.state, chain.volume(chain.sliced)
        if not chain.sliced:
            size = TILE // 16 + 1 if self.searches else max(8 * TILE // self.n_actions, 1)
            starts = np.append(np.arange(0, len(state), size), len(state))
            return Slices(state, starts, np.arange(2), 1, 0, False), None
        index = chain.position(chain.sliced, Tabulator(self.variables, self.acting))
        per_slice = max(TILE // chain.widest, min(length // MANY_SLICES, 4 * TILE // chain.widest), 1)
        first_index = np.append(np.arange(0, length, per_slice), length)
        counts = np.bincount(index, minlength=length)
        first_state, ordered = offsets(counts), np.empty_like(state)
        _counting_sort(len(state), index, state, first_state.copy(), ordered)
        slices = Slices(ordered, first_state[first_index].astype(np.int64), first_index, length, *chain.depth)
        return slices, np.repeat(np.arange(length, dtype=np.int32) % per_slice, counts)

    def _addresses_in(self, chain: _Chain, tabulator: Tabulator, index: Ints | None) -> tuple[Ints, Tables]:
        layout = chain.layout(0)
        offset = np.zeros(len(self.acting), np.int32) if index is None else index * np.int32(chain.volume(layout))
        shifts, common = [], np.zeros((1, self.n_actions), np.int32)
        strides = {axis: chain.volume(layout[place + 1 :]) for place, axis in enumerate(layout)}
        for used, table in ((used, part * strides[axis]) for axis in layout for used, part in chain.positions[axis]):
            if used[-1].level == Level.STATE:
                offset += tabulator.per_state(table, used)
            elif used[0].level == Level.ACTION:
                common += tabulator.per_action(table, used)
            else:
                rows = tabulator.per_action(table, used)
                shifts.append((rows, tabulator.per_state(np.arange(len(rows), dtype=np.int32), used)))
        if not shifts:
            return offset, stacked([(common, None)])
        return offset, stacked([(shifts[0][0] + common, shifts[0][1]), *shifts[1:]])


@Kernel
def _counting_sort(keys: Ints, items: Ints, first: Ints, ordered: Ints) -> None:
    for number in range(len(keys)):
        ordered[first[keys[number]]] = items[number]
        first[keys[number]] += 1


def _of_state(variables: Sequence[Term]) -> list[Term]:
    return [each for each in variables if each.level == Level.STATE]


class _Chain:
    """The steps of a plan, and the order of the axes in the array between each two."""

    def __init__(self, variables: Variables, plan: Plan) -> None:
        self.entries, self._preferred = plan.schedule.entries, plan.sliced
        listed = [variables.entry(entry) for entry in self.entries]
        self.axes, self.positions = dict(enumerate(axis for axis, _ in listed)), [position for _, position in listed]
        self.links: list[_Link] = []
        same: dict[int, int] = {}  # a step that only renames positions is left out, and its axis is the one it joined
        for made, join in enumerate(plan.schedule.joins, len(self.entries)):
            joined = sorted((same.get(axis, axis) for axis in join.axes), key=self._precedence)
            step = matrix(variables, join, [self.axes[axis] for axis in joined])
            if len(joined) == 1 and not join.noise and step.is_copy:
                values, cell, _, _ = step.axis
                assert cell is not None
                renamed = {term: column[step.column] for term, column in values.items()}
                self.axes[joined[0]] = Axis(renamed, cell[step.column], len(step.column), len(step.column))
                same[made] = joined[0]
            else:
                self.axes[made] = step.axis
                self.links.append(_Link(joined, made, step))
        last = max(map(self._lifetime, plan.sliced), default=0)
        self.sliced = sorted(axis for axis in plan.sliced if self._lifetime(axis) == last)
        # How many steps are done slice by slice, and whether the last of them joins the sliced axes.
        self.depth = (last + 1, True) if last < len(self.links) else (max(last, 1), False)
        self.widest = max(self.volume(self.layout(number)) for number in range(last + 1))
        if self.widest > min(limits.ENTRIES, limits.available_memory() / 32):
            raise MemoryError

    def _precedence(self, axis: int) -> tuple[bool, bool, int]:
        return axis not in self._preferred, axis < len(self.entries), axis

    def _lifetime(self, axis: int) -> int:
        return next((number for number, link in enumerate(self.links) if axis in link.joined), len(self.links))

    def volume(self, axes: Sequence[int]) -> int:
        return math.prod(self.axes[axis].listed for axis in axes)

    def layout(self, number: int) -> list[int]:
        """The axes before a step, but for the sliced ones. Those that are joined last change fastest."""
        exist = [*range(len(self.entries)), *(link.made for link in self.links[:number])]
        alive = [axis for axis in exist if self._lifetime(axis) >= number and axis not in self.sliced]
        alive.sort(key=lambda axis: (self._lifetime(axis), self._precedence(axis)))
        if number == len(self.links) > 0:  # V can be read in any order
            alive.sort(key=lambda axis: axis != self.links[-1].made)
        return alive

    def position(self, axes: Sequence[int], tabulator: Tabulator) -> Ints:
        """Each state's position in the product of some axes that it alone determines."""
        index = np.zeros(1, np.int32)
        used: list[Term] = []
        for axis in axes:
            [(variables, position)] = self.positions[axis]
            index = np.add.outer(index * self.axes[axis].listed, position).ravel()
            used += variables
        in_order = variables_of(tabulator.system, used)
        return tabulator.per_state(
            index.reshape(tabulator.variables.shape(used)).transpose([*map(used.index, in_order)]), used
        )

    def steps(self) -> tuple[Step, ...]:
        if not self.links:
            one = np.arange(2, dtype=np.int32)
            return (Step(one, one[:1], np.ones(1), np.zeros(1), 1, 1, self.volume(self.layout(0))),)
        steps = []
        for number, (_, made, step) in enumerate(self.links, 1):
            layout = self.layout(number)
            before, after = layout[: layout.index(made)], layout[layout.index(made) + 1 :]
            steps.append(Step(*step[:4], self.volume(before), self.volume([made]), self.volume(after)))
        return tuple(steps)

    def cells(self) -> Ints:
        """The cell of the box of states at each position that the last step reads."""
        leading = [] if self.depth[1] else self.sliced
        parts = [self.axes[axis].cell for axis in [*leading, *self.layout(len(self.links))]]
        return reduce(lambda cells, part: np.add.outer(cells, np.asarray(part)).ravel(), parts, np.zeros(1, np.int32))
