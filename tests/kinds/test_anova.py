import math

import numpy as np
import pytest
from scipy import linalg, special, stats

from tests.studies import analyse, refused

RNG = np.random.default_rng(0)
# Eight subjects in three conditions, less a few rows, so that nothing is balanced.
SUBJECT, A = np.indices((8, 3)).reshape(2, -1)[:, 2:-1]
X = RNG.normal(size=A.size)
Y = 50 + RNG.normal(size=8)[SUBJECT] + 0.8 * A + 0.5 * X + RNG.normal(size=A.size)
DATA = {"y": Y.tolist(), "s": SUBJECT.tolist(), "a": [f"a{i}" for i in A], "x": X.tolist()}
CONTRASTS = linalg.null_space(np.ones((1, 3)))[A]
INDICATORS = np.eye(8)[SUBJECT]


def zellner(*columns):
    x = np.column_stack(columns)
    return linalg.orth(x - x.mean(axis=0)) * math.sqrt(len(x))


def on_a_grid(y, terms, points=60):
    """Give the log evidence and the mean fitted values, from the covariance of all the rows."""
    logs = np.linspace(-7, 17, points)
    mesh = np.array(np.meshgrid(*[logs] * len(terms))).reshape(len(terms), -1 if terms else 1)
    total, covariance = np.zeros(mesh.shape[1]), np.eye(y.size)[None]
    for log_g, (columns, scale) in zip(mesh, terms, strict=True):
        covariance = covariance + np.exp(log_g)[:, None, None] * (columns @ columns.T)
        prior = stats.invgamma(0.5, scale=scale**2 / 2).logpdf(np.exp(log_g))
        total += prior + log_g + math.log(logs[1] - logs[0])
    # A flat prior on the grand mean leaves the contrasts of the rows.
    rest = linalg.null_space(np.ones((1, y.size)))
    inner = rest.T @ covariance @ rest
    residuals = np.linalg.solve(inner, rest.T @ y) @ rest.T
    total -= np.linalg.slogdet(inner)[1] / 2 + (y.size - 1) / 2 * np.log(residuals @ y)
    return special.logsumexp(total), y - special.softmax(total) @ residuals


def agrees(answer, expected):
    return abs(answer["value"] - expected) <= answer["error"]


def test_repeated_measures_agree_with_a_grid():
    ask = {"a": 'log_bf(model("a"))', "all": "mean(expected())"}
    found = analyse("anova", formula="y ~ a + (1 | s)", data=DATA, scale={"fixed": 0.7}, ask=ask)
    full, null = (on_a_grid(Y, [(INDICATORS, 1), *more]) for more in ([(CONTRASTS, 0.7)], []))
    assert agrees(found["answers"]["a"], full[0] - null[0])
    assert found["answers"]["a"]["error"] <= 0.02
    assert agrees(found["answers"]["all"], Y.mean())
    assert found["anova"]["models"][1]["log_bf"] == pytest.approx(found["answers"]["a"]["value"])


def test_each_subjects_own_effects_sum_to_zero():
    crossed = np.hstack([INDICATORS * column[:, None] for column in CONTRASTS.T])
    random = [(INDICATORS, 1), (crossed, 1)]
    full, null = (on_a_grid(Y, [*random, *more], 26)[0] for more in ([(CONTRASTS, 0.5)], []))
    formula, ask = "y ~ a + (1 | s) + (1 | s:a)", {"q": "log_bf(includes(a))"}
    assert agrees(
        analyse("anova", formula=formula, data=DATA, ask=ask)["answers"]["q"], full - null
    )


def test_an_ancova_weighs_every_model_and_term():
    factor, scale = (CONTRASTS, 0.5), math.sqrt(2) / 4
    slopes = zellner(X, CONTRASTS * (X - X.mean())[:, None]), scale
    slope = zellner(X), scale
    fits = [
        on_a_grid(Y, each) for each in ([], [factor], [slope], [factor, slope], [factor, slopes])
    ]
    logs = np.array([log for log, _ in fits]) - fits[0][0]
    row = f"expected(a=a{A[0]}, x={X[0]})"
    ask = {
        "x": "log_bf(includes(x))",
        "matched": 'log_bf(includes(x) and not includes("x:a"), not includes(x))',
        "row": f"mean({row})",
    }
    gate = 'bf(model("x * a"), model("a + x")) < 100'
    found = analyse("anova", formula="y ~ a * x", data=DATA, ask=ask, expect=[gate])
    assert [each["log_bf"] for each in found["anova"]["models"]] == pytest.approx(logs, abs=0.02)
    factors, answers = np.exp(logs), found["answers"]
    assert agrees(answers["x"], math.log(factors[2:].mean() / factors[:2].mean()))
    assert agrees(answers["matched"], math.log(factors[2:4].mean() / factors[:2].mean()))
    assert agrees(answers["row"], fits[-1][1][0])
    assert found["expectations"][0]["passed"]


