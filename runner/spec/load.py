"""A file or a dict to a `Study`."""

import hashlib
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import count, product
from pathlib import Path
from typing import Any

from runner.core.errors import Position, Problems, SpecError, clip, located, refusal, suggest
from runner.core.placeholders import placeholders
from runner.core.project import (
    Folders,
    OutsideProjectError,
    Project,
    folded_name,
    is_reserved_name,
    is_stream,
    real_path,
)
from runner.language import parse
from runner.language.references import ForeignId
from runner.spec.limits import MAX_BYTES, check_size, stop_at_many
from runner.spec.nodes import Node, percentage_mend
from runner.spec.reader import read_yaml
from runner.spec.references import references, without_broken_references
from runner.spec.structure import check_structure
from runner.spec.study import Analysis, Formula, Study

# Each variant is a whole fit and a row of the report, and combinations multiply quickly.
MAX_VARIANTS = 1_000
# Aliases can repeat a `vary` in many analyses, all of which are held in memory at once.
MAX_VARIANTS_IN_ALL = 100_000
# Each spec that another rests on is read and fitted in turn, one within the other.
MAX_OTHER_SPECS = 50
_NOT_VARIED = ("kind", "vary", "expect", "advise", "finding", "title", "text")


def read_study(spec: str | os.PathLike[str] | Mapping[str, Any], allow: Folders = ()) -> Study:
    """Read a spec from a file or a dict, as far as it can be read.

    What is wrong is listed in the study's `problems`, and is raised only if nothing can be read.
    `allow` names folders outside its project that the spec may read.
    """
    if isinstance(spec, Mapping):
        text, frames = _as_yaml(spec)
        study = _study(text, "<dict>", "study", Project.around(Path.cwd(), allow))
        study.root.source.frames.update(frames)
        return _with_others(study, (), count())
    path = Path(spec)
    project = Project.of_spec(path, allow)
    study = _study(read_spec_text(path), str(path), path.stem, project)
    study = _with_others(study, (real_path(path),), count())
    return study if is_stream(path) else replace(study, path=path.absolute())


def _with_others(study: Study, chain: tuple[Path, ...], reads: Iterator[int]) -> Study:
    """Read each spec that a `posterior("other.yaml", ID)` names. `chain` led to this one."""
    others: dict[str, Study] = {}
    problems = Problems()
    for analysis in study.analyses.values():
        for each in (analysis, *analysis.variants):
            for id, position in references(each.settings).items():
                if isinstance(id, ForeignId):
                    with problems.collecting(position):
                        if id.spec not in others:
                            others[id.spec] = _other(study, id.spec, chain, reads)
                        if id.id not in (known := others[id.spec].analyses):
                            cause = f"`{clip(id.spec)}` has no analysis `{clip(id.id)}`."
                            raise refusal(cause, suggest(id.id, known))
    if problems.found:
        raise SpecError(*study.problems, *problems.found)
    return replace(study, others=others)


def _other(study: Study, name: str, chain: tuple[Path, ...], reads: Iterator[int]) -> Study:
    """Read another spec. It and its data are held to the first spec's project."""
    project, path = study.project, study.folder / name
    if "\0" not in name and not project.includes(path):
        leads_to = OutsideProjectError(path).leads_to
        raise refusal(*project.explain(f"The spec `{clip(name)}`", leads_to))
    if "*" in name or not os.path.isfile(path):
        raise refusal(
            f"There is no spec `{clip(name)}`.", "Write its path relative to this spec's folder."
        )
    if real_path(path) in chain:
        raise refusal(
            f"`{clip(name)}` leads back to this spec, so the specs refer to each other in a cycle.",
            "Within one spec, write `posterior(ID)`. Between specs, refer one way only.",
        )
    if next(reads) >= MAX_OTHER_SPECS:
        cause = f"This spec depends on more than the limit of {MAX_OTHER_SPECS} other specs."
        raise refusal(cause, "Write an early posterior out as a prior, such as `beta(97, 905)`.")
    shown = os.path.join(os.path.dirname(study.root.source.name), name)
    other = _study(read_spec_text(path), shown, path.stem, replace(project, folder=path.parent))
    Problems(other.problems).raise_any()
    return _with_others(other, (*chain, real_path(path)), reads)


def read_spec_text(path: Path) -> str:
    """Read a spec's file as text, within the limit on its size."""
    top = Position(str(path), 1, 1, "")
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        check_size(len(content), top)
        return content.decode(json.detect_encoding(content))
    except OSError as error:
        raise refusal(f"Can't read {path}: {error.strerror}.", "Check the path.") from None
    except UnicodeDecodeError as error:
        lines = error.object[: error.start].decode(errors="replace").split("\n")
        where = Position(str(path), len(lines), len(lines[-1]) + 1, lines[-1])
        raise refusal("The spec's encoding is not UTF-8.", "Save it as UTF-8.", where) from None


