"""Which method learns, and for how long."""

import math
from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from dpsolve.analysis.learning.schedules import Formula
from dpsolve.model.arrays import Floats
from dpsolve.model.mdp import NO_ACTION
from dpsolve.model.options import Keep
from dpsolve.model.policy import Policy
from dpsolve.model.problem import Problem


class Method(StrEnum):
    Q_LEARNING = "q"
    SARSA = "sarsa"
    EXPECTED_SARSA = "expected-sarsa"
    TD = "td"
    MONTE_CARLO = "mc"
    MODEL = "model"


METHODS = tuple(method.value for method in Method)

MOST_EPISODES = 100_000_000
MOST_STEPS = 10_000_000  # in one episode
MOST_RUNS = 100_000
MOST_SNAPSHOTS = 100  # for a learning curve
SNAPSHOT_ENTRIES = 50_000_000  # in all the tables that one learner keeps

# The defaults. `python -m benchmarks.learning` measures what they lose on the bundled problems.
ALPHA = "visits^-0.7"
MANY_ACTIONS = 10  # in the average state
EPISODES_PER_PAIR = 400
STEPS_PER_PAIR = (10_000, 50_000)  # where no episode ends before its cap: with a discount, and on average
DEFAULT_STEPS = 50_000_000  # the most, there
DEFAULT_EPISODES = (1000, 200_000)  # the fewest and the most


class Setting(NamedTuple):
    """One learner. A number that it has no use for is None."""

    method: Method
    predicts: bool  # it learns the values of a policy, and not the best actions
    alpha: Formula | None
    epsilon: Formula | None
    init: Floats | None  # per state, in the user's sign; None means 0
    varied: Mapping[str, Any]  # what tells it from the other learners, apart from its method


class Task(NamedTuple):
    """A problem, and those who are to learn it."""

    problem: Problem
    policy: Policy | None  # that they follow; completed
    settings: list[Setting]


class Plan(NamedTuple):
    episodes: int | None = None
    steps: int | None = None
    runs: int = 1
    seed: int = 0
    show: Keep = Keep()  # the episodes after which the tables are kept
    curve: bool = False  # also keep them, with their loss, at up to MOST_SNAPSHOTS episodes
    explained: int = 0  # how many of the first run's updates are written down
    progress: Callable[[int, int], None] | None = None  # called with one learner's episodes so far, and in all


def default_alpha(method: Method, problem: Problem) -> str:
    """The best of many noisy Q-values is too high, and with no discount that bias feeds on itself (maximisation bias).

    Smaller first steps keep the noise down, at the price of slower learning. Under the average criterion no discount
    makes the first values fade, so the steps must stay larger for longer.
    """
    if method == Method.MONTE_CARLO:
        return "1/visits"
    if problem.criterion.average:
        return "visits^-0.6"
    mdp = problem.mdp
    is_prone = problem.criterion.name == "total" and mdp.n_pairs >= MANY_ACTIONS * mdp.n_states
    return "(visits + 100)^-0.7" if is_prone and method not in (Method.TD, Method.MODEL) else ALPHA


def default_epsilon(method: Method) -> str:
    """Both tend to 0, yet try every action infinitely often. Q-learning can afford to stop exploring sooner."""
    return "min(1, 10 * visits^-0.5)" if method == Method.Q_LEARNING else "min(1, 2 * visits^-0.25)"


def default_episodes(problem: Problem, n_pairs: int) -> int:
    """A round number that grows with the table."""
    wanted = EPISODES_PER_PAIR * n_pairs
    if problem.criterion.horizon is None and not (problem.mdp.action == NO_ACTION).any():
        wanted = min(STEPS_PER_PAIR[problem.criterion.average] * n_pairs, DEFAULT_STEPS) // default_steps(problem)
    wanted = int(np.clip(wanted, *DEFAULT_EPISODES))
    return round(wanted, 1 - len(str(wanted)))


def default_steps(problem: Problem) -> int:
    """The horizon; else enough for the discount to fall below 1%, or to wander through the states many times."""
    gamma, horizon, average = problem.criterion
    if horizon is not None:
        return horizon
    undiscounted = 1000 if average else int(np.clip(10 * len(problem.states), 1000, 10_000))
    return undiscounted if gamma == 1 else int(np.clip(math.ceil(5 / (1 - gamma) - 1e-6), 50, 10_000))


def curve_episodes(episodes: int, entries: int) -> list[int]:
    """From 0 to the last, closer together at first, when most is learned. A large table is kept less often."""
    count = int(np.clip(SNAPSHOT_ENTRIES // (5 * entries), 2, MOST_SNAPSHOTS))
    if episodes < count:
        return list(range(episodes + 1))
    spare = (episodes - count + 1) * np.linspace(0, 1, count) ** 2
    return (np.arange(count) + spare.round().astype(int)).tolist()
