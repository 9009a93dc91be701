"""The update rules and the choice of actions (Sutton and Barto, "Reinforcement Learning", 2nd edition).

After a step from s by action a to s', with reward r, every rule moves one estimate towards a target:

    estimate += alpha * (r - gain + gamma * next value - estimate)

    method           estimate   next value                           section
    Q-learning       Q(s, a)    max Q(s', .)                         6.5
    SARSA            Q(s, a)    Q(s', a'), for the next action a'    6.4
    expected SARSA   Q(s, a)    its mean over the epsilon-greedy a'  6.6
    TD(0)            V(s)       V(s')                                6.1
    Monte Carlo      V(s)       the return from s', at first visits  5.1

The gain is 0, except under the average criterion. There it is estimated too, from the same error, which gives the
differential forms (section 10.3; Wan, Naik and Sutton, "Learning and planning in average-reward Markov decision
processes", 2021). An agent sees which actions are offered and the steps that it is given, never the model.
"""

import math
from typing import NamedTuple

import numpy as np

from dpsolve.analysis.learning.layout import Layout
from dpsolve.analysis.learning.plan import Method, Setting
from dpsolve.analysis.learning.schedules import Schedule, rate
from dpsolve.jit import reproducible, subroutine
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.experience import NO_PAIR

Q_LEARNING, SARSA, EXPECTED_SARSA, TD, MONTE_CARLO = range(5)  # in the order of `Method`
GAIN_STEP = 0.1  # the step size of the gain, as a share of alpha

# One update as it is logged. All are floats, so that a kernel can write them to a flat array.
UPDATE = np.dtype(
    [(name, float) for name in ("episode", "node", "pair", "reward", "next_node", "next_pair")]
    + [(name, float) for name in ("next_value", "gain", "alpha", "old", "new")]
)
UPDATE_SIZE = 11


class Agent(NamedTuple):
    """All that one run knows and changes. Payoffs are rewards."""

    rule: int
    gamma: float
    gain_step: float  # 0 unless the criterion is the average
    first_pair: Ints  # as in `Layout`
    end_value: Floats
    estimates: Floats  # Q by pair, or V by node
    updates: Ints  # of each estimate
    choices: Ints  # per node: how often an action has been chosen there
    gain: Floats  # one number
    alpha: Schedule
    epsilon: Schedule
    path: Floats  # for Monte Carlo: the node and the reward of each step of this episode
    unvisited: Ints  # and per node, the steps of this episode there that have not been gone back over
    log: Floats  # of the first updates, as many as it has room for
    logged: Ints  # one number


def new_agent(layout: Layout, setting: Setting, alpha: Schedule, epsilon: Schedule, steps: int, logged: int) -> Agent:
    """An agent for episodes of at most so many steps, which logs so many updates.

    While the method `model` gathers its steps, it acts by Q-learning.
    """
    problem, rule = layout.problem, list(Method).index(setting.method)
    if setting.method == Method.MODEL:
        rule = TD if setting.predicts else Q_LEARNING
    values = layout.end_value.copy()
    if setting.init is not None:
        values[layout.acting] = problem.sign * setting.init[np.flatnonzero(layout.acting) % layout.n_states]
    estimates = values if setting.predicts else values[layout.node_of_pair]
    gamma, _, average = problem.criterion
    return Agent(
        rule=rule,
        gamma=float(gamma),
        gain_step=GAIN_STEP * average,
        first_pair=layout.first_pair,
        end_value=layout.end_value,
        estimates=estimates,
        updates=np.zeros(len(estimates), np.int64),
        choices=np.zeros(layout.n_nodes, np.int64),
        gain=np.zeros(1),
        alpha=alpha,
        epsilon=epsilon,
        path=np.empty(2 * steps * (rule == MONTE_CARLO)),
        unvisited=np.zeros(layout.n_nodes * (rule == MONTE_CARLO), np.int64),
        log=np.empty(UPDATE_SIZE * logged),
        logged=np.zeros(1, np.int64),
    )


