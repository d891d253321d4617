"""Lays out a report's blocks for paper, where nothing can be unfolded or scrolled."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from msgspec.structs import replace
lazy from markdown_it.tree import SyntaxTreeNode

from runner.report.blocks import (
    Block,
    Facts,
    FigureBlock,
    Fold,
    Heading,
    Listing,
    Note,
    Paragraph,
    Prose,
    Report,
    ReportSection,
    TableBlock,
)
from runner.report.inline import CodeSpan, Inline, code, spans_of, with_code
from runner.report.markup import capital, cleaned, one_line
from runner.report.plots import IntervalPlot, Plot
from runner.report.prose import prose_tokens
from runner.report.writers.printed.elements import (
    TEXT_WIDTH,
    Alignment,
    Caption,
    CodeElement,
    Equation,
    FigureElement,
    HeadingElement,
    Inset,
    Line,
    ListElement,
    PageElement,
    Printout,
    Run,
    TableElement,
    TextElement,
)
from runner.report.writers.printed.equations import parsed_maths

# At these widths in points, a lone plot's lettering is 9 points, and that of two abreast is 7.
_PLOT_WIDTH, _PAIRED_PLOT_WIDTH = 288.0, 228.0
# A plot with columns of text is drawn this wide, to span the page with its names beside its rows.
_WIDE_CANVAS = 560.0
# A table's type size in points, unless it must be smaller to fit.
_TABLE_SIZE = 9.0
# A generous width for a character in ems, and how many times wider bold type and code are.
_CHARACTER, _BOLD_OR_CODE = 0.53, 1.25
# The gap between columns, in characters.
_COLUMN_GAP = 2.3
# A cell of up to this many characters stays on one line, and a longer word may be broken.
_UNBROKEN = 18
# A table of more rows than this may run over a page's end.
_MAX_WHOLE_ROWS = 16
# A relative address means nothing on paper, and some other schemes make a viewer start a program.
_WEB_ADDRESS = re.compile(r"(?i)(https?://|mailto:)[!-~]{1,2000}")
_PLAIN = Run("")


def printout(report: Report, appendix: bool) -> tuple[Printout, dict[str, Plot]]:
    """Lay out a report, with its folds in an appendix or left out, and give its plots by path."""
    pages = _Pages()
    elements = [*_findings(report), *pages.elements(report.introduction)]
    folded: list[tuple[str, Fold]] = []
    for section in report.sections:
        elements += pages.section(section)
        folded += [(section.finding.title, fold) for fold in pages.folds]
        pages.folds.clear()
    elements.append(HeadingElement(_line("How to reproduce this"), 1))
    elements += map(_small, pages.elements(report.closing))
    if folded:
        where = "is in the appendix" if appendix else "is left out here, and `--appendix` adds it"
        elements.append(TextElement(_line(with_code(f"† The detail {where}.")), "small"))
    if folded and appendix:
        elements.append(HeadingElement(_line("Appendix"), 1, new_page=True))
        for title, fold in folded:
            elements.append(HeadingElement(_line(f"{title}: {fold.title}"), 2))
            elements += [TextElement(_line(fold.line)), *pages.elements(fold.blocks, True)]
    return Printout(one_line(report.title), elements, list(pages.plots)), pages.plots


class _Pages:
    """Turns blocks into elements, and gathers the images shown and the folds passed over."""

    def __init__(self) -> None:
        self.plots: dict[str, Plot] = {}
        self.folds: list[Fold] = []

    def section(self, section: ReportSection) -> Iterator[PageElement]:
        found = section.finding
        yield HeadingElement(_line(found.title), 1)
        yield from self.elements(section.notes)
        yield TextElement(_line(found.sentence), "lead")
        for gate in found.gates:
            verdict = Run(f"{capital(gate.verdict)}: ", bold=True)
            name, detail = gate.name and f"{gate.name}: ", gate.detail and f" ({gate.detail})"
            yield TextElement([verdict, *_line(name + code(gate.condition) + detail)])
        yield from self.elements(section.blocks)

    def elements(self, blocks: Iterable[Block], unfold: bool = False) -> list[PageElement]:
        return [element for block in blocks for element in self._block(block, unfold)]

    def _block(self, block: Block, unfold: bool) -> Iterator[PageElement]:
        match block:
            case Paragraph():
                yield TextElement(_line(block.text))
            case Heading():
                yield HeadingElement(_line(block.text), 3 if unfold else 2)
            case Prose():
                yield from _prose(SyntaxTreeNode(prose_tokens(block)).children)
            case Listing():
                yield _code(block.text)
            case Note():
                yield Inset(_led_by("Note", self.elements(block.blocks)))
            case Facts():
                for term, inner in block.entries.items():
                    yield from _led_by(term, self.elements(inner, unfold))
            case Fold():
                moved = bool(block.blocks) and not (block.wrong or unfold)
                line = _line(block.line + "\xa0†" * moved)
                yield from _led_by(block.title, [TextElement(line, "small")])
                if moved:
                    self.folds.append(block)
                else:
                    yield from self.elements(block.blocks, unfold)
            case TableBlock():
                rows = [list(map(_line, row)) for row in (block.head, *block.rows)]
                sides: list[Alignment] = ["right" if each else "left" for each in block.numeric]
                yield _table(rows, ["left", *sides[1:]], _caption(block))
            case FigureBlock():
                plots = dict(zip(block.files, block.plots, strict=True))
                width = _PAIRED_PLOT_WIDTH if len(plots) > 1 else _PLOT_WIDTH
                match block.plots:
                    case [IntervalPlot(columns=[_, *_]) as plot]:
                        wide = plot._replace(width=_WIDE_CANVAS)
                        plots, width = {f"{block.files[0]}.wide": wide}, TEXT_WIDTH
                self.plots |= plots
                alts = [one_line(plot.alt) for plot in block.plots]
                yield FigureElement(list(plots), alts, width, _caption(block))


def _caption(block: TableBlock | FigureBlock) -> Caption:
    return Caption(block.number, _line(block.caption))


def _small(element: PageElement) -> PageElement:
    return replace(element, style="small") if isinstance(element, TextElement) else element


def _led_by(term: str, elements: list[PageElement]) -> list[PageElement]:
    """Run a term in bold into the first paragraph."""
    lead = Run(one_line(f"{term}. "), bold=True)
    match elements:
        case [TextElement(line, style), *rest]:
            return [TextElement([lead, *line], style), *rest]
    return [TextElement([lead]), *elements]


def _findings(report: Report) -> Iterator[PageElement]:
    rows: list[Sequence[Inline]] = [["Findings", "Quantity", "Estimate", "Interval", "Gates"]]
    for found in (section.finding for section in report.sections):
        interval = found.interval
        if found.interval_kind not in report.findings_caption:
            interval += f" ({found.interval_kind})"
        verdicts = groupby(sorted(gate.verdict for gate in found.gates))
        gates = ", ".join(f"{len(list(each))} {verdict}" for verdict, each in verdicts)
        title = found.title + " (see note)" * bool(found.notes)
        rows.append([title, found.quantity, found.estimate, interval, gates])
    sides: list[Alignment] = ["left", "left", "right", "right", "left"]
    used = [index for index in range(len(sides)) if any(row[index] for row in rows[1:])]
    lines = [[_line(row[index]) for index in used] for row in rows]
    yield _table(lines, [sides[index] for index in used], None)
    if report.findings_caption:
        yield TextElement(_line(report.findings_caption), "small")


def _line(text: Inline) -> Line:
    line: Line = []
    for span in spans_of(text):
        if isinstance(span, str):
            line.append(Run(one_line(span)))
        elif isinstance(span, CodeSpan):
            line.append(Run(one_line(span.text), code=True))
        else:
            line.append(_equation(span.text, display=False))
    return line


def _equation(latex: str, display: bool) -> Equation | Run:
    maths = parsed_maths(latex, display)
    return Equation(maths) if maths else Run(one_line(latex), code=True)


def _code(text: str) -> CodeElement:
    return CodeElement(cleaned(text).rstrip("\n").expandtabs(4))


def _table(
    rows: list[list[Line]], alignments: list[Alignment], caption: Caption | None
) -> TableElement:
    """Give each column the least width that it needs, and share out the rest by what wraps."""
    least, full = [], []
    for head, *cells in zip(*rows, strict=True):
        widths = [_widths(head, head=True), *(_widths(cell, head=False) for cell in cells)]
        least.append(max(each for each, _ in widths) + _COLUMN_GAP)
        full.append(max(each for _, each in widths) + _COLUMN_GAP)
    size = min(_TABLE_SIZE, TEXT_WIDTH / (_CHARACTER * sum(least)))
    room = TEXT_WIDTH / (_CHARACTER * size)
    if sum(full) > room and full != least:
        share = (room - sum(least)) / (sum(full) - sum(least))
        full = [low + share * (high - low) for low, high in zip(least, full, strict=True)]
    points = [round(each * TEXT_WIDTH / sum(full), 1) for each in full]
    whole = len(rows) <= _MAX_WHOLE_ROWS
    return TableElement(rows, alignments, points, round(size, 1), whole, caption)


def _widths(cell: Line, head: bool) -> tuple[float, float]:
    """Estimate a cell's width in characters, when wrapped most tightly and when on one line."""
    # Each part of an equation is taken to be as wide as two letters.
    text = "".join(run.text if isinstance(run, Run) else "xx" * len(run.maths) for run in cell)
    wider = head or any(isinstance(run, Run) and run.code for run in cell)
    scale = _BOLD_OR_CODE if wider else 1
    words = text.split() if head or len(text) > _UNBROKEN else [text]
    return scale * min(max(map(len, words), default=0), _UNBROKEN), scale * len(text)


