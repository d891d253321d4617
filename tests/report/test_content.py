"""What reports say. Expected numbers come from scipy.stats or from arithmetic."""

import html
import re

import pytest
from scipy import stats

from runner.report import findings, html_fragment, render_files, terminal_summary
from runner.report.outline import outline

FIVE_OF_30 = {"successes": 5, "trials": 30}
COUGH = {"cold": {"prior": 0.1, "likelihood": 0.9}, "flu": {"prior": 0.05, "likelihood": 0.6}}


def words(page):
    return html.unescape(re.sub(r"<[^>]+>", "", page.partition("<main>")[2])).replace("\xa0", " ")


def layers(results, name, plot=0):
    figure = next(each for each in outline(results).figures if each.name == f"only.{name}")
    return figure.plots[plot].layers


def test_an_analysis_opens_with_its_finding_in_both_outputs(pages):
    low, median, high = stats.beta(6, 26).ppf([0.025, 0.5, 0.975])
    said = f"5 of 30, the proportion is {median:.0%} (95% interval {low:.1%} to {high:.0%})."
    page, markdown = pages(data=FIVE_OF_30)
    assert said in words(page)
    assert said in markdown
    assert "`beta(1, 1)` (the default)" in markdown


def test_the_outputs_hold_the_same_cells(pages):
    page, markdown = pages(data=FIVE_OF_30, ask={"a": "bf(p != 0.5)"}, vary={"level": [0.5, 0.8]})
    cells = re.findall(r'<td class="number"[^>]*>([^<]+)</td>', page)
    assert len(cells) > 15
    assert all(f"| {html.unescape(cell)} " in markdown.replace("\\", "") for cell in cells)


def test_a_beta_prior_is_given_as_counts_with_its_reason(pages):
    text = words(pages(prior="beta(5, 20)", why="Most are *active*.", data=FIVE_OF_30)[0])
    assert "a uniform prior plus 4 successes and 19 failures" in text
    assert "Most are active." in text


def test_normalising_states_its_assumptions_and_not_doing_so_its_reason(pages):
    closed = words(pages("hypotheses", hypotheses=COUGH, exhaustive=True)[0])
    assert "exclude each other, and that one of them must be true" in closed
    assert "with probability 75%" in closed
    open_list = words(pages("hypotheses", hypotheses=COUGH)[0])
    assert "The priors add up to 0.15, not 1" in open_list
    assert "3 to 1 against flu" in open_list
    assert "with probability" not in open_list


def test_a_bayes_factor_names_both_sides_and_the_one_favoured(pages):
    factor = stats.binom.pmf(14, 25, 0.5) * 26
    text = words(pages(data={"successes": 14, "trials": 25}, ask={"b": "bf(p != 0.5)"})[0])
    assert f"The data favour p == 0.5 over p != 0.5 by {factor:.2f} to 1" in text


def test_prose_is_filled_on_the_scale_of_the_page(study):
    ask = {"range": "eti(p)", "small": "P(p < 0.1)"}
    only = {"kind": "proportion", "data": FIVE_OF_30, "ask": ask, "text": "M {{ mean(p) }}."}
    page = render_files(study(text="R {{ only[range] }}, {{ small }}.", only=only), ["md"])
    assert f"R 7.5% to 33.7%, {stats.beta.cdf(0.1, 6, 26):.1%}." in page["report.md"].decode()
    assert "M 18.8%." in page["report.md"].decode()


def test_a_gate_shows_the_digit_on_which_it_failed(study):
    p = stats.beta.cdf(0.3, 6, 26)
    gate = f"P(p < 0.3) > {p + 2e-6:.6f}"
    results = study(only={"kind": "proportion", "data": FIVE_OF_30, "expect": [gate]})
    (shown,) = findings(results)[0].gates
    assert shown.verdict == "failed"
    assert float(shown.detail.split()[-1]) < float(gate.split()[-1])
    assert f"FAILED: {gate}" in terminal_summary(results)


