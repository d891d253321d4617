"""Odds and Bayes factors, in logs so that neither underflows."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from runner.core.errors import SpecError, clip, refusal
from runner.core.estimate import Estimate
from runner.core.model import Model
from runner.core.posterior import Fit
from runner.core.protocols import PointNull, Refit, is_sharp
from runner.language import Compare, Expr, Unary, pinned_value, tied_names
from runner.questions.expressions import ExpressionEvaluator
from runner.questions.negation import negation

# A probability that may be out by more than a factor of two, about exp(0.7), makes no useful ratio.
_MAX_LOG_ERROR = 0.7


def log_ratio(first: Estimate, second: Estimate, what: str) -> Estimate:
    """Return the difference of two log probabilities. `what` names the ratio if it is 0 over 0."""
    if first.value == second.value == -math.inf:
        raise refusal(
            f"Both sides of `{clip(what)}` have probability 0, so it has no value.",
            "Compare conditions that are possible. For a point hypothesis such as `p == 0.5`, use "
            "`bf`.",
        )
    value = first.value - second.value
    if not math.isfinite(value):
        return Estimate(value)
    # Large logs that nearly cancel leave their rounding behind.
    rounding = 2e-15 * (abs(first.value) + abs(second.value))
    return Estimate(value, first.error + second.error + rounding)


def log_chance(expressions: ExpressionEvaluator, event: Expr) -> Estimate:
    """Return an event's log probability, or refuse if its error is too large to divide by it."""
    found = expressions.log_probability(event)
    if found.error > (0 if found.value == -math.inf else _MAX_LOG_ERROR):
        raise refusal(
            f"`{clip(event.source)}` is too rare for this method to measure its probability, so a "
            "ratio with it can't be trusted.",
            "Ask for `P(...)` instead, use more `draws`, or leave `method` out.",
        )
    return found


@dataclass(frozen=True)
class BayesFactors:
    """Computes how much the data favour a hypothesis over the analysis's whole model."""

    model: Model
    fit: Fit
    refit: Refit
    posterior: ExpressionEvaluator
    prior: Callable[[], ExpressionEvaluator]

    def log_support(self, event: Expr) -> Estimate:
        """Return the log Bayes factor of the model restricted to `event`, over the whole model.

        That is the event's posterior probability over its prior probability. For a point that has
        no prior mass, it is the model's own evidence or else the Savage-Dickey density ratio.
        """
        while isinstance(event, Unary) and isinstance(event.operand, Compare | Unary):
            event = negation(event.operand)
        if (
            isinstance(event, Compare)
            and event.operator == "!="
            and self._is_sharp(negation(event))
        ):
            return Estimate(0.0)
        if self._is_sharp(event):
            return self._sharp(event)
        return log_ratio(
            log_chance(self.posterior, event), log_chance(self.prior(), event), event.source
        )

    def _is_sharp(self, event: Expr) -> bool:
        if is_sharp(self.model, event):
            return True
        pinned = pinned_value(event)
        priors = [
            self.prior().posterior.marginal(n)
            for n in ([pinned[0]] if pinned else tied_names(event))
        ]
        # Rounding can make two continuous values equal, so that is not left to computation.
        if priors and all(prior and not prior.has_atoms for prior in priors):
            return True
        log, error = self.prior().log_probability(event)
        return log == -math.inf and (not error or bool(priors))

    def _sharp(self, event: Expr) -> Estimate:
        model = self.model
        if isinstance(model, PointNull) and (
            found := model.sharp_evidence(event, self.fit, self.refit)
        ):
            return found
        if (pinned := pinned_value(event)) is None:
            raise _no_prior_mass(event)
        name, value = pinned
        after, before = (
            self.posterior.posterior.marginal(name),
            self.prior().posterior.marginal(name),
        )
        if not (after and before and math.isfinite(height := float(before.log_density(value)))):
            raise _no_prior_mass(event)
        support = float(after.log_density(value)) - height
        coarser = self.posterior.coarser and self.posterior.coarser.posterior.marginal(name)
        error = abs(float(coarser.log_density(value)) - height - support) if coarser else 0.0
        return Estimate(support, error + after.error)


def _no_prior_mass(event: Expr) -> SpecError:
    return refusal(
        f"The prior gives `{clip(event.source)}` no probability, so it has no Bayes factor.",
        "Name a range that the prior allows, or a point hypothesis as `parameter == value`.",
    )
