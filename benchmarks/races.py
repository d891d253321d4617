"""Posterity beside a script that does the same job with another tool, on the same input."""

import csv
import json
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import features
from benchmarks.features import Bench, Settings
from benchmarks.measure import POSTERITY, cost, write_study

PEERS = Path(__file__).parent / "peers"


class Race(NamedTuple):
    job: str
    analysis: Callable[[Bench], Settings]
    script: str
    # What both must give: an answer, a parameter's mean, or a column of the table's first row.
    headline: str
    within: float
    formats: str = "json"


RACES = {
    "report": Race(
        "HTML report on 3 groups",
        partial(features.by_site, count=3),
        "report_scipy.py",
        "eti_high",
        1e-9,
        "html",
    ),
    "rmarkdown": Race(
        "HTML report on 3 groups",
        partial(features.by_site, count=3),
        "report_rmarkdown.R",
        "eti_high",
        1e-9,
        "html",
    ),
    "ranking": Race(
        "Ranking 10 groups", partial(features.by_site, count=10), "ranking_scipy.py", "loss", 1e-7
    ),
    "groups": Race(
        "Intervals of 100,000 groups",
        partial(features.by_site, count=100_000),
        "groups_base.R",
        "hdi_high",
        1e-6,
    ),
    "events": Race(
        "10 million rows of CSV",
        partial(features.events, "csv", rows=10_000_000),
        "events_polars.py",
        "mean",
        1e-12,
    ),
    "units": Race(
        "10 million rows from a million users",
        partial(features.units, rows=10_000_000),
        "units_polars.py",
        "sd",
        1e-7,
    ),
    "anova": Race(
        "18 models of a repeated-measures ANOVA",
        partial(features.anova, subjects=40),
        "anova_bayesfactor.R",
        "a",
        0.1,
    ),
    "pooling": Race(
        "Partial pooling of 70 groups",
        partial(features.by_site, count=70, pooling="partial"),
        "pooling_pymc.py",
        "mu",
        2e-3,
    ),
    "slopes-lme4": Race(
        "Correlated slopes, 20 subjects",
        partial(features.SLOPES, subjects=20),
        "regression_lme4.R",
        "b[x]",
        0.02,
    ),
    "slopes-rstanarm": Race(
        "Correlated slopes, 20 subjects",
        partial(features.SLOPES, subjects=20),
        "regression_rstanarm.R",
        "b[x]",
        0.02,
    ),
    "crossed-lme4": Race(
        "3,000 subjects crossed with 1,000 items",
        partial(features.CROSSED, 1000, subjects=3000, rows=70_000),
        "regression_lme4.R",
        "b[x]",
        0.001,
    ),
    "binary-rstanarm": Race(
        "Logistic, 300 subjects",
        partial(features.CLUSTERS, subjects=300),
        "regression_rstanarm.R",
        "b[x]",
        0.01,
    ),
    "logistic": Race(
        "Logistic regression on 10,000 rows",
        partial(features.logistic, 2, rows=10_000),
        "logistic_pymc.py",
        "b1",
        3e-3,
    ),
    "items": Race(
        "Rasch model of 300 subjects and 20 items",
        partial(features.item_response, rows=6000),
        "items_pymc.py",
        "spread",
        0.01,
    ),
}


def run_race(race: Race, bench: Bench, python: str, runs: int) -> tuple[float, float]:
    """Median seconds, ours and the peer's, taken in turns after one run each to warm up."""
    write_study(bench.folder / "study.yaml", {"it": race.analysis(bench)})
    ours = [POSTERITY, "run", "study.yaml", "--no-cache", "--format", race.formats]
    theirs = ["Rscript" if race.script.endswith(".R") else python, str(PEERS / race.script)]
    turns = [[cost(call, bench.folder).seconds for call in (ours, theirs)] for _ in range(runs + 1)]
    own = _headline(bench.folder / "reports" / "study", race.headline)
    other = float((bench.folder / "headline.txt").read_text())
    if not abs(own - other) <= race.within:
        sys.exit(f"{race.script} gives {other} for {race.headline}, and Posterity {own}.")
    own_times, other_times = zip(*turns[1:], strict=True)
    return statistics.median(own_times), statistics.median(other_times)


def _headline(folder: Path, name: str) -> float:
    found = json.loads((folder / "results.json").read_bytes())["analyses"]["it"]
    if name in found["answers"]:
        return found["answers"][name]["value"]
    if name in found["parameters"]:
        return found["parameters"][name]["mean"]
    with (folder / "tables" / "it.csv").open(encoding="utf-8-sig") as table:
        return float(next(csv.DictReader(table))[name])
