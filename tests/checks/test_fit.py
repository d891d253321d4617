"""Rows against the model. All data are invented."""

import numpy as np
import pytest
import yaml
from scipy import stats

from runner.spec import read_study
from runner.study import run_study
from tests.checks.helpers import many, noted, rows
from tests.studies import analyse, counts

VARY = "times as much as a common"
UNEVEN = [2, 30, 5, 41, 12, 3, 27, 9]


def test_the_variance_ratio_is_pearsons():
    trials = np.array([50, 60, 40, 70, 50, 45, 55, 30])
    found = analyse(data=counts(UNEVEN, trials.tolist()))
    pearson = stats.chi2_contingency([UNEVEN, trials - UNEVEN]).statistic
    mean = 7 * trials.sum() / (trials.sum() - 1)
    ratio, bound = rows(found, "fit")["All rows"]
    assert ratio["value"] == pytest.approx(pearson / mean)
    assert bound["value"] == pytest.approx(stats.chi2.isf(0.05, 7) / 7, abs=bound["error"])
    assert noted(found, VARY)


def test_one_uneven_group_among_many_is_named():
    groups = {f"g{i}": {"events": [15, 17, 14, 16] * 10} for i in range(30)}
    found = analyse("rate", data={"groups": groups | {"odd": {"events": UNEVEN}}})
    assert noted(found, "The rows of odd are overdispersed")


@pytest.mark.parametrize(
    "data", [{"outcome": [1] * 30 + [0] * 30}, counts(3, 9), counts([0, 0], [9, 9])]
)
def test_rows_that_cannot_show_it_are_not_checked(data):
    assert (
        "not checked: overdispersion can't be detected"
        in analyse(data=data)["checks"]["fit"]["summary"]
    )


def test_rows_drawn_from_the_model_seldom_earn_the_note():
    """Sizes are very uneven and events often rare, where the chi-squared would mislead."""
    rng, specs = np.random.default_rng(4), []
    for _ in range(150):
        sizes = np.ceil(rng.lognormal(2, rng.uniform(0, 2.5), rng.integers(2, 40)))
        p = 10 ** rng.uniform(-3, -0.1)
        specs += [
            {
                "kind": "proportion",
                "data": counts(rng.binomial(sizes.astype(int), p).tolist(), sizes.tolist()),
            },
            {
                "kind": "rate",
                "data": {"events": rng.poisson(sizes * p).tolist(), "exposure": sizes.tolist()},
            },
        ]
    assert sum(noted(found, VARY) for found in many(specs)) <= 2


def run_in(folder, analysis):
    (folder / "study.yaml").write_text(yaml.safe_dump({"analyses": {"a": analysis}}))
    return run_study(read_study(folder / "study.yaml"))["analyses"]["a"]


@pytest.mark.parametrize(
    "analysis",
    [
        {"kind": "proportion", "data": counts(UNEVEN, 50)},
        {"kind": "proportion", "prior": "jeffreys", "data": {"successes": UNEVEN, "failures": 20}},
        {"kind": "rate", "data": {"events": UNEVEN}},
        {
            "kind": "rate",
            "prior": "gamma(2, 1)",
            "data": {"file": "d.csv", "events": "seen it", "exposure": "n"},
        },
        {
            "kind": "proportion",
            "data": {
                "file": "d.csv",
                "successes": "seen it",
                "trials": 50,
                "by": "arm",
                "where": "n > 0",
            },
        },
    ],
)
def test_the_mend_runs_and_widens_the_interval(analysis, tmp_path):
    lines = [f"{k},50,A" for k in UNEVEN] + ["10,50,B", "11,50,B"]
    (tmp_path / "d.csv").write_text("\n".join(["seen it,n,arm", *lines]))
    found = run_in(tmp_path, analysis)
    assert noted(found, "add `unit: row` to `data`")
    mended = run_in(tmp_path, analysis | {"data": analysis["data"] | {"unit": "row"}})
    before, after = (next(iter(each["parameters"].values())) for each in (found, mended))
    assert np.ptp(after["eti"]) > 2 * np.ptp(before["eti"])
    assert after["eti"][0] < before["median"] < after["eti"][1]
    assert not noted(mended, VARY)


def test_an_outlier_among_normal_values():
    sample = [*np.random.default_rng(5).normal(25, 5, 60).tolist(), -44]
    found = analyse("mean", data={"value": sample})
    assert noted(found, "−44 lies")
    out, _ = rows(found, "fit")["The farthest value"]
    assert out["value"] == pytest.approx(-stats.zscore(sample, ddof=1)[-1])


def test_normal_values_seldom_earn_the_note():
    rng = np.random.default_rng(6)
    samples = (rng.normal(1e6, 3, n).tolist() for n in rng.integers(4, 200, 150))
    found = many({"kind": "mean", "data": {"value": sample}} for sample in samples)
    assert all("fit" in each["checks"] for each in found)
    assert sum(bool(each["notes"]) for each in found) <= 1


def test_summaries_have_no_values_to_check():
    data = {"mean": [1, 1, 1, 1, 1, 90], "sd": 1, "n": 3}
    assert (
        "not checked: the check needs 4" in analyse("mean", data=data)["checks"]["fit"]["summary"]
    )
