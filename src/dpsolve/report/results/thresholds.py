"""Thresholds as a list of what changes at each, and the policies between them."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from dpsolve.analysis.thresholds.result import Change, Regime, Threshold, Thresholds
from dpsolve.model.arrays import Bools, Ints
from dpsolve.model.problem import Problem
from dpsolve.model.spaces import Column
from dpsolve.report.document import Document, Heading, Hint, Note, Table, titled
from dpsolve.report.formats.columns import column
from dpsolve.report.names import aim, goal_words, level, state_labels, state_name
from dpsolve.report.parts.differences import MARK, arrows
from dpsolve.report.parts.sample import Sample
from dpsolve.report.results.solution_data import policy_items
from dpsolve.report.style import Style, bound, counted, significant

LISTED_CHANGES = 6
DRAWN = 16


def document(result: Thresholds, style: Style) -> Document:
    problem, name, ends = result.regimes[0].problem, result.name, boundaries(result, style)
    page = titled(problem.name, _criterion(result))
    summary = f"As {name} rises from {ends[0]} to {ends[-1]}, the optimal policy {_how_often(result)}."
    page.append(Note(summary, "strong"))
    rows = []
    for at, threshold, regime in zip(ends[1:-1], result.thresholds, result.regimes[1:], strict=True):
        rows += [["" if number else at, *row] for number, row in enumerate(_rows(threshold, regime.problem, style))]
    if rows:
        time = [] if problem.criterion.horizon is None else ["t"]
        page.append(Table(rows, [name, "state", *time, "below", "above"], labels=1, align="rl"))
    return [*page, *_policies(result, ends, style), *_verdict(result, ends)]


def boundaries(result: Thresholds, style: Style) -> list[str]:
    """The ends of the regimes, with figures enough to tell them apart."""
    ends = [result.regimes[0].low, *result.at, result.regimes[-1].high]
    if style.precision_is_chosen:
        return list(map(style.numbers(ends), ends))
    written = ([significant(end, figures) for end in ends] for figures in range(6, 18))
    return next((texts for texts in written if len(set(texts)) == len(set(ends))), list(map(repr, ends)))


def first_stage(result: Thresholds, ends: list[str]) -> list[tuple[str, Regime, Bools]]:
    """The policies at time 0: each with its range, and the states in which it differs from the one before."""
    changed = [[], *([c.state for c in threshold.changes if not c.t] for threshold in result.thresholds)]
    starts = [place for place, states in enumerate(changed) if states or not place]
    stops = [*starts[1:], len(changed)]
    shown = []
    for start, stop in zip(starts, stops, strict=True):
        marks = np.zeros(len(result.regimes[start].problem.states), bool)
        marks[changed[start]] = True
        shown.append((f"{ends[start]} to {ends[stop]}", result.regimes[start], marks))
    return shown


def data(result: Thresholds, style: Style) -> dict[str, Any]:
    regimes = result.regimes
    return {
        "vary": result.name,
        "from": regimes[0].low,
        "to": regimes[-1].high,
        "complete": result.complete,
        "resolution": result.resolution,
        "caveat": result.caveat or None,
        "thresholds": [
            {"at": threshold.at, "between": threshold.between, "changes": _change_items(threshold, regime.problem)}
            for threshold, regime in zip(result.thresholds, regimes[1:], strict=True)
        ],
        "policies": (
            {"from": low, "to": high, "infinite": infinite, "policy": policy_items(problem, 0, decisions.action)}
            for low, high, problem, decisions, infinite in regimes
        ),
    }


def records(result: Thresholds, style: Style) -> Iterator[list[Column]]:
    """One row per change."""
    nothing = [(Threshold(0.0, (0.0, 0.0), ()), result.regimes[0])]  # for the header
    for (at, _, changes), regime in list(zip(result.thresholds, result.regimes[1:], strict=True)) or nothing:
        time = [] if regime.problem.criterion.horizon is None else [column("t", [change.t for change in changes])]
        yield [
            column("at", np.full(len(changes), at)),
            *time,
            *regime.problem.states.columns(_states(changes)),
            column("below", [_action(change.before) for change in changes]),
            column("above", [_action(change.after) for change in changes]),
        ]


def _how_often(result: Thresholds) -> str:
    count = len(result.thresholds)
    if not count:
        return "does not change" if result.complete else "was not seen to change"
    times = "once" if count == 1 else f"{count:,} times"
    return f"changes {times}" if result.complete else f"changes at least {times}"


def _states(changes: tuple[Change, ...]) -> Ints:
    return np.array([change.state for change in changes], int)


def _change_items(threshold: Threshold, problem: Problem) -> Iterator[dict[str, Any]]:
    for state, (t, _, before, after) in zip(
        state_labels(problem, _states(threshold.changes)), threshold.changes, strict=True
    ):
        yield ({} if t is None else {"t": t}) | {"state": state, "below": before, "above": after}


def _action(action: Any) -> str:
    if isinstance(action, dict):
        return ",".join(f"{name}={level(value)}" for name, value in action.items())
    return "(end)" if action is None else level(action)


def _criterion(result: Thresholds) -> str:
    problem = result.regimes[0].problem
    words = goal_words(problem)
    if result.name == "gamma" or problem.criterion != result.regimes[-1].problem.criterion:
        words = words.partition(", gamma")[0]
    return f"{counted(len(problem.states), 'state')}, {aim(problem.objective)} {words}"


def _rows(threshold: Threshold, problem: Problem, style: Style) -> list[list[str]]:
    """The same change at consecutive times is one row."""
    rows = []
    ordered = sorted(threshold.changes, key=lambda change: change.state)
    for (state, before, after), alike in groupby(ordered, lambda change: change[1:]):
        times = [change.t for change in alike if change.t is not None]
        time = [_time_ranges(times)] if times else []
        rows.append([state_name(problem, state), *time, _action(before), _action(after)])
    if len(rows) > LISTED_CHANGES and not style.full:
        rows[LISTED_CHANGES - 1 :] = [[f"{len(rows) - LISTED_CHANGES + 1:,} more", *[""] * (len(rows[0]) - 1)]]
    return rows


def _time_ranges(times: list[int]) -> str:
    """Such as `0..3,7`."""
    spans = [[t for _, t in run] for _, run in groupby(enumerate(times), lambda pair: pair[1] - pair[0])]
    return ",".join(f"{span[0]}..{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans)


def _policies(result: Thresholds, ends: list[str], style: Style) -> Document:
    shown = first_stage(result, ends)
    if not style.full and (len(shown) > DRAWN or not shown[0][1].problem.drawable):
        return [Hint("--full lists every change and draws every policy.")]
    samples = [Sample.of(regime.problem, style) for _, regime, _ in shown]
    policies = [(title, regime.decisions, changed) for title, regime, changed in shown]
    when = "" if samples[0].problem.criterion.horizon is None else " at time 0"
    page = [Heading(f"Optimal policy{when}, by {result.name}"), *arrows(samples, policies)]
    if len(shown) > 1:
        page.append(Note(f"{MARK} changed from the range before", "muted"))
    return page


def _verdict(result: Thresholds, ends: list[str]) -> Document:
    notes: Document = []
    if infinite := [place for place, regime in enumerate(result.regimes) if regime.infinite]:
        span = f"{ends[infinite[0]]} and {ends[infinite[-1] + 1]}"
        notes.append(Note(f"Between {span} some values are infinite. There, the gain per step ranks the actions."))
    if result.resolution is None:
        return [*notes, Note("Complete: each policy was followed to where it stops being optimal.", "good")]
    missed = f"A change within a stretch narrower than {bound(result.resolution)} may have been missed."
    return [*notes, Note(f"Not complete: {result.caveat}. {missed}", "bad")]
