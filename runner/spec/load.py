"""A file or a dict to a `Study`."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from runner.core.errors import Position, Problems, SpecError, clip, refusal, suggest
from runner.core.project import (
    Folders,
    OutsideProjectError,
    Project,
    folded_name,
    is_reserved_name,
    is_stream,
    real_path,
)
from runner.language.references import ForeignId
from runner.spec.analyses import check_variant_total, read_analysis, read_level, read_placeholders
from runner.spec.limits import MAX_BYTES, check_size, stop_at_many
from runner.spec.nodes import Node
from runner.spec.reader import read_yaml
from runner.spec.references import references, without_broken_references
from runner.spec.structure import check_structure
from runner.spec.study import Study

# Each spec that another rests on is read and fitted in turn, one within the other.
MAX_OTHER_SPECS = 50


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
    check_variant_total(root, sound.values())
    analyses = {}
    for id in sound:
        with problems.collecting():
            analyses[id] = read_analysis(root, id, level, problems)
    return Study(
        name=name,
        project=project,
        # Line endings depend on the checkout, not on the study.
        sha256=hashlib.sha256(text.replace("\r\n", "\n").encode()).hexdigest(),
        title=root.text_of("title", name),
        text=root.text_of("text"),
        level=level,
        seed=seed,
        placeholders=read_placeholders(root, problems),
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
