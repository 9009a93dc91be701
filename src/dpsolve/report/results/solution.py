"""A solution as a page: the iterations, then the values and the policy, then how far they can be trusted."""

import numpy as np

from dpsolve.model.arrays import Floats, is_finite
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.solution import Decisions, Solution
from dpsolve.model.tolerance import DEFAULT_TOL, ROUNDING_ALLOWANCE
from dpsolve.report.document import Cell, Document, Heading, Hint, Note, Panels, Table, convergence_note
from dpsolve.report.names import (
    METHOD_NAMES,
    action_column,
    action_names,
    distinct,
    level,
    start_name,
    state_names,
    time_unit,
)
from dpsolve.report.parts.sample import Sample
from dpsolve.report.parts.steps import steps
from dpsolve.report.parts.tables import Layer, by_state, key, value_cells
from dpsolve.report.results.problem import introduction
from dpsolve.report.results.solution_data import data, is_network, records
from dpsolve.report.style import Style, bound, counted, is_fraction, significant
lazy from dpsolve.report.page.frames import Track
lazy from dpsolve.report.page.tracks import track_of
lazy from dpsolve.report.parts.routes import route_tables

__all__ = ["data", "document", "records", "tracks"]

Q_COLUMNS = 10  # with more actions than this, Q-values are listed pair by pair
COMMONEST_ACTIONS = 5
LONGEST_HEADLINE = 45  # characters of a fraction that is written out in a sentence
_ROUNDING = 1e-13  # of the largest value: what a few hundred operations may have lost


def document(solution: Solution, style: Style) -> Document:
    sample = Sample.of(solution.problem, style)
    return [
        *introduction(solution.problem),
        *steps(solution, sample, style),
        *_answer(solution, sample, style),
        *(route_tables(solution, style) if is_network(solution.problem) else []),
        *q_values(solution, sample, style),
        *_occupancy(solution, sample, style),
        *([] if sample.whole else _summary(solution, style)),
        *headlines(solution, style),
        *verdict(solution),
    ]


def tracks(solution: Solution, style: Style) -> list[Track]:
    return [track_of(solution, style)]


def verdict(solution: Solution) -> list[Note]:
    """The closing line: the method, the iterations and the bound."""
    if solution.problem.criterion.horizon is not None:
        how = f"backward induction, {counted(solution.iterations, 'stage')}"
    else:
        how = METHOD_NAMES.get(solution.method, solution.method)
        # Iteration 0 of these methods has evaluated a policy, or solved the program.
        if solution.iterations or not solution.converged or solution.method in ("vi", "gs", "mpi"):
            how += f", {counted(solution.iterations, 'iteration')}"
        elif solution.method != "lp":
            how += ", the first policy is optimal"
        if _is_finished_exactly(solution):
            how += ", then policy iteration"
    how += ", factored operator" if solution.problem.factored else ""
    notes = [convergence_note(solution.converged, f"{how}, {accuracy(solution)}")]
    if solution.problem.discretised:
        notes.append(Note("The bound is that of the discretised model: it leaves out the grid's error."))
    return notes


def _is_finished_exactly(solution: Solution) -> bool:
    """Whether its sweeps only came near to the exact values that it has."""
    return solution.method in ("vi", "gs", "mpi") and solution.strategy != ""


def accuracy(solution: Solution) -> str:
    """What is certified, in words."""
    if not solution.bias_is_certified:
        return f"gain error ≤ {bound(solution.gain_bound or 0.0)}, bias not certified"
    if solution.error_bound == 0 and (solution.fractions or solution.problem.is_exact):
        return "exact"
    if solution.error_bound == np.inf:
        return "no error bound is known"
    absolute = f"error ≤ {bound(solution.error_bound)}"
    if not (solution.converged and solution.gain is None and (solution.rtol or solution.error_bound > DEFAULT_TOL)):
        return absolute
    inexact = solution.error_bounds > 0
    with np.errstate(divide="ignore", over="ignore"):
        relative = float((solution.error_bounds[inexact] / np.abs(solution.values[inexact])).max(initial=0))
    is_news = relative <= max(solution.rtol, ROUNDING_ALLOWANCE)
    return f"{absolute}, relative error ≤ {bound(relative)}" if is_news else absolute


