"""A regression's effects, checks and report, against closed forms. All data are invented."""

import html
import re

import numpy as np
import pytest
from scipy import special, stats

import runner
from runner.kinds.regression.survival import censoring_times, kaplan_meier
from runner.report import findings, render_files
from runner.results.compare import compare
from tests.checks.helpers import rows
from tests.studies import analyse, analyses


def lists(**columns):
    return {name: np.asarray(x).tolist() for name, x in columns.items()}


def regression(formula, data, seed=0, **settings):
    analysis = {"kind": "regression", "formula": formula, "data": data, **settings}
    return runner.run({"seed": seed, "analyses": {"fit": analysis}})


def page(results):
    return render_files(results, ["html"])["report.html"].decode()


def contrasts(found):
    return {each["label"]: each for each in found["marginal"]["contrasts"]}


def repeated_measures(seed=0):
    rng = np.random.default_rng(seed)
    subject, day = np.repeat(np.arange(8), 5), np.tile(np.arange(5), 8)
    y = 10 + rng.normal(0, 2, 8)[subject] + (1 + rng.normal(0, 0.7, 8)[subject]) * day
    return subject, day, y + rng.normal(0, 0.5, 40)


def test_an_effect_on_samples_of_the_rows_agrees_with_the_average_over_all_of_them():
    rng = np.random.default_rng(1)
    age, treated = rng.uniform(20, 80, 5000), np.arange(5000) % 2
    y = rng.random(5000) < special.expit(-4 + 0.07 * age + 0.8 * treated)
    data = lists(cured=y * 1, age=age, arm=np.where(treated, "new", "control"))
    ask = {"gain": 'eti(expected(arm="new") - expected(arm="control"))'}
    results = regression("cured ~ age + arm", data, family="bernoulli", ask=ask)
    found = results["analyses"]["fit"]
    own, whole = (
        contrasts(found)["arm: new against control"]["difference"],
        found["answers"]["gain"],
    )
    assert own["eti"] == pytest.approx(whole["value"], abs=own["error"] + whole["error"])
    assert own["error"] < 0.15 * np.ptp(own["eti"])
    sentence = findings(results)[0].sentence
    assert sentence.startswith(
        "The probability of cured is higher when arm is new than when it is c"
    )
    assert "percentage points" in sentence
    assert "Odds ratio" in page(results)


def test_a_varying_slope_has_the_uncertainty_of_its_population():
    subject, day, y = repeated_measures()
    results = regression("y ~ day + (day | subject)", lists(y=y, day=day, subject=subject))
    found = results["analyses"]["fit"]
    effect = contrasts(found)["day: each 1 more"]["difference"]
    assert effect["eti"] == pytest.approx(found["parameters"]["b[day]"]["eti"], rel=0.01)
    assert findings(results)[0].sentence.startswith("The mean y rises with day, by")
    text = page(results)
    assert all(words in text for words in ("SD of the slope of day", "R²", "<math"))
    assert "Intercept" not in findings(results)[0].sentence


def test_r_squared_is_near_that_of_least_squares_with_many_rows():
    rng = np.random.default_rng(2)
    x = rng.normal(size=5000)
    y = x + rng.normal(size=5000)
    found = analyse("regression", formula="y ~ x", data=lists(x=x, y=y))["regression"]["r_squared"]
    assert found["median"] == pytest.approx(np.corrcoef(x, y)[0, 1] ** 2, abs=found["error"])
    assert found["error"] < 0.02


def test_leaving_out_a_row_of_a_mixed_model_matches_the_closed_form():
    subject, day, y = repeated_measures()
    y[4] += 4
    # These priors all but fix the sds and the correlation, so the rows are jointly normal.
    sds = {"sigma": 0.5, "tau[subject]": 2, 'tau["day|subject"]': 0.7}
    prior = {name: f"lognormal({np.log(sd)}, 0.0001)" for name, sd in sds.items()}
    prior |= {"b": "normal(0, 10)", "rho": "lkj(100000)"}
    found = analyse(
        "regression",
        formula="y ~ 0 + day + (day | subject)",
        data=lists(y=y - 10, day=day, subject=subject),
        prior=prior,
        loo=True,
    )
    products, same = np.outer(day, day), subject[:, None] == subject
    precision = np.linalg.inv(100 * products + same * (4 + 0.49 * products) + 0.25 * np.eye(40))
    sd = np.diag(precision) ** -0.5
    exact = stats.norm.logpdf(precision @ (y - 10) * sd**2, 0, sd).sum()
    assert found["elpd_loo"] == pytest.approx(exact, abs=found["elpd_loo_error"])
    assert found["elpd_loo_error"] < 0.3


def known_errors(width):
    """A slope with unit noise, with its exact posterior and log evidence under a normal prior."""
    x = np.linspace(-1, 1, 12)
    y = 0.9 * x + np.random.default_rng(3).normal(size=12) * 0.3
    variance = 1 / (x @ x + width**-2)
    evidence = stats.multivariate_normal(cov=width**2 * np.outer(x, x) + np.eye(12)).logpdf(y)
    data = lists(x=x, y=y, se=np.ones(12))
    return data, stats.norm(variance * x @ y, variance**0.5), evidence


