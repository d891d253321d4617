"""What the words of a `model` mean, and what is said when they are wrong. All data are invented."""

import math

import numpy as np
import pytest
from scipy import special, stats

from runner.analysis.session import Session
from runner.spec import read_study
from tests.models.references import by_brute_force, holds, summary
from tests.studies import analyse, analyses, refused

X = np.array([0.5, 1.0, 1.0, 2.0, 3.5])
K = np.array([0, 2, 2, 1, 5])
Y = np.array([0.4, 1.3, 1.3, 0.9, 2.6])
A, B = 0.7, 1.9
DATA = {"x": X.tolist(), "k": K.tolist(), "y": Y.tolist(), "late": [0, 0, 0, 1, 1], "n": 6}
LATE = np.array(DATA["late"]) == 1
LINE = {"a": "normal(0, 2)", "b": "normal(0, 2)"}


def built(likelihood):
    settings = {"parameters": {"a": "uniform(0, 1)", "b": "gamma(2, 1)"}, "data": DATA}
    study = read_study({"analyses": {"m": {"kind": "model", "likelihood": likelihood, **settings}}})
    return Session(study).model("m", None)


@pytest.mark.parametrize(
    ("line", "rows"),
    [
        ("y ~ normal(a - (1 - b) * x / 2, b)", stats.norm.logpdf(Y, A - (1 - B) * X / 2, B)),
        ("y ~ normal(a * x, b * x)", stats.norm.logpdf(Y, A * X, B * X)),
        ("y ~ lognormal(a + b * log(x), b)", stats.lognorm.logpdf(Y, B, 0, np.exp(A) * X**B)),
        ("y ~ student_t(b, a, x)", stats.t.logpdf(Y, B, A, X)),
        ("y ~ cauchy(a, b)", stats.cauchy.logpdf(Y, A, B)),
        ("y ~ gamma(b, a * x)", stats.gamma.logpdf(Y, B, 0, 1 / (A * X))),
        ("y ~ weibull(b, a)", stats.weibull_min.logpdf(Y, B, 0, A)),
        ("y ~ exponential(b)", stats.expon.logpdf(Y, 0, 1 / B)),
        ("k ~ poisson(b * x)", stats.poisson.logpmf(K, B * X)),
        ("k ~ binomial(n, a)", stats.binom.logpmf(K, 6, A)),
        (
            "k ~ binomial(n, logistic(a - b * x))",
            stats.binom.logpmf(K, 6, special.expit(A - B * X)),
        ),
        ("k ~ binomial(n, phi(a - b * x))", stats.binom.logpmf(K, 6, special.ndtr(A - B * X))),
        ("late ~ bernoulli(phi(a * x))", stats.bernoulli.logpmf(LATE, special.ndtr(A * X))),
        ("k ~ beta_binomial(n, a, b)", stats.betabinom.logpmf(K, 6, A, B)),
        ("k ~ negative_binomial(x, b)", stats.nbinom.logpmf(K, B, B / (B + X))),
        ("k ~ negative_binomial(x, 1e13 * b)", stats.poisson.logpmf(K, X)),
        ("n ~ poisson(b)", stats.poisson.logpmf(6, B)),
        ("n ~ poisson(b * x)", stats.poisson.logpmf(6, B * X)),
        ("y ~ truncate(normal(a, b), high=3)", stats.truncnorm.logpdf(Y, -np.inf, 2.3 / B, A, B)),
        (
            "k ~ truncate(poisson(b), high=5)",
            np.log(stats.poisson.pmf(K, B) / stats.poisson.cdf(5, B)),
        ),
        (
            "k ~ a * point(0) + (1 - a) * poisson(b)",
            np.log(A * (K == 0) + 0.3 * stats.poisson.pmf(K, B)),
        ),
        (
            "k ~ a * point(0) + (1 - a) * normal(0, b)",
            np.log(np.where(K, 0.3 * stats.norm.pdf(K, 0, B), A)),
        ),
        ("y ~ censored(exponential(b), right=late)", np.where(LATE, 0, math.log(B)) - B * Y),
        (
            "y ~ censored(normal(a, b), left=y < 1)",
            np.where(Y < 1, stats.norm.logcdf(Y, A, B), stats.norm.logpdf(Y, A, B)),
        ),
        ("y ~ normal(0, 1 - b)", -np.inf),
        ("k ~ binomial(n, a * b)", -np.inf),
        ("k ~ poisson(1 - b)", -np.inf),
        ("y ~ b * normal(0, 1) + (1 - b) * normal(1, 1)", -np.inf),
    ],
)
def test_a_line_agrees_with_scipy(line, rows):
    model = built(line)
    for size in (1, 50):
        found = model.log_likelihood({"a": np.full(size, A), "b": B})
        assert found == pytest.approx(np.full(size, np.sum(rows)), rel=1e-11)


