"""Parameters with an index: their gradients, their fits and their refusals."""

import math

import numpy as np
import pytest
from scipy import integrate, special, stats

from runner.analysis import Session
from runner.core.parameter import Element
from runner.inference import fit, read_requests
from runner.posteriors.sampling import even_draws
from runner.spec import read_study
from tests.calibration import DRAWS, RUNS, Simulation, assert_calibrated
from tests.studies import analyse, refused

ROWS = {
    "g": list("aabbcc"),
    "h": list("bccaab"),
    "x": [0, 0.5, 1, 1.5, 2, 3],
    "y": [0.3, 0.9, 0.4, 0.7, 0.2, 0.6],
    "k": [0, 1, 3, 0, 2, 1],
}
GROUPS = {"m": "normal(0, 1)", "s": "halfnormal(1)", "u[g]": "normal(m, s)"}


def built(**settings):
    study = read_study({"analyses": {"a": {"kind": "model", **settings}}})
    return Session(study).model("a", None), read_requests(study.analyses["a"].settings, "")[0]


@pytest.mark.parametrize(
    ("prior", "likelihood"),
    [
        ("normal(m, s)", "y ~ normal(sin(u[g]) * cos(x * m) - tanh(u[h]) / pi(), s)"),
        ("lognormal(m, s)", "y ~ student_t(1 + s, expm1(-u[g]) + atanh(x / (4 + s)), log1p(u[h]))"),
        ("gamma(1 + s, exp(m))", "k ~ negative_binomial(u[g] * (1 + x^s), s)"),
        ("beta(mean=logistic(m), n=2 + s)", "k ~ binomial(4, max(u[g], phi(m)))"),
        ("student_t(4, m, s)", "k ~ binomial(4, logistic(u[g] - u[h] + u[a]))"),
        ("cauchy(m, s)", "k ~ binomial(4, phi(where(x > 0, m * log(x), abs(u[g]))))"),
        ("uniform(m - 1, m + s)", "k ~ phi(m) * point(0) + (1 - phi(m)) * poisson(exp(u[g]))"),
        ("truncate(normal(m, s), low=0)", "y ~ censored(weibull(u[g], s), right=k > 1)"),
        ("exponential(s)", "y ~ truncate(normal(m, sqrt(u[g])), low=0, high=1)"),
        ("0.5 * normal(m, s) + 0.5 * normal(0, 1)", "y ~ beta(exp(u[g]), s)"),
        ("halfcauchy(s)", "y ~ gamma(s, u[g] + 1 / (1 + (s / x)^2))"),
    ],
)
def test_the_gradient_is_that_of_the_density(prior, likelihood):
    parameters = GROUPS | {"u[g]": prior}
    assert_gradient(built(parameters=parameters, likelihood=likelihood, data=ROWS)[0])


@np.errstate(all="ignore")
def assert_gradient(model):
    size = model.target().start.size
    before = np.random.default_rng(0).normal(0, 0.4, (size, 8))
    target, x = model.target().recentred(before)
    assert target.values(x)["u"] == pytest.approx(model.target().values(before)["u"])
    steps = 1e-6 * np.eye(size)[:, :, None]
    slopes = [(target.log_density(x + h) - target.log_density(x - h)) / 2e-6 for h in steps]
    assert target.gradient(x) == pytest.approx(np.array(slopes), rel=1e-4, abs=1e-5)


def test_the_gradient_of_a_sum_over_discrete_parameters():
    discrete = {"n": "integers(1, 3)", "z[g]": "binomial(n, phi(m))", "v[g]": "normal(u[g], s)"}
    likelihood = ["k ~ binomial(z[g] + 1, logistic(u[h]))", "y ~ normal(n * v[g] * x, s)"]
    assert_gradient(built(parameters=GROUPS | discrete, likelihood=likelihood, data=ROWS)[0])


