import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.report.digits import Digits, Scale
from runner.report.numbers import (
    format_error,
    format_log,
    format_number,
    format_probability,
    format_ratio,
    format_ticks,
    short_decimals,
)


def spaced(text):
    return text.replace("\u00a0", " ")


def read_back(text):
    """The value, and the size of its last digit."""
    plain = spaced(text).translate(str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789", ","))
    mantissa, _, power = plain.partition(" × 10")
    size = 10.0 ** int(power or 0)
    return float(mantissa) * size, size * 10.0 ** -len(mantissa.partition(".")[2])


@pytest.mark.parametrize(
    ("p", "error", "text"),
    [
        (0.7256, 0, "72.6%"),
        (0.5, 0, "50%"),
        (0.9952, 0, "99.52%"),
        (0.0048, 0, "0.48%"),
        (0.999999, 0, "> 99.99%"),
        (1.0, 0, "> 99.99%"),
        (0.0, 0, "< 0.01%"),
        (9.119e-12, 0, "9.1 × 10⁻¹²"),
        (1e-12, 1e-10, "< 0.01%"),
        (0.3818, 0.004, "38.2%"),
        (0.3818, 0.02, "38%"),
        (1.0, 0.006, "> 99%"),
        (math.nan, 0, "undefined"),
    ],
)
def test_probabilities(p, error, text):
    assert spaced(format_probability(p, error)) == text


@settings(derandomize=True, max_examples=300)
@given(st.floats(0, 1), st.sampled_from([0, 1e-9, 3e-5, 4e-4, 0.007, 0.03, 0.2]))
def test_a_probability_is_never_certain_and_a_bound_is_true(p, error):
    text = spaced(format_probability(p, error))
    assert not re.fullmatch(r"([<>] )?(0|100)(\.0*)?%", text)
    if text[0] in "<>":
        edge = float(text[2:-1]) / 100
        assert p - 1e-12 <= edge if text[0] == "<" else p + 1e-12 >= edge


@settings(derandomize=True, max_examples=300)
@given(st.floats(-30, 30), st.floats(-12, -0.5), st.sampled_from([-1, 1]))
def test_a_number_is_rounded_rightly_and_has_no_digit_far_below_its_error(power, share, sign):
    value = sign * 10**power
    error = abs(value) * 10**share
    shown, last = read_back(format_number(value, error, digits=12))
    assert abs(shown - value) <= max(0.51 * last, 1.01 * error)
    assert last > error / 5.01 or round(shown / last) % 10 == 0


@pytest.mark.parametrize(
    ("scale", "ends", "text"),
    [
        (Scale.of_share(0.34), (0.07452, 0.33727), "7.5% to 34%"),
        (Scale.of_share(0.3), (0.2999716, 0.3000284), "29.9972% to 30.0028%"),
        (Scale.of_share(1), (0.753, 0.99805), "75% to 99.8%"),
        (Scale.of_share(0.02), (0.000126, 0.0182), "0.013% to 1.82%"),
        (Scale.of_share(1.06e-6), (0.939e-6, 1.063e-6), "0.939 to 1.063 per million"),
        (Scale.of_rate(0.0045), (0.0031, 0.0045), "3.10 to 4.50 per thousand"),
        (Scale(), (9192631770.0177, 9192631770.0223), "9,192,631,770.0177 to 9,192,631,770.0223"),
        (Scale(1e6, words="per million"), (988.2e-6, 1354.4e-6), "988 to 1,354 per million"),
        (Scale(), (1988.2, 2354.4), "1988 to 2354"),
        (Scale(), (-1.04, math.inf), "−1.04 to ∞"),
    ],
)
def test_digits_follow_the_width(scale, ends, text):
    digits = Digits.of_intervals(scale, [ends], brief=True)
    assert scale.with_words(digits.interval(ends)) == text


def test_the_error_cuts_the_digits():
    digits = Digits.of_intervals(Scale.of_share(0.7), [(0.1718, 0.4884)], error=0.012)
    assert (digits.interval((0.1718, 0.4884)), digits.limited) == ("17% to 49%", True)


def test_huge_ratios_are_powers_of_ten():
    assert spaced(format_ratio(2.047e19)) == "2.05 × 10¹⁹"
    assert spaced(format_log(2000 * math.log(10) + math.log(3.5))) == "3.50 × 10²⁰⁰⁰"
    assert spaced(format_log(-1000 * math.log(10) + math.log(9.9999))) == "1.00 × 10⁻⁹⁹⁹"
    assert [format_log(x) for x in (math.inf, -math.inf, math.nan)] == ["∞", "0", "undefined"]


def test_an_error_is_rounded_up():
    assert [format_error(x) for x in (0.0921, 0.131, 0.02, 0)] == ["±0.1", "±0.14", "±0.02", "0"]


def test_ticks_share_their_last_place():
    assert format_ticks([0.0, 0.05, 0.1, 0.15000000000000002]) == ["0", "0.05", "0.10", "0.15"]


def test_closed_forms_keep_what_tells_them_apart():
    text = "student_t(99, 9192631770.0212345, 7.90105478190518)"
    assert short_decimals(text) == "student_t(99, 9192631770.021, 7.9011)"
