"""A policy's Markov chain: a table by state or marginals by variable, then its classes, means and error bounds."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from dpsolve.analysis.chain.result import Chain, Partition, Reach
from dpsolve.model.arrays import Floats, Ints, sums_by
from dpsolve.model.spaces import Axis, Column
from dpsolve.report.document import Document, Heading, Hint, Note, Panels, Table, Verdict, titled
from dpsolve.report.formats.columns import chunks, column, constant, interleave, json_items, json_list
from dpsolve.report.formats.json import Items
from dpsolve.report.fractions import texts
from dpsolve.report.names import level, state_name, state_names
from dpsolve.report.parts.sample import Sample
from dpsolve.report.parts.tables import Layer, value_cells
from dpsolve.report.results.problem import introduction
from dpsolve.report.results.solution_data import state_items
from dpsolve.report.style import NumberFormat, Style, bound, counted, significant

TABLED_STATES = 120  # of a list; a grid is drawn whole as long as the other commands draw it
GRID_COLUMNS = 25
MARGINAL_ROWS = 20
LISTED_CLASSES, LISTED_MEMBERS = 10, 8
NEGLIGIBLE = 5e-5  # a tail of a marginal that prints as 0


def document(result: Chain, style: Style) -> Document:
    problem, sample = result.problem, Sample.of(result.problem, style)
    top = titled(problem.name, counted(len(problem.states), "state")) if problem.incomplete else introduction(problem)
    page: Document = [*top, Heading(heading(result))]
    if result.start_is_assumed:
        why = "There is no start, and the answer depends on it"
        page += [Note(f"{why}: every state is taken as equally likely."), Hint("Add 'start', or --start.", "muted")]
    shares = distributions(result)
    if _is_tabled(sample, style):
        layers = [Layer(title, value_cells(each[sample.states], _probability(style))) for title, each in shares.items()]
        page += [*([Note(sample.remark[2:], "muted")] if sample.remark else []), sample.tables(layers)]
    else:
        page += _marginals(result, shares, style)
    page += _ended(result, style)
    if result.means:
        page.append(_means(result, style))
    if result.reach:
        page += _reach(result, result.reach, sample, style)
    if result.partition:
        page += _classes(result, result.partition, style)
    return [*page, *_accuracy(result)]


def data(result: Chain, style: Style) -> dict[str, Any]:
    problem, reach = result.problem, result.reach
    fields: dict[str, Any] = {"kind": problem.kind, "horizon": problem.criterion.horizon, "policy": result.policy_name}
    fields |= {"discretised": problem.discretised, "uniform_start": result.start_is_assumed}
    fields |= {"error_bound": _known(result.error_bound), "residual": result.residual, "states": state_items(problem)}
    fields |= {"long_run": result.long_run, "ended": result.ended, "means": dict(result.means)}
    fields["mean_error_bounds"] = {name: _known(error) for name, error in result.mean_errors.items()}
    fields["marginals"] = {
        axis.name: {"values": axis.levels, "long_run": shares}
        for axis, shares in zip(problem.states.axes, result.marginals().values(), strict=True)
        if len(problem.states.axes) > 1
    }
    if result.after is not None:
        fields |= {"steps": result.steps, "after": result.after, "after_ended": result.after_ended}
        fields["after_error_bound"] = _known(result.after_error)
    if reach:
        fields["reach"] = {"to": np.flatnonzero(reach.target.states), "probability": reach.probability}
        fields["reach"] |= {"steps": reach.steps, "probability_error_bound": _known(reach.probability_error)}
        fields["reach"]["steps_error_bound"] = _known(reach.steps_error)
    if result.fractions:
        fields["fractions"] = _fraction_fields(result.fractions)
    return fields | {"classes": result.partition and _class_items(result.partition)}


def records(result: Chain, style: Style) -> Iterator[list[Column]]:
    """A row for each state. The means, which belong to no state, are repeated in every row."""
    columns = {"long_run": result.long_run} | ({} if result.after is None else {"after": result.after})
    if result.reach:
        columns |= {"reach_probability": result.reach.probability, "reach_steps": result.reach.steps}
    for at in chunks(len(result.long_run)):
        batch = [*result.problem.states.columns(at), *(column(name, each[at]) for name, each in columns.items())]
        if partition := result.partition:
            truths, own = np.array(["false", "true"], object), partition.of_state[at]
            batch += [column("class", own), Column("recurrent", truths, partition.recurrent[own].view(np.int8))]
        yield batch + [constant(f"mean_{name}", mean, len(at)) for name, mean in result.means.items()]


def heading(result: Chain) -> str:
    text = "Markov chain"
    if result.has_choices:
        text += (
            " of the optimal policy"
            if result.policy_name is None
            else f" of the policy {result.policy_name or 'given'}"
        )
    if len(starts := np.flatnonzero(result.start)) == 1:
        return f"{text}, from state {state_name(result.problem, int(starts[0]))}"
    return f"{text}, from the start distribution" if result.problem.has_start else text


def distributions(result: Chain) -> dict[str, Floats]:
    """By their titles."""
    shares = {"long run" if result.problem.criterion.horizon is None else "share of time": result.long_run}
    if result.after is None or result.steps is None:
        return shares
    when = f"at time {level(result.steps)}" if result.problem.clock else f"after {counted(int(result.steps), 'step')}"
    return shares | {when: result.after}


def steps_word(result: Chain) -> str:
    return "time" if result.problem.clock else "steps"


def _fraction_fields(exact: Chain) -> dict[str, Any]:
    """Each has the shape of the JSON field with the same name."""
    fields: dict[str, Any] = {"long_run": texts(exact.long_run), "ended": str(exact.ended)}
    fields["means"] = {name: str(mean) for name, mean in exact.means.items()}
    if exact.after is not None:
        fields |= {"after": texts(exact.after), "after_ended": str(exact.after_ended)}
    if exact.reach:
        fields["reach"] = {"probability": texts(exact.reach.probability), "steps": texts(exact.reach.steps)}
    return fields


def _known(error: float) -> float | None:
    return error if error < math.inf else None


def _is_tabled(sample: Sample, style: Style) -> bool:
    if style.full or len(sample.states) <= TABLED_STATES:
        return sample.whole
    return sample.whole and sample.layout.is_grid and max(sample.problem.states.shape) <= GRID_COLUMNS


def _probability(style: Style) -> NumberFormat:
    """Four decimals, unless the reader chose otherwise. A small probability keeps one figure."""
    if style.precision_is_chosen:
        return style.numbers([])

    def write(share: float) -> str:
        if not isinstance(share, float):
            return str(share)
        return f"{share:.4f}" if share >= NEGLIGIBLE else significant(share, 1)

    return write


def _marginals(result: Chain, shares: dict[str, Floats], style: Style) -> Document:
    tables, write = [], _probability(style)
    marginals = [result.marginals(each) for each in shares.values()]
    for axis in result.problem.states.axes:
        columns = [each[axis.name] for each in marginals]
        names, group = _grouped(axis, np.sum(columns, axis=0).astype(float))
        sums = [sums_by(group[group >= 0], each[group >= 0], len(names)).tolist() for each in columns]
        rows = [[name, *map(write, row)] for name, *row in zip(names, *sums, strict=True)]
        if axis.levels.dtype.kind in "if" and not result.ended and not result.after_ended:
            rows.append(["mean", *(style.number(_mean(axis.levels, each), 5) for each in columns)])
        tables.append(Table(rows, [axis.name, *shares], labels=1, align="lr" if axis.has_names else "r"))
    advice = "--output FILE.csv or --format json gives every state, and --full draws them."
    return [Panels(tables), Hint(advice, "muted")]


def _mean(levels: Floats, shares: Floats) -> float:
    """0 where it is only what rounding leaves of terms that cancel."""
    terms = levels * shares.astype(float)
    return float(terms.sum()) if abs(terms.sum()) > 1e-12 * abs(terms).sum() else 0.0


def _grouped(axis: Axis, mass: Floats) -> tuple[list[str], Ints]:
    """The rows of a marginal, and each value's row. Many numbers are put in ranges; else the likeliest are kept."""
    count = len(axis.levels)
    if count <= MARGINAL_ROWS or not mass.any():
        shown = min(count, MARGINAL_ROWS)
        return list(map(level, axis.levels[:shown].tolist())), np.where(np.arange(count) < shown, np.arange(count), -1)
    if axis.has_names or np.count_nonzero(mass) < MARGINAL_ROWS:
        likeliest = np.sort(np.argsort(-mass, kind="stable")[: min(MARGINAL_ROWS - 1, int(np.count_nonzero(mass)))])
        group = np.full(count, len(likeliest))
        group[likeliest] = np.arange(len(likeliest))
        return [*map(level, axis.levels[likeliest].tolist()), f"{count - len(likeliest):,} others"], group
    order = np.argsort(axis.levels, kind="stable")
    low, high = np.searchsorted(np.cumsum(mass[order]) / mass.sum(), [NEGLIGIBLE, 1 - NEGLIGIBLE]).tolist()
    width = math.ceil((high + 1 - low) / (MARGINAL_ROWS - 2))
    edges = np.unique([0, *range(low, min(high + 1 + width, count), width), count])  # each tail is one row
    ends = [axis.levels[order[[first, last - 1]]].tolist() for first, last in pairwise(edges)]
    names = [level(first) if first == last else f"{level(first)} to {level(last)}" for first, last in ends]
    return names, np.searchsorted(edges, np.argsort(order), "right") - 1


