"""The Bellman operator of a factored model, which lists neither pairs nor transitions.

E[V(s')] is a chain of products of a sparse matrix with a dense one, and the action is chosen as soon as a slice of the
result exists. `model.factored` describes the arrays.
"""

from collections.abc import Callable
from functools import cached_property
from math import inf, nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dpsolve import jit
from dpsolve.jit import Kernel, subroutine
from dpsolve.model.arrays import EPS, Bools, Floats, Ints
from dpsolve.model.factored import Factored, Implicit, Step, Tables
from dpsolve.operators import sparse
from dpsolve.operators.base import QValues, Rounding
from dpsolve.operators.communicator import ONE_PROCESS, Communicator
from dpsolve.operators.implicit import OnTheFlyOperator, PolicyOperator, joined, within

_FEW_STATES = 16  # whose transitions are listed sooner than the steps are applied
_RUN = 1 << 16  # values that the states of a run of slices read
_EVERY_ROW = np.empty(0, bool)


class FactoredOperator(OnTheFlyOperator):
    def __init__(
        self, model: Implicit, t: int, gamma: float, form: Factored, communicator: Communicator = ONE_PROCESS
    ) -> None:
        super().__init__(model, t, gamma, communicator)
        self.form, self.slices = form, form.slices
        # Each member of the communicator has a run of slices, with about equally many states.
        quotas = np.arange(communicator.size + 1) * len(self.slices.state) / communicator.size
        self._first_slice = np.searchsorted(self.slices.first_state, quotas)
        self.own_slices = range(*self._first_slice[communicator.rank : communicator.rank + 2])

    @property
    def rounding(self) -> Rounding:
        relative, (listed, absolute) = self.form.roundings * EPS, super().rounding
        return Rounding(max(relative, listed), max(2 * relative * self.form.gains, absolute))

    @cached_property
    def shares(self) -> list[Ints]:
        return np.split(self.slices.state, self.slices.first_state[self._first_slice[1:-1]])

    @property
    def can_search(self) -> bool:
        return False

    def for_policy(self, policy: Ints) -> PolicyOperator:
        return FactoredPolicy(self, policy)

    def places(self, number: int, count: int = 1) -> slice:
        """Where the states of some consecutive slices are listed."""
        return slice(int(self.slices.first_state[number]), int(self.slices.first_state[number + count]))

    def at_sink(self, values: Floats) -> float:
        """Outcomes that end the run are left out of the steps, which is right for values relative to the sink's."""
        return float(values[-1]) if self.model.has_sink else 0.0

    def expectations(self, values: Floats, down_to: int = 0) -> Callable[[int, int], Floats]:
        """For any run of slices, the array that the steps from the last down to this one make of the values."""
        form, (_, _, first_index, length, depth, by_rows) = self.form, self.slices
        reading = float(self.gamma), self.at_sink(values), form.excluded, values
        shared = np.empty(0)
        if by_rows or not depth:
            shared = np.empty(len(form.cells))
            _read.over(len(shared), len(shared), form.cells, *reading, shared)
            for step in reversed(form.steps[max(depth, down_to) :]):
                shared = _shared_product(step, shared)

        def of_slices(number: int, slices: int) -> Floats:
            if not depth:
                return shared
            first, last = int(first_index[number]), int(first_index[number + slices])
            array = shared
            if not by_rows:
                cells = form.cells.reshape(length, -1)[first:last].ravel()
                array = np.empty(len(cells))
                _read(len(cells), 0, len(cells), cells, *reading, array)
            for at in reversed(range(down_to, depth)):
                step, count = form.steps[at], len(form.steps[at].reward)
                rows, copies = (0, count), last - first
                if by_rows and at == depth - 1:
                    rows, copies = (first * count // length, last * count // length), 1
                source, array = array, np.empty(copies * (rows[1] - rows[0]) * step.before * step.after)
                needed = _EVERY_ROW if at else self._needed[number]
                _multiply(_work(step, len(array)), *rows, rows[0], copies, step, needed, source, array)
            return array

        return of_slices

    @cached_property
    def _needed(self) -> list[Bools]:
        """For each slice, the rows of the first step that its states read, where many cells of the box are no state."""
        form, step, count = self.form, self.form.steps[0], len(self.slices.first_state) - 1
        stride = step.before * step.after
        if form.shift.items.max() >= stride or len(self.slices.state) > 0.9 * len(form.cells):
            return [_EVERY_ROW] * count
        rows = (form.offset[self.places(number)] // stride for number in range(count))
        return [np.bincount(each) > 0 for each in rows]

    def _maximise(self, values: Floats, slack: float) -> tuple[Floats, Ints]:
        new, policy = np.empty(self.n_states), np.empty(self.n_states, np.int32)
        with self.communicator.together():
            if self._choose(values, slack, new, policy):
                self.maximise_in(self.not_finite(new), values, slack, new, policy)
        self.communicator.exchange(self.shares, new, policy)
        return new, policy

    def not_finite(self, new: Floats) -> Ints:
        own = self.shares[self.communicator.rank]
        return np.sort(own[~np.isfinite(new[own])])

    def _choose(self, values: Floats, slack: float, new: Floats, policy: Ints) -> bool:
        """Fills in this member's states, and says whether any value is not finite."""
        form, expected = self.form, self.expectations(values)
        pairs = self.slices.state, form.n_actions, form.offset, form.shift, form.state_reward, form.reward
        numbers = float(self.gamma) * self.at_sink(values), float(slack), self.rounding.relative

        def in_slice(number: int) -> int:
            if (places := self.places(number)).start == places.stop:
                return 0
            work = min((places.stop - places.start) * form.n_actions, jit.UNINTERRUPTED)
            room = np.empty(form.n_actions, np.int32), np.empty(form.n_actions)
            return int(
                _choose(work, places.start, places.stop, *pairs, *numbers, expected(number, 1), *room, new, policy)
            )

        return any(jit.each(in_slice, self.own_slices))

    def addresses(self, places: Ints) -> Ints:
        """Where E[V(s')] is in the array of its slice, for each action of some states."""
        return sum(_items(self.form.shift, self.form.n_actions, places, None), self.form.offset[places, None])

    def rewards(self, places: Ints, actions: Ints | None = None) -> Floats:
        """For some states: that of one action in each, or a row with those of all."""
        reward, count, own = self.form.reward, self.form.n_actions, self.form.state_reward
        if isinstance(reward, Tables):
            first, *others = _items(reward, count, places, actions)
            total = np.where(first == -inf, first, sum(others, first)) if others else first
        else:
            codes = np.arange(count)[None] if actions is None else actions[:, None]
            total = np.broadcast_to(reward.exactly(places, codes), (len(places), codes.shape[1]))
            total = total if actions is None else total[:, 0]
        if not len(own):
            return total
        return total + (own[places, None] if actions is None else own[places])

    @cached_property
    def _place_of(self) -> Ints:
        place = np.full(self.n_states, -1, np.int32)
        place[self.slices.state] = np.arange(len(self.slices.state), dtype=np.int32)
        return place

    def q_values(self, values: Floats, states: Ints | None = None) -> QValues:
        states = np.arange(self.n_states, dtype=np.int32) if states is None else states
        if len(states) <= _FEW_STATES:
            return super().q_values(values, states)
        places = np.sort(self._place_of[states])
        idle = super().q_values(values, states[self.model.idle[states]])
        return joined([idle, *self._listed_by_slice(values, places[places >= 0], inf)])

    def near_best(self, values: Floats, margin: float) -> QValues:
        return joined(self._listed_by_slice(values, np.arange(len(self.slices.state), dtype=np.int32), margin))

    def _listed_by_slice(self, values: Floats, places: Ints, margin: float) -> list[QValues]:
        """For some states in the order of the slices, the offered actions within a margin of the best."""
        expected, ends = self.expectations(values), np.searchsorted(places, self.slices.first_state)
        # Unless they are all finite, -inf does not tell a forbidden action from a hopeless one.
        tells_offered = margin < inf or bool(np.isfinite(values).all())
        doubtful: list[Ints] = [np.empty(0, np.int32)]

        def in_slice(number: int) -> QValues:
            own = places[ends[number] : ends[number + 1]]
            reward, states = self.rewards(own), self.slices.state[own]
            with np.errstate(invalid="ignore"):
                q = reward + expected(number, 1).take(self.addresses(own)) + self.gamma * self.at_sink(values)
                q[reward == -inf] = -inf
                best = q.max(axis=1, keepdims=True)
                plain = np.isfinite(best) & tells_offered
                row, action = np.nonzero((q > -inf) & (q >= best - margin) & plain)
            doubtful.append(states[~plain[:, 0]])
            return QValues(states[row], action.astype(np.int32), q[row, action])

        found = jit.each(in_slice, np.flatnonzero(np.diff(ends)).tolist())
        rest = super().q_values(values, np.sort(np.concatenate(doubtful)))
        return [*found, within(rest, margin) if margin < inf else rest]


class FactoredPolicy(PolicyOperator):
    """Each state needs only one number of the first step's array, which is one row times one column."""

    whole: FactoredOperator

    def __init__(self, whole: FactoredOperator, policy: Ints) -> None:
        super().__init__(whole, policy)
        form, slices, step, own = whole.form, whole.slices, whole.form.steps[0], whole.own_slices
        # Without that array a slice is little work, and so several are taken together.
        length = 1 if len(form.steps) > 1 else max(_RUN * (len(slices.first_state) - 1) // len(form.cells), 1)
        self.runs = [(number, min(length, own.stop - number)) for number in own[::length]]
        self.row, self.start = np.empty((2, len(slices.state)), np.int32)
        self.reward = np.empty(len(slices.state))
        # What one position of the leading axis adds to the row, or else to the copy of the source.
        rows_each = len(step.reward) // slices.length if slices.depth == 1 and slices.by_rows else 0
        copies_each = int(slices.depth > 0 and not rows_each)

        def locate(run: tuple[int, int]) -> None:
            for number in range(run[0], sum(run)):
                at, index = whole.places(number), int(slices.first_index[number]) if slices.depth else 0
                origin = rows_each * index, copies_each and index - int(slices.first_index[run[0]])
                pairs = slices.state, policy, form.n_actions, form.offset, form.shift
                _locate(
                    min(16 * (at.stop - at.start), jit.UNINTERRUPTED),
                    at.start,
                    at.stop,
                    *pairs,
                    step,
                    *origin,
                    self.row,
                    self.start,
                )
            at = whole.places(*run)
            rewards = whole.rewards(np.arange(at.start, at.stop), policy.take(slices.state[at]))
            np.add(rewards, step.reward.take(self.row[at]), out=self.reward[at])

        jit.each(locate, self.runs)

    def sweep(self, values: Floats) -> Floats:
        whole, new, step = self.whole, np.empty(self.n_states), self.whole.form.steps[0]
        later, ended = whole.expectations(values, down_to=1), float(self.gamma) * whole.at_sink(values)
        rows = whole.slices.state, self.row, self.start, self.reward

        def follow(run: tuple[int, int]) -> int:
            at = whole.places(*run)
            return int(
                _follow(_work(step, at.stop - at.start), at.start, at.stop, *rows, step, ended, later(*run), new)
            )

        if any(jit.each(follow, self.runs)):
            for block, mdp in whole.parts(whole.not_finite(new), self.policy):
                new[block] = sparse.q_values(mdp, self.gamma, values)
        return new


def _items(tables: Tables, n_actions: int, places: Ints, actions: Ints | None) -> list[NDArray[Any]]:
    rows: Ints = np.zeros((1, len(places)), np.int32)
    if len(tables.row):
        rows = tables.row.reshape(-1, tables.terms).take(places, axis=0).T
    if actions is None:
        return [tables.items.reshape(-1, n_actions)[row] for row in rows]
    return [tables.items.take(row * np.intp(n_actions) + actions) for row in rows]


def _work(step: Step, numbers: int) -> int:
    """Of making so many numbers; capped, since a slice already runs on a thread of its own."""
    return min(numbers * (len(step.column) // len(step.reward) + 1), jit.UNINTERRUPTED)


def _shared_product(step: Step, source: Floats) -> Floats:
    rows, stride = len(step.reward), step.before * step.after
    target = np.empty(rows * stride)
    _multiply.over(rows, (len(step.column) + rows) * stride, 0, 1, step, _EVERY_ROW, source, target)
    return target


@Kernel
def _read(
    start: int, stop: int, cells: Ints, gamma: float, at_sink: float, excluded: float, values: Floats, target: Floats
) -> None:
    for position in range(start, stop):
        state = cells[position]
        target[position] = gamma * (values[state] - at_sink) if state < len(values) else excluded


@Kernel
def _multiply(
    start: int, stop: int, origin: int, copies: int, step: Step, needed: Bools, source: Floats, target: Floats
) -> None:
    """Applies some rows of a step, counted from `origin` in the target, to each of several arrays laid end to end."""
    row_start, column, probability, reward, before, width, after = step
    for copy in range(copies):
        for row in range(start, stop):
            line = copy * (stop - start) + row - origin
            if len(needed) and not (line < len(needed) and needed[line]):
                continue
            first, last = 0 + row_start[row], 0 + row_start[row + 1]
            for outer in range(before):
                read, write = source[(copy * before + outer) * width * after :], (line * before + outer) * after
                if after == 1:
                    total = reward[row]
                    for entry in range(first, last):
                        total += probability[entry] * read[column[entry]]
                    target[write] = total
                    continue
                out, constant = target[write : write + after], reward[row]
                for j in range(after):
                    out[j] = constant
                whole_fours = last - (last - first) % 4  # four rows at a time spare most loads and stores of the sum
                for entry in range(first, whole_fours, 4):
                    a, b = read[column[entry] * after :], read[column[entry + 1] * after :]
                    c, d = read[column[entry + 2] * after :], read[column[entry + 3] * after :]
                    p, q = probability[entry], probability[entry + 1]
                    r, s = probability[entry + 2], probability[entry + 3]
                    for j in range(after):
                        out[j] += p * a[j] + q * b[j] + r * c[j] + s * d[j]
                for entry in range(whole_fours, last):
                    a, p = read[column[entry] * after :], probability[entry]
                    for j in range(after):
                        out[j] += p * a[j]


@subroutine
def _quotient(number: int, divisor: int) -> int:
    """Exact below 2^31, and several times as fast as the division of integers."""
    return int((number + 0.5) * (1.0 / divisor))


@subroutine
def _start_of(tables: Tables, place: int, number: int, n_actions: int) -> int:
    return int(tables.row[place * tables.terms + number] * n_actions) if len(tables.row) else 0


@Kernel
def _choose(
    start: int, stop: int, states: Ints, n_actions: int, offset: Ints, shifts: Tables, state_reward: Floats,
    rewards: Tables, ended: float, slack: float, relative: float, expected: Floats, shift_sum: Ints,
    reward_sum: Floats, new: Floats, policy: Ints,
) -> int:  # fmt: skip
    """The best action of each state, and its value: NaN if any that is offered has none. Counts those not finite."""
    doubtful = 0
    for place in range(start, stop):
        shift = shifts.items[_start_of(shifts, place, 0, n_actions) :]
        reward = rewards.items[_start_of(rewards, place, 0, n_actions) :]
        for number in range(1, shifts.terms):
            more = shifts.items[_start_of(shifts, place, number, n_actions) :]
            for action in range(n_actions):
                shift_sum[action] = shift[action] + more[action]
            shift = shift_sum
        for number in range(1, rewards.terms):
            extra = rewards.items[_start_of(rewards, place, number, n_actions) :]
            for action in range(n_actions):
                reward_sum[action] = reward[action] + extra[action] if reward[action] != -inf else -inf
            reward = reward_sum
        first, best, bar, choice, failed = offset[place], -inf, -inf, 0, False
        for action in range(n_actions):  # without a branch on a value, which the processor could not predict
            q = reward[action] + expected[first + shift[action]]
            choice, bar = action if q > bar else choice, q + slack + relative * abs(q) if q > bar else bar
            best, failed = q if q > best else best, failed | ((q != q) & (reward[action] != -inf))
        best = nan if failed else best
        best += ended + (state_reward[place] if len(state_reward) else 0.0)
        new[states[place]], policy[states[place]] = best, choice
        doubtful += not abs(best) < inf
    return doubtful


@Kernel
def _locate(
    first: int, last: int, states: Ints, policy: Ints, n_actions: int, offset: Ints, shifts: Tables, step: Step,
    first_row: int, first_copy: int, row: Ints, start: Ints,
) -> None:  # fmt: skip
    """For the policy's pairs: the row of the step's matrix, and where the column of its source starts."""
    rows, before, width, after = len(step.reward), step.before, step.width, step.after
    for place in range(first, last):
        address = 0 + offset[place]
        for number in range(shifts.terms):
            address += shifts.items[_start_of(shifts, place, number, n_actions) + policy[states[place]]]
        line = _quotient(address, before * after)
        inner, copy = address - line * before * after, _quotient(line, rows)
        outer = _quotient(inner, after) if before > 1 else 0
        row[place] = first_row + line - copy * rows
        start[place] = (((first_copy + copy) * before + outer) * width - outer) * after + inner


@Kernel
def _follow(
    first: int, last: int, states: Ints, row: Ints, start: Ints, reward: Floats, step: Step, ended: float,
    source: Floats, new: Floats,
) -> int:  # fmt: skip
    row_start, column, probability, _, _, _, after = step
    doubtful, place, after = 0, first, after & 0x7FFFFFFF  # the mask shows the compiler that no index is negative
    while place < last:
        own = row[place]
        if place + 2 < last and own == row[place + 1] == row[place + 2]:  # neighbours often share their row
            i, j, k = start[place], start[place + 1], start[place + 2]
            x, y, z = reward[place] + ended, reward[place + 1] + ended, reward[place + 2] + ended
            for entry in range(row_start[own], row_start[own + 1]):
                p, at = probability[entry], column[entry] * after
                x, y, z = x + p * source[i + at], y + p * source[j + at], z + p * source[k + at]
            new[states[place]], new[states[place + 1]], new[states[place + 2]] = x, y, z
            doubtful, place = doubtful + (not abs(x) + abs(y) + abs(z) < inf), place + 3
            continue
        i, x = start[place], reward[place] + ended
        for entry in range(row_start[own], row_start[own + 1]):
            x += probability[entry] * source[i + column[entry] * after]
        new[states[place]] = x
        doubtful, place = doubtful + (not abs(x) < inf), place + 1
    return doubtful
