import pytest

from dpsolve import limits

SOUND = {
    "kind": "system",
    "gamma": "0.9",
    "params": "{n: 3, c: [1, 2, 3]}",
    "states": "{x: 0..n}",
    "actions": "{u: [0, 1]}",
    "noise": "{w: {bernoulli: 0.5}}",
    "next": "{x: 'min(x + u * w, n)'}",
    "cost": "x",
}


def check(cli, changes):
    lines = SOUND | changes
    finished = cli("check p.yaml", {"p.yaml": "\n".join(f"{key}: {value}" for key, value in lines.items())})
    return finished, list(lines)


@pytest.mark.parametrize(
    ("changes", "key", "says"),
    [
        ({"next": "{x: x + u + w}"}, "next", "'x' is 4, outside its domain 0..3, where x = 2, u = 1, w = 1"),
        ({"next": "{x: x / 2}", "outside": "forbid"}, "next", "'x' is 0.5, outside its domain 0..3, where x = 1"),
        ({"let": f"{{a: [{'x, ' * 400}], b: [{'a, ' * 400}]}}"}, "let", "160,000 entries in each case"),
        ({"cost": "{running: x}"}, "cost", "Write 'step', 'final' or a state."),
        ({"cost": "- x"}, "cost", "Put the whole value in quotes"),
        ({"cost": "int(x)"}, "cost", "floor(abs(x))"),
        ({"next": "{y: 1}"}, "next", "'y' is not a state variable"),
        ({"exclude": "x == 2"}, "next", "x = 2 is excluded, and so outside the states, where x = 1, u = 1, w = 1"),
        ({"cost": "sqrt(1 - x * u * w)"}, "cost", "is not a number (NaN) where x = 2, u = 1, w = 1"),
        ({"cost": "c[x + w]"}, "cost", "has no such index where x = 2, u = 0, w = 1"),
        ({"cost": "-1 / x"}, "cost", "the cost is -inf where x = 0, u = 0"),
        ({"cost": "log(1.5 - x - u)"}, "cost", "an action with 'require'"),
        ({"noise": "{w: {weibull: [0, 1]}}"}, "noise", "Choose from"),
        ({"noise": "{w: {values: [1,000, 2], p: [0.5, 0.5]}}"}, "noise", "splits '1,000'"),
        ({"cost": "(1).__class__"}, "cost", "expected an operator"),
        ({"cost": "t"}, "cost", "only with a horizon"),
        ({"cost": "log(x - t - 1)", "horizon": "2"}, "cost", "where t = 0, x = 0, u = 0"),
        ({"cost": "{final: u}", "horizon": "2"}, "cost", "'final' cannot depend on the action 'u'"),
        ({"cost": "{final: x}", "horizon": "2", "terminal": "x == 3"}, "cost", "terminal and so worth 0"),
        ({"require": "w > 0"}, "require", "cannot depend on the noise 'w'"),
        ({"require": "x < 2"}, "require", "x = 2 offers no action: none meets 'require'"),
        ({"terminal": "t > 1", "horizon": "3"}, "terminal", "cannot depend on the time"),
        ({"exclude": "x >= 0"}, "exclude", "every state is excluded"),
        ({"actions": "{u: 1..x}"}, "actions", "x = 0 offers no action: the bounds leave none"),
        ({"actions": "{u: 0..0.5}"}, "actions", "whole numbers"),
        ({"actions": "{u: [x, stay]}"}, "actions", "the label 'x' is also the name of a variable"),
        ({"actions": "{u: [0, 0]}"}, "actions", "0 is listed twice"),
        ({"actions": "{n: 0..1}"}, "actions", "'n' is also a param"),
        ({"actions": "{u: [yes, no]}", "next": "{x: 1 if u else 0}"}, "next", "takes a label for true or false"),
        ({"actions": "{u: [yes, no]}", "next": "{x: u == 'ye'}"}, "next", "Did you mean 'yes'"),
        ({"states": "{x: 0..3, y: 0..x}"}, "states", "cannot depend on 'x'"),
        ({"states": "{x: {from: 3, to: 0, points: 4}}"}, "states", "each above the one before"),
        ({"states": "{x: {from: 0, to: inf, points: 4}}"}, "states", "must be finite"),
        ({"noise": "{w: {0: 0.5, 1: x / 2}}"}, "noise", "sum to 0.5, not 1 where x = 0, u = 0"),
        ({"noise": "{w: {bernoulli: x / 2}}"}, "noise", "from 0 to 1 where x = 3"),
        ({"noise": "{w: {poison: 4}}"}, "noise", "Did you mean 'poisson'"),
        ({"noise": "{w: {values: 0..2, p: [0.5, 0.5]}}"}, "noise", "has 2 probabilities"),
        ({"noise": "{w: {poisson: v}, v: {poisson: 1}}"}, "noise", "'v', which is below it"),
        ({"let": "{a: b, b: a}"}, "let", "a uses b uses a"),
        ({"states": "{x: 0..999, y: 0..9999999}"}, "states", "10,000,000,000 states"),
        ({"actions": "{u: 0..1e5, v: 0..1e6}"}, "actions", "Shrink 'v', which takes 1,000,001 values"),
        ({"noise": "{w: {poisson: 1e9}}"}, "noise", "the limit is"),
    ],
    ids=str,
)
def test_a_mistake_names_its_line_and_case(cli, changes, key, says):
    finished, keys = check(cli, changes)
    assert finished.status == 2
    assert f"p.yaml:{keys.index(key) + 1}:" in finished.err
    assert says in " ".join(finished.err.split())


@pytest.mark.parametrize(
    "changes",
    [
        {"next": "{x: x + u}", "cost": "inf if x + u > n else 0"},
        {"next": "{x: x + u}", "outside": "forbid", "cost": "sqrt(n - next.x)"},
        {"next": "{x: x + u}", "end": "x + u > n"},
        {"next": "{x: x + w}", "noise": "{w: {bernoulli: x < n}}"},
        {"exclude": "x == 0", "terminal": "c[x - 1] == 3", "actions": "{u: '0..c[x] > 0'}", "require": "c[x] > u"},
        {"let": "{root: sqrt(x - 1)}", "cost": "root if x else 0"},
        {"params": "{n: 3, a: 0}", "actions": "{u: [-a, 0, a]}"},
    ],
    ids=str,
)
def test_what_cannot_happen_is_no_mistake(cli, changes):
    finished, _ = check(cli, changes)
    assert finished.status == 0, finished.err


@pytest.mark.parametrize("actions", ["{u: 0..1}", "{u: 0..30}"], ids=["counted", "forecast"])
def test_rows_too_large_for_memory_are_refused(cli, monkeypatch, actions):
    monkeypatch.setattr(limits, "available_memory", lambda: 2**30)
    changes = {"states": "{x: 0..500, y: 0..600}", "noise": "{w: {poisson: 9}, v: {poisson: 9}}", "outside": "clip"}
    finished, _ = check(cli, changes | {"actions": actions, "next": "{x: x + u - w, y: y - v}"})
    assert finished.status == 0 and "factored" in finished.out
    finished = cli("run p.yaml --operator sparse")
    assert finished.status == 2
    assert "GiB of memory" in " ".join(finished.err.split())
    assert "Shrink 'y'" in finished.err
