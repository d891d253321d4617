"""Integrals with corners or in three variables, and the sampling that replaces a costly one."""

import numpy as np
import pytest
from scipy import integrate, stats

from runner.questions import budget
from tests.studies import answer, arms

# Paired counts (both, first, second, neither) under a uniform prior give these Dirichlet weights.
WEIGHTS = np.array([19, 5, 10, 10])
PAIRS = {
    "by": ["A"] * 40 + ["B"] * 40,
    "paired_by": list(range(40)) * 2,
    "outcome": [int(i < 22) for i in range(40)] + [int(3 < i < 31) for i in range(40)],
}
PAIRED = {"data": PAIRS, "prior": "dirichlet(1)"}


def mean_of_product():
    """E[(both + first)(both + second)], from the Dirichlet's second moments."""
    second = (np.outer(WEIGHTS, WEIGHTS) + np.diag(WEIGHTS)) / (44 * 45)
    return np.array([1, 1, 0, 0]) @ second @ [1, 0, 1, 0]


def test_three_conditions_meet_at_corners():
    a, b = stats.beta(13, 39), stats.beta(20, 37)
    found = answer(
        "P(p[B] > p[A] and p[B] > 0.22 and p[A] < 0.27)", data=arms(A=(12, 50), B=(19, 55))
    )
    slope = integrate.quad(lambda x: a.pdf(x) * b.sf(x), 0.22, 0.27, epsabs=1e-14)[0]
    assert found["value"] == pytest.approx(a.cdf(0.22) * b.sf(0.22) + slope, abs=1e-10)


def test_a_product_in_three_variables_is_integrated():
    found = answer("mean(p[A] * p[B])", **PAIRED)
    assert abs(found["value"] - mean_of_product()) <= found["error"] + 1e-9 < 1e-7


def test_past_the_budget_it_is_sampled_with_its_error(monkeypatch):
    monkeypatch.setattr(budget, "MAX_WORK", 1)
    found = answer("mean(p[A] * p[B])", **PAIRED)
    assert 1e-9 < abs(found["value"] - mean_of_product()) <= found["error"] < 1e-4


def test_the_mean_of_a_sum_needs_no_triple_integral(monkeypatch):
    monkeypatch.setattr(budget, "MAX_WORK", 1)
    found = answer("mean(abs(p[A] - 0.5) - 2 * max(p[B], 0.6) + 1)", **PAIRED)
    first = stats.beta(24, 20).expect(lambda p: abs(p - 0.5), points=[0.5], lb=0, ub=1)
    second = stats.beta(29, 15).expect(lambda p: max(p, 0.6), points=[0.6], lb=0, ub=1)
    assert found["error"] < 1e-8
    assert found["value"] == pytest.approx(first - 2 * second + 1, abs=1e-8)
