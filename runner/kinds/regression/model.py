"""The model of a regression, which joins its design, its response and its priors."""

import hashlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import clip, located, refusal
from runner.core.estimate import Estimate
from runner.core.model import Model
from runner.core.parameter import Element, Names, Parameter, parameter_of
from runner.core.posterior import Fit, Posterior
from runner.core.protocols import Refit
from runner.data import Categorical, Cell, Reading
from runner.data.ordering import steps_in_order
from runner.kinds.context import Context
from runner.kinds.regression import sensitivity
from runner.kinds.regression.averages import CALLS, Setting, setting_of
from runner.kinds.regression.design import INTERCEPT, Design
from runner.kinds.regression.effects_summary import described
from runner.kinds.regression.families import FAMILIES
from runner.kinds.regression.families.base import ResponseFamily
from runner.kinds.regression.frame import Frame, read_frame
from runner.kinds.regression.glmm import GLMM, GroupEffects
from runner.kinds.regression.parameters import parameters_of, varying
from runner.kinds.regression.posterior import RegressionDraws
from runner.kinds.regression.prior_draws import RegressionPrior
from runner.kinds.regression.priors import RegressionPriors, read_priors
from runner.kinds.regression.response import ROLES, RULES, Response, check_roles, read_response
from runner.kinds.samples import describe_data
from runner.language import Binary, Call, Expr, names_in, pinned_value
from runner.language.formula import columns_of, parse_formula
from runner.posteriors.draws import Draws
from runner.results.analysis import Description
from runner.results.methods import MethodsText
from runner.spec import Analysis, Node

if TYPE_CHECKING:
    from runner.core.targets import CollapsedTarget, Target


def build(analysis: Analysis, context: Context) -> Regression:
    """Read a regression's formula, its data and its priors."""
    settings = analysis.settings
    family, data, levels = (
        settings.text_of("family", "normal"),
        settings["data"],
        settings.get("levels"),
    )
    with located(settings["formula"].position):
        formula = parse_formula(settings["formula"].text)
        check_roles(data, family)
        rules, ordinal = RULES[family], family == "ordinal"
        if ordinal:
            formula = replace(formula, response=replace(formula.response, as_factor=True))
        roles = {role: cell for role, cell in ROLES.items() if role == rules.role}
        roles["count"] = Cell.COUNT
        frame, reading = read_frame(formula, data, context.files, levels, rules.cell, roles)
        design = Design(formula, frame, levels, settings.get("coding"), absorbed=ordinal)
        response, x = read_response(design, settings), design.matrix()
        centres = np.zeros(x.shape[1])
        if formula.intercept or ordinal:
            # The mean of equal numbers may be rounded, which would hide that they are equal.
            centres = np.where(np.ptp(x, axis=0) > 0, x.mean(axis=0), x[0])
            centres *= [bool(column.term) for column in design.columns]
            x -= centres
        auxiliary = _family(response).auxiliary
        if not (parameters := parameters_of(design, auxiliary)):
            raise refusal("This model has no parameters.", "Give the formula a term, or `1`.")
        names = Names(parameters)
        priors = read_priors(settings.get("prior"), design, response, x, names, auxiliary, context)
    return Regression(settings, design, frame, response, x, centres, priors, reading, analysis)


def _family(response: Response) -> ResponseFamily:
    family = FAMILIES[response.family](response.y, **response.roles)
    if response.levels:
        # The first rows of `over` may lack the top levels.
        family.auxiliary = ("cut",) * (len(response.levels) - 1)
    return family