def test_other_priors_move_answers_and_gates_as_the_closed_form_does():
    data, posterior, _ = known_errors(1)
    threshold = round((posterior.mean() + known_errors(0.707)[1].mean()) / 2, 3)
    gate = f"mean(b[x]) > {threshold}"
    ask = {"above": "P(b[x] > 0.5)", "point": "log_bf(b[x] != 0)"}
    ask["two"] = "eti(expected(x=2) - expected(x=0))"
    found = analyse(
        "regression",
        formula="y ~ x",
        data=data,
        prior={"b": "normal(0, 1)", "intercept": "normal(0, 5)"},
        ask=ask,
        expect=gate,
        draws=32768,
    )
    table = rows(found, "sensitivity")
    # The last two columns change the prior of the slope alone.
    for column, width in ((3, 1.41), (4, 0.707)):
        assert f"normal(0, {width})" in table["Prior"][column]
        truth = known_errors(width)[1]
        exact = {
            "b[x], median": truth.median(),
            "above": truth.sf(0.5),
            "two": 2 * np.array(truth.interval(0.95)),
            "point": stats.norm.logpdf(0, 0, width) - truth.logpdf(0),
        }
        for heading, value in exact.items():
            cell = table[heading][column]
            assert cell["value"] == pytest.approx(value, abs=cell["error"]), heading
    assert table[gate] == ["passes", *["passes", "fails"] * 2]
    assert found["checks"]["sensitivity"]["ok"] is False


def test_a_comparison_of_models_says_how_it_depends_on_their_priors():
    data = known_errors(1)[0]
    models = {
        id: {"kind": "regression", "formula": "y ~ 0 + x", "data": data, "prior": {"b": prior}}
        for id, prior in (("usual", "normal(0, 2)"), ("vague", "normal(0, 20)"))
    }
    compared = {"kind": "hypotheses", "hypotheses": {id: {"model": id} for id in models}}
    found = analyses(**models, which=compared)["which"]
    table = rows(found, "model_priors")
    for id, width in (("usual", 2), ("vague", 20)):
        for cell, times in zip(table[f"{id}, log evidence"], (1, 2, 0.5), strict=True):
            exact = known_errors(width * times)[2]
            assert cell["value"] == pytest.approx(exact, abs=cell["error"] + 1e-9)
    assert "with them twice as wide" in found["checks"]["model_priors"]["summary"]


def test_the_checks_see_a_wrong_family_and_a_prior_in_the_wrong_units():
    y = np.random.default_rng(4).negative_binomial(1, 0.05, 150)
    found = analyse(
        "regression",
        formula="y ~ 1",
        family="poisson",
        data=lists(y=y),
        prior={"intercept": "normal(20, 2)"},
    )
    assert found["checks"]["fit"]["ok"] is False
    assert "`intercept` far lower" in found["checks"]["conflict"]["summary"]


def test_the_prior_predictive_interval_matches_the_closed_form():
    data = known_errors(1)[0]
    prior = {"intercept": "normal(5, 2)", "b": "normal(0, 1)"}
    found = analyse("regression", formula="y ~ x", data=data, prior=prior)
    ((_, cell, _),) = rows(found, "prior_predictive").values()
    exact = stats.norm(5, np.sqrt(4 + 1 / 12)).interval(0.9)
    assert cell["value"] == pytest.approx(exact, abs=cell["error"])


def survival_data():
    rng = np.random.default_rng(5)
    treated = np.arange(200) % 2
    time, end = 10 * np.exp(0.6 * treated) * rng.weibull(1.5, 200), rng.uniform(1, 30, 200)
    return np.ceil(np.minimum(time, end) * 4) / 4, 1.0 * (time < end), treated


def test_kaplan_meier_agrees_with_scipy_where_times_are_tied():
    time, event, _ = survival_data()
    times, shares = kaplan_meier(time, event)
    exact = stats.ecdf(stats.CensoredData.right_censored(time, event == 0)).sf
    assert shares == pytest.approx(exact.evaluate(times))
    ends = censoring_times(time, event, np.arange(200), 50, np.random.default_rng(0))
    assert (ends >= time[:, None]).all()
    assert ends.mean() == pytest.approx(15.5, abs=1.5)


def test_survival_curves_follow_the_fitted_weibull_and_the_events_are_counted():
    time, event, treated = survival_data()
    data = lists(time=time, event=event, arm=np.where(treated, "new", "control"))
    results = regression("time ~ arm", data, family="weibull")
    found = results["analyses"]["fit"]
    b, new, shape = (
        found["parameters"][name]["median"] for name in ("b[Intercept]", "b[arm=new]", "shape")
    )
    curve = found["regression"]["curves"]["survival"]["arm"][1]
    exact = stats.weibull_min(shape, scale=np.exp(b + new)).sf(curve["time"])
    assert curve["y"] == pytest.approx(exact, abs=0.015)
    assert found["checks"]["fit"]["ok"]
    text = page(results)
    assert f"{event.sum():.0f} had the event" in text
    assert "Time ratio" in text


