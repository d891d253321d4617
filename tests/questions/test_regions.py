"""Highest-density regions of expressions, against densities that are known in closed form."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from tests.studies import answer, arms, counts

A, B, P = stats.beta(13, 39), stats.beta(20, 37), stats.beta(8, 18)
TWO = {"data": arms(A=(12, 50), B=(19, 55))}
ONE = {"data": counts(7, 24)}


def region(density, low, high, level, breaks=()):
    """Threshold a density by root finding, and integrate it by scipy's quadrature."""
    x = np.union1d(np.linspace(low, high, 2001), np.ravel([(b - 1e-12, b + 1e-12) for b in breaks]))
    y = density(x)

    def pieces(threshold):
        above = np.concatenate([[False], y[1:-1] >= threshold, [False]])
        ends = [
            optimize.brentq(lambda t: density(t) - threshold, x[at], x[at + 1], xtol=1e-14)
            for at in np.flatnonzero(np.diff(above))
        ]
        return np.reshape(ends, (-1, 2))

    def excess(threshold):
        inner = [(a, b, [c for c in breaks if a < c < b] or None) for a, b in pieces(threshold)]
        return (
            sum(integrate.quad(density, a, b, points=c, epsabs=1e-12)[0] for a, b, c in inner)
            - level
        )

    return pieces(optimize.brentq(excess, 2 * y[[0, -1]].max() + 1e-9, y.max() * 0.9, xtol=1e-12))


def beta_density(shapes):
    """scipy's own is slow for one point at a time."""
    a, b = shapes.args
    top = shapes.pdf(0.5) * 2.0 ** (a + b - 2)
    return lambda x: top * np.clip(x, 0, 1) ** (a - 1) * np.clip(1 - x, 0, 1) ** (b - 1)


def agrees(found, want, within=1e-5):
    assert np.shape(found["value"]) == want.shape
    assert np.abs(found["value"] - want).max() <= found["error"] + 1e-9 < within


def test_a_product_with_a_comparison_has_an_atom_and_a_piece():
    found = answer("hdi(p[B] * (p[B] > p[A]))", **TWO)
    zero = 1 - integrate.quad(lambda x: B.pdf(x) * A.cdf(x), 0, 1, epsabs=1e-13)[0]
    own = beta_density(B)
    want = region(lambda x: own(x) * A.cdf(x), 0, 1, 0.95 - zero)
    agrees(found, np.vstack([[0, 0], want]))


def test_a_choice_between_two_groups_has_a_density_that_jumps():
    a, b, chosen = beta_density(A), beta_density(B), A.sf(0.25)
    want = region(lambda x: chosen * b(x) + a(x) * (x <= 0.25), 0, 1, 0.5, [0.25])
    agrees(answer("hdi(where(p[A] > 0.25, p[B], p[A]), 0.5)", **TWO), want)


@pytest.mark.parametrize("step", [0.3, 0.02, 0.001])
def test_a_step_leaves_a_gap(step):
    p = beta_density(P)

    def density(x):
        return p(x) * (x <= 0.33) + p(x - step) * (x > 0.33 + step)

    want = region(density, 0, 1.3, 0.9, [0.33, 0.33 + step])
    agrees(answer(f"hdi(p + {step} * (p > 0.33), 0.9)", **ONE), want)


@pytest.mark.parametrize(("seen", "level"), [(1.7, 0.95), (3, 0.999), (1, 0.8)])
@pytest.mark.parametrize("method", ["quadrature", "importance"])
def test_a_reciprocal_does_not_bridge_zero(seen, level, method):
    def density(x):
        return np.exp(-((1 / x - seen) ** 2) / 2) / x**2 / np.sqrt(2 * np.pi)

    model = {"parameters": {"x": "flat"}, "likelihood": "y ~ normal(x, 1)", "data": {"y": [seen]}}
    found = answer(f"hdi(1 / x, {level})", "model", method=method, **model)
    agrees(found, region(density, -90.01, 90, level), 6 if method == "importance" else 1e-3)


def test_a_level_density_gives_the_central_interval():
    # With no data, this is uniform between 0.2 and 1, with a slope at each side.
    found = answer("hdi(p[A] + p[B] / 5, 0.5)", data=arms(A=(0, 0), B=(0, 0)))
    agrees(found, np.array([[0.35, 0.85]]))


def test_an_infinite_density_at_a_fold():
    found = answer("hdi((p - 0.3)^2 + 1)", **ONE)
    reach = optimize.brentq(lambda r: P.cdf(0.3 + r) - P.cdf(0.3 - r) - 0.95, 0, 1, xtol=1e-14)
    agrees(found, np.array([[1, 1 + reach**2]]))


def test_a_pole_far_outside_the_posterior_leaves_no_mean():
    model = {"parameters": {"x": "normal(0, 100)"}, "likelihood": "y ~ normal(x, 0.001)"}
    found = answer("mean(1 / (x - 1))", "model", data={"y": [1000]}, method="importance", **model)
    assert found["value"] is None


def test_the_region_of_a_wave_holds_its_level_over_every_turn():
    found = answer("hdi(sin(10 * mu))", "mean", data={"mean": 0.4, "sd": 1.2, "n": 30})
    mu, turns = stats.t(29, 0.4, 1.2 / 30**0.5), 2 * np.pi * np.arange(-40, 41)[:, None]
    pieces = np.array(found["value"])
    phases = np.arcsin(pieces.ravel().clip(-1, 1))
    below = (mu.cdf((turns + phases) / 10) - mu.cdf((turns - np.pi - phases) / 10)).sum(axis=0)
    assert (below[1::2] - below[::2]).sum() == pytest.approx(0.95, abs=1e-5)
    inner = phases[1:-1]
    heights = (mu.pdf((turns + inner) / 10) + mu.pdf((turns - np.pi - inner) / 10)).sum(axis=0)
    low, high = heights / np.cos(inner)
    assert low == pytest.approx(high, rel=1e-4)


@pytest.mark.parametrize(("n", "speed"), [(30, 10), (30, 100), (30, 1000), (5, 10), (3, 10)])
def test_a_wave_is_followed_through_every_turn_or_else_sampled(n, speed):
    found = answer(f"P(sin({speed} * mu) < 0.3)", "mean", data={"mean": 0.4, "sd": 1.2, "n": n})
    mu, turns = stats.t(n - 1, 0.4, 1.2 / n**0.5), 2 * np.pi * np.arange(-20_000, 20_001)
    ends = np.array([turns - np.pi - np.arcsin(0.3), turns + np.arcsin(0.3)]) / speed
    assert found["error"] < 0.003
    assert abs(found["value"] - np.diff(mu.cdf(ends), axis=0).sum()) <= found["error"] + 1e-9
