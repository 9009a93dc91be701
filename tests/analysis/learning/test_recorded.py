"""Learning from recorded steps, against updates worked by hand."""

import pytest

import dpsolve

EXITS = "episode,state,action,reward,next\n1,A,east,-1,B\n1,B,exit,10,\n2,A,east,-1,B\n2,B,exit,10,\n"
CHOICES = "episode,state,action,reward,next\n1,B,good,8,\n2,B,bad,-8,\n3,A,go,1,B\n3,B,bad,-8,\n"
PREDICTOR = "episode,state,reward,next\n1,A,0,B\n1,B,0,\n" + "".join(f"{k},B,{int(k < 8)},\n" for k in range(2, 9))


@pytest.fixture
def replay(cli):
    return lambda table, options: cli(f"learn --from e.csv {options} --format json", {"e.csv": table}).json["learners"]


def test_you_are_the_predictor(replay):
    """Sutton and Barto, Example 6.4."""
    returns, model = replay(PREDICTOR, "--gamma 1 --method mc model")
    assert returns["values"] == pytest.approx([0, 0.75]) and model["values"] == pytest.approx([0.75, 0.75])
    assert returns["loss"] is None and returns["steps"] == 9


def test_the_three_targets_of_control(replay):
    """Before episode 3, Q(B, .) is (4, -4)."""
    learners = replay(CHOICES, "--gamma 0.5 --alpha 0.5 --epsilon 0.5 --method q sarsa expected-sarsa")
    assert [each["q"][1]["go"] for each in learners] == [0.5 * (1 + 0.5 * later) for later in (4, -4, 2)]


def test_costs_are_minimised(replay):
    (learner,) = replay(CHOICES.replace("reward", "cost"), "--gamma 1 --alpha 0.5")
    assert learner["policy"] == ["bad", "go"] and learner["q"][1] == {"go": 0.5 * (1 - 4)}


def test_monte_carlo_counts_first_visits_only(replay):
    (learner,) = replay("state,reward,next\nA,1,A\nA,2,A\nA,4,\nA,1,\n", "--gamma 1 --method mc")
    assert learner["values"] == [(7 + 1) / 2]


def test_sarsa_skips_a_step_whose_next_action_is_not_recorded(replay):
    q, sarsa = replay("state,action,reward,next\nA,go,2,A\n", "--gamma 1 --alpha 0.5 --method q sarsa")
    assert (q["values"], sarsa["values"]) == ([1], [0])


@pytest.mark.parametrize(
    "table",
    [
        EXITS.replace(",", ";").replace("\n", "\r\n").replace("-1", "-1,0"),
        "My log\n\nEpisode,t,State,Action,Reward,Next State\n"
        "1,0,A,east,-1,B\n,1,B,exit,10,\n2,0,A,east,-1,B\n,1,B,exit,10",
        "s,a,r,s'\nA,east,-1,B\nB,exit,10,\nA,east,-1,B\nB,exit,10,\n",
        "obs\taction\treward\tnext_obs\tdone\n" + "A\teast\t-1\tB\tFalse\nB\texit\t10\tA\tTrue\n" * 2,
    ],
)
def test_tables_as_people_save_them(replay, table):
    assert replay(table, "--gamma 1 --alpha 0.5")[0]["q"] == [{"east": 1.75}, {"exit": 7.5}]


def test_updates_are_written_out(cli):
    out = cli("learn --from e.csv --gamma 1 --alpha 0.5 --explain", {"e.csv": EXITS}).out
    assert "A, east → B      Q ← -0.5 + 0.5 × (-1 + 1 × 5 - (-0.5)) = 1.75" in out


def test_a_saved_model_runs(cli):
    table = "state,action,reward,next\nA,go,1,A\nA,go,3,A\nA,go,0,\nA,stop,1,\n"
    cli("learn --from e.csv --gamma 1 --save-model m.csv", {"e.csv": table})
    assert cli("run m.csv --gamma 1 --format json").json["values"][0] == pytest.approx(4)


@pytest.mark.parametrize("name", ["grid4x3", "line4", "secretary", "machine"])
def test_replaying_a_sampled_run_repeats_it(cli, replay, name):
    (sampled,) = cli(f"learn {name} --episodes 20 --steps 30 --explain --full --format json").json["learners"]
    payoff = "cost" if "cost" in sampled["updates"][0] else "reward"
    names = "episode", "state", "action", payoff, "next"
    rows = [names, *(["" if u[key] is None else str(u[key]) for key in names] for u in sampled["updates"])]
    (replayed,) = replay("\n".join(map(";".join, rows)), name)
    assert (replayed["q"], replayed["loss"]) == (sampled["q"], sampled["loss"])
    assert replayed["returns"] == pytest.approx(sampled["returns"])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (EXITS, "", "Add --gamma"),
        (EXITS, "--gamma 1 --runs 3", "replayed once"),
        (EXITS, "--horizon 1", "e.csv:3:3: this episode goes on past the horizon"),
        (EXITS.replace("10", "ten"), "--gamma 1", "e.csv:3:10: 'ten' is not a number"),
        (EXITS.replace("exit", ""), "--gamma 1", "the action is missing"),
        (EXITS.replace("1,B,exit", "1,C,exit"), "--gamma 1 --method mc", "e.csv:3:3: this step does not begin"),
        (EXITS.replace("next", "after"), "--gamma 1", "no column 'next'"),
        (PREDICTOR, "--gamma 1 --method q", "needs each step's action"),
        ("state,action,reward,next\n", "--gamma 1", "no steps"),
        ("state,action,next,probability,reward\nA,go,A,1,1\n", "--gamma 0.5", "a model with probabilities"),
        ("state,action,reward,next\ncool,fly,1,warm\n", "racing", "e.csv:2:6: the problem does not offer"),
        ("state,action,reward,next\ncool,fast,1,wram\n", "racing", "e.csv:2:13"),
        ("state,action,reward,next\noverheated,fast,1,warm\n", "racing", "terminal"),
    ],
)
def test_refusals(cli, table, options, message):
    done = cli(f"learn {options} --from e.csv", {"e.csv": table})
    assert done.status == 2 and message in done.err


def test_python_names_its_own_arguments(tmp_path):
    (tmp_path / "e.csv").write_text(EXITS)
    with pytest.raises(dpsolve.InputError, match=r"Add gamma=0\.9"):
        dpsolve.learn(experience=tmp_path / "e.csv")
