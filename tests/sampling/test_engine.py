"""The families, targets and samplers of regression, on invented data."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import integrate, signal, special, stats

from runner.distributions import truncate
from runner.distributions.continuous import Cauchy, Normal, Uniform
from runner.distributions.positive import Gamma, HalfNormal
from runner.inference import Request, sampling
from runner.inference.sampling import diagnostics, hmc, weighted
from runner.inference.sampling.transport import Transport
from runner.inference.space import Unresolved
from runner.kinds.regression.families import FAMILIES
from runner.kinds.regression.glmm import GLMM, GroupEffects
from tests.sampling.references import AUXILIARY, TRIALS, log_likelihood, response
from tests.studies import analyse

ROWS = 36


def family_of(name, rng, censored=False):
    eta, aux = rng.normal(0, 0.7, (ROWS, 1)), np.reshape(AUXILIARY[name], (-1, 1))
    y = response(name, eta, aux).rvs(random_state=rng)[:, 0]
    trials = np.full(ROWS, TRIALS) if name == "binomial" else None
    event = rng.random(ROWS) < 0.7 if censored else None
    return FAMILIES[name](y, trials, event=event), eta, aux


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_agrees_with_scipy(name):
    rng = np.random.default_rng(1)
    family, eta, aux = family_of(name, rng)
    expected = log_likelihood(name, family.y[:, None], eta, aux)
    assert family.log_likelihood(eta, aux) == pytest.approx(expected, rel=1e-10)
    total = family.total_log_kernel(eta, aux, slice(None)) + family.constant.sum()
    assert total == pytest.approx(expected.sum(axis=0), rel=1e-10)
    mean = response(name, eta, aux).mean()
    assert family.mean(eta, aux) == pytest.approx(mean / (TRIALS if name == "binomial" else 1))
    draws = family.simulate(np.tile(eta, 2000), aux, rng) + (name == "ordinal")
    assert np.abs((draws.mean(axis=1) - mean[:, 0]) / stats.sem(draws, axis=1)).max() < 4.5


@pytest.mark.parametrize("name", ["lognormal", "weibull"])
def test_a_censored_row_counts_as_its_tail(name):
    family, eta, aux = family_of(name, np.random.default_rng(2), censored=True)
    given, y = response(name, eta, aux), family.y[:, None]
    expected = np.where(family.event[:, None], given.logpdf(y), given.logsf(y))
    assert family.log_likelihood(eta, aux) == pytest.approx(expected, rel=1e-10)


def crossed_model(name, rng):
    """Three correlated effects in one factor and intercepts in another, under awkward priors."""
    family, _, _ = family_of(name, rng, censored=name in ("lognormal", "weibull"))
    x = np.column_stack([np.ones(ROWS), rng.normal(size=(ROWS, 2))])
    groups = [
        GroupEffects(np.arange(ROWS) % 4, 4, x, [HalfNormal(1)] * 3, [(range(3), 2.0)]),
        GroupEffects(np.arange(ROWS) // 12, 3, x[:, :1], [Gamma(2, 3)]),
    ]
    b = [Cauchy(0, 1), Uniform(-3, 4), truncate(Normal(0, 1), -np.inf, 2)]
    own = Normal(0, 3) if name == "ordinal" else Gamma(2, 0.5)
    return GLMM(family, x, b, rng.normal(0, 0.1, ROWS), groups, [own] * len(family.auxiliary))


@pytest.mark.parametrize("name", FAMILIES)
@np.errstate(all="ignore")
def test_the_gradient_is_that_of_the_log_density(name):
    rng = np.random.default_rng(3)
    target = crossed_model(name, rng).target()
    at = target.start[:, None] + rng.normal(0, 0.3, (target.start.size, 1))
    steps = 1e-5 * np.eye(len(at))
    slopes = (target.log_density(at + steps) - target.log_density(at - steps)) / 2e-5
    assert target.gradient(at)[:, 0] == pytest.approx(slopes, rel=1e-5, abs=1e-5)
    moved, same = target.recentred(at)
    assert moved.values(same)["u"] == pytest.approx(target.values(at)["u"], abs=1e-5)


class Raw:
    """A `Differentiable` whose posterior is the arrays of draws themselves."""

    def __init__(self, model):
        self.target, self.collapsed, self.from_draws = model.target, model.collapsed, dict


def fit(model, method="auto", **options):
    return sampling.fit(Raw(model), Request(method, stream="test", **options), True)


@pytest.mark.parametrize("method", ["auto", "hmc", "cubic"])
def test_crossed_normal_effects_agree_with_dense_algebra(method, monkeypatch):
    rng = np.random.default_rng(4)
    a, c = np.indices((30, 28)).reshape(2, -1)
    y = rng.normal(1 + rng.normal(0, 1, 30)[a] + rng.normal(0, 0.8, 28)[c], 0.5)
    ones = np.ones((y.size, 1))
    groups = [
        GroupEffects(a, 30, ones, [HalfNormal(2)]),
        GroupEffects(c, 28, ones, [HalfNormal(2)]),
    ]
    model = GLMM(FAMILIES["normal"](y, se=np.full(y.size, 0.5)), ones, [Normal(0, 2)], 0.0, groups)
    if method == "cubic":
        monkeypatch.setattr(weighted, "_COSTLY", 0)
    found = fit(model, "auto" if method == "cubic" else method)
    assert found.method == ("hmc" if method == "hmc" else "importance")
    # The grand mean, the two sets of margins and the residuals are independent.
    table, tau = y.reshape(30, 28), np.linspace(0.3, 2.5, 500)
    first, second = np.meshgrid(tau, tau, indexing="ij")
    rows, columns = (table.mean(axis=k) - y.mean() for k in (1, 0))
    parts = [
        (29, 28 * rows @ rows, 0.25 + 28 * first**2),
        (27, 30 * columns @ columns, 0.25 + 30 * second**2),
        (29 * 27, np.sum((table - rows[:, None] - columns - y.mean()) ** 2), 0.25),
        (1, y.size * y.mean() ** 2, 0.25 + 28 * first**2 + 30 * second**2 + 4 * y.size),
    ]
    logs = sum(-df / 2 * np.log(2 * np.pi * v) - squares / (2 * v) for df, squares, v in parts)
    logs = logs + stats.halfnorm(0, 2).logpdf([first, second]).sum(axis=0)
    evidence = special.logsumexp(logs) + 2 * np.log(tau[1] - tau[0])
    assert abs(found.log_evidence.value - evidence) <= found.log_evidence.error < 0.1
    weights, shrunk = special.softmax(logs), 4 * y.size / parts[3][2]
    mean = np.sum(weights * shrunk) * y.mean()
    own = 28 * first**2 * rows[0] / parts[0][2] + 28 * first**2 * y.mean() / parts[3][2]
    for name, expected in (
        ("tau", np.sum(weights * first)),
        ("b", mean),
        ("u", np.sum(weights * own)),
    ):
        draws = found.posterior[name][..., 0]
        assert abs(draws.mean() - expected) < 0.05 * draws.std()
    sd = np.sqrt(np.sum(weights * 4 * (1 - shrunk)))
    assert found.posterior["b"].std() == pytest.approx(sd, rel=0.05)


def small_clusters():
    rng = np.random.default_rng(5)
    codes = np.repeat(np.arange(25), 3)
    y = rng.random(75) < special.expit(rng.normal(0, 2, 25)[codes])
    group = GroupEffects(codes, 25, np.ones((75, 1)), [HalfNormal(2)])
    return GLMM(FAMILIES["bernoulli"](y), np.ones((75, 1)), [Normal(0, 2)], 0.0, [group])


def test_small_binary_clusters_agree_with_quadrature():
    model = small_clusters()
    found, counts = fit(model), model.family.y.reshape(25, 3).sum(axis=1)
    b, tau, z = np.linspace(-5, 5, 161), np.linspace(0, 10, 201), np.linspace(-7, 7, 141)
    p = special.expit(b[:, None, None] + tau[:, None] * z)
    each = [integrate.trapezoid(p**k * (1 - p) ** (3 - k) * stats.norm.pdf(z), z) for k in range(4)]
    joint = np.prod([each[int(k)] for k in counts], axis=0)
    joint *= stats.norm(0, 2).pdf(b)[:, None] * stats.halfnorm(0, 2).pdf(tau)
    marginal = integrate.trapezoid(joint, b, axis=0)
    below = integrate.cumulative_trapezoid(marginal, tau, initial=0)
    assert abs(found.log_evidence.value - np.log(below[-1])) <= found.log_evidence.error < 0.1
    draws, shares = found.posterior["tau"], [0.025, 0.5, 0.975]
    expected = np.interp(shares, below / below[-1], tau)
    assert np.quantile(draws, shares) == pytest.approx(expected, abs=0.12 * draws.std())


def test_threads_leave_the_draws_of_a_seed_as_they_are(monkeypatch):
    monkeypatch.setattr(hmc, "MIN_THREADED_COST", 0)
    monkeypatch.setattr(hmc, "shortfall", lambda _: 0)
    serial = fit(small_clusters())
    monkeypatch.setattr("runner.numerics.parallel.MIN_THREADED_COST", 0)
    assert np.array_equal(fit(small_clusters()).posterior["u"], serial.posterior["u"])


class TwoModes:
    """Two narrow modes, which no trajectory crosses between."""

    start, dense, cost = np.zeros(1), 1, 1

    def log_density(self, x):
        return -0.5 * ((np.abs(x[0]) - 1) / 0.02) ** 2

    def gradient(self, x):
        return (np.sign(x) - x) / 0.02**2

    def recentred(self, x):
        return self, x

    def values(self, x):
        return {"x": x.T}

    def names(self, array):
        return [array]


@np.errstate(all="ignore")
def test_chains_that_disagree_are_not_vouched_for(monkeypatch):
    monkeypatch.setattr(hmc, "_MAX_DRAWS", 10_000)
    monkeypatch.setattr(hmc, "_MAX_STEPS", 4)
    with pytest.raises(Unresolved, match=r"(converged for|extreme values of) `x`"):
        hmc.sample(TwoModes(), np.zeros(1), np.eye(1), None, True, np.random.default_rng(0))


@pytest.mark.parametrize(("correlation", "offset"), [(0, 0), (0.7, 0), (-0.3, 0), (0.5, 0.4)])
def test_the_diagnostics_agree_with_arviz(correlation, offset):
    rng = np.random.default_rng(6)
    x = signal.lfilter([1], [1, -correlation], rng.standard_t(4, (16, 401)))
    x = np.round(x + offset * rng.normal(size=(16, 1)), 1)
    r_hat = array_stats.rhat(x, chain_axis=0, draw_axis=1)
    assert diagnostics.r_hat(x[..., None])[0] == pytest.approx(r_hat, rel=1e-4)
    bulk = array_stats.ess(x, chain_axis=0, draw_axis=1, method="bulk")
    assert diagnostics.effective_size(x[..., None])[0] == pytest.approx(bulk, rel=0.03)


def test_a_transport_is_invertible_and_has_the_jacobian_that_it_states():
    rng = np.random.default_rng(7)
    draws = np.log(rng.gamma(2, size=(30, 2000))) + 2 * rng.normal(size=2000)
    transport = Transport.fitted(draws, np.eye(3), 2000)
    assert transport.directions is not None
    x, steps = rng.normal(size=(30, 1)), 1e-6 * np.eye(30)
    position, bend = transport.forward(x)
    assert transport.inverse(position) == pytest.approx(x)
    slopes = (transport.forward(x + steps)[0] - transport.forward(x - steps)[0]) / 2e-6
    assert transport.log_jacobian(bend)[0] == pytest.approx(np.linalg.slogdet(slopes)[1], abs=1e-6)


@pytest.mark.parametrize("name", ["normal", "poisson"])
def test_a_model_with_no_parameter_has_its_likelihood_for_its_evidence(name):
    y, offset = np.array([1.0, 0.0, 3.0]), np.array([0.1, -0.4, 0.9])
    family = FAMILIES[name](y, se=np.full(3, 0.8) if name == "normal" else None)
    found = fit(GLMM(family, np.empty((3, 0)), [], offset))
    expected = log_likelihood(name, y, offset, [0.8]).sum()
    assert found.log_evidence.value == pytest.approx(expected)


def test_a_variance_component_near_zero_needs_no_markov_chain():
    """With two rows a level, `tau` and `sigma` lie on a curve. The reference is a fine grid."""
    rng, levels = np.random.default_rng(2), 1000
    y = rng.normal(size=(levels, 2)) + 0.2 * rng.normal(size=(levels, 1))
    found = analyse(
        "regression",
        formula="y ~ 1 + (1 | g)",
        prior={"intercept": "flat", "tau": "halfnormal(1)", "sigma": "halfnormal(2)"},
        data={"y": y.ravel().tolist(), "g": [f"g{at // 2}" for at in range(y.size)]},
    )
    tau, sigma = (np.arange(600)[:, None] + 0.5) / 1000, np.linspace(0.8, 1.2, 400)
    total = sigma**2 + 2 * tau**2
    logs = -levels * np.log(sigma) - 2 * y.var(axis=1).sum() / sigma**2 / 2
    logs = logs - (levels - 1) / 2 * np.log(total) - levels * y.mean(axis=1).var() / total
    shares = special.softmax(logs - tau**2 / 2 - sigma**2 / 8).sum(axis=1)
    mean = shares @ tau[:, 0]
    sd = (shares @ (tau[:, 0] - mean) ** 2) ** 0.5
    ends = np.interp([0.025, 0.975], shares.cumsum(), tau[:, 0] + 0.0005)
    assert found["method"] == "importance"
    assert found["parameters"]["tau[g]"]["mean"] == pytest.approx(mean, abs=0.05 * sd)
    assert found["parameters"]["tau[g]"]["eti"] == pytest.approx(ends, abs=0.12 * sd)
