"""A translated formula agrees with the expression language."""

import numpy as np
import pytest

from dpsolve import InputError
from dpsolve.analysis.learning.schedules import Formula, rate
from dpsolve.expr import parse

FORMULAS = [
    "1/4",
    "visits^-0.7",
    "c / (c + episode)",
    "min(1, 1 / (visits - 1), 2 / sqrt(episode))",
    "clip(1 - episode / 5, 0.05, 0.7)",
    "0.5 if visits <= 3 and episode != 2 or not visits < 6 else exp(-visits / 9)",
    "0.9^(episode // 3) * (visits % 4) / 4",
    "max(0.1, 1 / ceil(log(visits + 1, 3) + 0.01)) * (episode >= 2) * (visits > 1)",
    "abs(visits - episode) / 20 + (visits - 4)^2 / 100 + floor(log(episode)) / 50 * (visits == 2)",
]


@pytest.mark.parametrize("text", FORMULAS)
def test_values(text):
    formula, counts = Formula("alpha", text, {"c": 3.0}), np.arange(1.0, 9)
    schedule = formula.schedule(formula.memo())
    expected = parse(text).evaluate({"c": 3.0}, {"visits": counts[:, None], "episode": counts})
    assert np.array([[rate(schedule, v, e) for e in range(1, 9)] for v in range(1, 9)]) == pytest.approx(expected)
    formula.check(schedule)


def test_a_function_that_cannot_be_translated_is_named():
    with pytest.raises(InputError, match=r"'sin\(episode\)' cannot be part of epsilon"):
        Formula("epsilon", "sin(episode)^2", {})
