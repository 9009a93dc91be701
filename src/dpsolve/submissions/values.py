"""Reads values for every state: a number, an expression, a table, a mapping, or what `run` wrote."""

from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from dpsolve import arithmetic
from dpsolve.errors import InputError
from dpsolve.io.located import Node, Text, quoted
from dpsolve.io.tables.numerals import is_number, not_a_number
from dpsolve.kinds.labels import to_numbers
from dpsolve.kinds.payoffs import PerState
from dpsolve.kinds.states import state_name
from dpsolve.model.arrays import Bools, Floats
from dpsolve.model.policy import ANY_TIME, Answer, Numbers, acting_states
from dpsolve.model.problem import Problem
from dpsolve.submissions.entries import Entries, Subject, as_numbers
from dpsolve.submissions.given import Given, answer_size, as_text, context_of, method_of, open_given
from dpsolve.submissions.q_values import mentions_q, read_q_values
from dpsolve.submissions.reading import read_entries
from dpsolve.submissions.sections import VALUES


def read_initial_values(problem: Problem, given: Any) -> Floats:
    """V_0, with 0 in the states that a mapping leaves out."""
    opened = _open(given, "--init", None)
    if (values := _computed(problem, given, opened)) is None:
        subject = _subject(problem, lenient=False)
        found = read_entries(opened, subject).by_time
        entries = found[min(found)].within(acting_states(problem))
        numbers = _numbers(problem, entries)
        _refuse_unreadable(subject, entries, numbers)
        values = numbers.values
        if not entries.partial and (gaps := np.isnan(values) & subject.needed).any():
            cause = f"there is no value for state {state_name(problem.states, int(gaps.argmax()))}"
            raise InputError(cause, "Only walls and terminal states may be left blank.", opened.place)
    return np.where(np.isnan(values), 0.0, values)


def read_answer(problem: Problem, given: Any) -> Answer:
    """A submission's values, with any Q-values and iterations. It may have Q-values alone."""
    opened = _open(given, "--values", answer_size(problem))
    if (values := _computed(problem, given, opened)) is not None:
        return Answer({ANY_TIME: Numbers(values)})
    subject, acting = _subject(problem, lenient=True), acting_states(problem)
    try:
        found = read_entries(opened, subject)
        tables = {}
        for t, entries in found.by_time.items():
            tables[t] = numbers = _numbers(problem, entries.within(acting))
            if 2 * len(numbers.unreadable) > subject.needed.sum():
                _refuse_unreadable(subject, entries.within(acting), numbers)
    except InputError as error:
        if q := read_q_values(problem, opened):
            return Answer({}, q)
        if turned := _transposed(opened, subject):
            return Answer({ANY_TIME: turned}, misshapen=error)
        raise
    q = read_q_values(problem, opened) if mentions_q(opened) else {}
    iterations = {k: entries and _numbers(problem, entries.within(acting)) for k, entries in found.iterations.items()}
    return Answer(tables, q, iterations, method_of(opened) if iterations else None)


def _transposed(opened: Given, subject: Subject) -> Numbers | None:
    """The numbers of a table that has a row for each column of the states."""
    if len(set(shape := subject.problem.states.shape)) == len(shape) == 2:
        with suppress(InputError):
            found = read_entries(opened, subject._replace(transposed=True)).by_time
            return _numbers(subject.problem, found[min(found)].within(subject.needed))
    return None


def _open(given: Any, option: str, size: int | None) -> Given:
    if arithmetic.is_exact():
        given = getattr(given, "fractions", None) or given
    return open_given(given.values if hasattr(given, "error_bound") else given, option, size)


def _computed(problem: Problem, given: Any, opened: Given) -> Floats | None:
    """The values of a number, a formula, or a value in the problem file; None for anything else."""
    data, states = opened.data, problem.states
    if isinstance(data, Text) or (isinstance(given, Node) and not opened.from_file):
        payoffs = PerState(data, context_of(problem), [axis.name for axis in states.axes])
        return np.array(payoffs.over(states, acting_states(problem)))
    return np.full(len(states), float(arithmetic.from_python(data))) if isinstance(data, Real) else None


def _subject(problem: Problem, lenient: bool) -> Subject:
    def readable(entries: Entries) -> Bools:
        return ~np.isnan(to_numbers(entries.items, entries.separator))

    def fits(cell: str) -> bool:
        return is_number(cell.lower().replace(".inf", "inf"))

    return Subject(problem, VALUES, fits, readable, acting_states(problem, "jump"), lenient)  # no run is ever on a jump


def _numbers(problem: Problem, entries: Entries) -> Numbers:
    entries.refuse_repeats(problem)
    return as_numbers(entries.items, entries.separator, entries.state, len(problem.states))


def _refuse_unreadable(subject: Subject, entries: Entries, numbers: Numbers) -> None:
    for state, text in numbers.unreadable.items():
        if subject.needed[state]:
            place = entries.locate(int((entries.state == state).argmax()))
            if subject.fits(text):
                doubt = not_a_number(as_text(text, ""))
                raise InputError(doubt.cause, doubt.hint, place)
            where = f"in state {state_name(subject.problem.states, state)}"
            raise InputError(f"{quoted(text, place)} is not a number, {where}", "", place)