def test_notes_come_before_the_finding(pages):
    grid = {"p": {"from": 0, "to": 1, "step": 0.1}}
    text = words(pages(data={"successes": 350, "trials": 1000}, grid=grid)[0])
    assert text.index("too coarse") < text.index("350 of 1,000")


def test_a_grid_is_drawn_before_and_after_normalising(study):
    grid = {"p": [0.1, 0.2, 0.3]}
    results = study(only={"kind": "proportion", "data": FIVE_OF_30, "grid": grid})
    joint = stats.binom.pmf(5, 30, grid["p"]) / 3
    assert layers(results, "posterior")[0].y == pytest.approx(joint)
    prior, posterior, _ = layers(results, "posterior", 1)
    assert (prior.y, posterior.y) == (
        pytest.approx([1 / 3] * 3),
        pytest.approx(joint / joint.sum()),
    )


def test_draws_lie_over_the_exact_curve_with_both_intervals(study):
    only = {
        "kind": "proportion",
        "data": FIVE_OF_30,
        "method": ["rejection", "exact"],
        "draws": 500,
    }
    marks = [each.mark for each in layers(study(only=only), "methods")]
    assert marks[:4] == ["bars", "span", "line", "span"]


def test_the_shaded_area_holds_the_level(study):
    results = study(only={"kind": "proportion", "data": FIVE_OF_30, "level": 0.8})
    area = next(each for each in layers(results, "posterior") if each.mark == "area")
    steps = zip(area.x, area.x[1:], area.y, area.y[1:], strict=False)
    assert sum((b - a) * (u + v) / 2 for a, b, u, v in steps) == pytest.approx(0.8, abs=1e-3)


def test_moments_that_do_not_exist_are_not_numbers(pages):
    row = next(
        x for x in pages("mean", data={"value": [9.8, 9.9]})[1].split("\n") if "undefined" in x
    )
    assert row.startswith("| Mean, `mu` |")


def test_axes_name_the_quantity(pages):
    axes = {"mu": {"name": "Reaction time", "unit": "ms"}}
    page, _ = pages("mean", data={"mean": 310, "sd": 40, "n": 25}, axes=axes)
    assert ">Reaction time (ms)</text>" in page
    assert "the reaction time is between 293 and 327 ms" in page


def test_the_ranking_says_best_only_when_the_spec_says_which_way_is_better(pages):
    data = {
        "groups": {
            k: {"successes": n, "trials": 90} for k, n in zip("ABC", (9, 14, 30), strict=True)
        }
    }
    assert "C is the most likely to be highest" in pages(data=data)[1]
    assert " best" not in pages(data=data)[1]
    assert "A is the most likely to be best" in pages(data=data, better="lower")[1]


def test_very_many_groups_make_a_small_page_that_points_to_the_table(study):
    count = 20_000
    data = {
        "by": [f"g{i}" for i in range(count)],
        "successes": [i % 97 for i in range(count)],
        "trials": 100,
    }
    page = render_files(study(only={"kind": "proportion", "data": data}), ["html"])["report.html"]
    assert len(page) < 200_000
    assert "All 20,000 are in tables/only.csv" in words(page.decode())


def test_many_variants_are_folded_away(pages):
    page, _ = pages(data=FIVE_OF_30, vary={"prior": [f"beta({a}, 9)" for a in range(1, 61)]})
    assert "A table of 61 rows." in page
    assert page.count("<svg") == 2


def test_a_fragment_styles_nothing_outside_itself(study):
    fragment = html_fragment(study(only={"kind": "proportion", "data": FIVE_OF_30}))
    assert fragment.startswith('<div class="posterity"><style>.posterity {')
    assert "<html" not in fragment
    assert "<svg" in fragment


