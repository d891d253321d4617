"""The mean and the standard deviation of normal measurements."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from runner.core.arrays import Array, Numbers, Values
from runner.core.errors import Problems, clip, located, refusal
from runner.core.estimate import Estimate
from runner.core.model import Model
from runner.core.parameter import POSITIVE, Parameter
from runner.core.posterior import Conditional, Factorised, Fit, Posterior, unconditional
from runner.data import Cell, Layout, RowRule, Totalled, Totals, read_pairs
from runner.data.pairs import read_items
from runner.distributions import Distribution, Improper
from runner.distributions.base import number_text
from runner.distributions.continuous import Normal, StudentT
from runner.distributions.positive import Gamma, RootInverseGamma
from runner.distributions.reading import bind
from runner.distributions.saddle import HALF_LOG_TAU
from runner.distributions.scaling import POWERS
from runner.kinds.context import Context
from runner.kinds.far_values import Retotal, rereader, with_far_values_noted
from runner.kinds.priors import PriorSpec
from runner.kinds.samples import Batch, Sample
from runner.kinds.unit_samples import UnitSample
from runner.kinds.units import OPTIONS, build_with_units
from runner.language import Call, Name, constant
from runner.language.references import referred_to
from runner.posteriors import FactorisedPosterior
from runner.spec import Analysis, Node


def moments_of(value: Numbers) -> Values:
    """Return the terms that one value adds to a sample's size, mean, squares and range."""
    return {"n": 1.0, "mean": value, "squares": 0.0, "least": value, "greatest": value}


VALUES = Layout({"value": Cell.NUMBER}, lambda row: moments_of(row["value"]))
SUMMARIES = Layout(
    {"mean": Cell.NUMBER, "sd": Cell.AMOUNT, "n": Cell.COUNT},
    lambda row: {
        **moments_of(row["mean"]),
        "n": row["n"],
        "squares": row["sd"] ** 2 * (row["n"] - 1),
    },
    rules=(
        RowRule(lambda row: row["n"] >= 1, "`n` is {n}.", "A summary needs an `n` of 1 or more."),
    ),
)


def build(analysis: Analysis, context: Context) -> Model:
    """Build the normal model of a `mean` analysis: one sample, groups or pairs."""
    settings, problems = analysis.settings, Problems()
    data = settings.get("data")
    if not (data and _is_of_differences(settings, context)):
        samples = build_with_units(Mean, UnitMean, analysis, context)
        if data and samples.totalled and "least" in samples.totalled.totals.sums:
            reread = rereader(data, VALUES, context.files)
            samples.read_from(with_far_values_noted(samples.totalled, data, reread), samples.remake)
        return samples
    if read_items(data, Mean.layouts, context.files).is_clustered:
        order = [label.text for label in settings["contrast"].each()]
        with located(settings["contrast"].position):
            return build_with_units(Mean, UnitMean, analysis, context, order)
    with problems.collecting():
        stated = Mean.read_prior(settings.get("prior"), context)
    with problems.collecting():
        totalled = read_differences(settings, context)
    problems.raise_any()

    def make(totals: Totals) -> Mean:
        return Mean(stated, {name: float(x[0]) for name, x in totals.sums.items()})

    model = make(totalled.totals)
    model.read_from(totalled, make)
    return model


def _is_of_differences(settings: Node, context: Context) -> bool:
    """Say whether `mu` is the mean of each item's difference between two groups."""
    data = settings["data"]
    if "paired_by" not in data or "contrast" not in settings or OPTIONS & data.value.keys():
        return False
    return len(read_items(data, Mean.layouts, context.files).labels) == 2


def read_differences(settings: Node, context: Context) -> Totalled:
    """Read each item's value in the first group of `contrast`, less its value in the second."""
    if "contrast" not in settings:
        raise (
            settings["data"]
            .key("paired_by")
            .refusal(
                "Paired data need a `contrast`, to say which group is subtracted from which.",
                "Add `contrast: [after, before]` beside `data`, with your two labels.",
            )
        )
    order = [label.text for label in settings["contrast"].each()]

    def read(then: Retotal) -> Totalled:
        def terms(first: Values, second: Values) -> Values:
            return then(moments_of(first["mean"] - second["mean"]))

        return read_pairs(settings["data"], Mean.layouts, order, terms, context.files)[1]

    with located(settings["contrast"].position):
        return with_far_values_noted(read(dict), settings["data"], read, differences=True)