@subroutine
@reproducible
def epsilon_greedy(agent: Agent, node: int, episode: int, uniform: float) -> int:
    """With probability epsilon any pair of the node, and otherwise any of its best, by one uniform random number."""
    q, first, stop = agent.estimates, agent.first_pair[node], agent.first_pair[node + 1]
    agent.choices[node] += 1
    epsilon = rate(agent.epsilon, agent.choices[node], episode)
    if uniform < epsilon:
        return min(first + int(uniform / epsilon * (stop - first)), stop - 1)
    best, ties = first, 1
    for pair in range(first + 1, stop):
        if q[pair] > q[best]:
            best, ties = pair, 1
        elif q[pair] == q[best]:
            ties += 1
    if ties > 1:
        skipped = int((uniform - epsilon) / (1 - epsilon) * ties)
        for pair in range(best + 1, stop):
            if skipped > 0 and q[pair] == q[best]:
                best, skipped = pair, skipped - 1
    return best


@subroutine
@reproducible
def next_value(agent: Agent, node: int, pair: int, episode: int) -> float:
    """What the agent takes the rest of the episode to be worth, from this node. Only SARSA needs the pair."""
    estimates, first, stop = agent.estimates, agent.first_pair[node], agent.first_pair[node + 1]
    if first == stop:
        return agent.end_value[node]
    if agent.rule >= TD:
        return estimates[node]
    if agent.rule == SARSA:
        return estimates[pair]
    best, total = estimates[first], estimates[first]
    for other in range(first + 1, stop):
        best, total = max(best, estimates[other]), total + estimates[other]
    if agent.rule == Q_LEARNING or best == -math.inf:
        return best
    epsilon = rate(agent.epsilon, agent.choices[node] + 1, episode)
    return best + epsilon * (total / (stop - first) - best) if epsilon > 0 else best


@subroutine
@reproducible
def update(
    agent: Agent, episode: int, node: int, pair: int, reward: float, next_node: int, next_pair: int, later: float
) -> None:
    """Move one estimate towards the reward plus the discounted `later`."""
    entry = node if agent.rule >= TD else pair
    agent.updates[entry] += 1
    alpha, old, gain = rate(agent.alpha, agent.updates[entry], episode), agent.estimates[entry], agent.gain[0]
    error = reward - gain + (agent.gamma * later if agent.gamma > 0 else 0.0) - old
    if math.isfinite(error):
        agent.estimates[entry] = old + alpha * error
        if agent.gain_step > 0:
            agent.gain[0] = gain + agent.gain_step * alpha * error
    elif alpha > 0:  # an infinitely bad outcome is possible here, however rarely
        agent.estimates[entry] = -math.inf
    log, at = agent.log, UPDATE_SIZE * agent.logged[0]
    if at < len(log):
        agent.logged[0] += 1
        log[at], log[at + 1], log[at + 2], log[at + 3] = float(episode), float(node), float(pair), reward
        log[at + 4], log[at + 5], log[at + 6], log[at + 7] = float(next_node), float(next_pair), later, gain
        log[at + 8], log[at + 9], log[at + 10] = alpha, old, agent.estimates[entry]


@subroutine
@reproducible
def remember(agent: Agent, step: int, node: int, reward: float) -> None:
    """Keep a step for `update_first_visits`."""
    agent.path[2 * step], agent.path[2 * step + 1] = float(node), reward
    agent.unvisited[node] += 1


@subroutine
@reproducible
def update_first_visits(agent: Agent, episode: int, length: int, last_node: int, later: float) -> None:
    """First-visit Monte Carlo: go back over the episode, whose last node is worth `later`."""
    next_node = last_node
    for step in range(length - 1, -1, -1):
        node, reward = int(agent.path[2 * step]), agent.path[2 * step + 1]
        agent.unvisited[node] -= 1
        if agent.unvisited[node] == 0:
            update(agent, episode, node, NO_PAIR, reward, next_node, NO_PAIR, later)
        next_node, later = node, reward + (agent.gamma * later if agent.gamma > 0 else 0.0)
