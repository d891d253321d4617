import math

import mpmath
import numpy as np
import pytest
from scipy import integrate, stats

from runner.distributions.noncentral import log_noncentral_t
from tests.studies import analyse, analyses, answer, refused

FIRST, SECOND = [5.1, 6.3, 4.8, 7.0, 6.1, 5.9], [4.9, 5.2, 4.1, 5.8, 6.2, 4.4]


def by_mpmath(t, df, shift):
    with mpmath.workdps(35):
        t, df, shift = map(mpmath.mpf, (t, df, shift))
        size = df + t * t
        peak = (t * shift + mpmath.sqrt((t * shift) ** 2 + 4 * size * df)) / (2 * size)
        width = 1 / mpmath.sqrt(size + df / peak**2)

        def log_height(s):
            return df * mpmath.log(s) - df * s * s / 2 - (t * s - shift) ** 2 / 2

        cuts = sorted({max(0, peak + k * width) for k in (-40, -8, 0, 8, 40, 120)})
        area = mpmath.quad(lambda s: mpmath.exp(log_height(s) - log_height(peak)), cuts)
        constant = df / 2 * mpmath.log(df / 2) - mpmath.loggamma(df / 2)
        scale = mpmath.log(area * mpmath.sqrt(2 / mpmath.pi))
        return float(scale + log_height(peak) + constant)


def rouder(t, size, df, width):
    """The log Bayes factor of Rouder and others (2009), which needs no noncentral t."""

    def weighed(log_g):
        g = mpmath.exp(log_g)
        spread = 1 + size * g * width**2
        gain = (df + 1) / 2 * (mpmath.log1p(t * t / df) - mpmath.log1p(t * t / df / spread))
        return mpmath.exp(gain - 1 / (2 * g)) / mpmath.sqrt(2 * mpmath.pi * g * spread)

    with mpmath.workdps(25):
        t, df = mpmath.mpf(t), mpmath.mpf(df)
        return float(mpmath.log(mpmath.quad(weighed, [-8, -3, 0, 3, 8, 16, 30, 70])))


@pytest.mark.parametrize("df", [1, 4, 1e3, 1e12])
@pytest.mark.parametrize(("t", "shift"), [(0, 3), (2, 0), (-50, 1), (-50, -45), (7, -900)])
def test_the_noncentral_density_holds_in_its_tails(t, df, shift):
    want = by_mpmath(t, df, shift)
    assert float(log_noncentral_t(t, df, shift)) == pytest.approx(want, rel=1e-12, abs=1e-9)


@pytest.mark.parametrize(
    ("t", "n"), [(12.0, 2), (-0.3, 5), (2.5, 10**9), (4000.0, 10**9), (1e4, 3), (3.0, 10**14)]
)
def test_bayes_factors_match_rouders_integral(t, n):
    found = answer("log_bf(delta != 0)", "effect", data={"t": t, "n": n})
    assert found["value"] == pytest.approx(rouder(t, n, n - 1, math.sqrt(0.5)), abs=1e-7)


def test_widths_match_rouders_integral():
    widths = analyse("effect", data={"t": -2.4, "n": [14, 41]})["widths"]
    assert [each["name"] for each in widths["named"]] == ["narrow", "stated", "wide", "ultrawide"]
    for each in widths["named"]:
        want = rouder(2.4, 14 * 41 / 55, 53, each["width"])
        assert each["log_bf"] == pytest.approx(want, abs=1e-8)


@pytest.mark.parametrize(
    "prior",
    ["truncate(student_t(3, 0.35, 0.1), low=0)", "normal(2, 0.05)", "halfnormal(1)"],
)
@pytest.mark.parametrize(("t", "n"), [(-6, 40), (300, 10**6)])
def test_the_stated_width_repeats_the_bayes_factor(prior, t, n):
    found = analyse("effect", prior=prior, data={"t": t, "n": n}, ask={"b": "log_bf(delta != 0)"})
    (stated,) = (each for each in found["widths"]["named"] if each["name"] == "stated")
    assert stated["log_bf"] == pytest.approx(found["answers"]["b"]["value"], abs=1e-7)


