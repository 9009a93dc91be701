"""The sparse rows of the transition matrix, as products of the distributions of independent factors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dpsolve import arithmetic
from dpsolve.expr.values import Array
from dpsolve.kinds.system.factors import Factor
from dpsolve.kinds.system.grouping import Groups, blocks, group, in_case_order, sample
from dpsolve.kinds.system.pairs import Pairs
from dpsolve.model.arrays import Bools, Floats, Ints, gather, offsets, owners, sums_by

_WORTH_MERGING = 5  # outcomes in a row: shorter ones may as well list a next state twice


class Table(NamedTuple):
    """One factor's distribution for each group of pairs, leaving out the outcomes that end the run."""

    of_pair: Ints | None  # None if each pair is a group
    start: Ints
    cell: Ints
    probability: Floats
    ended: Floats  # per group: the probability of ending
    beyond: Bools
    broken: Bools

    def per_pair(self, per_group: Bools) -> Bools:
        return per_group if self.of_pair is None else per_group[self.of_pair]


class Rows(NamedTuple):
    """`cell` and `probability` may go on past the last row: room for terminal states that spares a copy."""

    of_pair: Ints | None
    start: Ints
    cell: Ints  # one past the box of states, where the run ends
    probability: Floats


def tabulate(factor: Factor, pairs: Pairs, groups: Groups | None) -> Table:
    """One factor's distribution of next cells, computed for one pair of each group."""
    members, room = pairs[groups.member] if groups else pairs, 0
    if len(members) > 2000:
        some = sample(len(members), 200)
        room = int(_tabulate(factor, members[some], 0).start[-1]) * len(members) // len(some)
        factor.system.check_size(len(pairs.states), len(pairs), room)
    return _tabulate(factor, members, room + room // 4 + len(pairs.states) + 1)._replace(
        of_pair=groups.of_case if groups else None
    )


def _tabulate(factor: Factor, pairs: Pairs, room: int) -> Table:
    """`room` is the number of entries to allocate at first. Memory that is never written to costs nothing."""
    lengths, ended = np.zeros(len(pairs), np.int32), np.zeros(len(pairs), arithmetic.dtype())
    beyond, broken = np.zeros((2, len(pairs)), bool)
    cells, probabilities, used = np.empty(room, np.int32), np.empty(room, arithmetic.dtype()), 0
    for batch in factor.expansion.batches(pairs, factor.corners):
        arrivals, first = factor.arrivals(batch), int(batch.origin[0])
        own, origin = slice(first, batch.origin[-1] + 1), batch.origin - first
        if arrivals.ended.any():
            ended[own] += sums_by(origin, batch.probability.sum(axis=1, where=arrivals.ended, initial=0))
        for flags, cases in ((beyond, arrivals.beyond), (broken, arrivals.broken)):
            if cases.any():
                flags[batch.origin[cases.any(axis=1)]] = True
        entries = _entries(
            origin, arrivals.cell.reshape(len(origin), -1), arrivals.probability.reshape(len(origin), -1)
        )
        begun = slice(used - int(lengths[first]), used)  # the first pair's entries from the batch before
        if lengths[first]:
            owner = np.append(np.zeros(lengths[first], int), owners(offsets(entries[0])))
            both = np.append(cells[begun], entries[1]), np.append(probabilities[begun], entries[2])
            entries = _added_up(owner, *both, len(entries[0]))
        lengths[own], cell, probability = entries
        used = begun.start + len(cell)
        if used > len(cells):
            factor.system.check_size(len(pairs.states), len(pairs), used)
            cells, probabilities = (with_room(array, begun.start, 2 * used) for array in (cells, probabilities))
        cells[begun.start : used], probabilities[begun.start : used] = cell, probability
    return Table(None, offsets(lengths), cells, probabilities, ended, beyond, broken)


def with_room(array: Array, used: int, room: int) -> Array:
    """An array of this length that starts with the same `used` items."""
    if room <= len(array):
        return array[:room]
    larger = np.empty(room, array.dtype)
    larger[:used] = array[:used]
    return larger