def test_the_printed_default_priors_give_the_same_results(tmp_path):
    rng = np.random.default_rng(6)
    arms = ["<b>a: 1</b>", "b #2", "$c$"] * 8
    data = lists(y=rng.normal(size=24), x=rng.normal(size=24), arm=arms)
    results = regression("y ~ arm * x", data)
    text = page(results)
    assert "<b>a" not in text
    block = html.unescape(re.findall(r"<code>(prior:\n[^<]*)</code>", text)[0])
    lines = ["kind: regression", "formula: y ~ arm * x", f"data: {data}", *block.split("\n")]
    spec = tmp_path / "pasted.yaml"
    spec.write_text("analyses:\n  fit:\n" + "".join(f"    {line}\n" for line in lines), "utf-8")
    pasted = runner.run(spec)["analyses"]["fit"]
    assert pasted["parameters"] == results["analyses"]["fit"]["parameters"]


def test_another_seed_stays_within_the_stated_errors():
    rng = np.random.default_rng(7)
    x, site = rng.normal(size=400), rng.choice(["a", "b", "c"], 400)
    data = lists(y=rng.poisson(np.exp(1 + 0.4 * x)), x=x, site=site)
    first, second = (
        regression("y ~ x * site", data, seed, family="poisson", loo=True).document
        for seed in (1, 2)
    )
    differences = compare(first, second).differences
    assert not [each for each in differences if each.path[2] != "parameters"]


def test_variants_in_other_families_are_compared_on_the_scale_of_the_response():
    rng = np.random.default_rng(8)
    x = rng.uniform(0, 4, 60)
    data = lists(y=rng.gamma(30, (5 + x) / 30), x=x)
    text = page(regression("y ~ x", data, vary={"family": ["gamma"]}))
    stated, gamma = re.findall(r"<td[^>]*>([\d.]+) \([\d.]+ to [\d.]+\)</td>", text)
    assert float(gamma) == pytest.approx(float(stated), rel=0.15)
    assert float(stated) == pytest.approx(np.ptp(np.quantile(x, [0.25, 0.75])), rel=0.35)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ I(x > 27)", "when x is 29 than when it is 0"),
        ("y ~ log(x - low) + g", "No effects are listed for"),
        ("y ~ 1 + (1 | g)", "between levels of g"),
        ("y ~ 0 + (1 | g)", "between levels of g"),
        ("y ~ factor(x > 10)", "The clearest is that of"),
        ("y ~ x + offset(x)", "when x is 22 than when it is 7"),
    ],
)
def test_an_unusual_formula_still_has_a_finding_and_a_report(formula, words):
    rng, x = np.random.default_rng(9), np.arange(30)
    data = lists(y=rng.normal(size=30) + 5 * (x > 27), x=x, low=x - rng.uniform(1, 2, 30))
    data["g"] = list("abcde") * 6
    used = {name: x for name, x in data.items() if re.search(rf"\b{name}\b", formula)}
    assert words in page(regression(formula, used))


def test_a_level_for_every_count_is_left_out_exactly_and_is_no_misfit():
    rng = np.random.default_rng(0)
    y = rng.poisson(np.exp(2 + rng.normal(0, 0.7, 30)))
    prior = {"intercept": "normal(2, 0.001)", "tau": f"lognormal({np.log(0.7)}, 0.001)"}
    data = lists(y=y, g=np.arange(30))
    found = analyse(
        "regression", formula="y ~ (1 | g)", family="poisson", data=data, prior=prior, loo=True
    )
    z, weights = special.roots_hermitenorm(150)
    chances = stats.poisson.pmf(y[:, None], np.exp(2 + 0.7 * z)) @ weights / weights.sum()
    assert found["elpd_loo"] == pytest.approx(np.log(chances).sum(), abs=found["elpd_loo_error"])
    assert found["elpd_loo_error"] < 1
    assert found["checks"]["fit"]["ok"]


@pytest.mark.parametrize(("unit", "one"), [("years", "year"), ("inches", "inch"), ("ms", "ms")])
def test_a_slope_is_read_for_one_of_its_units(unit, one):
    x = np.linspace(0, 9, 20)
    data = lists(weeks=2 * x + np.sin(7 * x), x=x)
    sentence = findings(regression("weeks ~ x", data, axes={"x": {"unit": unit}}))[0].sentence
    assert re.match(rf"The mean time rises with x, by .* weeks for each {one} \(", sentence)


def test_an_ordinal_finding_says_how_its_levels_are_scored():
    data = {"pain": [0, 1, 0, 2, 1, 0, 2, 1, 2, 2, 1, 2], "arm": ["a"] * 6 + ["b"] * 6}
    results = regression("pain ~ arm", data, family="ordinal")
    assert "mean pain (scored 1 to 3) is higher when arm is b" in findings(results)[0].sentence
