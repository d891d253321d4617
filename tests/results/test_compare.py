import copy
import json
from dataclasses import replace

import pytest

import runner
from runner.results.compare import compare
from runner.results.compare_files import compare_files, compare_with_folder

GROUPS = {"by": ["curves", "error"], "mean": [1e9, 5], "sd": [1, 2], "n": [100, 10]}
ANALYSES = {
    "exact": {
        "kind": "proportion",
        "text": "One\nTwo",
        "data": {"successes": 4, "trials": 10},
        "ask": {"error": "P(p > 0.5)", "curves": "eti(p)"},
        "expect": ["P(p > 0.5) < 0.9"],
        "vary": {"prior": ["beta(2, 2)", "beta(3, 3)"]},
    },
    "sampled": {
        "kind": "proportion",
        "method": "rejection",
        "draws": 2000,
        "data": {"successes": 4, "trials": 10},
    },
    "notes": {"kind": "mean", "data": GROUPS},
}


@pytest.fixture(scope="module")
def results():
    return runner.run({"analyses": ANALYSES})


def differences(results, path, change):
    """After `change` is made to the value at `path`, given the mapping that holds it."""
    new = copy.deepcopy(results.document)
    *steps, last = path.split("/")
    holder = new["analyses"]
    for step in steps:
        holder = holder[int(step) if isinstance(holder, list) else step]
    holder[last] = change(holder[last], holder)
    return ["/".join(each.path[1:]) for each in compare(results.document, new).differences]


@pytest.mark.parametrize(
    ("path", "allowed"),
    [
        ("exact/parameters/p/mean", lambda x, _: 1e-9 * x),
        ("exact/answers/error/value", lambda x, _: 1e-9 * x),
        ("exact/log_evidence", lambda x, _: 1e-9 * x),
        # The old result and the new may each be off by the error that both state.
        ("sampled/parameters/p/mean", lambda _, summary: 2 * summary["error"]),
        ("sampled/parameters/p/median", lambda _, summary: 2 * summary["eti_error"]),
        ("sampled/log_evidence", lambda _, analysis: 2 * analysis["log_evidence_error"]),
        # A relative 1e-9 of this mean would be ten of its sds.
        ("notes/parameters/mu[curves]/mean", lambda _, summary: 1e-3 * summary["sd"]),
        ("notes/groups/totals/error/mean", lambda x, _: 1e-9 * x),
    ],
)
def test_a_number_may_move_by_its_tolerance_and_no_more(results, path, allowed):
    assert differences(results, path, lambda x, beside: x + 0.95 * allowed(x, beside)) == []
    assert differences(results, path, lambda x, beside: x + 1.05 * allowed(x, beside)) == [path]


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("exact/curves", {}),
        ("exact/variants/0/curves", {}),
        ("exact/notes", ["About 0.1234."]),
        ("exact/text", "One\r\nTwo"),
        ("exact/parameters/p/distribution", "beta(5.000001, 7)"),
        ("exact/parameters/p/error", 1e-12),
        ("exact/expectations/0/condition", "P(p>0.5)<0.9"),
        ("sampled/simulations", 1),
        ("sampled/acceptance_rate", 0.09),
    ],
)
def test_noise_is_no_difference(results, path, value):
    assert differences(results, path, lambda *_: value) == []


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("exact/title", "Trial 2"),
        ("exact/text", "One\n\nTwo"),
        ("exact/method", "grid"),
        ("exact/answers/curves/value", [0.1, 0.7]),
        ("exact/answers/error/question", "P(p > 0.50001)"),
        ("exact/parameters/p/mode", None),
        ("exact/parameters/p/sd", "inf"),
        ("exact/parameters/p/hdi", [[0.1, 0.2], [0.3, 0.7]]),
        ("exact/expectations/0/passed", False),
        ("exact/variants/1/log_evidence", 0),
        ("sampled/data/totals/trials", 11),
    ],
)
def test_a_change_is_one_difference(results, path, value):
    assert len(differences(results, path, lambda *_: value)) == 1


def test_a_check_is_compared_while_it_keeps_its_shape(results):
    def with_row(*values):
        row = [value and {"type": "number", "value": value, "error": 0.01} for value in values]
        checks = {"sensitivity": {"summary": f"Of {values}.", "tables": [{"rows": [row]}]}}
        return results.document | {"analyses": {"a": {"checks": checks}}}

    before = with_row(0.2, 0.4)
    for after in (with_row(0.205, 0.4), with_row(0.2, 0.3, 0.4), with_row(0.2, None)):
        assert compare(before, after).differences == []
    assert len(compare(before, with_row(0.2, 0.3)).differences) == 1


