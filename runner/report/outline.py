"""The whole report, in the order in which it is read."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from runner.core.lists import joined
from runner.report.answers import filled_texts
from runner.report.blocks import (
    Block,
    Facts,
    FigureBlock,
    Listing,
    Note,
    Paragraph,
    Prose,
    Report,
    ReportSection,
    TableBlock,
    every_block,
)
from runner.report.findings import finding
from runner.report.inline import code, rich, with_code
from runner.report.sections import PARTS
from runner.report.sections.paper import for_a_paper
from runner.report.view import AnalysisView
from runner.results.analysis import Provenance
from runner.results.document import Results


def analyses_of(results: Results) -> list[AnalysisView]:
    """Return a view of each analysis in the results, in the spec's order."""
    return [AnalysisView(id, result) for id, result in results.typed.analyses.items()]


def outline(results: Results) -> Report:
    """Describe the whole report as blocks, with its figures and tables numbered."""
    analyses = analyses_of(results)
    study = results.typed
    sections = [_section(analysis, study.provenance) for analysis in analyses]
    numbered = list(_numbered(sections))
    return Report(
        study.title,
        [Prose(study.text, filled_texts(study.filled or {}, analyses))] if study.text else [],
        _findings_caption(sections),
        sections,
        list(reproduction(study.provenance)),
        [each for each in numbered if isinstance(each, FigureBlock)],
        [each for each in numbered if isinstance(each, TableBlock)],
    )


def _numbered(sections: list[ReportSection]) -> Iterator[FigureBlock | TableBlock]:
    """Number figures and tables. Those behind a fold are counted apart, as S1 and so on."""
    counts: Counter[tuple[str, bool]] = Counter()
    for section in sections:
        for block, folded in every_block(section.blocks):
            if isinstance(block, FigureBlock | TableBlock):
                counts[block.kind, folded] += 1
                block.number = "S" * folded + str(counts[block.kind, folded])
                # An id has no dot, so two analyses' files can't clash.
                block.name = f"{section.finding.id}.{block.name}"
                yield block


def _section(analysis: AnalysisView, provenance: Provenance) -> ReportSection:
    found, result = finding(analysis), analysis.result
    blocks: list[Block] = []
    if result.text:
        blocks.append(Prose(result.text, filled_texts(result.filled, [analysis], analysis)))
    blocks += [block for part in PARTS for block in part(analysis)]
    blocks += for_a_paper(analysis, found.sentence, provenance.versions)
    return ReportSection(found, [_note(text) for text in found.notes], blocks)


def _note(text: str) -> Note:
    """Lines after the first are lines of a spec."""
    first, _, lines = text.partition("\n")
    lines = re.sub(r"(?m)^```.*\n?", "", lines).strip("\n")
    return Note([Paragraph(with_code(first)), *([Listing(lines)] if lines else [])])


def _findings_caption(sections: list[ReportSection]) -> str:
    kinds = {section.finding.interval_kind for section in sections} - {""}
    if len(kinds) == 1:
        return f"Medians, with {kinds.pop()} credible intervals."
    return "Medians, with credible intervals." if kinds else ""


def reproduction(provenance: Provenance, options: Sequence[str] = ()) -> Iterator[Block]:
    """Yield how to reproduce a report, with any `options` that its command needs to write it."""
    how = rich(t"Pass the same spec to {code('runner.run')} in Python")
    if provenance.command:
        how = rich(
            t"Run this command in the root of the git repository, or in the spec's folder if "
            t"there is no repository"
        )
    yield Paragraph(
        rich(
            t"{how}. The spec and data should have the SHA-256 hashes below. "
            t"{code('results.json')} holds every number at full precision."
        )
    )
    if provenance.command:
        yield Listing(" ".join([provenance.command, *options]))
    versions = [f"{name} {version}" for name, version in provenance.versions.items()]
    files = provenance.data_sha256.items()
    entries = {
        "Spec": [Paragraph(code(provenance.spec_sha256))],
        "Data": [Paragraph(rich(t"{name}: {code(sha)}")) for name, sha in files],
        "Seed": [Paragraph(str(provenance.seed))],
        "Software": [Paragraph(joined(versions))],
    }
    yield Facts({term: blocks for term, blocks in entries.items() if blocks})