class NormalInverseGamma(NamedTuple):
    """The conjugate distribution of a normal's mean and variance.

    The variance is inverse gamma with `shape` and `scale`. Given it, the mean is normal about
    `mean`, with the precision of `n` observations.
    """

    mean: Numbers
    n: Numbers
    shape: Numbers
    scale: Numbers

    def marginals(self) -> dict[str, Distribution]:
        """Return the marginal distributions of `mu`, a Student t, and of `sigma`."""
        spread = np.sqrt(self.scale / (self.shape * self.n))
        return {
            "mu": StudentT(2 * self.shape, self.mean, spread),
            "sigma": RootInverseGamma(self.shape, self.scale),
        }

    def mu_given(self, values: Values) -> Distribution:
        """Return the distribution of `mu` given `sigma`."""
        return Normal(self.mean, values["sigma"] / np.sqrt(self.n))

    def joint(self) -> Posterior:
        """Return the joint distribution of `mu` and `sigma`."""
        marginals = self.marginals()
        conditionals = (
            unconditional("sigma", marginals["sigma"]),
            Conditional("mu", self.mu_given, ("sigma",)),
        )
        return FactorisedPosterior(("mu", "sigma"), Factorised(conditionals, cheap=True), marginals)


def _carried(id: str, context: Context) -> NormalInverseGamma:
    """Return the joint posterior of another `mean`, which its two marginals determine."""
    match context.marginals(id, "mean"):
        case {"mu": StudentT() as mu, "sigma": RootInverseGamma() as sigma}:
            _, mean, spread, shape, scale = map(float, (*mu.arguments, *sigma.arguments))
            return NormalInverseGamma(mean, scale / (shape * spread**2), shape, scale)
    raise refusal(
        f"`posterior({id})` has no closed form for `mu` and `sigma` together.",
        f"Give one analysis all the data. If `{id}` has a `method` or a `grid`, remove that.",
    )


