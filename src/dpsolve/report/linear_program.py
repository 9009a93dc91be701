"""A finite model as a linear program, in the CPLEX LP format that HiGHS, GLPK, CBC and Gurobi read.

It is the dual program, with a variable x for the occupancy of each pair and a balance equation for each state
(Puterman, "Markov Decision Processes", sections 6.9, 7.2, 8.8 and 9.3). Its optimum is the optimal value, or gain, at
the start; or its mean over the states if there is no start.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import batched, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from dpsolve.analysis.chain.analysis import start_of
from dpsolve.analysis.occupancy import is_communicating, may_stay_for_free
from dpsolve.errors import InputError
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.problem import Problem
from dpsolve.report.names import action_names, criterion_words, state_names

LONGEST_NAME = 40  # of a state or an action. With TERMS to a line, lines stay within the format's 510 characters
TERMS = 4


def lines(problem: Problem) -> Iterator[str]:
    gamma, horizon, average = problem.criterion
    if horizon is not None:
        raise InputError("the linear program is for a problem with no horizon", "Add --horizon inf, or export a .csv.")
    mdp = problem.mdp
    start = np.pad(start_of(problem, None), (0, mdp.n_states - len(problem.states)))
    # Only the average has a use for the time spent in terminal states.
    pairs = np.flatnonzero((mdp.reward > -np.inf) & ((mdp.action != NO_ACTION) | average))
    states = np.flatnonzero((mdp.action[mdp.first_pair[:-1]] != NO_ACTION) | average)
    if not len(pairs):
        raise InputError("the linear program would have no variables: no state has an action")
    state, pair = _names(problem, pairs)
    x, balances = [f"x_{name}" for name in pair], [f"balance_{state[s]}" for s in states]
    moves = sparse.csr_array((mdp.probability, mdp.next_state, mdp.row_start), (mdp.n_rows, mdp.n_states))
    leaving = sparse.eye_array(mdp.n_states, format="csc")[:, mdp.state_of_pair[pairs]]
    net_flow = (leaving - gamma * moves[mdp.rows(pairs)].T).tocsr()[states]

    yield f"\\ {criterion_words(problem.criterion, problem.objective)}\n"
    yield "\\ x_STATE_ACTION is " + ("a long-run share of the steps\n" if average else "an expected discounted count\n")
    yield "Maximize\n" if problem.objective == "reward" else "Minimize\n"
    payoffs = problem.sign * mdp.reward[pairs] * (problem.clock.rate if average and problem.clock else 1)
    yield from _rows([problem.objective], sparse.csr_array(payoffs[None]), x, [""])
    yield "Subject To\n"
    if not average:
        may_stay = may_stay_for_free(mdp) & (gamma == 1)  # there, not all that flows in need flow out
        yield from _rows(balances, net_flow, x, _sides(np.where(may_stay, "<=", "=")[states], start[states]))
    else:
        yield from _rows(balances, net_flow, x, [" = 0"] * len(states))
        if is_communicating(mdp):
            yield from _rows(["total"], sparse.csr_array(np.ones((1, len(x)))), x, [" = 1"])
        else:
            yield "\\ Not every state can be reached from every other, so y carries the start to where x stays\n"
            both, variables = sparse.hstack([leaving, net_flow], "csr"), [*x, *(f"y_{name}" for name in pair)]
            yield from _rows([f"start_{name}" for name in state], both, variables, _sides(["="] * len(state), start))
    yield "End\n"


def _sides(senses: Any, numbers: Floats) -> list[str]:
    return [f" {sense} {_number(number)}" for sense, number in zip(senses, numbers.tolist(), strict=True)]


def _rows(names: Sequence[str], matrix: Any, variables: Sequence[str], sides: Sequence[str]) -> Iterator[str]:
    """The format has no empty sums, so one is written as 0 times the first variable."""
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    for name, side, (first, stop) in zip(names, sides, pairwise(matrix.indptr.tolist()), strict=True):
        entries = zip(matrix.data[first:stop].tolist(), matrix.indices[first:stop].tolist(), strict=True)
        terms = [_term(factor, variables[column]) for factor, column in entries] or [f"0 {variables[0]}"]
        text = "\n   ".join(map(" ".join, batched(terms, TERMS, strict=False)))
        yield f" {name}: {text.removeprefix('+ ')}{side}\n"


def _term(factor: float, variable: str) -> str:
    size = _number(abs(factor))
    return f"{'-' if factor < 0 else '+'} {'' if size == '1' else size + ' '}{variable}"


def _number(value: float) -> str:
    return repr(value).removesuffix(".0")


def _names(problem: Problem, pairs: Ints) -> tuple[list[str], list[str]]:
    """Of every state, and of these pairs: in the user's words if the format can tell them apart, else by number."""
    mdp, count = problem.mdp, len(problem.states)
    owner = mdp.state_of_pair[pairs]
    states = [*map(_word, state_names(problem, np.arange(count))), "end"][: mdp.n_states]
    if len(set(states) - {""}) < len(states):
        states = list(map(str, range(mdp.n_states)))
    actions = action_names(problem, 0, owner, mdp.action[pairs])
    named = [f"{states[s]}_{_word(action)}".rstrip("_") for s, action in zip(owner.tolist(), actions, strict=True)]
    if len(set(named)) < len(named):
        places = (pairs - mdp.first_pair[owner]).tolist()
        named = [f"{states[s]}_{place}" for s, place in zip(owner.tolist(), places, strict=True)]
    return states, named


def _word(name: str) -> str:
    """With letters, digits, points and underscores only; a minus sign becomes m."""
    return re.sub(r"[^A-Za-z0-9.]+", "_", re.sub(r"-(?=\d)", "m", name)).strip("_")[:LONGEST_NAME]
