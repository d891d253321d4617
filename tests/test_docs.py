"""The manual's examples run, its links lead somewhere, and the tutorial's output is real."""

import os
import re
import shlex
import shutil
import subprocess
import sysconfig
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

import runner

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
RECIPES = ROOT / "docs" / "recipes.md"
TOKENS = {page: MarkdownIt().enable("table").parse(page.read_text("utf-8")) for page in PAGES}


class Block(NamedTuple):
    language: str
    # The file that it shows, as in ```csv visits.csv.
    file: str
    text: str
    line: int


def blocks(page):
    for token in TOKENS[page]:
        if token.type == "fence":
            language, _, file = token.info.partition(" ")
            yield Block(language, file, token.content, token.map[0] + 1)


def examples(language, pattern=""):
    return [
        pytest.param(page, block, id=f"{page.name}:{block.line}")
        for page in PAGES
        for block in blocks(page)
        if block.language == language and re.search(pattern, block.text, re.MULTILINE)
    ]


def quoted_answers(block):
    """The name and the value in each line such as `bf10: bf(delta != 0)  # about 1.77`."""
    return re.findall(r"(\w+): .*# about (\S+)$", block.text, re.MULTILINE)


def rounds_to(value, quoted, error):
    return abs(value - float(quoted)) <= error + 10.0 ** Decimal(quoted).as_tuple().exponent / 2


@pytest.fixture
def folder(page, tmp_path, monkeypatch):
    for block in blocks(page):
        if block.language == "csv":
            (tmp_path / block.file).write_text(block.text, "utf-8")
    if page == RECIPES:
        shutil.copytree(ROOT / "specs" / "data", tmp_path / "specs" / "data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(("page", "block"), examples("yaml", "^analyses:"))
def test_a_spec_runs_and_passes_its_gates(block, folder):
    (folder / "study.yaml").write_text(block.text, "utf-8")
    results = runner.run("study.yaml")
    assert results.passed
    assert (runner.render(results) / "report.html").stat().st_size > 0
    for name, quoted in quoted_answers(block):
        (answer,) = (
            each["answers"][name]
            for each in results["analyses"].values()
            if name in each.get("answers", {})
        )
        assert rounds_to(answer["value"], quoted, answer["error"])


@pytest.mark.slow
def test_bayesfactor_gives_the_values_that_the_recipes_quote():
    def r(code):
        script = f"suppressMessages(library(BayesFactor))\nset.seed(1)\n{code}"
        command = ["Rscript", "-"]
        return subprocess.run(command, input=script, cwd=ROOT, capture_output=True, text=True)

    if not shutil.which("Rscript") or r("").returncode:
        pytest.skip("needs R with BayesFactor")
    pairs = [each for each in pairwise(blocks(RECIPES)) if "BF(" in each[1].text]
    show = 'cat(unlist(extractBF({{{}}})[c("bf", "error")]), "\\n")\n'
    done = r("".join(show.format(call.text) for _, call in pairs))
    assert pairs and not done.returncode, done.stderr
    for (spec, _), line in zip(pairs, done.stdout.splitlines(), strict=True):
        value, relative_error = map(float, line.split())
        ((_, quoted),) = quoted_answers(spec)
        assert rounds_to(value, quoted, 4 * relative_error * value), spec.text


@pytest.mark.parametrize(("page", "block"), examples("python"))
def test_python_runs_with_its_assertions(page, block, folder):
    exec(compile("\n" * block.line + block.text, page, "exec"), {"__name__": "__main__"})


def links(page):
    for token in TOKENS[page]:
        for each in (token, *(token.children or ())):
            yield from filter(None, map(each.attrGet, ("href", "src")))
            if each.type.startswith("html"):
                yield from re.findall(r'(?:href|src)="([^"]+)"', each.content)


def anchors(page):
    """As GitHub makes them from headings."""
    tokens = TOKENS[page]
    titles = [tokens[at + 1].content for at, t in enumerate(tokens) if t.type == "heading_open"]
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for link in map(urlsplit, links(page)):
        if not link.scheme:
            target = (page.parent / unquote(link.path)).resolve() if link.path else page
            assert target.exists(), link.geturl()
            assert not link.fragment or link.fragment in anchors(target), link.geturl()


def test_the_readme_lists_every_page():
    listed = {ROOT / link for link in links(ROOT / "README.md")}
    assert set(PAGES[1:]) <= listed


def follow_tutorial(folder):
    """Do as the page says. Gives each console block, with what its command really printed."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("GITHUB_", "CI_"))}
    env = inherited | {"POSTERITY_CACHE": str(folder / "cache"), "PYTHONIOENCODING": "utf-8"}
    for block in blocks(ROOT / "docs" / "tutorial.md"):
        path = folder / block.file
        if block.language == "console":
            line = block.text.splitlines()[0]
            _, program, *arguments = shlex.split(line)
            command = [Path(sysconfig.get_path("scripts"), program), *arguments]
            done = subprocess.run(
                command, cwd=folder, env=env, capture_output=True, encoding="utf-8"
            )
            yield block, f"{line}\n{done.stdout}{done.stderr}", done.returncode
        elif block.language == "diff":
            old, new = (line[1:] for line in block.text.splitlines())
            path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
        else:
            path.write_text(block.text, "utf-8")


def test_the_tutorial_shows_what_its_commands_print(tmp_path):
    statuses = []
    for block, printed, status in follow_tutorial(tmp_path):
        # The page breaks long lines, and puts … for one that it leaves out.
        words = (".+" if word == "…" else re.escape(word) for word in block.text.split())
        assert re.fullmatch(r"\s+".join(words), printed.strip()), printed
        statuses.append(status)
    assert statuses == [0, 0, 2, 0, 0, 1]