def test_factors_that_repeat_each_other_share_a_large_effect():
    y = Y + 30 * A
    data = {"y": y.tolist(), "a": DATA["a"], "b": DATA["a"]}
    found = analyse("anova", formula="y ~ a + b", data=data, ask={"q": 'log_bf(model("a + b"))'})
    expected = on_a_grid(y, [(CONTRASTS, 0.5)] * 2)[0] - on_a_grid(y, [])[0]
    assert agrees(found["answers"]["q"], expected)


def test_under_a_vast_scale_a_contrast_has_nearly_students_interval():
    y, group = RNG.normal(size=200), np.arange(200) % 2
    data, ask = {"y": y.tolist(), "g": group.tolist()}, {"q": "eti(expected(g=1) - expected(g=0))"}
    found = analyse("anova", formula="y ~ factor(g)", data=data, scale={"fixed": 10}, ask=ask)
    interval = stats.ttest_ind(y[1::2], y[::2]).confidence_interval()
    answer, (contrast,) = found["answers"]["q"], found["marginal"]["contrasts"]
    assert answer["value"] == pytest.approx(interval, abs=answer["error"] + 0.002)
    assert contrast["difference"]["eti"] == pytest.approx(answer["value"], abs=answer["error"])


def test_a_wild_value_fails_the_check_of_fit():
    y, settings = np.random.default_rng(5).normal(size=90), {"formula": "y ~ a + (1 | s)"}
    data = {"a": list("pqr" * 30), "s": (np.arange(90) // 3).tolist()}
    assert analyse("anova", data=data | {"y": y.tolist()}, **settings)["checks"]["fit"]["ok"]
    y[7] = 25
    found = analyse("anova", data=data | {"y": y.tolist()}, **settings)
    assert "does not fit" in found["notes"][0]


def test_codes_that_are_taken_as_numbers_get_a_note():
    data = {"y": DATA["y"], "dose": A.tolist()}
    assert "`factor(dose)`" in analyse("anova", formula="y ~ dose", data=data)["notes"][0]
    assert not analyse("anova", formula="y ~ x", data=DATA)["notes"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"formula": "y ~ a * b * c * d * e"}, "limit of 1,024 models"),
        ({"formula": "y ~ a + a:x"}, "`a:x` without `x`"),
        ({"formula": "y ~ 0 + a"}, "always has an intercept"),
        ({"formula": "y ~ (1 | s)"}, "no term to test"),
        ({"formula": "y ~ a + (a | s)"}, "(1 | s:a)"),
        ({"formula": "y ~ a + (1 | a)"}, "both a fixed term and a random"),
        ({"formula": "y ~ s + (1 | a:s)"}, "is a covariate"),
        ({"formula": "y ~ x + I(2 * x)"}, "linear combination of the covariates"),
        ({"formula": "I(2 * x) ~ x"}, "exactly"),
        ({"formula": "y ~ a + Error(s)"}, "(1 | subject)"),
        ({"formula": "y ~ a * x + Error(s/a)"}, "(1 | subject:a)"),
        ({"formula": "y ~ a", "ask": {"q": "bf(a)"}}, "`bf(includes(a))`"),
        ({"formula": "y ~ a * x", "ask": {"q": 'bf("a:x")'}}, '`bf(includes("a:x"))`'),
        ({"data": DATA | {"unit": "s"}}, "(1 | subject)"),
        ({"data": DATA | {"count": 2}}, "which takes `count`"),
        ({"data": DATA | {"wehre": "x > 0"}}, "Did you mean `where`?"),
        ({"scale": {"fixed": 0}}, "A scale must be"),
        ({"ask": {"q": 'bf(model("a:x"))'}}, 'model("a + x + a:x")'),
        ({"ask": {"q": "bf(includes(b))"}}, "not one of the terms"),
        ({"ask": {"q": "bf(sigma > 1)"}}, "compares models"),
        ({"ask": {"q": "bf(includes(a) and not includes(a))"}}, "No model meets"),
    ],
)
def test_what_has_no_answer_is_refused(settings, cause):
    assert cause in refused("anova", **{"formula": "y ~ a * x", "data": DATA, **settings})


def test_a_contrast_with_random_slopes_is_as_wide_as_the_paired_t_interval():
    rng = np.random.default_rng(1)
    s, a, _ = np.indices((40, 2, 8)).reshape(3, -1)
    y = rng.normal(size=40)[s] + rng.normal(2, 1.5, size=40)[s] * a + rng.normal(size=s.size)
    data = {"y": y.tolist(), "s": s.tolist(), "a": [f"a{i}" for i in a]}
    found = analyse("anova", formula="y ~ a + (1 | s) + (1 | s:a)", data=data)
    means = y.reshape(40, 2, 8).mean(axis=2)
    paired = stats.ttest_rel(means[:, 1], means[:, 0]).confidence_interval()
    (contrast,) = found["marginal"]["contrasts"]
    assert np.ptp(contrast["difference"]["eti"]) == pytest.approx(np.ptp(paired), rel=0.06)
    assert found["marginal"]["populations"] == ["s"]
    assert "`y ~ a + (1 | s) + (1 | s:a)`" in found["methods"]["text"]
