"""`for_each`, against `where` and against independent quadrature. All data are invented."""

import numpy as np
import pytest
from scipy import integrate, stats

import runner
from runner.analysis import segments
from runner.core.errors import SpecError
from runner.data import segments as reading
from runner.distributions.continuous import Beta, StudentT
from runner.distributions.positive import Gamma
from runner.questions.pairs import IndependentPairs
from runner.report import findings, render_files

ARMS = {"file": "rows.csv", "by": "arm"}


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    lines = [
        f"{site},{arm},{int(rng.random() < chance)},{rng.normal(10, 2):.2f},{rng.poisson(3)}"
        for _ in range(60)
        for site, chance in (("web", 0.7), ("ios", 0.3), ("tv", 0.7))
        for arm in "AB"
    ]
    (tmp_path / "rows.csv").write_text("\n".join(["site,arm,y,v,k", *lines]))
    monkeypatch.chdir(tmp_path)


def run(kind="proportion", **settings):
    return runner.run({"analyses": {"a": {"kind": kind, **settings}}})


def analyse(kind="proportion", **settings):
    return run(kind, **settings)["analyses"]["a"]


CASES = [
    ("proportion", {"outcome": "y"}, "P(p[B] / p[A] - 1 > -0.02)"),
    ("mean", {"value": "v"}, "P(mu[B] < mu[A] + 0.1)"),
    ("rate", {"events": "k", "exposure": 2}, "P(rate[B] > 1.4)"),
]


@pytest.mark.parametrize("most_checked", [30, 0])
@pytest.mark.parametrize(("kind", "roles", "question"), CASES)
def test_a_segment_is_its_rows_analysed_alone(kind, roles, question, most_checked, monkeypatch):
    monkeypatch.setattr(segments, "MAX_CHECKED", most_checked)
    shared = {"control": "A", "ask": {"q": question}}
    data = ARMS | roles | {"where": 'site != "tv"'}
    own = analyse(kind, for_each="site", data=data, **shared)["each"]["web"]
    alone = analyse(kind, data=data | {"where": 'site == "web"'}, **shared)
    assert own["data"]["totals"] == pytest.approx(alone["data"]["totals"])
    assert own["data"]["reading"]["rows_filtered"] == 240
    assert own["answers"]["q"]["value"] == pytest.approx(alone["answers"]["q"]["value"], abs=1e-7)
    for name, summary in alone["parameters"].items():
        assert own["parameters"][name]["eti"] == pytest.approx(summary["eti"])
        assert own["parameters"][name].get("distribution") == summary.get("distribution")
    for key in ("difference", "ratio"):
        found, exact = own["comparison"][key], alone["comparison"][key]
        slack = found["error"] + exact["error"] + 1e-9
        assert slack < 1e-4
        for field in ("mean", "sd", "median", "eti"):
            assert found[field] == pytest.approx(exact[field], abs=slack)


def test_the_file_is_read_once(monkeypatch):
    passes, read = [], reading.file_batches
    monkeypatch.setattr(reading, "file_batches", lambda *a: passes.append(1) or read(*a))
    found = analyse(for_each=["site", "arm"], data={"file": "rows.csv", "outcome": "y"})
    assert list(found["each"])[:3] == ["ios, A", "ios, B", "tv, A"]
    assert len(passes) == 1


def test_a_gate_must_hold_in_every_segment_and_the_report_has_one_table():
    data = {"file": "rows.csv", "outcome": "y"}
    results = run(for_each="site", data=data, expect="P(p > 0.5) > 0.9", advise="mean(p) > 0")
    assert not results.passed
    assert results["analyses"]["a"]["expectations"][0]["missed_by"] == ["ios"]
    assert findings(results)[0].gates[0].detail.startswith("for ios, it is")
    files = render_files(results, ["md"])
    assert [name for name in files if name.endswith(".svg")] == ["figures/a.each.svg"]
    assert results.tables["a"].count("\n") == 4