class Mean(Sample):
    """One normal sample whose mean and standard deviation are both unknown."""

    parameters = ("sigma", "mu")
    quantities = (
        Parameter("mu", label="mean", unit="data"),
        Parameter(
            "sigma", support=POSITIVE, label="standard deviation", unit="data", role="secondary"
        ),
    )
    sufficient = ("n", "mean", "squares")
    layouts = (VALUES, SUMMARIES)

    def __init__(
        self, stated: PriorSpec[NormalInverseGamma | float], totals: Mapping[str, Numbers]
    ) -> None:
        """A number stands for the improper prior that is sigma to that power."""
        super().__init__(stated, totals)
        self.belief = stated.value if isinstance(stated.value, NormalInverseGamma) else None
        self.proper = self.belief is not None

    @classmethod
    def read_prior(cls, node: Node | None, context: Context) -> PriorSpec[Any]:
        tree = node.expression() if node else Name("jeffreys")
        if node is None or tree == Name("jeffreys"):
            return PriorSpec(-1.0, "jeffreys", node is None, proper=False)
        if isinstance(tree, Call) and tree.function == "posterior":
            with located(node.position):
                return PriorSpec(_carried(referred_to(tree), context), node.text.strip(), False)
        if not (isinstance(tree, Call) and tree.function == "normal_inverse_gamma"):
            raise node.refusal(
                f"A `mean` can't take the prior `{clip(node.written())}`.",
                "Use `jeffreys`, `normal_inverse_gamma(mean, n, shape, scale)` or `posterior(ID)`. "
                "For other priors on mu and sigma, use `kind: model`.",
            )
        with located(node.position):
            given = bind(tree, NormalInverseGamma._fields)
            belief = NormalInverseGamma(**{name: constant(each) for name, each in given.items()})
        if not all(1e-100 <= each <= 1e100 for each in belief[1:]) or abs(belief.mean) > 1e100:
            mend = "Make `n`, `shape` and `scale` positive, and all four below 1e100."
            raise node.refusal(f"`{clip(node.text)}` is not a distribution.", mend)
        return PriorSpec(belief, node.text.strip(), False)

    @classmethod
    @np.errstate(all="ignore")
    def shown(cls, totals: Mapping[str, Numbers]) -> dict[str, Numbers]:
        sd = np.sqrt(np.divide(totals["squares"], totals["n"] - 1))
        return {"n": totals["n"], "mean": totals["mean"], "sd": sd}

    def prior(self, name: str, given: Values) -> Distribution:
        if name == "sigma":
            belief = self.belief
            return belief.marginals()[name] if belief else Improper(0, math.inf, self.stated.value)
        return self.belief.mu_given(given) if self.belief else Improper()

    def parents(self, name: str) -> tuple[str, ...]:
        return ("sigma",) if name == "mu" and self.belief else ()

    def before_data(self) -> Posterior | None:
        return self.belief.joint() if self.belief else None

    @np.errstate(all="ignore")
    def log_likelihood(self, values: Values) -> Numbers:
        n, mean, squares = (self.totals[name] for name in self.sufficient)
        mu, sigma = values["mu"], values["sigma"]
        logs = -n * (np.log(sigma) + HALF_LOG_TAU) - (squares + n * (mean - mu) ** 2) / (
            2 * sigma**2
        )
        return np.where(sigma > 0, logs, -np.inf)

    def hints(self, name: str) -> list[float]:
        return [float(self.shown(self.totals)["mean" if name == "mu" else "sd"])]

    def statement(self) -> tuple[str, Sequence[str]]:
        words = (
            "The values are independent draws from a normal distribution, with mean `mu` and "
            "standard deviation `sigma`."
        )
        return words, ["value ~ normal(mu, sigma)"]

    def information(self) -> Array:
        return np.asarray(self.totals["n"])

    def other_priors(self) -> Mapping[str, PriorSpec[Any]]:
        found: dict[str, PriorSpec[Any]] = {}
        for name, power in POWERS.items():
            if self.belief:
                other = NormalInverseGamma(self.belief.mean, *(power * x for x in self.belief[1:]))
                written = f"normal_inverse_gamma({', '.join(map(number_text, other))})"
                found[name] = PriorSpec(other, written, False)
            else:
                found[name] = PriorSpec(-power, f"sigma^{-power:g}", False)
        return found

    def replicate(
        self, values: Values, rng: np.random.Generator, most_rows: int
    ) -> Mapping[str, tuple[Array, Array]]:
        """The sample's own mean and sd; with no data, one value."""
        n, seen = self.totals["n"], self.shown(self.totals)
        mu, sigma = values["mu"][:, None], values["sigma"][:, None]
        means = mu + sigma / math.sqrt(max(n, 1)) * rng.standard_normal(mu.shape)
        found = {"the sample's mean" if n else "one value": (np.array([seen["mean"]]), means)}
        if n > 1:
            sds = sigma * np.sqrt(Gamma((n - 1) / 2, (n - 1) / 2).draw(rng, mu.shape))
            found["the sample's sd"] = np.array([seen["sd"]]), sds
        return found

    def _updated(self) -> tuple[NormalInverseGamma, Numbers | None]:
        n, mean, squares = (self.totals[name] for name in self.sufficient)
        if not np.all(np.abs(mean) + squares < 1e200):
            raise refusal("These values are past the limit of 1e100.", "Use larger units.")
        if self.belief is None:
            if np.any(lacking := (n < 2) | (squares <= 0)):
                raise refusal(
                    f"The posterior is improper{self.which(lacking)}: under `jeffreys`, a sample "
                    "needs two or more values that are not all equal.",
                    "Give more data, or a proper prior: `normal_inverse_gamma(mean, n, shape, "
                    "scale)`.",
                )
            return NormalInverseGamma(mean, n, (n - 2 - self.stated.value) / 2, squares / 2), None
        centre, weight, shape, scale = self.belief
        mean = np.where(n > 0, mean, centre)
        added = (squares + weight * n / (weight + n) * (mean - centre) ** 2) / 2
        after = NormalInverseGamma(
            centre + n / (weight + n) * (mean - centre), weight + n, shape + n / 2, scale + added
        )
        evidence = (
            special.gammaln(after.shape)
            - special.gammaln(shape)
            - shape * np.log1p(added / scale)
            - n * (np.log(after.scale) / 2 + HALF_LOG_TAU)
            - np.log1p(n / weight) / 2
        )
        return after, evidence

    def conjugate(self) -> Fit:
        after, evidence = self._updated()
        return Fit("exact", after.joint(), None if evidence is None else Estimate(float(evidence)))

    def batch(self) -> Batch | None:
        after, evidence = self._updated()
        return after.marginals(), evidence


class UnitMean(UnitSample):
    """A total of values over their number, or over another total, from dependent rows."""

    plain, quantities, layouts = Mean, Mean.quantities[:1], Mean.layouts
    parameters = ("mu",)
    meaning = "`mu` is the sum of the values divided by their number, or by the sum of `per`"

    def __init__(self, stated: PriorSpec[Any], totals: Mapping[str, Numbers]) -> None:
        super().__init__(stated, totals)
        self.proper = isinstance(stated.value, NormalInverseGamma)

    @classmethod
    def ratio(cls, row: Values) -> tuple[Numbers, Numbers]:
        return row["mean"] * row["n"], row.get("per", row["n"])

    def prior(self, name: str, given: Values) -> Distribution:
        """The rows' own standard deviation plays no part, so it is integrated out of the prior."""
        return self.stated.value.marginals()["mu"] if self.proper else Improper()

    def other_priors(self) -> Mapping[str, PriorSpec[Any]]:
        return Mean(self.stated, self.totals).other_priors() if self.proper else {}

    def deviance(self, x: Numbers) -> Numbers:
        return (x - self.totals["estimate"]) ** 2 / self.totals["variance"]

    def is_flat(self) -> bool:
        return not self.proper

    def closed_form(self) -> tuple[Distribution, Numbers] | None:
        estimate, variance, df = (self.totals[name] for name in self.sufficient)
        return None if self.proper else (StudentT(df, estimate, np.sqrt(variance)), 0.0)
