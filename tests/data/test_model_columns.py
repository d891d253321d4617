"""A model's columns, against conjugate algebra. All rows are invented."""

import pytest

from runner.core.errors import SpecError
from runner.spec import read_study
from runner.study import run_study

ROWS = "ward,shift,day,smoker,y\na,u,1,TRUE,3\n,v,2,FALSE,0\nb,,,TRUE,4\nb,u,3,yes,9\n"


@pytest.fixture
def fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(likelihood, rows=ROWS, **options):
        if rows:
            (tmp_path / "d.csv").write_text(rows)
            options["file"] = "d.csv"
        analysis = {"kind": "model", "parameters": {"r": "gamma(1, 1)"}, "likelihood": likelihood}
        analysis["data"] = options
        return run_study(read_study({"analyses": {"a": analysis}}))["analyses"]["a"]

    return run


@pytest.mark.parametrize("exposure", ["1 + smoker", "where(smoker, 2, 1)", "2 - (not smoker)"])
def test_true_and_false_are_numbers_and_conditions(fit, exposure):
    found = fit(f"y ~ poisson(r * ({exposure}))")
    assert found["parameters"]["r"]["mean"] == pytest.approx((1 + 16) / (1 + 7))


def test_a_row_that_lacks_its_step_is_dropped_from_every_column(fit):
    history = fit("y ~ poisson(r)", over="day", missing="drop")["history"]
    means = [step["parameters"]["r"]["mean"] for step in history]
    assert means == pytest.approx([4 / 2, 4 / 3, 13 / 4])


def test_several_columns_of_labels_share_one_mask_of_dropped_rows(fit):
    found = fit('y ~ poisson(r * (1 + (ward == "a") * (shift == "u")))', missing="drop")
    assert found["parameters"]["r"]["mean"] == pytest.approx((1 + 3 + 9) / (1 + 2 + 1))


@pytest.mark.parametrize(
    ("cells", "condition"),
    [
        ("13/01/2026|28/02/2026|14/03/2026|01/04/2026", 'x >= "2026-03-01"'),
        ("13/01/2026|28/02/2026 10:30|14/03/2026|01/04/2026", '"2026-02-28" < x'),
        ("week 8|week 9|week 10|week 11", 'x > "week 9"'),
        ("Jan|Feb|Mar|Apr", 'x >= "Mar"'),
        ("9007199254740992|5|9007199254740993|9007199254740993", "x == 9007199254740993"),
        ("a|b|c|c", 'x == "c"'),
    ],
)
@pytest.mark.parametrize("inline", [False, True])
def test_a_likelihood_compares_as_where_does(fit, cells, condition, inline):
    cells, counts = cells.split("|"), [1, 2, 4, 8]
    rows = "x,y\n" + "".join(f"{x},{y}\n" for x, y in zip(cells, counts, strict=True))
    options = {"rows": None, "x": cells, "y": counts} if inline else {"rows": rows}
    found = fit(f"y ~ poisson(r * where({condition}, 10, 1) * y)", **options)
    assert found["parameters"]["r"]["mean"] == pytest.approx((1 + 15) / (1 + 3 + 120))
    kept = fit("y ~ poisson(r)", rows=rows, where=condition)
    assert kept["parameters"]["r"]["mean"] == pytest.approx((1 + 12) / (1 + 2))


def test_words_have_no_order_in_a_likelihood(fit):
    with pytest.raises(SpecError, match="never compared alphabetically"):
        fit('y ~ poisson(r * (1 + (ward > "a")))', missing="drop")


def test_a_model_takes_declared_marks_inline(fit):
    found = fit("y ~ poisson(r)", rows=None, y=[3, 999, 4], missing_values=[999], missing="drop")
    assert found["parameters"]["r"]["mean"] == pytest.approx(8 / 3)
