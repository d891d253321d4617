"""`where`, `missing`, `success` and `over`. All rows are invented."""

import pytest

PEOPLE = "arm,age,Body mass,member,day,note,k\n" + 20 * (
    "A,17,50.5,TRUE,2026-01-04,,1\n"
    "A,18,60,FALSE,2026-01-05 10:30,late,2\n"
    "B,40,70,TRUE,2026-01-06,A,4\n"
    "C,NA,80,FALSE,2026-02-01,C,8\n"
)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ('arm == "A"', 1 + 2),
        ('"A" != ARM', 4 + 8),
        ('arm != "C" and 18 <= age < 40', 2),
        ('arm == "C" or age > 17', 2 + 4 + 8),
        ('column("Body mass") / 10 > 6', 4 + 8),
        ("k * 0.1 + 0.2 == 0.3", 1),
        ("member", 1 + 4),
        ("not member", 2 + 8),
        ("member == true", 1 + 4),
        ('member == "true"', 1 + 4),
        ('day <= "2026-01-05"', 1 + 2),
        ('day == "2026-01"', 1 + 2 + 4),
        ('day > "2026-01-05 09:00"', 2 + 4 + 8),
        ('note == ""', 1),
        ("k > 1 and note == arm", 8),
        ("k < 8 and age > 10 * k - 1", 1 + 4),
    ],
)
def test_where_keeps_rows(desk, where, rows):
    found = desk.save(PEOPLE).read(f"file: d.csv, events: k, where: '{where}'")
    assert found.totals.sums["events"][0] == 20 * rows
    assert found.reading.account["rows_filtered"] == 80 - 20 * rows.bit_count()


@pytest.mark.parametrize(
    ("where", "said"),
    [
        ("age > 17", "row 5, column `age`: the value is missing"),
        ("arm == B", 'quote it: `"B"`'),
        ('arm == "b"', "differ only in letter case"),
        ('note == "lates" and k > 1', "leaves no rows. `lates`"),
        ("k > 100", "leaves no rows"),
        ("agee > 1", "Did you mean `age`?"),
        ("day > 2026-01-05", "quote it"),
        ('day > "01/05/2026"', "year first"),
        ('k > "2"', "Remove the quotes"),
        ("k + 1", "not a condition"),
        ('"A"', "not a condition"),
        ("read_csv(1)", "no function `read_csv`"),
    ],
)
def test_where_is_refused(desk, where, said):
    assert said in desk.save(PEOPLE).refused(f"file: d.csv, events: k, where: '{where}'")


def test_where_compares_dates_as_dates(desk):
    desk.save("day,k\n31/12/2025,1\n02/01/2026,2\n")
    assert desk.sums('file: d.csv, events: k, where: day >= "2026-01-01"') == {None: (2, 1)}


def test_a_value_that_where_never_meets_is_noted(desk):
    found = desk.save(PEOPLE).read('file: d.csv, events: k, where: arm == "A" or arm == "Z"')
    assert "`Z`, which `where` names, never occurs" in found.reading.notes[0]


@pytest.mark.usefixtures("either_way")
def test_every_row_is_accounted_for(desk):
    desk.save(PEOPLE)
    reading = desk.read("file: d.csv, value: AGE, by: arm, where: k > 1, missing: drop").reading
    assert reading.account == {
        "files": ["d.csv"],
        "rows_read": 80,
        "rows_filtered": 20,
        "rows_dropped": 20,
        "rows_used": 40,
        "where": "k > 1",
        "columns": {"value": "age", "by": "arm"},
    }
    (note,) = reading.notes
    assert note.startswith("20 of 60 rows were dropped for a missing value in `age`.")
    assert "20 of 20 in `C`, 0 of 20 in `A`, 0 of 20 in `B`" in note


def test_a_number_beside_a_file_is_a_constant(desk):
    desk.save("heads,2024\n3,9\n4,9\n")
    assert desk.sums("file: d.csv, successes: heads, trials: 10") == {None: (7, 20)}
    assert desk.sums("file: d.csv, successes: heads, trials: 2024") == {None: (7, 18)}


def test_outcomes_are_read_in_any_spelling(desk):
    desk.save("won\nYES\nno\nTrue\n0\n1.0\n")
    assert desk.sums("file: d.csv, outcome: won") == {None: (3, 5)}


def test_success_names_the_value_that_counts(desk):
    desk.save("voice\npassive\nactive\nmiddle\nNA\n")
    spec = "file: d.csv, outcome: voice, missing: drop"
    found = desk.read(f"{spec}, success: passive, failure: other")
    assert desk.by_label(found.totals) == {None: (1, 3)}
    assert found.reading.account["counted_as_failure"] == ["active", "middle"]
    assert "never occurs" in desk.read(f"{spec}, success: none, failure: other").reading.notes[0]
    assert "Did you mean `success: passive`" in desk.refused(f"{spec}, success: pasive")
    assert "row 2, column `voice`" in desk.refused(spec)
    desk.save("voice\npassive\nPassive\n")
    assert "differ only in letter case" in desk.refused(f"{spec}, success: passive")


