"""Assumptions that the data contradict, and the advice that follows. All data are invented."""

import math
import re
import shutil

import numpy as np
import pytest
import yaml
from scipy import integrate, stats

from runner.core.errors import SpecError
from runner.kinds.effect_variances import contradiction
from runner.spec import read_study
from runner.study import run_study
from tests.studies import analyse, refused


@pytest.fixture
def run(tmp_path):
    def run(**analyses):
        (tmp_path / "study.yaml").write_text(
            yaml.safe_dump({"analyses": analyses}, sort_keys=False)
        )
        return run_study(read_study(tmp_path / "study.yaml"))["analyses"]

    return run


def pasted(message, key):
    """The first line of YAML that a message shows for this key."""
    return yaml.safe_load(re.search(f"`({key}: [^`]*)`", message)[1])


def two_groups(first, second):
    groups = [dict(zip(("mean", "sd", "n"), each, strict=True)) for each in (first, second)]
    return {"data": {"groups": dict(zip("tc", groups, strict=True))}, "contrast": ["t", "c"]}


def bayes_factor(t, df, root_size):
    def joint(delta):
        return stats.nct.pdf(t, df, delta * root_size) * stats.cauchy.pdf(delta, 0, 0.5**0.5)

    return integrate.quad(joint, -6, 6, points=[0, t / root_size])[0] / stats.t.pdf(t, df)


@pytest.mark.parametrize("groups", [((58, 20, 10), (50, 2, 100)), ((51, 2, 12), (48, 9, 90))])
def test_unequal_spreads_are_asked_about_and_either_answer_is_right(groups):
    (_, s1, n1), (_, s2, n2) = groups
    spec = two_groups(*groups) | {"ask": {"bf": "bf(delta != 0)"}}
    found = analyse("effect", **spec, **pasted(refused("effect", **spec), "variances"))
    t = stats.ttest_ind_from_stats(*groups[0], *groups[1], equal_var=False).statistic
    a, b = s1**2 / n1, s2**2 / n2
    df = (a + b) ** 2 / (a**2 / (n1 - 1) + b**2 / (n2 - 1))
    wanted = bayes_factor(t, df, math.sqrt((s1**2 + s2**2) / 2 / (a + b)))
    assert found["answers"]["bf"]["value"] == pytest.approx(wanted, rel=1e-6)
    assert "Welch" in found["notes"][0]

    found = analyse("effect", **spec, variances="equal")
    t = stats.ttest_ind_from_stats(*groups[0], *groups[1]).statistic
    wanted = bayes_factor(t, n1 + n2 - 2, (1 / n1 + 1 / n2) ** -0.5)
    assert found["answers"]["bf"]["value"] == pytest.approx(wanted, rel=1e-6)
    assert "as stated" in found["notes"][0]


def test_unequal_spreads_in_groups_of_one_size_do_not_matter():
    assert not analyse("effect", **two_groups((58, 20, 50), (50, 2, 50))).get("notes")


def test_variances_need_two_groups_with_their_spreads():
    assert "Remove" in refused("effect", data={"value": [1, 2, 4]}, variances="unequal")
    assert "`sd`" in refused("effect", data={"t": 2, "n": [9, 30]}, variances="unequal")
    assert "one value" in refused("effect", **two_groups((1, 0, 1), (2, 1, 9)), variances="unequal")


def test_clean_groups_are_seldom_asked_about():
    rng, asked = np.random.default_rng(0), 0
    for trial in range(6000):
        draws = [rng.normal(3, 1, n) for n in rng.integers(2, [15, 200])]
        draws = [x.round() if trial % 2 else x for x in draws]
        samples = [{"label": "g", "n": x.size, "sd": x.std(ddof=1)} for x in draws]
        asked += any(each["sd"] for each in samples) and bool(contradiction(samples, 0.95))
    assert asked < 6


RATINGS = [1, 2, 3, 4, 5] * 9


@pytest.mark.parametrize(
    "codes", [[999], [999] * 5, [999] * 45, [999] * 90, [-99] * 9, [-99, 99] * 4, [997, 998, 999]]
)
def test_far_values_lead_the_notes_however_many(codes):
    for kind in ("mean", "effect"):
        note = analyse(kind, data={"value": RATINGS + codes})["notes"][0]
        assert note.startswith(f"{len(codes)} of the {45 + len(codes)} values")
        assert str(codes[-1]) in note and "from 1 to 5" in note


