"""Problems worked by hand, each of which defeats a plausible shortcut."""

import numpy as np
import pytest

INF = "inf"


def mdp(criterion, transitions, terminal="end"):
    ends = f"terminal: [{terminal}], " if terminal in transitions else ""
    return {"p.yaml": f"{{kind: mdp, {criterion}, {ends}transitions: {{{transitions}}}}}"}


BORROW = "s: {borrow: {reward: 1, to: debt}, wait: {reward: 0, to: s}}, debt: {repay: {reward: -2, to: end}}"
SWING = "a: {go: {reward: 1, to: b}, quit: {reward: 0.25, to: end}}, b: {go: {reward: -1, to: a}}"
ONE_LOOP = "s: {stay: {reward: 1, to: s}}"

TOTALS = {
    "a free loop beats a costly exit": ("s: {leave: {cost: 1, to: end}, wait: {cost: 0, to: s}}", [0, 0], ["wait"]),
    "sweeps from 0 borrow on the last step": (BORROW, [0, -2, 0], ["wait", "repay"]),
    "a greedy action loops for ever": ("s: {wait: {reward: 0, to: s}, go: {reward: 1, to: end}}", [1, 0], ["go"]),
    "only the state on the loop gives up its first action": (
        "s: {on: {reward: 0, to: t}, out: {reward: 1, to: end}},"
        "t: {wait: {reward: 0, to: t}, out: {reward: 1, to: end}}",
        [1, 1, 0],
        ["on", "out"],
    ),
    "infinities beside finite values": (
        "s: {wait: {reward: 0, to: s}, go: {reward: -5, to: drip}}, drip: {stay: {reward: 1e-9, to: drip}},"
        "trap: {stay: {reward: -1, to: trap}},"
        "safe: {risk: {reward: 100, to: {end: 0.999, trap: 0.001}}, go: {reward: 3, to: {end: 1, trap: 0}}}",
        [INF, INF, "-inf", 3, 0],
        ["go", "stay", "stay", "go"],
    ),
    "a tiny chance of a trap": (
        "s: {risk: {reward: 9, to: {end: 1, trap: 1e-12}}, go: {reward: 3, to: end}},"
        "trap: {stay: {reward: -1, to: trap}}",
        [3, "-inf", 0],
        ["go", "stay"],
    ),
    "inf and -inf in balance": (
        "even: {go: {reward: 7, to: {up: 1/2, down: 1/2}}}, bad: {go: {reward: 0, to: {up: 1/4, down: 3/4}}},"
        "up: {stay: {reward: 1, to: up}}, down: {stay: {reward: -1, to: down}}",
        [7, "-inf", INF, "-inf"],
        ["go", "go", "stay", "stay"],
    ),
    "a fair bet is no money pump": (
        "s: {bet: {to: [{state: s, p: 0.4, reward: 3}, {state: s, p: 0.6, reward: -2}]}, quit: {reward: 1, to: end}}",
        [1, 0],
        ["quit"],
    ),
    "a cycle that sums to 0 only in decimals": (
        "a: {go: {reward: 0.1, to: b}}, b: {go: {reward: 0.2, to: c}}, c: {go: {reward: -0.3, to: a}}",
        [0.4 / 3, 0.1 / 3, -0.5 / 3],
        ["go", "go", "go"],
    ),
    "totals that swing": (SWING, [0.5, -0.5, 0], ["go", "go"]),
    "cycles of each sign": (
        "a: {go: {reward: 3, to: b}}, b: {quit: {reward: 0, to: end}, back: {reward: -2, to: a}},"
        "c: {go: {reward: 2, to: d}}, d: {back: {reward: -3, to: c}, quit: {reward: 0, to: end}},"
        "e: {go: {reward: 1, to: f}}, f: {back: {reward: -1, to: e}, quit: {reward: 5, to: end}}",
        [INF, INF, 2, 0, 6, 5, 0],
        ["go", "back", "go", "quit", "go", "quit"],
    ),
    "a loop that pays less than the rounding of the values": (
        "s: {grab: {reward: 1e6, to: t}, drip: {reward: 1e-12, to: s}}, t: {go: {reward: 0, to: {s: 1/2, end: 1/2}}}",
        [INF, INF, 0],
        ["drip", "go"],
    ),
    "a very long wait": ("s: {try: {cost: 1, to: {s: 1 - 1e-10, end: 1e-10}}}", [1e10, 0], ["try"]),
}


