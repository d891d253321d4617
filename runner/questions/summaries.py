"""The standard summary of a parameter, and of all the groups' parameters at once."""

import math
from typing import Any

import numpy as np

from runner.core.arrays import Array, Numbers
from runner.core.errors import refusal
from runner.core.rounding import stated_error
from runner.distributions.family import Continuous
from runner.questions.estimated import SDS_IN_INTERVAL, EstimatedDistribution
from runner.questions.solving import FLAT_NOTE

COLUMNS = ("mean", "sd", "median", "mode", "eti_low", "eti_high", "hdi_low", "hdi_high", "error")
# In spreads. A small piece of a region may come and go at two intervals' widths from the rest.
_MAX_REGION_ERROR = 2 * SDS_IN_INTERVAL
# In spreads. Only a gap leaves a median in so much doubt when the ends of the interval are not.
_MAX_MEDIAN_ERROR = 2


def summarise(
    estimated: EstimatedDistribution, name: str, level: float, notes: list[str], brief: bool = False
) -> dict[str, Any]:
    """Return a distribution's summary, and add to `notes` what can't be given.

    One `error` covers all its numbers, so one that would swamp the rest is left out or refused.
    A `brief` summary has no mode and no highest-density region.
    """
    low, high = estimated.eti(level)
    if max(low.error, high.error) == math.inf:
        raise refusal(
            f"Too few draws fall outside a {100 * level:g}% interval to estimate its ends.",
            f"Set `draws` to {math.ceil(5 / (1 - level)):,} or more.",
        )
    found = {
        "mean": estimated.moment(1),
        "sd": estimated.moment(2),
        "median": estimated.quantile(0.5),
    }
    central = max(low.error, high.error)
    # A quantile of whole numbers may be in doubt by a whole step, however small their spread.
    if estimated.best.has_density and estimated.swamped_by(central, SDS_IN_INTERVAL):
        raise refusal(
            f"The numerical error of {name} is {central:.2g}, more than the width of its interval, "
            "so the result would be of no use.",
            "Leave out `method` and `draws`. If its values are huge relative to their spread, "
            "subtract a round number from the data and from the prior.",
        )
    if not brief:
        found["mode"] = estimated.mode()
    if unknown := [key for key in ("mean", "sd") if estimated.swamped_by(found[key].error)]:
        notes.append(
            f"The {' and '.join(unknown)} of {name} can't be given: its tail is too heavy for this "
            "method to measure."
        )
    if estimated.best.has_density and estimated.swamped_by(
        found["median"].error, _MAX_MEDIAN_ERROR
    ):
        unknown.append("median")
        notes.append(
            f"The median of {name} can't be estimated: it falls in a gap between two modes."
        )
    else:
        central = max(central, found["median"].error)
    summary: dict[str, Any] = {k: math.nan if k in unknown else e.value for k, e in found.items()}
    summary["eti"] = [low.value, high.value]
    errors = [low.error, high.error, *(e.error for key, e in found.items() if key not in unknown)]
    if not brief:
        region = estimated.hdi(level)
        if region.error == math.inf or (
            estimated.best.has_density and estimated.swamped_by(region.error, _MAX_REGION_ERROR)
        ):
            raise refusal(
                f"The highest-density region of {name} can't be computed reliably.",
                "Leave out `draws`, or use a less extreme prior. If it is `derived`, ask for its "
                "`eti` under `ask`.",
            )
        summary["hdi"] = [list(piece) for piece in region.pieces]
        errors.append(region.error)
        notes += [FLAT_NOTE.format(name)] * region.flat
    summary["error"] = stated_error(max(errors), *summary.values())
    if estimated.halves:
        summary["eti_error"] = stated_error(central, summary["median"], summary["eti"])
    elif text := estimated.best.text:
        summary["distribution"] = text
    return summary


@np.errstate(all="ignore")
def summarise_batch(batch: Continuous, level: float) -> dict[str, Array]:
    """Return the columns of a table of groups. A member without one mode has a NaN region."""
    eti = batch.eti(level)
    columns: tuple[Numbers, ...] = (
        *batch.mean_and_sd(),
        batch.quantile(0.5),
        batch.peak(),
        *eti,
        *batch.shortest(level, eti),
        batch.error,
    )
    return {
        name: np.array(np.broadcast_to(x, batch.shape), dtype=float)
        for name, x in zip(COLUMNS, columns, strict=True)
    }


def summary_of_row(columns: dict[str, Array], index: int) -> dict[str, Any]:
    """Return one element's summary from the columns of its array."""
    row = {name: float(x[index]) for name, x in columns.items()}
    summary: dict[str, Any] = {name: row[name] for name in COLUMNS[:4] if name in row}
    summary["eti"] = [row["eti_low"], row["eti_high"]]
    if "hdi_low" in row:
        summary["hdi"] = [[row["hdi_low"], row["hdi_high"]]]
    return summary | {"error": row["error"]}


def row_of_summary(summary: dict[str, Any]) -> dict[str, float]:
    """Return a summary by the names in `COLUMNS`. A region in pieces is given by its outer ends."""
    pieces = summary.get("hdi", [[math.nan] * 2])
    centres = (summary.get(name, math.nan) for name in COLUMNS[:4])
    row = *centres, *summary["eti"], pieces[0][0], pieces[-1][1], summary["error"]
    return dict(zip(COLUMNS, row, strict=True))
