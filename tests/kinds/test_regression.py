"""The kind `regression` as a spec uses it, against closed forms."""

from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

from runner.analysis.session import Session
from runner.core.errors import SpecError
from runner.kinds.regression import posterior
from runner.kinds.regression.prior_draws import draw_prior
from runner.language import parse
from runner.spec import read_study
from tests.studies import analyse, analyses

RNG = np.random.default_rng(5)
X = RNG.normal(10, 2, 24).round(2)
ARM = np.tile(["a", "b"], 12)
SITE = np.repeat(["p", "q", "r", "s"], 6)
Y = (1 + 0.4 * X + 0.8 * (ARM == "b") + RNG.normal(size=24)).round(2)
DATA = {"x": X.tolist(), "arm": ARM.tolist(), "site": SITE.tolist(), "y": Y.tolist()}
# With known standard errors and normal priors, everything is normal.
KNOWN = {
    "formula": "y ~ x + arm",
    "data": DATA | {"se": 1},
    "prior": {"intercept": "normal(5, 2)", "b": "normal(0, 1)", "b[x]": "normal(0.2, 0.5)"},
}
COLUMNS = np.column_stack([np.ones(24), X - X.mean(), (ARM == "b") - 0.5])
MEANS, SDS = np.array([5, 0.2, 0]), np.array([2, 0.5, 1])


def log_evidence(kept, y=Y):
    x = COLUMNS[:, kept]
    return stats.multivariate_normal(x @ MEANS[kept], np.eye(24) + x * SDS[kept] ** 2 @ x.T).logpdf(
        y
    )


def holds(found, expected, key="value"):
    return abs(found[key] - expected) <= found["error"] + 1e-8


def session(**settings):
    spec = {"kind": "regression", "formula": "y ~ x", "data": DATA} | settings
    return Session(read_study({"analyses": {"only": spec}}))


def model(**settings):
    return session(**settings).model("only", None)


def written(found):
    return {key: each.written for key, each in found.priors.block.items()}


def test_estimates_and_bayes_factors_match_the_normal_closed_form():
    ask = {
        "at": 'mean(expected(x=12, arm="b"))',
        "twelve": "6 * 2",
        "again": 'mean(expected(x=twelve, arm="b"))',
        "gap": "sd(linear(arm=b) - linear(arm=a))",
        "arm": 'log_bf(b["arm=b"] != 0)',
        "half": "log_bf(b[x] == 0.5)",
        "both": 'log_bf(b[x] == 0 and b["arm=b"] == 0)',
        "rises": "log_bf(b[x] > 0.4)",
        "high": "log_bf(expected(x=12) > 6)",
    }
    found = analyse("regression", ask=ask, **KNOWN)
    covariance = np.linalg.inv(COLUMNS.T @ COLUMNS + np.diag(SDS**-2))
    mean = covariance @ (COLUMNS.T @ Y + MEANS / SDS**2)
    answers, whole = found["answers"], log_evidence([0, 1, 2])

    def log_factor(weights, bound):
        after = stats.norm(weights @ mean, np.sqrt(weights @ covariance @ weights))
        before = stats.norm(weights @ MEANS, np.linalg.norm(weights * SDS))
        return special.logit(after.sf(bound)) - special.logit(before.sf(bound))

    assert holds(found["parameters"]["b[Intercept]"], mean @ [1, -X.mean(), -0.5], "mean")
    assert found["log_evidence"] == pytest.approx(whole, abs=1e-6)
    assert holds(answers["at"], mean @ [1, 12 - X.mean(), 0.5])
    assert answers["again"]["value"] == answers["at"]["value"]
    assert holds(answers["gap"], covariance[2, 2] ** 0.5)
    assert holds(answers["arm"], whole - log_evidence([0, 1]))
    assert holds(answers["half"], log_evidence([0, 2], Y - 0.5 * COLUMNS[:, 1]) - whole)
    assert holds(answers["both"], log_evidence([0]) - whole)
    assert holds(answers["rises"], log_factor(np.array([0, 1, 0]), 0.4))
    assert holds(answers["high"], log_factor(np.array([1, 12 - X.mean(), 0]), 6))


