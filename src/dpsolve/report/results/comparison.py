"""A comparison as a page, as a list of `run`'s objects, and as `run`'s rows with the setting in front.

The functions with no leading underscore also serve the view of an LQR comparison.
"""

from collections.abc import Callable, Iterator
from string import ascii_uppercase
from typing import Any

from dpsolve.analysis.comparison import Comparison, Trial
from dpsolve.arithmetic import Literal
from dpsolve.errors import NoAnswerError
from dpsolve.model.options import Keep
from dpsolve.model.solution import Solution
from dpsolve.model.spaces import Column
from dpsolve.report.document import Document, Heading, Hint, Note, Table, titled
from dpsolve.report.formats.columns import constant
from dpsolve.report.names import aim, goal_words
from dpsolve.report.params import params_data
from dpsolve.report.parts.differences import MARK, arrows, together
from dpsolve.report.parts.layout import evenly
from dpsolve.report.parts.sample import Sample
from dpsolve.report.results.solution import noise_of
from dpsolve.report.style import Style, bound, counted, significant
from dpsolve.report.views import view_of
lazy from dpsolve.report.page.frames import MOST_TRACKS, Track
lazy from dpsolve.report.page.tracks import track_of

DRAWN = 8  # with more settings than this, only the distinct policies are drawn


def label(trial: Trial) -> str:
    """Such as `gamma = 0.5, p = 0.2, vi`."""
    words = [_text(value) if name == "method" else f"{name} = {_text(value)}" for name, value in trial.setting.items()]
    return ", ".join(words)


def answer_label(trial: Trial, comparison: Comparison) -> str:
    """The label, without the method if the answer stands for every method."""
    if comparison.by_method and trial.agrees:
        return label(trial._replace(setting={k: v for k, v in trial.setting.items() if k != "method"}))
    return label(trial) if trial.solution.converged else f"{label(trial)} (not converged)"


def is_abridged(comparison: Comparison, style: Style) -> bool:
    """Whether there are too many settings to draw each."""
    return len(comparison.distinct) > DRAWN and not style.full


def document(comparison: Comparison, style: Style) -> Document:
    page, abridged = opening(comparison, style), is_abridged(comparison, style)
    if comparison.distinct:
        page += _distinct_policies(comparison, style) if abridged else _answers(comparison, style)
    return page + closing(comparison, lambda trial: _facts(trial, abridged, style), "values")


def tracks(comparison: Comparison, style: Style) -> list[Track]:
    """The last frame of each marks where the policies differ."""
    trials, found = played_trials(comparison), []
    for trial in trials:
        title, sample, (*steps, last), note = track_of(trial.solution, style, label(trial), len(trials))
        if comparison.differing:
            note = "; ".join(filter(None, [note, "red boxes, at the end: no action is optimal in every setting"]))
        found.append(Track(title, sample, [*steps, last._replace(marked=trial.differs)], note))
    return found


def played_trials(comparison: Comparison) -> list[Trial]:
    """Those that the page sets side by side: all with a solution, or an even spread of many."""
    solved = [trial for trial in comparison.trials if trial.solution is not None]
    return [solved[place] for place in evenly(len(solved), MOST_TRACKS)]


def opening(comparison: Comparison, style: Style) -> Document:
    """The title; and with --show or --q, the page of `run` for each trial."""
    page = _introduction(comparison)
    if style.show not in (None, Keep()) or style.q:
        for trial in comparison.trials:
            if trial.solution is not None:
                page += [Heading(f"── {label(trial)}"), *view_of(trial.solution).document(trial.solution, style)]
    return page


def closing(comparison: Comparison, facts: Callable[[Trial], dict[str, str]], compared: str) -> Document:
    """A row of `facts` for each trial, whether the methods agree on what is `compared`, and the failures."""
    page: Document = [Heading("Summary"), _summary(comparison, facts), *_agreement(comparison, compared)]
    failures = [Note(f"{label(trial)}: {trial.failure}", "bad") for trial in comparison.trials if trial.failure]
    return [*page, Heading("Failed"), *failures] if failures else page


def data(comparison: Comparison, style: Style) -> Iterator[dict[str, Any]]:
    for trial in comparison.trials:
        fields: dict[str, Any] = {"setting": trial.setting}
        if trial.solution is None:
            fields["converged"] = False
        else:
            fields |= view_of(trial.solution).data(trial.solution, style)
            fields["params"] = params_data(trial.solution.problem.params)
            if comparison.by_method:
                fields |= {"seconds": trial.seconds, "gap": trial.gap, "agrees": trial.agrees}
        if trial.differs is not None:
            fields["differs"] = trial.differs
        if trial.failure:
            fields["error"] = str(trial.failure)
        yield fields


def records(comparison: Comparison, style: Style) -> Iterator[list[Column]]:
    """Settings may differ in their columns, such as `t`, so each gets those of all."""
    solved = [trial for trial in comparison.trials if trial.solution is not None]
    firsts = [next(iter(view_of(trial.solution).records(trial.solution, style))) for trial in solved]
    names = list(dict.fromkeys(column.name for batch in sorted(firsts, key=len, reverse=True) for column in batch))
    for trial in solved:
        for batch in view_of(trial.solution).records(trial.solution, style):
            count, own = len(batch[0].codes), {column.name: column for column in batch}
            front = [constant(name, _plain(value), count) for name, value in trial.setting.items()]
            rest = batch if len(batch) >= len(names) else [own.get(n) or constant(n, None, count) for n in names]
            yield [*front, *rest, constant("converged", trial.solution.converged, count)]


