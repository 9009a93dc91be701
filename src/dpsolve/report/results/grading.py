"""One verdict for each submission, and what is wrong in those that failed."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from dpsolve.analysis.grading import Grading, Verdict, WrongActions, WrongNumbers
from dpsolve.model.arrays import gather
from dpsolve.model.problem import Problem
from dpsolve.model.spaces import Column
from dpsolve.report.document import Cell, Document, Heading, Hint, Note, Table
from dpsolve.report.formats.columns import column
from dpsolve.report.names import action_names, state_labels, state_names
from dpsolve.report.results.problem import introduction
from dpsolve.report.style import Style, counted, significant

LISTED = 20  # mistakes of one submission, on the screen and in a CSV cell
LISTED_OF_MANY = 5
RECORDED = 10_000  # in JSON
LISTED_ACTIONS = 4


class Mistake(NamedTuple):
    part: str
    t: int | None
    state: Any  # as JSON names it; for LQR, the entry's indices
    name: str
    fault: str
    given: float | str | None
    expected: float | list[str]
    action: str | None = None  # of a Q-value
    k: int | None = None  # the iteration


def document(result: Grading, style: Style) -> Document:
    problem, verdicts = result.solution.problem, result.verdicts
    asked = "the optimum" if result.iterations is None else f"V_{result.iterations} and its greedy actions"
    page: Document = introduction(problem) if isinstance(problem, Problem) and not _has_variants(result) else []
    asked += " of each student's variant" if _has_variants(result) else ""
    within = ("" if all(v.within == result.within for v in verdicts) else "up to ") + significant(result.within, 6)
    page.append(Note(f"Checked against {asked}; numbers may be off by {within}."))
    most = None if style.full else LISTED if len(verdicts) == 1 else LISTED_OF_MANY
    for verdict in verdicts:
        page += [] if verdict.passed else _details(verdict, style, most)
    if most and any(_count(verdict) > most for verdict in verdicts):
        page.append(Hint("--full lists every mistake.", "muted"))
    rows: list[list[Any]] = [
        [Cell("pass", tone="good") if v.passed else Cell("FAIL", tone="bad"), v.name, _summary(v)] for v in verdicts
    ]
    if max(len(verdict.name) for verdict in verdicts) > style.width // 2:
        rows = [[mark, f"{name}: {summary}" if summary else name] for mark, name, summary in rows]
    passed = sum(verdict.passed for verdict in verdicts)
    total = Note(f"{passed:,} of {counted(len(verdicts), 'submission')} passed.", "good" if result.passed else "bad")
    return [*page, Table(rows, align="l"), *_notes(verdicts), total]


def _has_variants(result: Grading) -> bool:
    return any(verdict.variant for verdict in result.verdicts)


def _diagnosis(verdict: Verdict) -> str | None:
    causes = "; or if ".join(diagnosis.cause for diagnosis in verdict.diagnoses)
    return f"These numbers come out if {causes}." if causes else None


def _diagnosis_data(verdict: Verdict) -> dict[str, Any] | None:
    """The first mistake that fits, with the number of any that does."""
    if not verdict.diagnoses:
        return None
    fields: dict[str, Any] = {"kind": verdict.diagnoses[0].kind}
    for name in ("gamma", "iterations"):
        if numbers := [getattr(each, name) for each in verdict.diagnoses if getattr(each, name) is not None]:
            fields[name] = numbers[0]
    return fields | {"kinds": [each.kind for each in verdict.diagnoses], "message": _diagnosis(verdict)}


def _notes(verdicts: Sequence[Verdict]) -> Iterator[Note]:
    """Each once, with the submissions that it is about."""
    for note in dict.fromkeys(note for verdict in verdicts for note in verdict.notes):
        names = [verdict.name for verdict in verdicts if note in verdict.notes]
        whose = ", ".join(names) if len(names) <= LISTED_OF_MANY else counted(len(names), "submission")
        yield Note(f"{whose}: {note}", "muted")


def data(result: Grading, style: Style) -> dict[str, Any]:
    def described(verdict: Verdict) -> dict[str, Any]:
        mistakes = _mistakes(verdict, None if style.full else RECORDED)
        own = {} if verdict.variant is None else {"params": dict(verdict.variant), "within": verdict.within}
        remarks = {"diagnosis": _diagnosis_data(verdict), "notes": list(verdict.notes)}
        return _fields(verdict) | own | remarks | {"mistakes": map(_as_data, mistakes)}

    fields = {"passed": result.passed, "within": result.within, "iterations": result.iterations}
    return fields | {"submissions": map(described, result.verdicts)}


def _as_data(mistake: Mistake) -> dict[str, Any]:
    left_out = ["name", *(key for key in ("action", "k") if getattr(mistake, key) is None)]
    return {key: value for key, value in mistake._asdict().items() if key not in left_out}


def records(result: Grading, style: Style) -> list[list[Column]]:
    """A row for each submission."""
    most, rows = None if style.full else LISTED, []
    for verdict in result.verdicts:
        where = " ".join(dict.fromkeys(mistake.name for mistake in _mistakes(verdict, most)))
        where += " ..." if most and _count(verdict) > most else ""
        rows.append(
            _fields(verdict)
            | {"where": where, "notes": " ".join(verdict.notes) or None, "diagnosis": _diagnosis(verdict)}
        )
    return [[column(name, [row[name] for row in rows]) for name in rows[0]]]


def _fields(verdict: Verdict) -> dict[str, Any]:
    return {
        "name": verdict.name,
        "passed": verdict.passed,
        "wrong_values": _count(verdict, "values", "q", "P", "p"),
        "wrong_actions": _count(verdict, "policy", "K", "k"),
        "error": " ".join(str(error).replace("\n", ". ", 1) for error in verdict.errors) or None,
    }


def _count(verdict: Verdict, *parts: str) -> int:
    return sum(len(finding.at) for finding in verdict.findings if not parts or finding.part in parts)


def _summary(verdict: Verdict) -> str:
    counts = {"wrong value": "values", "wrong Q-value": "q", "wrong action": "policy"}
    parts = [counted(n, noun) for noun, part in counts.items() if (n := _count(verdict, part))]
    parts += [
        f"{counted(n, 'wrong entry', 'wrong entries')} in {name}" for name in "PpKk" if (n := _count(verdict, name))
    ]
    return ", ".join([*parts, "not read"] if verdict.errors else parts)


def _details(verdict: Verdict, style: Style, most: int | None) -> Document:
    variant = ", ".join(
        f"{name} = {significant(value, 10) if isinstance(value, float) else value}"
        for name, value in (verdict.variant or {}).items()
    )
    page: Document = [Heading(f"{verdict.name} ({variant})" if variant else verdict.name)]
    page += [Note(f"  {line}") for error in dict.fromkeys(map(str, verdict.errors)) for line in error.split("\n")]
    mistakes = list(_mistakes(verdict, most))
    if mistakes:
        where = "state" if isinstance(verdict.problem, Problem) else "entry"
        table = [["", "t", where, "given", "expected", ""], *(_row(each, verdict.within, style) for each in mistakes)]
        if all(mistake.t is None for mistake in mistakes):
            table = [row[:1] + row[2:] for row in table]
        left_out = _count(verdict) - len(mistakes)
        caption = f"and {left_out:,} more" if left_out else ""
        page.append(Table(table[1:], table[0], caption=caption, labels=1, align="l"))
    if diagnosis := _diagnosis(verdict):
        return [*page, Note(diagnosis)]
    remarks = (_remark(finding, verdict.within) for finding in verdict.findings)
    return page + [Note(remark, "muted") for remark in remarks if remark][:2]


def _row(mistake: Mistake, within: float, style: Style) -> list[str]:
    part, t, _, name, fault, given, expected, action, k = mistake
    if isinstance(expected, list):
        right = " | ".join(expected if len(expected) <= LISTED_ACTIONS else [*expected[:LISTED_ACTIONS], "..."])
    else:
        right = _number(expected, within, style)
        fault = f"off by {significant(abs(given - expected), 2)}" if isinstance(given, float) else fault
    written = significant(given, 10) if isinstance(given, float) else str(given or "")[:24]
    label = f"q[{action}]" if action is not None else part if k is None else f"{part}, k = {k}"
    return [label, "" if t is None else str(t), name, written, right, fault]


def _number(value: float, within: float, style: Style) -> str:
    """With figures enough to show what `within` allows."""
    size = abs(value) / within if within else np.inf
    return style.number(value, int(np.clip(np.log10(max(size, 1)) + 2, 6, 12)))


def _remark(finding: WrongNumbers | WrongActions, within: float) -> str:
    """The one mistake that would explain all of a finding."""
    if isinstance(finding, WrongActions):
        loop = "Each action that never ends is as good as any for one step, but together they go round for ever."
        return loop if "never ends" in finding.faults else ""
    given, expected = finding.given, finding.expected
    if len(given) < max(2, 0.7 * finding.checked) or not np.isfinite([given, expected]).all():
        return ""
    if abs(given + expected).max() <= within:
        return f"All that is wrong in {finding.part} is the sign."
    if len(given) == finding.checked and np.ptp(given - expected) <= 2 * within < abs(given - expected).min():
        return f"Every number in {finding.part} is off by the same amount."
    return ""


def _mistakes(verdict: Verdict, most: int | None) -> Iterator[Mistake]:
    return islice((each for finding in verdict.findings for each in _listed(verdict.problem, finding, most)), most)


def _listed(problem: Any, finding: WrongNumbers | WrongActions, most: int | None) -> Iterator[Mistake]:
    at = finding.at[:most]
    if isinstance(problem, Problem):
        states, names = state_labels(problem, at), state_names(problem, at)
    else:
        states, names = at.tolist(), [str(index).replace(" ", "") for index in at.tolist()]
    actions = [None] * len(at)
    if finding.action is not None:
        actions = action_names(problem, finding.t or 0, at, finding.action[:most])  # type: ignore[assignment]
    right = _right_actions(problem, finding, len(at)) if isinstance(finding, WrongActions) else []
    for index, where in enumerate(zip(states, names, strict=True)):
        text = finding.written[index] if finding.written else ""
        if isinstance(finding, WrongActions):
            given = actions[index] or text or None
            yield Mistake(finding.part, finding.t, *where, finding.faults[index], given, right[index])
            continue
        number, expected = float(finding.given[index]), float(finding.expected[index])
        fault = "wrong" if not np.isnan(number) else "unreadable" if text else "missing"
        written = number if fault == "wrong" else text or None
        yield Mistake(finding.part, finding.t, *where, fault, written, expected, actions[index], finding.k)


def _right_actions(problem: Any, finding: WrongActions, count: int) -> list[list[str]]:
    """The optimal actions, less the one that was found to go round for ever."""
    state, action, _, optimal = finding.right
    ends = np.searchsorted(state, np.column_stack([finding.at[:count], finding.at[:count] + 1]).astype(state.dtype))
    starts, pairs = gather(ends.ravel(), np.arange(0, 2 * count, 2))
    names = np.array(action_names(problem, finding.t or 0, state[pairs], action[pairs]), object)
    kept = optimal[pairs] & (action[pairs] != np.repeat(finding.action[:count], np.diff(starts)))
    return [names[low:high][kept[low:high]].tolist() for low, high in pairwise(starts)]