def test_a_group_and_an_intercept_can_be_weighed():
    prior = KNOWN["prior"] | {"tau": "halfnormal(1)"}
    grouped = KNOWN | {"formula": "y ~ x + arm + (1 | site)", "prior": prior}
    found = analyse("regression", ask={"q": "log_bf(tau[site] == 0)"}, **grouped)
    assert holds(found["answers"]["q"], log_evidence([0, 1, 2]) - found["log_evidence"])
    lone = KNOWN | {"formula": "y ~ 1", "prior": {"intercept": "normal(5, 2)"}}
    found = analyse("regression", ask={"q": "log_bf(b[Intercept] == 0)"}, **lone)
    assert holds(found["answers"]["q"], stats.norm.logpdf(Y).sum() - log_evidence([0]))


def weighed(full, null):
    hypotheses = {"with": {"model": "full"}, "without": {"model": "null_model"}}
    return analyses(
        full={"kind": "regression", **full},
        null_model={"kind": "regression", **null},
        choice={"kind": "hypotheses", "hypotheses": hypotheses},
    )["choice"]


def test_hypotheses_weigh_regressions_unless_a_default_decides():
    found = weighed(KNOWN, KNOWN | {"formula": "y ~ x"})
    share = special.expit(log_evidence([0, 1, 2]) - log_evidence([0, 1]))
    assert found["hypotheses"]["with"]["posterior"] == pytest.approx(share, abs=1e-6)
    with pytest.raises(SpecError, match=r"comparison.*would depend on the default prior"):
        weighed({"formula": "y ~ x + arm", "data": DATA}, {"formula": "y ~ x", "data": DATA})
    counts = {"formula": "y ~ 1", "data": {"y": [1, 4, 2]}}
    with pytest.raises(SpecError, match="both discrete"):
        weighed(counts | {"family": "poisson"}, counts)
    with pytest.raises(SpecError, match="different observations"):
        weighed(KNOWN, KNOWN | {"formula": "log(y) ~ x"})


def test_the_block_in_a_refusal_can_be_pasted_and_gives_the_same_priors(tmp_path):
    settings = {"formula": "y ~ I(x^2) * arm + (1 + x | site)", "ask": {"q": 'bf(b["arm=b"] != 0)'}}
    with pytest.raises(SpecError, match="kind: anova") as refusal:
        session(**settings).check("only")
    mend = refusal.value.problems[0].mend
    lines = [f"{key}: {value}" for key, value in (("formula", settings["formula"]), ("data", DATA))]
    lines += ["kind: regression", *mend[mend.index("prior:\n") :].split("\n")]
    (path := tmp_path / "s.yaml").write_text("\n    ".join(["analyses:\n  only:", *lines]))
    pasted, default = Session(read_study(Path(path))).model("only", None), model(**settings)
    assert written(pasted) == written(default)
    assert not pasted.priors.from_response
    assert [x.value.arguments for x in pasted.priors.b] == [
        x.value.arguments for x in default.priors.b
    ]


def test_defaults_follow_the_units_and_stay_weak_beside_a_power():
    formula = "y ~ x + I(x^2) + (1 + x | site)"
    own = model(formula=formula).priors
    other = model(formula=formula, data=DATA | {"x": (X * 10).tolist(), "y": (Y * 1000).tolist()})
    for one, another, factor in zip(
        (*own.b, *own.tau),
        (*other.priors.b, *other.priors.tau),
        (1e3, 1e2, 10, 1e3, 1e2),
        strict=True,
    ):
        assert np.multiply(one.value.arguments, factor) == pytest.approx(
            np.array(another.value.arguments)
        )
    years = np.arange(1990.0, 2014)
    curved = model(
        formula="y ~ x + I(x^2)", data={"x": years.tolist(), "y": ((years - 2002) ** 2).tolist()}
    )
    assert curved.priors.b[1].value.arguments[1] > 2 * 4004


def test_over_follows_the_rows_as_they_came():
    found = analyse("regression", **KNOWN | {"data": KNOWN["data"] | {"over": [1] * 8 + [2] * 16}})
    x = COLUMNS[:8]
    mean = np.linalg.solve(x.T @ x + np.diag(SDS**-2), x.T @ Y[:8] + MEANS / SDS**2)
    assert [step["at"] for step in found["history"]] == [1, 2]
    assert holds(found["history"][0]["parameters"]["b[x]"], mean[1], "mean")


