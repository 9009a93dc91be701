"""Items that each follow the name of their state, wherever they stand: `V(0,1) = 0.8`, `(0, 1): 'up'`, `s3 -> 2`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from dpsolve.io.located import Source
from dpsolve.submissions.entries import Entries, Found, Subject
from dpsolve.submissions.markup import NUMPY_SCALAR
from dpsolve.submissions.naming import known_states
from dpsolve.submissions.sections import OTHER, POLICY, VALUES, Q, iteration_named, part_named

_ATOM = r"""[^\s,;:=()\[\]{}'"]{1,100}+"""
_BRACKETS = r"(?:[(\[](?:[^()\[\]\n:]|\([^()\n:]{0,100}\)){1,200}+[)\]]){1,6}+"
_QUOTED = r"""['"][^'"\n]{1,200}['"]"""
_NOISE = re.compile(rf"{NUMPY_SCALAR}|[$&\\]")  # the last are LaTeX's
_FIELD = re.compile(r"""(?<![\w*])([\w*π]{1,30})['"]? ?[:=] *([^,;:=]*?)(?=[,;}]|\s+\S+ ?[:=]|$)""")


class _Statement(NamedTuple):
    function: str  # the V of V(0,1)
    key: list[str]
    start: int
    stop: int


def read_statements(source: Source, subject: Subject) -> Found | None:
    """None unless at least half of the states are named so. Anything else in the text is passed over."""
    states = subject.problem.states
    size = len(states.axes) + (len(subject.variables) if subject.part == Q else 0)
    names = "|".join(re.escape(axis.name) for axis in states.axes)
    text = re.sub(r"[_^]\{([^{}\n]{0,40})\}", lambda sub: f"({sub[1]})" if "," in sub[1] else f"_{sub[1]}", source.text)
    text = re.sub(rf"(?i)\b(?:{names}|state|s) ?[=:] ?", "", _NOISE.sub(r"\1", text))
    found = list(_statements(text, subject, size)) or list(_statements(text, subject, len(states.axes)))
    found = [statement for statement in found if part_named(statement.function) != OTHER]
    state, is_known = known_states(states, [statement.key[: len(states.axes)] for statement in found], subject.lenient)
    found, state = [each for each, known in zip(found, is_known, strict=True) if known], state[is_known]
    if 2 * len(set(state.tolist())) < subject.needed.sum():
        return None
    by_iteration: dict[int | None, list[tuple[int, Any, int]]] = defaultdict(list)
    for index, (function, key, _, stop) in enumerate(found):
        k = iteration_named(function)
        end = found[index + 1].start if index + 1 < len(found) else len(text)
        item = _item(text[stop : min(end, stop + 10_000)], subject)
        if (VALUES if k is not None else part_named(function)) in (None, subject.part):
            action = ",".join(key[len(states.axes) :])
            by_iteration[k].append((int(state[index]), {action: item} if action else item, stop))

    def entries(listed: list[tuple[int, Any, int]]) -> Entries:
        state, items, stops = zip(*listed, strict=True)
        return Entries(np.array(state), items, lambda index: source.place(text.count("\n", 0, stops[index])), ";")

    iterations = {k: entries(listed) for k, listed in by_iteration.items() if k is not None}
    if None in by_iteration:
        return Found.of(entries(by_iteration[None]))._replace(iterations=iterations)
    return Found.of_iterations(iterations) if iterations else None


def _statements(text: str, subject: Subject, size: int) -> Iterator[_Statement]:
    """Each key of so many parts that has a sign such as = after it."""
    labels = (str(level) for axis in subject.problem.states.axes if axis.has_names for level in axis.levels)
    spaced = sorted({name for name in (*labels, *subject.labels) if " " in name}, key=len, reverse=True)[:1000]
    atom = "(?:" + "".join(f"{re.escape(name)}|" for name in spaced) + f"{_ATOM})"
    bracketed, bare = rf"(?P<function>[\w*^π]{{0,30}}+) ?(?P<key>{_BRACKETS})", rf"{atom}(?:, ?{atom}){{{size - 1}}}"
    keys = "|".join([bracketed, _QUOTED, bare])
    for found in re.finditer(rf"(?<![\w.*^+-])(?P<whole>{keys}) *(?:[:=≈]|(?:->|→)(?= *\S))", text):
        parts = re.findall(atom, found["key"] or found["whole"])
        if len(parts) == size:
            yield _Statement(found["function"] or "", parts, found.start(), found.end())


def _item(text: str, subject: Subject) -> Any:
    """What a statement says: its field for the subject, if it has several, or else the end of its line."""
    line = text.strip().partition("\n")[0].strip()
    fields = [(name, field.strip(" '\"")) for name, field in _FIELD.findall(line)]
    if any(part_named(name) for name, _ in fields) and not all(subject.fits(name) for name, _ in fields):
        return next((field for name, field in fields if part_named(name) == subject.part), "")
    if line.startswith("{") and subject.part != VALUES:
        return dict(fields)
    line = line.rpartition(" = ")[2]
    if subject.part == POLICY and subject.fits(whole := re.sub(r"""['"\[\]{}]|[,;]\s*$""", "", line).strip(" ,")):
        return whole
    words = re.findall(r"""(?:[^\s,;'"(){}\[\]]|(?<=\d),(?=\d))+""", line) or [""]
    return next((word for word in words if subject.part == POLICY and subject.fits(word)), words[0]).rstrip(".")
