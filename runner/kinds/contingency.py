"""A table of counts under Dirichlet priors, with the Bayes factors of Gunel and Dickey (1974)."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from runner.core.arrays import Array, Values
from runner.core.errors import Problems, refusal
from runner.core.estimate import Estimate
from runner.core.model import Model
from runner.core.parameter import POSITIVE, UNIT_INTERVAL, Dimension, Names, Parameter
from runner.core.posterior import Factorised, Fit, Posterior, unconditional
from runner.core.protocols import Alternative, Refit
from runner.distributions import Distribution
from runner.distributions.continuous import Beta
from runner.distributions.saddle import log_poisson
from runner.distributions.scaling import POWERS
from runner.kinds.categories import Dirichlet, log_dirichlet_multinomial, read_dirichlet
from runner.kinds.context import Context
from runner.kinds.contingency_data import CountTable, read_counts
from runner.kinds.priors import PriorSpec
from runner.kinds.samples import describe_data
from runner.language import Compare, Expr, Name, Unary, names_in, walk
from runner.results.analysis import Description
from runner.results.association import ContingencyResult
from runner.results.methods import MethodsText
from runner.spec import Analysis

type Fixed = Literal["total", "rows", "columns"]

ODDS_RATIO = "odds_ratio"
_SOURCE = (
    "Gunel, E., & Dickey, J. (1974). Bayes factors for independence in contingency tables. "
    "Biometrika, 61(3), 545–557."
)
# Under a smaller weight, an empty cell's probability lies too near 0 for a double to hold.
_MIN_WEIGHT = 0.2
_OPPOSITE = {"associated": "independent", "independent": "associated"}


def build(analysis: Analysis, context: Context) -> Model:
    """Build the model of a `contingency` analysis."""
    settings, problems = analysis.settings, Problems()
    with problems.collecting():
        stated = read_dirichlet(settings.get("prior"), "dirichlet(1)")
        if isinstance(concentration := stated.value, Mapping) or concentration < _MIN_WEIGHT:
            raise settings["prior"].refusal(
                "A table's prior takes one concentration for all cells, which must be "
                f"{_MIN_WEIGHT} or more.",
                "Write `dirichlet(1)`, say.",
            )
    with problems.collecting(settings["data"].position):
        table = read_counts(settings["data"], context)
    problems.raise_any()
    assert not isinstance(concentration, Mapping)
    fixed: Fixed = settings["fixed"].value if "fixed" in settings else "total"
    model = Contingency(PriorSpec(concentration, stated.written, stated.default), table, fixed)
    if len(model.cell.positions) < table.counts.size:
        raise settings["data"].refusal(
            "Commas in these labels give two cells the same name in `p[row, column]`.",
            "Take the commas out of the labels.",
        )
    return model


def _strata(table: Array, fixed: Fixed) -> Array:
    """Arrange a table's cells with a row for each total that was fixed."""
    return {"total": table.reshape(1, -1), "rows": table, "columns": table.T}[fixed]


def _shares(weights: Array, axis: int | None) -> Beta:
    """Return each cell's share of the total along an axis, under a Dirichlet distribution."""
    return Beta(weights, weights.sum(axis=axis, keepdims=True) - weights)


