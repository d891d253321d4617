"""Each hypothesis's likelihood: a number, a product over observations, or a model's evidence."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import Problems, clip, nearest, refusal, suggest
from runner.core.estimate import Estimate
from runner.core.protocols import RestrictedComparisons
from runner.kinds.context import Context
from runner.spec import Node


@dataclass(frozen=True)
class Likelihoods:
    """The likelihood of each hypothesis in order, with its log and the error of that log."""

    values: Array
    logs: Array
    # Of the logs.
    errors: Array
    models: list[str | None]
    given: bool
    observed: Mapping[str, int]
    observations: Hashable
    notes: tuple[str, ...]


@np.errstate(all="ignore")
def read_likelihoods(settings: Node, context: Context) -> Likelihoods:
    """Read every hypothesis's likelihood, which must all be given in the same form."""
    hypotheses, problems = settings["hypotheses"], Problems()
    form = _common_form(hypotheses)
    observed = _observed(settings, form)
    estimates, values = [], []
    first = next(iter(hypotheses.value.values()))
    for name, node in hypotheses.items():
        with problems.collecting(hypotheses.key(name).position):
            if form == "a `model`":
                estimates.append(_evidence(node["model"], first["model"], context))
            elif form == "a mapping":
                estimates.append(
                    Estimate(_log_product(name, node["likelihood"], observed, settings))
                )
            else:
                values.append(_number(node["likelihood"]) if form == "a number" else 1.0)
                estimates.append(Estimate(float(np.log(values[-1]))))
    problems.raise_any()
    logs, errors = np.transpose(estimates)
    note = (
        "A likelihood is above 1, which is possible for a density but not for a probability. For "
        "a percentage, add `%`."
    )
    return Likelihoods(
        np.array(values) if values else np.exp(logs),
        logs,
        errors,
        [node.text_of("model") or None for _, node in hypotheses.items()],
        form != "no likelihood",
        observed,
        frozenset(observed.items()),
        (note,) if max(values, default=0) > 1 else (),
    )


def _common_form(hypotheses: Node) -> str:
    forms = {}
    for name, node in hypotheses.items():
        if "model" in node and "likelihood" in node:
            raise node.refusal(f"`{clip(name)}` has both `likelihood` and `model`.", "Remove one.")
        if "likelihood" in node:
            forms[name] = "a mapping" if node["likelihood"].is_mapping else "a number"
        else:
            forms[name] = "a `model`" if "model" in node else "no likelihood"
    (first, form), *others = forms.items()
    for name, other in others:
        if other != form:
            raise hypotheses.key(name).refusal(
                f"`{clip(name)}` has {other}, but `{clip(first)}` has {form}.",
                "Give every hypothesis a `likelihood` of the same form, or every one a `model`.",
            )
    return form


def _observed(settings: Node, form: str) -> dict[str, int]:
    node = settings.get("observed")
    if node is None:
        if form == "a mapping":
            raise settings.key("hypotheses").refusal(
                "The likelihoods name observations, but none is `observed`.",
                "Add `observed: [cough, not fever]`, or counts such as `observed: {heads: 7}`.",
            )
        return {}
    if form != "a mapping":
        raise node.refusal(
            "`observed` needs each `likelihood` to be a mapping of observations.",
            "Write `likelihood: {cough: 0.9}`, or remove `observed`.",
        )
    if node.is_mapping:
        return {name: each.count(f"The count of `{clip(name)}`") for name, each in node.items()}
    return dict(Counter(each.text for each in node.each()))


def _number(node: Node) -> float:
    if (value := node.number()) < 0:
        raise node.refusal(f"A likelihood can't be negative: {node.text}.", "Write 0 or more.")
    return value


def _log_product(name: str, table: Node, observed: Mapping[str, int], settings: Node) -> float:
    chances = {
        key: each.probability(f"The likelihood of `{clip(key)}`") for key, each in table.items()
    }
    terms = []
    for seen, count in observed.items():
        key = seen if seen in chances else seen.removeprefix("not ").strip()
        if key not in chances:
            everywhere = any(
                key in node["likelihood"] for _, node in settings["hypotheses"].items()
            )
            if everywhere:
                raise table.refusal(
                    f"`{clip(name)}` has no likelihood for `{clip(key)}`.", "Add one."
                )
            cause = f"`{clip(key)}` is observed, but no likelihood names it."
            mend = suggest(key, chances)
            if len(chances) == 1 and not nearest(key, chances):
                (only,) = map(clip, chances)
                mend = f"If it is the opposite of `{only}`, write `not {only}`. If not, add one."
            raise settings["observed"].key(seen).refusal(cause, mend)
        if count:
            terms.append(count * (np.log(chances[key]) if key == seen else np.log1p(-chances[key])))
    return math.fsum(terms)


def _evidence(node: Node, first: Node, context: Context) -> Estimate:
    own, other = context.upstream(node.text), context.upstream(first.text)
    if own.kind != other.kind or own.model.observations() != other.model.observations():
        differ = "kinds" if own.kind != other.kind else "observations"
        raise node.refusal(
            f"`{node.text}` and `{first.text}` have different {differ}, so their marginal "
            "likelihoods can't be compared.",
            "Compare analyses of the same kind on the same data, with the same groups.",
        )
    for one, rival in ((own.model, other.model), (other.model, own.model)):
        if isinstance(one, RestrictedComparisons):
            one.check_comparison(rival)
    if evidence := own.log_evidence():
        return evidence
    raise refusal(
        f"`{node.text}` has no marginal likelihood to compare: its prior is improper, or its "
        "hypotheses are not exhaustive.",
        "Give it a proper prior.",
        node.position,
    )
