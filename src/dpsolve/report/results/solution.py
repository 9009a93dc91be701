"""A solution as a page: the iterations, then the values and the policy, then how far they can be trusted."""

from functools import partial

import numpy as np

from dpsolve.model.solution import Lookahead, Solution
from dpsolve.report.document import Cell, Document, Heading, Hint, Note, Table, convergence_note
from dpsolve.report.names import METHOD_NAMES, action_column, action_names, distinct, level, state_names
from dpsolve.report.parts.sample import Sample
from dpsolve.report.parts.steps import steps
from dpsolve.report.parts.tables import Layer, by_state, key, value_cells
from dpsolve.report.results.problem import introduction
from dpsolve.report.results.solution_data import data, records
from dpsolve.report.style import Style, bound, counted

__all__ = ["data", "document", "records"]

Q_COLUMNS = 10  # with more actions than this, Q-values are listed pair by pair
COMMONEST_ACTIONS = 5


def document(solution: Solution, style: Style) -> Document:
    sample = Sample.of(solution.problem, style)
    return [
        *introduction(solution.problem),
        *steps(solution, sample, style),
        *_answer(solution, sample, style),
        *q_values(solution, sample, style),
        *([] if sample.whole else _summary(solution, style)),
        *headlines(solution, style),
        *verdict(solution),
    ]


def verdict(solution: Solution) -> list[Note]:
    """The closing line: the method, the iterations and the bound."""
    if solution.problem.criterion.horizon is None:
        how = f"{METHOD_NAMES.get(solution.method, solution.method)}, {counted(solution.iterations, 'iteration')}"
    else:
        how = f"backward induction, {counted(solution.iterations, 'stage')}"
    error = f"error ≤ {bound(solution.error_bound)}" if solution.error_bound < np.inf else "no error bound is known"
    notes = [convergence_note(solution.converged, f"{how}, {error}")]
    if solution.problem.discretised:
        notes.append(Note("The bound is that of the discretised model: it leaves out the grid's error."))
    return notes


def value_layers(solution: Solution, sample: Sample, style: Style) -> list[Layer]:
    """The values or the bias, after the gain if that differs by state."""
    named = {"bias" if solution.problem.criterion.average else "value": solution.values}
    if solution.gain is not None and not _has_one_gain(solution):
        named = {"gain": solution.gain} | named
    return [sample.values(title, values, style, noise_of(solution)) for title, values in named.items()]


def _answer(solution: Solution, sample: Sample, style: Style) -> Document:
    problem, layers = solution.problem, value_layers(solution, sample, style)
    policy = sample.policy(solution.decisions)
    if problem.criterion.horizon == 0:
        return [Heading("Values at the horizon, with nothing to decide"), sample.tables(layers)]
    layers.append(Layer("policy", policy, align="c"))
    heading = "Optimal values and policy"
    if not solution.converged:
        heading = f"After {counted(solution.iterations, 'iteration')}: values and greedy policy, not certified optimal"
    elif problem.criterion.horizon is not None:
        heading += f" at time {solution.decisions.t}"
    if not sample.whole:
        heading += " (a sample, without ties)"
    return [Heading(heading), sample.tables(layers), *key(sample.layout, policy)]


