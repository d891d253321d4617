import math

import numpy as np
import pytest
from scipy import special, stats

from tests.studies import analyse, refused

TABLE = np.array([[12, 5, 0], [7, 9, 14]])


def counts(table):
    rows = enumerate(np.asarray(table).tolist())
    return {"counts": {f"r{i}": {f"c{j}": n for j, n in enumerate(row)} for i, row in rows}}


def values(table, ask, **more):
    found = analyse("contingency", data=counts(table), ask=ask, **more)["answers"]
    return {name: each["value"] for name, each in found.items()}


def log_sequence(seen, weight):
    """The log probability of one sequence of cases with these counts."""
    seen = np.ravel(seen)
    top = special.gammaln(seen + weight).sum() - special.gammaln(seen.sum() + weight * seen.size)
    return top - seen.size * special.gammaln(weight) + special.gammaln(weight * seen.size)


@pytest.mark.parametrize("a", [1, 2.5])
@pytest.mark.parametrize("fixed", ["total", "rows", "columns"])
def test_the_bayes_factor_is_a_ratio_of_dirichlet_integrals(fixed, a):
    by_row = log_sequence(TABLE.sum(axis=1), 3 * (a - 1) + 1)
    by_column = log_sequence(TABLE.sum(axis=0), 2 * (a - 1) + 1)
    expected = {
        "total": log_sequence(TABLE, a) - by_row - by_column,
        "rows": sum(log_sequence(row, a) for row in TABLE) - by_column,
        "columns": sum(log_sequence(column, a) for column in TABLE.T) - by_row,
    }[fixed]
    ask = {"for": "log_bf(associated)", "against": "log_bf(not associated)", "p": "mean(p[r1,c2])"}
    found = values(TABLE, ask, fixed=fixed, prior=f"dirichlet({a})")
    assert [found["for"], -found["against"]] == pytest.approx([expected] * 2, abs=1e-9)
    within = {"total": TABLE, "rows": TABLE[1], "columns": TABLE[:, 2]}[fixed]
    assert found["p"] == pytest.approx((14 + a) / (within + a).sum())


@pytest.mark.parametrize("fixed", ["total", "rows", "columns"])
def test_the_odds_ratio_is_that_of_the_cells(fixed):
    a, b, c, d = np.random.default_rng(0).gamma([[4], [10], [9], [5]], size=(4, 400_000))
    share = a / {"total": a + b + c + d, "rows": a + b, "columns": a + c}[fixed]
    ask = {
        "log": "mean(log(odds_ratio))",
        "both": "P(odds_ratio > 0.2 and p[r0, c0] > 0.2)",
        "cells": "P(p[r0, c0] * p[r1, c1] > 0.2 * p[r0, c1] * p[r1, c0])",
    }
    found = values([[3, 9], [8, 4]], ask, fixed=fixed)
    assert found["log"] == pytest.approx(special.digamma([4, 10, 9, 5]) @ [1, -1, -1, 1], abs=1e-6)
    above = a * d > 0.2 * b * c
    assert found["both"] == pytest.approx(np.mean(above & (share > 0.2)), abs=0.004)
    assert found["cells"] == pytest.approx(above.mean(), abs=0.004)


def test_cases_give_the_table_of_their_counts():
    cases = {"row": ["a", "a", "b", "b", "b", ""], "column": ["x", "y", "x", "x", "y", "x"]}
    found = analyse("contingency", data=cases)
    assert found["contingency"]["counts"] == [[1, 1], [2, 1]]
    assert found["contingency"]["shares"][1][0] == pytest.approx(stats.beta(3, 2).median())
    assert "1 of 6 rows was dropped" in found["notes"][0]
    assert "is missing" in refused("contingency", data=cases | {"missing": "error"})


def test_an_empty_table_is_no_evidence():
    assert math.isclose(values([[0, 0], [0, 0]], {"q": "bf(associated)"})["q"], 1)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"data": {"counts": {"a": {"x": 1, "y": 2}, "b": {"x": 1, "z": 2}}}}, "no count for `z`"),
        ({"data": counts([[1, 2.5], [3, 4]])}, "2.5"),
        ({"data": {"row": ["a", "a"], "column": ["x", "y"]}}, "two rows or more"),
        ({"data": {"row": ["a", "b"]}}, "which row and column"),
        ({"prior": "jeffreys", "ask": {"q": "bf(associated)"}}, "no proper prior"),
        ({"prior": "dirichlet(a=1, b=2)"}, "one concentration"),
        ({"ask": {"q": "P(associated)"}}, "only be used in a Bayes factor"),
        ({"ask": {"q": "bf(odds_ratio != 1)"}}, "`bf(associated)`"),
    ],
)
def test_what_has_no_answer_is_refused(settings, cause):
    assert cause in refused("contingency", **{"data": counts([[1, 2], [3, 4]]), **settings})


def test_a_frequency_table_is_not_read_as_one_case_for_each_row(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("arm,ill,n\na,yes,30\na,no,70\nb,yes,18\nb,no,82\n")
    data = {"file": "t.csv", "row": "arm", "column": "ill"}
    assert "Add `count: n`" in refused("contingency", data=data)
    found = analyse("contingency", data=data | {"count": "n"})
    assert found["contingency"]["counts"] == [[70, 30], [82, 18]]


@pytest.mark.parametrize(("key", "mend"), [("unit", "(1 | subject)"), ("by", "for_each")])
def test_an_option_of_other_kinds_is_not_taken_for_a_misspelling(key, mend):
    assert mend in refused("contingency", data=counts(TABLE) | {key: "user"})