@dataclass(eq=False)
class Regression(Model):
    """A generalised linear mixed model. `dataclasses.replace` gives it other priors or rows."""

    settings: Node
    design: Design
    # The rows that are fitted, which with `over` may be only the first of the design's.
    frame: Frame
    response: Response
    # The design's columns less their `centres`, as the priors apply to them.
    x: Array
    centres: Array
    priors: RegressionPriors
    reading: Reading
    analysis: Analysis
    # The `b` and `tau` that a point hypothesis fixes. Such a model serves for its evidence alone.
    pinned: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.calls: tuple[str, ...] = CALLS
        self.proper, self.files = self.priors.proper, self.reading.files
        self.notes = (*self.reading.notes, *self.response.notes, *self.priors.notes)
        formula = self.design.formula
        self.data_names = tuple(columns_of([formula.response, *formula.predictors]))
        self.loo = "loo" in self.settings and self.settings["loo"].value is True

    @cached_property
    def family(self) -> ResponseFamily:
        """The likelihood of the response, given the linear predictor."""
        return _family(self.response)

    @cached_property
    def quantities(self) -> Sequence[Parameter]:
        return parameters_of(self.design, self.family.auxiliary)

    @cached_property
    def glmm(self) -> GLMM:
        """The model as arrays and distributions, without whatever is `pinned`."""
        design, priors, x = self.design, self.priors, self.x
        fixed = np.array([self.pinned.get(Element("b", c.label), np.nan) for c in design.columns])
        free, offset = np.isnan(fixed), design.offset(self.frame)
        if not free.all():
            # An intercept is pinned as it is reported, for columns at zero.
            x = x + self.centres if Element("b", INTERCEPT) in self.pinned else x
            x, offset = x[:, free], offset + x[:, ~free] @ fixed[~free]
        groups, sds = [], iter(priors.tau)
        for group in design.groups:
            tau = [next(sds).value for _ in group.columns]
            kept = [Element("tau", varying(group, c)) not in self.pinned for c in group.columns]
            before = np.cumsum([0, *kept]).tolist()
            blocks = [range(before[each.start], before[each.stop]) for each in group.blocks]
            if any(kept):
                effects = GroupEffects(
                    design.group_codes(group, self.frame),
                    len(group.levels),
                    design.matrix(self.frame, list(compress(group.columns, kept))),
                    list(compress(tau, kept)),
                    [(each, priors.lkj) for each in blocks if each],
                )
                groups.append(effects)
        b = [each.value for each in compress(priors.b, free)]
        return GLMM(self.family, x, b, offset, groups, [each.value for each in priors.auxiliary])

    def target(self) -> Target:
        """Return the joint density of every parameter."""
        return self.glmm.target()

    def collapsed(self) -> CollapsedTarget | None:
        """Return the density with whatever can be integrated out exactly removed."""
        return self.glmm.collapsed()

    def from_draws(self, raw: Mapping[str, Array]) -> Posterior:
        """Return the posterior, from the sampler's arrays shaped (chain, draw, element)."""
        if self.pinned:
            return Draws([Parameter("none")], {"none": np.zeros(raw["b"].shape[:2])})
        return RegressionDraws(self, raw)

    def before_data(self) -> Posterior:
        """Return the joint prior."""
        return RegressionPrior(self)

    def quantity(self, call: Call) -> Setting:
        """Return the name of an `expected(...)` or a `linear(...)`."""
        return setting_of(call, self.design)

    def check_events(self, question: str, events: Sequence[Expr]) -> None:
        """Refuse a Bayes factor about parameters whose default prior the response went into."""
        if question not in ("bf", "log_bf") or not self.proper:
            return
        scaled = self.priors.from_response
        names = [name for event in events for name in names_in(event)]
        if any(isinstance(name, Setting) for name in names):
            names += [
                name
                for name in scaled
                if parameter_of(name) == "b" and name != Element("b", INTERCEPT)
            ]
        if any(parameter_of(name) == "u" for name in names):
            names += [name for name in scaled if parameter_of(name) == "tau"]
        if resting := [name for name in names if name in scaled]:
            raise self.priors.refusal_to_weigh(
                f"The Bayes factor of `{clip(events[0].source)}`", resting
            )

    def check_comparison(self, other: Model) -> None:
        """Refuse to weigh unlike likelihoods, or on such a default unless both models have it."""
        assert isinstance(other, Regression)
        families = self.response.family, other.response.family
        if RULES[families[0]].is_discrete != RULES[families[1]].is_discrete:
            raise refusal(
                f"One of `{families[0]}` and `{families[1]}` is discrete and the other "
                "continuous, so their marginal likelihoods can't be compared.",
                "Compare families that are both discrete, or both continuous.",
            )
        own, theirs = self.priors.block, other.priors.block
        resting = [
            name
            for name, key in self.priors.from_response.items()
            if key not in theirs or theirs[key].written != own[key].written
        ]
        if self.proper and resting:
            what = f"A comparison with the model `{clip(self.settings['formula'].text)}`"
            raise self.priors.refusal_to_weigh(what, resting)

    def sharp_evidence(self, hypothesis: Expr, fit: Fit, refit: Refit) -> Estimate:
        """Fit the model again with coefficients at given values, or with group sds at 0."""
        smaller = replace(self, pinned=_pinned(hypothesis))
        glmm = smaller.glmm
        if glmm.b or glmm.groups or glmm.auxiliary:
            null = refit(smaller).log_evidence
        else:
            terms = self.family.log_likelihood(glmm.offset[:, None], np.empty((0, 1)))
            null = Estimate(float(terms.sum()))
        if not (null and fit.log_evidence):
            raise refusal(
                f"The marginal likelihood under `{clip(hypothesis.source)}` can't be computed "
                "reliably.",
                "Ask for `P(...)` or an interval instead, or give tighter priors.",
            )
        return Estimate(null.value - fit.log_evidence.value, null.error + fit.log_evidence.error)

    def history(self) -> Sequence[tuple[str | float, Model]]:
        """Return the model after each value of `over`, with the levels, centres and priors kept."""
        if not isinstance(over := self.frame.columns.get("#over"), Categorical):
            return ()
        steps, places = steps_in_order(over.levels, self.settings["data"])
        return _History(self, steps, places[over.codes])

    def observations(self) -> Hashable:
        """Each row's response with its censoring or its trials, in any order."""
        y, roles = self.response.y + 0.0, self.response.roles
        beside = roles.get("event", roles.get("trials", np.ones(len(y))))
        return hashlib.sha256(np.sort(y + 1j * beside).tobytes()).digest()

    def statement(self) -> tuple[str, Sequence[str]]:
        response, formula = self.response, self.settings["formula"].text
        likelihood = (
            "normal(eta, se)" if "se" in response.roles else RULES[response.family].likelihood
        )
        words = "Given the linear predictor `eta`, the rows are independent."
        words += (
            " The random effects `u` are normally distributed with mean 0 and standard deviation "
            "`tau`." * bool(self.design.groups)
        )
        words += " A row without an event is right-censored." * ("event" in response.roles)
        terms = " ".join(formula.partition("~")[2].split())
        return words, [f"{response.name} ~ {likelihood}", f"eta = {terms}"]

    def describe(self, fit: Fit) -> Description:
        response, groups = self.response, self.design.groups
        totals = (
            {"events": float(response.roles["event"].sum())} if "event" in response.roles else {}
        )
        noun = (
            "meta-regression"
            if "se" in response.roles
            else f"{RULES[response.family].words} regression"
        )
        text = (
            f"We fitted a Bayesian {'multilevel ' * bool(groups)}{noun} with the formula "
            f"`{' '.join(self.settings['formula'].text.replace('`', '').split())}`."
        )
        drawn, fitted = self.analysis.label is None, sensitivity.fitted_regression(fit.posterior)
        found = described(fitted, self.analysis.level, drawn=drawn, loo=self.loo)
        found.prior, found.methods = dict(self.priors.block), MethodsText(text=text)
        found.data = describe_data(totals, self.frame.size, self.reading)
        found.raw = self.frame.shown() if drawn else None
        return found

    # What the checks need, as `Reweightable` and `RowSimulator` describe it.
    independent_priors = sensitivity.independent_priors
    unreported_draws = sensitivity.unreported_draws
    simulated_rows = sensitivity.simulated_rows