def q_values(solution: Solution, sample: Sample, style: Style) -> Document:
    """If asked for: a column for each action, or a row for each pair if the actions are many."""
    if not style.q:
        return []
    problem, lookahead = solution.problem, solution.decisions.lookahead
    if not len(lookahead.q):
        return [Note("There are no Q-values, since no state has an action.")]
    row_of_state = np.full(len(problem.states), -1)
    row_of_state[sample.states] = np.arange(len(sample.states))
    shown = row_of_state[lookahead.state] >= 0
    state, action, q, optimal = Lookahead._make(array[shown] for array in lookahead)
    actions = distinct(action_column(problem, solution.decisions.t, state, action))
    cells = value_cells(q, style.numbers(q, noise=noise_of(solution)))
    stars = np.where(optimal, "*", " ").tolist()
    cells = [cell._replace(text=cell.text + star) for cell, star in zip(cells, stars, strict=True)]
    if len(actions.levels) > Q_COLUMNS:
        listed = [Cell(level(name)) for name in actions.values.tolist()]
        table = by_state(problem, [Layer("action", listed), Layer("Q ", cells)], state)
    else:
        columns = [[Cell("")] * len(sample.states) for _ in actions.levels]
        for code, row, cell in zip(actions.codes.tolist(), row_of_state[state].tolist(), cells, strict=True):
            columns[code][row] = cell
        layers = [Layer(level(name) + " ", column) for name, column in zip(actions.levels, columns, strict=True)]
        table = by_state(problem, layers, sample.states)
    return [Heading("Q-values: one step of each action, then the values above (* best)"), table]


def _summary(solution: Solution, style: Style) -> Document:
    """Statistics of all the states, for a page that shows only a sample."""
    problem, values = solution.problem, solution.values
    ends = np.array([values.argmin(), values.argmax()])
    lowest, highest = (
        f"{_number(solution, style, values[s])} in state {name}"
        for s, name in zip(ends, state_names(problem, ends), strict=True)
    )
    rows = [["lowest value", lowest], ["highest value", highest]]
    finite = values[np.isfinite(values)]
    infinite = len(values) - len(finite)
    if len(finite):
        rows.append(["mean value (finite)" if infinite else "mean value", _number(solution, style, finite.mean())])
    if infinite:
        rows.append(["infinite", counted(infinite, "state")])
    actions = distinct(action_column(problem, solution.decisions.t, np.arange(len(values)), solution.decisions.action))
    counts = np.bincount(actions.codes)
    for code in np.argsort(-counts, kind="stable")[:COMMONEST_ACTIONS]:
        name = actions.levels[code]
        rows.append(["terminal" if name is None else f"action {level(name)}", counted(int(counts[code]), "state")])
    if solution.strategy:
        rows.append(["strategy", solution.strategy])
    advice = "--output FILE.csv or --format json gives every state, and --full draws them."
    return [Table(rows, title=f"All {len(values):,} states", align="l"), Hint(advice, "muted")]


def headlines(solution: Solution, style: Style, with_action: bool = True) -> list[Note]:
    """The gain, if it is one number, and the value and action at the start."""
    problem, notes = solution.problem, []
    so_far = "" if solution.converged else " so far"
    number = partial(_number, solution, style)

    if solution.gain is not None and _has_one_gain(solution):
        gain = number(solution.gain[problem.start or 0])
        notes.append(
            Note(f"Gain{so_far}: an average {problem.objective} of {gain} per step, from every state", "strong")
        )
    if problem.start is not None:
        start = np.array([problem.start])
        facts = [f"{'bias' if problem.criterion.average else 'value'}{so_far} {number(solution.values[problem.start])}"]
        if solution.gain is not None and not notes:
            facts.insert(0, f"gain{so_far} {number(solution.gain[problem.start])}")
        (action,) = action_names(problem, solution.decisions.t, start, solution.decisions.action[start])
        if with_action and problem.criterion.horizon != 0:
            facts.append(f"action {action}" if action else "terminal")
        axes = problem.states.axes
        variable = f"{axes[0].name}=" if len(axes) == 1 and problem.kind != "mdp" else ""
        notes.append(Note(f"Start {variable}{state_names(problem, start)[0]}: {', '.join(facts)}", "strong"))
    return notes


def _number(solution: Solution, style: Style, value: float) -> str:
    return style.numbers(value, 6, noise_of(solution))(value)


def noise_of(solution: Solution) -> float:
    """The error below which digits are left out. An iterate that has not converged is shown as it is."""
    return solution.error_bound if solution.converged else 0.0


def _has_one_gain(solution: Solution) -> bool:
    assert solution.gain is not None
    return bool(np.ptp(solution.gain) <= max(2 * noise_of(solution), 1e-12 * np.abs(solution.gain).max()))
