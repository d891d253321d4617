"""Checks of kinds that are reweighted and simulated, not fitted again. All data are invented."""

import re

import numpy as np
import pytest
from scipy import stats

from tests.checks.helpers import many, noted, rows, values
from tests.studies import analyse

MISFIT = "does not fit"


def regression(columns, sds, ask):
    """A linear model with unit noise, and its exact posterior and evidence under any prior sds."""
    rng = np.random.default_rng(columns)
    x = rng.normal(size=(12, columns))
    y = x @ np.linspace(0.4, 1, columns) + rng.normal(size=12)
    terms = " + ".join(f"b{i} * x{i}" for i in range(columns))
    found = analyse(
        "model",
        parameters={f"b{i}": f"normal(0, {sds})" for i in range(columns)},
        likelihood=f"y ~ normal({terms}, 1)",
        data={"y": y.tolist()} | {f"x{i}": x[:, i].tolist() for i in range(columns)},
        ask=ask,
        expect="P(b1 > -3) > 0.9",
    )

    def exact(priors):
        scales = np.full(columns, float(sds))
        for index, scale in re.findall(r"b(\d) ~ normal\(0, (.*?)\)", priors):
            scales[int(index)] = float(scale)
        covariance = np.linalg.inv(x.T @ x + np.diag(scales**-2))
        return stats.norm((covariance @ x.T @ y)[0], covariance[0, 0] ** 0.5), scales[0]

    return found, exact


@pytest.mark.parametrize(("columns", "sds"), [(2, 1), (2, 10), (5, 1)])
def test_reweighting_is_within_its_errors(columns, sds):
    ask = {"q": "P(b0 > 0.3)", "point": "bf(b0 != 0)", "range": "bf(b0 > 0.3)"}
    found, exact = regression(columns, sds, ask)
    table, points = rows(found, "sensitivity"), 0
    assert len(table["Prior"]) == 5
    for column, priors in enumerate(table["Prior"][1:], 1):
        truth, scale = exact(priors)
        odds = truth.sf(0.3) / truth.cdf(0.3)
        expected = {
            "b0, median": truth.median(),
            "b0, 95% equal-tailed interval": truth.interval(0.95),
            "q": truth.sf(0.3),
            "point": stats.norm.pdf(0, 0, scale) / truth.pdf(0),
            "range": odds * stats.norm.cdf(0.3 / scale) / stats.norm.sf(0.3 / scale),
        }
        points += table["point"][column] is not None
        for heading, value in expected.items():
            if (cell := table[heading][column]) or heading != "point":
                assert cell["value"] == pytest.approx(value, abs=cell["error"]), heading
        assert table["b0, median"][column]["error"] < 0.1 * truth.std()
    assert points == 2
    assert "no gate changes" in found["checks"]["sensitivity"]["summary"]


def test_a_prior_out_of_reach_is_declined():
    found = analyse(
        "model",
        parameters={"a": "normal(0, 0.1)", "b": "normal(0, 0.1)"},
        likelihood="y ~ normal(a + b, 0.1)",
        data={"y": [9, 9.1]},
    )
    assert found["checks"]["sensitivity"]["ok"] is None
    assert "too far" in found["checks"]["sensitivity"]["detail"][0]
    assert noted(found, "prior and the data conflict")


def test_the_prior_of_a_meta_analysis_mean_is_checked_too():
    found = analyse(
        "meta",
        prior={"mu": "normal(0, 0.5)", "tau": "point(0)"},
        data={"estimate": [0.4, 0.8], "se": 0.5, "by": ["a", "b"]},
    )
    table = rows(found, "sensitivity")
    for cell, sd in zip(table["mu, median"], (0.5, 0.707, 0.354), strict=True):
        assert cell["value"] == pytest.approx(4.8 / (8 + sd**-2), abs=cell["error"] + 1e-9)
    ((_, interval, _),) = rows(found, "prior_predictive").values()
    truth = stats.norm(0, (0.25 + 0.125) ** 0.5).interval(0.9)
    assert interval["value"] == pytest.approx(truth, abs=interval["error"])


def test_a_mixture_in_a_model():
    found = analyse(
        "model",
        parameters={"m": "0.5 * point(0) + 0.5 * normal(0, 1)"},
        likelihood="y ~ normal(m, 1)",
        data={"y": 2},
    )
    after = [row[3] for row in found["checks"]["mixture"]["tables"][0]["rows"]]
    joints = stats.norm.pdf(2, 0, [1, 2**0.5])
    assert values(after) == pytest.approx(joints / joints.sum(), abs=after[0]["error"])


def poisson_model(counts):
    return {
        "kind": "model",
        "parameters": {"r": "lognormal(1, 2)"},
        "likelihood": "k ~ poisson(r)",
        "data": {"k": counts.tolist()},
    }


@pytest.mark.parametrize("fault", ["spread", "zeros", "outlier"])
def test_a_model_that_does_not_fit(fault):
    rng = np.random.default_rng(7)
    counts = rng.poisson(rng.gamma(2, 4, 60) if fault == "spread" else np.full(60, 8))
    counts[:6] *= fault != "zeros"
    counts[0] += 30 * (fault == "outlier")
    found = analyse(**poisson_model(counts))
    assert noted(found, MISFIT)
    assert found["checks"]["fit"]["ok"] is False


def test_data_drawn_from_a_model_fit_it():
    rng = np.random.default_rng(8)
    drawn = (rng.poisson(rng.lognormal(1, 1.5), rng.integers(4, 80)) for _ in range(40))
    assert all(found["checks"]["fit"]["ok"] for found in many(map(poisson_model, drawn)))


def test_an_interval_too_wide_for_the_draws_is_left_empty():
    found = analyse(**poisson_model(np.array([3, 4])), level=0.9999)
    table = rows(found, "sensitivity")
    assert table["r, 99.99% equal-tailed interval"][1:] == [None, None]
    assert all(table["r, median"])
