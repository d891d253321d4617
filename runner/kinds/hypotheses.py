"""Bayes' rule over a list of named hypotheses."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import Problems, clip, refusal
from runner.core.estimate import Estimate
from runner.core.model import Model
from runner.core.parameter import UNIT_INTERVAL, Parameter
from runner.core.posterior import Fit, Posterior, WeightedPoints
from runner.core.protocols import Alternative, Refit
from runner.core.rounding import stated_error
from runner.distributions import log_sum
from runner.distributions.scaling import POWERS
from runner.kinds.context import Context, Upstream
from runner.kinds.likelihoods import Likelihoods, read_likelihoods
from runner.language import Expr, Name, check_calls, evaluate, names_in
from runner.results.analysis import Description
from runner.results.hypotheses import HypothesisResult, OddsResult
from runner.spec import Analysis, Node

# Priors that sum to 1 within this are exhaustive: it forgives the rounding of decimals.
_SUM_SLACK = 1e-9


def build(analysis: Analysis, context: Context) -> Model:
    """Build the model of a `hypotheses` analysis."""
    settings, problems = analysis.settings, Problems()
    with problems.collecting():
        priors, exhaustive = _priors(settings)
    with problems.collecting():
        likelihoods = read_likelihoods(settings, context)
    problems.raise_any()
    model = Hypotheses(list(settings["hypotheses"].value), priors, exhaustive, likelihoods)
    model.upstream = [context.upstream(id) for id in likelihoods.models if id]
    if model.log_total == -math.inf:
        raise settings.key("hypotheses").refusal(
            "The observation is impossible: every hypothesis has a prior or a likelihood of zero.",
            "Add a hypothesis that could have produced it, or check the likelihoods.",
        )
    return model


def _priors(settings: Node) -> tuple[Array, bool]:
    hypotheses, problems = settings["hypotheses"], Problems()
    declared: bool | None = settings["exhaustive"].value if "exhaustive" in settings else None
    count = len(hypotheses.value)
    if not any("prior" in node for _, node in hypotheses.items()):
        return np.full(count, 1 / count), declared is not False
    priors = np.zeros(count)
    for index, (name, node) in enumerate(hypotheses.items()):
        with problems.collecting(hypotheses.key(name).position):
            if "prior" not in node:
                mend = (
                    "Give every hypothesis a prior, or leave all the priors out to make them equal."
                )
                raise refusal(f"`{clip(name)}` has no `prior`.", mend)
            weight = node["prior"].number()
            priors[index] = (
                weight if declared and weight >= 0 else node["prior"].probability("A prior")
            )
    problems.raise_any()
    total = math.fsum(priors)
    if not 0 < total < math.inf or (total > 1 + _SUM_SLACK and declared is None):
        raise settings.key("hypotheses").refusal(
            f"The priors sum to {total:.10g}, but the total for mutually exclusive hypotheses "
            "must be above 0 and at most 1.",
            "Correct them; or add `exhaustive: true` if they are weights, or `exhaustive: false` "
            "if the hypotheses overlap.",
        )
    exhaustive = abs(total - 1) <= _SUM_SLACK if declared is None else declared
    return (priors / total if exhaustive and total != 1 else priors), exhaustive


class Choice(Posterior):
    """A distribution over hypotheses, in which each name is the indicator of its hypothesis."""

    def __init__(self, names: Sequence[str], log_weights: Array) -> None:
        self.names, self.log_weights = names, log_weights

    def joint(self, names: Sequence[str]) -> WeightedPoints:
        points = np.arange(len(self.names))
        return WeightedPoints(
            {name: 1.0 * (points == self.names.index(name)) for name in names}, self.log_weights
        )


class Hypotheses(Model):
    """A list of rival hypotheses, each with a prior probability and a likelihood."""

    summarised = False
    # The analyses whose evidences are the likelihoods, if they are.
    upstream: Sequence[Upstream] = ()

    @np.errstate(divide="ignore")
    def __init__(
        self, names: list[str], priors: Array, exhaustive: bool, likelihoods: Likelihoods
    ) -> None:
        self.labels, self.priors, self.exhaustive = names, priors, exhaustive
        self.likelihoods, self.has_data = likelihoods, likelihoods.given
        self.log_priors = np.log(priors)
        self.log_joints = self.log_priors + likelihoods.logs
        self.log_total = float(log_sum(self.log_joints))
        self.notes = likelihoods.notes
        self.error = float(likelihoods.errors.max())

    @property
    def quantities(self) -> Sequence[Parameter]:
        return [Parameter(name, support=UNIT_INTERVAL) for name in self.labels]

    def conjugate(self) -> Fit:
        posterior = Choice(self.labels, self.log_joints)
        if self.error:
            # The most that the evidences' errors could favour the leader over the rest.
            leader = np.arange(len(self.labels)) == self.log_joints.argmax()
            shifts = np.where(leader, -1, 1) * self.likelihoods.errors
            posterior.coarser = Choice(self.labels, self.log_joints + shifts)
        return Fit(
            "exact", posterior, Estimate(self.log_total, self.error) if self.exhaustive else None
        )

    def before_data(self) -> Posterior:
        return Choice(self.labels, self.log_priors)

    def statement(self) -> tuple[str, Sequence[str]]:
        words = "The hypotheses are mutually exclusive"
        words += " and exhaustive." if self.exhaustive else ", but not exhaustive."
        if sum(self.likelihoods.observed.values()) > 1:
            words += " Given a hypothesis, the observations are independent."
        return words, ["joint = prior * likelihood", "share = joint / sum(joint)"]

    def alternatives(self) -> Sequence[Alternative]:
        priors, found = self.priors, []
        if np.count_nonzero(priors) < 2:
            return []
        for name, power in POWERS.items():
            if np.ptp(priors[priors > 0]):
                weights, written = (
                    (priors / priors.max()) ** power,
                    f"each raised to the power {power:g}",
                )
            else:
                # The first of the leaders, whatever rounding does to a tie.
                leader = int((self.log_joints >= self.log_joints.max() - 1e-9).argmax())
                weights = priors * np.where(np.arange(priors.size) == leader, power, 1)
                name = "less for the leader" if power < 1 else "more for the leader"
                written = f"the odds on {clip(self.labels[leader])} times {power:g}"
            weights *= priors.sum() / weights.sum()
            other = Hypotheses(list(self.labels), weights, self.exhaustive, self.likelihoods)
            found.append(Alternative(name, written, other))
        return found

    def compared(self) -> Sequence[tuple[Model, Callable[[], Fit]]]:
        return [(each.model, each.fit) for each in self.upstream]

    @np.errstate(over="ignore")
    def with_shifts(self, shifts: Sequence[Estimate]) -> Model:
        own, (moves, errors) = self.likelihoods, np.transpose(shifts)
        logs = own.logs + moves
        shifted = replace(own, values=np.exp(logs), logs=logs, errors=own.errors + errors)
        return Hypotheses(self.labels, self.priors, self.exhaustive, shifted)

    def sharp_evidence(self, hypothesis: Expr, fit: Fit, refit: Refit) -> Estimate | None:
        if not isinstance(hypothesis, Name):
            return None
        own = self.likelihoods.logs[self.labels.index(hypothesis.key)]
        return Estimate(float(own - self.log_total + log_sum(self.log_priors)), 2 * self.error)

    def check_events(self, question: str, events: Sequence[Expr]) -> None:
        if question not in ("P", "odds", "bf", "log_bf"):
            raise refusal(
                f"Hypotheses have no `{question}`.", "Ask for `P`, `odds`, `bf` or `log_bf`."
            )
        for event in events:
            check_calls(event)
        # An event that holds when no listed hypothesis does depends on those left out.
        open_ended = any(evaluate(event, dict.fromkeys(names_in(event), 0.0)) for event in events)
        if not self.exhaustive and (question == "P" or open_ended):
            raise refusal(
                "These hypotheses are not exhaustive (their priors sum to "
                f"{self.priors.sum():.6g}), so "
                "this depends on others that are not listed.",
                "Compare two of them with `odds(a, b)` or `bf(a, b)`; or add the missing ones; or, "
                "if one of them must be true, add `exhaustive: true`.",
            )

    def observations(self) -> Hashable:
        return self.likelihoods.observations

    @np.errstate(all="ignore")
    def describe(self, fit: Fit) -> Description:
        likelihoods = self.likelihoods
        joints = np.where(self.priors > 0, self.priors * likelihoods.values, 0)
        total = math.fsum(joints)
        relative = np.exp(self.log_joints - self.log_joints.max())
        shares = relative / relative.sum()
        leader = int(self.log_joints.argmax())
        rows = {
            name: HypothesisResult(
                prior=float(self.priors[index]),
                likelihood=float(likelihoods.values[index]),
                log_likelihood=float(likelihoods.logs[index]),
                joint=float(joints[index]),
                share=float(shares[index]),
                posterior=float(shares[index]) if self.exhaustive else math.nan,
                error=self._error(index, shares[index]),
                model=likelihoods.models[index] or "",
            )
            for index, name in enumerate(self.labels)
        }
        odds = [
            OddsResult(
                of=self.labels[leader],
                against=name,
                log_prior_odds=float(self.log_priors[leader] - self.log_priors[index]),
                log_bayes_factor=float(likelihoods.logs[leader] - likelihoods.logs[index]),
                log_posterior_odds=float(self.log_joints[leader] - self.log_joints[index]),
                error=float(likelihoods.errors[[leader, index]].sum()),
            )
            for index, name in enumerate(self.labels)
            if index != leader
        ]
        return Description(
            hypotheses=rows,
            total=total,
            total_error=stated_error(math.fsum(joints * np.expm1(likelihoods.errors)), total),
            exhaustive=self.exhaustive,
            odds=odds,
            observed=dict(likelihoods.observed),
        )

    def _error(self, index: int, share: float) -> float:
        if self.error < 1e-9:
            return 0.0
        own = self.likelihoods.errors[index]
        in_logs = own + np.delete(self.likelihoods.errors, index).max(initial=0)
        # The bound covers the log likelihood too, which stands beside it.
        return float(max(own, math.expm1(in_logs) * share * (1 - share)))