def _entries(origin: Ints, cell: Ints, probability: Floats) -> tuple[Ints, Ints, Array]:
    """Turns a table of outcomes into sparse rows: the length of each pair's row, its cells and its probabilities."""
    (rows, width), count = cell.shape, int(origin[-1]) + 1
    if rows == count and width < _WORTH_MERGING:
        if probability.all():
            return np.full(rows, width), cell.ravel(), probability.ravel()
        possible = probability > 0
        return possible.sum(axis=1), cell[possible], probability[possible]
    low = np.minimum.reduceat(cell.ravel(), np.searchsorted(origin, np.arange(count)) * width)
    offset = cell - low[origin, None]
    span = int(offset.max()) + 1
    if span * count > 4 * cell.size:
        possible = probability > 0
        return _added_up(np.repeat(origin, possible.sum(axis=1)), cell[possible], probability[possible], count)
    # Each pair's cells lie close together, so they are added up in place of being sorted.
    total = sums_by((offset + span * origin[:, None]).ravel(), probability.ravel(), span * count)
    reached = np.flatnonzero(total > 0)
    lengths = np.diff(np.searchsorted(reached, span * np.arange(count + 1)))
    return lengths, reached + np.repeat(low - span * np.arange(count), lengths), total[reached]


def _added_up(owner: Ints, cell: Ints, probability: Floats, count: int) -> tuple[Ints, Ints, Array]:
    """Sums the probabilities of the entries that have the same pair and cell."""
    of_entry, member = group([owner, cell], len(cell))
    return np.bincount(owner[member], minlength=count), cell[member], sums_by(of_entry, probability)


def multiply(tables: Sequence[Table], pairs: Pairs, kept: Ints | None, sink: int) -> Rows:
    """The joint distribution of the factors, for the `kept` pairs or for all. Runs that end go to the cell `sink`."""
    first = tables[0]
    if len(tables) == 1 and kept is None and not first.ended.any():
        return Rows(first.of_pair, first.start, first.cell, first.probability)
    every = np.arange(len(pairs), dtype=np.int32) if kept is None else kept
    table_rows = [every if table.of_pair is None else table.of_pair[every] for table in tables]
    if first.ended.any() and len(every):  # pairs that are sure to end have the same row, whatever else would happen
        goes_on = np.diff(first.start)[table_rows[0]] > 0
        table_rows = [np.where(goes_on, chosen, chosen[goes_on.argmin()]) for chosen in table_rows]
    groups: Groups | None = None
    if all(table.of_pair is not None for table in tables):
        groups = in_case_order(group(table_rows, len(every)))
        table_rows = [chosen[groups.member] for chosen in table_rows]
    ended = first.ended[table_rows[0]]
    lengths = np.ones(len(ended))
    for table, chosen in zip(tables, table_rows, strict=True):
        lengths *= np.diff(table.start)[chosen]
    lengths += ended > 0
    pairs.system.check_size(len(pairs.states), len(every), lengths.sum())
    start = offsets(lengths.astype(np.int32))
    room = int(start[-1]) + len(pairs.states) + 1
    cells, probabilities = np.empty(room, np.int32), np.empty(room, arithmetic.dtype())
    for block in blocks(len(ended), int(start[-1]) // max(len(ended), 1)):
        ends, cell, probability = _product(tables, [chosen[block] for chosen in table_rows])
        if (stops := np.flatnonzero(ended[block])).size:
            cell, probability = (
                np.insert(cell, ends[stops + 1], sink),
                np.insert(probability, ends[stops + 1], ended[block][stops]),
            )
        entries = slice(start[block.start], start[block.stop])
        cells[entries], probabilities[entries] = (
            cell,
            probability if arithmetic.is_exact() else np.maximum(probability, 1e-300),
        )
    return Rows(groups.of_case if groups else None, start, cells, probabilities)


def _product(tables: Sequence[Table], table_rows: Sequence[Ints]) -> tuple[Ints, Ints, Floats]:
    start, entries = gather(tables[0].start, table_rows[0])
    cell, probability = tables[0].cell.take(entries), tables[0].probability.take(entries)
    for table, chosen in zip(tables[1:], table_rows[1:], strict=True):
        inner, entries = gather(table.start, np.repeat(chosen, np.diff(start)))
        start, lengths = inner[start], np.diff(inner)
        cell = np.repeat(cell, lengths) + table.cell.take(entries)
        probability = np.repeat(probability, lengths) * table.probability.take(entries)
    return start, cell, probability
