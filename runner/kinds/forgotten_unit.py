"""The refusal of data whose rows are taken as independent, though those of one id are alike."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from runner.core.arrays import Array, Numbers, Values
from runner.core.errors import SpecError, clip
from runner.core.yaml_text import yaml_label
from runner.data import Files, Layout
from runner.data.layouts import TableRequest, first_table, layout_of, tables_of
from runner.data.tally import ROWS
from runner.data.totals import once_for
from runner.data.units import UnitTable, read_units, without
from runner.kinds.unit_estimates import count_units
from runner.spec import Node
lazy from runner.data.ids import repeating_ids
lazy from runner.data.scan import open_table

# The unit matters if it makes an interval this many times as wide.
_MATTERS = 1.25
# The chance allowed for each file. It is approximate, so it leaves room under 1 in 1,000.
_CHANCE = 2e-4
# Each column that is tried costs a pass over the file.
_MAX_TRIED = 4
# Of this many rows, a share is read first. It may clear an id by so many standard errors, if it
# has enough pairs of rows that share one.
_MANY_ROWS, _FIRST_SHARE, _STANDARD_ERRORS, _MIN_PAIRS = 2_000_000, 0.02, 4, 1000
# A row with one of these for its id is in no unit.
_NO_ID = ("NA", "N/A", "NaN", "nan", "NULL", "null", "None", "<NA>", "\\N")

type Ratio = Callable[[Values], tuple[Numbers, Numbers]]


def refuse_alike_rows(
    data: Node, layouts: Sequence[Layout], ratio: Ratio, files: Files, rows: int
) -> None:
    """Refuse the data if allowing for a column of ids would widen an interval, beyond chance.

    `ratio` gives what rows add to the numerator and to the denominator of the estimate. The data
    have so many `rows`.
    """

    def measure(name: str) -> tuple[float, float, int, int]:
        read = partial(with_unit, data, name, layouts, _Products(ratio), files)
        is_clear = rows >= _MANY_ROWS and _rules_out(read(enough=rows * _FIRST_SHARE), rows)
        if is_clear or (table := read()) is None:
            return 1.0, 1.0, 0, 0
        return *widening(table), int(table.sums[ROWS].sum()), count_units(table)[0]

    for name in (names := unnamed_units(data, layouts, files)):
        purpose = "alike", name, layouts[0].terms
        judge(data, name, len(names), *once_for(data, purpose, partial(measure, name), files))


def _rules_out(first: UnitTable | None, rows: int) -> bool:
    """Say whether the first of so many rows show that the unit can't matter.

    The pairs within units grow at most with the square of the rows, so the excess variance grows
    at most as the rows do.
    """
    if first is None:
        return False
    excess, _, variance, sizes = _excess(first)
    most = (excess + _STANDARD_ERRORS * np.sqrt(variance)) * rows / first.sums[ROWS].sum()
    pairs = variance @ sizes**2 / 4
    return bool(pairs >= _MIN_PAIRS and (most < _MATTERS**2 - 1).all())


def judge(
    data: Node, name: str, tried: int, factor: float, chance: float, rows: int, units: int
) -> None:
    """Refuse if the column `name`, one of so many `tried`, widens an interval by `factor`."""
    if factor >= _MATTERS and chance * tried < _CHANCE:
        raise data.refusal(
            f"The rows are not independent: {rows:,} of them come from {units:,} values of "
            f"`{clip(name)}`, and rows with the same value are correlated. Allowing for this "
            f"clustering makes the interval {factor:.1f} times as wide.",
            f"Add `unit: {yaml_label(name)}` to `data`. Only if the rows truly are "
            "independent, add `unit: row` instead.",
        )


def unnamed_units(data: Node, layouts: Sequence[Layout], files: Files) -> list[str]:
    """Return the columns that look like ids and repeat, in the first file of the data."""
    if not all("file" in table for _, table in tables_of(data)):
        return []
    table = first_table(data)
    keys = [key for key in (*layout_of(table, layouts).roles, "by", "count") if key in table]
    used = tuple(each.text for key in keys for each in table[key].each())
    request = TableRequest(table, {}, columns={name: name for name in used})
    names, by = list(files.named(table["file"])), table.text_of("by")
    source, is_alone = open_table(request, names[0], files), len(names) == 1
    found = files.whole.remember(
        ("ids", source, is_alone, used, by),
        lambda: repeating_ids(source, is_alone, used, by, files),
    )
    return [name for name in found if name not in files.segment_columns][:_MAX_TRIED]


def with_unit(
    data: Node,
    name: str,
    layouts: Sequence[Layout],
    terms: Callable[[Values], Values],
    files: Files,
    *,
    by_row: bool = False,
    enough: float = np.inf,
) -> UnitTable | None:
    """Read the rows that have an id in the column `name` by that unit, if any do."""
    place = first_table(data)["file"]

    def text(value: str) -> Node:
        return replace(place, value=value, text=value)

    known = data["missing_values"].each() if "missing_values" in data else []
    lenient = {
        "unit": text(name),
        "missing": text("drop"),
        "missing_values": replace(place, value=[*known, *map(text, _NO_ID)]),
        "exact_labels": replace(place, value=True, text="true"),
    }
    plain = without(data, "over", "missing", "exact_labels").changed(lenient)
    try:
        return read_units(plain, layouts, terms, files, by_row=by_row, enough=enough)[1]
    except SpecError:
        # The data have been read without this column, so it is absent from a file, or empty.
        return None


class _Products:
    """Gives each row's numerator and denominator, and their squares and product."""

    def __init__(self, ratio: Ratio) -> None:
        self.ratio = ratio
        self.origin: float | None = None

    def __call__(self, row: Values) -> Values:
        y, n = np.broadcast_arrays(*self.ratio(row))
        if self.origin is None:
            # Squares are taken about the first rows' ratio, so that a large mean costs no digits.
            self.origin = y.sum() / (n.sum() or 1)
        y = y - self.origin * n
        return {"y": y, "n": n, "yy": y * y, "yn": y * n, "nn": n * n}


