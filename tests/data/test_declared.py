"""What a spec must say of a column, and each mend followed word for word. All rows are invented."""

import pytest

pytestmark = pytest.mark.usefixtures("either_way")
YES = "file: d.csv, outcome: ok, success: Yes"


def answers(desk, *extra):
    return desk.save("ok\n" + "Yes\nNo\nNO\n" * 50 + "".join(f"{each}\n" for each in extra))


@pytest.mark.parametrize("third", ["Unsure", "-99", ".a", "-", "a: b", "null x", "1.50", "other"])
def test_a_third_outcome_is_refused_until_the_spec_places_it(desk, third):
    said = answers(desk, third, "Yes").refused(YES)
    assert f"`{third}` in 1 row (`d.csv`, row 152)" in said and "`No` in 100 rows" in said
    assert desk.sums(desk.mended(YES, "failure")) == {None: (51, 152)}
    assert desk.sums(desk.mended(YES, "missing_values")) == {None: (51, 151)}
    assert desk.sums(f"{YES}, failure: other") == {None: (51, 152)}
    assert third in desk.refused(f"{YES}, failure: No")


@pytest.mark.parametrize("twin", ["TRUE", "1"])
def test_another_spelling_of_the_success_is_never_a_failure(desk, twin):
    assert "row 152" in answers(desk, twin).refused(f"{YES}, failure: other")
    line = desk.mended(YES, "success").removeprefix(f"{YES}, ")
    assert desk.sums(f"file: d.csv, outcome: ok, {line}") == {None: (51, 151)}


def test_a_success_that_never_occurs_can_be_confirmed(desk):
    spec = "outcome: [passed, passed], success: pass"
    assert desk.sums(desk.mended(spec, "failure")) == {None: (0, 2)}


def test_an_outcome_may_be_named_like_a_missing_cell(desk):
    assert answers(desk, "NA").sums(f"{YES}, failure: [No, NA]") == {None: (50, 151)}
    assert desk.sums(f"{YES}, missing: drop") == {None: (50, 150)}


@pytest.mark.parametrize("mark", ["NA", "N/A", "NaN", "NULL"])
def test_a_label_that_may_be_missing_is_asked_about(desk, mark):
    desk.save("g,k\n" + "a,1\nb,0\n" * 90 + f"{mark},1\n" + "a,1\n" * 90)
    for spec in ("file: d.csv, events: k, by: g", 'file: d.csv, events: k, where: g != "b"'):
        assert "row 182, column `g`" in desk.refused(spec)
        assert desk.read(desk.mended(spec, "missing_values")).totals.sums["events"].sum() == 180
        assert desk.read(desk.mended(spec, "exact_labels")).totals.sums["events"].sum() == 181
    assert desk.sums(f'file: d.csv, events: k, by: g, where: g != "{mark}"')["a"] == (180, 180)
    inline = f"events: [1, 2], by: [a, {mark}]"
    assert desk.sums(desk.mended(inline, "missing_values")) == {"a": (1, 1)}


def test_declared_marks_are_missing_however_the_number_is_written(desk):
    rows = "".join(f"{i % 5}.{i:03}\n" for i in range(200))
    desk.save(f"x\n{rows}999.0\n.\n999\n{rows}")
    spec = "file: d.csv, value: x, missing_values: [999]"
    assert "row 202, column `x`: the value is missing" in desk.refused(spec)
    assert '`missing_values: [999, "."]`' in desk.refused(f"{spec}, missing: drop")
    found = desk.sums('file: d.csv, value: x, missing_values: [999, "."], missing: drop')
    assert found[None][:2] == pytest.approx((2.0995, 400))


@pytest.mark.parametrize(("one", "other"), [("10", "10.0"), ("1.1", "1.10"), ("0.001", "1.0e-3")])
def test_one_number_spelt_two_ways_is_refused(desk, one, other):
    desk.save("g,k\n" + f"{one},1\n" * 200 + f"{other},1\n")
    spec = "file: d.csv, events: k, by: g"
    assert f"row 202, column `g`: the labels `{one}` and `{other}`" in desk.refused(spec)
    assert len(desk.sums(desk.mended(spec, "exact_labels"))) == 2


def test_a_percentage_is_not_a_count(desk):
    desk.save("k,n\n100%,100\n0%,50\n")
    assert "a percentage, not a count" in desk.refused("file: d.csv, successes: k, trials: n")
    assert "a percentage, not a count" in desk.refused("successes: 100%, trials: 100")


@pytest.mark.parametrize(
    ("cells", "where", "total"),
    [
        ("week 8|week 9|week 10", 'x >= "week 9"', 6),
        ("Jan|Feb|Apr", 'x > "Feb"', 4),
        ("Q4 2025|Q1 2026|Q2 2026", 'x < "Q2 2026"', 3),
        ("9:05|10:00|23:59", 'x > "9:30"', 6),
        ("Nov-24|Dec-24|Jan-25", 'x >= "Dec-24"', 6),
        ("01/02/2026|02/03/2026|13/03/2026", 'x >= "2026-03"', 6),
        ("01/02/2026|02/03/2026|03/13/2026", 'x >= "1 Mar 2026"', 4),
        ("9007199254740992|9007199254740993|5", "x == 9007199254740993", 2),
        ("-9007199254740992|-9007199254740993|5", "x > -9007199254740993", 5),
        ("Nov|Dec|Jan", 'x > "Nov"', None),
        ("low|medium|high", 'x < "medium"', None),
        ("01/02/2026|02/03/2026|03/04/2026", 'x >= "2026-03"', None),
    ],
)
def test_where_orders_a_whole_column_as_over_does(desk, cells, where, total):
    desk.save("x,k\n" + "".join(f"{x},{2**i}\n" * 60 for i, x in enumerate(cells.split("|"))))
    spec = f"file: d.csv, events: k, where: '{where}'"
    if total is None:
        assert "can't be inferred" in desk.refused(spec)
    else:
        assert desk.sums(spec)[None][0] == 60 * total


def test_two_columns_of_long_numbers_or_of_dates_compare_exactly(desk):
    desk.save(
        "a,b,from,to,k\n9007199254740992,9007199254740993,13/01/2026,01/02/2026,1\n"
        "7,7,02/03/2026,14/02/2026,2\n"
    )
    assert desk.sums("file: d.csv, events: k, where: a == b") == {None: (2, 1)}
    assert desk.sums("file: d.csv, events: k, where: from < to") == {None: (1, 1)}


def test_dropping_is_remarked_on_only_if_it_is_uneven(desk):
    spec = "file: d.csv, outcome: ok, by: g, missing: drop"
    even = desk.save("g,ok\n" + "a,1\nb,0\na,\nb,\n" * 30).read(spec).reading.notes
    assert even == ("60 of 120 rows were dropped for a missing value in `ok`.",)
    (note,) = desk.save("g,ok\n" + "a,1\nb,0\nb,\n" * 30 + "a,\n").read(spec).reading.notes
    assert "30 of 60 in `b`, 1 of 31 in `a`" in note