def test_prior_draws_have_the_lkj_and_group_moments_and_the_contracts_names():
    prior = {"tau": "uniform(1, 2)", "rho": "lkj(1.5)"}
    own = model(formula="y ~ x + (1 + x + arm | site)", prior=prior)
    assert [name for name in own.names if name[0] in "tr"] == [
        *("tau[site]", "tau[x|site]", "tau[arm=b|site]"),
        *("rho[Intercept,x|site]", "rho[Intercept,arm=b|site]", "rho[x,arm=b|site]"),
    ]
    assert list(own.names)[-5:-3] == ["u[x|site=s]", "u[arm=b|site=p]"]
    draws = draw_prior(own, np.random.default_rng(1), 40_000)
    rho, u = draws.array("rho"), draws.array("u")
    # Each correlation is a beta(2, 2) stretched over (-1, 1).
    assert all(stats.kstest(x, stats.beta(2, 2, -1, 2).cdf).pvalue > 0.001 for x in rho.T)
    assert (u[:, 4] * u[:, 8] * rho[:, 2]).mean() == pytest.approx(1.5**2 / 5, abs=0.03)


def test_expected_averages_each_row_with_its_offset_and_its_group():
    counts = DATA | {"y": list(range(24))}
    own = model(formula="y ~ arm + offset(log(x)) + (1 | site)", family="poisson", data=counts)
    draws = draw_prior(own, np.random.default_rng(1), 32)
    b, u = draws.array("b"), draws.array("u")[:, np.arange(24) // 6]
    eta = (b[:, 0] + b[:, 1])[:, None] + np.log(X) + u
    assert draws.average("expected", {"arm": "b"}) == pytest.approx(np.exp(eta).mean(axis=1))
    assert draws.average("linear", {"arm": "b"}) == pytest.approx(eta.mean(axis=1))
    merged = np.exp(eta - np.log(X) + np.log(3)).mean(axis=1)
    assert draws.average("expected", {"arm": "b", "x": 3}) == pytest.approx(merged)


@pytest.mark.parametrize(("sd", "shortened"), [(0.01, True), (2, False)])
def test_the_shortcut_for_many_rows_is_taken_only_where_it_is_accurate(sd, shortened, monkeypatch):
    rng = np.random.default_rng(2)
    data = {k: rng.normal(size=1500).tolist() for k in "xz"} | {"y": [0, 1] * 750}
    prior = {"intercept": f"normal(-1, {sd})", "b": f"normal(1, {sd})"}
    own = model(formula="y ~ x * z", family="bernoulli", data=data, prior=prior)
    draws = draw_prior(own, rng, 2048)
    exact = special.expit(draws.eta()).mean(axis=0)
    monkeypatch.setattr(posterior, "_MAX_EXACT_VALUES", 0)
    monkeypatch.setattr(posterior, "_SAMPLE_ROWS", 300)
    miss = np.abs(draws.average("expected", {}) - exact).max() / exact.std()
    assert (1e-9 < miss < 0.01) if shortened else miss < 1e-9


def test_aliased_columns_get_a_note_under_stated_priors():
    own = model(formula="y ~ x + I(2 * x) + arm", prior={"b": "normal(0, 1)"})
    assert "`x`, `I(2 * x)` are aliased" in own.notes[0]


def test_a_question_names_columns_and_truths_as_a_formula_does():
    data = {"y": DATA["y"], "Air flow": DATA["x"], "ill": ["TRUE", "FALSE"] * 12}
    own = model(formula="y ~ `Air flow` + ill", data=data, levels={"ill": [True, False]})
    assert list(own.names)[1:3] == ["b[Air flow]", "b[ill=FALSE]"]
    setting = own.quantity(parse("expected(`Air flow`=2, ill=true)"))
    assert setting.values == {"Air flow": 2, "ill": "TRUE"}


def test_a_frequency_table_is_refused_until_its_counts_are_named(tmp_path):
    (tmp_path / "d.csv").write_text("arm,cured,Freq\na,no,7\na,yes,3\nb,no,2\nb,yes,9\n")
    spec = "analyses: {only: {kind: regression, formula: cured ~ arm, family: bernoulli, data: %s}}"
    (path := tmp_path / "s.yaml").write_text(spec % "{file: d.csv}")
    with pytest.raises(SpecError, match="count: Freq"):
        Session(read_study(path)).check("only")
    path.write_text(spec % "{file: d.csv, count: Freq}")
    own = Session(read_study(path)).model("only", None)
    arms = own.frame.columns["arm"].codes
    assert (np.bincount(arms).tolist(), np.bincount(arms, own.response.y).tolist()) == (
        [10, 11],
        [3, 9],
    )
    assert model(formula="count ~ x", data={"count": [1, 5, 2], "x": [1, 2, 4]}).frame.size == 3


def test_codes_that_stand_far_from_a_column_get_a_note():
    assert model().notes == ()
    (note,) = model(data=DATA | {"x": [999, 999, *X[2:].tolist()]}).notes
    assert "2 of the 24 values of `x`" in note
    assert "missing_values: [999]" in note


def test_small_groups_are_not_taken_for_a_misfit_but_too_little_scatter_is():
    rng, groups = np.random.default_rng(3), np.arange(600) // 3
    y = rng.normal(size=200)[groups] + rng.normal(size=600)
    found = analyse(
        "regression", formula="y ~ (1 | g)", data={"y": y.tolist(), "g": groups.tolist()}
    )
    assert found["checks"]["fit"]["ok"]
    even = {"y": rng.binomial(10, 0.8, 300).tolist()}
    found = analyse("regression", formula="y ~ 1", family="poisson", data=even)
    assert not found["checks"]["fit"]["ok"]
    assert any("prior: {intercept:" in line for line in found["checks"]["reproduce"]["code"])


def test_flat_is_kept_within_a_parameters_range():
    sigma = model(prior={"sigma": "flat"}).priors.auxiliary[0].value
    assert (sigma.low, sigma.proper) == (0, False)


WORDS = DATA | {"y": ["low", "high", "mid"] * 8}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"formula": "y ~ x + I(2 * x + 1)"}, "aliased"),
        ({"formula": "y ~ x + I(x * 0 + 0.1)"}, "There is no variation in"),
        ({"formula": "y ~ (x + I(2 * x) | site)"}, "aliased"),
        ({"data": WORDS}, "family: ordinal"),
        ({"data": DATA | {"x": [*X[1:].tolist(), "twelve"]}}, "twelve"),
        ({"formula": "y ~ (1 | x)"}, "one row"),
        ({"data": DATA | {"y": [0.1] * 24}}, "same value in every row"),
        ({"family": "poisson"}, "whole number"),
        ({"family": "beta"}, "below 1"),
        ({"family": "gamma", "formula": "I(y - 5) ~ x"}, "above 0"),
        ({"family": "binomial"}, "needs each row's `trials`"),
        (
            {"family": "binomial", "data": DATA | {"y": [4] * 24, "trials": 3}},
            "at most its `trials`",
        ),
        ({"family": "ordinal", "data": WORDS}, r"levels: \{y: \[high, low, mid\]\}"),
        (
            {"family": "ordinal", "data": WORDS, "levels": {"y": ["low", "mid", "hihg"]}},
            "`high` for `hihg`",
        ),
        ({"data": DATA | {"event": "x"}}, "family: weibull"),
        ({"data": DATA | {"by": "arm"}}, "has no `by`"),
        ({"levels": {"arms": ["a"]}}, "no such column"),
        ({"coding": {"x": "sum"}}, "not a factor"),
        ({"prior": {"b[xx]": "normal(0, 1)"}}, r"Did you mean `b\[x\]`"),
        ({"prior": {"b[Intercept]": "normal(0, 1)"}}, "Write `intercept`"),
        ({"prior": {"sigma": "normal(0, 1)"}}, "truncate"),
        ({"prior": {"b": "point(0)"}}, "only continuous"),
        ({"formula": "y ~ (x | site)", "prior": {"rho": "normal(0, 1)"}}, "lkj"),
        ({"ask": {"q": "expected(x=1)"}}, "a single value is needed"),
        ({"ask": {"q": "mean(expected(y=1))"}}, "not among the predictors"),
        ({"formula": "y ~ arm", "ask": {"q": 'mean(expected(arm="c"))'}}, "no level `c`"),
        ({"formula": "y ~ log(x)", "ask": {"q": "mean(expected(x=0))"}}, "not a finite number"),
        ({"ask": {"q": "bf(b[x] != 0)"}}, "scaled from the observed response"),
    ],
)
def test_a_wrong_spec_is_refused_before_any_fit(settings, message):
    with pytest.raises(SpecError, match=message):
        session(**settings).check("only")