def _prose(nodes: Iterable[SyntaxTreeNode]) -> Iterator[PageElement]:
    for node in nodes:
        match node.type:
            case "paragraph":
                yield from _paragraph(node.children[0].children)
            case "heading":
                yield HeadingElement(_runs(node.children[0].children), int(node.tag[1]) - 1)
            case "blockquote":
                yield Inset(list(_prose(node.children)))
            case "bullet_list" | "ordered_list":
                start = int(node.attrs.get("start", 1)) if node.tag == "ol" else None
                yield ListElement([list(_prose(item.children)) for item in node.children], start)
            case "table":
                rows = [row.children for part in node.children for row in part.children]
                lines = [[_runs(cell.children[0].children) for cell in row] for row in rows]
                yield _table(lines, list(map(_alignment, rows[0])), None)
            case "math_block":
                yield _displayed(node.content)
            case "fence" | "code_block":
                yield _code(node.content)


def _alignment(cell: SyntaxTreeNode) -> Alignment:
    style = str(cell.attrs.get("style"))
    return "right" if style.endswith("right") else "center" if style.endswith("center") else "left"


def _paragraph(nodes: Iterable[SyntaxTreeNode]) -> Iterator[PageElement]:
    """Displayed maths parts a paragraph."""
    for displayed, part in groupby(nodes, lambda node: node.type == "math_inline_double"):
        if displayed:
            yield from (_displayed(node.content) for node in part)
        elif (line := _runs(part)) != [Run(" ")]:
            yield TextElement(line)


def _displayed(latex: str) -> PageElement:
    maths = parsed_maths(latex, display=True)
    return Equation(maths) if maths else _code(latex)


def _runs(nodes: Iterable[SyntaxTreeNode], style: Run = _PLAIN) -> Line:
    line: Line = []
    for node in nodes:
        match node.type:
            case "softbreak" | "hardbreak":
                line.append(Run(" " if node.type == "softbreak" else "\n"))
            case "math_inline" | "math_inline_double":
                line.append(_equation(node.content, display=False))
            case "strong" | "em" | "s":
                field = {"strong": "bold", "em": "italic", "s": "struck"}[node.type]
                line += _runs(node.children, replace(style, **{field: True}))
            case "link":
                address = _WEB_ADDRESS.fullmatch(str(node.attrs["href"]))
                line += _runs(node.children, replace(style, link=address[0] if address else ""))
            case _:
                text = one_line(node.content)
                line.append(replace(style, text=text, code=node.type == "code_inline"))
    return line
