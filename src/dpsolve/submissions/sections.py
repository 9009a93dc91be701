"""Splits a text at the captions of its tables, which may stand one below another or side by side."""

import re
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from dpsolve.io.located import Source

VALUES, POLICY, Q, STEPS, OTHER = "values", "policy", "q", "steps", "other"  # what a section may hold
LONGEST = 5_000_000  # characters; a longer text was written by a program, and is one table

_PARTS = {
    VALUES: r"values?|value ?function|value ?table|utility|utilities|bias|[vuj]",
    POLICY: r"policy|policies|actions?|pi|π",
    Q: r"q|q ?values?|q ?table|q ?function|action ?values?",
    OTHER: r"gain|loss|greedy|best value|rewards?|costs?",
}
_QUALIFIED = r"(?:(?:the|my|optimal|final|converged|state) )*(?:{}) ?(?:\*|star|opt)?"
_ITERATION = re.compile(r"(?i)(?:after )?(?:k ?= ?|(?:iteration|iter|sweep|[vu])[ _^#]*)(\d{1,9})\b")
_PANEL = re.compile(r"\S+(?: \S+)*")
# A caption with its table on the same line: before a bracket, or before two numbers.
_INLINE = re.compile(r"\s*([\w *^π-]{1,40}?) ?[:=] *(?=[\w.]{0,20}\(?[\[({]|[-+.\d]+[, ] ?[-+.\d])")
_BAND = re.compile(r"Columns? (\d+)(?: through \d+)?|.* \(part (\d+) of \d+\)")
# The headings and notes of dpsolve's own screen.
_ANSWER = re.compile(r"Optimal values and policy|After [\d,]+ iterations?: values|Values (of the|at the horizon)")
_STEPS = re.compile(r"[\w -]*(?i:(value|policy) iteration|policy evaluation)$|Backward induction:")
_NOTES = re.compile(
    r"\s*([•o] stay(,|$)|action: |# wall|T terminal|E exit|J jump|\* teleport|several arrows|a \| b: "
    r"|Start .*: (value|bias|gain)|Gain( so far)?: |(Not c|C)onverged: |Loss in |No loss: |Finished by )"
)
_METHODS = {
    "auto": r"converged: auto\b|method\W+auto\b",
    "gs": r"gauss.seidel|method\W+gs\b",
    "mpi": r"modified.policy.iteration|method\W+mpi\b",
    "vi": r"value.iteration|backward.induction|method\W+vi\b",
    "pi": r"policy.iteration|method\W+pi\b",
}


class Section(NamedTuple):
    parts: tuple[str, ...]  # what its caption says that it holds
    k: int | None  # the iteration, if the caption names one
    source: Source
    band: int = 1  # a wide table goes on in further bands below


def part_named(name: object) -> str | None:
    """What a caption, a heading or a key stands for: VALUES for `V*`, `optimal_values` or `Utilities`."""
    words = " ".join(re.sub(r"[_^-]|\((s|x)\)|\(s, ?a\)", " ", str(name)[:60].lower()).split())
    return next((part for part, ways in _PARTS.items() if re.fullmatch(_QUALIFIED.format(ways), words)), None)


def iteration_named(name: str) -> int | None:
    """The 3 of `k = 3`, `V_3` or `Iteration 3`, if the name begins so."""
    found = _ITERATION.match(name.strip())
    return int(found[1]) if found else None


def method_named(text: str) -> str | None:
    """The method that a text mentions, as --method calls it."""
    return next((method for method, ways in _METHODS.items() if re.search(ways, text, re.IGNORECASE)), None)


