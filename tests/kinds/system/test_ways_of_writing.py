"""The same problem has the same answer, however it is put."""

import pytest

import dpsolve
from dpsolve.errors import InputError
from dpsolve.expr import values
from dpsolve.kinds.system import terms


@pytest.fixture
def solve(tmp_path):
    def run(text):
        (tmp_path / "p.yaml").write_text(f"kind: system\n{text}")
        return dpsolve.solve(dpsolve.load(tmp_path / "p.yaml"), tol=1e-10)

    return run


ROADS = "d: {s: {a: 5, b: 1}, a: {t: 1}, b: {a: 1, t: 9}}"
TRIP = "gamma: 1\nnext: {n: to}\ncost: d[n][to]\n"


@pytest.mark.parametrize(
    "text",
    [
        f"params: {{{ROADS}}}\nstates: {{n: [s, a, b, t]}}\nactions: {{to: [s, a, b, t]}}\n"
        "require: to in d[n]\nterminal: n == t",
        f"params: {{{ROADS}, towns: [s, a, b, t], out: {{s: [a, b], a: [t], b: [a, t]}}}}\nstates: {{n: towns}}\n"
        "actions: {to: 'out[n]'}\nterminal: n == t",
        "params: {d: [[0, 5, 1], [0, 0, 0, 1], [0, 1, 0, 9]], out: [[1, 2], [3], [1, 3], []]}\nstates: {n: 0..3}\n"
        "actions: {to: 'out[n]'}\nterminal: n == 3",
    ],
    ids=["sparse mapping", "lists of labels", "rows of different lengths"],
)
def test_shortest_path(solve, text):
    assert solve(TRIP + text).values == pytest.approx([3, 1, 2, 0])


@pytest.mark.parametrize(
    "text",
    [
        """
params: {repair: 5, fail: 0.1}
noise: {w: {ok: 1 - fail, fail: fail}}
next: {m: ok if a == repair else fail if m == fail else w}
cost: (repair if a == repair else 0) + 2 * (m in [fail])
""",
        """
params: {P: {ok: [0.9, 0.1], fail: [0, 1]}, price: {wait: 0, repair: 5}, new: ok}
noise: {w: {values: [ok, fail], p: "P[m]"}}
let: {repair: a == "repair"}
next: {m: new if repair else w}
cost: price[a] + 2 * (m == fail)
""",
        """
let:
  risk: 0 if a == repair else 1 if m == fail else 0.1
  chances: [1 - risk, risk]
noise: {w: {values: [ok, fail], p: chances}}
next: {m: w}
cost: 5 * (a == repair) + 2 * (m == fail)
""",
    ],
    ids=["params named as labels", "a let named as a label", "a list in let"],
)
def test_machine_repair(solve, text):
    working = 0.09 * 7 / (1 - 0.81 - 0.09 * 0.9)
    answer = solve("gamma: 0.9\nstates: {m: [ok, fail]}\nactions: {a: [wait, repair]}" + text)
    assert answer.values == pytest.approx([working, 7 + 0.9 * working])
    assert list(answer.policy) == ["wait", "repair"]


def test_tails_and_the_horizon_are_both_called_t(solve):
    text = "horizon: 3\nstates: {s: [H, T]}\nnoise: {c: {H: 0.5, T: 0.5}}\nnext: {s: c}\nreward: (s == T) * (T - t)"
    assert solve(text).values == pytest.approx([1.5, 4.5])


def test_quoted_words_are_labels_but_in_json(solve):
    common = "gamma: 0\nparams: {low: 1, high: 3}\nstates: {x: [0]}\n"
    assert list(solve(common + 'actions: {a: ["low", "high"]}\nreward: high if a == "high" else low').policy) == [
        "high"
    ]
    assert list(solve(common + 'actions: {"a": ["low", "high"]}\nreward: a').policy) == [3]


def test_labels_that_look_like_formulas(solve):
    text = "gamma: 0.5\nstates: {x: [0-0, 1-0, 1-1, game over]}\nnext: {x: game over}\ncost: "
    assert solve(text + "x == '1-0'").values == pytest.approx([0, 1, 0, 0])
    with pytest.raises(InputError, match="Write it in quotes: 'like-new'"):
        solve("gamma: 0.5\nstates: {x: [like-new, worn]}\ncost: x == like-new")


def test_final_sees_the_time_at_the_horizon(solve):
    text = """
horizon: 3
states: {ups: 0..3}
noise: {w: {bernoulli: 0.5}}
let: {price: 100 * 1.1^ups * 0.9^(t - ups)}
next: {ups: ups + w}
outside: clip
reward: {final: "max(100 - price, 0)"}
"""
    assert solve(text).values[0] == pytest.approx((100 - 72.9) / 8 + 3 * (100 - 89.1) / 8)


def test_grid_points_are_the_decimals_that_they_look_like(solve):
    text = "gamma: 0\nstates: {x: {from: 0, to: 0.7, points: 8}}\nactions: {u: {from: -1.2, to: 1.1, points: 24}}\n"
    assert list(solve(text + "require: u <= x\nreward: u").policy) == [k / 10 for k in range(8)]


def test_rows_of_values_and_of_probabilities_differ_in_length_alike(solve):
    text = "gamma: 0.9\nparams: {P: [[0.5, 0.5], [1]], V: [[0, 1], [1]]}\nstates: {x: 0..1}\nnext: {x: w}\ncost: x\n"
    assert solve(text + "noise: {w: {values: 'V[x]', p: 'P[x]'}}").values == pytest.approx([4.5 / 0.55, 10])
    with pytest.raises(InputError, match="not the number of values where x = 1"):
        solve(text + "noise: {w: {values: 0..1, p: 'P[x]'}}")


@pytest.mark.parametrize("start", ["first", "[1, last]"])
def test_start_and_points_may_be_named(solve, start):
    text = "gamma: 0\nparams: {first: [1, 2]}\nlet: {last: 2}\nstates: {a: 0..1, b: {from: 0, to: 2, points: last + 1}}"
    assert solve(f"{text}\ncost: 0\nstart: {start}").problem.start == 5


def test_a_long_row_for_each_of_many_states(solve, monkeypatch):
    monkeypatch.setattr(terms, "_ENTRIES_AT_ONCE", 50)
    monkeypatch.setattr(values, "EXPRESSION_ENTRIES", 50)
    text = "gamma: 0\nparams: {v: [1, 2, 3, 4]}\nstates: {x: 0..100}\nnoise: {w: {bernoulli: 0.5}}\ncost: "
    assert solve(text + "sum(v * x) + max(v * (x + w))").values == pytest.approx([14 * x + 2 for x in range(101)])
    with pytest.raises(InputError, match="where x = 78"):
        solve(text + "sum(sqrt(v * (77 - x)))")


def test_an_empty_continuous_range_of_actions(solve):
    with pytest.raises(InputError, match="offers no action"):
        solve("gamma: 0\nstates: {x: 0..300, y: 0..300}\nactions: {u: {from: 2, to: 1, points: 3}}\ncost: u")


def test_a_policy_tells_labels_from_params_as_the_file_does(cli):
    text = """
        kind: system
        gamma: 0.5
        params: {fix: 3, worn: 1}
        states: {m: [new, worn]}
        actions: {a: [wait, fix]}
        cost: fix * (a == fix) + worn * (m == worn)
    """
    for policy, wanted in (("fix", [6, 8]), ("fix if m == worn else wait", [0, 8])):
        answer = cli(f"evaluate p.yaml --policy '{policy}' --format json", {"p.yaml": text}).json
        assert answer["values"] == pytest.approx(wanted)
