"""Every example in Chromium. With POSTERITY_REQUIRE_BROWSER set, its absence is a failure."""

import os
import shutil

import pytest

from runner.report import render_files
from tests.studies import EXAMPLES, example

# Labels that leave their plot, overlap another, or are too small to read.
BAD_LABELS = """() => [...document.querySelectorAll("svg")].flatMap(svg => {
  const frame = svg.getBoundingClientRect(), zoom = frame.width / svg.viewBox.baseVal.width;
  const labels = [...svg.querySelectorAll("text")].map(text => {
    const box = text.getBoundingClientRect();
    const size = zoom * parseFloat(getComputedStyle(text).fontSize);
    const middle = (box.top + box.bottom) / 2;
    return {text: text.textContent, size, left: box.left, right: box.right,
            top: middle - size / 2, bottom: middle + size / 2};
  });
  return labels.flatMap((a, index) => [
    ...a.size < 9 ? [`small: ${a.text}`] : [],
    ...a.left < frame.left || a.right > frame.right || a.top < frame.top || a.bottom > frame.bottom
      ? [`clipped: ${a.text}`] : [],
    ...labels.slice(index + 1)
      .filter(b => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom)
      .map(b => `overlap: ${a.text} and ${b.text}`),
  ]);
})"""
CUT_TABLES = """() => [...document.querySelectorAll(".table")]
  .filter(each => each.scrollWidth > each.clientWidth + 1)
  .map(each => each.innerText.slice(0, 80))"""
# Those of a plot's background and of its darkest lettering.
FIGURE_COLOURS = """() => ["svg path", "svg text[style*='#1f2933']"]
  .map(each => getComputedStyle(document.querySelector(each)).fill)"""


def absent(what):
    report = pytest.fail if os.environ.get("POSTERITY_REQUIRE_BROWSER") else pytest.skip
    report(f"The browser tests need {what}.")


@pytest.fixture(scope="module")
def browser():
    try:
        import axe_playwright_python  # noqa: F401
        from playwright.sync_api import sync_playwright
    except ImportError:
        absent("the packages playwright and axe-playwright-python")
    path = shutil.which("chromium") or absent("`chromium` on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def inspect(browser, tmp_path):
    from axe_playwright_python.sync_playwright import Axe

    def check(results, on_paper=False, dark=False):
        file = tmp_path / "report.html"
        file.write_bytes(render_files(results, ["html"])["report.html"])
        page, requests = browser.new_page(offline=True), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        # In the widest font that a reader may have, as well as in the usual one.
        for width, font in ((1100, ""), (500, "DejaVu Sans"), (360, "DejaVu Sans"), (360, "")):
            page.set_viewport_size({"width": width, "height": 800})
            page.evaluate("font => document.body.style.setProperty('--sans', font)", font)
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate(BAD_LABELS) == []
            assert width > 500 or page.evaluate(CUT_TABLES) == []
        found = Axe().run(page).response["violations"]
        if dark:
            page.emulate_media(color_scheme="dark")
            assert page.evaluate(FIGURE_COLOURS) == ["rgb(21, 25, 30)", "rgb(228, 231, 235)"]
            found += Axe().run(page).response["violations"]
        # The width of A4 within its margins.
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 657, "height": 800})
        assert not on_paper or page.evaluate("document.documentElement.scrollWidth") <= 657
        page.close()
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == []
        assert requests == [file.as_uri()]

    return check


@pytest.mark.parametrize("spec", EXAMPLES, ids=lambda path: path.stem)
def test_an_example(inspect, spec):
    inspect(example(spec), on_paper=True)


def test_names_of_40_characters(inspect, long_names):
    inspect(long_names)


def test_awkward_labels(inspect, awkward_results):
    inspect(awkward_results, dark=True)