def evidence(design):
    return stats.multivariate_normal(cov=4 * design @ design.T + np.eye(5)).logpdf(Y)


def test_point_hypotheses_pin_or_tie_parameters():
    ones = np.ones(5)
    whole = evidence(np.stack([ones, X], axis=1))
    wanted = {
        "log_bf(b != 0)": whole - evidence(ones[:, None]),
        "log_bf(a == b)": evidence((1 + X)[:, None]) - whole,
        "log_bf(a == 0 and b == 1)": stats.norm.logpdf(Y, X).sum() - whole,
    }
    ask = {f"q{index}": question for index, question in enumerate(wanted)}
    found = analyse(
        "model", parameters=LINE, likelihood="y ~ normal(a + b * x, 1)", data=DATA, ask=ask
    )
    assert [each["value"] for each in found["answers"].values()] == pytest.approx(
        list(wanted.values()), abs=1e-6
    )


def test_models_of_the_same_observations_are_compared():
    def line(mean):
        return {
            "kind": "model",
            "parameters": LINE,
            "likelihood": f"y ~ normal({mean}, 1)",
            "data": DATA,
        }

    compared = {"level": {"model": "level"}, "sloped": {"model": "sloped"}}
    found = analyses(
        level=line("a"),
        sloped=line("b * x"),
        both={"kind": "hypotheses", "hypotheses": compared, "ask": {"q": "log_bf(sloped, level)"}},
    )
    wanted = evidence(X[:, None]) - evidence(np.ones((5, 1)))
    assert found["both"]["answers"]["q"]["value"] == pytest.approx(wanted, abs=1e-6)


def test_a_file_with_text_a_constant_and_a_history(tmp_path):
    (tmp_path / "rows.csv").write_text(
        "day,the arm,won\n2,B,yes\n1,A,no\n1,B,Yes\n2,A,yes\n2,B,NA\n10,B,no\n"
    )
    (tmp_path / "s.yaml").write_text(
        "analyses:\n  m:\n    kind: model\n"
        "    parameters:\n      a: beta(weight, 1)\n      b: beta(1, 1)\n"
        """    likelihood: won ~ bernoulli(where(column("the arm") == "B", b, a))\n"""
        "    data: {file: rows.csv, missing: drop, over: day, weight: 3}\n"
    )
    found = Session(read_study(tmp_path / "s.yaml")).compute("m")["fields"]
    holds(found, {"a": summary(stats.beta(4, 2)), "b": summary(stats.beta(3, 2))})
    means = [step["parameters"]["b"]["mean"] for step in found["history"]]
    assert means == pytest.approx([2 / 3, 3 / 4, 3 / 5], abs=1e-6)


def test_without_data_it_describes_the_prior():
    found = analyse("model", parameters={"a": "normal(1, 2)"}, derived={"e": "exp(a / 4)"})
    assert found["parameters"]["e"]["mean"] == pytest.approx(math.exp(0.25 + 0.125))


def test_rejection_matches_every_row():
    found = analyse(
        "model",
        parameters={"q": "beta(1, 1)", "r": "gamma(2, 1)"},
        likelihood="k ~ (1 - q) * point(0) + q * poisson(r)",
        data={"k": [0, 2, 1]},
        method="rejection",
        draws=2000,
    )

    def log_joint(q, r):
        seen = q**2 * stats.poisson.pmf(2, r) * stats.poisson.pmf(1, r)
        return np.log((1 - q + q * np.exp(-r)) * seen) + stats.gamma.logpdf(r, 2)

    wanted = by_brute_force(log_joint, q=[0, 1], r=[0, 20])
    assert abs(found["log_evidence"] - wanted["log_evidence"]) < found["log_evidence_error"] < 0.1
    q = found["parameters"]["q"]
    assert abs(q["mean"] - wanted["q"]["mean"]) < min(q["error"], 0.02)


