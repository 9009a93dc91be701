"""Learning from sampled steps, against the exact answer and Sutton and Barto's figures."""

import numpy as np
import pytest

import dpsolve
from dpsolve import jit, learn, load
from dpsolve.analysis.learning import environment, episodes

WALK = "{kind: line, states: 0..6, actions: [-1, 1], terminal: [0, 6], start: 3, gamma: 1, reward: {enter: {6: 1}}}"
LOOP = "{kind: mdp, gamma: 0.5, transitions: {a: {stay: {to: a, reward: 1}}}}"
DICE = """
kind: system
gamma: 0.5
states: {x: 0..1}
actions: {u: 0..1}
noise: {a: {uniform: 1..20}, b: {uniform: 1..20}, c: {uniform: 1..20}}
next: {x: u}
reward: (a + b + c) / 10 + x - 0.2 * u
"""


def only(*arguments, **keywords):
    (learner,) = learn(*arguments, **keywords).learners
    return learner


def test_q_learning_finds_the_edge_of_the_cliff_and_sarsa_earns_more():
    q, sarsa = learn("cliff", ["q", "sarsa"], alpha=0.5, epsilon=0.1, episodes=500, runs=60).learners
    assert -55 < q.late_return < -45 and -30 < sarsa.late_return < -23
    assert (q.loss, sarsa.loss) == (0, 4)


@pytest.mark.parametrize("name", ["grid4x3", "frozenlake", "inventory", "line4", "secretary", "naor", "forest"])
def test_the_defaults_lose_a_few_percent_at_most(name):
    learner = only(name, runs=3, episodes=10_000 if name == "inventory" else None)
    problem, exact = learner.problem, learner.exact
    optimum = exact.values if exact.gain is None else exact.gain
    assert learner.loss <= 0.03 * abs(problem.at_start(optimum) if problem.has_start else optimum.mean())


@pytest.mark.parametrize("method", ["td", "mc", "model"])
def test_prediction_approaches_the_random_walks_values(build, method):
    learner = only(build(WALK), method, policy="uniform", episodes=20_000)
    assert learner.values == pytest.approx([0, 1 / 6, 2 / 6, 3 / 6, 4 / 6, 5 / 6, 0], abs=0.04)
    assert learner.rms_error == pytest.approx(np.sqrt(np.mean((learner.values[1:6] - np.arange(1, 6) / 6) ** 2)))
    assert learner.q is learner.policy is learner.loss is None


@pytest.mark.parametrize("method", ["sarsa", "expected-sarsa"])
def test_on_policy_methods_learn_the_values_of_the_exploring_policy(method):
    learner = only("racing", method, epsilon=1, episodes=50_000)
    uniform = dpsolve.evaluate(load("racing"), "uniform").decisions.lookahead
    assert learner.decisions.lookahead.q == pytest.approx(uniform.q, abs=0.1)


def test_a_gain_in_continuous_time_is_per_unit_of_time():
    learner = only("naor", "model", episodes=300)
    assert learner.gain == pytest.approx(learner.exact.gain[0], rel=0.05)


def test_the_differential_forms_find_the_gain():
    optimal, uniform = only("machine"), only("machine", "td", policy="uniform")
    assert optimal.gain == pytest.approx(21 / 13, rel=0.05)
    assert uniform.gain == pytest.approx(uniform.exact.gain[0], rel=0.05)


@pytest.mark.parametrize("method", ["q", "model"])
def test_each_stage_has_its_own_table(method):
    last = only("line4", method, episodes=3000, epsilon=1).last
    for stage in dpsolve.solve(load("line4")).stages[:-1]:
        seen = last.visited(stage.t)
        assert seen.any() and last.values(stage.t)[seen] == pytest.approx(stage.values[seen], abs=1e-3)


@pytest.mark.parametrize("name", ["grid4x3", "corners", "line4", "secretary", "machine", "teleport"])
def test_the_loss_is_that_which_evaluate_gives(name):
    problem = load(name)
    learner = only(problem, episodes=12, steps=20, trace=True, seed=1)
    for snapshot in learner.snapshots[::4]:
        stages = [{"t": t, "policy": snapshot.decisions(t).named(problem)} for t in range(snapshot.layout.n_stages)]
        policy = {"criterion": "", "policy": stages[0]["policy"], "stages": stages if len(stages) > 1 else []}
        lost = dpsolve.evaluate(problem, policy).loss
        assert snapshot.loss == pytest.approx(problem.at_start(lost) if problem.has_start else lost.mean(), abs=1e-5)


def test_the_last_update_of_a_capped_episode_bootstraps(build):
    for method in ("q", "sarsa", "td", "mc"):
        learner = only(build(LOOP), method, alpha=1, steps=1, episodes=3)
        assert (learner.values[0], learner.steps, learner.returns.tolist()) == (1.75, 3, [1, 1, 1])


def test_episodes_begin_as_the_file_says(build):
    text = "{kind: mdp, gamma: 1, terminal: [z], transitions: {a: {go: {to: z, reward: 1}}, b: {go: {to: z}}}"
    for start, share in ((", start: b}", 0), (", start: {distribution: {a: 0.2, b: 0.8}}}", 0.2), ("}", 0.5)):
        assert only(build(text + start), episodes=5000).returns.mean() == pytest.approx(share, abs=0.03)


