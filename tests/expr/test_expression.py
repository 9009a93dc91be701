import contextlib
import math
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpsolve.errors import InputError, Place
from dpsolve.expr import parse, parse_range
from dpsolve.limits import EXPRESSION_DEPTH, EXPRESSION_LENGTH

PARAMS = {
    "p": 0.25,
    "lambda": 2.0,
    "c": np.array([5.0, 6, 7]),
    "M": np.array([[1.0, 2], [3, 4]]),
    "rate": {"slow": 1.0, "fast": 3.0},
    "turned": {"fast": 10.0, "slow": 20.0},
    "ragged": {"a": np.array([1.0]), "b": np.array([2.0, 3])},
    "by_number": {-1: 8.0, 0.5: 9.0},
}
X = np.arange(4.0)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-2^2", -4),
        ("2^-1", 0.5),
        ("2^3**2", 512),
        ("2 * 3^2", 18),
        ("-7 % 3 + -7 // 2", -2),
        ("1 < 2 < 2", 0),
        ("(1 < 2) + (2 < 3)", 2),
        ("not 1 == 2 and 5", 5),
        ("0 or 3", 3),
        ("1 if 0 else 2 if 0 else 3", 3),
        ("1e-3 + .5 + 2. + 1_000 + 010", 1012.501),
        ("−1 × 6 ÷ 2 ≤ –3", 1),
        ("lambda * 2", 4),
        ("round(2.5) + round(3.5) + round(0.126, 2)", 6.13),
        ("clip(9, 0, 4) + sign(-3) + abs(-2) + floor(-0.5) + ceil(0.5)", 5),
        ("exp(lgamma(5)) + log(8, 2) + atan2(1, 1) * 4 / pi", 28),
        ("min(c) + max(1, 2, 3) + len(M) + sum(M) + sum(c * c)", 130),
        ("M[1][0] + M[0, 1] + sum(M[1]) + [4, 9][1] + c[0.1 * 3 / 0.3]", 27),
        ("rate[fast] + rate['slow'] + by_number[-1] + by_number[1/2]", 21),
        ("sum(rate * turned)", 50),
        ("len(ragged[a]) + sum(ragged[b])", 6),
        ("(6 in c) + (6 not in [1, 2]) + (slow in rate) + (2 in (1, 2)) + (1 in [])", 4),
        ("9^9^9", math.inf),
        ("log(0)", -math.inf),
        ("0 and c[9] or 1 or 0/0", 1),
        ("+".join(["1"] * 5000), 5000),
    ],
    ids=lambda item: str(item)[:30],
)
def test_value(text, value):
    assert parse(text).evaluate(PARAMS) == pytest.approx(value)


def test_tables_mappings_and_labels_come_back_as_they_went_in():
    assert parse("2 * rate").evaluate(PARAMS) == {"slow": 2, "fast": 6}
    assert parse("M - [1, 2]").evaluate(PARAMS).tolist() == [[0, 0], [2, 2]]
    chosen = parse("slow if x < 2 else x").evaluate(PARAMS, {"x": X})
    assert chosen.tolist() == ["slow", "slow", 2, 3]
    assert parse("rate[m] if m == slow else 0").evaluate(PARAMS, {"m": chosen}).tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("sqrt(x - 2) if x >= 2 else -1", [-1, -1, 0, 1]),
        ("x < 3 and c[x]", [5, 6, 7, 0]),
        ("x == 0 or c[x - 1] > 5", [1, 0, 1, 1]),
        ("0 < x < c[x - 1]", [0, 1, 1, 1]),
        ("sum([x, 1] * M[x % 2])", [2, 7, 4, 13]),
        ("[x, 1] in [[2, 1], [3, 0]]", [0, 0, 1, 0]),
    ],
)
def test_only_the_branch_taken_counts(text, values):
    assert parse(text).evaluate(PARAMS, {"x": X}).tolist() == values


@pytest.mark.parametrize("text", ["sqrt(1 - x) > 0", "min(sqrt(1 - x), 5)", "1 if sqrt(1 - x) else 2", "c[1 - x] * 0"])
def test_a_fault_is_not_hidden_by_what_uses_it(text):
    with pytest.raises(InputError, match="where y = 7, x = 2"):
        parse(text).evaluate(PARAMS, {"y": np.array([[7], [8]]), "x": X})
    assert parse(text).evaluate(PARAMS, {"x": X}, where=X < 2).shape == (4,)