def read_level(node: Node) -> float:
    """Read the probability that intervals hold, which lies strictly between 0 and 1."""
    level = node.number()
    if not 0 < level < 1:
        cause = f"`level` must be between 0 and 1, not {clip(node.text)}."
        raise node.refusal(cause, percentage_mend(level))
    return level


def _as_yaml(spec: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """JSON is YAML, so a dict takes the same path as a file, and its errors show a line.

    Each data frame under `table` becomes a `file`, and is given beside the text under that name.
    """
    frames: dict[str, Any] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return dict(value)
        if hasattr(type(value), "columns"):
            known = (name for name, frame in frames.items() if frame is value)
            frames[name := next(known, f"<table {len(frames) + 1}>")] = value
            return name
        if isinstance(value, range):
            return list(value)
        return value.tolist() if hasattr(value, "tolist") else os.fspath(value)

    try:
        text = json.dumps(spec, indent=1, ensure_ascii=False, default=plain)
        check_size(len(text.encode()), None)
    except (TypeError, ValueError, RecursionError) as error:
        raise refusal(
            f"The dict can't be read as a spec: {error}.",
            "Use text, numbers, paths, lists, arrays and dicts only.",
        ) from None
    for name in frames:
        text = text.replace(f'"table": "{name}"', f'"file": "{name}"')
        if text.count(f'"{name}"') > text.count(f'"file": "{name}"'):
            mend = (
                'Write `"data": {"table": frame, ...}`, and name its columns with keys such as '
                "`value` and `by`."
            )
            raise refusal("A data frame can only be given under `table`.", mend)
    return text, frames


def _study(text: str, file: str, name: str, project: Project) -> Study:
    root, problems = read_yaml(text, file)
    if root.value is None:
        raise root.refusal("The spec is empty.", "Add `analyses`; `posterity init` shows how.")
    root, broken = check_structure(root, problems)
    if not root.is_mapping or "analyses" not in root or not root["analyses"].items():
        problems.raise_any()
    level, seed = 0.95, 0
    if "level" in root and ("level",) not in broken:
        with problems.collecting():
            level = read_level(root["level"])
    if "seed" in root and ("seed",) not in broken:
        with problems.collecting():
            seed = root["seed"].count("`seed`")
    sound = {id: node for id, node in root["analyses"].items() if ("analyses", id) not in broken}
    _check_ids(root["analyses"], problems)
    _check_all_variants(root, sound.values())
    analyses = {}
    for id, node in sound.items():
        with problems.collecting():
            analysis = _analysis(root, id, node, level, problems)
            analyses[id] = _with_variants(analysis, root, level, problems)
    return Study(
        name=name,
        project=project,
        # Line endings depend on the checkout, not on the study.
        sha256=hashlib.sha256(text.replace("\r\n", "\n").encode()).hexdigest(),
        title=root.text_of("title", name),
        text=root.text_of("text"),
        level=level,
        seed=seed,
        placeholders=_placeholders(root, problems),
        analyses=without_broken_references(analyses, list(root["analyses"].value), problems),
        root=root,
        problems=tuple(problems.found),
    )


def _check_ids(analyses: Node, problems: Problems) -> None:
    """An id names files, which must be fit to check out on any system."""
    first: dict[str, str] = {}
    for id, _ in analyses.items():
        if (other := first.setdefault(folded_name(id), id)) != id:
            cause = (
                f"The ids `{clip(other)}` and `{clip(id)}` differ only in letter case, so on "
                "Windows and macOS their tables and figures would overwrite each other."
            )
        elif is_reserved_name(id):
            cause = (
                f"The id `{clip(id)}` can't be used in file names, because Windows reserves that "
                "name."
            )
        else:
            continue
        mend = f"Rename it, here and wherever it is used, such as to `{clip(id)}_2`."
        problems.add(cause, mend, analyses.key(id).position)
        stop_at_many(problems)


def _formula(node: Node) -> Formula:
    return Formula(node.text.strip(), node.expression(), node.position)


def _conditions(node: Node | None, problems: Problems) -> tuple[Formula, ...]:
    found = []
    if node:
        for name, condition in node.items() if node.is_mapping else product([""], node.each()):
            with problems.collecting():
                found.append(replace(_formula(condition), name=name))
    return tuple(found)


def _placeholders(holder: Node, problems: Problems) -> tuple[Formula, ...]:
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
        placeholders=_placeholders(node, problems),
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


def _check_all_variants(root: Node, analyses: Iterable[Node]) -> None:
    """Aliases can repeat a whole `vary`. One that is past its own limit is refused by itself."""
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