class TablePosterior(Posterior):
    """An independent Dirichlet distribution within each fixed total, by its weights."""

    def __init__(self, names: Names, cell: Parameter, weights: Array, fixed: Fixed) -> None:
        self.names, self.weights, self.fixed = names, weights, fixed
        self._cells = list(cell.elements())
        self._positions = {name: at for at, name in enumerate(self._cells)}
        shares = _shares(weights, {"total": None, "rows": 1, "columns": 0}[fixed])
        self._marginals = shares.indexed(np.ravel)

    def batch(self, parameter: str) -> Distribution:
        return self._marginals

    def marginal(self, name: str) -> Distribution | None:
        return None if name == ODDS_RATIO else self._marginals.take(self._positions[name])

    def joint(self, names: Sequence[str]) -> Factorised:
        if ODDS_RATIO in names:
            return self._with_odds_ratio(alone=len(names) == 1)
        asked, parts = {self._positions[name] for name in names}, []
        places = _strata(np.arange(self.weights.size).reshape(self.weights.shape), self.fixed)
        for index, stratum in enumerate(places.tolist()):
            if own := [self._cells[at] for at in stratum if at in asked]:
                cells, weights = [self._cells[at] for at in stratum], self.weights.ravel()[stratum]
                parts.append(Dirichlet(cells, weights, f"fraction {index},").joint(own))
        return Factorised(
            tuple(each for part in parts for each in part.conditionals),
            lambda values: {name: x for part in parts for name, x in part.derive(values).items()},
            cheap=True,
        )

    def _with_odds_ratio(self, alone: bool) -> Factorised:
        """Factorise a 2 by 2 table by the share within each row, on which the odds ratio rests."""
        turned = self.fixed == "columns"
        weights = self.weights.T if turned else self.weights
        factors = [unconditional(f"within {at}", Beta(*weights[at])) for at in (0, 1)]
        if self.fixed == "total" and not alone:
            factors.insert(0, unconditional("margin", Beta(*weights.sum(axis=1))))

        @np.errstate(all="ignore")
        def derive(values: Values) -> Values:
            first, second = values["within 0"], values["within 1"]
            found = {ODDS_RATIO: np.divide(first * (1 - second), (1 - first) * second)}
            if alone:
                return found
            top, bottom = (values["margin"], 1 - values["margin"]) if factors[2:] else (1, 1)
            a, b, c, d = top * first, top * (1 - first), bottom * second, bottom * (1 - second)
            cells = (a, c, b, d) if turned else (a, b, c, d)
            return found | dict(zip(self._cells, cells, strict=True))

        return Factorised(tuple(factors), derive, cheap=True)


