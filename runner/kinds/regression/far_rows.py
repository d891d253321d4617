"""Notes on values that stand far from the rest of their column, as a code such as 999 does."""

from collections.abc import Iterator

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import clip
from runner.data import Categorical
from runner.distributions.base import number_text
from runner.kinds.far_values import GAP_CHANCE, MIN_GAP
from runner.kinds.regression.design import Design
from runner.language import Name
from runner.language.formula import columns_of


def far_value_notes(design: Design, *, with_response: bool) -> Iterator[str]:
    """Yield a note for each column with such values, by the rule of `far_values`.

    A column under a call such as `log` may be as skewed as it likes, and so is passed over.
    """
    formula = design.formula
    variables = [formula.response] * with_response + formula.predictors
    plain = (v for v in variables if isinstance(v.tree, Name) and v not in design.levels)
    for name in columns_of(plain):
        x = design.frame.columns[name]
        if isinstance(x, Categorical) or (rest := _rest(x)) is None:
            continue
        count = len(x) - len(rest)
        ends = [
            number_text(end) for end in (x.min(), x.max()) if not rest.min() <= end <= rest.max()
        ]
        yield (
            f"{count:,} of the {len(x):,} values of `{clip(name)}` "
            f"{'stands' if count == 1 else 'stand'} far from the rest: as far as "
            f"{' and '.join(ends)}, where the rest lie from {rest.min():.6g} to {rest.max():.6g}. "
            "All of them are included in the results. If such a value is a code for missing data, "
            f"add `missing_values: [{', '.join(ends)}]` and `missing: drop` to `data`."
        )


def _rest(x: Array) -> Array | None:
    """Return the values that are left once the far ones are set aside, if any are far."""
    above, below = x > (x.mean() + x.max()) / 2, x < (x.mean() + x.min()) / 2
    for far in (above, below, above | below):
        if far.any() and 2 * far.sum() < len(x) and (width := np.ptp(rest := x[~far])) > 0:
            gap = np.maximum(x[far] - rest.max(), rest.min() - x[far]).min()
            if gap >= MIN_GAP * width and (width / (width + gap)) ** (len(rest) - 1) < GAP_CHANCE:
                return np.asarray(rest)
    return None
