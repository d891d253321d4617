"""`control`, `split` and `advise`. All data are invented."""

from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, stats

import runner
from runner.report import findings, render_files
from runner.report.sections.history import FALSE_ALARMS
from tests.studies import analyse, arms, counts, refused

THREE = arms(B=(127, 1000), A=(96, 1000), C=(99, 1000))


def run(kind="proportion", **settings):
    return runner.run({"analyses": {"a": {"kind": kind, **settings}}})


def test_every_group_is_compared_with_the_control():
    found = analyse(data=THREE, control="A", better="lower")["comparisons"]
    assert list(found) == ["B", "C"]
    a, b = stats.beta(97, 905), stats.beta(128, 874)

    def below(bound):
        return integrate.quad(lambda x: a.pdf(x) * b.cdf(bound(x)), 0.03, 0.2, epsabs=1e-12)[0]

    assert found["B"]["lower"]["value"] == pytest.approx(below(lambda x: x), rel=1e-7)
    assert below(lambda x: x + found["B"]["difference"]["eti"][0]) == pytest.approx(0.025)
    assert below(lambda x: x * found["B"]["ratio"]["eti"][1]) == pytest.approx(0.975)


def test_of_two_groups_the_control_is_subtracted():
    found = analyse(data=arms(new=(5, 30), old=(9, 30)), control="old")
    assert found["comparison"] == found["comparisons"]["new"]
    assert found["comparison"]["difference"]["mean"] == pytest.approx(-4 / 32)


@pytest.mark.parametrize(("mean", "has_lift"), [(20, True), (0.5, False)])
def test_means_have_a_lift_only_if_they_are_positive(mean, has_lift):
    groups = {label: {"mean": mean, "sd": 3, "n": 40} for label in "AB"}
    found = analyse("mean", data={"groups": groups}, control="A")
    assert ("ratio" in found["comparisons"]["B"]) == has_lift


def test_the_finding_reads_in_the_direction_that_the_data_favour():
    results = run(data=THREE, control="A", better="lower")
    sentence = findings(results)[0].sentence
    assert "B is worse than A with probability 98.6%" in sentence
    assert "hardly distinguish C from A" in sentence
    assert "Probability of being better" in render_files(results, ["md"])["report.md"].decode()


@pytest.mark.parametrize(
    ("split", "shares"), [("equal", [0.5, 0.5]), ({"A": "50.2%", "B": "49.8%"}, [0.502, 0.498])]
)
def test_a_split_is_tested_by_chi_square(split, shares):
    results = run(data=arms(A=(9, 501_700), B=(9, 498_300)), split=split)
    tail = stats.chisquare([501_700, 498_300], np.multiply(shares, 1e6)).pvalue
    assert results["analyses"]["a"]["split"]["tail"] == pytest.approx(tail)
    assert results.passed == (tail > 0.001)


def test_a_small_group_gets_an_exact_tail():
    found = analyse(data=arms(A=(1, 18), B=(1, 2)), split={"A": 99, "B": 1})
    assert found["split"]["tail"] == pytest.approx(2 * stats.binom.sf(1, 20, 0.01))


def test_a_planned_group_with_no_rows_fails_the_split():
    assert not run(data=arms(A=(1, 90), B=(1, 90)), split={"A": 1, "B": 1, "C": 1}).passed


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"data": THREE, "control": "a"}, "Did you mean `A`"),
        ({"data": counts(1, 2), "control": "A"}, "has no groups"),
        ({"data": THREE, "split": {"A": 1, "B": 1}}, "no weight for `C`"),
        ({"data": THREE, "split": "even"}, "Write `equal`"),
        ({"data": THREE, "split": {"A": 1, "B": 1, "C": 0}}, "above 0"),
        ({"data": THREE, "advise": "P(p[A] > 0.5)"}, "not a condition"),
    ],
)
def test_mistakes_are_refused(settings, words):
    assert words in refused(**settings)


def test_a_clear_leader_of_paired_groups_has_a_finite_error():
    file = str(Path(__file__).parents[2] / "specs" / "data" / "eval-tries.csv")
    data = {"file": file, "by": "model", "outcome": "correct", "paired_by": "question"}
    found = analyse(data=data, control="released")
    leader, higher = found["ranking"]["candidate"], found["comparison"]["higher"]
    assert leader["error"] < 1e-3
    assert leader["best"] == pytest.approx(higher["value"], abs=leader["error"])


def test_a_tie_favours_neither_group():
    prior = "0.999 * point(0.1) + 0.001 * beta(1, 1)"
    results = run(data=arms(A=(10, 100), B=(10, 100)), control="A", prior=prior)
    assert "hardly distinguish B from A" in findings(results)[0].sentence


def test_missed_advice_is_shown_and_fails_nothing():
    results = run(data=counts(3, 40), advise=["P(p > 0.5) > 0.9", "P(p < 0.5) > 0.9"])
    assert results.passed
    assert [each["passed"] for each in results["analyses"]["a"]["advice"]] == [False, True]
    assert sum("Advice missed" in note for note in findings(results)[0].notes) == 1


def test_the_false_alarms_of_repeated_looks_match_a_simulation():
    walks = np.random.default_rng(0).standard_normal((50_000, 100)).cumsum(axis=1)
    passed = np.logical_or.accumulate(walks > stats.norm.ppf(0.95) * np.arange(1, 101) ** 0.5, 1)
    for looks, percent in FALSE_ALARMS.items():
        assert 100 * passed[:, looks - 1].mean() == pytest.approx(percent, abs=1)
