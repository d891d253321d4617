"""Text files as people save them. All rows are invented."""

import pytest

SPEC = "file: d.csv, by: site, events: faults, exposure: hours"
HEADER = "site,faults,hours\n"
ROWS = "Köln,3,0.75\nLyon,1204,1250.5\n" * 50
CLEAN = HEADER + ROWS
RESULT = {"Köln": (150, 37.5), "Lyon": (60200, 62525)}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

pytestmark = pytest.mark.usefixtures("either_way")

SAVED = {
    "clean": CLEAN,
    "no last newline": CLEAN.rstrip(),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("75\n", "75\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": EUROPEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "points for thousands": EUROPEAN.replace("1204", "1.204").replace("1250", "1.250"),
    "spaces for thousands": EUROPEAN.replace("1204", "1\u202f204").replace("1250", "1 250"),
    "commas for thousands": CLEAN.replace("1204", '"1,204"').replace("1250.5", '"1,250.5"'),
    "title": 'Faults, by "site\nExported today\n\n' + CLEAN,
    "padded title": "Hours,,\n,,\n" + CLEAN,
    "blank rows": CLEAN.replace("75\n", "75\n\n,,\n  \n,\n"),
    "blank rows of full width": CLEAN.replace("75\n", "75\n,,\n"),
    "header case": " Site , FAULTS ,Hours\u00a0\n" + ROWS,
    "padded cells": CLEAN.replace(",", " , "),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "padded quotes": CLEAN.replace("Köln", '  "Köln" '),
    "floats": CLEAN.replace(",3,", ",3.0,").replace("1250.5", "1.2505E+03"),
    "percentages": CLEAN.replace("0.75", "75%").replace("1250.5", "125050 %"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below": HEADER + ROWS.replace("\n", ",\n"),
    "trailing separator above": HEADER.replace("\n", ",\n") + ROWS,
    "header again": HEADER + ROWS.replace("0.75\n", "0.75\n" + HEADER),
    "joined files": 2 * ("\ufeff" + HEADER + ROWS[: len(ROWS) // 2]),
    "long notes": "site,faults,hours,notes\n" + ROWS.replace("\n", ',"a, ""b""\nc"\n'),
    "a null in a note": "site,faults,hours,notes\n"
    + ROWS.replace("75\n", "75,\0\n").replace(".5\n", ".5,\n"),
    "a header of two lines": 'site,faults,hours,"notes,\nif any"\n' + ROWS.replace("\n", ",\n"),
    "inches": "site,faults,hours,notes\n" + ROWS.replace("\n", ',5" pipe\n'),
    "unused twin columns": "site,faults,hours,x,x\n" + ROWS.replace("\n", ",1,'\n"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_saved_another_way_gives_the_clean_result(desk, way):
    found = desk.save(SAVED[way]).read(SPEC)
    assert desk.by_label(found.totals) == RESULT
    assert found.reading.account["rows_read"] == 100


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_another_encoding_is_read_when_named(desk, encoding):
    desk.save(CLEAN.encode(encoding))
    assert desk.sums(f"{SPEC}, encoding: {encoding}") == RESULT
    if encoding != "utf-8-sig":
        assert f"`encoding: {encoding}`" in desk.refused(SPEC)


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("Lyon,,2", ", column `faults`: the value is missing"),
        ("Lyon,n/a,2", ", column `faults`: the value is missing"),
        (",1,2", ", column `site`: the value is missing"),
        ("Lyon,1.5,2", ", column `faults`: `1.5` is not a whole number"),
        ("Lyon,-1,2", ", column `faults`: `-1` is not a whole number"),
        ("Lyon,2e15,2", ", column `faults`: `2e15` is past the limit of 1e15"),
        ("Lyon,1_000,2", ", column `faults`: `1_000` is not a number"),
        ("Lyon,1,inf", ", column `hours`: `inf` is not a number"),
        ("Lyon,1,1e999", ", column `hours`: `1e999` is not a number"),
        ("Lyon,1,0", ", column `hours`: `0` is not a number above 0"),
        ('Lyon,1,"2,5"', ", column `hours`: `2,5` is not a number in a column whose decimal"),
        ("Lyon,1", ": the row is ragged"),
        ("Lyon,1,204,2", ": the row is ragged"),
        ("Lyon,1,204,", ": the row is ragged"),
        ('"Lyon",1,204,', ": the row is ragged"),
        ('"Lyon,1,2', ": a quote opens here"),
        ('"Lyon,1,2\nOslo",1,2', ": a quote opens here"),
        ("lyon,1,2", ", column `site`: the labels `Lyon` and `lyon` differ only"),
        ("Lyon\0,1,2", ", column `site`: the labels"),
        ("Ko\u0308ln,1,2", ", column `site`: the labels"),
        ("TOTAL,60350,62562.5", ", column `site`: `TOTAL` looks like a total"),
    ],
)
def test_a_bad_row_is_named(desk, row, said):
    desk.save(f"Title\n{CLEAN}\n{row}\n{ROWS}")
    assert f"`d.csv`, row 104{said}" in desk.refused(SPEC)


def test_a_rule_on_a_row_names_it(desk):
    desk.save("s,t\n" + "1,2\n" * 200 + "3,2\n" + "1,2\n" * 200)
    said = desk.refused("file: d.csv, successes: s, trials: t")
    assert "row 202: 3 successes are more than the 2 trials" in said


@pytest.mark.parametrize(
    ("text", "options", "exposure"),
    [
        ("a,b\n1,1.500\n1,2.250\n", "", 3.75),
        ("a\tb\n1\t1.500\n1\t2.250\n", "", 3.75),
        ("a;b\n1;1,500\n1;2,250\n", "", 3.75),
        ("a;b\n1;1.500\n1;2.250\n", 'decimal: "."', 3.75),
        ("a;b\n1;1.500\n1;2.250\n", 'thousands: "."', 3750),
        ("a;b\n1;1.500\n1;2.250\n", 'decimal: ","', 3750),
        ("a;b\n1,0;1.500\n1,0;2.250\n", "", 3750),
        ('a,b\n"1,204","1,500"\n1,2\n', "", 1502),
        ('a,b\n1,"1,23,456"\n1,1\'000\n', "", 124456),
        ("a;b\n" + "1;1.500\n" * 200 + "1;0,5\n", "", 300000.5),
        ("a;b\n" + "1;1.500\n" * 200 + "1;0.5\n", "", 300.5),
        ("a\tb\n1,204\t1,500\n7\t950\n", "", 2450),
        ('a,b\n2,"1,200"\n3,950\n1,"2,100"\n', "", 4250),
        ('a,b\n2,"1,200"\n3,2\n', "", None),
        ("a b\n1 2\n", "separator: space", 2),
        ("a;b\n1;1.500\n1;2.250\n", "", None),
        ("a;b\n1;1,500\n1;950\n", "", None),
        ("a\tb\n1\t1.204\n1\t950\n", "", None),
        ('a,b\n1,"1,500"\n1,"2,250"\n', "", None),
    ],
)
def test_the_decimal_mark_is_settled_for_a_whole_column(desk, text, options, exposure):
    spec = f"file: d.csv, events: a, exposure: b, {options}"
    if exposure is None:
        assert "row 2, column `b`" in (said := desk.save(text).refused(spec))
        assert "`decimal:" in said and "`thousands:" in said
    else:
        assert desk.save(text).sums(spec)[None][1] == exposure


def test_one_column_may_have_decimal_commas_and_a_title(desk):
    desk.save("Weights\n\nmass\n1,5\n2,5\n")
    assert desk.sums("file: d.csv, value: mass") == {None: (2, 2, 0.5)}


def test_a_title_that_holds_the_name_is_not_the_header(desk):
    desk.save("Mass\nid,mass\n1,2\n2,4\n")
    assert desk.sums("file: d.csv, value: mass") == {None: (3, 2, 2)}


def test_a_row_of_data_is_not_taken_for_the_header(desk):
    desk.save("id,won\n1,no\n2,yes\n3,no\n")
    assert "has no column `yes`" in desk.refused("file: d.csv, outcome: yes")


def test_an_exact_name_wins_over_another_case(desk):
    desk.save("n,N\n1,5\n")
    assert desk.sums("file: d.csv, successes: n, trials: N") == {None: (1, 5)}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "is empty"),
        (HEADER, "no rows below its header"),
        ("Log\nsite,fault,hours\nA,1,2\n", "no column `faults`. Did you mean `fault`?"),
        ("site,faults,hours,faults\nA,1,2,3\n", "more than once"),
        ('site,faults,hours,"note\nA,1,2,x\nB,1,2,5"\nC,1,2,x\n', "a quote opens in the header"),
        ("PK\3\4\0\0", "is not text"),
    ],
)
def test_a_file_that_is_no_table_is_refused(desk, text, said):
    assert said in desk.save(text).refused(SPEC)


@pytest.mark.parametrize(
    "rows",
    [
        "A,3,10\nB,7,20\nTotal,10,30\n",
        "A,3,10\nB,7,20\nGrand total:,11,99\n",
        "Gesamt,10,30\nA,3,10\nB,7,20\n",
        "A,30,10\nB,70,20\nAll sites,100,30\n",
        "A,30,10\nB,70,20\n,100,30\n",
        "A,3,1\nB,7,2\nSubtotal,10,3\nC,1,1\nD,1,1\nSubtotal,2,2\n",
    ],
)
def test_a_total_is_refused_even_where_its_label_is_not_in_use(desk, rows):
    desk.save(HEADER + rows)
    assert "looks like a total" in desk.refused("file: d.csv, events: faults, exposure: hours")


@pytest.mark.parametrize(
    ("rows", "options", "labels"),
    [
        ("A,3,10\nB,7,20\nTotal,10,30\n", 'where: site != "Total"', ["A", "B"]),
        ("A,3,10\nB,7,20\nTotal,10,30\n", "exact_labels: true", ["A", "B", "Total"]),
        ("Shell,30,10\nTotal,7,20\n", "", ["Shell", "Total"]),
        ("Good,3,1\nPoor,4,1\nAverage,9,1\n", "", ["Average", "Good", "Poor"]),
        ("the,90,1\nall,7,1\nsum,2,1\n", "", ["all", "sum", "the"]),
        ("AA,1,1\nAa,1,1\n", "exact_labels: true", ["AA", "Aa"]),
        ("Ko\u0308ln,1,1\n", "", ["Köln"]),
        ("10,1,1\n9,1,1\n-2,1,1\n09,1,1\n", "", ["-2", "09", "9", "10"]),
        ("b,1,1\nArm 10,1,1\nArm 9,1,1\nNa,1,1\n", "", ["Arm 9", "Arm 10", "b", "Na"]),
    ],
)
def test_labels_are_kept_and_sorted(desk, rows, options, labels):
    assert list(desk.save(HEADER + rows).sums(f"{SPEC}, {options}")) == labels


def test_a_closing_average_is_refused(desk):
    desk.save("run,x\n1,2.5\n2,3\n3,4.5\nAverage,3.33\n")
    assert "row 5, column `run`: `Average`" in desk.refused("file: d.csv, value: x")


def test_a_second_table_does_not_displace_the_first(desk):
    desk.save("a,b\n1,2\n\na,b,c\n" + "1,2,3\n" * 9)
    assert "row 4: the row is ragged" in desk.refused("file: d.csv, events: a, exposure: b")


def test_values_whose_sum_overflows_are_refused(desk):
    assert "more than 1e308" in desk.save("k,x\n1,1e308\n1,1e308\n").refused(
        "file: d.csv, events: k, exposure: x"
    )


def test_a_header_past_the_rows_that_are_searched_is_named(desk, monkeypatch):
    monkeypatch.setattr("runner.data.formats.text.END_BYTES", 10_000)
    desk.save("# a note\n" * 230 + "k,n\n1,2\n")
    assert "header in row 231" in desk.refused("file: d.csv, successes: k, trials: n")


def test_a_row_past_the_limit_is_refused_as_such(desk, in_pieces, monkeypatch):
    for module in ("text", "delimited"):
        monkeypatch.setattr(f"runner.data.formats.{module}.MAX_ROW_BYTES", 1000)
    desk.save("k,n,note\n" + "1,2,\n" * 50 + '1,2,"' + "long\n" * 1000 + '"\n')
    assert "row 52: the row that starts here is past the limit" in desk.refused(
        "file: d.csv, successes: k, trials: n"
    )


def test_text_after_a_closing_quote_is_refused_in_any_part_of_a_file(desk):
    rows = ["1,A"] * 200
    desk.save("\n".join(["y,arm", *rows, '1,"say " "hi"', *rows]))
    assert "row 202: a quote opens here" in desk.refused("file: d.csv, outcome: y, by: arm")


def test_a_title_may_end_its_line_otherwise_than_the_rows_do(desk):
    desk.save("A title\n\ny,arm\r" + "1,A\r0,A\r" * 100)
    assert desk.sums("file: d.csv, outcome: y, by: arm") == {"A": (100, 200)}


@pytest.mark.parametrize("mark", ".,")
def test_an_exponent_settles_the_decimal_mark(desk, mark):
    desk.save(f"arm;x\nA;5{mark}538e-03\nA;1{mark}835e-01\n")
    assert desk.read("file: d.csv, value: x").totals.sums["mean"] == pytest.approx(0.094519)


def test_a_stray_quote_does_not_move_the_cuts_into_cells_that_span_lines(desk):
    rows = ['1,"a note of' + "\nmany lines" * 9 + '"', '0,a 5" disk'] * 40
    desk.save("\n".join(["y,note", *rows]))
    assert desk.sums("file: d.csv, outcome: y") == {None: (40, 80)}
