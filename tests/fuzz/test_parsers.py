"""No input makes a parser crash or hang. `python -m tests.fuzz` tries more seeds."""

import random
import sys

import pytest

from runner.language.formula import parse_formula
from tests.fuzz.targets import TARGETS, attempt, watched

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a timer of CPU time")


@pytest.mark.parametrize(
    ("name", "count"),
    [("expression", 1000), ("formula", 1000), ("delimited", 120), ("numbers", 60)],
)
def test_an_input_is_read_rightly_or_refused_with_a_mend(name, count, tmp_path):
    accepted = sum(TARGETS[name](random.Random(seed), tmp_path) for seed in range(count))
    assert count / 10 < accepted < count


@pytest.mark.parametrize(
    ("name", "seed"), [("formula", 2206433), ("delimited", 1004125), ("delimited", 2013611)]
)
def test_a_seed_that_once_found_a_fault(name, seed, tmp_path):
    TARGETS[name](random.Random(seed), tmp_path)


# Each once took time that grew with the square of its length, or faster.
LONG_FORMULAS = {
    "underscores": "I(a.b + a_b" + "_" * 300_000 + ")",
    "dotted names": "I(" + "a.b + " * 50_000 + "1)",
    "offsets": " + ".join(f"offset(x{n})" for n in range(9000)),
    "powers": "(a + b + c + d + e + f + g + h + i)" + "^9" * 900,
}


@pytest.mark.parametrize("name", LONG_FORMULAS)
def test_a_long_formula_does_not_hang(name):
    with watched(source := f"y ~ {LONG_FORMULAS[name]}"):
        assert (attempt(parse_formula, source) is not None) == (name == "underscores")
