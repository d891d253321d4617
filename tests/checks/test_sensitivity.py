"""All data here are invented."""

import math
import re

import numpy as np
import pytest
from scipy import integrate, special, stats

from tests.checks.helpers import many, noted, rows, values
from tests.studies import analyse, analyses, arms, counts

DRIVEN = "default prior drives"
MEDIAN, INTERVAL = "p, median", "p, 95% equal-tailed interval"


@pytest.mark.parametrize(
    ("prior", "shapes"),
    [
        ("beta(1, 1)", [(1, 1), (0.5, 0.5), (2, 2)]),
        ("uniform(0, 1)", [(1, 1), (0.5, 0.5), (2, 2)]),
        ("jeffreys", [(0.5, 0.5), (0.25, 0.25), (1, 1)]),
        ("beta(5, 20)", [(5, 20), (2.5, 10), (10, 40)]),
    ],
)
def test_a_proportion_under_other_priors(prior, shapes):
    table = rows(analyse(prior=prior, data=counts(4, 10), ask={"q": "P(p > 0.3)"}), "sensitivity")
    truths = [stats.beta(a + 4, b + 6) for a, b in shapes]
    assert table["Prior"][1:] == [f"beta({a}, {b})" for a, b in shapes[1:]]
    assert values(table[MEDIAN]) == pytest.approx([each.median() for each in truths])
    assert np.allclose(values(table[INTERVAL]), [each.interval(0.95) for each in truths])
    assert values(table["q"]) == pytest.approx([each.sf(0.3) for each in truths])


def test_a_rate_under_other_priors():
    table = rows(analyse("rate", data={"events": 7, "exposure": 3}), "sensitivity")
    assert table["Prior"] == ["jeffreys", "truncate(flat, low=0)", "gamma(1, 0.4)"]
    truths = [stats.gamma(a, scale=1 / b).median() for a, b in ((7.5, 3), (8, 3), (8, 3.4))]
    assert values(table["rate, median"]) == pytest.approx(truths)


def test_a_mean_under_other_powers_of_sigma():
    table = rows(analyse("mean", data={"mean": 3, "sd": 2, "n": 6}), "sensitivity")
    for power, found in zip((1, 0.5, 2), values(table["sigma, median"]), strict=True):

        def density(sigma, power=power):
            return sigma ** (-5 - power) * math.exp(-10 / sigma**2)

        below, above = (integrate.quad(density, *ends)[0] for ends in ((0, found), (found, np.inf)))
        assert below == pytest.approx(above, rel=1e-7)


@pytest.mark.parametrize(
    "settings",
    [
        {"kind": "rate", "prior": "lognormal(0, 1)", "data": {"events": 3}},
        {"prior": "truncate(normal(0.2, 0.1), low=0, high=1)", "data": counts(3, 9)},
        {"prior": "0.5 * point(0.5) + 0.5 * beta(3, 3)", "data": counts(2, 9)},
        {"data": counts(0, 9), "grid": {"p": {"from": 0, "to": 1, "points": 21}}},
        {
            "kind": "categories",
            "prior": "dirichlet(a=2, b=1)",
            "data": {"counts": {"a": 3, "b": 5}},
        },
        {"kind": "mean", "prior": "normal_inverse_gamma(0, 2, 3, 4)", "data": {"value": [1, 3]}},
        {"data": arms(A=(3, 40), B=(9, 50))},
    ],
)
def test_each_named_prior_gives_its_column_when_stated(settings):
    table = rows(analyse(**settings), "sensitivity")
    heading = next(heading for heading in table if heading.endswith("median"))
    for prior, cell in zip(table["Prior"][1:], table[heading][1:], strict=True):
        again = analyse(**settings | {"prior": prior})["parameters"][heading.partition(",")[0]]
        assert again["median"] == pytest.approx(cell["value"], rel=1e-8)


def test_a_prior_with_no_closed_form_is_scaled_on_the_log_scale():
    table = rows(analyse("rate", prior="weibull(2, 3)", data={"events": 4}), "sensitivity")
    for power, median in zip((1, 0.5, 2), values(table["rate, median"]), strict=True):

        def density(x, power=power):
            return (stats.weibull_min.pdf(x, 2, scale=3) * x) ** power * x**3 * math.exp(-x)

        below, above = (integrate.quad(density, *ends)[0] for ends in ((0, median), (median, 60)))
        assert below == pytest.approx(above, rel=1e-6)


def test_hypotheses_under_other_priors():
    listed = {"ill": {"prior": 0.1, "likelihood": 0.9}, "well": {"prior": 0.9, "likelihood": 0.2}}
    found = analyse("hypotheses", hypotheses=listed, expect="P(ill) < 0.5")
    odds = 4.5 / np.array([9, 3, 81])
    assert values(rows(found, "sensitivity")["ill, share"]) == pytest.approx(odds / (1 + odds))
    assert found["checks"]["sensitivity"]["ok"] is False


@pytest.mark.parametrize(("successes", "flips"), [(14, True), (18, False)])
def test_one_sentence_says_whether_a_gate_flips(successes, flips):
    found = analyse(data=counts(successes, 20), expect="P(p > 0.5) > 0.955")
    check = found["checks"]["sensitivity"]
    assert (stats.beta.sf(0.5, successes + 2, 22 - successes) < 0.955) == flips
    assert found["expectations"][0]["passed"]
    assert (check["ok"], noted(found, DRIVEN)) == (not flips, flips)
    assert ("no gate changes" in check["summary"]) != flips


def test_a_stated_prior_that_decides_a_gate_comes_forward_without_a_note():
    found = analyse(prior="beta(30, 10)", data=counts(8, 20), expect="P(p > 0.5) > 0.95")
    assert found["checks"]["sensitivity"]["ok"] is False
    assert "`P(p > 0.5) > 0.95` changes outcome" in found["checks"]["sensitivity"]["summary"]
    assert not noted(found, DRIVEN)