@np.errstate(all="ignore")
def test_a_nested_normal_model_is_standardised_exactly():
    """With known sds the posterior is normal, however the slopes and intercepts are correlated."""
    model, _ = built(
        parameters={
            "m": "normal(0, 9)",
            "top[school]": "normal(m, 2)",
            "u[g]": "normal(top[school], 3)",
        }
        | {"a[h]": "normal(m, 5)", "b[h]": "normal(0, 4)"},
        likelihood=["y ~ normal(u[g], 0.1)", "k ~ normal(a[h] + b[h] * (x + 20), 0.1)"],
        data=ROWS | {"school": list("ppppqq")},
    )
    target, x = model.target(), np.random.default_rng(0).standard_normal((12, 8))
    for _ in range(30):
        target, x = target.recentred(x)
    curvature = target.gradient(np.zeros((12, 1))) - target.gradient(np.eye(12))
    # The two schools and the six coefficients are independent standard normals, given `m`.
    own = [1, 2, *range(6, 12)]
    assert curvature[np.ix_(own, own)] == pytest.approx(np.eye(8), abs=0.1)


@pytest.mark.parametrize("method", ["auto", "hmc"])
def test_discrete_parameters_are_summed_over(method):
    y, g = np.array([0.2, 0.9, 2.5, 1.4, 3.9, 4.4]), np.repeat(np.arange(3), 2)
    found = analyse(
        "model",
        parameters={"m": "normal(0, 1)", "n": "integers(1, 3)", "z[g]": "bernoulli(0.3)"},
        likelihood="y ~ normal(m + n * z[g], 1)",
        data={"g": list("aabbcc"), "y": y.tolist()},
        ask={"second": "P(z[b] == 1)", "most": "P(n == 3)"},
        method=method,
    )
    states = np.array([(n, *z) for n in (1, 2, 3) for z in np.ndindex(2, 2, 2)])
    gaps = y - states[:, :1] * states[:, 1:][:, g]
    masses = stats.multivariate_normal(cov=np.eye(6) + 1).pdf(gaps) / 3
    masses *= stats.bernoulli.pmf(states[:, 1:], 0.3).prod(axis=1)
    shares = masses / masses.sum()
    assert found["log_evidence"] == pytest.approx(math.log(masses.sum()), abs=0.03)
    assert found["parameters"]["m"]["mean"] == pytest.approx(shares @ gaps.sum(1) / 7, abs=0.03)
    assert found["parameters"]["z[a]"]["mean"] == pytest.approx(shares @ states[:, 1], abs=0.02)
    assert found["answers"]["second"]["value"] == pytest.approx(shares @ states[:, 2], abs=0.02)
    assert found["answers"]["most"]["value"] == pytest.approx(shares[-8:].sum(), abs=0.02)


def test_a_value_that_is_never_drawn_is_not_called_impossible():
    found = analyse(
        "model",
        parameters={"z[g]": "bernoulli(0.5)"},
        likelihood="y ~ normal(6 * z[g], 1)",
        data={"g": ["a", "b"], "y": [0, 3]},
    )
    rare = found["parameters"]["z[a]"]
    assert rare["mean"] == 0 < math.sqrt(special.expit(-18)) < rare["error"] < 0.05


def test_a_point_null_may_leave_only_discrete_parameters():
    k = np.array([5, 9, 8])
    found = analyse(
        "model",
        parameters={"p": "beta(1, 1)", "z[g]": "bernoulli(0.3)"},
        likelihood="k ~ binomial(10, where(z[g], 0.5, p))",
        data={"g": list("abc"), "k": k.tolist()},
        ask={"support": "log_bf(p == 0.8)"},
    )

    def likelihood(p):
        return np.prod(0.3 * stats.binom.pmf(k, 10, 0.5) + 0.7 * stats.binom.pmf(k, 10, p))

    support = math.log(likelihood(0.8) / integrate.quad(likelihood, 0, 1)[0])
    assert found["answers"]["support"]["value"] == pytest.approx(support, abs=0.02)