@pytest.mark.parametrize("method", ["auto", "pi", "lp"])
@pytest.mark.parametrize("name", TOTALS)
def test_total(cli, name, method):
    transitions, values, policy = TOTALS[name]
    result = cli(f"run p.yaml --format json --method {method}", mdp("gamma: 1", transitions)).json
    assert result["converged"]
    assert result["policy"][: len(policy)] == policy
    for got, want in zip(result["values"], values, strict=True):
        assert got == want or abs(got - want) <= result["error_bound"] + 2e-16 * abs(want)


AVERAGES = {
    "Puterman's example 9.1.1": (
        "s1: {a1: {reward: 3, to: s1}, a2: {reward: 1, to: s2}},"
        "s2: {a1: {reward: 0, to: s2}, a2: {reward: 1, to: s3}},"
        "s3: {a1: {reward: 2, to: s3}}",
        ([3, 2, 2], [0, -1, 0], ["a1", "a2", "a1"]),
    ),
    "gain comes before bias": (
        "s: {grab: {reward: 100, to: poor}, patient: {reward: 0, to: rich}}, poor: {stay: {reward: 1, to: poor}},"
        "rich: {stay: {reward: 2, to: rich}}",
        ([2, 1, 2], [-2, 0, 0], ["patient", "stay", "stay"]),
    ),
    "only the bias tells two policies apart": (
        "a: {stay: {reward: 1, to: a}, go: {reward: 2, to: b}}, b: {back: {reward: 0, to: a}}",
        ([1, 1], [0.5, -0.5], ["go", "back"]),
    ),
    "the least gain outweighs any bias": (
        "a: {stay: {reward: 1 + 1e-12, to: a}, go: {reward: 2, to: b}}, b: {back: {reward: 0, to: a}}",
        ([1, 1], [0, -1], ["stay", "back"]),
    ),
    "long waits beside a second class": (
        "a: {go: {reward: 3, to: {a: 0.999999, b: 1e-6}}}, b: {go: {reward: 1, to: {a: 0.5, c: 0.5}}},"
        "c: {stay: {reward: 3, to: c}}, d: {stay: {reward: 2, to: d}}",
        ([3, 3, 3, 2], [-4, -4, 0, 0], ["go", "go", "stay", "stay"]),
    ),
    "slow mixing hides the bias": (
        "a: {go: {reward: 1e-7, to: {a: 1 - 1e-7, b: 1e-7}}}, b: {go: {reward: 0, to: {b: 1 - 1e-7, a: 1e-7}}}",
        ([5e-8, 5e-8], [0.25, -0.25], ["go", "go"]),
    ),
}


@pytest.mark.parametrize("method", ["auto", "pi", "lp"])
@pytest.mark.parametrize("name", AVERAGES)
def test_average(cli, name, method):
    transitions, (gain, bias, policy) = AVERAGES[name]
    result = cli(f"run p.yaml --format json --method {method}", mdp("average: true", transitions)).json
    assert result["gain"] == pytest.approx(gain, abs=1e-10)
    assert result["values"] == pytest.approx(bias, abs=1e-8)
    assert result["policy"] == policy


@pytest.mark.parametrize("method", ["vi", "mpi"])
def test_sweeps_settle_in_a_periodic_model(cli, method):
    files = mdp("average: true", "a: {go: {reward: 2, to: b}}, b: {go: {reward: 0, to: a}}")
    result = cli(f"run p.yaml --format json --method {method}", files).json
    assert result["values"] == pytest.approx([0.5, -0.5], abs=1e-6)


@pytest.mark.parametrize("transitions", [BORROW, SWING])
def test_value_iteration_that_goes_elsewhere_says_so(cli, transitions):
    done = cli("run p.yaml --method vi", mdp("gamma: 1", transitions))
    assert done.status == 3
    assert "away from the optimal values" in done.err


