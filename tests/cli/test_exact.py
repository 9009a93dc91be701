import pytest

CHAIN = "{kind: line, states: 2, actions: [0, 1], gamma: 0.9, params: {p: 1/3}, reward: {step: p * x}}"
FILES = {"p.yaml": CHAIN}


def test_json_keeps_its_floats_and_adds_texts(cli):
    data = cli("run p.yaml --exact --q --trace --iterations 2 --format json", FILES).json
    assert data["values"] == [0.3, 19 / 30] and data["gamma"] == 0.9
    assert data["fractions"]["values"] == ["3/10", "19/30"]
    assert data["fractions"]["q"] == [{"0": "27/100", "1": "57/100"}, {"0": "271/300", "1": "271/300"}]
    assert data["fractions"]["trace"][1] == {"k": 1, "values": ["0", "1/3"]}
    assert "fractions" not in cli("run p.yaml --format json").json


def test_the_screen_and_latex_show_fractions(cli):
    out = cli("run p.yaml --exact", FILES).out
    assert "10/3" in out and "gamma = 9/10" in out and "p = 1/3" in out
    assert out.splitlines()[-1].startswith("Converged") and out.rstrip().endswith("exact")
    assert r"\frac{10}{3}" in cli("run p.yaml --exact --format latex").out
    assert "3.33" in (decimals := cli("run p.yaml --exact --digits 2").out) and "10/3" not in decimals


def test_options_are_read_as_they_are_written(cli):
    data = cli("run p.yaml --exact --gamma 2/3 --set p=1/7 --format json", FILES).json
    assert data["fractions"]["values"] == ["2/7", "3/7"]
    trials = cli("compare p.yaml --exact --gamma 2/3 0.5 --set p=1/7,1 --format json").json
    assert [trial["fractions"]["values"][1] for trial in trials] == ["3/7", "3", "2/7", "2"]


def test_every_method_ends_at_the_same_fractions(cli):
    trials = cli("compare p.yaml --exact --method all --format json", FILES).json
    assert [trial["fractions"]["values"] for trial in trials] == [["3", "10/3"]] * 6
    assert "then policy iteration, exact" in " ".join(cli("run p.yaml --exact --method vi").out.split())


def test_evaluate_and_explain(cli):
    fractions = cli("evaluate p.yaml --exact --policy uniform --format json", FILES).json["fractions"]
    assert (fractions["values"], fractions["loss"]) == (["30/11", "10/3"], ["3/11", "0"])
    assert "3/11" in cli("evaluate p.yaml --exact --policy uniform").out
    assert cli("explain p.yaml --exact --state 0 --format json").json["fractions"]["q"] == {"0": "27/10", "1": "3"}
    assert "0 + 9/10 × 10/3" in cli("explain p.yaml --exact --state 0").out


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run cart-pole", "finite problems"),
        ("run inventory", "poisson"),
        ("run big.yaml", "too large for --exact"),
        ("simulate racing", "--exact"),
    ],
)
def test_refusals(cli, line, words):
    finished = cli(f"{line} --exact", {"big.yaml": "{kind: grid, size: [5000, 5000], gamma: 0.9, cost: 1}"})
    assert finished.status == 2 and words in finished.err
