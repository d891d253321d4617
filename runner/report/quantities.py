"""What a quantity is called in a report, and the scale on which it is read."""

from dataclasses import dataclass, replace

from runner.core.parameter import REAL, Support
from runner.report.digits import Digits, Scale
from runner.report.plots import PlotAxis, Values
from runner.report.units import multiple_in, names_its_denominator
from runner.results.summaries import Summary


@dataclass(frozen=True)
class DisplayQuantity:
    """A parameter, or a function of parameters, as a reader meets it."""

    # Its name in a sentence, such as "the proportion".
    phrase: str
    # Its name on an axis or in a table, such as "Proportion".
    title: str
    scale: Scale
    # An axis stays within these values.
    support: Support = REAL

    @property
    def heading(self) -> str:
        """The title, with any unit in brackets."""
        return f"{self.title} ({self.scale.words})" if self.scale.words else self.title

    def axis(self, range: Values | None = None) -> PlotAxis:
        """Return an axis for this quantity, over `range` or else fitted to its layers."""
        return PlotAxis(self.heading, self.scale.factor, self.scale.sign, range, self.support)

    def digits(self, summary: Summary, brief: bool = False) -> Digits:
        """Choose the digits for a summary in a table or, if `brief`, in a sentence."""
        digits = Digits.of(self.scale, [summary], brief)
        return digits.for_interval(summary) if brief else digits


def scale_for(measure: str, unit: str, largest: float) -> Scale:
    """Choose a scale from what is measured, the unit in the spec's `axes` and the largest value.

    Only a `share` or a `rate` is ever multiplied. Any other measure just has its unit after it.
    """
    is_share, scale = measure == "share", Scale()
    if measure in ("share", "rate") and (multiple := multiple_in(unit)):
        if unit.lower() in ("%", "percent", "per cent"):
            return Scale(100, "%", share=is_share)
        words = f"per {unit}" if unit[0].isdigit() and not names_its_denominator(unit) else unit
        return Scale(multiple, words=words, share=is_share)
    if is_share:
        scale = Scale.of_share(largest)
    elif measure == "rate" and not names_its_denominator(unit):
        # A unit such as "words" follows "per million". One such as "per hour" stands alone.
        scale = Scale.of_rate(largest)
    return replace(scale, words=f"{scale.words} {unit if unit != scale.sign else ''}".strip())