def test_a_custom_model_and_its_variants_are_repeated():
    found = analyse(
        "model",
        for_each="site",
        parameters={"p": "beta(1, 1)"},
        likelihood="y ~ bernoulli(p)",
        data={"file": "rows.csv"},
        vary={"parameters": [{"p": "beta(2, 2)"}]},
    )
    table = np.genfromtxt("rows.csv", delimiter=",", names=True, dtype=None, encoding=None)
    successes = table["y"][table["site"] == "ios"].sum()
    assert found["each"]["ios"]["parameters"]["p"]["mean"] == pytest.approx((successes + 1) / 122)
    varied = found["variants"][0]["each"]["ios"]
    assert varied["parameters"]["p"]["mean"] == pytest.approx((successes + 2) / 124)


@pytest.mark.parametrize(
    ("kind", "settings", "words"),
    [
        ("regression", {"formula": "v ~ arm"}, "the coefficient b[arm=B] runs from"),
        ("anova", {"formula": "v ~ arm"}, "the finding for each of the 3 values"),
        ("contingency", {"data": {"row": "arm", "column": "y"}}, "the odds ratio runs from"),
        (
            "mean",
            {"data": {"value": "v"}, "ask": {"gain": "eti(mu - 10)"}, "finding": "gain"},
            "“Gain” runs from",
        ),
    ],
)
def test_the_finding_is_of_what_the_kind_estimates(kind, settings, words):
    data = {"file": "rows.csv", **settings.get("data", {})}
    results = run(kind, **settings | {"for_each": "site", "data": data})
    assert words in findings(results)[0].sentence
    assert b"ios" in b"".join(render_files(results, ["csv"]).values())


def test_units_are_those_of_each_segment():
    data = ARMS | {"outcome": "y", "unit": "k"}
    own = analyse("proportion", for_each="site", data=data | {"where": 'arm == "A"'})["each"]["tv"]
    alone = analyse("proportion", data=data | {"where": 'arm == "A" and site == "tv"'})
    assert own["parameters"]["p[A]"]["eti"] == pytest.approx(alone["parameters"]["p[A]"]["eti"])


def test_rows_with_no_segment_are_dropped_with_a_note(tmp_path):
    (tmp_path / "rows.csv").write_text("site,y\nweb,1\n,0\nweb,0\nios,1\n")
    found = analyse(for_each="site", data={"file": "rows.csv", "outcome": "y", "missing": "drop"})
    assert list(found["each"]) == ["ios", "web"]
    assert "1 of 4 rows was dropped" in found["notes"][0]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"for_each": "sight"}, "`site`"),
        ({"data": {"successes": 1, "trials": 2}}, "reads no rows from a file"),
        ({"text": "{{ mean(p[A]) }}"}, "has a different value in each segment"),
        ({"control": "C"}, "error: There is no group `C`"),
        (
            {
                "control": "A",
                "data": ARMS | {"outcome": "y", "where": 'site != "tv" or arm == "B"'},
            },
            "Where `site` is `tv`",
        ),
    ],
)
def test_mistakes_are_refused(settings, words):
    with pytest.raises(SpecError, match=words):
        run(**{"for_each": "site", "data": ARMS | {"outcome": "y"}} | settings)


@pytest.mark.parametrize(
    ("family", "frozen", "first", "second"),
    [
        (Beta, stats.beta, (1, 40), (3, 25)),
        (Beta, stats.beta, (1, 300), (1, 200)),
        (Beta, stats.beta, (12, 2), (30, 1)),
        (Beta, stats.beta, (5e4, 5e5), (20, 150)),
        (Gamma, lambda a, b: stats.gamma(a, scale=1 / b), (0.5, 2), (7, 3)),
        (StudentT, stats.t, (3, 10, 1), (8, 11, 0.4)),
    ],
)
def test_the_fixed_rule_is_within_its_stated_error(family, frozen, first, second):
    pairs = IndependentPairs(*(family(*np.array(each)[:, None]) for each in (first, second)))
    x, y = frozen(*first), frozen(*second)

    def below(shift, slope):
        def chance(u):
            return y.sf((x.ppf(u) - shift) / slope)

        return integrate.quad(chance, 0, 1, epsabs=1e-9, epsrel=1e-9, limit=200)[0]

    (chance,), (error,) = pairs.chances(0.01, 1.1)
    assert abs(chance - below(0.01, 1.1)) <= error + 1e-8
    low, error, _ = pairs.quantiles([0.025], ratio=False)[:, 0]
    assert error < np.inf
    assert below(low - error, 1) - 1e-8 < 0.025 < below(low + error, 1) + 1e-8