class Contingency(Model):
    """Multinomial counts within each fixed total, each under the same symmetric Dirichlet prior."""

    def __init__(self, stated: PriorSpec[float], table: CountTable, fixed: Fixed) -> None:
        self.stated, self.table, self.fixed = stated, table, fixed
        self.notes, self.files = table.reading.notes, table.reading.files
        within = {"total": "", "rows": " within its row", "columns": " within its column"}[fixed]
        dims = tuple(map(Dimension, ("row", "column"), table.labels, strict=True))
        self.cell = Parameter("p", dims, UNIT_INTERVAL, f"cell's share{within}", "share")

    @cached_property
    def quantities(self) -> Sequence[Parameter]:
        if self.table.counts.shape != (2, 2):
            return [self.cell]
        return [Parameter(ODDS_RATIO, support=POSITIVE, label="odds ratio", brief=True), self.cell]

    def _posterior(self, counts: Array) -> Posterior:
        return TablePosterior(self.names, self.cell, counts + self.stated.value, self.fixed)

    def before_data(self) -> Posterior:
        return self._posterior(np.zeros(self.table.counts.shape))

    def conjugate(self) -> Fit:
        return self._fit

    @cached_property
    def _fit(self) -> Fit:
        strata = _strata(self.table.counts, self.fixed)
        evidence = log_dirichlet_multinomial(strata, np.full(strata.shape[1], self.stated.value))
        return Fit("exact", self._posterior(self.table.counts), Estimate(evidence))

    @cached_property
    def log_factor(self) -> float:
        """The log Bayes factor of association over independence, or NaN if it has no proper prior.

        Under independence, each margin that was not fixed is Dirichlet-multinomial, and the table
        is hypergeometric given both margins.
        """
        counts, total = self.table.counts, self.table.counts.sum()
        rows, columns = counts.sum(axis=1), counts.sum(axis=0)
        terms = [
            log_poisson(counts, np.outer(rows, columns) / max(total, 1)).sum(),
            log_poisson(total, total),
            -log_poisson(rows, rows).sum(),
            -log_poisson(columns, columns).sum(),
        ]
        for name, margin, other in (("rows", rows, columns), ("columns", columns, rows)):
            if name != self.fixed:
                if (weight := other.size * (self.stated.value - 1) + 1) <= 0:
                    return math.nan
                terms.append(log_dirichlet_multinomial(margin, np.full(margin.size, weight)))
        assert self._fit.log_evidence is not None
        return self._fit.log_evidence.value - math.fsum(terms)

    def is_sharp(self, hypothesis: Expr) -> bool:
        return _named(hypothesis) is not None

    def rival(self, hypothesis: Expr) -> Expr | None:
        name = _named(hypothesis)
        return Name(_OPPOSITE[name], source=_OPPOSITE[name]) if name else None

    def check_events(self, question: str, events: Sequence[Expr]) -> None:
        equalities = (
            node
            for event in events
            for node in walk(event)
            if isinstance(node, Compare) and node.operator in ("==", "!=")
        )
        if question in ("bf", "log_bf") and any(ODDS_RATIO in names_in(x) for x in equalities):
            raise refusal(
                "There is no Bayes factor for a single value of `odds_ratio`.",
                "Ask for `bf(associated)`, which tests against an odds ratio of 1, or for the "
                "Bayes factor of a range.",
            )
        if "independent" in map(_named, events) and math.isnan(self.log_factor):
            raise refusal(
                f"Under `{self.stated.written}`, independence has no proper prior, and so no "
                "Bayes factor.",
                "Use `dirichlet(1)`, or a greater concentration.",
            )

    def sharp_evidence(self, hypothesis: Expr, fit: Fit, refit: Refit) -> Estimate | None:
        name = _named(hypothesis)
        return Estimate(-self.log_factor if name == "independent" else 0.0) if name else None

    def alternatives(self) -> Sequence[Alternative]:
        weights = {name: power * self.stated.value for name, power in POWERS.items()}
        priors = {name: PriorSpec(x, f"dirichlet({x:g})", False) for name, x in weights.items()}
        return [
            Alternative(name, prior.written, Contingency(prior, self.table, self.fixed))
            for name, prior in priors.items()
        ]

    def observations(self) -> Hashable:
        return self.fixed, *self.cell.labels, *self.table.counts.ravel().tolist()

    def statement(self) -> tuple[str, Sequence[str]]:
        if self.fixed == "total":
            words = "The counts are multinomial, with cell probabilities `p` that sum to 1."
            return words, ["counts ~ multinomial(total, p)"]
        each = self.fixed.removesuffix("s")
        words = (
            f"Each {each}'s total was fixed. Its counts are multinomial, with cell probabilities "
            f"`p` that sum to 1 within the {each}."
        )
        return words, [f"counts[{each}] ~ multinomial(total[{each}], p[{each}])"]

    def describe(self, fit: Fit) -> Description:
        table = self.table
        data = describe_data({"count": table.counts.sum()}, table.rows_used, table.reading)
        methods = MethodsText(
            text=f"The table was modelled as multinomial with its {self.fixed} fixed. Association "
            "was tested against independence with the Bayes factor of Gunel and Dickey (1974).",
            references=[_SOURCE],
        )
        return Description(prior={"p": self.stated.described()}, data=data, methods=methods)

    def figures(self, draws: Callable[[], Values], level: float) -> Description:
        table = self.table
        shares = _shares(table.counts + self.stated.value, 0 if self.fixed == "columns" else 1)
        found = ContingencyResult(
            rows=table.labels[0],
            columns=table.labels[1],
            row_name=table.names[0],
            column_name=table.names[1],
            fixed=self.fixed,
            counts=table.counts.tolist(),
            shares=shares.quantile(0.5).tolist(),
            intervals=np.stack(shares.eti(level), axis=-1).tolist(),
            log_bf=self.log_factor,
        )
        return Description(contingency=found)


def _named(hypothesis: Expr) -> str | None:
    """Return `associated` or `independent`, if a hypothesis comes to either."""
    match hypothesis:
        case Name(key) if key in _OPPOSITE:
            return key
        case Unary("not", operand) if name := _named(operand):
            return _OPPOSITE[name]
    return None
