"""The loops that feed steps to an agent: sampled ones, or recorded ones.

Random numbers come from NumPy's generator, a block at a time, and the arithmetic is IEEE's without shortcuts. So a
seed gives the same run whether the loop is interpreted or compiled. Between blocks, Python can hear Ctrl-C.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dpsolve.analysis.learning.agent import (
    MONTE_CARLO,
    SARSA,
    Agent,
    epsilon_greedy,
    next_value,
    remember,
    update,
    update_first_visits,
)
from dpsolve.analysis.learning.environment import Environment, Stacks, pick
from dpsolve.analysis.learning.layout import Layout
from dpsolve.jit import Kernel, reproducible
from dpsolve.model.arrays import Floats, Ints
from dpsolve.model.experience import NO_PAIR, Experience

STEP_WORK = 40  # interpreting a step takes as long as a typical kernel takes over this many entries
FIRST_BLOCK, LARGEST_BLOCK = 2**10, 2**16  # of random numbers
MOST_STEPS_AT_ONCE = LARGEST_BLOCK // 2
NO_NODE = -1


class Recorded(NamedTuple):
    """Recorded steps, in the terms of a `Layout`."""

    first_step: Ints  # episode e owns the steps first_step[e]:first_step[e + 1]
    node: Ints
    pair: Ints  # NO_PAIR if no actions are recorded
    reward: Floats
    next_node: Ints

    @classmethod
    def of(cls, layout: Layout, experience: Experience) -> Recorded:
        first_step, t, state, pair, reward, next_state = experience
        pair = np.where(pair == NO_PAIR, NO_PAIR, layout.pair_at(t, pair))
        return cls(first_step, layout.node_at(t, state), pair, reward, layout.node_at(t + 1, next_state))


class Sampled:
    """One run of sampled episodes."""

    def __init__(
        self, layout: Layout, environment: Environment, agent: Agent, episodes: int, cap: int, seed: tuple[int, int]
    ) -> None:
        self.agent, self.cap, self.random = agent, cap, np.random.default_rng(seed)
        self.stacks = None if len(environment.cumulative) else Stacks(layout, environment, self.random)
        self.environment = self.stacks.environment if self.stacks else environment
        self.returns, self.steps, self.episode = np.zeros(episodes), 0, 0
        self._uniforms, self._used = self.random.random(FIRST_BLOCK), 0
        self._place = 0, NO_NODE, NO_PAIR  # in the episode: the steps taken, the node, and any pair already chosen

    def advance(self, until: int) -> Iterator[None]:
        """Go on until so many episodes are over, yielding after each stretch of at most MOST_STEPS_AT_ONCE steps."""
        while self.episode < until:
            if len(self._uniforms) - self._used < 4:
                self._uniforms, self._used = self.random.random(min(2 * len(self._uniforms), LARGEST_BLOCK)), 0
            work = STEP_WORK * min(len(self._uniforms) - self._used, 2 * self.cap * (until - self.episode)) // 2
            arguments = self.agent, self.environment, self.cap, self._uniforms, self.returns, until
            self.episode, self._used, steps, is_starved, *place = _sample(
                work, *arguments, self.episode, self._used, *self._place
            )
            self.steps, self._place = self.steps + steps, tuple(place)
            if self.stacks and is_starved:
                self.stacks.refill(place[-1])
            yield


class Replayed:
    """The one run that recorded steps make."""

    def __init__(self, recorded: Recorded, agent: Agent) -> None:
        self.recorded, self.agent, self.episode, self.steps = recorded, agent, 0, 0
        payoffs = recorded.reward + agent.end_value[recorded.next_node]
        self.returns = np.add.reduceat(payoffs, recorded.first_step[:-1])

    def advance(self, until: int) -> Iterator[None]:
        stop = int(self.recorded.first_step[until])
        _replay(STEP_WORK * (stop - self.steps), self.agent, self.recorded, self.episode, until)
        self.episode, self.steps = until, stop
        yield


@Kernel
@reproducible
def _sample(
    agent: Agent, world: Environment, cap: int, uniforms: Floats, returns: Floats, until: int,
    episode: int, used: int, step: int, node: int, pair: int,
) -> tuple[int, int, int, bool, int, int, int]:  # fmt: skip
    """Take steps until so many episodes are over, or the random numbers or a stack of outcomes run out.

    Returns where it stopped, with the number of steps taken and whether a stack ran out.
    """
    first_pair, steps = agent.first_pair, 0
    while episode < until and used + 4 <= len(uniforms):
        if node == NO_NODE:
            node = world.start[pick(world.start_cumulative, 0, len(world.start), uniforms[used])]
            step, used = 0, used + 1
            if first_pair[node] == first_pair[node + 1]:
                episode, node = episode + 1, NO_NODE
                continue
        if pair == NO_PAIR:
            if len(world.policy_cumulative):
                pair = pick(world.policy_cumulative, first_pair[node], first_pair[node + 1], uniforms[used])
            else:
                pair = epsilon_greedy(agent, node, episode + 1, uniforms[used])
            used += 1

        row = world.row_of_pair[pair]
        outcome = world.first[row]
        if len(world.cumulative):
            outcome = pick(world.cumulative, outcome, world.stop[row], uniforms[used])
        elif outcome < world.stop[row]:
            world.first[row] += 1
        else:
            return episode, used, steps, True, step, node, pair
        used, steps, step = used + 1, steps + 1, step + 1
        reward, state = world.reward[outcome], world.next_state[outcome]
        next_node = state + step * world.stride if state >= 0 else len(agent.end_value) - 1
        is_terminal = first_pair[next_node] == first_pair[next_node + 1]
        returns[episode] += reward + agent.end_value[next_node] if is_terminal else reward

        next_pair = NO_PAIR
        if agent.rule == SARSA and not is_terminal:
            next_pair, used = epsilon_greedy(agent, next_node, episode + 1, uniforms[used]), used + 1
        later = next_value(agent, next_node, next_pair, episode + 1)
        if agent.rule != MONTE_CARLO:
            update(agent, episode + 1, node, pair, reward, next_node, next_pair, later)
        else:
            remember(agent, step - 1, node, reward)
        node, pair = next_node, next_pair
        if is_terminal or step == cap:
            if agent.rule == MONTE_CARLO:
                update_first_visits(agent, episode + 1, step, next_node, later)
            episode, node, pair = episode + 1, NO_NODE, NO_PAIR
    return episode, used, steps, False, step, node, pair


@Kernel
@reproducible
def _replay(agent: Agent, recorded: Recorded, first: int, until: int) -> None:
    """Go through the recorded episodes from `first` on."""
    first_step: Ints = recorded.first_step
    for episode in range(first, until):
        start, stop = first_step[episode], first_step[episode + 1]
        for at in range(start, stop):
            node, reward, next_node = recorded.node[at], recorded.reward[at], recorded.next_node[at]
            next_pair = recorded.pair[at + 1] if at + 1 < stop else NO_PAIR
            agent.choices[node] += 1
            goes_on = agent.first_pair[next_node] < agent.first_pair[next_node + 1]
            if agent.rule == SARSA and goes_on and next_pair == NO_PAIR:
                continue  # the action that would have come next is not recorded
            later = next_value(agent, next_node, next_pair, episode + 1)
            if agent.rule != MONTE_CARLO:
                update(agent, episode + 1, node, recorded.pair[at], reward, next_node, next_pair, later)
                continue
            remember(agent, at - start, node, reward)
            if at + 1 == stop:
                update_first_visits(agent, episode + 1, stop - start, next_node, later)
