"""Tracks as the JSON that `player.js` reads.

Every Q-value is worked out here. The script only multiplies out the terms of the outcomes that are listed, since
writing them for every state in every frame would make the page many times larger.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.problem import ENDED, Problem
from dpsolve.report.document import SHADES, visible
from dpsolve.report.names import ARROWS, WALL, action_names, level, reached_names, state_names
from dpsolve.report.page.frames import Backup, Frame, Track
from dpsolve.report.parts.diagram import RADIUS, Diagram, diagram_of
from dpsolve.report.parts.tables import Scale, key
from dpsolve.report.results.explanation import WRITTEN_ACTIONS, WRITTEN_OUTCOMES, route_words
from dpsolve.report.style import Style
lazy from dpsolve.report.page.matrices import MatrixTrack, matrix_track_data

WRITTEN_OF_MANY = 5  # actions, in a state that has more than WRITTEN_ACTIONS
LISTED_OUTCOMES, LISTED_OF_A_SAMPLE = 40_000, 6000  # on the whole page
SEARCHED_OUTCOMES = 3_000_000  # a track with more shows its Q-values without their terms
OUTCOMES_AT_ONCE = 200_000


def player_data(tracks: Sequence[Track | MatrixTrack], style: Style) -> dict[str, Any]:
    return {
        "shades": SHADES,
        "digits": style.digits,
        "figures": style.sig or 6,
        "tracks": [
            _track(track, style, len(tracks)) if isinstance(track, Track) else matrix_track_data(track, style)
            for track in tracks
        ],
    }


def _track(track: Track, style: Style, sharing: int) -> dict[str, Any]:
    """One format and one scale serve all its frames, so that they can be compared by eye."""
    sample, problem = track.sample, track.sample.problem
    layout, states = sample.layout, sample.states
    values = np.array([frame.values[states] for frame in track.frames])
    number, scale = style.numbers(values, 3 if layout.is_grid else 4, narrow=layout.is_grid), Scale.of(values)
    backups = _Backups(problem, states, [frame.backup for frame in track.frames if frame.backup], sharing)
    diagram = diagram_of(problem) if len(states) == len(problem.states) else None
    signs = [frame.cells or (sample.policy(frame.decisions) if frame.decisions else []) for frame in track.frames]

    def described(index: int, frame: Frame) -> dict[str, Any]:
        return {
            "k": frame.k,
            "title": frame.title,
            "facts": frame.facts,
            "values": ["?" if value != value else number(value) for value in values[index].tolist()],
            "shades": [round(shade, 3) for shade in scale.shades(values[index].astype(float))],
            "actions": [visible(cell.text) for cell in signs[index]],
            "marked": [] if frame.marked is None else np.flatnonzero(frame.marked[states]).tolist(),
            "taken": list(map(bool, diagram.taken(frame.decisions))) if diagram else [],
            "backup": frame.backup and backups.described(frame.backup),
        }

    legend = [
        note.text.replace(f"{WALL} wall", "grey: wall")
        for note in key(layout, [cell for cells in signs for cell in cells])
    ]
    start = np.flatnonzero(states == problem.start).tolist()
    return {
        "title": visible((track.title or "The states" * bool(sample.remark)) + sample.remark),
        "notes": list(map(visible, filter(None, [track.note, *legend]))),
        "objective": problem.objective,
        "gamma": float(problem.criterion.gamma),
        "names": list(map(visible, state_names(problem, states))),
        "start": start[0] if start else None,
        "range": [number(scale.low), number(scale.high)],
        "grid": _grid(track) if layout.is_grid else None,
        "diagram": diagram and _diagram(diagram),
        "frames": [described(index, frame) for index, frame in enumerate(track.frames)],
        "pairs": backups.pairs,
        "reached": list(map(visible, reached_names(problem, backups.reached))),
    }


def _grid(track: Track) -> dict[str, Any]:
    layout = track.sample.layout
    down, across = layout.axes
    return {
        "axes": [visible(down.name), visible(across.name)],
        "rows": [visible(level(value)) for value in down.levels.tolist()],
        "columns": [visible(level(value)) for value in across.levels.tolist()],
        "cells": np.where(layout.box < 0, -1, layout.states.searchsorted(layout.box)).tolist(),
        "arrows": "".join(ARROWS.values()) if layout.is_map else "",
    }


def _diagram(diagram: Diagram) -> dict[str, Any]:
    """In the coordinates of SVG, where y points down."""
    low, high = diagram.bounds(1.3 * RADIUS)

    def point(z: complex) -> list[float]:
        return [round(z.real - low.real, 3), round(high.imag - z.imag, 3)]

    return {
        "size": [high.real - low.real, high.imag - low.imag],
        "radius": RADIUS,
        "nodes": list(map(point, diagram.nodes)),
        "edges": [list(map(point, edge.curve)) for edge in diagram.edges],
    }


class _Backups:
    """The backups of one track. Each pair that they write out is listed once, with its likeliest outcomes."""

    def __init__(self, problem: Problem, states: Ints, backups: list[Backup], sharing: int) -> None:
        self.problem, self.states = problem, states
        self.index: dict[tuple[int, int, int], int] = {}  # by time, state and action
        for backup in backups:
            for pair in self._keys(backup, self._written(backup)):
                self.index.setdefault(pair, len(self.index))
        room = (LISTED_OUTCOMES if problem.drawable else LISTED_OF_A_SAMPLE) // sharing // max(1, len(self.index))
        self.listed = min(room, WRITTEN_OUTCOMES) * any(backup.later is not None for backup in backups)
        self.pairs: list[dict[str, Any]] = [{} for _ in self.index]
        self._reached: dict[int, int] = {}
        keys = np.array(list(self.index), np.int32).reshape(-1, 3)
        for t in dict.fromkeys(keys[:, 0].tolist()):
            self._list_pairs(t, np.flatnonzero(keys[:, 0] == t), keys)
        self.reached = np.array(list(self._reached), np.int64)

    def described(self, backup: Backup) -> dict[str, Any]:
        """Per state, the actions that are written out, as [pair, Q, whether it is best or its probability]."""
        ahead, written = backup.lookahead, self._written(backup)
        weight = ahead.optimal.astype(int) if backup.probability is None else backup.probability
        rows: list[list[list[Any]]] = [[] for _ in self.states]
        places = self.states.searchsorted(ahead.state)
        items = zip(self._keys(backup, written), _numbers(ahead.q[written]), _numbers(weight[written]), strict=True)
        for place, (pair, q, share) in zip(places[written].tolist(), items, strict=True):
            rows[place].append([self.index[pair], q, share])
        later = None if backup.later is None else np.where(self.reached == ENDED, 0.0, backup.later[self.reached])
        mean = None
        if backup.probability is not None:
            terms = weight * np.where(weight > 0, ahead.q, 0)
            mean = _numbers(np.bincount(places, terms.astype(float), len(rows)))
        return {name: getattr(backup, name) for name in ("heading", "reads", "makes", "remark")} | {
            "actions": rows,
            "offered": np.bincount(places, weight > 0 if mean else None, len(rows)).astype(int).tolist(),
            "mean": mean,
            "later": None if later is None else _numbers(later),
        }

    def _written(self, backup: Backup) -> Ints:
        """The places in the lookahead of a state's actions if they are few, or else of its best ones."""
        state, _, q, optimal = backup.lookahead
        priority = (optimal if backup.probability is None else backup.probability).astype(float)
        order = np.lexsort((-self.problem.sign * q.astype(float), -priority, state))
        first, end = state.searchsorted(state), state.searchsorted(state, "right")
        kept = order[(end - first <= WRITTEN_ACTIONS) | (np.arange(len(state)) - first < WRITTEN_OF_MANY)]
        return np.sort(kept if backup.probability is None else kept[priority[kept] > 0])

    def _keys(self, backup: Backup, written: Ints) -> list[tuple[int, int, int]]:
        state, action, _, _ = backup.lookahead
        t = backup.t if self.problem.time_varying else 0
        return [(t, *pair) for pair in zip(state[written].tolist(), action[written].tolist(), strict=True)]

    def _list_pairs(self, t: int, indices: Ints, keys: Ints) -> None:
        indices = indices[np.lexsort((keys[indices, 2], keys[indices, 1]))]
        for index, name in zip(indices, action_names(self.problem, t, *keys[indices, 1:].T), strict=True):
            self.pairs[index] = {"name": visible(name), "outcomes": [], "count": 0}
        each = 1  # outcomes of a pair, as far as is known
        while len(indices) and self.listed and each * len(keys) <= SEARCHED_OUTCOMES:
            batch, indices = np.split(indices, [max(1, OUTCOMES_AT_ONCE // each) if each > 1 else 16])
            each = max(2, self._list_outcomes(t, batch, keys) // len(batch))

    def _list_outcomes(self, t: int, indices: Ints, keys: Ints) -> int:
        """Gives each pair its likeliest outcomes, as [route, next state, probability, payoff]. Returns their total."""
        listed = self.problem.outcomes(t, keys[indices, 1], keys[indices, 2])
        counts, origin = np.bincount(listed.origin, minlength=len(indices)), listed.origin
        order = np.lexsort((-listed.probability.astype(float), origin))
        shown = np.sort(order[np.arange(len(origin)) - origin.searchsorted(origin) < self.listed])
        numbers = zip(shown.tolist(), _numbers(listed.probability[shown]), _numbers(listed.payoff[shown]), strict=True)
        for item, probability, payoff in numbers:
            reached = self._reached.setdefault(int(listed.next_state[item]), len(self._reached))
            pair, count = self.pairs[indices[origin[item]]], int(counts[origin[item]])
            pair["outcomes"].append(
                [visible(route_words(self.problem, listed, item, count)), reached, probability, payoff]
            )
            pair["count"] = count
        return len(origin)


def _numbers(values: Floats) -> list[float | str]:
    """To ten figures. JSON has no infinities, so they are written as JavaScript's `Number` reads them."""

    def short(value: float) -> float | str:
        if not math.isfinite(value):
            return str(value).replace("inf", "Infinity")
        return int(value) if value.is_integer() and abs(value) < 1e15 else float(f"{value:.10g}")

    return list(map(short, np.asarray(values, float).tolist()))
