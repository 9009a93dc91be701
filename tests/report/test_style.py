import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpsolve.report.style import Style, bound


@given(st.floats(min_value=1e-300, max_value=1e300))
def test_a_printed_bound_is_still_a_bound_and_not_much_looser(error):
    assert error <= float(bound(error)) <= 1.1001 * error


@pytest.mark.parametrize(
    ("error", "text"), [(0, "0"), (1e-6, "1e-6"), (1.01e-6, "1.1e-6"), (9.91, "10"), (451, "460"), (math.inf, "inf")]
)
def test_bounds(error, text):
    assert bound(error) == text


@pytest.mark.parametrize(
    ("style", "values", "texts"),
    [
        (Style(), [0, -1, -14], ["0", "-1", "-14"]),
        (Style(), [3.5, -10, -0.0], ["3.5", "-10.0", "0.0"]),
        (Style(), [0.81156, 1, -1e-9], ["0.812", "1.000", "0.000"]),
        (Style(), [2.00004, 3], ["2.000", "3.000"]),  # `2` would look exact
        (Style(), [0.000123456, 0.0002], ["0.000123", "0.000200"]),
        (Style(), [1.23456e-9, 2e-9], ["1.235e-9", "2e-9"]),
        (Style(), [math.inf, -math.inf, 1.5], ["inf", "-inf", "1.5"]),
        (Style(), [1, 2, 1.5e308], ["1", "2", "1.5e308"]),
        (Style(), [2e6, 4e6, 0.02], ["2000000.00", "4000000.00", "0.02"]),
        (Style(digits=1), [2.26, -0.04], ["2.3", "0.0"]),
        (Style(sig=2), [-13.55, 0.0951, 1234], ["-14", "0.095", "1200"]),
    ],
)
def test_numbers(style, values, texts):
    assert list(map(style.numbers(values), values)) == texts


def test_decimals_within_the_error_bound_are_left_out():
    values = [2 - 3e-7, 4e-8, -10 + 1e-7]
    assert list(map(Style().numbers(values, noise=1e-6), values)) == ["2", "0", "-10"]


def test_narrow_numbers_trade_decimals_for_whole_figures():
    values = [1.96, -0.128, -12.44, -9.999, 9.5]
    assert list(map(Style().numbers(values, 3, narrow=True), values)) == ["1.96", "-0.13", "-12.4", "-10.0", "9.50"]
