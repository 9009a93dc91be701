"""Finds one item per state in whatever was given, by trying each way of reading it.

The first reading that understands an item in every state is taken, or else the one that understands the most. The
right answer plays no part in that choice.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import chain

import numpy as np

from dpsolve.errors import InputError
from dpsolve.io.located import Source
from dpsolve.io.tables.table import find_separator
from dpsolve.submissions.cells import Cells, aligned, at_spaces, delimited, wanted_only
from dpsolve.submissions.data import holders, read_data
from dpsolve.submissions.entries import Entries, Found, Subject, within_horizon
from dpsolve.submissions.given import Given
from dpsolve.submissions.markup import LONGEST_MARKUP, without_markup
from dpsolve.submissions.sections import POLICY, STEPS, VALUES, Q, Section, split_sections
from dpsolve.submissions.sheets import read_cells, read_under_header
from dpsolve.submissions.statements import read_statements

Reading = Callable[[], Found | None]
_MOST_SECTIONS = 2000  # that are read as iterations


def read_entries(given: Given, subject: Subject) -> Found:
    """By time, if the problem has a horizon and the entries have times; else the earliest, under ANY_TIME."""
    try:
        found = _best(_readings(given, subject), subject)
    except InputError as error:
        raise given.syntax_error or error from None
    if found is None:
        raise given.syntax_error or InputError("there is no table here", "", given.place)
    return found._replace(by_time=within_horizon(found.by_time, subject.problem.criterion.horizon, given.place))


def _best(readings: Iterable[Reading], subject: Subject) -> Found | None:
    """Unless the subject is lenient, only a faultless reading may replace the first, since the first says more."""
    best, most, first_error = None, -1, None
    for read in readings:
        try:
            found = read()
        except InputError as error:
            first_error = first_error or (error if best is None else None)
            continue
        if found is None:
            continue
        understood, is_faultless = _understood(found.by_time[min(found.by_time)], subject)
        if is_faultless:
            return found
        is_first = best is None and first_error is None
        if is_first or (subject.lenient and understood > most and 2 * understood >= subject.needed.sum()):
            best, most = found, understood
    if best is None and first_error:
        raise first_error
    return best


def _understood(entries: Entries, subject: Subject) -> tuple[int, bool]:
    """How many of the states that need an item have a readable one; and whether all have, and have no other."""
    entries = entries.within(subject.needed)
    readable = subject.readable(entries)
    count = int(np.count_nonzero(np.bincount(entries.state[readable])))
    return count, count == subject.needed.sum() and bool(readable.all())


def _readings(given: Given, subject: Subject) -> Iterator[Reading]:
    data, text = given.data, given.text
    if data is not None:
        for holder in holders(data, subject):
            yield partial(read_data, holder, subject, given.place)
        lines = data.get(subject.part) if isinstance(data, Mapping) else data
        if isinstance(lines, str) or (isinstance(lines, list | tuple) and all(isinstance(x, str) for x in lines)):
            name, line = given.place[:2] if given.place else ("table", 0)
            drawn, private = lines if isinstance(lines, str) else "\n".join(lines), text is not None and text.private
            yield from _table_readings(Source(name, drawn, private, max(line - 1, 0)), subject)
    if text is None or (type(data) is dict and "criterion" in data):  # run's JSON has nothing but its data
        return
    text = replace(text, text=re.sub(r"\x1b\[[\d;]*m", "", text.text))  # colours
    yield from _text_readings(text, subject)
    if len(text.text) <= LONGEST_MARKUP and (plain := without_markup(text)).text != text.text:
        yield from _text_readings(plain, subject)


def _text_readings(source: Source, subject: Subject) -> Iterator[Reading]:
    """Of the last section that has the subject, with the iterations above it; or if none has, of the whole."""
    sections = split_sections(source)
    own = [section for section in sections if subject.part in section.parts]
    if own:
        for read in _table_readings(own[-1].source, subject):
            yield partial(_with_iterations, read, own[-1], sections, subject)
    if len(own) < 2:
        yield from _table_readings(source, subject)


def _table_readings(source: Source, subject: Subject) -> Iterator[Reading]:
    """The likeliest first."""
    problem, separator = subject.problem, find_separator(source.text)
    named = map(str, chain(subject.labels, *(axis.levels for axis in problem.states.axes if axis.has_names)))
    spaced = cache(partial(at_spaces, source, named))
    if len(source.text) <= LONGEST_MARKUP:
        yield partial(read_statements, source, subject)
    splittings: list[Callable[[], Cells]] = [spaced, partial(aligned, source)]
    if separator == " " and subject.part == Q:  # whose blank cells matter
        splittings.reverse()
    elif separator != " ":  # bars may be those of ties, `a | b`, in a table with commas
        splittings = [partial(delimited, source, each) for each in ("|," if separator == "|" else separator)]
    for split in splittings:
        yield partial(_read_split, split, subject)
    if separator != " " and len(source.lines) <= 10_000:  # the separator may be inside cells: `a=1,b=2` or `a | b`
        yield lambda: (read_cells if subject.part == POLICY else read_under_header)(spaced(), subject)
    if problem.kind == "grid" and subject.part != Q:
        yield lambda: read_cells(wanted_only(splittings[0](), subject.fits, problem.states.shape[0]), subject)


def _read_split(split: Callable[[], Cells], subject: Subject) -> Found | None:
    return read_cells(split(), subject)


def _with_iterations(read: Reading, answer: Section, sections: list[Section], subject: Subject) -> Found | None:
    found = read()
    if found is None or subject.part != VALUES:
        return found
    iterations = dict(found.iterations)
    steps = [section for section in sections if {VALUES, STEPS} & set(section.parts)]
    for index, section in enumerate(steps):
        if section.k is None and section is answer:
            continue
        step = found if section is answer else _iteration(section, subject) if index < _MOST_SECTIONS else None
        if section.k is not None:
            iterations[section.k] = step and step.by_time[min(step.by_time)]
        elif step:
            iterations |= step.iterations
    return found._replace(iterations=iterations)


def _iteration(section: Section, subject: Subject) -> Found | None:
    try:
        return _best(_table_readings(section.source, subject), subject)
    except InputError:
        return None
