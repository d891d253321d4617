"""Whether rows that were pooled into one proportion or rate vary more than it allows."""

import math

import numpy as np
from scipy import special

from runner.checks.context import CheckContext
from runner.checks.finding import Check, cell, figure
from runner.core.arrays import Array, Numbers, Values
from runner.core.errors import clip
from runner.data import Totals
from runner.results.checks import CheckTable

# A note needs a variance this many times what the model allows, and a tail probability below this.
EXCESSIVE, UNLIKELY = 1.5, 0.001
# The relative error stated for a quantile of the shifted gamma, which only matches three cumulants.
_APPROXIMATION = 0.1


def dispersion(context: CheckContext, totals: Totals) -> Check | None:
    """Test pooled rows for overdispersion by Pearson's statistic, given each group's total.

    Where they vary too much, the finding says how to allow for it.
    """
    bounded = "trials" in totals.sums
    count, size = (
        totals.sums[key] for key in (("successes", "trials") if bounded else ("events", "exposure"))
    )
    rows = totals.sums["rows_with_size"]
    # Single outcomes vary exactly as much as their proportion says, whatever made them.
    (usable,) = np.nonzero(
        (rows > 1) & (count > 0) & ((count < size) & (size > rows) | (not bounded))
    )
    if not usable.size:
        return None
    each = _cumulants(
        count[usable], size[usable], {k: x[usable] for k, x in totals.sums.items()}, bounded
    )
    # The groups together come first. One group alone must be so much the more unlikely.
    every = np.column_stack([each.sum(axis=1), each]) if usable.size > 1 else each
    seen, mean, variance, third, rounding = every
    # A shifted gamma with the statistic's first three cumulants.
    scale = third / (2 * variance)
    shape = variance / scale**2
    tails = special.gammaincc(shape, np.maximum(shape + (seen - mean) / scale, 0))
    tails[1:] *= usable.size
    ratios = seen / mean
    excessive = (tails * min(usable.size, 2) < UNLIKELY) & (ratios >= EXCESSIVE)
    worst = int(np.where(excessive, np.round(ratios, 9), 0).argmax())
    worst *= not (excessive[0] and excessive[1:].sum() > 1)
    heading = ["All rows", *(totals.labels[i] for i in usable[worst - 1 : worst] if totals.labels)]
    bounds = [
        1 + scale[i] * (special.gammainccinv(shape[i], 0.05) - shape[i]) / mean[i]
        for i in (0, worst)
    ]
    table = CheckTable(
        "The variance between rows, as a multiple of what the model predicts",
        ["", "Observed", "Predicted 95th percentile"],
        [
            [
                label,
                cell("number", ratios[i], rounding[i] / mean[i]),
                cell("number", bound, _APPROXIMATION * bound),
            ]
            for label, i, bound in list(zip(heading, (0, worst), bounds, strict=False))[
                : 1 + (worst > 0)
            ]
        ],
    )
    word = "proportion" if bounded else "rate"
    if not excessive.any():
        return Check(
            True,
            f"There is no sign of overdispersion: the rows are consistent with a common {word}.",
            tables=[table],
        )
    group = int(usable[np.round(each[0] / each[1], 9).argmax() if worst == 0 else worst - 1])
    label = totals.labels[group] if totals.labels else None
    whose = f" of {clip(label)}" if label and (worst or usable.size == 1) else ""
    summary = (
        f"The rows{whose} are overdispersed: they vary {figure(ratios[worst])} times as much as a "
        f"common {word} allows, so the interval is too narrow, by a factor of about "
        f"{figure(math.sqrt(ratios[worst]))} or more."
    )
    pooled = "remove `pooling` and " * (context.result.pooling == "partial")
    mend = (
        f"If the rows are a random sample, such as of days or users, {pooled}add `unit: row` to "
        f"`data`: the {word} is still a ratio of totals, and its interval allows for the extra "
        "variation. If they are fixed strata, use `kind: regression` with the column that "
        "identifies them as a predictor."
    )
    return Check(False, summary, [mend], tables=[table], notes=[f"{summary} {mend}"])


def _cumulants(count: Numbers, size: Numbers, sums: Values, bounded: bool) -> Array:
    """Pearson's statistic; its mean, variance and third cumulant given the total; its rounding.

    Rows that expect few events give it a far longer tail than the chi-squared has.
    """
    rows, per_size = sums["rows_with_size"], sums["per_size"]
    unit = count / size * ((size - count) / size if bounded else 1)
    seen = np.maximum(sums["squares_per_size"] - count**2 / size, 0) / unit
    free = (rows - 1) * (size / (size - 1) if bounded else 1)
    plain = 2 * (rows - 1) * (1 - per_size / rows if bounded else 1)
    uneven = np.maximum(per_size - rows**2 / size, 0) / unit
    steep = np.maximum(sums["per_size_squared"] - rows**3 / size**2, 0) / unit**2
    lopsided = 1 - 4 * unit if bounded else 1
    variance = plain + lopsided * uneven
    third = (
        4 * plain
        + 2 * plain * per_size / (rows * unit) * lopsided
        + lopsided * (18 * uneven + steep)
    )
    return np.array([seen, free, variance, third, 1e-13 * sums["squares_per_size"] / unit])