def value_layers(solution: Solution, sample: Sample, style: Style) -> list[Layer]:
    """The values or the bias, after the gain if that differs by state."""
    if solution.rtol and not style.precision_is_chosen:  # decimals would show a tiny value as 0
        style = style._replace(sig=4)
    title = "bias" if solution.problem.criterion.average else "value"
    title = title if solution.reference is None else "relative value"
    if not solution.bias_is_certified:
        title = "relative value" if solution.problem.factored else title
        title += " (not certified)"
    layers = [sample.values(title, solution.values, style, noise_of(solution))]
    if solution.gain is not None and not _has_one_gain(solution):
        layers.insert(0, sample.values("gain", solution.gain, style, _gain_noise(solution)))
    return layers


def _answer(solution: Solution, sample: Sample, style: Style) -> Document:
    problem, layers = solution.problem, value_layers(solution, sample, style)
    policy = sample.policy(solution.decisions)
    if problem.criterion.horizon == 0:
        return [Heading("Values at the horizon, with nothing to decide"), sample.tables(layers)]
    layers.append(Layer("policy", policy, align="c"))
    heading = "Optimal values and policy"
    if not solution.converged:
        heading = f"After {counted(solution.iterations, 'iteration')}: values and greedy policy, not certified optimal"
    elif not solution.bias_is_certified:
        heading = "A policy with the optimal gain"
    elif problem.criterion.horizon is not None:
        heading += f" at time {solution.decisions.t}"
    if sample.layout.held:
        heading += f", where {sample.layout.where}"
    if not sample.whole:
        heading += " (a sample, without ties)"
    return [Heading(heading), sample.tables(layers), *key(sample.layout, policy)]


def q_values(solution: Solution, sample: Sample, style: Style) -> Document:
    """If asked for: a column for each action, or a row for each pair if the actions are many."""
    if not style.q:
        return []
    if (solution.decisions.action == NO_ACTION).all():
        return [Note("There are no Q-values, since no state has an action.")]
    table = q_table(sample, solution.decisions, style, noise_of(solution))
    return [Heading("Q-values: one step of each action, then the values above (* best)"), table]


def _occupancy(solution: Solution, sample: Sample, style: Style) -> Document:
    problem = solution.problem
    if solution.occupancy is None or not len(solution.occupancy):
        return []
    gamma, _, average = problem.criterion
    what = "long-run share" if average else f"expected {'discounted ' * (gamma < 1)}uses"
    start = "from the start" if problem.has_start else "starting from every state alike"
    table = q_table(sample, solution.decisions.showing(solution.occupancy), style, _ROUNDING, "x")
    return [Heading(f"Variables of the linear program: each action's {what}, {start} (* optimal)"), table]


def q_table(
    sample: Sample, decisions: Decisions, style: Style, noise: Floats | float = 0.0, name: str = "Q"
) -> Table | Panels:
    """The Q-values of a lookahead, whose errors are at most `noise`, with a star at the best."""
    problem, lookahead = sample.problem, decisions.lookahead_in(sample.states)
    row_of_state = np.full(len(problem.states), -1)
    row_of_state[sample.states] = np.arange(len(sample.states))
    state, action, q, optimal = lookahead
    actions = distinct(action_column(problem, decisions.t, state, action))
    cells = value_cells(q, style.numbers(q, noise=np.broadcast_to(noise, len(problem.states))[state]))
    stars = np.where(optimal, "*", " ").tolist()
    cells = [cell._replace(text=cell.text + star) for cell, star in zip(cells, stars, strict=True)]
    if len(actions.levels) > Q_COLUMNS:
        listed = [Cell(level(name)) for name in actions.values.tolist()]
        table = by_state(problem, [Layer("action", listed), Layer(name + " ", cells)], state)
    else:
        columns = [[Cell("")] * len(sample.states) for _ in actions.levels]
        for code, row, cell in zip(actions.codes.tolist(), row_of_state[state].tolist(), cells, strict=True):
            columns[code][row] = cell
        layers = [Layer(level(name) + " ", column) for name, column in zip(actions.levels, columns, strict=True)]
        table = by_state(problem, layers, sample.states)
    return table


