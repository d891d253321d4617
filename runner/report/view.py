"""One analysis as the report sees it: its scalars and arrays, and what they are called."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from runner.core.parameter import REAL, Element, parameter_of
from runner.report.digits import Scale
from runner.report.markup import capital, in_sentence, quoted, unused
from runner.report.numbers import counted, format_count, format_level
from runner.report.ordinal import in_own_order
from runner.report.quantities import DisplayQuantity, scale_for
from runner.results.analysis import AnalysisResult
from runner.results.quantities import AxisLabel
from runner.results.summaries import GroupComparison, Summary

# Among more labels than this, a reader looks for the highest and lowest, not for a given one.
_MAX_KEPT_IN_ORDER = 12
# A longer description would crowd the legend in which it labels the analysis as stated.
_MAX_LABEL_CHARACTERS = 24
_CODE = re.compile(r"(?i)[-+−]?[0-9.]+|true|false|yes|no")


@dataclass(frozen=True)
class ArrayView:
    """An array parameter, such as each group's proportion."""

    name: str
    quantity: DisplayQuantity
    dims: list[str]
    # How many elements it has. The results may list only some of them.
    count: int
    # Each listed element's summary, by its label.
    summaries: dict[str, Summary]
    # Whether that order means something, so that a figure should keep it.
    ordered: bool
    # Each listed element's data, by its label, if the elements are the data's groups.
    totals: Mapping[str, Mapping[str, float]]
    # The CSV file that lists every element.
    file: str

    @property
    def noun(self) -> str:
        """What one element is called, such as `group` or `subject`."""
        return self.dims[0] if len(self.dims) == 1 else "combination"

    def has_totals(self, *names: str) -> bool:
        """Say whether each element's data hold these totals."""
        return set(names) <= set(next(iter(self.totals.values()), ()))


class AnalysisView:
    """An analysis's results, with what every section needs to word them."""

    def __init__(self, id: str, result: AnalysisResult) -> None:
        self.id, self.result = id, result
        self.parameters, self.curves = result.parameters, result.curves or {}
        self.totals = result.data.totals if result.data else {}
        self.level = format_level(result.level)
        # An analysis with no data describes its prior.
        self.belief = "posterior" if result.data else "prior"
        self._quantities: dict[str, DisplayQuantity] = {}

    @cached_property
    def names(self) -> dict[str, str]:
        """Maps each key of `parameters` to itself as a scalar's name or as an `Element`."""
        listed = self.result.elements.items()
        elements = [Element(name, label) for name, labels in listed for label in labels]
        return {name: name for name in (*self.scalars, *elements)}

    @cached_property
    def names_in_questions(self) -> dict[str, str]:
        """The same names, by their `bare` spelling."""
        return {bare(name): name for name in self.names.values()}

    @cached_property
    def scalars(self) -> list[str]:
        """The parameters that are single numbers, in reporting order."""
        quantities = self.result.quantities.items()
        return [name for name, each in quantities if not each.dims and name in self.parameters]

    @cached_property
    def leading(self) -> list[str]:
        """The primary scalars, or those of them that `axes` names. Without any, an array leads."""
        primary = [name for name in self.scalars if self.is_primary(name)]
        if primary or any(map(self.is_primary, self.arrays)):
            return [name for name in self.result.axes if name in primary] or primary
        return self.scalars

    def is_primary(self, parameter: str) -> bool:
        """Say whether the report should lead with a parameter."""
        return self.result.quantities[parameter].role == "primary"

    @cached_property
    def arrays(self) -> dict[str, ArrayView]:
        """The array parameters by name, in reporting order."""
        listed = self.result.elements
        return {name: self._array(name) for name in self.result.quantities if listed.get(name)}

    @cached_property
    def groups(self) -> ArrayView | None:
        """The array parameter by which the data's groups are ranked and compared."""
        return self.arrays[self.result.groups.parameters[0]] if self.result.groups else None

    @cached_property
    def leading_array(self) -> ArrayView | None:
        """The array that the report leads with, where no scalar does."""
        by_role = sorted(self.arrays.values(), key=lambda array: not self.is_primary(array.name))
        return None if self.leading else self.groups or next(iter(by_role), None)

    def _array(self, name: str) -> ArrayView:
        result = self.result
        dims, labels = result.quantities[name].dims, result.elements[name]
        totals = result.groups.totals if result.groups and name in result.groups.parameters else {}
        order = labels if len(labels) <= _MAX_KEPT_IN_ORDER else None
        # The order in which labels happen to come in a file means nothing.
        if order and totals and result.data and result.data.reading and result.data.reading.files:
            order = in_own_order(labels)
        return ArrayView(
            name,
            self.quantity(name),
            dims,
            math.prod(result.dimensions[dim].count for dim in dims),
            {label: self.parameters[Element(name, label)] for label in order or labels},
            order is not None,
            totals,
            f"tables/{self.id}.csv" if totals else f"tables/{self.id}.{name}.csv",
        )

    def with_variants(self) -> dict[str, AnalysisResult]:
        """Return the analysis as stated and each of its variants, by label."""
        fits = {f"As stated{self._what_varies()}": self.result}
        for each in self.result.variants:
            fits[unused(each.label or "", fits)] = each
        return fits

    def _what_varies(self) -> str:
        """Describe the stated prior or counts, where variants change them."""
        fits = (self.result, *self.result.variants)
        aspects = ([describe(fit) for fit in fits] for describe in (written_prior, _counts))
        shown = ", ".join(texts[0] for texts in aspects if texts[0] and len(set(texts)) > 1)
        return f": {shown}" if 0 < len(shown) <= _MAX_LABEL_CHARACTERS else ""

    @property
    def top(self) -> str:
        """The word for first in the ranking."""
        return "best" if self.result.better else "highest"

    def named(self, label: str) -> str:
        """Name a group. A code such as `1` or `yes` means nothing without its column's name."""
        if not _CODE.fullmatch(label):
            return label
        reading = self.result.data.reading if self.result.data else None
        column = reading.columns.get("by") if reading else None
        return f"{column} {label}" if column else f"group {label}"

    def called(self, label: str) -> str:
        """Name a group within a sentence."""
        return self.named(label) if _CODE.fullmatch(label) else quoted(label)

    @property
    def sides(self) -> list[str]:
        """Where one parameter is a difference, the labels of the first side and of the second."""
        result, data = self.result, self.result.data
        if result.groups or not data:
            return []
        return result.contrast or data.subtracted

    @property
    def in_pairs(self) -> bool:
        """Whether each value of the data is the difference within a pair."""
        return bool(self.sides) and "n" in self.totals

    def quantity(self, name: str) -> DisplayQuantity:
        """Describe a parameter or a data name. All the elements of an array are one quantity."""
        parameter = parameter_of(self.names.get(name, name))
        if parameter not in self._quantities:
            self._quantities[parameter] = self._quantity(parameter)
        return self._quantities[parameter]

    def _quantity(self, parameter: str) -> DisplayQuantity:
        result = self.result
        described, axis = result.quantities.get(parameter), result.axes.get(parameter, AxisLabel())
        noun, measure = (described.label, described.unit) if described else ("", "none")
        unit, support = axis.unit or "", described.support if described else REAL
        if measure == "data":
            unit = unit or self._data_unit()
            if noun and result.contrast and not result.groups:
                noun += " of {} minus {}".format(*map(self.named, result.contrast))
        own = (name for name in self.names.values() if parameter_of(name) == parameter)
        ends = (self.parameters[name].eti[1] for name in own)
        scale = scale_for(measure, unit, max(filter(math.isfinite, ends), default=1.0))
        if name := axis.name:
            return DisplayQuantity(f"the {in_sentence(name)}", name, scale, support)
        if noun:
            return DisplayQuantity(f"the {noun}", capital(noun), scale, support)
        return DisplayQuantity(parameter, parameter, scale, support)

    def _data_unit(self) -> str:
        """Return the unit that `axes` gives any parameter that is in the data's own unit."""
        axes, quantities = self.result.axes, self.result.quantities.items()
        units = (axes[name].unit for name, q in quantities if q.unit == "data" and name in axes)
        return next(filter(None, units), "")


