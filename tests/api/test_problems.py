"""Problems and policies pickle, and work the same in another process."""

import json
import pickle
import subprocess
import sys

import gymnasium
import numpy as np
import pytest

import dpsolve
from dpsolve.loading import bundled
from dpsolve.submissions.policy import read_policy

TIMED = """
kind: system
horizon: 3
params: {rate: {idle: 1, busy: 3}}
states: {mode: [idle, busy]}
actions: {go: [idle, busy], n: 0..t}
noise: {w: {poisson: 1 + t}}
next: {mode: go if w else mode}
reward: rate[mode] + n * w %s
"""
SOURCES = ["{gymnasium: FrozenLake-v1}", "{file: m.csv}, reward: 1", "{file: m.npz}"]


def answers(problem):
    return [dpsolve.render(result, "json") for result in (dpsolve.solve(problem), dpsolve.simulate(problem, steps=5))]


def to_six_places(rendered):
    """The last digits depend on whether a process has compiled its kernels yet."""
    return [[json.loads(text, parse_float=lambda x: round(float(x), 6)) for text in both] for both in rendered]


def test_problems_cross_to_another_process(cli, build, tmp_path):
    for suffix in ("csv", "npz"):
        cli(f"export grid4x3 -o m.{suffix}")
    problems = [dpsolve.load(name) for name in bundled() if name not in ("pendulum", "tandem-queue", "car-rental")]
    problems += [build(f"{{kind: mdp, gamma: 0.5, source: {source}}}") for source in SOURCES]
    problems += [
        build(TIMED % (" + n" * 1500)),
        dpsolve.from_arrays(np.full((1, 2, 2), 0.5), cost=[1, 2], gamma=0.5),
        dpsolve.from_pairs([0], ["stay"], [[1]], reward=[1], horizon=2),
        dpsolve.from_gymnasium(gymnasium.make("FrozenLake-v1"), gamma=0.9),
        dpsolve.lqr(np.ones((2, 1, 1)) * [[[1]], [[2]]], 1, 1, 1, horizon=2, start=1),
    ]
    script = (
        "import dpsolve, pickle, sys\n"
        "asked = [(dpsolve.solve(p), dpsolve.simulate(p, steps=5)) for p in pickle.load(sys.stdin.buffer)]\n"
        "pickle.dump([[dpsolve.render(result, 'json') for result in both] for both in asked], sys.stdout.buffer)"
    )
    done = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(problems), stdout=subprocess.PIPE)
    assert to_six_places(pickle.loads(done.stdout)) == to_six_places(map(answers, problems))


@pytest.mark.parametrize(
    "given",
    ["uniform", "busy,0", "go = mode, n = t", {"idle": "busy,0", "busy": "idle,0"}, "idle busy,0\nbusy idle,0", None],
)
def test_policies_pickle(build, given):
    problem = build(TIMED % "")
    policy = read_policy(problem, given or dpsolve.solve(problem))
    np.testing.assert_equal(tuple(pickle.loads(pickle.dumps(policy)).rule(2)), tuple(policy.rule(2)))


@pytest.mark.parametrize("keywords", [{"gamma": True}, {"horizon": True}, {"average": "false"}])
def test_a_flag_is_no_number(keywords):
    with pytest.raises(dpsolve.InputError):
        dpsolve.load("racing", **keywords)
