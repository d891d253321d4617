"""Word, PDF and LaTeX. Tests that need LibreOffice, TeX or Poppler are skipped without them."""

import io
import pickle
import re
import shutil
import subprocess
import sys
from zipfile import ZipFile

import docx
import pytest

import runner
from runner.core.errors import SpecError
from runner.execution import formats
from runner.report import render_files
from runner.report.writers.printed.equations import parsed_maths
from runner.report.writers.printed.latex_text import _commands, latex_maths, latex_text

PRINTED = ["docx", "pdf", "tex"]
TITLE = r'100% #1 \input{x} $a_b$ <b> & #panic("x")'
TEXT = r"""
# A *heading* with $x^2$ & 50%

Let $\hat\theta_i \sim \mathrm{Beta}(a, b)$, not $\input{secret}$ or $\text{#read("secret")}$.
See [this](https://example.org/a_b?x=1&y=%20#z), ~~not~~ [that](run:program). α ≤ 10⁻¹² 東

$$\sum_{i=1}^n \frac{a}{b} \binom{n}{k} = \sqrt[3]{x} \lim_{x \to 0} f'(x) \underbrace{a}_{b}$$

$$\begin{aligned} a &= \begin{cases} 1 & x > 0 \\ 0 \end{cases} \\
[c] &= \left(d\right. \end{aligned}$$

3. [third]
   - inner

> - > - > - deep

| a | b |
|:-:|--:|
| [x] | $y_1$ |
| *   | |

```
\end{verbatim} ^^5cinput
```
"""
COIN = {"kind": "proportion", "data": {"successes": 5, "trials": 30}}


def program(name):
    return shutil.which(name) or pytest.skip(f"This test needs `{name}`.")


def run(name, *arguments, cwd):
    done = subprocess.run([program(name), *arguments], cwd=cwd, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout.decode(errors="replace")


def saved(files, folder):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def assert_reads_as_typed(folder):
    text = run("pdftotext", "report.pdf", "-", cwd=folder)
    assert text.count("\f") <= 3
    for typed in (TITLE, r"\input{secret}", r"\end{verbatim} ^^5cinput", "Figure 1.", "Table 1."):
        assert "".join(typed.split()) in "".join(text.split())


@pytest.fixture(scope="module")
def results(study):
    return study(TITLE, TEXT, coin=COIN | {"expect": {"rare": "P(p < 0.5) > 0.9"}})


@pytest.fixture(scope="module")
def files(results):
    return render_files(results, PRINTED)


def test_only_latex_leaves_images_beside_it(files):
    assert set(files) == {*(f"report.{each}" for each in PRINTED), "figures/coin.posterior.pdf"}


def test_word_has_real_structure(files):
    document = docx.Document(io.BytesIO(files["report.docx"]))
    styled = [(each.style.name, each.text) for each in document.paragraphs]
    assert styled[0] == ("Title", TITLE)
    assert ("Heading 1", "coin") in styled
    assert any(text.startswith("Passed: rare: P(p < 0.5) > 0.9") for _, text in styled)
    fields = document.element.xpath("//w:p[w:pPr/w:pStyle/@w:val='Caption']/w:fldSimple/@w:instr")
    assert [each.split()[:2] for each in fields] == [["SEQ", "Figure"], ["SEQ", "Table"]]
    # The median of beta(6, 26), by scipy.stats, is 0.1809.
    assert [cell.text for cell in document.tables[-1].columns[1].cells] == ["Median", "18.1%"]
    assert len(document.element.xpath("//w:tblHeader")) == len(document.tables)
    assert len(document.element.xpath("//m:oMathPara")) == 2
    assert document.element.xpath("//m:nary/m:e/m:f/m:den//m:t/text()") == ["b"]
    assert all(document.element.xpath("//wp:docPr/@descr"))
    links = [each.target_ref for each in document.part.rels.values() if each.is_external]
    assert links == ["https://example.org/a_b?x=1&y=%20#z"]


def test_libreoffice_opens_the_word_file(files, tmp_path):
    saved({"report.docx": files["report.docx"]}, tmp_path)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    run("soffice", profile, "--headless", "--convert-to", "pdf", "report.docx", cwd=tmp_path)
    assert_reads_as_typed(tmp_path)
    # LibreOffice marks an equation that it can't read with this sign.
    assert "¿" not in run("pdftotext", "report.pdf", "-", cwd=tmp_path)


def test_the_pdf_reads_as_typed(files, tmp_path):
    assert_reads_as_typed(saved(files, tmp_path))


def test_the_latex_compiles(files, tmp_path):
    (saved(files, tmp_path) / "report.pdf").unlink()
    run("pdflatex", "-interaction=nonstopmode", "report.tex", cwd=tmp_path)
    assert_reads_as_typed(tmp_path)


def test_every_symbol_and_awkward_label_compiles(study, awkward_labels, tmp_path):
    symbols = " ".join(f"{each} ${each}$" for each in _commands())
    listed = {"kind": "hypotheses", "hypotheses": {k: {"likelihood": 0.5} for k in awkward_labels}}
    results = study(text=symbols, größe_東=listed | {"title": "".join(awkward_labels)})
    saved(render_files(results, PRINTED, appendix=True), tmp_path)
    run("pdflatex", "-interaction=nonstopmode", "report.tex", cwd=tmp_path)


def test_no_command_of_a_users_reaches_latex(files):
    assert not re.search(rb"\\input|\^\^|run:|\\end\{verbatim", files["report.tex"])
    assert latex_text("a--b ~ 5% ≤ 10⁻³") == (
        r"a-{}-b \textasciitilde{} 5\% \ensuremath{\leq} 10$^{-3}$"
    )


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        (r"\hat\theta_i \sim \mathrm{Beta}(a)", r"{\hat{\theta}}_{i} \sim \mathrm{Beta} ( a )"),
        (r"\frac12 \not= \sqrt{x}", r"\frac{1}{2} \neq \sqrt{x}"),
        (r"\arg \widehat{ab} \text{a\_b}", r"\operatorname{arg} \widehat{a b} \text{a\_b}"),
        (r"\log x^2", r"\operatorname{log} x^{2}"),
    ],
)
def test_maths_keeps_its_meaning(typed, written):
    assert latex_maths(parsed_maths(typed, display=False)) == written


