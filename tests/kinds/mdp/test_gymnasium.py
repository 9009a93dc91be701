"""Gymnasium's environments and tables."""

import inspect
import sys

import gymnasium
import numpy as np
import pytest

import dpsolve
from dpsolve.errors import InputError, InputWarning

LAKE = "kind: mdp\ngamma: 0.9\nsource: {gymnasium: FrozenLake-v1, options: {%s}}"


def play(env, policy, gamma, seed):
    """The state in which a run began, and what it earned."""
    first = state = env.reset(seed=seed)[0]
    total, weight, over = 0.0, 1.0, False
    while not over:
        state, reward, over, *_ = env.step(policy[state])
        total, weight = total + weight * reward, weight * gamma
    return first, total


@pytest.mark.parametrize(("name", "gamma"), [("Taxi", 0.9), ("Taxi", 1), ("CliffWalking", 1), ("FrozenLake-v1", 0.99)])
def test_the_policy_earns_its_value_in_the_real_environment(name, gamma):
    env = gymnasium.make(next(key for key in gymnasium.registry if key.startswith(name))).unwrapped
    solution = dpsolve.solve(dpsolve.from_gymnasium(env, gamma=gamma))
    runs = [play(env, solution.policy, gamma, seed) for seed in range(600 if "Lake" in name else 20)]
    surprise = np.array([total - solution.values[first] for first, total in runs])
    assert abs(surprise.mean()) <= 3 * surprise.std() / len(runs) ** 0.5 + 1e-6
    assert "Lake" in name or abs(surprise).max() <= 1e-6


def test_an_environment_by_name_with_options(build):
    source = "{gymnasium: FrozenLake-v1, options: {map_name: 8x8, is_slippery: false}}"
    problem = build(f"{{kind: mdp, gamma: 0.5, source: {source}}}")
    assert dpsolve.solve(problem).values[problem.start] == pytest.approx(0.5**13, abs=1e-6)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("{gymnasium: 'planted:FrozenLake-v1'}", "not one of"),
        ("{gymnasium: Frozenlake}", "Did you mean 'FrozenLake-v1'"),
        ("{gymnasium: Blackjack-v1}", "no table"),
        ("{gymnasium: FrozenLake-v1, options: {colour: red}}", "colour"),
    ],
)
def test_environments_that_are_refused(refusal, tmp_path, monkeypatch, source, words):
    monkeypatch.syspath_prepend(tmp_path)
    assert words in refusal(f"{{kind: mdp, gamma: 0.5, source: {source}}}", {"planted.py": ""})
    assert "planted" not in sys.modules


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("is_slippery: no", "Write true or false"),
        ('is_slippery: "false"', "Write true or false"),
        ("is_slippery: 0.5", "Write true or false"),
        ("success_rate: true", "must be a number"),
        ("reward_schedule: [1, 0]", "list of 3 numbers"),
        ("desc: [SF, hG]", "S, F, H and G"),
    ],
)
def test_options_are_type_checked(refusal, option, words):
    if option.partition(":")[0] not in inspect.signature(type(gymnasium.make("FrozenLake-v1").unwrapped)).parameters:
        pytest.skip("this Gymnasium is too old to have the option")
    assert words in refusal(LAKE % option)


def test_a_time_limit_and_a_random_lake_are_mentioned(cli):
    done = cli("check p.yaml", {"p.yaml": LAKE % "map_name: null"})
    assert "time limit of 100 steps" in done.err and "at random" in done.err
    assert cli("check p.yaml --horizon 100", {"p.yaml": LAKE % "map_name: 4x4"}).err == ""
    with pytest.warns(InputWarning, match="horizon=100"):
        dpsolve.from_gymnasium(gymnasium.make("FrozenLake-v1"), gamma=0.9)


class Windy(gymnasium.Wrapper):
    def step(self, action):
        return super().step(0)


class OneHot(gymnasium.ObservationWrapper):
    def observation(self, observation):
        return np.eye(16)[observation]


@pytest.mark.parametrize(
    "wrapper", [Windy, gymnasium.wrappers.NormalizeReward, lambda env: gymnasium.wrappers.TransformReward(env, abs)]
)
def test_a_wrapper_that_changes_the_model_is_refused_by_name(wrapper):
    env = wrapper(gymnasium.make("FrozenLake-v1"))
    with pytest.raises(InputError, match=type(env).__name__):
        dpsolve.from_gymnasium(OneHot(env), gamma=0.9)


def test_other_wrappers_and_a_bare_table_give_the_same_model():
    env = gymnasium.wrappers.RecordEpisodeStatistics(OneHot(gymnasium.make("FrozenLake-v1", is_slippery=False)))
    table = env.unwrapped.P
    for given in (env, table, [list(actions.values()) for actions in table.values()]):
        assert dpsolve.solve(dpsolve.from_gymnasium(given, gamma=0.5)).values[0] == pytest.approx(0.5**5, abs=1e-6)


@pytest.mark.parametrize(
    "outcome", [(1, -1, 0, False), (1, 0.5, 0, False), (1, 1, 0, False), (1, 0, 0), (1, "a", 0, 0)]
)
def test_a_table_of_another_form_is_refused(outcome):
    with pytest.raises(InputError, match="unknown form"):
        dpsolve.from_gymnasium({0: {0: [outcome]}}, gamma=0.5)