def test_a_linear_model_has_its_closed_form():
    found = analyse(
        "model",
        parameters={"m": "normal(0, 2)", "u[g]": "normal(m, 1)"},
        derived={"gap": "u[a] - u[b]"},
        likelihood="y ~ normal(u[g] - x * u[h], 0.5)",
        data=ROWS,
        ask={"ahead": "P(u[a] > u[b])", "prior_odds": "bf(u[a] > u[b])", "any": "log_bf(m != 0)"},
    )
    g, h = (np.array(ROWS[key])[:, None] == list("abc") for key in "gh")
    design, prior = g - np.array(ROWS["x"])[:, None] * h, np.eye(3) + 4
    covariance = np.linalg.inv(np.linalg.inv(prior) + design.T @ design / 0.25)
    mean, gap = covariance @ design.T @ ROWS["y"] / 0.25, np.array([1, -1, 0])
    for at, label in enumerate("abc"):
        own, sd = found["parameters"][f"u[{label}]"], covariance[at, at] ** 0.5
        assert (own["mean"], own["sd"]) == pytest.approx((mean[at], sd), abs=0.05 * sd)
    whole, held = (
        stats.multivariate_normal(cov=design @ each @ design.T + np.eye(6) / 4).logpdf(ROWS["y"])
        for each in (prior, np.eye(3))
    )
    ahead = special.ndtr(gap @ mean / math.sqrt(gap @ covariance @ gap))
    answers = {name: each["value"] for name, each in found["answers"].items()}
    assert found["log_evidence"] == pytest.approx(whole, abs=0.05)
    assert found["parameters"]["gap"]["mean"] == pytest.approx(gap @ mean, abs=0.02)
    assert answers["ahead"] == pytest.approx(ahead, abs=0.02)
    assert answers["prior_odds"] == pytest.approx(ahead / (1 - ahead), rel=0.1)
    assert answers["any"] == pytest.approx(whole - held, abs=0.1)


def test_more_than_twenty_scalars_are_sampled():
    names = [f"b{k}" for k in range(22)]
    found = analyse(
        "model",
        parameters=dict.fromkeys(names, "normal(0, 1)"),
        likelihood=f"y ~ normal({' + '.join(names)}, 1)",
        data={"y": 10},
    )
    assert found["parameters"]["b7"]["mean"] == pytest.approx(10 / 23, abs=0.05)
    assert found["log_evidence"] == pytest.approx(stats.norm.logpdf(10, 0, 23**0.5), abs=0.1)


