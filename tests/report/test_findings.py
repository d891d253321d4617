"""Each finding says which way, by how much and how sure."""

import re

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from runner.core.errors import SpecError
from runner.report import findings, terminal_summary
from runner.report.answers import gate_verdict
from runner.report.outline import outline
from runner.results.summaries import AnswerResult, ExpectationResult
from runner.spec import read_study
from runner.study import run_study

OLD, NEW = {"successes": 96, "trials": 1000}, {"successes": 60, "trials": 1000}
# Cushny and Peebles's (1905) extra hours of sleep under two drugs, as Student (1908) gives them.
FIRST = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]
SECOND = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]


@pytest.fixture(scope="module")
def found(study):
    return lambda kind="proportion", **keys: findings(study(only={"kind": kind, **keys}))[0]


def below(gap):
    """The probability that the old proportion less the new is under `gap`."""
    old, new = stats.beta(97, 905), stats.beta(61, 941)
    return integrate.fixed_quad(lambda x: new.pdf(x) * old.cdf(x + gap), 0.01, 0.13, n=200)[0]


def margin():
    low, median, high = (
        100 * optimize.brentq(lambda gap, q=q: below(gap) - q, -0.1, 0.2)
        for q in (0.025, 0.5, 0.975)
    )
    return f"by an estimated {median:.1f} percentage points (95% interval {low:.1f} to {high:.1f})"


def named(results, name):
    report = outline(results)
    return next(each for each in (*report.figures, *report.tables) if each.name == f"only.{name}")


@pytest.mark.parametrize("groups", [{"old": OLD, "new": NEW}, {"new": NEW, "old": OLD}])
def test_a_comparison_reads_the_way_that_the_data_favour(found, groups):
    chance = 1 - below(0)
    lower = found(data={"groups": groups}, better="lower").sentence
    assert lower == (
        f"The proportion is lower for new than for old with probability {chance:.2%}, {margin()}: "
        "6.1% against 9.7%."
    )
    higher = found(data={"groups": groups}).sentence
    assert f"is higher for old than for new with probability {chance:.2%}" in higher


def test_data_that_hardly_decide_say_so_first(found):
    close = {"a": OLD, "b": {"successes": 99, "trials": 1000}}
    assert found(data={"groups": close}).sentence.startswith(
        "The data are inconclusive about which"
    )
    three = found(data={"groups": {**close, "c": NEW}}).sentence
    assert three.startswith("The data do not settle which is highest.")
    weak = found("effect", data={"t": 2.0, "n": 20}).sentence
    assert weak.startswith("The data hardly distinguish between an effect and no effect")


def test_three_groups_give_the_margin_over_the_runner_up(found):
    groups = {"old": OLD, "worst": {"successes": 150, "trials": 1000}, "new": NEW}
    sentence = found(data={"groups": groups}, better="lower").sentence
    assert sentence.endswith(f"lower for new than for the runner-up, old, {margin()}.")


def test_groups_coded_as_numbers_are_named(pages):
    page = pages(data={"groups": {"0": OLD, "1": NEW}})[1]
    assert "higher for group 0 than for group 1" in page
    assert "group 1 divided by group 0" in page


@pytest.mark.parametrize("lift", ["p[old] / p[new] - 1", "(p[old] - p[new]) / p[new]"])
def test_a_relative_change_is_in_per_cent(study, lift):
    keys = {"data": {"groups": {"old": OLD, "new": NEW}}, "ask": {"lift": f"eti({lift})"}}
    results = study(only={"kind": "proportion", **keys})
    low, high = results["analyses"]["only"]["answers"]["lift"]["value"]
    assert f"lift = {low:.0%} to {high:.0%}" in terminal_summary(results)


def test_an_effect_names_its_pairs_and_what_is_subtracted(found):
    data = {"value": FIRST + SECOND, "by": ["A"] * 10 + ["B"] * 10, "paired_by": [*range(10)] * 2}
    for kind in ("effect", "mean"):
        sentence = found(kind, data=data, contrast=["A", "B"]).sentence
        assert "Based on 10 pairs" in sentence
        assert "A minus B" in sentence
        assert "higher for B than for A" in sentence
    chance = stats.t(9).cdf(stats.ttest_rel(SECOND, FIRST).statistic)
    assert sentence.endswith(f"with probability {chance:.2%}.")
    assert "10 pairs" in found("effect", data={"value": SECOND, "minus": FIRST}).sentence


