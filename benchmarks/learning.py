"""`dpsolve learn`: its steps a second beside a plain Python loop on Gymnasium, and what its defaults lose."""

import json
import random
import subprocess
import time

import gymnasium
import numpy as np

import dpsolve
from benchmarks.measure import DPSOLVE, heading, process, row

JOB = "learn windy --method sarsa --episodes 20000 --runs 100"
SMALL_JOBS = ["learn cliff --alpha 0.5 --epsilon 0.1 --episodes 500", "learn grid4x3", "learn inventory"]
PROBLEMS = "cliff corners forest frozenlake gambler goal-and-trap grid4x3 grid4x4 inventory job-search line4 machine "
PROBLEMS += "naor racing recycling secretary tandem-queue teleport windy"
METHODS = ["q", "sarsa", "expected-sarsa", "model"]


def python_loop(steps=200_000, alpha=0.5, epsilon=0.1):
    """Steps a second of SARSA as courses write it. Gymnasium has no windy grid, and its cliff is as simple."""
    env = gymnasium.make("CliffWalking-v1")
    q = np.zeros((env.observation_space.n, env.action_space.n))

    def choose(state):
        return random.randrange(q.shape[1]) if random.random() < epsilon else int(q[state].argmax())

    started, (state, _) = time.perf_counter(), env.reset(seed=0)
    action = choose(state)
    for _ in range(steps):
        reached, reward, ended, _, _ = env.step(action)
        next_action = choose(reached)
        q[state, action] += alpha * (reward + q[reached, next_action] * (not ended) - q[state, action])
        state, action = reached, next_action
        if ended:
            state, _ = env.reset()
            action = choose(state)
    return steps / (time.perf_counter() - started)


def speed():
    heading("Learning, whole process", "command", "steps", "seconds", "million steps a second", "times a Python loop")
    plain = max(python_loop() for _ in range(3))
    for job in [JOB, *SMALL_JOBS]:
        printed = subprocess.run([DPSOLVE, *job.split(), "--format", "json"], capture_output=True, check=True).stdout
        steps, seconds = json.loads(printed)["learners"][0]["steps"], process(DPSOLVE, *job.split()).seconds
        row([f"`{job}`", f"{steps:,}", seconds, steps / seconds / 1e6, steps / seconds / plain])
    print(f"\nThe Python loop makes {plain:,.0f} steps a second.")


def defaults():
    heading("Loss under the default settings (% of the optimum, median of 5 runs)", "problem", *METHODS)
    for name in PROBLEMS.split():
        learners = dpsolve.learn(name, METHODS, runs=5).learners
        problem, exact = learners[0].problem, learners[0].exact
        optimum = exact.values if exact.gain is None else exact.gain
        size = abs(problem.at_start(optimum) if problem.has_start else optimum.mean())
        row([name, *(f"{100 * learner.loss / size:.1f}" for learner in learners)])


if __name__ == "__main__":
    speed()
    defaults()
