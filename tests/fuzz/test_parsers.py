"""No input makes a parser crash or hang. `python -m tests.fuzz` tries more seeds."""

import random
import sys

import pytest

from tests.fuzz.targets import TARGETS


@pytest.mark.skipif(sys.platform == "win32", reason="needs a timer of CPU time")
@pytest.mark.parametrize(
    ("name", "count"), [("expression", 1000), ("formula", 1000), ("delimited", 120)]
)
def test_an_input_is_read_rightly_or_refused_with_a_mend(name, count, tmp_path):
    accepted = sum(TARGETS[name](random.Random(seed), tmp_path) for seed in range(count))
    assert count / 10 < accepted < count
