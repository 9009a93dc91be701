"""An independent answer for tiny models: every policy enumerated, in fractions.

A model is a list of states, each a list of (reward, {next state: probability}) by action.
"""

from fractions import Fraction
from itertools import product

import numpy as np

import dpsolve


def as_problem(model, objective="reward", **criterion):
    pairs = [(s, a, *pair) for s, actions in enumerate(model) for a, pair in enumerate(actions)]
    states, actions, rewards, rows = zip(*pairs, strict=True)
    matrix = [[float(row.get(s, 0)) for s in range(len(model))] for row in rows]
    payoffs = np.array(rewards, float) * (1 if objective == "reward" else -1)
    return dpsolve.from_pairs(states, actions, matrix, **{objective: payoffs}, **criterion)


def solve_linear(rows):
    """One solution of an augmented system, by Gauss-Jordan elimination; free unknowns are 0."""
    rows, pivots = [list(map(Fraction, row)) for row in rows], []
    for column in range(len(rows[0]) - 1):
        rank = len(pivots)
        found = next((i for i in range(rank, len(rows)) if rows[i][column]), None)
        if found is None:
            continue
        rows[rank], rows[found] = rows[found], rows[rank]
        pivot = rows[rank] = [item / rows[rank][column] for item in rows[rank]]
        for i, row in enumerate(rows):
            if i != rank and row[column]:
                rows[i] = [
                    item - row[column] * above if above else item for item, above in zip(row, pivot, strict=True)
                ]
        pivots.append(column)
    solution = dict(zip(pivots, (row[-1] for row in rows), strict=False))
    return [solution.get(column, Fraction(0)) for column in range(len(rows[0]) - 1)]


def _identity_less(model, policy, gamma=1):
    n = len(model)
    return [[(s == t) - gamma * model[s][policy[s]][1].get(t, 0) for t in range(n)] for s in range(n)]


def discounted(model, policy, gamma):
    return solve_linear([[*row, model[s][policy[s]][0]] for s, row in enumerate(_identity_less(model, policy, gamma))])


def gain_and_bias(model, policy):
    """(I - P)g = 0, g + (I - P)h = r and h + (I - P)w = 0 fix g and h."""
    n, matrix = len(model), _identity_less(model, policy)
    zero, unit = [0] * n, [[int(s == t) for t in range(n)] for s in range(n)]
    rows = [[*matrix[s], *zero, *zero, 0] for s in range(n)]
    rows += [[*unit[s], *matrix[s], *zero, model[s][policy[s]][0]] for s in range(n)]
    rows += [[*zero, *unit[s], *matrix[s], 0] for s in range(n)]
    solution = solve_linear(rows)
    return list(zip(solution[:n], solution[n : 2 * n], strict=True))


def total(long_run):
    return [bias if gain == 0 else float("inf") * gain for gain, bias in long_run]


def policies(model):
    return product(*(range(len(actions)) for actions in model))


def best(values_of_policies):
    return [max(values) for values in zip(*values_of_policies, strict=True)]


def finite(model, gamma, horizon, policy_at=None):
    values = [Fraction(0)] * len(model)
    for t in reversed(range(horizon)):
        q = [[r + gamma * sum(p * values[s] for s, p in row.items()) for r, row in actions] for actions in model]
        values = [max(each) if policy_at is None else each[policy_at(t)[s]] for s, each in enumerate(q)]
    return values


def error(computed, exact):
    """The largest difference, exactly. Infinities must match."""
    gaps = [0]
    for got, want in zip(computed, exact, strict=True):
        infinite = abs(got) == float("inf") or abs(want) == float("inf")
        gaps.append((0 if got == want else float("inf")) if infinite else abs(Fraction(got) - want))
    return max(gaps)


def optimal_policy(model, gamma):
    """Policy iteration. For gamma = 1 it discounts so little that the policy is optimal in gain and in bias."""
    gamma, policy = min(gamma, 1 - Fraction(1, 10**120)), (0,) * len(model)
    while True:
        values = discounted(model, policy, gamma)
        q = [[r + gamma * sum(p * values[s] for s, p in row.items()) for r, row in actions] for actions in model]
        if policy == (policy := tuple(each.index(max(each)) for each in q)):
            return policy


def within_own_bounds(computed, exact, bounds):
    return all(error([got], [want]) <= bound for got, want, bound in zip(computed, exact, bounds, strict=True))


def steps_to_stop(model, policy):
    """The expected steps until a state whose only actions are free loops; inf where that is not sure."""
    timed = [
        [(0 if all(action == (0, {s: 1}) for action in actions) else 1, row) for _, row in actions]
        for s, actions in enumerate(model)
    ]
    return total(gain_and_bias(timed, policy))
