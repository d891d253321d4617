"""Units, orders and axes that decide how a result reads. All counts are invented."""

import pytest
from scipy import stats

from runner.report import render_files
from runner.report.digits import Digits, Scale
from runner.report.ordinal import in_own_order
from runner.report.outline import outline
from runner.report.units import multiple_in


@pytest.mark.parametrize(
    ("unit", "multiple"),
    [
        ("per 1000 bed-days", 1e3),
        ("cases per 100,000 per year", 1e5),
        ("per year per 100 000 people", 1e5),
        ("Per 1.000 Tage", 1e3),
        ("per 1,00,000", 1e5),
        ("/100k", 1e5),
        ("per 10^6 words", 1e6),
        ("per 10⁵", 1e5),
        ("per 1e4", 1e4),
        ("per hundred thousand", 1e5),
        ("per 2.5 million", 2.5e6),
        ("per 100 km", 100),
        ("per 100km", 100),
        ("per 90 minutes", 90),
        ("1000 bed-days", 1e3),
        ("‰", 1e3),
        ("per hour", None),
        ("per 8-hour shift", None),
        ("30 s", None),
        ("per century", None),
        ("per m2", None),
        ("1/s", None),
        ("person-years", None),
        ("per unit of 1000 bed-days", None),
    ],
)
def test_a_unit_names_its_multiple(unit, multiple):
    assert multiple_in(unit) == multiple


def test_a_rate_is_shown_in_its_unit_and_exported_without_it(study):
    axes = {"rate": {"unit": "per 1000 bed-days"}}
    results = study(only={"kind": "rate", "axes": axes, "data": {"events": 16, "exposure": 4980}})
    files = render_files(results, ["md", "csv"])
    low, high = stats.gamma(16.5, scale=1000 / 4980).ppf([0.025, 0.975])
    assert f"between {low:.1f} and {high:.1f} per 1000 bed-days" in files["report.md"].decode()
    assert "shown for an exposure of 1,000" in files["report.md"].decode()
    unscaled = [text for name, text in files.items() if name.startswith("tables/report/only")]
    assert unscaled and not any(b"per 1000" in text for text in unscaled)


def test_a_proportion_is_shown_in_its_unit(pages):
    low, high = 1000 * stats.beta(61, 4941).ppf([0.025, 0.975])
    data, axes = {"successes": 60, "trials": 5000}, {"p": {"unit": "per 1,000 births"}}
    assert f"between {low:.1f} and {high:.1f} per 1,000 births" in pages(data=data, axes=axes)[1]


def test_a_few_categories_keep_their_written_order(study):
    counts = {"cold": 4, "cool": 0, "mild": 40, "warm": 61, "hot": 35}
    report = outline(study(only={"kind": "categories", "data": {"counts": counts}}))
    assert report.figures[0].plots[0].rows == list(counts)
    table = next(each for each in report.tables if each.name == "only.groups")
    assert [row[0] for row in table.rows] == list(counts)


@pytest.mark.parametrize(
    "labels",
    [
        ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree", "Don't know"],
        ["low", "medium", "high"],
        ["1", "2", "3+"],
    ],
)
def test_a_rating_scale_has_an_order_of_its_own(labels):
    assert in_own_order(sorted(labels)) == labels
    assert in_own_order([*labels, "red"]) is None


def test_a_group_with_no_events_does_not_flatten_the_others(study):
    data = {"by": ["A", "B"], "events": [19, 0], "exposure": [15000, 7000]}
    plot = outline(study(only={"kind": "rate", "data": data})).figures[0].plots[0]
    peak = stats.gamma(19.5, scale=1 / 15000).pdf(18.5 / 15000)
    assert peak < plot.y.range[1] < 2 * peak


def test_pieces_of_a_region_are_never_joined():
    assert (
        Digits(Scale(), -2).region([[1.1, 1.2], [1.201, 1.5]]) == "1.10 to 1.200 or 1.201 to 1.50"
    )
    # A reciprocal's region leaves out 0, however near to it the pieces come.
    reciprocal = [[-310.2, -0.002], [0.003, 420.7]]
    assert Digits(Scale(), 0).region(reciprocal) == "−310 to −0.002 or 0.003 to 421"
    assert Digits(Scale(), 0, error=4).region(reciprocal) == "−310 to 0 or 0 to 421"