@pytest.mark.parametrize(
    ("kind", "count", "size"),
    [("proportion", "successes", "trials"), ("rate", "events", "exposure")],
)
@pytest.mark.parametrize("others", [0, 9])
def test_an_empty_arm_that_outranks_a_measured_one(kind, count, size, others):
    groups = {"old": (300, 10_000), "new": (0, 5)} | {f"g{i}": (200, 9_000) for i in range(others)}
    data = {"groups": {label: {count: k, size: n} for label, (k, n) in groups.items()}}
    found = analyse(kind, data=data)
    assert found["ranking"]["new"]["best"] > 0.5
    (note,) = found["notes"]
    assert DRIVEN in note and "`new` is the highest" in note
    mended = analyse(kind, data=data, prior=re.search("`prior: (.*?)`", note)[1])
    assert mended["ranking"]["old"]["best"] > 0.5
    assert not mended["notes"]


def test_a_default_prior_that_swamps_many_categories():
    seen = {f"word{i}": 1 for i in range(800)} | {"the": 400}
    assert noted(analyse("categories", data={"counts": seen}), DRIVEN)


def test_the_default_is_not_blamed_where_data_are_plenty():
    rng, ask = np.random.default_rng(1), {"q": "P(p[B] > p[A])", "r": "P(p[A] > 0.3)"}
    drawn = (rng.binomial(n, rng.uniform(0.1, 0.9), 2).tolist() for n in [200] * 15)
    specs = [
        {"kind": "proportion", "data": arms(A=(a, 200), B=(b, 200)), "ask": ask} for a, b in drawn
    ]
    assert not any(found["notes"] for found in many(specs))


def test_costly_answers_are_sampled_within_their_errors():
    settings = {
        "data": arms(A=(3, 40), B=(9, 50), C=(8, 60)),
        "ask": {"both": "eti(p[B] * p[A])", "top": "P(p[B] > max(p[A], p[C]))"},
    }
    table = rows(analyse(prior="beta(4, 20)", **settings), "sensitivity")
    exact = analyse(prior="beta(8, 40)", **settings)["answers"]
    for name in settings["ask"]:
        cell = table[name][2]
        assert 0 < cell["error"] < 0.03
        assert cell["value"] == pytest.approx(exact[name]["value"], abs=cell["error"])


def test_of_very_many_groups_the_thinnest_and_the_named_are_followed():
    size = 3000
    data = {"successes": [40] * size, "trials": [100] * size, "by": [f"g{i}" for i in range(size)]}
    data["successes"][1234], data["trials"][1234] = 0, 2
    found = analyse(data=data, ask={"q": "P(p[g2999] > 0.4)"}, expect="P(p[g2000] > 0.2) > 0.9")
    table = rows(found, "sensitivity")
    assert table["p[g1234], median"][1]["value"] == pytest.approx(stats.beta.median(0.5, 2.5))
    assert table["q"][1]["value"] == pytest.approx(stats.beta.sf(0.4, 40.5, 60.5))
    assert "no gate changes" in found["checks"]["sensitivity"]["summary"]


def test_a_bayes_factor_across_prior_odds():
    found = analyse(data=counts(15, 20), ask={"b": "bf(p != 0.5)"})
    factor = special.beta(16, 6) * 2**20
    table = rows(found, "prior_odds")
    assert table["1 : 10"][0]["value"] == pytest.approx(factor / (factor + 10))
    (least,) = values(table["Prior probability needed for a posterior of 95%"])
    assert least * factor / (least * factor + 1 - least) == pytest.approx(0.95)
    assert not found["notes"]


@pytest.mark.parametrize(
    ("data", "question"),
    [
        (counts(50_400, 100_000), "bf(p != 0.5)"),
        (counts(50_400, 100_000), "log_bf(p == 0.5)"),
        (arms(A=(300, 10_000), B=(370, 10_000)), "bf(p[A] != p[B])"),
    ],
)
def test_a_bayes_factor_that_turns_on_the_width(data, question):
    found = analyse(data=data, ask={"b": question})
    assert found["checks"]["prior_odds"]["ok"] is False
    (note,) = found["notes"]
    narrow = re.search(r"narrower `(.*?)`", note)[1]
    again = analyse(data=data, ask={"b": question}, prior=narrow)
    even = 0 if question.startswith("log") else 1
    assert (found["answers"]["b"]["value"] > even) != (again["answers"]["b"]["value"] > even)
    assert not again["notes"]


def test_data_near_the_point_never_earn_that_note():
    drawn = np.random.default_rng(2).binomial(5000, 0.5, 100).tolist()
    specs = [
        {"kind": "proportion", "data": counts(k, 5000), "ask": {"b": "bf(p != 0.5)"}} for k in drawn
    ]
    far = [abs(k - 2500) > 2.2 * math.sqrt(1250) for k in drawn]
    assert not any(found["notes"] for found, out in zip(many(specs), far, strict=True) if not out)


def test_a_certain_prior_has_nothing_to_try():
    found = analyses(a={"kind": "proportion", "prior": "point(0.3)", "data": counts(3, 9)})["a"]
    assert found["checks"]["sensitivity"]["ok"] is None


@pytest.mark.parametrize(("better", "leader"), [("higher", "new"), ("lower", "old")])
def test_a_ranking_that_the_default_makes_almost_certain(better, leader):
    found = analyse(data=arms(old=(100, 10**6), new=(0, 5)), better=better)
    assert found["ranking"][leader]["best"] > 0.999
    assert noted(found, f"`{leader}` is the best")
