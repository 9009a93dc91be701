"""Every type of result has a view and a figure."""

import pytest

import dpsolve
from dpsolve.model.display import Displayed
from dpsolve.report.style import Style
from dpsolve.report.views import figures_of

QUESTIONS = {
    "solve": lambda name, policy: dpsolve.solve(dpsolve.load(name)),
    "compare": lambda name, policy: dpsolve.compare(name, gamma=[0.5, 0.9]),
    "evaluate": lambda name, policy: dpsolve.evaluate(dpsolve.load(name), policy),
    "explain": lambda name, policy: dpsolve.explain(dpsolve.load(name)),
    "simulate": lambda name, policy: dpsolve.simulate(dpsolve.load(name), policy, steps=5),
    "grade": lambda name, policy: dpsolve.grade(dpsolve.load(name), policy=policy),
    "turnpike": lambda name, policy: dpsolve.turnpike(name),
}
PROBLEMS = {"grid4x3": "uniform", "inventory": "uniform", "double-integrator": [[0.5, 1]]}


@pytest.fixture(scope="module")
def results():
    found = [ask(name, policy) for ask in QUESTIONS.values() for name, policy in PROBLEMS.items()]
    return [
        *found,
        dpsolve.thresholds("forest"),
        dpsolve.chain(dpsolve.load("forest")),
        dpsolve.learn(dpsolve.load("racing"), episodes=2, steps=5),
        dpsolve.simulate(dpsolve.load("pendulum", params={"points": 11}), steps=3, off_grid=True),
        dpsolve.explain(dpsolve.lqr(1, 1, 1, 1, continuous=True), 1),
        dpsolve.evaluate(dpsolve.load("line4"), "uniform"),
        dpsolve.evaluate(dpsolve.load("line4", horizon=0), "uniform"),
        dpsolve.compare("grid4x4", gamma=[0.5, 0.9], method="vi", max_iter=40),  # one setting fails
    ]


def subclasses(base):
    return {each for child in base.__subclasses__() for each in (child, *subclasses(child))}


def test_every_type_of_result_has_a_view_and_a_figure(results):
    assert set(map(type, results)) == subclasses(Displayed) - {dpsolve.Problem, dpsolve.LQRProblem}
    for result in results:
        assert "<table" in result._repr_html_() and figures_of(result, Style()).still


@pytest.mark.parametrize("show", [dpsolve.render, dpsolve.plot])
def test_what_is_no_result_is_refused(show):
    with pytest.raises(dpsolve.InputError, match="a dict"):
        show({})
