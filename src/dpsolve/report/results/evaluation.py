"""An evaluation: the policy's values, as `run` shows values, and then its loss against the optimal policy."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np

from dpsolve.analysis.evaluation import Evaluation
from dpsolve.analysis.lookahead import first_optimal
from dpsolve.model.arrays import Floats
from dpsolve.model.policy import numbering
from dpsolve.model.spaces import Column
from dpsolve.report.document import Document, Heading, Hint, Note
from dpsolve.report.formats.columns import chunks
from dpsolve.report.fractions import texts
from dpsolve.report.names import state_name, time_unit
from dpsolve.report.parts.randomised import probability_cells, probability_column, probability_items, taken
from dpsolve.report.parts.sample import Sample
from dpsolve.report.parts.steps import steps
from dpsolve.report.parts.tables import Layer, key
from dpsolve.report.results import solution, solution_data
from dpsolve.report.results.problem import introduction
from dpsolve.report.results.solution import accuracy, headlines, noise_of, q_values, value_layers
from dpsolve.report.results.solution_data import column_if
from dpsolve.report.style import Style, counted
lazy from dpsolve.report.page.frames import Track
lazy from dpsolve.report.page.tracks import track_of


def document(result: Evaluation, style: Style) -> Document:
    sample = Sample.of(result.problem, style)
    return [
        *introduction(result.problem),
        *([Note(f"Policy: {result.given.name}")] if result.given.name else []),
        *_steps(result, sample, style),
        *_values(result, sample, style),
        *q_values(result, sample, style),
        *_losses(result, sample, style),
        *headlines(result, style, with_action=not _is_random(result, result.decisions.t)),
        *verdict(result),
    ]


def tracks(result: Evaluation, style: Style) -> list[Track]:
    return [track_of(result, style, given=result.given)]


def data(result: Evaluation, style: Style) -> dict[str, Any]:
    fields, problem = solution_data.data(result, style, optimising=False), result.problem

    def with_probabilities(part: dict[str, Any], t: int) -> dict[str, Any]:
        random = "policy" in part and _is_random(result, t)
        return part | {"policy": probability_items(problem, result.given, t)} if random else part

    if result.stages:
        fields["stages"] = (with_probabilities(stage, stage["t"]) for stage in fields["stages"])
    fields["greedy_actions"] = fields["optimal_actions"]
    fields["optimal_actions"] = result.best and solution_data.data(result.best, Style())["optimal_actions"]
    if result.fractions:
        fields["fractions"] |= {name: texts(lost) for name, lost in _loss_columns(result.fractions)}
    return with_probabilities(fields, result.decisions.t) | dict(_loss_columns(result))


def records(result: Evaluation, style: Style) -> Iterator[list[Column]]:
    """The rows of `run`, with a randomised policy's probabilities as the action, and the loss beside the answer."""
    problem, horizon = result.problem, result.problem.criterion.horizon
    answer_at = result.iterations if horizon is None else horizon - result.iterations
    has_clock = bool(result.stages or style.trace)  # a first column with the time or the iteration
    action_index = has_clock + len(problem.states.axes) + 1
    for batch, at in zip(solution_data.records(result, style, optimising=False), cycle(chunks(len(result.values)))):
        when = int(batch[0].levels[0]) if has_clock else answer_at
        t, has_action = (when, when != horizon) if result.stages else (result.decisions.t, when == answer_at)
        if has_action and _is_random(result, t):
            batch[action_index] = probability_column(problem, result.given, t, at)
        yield batch + [column_if(name, lost[at], when == answer_at) for name, lost in _loss_columns(result)]


def _is_random(result: Evaluation, t: int) -> bool:
    problem = result.problem
    return problem.criterion.horizon != 0 and len(result.given.rule(t).pairs) > numbering(problem, t).n_states


def _loss_columns(result: Evaluation) -> list[tuple[str, Floats]]:
    return [("loss", result.loss)] + ([] if result.bias_loss is None else [("bias_loss", result.bias_loss)])


