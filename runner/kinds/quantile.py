"""A quantile of any distribution, by the Bayesian bootstrap (Rubin, 1981).

The share of the population at or below the k-th of n sorted values is beta(k, n - k), and the
quantile is at or below that value if the share reaches `at`. Where rows have units, the counts are
divided by that share's design effect, as in Woodruff's (1952) interval, and the tails are a t's.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from runner.core.arrays import Array, Values
from runner.core.errors import clip, listing
from runner.core.model import Groups, Model
from runner.core.parameter import Parameter
from runner.core.posterior import Fit, Posterior
from runner.data import Cell, Files, Layout, Totalled
from runner.data.layouts import first_table
from runner.data.table import ones
from runner.data.tally import ROWS
from runner.data.units import UnitTable, read_units, without
from runner.distributions import Atoms
from runner.distributions.base import each_tail
from runner.kinds.context import Context
from runner.kinds.forgotten_unit import judge, unnamed_units, widening, with_unit
from runner.kinds.samples import FromData
from runner.kinds.unit_estimates import SIZE, TOTAL, count_units, unit_estimates
from runner.kinds.units import check_reduction, reduced
from runner.posteriors import IndependentGroups, UnivariatePosterior
from runner.posteriors.copula import StudentCopula
from runner.results.analysis import Description
from runner.results.inputs import PriorResult, UnitsResult
from runner.results.methods import MethodsText
from runner.spec import Analysis, Node

# The term `mean` is the one that is sampled, to be drawn as raw data.
_LAYOUTS = [Layout({"value": Cell.NUMBER}, lambda row: {"mean": row["value"]})]
# Values beyond so small a tail are not listed. Their mass goes to the nearest one that is.
_NEGLIGIBLE_TAIL = 1e-13
# Stands for the degrees of freedom of a design effect that is known.
_KNOWN_DF = 1e9
# Each group is summarised by itself, and this many take about a minute.
_MAX_GROUPS = 10_000
_RUBIN = (
    "Rubin, D. B. (1981). The Bayesian bootstrap. The Annals of Statistics, 9(1), 130\u2013134."
)


def build(analysis: Analysis, context: Context) -> Model:
    """Build the model of a `quantile` analysis."""
    settings = analysis.settings
    data, at = settings["data"], settings["at"].number()
    if not 0 < at < 1:
        raise settings["at"].refusal(
            f"`at: {clip(settings['at'].text)}` is not between 0 and 1.",
            "Write a probability, such as `0.95` or `95%`.",
        )
    totalled, rows, about = _read(data, context.files)
    labels = totalled.totals.labels
    if len(totalled.totals.rows) > _MAX_GROUPS:
        cause = f"There are over {_MAX_GROUPS:,} groups, the limit for a quantile."
        raise data.refusal(cause, "Keep fewer groups with `where`.")
    model = Quantile(at, labels, rows, has_units=bool(about and about.column is not None))
    model.totalled, model.units = totalled, about
    model.notes, model.files = totalled.reading.notes, totalled.reading.files
    _refuse_too_few(model, data, analysis.level)
    if "unit" not in first_table(data):
        _refuse_forgotten_unit(model, data, context.files)
    return model


def _value(row: Values) -> Values:
    return {TOTAL: row["value"]}


def _read(data: Node, files: Files) -> tuple[Totalled, UnitTable, UnitsResult | None]:
    table = first_table(data)
    how, unit = table.text_of("reduce"), table.get("unit")
    if how:
        check_reduction(table, ("sum", "mean", "max", "any"))
    if unit is None or unit.text == "row":
        return (*read_units(without(data, "unit"), _LAYOUTS, _value, files), None)

    def terms(row: Values) -> Values:
        greatest = (row["value"] != 0) * 1.0 if how == "any" else row["value"]
        return {**_value(row), **({"greatest": greatest} if how else {})}

    totalled, rows = read_units(data, _LAYOUTS, terms, files, by_row=not how)
    count, shared = count_units(rows if how else rows.merged())
    about = UnitsResult(column=unit.text, count=count, shared=shared, reduce=how)
    if how:
        return replace(totalled, values={}), reduced(rows, how), about
    return totalled, rows, about


def _refuse_too_few(model: Quantile, data: Node, level: float) -> None:
    """No interval can reach past the sample, so the quantile must be unlikely to lie there."""
    inner = max(model.at, 1 - model.at)
    needed = math.ceil(math.log(each_tail(level)) / math.log(inner))

    def which(at_fault: Array) -> str:
        labels = np.array(model.groups.labels)[at_fault].tolist() if model.groups else []
        return f" for {listing(labels, 5)}" if labels else ""

    if (few := model.df < 1).any():
        raise data.refusal(
            f"There are too few units{which(few)} to estimate the variance between units.",
            "Give each group two units or more. Check that `unit` names the sampling unit, such "
            "as the user.",
        )
    if (few := model.sizes < needed).any():
        raise data.refusal(
            f"There are too few values{which(few)}: with under {needed:,}, the "
            f"{100 * model.at:g}% quantile may well lie beyond all of them.",
            "Gather more data, or set `at` nearer to 50%.",
        )


def _refuse_forgotten_unit(model: Quantile, data: Node, files: Files) -> None:
    for name in (names := unnamed_units(data, _LAYOUTS, files)):
        if rows := with_unit(data, name, _LAYOUTS, _value, files, by_row=True):
            below = _below(rows, _sorted_groups(rows, rows.group.max() + 1), model.at)
            one = ones(len(below))
            sums = {ROWS: one, "y": below, "n": one, "yy": below, "yn": below, "nn": one}
            units = replace(rows, sums=sums).merged()
            sizes = int(rows.copies.sum()), count_units(units)[0]
            judge(data, name, len(names), *widening(units), *sizes)


def _sorted_groups(rows: UnitTable, groups: int) -> list[tuple[Array, Array]]:
    """Return each group's distinct values in order, and how many rows are at or below each."""
    order = np.argsort(rows.group.astype(np.min_scalar_type(groups)), kind="stable")
    found = []
    for own in np.split(order, np.cumsum(np.bincount(rows.group, minlength=groups))[:-1]):
        values, places = np.unique(rows.sums[TOTAL][own], return_inverse=True)
        found.append((values, np.bincount(places, rows.copies[own]).cumsum()))
    return found


