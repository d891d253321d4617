"""One analysis of a spec to an `Analysis`: its questions, gates, prose and variants."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import product

from runner.core.errors import Position, Problems, clip, located, refusal, suggest
from runner.core.placeholders import placeholders
from runner.language import parse
from runner.language.references import ForeignId
from runner.spec.nodes import Node, percentage_mend
from runner.spec.priors import check_prior
from runner.spec.references import references
from runner.spec.structure import check_structure
from runner.spec.study import Analysis, Formula

# Each variant is a whole fit and a row of the report, and combinations multiply quickly.
MAX_VARIANTS = 1_000
# Aliases can repeat a `vary` in many analyses, all of which are held in memory at once.
MAX_VARIANTS_IN_ALL = 100_000
_NOT_VARIED = ("kind", "vary", "expect", "advise", "finding", "title", "text")


def read_analysis(root: Node, id: str, level: float, problems: Problems) -> Analysis:
    """Read the analysis `id` of a spec, with its variants. `level` is the study's."""
    analysis = _analysis(root, id, root["analyses"][id], level, problems)
    return _with_variants(analysis, root, level, problems)


def read_level(node: Node) -> float:
    """Read the probability that intervals hold, which lies strictly between 0 and 1."""
    level = node.number()
    if not 0 < level < 1:
        cause = f"`level` must be between 0 and 1, not {clip(node.text)}."
        raise node.refusal(cause, percentage_mend(level))
    return level


def _formula(node: Node) -> Formula:
    return Formula(node.text.strip(), node.expression(), node.position)


def _conditions(node: Node | None, problems: Problems) -> tuple[Formula, ...]:
    found = []
    if node:
        for name, condition in node.items() if node.is_mapping else product([""], node.each()):
            with problems.collecting():
                found.append(replace(_formula(condition), name=name))
    return tuple(found)


def read_placeholders(holder: Node, problems: Problems) -> tuple[Formula, ...]:
    """Parse each `{{ }}` in the `text` and `why` of a study or an analysis."""
    found = {}
    for node in filter(None, map(holder.get, ("text", "why"))):
        for source, position in _marks(node).items():
            with problems.collecting(position):
                found[source] = Formula(source, parse(source), position)
    return tuple(found[source] for source in sorted(found))


def _marks(prose: Node) -> dict[str, Position]:
    """Each `{{ }}`, and where it first stands in prose of several lines."""
    unplaced = set(sources := placeholders(prose.text))
    positions = dict.fromkeys(sources, prose.position)
    last = min(len(prose.source.lines), prose.line + 2 * len(prose.text.split()) + 2)
    for line in range(prose.line, last) if sources else ():
        text = prose.source.lines[line]
        for source in unplaced.intersection(placeholders(text)):
            positions[source] = prose.source.position(line, text.index(source, text.index("{{")))
            unplaced.remove(source)
    return positions


def _analysis(root: Node, id: str, node: Node, level: float, problems: Problems) -> Analysis:
    ask = {}
    for name, question in node["ask"].items() if "ask" in node else []:
        # An answer that can't be read keeps its name, so that its uses add no further errors.
        ask[name] = Formula(question.text, parse("0"), question.position)
        with problems.collecting():
            ask[name] = _formula(question)
    if lead := node.get("finding"):
        _check_finding(lead["answer"] if lead.is_mapping else lead, list(ask), problems)
    if prior := node.get("prior"):
        check_prior(prior, root["analyses"].value.keys() - {id})
    if "level" in node:
        with problems.collecting():
            level = read_level(node["level"])
    return Analysis(
        id=id,
        kind=node["kind"].text,
        title=node.text_of("title", id),
        text=node.text_of("text"),
        why=node.text_of("why"),
        level=level,
        ask=ask,
        expect=_conditions(node.get("expect"), problems),
        advise=_conditions(node.get("advise"), problems),
        placeholders=read_placeholders(node, problems),
        settings=node.changed({"vary": None}),
        position=root["analyses"].key(id).position,
        needs={id: at for id, at in references(node).items() if not isinstance(id, ForeignId)},
    )


def _check_finding(answer: Node, asked: list[str], problems: Problems) -> None:
    if answer.text not in asked:
        mend = "Name a question under `ask`, as in `lift: eti(p[B] / p[A] - 1)`, and use that name."
        problems.add(
            f"`finding` names an answer, and `ask` has no `{clip(answer.text)}`.",
            suggest(answer.text, asked) if asked else mend,
            answer.position,
        )


def _variant_count(vary: Node) -> int:
    return math.prod(len(choices.value) for _, choices in vary.items())


def check_variant_total(root: Node, analyses: Iterable[Node]) -> None:
    """Refuse too many variants in all. A `vary` that is past its own limit is refused later."""
    counts = (_variant_count(node["vary"]) for node in analyses if "vary" in node)
    total = sum(count for count in counts if count <= MAX_VARIANTS)
    if total > MAX_VARIANTS_IN_ALL:
        raise root.key("analyses").refusal(
            f"The study has {total:,} variants, past the limit of {MAX_VARIANTS_IN_ALL:,} in all.",
            "Vary less, or split the study.",
        )


def _with_variants(analysis: Analysis, root: Node, level: float, problems: Problems) -> Analysis:
    vary = root["analyses"][analysis.id].get("vary")
    if vary is None:
        return analysis
    if (total := _variant_count(vary)) > MAX_VARIANTS:
        shown = f"{total:,}" if total <= 1e15 else "over 1e15"
        raise vary.refusal(
            f"`vary` makes {shown} variants, past the limit of {MAX_VARIANTS:,}.",
            "Vary fewer keys at once, or give them fewer values.",
        )
    axes = [_choices(analysis, root, vary, key, problems) for key, _ in vary.items()]
    shared = analysis.settings.changed(dict.fromkeys(("advise", "finding", "text", "why")))
    variants, needs = [], dict(analysis.needs)
    for combination in product(*axes):
        changes = {key: node for _, change in combination for key, node in change.items()}
        variant = _analysis(root, analysis.id, shared.changed({**changes}), level, problems)
        label = ", ".join(label for label, _ in combination)
        variants.append(
            replace(variant, label=label, placeholders=(), expect=(), tried=variant.expect)
        )
        needs |= variant.needs
    return replace(analysis, variants=tuple(variants), needs=needs)


def _choices(
    analysis: Analysis, root: Node, vary: Node, key: str, problems: Problems
) -> list[tuple[str, dict[str, Node]]]:
    """Each value of one varied key that the schema accepts, with its label."""
    if key in _NOT_VARIED:
        with located(vary.key(key).position):
            raise refusal(f"`{key}` can't be varied.", "Write a separate analysis.")
    choices = vary[key].items() or [(_label(key, node), node) for node in vary[key].value]
    accepted = []
    for label, value in choices:
        keys = {**(analysis.settings.keys or {}), key: vary.key(key)}
        settings = replace(analysis.settings.changed({key: value}), keys=keys)
        alone = replace(root, value={"analyses": replace(vary, value={analysis.id: settings})})
        before = len(problems.found)
        check_structure(alone, problems)
        if len(problems.found) == before:
            accepted.append((label, {key: value}))
    return accepted


def _label(key: str, node: Node) -> str:
    if key == "prior" and not node.is_mapping:
        return node.text
    return clip(node.written()[1:-1] if node.is_mapping else f"{key} {node.written()}", 120)