def _ended(result: Chain, style: Style) -> list[Note]:
    ends = zip(distributions(result), (result.ended, result.after_ended), strict=False)
    shares = [f"{_probability(style)(share)} ({title})" for title, share in ends]
    return [Note(f"Ended, and in no state: {', '.join(shares)}")] if result.ended or result.after_ended else []


def _means(result: Chain, style: Style) -> Table:
    rows = [[name, style.number(mean), _error(result.mean_errors[name])] for name, mean in result.means.items()]
    title = "long-run mean" if result.problem.criterion.horizon is None else "mean over the stages"
    width = 3 if any(result.mean_errors.values()) else 2
    return Table([row[:width] for row in rows], ["report", title, "error ≤"][:width], labels=1, align="lr")


def _error(error: float) -> str:
    return bound(error) if error < math.inf else "unknown"


def _reach(result: Chain, reach: Reach, sample: Sample, style: Style) -> Document:
    within = "" if result.problem.criterion.horizon is None else " within the horizon"
    mean = f"expected {steps_word(result)}"
    layers = [
        Layer("probability", value_cells(reach.probability[sample.states], _probability(style))),
        sample.values(mean, reach.steps, style, reach.steps_error),
    ]
    page: Document = [Heading(f"Reaching {reach.target.name}{within}{sample.remark}"), sample.tables(layers)]
    starts = np.flatnonzero(result.start)
    if result.problem.has_start or len(starts) == 1:
        probability, steps = ((result.start[starts] * each[starts]).sum() for each in (reach.probability, reach.steps))
        text = f"From the start: probability {style.number(probability)}, {mean} {style.number(steps)}"
        page.append(Note(text, "strong"))
    return page


