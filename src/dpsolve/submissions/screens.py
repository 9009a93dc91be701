"""Picks the wanted table out of what was pasted from a screen, where several stand side by side among notes."""

import re
from collections.abc import Iterable, Sequence

from dpsolve.io.located import Source
from dpsolve.io.tables.table import Table

LONGEST = 5_000_000  # characters; a longer file was written by a program, and is one table

_ANSWER = re.compile(
    r"(Optimal values and policy|After [\d,]+ iterations?: values|Values of the policy|Values at the horizon)\b"
)
_BELOW = re.compile(
    r"\s*([•o] stay(,|$)|action: |# wall|T terminal|E exit|J jump|\* teleport|several arrows|a \| b: "
    r"|Start .*: (value|bias|gain)|Gain( so far)?: |(Not c|C)onverged: |Q-values: |Loss of |No loss: )"
)
_TITLE = re.compile(r"(?i)(values?|bias|gain|policy|greedy):?( \(part \d+ of \d+\))?")


def own_part(source: Source, headings: Sequence[str]) -> Source:
    """The text with all else blanked out, so that places stay as they were."""
    if len(source.text) > LONGEST:
        return source
    text = re.sub(r"\x1b\[[\d;]*m", "", source.text)  # colours
    if re.search(f"(?m)^### {_ANSWER.pattern}", text):
        text = re.sub(r"(?m)^### |\*\*|^[-:| ]+$|(?<!\\)\||\\(.)", lambda markup: markup[1] or "", text)
    lines = text.split("\n")
    top = max((number + 1 for number, line in enumerate(lines) if _ANSWER.match(line)), default=0)
    lines[:top] = [""] * top
    titles = [
        (number, list(_TITLE.finditer(line)))
        for number, line in enumerate(lines)
        if len(line) < 1000 and _TITLE.match(line.lstrip()) and not _TITLE.sub("", line).strip()
    ]
    parts = [
        (number + 1, title.start() if index else 0, row[index + 1].start() if index + 1 < len(row) else None, title[2])
        for number, row in titles
        for index, title in enumerate(row)
        if title[1].lower() in headings
    ]
    if not (parts and sum(len(row) for _, row in titles) > 1):
        return Source(source.name, "\n".join(_until_notes(lines)), source.private)
    (first, left, right, is_band), ends = parts[0], [number for number, _ in titles] + [len(lines)]

    def panel(first: int, left: int, right: int | None) -> list[str]:
        return [line[left:right] for line in _until_notes(lines[first : next(end for end in ends if end >= first)])]

    kept = [" " * left + line for line in panel(first, left, right)]
    for *band, _ in parts[1:] if is_band else ():  # a wide table goes on below, with its row labels again
        rest = [re.sub(r"^ *\S+" if number else r"\S*\\\S*", "", line) for number, line in enumerate(panel(*band))]  # type: ignore[arg-type]
        kept = [f"{line} {more}" for line, more in zip(kept, rest, strict=False)]
    return Source(source.name, "\n" * first + "\n".join(kept), source.private)


def split_at_spaces(source: Source, names: Iterable[str]) -> Table:
    """A table in which ties (`a | b`), probabilities (`a: 0.5`) and the names that have spaces stay whole."""
    table = Table(source, " ")
    if len(source.text) <= LONGEST:
        spaced = sorted({name for name in names if " " in name}, key=len, reverse=True)[:1000]
        word = "(?:" + "".join(rf"{re.escape(name)}(?!\S)|" for name in spaced) + r"\d+ more\b|\S+)"
        cell = re.compile(rf"{word}(?:(?: \| |(?<=:) (?=[\d.])){word})*")
        table.rows = [cell.findall(source.lines[line]) for line in table.lines]
    return table


def _until_notes(lines: list[str]) -> list[str]:
    first = next((number for number, line in enumerate(lines) if line.strip()), 0) + 1
    return lines[: next((number for number in range(first, len(lines)) if _BELOW.match(lines[number])), len(lines))]
