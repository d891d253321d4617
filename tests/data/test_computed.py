import math

import numpy as np
import pytest

import runner
from runner.data import Cell, read_table

pytestmark = pytest.mark.usefixtures("either_way")


def table_of(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def computed(desk, expression, options=""):
    node = desk.node(f"file: d.csv, {options}")
    table, _ = read_table(node, {"x": (expression, Cell.OPERAND)}, desk.files)
    return table.complete().numbers["x"].tolist()


def test_expressions_agree_with_numpy(desk):
    a, b = np.random.default_rng(1).gamma(2, 9, (2, 300)).round(2) + 1
    desk.save(table_of("Sepal.Length,Body mass", zip(a, b, strict=True)))
    columns = """columns: {b: 'column("Body mass")', ratio: Sepal.Length / b}"""
    assert computed(desk, "log(ratio)", columns) == pytest.approx(np.log(a / b))
    assert computed(desk, "min(b, 20)", f"{columns}, where: ratio > 1") == pytest.approx(
        np.minimum(b, 20)[a > b]
    )
    assert desk.sums("file: d.csv, outcome: Sepal.Length > 15") == {None: ((a > 15).sum(), 300)}


def test_a_column_with_the_very_name_wins(desk):
    assert computed(desk.save("a,b,a - b\n5,1,77\n"), "a - b") == [77]
    assert "no column `Mass (kg)`" in desk.refused("file: d.csv, value: Mass (kg)")
    assert "no column `c`" in desk.refused("file: d.csv, value: log(c)")
    assert "already has" in desk.refused("file: d.csv, value: a, columns: {a: b + 1}")
    assert "Write `==`" in desk.refused("file: d.csv, outcome: a = 5")
    assert "mean `total`" in desk.refused("file: d.csv, value: totl, columns: {total: a + b}")
    assert "from itself" in desk.refused("file: d.csv, value: x, columns: {x: y + 1, y: x + 1}")


def test_the_header_is_found_by_the_names_in_an_expression(desk):
    desk.save("Export,of,today\nid;mass\n1;2,5\n2;3,5\n")
    assert computed(desk, "double", "columns: {double: 2 * mass}") == [5, 7]


@pytest.mark.parametrize(
    ("cell", "role", "said"),
    [
        ("0", "value: log(x)", "row 92: `log(x)` is not a finite number"),
        ("-1", "outcome: log(x) > 0", "row 92: `log(x) > 0` is not a finite number"),
        ("many", "outcome: x > 2", "row 92, column `x`: `x > 2` needs a number"),
        ("many", "value: y, columns: {y: z + 1, z: 2 * x}", "row 92, column `x`"),
        ("", "outcome: x > 2", "row 92, column `x`: the value is missing"),
        ("", "events: 1, by: x > 2", "row 92, column `x`: the value is missing"),
        ("3", "events: x / 2", "row 92: `x / 2` evaluates to `1.5`, which is not a whole"),
        ("12%", "outcome: x > 2", "only one of them is a percentage"),
    ],
)
def test_a_fault_names_its_row(desk, cell, role, said):
    desk.save(table_of("id,x", enumerate([2, 4] * 45 + [cell] + [2, 4] * 45)))
    assert said in desk.refused(f"file: d.csv, {role}")
    assert desk.read(f"file: d.csv, {role}, where: id < 90").totals.rows.sum() == 90


def test_a_missing_cell_matters_only_where_the_result_depends_on_it(desk):
    desk.save("bought,paid\nno,\nyes,7\nyes,99\n")
    assert computed(desk, "where(bought, paid, 0)") == [0, 7, 99]
    assert computed(desk, "bought and paid > 9") == [0, 0, 1]
    # A declared code marks the file's cells, and never a result.
    assert computed(desk, "paid + 92", "missing_values: [99], missing: drop") == [99]


def test_a_missing_score_counts_as_the_number_given(desk):
    desk.save(table_of("arm,ms,grade", [("A", 50, "C"), ("A", "", ""), ("A", 150, "I")] * 40))
    assert desk.sums("file: d.csv, outcome: ms < 100, missing: 0") == {None: (40, 120)}
    found = desk.read("file: d.csv, outcome: grade, success: C, missing: 1")
    assert desk.by_label(found.totals) == {None: (80, 120)}
    assert "A missing `grade` counts as 1 in 40 of 120 rows." in found.reading.notes
    assert desk.sums("value: [3, null, 6], missing: 0")[None][:2] == (3, 3)
    assert desk.sums("outcome: [1, null, 0], missing: 1") == {None: (2, 3)}
    assert "can't be replaced by 2" in desk.refused("file: d.csv, outcome: ms < 100, missing: 2")
    assert "is missing" in desk.refused("file: d.csv, events: 1, by: grade, missing: 0")


def test_days_weeks_and_months(desk):
    times = ["2026-03-01T23:30:00-02:00", "2026-03-01 08:00", "2026-02-28T10:00:00Z", "2026-03-03"]
    desk.save(table_of("time,k", [(time, 1) for time in times] * 30))

    def counts(options):
        found = desk.sums(f"file: d.csv, events: k, {options}")
        return {label: events for label, (events, _) in found.items()}

    assert counts("by: week(time)") == {"2026-02-23": 60, "2026-03-02": 60}
    assert counts("by: month(time)") == {"2026-02": 30, "2026-03": 90}
    assert counts('by: day(time), where: day(time) > "2026-03-01"') == {
        "2026-03-02": 30,
        "2026-03-03": 30,
    }
    history = desk.read("file: d.csv, events: k, over: month(time)").history
    assert [at for at, _ in history] == ["2026-02", "2026-03"]
    assert "needs a date" in desk.refused("file: d.csv, events: k, over: day(k)")
    desk.save("time,k\n03/04/2026,1\n")
    assert "could be" in desk.refused("file: d.csv, events: k, over: month(time)")


def test_groups_of_combinations_and_their_labels(desk):
    rows = [("OJ", 0.5, 0, 1), ("VC", 2, 1, 2), ("OJ", 2, 1, 3)] * 40
    desk.save(table_of("supp,dose,sex,k", rows))

    def labels(options):
        return desk.read(f"file: d.csv, events: k, {options}").totals.labels

    assert desk.sums("file: d.csv, events: k, by: [supp, dose]") == {
        "OJ, 0.5": (40, 40),
        "OJ, 2": (120, 40),
        "VC, 2": (80, 40),
    }
    assert labels("by: sex, labels: {1: Yes, 0: No}") == ["Yes", "No"]
    assert labels("by: [sex, dose], labels: {sex: {0: F, 1: M}}") == ["F, 0.5", "M, 2"]
    assert labels("""by: 'where(dose < 1, "low", "high")'""") == ["high", "low"]
    assert labels("by: dose > 1") == ["false", "true"]
    reading = desk.read("file: d.csv, events: k, by: sex, labels: {2: Other}").reading
    assert "`labels` renames `2`, which no row contains." in reading.notes
    assert "have none" in desk.refused("file: d.csv, events: k, labels: {0: No}")


def test_categories_take_labels():
    data = {"category": [1, 0, 1], "labels": {1: "Yes", 0: "No"}}
    results = runner.run({"analyses": {"a": {"kind": "categories", "data": data}}})
    assert results["analyses"]["a"]["parameters"]["p[Yes]"]["mean"] == pytest.approx(3 / 5)


@pytest.mark.parametrize(("where", "is_reused"), [("id > 2", True), ("id > 3", False)])
def test_rows_are_not_counted_twice_under_a_computed_name(desk, monkeypatch, where, is_reused):
    monkeypatch.chdir(desk.save("id,x\n1,0\n2,5\n3,0\n4,7\n5,2\n").folder)
    columns = {"early": "id <= 3", "paid": "x > 0"}
    first = {"file": "d.csv", "columns": columns, "outcome": "paid", "where": "early"}
    second = {"file": "d.csv", "outcome": "x>0", "where": where}
    spec = {
        "analyses": {
            "a": {"kind": "proportion", "data": first},
            "b": {"kind": "proportion", "data": second, "prior": "posterior(a)"},
        }
    }
    if is_reused:
        with pytest.raises(runner.SpecError, match="count them twice"):
            runner.run(spec)
    else:
        assert runner.run(spec)["analyses"]["b"]["parameters"]["p"]["distribution"] == "beta(4, 3)"


def test_a_total_is_found_beneath_an_expression(desk):
    rows = [("a", 120.5), ("b", 340.25), ("c", 95), ("d", 410), ("Total", 965.75)]
    desk.save(table_of("shop,revenue", rows))
    assert "looks like a total" in desk.refused("file: d.csv, value: 'min(revenue, 400)'")


def test_a_likelihood_takes_computed_columns_on_both_sides(desk, monkeypatch):
    monkeypatch.chdir(desk.save("mass,x\n2,1\n8,2\n5,3\n").folder)
    analysis = {
        "kind": "model",
        "parameters": {"b": "normal(0, 1)"},
        "likelihood": "y ~ normal(b * z, 1)",
        "data": {"file": "d.csv", "columns": {"y": "log(mass)", "z": "x - 1"}},
    }
    results = runner.run({"analyses": {"a": analysis}})
    mean = results["analyses"]["a"]["parameters"]["b"]["mean"]
    assert mean == pytest.approx((math.log(8) + 2 * math.log(5)) / 6, rel=1e-6)