def _classes(result: Chain, partition: Partition, style: Style) -> Document:
    count, recurrent = len(partition.recurrent), int(partition.recurrent.sum())
    if count == recurrent == 1:
        period = int(partition.period[0])
        return [Note("The chain is irreducible" + (f", with period {period}." if period > 1 else " and aperiodic."))]
    shown = np.arange(count)
    if count > LISTED_CLASSES and not style.full:
        shown = np.flatnonzero(partition.recurrent)[:LISTED_CLASSES]
    rows = []
    for number in shown.tolist():
        members, is_recurrent = np.flatnonzero(partition.of_state == number), partition.recurrent[number]
        names = state_names(result.problem, members if style.full else members[:LISTED_MEMBERS])
        listed = " ".join(names) + (f" ... ({len(members):,} states)" if len(names) < len(members) else "")
        kind = "transient" if not is_recurrent else "recurrent" if len(members) > 1 else "absorbing"
        rows.append([kind, str(partition.period[number]) if kind == "recurrent" else "", listed])
    transient = np.count_nonzero(~partition.recurrent[partition.of_state])
    title = f"{counted(count, 'communicating class', 'communicating classes')}: {recurrent:,} recurrent"
    rest = f"and {counted(int(transient), 'transient state')}" if recurrent else "so every run ends"
    page: Document = [Heading(f"{title}, {rest}")]
    return page + ([Table(rows, ["class", "period", "states"], align="lrl")] if rows else [])


def _class_items(partition: Partition) -> Items:
    members, starts = partition.members()

    def write(at: Ints) -> bytes:
        states = np.empty(len(at), object)
        is_single = np.diff(starts[at[0] : at[-1] + 2]) == 1
        if is_single.any():
            states[is_single] = json_items(members[starts[at[is_single]]])
        states[~is_single] = [json_list(members[starts[c] : starts[c + 1]])[1:-1] for c in at[~is_single]]
        recurrent = np.array([b"false", b"true"], object)[partition.recurrent[at].view(np.int8)]
        period = np.where(partition.period[at] > 0, json_items(partition.period[at]), np.array(b"null", object))
        return interleave(len(at), b'{"states":[', states, b'],"recurrent":', recurrent, b',"period":', period, b"},")

    return Items(len(partition.recurrent), write)


def _accuracy(result: Chain) -> list[Note]:
    if result.problem.is_exact or result.fractions:
        return [Verdict("Exact: computed in fractions", "good")]
    errors = dict(zip(distributions(result), (result.error_bound, result.after_error), strict=False))
    if result.reach:
        errors |= {"probability": result.reach.probability_error, steps_word(result): result.reach.steps_error}
    bounds = ", ".join(f"{title} {_error(error)}" for title, error in errors.items())
    if max(errors.values()) < math.inf:
        return [Note(f"Error bounds: {bounds}", "good")]
    residual = f"; the residual of the long run is {significant(result.residual, 2)}" * (result.error_bound == math.inf)
    return [Note(f"Not certified. Error bounds: {bounds}{residual}", "bad")]