def test_an_interval_is_held_to_its_own_error(results):
    def moved(share):
        def shifted(ends, summary):
            return [end + share * 2 * summary["eti_error"] for end in ends]

        return differences(results, "sampled/parameters/p/eti", shifted)

    assert (moved(0.95), moved(1.05)) == ([], ["sampled/parameters/p/eti"])


@pytest.mark.parametrize(
    ("path", "allowed"),
    [("a/total", 12), ("a/hypotheses/h/joint", 12), ("a/hypotheses/h/likelihood", 48)],
)
def test_evidence_above_one_may_move_by_the_error_of_the_total(results, path, allowed):
    row = {"prior": 0.25, "likelihood": 800.0, "joint": 200.0, "error": 0.01}
    analysis = {"hypotheses": {"h": row}, "total": 600.0, "total_error": 6.0}
    dense = replace(results, document=results.document | {"analyses": {"a": analysis}})
    assert differences(dense, path, lambda x, _: x + 0.95 * allowed) == []
    assert differences(dense, path, lambda x, _: x + 1.05 * allowed) == [path]


def test_variants_are_matched_by_label(results):
    assert differences(results, "exact/variants", lambda each, _: each[::-1]) == []
    gone = differences(results, "exact/variants", lambda each, _: each[1:])
    assert gone == ["exact/variants/beta(2, 2)"]


def test_tables_are_compared_cell_by_cell(results, tmp_path):
    folder = runner.render(results, tmp_path, formats=["json"])
    path = folder / "tables/notes.csv"
    header, first, second = (line.split(",") for line in path.read_text().splitlines())

    def found(column, factor):
        row = list(second)
        row[header.index(column)] = repr(float(row[header.index(column)]) * factor)
        path.write_text("\r\n".join(map(",".join, [header, row, first])), newline="")
        return [each.path[3:] for each in compare_with_folder(folder, results).differences]

    assert found("sigma_median", 1 + 1e-10) == found("mean", 1 + 1e-10) == []
    assert found("sigma_median", 1 + 1e-8) == [("error", "sigma_median")]
    path.unlink()
    [missing] = compare_with_folder(folder, results).differences
    assert missing.path == ("analyses", "notes", "tables/notes.csv")


@pytest.mark.parametrize(
    "text", ["", "[]", "\xff", "[" * 10**5, json.dumps({"format": 2})], ids=len
)
def test_a_damaged_file_fails_check_and_is_refused_by_diff(results, tmp_path, text):
    path = tmp_path / "results.json"
    path.write_bytes(text.encode("latin-1"))
    assert len(compare_with_folder(tmp_path, results).faults) == 1
    with pytest.raises(runner.SpecError, match=r"results\.json is not"):
        compare_files(path, path)


def test_an_array_parameter_has_its_own_table_compared(results, tmp_path):
    document = copy.deepcopy(results.document)
    document["analyses"]["exact"]["elements"] = {"u": ["a"]}
    stored = replace(results, document=document, tables={"exact.u": "item,mean\na,1\nb,2\n"})
    (tmp_path / "tables").mkdir()
    (tmp_path / "results.json").write_text(stored.to_json())

    def found(text):
        (tmp_path / "tables/exact.u.csv").write_text(text)
        return [each.path[2:] for each in compare_with_folder(tmp_path, stored).differences]

    assert found("item,mean\na,1.0\nb,2\n") == []
    assert found("item,mean\na,1\nb,3\n") == found("item,mean\na,1\nb\n")
    assert found("item,mean\na,1\nb,3\n") == [("tables/exact.u.csv", "b", "mean")]
    assert found("item\na\nb\n") == [("tables/exact.u.csv",)]


def test_a_column_listed_under_another_role_is_no_difference(results):
    def with_columns(**columns):
        document = copy.deepcopy(results)
        next(iter(document["analyses"].values()))["data"] = {"reading": {"columns": columns}}
        return document

    stored = with_columns(spent="spent", by="arm")
    assert compare(stored, with_columns(spent="spent", arm="arm")).is_empty
    assert not compare(stored, with_columns(spent="spent", by="site")).is_empty