@pytest.mark.parametrize(
    ("text", "underlined", "says"),
    [
        ("1 + lamda", "lamda", "Did you mean 'lambda'"),
        ("1 + sqtr(2)", "sqtr(2)", "Did you mean 'sqrt'"),
        ("1 + log10(2)", "log10(2)", "log(x, 10)"),
        ("sinh(2)", "sinh(2)", "exp(-x)"),
        ("rate[a]", "rate[a]", "one of: slow, fast."),
        ("np.exp(1)", "np.exp(1)", "Did you mean 'exp'"),
        ("2 p", "p", "'*'"),
        ("p = 1", "=", "'=='"),
        ("1 + c[-1]", "c[-1]", "from 0 to 2"),
        ("c[0.5]", "c[0.5]", "whole number"),
        ("ragged[a][1]", "ragged[a][1]", "no such index"),
        ("p[0]", "p[0]", "too many indices"),
        ("c + M", "c + M", "different sizes"),
        ("1 + inf * 0", "inf * 0", "NaN"),
        ("slow + 1", "slow + 1", "label"),
        ("1 if slow else 0", "1 if slow else 0", "true or false"),
        ("clip(1, 2)", "clip(1, 2)", "takes 3 arguments"),
        ("(1).__class__", ".", "expected an operator"),
        ("__import__('os')", "__import__('os')", "unknown function"),
        ("sum(i for i in c)", "for", "no loops"),
    ],
)
def test_a_mistake_is_underlined(text, underlined, says):
    with pytest.raises(InputError) as caught:
        parse(text, Place("p.yaml", 3, 7, f"cost: {text}", len(text))).evaluate(PARAMS)
    place = caught.value.place
    assert place.text[place.column - 1 :][: place.width] == underlined
    assert says in str(caught.value)


@pytest.mark.parametrize(
    "text",
    ["1" * (EXPRESSION_LENGTH + 1), "(" * 9000, "-" * 9000 + "1", "2^" * 9000 + "2", "1 if 0 else " * 1000 + "1"],
    ids=len,
)
def test_size_and_depth_are_limited(text):
    with pytest.raises(InputError, match=f"{EXPRESSION_LENGTH:,}|{EXPRESSION_DEPTH} deep"):
        parse(text)


def test_tables_cannot_grow_without_bound():
    with pytest.raises(InputError, match="the limit is"):
        parse(f"[{'big, ' * 50}]").evaluate({"big": np.zeros(1_000_000)})
    with pytest.raises(InputError, match="axes"):
        parse("[" * 100 + "1" + "]" * 100).evaluate({})


def test_a_range_binds_loosest():
    assert [end.evaluate(PARAMS) for end in parse_range("-1..lambda + 1")] == [-1, 3]
    assert parse_range("1.5") is None


def arithmetic(rng, depth):
    """Without brackets around its parts, so that precedence decides."""
    if not depth:
        return rng.choice(["x", "2.0", "0.5", "3.0", "-x", "(not x)"])
    a, b, c = (arithmetic(rng, depth - 1) for _ in range(3))
    operator = rng.choice(["+", "-", "*", "/", "//", "%", "**", "<", "==", ">=", "and", "or"])
    return rng.choice([f"{a} {operator} {b}"] * 4 + [f"({a} if {b} else {c})", f"min({a}, {b})", f"-({a})"])


def test_agrees_with_python():
    rng, compared = random.Random(0), 0
    for _ in range(400):
        text = arithmetic(rng, 3)
        try:
            wanted = [float(eval(text, {"x": x})) for x in (0.0, 1.0, 2.5)]
        except ArithmeticError, TypeError:
            continue
        with contextlib.suppress(InputError):  # Python goes on with complex numbers and NaN
            found = parse(text.replace("**", "^")).evaluate({}, {"x": np.array([0, 1, 2.5])})
            assert found == pytest.approx(wanted), text
            compared += 1
    assert compared > 200


LEAVES = st.sampled_from([*PARAMS, "x", "m", "slow", "a", "0", "-1", "1.5", "inf", "1e308", "[]", "'q'"])
FORMS = [
    *(f"({{}} {operator} {{}})" for operator in ("+", "*", "/", "%", "^", "<", "==", "in", "and", "or")),
    *(f"{name}({{}})" for name in ("min", "sum", "len", "lgamma", "round", "not ", "-")),
    *("{}[{}]", "[{}, {}]", "[{}]", "round({}, {})", "clip({}, {}, {})", "({} if {} else {})"),
]
FORMULAS = st.recursive(
    LEAVES, lambda part: st.builds(str.format, st.sampled_from(FORMS), part, part, part), max_leaves=9
)


@settings(max_examples=250)
@given(FORMULAS | st.text("x1.e+-*^()[],'\" <=!ifelsn_\n²٣∞", max_size=12), st.booleans())
def test_any_text_gives_an_answer_or_a_located_error(text, per_case):
    variables = {"x": X[:, None], "m": np.array(["slow", 2], object)} if per_case else {}
    try:
        value = parse(text, Place("p.yaml", 1, 1, text)).evaluate({**PARAMS, "x": 1.0, "m": "fast"}, variables)
    except InputError as error:
        assert error.place.line == 1
    else:
        assert "nan" not in repr(value)
        assert not per_case or value.shape == (4, 2)


def test_names_that_are_equal_as_numbers_stay_apart():
    sections = {"s": np.array([1.1, "1.10", "007"], object)}
    for text in ("s == '1.10'", "s == 1.10", "page[s]"):
        assert parse(text).evaluate({"page": {1.1: 0.0, "1.10": 1.0, 7: 0.0}}, sections).tolist() == [0, 1, 0]
    assert parse("s == 1.10").evaluate({}, {"s": np.array([1.1, "a"], object)}).tolist() == [1, 0]
