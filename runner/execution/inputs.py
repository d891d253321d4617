"""The data files that a study names: whether they were touched, and what they hold.

The data layer can say the same, but only after importing numpy, which an unchanged study must not.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from runner.core.digests import Digest, Stamp, stamp_of, stands_for_content, start_hashing
from runner.core.errors import Problems, clip
from runner.core.project import OutsideProjectError, Project, name_from
from runner.execution.cache import Cache, key_of
lazy from runner.language.references import ForeignId
lazy from runner.spec import Analysis, Node, Study
lazy from runner.spec.references import references


def entries_of(analysis: Analysis) -> Iterator[Node]:
    """Give the names and patterns under every `file` key of an analysis's data."""
    tables = [analysis.settings["data"]] if "data" in analysis.settings else []
    for table in tables:
        tables += [node for _, node in table.items() if node.is_mapping]
        if "file" in table and not table["file"].is_mapping:
            yield from table["file"].each()


def _entries_in(study: Study) -> Iterator[Node]:
    for analysis in study.analyses.values():
        for each in (analysis, *analysis.variants):
            yield from entries_of(each)
            yield from foreign_entries(each, study)


def foreign_entries(analysis: Analysis, study: Study) -> Iterator[Node]:
    """Give the path of each other spec that an analysis rests on, and of that spec's files."""
    for id in references(analysis.settings) if study.others else ():
        if isinstance(id, ForeignId):
            other = study.others[id.spec]
            yield replace(analysis.settings, text=id.spec)
            for entry in _entries_in(other):
                yield replace(entry, text=Path(id.spec).parent.joinpath(entry.text).as_posix())


class Inputs:
    """The data files that some names and patterns stood for when this object was made.

    A file outside the project is never opened, not even to hash it.
    """

    def __init__(
        self, project: Project, entries: Iterable[str], cache: Cache | None = None
    ) -> None:
        self._project, self._cache = project, cache
        self.entries = sorted(set(entries))
        self._stamps, self.outside = self._survey()
        self._digests: dict[Path, tuple[str, str | None]] = {}

    @classmethod
    def of(cls, study: Study, cache: Cache | None = None) -> Inputs:
        """Survey the files that any analysis or variant of a study names.

        Large ones are hashed from now on, while the code that will read them is being imported.
        """
        inputs = cls(study.project, (entry.text for entry in _entries_in(study)), cache)
        stamps = {path: stamp for each in inputs._stamps.values() for path, stamp in each.items()}
        start_hashing(Digest.of(path) for path in stamps if stands_for_content(stamps[path]))
        return inputs

    def require_inside(self, study: Study) -> None:
        """Refuse the study, at each entry that leads outside its project."""
        if self.outside:
            problems = Problems(study.problems)
            for entry in _entries_in(study):
                if path := self.outside.get(entry.text):
                    subject = f"The data file `{clip(entry.text)}`"
                    problems.add(*self._project.explain(subject, path), entry.position)
            problems.raise_any()

    def untouched(self) -> bool:
        """Say whether the entries still stand for the same files, none of them written since."""
        return self._survey() == (self._stamps, self.outside)

    def digests(self, entries: Iterable[str]) -> dict[str, str | None]:
        """Give each file's SHA-256, or None if it can't be read, by its name in the results."""
        stamps = {path: stamp for entry in entries for path, stamp in self._stamps[entry].items()}
        for path in stamps.keys() - self._digests.keys():
            name, stamp = name_from(self._project.folder, path), stamps[path]
            self._digests[path] = name, stamp and self._digest(path, stamp)
        return dict(self._digests[path] for path in stamps)

    def _survey(self) -> tuple[dict[str, dict[Path, Stamp | None]], dict[str, Path]]:
        """Stamp each entry's files, and note where any entry leads outside the project."""
        stamps: dict[str, dict[Path, Stamp | None]] = {entry: {} for entry in self.entries}
        outside = {}
        for entry in self.entries:
            try:
                stamps[entry] = {path: stamp_of(path) for path in self._project.paths(entry)}
            except OutsideProjectError as error:
                outside[entry] = error.leads_to
        return stamps, outside

    def _digest(self, path: Path, stamp: Stamp) -> str | None:
        cache = self._cache if stands_for_content(stamp) else None
        if cache and (known := cache.get_json(key_of("file", str(path), stamp))):
            return str(known)
        try:
            digest = Digest.of(path).hex()
        except OSError:
            return None
        if cache:
            cache.put_json(key_of("file", str(path), stamp), digest)
        return digest