def test_a_chance_below_rounding_is_never_passed_over(cli):
    risky = TOTALS["a tiny chance of a trap"][0].replace("1e-12", "1e-30")
    assert cli("run p.yaml --format json", mdp("gamma: 1", risky)).json["values"] == [3, "-inf", 0]
    beside_a_paying_loop = cli("run p.yaml --format json", mdp("gamma: 1", risky + ", up: {stay: {reward: 1, to: up}}"))
    assert beside_a_paying_loop.status == 3 or beside_a_paying_loop.json["values"][0] == 3


def test_policy_iteration_survives_a_first_policy_that_never_stops(cli):
    result = cli("run corners --method pi --init-policy up --trace --format json").json
    assert "-inf" in result["trace"][0]["values"]
    assert result["values"][:4] == pytest.approx([0, -1, -2, -3])


def test_the_bound_covers_the_rounding_of_gamma(cli):
    result = cli("run p.yaml --format json", mdp("gamma: 1 - 1/3000000", ONE_LOOP)).json
    assert result["converged"]
    assert 0 < abs(result["values"][0] - 3e6) <= result["error_bound"]


def test_an_early_bound_covers_the_rounding_of_gamma(cli):
    result = cli("run p.yaml --iterations 3 --format json", mdp("gamma: 0.999999", ONE_LOOP)).json
    assert 1e6 - result["values"][0] <= result["error_bound"]


@pytest.mark.parametrize("criterion", ["gamma: 1", "average: true"])
def test_a_bound_that_is_a_distance_is_rounded_up(cli, criterion):
    result = cli(
        "run p.yaml --iterations 0 --init 1e15 --format json", mdp(criterion, "s: {go: {cost: -0.01, to: end}}")
    )
    assert result.json["error_bound"] > 1e15


def test_room_for_ties_does_not_use_up_a_tight_tol(cli):
    files = mdp("horizon: 200", "s: {go: {reward: 1e-6, to: {s: 1/3, end: 2/3}}}")
    assert cli("run p.yaml --tol 1e-12 --format json", files).json["error_bound"] <= 1e-12


def test_a_bound_that_rounding_keeps_large_is_refused(cli):
    done = cli("run p.yaml --format json", mdp("gamma: 1 - 1/3e12", ONE_LOOP))
    assert (done.status, done.json["converged"]) == (3, False)


@pytest.mark.parametrize("method", ["auto", "vi", "gs", "pi", "mpi", "lp"])
def test_a_lead_below_tol_compounds(cli, method):
    files = mdp("gamma: 0.99", "s: {worse: {reward: 1, to: s}, better: {reward: 1.0000005, to: s}}")
    assert cli(f"run p.yaml --format json --method {method}", files).json["policy"] == ["better"]


@pytest.mark.parametrize("criterion", ["gamma: 0.99", "gamma: 1", "horizon: 50", "average: true"])
def test_a_huge_penalty_on_an_unused_action_leaves_the_bound_alone(cli, criterion):
    files = mdp(criterion, "s: {never: {cost: 1e15, to: {s: 0.3, end: 0.7}}, go: {cost: 1, to: {s: 0.5, end: 0.5}}}")
    assert cli("run p.yaml --format json", files).json["error_bound"] <= 1e-6


@pytest.mark.parametrize("criterion", ["gamma: 0.9", "horizon: 50", "gamma: 1", "average: true"])
def test_overflow_is_refused_in_words(cli, criterion):
    files = mdp(criterion, "a: {go: {reward: 1e308, to: b}}, b: {go: {reward: 1e308, to: {a: 0.9, end: 0.1}}}")
    done = cli("run p.yaml", files)
    assert done.status == 3
    assert "double precision" in done.err


def test_the_cap_is_loud(cli):
    done = cli("run p.yaml --method vi --max-iter 50", mdp("gamma: 0.999", ONE_LOOP))
    assert done.status == 3
    assert "--max-iter 50" in done.err