class _History(Sequence[tuple[str | float, Model]]):
    """The steps of `over`. Each model is made when it is asked for, since each copies its rows."""

    def __init__(self, whole: Regression, steps: Sequence[str | float], places: Array) -> None:
        self.whole, self.steps, self.places = whole, steps, places

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, index: Any) -> Any:
        whole, step, rows = self.whole, self.steps[index], self.places <= index
        own = replace(
            whole, frame=whole.frame.only(rows), response=whole.response.only(rows), x=whole.x[rows]
        )
        return step, own


def _pinned(hypothesis: Expr) -> dict[str, float]:
    """Read `b[x] == 0` or `tau[g] == 0`, or several such joined by `and`."""
    if isinstance(hypothesis, Binary) and hypothesis.operator == "and":
        left, right = _pinned(hypothesis.left), _pinned(hypothesis.right)
        if not left.keys() & right.keys():
            return left | right
    elif pinned := pinned_value(hypothesis):
        name, value = pinned
        if parameter_of(name) == "b" or (parameter_of(name), value) == ("tau", 0):
            return {name: value}
    raise refusal(
        f"The prior gives `{clip(hypothesis.source)}` no probability, so it has no Bayes factor.",
        "Test a range, or a point hypothesis such as `b[x] == 0` or `tau[group] == 0`. Join "
        "several point hypotheses with `and`.",
    )