def test_a_one_sided_prior_claims_no_probability_of_its_sign(found):
    sentence = found("effect", data={"value": FIRST}, prior="halfcauchy(1)").sentence
    assert "a positive effect" in sentence
    assert "with probability" not in sentence


def test_the_widths_follow_the_question_and_their_caption_has_the_peak(study):
    ask = {"less": "bf(delta < 0, delta == 0)"}
    results = study(only={"kind": "effect", "data": {"t": -2.2, "n": 30}, "ask": ask})
    analysis = results.typed.analyses["only"]
    (stated,) = (each for each in analysis.one_sided_widths.named if each.name == "stated")
    assert np.exp(stated.log_bf) == pytest.approx(analysis.answers["less"].number, rel=1e-6)
    (plot,) = named(results, "widths").plots
    assert "a negative effect" in plot.y.label
    peak = np.exp(max(analysis.one_sided_widths.curves.log_bf))
    assert f"and {peak:.2g}." in plot.alt
    assert "a negative effect" in findings(results)[0].sentence


@pytest.mark.parametrize("question", ["eti(1 - p / (1 - p))", "median(100 - 100 * p / (1 - p))"])
def test_a_spec_names_its_finding(found, question):
    finding = {"answer": "efficacy", "label": "Vaccine efficacy", "unit": "%"}
    lead = found(data={"successes": 8, "trials": 170}, ask={"efficacy": question}, finding=finding)
    high, median, low = (1 - p / (1 - p) for p in stats.beta(9, 163).ppf([0.025, 0.5, 0.975]))
    assert (lead.quantity, lead.estimate) == ("Vaccine efficacy", f"{median:.1%}")
    assert lead.sentence.endswith(f"is {median:.1%} (95% interval {low:.1%} to {high:.1%}).")


@pytest.mark.parametrize(
    ("question", "said"),
    [
        ("P(p > 0.5)", "Based on 6 of 10, “it” is 72.6%."),
        ("bf(p != 0.5)", "The data hardly distinguish between p != 0.5 and p == 0.5: they favour"),
        ("mean(p)", "“it” has a mean of 58% (95% interval 31% to 83%)."),
        ("hdi(p, 0.5)", "“it” is 58.8% (50% highest-density region 50.1% to 69.4%)."),
    ],
)
def test_any_answer_can_be_the_finding(found, question, said):
    data = {"successes": 6, "trials": 10}
    assert said in found(data=data, ask={"it": question}, finding="it").sentence


def test_a_finding_must_name_an_answer(found):
    with pytest.raises(SpecError, match=r"`ask` has no `lfit`(?s:.*)lift"):
        found(data=OLD, ask={"lift": "mean(p)"}, finding="lfit")


def test_a_plan_can_name_its_finding(found):
    keys = {"decide": "P(p > 0.2) > 0.9", "trials": [10, 100], "truths": {"a": 0.4}}
    lead = found("plan", ask={"n": "enough[a]"}, finding={"answer": "n", "label": "Size"}, **keys)
    assert lead.sentence == "The size is 100."
    with pytest.raises(SpecError, match="needs data"):
        found("plan", ask={"n": "mean(p)"}, finding="n", **keys)


def test_a_gate_has_a_name(study, pages):
    keys = {"data": OLD, "expect": {"Rare <enough>": "P(p < 0.2) > 0.9"}}
    assert "passed: Rare <enough>: P(p" in terminal_summary(study(a={"kind": "proportion", **keys}))
    assert "Rare &lt;enough&gt;: <code>" in pages(**keys)[0]


def test_a_prior_is_not_listed_as_an_estimate(found):
    lead = found(prior="beta(5, 20)")
    assert (lead.quantity, lead.estimate) == ("Proportion (the prior)", "no data")


