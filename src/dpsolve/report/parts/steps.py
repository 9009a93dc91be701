"""The steps that lead to an answer: the table of each iteration, or of each stage of a horizon."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.options import SHOWN_SWEEPS
from dpsolve.model.problem import Problem
from dpsolve.model.solution import Decisions, Iteration, Solution, Stage
from dpsolve.report.document import Cell, Document, Heading, Hint, Panels, Table
from dpsolve.report.names import METHOD_NAMES
from dpsolve.report.parts.layout import evenly
from dpsolve.report.parts.sample import Sample
from dpsolve.report.parts.tables import Layer, Scale, action_cells, grid, value_cells
from dpsolve.report.style import Style, bound, is_fraction, significant
lazy from dpsolve.analysis.lookahead import first_optimal, look_ahead_in

# Unless the reader chooses, the tables of the steps hold about this many values in all.
GRID_CELLS, LIST_CELLS = 1800, 630
MOST_STAGES = 50
NARROWEST_CELL = 5  # characters
LONGEST_FRACTION = 16  # characters
FEWEST_STEPS = 4  # if there is no room for so many, none is shown


class Step(NamedTuple):
    k: int
    values: Floats
    facts: dict[str, str]  # such as the change, by the words that go before each
    policy: Callable[[], list[Cell]] | None


def steps(solution: Solution, sample: Sample, style: Style) -> Document:
    if solution.stages:
        heading, hint = "Backward induction: k steps to go, at time t", "--show all prints every stage."
        every = [_stage(stage, sample) for stage in _chosen(tuple(reversed(solution.stages)), sample, style)]
    elif solution.trace:
        kept, hint = _chosen(solution.trace, sample, style), "--show all prints every iteration."
        first, last = solution.trace[0].method, solution.trace[-1].method
        if first != last and style.show is None:  # the last step of `auto` would only repeat the answer
            kept = [step for step in kept if step.method == first]
            hint = f"Finished by {METHOD_NAMES[last]}. {hint}" if kept else hint
        methods = ", then ".join(dict.fromkeys(method_name(step, sample.problem) for step in kept))
        heading = methods[:1].upper() + methods[1:]
        if style.trace and any(step.policy is None for step in kept):
            heading += ", with the greedy policy of each sweep"
        every = [_iteration(step, sample, style) for step in kept]
    else:
        return []
    page: Document = [Heading(heading), *_tables(every, sample, style)] if every else []
    if style.show is None and sample.whole and len(every) <= solution.iterations:
        page.append(Hint(hint, "muted"))
    return page


def early[Item](items: Sequence[Item], most: int) -> list[Item]:
    """At most so many of the steps: all the first ones, which change most, and a spread of the rest, with the last."""
    first, rest = items[: most // 2], items[most // 2 :]
    return [*first, *(rest[place] for place in evenly(len(rest), most - len(first)))]


def method_name(step: Iteration, problem: Problem) -> str:
    return "relative value iteration" if _is_relative(step, problem) else METHOD_NAMES.get(step.method, "")


def iteration_facts(step: Iteration, problem: Problem) -> dict[str, str]:
    facts = {} if step.gain is None else {"gain": gain_range(step.gain)}
    facts |= {} if step.change is None else {"change": significant(step.change, 3)}
    return facts | ({"error ≤": bound(step.bound)} if step.bound < np.inf and not _is_relative(step, problem) else {})


def gain_range(gain: Floats) -> str:
    """One number, unless the gain differs by state."""
    return " to ".join(
        dict.fromkeys(
            significant(end if is_fraction(end) else round(float(end), 12), 6) for end in (gain.min(), gain.max())
        )
    )


def decisions_of(step: Iteration, problem: Problem, states: Ints) -> Decisions:
    """In these states (ascending): the policy that policy iteration evaluated, or a sweep's greedy actions."""
    ahead = look_ahead_in(problem, 0, step.values, states)
    if step.policy is not None:
        ahead = ahead._replace(optimal=ahead.action == step.policy[ahead.state])
    return first_optimal(ahead, len(step.values))


