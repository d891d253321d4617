"""Pearson's correlation, by the exact likelihood of r (Ly, Marsman and Wagenmakers, 2018)."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from runner.core.arrays import Array, Numbers, Values
from runner.core.errors import Problems, clip
from runner.core.estimate import Estimate
from runner.core.model import Density, Model
from runner.core.parameter import Parameter
from runner.core.posterior import Fit
from runner.core.protocols import Refit
from runner.core.rounding import stated_error
from runner.data import Cell, Layout, Reading, read_table
from runner.data.layouts import layout_of
from runner.distributions import Distribution
from runner.distributions.continuous import StretchedBeta
from runner.distributions.saddle import HALF_LOG_TAU
from runner.kinds.context import Context
from runner.kinds.priors import PriorSpec, read_prior
from runner.kinds.samples import describe_data
from runner.language import Expr, pinned_value
from runner.posteriors import UnivariatePosterior
from runner.results.analysis import Description
from runner.results.association import CorrelationResult
from runner.results.inputs import MAX_ROWS_SHOWN, RawData
from runner.results.methods import MethodsText
from runner.spec import Analysis, Node

_METHODS = MethodsText(
    text="Pearson's correlation was estimated under a bivariate normal model, with the reference "
    "prior on the means and standard deviations and the exact likelihood of the sample "
    "correlation (Ly et al., 2018).",
    references=[
        "Ly, A., Marsman, M., & Wagenmakers, E.-J. (2018). Analytic posteriors for Pearson's "
        "correlation coefficient. Statistica Neerlandica, 72(1), 4–13."
    ],
)
_RANGE = (-1.0, 1.0)
_RAW = Layout({"x": Cell.NUMBER, "y": Cell.NUMBER}, dict)
_REPORTED = Layout({"r": Cell.NUMBER, "n": Cell.COUNT}, dict)
# Two points always lie on a line, so they say nothing of rho.
_MIN_PAIRS = 3
# Nearer to ±1 than this, too few doubles are left to hold the posterior.
_MAX_R = 1 - 1e-9
# Past these widths the prior is, to a double, all at 0 or all at ±1.
_MIN_WIDTH, _MAX_WIDTH = 1e-6, 2.0
# A scatter plot of more points than this is no clearer, and would swell the results.
_MAX_POINTS = 500
# From this many pairs on, so many terms of the hypergeometric series reach a double's precision.
# scipy's function, which serves below that, overflows for large samples.
_SERIES_FROM, _SERIES_TERMS = 21, 60


@dataclass(frozen=True)
class PairedValues:
    """The correlation `r` of `n` pairs, with the pairs shaped (2, n) if they were given."""

    r: float
    n: float
    values: Array | None = None
    names: tuple[str, ...] = ("", "")
    reading: Reading = field(default_factory=Reading)


def build(analysis: Analysis, context: Context) -> Model:
    """Build the model of a `correlation` analysis."""
    settings, problems, seen = analysis.settings, Problems(), None
    with problems.collecting():
        stated = _read_prior(settings, context)
    if data := settings.get("data"):
        with problems.collecting(data.position):
            raw = layout_of(data, [_RAW, _REPORTED]) is _RAW
            seen = _read_pairs(data, context) if raw else _read_reported(data)
    problems.raise_any()
    return Correlation(stated, seen)


def _read_prior(settings: Node, context: Context) -> PriorSpec[Distribution]:
    if (node := settings.get("width")) is None:
        default = "stretched_beta(1, 1)"
        return read_prior(settings.get("prior"), default, "rho", _RANGE, context, "correlation")
    if "prior" in settings:
        raise node.refusal("`width` and `prior` both set the prior.", "Keep one of the two.")
    if not _MIN_WIDTH <= (width := node.number()) <= _MAX_WIDTH:
        raise node.refusal(
            f"`width` must be from 0.000001 to {_MAX_WIDTH:g}, not {clip(node.text)}.",
            "Use 1 for a uniform prior, or less for one that expects small correlations.",
        )
    prior = StretchedBeta(1 / width, 1 / width)
    return PriorSpec(prior, str(prior.text), default=False)


def _read_reported(data: Node) -> PairedValues:
    for key in (key for key in data.value if key not in _REPORTED.roles):
        raise data.key(key).refusal(
            f"`r` and `n` are numbers in the spec, so `{key}` does not apply.",
            f"Remove `{key}`, or give the pairs as `x` and `y`.",
        )
    r, n = data["r"].number(), data["n"].count("`n`")
    if not abs(r) <= _MAX_R:
        raise data["r"].refusal(
            f"`r` must be strictly between -1 and 1, not {clip(data['r'].text)}.",
            "Give the correlation itself, with more digits if it was rounded to 1.",
        )
    _check_size(data["n"], n)
    return PairedValues(r, n)


def _check_size(node: Node, n: float) -> None:
    if n < _MIN_PAIRS:
        cause = f"A correlation needs {_MIN_PAIRS} pairs or more, and there are {n:g}."
        raise node.refusal(cause, "Give more data.")


def _read_pairs(data: Node, context: Context) -> PairedValues:
    names = tuple(data[role].text if "file" in data else "" for role in "xy")
    wanted = {role: (name or role, Cell.NUMBER) for role, name in zip("xy", names, strict=True)}
    table, reading = read_table(data, wanted, context.files)
    values = np.array([table.complete().numbers[role] for role in "xy"])
    _check_size(data, values.shape[1])
    units = []
    for role, x in zip("xy", values, strict=True):
        if x.min() == x.max():
            cause = f"Every value of `{role}` is {x[0]:g}, so there is no correlation."
            raise data[role].refusal(cause, "Give a variable that varies.")
        # A power of two scales exactly, and keeps the squares in range.
        scaled = np.ldexp(x, -np.frexp(np.abs(x).max())[1])
        centred = scaled - scaled.mean()
        centred -= centred.mean()
        units.append(centred / np.linalg.norm(centred))
    if abs(r := float(units[0] @ units[1])) > _MAX_R:
        raise data["y"].refusal(
            "`x` and `y` lie on one straight line, so their correlation is exactly 1 or -1.",
            "Check that they are two measurements, and that neither was computed from the other.",
        )
    return PairedValues(r, values.shape[1], values, names, reading)


@np.errstate(all="ignore")
def log_density_of_r(r: float, n: float, rho: Numbers) -> Numbers:
    """Return the log density of the correlation of n normal pairs, in Hotelling's (1953) form.

    Its large powers are gathered into one of 1 - gap², so that they do not cancel when n is large.
    """
    rho = np.asarray(rho, float)
    apart, own = 1 - rho * r, (1 - r) * (1 + r)
    gap = (rho - r) / apart
    fall = np.where(
        np.abs(gap) < 0.5, np.log1p(-gap * gap), np.log((1 - rho) * (1 + rho) * own / apart**2)
    )
    z, c = (1 + rho * r) / 2, n - 0.5
    if n < _SERIES_FROM:
        series = special.hyp2f1(0.5, 0.5, c, z)
    else:
        k = np.arange(_SERIES_TERMS)
        terms = np.cumprod((k + 0.5) ** 2 / (c + k) / (k + 1))
        series = 1 + z * np.polyval(terms[terms > 1e-18][::-1], z)
    constant = math.log((n - 2) / special.poch(n - 1, 0.5)) - HALF_LOG_TAU - 1.5 * math.log(own)
    return constant + (n - 1) / 2 * fall + np.log(apart) / 2 + np.log(series)


class Correlation(Density):
    """The correlation of a bivariate normal, under the reference prior on its means and sds."""

    parameters = ("rho",)
    quantities = (Parameter("rho", support=_RANGE, label="correlation"),)

    def __init__(self, stated: PriorSpec[Distribution], seen: PairedValues | None) -> None:
        self.stated, self.seen, self.has_data = stated, seen, seen is not None
        if seen:
            self.notes, self.files = seen.reading.notes, seen.reading.files

    def prior(self, name: str, given: Values) -> Distribution:
        return self.stated.value

    def with_priors(self, priors: Mapping[str, Distribution]) -> Model:
        return Correlation(replace(self.stated, value=priors["rho"]), self.seen)

    def log_likelihood(self, values: Values) -> Numbers:
        if self.seen is None:
            return np.zeros(np.shape(values["rho"]))
        return log_density_of_r(self.seen.r, self.seen.n, values["rho"])

    def hints(self, name: str) -> Sequence[float]:
        return [self.seen.r] if self.seen else []

    def conjugate(self) -> Fit | None:
        if self.has_data:
            return None
        return Fit("exact", UnivariatePosterior("rho", self.stated.value), Estimate(0.0))

    def sharp_evidence(self, hypothesis: Expr, fit: Fit, refit: Refit) -> Estimate | None:
        pinned = pinned_value(hypothesis)
        if pinned is None or fit.log_evidence is None or abs(pinned[1]) > 1:
            return None
        evidence, error = fit.log_evidence
        return Estimate(float(self.log_likelihood({"rho": pinned[1]})) - evidence, error)

    def observations(self) -> Hashable:
        return self.seen and ("r", float(f"{self.seen.r:.12g}"), self.seen.n)

    def statement(self) -> tuple[str, Sequence[str]]:
        words = (
            "The pairs are independent and bivariate normal, with correlation `rho`. Their means "
            "and standard deviations have the reference prior, so only `r` and `n` matter."
        )
        return words, ["x, y ~ bivariate_normal(means, sds, rho)"]

    @np.errstate(all="ignore")
    def _against_zero(self, fit: Fit) -> Estimate:
        """Return the log Bayes factor of `rho != 0`, leaving out any prior mass at 0 itself."""
        assert fit.log_evidence is not None
        evidence, error = fit.log_evidence
        prior = (fit.prior and fit.prior.marginal("rho")) or self.stated.value
        log_bf, mass = evidence - self.log_likelihood({"rho": 0.0}), prior.log_mass(0.0)
        rest = -np.expm1(mass - log_bf)
        return Estimate(float(log_bf + np.log(rest / -np.expm1(mass))), float(error / rest))

    def describe(self, fit: Fit) -> Description:
        found = Description(prior={"rho": self.stated.described()}, methods=_METHODS)
        if (seen := self.seen) is None:
            return found
        rows = 1 if seen.values is None else int(seen.n)
        found.data = describe_data({"r": seen.r, "pairs": seen.n}, rows, seen.reading)
        step = math.ceil(seen.n / _MAX_POINTS)
        x, y = ([], []) if seen.values is None else seen.values[:, ::step].tolist()
        if 0 < len(x) <= MAX_ROWS_SHOWN:
            found.raw = RawData(rows={seen.names[0] or "x": x, seen.names[1] or "y": y})
        log_bf, error = self._against_zero(fit)
        found.correlation = CorrelationResult(
            x_name=seen.names[0],
            y_name=seen.names[1],
            x=x,
            y=y,
            log_bf=log_bf,
            error=stated_error(error, max(1, abs(log_bf))),
        )
        return found
