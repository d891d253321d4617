"""Fuzz one parser for a time: `python -m tests.fuzz TARGET SECONDS [FIRST_SEED]`."""

import random
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

import pytest

from tests.fuzz.targets import TARGETS


def fuzz(name, seconds, first=0):
    """Try one seed after another, and print the first few that fail at each line of code."""
    start, seed, accepted, failures = time.monotonic(), first, 0, Counter()
    with tempfile.TemporaryDirectory() as folder:
        while time.monotonic() < start + seconds:
            try:
                accepted += TARGETS[name](random.Random(seed), Path(folder))
            except (Exception, pytest.fail.Exception) as error:
                place = tuple(traceback.extract_tb(error.__traceback__)[-1][:2])
                failures[place] += 1
                if failures[place] <= 20:
                    print(f"Seed {seed}:", *traceback.format_exception(error, limit=-3), flush=True)
            seed += 1
    print(
        f"{name}: {seed - first:,} seeds, {accepted:,} accepted, {failures.total():,} failed, "
        f"{time.process_time():.0f} s of CPU in {time.monotonic() - start:.0f} s"
    )
    return bool(failures)


sys.exit(fuzz(sys.argv[1], *map(int, sys.argv[2:])))