def test_a_hierarchy_is_calibrated():
    """Each label of `run` is a hierarchy of its own, so one fit serves for all the data sets."""
    rng = np.random.default_rng(7)
    mu, tau = rng.normal(1, 1, RUNS), rng.lognormal(-1, 0.3, RUNS)
    theta = rng.normal(mu, tau, (3, RUNS)).T
    k = rng.poisson(np.exp(theta))
    model, request = built(
        parameters={
            "mu[run]": "normal(1, 1)",
            "tau[run]": "lognormal(-1, 0.3)",
            "theta[unit]": "normal(mu[run], tau[run])",
        },
        likelihood="k ~ poisson(exp(theta[unit]))",
        data={
            "run": [at // 3 for at in range(k.size)],
            "unit": list(range(k.size)),
            "k": k.ravel().tolist(),
        },
    )
    posterior, replicated = fit(model, request).posterior, []
    for run in range(RUNS):
        names = {each: Element(each, str(run)) for each in ("mu", "tau")}
        names |= {at: Element("theta", str(3 * run + at)) for at in range(3)}
        draws = even_draws(posterior.joint([*names.values()]), [*names.values()], DRAWS)
        simulation = Simulation(
            {},
            {"mu": mu[run], "tau": tau[run], **dict(enumerate(theta[run]))},
            lambda v, k=k[run]: sum(k[at] * v[at] - np.exp(v[at]) for at in range(3)),
        )
        replicated.append((simulation, {key: draws[name] for key, name in names.items()}))
    assert_calibrated(replicated)


@pytest.mark.parametrize(
    ("parameters", "mean", "named"),
    [
        ({"m": "normal(0, 1)", "u[g]": "normal(0, 1)"}, "m * u[g]", "`m`, `u`"),
        ({"m": "normal(0, 0.1)", "u[g]": "normal(0.5, 2)"}, "m + u[g]^2", "`u`"),
    ],
)
def test_separate_peaks_are_never_reported_as_one(parameters, mean, named):
    data = {"g": list("abc") * 8, "y": [3, 4, 5] * 8}
    said = refused("model", parameters=parameters, likelihood=f"y ~ normal({mean}, 1)", data=data)
    assert "separate modes" in said
    assert named in said


@pytest.mark.parametrize(
    ("changed", "words"),
    [
        ({"parameters": {"u[gg]": "normal(0, 1)"}}, "no column `gg`"),
        ({"data": ROWS | {"h": list("bccaaz")}}, "label `z`"),
        ({"likelihood": "y ~ normal(u, 1)"}, "Write `u[g]`"),
        ({"likelihood": "y ~ normal(m[g], 1)"}, "without an index"),
        ({"likelihood": "y ~ normal(u[z], 1)"}, "neither a column nor a label"),
        ({"likelihood": "u[g] ~ normal(0, 1)"}, "not a data name"),
        ({"parameters": GROUPS | {"u": "normal(0, 1)"}}, "declared twice"),
        ({"parameters": GROUPS | {"v": "normal(u[g], 1)"}}, "`v` has no index"),
        ({"parameters": GROUPS | {"u[g]": "normal(x, 1)"}}, "one value for each `g`"),
        ({"parameters": GROUPS | {"u[g]": "poisson(s)"}}, "Bound it"),
        ({"parameters": GROUPS | {"u[g]": "0.5 * point(0) + 0.5 * point(1.5)"}}, "whole number"),
        ({"parameters": GROUPS | {"u[g]": "bernoulli(0.5)"}}, "for different labels"),
        ({"parameters": {"n": "integers(1, 3)", "u[g]": "normal(n, 1)"}}, "discrete `n`"),
        ({"parameters": {"u[g]": "0.5 * normal(0, 1e-4) + 0.5 * normal(0, 1)"}}, "narrow part"),
        ({"parameters": {"u[g]": "flat"}}, "improper"),
        ({"method": "quadrature"}, "can't be fitted by `quadrature`"),
    ],
)
def test_refusals(changed, words):
    settings = {"parameters": GROUPS, "likelihood": "y ~ normal(u[g] - u[h], 1)", "data": ROWS}
    assert words in refused("model", **settings | changed)


def test_a_model_that_indexes_its_rows_by_hand_is_told_what_to_write():
    parameters = {"mu": "normal(0, 10)", "theta[j]": "normal(mu, 5)"}
    data = {"y": [12, 4, -3], "sigma": [9, 10, 16]}
    said = refused(
        "model", parameters=parameters, likelihood="y[j] ~ normal(theta[j], sigma[j])", data=data
    )
    assert "add a list `j` to `data`" in said
    assert "Write `y`:" in said
    assert "Write `sigma`:" in said
    mended = {"likelihood": "y ~ normal(theta[j], sigma)", "data": data | {"j": ["a", "b", "c"]}}
    assert "mu" in analyse("model", parameters=parameters, **mended)["parameters"]


def test_many_elements_far_from_zero_keep_their_spread(monkeypatch):
    monkeypatch.setattr("runner.kinds.model.target._MAX_DOUBLE", 2)
    data = {"y": [1.7e9 + 40, 1.7e9 - 13, 1.7e9 + 5], "g": ["a", "b", "c"]}
    parameters = {"m[g]": "normal(1.7e9, 1e4)"}
    found = analyse("model", parameters=parameters, likelihood="y ~ normal(m[g], 2)", data=data)
    first = found["parameters"]["m[a]"]
    assert (first["mean"] - 1.7e9, first["sd"]) == pytest.approx((40, 2), abs=0.1)
