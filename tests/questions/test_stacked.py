"""Comparisons of closed-form groups by fixed rules, against quadrature. The counts are invented."""

import mpmath
import numpy as np
import pytest
from scipy import integrate, stats

from tests.studies import analyse, arms


def analysed(groups, **settings):
    return analyse(data=arms(**groups), **settings)


def posterior(successes, trials):
    return stats.beta(successes + 1, trials - successes + 1)


def below(x, y, shift, slope):
    """Return P(x <= shift + slope * y)."""

    def integrand(t):
        return y.pdf(t) * x.cdf(shift + slope * t)

    return integrate.quad(integrand, y.ppf(1e-14), y.isf(1e-14), epsabs=1e-12, limit=200)[0]


@pytest.mark.parametrize(("a", "b"), [((400, 2000), (430, 2000)), ((9, 30), (700, 1000))])
def test_a_contrast_in_any_units_has_all_its_digits(a, b):
    ask = {
        "lift": "eti((p[B] - p[A]) / p[A])",
        "drop": "quantile(1 - p[B] / p[A], 0.1)",
        "points": "median(100 * (p[B] - p[A]))",
        "mean": "mean(p[B] / p[A] - 1)",
        "sd": "sd(1 - 2 * (p[B] - p[A]))",
    }
    found, x, y = analysed({"A": a, "B": b}, ask=ask), posterior(*b), posterior(*a)
    value = {name: each["value"] for name, each in found["answers"].items()}
    assert max(each["error"] for each in found["answers"].values()) < 1e-7
    shares = [below(x, y, 0, 1 + end) for end in value["lift"]]
    shares += [below(x, y, 0, 1 - value["drop"]), below(x, y, value["points"] / 100, 1)]
    assert shares == pytest.approx([0.025, 0.975, 0.9, 0.5], abs=1e-9)
    assert value["mean"] == pytest.approx(x.mean() * y.expect(lambda t: 1 / t) - 1, rel=1e-7)
    assert value["sd"] == pytest.approx(2 * np.hypot(x.std(), y.std()), rel=1e-12)
    for key in ("difference", "ratio"):
        curve = found["curves"][key]
        areas = integrate.cumulative_simpson(curve["posterior"], x=curve["x"], initial=0)
        inside = np.ptp(np.interp(found["comparison"][key]["eti"], curve["x"], areas))
        assert inside == pytest.approx(0.95, abs=1e-3)


@pytest.mark.parametrize("successes", [150, 100, 30, 0])
def test_a_tiny_probability_keeps_its_relative_accuracy(successes):
    found = analysed({"A": (300, 1000), "B": (successes, 1000)}, ask={"q": "P(p[B] > p[A])"})
    # With whole shapes, the probability is a finite sum of beta functions.
    a, b, other = 301, 701, 1001 - successes
    with mpmath.workdps(30):
        terms = (
            mpmath.beta(a + i, b + other) / ((other + i) * mpmath.beta(1 + i, other))
            for i in range(successes + 1)
        )
        expected = float(mpmath.fsum(terms) / mpmath.beta(a, b))
    for answer in (found["answers"]["q"], found["comparison"]["higher"]):
        assert answer["value"] == pytest.approx(expected, rel=1e-8, abs=0)


def test_many_groups_are_each_compared_with_the_control():
    groups = {f"g{k}": (20 + 3 * k, 200 + k) for k in range(40)}
    found = analysed(groups, control="g7")["comparisons"]
    for label in ("g0", "g8", "g39"):
        x, y, own = posterior(*groups[label]), posterior(*groups["g7"]), found[label]
        assert own["lower"]["value"] == pytest.approx(below(x, y, 0, 1), abs=1e-9)
        assert below(x, y, own["difference"]["eti"][0], 1) == pytest.approx(0.025, abs=1e-9)
        assert below(x, y, 0, own["ratio"]["median"]) == pytest.approx(0.5, abs=1e-9)


@pytest.mark.parametrize("exposure", [1.0, 1e12, 3e16])
def test_a_ratio_of_rates_does_not_depend_on_the_unit_of_exposure(exposure):
    groups = {k: {"events": n, "exposure": exposure} for k, n in (("A", 30), ("B", 40))}
    ask = {"ratio": "P(rate[B] / rate[A] > 1.1)", "lift": "P((rate[B] - rate[A]) / rate[A] < 0.1)"}
    found = analyse("rate", data={"groups": groups}, prior="jeffreys", ask=ask)["answers"]
    wanted = stats.betaprime(40.5, 30.5).sf(1.1)
    assert found["ratio"]["value"] == pytest.approx(wanted, abs=1e-11)
    assert found["lift"]["value"] == pytest.approx(1 - wanted, abs=1e-11)


def test_a_square_with_a_small_coefficient_is_not_taken_for_a_line():
    groups = {"A": {"mean": 1.09e5, "sd": 1e3, "n": 30}, "B": {"mean": 3e6, "sd": 1e4, "n": 30}}
    ask = {"q": "P(mu[A] - 100000 > mu[B] * mu[B] / 1e9)"}
    found = analyse("mean", data={"groups": groups}, ask=ask)["answers"]["q"]
    assert found["value"] == pytest.approx(0.5, abs=1e-4)