def _chosen[Kept: (Iteration, Stage)](kept: tuple[Kept, ...], sample: Sample, style: Style) -> list[Kept]:
    """The steps that the reader asked for, or else the first ones that fit, and the last."""
    show = style.show
    if show is not None:
        numbers = [step.to_go if isinstance(step, Stage) else step.k for step in kept]
        return [step for step, k in zip(kept, numbers, strict=True) if show.picks(k, numbers[-1])]
    layout, drawn = sample.layout, sample.layout.is_grid
    room = (GRID_CELLS if drawn else LIST_CELLS) // layout.count
    if all(isinstance(step, Stage) or step.policy is not None for step in kept):  # these are answers in themselves
        count = min(4 * room, MOST_STAGES)
    elif drawn and NARROWEST_CELL * layout.shape[1] > style.width:  # each would be split into parts
        count = 0
    else:
        count = min(room, SHOWN_SWEEPS + 1)
    if count < FEWEST_STEPS or not sample.whole:
        return []
    longest = min(LONGEST_FRACTION, style.width // layout.shape[1] - 2) if drawn else LONGEST_FRACTION
    fits = partial(_has_short_fractions, longest=longest)
    leading = sum(1 for _ in takewhile(fits, kept[:-1][:count]))
    return list(kept[:leading] + (kept[-1:] if fits(kept[-1]) else ()))


def _has_short_fractions(step: Iteration | Stage, longest: int) -> bool:
    """Fractions grow longer with every step. Doubles do not."""
    return not step.values.dtype.hasobject or max(len(str(value)) for value in step.values) <= longest


def _stage(stage: Stage, sample: Sample) -> Step:
    policy = partial(sample.policy, stage.decisions) if stage.decisions else None
    return Step(stage.to_go, stage.values[sample.states], {"t =": str(stage.t)}, policy)


def _iteration(step: Iteration, sample: Sample, style: Style) -> Step:
    def policy() -> list[Cell]:
        if step.policy is None:
            return sample.policy(decisions_of(step, sample.problem, sample.states))
        return action_cells(sample.layout, 0, step.policy, sample.states)

    has_policy = step.policy is not None or style.trace
    return Step(
        step.k, step.values[sample.states], iteration_facts(step, sample.problem), policy if has_policy else None
    )


def _is_relative(step: Iteration, problem: Problem) -> bool:
    """The iterates of relative value iteration tend to the bias plus a constant, so no error is shown for them."""
    return problem.criterion.average and step.method == "vi"


def _tables(every: list[Step], sample: Sample, style: Style) -> Document:
    """One format and one scale serve all the steps, so that they can be compared by eye."""
    values = np.array([step.values for step in every])
    drawn = sample.layout.is_grid
    number, scale = style.numbers(values, 3 if drawn else 4, narrow=drawn), Scale.of(values)
    layers = [Layer(f"k = {step.k}", value_cells(step.values, number, scale)) for step in every]
    return [_grids(every, layers, sample)] if drawn else _lists(every, layers, sample)


def _grids(every: list[Step], layers: list[Layer], sample: Sample) -> Panels:
    numbered = not sample.layout.has_rows_and_columns or not sample.whole
    width = max((len(cell.text) for layer in layers for cell in layer.cells), default=0)
    panels: list[Table | Panels] = []
    for step, layer in zip(every, layers, strict=True):
        facts = {words: f"{words} {figure}" for words, figure in step.facts.items()}
        caption = facts.pop("error ≤", "")
        layer = layer._replace(title=", ".join([layer.title, *facts.values()]), caption=caption)
        tables = [grid(sample.layout, layer, numbered)._replace(cell_width=width)]
        if step.policy:
            tables.append(grid(sample.layout, Layer("policy", step.policy(), align="c"), numbered))
        panels.append(Panels(tables))
    return Panels(panels)


def _lists(every: list[Step], layers: list[Layer], sample: Sample) -> Document:
    """A column per step, in one table of values and one of actions."""
    facts = dict.fromkeys(words for step in reversed(every) for words in step.facts)

    def listed(title: str, shown: list[Step], layers: list[Layer], footer: list[str]) -> Table:
        table = sample.tables(layers)
        assert isinstance(table, Table)
        blank = [""] * (table.labels - 1)
        rows = [[words.removesuffix(" ="), *blank, *(step.facts.get(words, "") for step in shown)] for words in footer]
        return table._replace(title=title, rows=[*table.rows, *([Cell(x, tone="muted") for x in row] for row in rows)])

    policies = [Layer(f"k = {step.k}", step.policy()) for step in every if step.policy]
    if not policies:
        return [listed("", every, layers, list(facts))]
    acting = [step for step in every if step.policy]
    times = [words for words in facts if words == "t ="]
    return [Panels([listed("Values", every, layers, list(facts)), listed("Policy", acting, policies, times)])]
