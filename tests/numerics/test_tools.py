"""The numerical tools against mpmath, scipy.stats and closed forms."""

import mpmath
import numpy as np
import pytest
from scipy import ndimage, special, stats

from runner.inference.splines import Splines
from runner.numerics.condensed import by_octaves, gauss_rule
from runner.numerics.integrals import integrate, rule
from runner.numerics.panels import tabulate
from runner.numerics.peaks import local_maxima, sharpen
from runner.numerics.piecewise import PiecewiseDensity
from runner.numerics.roots import solve
from runner.numerics.transform import Transform

RANGES = {
    (-np.inf, np.inf): lambda t: t,
    (2.0, np.inf): lambda t: 2 + mpmath.exp(t),
    (-np.inf, 3.0): lambda t: 3 - mpmath.exp(-t),
    (-1.0, 4.0): lambda t: -1 + 5 / (1 + mpmath.exp(-t)),
}


@pytest.mark.parametrize("circular", [False, True])
@pytest.mark.parametrize("w", [-1.2, 0.0, 0.7])
def test_a_transform_with_every_kind_of_range_alone_and_at_once(circular, w):
    expand = mpmath.tan if circular else mpmath.sinh
    together = Transform(*np.transpose(list(RANGES)), 0.3, 2.0, circular)
    for at, (ends, constrain) in enumerate(RANGES.items()):
        x, slope = map(float, mpmath.diffs(lambda w, f=constrain: f(0.3 + 2 * expand(w)), w, 1))
        for transform, pick in ((Transform(*ends, 0.3, 2.0, circular), ()), (together, at)):
            assert np.asarray(transform.inverse(w))[pick] == pytest.approx(x, rel=1e-14)
            assert np.asarray(transform.forward(x))[pick] == pytest.approx(w, abs=1e-13)
            assert np.exp(transform.log_jacobian(w))[pick] == pytest.approx(slope, rel=1e-13)


@pytest.mark.parametrize("upper", [False, True])
def test_a_batch_of_piecewise_densities_keeps_both_far_tails(upper):
    sds, edges = np.array([1.0, 3.0]), np.linspace(-12, 12, 49)
    owner = np.repeat([0, 1], 48)
    low, high = np.outer(sds, edges[:-1]).ravel(), np.outer(sds, edges[1:]).ravel()
    nodes, to_series, _ = rule(24)
    half = (high - low)[:, None] / 2
    values = np.exp(-(((low[:, None] + half * (nodes + 1)) / sds[owner, None]) ** 2) / 2)
    ours, theirs = PiecewiseDensity(owner, low, high, values * half @ to_series), stats.norm(0, sds)
    q, members = np.array([[1e-18], [1e-6], [0.3], [0.5], [0.9]]), np.arange(2)
    x = theirs.isf(q) if upper else theirs.ppf(q)
    np.testing.assert_allclose(ours.totals, sds * np.sqrt(2 * np.pi), rtol=1e-13)
    np.testing.assert_allclose(ours.density(x, members), theirs.pdf(x), rtol=1e-11)
    np.testing.assert_allclose(ours.tail(x, members, upper), q + 0 * x, rtol=1e-11)
    np.testing.assert_allclose(ours.quantile(q, members, upper), x, atol=1e-11)


def test_roots_over_many_orders_of_magnitude():
    wanted = np.array([1e-200, 0.3, 1e150])
    found = solve(lambda x, which: np.log(x / wanted[which]), np.full(3, 1e-300), 1e300)
    np.testing.assert_allclose(found, wanted, rtol=1e-14)


def test_integrals_with_kinks_are_within_their_errors():
    kinks = np.array([0.1, 1 / 3])
    found, errors = integrate(lambda x, k: (np.abs(x - kinks[k]), 0.0), np.arange(2.0), 2, 1e-10)
    assert (np.abs(found - (kinks**2 + (1 - kinks) ** 2) / 2) <= errors + 1e-15).all()
    assert errors.max() < 1e-9


@pytest.mark.parametrize("shape", [0.05, 3.0, 500.0])
def test_panels_find_the_gamma_function(shape):
    panels = tabulate(lambda x: (shape - 1) * np.log(x) - x, 0.0, np.inf, np.empty(0))
    assert panels.log_total == pytest.approx(special.gammaln(shape), abs=1e-10)


def test_a_peak_is_sharpened():
    def log_f(x):
        return 4 * np.log(x) - 3 * x

    x = np.linspace(0.1, 5, 12)
    peaks = sharpen(log_f, x, log_f(x), local_maxima(log_f(x)), flatness=1e-3)
    assert peaks.places == pytest.approx([4 / 3], rel=1e-9)


def test_condensed_points_keep_their_sums():
    x = np.arange(1.0, 5000)
    nodes, weights = gauss_rule(x, 1 / x, 4)
    assert weights @ nodes**7 == pytest.approx(np.sum(x**6), rel=1e-11)
    nodes, weights = by_octaves(*np.unique(x[x > 0], return_counts=True))
    assert weights @ np.log(nodes) == pytest.approx(special.gammaln(5000), rel=1e-13)


def test_a_panel_is_cut_where_the_integrand_jumps():
    jumps, calls = np.array([0.3, 1 / np.pi]), []

    def f(x, which):
        calls.append(x.size)
        return np.exp(x) * (x > jumps[which]), 0.0

    found, errors = integrate(
        f, np.arange(2.0), 2, 1e-11, margins=lambda x, which: np.array([x**2 - jumps[which] ** 2])
    )
    assert (np.abs(found - (np.e - np.exp(jumps))) <= errors).all()
    assert errors.max() < 1e-9
    assert len(calls) == 2


@pytest.mark.parametrize("order", [3, 5])
@pytest.mark.parametrize("shape", [(30,), (25, 40)])
def test_splines_agree_with_scipy(shape, order):
    rng = np.random.default_rng(order)
    tables, indices = rng.normal(size=(2, *shape)), [rng.uniform(0, n - 1, 200) for n in shape]
    expected = ndimage.map_coordinates(tables[1], indices, order=order, mode="mirror")
    assert Splines(tables, order)(1, indices) == pytest.approx(expected, abs=1e-11)
