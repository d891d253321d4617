"""What a meta-analysis measured, and the order of its studies."""

from typing import Literal

from runner.results.record import Record

type Measure = Literal[
    "risk_ratio", "odds_ratio", "risk_difference", "mean_difference", "hedges_g", "correlation"
]

# Each measure's name in a sentence.
MEASURE_NAMES: dict[str, str] = {
    "risk_ratio": "risk ratio",
    "odds_ratio": "odds ratio",
    "risk_difference": "risk difference",
    "mean_difference": "mean difference",
    "hedges_g": "standardised mean difference",
    "correlation": "correlation",
}
# These measures are analysed as their natural logs.
RATIOS = ("risk_ratio", "odds_ratio")
# A forest plot of more studies than this would be longer than a printed page.
MAX_IN_FOREST = 60


class MetaResult(Record, kw_only=True):
    """What a forest plot needs beside the studies' estimates."""

    measure: Measure | None = None
    """The measure of effect, if the spec names it. The parameters of a ratio are its natural log,
    and those of a correlation its Fisher's z."""
    order: list[str] = []
    "The studies in the order of their file, if there are at most 60."
