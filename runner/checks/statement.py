"""The model in words and symbols, and the analysis with its defaults filled in."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from runner.checks.context import CheckContext
from runner.checks.finding import Check, code
from runner.core.lists import joined
from runner.core.protocols import OwnPriorKeys
from runner.core.yaml_text import yaml_label, yaml_string
from runner.spec import Node

# More priors, or more values in a list, would bury the rest of the statement.
_MAX_PRIORS, _MAX_VALUES = 24, 30
# A longer mapping gets a line for each key, so that it prints without wrapping.
_WIDTH = 80
# Prose is shown elsewhere, and can be edited without changing any result.
_PROSE = ("title", "text", "why")


def model(context: CheckContext) -> Check | None:
    """State the model: a sentence on its parameters, then its likelihood and priors."""
    words, likelihood = context.model.statement()
    priors = list(context.result.prior.items())
    if not words:
        return None
    lines, detail = list(likelihood), []
    for names, prior in priors[:_MAX_PRIORS]:
        lines.append(f"{names} ~ {prior.written}")
        said = ["is the default"] * prior.default
        if prior.distribution not in ("", prior.written):
            said.append(f"equals {code(prior.distribution)}")
        # A prior that does not say is improper if it is the only one of an improper model.
        presumed = context.model.proper or len(priors) > 1
        if not (presumed if prior.proper is None else prior.proper):
            said.append(
                "is improper, so there is no prior predictive distribution and no Bayes factor"
            )
        if said:
            detail.append(f"The prior of {code(names)} {joined(said)}.")
    if len(priors) > _MAX_PRIORS:
        detail.append(f"The spec has {len(priors) - _MAX_PRIORS:,} more priors.")
    return Check(None, words, detail, lines)


def as_run(context: CheckContext) -> Check:
    """Show the analysis as YAML, with the defaults that it relied on written out."""
    settings, result = context.analysis.settings, context.result
    defaults: dict[str, Any] = {"level": result.level}
    if priors := {name: each.written for name, each in result.prior.items() if each.default}:
        by_key = len(result.prior) > 1 or result.regression is not None
        defaults["prior"] = priors if by_key else next(iter(priors.values()))
    if context.model.summarised:
        defaults["method"] = result.method
    else:
        defaults["exhaustive"] = result.exhaustive is not False
    if isinstance(context.model, OwnPriorKeys):
        defaults = {"level": result.level, **context.model.prior_settings()}
    if result.ranking:
        defaults["better"] = "higher"
    if result.method == "rejection" and context.model.groups is None:
        defaults["draws"] = result.draws
    written = {key: node for key, node in settings.items() if key not in _PROSE}
    if isinstance(defaults.get("prior"), dict) and "prior" in written:
        defaults["prior"] |= written.pop("prior").value
    filled = {key: each for key, each in defaults.items() if key not in written}
    lines = list(_block({context.analysis.id: written | filled}, ""))
    detail = [f"Defaults were used for {joined([code(key) for key in filled])}."] if filled else []
    if any(" values>" in line for line in lines):
        detail.append(f"Where there are over {_MAX_VALUES} values, only their number is shown.")
    summary = (
        "This is the analysis with its defaults filled in; `posterity check` computes it again."
    )
    return Check(None, summary, detail, lines)


def flow(value: Any) -> str:
    """Return a node, or plain values with nodes among them, as one line of YAML."""
    if isinstance(value, Node):
        if isinstance(value.value, str):
            return yaml_string(value.text)
        if not (value.is_list or value.is_mapping):
            return value.text
        value = value.value
    if isinstance(value, list | dict) and len(value) > _MAX_VALUES:
        return f"<{len(value)} values>"
    if isinstance(value, list):
        return f"[{', '.join(map(flow, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(each)}" for key, each in value.items()) + "}"
    return yaml_label(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _block(mapping: Mapping[str, Any], indent: str) -> Iterator[str]:
    for key, value in mapping.items():
        inner = value.value if isinstance(value, Node) else value
        line = f"{indent}{flow(key)}: {flow(value)}"
        if (
            isinstance(inner, dict)
            and len(inner) <= _MAX_VALUES
            and (len(line) > _WIDTH or not indent)
        ):
            yield f"{indent}{flow(key)}:"
            yield from _block(inner, indent + "  ")
        else:
            yield line