def test_means_are_drawn_over_their_values_which_a_table_lists(study):
    groups = {"A": {"value": FIRST}, "B": {"value": SECOND}, "C": {"value": [1, 2, 4]}}
    results = study(only={"kind": "effect", "data": {"groups": groups}, "contrast": ["B", "A"]})
    figure = named(results, "data")
    (table,) = (each for each in outline(results).tables if each.name == "only.data")
    assert figure.plots[0].layers[0].x == sorted(SECOND) + sorted(FIRST)
    assert table.head == ["Rank", "B", "A"]
    assert [row[2].values[0] for row in table.rows] == sorted(FIRST)


def test_many_values_are_stored_as_an_even_sample(tmp_path):
    rng = np.random.default_rng(1)
    values = rng.normal([0, 5], 1, (60_000, 2)).round(5)
    rows = "".join(f"b,{b}\na,{a}\n" for a, b in values)
    (tmp_path / "rows.csv").write_text("arm,y\n" + rows)
    spec = tmp_path / "my study.yaml"
    spec.write_text("analyses: {only: {kind: mean, data: {file: rows.csv, value: y, by: arm}}}")
    results = run_study(read_study(spec))
    for label, column in zip("ab", values.T, strict=True):
        sample = results["analyses"]["only"]["raw"]["values"][label]
        assert len(sample) == 200
        assert set(sample) <= set(column)
        assert stats.ks_2samp(sample, column).statistic < 0.03
    assert "400 of the 120,000 values, evenly spaced by rank" in named(results, "data").caption
    assert outline(results).closing[1].text == "posterity run 'my study.yaml'"


@pytest.mark.parametrize(
    "keys",
    [
        {"kind": "effect", "data": {"value": SECOND, "minus": FIRST}},
        {"kind": "rate", "data": {"events": 3, "exposure": 10}, "prior": "jeffreys"},
        {"kind": "hypotheses", "hypotheses": {"a": {"likelihood": 0.5}, "b": {"likelihood": 0.1}}},
        {"kind": "plan", "decide": "P(p > 0.2) > 0.9", "trials": 9, "truths": {"a": "beta(2, 2)"}},
    ],
    ids=lambda keys: keys["kind"],
)
def test_a_methods_paragraph_lists_just_the_works_that_it_cites(study, keys):
    entries = outline(study(only=keys)).sections[0].blocks[-1].entries
    methods = str(entries["Methods"][0].text)
    cited = set(re.findall(r"\(([\w']+)[^()]*, (\d{4})\)", methods))
    listed = {
        re.match(r"([\w']+),.*?\((\d{4})\)", each.text).groups() for each in entries["References"]
    }
    assert cited == listed != set()
    assert "prior" in methods
    assert "% interval" not in entries["Results"][0].text


@pytest.mark.parametrize(
    "keys",
    [
        {"kind": "regression", "formula": "y ~ g", "data": {"y": FIRST, "g": ["a", "b"] * 5}},
        {"kind": "anova", "formula": "y ~ g", "data": {"y": FIRST, "g": ["a", "b"] * 5}},
        {"kind": "correlation", "data": {"x": SECOND, "y": FIRST}},
        {
            "kind": "model",
            "parameters": {"m": "normal(0, 5)"},
            "likelihood": "y ~ normal(m, 2)",
            "data": {"y": FIRST},
        },
    ],
    ids=lambda keys: keys["kind"],
)
def test_few_rows_are_listed_in_their_order(study, keys):
    (table,) = (each for each in outline(study(only=keys)).tables if each.name == "only.data")
    columns = dict(zip(table.head, zip(*table.rows, strict=True), strict=True))
    assert [cell.values[0] for cell in columns["y"]] == FIRST
    assert list(columns.get("g", [])) == keys["data"].get("g", [])


@pytest.mark.parametrize(
    ("value", "error", "said"),
    [(1, 0, "over 0.9999"), (0.9999, 0.0005, "over 0.999"), (0.9985, 0, "0.9985")],
)
def test_a_gate_never_shows_a_probability_as_1(value, error, said):
    values = {"P(b > 0)": AnswerResult(type="probability", value=value, error=error)}
    gate = ExpectationResult(
        condition="P(b > 0) > 0.95", passed=True, too_close=False, values=values
    )
    assert gate_verdict(gate).detail == f"it is {said}"