def _steps(result: Evaluation, sample: Sample, style: Style) -> Document:
    """A policy that is the same at every time is drawn once, with the answer."""
    timed = result.given.times is not None
    stages = tuple(
        stage._replace(decisions=taken(result.problem, result.given, stage.t) if timed and stage.decisions else None)
        for stage in result.stages
    )
    page = steps(replace(result, stages=stages), sample, style)
    if page and isinstance(page[0], Heading) and not stages:
        page[0] = Heading("Sweeps of policy evaluation" + (", with the greedy policy of each" if style.trace else ""))
    return page


def _values(result: Evaluation, sample: Sample, style: Style) -> Document:
    problem, t, layers = result.problem, result.decisions.t, value_layers(result, sample, style)
    heading = "Values of the policy"
    if not result.converged:
        heading += f" after {counted(result.iterations, 'sweep')}"
    elif problem.criterion.horizon is not None:
        heading += f" at time {t}"
    heading += sample.remark
    if problem.criterion.horizon == 0:
        return [Heading(heading), sample.tables(layers)]
    cells = probability_cells(sample.layout, result.given, t, sample.states)
    layers.append(Layer("policy", cells, align="c"))
    if not result.converged and sample.whole and problem.criterion.horizon is None:
        greedy = first_optimal(result.decisions.lookahead, len(problem.states), t)
        layers.append(Layer("greedy", sample.policy(greedy), align="c"))
    notes = key(sample.layout, cells, several="chosen at random")
    if result.given.rule(t).rounded:
        notes.append(Note("Some actions were not on offer, and the nearest that is was taken instead."))
    return [Heading(heading), sample.tables(layers), *notes]


def _losses(result: Evaluation, sample: Sample, style: Style) -> Document:
    """Under the average criterion, the bias counts only once no gain is lost."""
    if (best := result.best) is None:
        return [Note("The loss is not known, since the optimal values could not be certified. `dpsolve run` says why.")]
    lost, what, optimum = result.loss, "value", best.values
    if best.gain is not None and result.bias_loss is not None:
        if not lost.any() and (result.bias_loss != result.bias_loss).all():
            return [Heading("No loss of gain in any state. The loss of bias is not certified.")]
        what, lost, optimum = ("gain", lost, best.gain) if lost.any() else ("bias", result.bias_loss, optimum)
    if not lost.any():
        return [Heading("No loss: the policy is optimal in every state.")]
    heading = f"Loss of {what} against the best"
    if not result.converged and result.problem.criterion.horizon is None:
        heading += " (exact, not that of these sweeps)"
    page: Document = [Heading(heading)]
    if what == "bias":
        page.append(Note("The policy has the best gain from every state, and loses only on the way there."))
    worst, start = int(lost.argmax()), result.problem.start
    if what == "gain" and np.ptp(lost) <= 2 * (best.gain_bound or 0.0) + (
        0 if best.problem.is_exact else 1e-9 * lost.max()
    ):
        text = f"{style.number(lost[worst])} per {time_unit(result.problem)} from every state: "
        text += f"the best gain is {style.number(optimum[worst])}"
    else:
        noise = noise_of(best) + noise_of(result)
        named = {"loss": _rounded(lost, style), f"best {what}": optimum}
        page.append(sample.tables([sample.values(title, values, style, noise) for title, values in named.items()]))
        text = f"Loss in {np.count_nonzero(lost):,} of {counted(len(lost), 'state')}; "
        text += f"the most is {style.number(lost[worst], 4)}, in state {state_name(result.problem, worst)}"
        if result.problem.has_start and start != worst:
            text += f". The start loses {style.number(result.problem.at_start(lost), 4)}"
    page.append(Note(text + "."))
    if not sample.whole:
        page.append(Hint("--output FILE.csv or --format json gives every state.", "muted"))
    return page


def _rounded(lost: Floats, style: Style) -> Floats:
    """To four figures of the largest, so that the many tiny losses do not set the number of decimals."""
    if lost.dtype.hasobject:
        return lost
    largest = lost[np.isfinite(lost)].max(initial=0)
    if style.precision_is_chosen or not 1e-9 < largest < 1e9:
        return lost
    return lost.round(3 - int(np.floor(np.log10(largest))))


def verdict(result: Evaluation) -> list[Note]:
    notes = solution.verdict(result)
    if result.converged and result.method in ("auto", "pi", "lp"):
        notes[0] = Note(f"The policy's own values: {accuracy(result)}", "good")
    return notes
