"""What a question is about, with its probability, moments and intervals for many outcomes at once.

An answer is shaped (3, outcome): its value, and the least and the most that it can be. NaN says
that it could not be vouched for here, and leaves that outcome to be analysed by itself.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from runner.core.arrays import Array, Values
from runner.distributions import Distribution
from runner.language import (
    Binary,
    Call,
    Compare,
    Expr,
    Name,
    Number,
    evaluate,
    is_condition,
    names_in,
    rewrite,
    walk,
)
from runner.language.linear import ONE, fixed_value, linear_terms
from runner.language.undefined import undefined_part
from runner.planning.averages import ROUGH, PosteriorAverage
from runner.planning.design import PlanDesign
from runner.planning.intervals import bounds, quantile_within
from runner.planning.monotonicity import DOWN, UP, with_shortfalls
from runner.planning.posteriors import Posteriors, as_beta, chance_ahead, predicted_counts, updated
from runner.planning.rule import DecisionRule
from runner.planning.steps import as_steps
from runner.questions.vocabulary import is_question

# A batch holds a mass for each predicted count and each outcome, so larger ones go one by one.
MAX_PREDICTED = 2_000
# The normal scores of the prior at which an expression is checked to be a number.
_SCORES = np.linspace(-6, 6, 49)
# Past this lead in successes, a sum over them costs more than an integral.
_MAX_LEAD = 600
_LIMIT, _CENTRE = Name("#limit"), Name("#centre")


@dataclass(frozen=True)
class OutcomeBatch:
    """Data sets that a study could give. `sizes` has each one's trials in each arm."""

    sizes: Array
    # A row for each arm.
    successes: Array

    def __len__(self) -> int:
        return self.sizes.size

    def __getitem__(self, chosen: Array | slice) -> OutcomeBatch:
        return OutcomeBatch(self.sizes[chosen], self.successes[:, chosen])