def test_far_values_in_one_group_and_in_pairs():
    coded, clean = RATINGS + [999] * 5, (RATINGS * 2)[3:53]
    groups = {"groups": {"a": {"value": clean}, "b": {"value": coded}}}
    for kind in ("mean", "effect"):
        found = analyse(kind, data=groups, contrast=["a", "b"])
        assert found["notes"][0].startswith("5 of the 50 values of `b`")
    found = analyse("effect", data={"value": coded, "minus": clean})
    assert found["notes"][0].startswith("5 of the 50 differences")
    long = {"value": coded + clean, "by": ["a"] * 50 + ["b"] * 50, "paired_by": [*range(50)] * 2}
    assert "5 of the 50 differences" in analyse("mean", data=long, contrast=["a", "b"])["notes"][0]


@pytest.mark.parametrize("count", [3, 6000, 50_000])
def test_far_values_in_a_large_file(run, tmp_path, count):
    (tmp_path / "v.csv").write_text("\n".join(map(str, ["v", *RATINGS * 1200, *[999] * count])))
    found = run(a={"kind": "mean", "data": {"file": "v.csv", "value": "v"}})["a"]
    note = found["notes"][0]
    assert note.startswith(f"{count:,} of the")
    data = (
        {"file": "v.csv", "value": "v"} | pasted(note, "missing_values") | pasted(note, "missing")
    )
    mended = run(a={"kind": "mean", "data": data}, b={"kind": "effect", "data": data})
    assert mended["a"]["parameters"]["mu"]["mean"] == pytest.approx(3)
    assert mended["b"]["data"]["samples"][0]["mean"] == pytest.approx(3)


def test_groups_on_different_scales_and_two_valued_data_have_no_far_values():
    groups = {"a": {"value": RATINGS}, "b": {"value": [1000 + x for x in RATINGS]}}
    for data in ({"groups": groups}, {"value": [0, 1, 1] * 9}):
        assert "far from" not in str(analyse("mean", data=data).get("notes"))


DAYS = "day,k,n,later\n1,11,100,3\n2,17,120,4\n3,9,80,5\n"


def counting(prior=None, **data):
    data = {"file": "days.csv", "successes": "k", "trials": "n"} | data
    return {"kind": "proportion", "data": data} | (
        {"prior": f"posterior({prior})"} if prior else {}
    )


@pytest.mark.parametrize("file", ["days.csv", "./days.csv", "day*.csv", "copy.csv"])
def test_the_same_rows_are_refused_however_the_file_is_named(run, tmp_path, file):
    (tmp_path / "days.csv").write_text(DAYS)
    shutil.copy(tmp_path / "days.csv", tmp_path / "copy.csv")
    with pytest.raises(SpecError, match="`first` read the same rows"):
        run(first=counting(), a=counting("first", file=file))
    assert run(a=counting(file=file))["a"]["parameters"]["p"]["distribution"] == "beta(38, 264)"


def test_overlapping_rows_are_refused_and_the_advice_counts_each_once(run, tmp_path):
    (tmp_path / "days.csv").write_text(DAYS)
    first = counting(where="day <= 2")
    with pytest.raises(SpecError, match="some of the same rows") as refusal:
        run(first=first, a=counting("first", where="day >= 2"))
    found = run(first=first, a=counting("first", **pasted(str(refusal.value), "where")))
    assert found["a"]["parameters"]["p"]["distribution"] == "beta(38, 264)"


def test_rows_are_traced_through_a_chain_and_other_columns_are_new_data(run, tmp_path):
    (tmp_path / "days.csv").write_text(DAYS)
    chain = {"first": counting(where="day == 1"), "second": counting("first", where="day == 2")}
    with pytest.raises(SpecError, match="`first`, which `second` depends on"):
        run(**chain, a=counting("second", where="day != 2"))
    found = run(first=counting(), a=counting("first", successes="later"))
    assert found["a"]["parameters"]["p"]["distribution"] == "beta(50, 552)"


def test_a_custom_model_does_not_count_rows_twice(run, tmp_path):
    (tmp_path / "days.csv").write_text(DAYS)

    def model(prior, column):
        likelihood = f"{column} ~ binomial(n, p)"
        return {
            "kind": "model",
            "parameters": {"p": prior},
            "likelihood": likelihood,
            "data": {"file": "days.csv"},
        }

    with pytest.raises(SpecError, match="twice"):
        run(first=model("beta(1, 1)", "k"), a=model("posterior(first)", "k"))
    found = run(first=model("beta(1, 1)", "k"), a=model("posterior(first)", "later"))
    assert found["a"]["parameters"]["p"]["mean"] == pytest.approx(50 / 602, rel=1e-5)


def test_an_alias_is_the_same_data_and_equal_numbers_are_not(run):
    first = {"kind": "proportion", "data": {"successes": 7, "trials": 20}}
    again = first | {"prior": "posterior(first)"}
    with pytest.raises(SpecError, match="the same data"):
        run(first=first, a=again)
    found = run(first=first, a=again | {"data": dict(first["data"])})
    assert found["a"]["parameters"]["p"]["distribution"] == "beta(15, 27)"