def test_figures_have_contours_that_hold_their_mass_and_a_band():
    found = analyse("model", parameters=LINE, likelihood="y ~ normal(a + b * x, 1)", data=DATA)
    design = np.stack([np.ones(5), X], axis=1)
    precision = design.T @ design + np.eye(2) / 4
    centre = np.linalg.solve(precision, design.T @ Y)
    for contour in found["pairs"]["curves"][0]["contours"]:
        (path,) = contour["paths"]
        offsets = np.array([path["x"], path["y"]]).T - centre
        radii = np.sqrt(np.sum(offsets @ precision * offsets, axis=1))
        assert radii == pytest.approx(stats.chi(2).ppf(contour["mass"]), rel=0.06)
    (curve,) = found["fitted"]["curves"]
    at = np.array([1, curve["x"][-1]])
    band = stats.norm.interval(0.95, at @ centre, math.sqrt(at @ np.linalg.solve(precision, at)))
    assert (curve["low"][-1], curve["high"][-1]) == pytest.approx(band, abs=0.05)
    assert curve["points"]["y"] == pytest.approx(Y)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"likelihood": "y ~ normal(a + b * xx, 1)"}, "Did you mean `x`?"),
        ({"likelihood": "y ~ normall(a, 1)"}, "Did you mean `normal`?"),
        ({"likelihood": "y ~ normal(a)"}, "lacks `sd`"),
        ({"likelihood": "normal(a, 1)"}, "~"),
        ({"likelihood": "a ~ normal(y, 1)"}, "not a data name"),
        ({"likelihood": "log(y) ~ normal(a, 1)"}, "lognormal"),
        ({"likelihood": "y ~ poisson(exp(a))"}, "0.4 in row 1"),
        ({"likelihood": "k ~ binomial(3, logistic(a))"}, "5 in row 5"),
        ({"likelihood": "k ~ lognormal(a, 1)"}, "point(0)"),
        ({"likelihood": "y ~ normal(a * log(k), 1)"}, "`log(k)` is not a finite number in row 1"),
        ({"likelihood": "y ~ a * normal(0, 1) + b * normal(1, 1)"}, "do not sum to 1"),
        ({"likelihood": "k ~ binomial(a, 0.5)"}, "whole number"),
        ({"likelihood": "y ~ censored(normal(a, 1))"}, "right=NAME"),
        ({"likelihood": "y ~ censored(normal(a, 1), right=y > a)"}, "can't depend on a parameter"),
        ({"data": {"y": [1, 2], "x": [1, 2, 3]}}, "differ in length"),
        ({"data": {"y": [1, None], "x": 1}}, "missing: drop"),
        ({"data": {"y": 1, "x": 1, "a": 2}}, "in both"),
        ({"data": {"y": 1, "x": 1, "by": [1]}}, "reserved"),
        ({"parameters": {"a": "normal(b, 1)", "b": "flat"}}, "not declared above it"),
        ({"parameters": {"a": "jeffreys", "b": "flat"}}, "Write the prior out"),
        ({"parameters": {f"p{k}": "flat" for k in range(501)}}, "limit of 500"),
        ({"derived": {"c": "d", "d": "c"}}, "circular"),
        ({"derived": {f"d{k}": f"d{k + 1}" for k in range(3000)}}, "50 levels"),
        ({"derived": {"d0": "a"} | {f"d{k + 1}": f"d{k} + 1" for k in range(3000)}}, "in a row"),
        ({"derived": {"c": "jeffreys"}}, "is a prior, where a number belongs"),
        ({"derived": {"c": "a + 1 / 0"}}, "is infinite"),
        ({"likelihood": "k ~ poisson(exp(a))", "data": {"k": 2e15}}, "limit of 1e15"),
        ({"parameters": dict.fromkeys("ab", "flat"), "ask": {"q": "bf(a != 0)"}}, "improper"),
        ({"parameters": dict.fromkeys("abcd", "flat"), "method": "quadrature"}, "up to 3"),
        (
            {
                "likelihood": "n ~ normal(a + 0 * x, exp(b))",
                "parameters": dict.fromkeys("ab", "flat"),
            },
            "improper",
        ),
    ],
)
def test_a_fault_is_named_with_its_mend(change, words):
    settings = {"parameters": LINE, "likelihood": "y ~ normal(a + b * x, 1)", "data": DATA}
    assert words in refused("model", **settings | change)


@pytest.mark.parametrize("method", ["quadrature", "importance"])
def test_the_methods_serve_other_kinds(method):
    counts = analyse("categories", data={"counts": {"a": 5, "b": 0, "c": 12}}, method=method)
    holds(counts, {"p[b]": summary(stats.beta(1, 19)), "p[c]": summary(stats.beta(13, 7))}, method)
    groups = {"A": {"value": Y.tolist() * 2}, "B": {"value": X.tolist() * 2}}
    means = analyse("mean", data={"groups": groups}, method=method)
    holds(means, {"mu[A]": summary(stats.t(9, Y.mean(), stats.sem([*Y, *Y])))}, method)


@pytest.mark.parametrize(
    "likelihood",
    [
        "k ~ binomial(10, logistic(slope * (x - middle)))",
        "k ~ binomial(10, phi(slope * (x - middle)))",
        "k ~ poisson(exp(slope * (x - middle)))",
    ],
)
def test_a_steep_link_leaves_a_light_tailed_slope_its_moments(likelihood):
    found = analyse(
        "model",
        parameters={"middle": "normal(0, 1)", "slope": "lognormal(0, 1)"},
        likelihood=likelihood,
        data={"x": [-2, -1, 0, 1, 2], "k": [1, 2, 6, 7, 9]},
    )["parameters"]["slope"]
    assert found["eti"][0] < found["mean"] < found["eti"][1]
    assert found["sd"] < found["eti"][1]