def bare(text: str) -> str:
    """Take out quotes and spaces, in which a question and a parameter's name may differ."""
    return re.sub(r"""["'\s]""", "", text)


def label_of(name: str) -> str:
    """Return an element's label. A scalar has none."""
    return name.label if isinstance(name, Element) else ""


def difference_of(analysis: AnalysisView, compared: GroupComparison) -> DisplayQuantity:
    """Describe the difference between two groups."""
    assert analysis.groups is not None
    title = f"{analysis.named(compared.of)} minus {analysis.named(compared.against)}"
    return DisplayQuantity(title, title, analysis.groups.quantity.scale.difference())


def ratio_of(analysis: AnalysisView, compared: GroupComparison) -> DisplayQuantity:
    """Describe the ratio of two groups."""
    title = f"{analysis.named(compared.of)} divided by {analysis.named(compared.against)}"
    return DisplayQuantity(title, title, Scale())


def data_in_brief(totals: Mapping[str, float]) -> str:
    """Write totals in a few words, such as `5 of 30`, or as nothing if they have no short form."""
    if {"successes", "trials"} <= totals.keys():
        return f"{format_count(totals['successes'])} of {format_count(totals['trials'])}"
    if {"events", "exposure"} <= totals.keys():
        exposure = format_count(totals["exposure"])
        return f"{counted(totals['events'], 'event')} in an exposure of {exposure}"
    if {"n1", "n2"} <= totals.keys():
        return f"groups of {format_count(totals['n1'])} and {format_count(totals['n2'])}"
    nouns = {
        "studies": "study",
        "pairs": "pair",
        "votes": "vote",
        "count": "observation",
        "n": "value",
    }
    return next((counted(totals[key], noun) for key, noun in nouns.items() if key in totals), "")


def written_prior(fit: AnalysisResult) -> str:
    """Return a fit's priors as the spec wrote them, on one line."""
    return ", ".join(each.written for each in fit.prior.values())


def _counts(fit: AnalysisResult) -> str:
    # Beside a written likelihood, totals are the author's own constants, whatever they are called.
    in_brief = fit.data and not fit.groups and fit.likelihood is None
    return data_in_brief(fit.data.totals) if fit.data and in_brief else ""
