"""A set of states that an option names: a state, a condition on the state variables, or several of these."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

from dpsolve import arithmetic
from dpsolve.errors import InputError, Place
from dpsolve.io.located import quoted
from dpsolve.model.arrays import Bools
from dpsolve.model.problem import Problem
from dpsolve.submissions.naming import read_state
lazy from dpsolve.expr import parse

_CONDITION = re.compile(r"[<>]|[=!]=|\b(and|or|not|in)\b")


def read_targets(problem: Problem, given: Any, option: str) -> Bools:
    """From a state, a condition, a set of these, or an array with True for each state that is meant."""
    count = len(problem.states)
    if isinstance(given, np.ndarray) and given.dtype == bool:
        if given.shape != (count,):
            raise InputError(f"expected True or False for each of the {count:,} states", "", Place(option))
        targets = given
    elif isinstance(given, set | frozenset):
        targets = np.logical_or.reduce(
            [np.zeros(count, bool), *(read_targets(problem, each, option) for each in given)]
        )
    else:
        targets = _state_or_condition(problem, given, option)
    if not targets.any():
        raise InputError(f"no state meets {quoted(given)}", "", Place(option))
    return targets


def _state_or_condition(problem: Problem, given: Any, option: str) -> Bools:
    try:
        return np.arange(len(problem.states)) == read_state(problem.states, given, option)
    except InputError:
        if isinstance(given, str) and _is_condition(problem, given):
            return _meeting(problem, given, option)
        if isinstance(given, str) and given.isidentifier() and problem.meeting:
            with suppress(InputError):  # it may be a name under `let`
                return problem.meeting(given, option)
        raise


def _is_condition(problem: Problem, text: str) -> bool:
    """A name such as `up`, of a variable that is 0 or 1, is one. So is `stock=0` among several variables."""
    names = {axis.name for axis in problem.states.axes}
    is_partial = len(names) > 1 and text.partition("=")[0].strip() in names and text.count("=") < len(names)
    return bool(_CONDITION.search(text)) or is_partial or text.strip() in names


def _meeting(problem: Problem, text: str, option: str) -> Bools:
    if not _CONDITION.search(text):
        text = text.replace("=", "==").replace(",", " and ")
    if problem.meeting:
        return problem.meeting(text, option)
    variables = {column.name: column.values for column in problem.states.columns()}
    with arithmetic.using(problem.fraction_table):
        values = parse(text, Place(option, text=text)).evaluate(problem.params, variables)
    if values.dtype == object:
        raise InputError(f"{quoted(text)} gives a label, not true or false", "Compare it with '=='.", Place(option))
    return np.asarray(values != 0)
