"""How the estimates, answers and gates move under other priors, and whether a default drove one."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from runner.checks.alternatives import AlternativeFit, alternative_fits
from runner.checks.bayes_factors import DRIVEN, factor_text, log_factor
from runner.checks.conclusions import (
    FAILS,
    PASSES,
    Conclusions,
    chances_of_best,
    conclusions_under,
    stated_conclusions,
)
from runner.checks.context import MAX_WATCHED, CheckContext
from runner.checks.finding import Check, code, figure, percent
from runner.core.errors import clip
from runner.core.lists import joined
from runner.core.model import Model
from runner.core.protocols import OwnPriorKeys, Reweightable, Separable, count_of
from runner.distributions.scaling import rounded
from runner.questions.ranking import rank
from runner.results.checks import CheckCell, CheckTable
from runner.results.summaries import AnswerResult, GroupRank

# A default prior drives a probability that another moves this far, a median that it moves by this
# share of the interval's width, and a Bayes factor that it multiplies by this much, unless that
# stays overwhelming.
DRIVEN_CHANCE, DRIVEN_MEDIAN, DRIVEN_FACTOR, OVERWHELMING = 0.25, 0.5, 3.0, 10.0
# Groups are ranked again only if one moves by this share of its interval.
_WORTH_RANKING = 0.05
# With more groups than this, only those that are followed or asked about are fitted again.
_MAX_FITTED_SINGLY = 12
# Each parameter takes two rows, and more would not fit on a page.
_MAX_PARAMETERS = 20
# A model of arrays, such as a regression, may have very many, and those asked about come first.
_MAX_OF_ARRAYS = 10

type Tried = Sequence[tuple[AlternativeFit, Conclusions]]


def sensitivity(context: CheckContext) -> Check | None:
    """Repeat the analysis under weaker and stronger priors, and report what moves.

    The check fails if a gate flips, or if the prior is the default and a conclusion rests on it.
    """
    if not context.model.has_data:
        return None
    model, names = _watched(context)
    questioned = [name for name in context.questioned if name in context.result.parameters]
    every = alternative_fits(context, model, [*names, *sorted(questioned)])
    if not every:
        return Check(None, "This prior has no weaker or stronger form to try.", [_VARY])
    stated = stated_conclusions(context, model, names)
    tried = [(each, conclusions_under(context, each, names)) for each in every if each.evaluator]
    detail = [
        f"The prior {code(each.prior)} was not tried. {each.trouble}"
        for each in every
        if each.trouble
    ]
    if not tried:
        return Check(None, "No other prior could be tried reliably.", [*detail, _VARY])
    if model is context.model:
        _rank_again(context, stated, tried)
    flips = flipped_gates(stated, tried)
    driven = (
        next(_driven(context, stated, tried, flips), None) if context.prior_is_default else None
    )
    notes = [f"{DRIVEN}: {driven}. {_mend(context)}"] if driven else []
    summary = f"{_movement(context, stated, tried)}{gate_clause(stated, tried, flips)}."
    if driven:
        detail = [*notes, summary, *detail]
        summary = f"{DRIVEN}: {driven}."
    table = conclusions_table(context, stated, tried)
    detail += _method(context, names, tried, table)
    ok = (
        False
        if flips or driven
        else (_gates_hold(stated, tried) and bool(_moves(stated, tried))) or None
    )
    return Check(ok, summary, detail, tables=[table], notes=notes)


_VARY = "To refit with other priors, list them under `vary`."


def flipped_gates(stated: Conclusions, tried: Tried) -> list[tuple[str, AlternativeFit]]:
    """Return each gate that passes as stated and fails under another prior, or the reverse."""
    return [
        (gate, fit)
        for gate, verdict in stated.gates.items()
        for fit, found in tried
        if {verdict, found.gates.get(gate)} == {PASSES, FAILS}
    ]


def _watched(context: CheckContext) -> tuple[Model, list[str]]:
    """A model no larger than is needed, and the parameters whose estimates are followed."""
    model, result, groups = context.model, context.result, context.model.groups
    if not model.summarised:
        shares = {name: round(each.share, 12) for name, each in result.hypotheses.items()}
        return model, sorted(shares, key=lambda name: -shares[name])[:MAX_WATCHED]
    if isinstance(model, Reweightable) and not groups:
        own = [name for name in context.free if name in result.parameters]
        return model, sorted(own, key=lambda name: name not in context.questioned)[:_MAX_OF_ARRAYS]
    names = [each.name for each in model.quantities if not each.dims]
    if groups is None:
        return model, names[:_MAX_PARAMETERS] or list(islice(model.names, MAX_WATCHED))
    information = model.information() if isinstance(model, Separable) else None
    if len(groups.labels) <= MAX_WATCHED or information is None:
        chosen = context.outer_groups
    else:
        bar = np.partition(information, MAX_WATCHED - 1)[MAX_WATCHED - 1]
        thin = np.flatnonzero(information <= bar)
        chosen = thin[np.argsort(information[thin], kind="stable")[: MAX_WATCHED - 1]].tolist()
        if ranking := result.ranking:
            chosen.append(groups.labels.index(_leader(chances_of_best(ranking))))
    chosen = sorted(set(chosen))
    cheap = result.ranking and result.method == "exact"
    if not cheap and len(groups.labels) > _MAX_FITTED_SINGLY and isinstance(model, Separable):
        model = model.focused(sorted({*chosen, *context.named_groups}))
    return model, names + [groups.name(i, name) for i in chosen for name in groups.parameters]


def _leader(best: dict[str, AnswerResult]) -> str:
    return max(best, key=lambda label: round(best[label].number, 6))


def _rank_again(context: CheckContext, stated: Conclusions, tried: Tried) -> None:
    groups = context.model.groups
    if not (groups and stated.best):
        return
    names = [groups.name(index) for index in range(len(groups.labels))]
    if max(_moves(stated, tried), default=0) > _WORTH_RANKING:
        for fit, found in tried:
            if fit.evaluator and not fit.reweighted:
                ranks = rank(fit.evaluator.expressions, names, context.result.better == "lower")
                ranking = {
                    label: GroupRank(**each)
                    for label, each in zip(groups.labels, ranks, strict=True)
                }
                found.best.update(chances_of_best(ranking))


def _best_word(context: CheckContext) -> str:
    return "best" if context.result.better else "highest"


def _driven(
    context: CheckContext,
    stated: Conclusions,
    tried: Tried,
    flips: Sequence[tuple[str, AlternativeFit]],
) -> Iterator[str]:
    """Clauses that say what another prior changes, the gravest first."""
    for gate, fit in flips:
        other = FAILS if stated.gates[gate] == PASSES else PASSES
        yield f"the gate {code(gate)} {stated.gates[gate]}, but {other} under {code(fit.prior)}"
    if stated.best:
        leader = _leader(stated.best)
        words = f"{code(leader)} is the {_best_word(context)} with probability"
        others = [(fit, found.best.get(leader)) for fit, found in tried]
        yield from _driven_chance(words, stated.best[leader], others)
    for name, answer in stated.answers.items():
        if answer.type == "probability":
            others = [(fit, found.answers.get(name)) for fit, found in tried]
            yield from _driven_chance(f"{code(name)} is", answer, others)
    yield from _driven_factors(stated, tried)
    for fit, found in tried:
        for name, estimate in found.estimates.items():
            before, after = stated.estimates[name], estimate
            if before.move_to(after) >= DRIVEN_MEDIAN and not context.on_grid:
                yield (
                    f"the median of {code(name)} is {figure(before.centre.number, 3)}, but "
                    f"{figure(after.centre.number, 3)} under {code(fit.prior)}"
                )


def _driven_chance(
    words: str, own: AnswerResult, others: Sequence[tuple[AlternativeFit, AnswerResult | None]]
) -> Iterator[str]:
    gaps = [
        (abs(other.number - own.number) - other.error - own.error, other.number, fit)
        for fit, other in others
        if other
    ]
    gap, value, fit = max(gaps, key=lambda each: each[0], default=(0, 0, others[0][0]))
    if gap >= DRIVEN_CHANCE:
        yield f"{words} {percent(own.number)}, but {percent(value)} under {code(fit.prior)}"


def _driven_factors(stated: Conclusions, tried: Tried) -> Iterator[str]:
    for name, answer in stated.answers.items():
        if (own := log_factor(answer)) is None:
            continue
        others = [
            (log.value, fit)
            for fit, found in tried
            if name in found.answers and (log := log_factor(found.answers[name]))
        ]
        span = np.ptp([own.value, *(log for log, _ in others)])
        for far, fit in sorted(others, key=lambda each: each[0] * own.value):
            reverses = far * own.value < 0 and span >= math.log(DRIVEN_FACTOR) / 2
            overwhelming = min(abs(far), abs(own.value)) >= math.log(OVERWHELMING)
            if not reverses and (overwhelming or abs(far - own.value) < math.log(DRIVEN_FACTOR)):
                continue
            words = f"the Bayes factor of {code(name)}"
            before, after = factor_text(own.value), factor_text(far)
            yield f"{words} is {before}, but {after} under {code(fit.prior)}"


def _mend(context: CheckContext) -> str:
    keys = context.model.prior_settings() if isinstance(context.model, OwnPriorKeys) else ["prior"]
    mend = (
        f"State what was known before these data in {joined([*map(code, keys)])}, and give the "
        "reason in `why`"
    )
    groups, data = context.model.groups, context.result.data
    if data and groups and groups.member and (count := count_of(context.model, 0)):
        seen, size = data.totals.values()
        common = (seen + 0.5) / (size + count.bounded)
        size = max(10, 1 / min(common, 1 - common)) if count.bounded else 1 / common
        worth = f"{rounded(size, 1):g}"
        centre = f"{1 - rounded(1 - common, 2):.15g}" if 0.5 < common < 1 else figure(common)
        example = f"beta(mean={centre}, n={worth})" if count.bounded else f"gamma(1, {worth})"
        mend += f" (`prior: {example}`, if values near {centre} were to be expected)"
        if count.bounded and len(groups.labels) > 2:
            mend += "; or add `pooling: partial`, so that the groups inform each other"
    return f"{mend}; or gather more data."


def _moves(stated: Conclusions, tried: Tried) -> list[float]:
    return [
        stated.estimates[name].move_to(estimate)
        for _, found in tried
        for name, estimate in found.estimates.items()
    ]


def _movement(context: CheckContext, stated: Conclusions, tried: Tried) -> str:
    start = f"Under {len(tried)} other priors" if len(tried) > 1 else "Under one other prior"
    if not (moves := _moves(stated, tried)):
        return f"{start}, the estimates could not be computed reliably"
    most = max(1, math.ceil(round(100 * max(moves), 6)))
    if not context.model.summarised:
        return (
            f"{start}, the hypotheses' probabilities move by up to {most} percentage "
            f"point{'s' * (most > 1)}"
        )
    groups = context.model.groups
    reported = max(len(context.free), len(context.result.parameters))
    some = len(groups.labels) > MAX_WATCHED if groups else reported > len(stated.estimates)
    some |= context.result.marginal is not None
    which = " checked" if some else ""
    return f"{start}, no median{which} moves by more than {most:,}% of its interval's width"


def gate_clause(
    stated: Conclusions, tried: Tried, flips: Sequence[tuple[str, AlternativeFit]]
) -> str:
    """Return the end of a sentence, which says whether any gate flips."""
    if flips:
        gates = list(dict.fromkeys(code(gate) for gate, _ in flips))
        return (
            f", but the gate{'s' * (len(gates) > 1)} {joined(gates)} "
            f"change{'s' * (len(gates) == 1)} outcome"
        )
    if not stated.gates:
        return ""
    if _gates_hold(stated, tried):
        return ", and no gate changes its outcome"
    return ", but it could not be determined whether a gate changes its outcome"


def _gates_hold(stated: Conclusions, tried: Tried) -> bool:
    """Each was answered under another prior, and always as it is under the stated one."""
    return all(
        {found.gates[gate] for _, found in tried if gate in found.gates} == {verdict}
        for gate, verdict in stated.gates.items()
    )


def conclusions_table(context: CheckContext, stated: Conclusions, tried: Tried) -> CheckTable:
    """Set the estimates, answers and gates side by side, with a column for each prior."""
    columns = [stated, *(found for _, found in tried)]
    priors = list(context.result.prior.values())
    written = clip(priors[0].written, 200) if len(priors) == 1 else "as stated"
    rows: list[list[CheckCell]] = [["Prior", written, *(fit.prior for fit, _ in tried)]]
    parts = ["median", f"{figure(100 * context.evaluator.level, 6)}% equal-tailed interval"]
    for name in stated.estimates:
        for index, part in enumerate(parts if context.model.summarised else ["share"]):
            estimates = [each.estimates.get(name, (None, None)) for each in columns]
            rows.append([f"{name}, {part}", *(each[index] for each in estimates)])
    if any(found.best for found in columns[1:]):
        for label in dict.fromkeys(_leader(each.best) for each in columns if each.best):
            heading = f"Probability that {label} is the {_best_word(context)}"
            rows.append([heading, *(each.best.get(label) for each in columns)])
    rows += [[name, *(each.answers.get(name) for each in columns)] for name in stated.answers]
    rows += [[gate, *(each.gates.get(gate) for each in columns)] for gate in stated.gates]
    names = [
        "default" if context.prior_is_default else "stated",
        *(fit.name for fit, _ in tried),
    ]
    return CheckTable(
        "Under other priors", ["", *(name[0].upper() + name[1:] for name in names)], rows
    )


def _method(
    context: CheckContext, names: Sequence[str], tried: Tried, table: CheckTable
) -> Iterator[str]:
    if any(fit.reweighted for fit, _ in tried):
        yield (
            "The other priors were applied by importance reweighting of the posterior, with the "
            "numerical errors shown."
        )
    groups = context.model.groups
    if groups and len(groups.labels) > MAX_WATCHED:
        least = isinstance(context.model, Separable)
        kind = "with the least data, which depend most on the prior" if least else "at the extremes"
        yield f"Of the {len(groups.labels):,} groups, the table shows those {kind}."
    if any(cell is None for row in table.rows for cell in row):
        yield f"An empty cell could not be computed reliably under that prior. {_VARY}"