def test_a_model_is_written_out_and_its_curve_drawn_over_the_data(study):
    line = "deaths ~ binomial(5, logistic(a + b * dose))"
    data = {"dose": [-0.86, -0.3, -0.05, 0.73], "deaths": [0, 1, 3, 5]}
    priors = {"a": "normal(0, 10)", "b": "normal(0, 10)"}
    results = study(only={"kind": "model", "parameters": priors, "likelihood": line, "data": data})
    assert f"**Model.** `{line}`" in render_files(results, ["md"])["report.md"].decode()
    points, curve, band = layers(results, "fitted")
    assert (points.x, points.y) == (data["dose"], [0, 0.2, 0.6, 1])
    assert all(a <= y <= b for a, y, b in zip(band.low, curve.y, band.high, strict=True))
    assert [each.label for each in layers(results, "pairs")] == ["50%", "80%", "95%"]


def test_a_forest_plot_shows_each_study_alone_and_pooled(study):
    data = {"by": ["A", "B", "C"], "estimate": [0.1, 0.5, 0.9], "se": [0.2, 0.1, 0.4]}
    prior = {"mu": "flat", "tau": "halfnormal(0.5)"}
    alone, pooled, _ = layers(study(only={"kind": "meta", "prior": prior, "data": data}), "forest")
    assert alone.low[:3] == pytest.approx(stats.norm.ppf(0.025, data["estimate"], data["se"]))
    assert 0.1 < pooled.x[0] < pooled.x[2] < 0.9


def test_an_effect_states_its_bayes_factor_at_each_width(pages):
    # Student's sleep data, for which the default Bayes factor is 17.26.
    _, markdown = pages("effect", data={"t": 4.0621277, "n": 10})
    assert "The data favour an effect over no effect by 17.3 to 1." in markdown
    assert "| Stated | 0.707 | 17.3 |" in markdown


def test_a_plan_tabulates_its_boundary(pages):
    _, markdown = pages("plan", decide="P(p > 0.2) > 0.95", trials=[10, 30], truths={"hoped": 0.4})
    least = next(k for k in range(31) if stats.beta.sf(0.2, k + 1, 31 - k) > 0.95)
    assert f"| 30 | {least} to 30 | {stats.binom.sf(least - 1, 30, 0.4):.1%} |" in markdown


def test_a_plan_of_one_size_gives_each_chance_in_one_table(study):
    plan = {"kind": "plan", "decide": "P(p > 0.2) > 0.95", "trials": 30, "truths": {"hoped": 0.4}}
    (table,) = outline(study(only=plan)).tables
    assert table.head == ["Scenario", "True proportion", "Power at 30"]


def test_a_label_of_several_words_is_quoted_in_a_sentence(pages):
    arms = {"old": {"successes": 9, "trials": 90}, "one page": {"successes": 30, "trials": 90}}
    assert "is higher for “one page” than for old" in pages(data={"groups": arms})[1]


def test_a_heavy_tail_is_explained_only_where_there_is_one(pages):
    assert "A heavy-tailed" in pages("mean", data={"value": [9.8, 9.9]})[1]
    assert "A heavy-tailed" not in pages(data=FIVE_OF_30)[1]


def test_a_labelled_variant_shows_the_prior_or_the_rule_that_it_stands_for(pages):
    _, markdown = pages(data=FIVE_OF_30, vary={"prior": {"sceptic": "uniform(0, 0.2)"}})
    assert "| sceptic | `uniform(0, 0.2)` |" in markdown
    plan = {"decide": "P(p > 0.2) > 0.95", "trials": [10, 30], "truths": {"hoped": 0.4}}
    _, markdown = pages("plan", **plan, vary={"decide": {"strict": "P(p > 0.2) > 0.99"}})
    assert "| strict | `P(p > 0.2) > 0.99` |" in markdown


def test_a_check_is_open_only_when_something_is_wrong(pages):
    assert " open>" not in pages("rate", data={"events": [9, 11, 10, 12, 8, 10]})[0]
    assert (
        '<details class="check wrong" open>' in pages("rate", data={"events": [3, 50, 2, 90, 4]})[0]
    )