@pytest.mark.parametrize(
    ("success", "held", "near"),
    [
        ("passive", "active", False),
        ("converted", "not converted", False),
        ("active", "inactive", False),
        ("yes", "no", False),
        ("1", "10", False),
        ("yes", "TRUE", True),
        ("won", "win", True),
        ("pass", "passed", True),
        ("Left", "left", True),
    ],
)
def test_an_absent_success_is_a_misspelling_only_if_it_looks_like_one(desk, success, held, near):
    spec = f"outcome: [{held}], success: {success}"
    assert "never occurs" in (desk.refused(spec) if near else desk.read(spec).reading.notes[0])


def test_groups_that_share_a_file_count_its_rows_once(desk):
    groups = "{a: {where: k == 1}, b: {where: k == 2}}"
    account = desk.save(PEOPLE).read(f"file: d.csv, events: k, groups: {groups}").reading.account
    assert [account[f"rows_{fate}"] for fate in ("read", "filtered", "used")] == [80, 40, 40]


def test_success_need_not_occur_in_every_group(desk):
    desk.save("r\npass\n", "a.csv").save("r\npast\n", "b.csv")
    sums = desk.sums("outcome: r, success: pass, groups: {a: {file: a.csv}, b: {file: b.csv}}")
    assert sums == {"a": (1, 1), "b": (0, 1)}


@pytest.mark.parametrize(
    ("cells", "steps"),
    [
        ("10|9|9.0|-1.5", [-1.5, 9, 10]),
        ("10,5|9|0,25", [0.25, 9, 10.5]),
        ("1,500|950", None),
        ("2026-01-10|2025-12-31", ["2025-12-31", "2026-01-10"]),
        ("01/02/2026|13/01/2026", ["2026-01-13", "2026-02-01"]),
        ("2/1/2026|1/13/2026", ["2026-01-13", "2026-02-01"]),
        ("01.02.2026|02.01.2026", ["2026-01-02", "2026-02-01"]),
        ("1 Feb 2026|January 13th, 2026|2026/1/13", ["2026-01-13", "2026-02-01"]),
        ("1/13/2026 1:00 PM|1/13/2026 9:00 AM", ["2026-01-13 09:00:00", "2026-01-13 13:00:00"]),
        (
            "2026-01-02T00:30+02:00|2026-01-01T23:00Z",
            ["2026-01-01 22:30:00", "2026-01-01 23:00:00"],
        ),
        ("Jan 2026|Dec 2025", ["Dec 2025", "Jan 2026"]),
        ("2026-10|2026-09", ["2026-09", "2026-10"]),
        ("week 10|week 9", ["week 9", "week 10"]),
        ("Q1 2026|Q4 2025", ["Q4 2025", "Q1 2026"]),
        ("2026-W01|2025-W52", ["2025-W52", "2026-W01"]),
        ("May|April", ["April", "May"]),
        ("Jan|Feb|Oct|Nov", ["Jan", "Feb", "Oct", "Nov"]),
        ("Mar|Feb|Jan", ["Jan", "Feb", "Mar"]),
        ("Jun|Mar|May|Apr", ["Mar", "Apr", "May", "Jun"]),
        ("Oct|Nov|Dec|Jan|Feb|Mar", None),
        ("Dec|Feb|Jan|Nov", None),
        ("Jan|Dec|Nov", None),
        ("Dec|Jan", None),
        ("Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Jan|Feb|Mar", None),
        ("Mon|Tue|Fri", ["Mon", "Tue", "Fri"]),
        ("Thu|Fri|Mon|Tue|Wed", None),
        ("Q3|Q4|Q1|Q2", None),
        ("week 51|week 52|week 1", None),
        ("Jan-25|Feb-25", ["Jan-25", "Feb-25"]),
        ("Mar-25|Jan-25|Feb-25", ["Jan-25", "Feb-25", "Mar-25"]),
        ("Jan-25|Nov-24|Dec-24", ["Nov-24", "Dec-24", "Jan-25"]),
        ("Oct-24|Jan-25|Apr-25", ["Oct-24", "Jan-25", "Apr-25"]),
        ("Mar-01|Jun-99", ["Jun-99", "Mar-01"]),
        ("Jan '25|Jun '24", ["Jun '24", "Jan '25"]),
        ("2-Feb|26-Jan", ["26-Jan", "2-Feb"]),
        ("30-Jan|31-Jan|01-Feb", ["30-Jan", "31-Jan", "01-Feb"]),
        ("Jan-25|Mar-24", None),
        ("30-Dec|31-Dec|1-Jan", None),
        ("03/04/2026|04/03/2026", None),
        ("13/01/2026|01/13/2026", None),
        ("03/04|04/03", None),
        ("before|after", None),
        ("1|2|later", None),
    ],
)
def test_over_sorts_numbers_as_numbers_and_dates_as_dates(desk, cells, steps):
    desk.save("at\tk\n" + "".join(f"{cell}\t1\n" for cell in cells.split("|")))
    spec = "file: d.csv, events: k, over: at"
    if steps is None:
        assert "can't be inferred" in desk.refused(spec)
    else:
        assert [at for at, _ in desk.read(spec).history] == steps