@np.errstate(all="ignore")
def _excess(table: UnitTable) -> tuple[Array, Array, Array, Array]:
    """Return, for each group that varies, the share that its units add to the variance.

    Then come the most that one unit adds, the share's variance if the rows are independent, and
    the number of rows.
    """
    group, sums = table.group, table.sums

    def summed(x: Array) -> Array:
        return np.bincount(group, x)

    estimate = (summed(sums["y"]) / summed(sums["n"]))[group]
    squares = sums["yy"] - 2 * estimate * sums["yn"] + estimate**2 * sums["nn"]
    products = (sums["y"] - estimate * sums["n"]) ** 2 - squares
    scale, rows = summed(squares), summed(sums[ROWS])
    greatest = np.zeros(len(scale))
    np.maximum.at(greatest, group, products)
    variance = 2 * summed(sums[ROWS] * (sums[ROWS] - 1)) / rows**2
    kept = (scale > 1e-9 * summed(sums["yy"])) & (variance > 0)
    return (summed(products) / scale)[kept], (greatest / scale)[kept], variance[kept], rows[kept]


def widening(table: UnitTable) -> tuple[float, float]:
    """Return how many times as wide the units make an interval, and the chance of as much.

    Each group is tried, and all together. Independent rows give the products of residuals within
    a unit a sum near 0. Its chance is from a chi-squared with the same variance, and leaves out
    the unit that adds most, since two rare values may meet in one unit by luck.
    """
    excess, greatest, variance, rows = _excess(table)
    if not rows.size:
        return 1.0, 1.0
    shares = rows / rows.sum()
    excess, greatest = np.append(excess, shares @ excess), np.append(greatest, shares @ greatest)
    df = 2 / np.append(variance, shares**2 @ variance)
    factors = np.sqrt(np.maximum(1 + excess, 0))
    chances = special.chdtrc(df, df * np.maximum(1 + excess - greatest, 0)) * len(df)
    chances = np.where(factors >= _MATTERS, chances, 1)
    # All groups together come first, where they are enough.
    at = -1 if chances[-1] < _CHANCE / _MAX_TRIED else int(chances.argmin())
    return float(factors[at]), float(chances[at])