def test_rewards_are_the_outcomes_own_and_not_their_mean(build):
    coin = "{kind: mdp, gamma: 1, terminal: [z], transitions: {a: {go: {to: [%s, %s]}}}}"
    learner = only(build(coin % ("{state: z, p: 0.5, cost: 4}", "{state: z, p: 0.5}")), episodes=50)
    assert set(learner.returns) == {0, 4}


def test_outcomes_too_many_to_list_are_drawn_in_advance(build, monkeypatch):
    monkeypatch.setattr(environment, "POOL", 20_000)  # so that the pool is emptied many times
    problem = build(DICE)
    assert problem.sample
    learner = only(problem, episodes=1500, explain=True)
    assert learner.values == pytest.approx(learner.exact.values, abs=0.15)
    assert len(set(learner.updates["reward"])) > 10


def test_a_forbidden_end_is_learned_to_be_infinitely_bad(build):
    problem = build("{kind: line, states: 1..3, actions: [-1, 1], horizon: 1, cost: {step: 1, final: [inf, 0, 2]}}")
    for learner in learn(problem, ["q", "sarsa", "expected-sarsa", "model"], episodes=300).learners:
        assert learner.q[1] == {-1: np.inf, 1: 3} and learner.loss == 0


def test_a_seed_gives_the_same_bits_interpreted_and_compiled_on_any_threads(monkeypatch):
    def tables(**more):
        result = learn("frozenlake", ["sarsa", "expected-sarsa"], episodes=60, runs=4, init=0.3, **more)
        return [(learner.last.q_by_pair.tolist(), learner.steps) for learner in result.learners]

    with monkeypatch.context() as patch:
        patch.setattr(jit, "WORTH_IMPORTING", np.inf)
        patch.setattr(episodes._sample, "compiled", None)
        interpreted = tables(seed=3)
    monkeypatch.setattr(jit, "WORTH_IMPORTING", 0)
    assert interpreted == tables(seed=3, threads=2) == tables(seed=3, threads=1, show=[7, 20]) != tables(seed=4)
    assert episodes._sample.compiled


def test_an_interruption_stops_the_other_threads():
    calls = []

    def interrupt(done, total):
        calls.append(done)
        if len(calls) == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        learn("teleport", episodes=20_000, runs=5000, threads=2, progress=interrupt)
    assert max(calls) <= 10 * 20_000


def test_a_setting_multiplies_only_the_methods_that_use_it():
    result = learn("racing", ["td", "model"], policy="slow", alpha=[0.1, 0.5], gamma=[0.5, 0.9], episodes=2)
    assert [(each.method, *each.setting.values()) for each in result.learners[:4]] == [
        ("td", 0.5, 0.1),
        ("td", 0.5, 0.5),
        ("model", 0.5),
        ("td", 0.9, 0.1),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "nothing to learn from"),
        ("cart-pole", "no table to learn"),
        ("line4 --horizon 0", "the horizon is 0"),
        ("racing --method td", "Add --policy"),
        ("racing --method sarsa --policy slow", "cannot follow --policy"),
        ("racing --method sarse", "Did you mean 'sarsa'?"),
        ("machine --method mc --policy uniform", "no form for the average"),
        ("grid4x3 --average", "needs runs that never end"),
        ("racing --alpha 1.5", "from 0 to 1"),
        ("racing --alpha 0,5", "with a point"),
        ("racing --epsilon 2/episode", "is 2 where visits = 1 and episode = 1"),
        ("racing --alpha 1/visit", "Did you mean 'visits'?"),
        ("racing --init inf", "must be finite"),
        ("racing --runs 1e9", "too many"),
        ("racing --episodes 1e6 --show all", "too many to keep"),
        ("secretary --episodes 5 --save-model m.csv", "changes with the time"),
    ],
)
def test_refusals(cli, line, message):
    done = cli(f"learn {line}")
    assert done.status == 2 and message in done.err


def test_the_page_marks_wrong_arrows_and_claims_no_bound(cli):
    out = cli("learn cliff --method sarsa --alpha 0.5 --epsilon 0.1 --episodes 500 --runs 5 --show 1").out
    assert "↑!" in out and "SARSA after 1 episode" in out and "no error bound" in out and "error ≤" not in out


def test_a_policy_that_never_ends_loses_infinitely_much(cli):
    (learner,) = cli("learn windy --episodes 1 --steps 5 --format json").json["learners"]
    assert (learner["loss"], learner["steps"], learner["returns"]) == ("inf", 5, [-5])


def test_the_loss_curve_is_worked_out_only_when_asked_for():
    assert [each.loss for each in only("racing", episodes=9, show=3).snapshots[:-1]] == [None]
    curve = only("racing", episodes=500, trace=True).snapshots
    assert len(curve) == 100 and None not in [each.loss for each in curve]


def test_every_format_and_figure(cli, tmp_path):
    line = "learn line4 --method q model --episodes 4 --runs 2 --explain --q"
    for name in ("a.csv", "a.md", "a.tex", "a.html --plot a.png"):
        assert cli(f"{line} -o {name}").status == 0
    rows = (tmp_path / "a.csv").read_text().splitlines()
    assert rows[0] == "method,t,x,estimate,action,q[-1],q[0],q[1]" and len(rows) == 1 + 2 * 3 * 4
    assert (tmp_path / "a.png").stat().st_size > 10_000
