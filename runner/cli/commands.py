"""The commands and their options. Each imports what it needs only when it is chosen."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from runner.cli.console import Console
from runner.core.errors import SpecError
from runner.execution.formats import DEFAULT_FORMATS, FIGURE_FORMATS, FORMATS, chosen_formats
from runner.version import __version__
lazy from runner.cli.checking import check_studies, validate_studies
lazy from runner.cli.diffing import diff_results
lazy from runner.cli.libraries import load_special_functions
lazy from runner.cli.running import run_studies
lazy from runner.cli.starting import schema_text, write_starter
lazy from runner.execution.outcome import fault_text

# Paths are checked where they are used, so that one bad path does not stop the others.
_PATH = click.Path(path_type=Path, readable=False)

_specs = click.argument("paths", metavar="SPEC|FOLDER...", nargs=-1, required=True, type=_PATH)
_out = click.option(
    "-o",
    "--out",
    type=_PATH,
    default="reports",
    show_default=True,
    help="The folder that holds a folder of outputs for each study.",
)
_jobs = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Use at most N processes.  [default: one for each core]",
)
_cluster = click.option("--cluster", metavar="ADDRESS", help="Compute on this Dask scheduler.")
_allow = click.option(
    "--allow",
    multiple=True,
    type=click.Path(path_type=Path, exists=True, file_okay=False),
    metavar="FOLDER",
    help="Let specs read this folder, though it is outside their project. May be repeated.",
)
_junit = click.option(
    "--junit", type=_PATH, metavar="FILE", help="Write JUnit XML, a test for each expectation."
)


def _among(known: Sequence[str]) -> Callable[[Any, Any, str | None], tuple[str, ...]]:
    return lambda _context, _option, text: () if text is None else chosen_formats(text, known)


def _showing(text: Callable[[click.Context], str]) -> Callable[[click.Context, Any, bool], None]:
    """Through the console, which knows what to do about a full disk or a closed pipe."""

    def show(context: click.Context, _option: Any, chosen: bool) -> None:
        if chosen:
            context.obj.verbatim(text(context))
            context.exit()

    return show


class _Command(click.Command):
    def get_help_option(self, ctx: click.Context) -> click.Option | None:
        if option := super().get_help_option(ctx):
            option.callback = _showing(click.Context.get_help)
        return option


class _Group(_Command, click.Group):
    command_class = _Command


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_showing(lambda _: f"posterity {__version__}"),
    help="Show the version and exit.",
)
def posterity() -> None:
    """Bayesian studies kept in git: a YAML spec in, a report out.

    Start with `posterity init`, and then `posterity run` the spec that it writes.

    \b
    Exit status:
      0  all well
      1  an expectation failed, or `check` or `diff` found a difference
      2  the input is wrong or can't be answered
      3  a fault in Posterity itself
    """


@posterity.command()
@_specs
@_allow
@_out
@click.option(
    "--format",
    "formats",
    default=",".join(DEFAULT_FORMATS),
    show_default=True,
    metavar="LIST",
    callback=_among(FORMATS),
    help=f"What to write, of {','.join(FORMATS)}; csv is every table of the report. "
    "results.json is always written.",
)
@click.option(
    "--figures",
    metavar="LIST",
    callback=_among(FIGURE_FORMATS),
    help=f"Also write each figure as a file in these formats: {','.join(FIGURE_FORMATS)}.",
)
@click.option(
    "--appendix", is_flag=True, help="Include the folded detail in docx, pdf, tex and printed html."
)
@click.option(
    "--templates",
    type=click.Path(path_type=Path, exists=True, file_okay=False),
    help="A folder of templates that replace the built-in ones of the same name.",
)
@_jobs
@_cluster
@click.option("--no-cache", is_flag=True, help="Neither read nor write the cache.")
@click.option("--watch", is_flag=True, help="Run again whenever a spec or its data are saved.")
@_junit
@click.pass_obj
def run(console: Console, /, **options: Any) -> int:
    """Run studies and write their reports."""
    return run_studies(console, **options)


@posterity.command()
@_specs
@_allow
@click.pass_obj
def validate(console: Console, /, paths: Sequence[Path], allow: tuple[Path, ...]) -> int:
    """Find what is wrong in specs and their data, without fitting."""
    load_special_functions()
    return validate_studies(console, paths, allow)


@posterity.command()
@_specs
@_allow
@_out
@_jobs
@_cluster
@_junit
@click.option("--conclusions", is_flag=True, help="Fail only where a gate's outcome changed.")
@click.pass_obj
def check(console: Console, /, **options: Any) -> int:
    """Recompute studies and compare with their committed results.

    The cache is not used, and nothing is written to the folder of outputs.
    """
    load_special_functions()
    return check_studies(console, **options)


@posterity.command()
@click.argument("old", metavar="OLD|REVISION")
@click.argument("new", type=_PATH, default="reports")
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "md"]),
    default="text",
    show_default=True,
    help="For the terminal, or Markdown for a pull request.",
)
@click.pass_obj
def diff(console: Console, /, old: str, new: Path, style: str) -> int:
    """Show what moved between two results files, or two folders of outputs.

    With a git revision in place of OLD, compare NEW with what it held then. NEW is `reports` unless
    it is given.
    """
    return diff_results(console, old, new, style)


@posterity.command()
@click.argument("kind", default="proportion")
@click.option(
    "-o", "--out", type=_PATH, metavar="FILE", help="Where to write it.  [default: KIND.yaml]"
)
@click.pass_obj
def init(console: Console, /, kind: str, out: Path | None) -> None:
    """Write a commented spec to start from.

    KIND is proportion (the default), hypotheses, rate, categories, mean, effect, meta, model or
    plan. A copy of the schema is put beside the spec, for completion and help in editors.
    """
    console.say(write_starter(kind, out))


@posterity.command()
@click.option("--results", is_flag=True, help="Print the schema of results.json instead.")
@click.pass_obj
def schema(console: Console, /, results: bool) -> None:
    """Print the JSON Schema of a spec."""
    console.verbatim(schema_text(results))


def exit_status() -> int:
    """Run the command that the process was started with."""
    console = Console()
    try:
        status = posterity.main(prog_name="posterity", standalone_mode=False, obj=console)
        console.finish()
        return int(status or 0)
    except click.ClickException as error:
        error.show()
        return 2
    except click.Abort, KeyboardInterrupt:
        return 130
    except SpecError as error:
        console.complain(str(error))
        return 2
    except Exception:
        console.complain(fault_text())
        return 3