@pytest.mark.parametrize("options", ["--average --method gs", "--horizon 3 --method pi"])
def test_an_invalid_method_names_a_valid_one(cli, options):
    done = cli(f"run grid4x4 {options}")
    assert done.status == 2
    assert "--method auto or vi" in done.err


def test_after_an_asked_stop_the_policy_is_greedy_and_the_bound_true(cli):
    chain = "s: {now: {reward: 1, to: end}, later: {reward: 0, to: a}},"
    chain += "a: {go: {reward: 0, to: b}}, b: {go: {reward: 10, to: end}}"
    result = cli("run p.yaml --iterations 1 --format json", mdp("gamma: 0.9", chain)).json
    assert (result["values"], result["policy"][0], result["converged"]) == ([1, 0, 10, 0], "now", False)
    assert result["error_bound"] >= 9


HARD_END = "{kind: line, states: 4, actions: [-1, 0, 1], horizon: 2, cost: {move: 1, final: [inf, inf, inf, 0]}}"


def test_a_hard_end_constraint(cli):
    assert cli("run p.yaml --format json", {"p.yaml": HARD_END}).json["values"] == [INF, 2, 1, 0]


def test_a_horizon_of_zero_leaves_the_final_payoffs(cli):
    assert cli("run line4 --horizon 0 --format json").json["values"] == [0, 10, 0, -10]


def test_with_a_horizon_iteration_k_has_k_steps_to_go(cli):
    result = cli("run line4 --iterations 1 --format json").json
    assert (result["values"], result["converged"]) == ([0, 1, -9, -10], False)
    assert result["error_bound"] >= 9


@pytest.mark.parametrize("criterion", ["gamma: 1", "average: true"])
@pytest.mark.parametrize("prize", [1, -1])
def test_ties_that_delay_the_end_beyond_double_precision(cli, criterion, prize):
    """Going left takes about 4^80 steps to reach the end, and still gets there."""
    step = "{{to: {{{}: {}, {}: {}}}}}".format
    states = (
        f"{s}: {{left: {step(max(s - 1, 0), 0.8, s + 1, 0.2)}, right: {step(max(s - 1, 0), 0.2, s + 1, 0.8)}}}"
        for s in range(80)
    )
    files = mdp(criterion, ", ".join([*states, f"80: {{out: {{reward: {prize}, to: end}}}}"]))
    result = cli("run p.yaml --format json", files).json
    assert result["converged"]
    assert np.allclose(result["values"][:-1], prize, atol=1e-9)


@pytest.mark.parametrize(("staying", "taken"), [(0.79, "slow"), (0.81, "quick")])
def test_the_first_tied_action_stays_unless_it_takes_five_times_as_long(cli, staying, taken):
    slow = f"slow: {{to: {{s: {staying}, t: {1 - staying:.2f}}}, reward: {1 - staying:.2f}}}"
    files = mdp("gamma: 1", f"s: {{{slow}, quick: {{reward: 1, to: t}}}}", terminal="t")
    answer = cli("run p.yaml --format json", files).json
    assert (answer["policy"][0], sorted(answer["optimal_actions"][0])) == (taken, ["quick", "slow"])


def test_ties_do_not_dawdle_on_the_frozen_lake(cli):
    lake = "{kind: mdp, gamma: 1, source: {gymnasium: FrozenLake-v1, options: {map_name: 8x8}}}"
    assert cli("simulate p.yaml --runs 500 --steps 200 --format json", {"p.yaml": lake}).json["mean"] > 0.8


@pytest.mark.parametrize("method", ["auto", "pi", "lp"])
def test_the_chain_of_haddad_and_monmege(cli, method):
    text = """
        kind: system
        gamma: 1
        states: {x: 0..200}
        terminal: x == 0 or x == 200
        noise: {w: {bernoulli: 0.7 if x == 100 else 0.5}}
        next: {x: (x - 1 if w else x + 1) if x == 100 else x + sign(x - 100) if w else 100}
        reward: next.x == 0
        """
    answer = cli(f"run p.yaml --method {method} --format json", {"p.yaml": text}).json
    assert abs(answer["values"][100] - 0.7) <= answer["error_bounds"][100] <= 1e-6
