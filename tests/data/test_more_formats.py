import gzip
import json
from datetime import date

import pytest

import runner

ROWS = [{"arm": "AB"[n % 2], "scores": {"match": "CIC"[n % 3]}} for n in range(120)]
ROLES = "by: arm, outcome: scores.match, success: C"
COUNTED = {"A": (40, 60), "B": (40, 60)}
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
LOG = {"status": "done", "eval": {"scorers": [{"name": "match"}]}, "run": {"samples": ROWS}}


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("d.json", json.dumps(ROWS), ""),
        ("d.json", "\ufeff" + json.dumps(ROWS, indent=2), ""),
        ("d.json", json.dumps(LOG), "records: run.samples"),
        ("d.json", LINES, ""),
        ("d.jsonl", LINES, ""),
        ("d.csv", "arm,scores.match\n" + "A,C\nB,I\nA,C\nB,C\nA,I\nB,C\n" * 20, ""),
    ],
    ids=["list", "indented", "records", "lines in json", "lines", "csv"],
)
def test_each_text_format_plain_and_packed(desk, either_way, packed, name, text, options):
    name += ".gz" * packed
    desk.save(gzip.compress(text.encode()) if packed else text, name)
    assert desk.sums(f"file: {name}, {ROLES}, {options}") == COUNTED


def test_the_advice_on_records_leads_to_the_rows(desk):
    desk.save(json.dumps(LOG, indent=1), "d.json")
    assert desk.sums(desk.mended(f"file: d.json, {ROLES}", "records")) == COUNTED


@pytest.mark.parametrize(
    ("name", "content", "options", "said"),
    [
        ("d.json", '[{"k": 1},\n{"k": }]', "", "line 2"),
        ("d.json", '[{"k": 1}, 2]', "", "row 2: this record is not a JSON object"),
        ("d.json", '[{"k": 1}, {"j": 2}]', "", "row 2, column `k`: the value is missing"),
        ("d.json", "[]", "", "is empty"),
        ("d.json", '[{"k": 1}]', "records: rows", "no list of records under `rows`"),
        ("d.csv", "k\n1\n", "records: rows", "is for a `.json` file"),
        ("d.csv.gz", "k\n1\n", "", "not a complete gzip file"),
        ("d.csv.gz", gzip.compress(b"k\n1\n" * 9, mtime=0)[:-6], "", "not a complete gzip file"),
        ("d.sav", "k\n1\n", "", "can't be read as a `.sav` file"),
        ("d.sas7bdat", "", "", "can't be read as a `.sas7bdat` file"),
    ],
)
def test_a_bad_file_is_refused(desk, name, content, options, said):
    assert said in desk.save(content, name).refused(f"file: {name}, events: k, {options}")


@pytest.mark.parametrize("ending", ["sav", "dta"])
def test_value_labels_and_declared_missing_values(desk, ending):
    pandas, pyreadstat = pytest.importorskip("pandas"), pytest.importorskip("pyreadstat")
    refused = 99 if ending == "sav" else "a"
    frame = pandas.DataFrame(
        {
            "sex": [1, 2, 2, 1, 2],
            "rating": [1, 5, 3, 2, refused],
            "seen": [date(2026, 3, day) for day in (1, 2, 2, 9, 9)],
        }
    )
    getattr(pyreadstat, f"write_{ending}")(
        frame,
        desk.folder / f"d.{ending}",
        variable_value_labels={"sex": {1: "Men", 2: "Women"}, "rating": {1: "No", 5: "Yes"}},
        **{"missing_ranges" if ending == "sav" else "missing_user_values": {"rating": [refused]}},
    )
    data = f"file: d.{ending}, events: rating"
    assert "row 5, column `rating`: the value is missing" in desk.refused(data)
    data += ", missing: drop"
    assert desk.sums(f"{data}, by: sex") == {"Men": (3, 2), "Women": (8, 2)}
    for where in ('sex == "Women"', "sex == 2", 'day(seen) == "2026-03-02"'):
        assert desk.sums(f"{data}, where: {where}") == {None: (8, 2)}
    assert desk.sums(f"{data}, missing_values: [Yes]") == {None: (6, 3)}


def test_a_sas_transport_file(desk):
    pandas, pyreadstat = pytest.importorskip("pandas"), pytest.importorskip("pyreadstat")
    frame = pandas.DataFrame({"ARM": ["A", "B", "A"], "K": [1, 2, 4]})
    pyreadstat.write_xport(frame, desk.folder / "d.xpt")
    assert desk.sums("file: d.xpt, events: k, by: arm") == {"A": (5, 2), "B": (2, 1)}


@pytest.mark.parametrize(
    ("library", "maker"), [("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "table")]
)
def test_a_data_frame(library, maker):
    columns = {"arm": ["A", "B"] * 15_000, "spent": [0.0, 2.5, None] * 10_000}
    frame = getattr(pytest.importorskip(library), maker)(columns)
    if library == "pandas":
        frame = frame.set_index("arm")
    data = {"table": frame, "by": "arm", "outcome": "spent > 0", "missing": "drop"}
    results = runner.run({"analyses": {"a": {"kind": "proportion", "data": data}}})
    assert results["analyses"]["a"]["parameters"]["p[B]"]["distribution"] == "beta(5001, 5001)"
    with pytest.raises(runner.SpecError, match="only be given under `table`"):
        runner.run({"analyses": {"a": {"kind": "proportion", "data": frame}}})
