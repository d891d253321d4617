"""What a newcomer writes first either runs, or is refused with advice that gives the answer."""

import copy
import math
import re

import pytest

import runner
from runner.report import findings
from runner.results.compare import compare
from tests.studies import analyse, analyses, counts, refused

META_PRIOR = {"mu": "flat", "tau": "point(0)"}


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(*rows):
        (tmp_path / "data.csv").write_text("\n".join(rows))
        return {"file": "data.csv"}

    return save


def test_outcomes_in_the_spec_may_be_words():
    found = analyse(data={"outcome": ["W", "L", "W"], "success": "W"})
    assert found["parameters"]["p"]["mean"] == pytest.approx(3 / 5)
    assert found["data"]["reading"]["rows_dropped"] == 0


def test_results_that_record_only_the_success_still_match():
    data = {"outcome": ["W", "L", "W"], "success": "W"}
    new = dict(runner.run({"analyses": {"a": {"kind": "proportion", "data": data}}}))
    old = copy.deepcopy(new)
    old["analyses"]["a"]["data"]["reading"] = {"success": "W", "counted_as_failure": ["L"]}
    assert not compare(old, new).differences


def test_an_empty_amount_may_mean_zero(saved):
    data = saved("arm,spent", "A,4", "A,", "A,8", "A,") | {"value": "spent"}
    assert "means zero, add `missing: 0`" in refused("mean", data=data)
    assert analyse("mean", data=data | {"missing": 0})["parameters"]["mu"]["median"] == 3
    data = saved("arm,spent", "A,4", ",5") | {"value": "spent", "by": "arm"}
    assert "missing: 0" not in refused("mean", data=data)


def test_a_status_of_1_and_2_asks_which_is_the_event(saved):
    data = saved("time,status", "3,2", "5,1", "9,2") | {"event": "status"}
    assert "the event occurred" in refused(
        "regression", formula="time ~ 1", family="weibull", data=data
    )


def test_too_many_timestamps_are_told_how_to_become_days(saved):
    rows = (f"2026-01-01 {i // 3600:02}:{i // 60 % 60:02}:{i % 60:02},1" for i in range(10_001))
    data = saved("at,won", *rows) | {"outcome": "won"}
    assert "`over: day(COLUMN)`" in refused(data=data | {"over": "at"})
    assert len(analyse(data=data | {"over": "day(at)"})["history"]) == 1


def test_studies_may_be_named_by_author_and_year(saved):
    data = saved("author,year,yi,vi", "Z,2001,1,4", "A,2005,2,4", "A,1999,6,4") | {"estimate": "yi"}
    assert "`se: sqrt(vi)`" in refused("meta", prior=META_PRIOR, data=data | {"variance": "vi"})
    data |= {"se": "sqrt(vi)"}
    assert "[author, year]" in refused("meta", prior=META_PRIOR, data=data | {"by": "author"})
    found = analyse("meta", prior=META_PRIOR, data=data | {"by": ["author", "year"]})
    assert found["meta"]["order"] == ["Z, 2001", "A, 2005", "A, 1999"]
    assert found["parameters"]["mu"]["mean"] == pytest.approx(3)
    assert found["parameters"]["mu"]["sd"] == pytest.approx(2 / math.sqrt(3))


def test_correlations_are_pooled_as_z_and_reported_as_r():
    data = {"by": ["a", "b"], "r": [0.6, 0.8], "n": [103, 303]}
    assert "`correlation`" in refused("meta", prior=META_PRIOR, data=data)
    settings = {"prior": META_PRIOR, "measure": "correlation"}
    results = runner.run({"analyses": {"a": {"kind": "meta", "data": data, **settings}}})
    mu, z = results["analyses"]["a"]["parameters"]["mu"], (math.log(2) + 3 * math.log(3)) / 4
    assert (mu["mean"], mu["sd"]) == pytest.approx((z, 1 / 20))
    assert f"the correlation is {math.tanh(z):.2f}" in findings(results)[0].sentence
    assert "between -1 and 1" in refused("meta", data=data | {"r": [0.6, 1]}, **settings)
    assert "at least 4" in refused("meta", data=data | {"n": [3, 9]}, **settings)


def test_a_table_of_prior_probabilities_is_spelt_as_a_mixture():
    message = refused(prior={"0.5": "3/4", "1": "25%"}, data=counts(2, 2))
    prior = re.search("`prior: (.*)`", message)[1]
    found = analyse(prior=prior, data=counts(2, 2), ask={"q": "P(p == 1)"})
    assert found["answers"]["q"]["value"] == pytest.approx(4 / 7)


def test_an_analysis_named_as_a_prior_is_wrapped_in_posterior():
    first = {"kind": "proportion", "data": counts(1, 2)}
    with pytest.raises(runner.SpecError, match=r"prior: posterior\(first\)"):
        analyses(first=first, second={"kind": "proportion", "prior": "first"})
    assert analyses(jeffreys=first, second={"kind": "proportion", "prior": "jeffreys"})


def test_the_opposite_of_an_observation_is_written_with_not():
    chances = {"sick": 0.9, "well": 0.1}
    hypotheses = {name: {"likelihood": {"positive": p}} for name, p in chances.items()}
    assert "`not positive`" in refused("hypotheses", hypotheses=hypotheses, observed=["negative"])


def test_findings_count_the_segments_and_name_the_other_predictors(saved):
    rows = ["x,A,10,100,1", "x,B,40,100,2", "y,A,20,100,7", "y,B,21,100,9"]
    data = saved("site,arm,k,n,score", *rows)
    roles = {"by": "arm", "successes": "k", "trials": "n"}
    study = {
        "a": {"kind": "proportion", "control": "A", "for_each": "site", "data": data | roles},
        "b": {"kind": "anova", "formula": "score ~ site + arm", "data": data},
    }
    segments, anova = (each.sentence for each in findings(runner.run({"analyses": study})))
    assert "of 2 differences, 1 has a 95% interval above 0, and none below" in segments
    assert "The highest is for x, where B is higher than A" in segments
    assert anova.endswith("The table of effects also covers arm.")