class Estimand:
    """An expression in at most one variable of each arm: its `p`, or one count predicted for it."""

    def __init__(self, tree: Expr, design: PlanDesign, rule: DecisionRule) -> None:
        self.design, self.monotonicity = design, rule.monotonicity.of(tree)
        self.variables: dict[str, tuple[int, int | None]] = {}

        def named(node: Expr) -> Expr | None:
            if (arm := rule.monotonicity.arm_of(node)) is None:
                return None
            trials = int(fixed_value(node.arguments[0]) or 0) if isinstance(node, Call) else None
            self.variables[f"{arm}/{trials}"] = (arm, trials)
            return Name(f"{arm}/{trials}")

        self.tree = rewrite(tree, named)
        self.priors = [design.prior(arm) for arm, _ in self.variables.values()]
        self.predicts = any(trials is not None for _, trials in self.variables.values())
        self.continuous = not (self.predicts or any(prior.has_atoms for prior in self.priors))
        self.conjugate = all(map(_conjugate, self.priors))
        # A monotone condition, or one in a single variable, has a quick way already.
        banded = self.continuous and len(self.priors) == 2 and not self.monotonicity.monotone
        steps = as_steps(tree) if banded else None
        self._steps = None
        if steps and never_level(steps.quantity) and rule.monotonicity.of(steps.quantity).monotone:
            self._steps = steps._replace(quantity=rewrite(steps.quantity, named))

    @property
    def served(self) -> bool:
        """Whether the batch methods can answer questions about this expression."""
        arms = [arm for arm, _ in self.variables.values()]
        return (
            0 < len(arms) == len(set(arms))
            and set(names_in(self.tree)) == set(self.variables)
            and not any(map(is_question, walk(self.tree)))
            and all((trials or 0) <= MAX_PREDICTED for _, trials in self.variables.values())
            and (self.conjugate or not self.predicts)
            and self._defined
        )

    @property
    def effort(self) -> float:
        """The work of one probability for one outcome, where a closed form costs 1."""
        own = sum(map(updating_effort, self.priors))
        atoms = [
            prior.atoms()[0].size if trials is None else trials + 1
            for prior, (_, trials) in zip(self.priors, self.variables.values(), strict=True)
        ]
        continuous = [
            sum(part.has_density for _, part in prior.parts()) * (trials is None)
            for prior, (_, trials) in zip(self.priors, self.variables.values(), strict=True)
        ]
        if len(atoms) == 1:
            return own + atoms[0] / 20
        crossed = (
            3 * (continuous[0] * atoms[1] + continuous[1] * atoms[0]) + atoms[0] * atoms[1] / 5000
        )
        return own + 58 * continuous[0] * continuous[1] + crossed + sum(atoms) / 20

    def posteriors(self, outcomes: OutcomeBatch) -> dict[str, Posteriors]:
        """Return each variable's posteriors. The narrower prior's, smoother to integrate, lead."""
        found = {}
        for name in self._order:
            arm, trials = self.variables[name]
            data = (self.design.prior(arm), outcomes.sizes, outcomes.successes[arm])
            found[name] = updated(*data) if trials is None else predicted_counts(*data, trials)
        return found

    @cached_property
    def _prior_moments(self) -> dict[str, list[float]]:
        pairs = zip(self.variables, self.priors, strict=True)
        return {name: [each.value for each in prior.moments()] for name, prior in pairs}

    @cached_property
    def _order(self) -> list[str]:
        return sorted(self.variables, key=lambda name: self._prior_moments[name][1])

    @property
    def _defined(self) -> bool:
        """Whether it is a number wherever the priors reach. If not, a full analysis says why."""
        spreads = [
            prior.at_score(_SCORES) if trials is None else np.round(np.linspace(0, trials, 51))
            for prior, (_, trials) in zip(self.priors, self.variables.values(), strict=True)
        ]
        for index, prior in enumerate(self.priors):
            if not (prior.has_atoms or self.predicts):
                spreads[index] = np.clip(spreads[index], 1e-12, 1 - 1e-12)
        # Stretched a little, so that two arms never meet at a point that has no probability.
        spreads[-1] = spreads[-1] * (1 - 1e-13 * self.continuous)
        values = dict(zip(self.variables, np.ix_(*spreads), strict=True))
        return undefined_part(self.tree, values) is None

    @cached_property
    def _alike(self) -> bool:
        """Whether it is about the two arms' `p`, under one prior."""
        first, second = self.priors[0], self.priors[-1]
        same = first is second or (first.text is not None and first.text == second.text)
        return same and len(self.priors) == 2 and self.continuous

    @cached_property
    def _asks_which_is_higher(self) -> bool:
        if not (
            isinstance(self.tree, Compare) and self.monotonicity.ways in ((UP, DOWN), (DOWN, UP))
        ):
            return False
        level = dict.fromkeys(self.variables, np.linspace(0.001, 0.999, 999))
        ties = evaluate(Compare("==", self.tree.left, self.tree.right), level, decimals=True)
        return (
            self._alike
            and never_level(self.tree.left)
            and never_level(self.tree.right)
            and bool(np.all(ties))
        )

    def has_mean_zero(self, outcomes: OutcomeBatch) -> Array:
        """Say where the mean is exactly 0 by symmetry, which no integral could show."""
        mirrored = self._alike and _turns_when_swapped(self.tree)
        return np.asarray(mirrored & (np.ptp(outcomes.successes, axis=0) == 0))

    def chance(self, outcomes: OutcomeBatch, accuracy: float) -> Array:
        """Return the condition's posterior probability with its bounds, shaped (3, outcome)."""
        # Equal counts under one prior give exactly a half, which no integral could show.
        found = np.repeat([[0.5], [0.0]], len(outcomes), axis=1)
        left = (np.ptp(outcomes.successes, axis=0) > 0) | (not self._asks_which_is_higher)
        if self._asks_which_is_higher and accuracy >= ROUGH and (prior := as_beta(self.priors[0])):
            (a, b), fewer = prior.arguments, outcomes.successes.min(axis=0)
            lead = np.diff(outcomes.successes, axis=0)[0]
            near = left & (lead == np.round(lead)) & (np.abs(lead) <= _MAX_LEAD)
            shapes = a + fewer[near], b + (outcomes.sizes - fewer)[near]
            found[:, near] = chance_ahead(*shapes, np.abs(lead[near]))
            behind = near & ((lead > 0) != (self.monotonicity.ways[1] == UP))
            found[0, behind], found[1, near] = 1 - found[0, behind], found[1, near] + 1e-15
            left &= ~near
        if self._steps and accuracy >= ROUGH:
            found = np.outer([self._steps.last, 0], np.ones(len(outcomes)))
            for limit, fall in self._steps.falls.items():
                event = Compare("<=", self._steps.quantity, Number(limit))
                found += [[fall], [1]] * self._chance_of(event, True, {}, outcomes, accuracy)
        else:
            monotone = self.monotonicity.monotone
            found[:, left] = self._chance_of(self.tree, monotone, {}, outcomes[left], accuracy)
        return bounds(found, 0, 1)

    def below(self, outcomes: OutcomeBatch, limits: Array, accuracy: float) -> Array:
        """Return the quantity's CDF at each outcome's limit and its error, shaped (2, outcome)."""
        event, given = Compare("<=", self.tree, _LIMIT), {_LIMIT.key: limits}
        return self._chance_of(event, self.monotonicity.monotone, given, outcomes, accuracy)

    def _chance_of(
        self, event: Expr, monotone: bool, given: Values, outcomes: OutcomeBatch, accuracy: float
    ) -> Array:
        found, turned = np.empty((2, len(outcomes))), self._last_is_narrower(event, outcomes)
        for chosen, step in ((~turned, 1), (turned, -1)):
            if chosen.any():
                arms = list(self.posteriors(outcomes[chosen]).items())
                own = {name: each[chosen] for name, each in given.items()}
                average = PosteriorAverage(event, monotone, own, accuracy)
                found[:, chosen] = average.over(dict(arms[::step]))
        return found

    def _last_is_narrower(self, event: Expr, outcomes: OutcomeBatch) -> Array:
        """Guess where the last arm moves a comparison less. Only the work depends on this."""
        if not (isinstance(event, Compare) and len(self.priors) == 2 and self.continuous):
            return np.zeros(len(outcomes), dtype=bool)
        centres, moved = {_LIMIT.key: np.zeros(())}, {}
        for name, (mean, sd) in self._prior_moments.items():
            weight = mean * (1 - mean) / sd**2
            trials = outcomes.sizes + weight
            p = (outcomes.successes[self.variables[name][0]] + weight * mean) / trials
            centres[name], moved[name] = p, p + 0.1 * np.sqrt(p * (1 - p) / trials)
        gap = Binary("-", event.left, event.right)
        first, last = (
            np.abs(evaluate(gap, centres | {name: moved[name]}) - evaluate(gap, centres))
            for name in self._order
        )
        return np.asarray(last < 0.9 * first)

    @cached_property
    def terms(self) -> dict[Expr, float]:
        return with_shortfalls(linear_terms(self.tree))

    @property
    def is_sum_of_betas(self) -> bool:
        """Whether it is linear in proportions with beta priors, so that its moments are exact."""
        plain = all(term == ONE or isinstance(term, Name) for term in self.terms)
        return plain and not self.predicts and all(map(as_beta, self.priors))

    def mean(self, arms: dict[str, Posteriors], accuracy: float) -> Array:
        """Return the posterior mean and its error, shaped (2, outcome)."""
        found = np.zeros((2, next(iter(arms.values())).count))
        for term, coefficient in self.terms.items():
            if term == ONE:
                found[0] += coefficient
            elif isinstance(term, Name) and (beta := arms[term.key].beta):
                found[0] += coefficient * beta.mean_and_sd()[0]
            else:
                # A term of a monotone sum need not be monotone itself.
                own = PosteriorAverage(
                    term, self.monotonicity.monotone and len(self.terms) == 1, {}, accuracy
                )
                used = {name: each for name, each in arms.items() if name in names_in(term)}
                found += [[coefficient], [abs(coefficient)]] * own.over(used)
        return found

    def sd(self, arms: dict[str, Posteriors], accuracy: float) -> Array:
        """Return the posterior standard deviation with its bounds, shaped (3, outcome)."""
        if self.is_sum_of_betas:
            variance = np.zeros(next(iter(arms.values())).count)
            for name, each in arms.items():
                assert each.beta is not None
                variance += (self.terms.get(Name(name), 0) * each.beta.mean_and_sd()[1]) ** 2
            return np.sqrt(np.array([variance] * 3))
        centre, error = self.mean(arms, accuracy)
        gap = Binary("-", self.tree, _CENTRE)
        found = PosteriorAverage(
            Binary("*", gap, gap), False, {_CENTRE.key: centre}, accuracy
        ).over(arms)
        found[1] += error**2
        return np.sqrt(bounds(found, least=0))

    @property
    def is_beta(self) -> bool:
        """Whether it is one proportion with a beta prior."""
        return isinstance(self.tree, Name) and self.is_sum_of_betas

    def quantile(self, outcomes: OutcomeBatch, share: float, accuracy: float) -> Array:
        """Return a posterior quantile with its bounds, shaped (3, outcome)."""
        arms = self.posteriors(outcomes)
        if self.is_beta and (beta := next(iter(arms.values())).beta):
            return np.array([beta.quantile(min(share, 1 - share), upper=share > 0.5)] * 3)
        event = Compare("<=", self.tree, _LIMIT)

        def below(x: Array, which: Array) -> Array:
            chosen = arms if which.size == len(outcomes) else self.posteriors(outcomes[which])
            return PosteriorAverage(
                event, self.monotonicity.monotone, {_LIMIT.key: x}, accuracy
            ).over(chosen)

        spans = [
            np.concatenate([own.span for _, own in each.continuous]).T.reshape(
                len(outcomes), *shape
            )
            for each, shape in zip(arms.values(), ((-1, 1), (1, -1)), strict=False)
        ]
        reach = evaluate(self.tree, dict(zip(arms, spans, strict=True))).reshape(len(outcomes), -1)
        return quantile_within(below, share, reach.min(axis=1), reach.max(axis=1), accuracy)


def _turns_when_swapped(tree: Expr) -> bool:
    """Whether it is f(a, b) - f(b, a), as a difference or a log ratio is."""
    swap = dict(zip(names_in(tree), map(Name, names_in(tree)[::-1]), strict=True))
    swapped = rewrite(tree, lambda node: swap[node.key] if isinstance(node, Name) else None)
    return not linear_terms(Binary("+", tree, swapped))


def never_level(tree: Expr) -> bool:
    """Say whether a tree is sure to be nowhere constant, so that it adds no point mass."""
    return not any(
        is_condition(node) or (isinstance(node, Call) and node.function in ("min", "max", "where"))
        for node in walk(tree)
    )


def _conjugate(prior: Distribution) -> bool:
    return all(part.has_atoms or as_beta(part) for _, part in prior.parts())


def updating_effort(prior: Distribution) -> float:
    """Return the work of updating a prior on one outcome. Each closed-form part costs 1."""
    return sum(1 if part.has_atoms or as_beta(part) else 60 for _, part in prior.parts())
