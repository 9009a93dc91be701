"""What was learned, as a page: the estimates beside the exact answer, then what the learned policies lose."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from dpsolve.analysis.learning.result import LATE_EPISODES, Learner, Learning, Snapshot
from dpsolve.model.arrays import Bools, Floats
from dpsolve.model.solution import Decisions
from dpsolve.report.document import Cell, Document, Heading, Hint, Note, Table
from dpsolve.report.names import action_names, level, state_names
from dpsolve.report.parts.differences import MARK
from dpsolve.report.parts.layout import evenly
from dpsolve.report.parts.sample import Sample
from dpsolve.report.parts.tables import ROLE_SIGNS, Layer, Scale, key, value_cells
from dpsolve.report.results.learning_data import data, records
from dpsolve.report.results.learning_updates import explanation
from dpsolve.report.results.problem import introduction
from dpsolve.report.results.solution import q_table
from dpsolve.report.style import Style, counted
lazy from dpsolve.analysis.lookahead import restricted
lazy from dpsolve.report.page.frames import MOST_TRACKS, Backup, Frame, Track, room_for_frames, sample_for

__all__ = ["data", "document", "records", "tracks"]

METHOD_NAMES = {
    "q": "Q-learning",
    "sarsa": "SARSA",
    "expected-sarsa": "expected SARSA",
    "td": "TD(0)",
    "mc": "Monte Carlo",
    "model": "estimated model",
}
UNVISITED = "?"
SHOWN_STAGES = 5  # a longer horizon is shown at time 0 only
TRACED = 20  # rows of the learning curve


def document(result: Learning, style: Style) -> Document:
    page: Document = []
    for _, group in groupby(result.learners, lambda learner: id(learner.problem)):
        learners = list(group)
        first, sample = learners[0], Sample.of(learners[0].problem, style)
        page += [*introduction(first.problem), Note(source(result, first))]
        if first.followed and first.followed.name:
            page.append(Note(f"Policy followed: {first.followed.name}"))
        for learner in learners:
            page += explanation(learner, label(learner), style)
            page += _shown(learner, sample, style)
        for predicts in (True, False):
            for t in (
                _times(first, style) if (alike := [each for each in learners if each.predicts == predicts]) else ()
            ):
                page += _beside_the_answer(alike, t, sample, style)
        if len(_times(first, style)) < first.last.layout.n_stages:
            page.append(Hint("There is a table for each stage: --full shows them all, as do JSON and CSV.", "muted"))
    return [*page, *_curves(result, style), *_summary(result, style)]


def tracks(result: Learning, style: Style) -> list[Track]:
    """One for each learner, with a frame for each episode at which its tables were kept."""
    learners, found = [result.learners[place] for place in evenly(len(result.learners), MOST_TRACKS)], []
    for learner in learners:
        sample = sample_for(learner.problem, style)
        kept = evenly(len(learner.snapshots), room_for_frames(sample, len(learners)))
        frames = [_frame(learner, learner.snapshots[place], sample, style) for place in kept]
        note = f"all values are estimates; {UNVISITED} not yet visited"
        note += "; red boxes: the greedy action is not optimal" if learner.exact and not learner.predicts else ""
        found.append(Track(label(learner), sample, frames, note))
    return found


def label(learner: Learner) -> str:
    """Such as `SARSA, alpha = 0.5`."""
    settings = (f"{name} = {level(value)}" for name, value in learner.setting.items())
    return ", ".join([METHOD_NAMES[learner.method], *settings])


def source(result: Learning, learner: Learner) -> str:
    """Where the steps came from."""
    episodes = counted(learner.episodes, "episode")
    if result.source is not None:
        return f"{counted(learner.steps, 'recorded step')} in {episodes}, from {result.source}"
    runs = f"{result.runs:,} runs of " if result.runs > 1 else ""
    return f"{runs}{episodes} of at most {counted(learner.cap or 0, 'step')}, seed {result.seed}"


def mistakes(learner: Learner, snapshot: Snapshot, t: int = 0) -> Bools:
    """The visited states whose greedy action is not an optimal one."""
    decisions, (_, best) = snapshot.decisions(t), _exact(learner, t)
    wrong = np.zeros(len(learner.problem.states), bool)
    if best and decisions:
        state, action, _, optimal = best.lookahead
        wrong[state[(action == decisions.action[state]) & ~optimal]] = True
    return wrong & snapshot.visited(t)


def _frame(learner: Learner, snapshot: Snapshot, sample: Sample, style: Style) -> Frame:
    decisions, backup = snapshot.decisions(), None
    if decisions:
        backup = Backup("estimates of Q", 0, restricted(decisions.lookahead, sample.states))
    known = {"exact loss": snapshot.loss, "RMS error": snapshot.rms_error, "estimated gain": snapshot.gain}
    facts = ", ".join(f"{name} {style.number(value, 3)}" for name, value in known.items() if value is not None)
    title = f"After {counted(snapshot.episode, 'episode')}{_when(learner, 0)}"
    values = np.where(snapshot.visited(), snapshot.values(), np.nan)
    return Frame(snapshot.episode, title, values, decisions, backup, facts, marked=mistakes(learner, snapshot))


def _exact(learner: Learner, t: int) -> tuple[Floats | None, Decisions | None]:
    if learner.exact is None:
        return None, None
    stage = learner.exact.stages[t] if t else learner.exact
    return stage.values, stage.decisions


def _times(learner: Learner, style: Style) -> range:
    stages = learner.last.layout.n_stages
    return range(stages if stages <= SHOWN_STAGES or style.full else 1)


def _shown(learner: Learner, sample: Sample, style: Style) -> Document:
    """The tables after the episodes that were asked for."""
    page: Document = []
    wants_last = style.q or (style.show and style.show.last and not style.trace)
    for snapshot in learner.snapshots:
        for t in _times(learner, style) if snapshot.is_listed or (snapshot is learner.last and wants_last) else ():
            heading = f"{label(learner)} after {counted(snapshot.episode, 'episode')}{_when(learner, t)}{sample.remark}"
            if (decisions := snapshot.decisions(t)) is None:
                page += [Heading(heading), sample.tables([_values("estimate", snapshot.values(t), sample, style)])]
            else:
                page += [Heading(f"{heading}: estimates of Q (* greedy)"), q_table(sample, decisions, style)]
    return page


def _beside_the_answer(learners: Sequence[Learner], t: int, sample: Sample, style: Style) -> Document:
    first, (exact, _) = learners[0], _exact(learners[0], t)
    named = [(label(each), np.where(each.last.visited(t), each.last.values(t), np.nan)) for each in learners]
    what, answer = ("Estimated values of the policy", "exact") if first.predicts else ("Estimated values", "optimal")
    if first.problem.criterion.average:
        what = what.replace("values", "differential values")
        named = [(title, values if exact is None else _aligned(values, exact)) for title, values in named]
    if exact is not None:
        named.append((answer, exact))
    everything = np.concatenate([values[sample.states] for _, values in named])
    layers = [_values(title, values, sample, style, everything) for title, values in named]
    beside = "" if exact is None else f", beside the {answer} ones"
    page: Document = [Heading(f"{what}{_when(first, t)}{beside}{sample.remark}"), sample.tables(layers)]
    if exact is not None and first.problem.criterion.average:
        page.append(Note("Differential values are fixed up to a constant: these are shifted to the bias.", "muted"))
    if not first.predicts:
        page += [Heading(f"Greedy policy{_when(first, t)}{sample.remark}"), *_policies(learners, t, sample)]
    if any(cell.text == UNVISITED for layer in layers for cell in layer.cells):
        page.append(Note(f"{UNVISITED} never visited", "muted"))
    return page


def _policies(learners: Sequence[Learner], t: int, sample: Sample) -> Document:
    layers, plain, (_, best) = [], [], _exact(learners[0], t)
    for learner in learners:
        decisions, wrong = learner.last.decisions(t), mistakes(learner, learner.last, t)
        assert decisions is not None
        cells = _one_action_if_wrong(sample, decisions, wrong)
        unvisited = ~learner.last.visited(t)
        for role in ROLE_SIGNS:  # such a cell has a sign of its own, and no choice to learn
            unvisited[learner.problem.marks.get(role, [])] = False
        plain += [cell for cell, state in zip(cells, sample.states, strict=True) if not unvisited[state]]
        cells = [
            Cell(UNVISITED, tone="muted") if unvisited[s] else Cell(cell.text + MARK, tone="bad") if wrong[s] else cell
            for cell, s in zip(cells, sample.states, strict=True)
        ]
        layers.append(Layer(label(learner), cells, align="c"))
    if best:
        layers.append(Layer("optimal", sample.policy(best), align="c"))
        plain += layers[-1].cells
    is_marked = any(cell.tone == "bad" for layer in layers for cell in layer.cells)
    marks = [Note(f"{MARK} not an optimal action", "muted")] if is_marked else []
    return [sample.tables(layers), *key(sample.layout, plain), *marks]


def _one_action_if_wrong(sample: Sample, decisions: Decisions, wrong: Bools) -> list[Cell]:
    """Ties are shown, except where a mark must say which action it is about."""
    lookahead = decisions.lookahead
    shown = lookahead.optimal & (~wrong[lookahead.state] | (lookahead.action == decisions.action[lookahead.state]))
    return sample.policy(Decisions(decisions.t, decisions.action, lambda: lookahead._replace(optimal=shown)))


def _values(title: str, values: Floats, sample: Sample, style: Style, together: Floats | None = None) -> Layer:
    """Layers that are read `together` share their decimals and their shades."""
    shown = values[sample.states]
    together = shown if together is None else together
    cells = value_cells(shown, style.numbers(together, 3), Scale.of(together))
    blank = Cell(UNVISITED, tone="muted")
    return Layer(title, [blank if unknown else cell for cell, unknown in zip(cells, np.isnan(shown), strict=True)])


def _aligned(values: Floats, bias: Floats) -> Floats:
    known = np.isfinite(values) & np.isfinite(bias)
    return values - np.median(values[known] - bias[known]) if known.any() else values


def _when(learner: Learner, t: int) -> str:
    return "" if learner.problem.criterion.horizon is None else f" at time {t}"


def _curves(result: Learning, style: Style) -> Document:
    """With --trace: the loss, or in prediction the error, as the episodes go by."""
    page: Document = []
    for learner in result.learners if style.trace else ():
        name = "RMS error" if learner.predicts else "loss"
        points = [(s.episode, s.rms_error if learner.predicts else s.loss) for s in learner.snapshots]
        points = points if style.full else points[:: -max(1, len(points) // TRACED)][::-1]
        if rows := [[f"{episode:,}", style.number(y, 4)] for episode, y in points if y is not None]:
            page += [Heading(f"{label(learner)}: {name} by episode"), Table(rows, ["episode", name])]
    return page


def _summary(result: Learning, style: Style) -> Document:
    learners, problem = result.learners, result.problem
    late = f"{problem.objective} per episode"
    columns: dict[str, list[Any]] = {
        late: [learner.late_return for learner in learners],
        "gain": [learner.gain for learner in learners],
        "RMS error": [learner.rms_error if learner.predicts else None for learner in learners],
        "loss": [learner.loss for learner in learners],
    }
    columns = {name: column for name, column in columns.items() if any(number is not None for number in column)}
    rows = [
        [label(learner), f"{learner.steps:,}", *("" if x is None else style.number(x, 4) for x in numbers)]
        for learner, *numbers in zip(learners, *columns.values(), strict=True)
    ]
    page: Document = [Heading("How well it went"), Table(rows, ["", "steps", *columns], labels=1, align="lr")]
    notes = [f"{late}: undiscounted, over the last {min(LATE_EPISODES, learners[0].episodes):,}"]
    if "loss" in columns:
        where = "at the start" if problem.has_start else "in the average state"
        median = f", as the median of {result.runs:,} runs" if result.runs > 1 else ""
        what = "gain" if problem.criterion.average else "value"
        notes.append(f"loss: the {what} that the greedy policy gives up {where}, evaluated exactly{median}")
    page += [Note(text, "muted") for text in notes]
    for name in ("alpha", "epsilon"):
        if texts := dict.fromkeys(filter(None, (getattr(learner, name) for learner in learners))):
            page.append(Note(f"{name}: {'; '.join(texts)}", "muted"))
    page += _start(result, style)
    means = f", averaged over {result.runs:,} runs," if result.runs > 1 else ""
    page.append(Note(f"Learned values{means} are estimates: they have no error bound."))
    if any(learner.loss == np.inf for learner in learners):
        page.append(
            Hint("An infinite loss is that of a policy that may never end. More --episodes may cure it.", "muted")
        )
    return page


def _start(result: Learning, style: Style) -> Document:
    """The estimate at the start beside the exact value, if there is one learner."""
    learner, problem = result.learners[0], result.problem
    exact = learner.exact
    if exact is None or any(other.exact is not exact for other in result.learners):
        return []
    word = "exact" if learner.predicts else "optimal"
    if exact.gain is not None:
        gain = problem.at_start(exact.gain) if problem.has_start else exact.gain.mean()
        return [Note(f"The {word} gain is {style.number(gain)}.", "strong")]
    if not problem.has_start:
        return []
    facts = [f"{word} value {style.number(problem.at_start(exact.values))}"]
    if len(result.learners) == 1:
        facts.insert(0, f"estimated value {style.number(problem.at_start(learner.values))}")
    if problem.start is None:
        return [Note(f"Start: {', '.join(facts)}", "strong")]
    start = np.array([problem.start])
    if len(result.learners) == 1 and learner.decisions:
        facts.append(f"greedy action {action_names(problem, 0, start, learner.decisions.action[start])[0]}")
    return [Note(f"Start {state_names(problem, start)[0]}: {', '.join(facts)}", "strong")]
