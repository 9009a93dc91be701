"""Every kind of result survives pickling, as it must to come back from another process."""

import pickle

import pytest

import dpsolve
from dpsolve import load

CLASS = {"a": {"values": "1,2,3", "policy": "slow slow"}, "b": {"values": "-3.5,-2.5,0"}, "c": {"policy": "none.csv"}}
QUESTIONS = {
    "stages": lambda: dpsolve.solve(load("line4"), trace=True),
    "evaluate": lambda: dpsolve.evaluate(load("grid4x3"), "uniform"),
    "evaluate with a horizon": lambda: dpsolve.evaluate(load("line4"), "0"),
    "evaluate on average": lambda: dpsolve.evaluate(load("machine"), "uniform"),
    "explain": lambda: dpsolve.explain(load("racing"), "cool", iterations=2),
    "explain a policy": lambda: dpsolve.explain(load("racing"), "cool", policy="uniform"),
    "simulate": lambda: dpsolve.simulate(load("grid4x3"), "uniform", runs=5),
    "learn": lambda: dpsolve.learn("line4", ["q", "model"], episodes=5, explain=True),
    "grade": lambda: dpsolve.grade(load("racing"), submissions=CLASS),
    "compare": lambda: dpsolve.compare("racing", gamma=[0.5, 0.9]),
    "compare with a failure": lambda: dpsolve.compare("grid4x4", gamma=[0.5, 0.9], max_iter=2),
    "thresholds": lambda: dpsolve.thresholds("forest"),
    "turnpike": lambda: dpsolve.turnpike("line4"),
    "lqr evaluate": lambda: dpsolve.evaluate(dpsolve.lqr(1, 1, 1, 2), 0.3),
    "lqr explain": lambda: dpsolve.explain(dpsolve.lqr(1, 1, 1, 2), [1]),
    "lqr simulate": lambda: dpsolve.simulate(load("double-integrator"), steps=3),
    "lqr grade": lambda: dpsolve.grade(dpsolve.lqr(1, 1, 1, 2), 3, -0.5),
    "lqr compare": lambda: dpsolve.compare("double-integrator", horizon=[1, 2]),
    "lqr turnpike": lambda: dpsolve.turnpike("double-integrator"),
}


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_copy_says_the_same(question):
    result = QUESTIONS[question]()
    copy = pickle.loads(pickle.dumps(result))  # before rendering has filled in what is worked out on demand
    for format in ("text", "json"):
        assert dpsolve.render(copy, format) == dpsolve.render(result, format)
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