def _below(rows: UnitTable, samples: list[tuple[Array, Array]], at: float) -> Array:
    """Return 1 for each row at or below the cut that parts its group most nearly at `at`."""
    cuts = [
        values[np.abs(counts[:-1] - at * counts[-1]).argmin()] if len(values) > 1 else np.inf
        for values, counts in samples
    ]
    return np.asarray(rows.sums[TOTAL] <= np.array(cuts)[rows.group], float)


class Quantile(FromData):
    """The quantile of one sample, or of each group. `rows` has an entry for each value."""

    proper = False

    def __init__(
        self, at: float, labels: list[str] | None, rows: UnitTable, has_units: bool
    ) -> None:
        count = len(labels or [0])
        self.at, self.samples = at, _sorted_groups(rows, count)
        self.sizes = np.bincount(rows.group, rows.copies, count)
        self.effects, self.df = np.ones(count), np.full(count, _KNOWN_DF)
        self.correlation, totals = None, {"n": self.sizes}
        if has_units:
            one = ones(len(rows.unit))
            sums = {ROWS: one, TOTAL: _below(rows, self.samples, at), SIZE: one}
            found = unit_estimates(replace(rows, sums=sums).merged(), count, True, True)
            alone = found["units"] == self.sizes
            self.effects = np.where(alone, 1, found["design_effect"])
            self.df = np.where(alone, _KNOWN_DF, found["df"])
            self.correlation, totals["units"] = found.get("correlation"), found["units"]
        self.groups = Groups(labels, ("q",), totals) if labels else None

    @property
    def quantities(self) -> Sequence[Parameter]:
        label = "median" if self.at == 0.5 else f"{100 * self.at:g}% quantile"
        parameter = Parameter("q", label=label, unit="data")
        return [self.groups.across(parameter) if self.groups else parameter]

    @np.errstate(all="ignore")
    def marginal(self, index: int) -> Atoms:
        """Return one group's posterior, whose mass lies on the values that were seen."""
        (values, counts), effect, df = self.samples[index], self.effects[index], self.df[index]
        size, score = counts[-1], -special.stdtrit(df, _NEGLIGIBLE_TAIL)
        reach = score * math.sqrt(effect * size / 4) + effect * score**2
        start, stop = np.searchsorted(counts, self.at * size + np.array([-reach, reach]))
        values = values[start : stop + 1]
        counts = counts[start : start + len(values) - 1]
        below, above = counts / effect, (size - counts) / effect
        tails = special.betainc(above, below, 1 - self.at), special.betainc(below, above, self.at)
        if df < _KNOWN_DF:
            nearer = special.stdtr(df, special.ndtri(np.minimum(*tails)))
            is_low = tails[0] < tails[1]
            tails = np.where(is_low, nearer, 1 - nearer), np.where(is_low, 1 - nearer, nearer)
        # Each mass is a difference of the smaller tails, which keeps its digits.
        rising = np.diff(tails[0], prepend=0, append=1)
        falling = -np.diff(tails[1], prepend=1, append=0)
        masses = np.where(np.append(tails[0], 1) < 0.5, rising, falling)
        return Atoms(values, np.log(np.maximum(masses, 0)))

    def conjugate(self) -> Fit:
        posterior: Posterior
        if self.groups is None:
            posterior = UnivariatePosterior("q", self.marginal(0))
        elif self.correlation is None:
            posterior = IndependentGroups(
                self.groups, lambda index: UnivariatePosterior("q", self.marginal(index))
            )
        else:
            df = float(self.df.min())
            posterior = StudentCopula(list(self.names), self.marginal, self.correlation, df)
        return Fit("exact", posterior, None)

    def statement(self) -> tuple[str, Sequence[str]]:
        words = (
            f"`q` is the {100 * self.at:g}% quantile of the population. No distribution is "
            "assumed: the observed values have unknown weights, as in the Bayesian bootstrap."
        )
        if (self.df < _KNOWN_DF).any():
            words += " Units are independent, but rows within a unit may be correlated."
        return words, ["value ~ categorical(weights)", f"q = quantile(weights, {self.at:g})"]

    def observations(self) -> Hashable:
        return tuple(each.tobytes() for sample in self.samples for each in sample)

    def describe(self, fit: Fit) -> Description:
        prior = PriorResult(written="bootstrap", default=True, proper=False)
        text = (
            f"We estimated the {100 * self.at:g}% quantile by the Bayesian bootstrap (Rubin, 1981)."
        )
        if (self.df < _KNOWN_DF).any():
            text += (
                " To allow for rows that share a unit, the counts were divided by a jackknife "
                "estimate of the design effect, with a Student's t correction for the number of "
                "units."
            )
        return Description(
            prior={"weights": prior},
            data=self.data_with({"n": self.sizes.sum()}),
            methods=MethodsText(text=text, references=[_RUBIN]),
        )