@pytest.mark.parametrize("typed", [r"\input{x}", r"\write18{x}", r"\frac{", "x^{" * 40 + "}" * 40])
def test_what_is_not_maths_is_not_parsed(typed):
    assert parsed_maths(typed, display=True) is None


def test_folded_detail_waits_for_the_appendix(study):
    results = study(coin=COIN | {"grid": {"p": {"from": 0, "to": 1, "step": 0.01}}})
    short, long = (render_files(results, ["tex", "html"], appendix=each) for each in (False, True))
    assert b"The grid." in short["report.tex"]
    assert b"{S1}" not in short["report.tex"]
    assert b"{S1}" in long["report.tex"].partition(rb"\section{Appendix}")[2]
    assert [b'<main class="appendix">' in each["report.html"] for each in (short, long)] == [
        False,
        True,
    ]


def test_a_printed_report_gives_the_command_that_writes_it(tmp_path):
    spec = tmp_path / "coin.yaml"
    spec.write_text("analyses: {coin: {kind: proportion, data: {successes: 6, trials: 9}}}")
    made = render_files(runner.run(spec), ["md", "docx"], appendix=True)
    lines = [each.text for each in docx.Document(io.BytesIO(made["report.docx"])).paragraphs]
    assert "posterity run coin.yaml --format md,docx --appendix" in lines
    assert b"posterity run coin.yaml\n" in made["report.md"]


def test_another_process_writes_the_same_bytes(results, files):
    source = (
        "import pickle, sys; from runner.report import render_files\n"
        f"pickle.dump(render_files(pickle.load(sys.stdin.buffer), {PRINTED}), sys.stdout.buffer)"
    )
    command = [sys.executable, "-c", source]
    done = subprocess.run(command, input=pickle.dumps(results), capture_output=True, check=True)
    assert pickle.loads(done.stdout) == files
    assert b"CreationDate" not in files["report.pdf"]
    entries = ZipFile(io.BytesIO(files["report.docx"])).infolist()
    assert {each.date_time[0] for each in entries} == {1980}


def test_an_edited_report_is_not_replaced(study, tmp_path):
    runner.render(study(coin=COIN), tmp_path, formats="tex")
    results = study("Retitled", coin=COIN)
    report = runner.render(results, tmp_path, formats="tex") / "report.tex"
    assert b"Retitled" in report.read_bytes()
    report.write_text("My own words")
    with pytest.raises(SpecError, match="edits in it would be lost"):
        runner.render(results, tmp_path, formats="tex")
    assert report.read_text() == "My own words"


def test_a_missing_extra_is_named(results, tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "find_spec", lambda name: None)
    with pytest.raises(SpecError, match="pip install typst"):
        runner.render(results, tmp_path, formats="pdf")


@pytest.mark.parametrize("ending", ["html", "md"])
def test_a_page_links_to_an_index_only_if_there_is_one(results, ending):
    alone, listed = (
        render_files(results, [ending], indexed=each)[f"report.{ending}"].decode()
        for each in (False, True)
    )
    assert re.search(r'(href="|\]\()results\.json', alone)
    assert f"../index.{ending}" in listed
    assert "../index" not in alone


def test_a_printed_forest_plot_has_each_study_on_one_line(tmp_path):
    names = ["Christensen & Smith, 1995", "Wiebe & Christensen, 1997"]
    data = {"by": names, "estimate": [-1.25, 0.5], "se": 0.5}
    meta = {"kind": "meta", "prior": {"mu": "flat", "tau": "point(0)"}, "data": data}
    files = render_files(runner.run({"analyses": {"a": meta}}), PRINTED)
    assert "figures/a.forest.wide.pdf" in files
    text = run("pdftotext", "-layout", "report.pdf", "-", cwd=saved(files, tmp_path))
    assert re.search(rf"{names[0]} .* 50\.0%", text)