def split_sections(source: Source) -> list[Section]:
    """The tables that have a caption, in order, each without the notes below it."""
    lines = source.lines if len(source.text) <= LONGEST else []
    captions = [(number, panels) for number, line in enumerate(lines) if (panels := _captions(line))]
    sections: list[Section] = []
    above: _Caption | None = None
    for (number, panels), (end, _) in pairwise([*captions, (len(lines), [])]):
        rests = [" " * panels[0].rest + lines[number][panels[0].rest :] if panels[0].rest >= 0 else ""]
        body = _until_notes(rests + lines[number + 1 : end])
        for caption, right in zip(panels, [*(panel.left for panel in panels[1:]), None], strict=True):
            text = "\n".join(" " * caption.left + line[caption.left : right] for line in body)
            if above:  # a caption with nothing below it but the next
                k = above.k if caption.k is None else caption.k
                caption = caption._replace(parts=caption.parts or above.parts, k=k)
            if text.strip():
                part = replace(source, text=text, lines_above=source.lines_above + number)
                _append(sections, Section(caption.parts, caption.k, part, caption.band))
        above = None if "".join(body).strip() else panels[0]
    return sections


class _Caption(NamedTuple):
    parts: tuple[str, ...]
    k: int | None = None
    band: int = 1
    left: int = 0  # the column at which its table begins
    rest: int = -1  # the column at which the table begins on the caption's own line, if it does


def _captions(line: str) -> list[_Caption]:
    """Those that a line consists of; none if it is no caption."""
    text = line.strip()
    if not text[:1].isalpha():
        return []
    if _ANSWER.match(text):
        return [_Caption((VALUES, POLICY))]
    if text.startswith(("Q-values: one", "Loss of ")):
        return [_Caption((Q,) if text.startswith("Q") else (OTHER,))]
    if len(text) < 80 and _STEPS.match(text):
        return [_Caption((STEPS,))]
    if (inline := _INLINE.match(line)) and (caption := _caption(f"{inline[1]}:")):
        return [caption._replace(rest=inline.end())]
    panels = list(_PANEL.finditer(line)) if len(line) < 1000 else []
    found = [_caption(panel[0]) for panel in panels]
    lefts = [0, *(panel.start() for panel in panels[1:])]
    return [each._replace(left=left) for each, left in zip(found, lefts, strict=False) if each] if all(found) else []


def _caption(text: str) -> _Caption | None:
    if band := _BAND.fullmatch(text):
        caption = _caption(text.partition(" (part")[0]) if band[2] else _Caption(())
        return caption and caption._replace(band=int(band[1] or band[2]))
    if (k := iteration_named(text)) is not None:
        is_entry = re.match(r"(?i)[vu]\S*\s*[:=,;(\[]\s*\S|\S+ +[-\d]+\.", text)  # V_1 = 3.5, or V_1(cool) = 2
        return None if is_entry else _Caption((VALUES,), k)
    name = text.rstrip(" :=")
    if name in ("P", "p", "K", "k"):
        return _Caption((name,))
    part = part_named(name)
    return _Caption((part,)) if part and (len(name) > 1 or name != text) else None  # a lone v or U is a move


def _append(sections: list[Section], section: Section) -> None:
    """Add a section, or put a further band beside the rows of the table that it continues."""
    earlier = [index for index, other in enumerate(sections[-4:], -len(sections[-4:])) if section.band > other.band]
    earlier = [index for index in earlier if section.parts in ((), sections[index].parts)]
    if not earlier:
        sections.append(section)
        return
    first = sections[earlier[-1]]
    rows, more = ([line for line in each.source.lines if line.strip()] for each in (first, section))
    if section.parts:  # dpsolve repeats the labels of the rows
        more = [re.sub(r"^ *\S+" if number else r"\S*\\\S*", "", line) for number, line in enumerate(more)]
    text = "\n".join(f"{row} {rest}" for row, rest in zip(rows, more, strict=False))
    sections[earlier[-1]] = first._replace(source=replace(first.source, text=text), band=section.band)


def _until_notes(lines: list[str]) -> list[str]:
    """The first line is a row whatever it looks like, and the bounds below each band of iterations end nothing."""
    lines = [re.sub(r"^ *error (≤|<=).*", "", line) for line in lines]
    first = next((number for number, line in enumerate(lines) if line.strip()), 0) + 1
    return lines[: next((number for number in range(first, len(lines)) if _NOTES.match(lines[number])), len(lines))]