def _summary(solution: Solution, style: Style) -> Document:
    """Statistics of all the states, for a page that shows only a sample."""
    problem, values, noise = solution.problem, solution.values, noise_of(solution)
    ends = np.array([values.argmin(), values.argmax()])
    lowest, highest = (
        f"{_number(style, values[s], noise[s])} in state {name}"
        for s, name in zip(ends, state_names(problem, ends), strict=True)
    )
    rows = [["lowest value", lowest], ["highest value", highest]]
    finite = values[is_finite(values)]
    infinite = len(values) - len(finite)
    if len(finite):
        mean = _number(style, finite.mean(), noise.mean())
        rows.append(["mean value (finite)" if infinite else "mean value", mean])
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
    gain = None if solution.gain is None else _number(style, solution.gain[problem.start or 0], _gain_noise(solution))
    if solution.gain is not None and _has_one_gain(solution):
        notes.append(
            Note(
                f"Gain{so_far}: an average {problem.objective} of {gain} per {time_unit(problem)}, from every state",
                "strong",
            )
        )
    if problem.start is not None:
        start = np.array([problem.start])
        value = _number(style, solution.values[problem.start], noise_of(solution)[problem.start])
        facts = [f"{'bias' if problem.criterion.average else 'value'}{so_far} {value}"]
        facts[0] += "" if solution.bias_is_certified else " (not certified)"
        if solution.gain is not None and not notes:
            facts.insert(0, f"gain{so_far} {gain}")
        (action,) = action_names(problem, solution.decisions.t, start, solution.decisions.action[start])
        if with_action and problem.criterion.horizon != 0:
            facts.append(f"action {action}" if action else "terminal")
        axes = problem.states.axes
        variable = f"{axes[0].name}=" if len(axes) == 1 and problem.kind != "mdp" else ""
        notes.append(Note(f"Start {variable}{state_names(problem, start)[0]}: {', '.join(facts)}", "strong"))
    elif problem.start_distribution is not None:
        value = _number(style, problem.at_start(solution.values), problem.at_start(noise_of(solution)))
        facts = [f"mean {'bias' if problem.criterion.average else 'value'}{so_far} {value}"]
        facts[0] += "" if solution.bias_is_certified else " (not certified)"
        if solution.gain is not None and not notes:
            gain = _number(style, problem.at_start(solution.gain), _gain_noise(solution))
            facts.insert(0, f"mean gain{so_far} {gain}")
        notes.append(Note(f"Start in {start_name(problem)}: {', '.join(facts)}", "strong"))
    return notes


def _number(style: Style, value: float, noise: float) -> str:
    if is_fraction(value) and value % 1:
        decimal = significant(float(value), 6)
        if len(str(value)) > LONGEST_HEADLINE:
            return f"≈ {decimal}"
        return f"{value} {'=' if type(value)(decimal) == value else '≈'} {decimal}"
    return style.numbers(value, 6, noise)(value)


def noise_of(solution: Solution) -> Floats:
    """For each state, the error below which digits are left out. What is not certified is shown as it is."""
    if solution.converged and solution.bias_is_certified:
        return solution.error_bounds
    return np.broadcast_to(_ROUNDING * _largest(solution.values), len(solution.values))


def _gain_noise(solution: Solution) -> float:
    return (solution.gain_bound or 0.0) if solution.converged else 0.0


def _has_one_gain(solution: Solution) -> bool:
    assert solution.gain is not None
    return bool(np.ptp(solution.gain) <= max(2 * _gain_noise(solution), 10 * _ROUNDING * _largest(solution.gain)))


def _largest(values: Floats) -> float:
    """As the scale of rounding errors, of which fractions have none."""
    return 0.0 if values.dtype.hasobject else float(np.abs(values).max(initial=0, where=np.isfinite(values)))