def _plain(value: Any) -> float | str:
    return value if isinstance(value, int | float) else _text(value)


def _text(value: Any) -> str:
    if isinstance(value, Literal):  # such as 2/3
        return value.text
    return significant(value, 12) if isinstance(value, float) else " ".join(str(value).split())


def _introduction(comparison: Comparison) -> Document:
    problems = [solution.problem for solution in comparison.solutions if solution is not None]
    varied = list(comparison.trials[0].setting)
    facts = [f"{counted(len(comparison.trials), 'setting')} of {', '.join(varied)}"]
    if len(criteria := {goal_words(problem) for problem in problems}) == 1:
        facts += criteria
    elif problems:
        facts.append(f"{aim(problems[0].objective)} {problems[0].objective}")
    return titled(problems[0].name if problems else "", "; ".join(facts))


def _answers(comparison: Comparison, style: Style) -> Document:
    trials = comparison.distinct
    samples, values, policies = [Sample.of(trial.solution.problem, style) for trial in trials], [], []
    name = "Bias" if samples[0].problem.criterion.average else "Values"
    for trial, sample in zip(trials, samples, strict=True):
        solution, title = trial.solution, answer_label(trial, comparison)
        values.append(sample.values(title or name.lower(), solution.values, style, noise_of(solution)))
        policies.append((title or "policy", solution.decisions, trial.differs))
    which = _which(samples)
    page = [Heading(name + which), together(samples, values), Heading("Policy" + which), *arrows(samples, policies)]
    if comparison.differing:
        states = counted(comparison.differing, "state")
        verdict = f"{MARK} The policies differ in {states}, where no action is optimal in every setting."
        page.append(Note(verdict, "strong"))
    elif len(trials) > 1:
        page.append(Note("The policies agree: each state has an action that is optimal in every setting.", "strong"))
    return page


def _distinct_policies(comparison: Comparison, style: Style) -> Document:
    trials = [trial for trial in comparison.trials if trial.moved is not None]
    samples = [Sample.of(trial.solution.problem, style) for trial in trials]
    policies = [(f"{_letter(t.policy)}: {answer_label(t, comparison)}", t.solution.decisions, t.moved) for t in trials]
    return [
        Heading(f"{counted(len(trials), 'policy', 'policies')}{_which(samples)}, each at its first setting"),
        *arrows(samples, policies),
        Note(f"{MARK} differs from the policy before", "muted"),
        Hint("--full draws every setting, with its values."),
    ]


def _which(samples: list[Sample]) -> str:
    """The end of a heading: which time and which states the tables show."""
    has_horizon = any(sample.problem.criterion.horizon is not None for sample in samples)
    return (" at time 0" if has_horizon else "") + max(sample.remark for sample in samples)


def _summary(comparison: Comparison, facts_of: Callable[[Trial], dict[str, str]]) -> Table:
    rows = []
    for trial in comparison.trials:
        facts = {} if trial.solution is None else facts_of(trial)
        if comparison.by_method and trial.solution is not None:
            facts["time"] = f"{significant(1000 * trial.seconds, 2)} ms"
            facts["gap"] = "" if trial.gap is None else significant(trial.gap, 2)
        if trial.failure:
            facts["status"] = "no answer" if isinstance(trial.failure, NoAnswerError) else "refused"
        elif not trial.solution.converged:
            facts["status"] = "stopped"
        rows.append(facts)
    names = sorted(dict.fromkeys(name for row in rows for name in row), key=lambda name: name == "status")
    cells = [
        [*map(_text, trial.setting.values()), *(row.get(name, "") for name in names)]
        for trial, row in zip(comparison.trials, rows, strict=True)
    ]
    varied = list(comparison.trials[0].setting)
    return Table(cells, [*varied, *names], labels=len(varied), align="l" * len(varied) + "r")


def _facts(trial: Trial, abridged: bool, style: Style) -> dict[str, str]:
    solution: Solution = trial.solution
    problem, facts = solution.problem, {"policy": _letter(trial.policy)} if abridged else {}
    if solution.gain is not None:
        ends = dict.fromkeys(style.number(end) for end in (solution.gain.min(), solution.gain.max()))
        facts["gain"] = " to ".join(ends)
    elif problem.has_start:
        facts["start value"] = style.number(problem.at_start(solution.values))
    elif abridged or not problem.drawable:
        facts |= {"lowest": style.number(solution.values.min()), "highest": style.number(solution.values.max())}
    return facts | {"iterations": f"{solution.iterations:,}", "error ≤": bound(solution.error_bound)}


def _agreement(comparison: Comparison, what: str) -> list[Note]:
    compared = [trial for trial in comparison.trials if trial.gap is not None]
    if not compared:
        return []
    meaning = Note(f"gap: the largest difference from the first method's {what}.", "muted")
    if all(trial.agrees for trial in compared):
        return [meaning, Note("The methods that converged agree, within their tolerance.", "good")]
    apart = "; ".join(label(trial) for trial in compared if not trial.agrees)
    return [meaning, Note(f"Not shown to agree with the first method: {apart}.", "bad")]


def _letter(number: int) -> str:
    """A to Z, then AA, as a spreadsheet counts."""
    return _letter((number - 1) // 26) + ascii_uppercase[(number - 1) % 26] if number else ""
