"""Wording, digits, figures and pages, from the results document alone."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from itertools import product
from pathlib import Path

lazy from jinja2 import Environment

from runner.core.errors import printable
from runner.report.answers import format_answer
from runner.report.blocks import AnalysisFinding, GateVerdict
from runner.report.drawing import DrawingJob, draw, prepare_drawing
from runner.report.findings import finding
from runner.report.markup import cleaned
from runner.report.numbers import format_number
from runner.report.outline import analyses_of, outline, reproduction
from runner.report.plots import Plot
from runner.report.writers.markdown import escape_markdown
from runner.report.writers.terminal import summary_lines
from runner.results.document import Results
lazy from runner.report.pages import authors_errors, built_in_environment, environment
lazy from runner.report.writers.csv import table_files
lazy from runner.report.writers.printed.latex import latex_file
lazy from runner.report.writers.printed.layout import printout
lazy from runner.report.writers.printed.pdf import pdf_file
lazy from runner.report.writers.printed.word import word_file

__all__ = [
    "FIGURE_FORMATS",
    "AnalysisFinding",
    "GateVerdict",
    "escape_markdown",
    "findings",
    "format_answer",
    "format_number",
    "html_fragment",
    "prepare_drawing",
    "render_files",
    "template_environment",
    "terminal_summary",
]

FIGURE_FORMATS = ("svg", "png", "pdf")
# The format of the images that each printed form takes.
_PRINTED_IMAGES = frozendict(docx="png", pdf="svg", tex="pdf")

type DrawingMap = Callable[[Callable[[DrawingJob], bytes], list[DrawingJob]], Iterable[bytes]]


def render_files(
    results: Results,
    formats: Collection[str],
    *,
    templates: Path | None = None,
    figure_formats: Collection[str] = (),
    appendix: bool = False,
    indexed: bool = False,
    map: DrawingMap = map,
) -> dict[str, bytes]:
    """Return the files of the chosen formats, and the figures, by their paths.

    With `appendix`, what is printed includes the folded detail. With `indexed`, the pages link to
    an index in the folder above. `map` draws the plots, and a caller may pass one that uses a
    cache or other processes.
    """
    pages = [f"report.{ending}" for ending in ("html", "md") if ending in formats]
    printed = {ending: image for ending, image in _PRINTED_IMAGES.items() if ending in formats}
    if not (pages or printed or figure_formats or "csv" in formats):
        return {}
    report = outline(results)
    paper = None
    shown: dict[str, Plot] = {}
    if printed:
        # The pages need no option, and stay the same whichever other formats are written.
        flags = ["--format", ",".join(formats), *["--appendix"] * appendix]
        flags += ["--figures", ",".join(figure_formats)] * bool(figure_formats)
        closing = list(reproduction(results.typed.provenance, flags))
        paper, shown = printout(replace(report, closing=closing), appendix)
    plots = {
        path: plot
        for figure in report.figures
        for path, plot in zip(figure.files, figure.plots, strict=True)
    }
    # Markdown and LaTeX refer to their images, and the other formats hold them.
    written = [*product(plots, figure_formats), *product(plots, ["svg"] * ("md" in formats))]
    written += product(shown, ["pdf"] * ("tex" in formats))
    held = [*product(plots, ["svg"] * bool(pages)), *product(shown, printed.values())]
    every = plots | shown
    jobs = {f"{path}.{ending}": DrawingJob(every[path], ending) for path, ending in written + held}
    drawn = map(draw, list(jobs.values()))
    # Other cores may be drawing while the templates compile.
    environment = template_environment(templates)
    with authors_errors(templates):
        compiled = {name: environment.get_template(name) for name in pages}
    images = dict(zip(jobs, drawn, strict=True))
    files = {name: images[name] for name in (f"{path}.{ending}" for path, ending in written)}
    options = {"appendix": appendix, "indexed": indexed}
    with authors_errors(templates):
        for name, template in compiled.items():
            page = template.render(options, report=report, images=images, results=results.document)
            files[name] = cleaned(page).encode()
    if paper and "docx" in formats:
        files["report.docx"] = word_file(paper, images)
    if paper and "pdf" in formats:
        files["report.pdf"] = pdf_file(paper, images)
    if paper and "tex" in formats:
        files["report.tex"] = latex_file(paper)
    return files | (table_files(report) if "csv" in formats else {})


def html_fragment(results: Results) -> str:
    """Return the report for a notebook, with a style that leaves the notebook's alone."""
    page = render_files(results, ["html"])["report.html"].decode()
    style, body = re.findall(r"(?s)<style>(.*?)</style>.*?<main[^>]*>(.*)</main>", page)[0]
    # A notebook has no files beside it to link to.
    body = re.sub(r'(?s)<p class="files">.*?</p>', "", body)
    scoped = re.sub(r"(?m)^(body|main) \{", "& {", style)
    return f'<div class="posterity"><style>.posterity {{{scoped}}}</style>{body}</div>'


def findings(results: Results) -> list[AnalysisFinding]:
    """Return what each analysis found, in plain text."""
    return [finding(analysis) for analysis in analyses_of(results)]


def terminal_summary(results: Results) -> str:
    """Return the few lines that a run prints."""
    lines = [line for analysis in analyses_of(results) for line in summary_lines(analysis)]
    return "\n".join([printable(results["title"]), *lines])


def template_environment(templates: Path | None = None) -> Environment:
    """Return the Jinja sandbox, which looks in the folder `templates` first if one is given."""
    return environment(templates) if templates else built_in_environment()
