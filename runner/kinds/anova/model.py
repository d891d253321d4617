"""All the models of an `anova`: their Bayes factors, and the estimates of the full one."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy import special

from runner.core.arrays import Array, Values
from runner.core.errors import clip, listing, refusal, suggest
from runner.core.estimate import Estimate
from runner.core.model import Model
from runner.core.posterior import Fit, Posterior
from runner.core.progress import report_progress
from runner.core.protocols import Alternative, Refit
from runner.core.rounding import stated_error
from runner.data import Categorical, Reading
from runner.kinds.anova.design import AnovaDesign
from runner.kinds.anova.evidence import GPriorModel, Integral, integrate
from runner.kinds.anova.posterior import SIGMA, AnovaPosterior
from runner.kinds.regression.averages import Setting, setting_of
from runner.kinds.regression.effects import PlottedResponse, Predictor, marginal_effects
from runner.kinds.regression.effects_draws import even_spread
from runner.kinds.samples import describe_data
from runner.language import Binary, Call, Expr, Name, Text, Unary, label_of
from runner.language.formula import columns_of, parse_terms, term_name
from runner.results.analysis import Description
from runner.results.anova import AnovaModel, AnovaResult, AnovaTerm
from runner.results.inputs import PriorResult
from runner.results.methods import MethodsText

# The defaults of R's BayesFactor package and of JASP.
DEFAULT_SCALES = frozendict(fixed=0.5, random=1.0, covariate=math.sqrt(2) / 4)
# So many draws bound the ends of a 95% interval to a twentieth of an sd. A model with more effects
# than the second number makes do with a quarter of them, and twice the error.
_DRAWS, _FEW_EFFECTS = 65_536, 128
# The sensitivity check halves and doubles each scale, with fewer draws than the results have.
_OTHER_SCALES, _OTHER_DRAWS = {"wider": 2.0, "narrower": 0.5}, 4096
# Every model takes at least this many points, each costing what the full model's does at most. The
# limit on their arithmetic is a minute or two.
_POINTS_PER_MODEL, _MAX_FLOPS = 2000, 2e12
# Every pair of up to this many levels is compared, which makes 45 contrasts.
_MAX_PAIRED = 10
_NULL = Call("model", (Text("1"),), source='model("1")')
_METHODS = MethodsText(
    text="Linear models were compared by default Bayes factors, with a g prior for each factor "
    "term (Rouder et al., 2012) and one for all covariates (Liang et al., 2008), and "
    "Jeffreys's prior on the grand mean and the residual variance. All models that respect "
    "marginality had the same prior probability. Means and contrasts are those of the full "
    "model.",
    references=[
        "Liang, F., Paulo, R., Molina, G., Clyde, M. A., & Berger, J. O. (2008). Mixtures of g "
        "priors for Bayesian variable selection. Journal of the American Statistical Association, "
        "103(481), 410–423.",
        "Rouder, J. N., Morey, R. D., Speckman, P. L., & Province, J. M. (2012). Default Bayes "
        "factors for ANOVA designs. Journal of Mathematical Psychology, 56(5), 356–374.",
    ],
)


class Anova(Model):
    """The models of a formula. Each is integrated only when a question or the report needs it.

    A hypothesis, such as `includes(dose)`, is a set of them, which are equally probable beforehand.
    """

    quantities = (SIGMA,)
    calls = ("expected",)

    def __init__(
        self,
        design: AnovaDesign,
        stated: Mapping[str, float],
        reading: Reading,
        draws: int | None,
        seed: int,
    ) -> None:
        self.design, self.stated, self.reading = design, stated, reading
        self.draws, self.seed, self.scales = draws, seed, {**DEFAULT_SCALES, **stated}
        self.notes, self.files = reading.notes, reading.files
        formula = design.design.formula
        self.data_names = (formula.response.name, *columns_of(formula.predictors))
        self._evidences: dict[int, Estimate] = {}
        self._full = GPriorModel(design, design.models[-1], self.scales)
        if self._full.linear.flops * _POINTS_PER_MODEL * len(design.models) > _MAX_FLOPS:
            raise refusal(
                f"These {len(design.models):,} models have too many effects to be compared in a "
                "few minutes.",
                "Leave out some terms, or estimate the full model with `kind: regression`.",
            )

    def _integral(self, model: GPriorModel, index: int) -> Integral:
        return integrate(model, np.random.default_rng([self.seed, 2, index]))

    @cached_property
    def _posterior(self) -> AnovaPosterior:
        last = len(self.design.models) - 1
        integral = self._integral(self._full, last)
        self._evidences[last] = integral.log
        draws = self.draws or (_DRAWS if self._full.effects <= _FEW_EFFECTS else _DRAWS // 4)
        return AnovaPosterior(self.design, self._full, integral, draws, self.seed)

    def conjugate(self) -> Fit:
        return Fit("importance", self._posterior, None, details={"draws": self._posterior.size})

    def _evidence(self, chosen: Array) -> Estimate:
        """Return the log of the mean marginal likelihood of the models in a mask."""
        indices = np.flatnonzero(chosen).tolist()
        for index in (index for index in indices if index not in self._evidences):
            report_progress("Comparing models", len(self._evidences) / chosen.size)
            model = GPriorModel(self.design, self.design.models[index], self.scales)
            self._evidences[index] = self._integral(model, index).log
        logs, errors = np.array([self._evidences[index] for index in indices]).T
        error = float(special.softmax(logs) @ errors)
        return Estimate(float(np.logaddexp.reduce(logs)) - math.log(logs.size), error)

    def _holding(self, place: int) -> Array:
        return np.array([place in model for model in self.design.models])

    def _places(self, call: Call) -> list[int]:
        """Return the places of the terms that `model` or `includes` names."""
        usage = '`model("a + b")`' if call.function == "model" else '`includes("a:b")`'
        if call.keywords or len(call.arguments) != 1:
            raise refusal(f"`{clip(call.source)}` needs one argument.", f"Write {usage}.")
        terms = self.design.terms
        known = {frozenset(v.tree for v in term): place for place, term in enumerate(terms)}
        names, places = [*map(term_name, terms)], []
        written = label_of(call.arguments[0])
        if written in names:
            return [names.index(written)]
        for term in () if written.strip() == "1" else parse_terms(written):
            if (key := frozenset(variable.tree for variable in term)) not in known:
                raise refusal(
                    f"`{clip(term_name(term))}` is not one of the terms being tested.",
                    suggest(term_name(term), names),
                )
            places.append(known[key])
        if call.function == "includes" and len(places) != 1:
            raise refusal(f"`{clip(call.source)}` must name one term.", f"Write {usage}.")
        return sorted(places)

    def _models_of(self, hypothesis: Expr) -> Array | None:
        """Return the mask of the models in which a hypothesis holds, if it is about models."""
        match hypothesis:
            case Call("includes"):
                return self._holding(self._places(hypothesis)[0])
            case Call("model"):
                places, models = tuple(self._places(hypothesis)), self.design.models
                if places not in models:
                    least = next(model for model in models if set(places) <= set(model))
                    whole = " + ".join(term_name(self.design.terms[place]) for place in least)
                    raise refusal(
                        f"`{clip(hypothesis.source)}` has an interaction without its lower-order "
                        "terms.",
                        f'Write `model("{clip(whole, 200)}")`.',
                    )
                return np.array([model == places for model in models])
            case Unary("not", operand) if (inner := self._models_of(operand)) is not None:
                return ~inner
            case Binary("and" | "or" as operator, left, right):
                first, second = self._models_of(left), self._models_of(right)
                if first is not None and second is not None:
                    return first & second if operator == "and" else first | second
        return None

    def is_sharp(self, hypothesis: Expr) -> bool:
        chosen = self._models_of(hypothesis)
        if chosen is not None and not chosen.any():
            raise refusal(
                f"No model meets `{clip(hypothesis.source)}`.",
                "A model with an interaction must also have its lower-order terms.",
            )
        return chosen is not None

    def rival(self, hypothesis: Expr) -> Expr | None:
        return _NULL if isinstance(hypothesis, Call) and hypothesis.function == "model" else None

    def usage_of(self, name: Name) -> str | None:
        if name.key not in map(term_name, self.design.terms):
            return None
        return (
            f"It is a term of the formula. To test it, ask for `bf(includes({clip(name.source)}))`."
            " For a mean, use `expected(COLUMN=VALUE)`."
        )

    def check_events(self, question: str, events: Sequence[Expr]) -> None:
        if question in ("bf", "log_bf") and not all(map(self.is_sharp, events)):
            raise refusal(
                "In an `anova`, a Bayes factor compares models, and not values of a parameter.",
                'Ask for the Bayes factor of `model("a + b")` or `includes(a)`, using the terms '
                f"{listing(map(term_name, self.design.terms))}. For a parameter, ask for `P(...)`.",
            )

    def sharp_evidence(self, hypothesis: Expr, fit: Fit, refit: Refit) -> Estimate | None:
        """Only ratios are ever asked for, so the log evidence is given up to a shared constant."""
        chosen = self._models_of(hypothesis)
        return None if chosen is None else self._evidence(chosen)

    def quantity(self, call: Call) -> Setting:
        return setting_of(call, self.design.design)

    @cached_property
    def _in_use(self) -> list[str]:
        """The names of the scales that some term has."""
        covariates = [*map(self.design.has_covariate, range(len(self.design.terms)))]
        uses = not all(covariates), self.design.random_terms, any(covariates)
        return [name for name, used in zip(DEFAULT_SCALES, uses, strict=True) if used]

    def prior_settings(self) -> Mapping[str, Any]:
        return {"scale": {name: self.scales[name] for name in self._in_use}}

    def alternatives(self) -> Sequence[Alternative]:
        """The random factors stand in every model, so only the other scales are varied."""
        found = []
        for word, factor in _OTHER_SCALES.items():
            tested = [name for name in self._in_use if name != "random"]
            scales = {name: float(f"{factor * self.scales[name]:.3g}") for name in tested}
            other = Anova(self.design, self.scales | scales, self.reading, _OTHER_DRAWS, self.seed)
            written = ", ".join(f"{name}: {x:g}" for name, x in scales.items())
            found.append(Alternative(word, f"scale: {{{written}}}", other))
        return found

    def simulated_rows(
        self, posterior: Posterior | None, rng: np.random.Generator, size: int, most_rows: int
    ) -> Mapping[str, tuple[Array, Array]]:
        """Simulate from the full model. Its prior is improper, and so predicts nothing."""
        if posterior is None:
            return {}
        rows = even_spread(self.design.y.size, most_rows)
        simulated = self._posterior.simulated(rows, size, rng)
        return {self.data_names[0]: (self.design.y[rows], simulated)}

    def observations(self) -> Hashable:
        return self.design.y.tobytes()

    def statement(self) -> tuple[str, Sequence[str]]:
        words = (
            "The response is normally distributed around the grand mean `mu` plus the effects of "
            "the model's terms. A factor's effects sum to 0, unless it is random. Each factor "
            "term has its own `g`, and the terms with covariates share one. `mu` and `sigma` have "
            "Jeffreys's prior in every model, so it cancels from the Bayes factors."
        )
        response = self.design.design.formula.response.name
        lines = [f"{response} ~ normal(mu + effects, sigma)", "effect ~ normal(0, sigma * sqrt(g))"]
        return words, lines

    def _factor(self, chosen: Array, rivals: Array) -> dict[str, float]:
        (log, error), (other, more) = self._evidence(chosen), self._evidence(rivals)
        error = 0.0 if (chosen == rivals).all() else error + more
        return {"log_bf": log - other, "error": stated_error(error, max(1, abs(log - other)))}

    def describe(self, fit: Fit) -> Description:
        design, names = self.design, [*map(term_name, self.design.terms)]
        each = np.eye(len(design.models), dtype=bool)
        found = AnovaResult(
            random=design.random_terms,
            scales={name: self.scales[name] for name in self._in_use},
            models=[
                AnovaModel(terms=[names[at] for at in model], **self._factor(own, each[0]))
                for model, own in zip(design.models, each, strict=True)
            ],
            terms=[
                AnovaTerm(name=name, **self._factor(self._holding(at), ~self._holding(at)))
                for at, name in enumerate(names)
            ],
        )
        priors = {
            f"g_{name}": PriorResult(
                written=f"inverse_gamma(1/2, {self.scales[name]:g}^2 / 2)",
                default=name not in self.stated,
                proper=True,
            )
            for name in self._in_use
        }
        priors["mu, sigma"] = PriorResult(written="jeffreys", default=True)
        data = describe_data({}, design.y.size, self.reading)
        return Description(prior=priors, data=data, anova=found, methods=self._methods())

    def _methods(self) -> MethodsText:
        design = self.design
        terms = [*map(term_name, design.terms), *(f"(1 | {each})" for each in design.random_terms)]
        full = f"The full model was `{design.design.formula.response.name} ~ {' + '.join(terms)}`"
        full += ", and every model included its random factors" * bool(design.random_terms)
        return MethodsText(text=f"{full}. {_METHODS.text}", references=_METHODS.references)

    def _predictor(self, name: str) -> Predictor:
        design = self.design.design
        column = design.frame.columns[name]
        if isinstance(column, Categorical):
            return Predictor(name, column.codes, column.levels, paired=_MAX_PAIRED)
        uses = [v for term in self.design.terms for v in term if name in columns_of([v])]
        bare = all(isinstance(each.tree, Name) for each in uses)
        if bare and isinstance(factor := design.values(uses[0]), Categorical):
            return Predictor(name, factor.codes, factor.levels, paired=_MAX_PAIRED)
        return Predictor(name, column, straight=bare)

    def figures(self, draws: Callable[[], Values], level: float) -> Description:
        design = self.design
        names = columns_of(variable for term in design.terms for variable in term)
        pairs = (pair for term in design.terms for pair in combinations(columns_of(term), 2))
        marginal = marginal_effects(
            [*map(self._predictor, names)],
            list(dict.fromkeys(pairs)),
            PlottedResponse(design.design.formula.response.name, design.y),
            lambda settings: self._posterior.expected([*map(dict, settings)], population=True),
            level,
        )
        marginal.populations = [group.name for group in design.design.groups]
        return Description(marginal=marginal, raw=design.design.frame.shown())