def test_the_posterior_under_a_flat_prior():
    def moment(order):
        return integrate.quad(lambda d: d**order * stats.nct.pdf(3, 3, 2 * d), -4, 9)[0]

    found = analyse("effect", prior="flat", data={"t": 3, "n": 4})
    assert found["parameters"]["delta"]["mean"] == pytest.approx(moment(1) / moment(0), abs=1e-7)
    assert found["log_evidence"] is None


LONG = {"value": FIRST + SECOND, "by": ["a"] * 6 + ["b"] * 6}
CONTRAST = {"contrast": ["a", "b"]}


@pytest.mark.parametrize(
    ("settings", "test"),
    [
        ({"data": {"value": FIRST, "minus": 5}}, stats.ttest_1samp(FIRST, 5)),
        ({"data": {"value": FIRST, "minus": SECOND}}, stats.ttest_rel(FIRST, SECOND)),
        (
            {"data": {"mean": sum(FIRST) / 6, "sd": stats.tstd(FIRST).item(), "n": 6, "minus": 5}},
            stats.ttest_1samp(FIRST, 5),
        ),
        ({"data": LONG, "contrast": ["b", "a"]}, stats.ttest_ind(SECOND, FIRST)),
        (
            {"data": {**LONG, "paired_by": [*range(6)] * 2, "minus": 0.2}, **CONTRAST},
            stats.ttest_1samp(np.subtract(FIRST, SECOND), 0.2),
        ),
        (
            {"data": {"groups": {"a": {"value": 9}, "b": {"value": FIRST}, "c": {"value": 1}}}}
            | CONTRAST,
            stats.ttest_ind_from_stats(9, 0, 1, np.mean(FIRST), stats.tstd(FIRST), 6),
        ),
    ],
)
def test_each_layout_gives_its_t(settings, test):
    t = analyse("effect", **settings)["data"]["totals"]["t"]
    assert t == pytest.approx(test.statistic, rel=1e-12)


def test_a_history_starts_once_there_is_a_spread():
    history = analyse("effect", data={"value": FIRST, "over": [1, 2, 2, 3, 3, 3]})["history"]
    alone = analyse("effect", data={"value": FIRST[:3]})["parameters"]["delta"]["mean"]
    assert history[0]["parameters"] == {}
    assert history[1]["parameters"]["delta"]["mean"] == pytest.approx(alone)


def test_updating_in_either_order_agrees():
    def step(t, n, prior="cauchy(0, 1)"):
        return {"kind": "effect", "prior": prior, "data": {"t": t, "n": n}}

    found = analyses(
        a=step(2, 20),
        b=step(1, 50),
        ab=step(1, 50, "posterior(a)"),
        ba=step(2, 20, "posterior(b)"),
    )
    one, other = (found[id]["parameters"]["delta"]["eti"] for id in ("ab", "ba"))
    assert one == pytest.approx(other, abs=1e-9)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"data": LONG}, "contrast: [a, b]"),
        ({"data": LONG, "contrast": ["a", "bb"]}, "no group `bb`"),
        ({"data": {"value": FIRST}, **CONTRAST}, "the data have none"),
        ({"data": {**LONG, "minus": 2}, **CONTRAST}, "same number from both"),
        ({"data": {"value": [1.1, 2.2, 3.3], "minus": [0.1, 1.2, 2.3]}}, "do not vary"),
        ({"data": {"value": 3}}, "no standard deviation"),
        ({"data": {"t": 2}}, "no `n`"),
        ({"data": {"t": 2, "n": [1, 1]}}, "no standard deviation"),
        ({"data": {"t": 2, "n": [4, 5, 6]}}, "two sizes"),
        ({"data": {"t": 2, "n": 9, "minus": 1}}, "can't be given together"),
        ({"data": {"t": 2, "n": 9}, "method": "rejection"}, "discrete data"),
        ({"prior": "flat"}, "improper"),
    ],
)
def test_refusals(settings, words):
    assert words in refused("effect", **settings)
