import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

TOP = Path(__file__).parents[2]
RUN = ("run", "survey.yaml", "--format", "json")


@pytest.fixture
def project(in_process):
    return in_process


def test_check_passes_on_noise_and_names_a_change(project):
    project.add_survey()
    assert "no results" in project.run("check", "survey.yaml", status=1).stdout
    assert not (project / "reports").exists()
    project.run(*RUN)
    shutil.rmtree(project.cache)
    for path in filter(Path.is_file, project.folder.rglob("*")):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    project.edit("reports/survey/results.json", '"numpy": "', '"numpy": "0.')
    committed = project.files()
    assert "matches" in project.run("check", "survey.yaml", "--jobs", "2").stdout

    project.add_survey(agree=27)
    project.edit("survey.yaml", "Invented answers", "Made-up answers")
    said = project.run("check", "survey.yaml", status=1).stdout
    assert re.search(r"  support:\n.*: 68%.* → 54.*\n    gate .* > 0.9: passed → FAILED\n", said)
    assert f"p mean: {35 / 52:.4} → {28 / 52:.4}" in said
    assert 'text: "Invented answers." → "Made-up answers."' in said
    assert "follow_up:" in said
    assert "towns" not in said
    assert "survey.csv changed" in said
    assert project.files() == committed
    assert not project.cache.exists()


def test_diff_tells_what_moved(project):
    project.add_survey()
    project.run(*RUN, "-o", "old")
    project.add_survey(agree=27)
    project.edit("survey.yaml", "  towns:", "  villages:")
    project.edit("survey.yaml", "title: Support", "title: <b>a|b</b>")
    project.run(*RUN, "-o", "new", status=1)
    old, new = "old/survey/results.json", "new/survey/results.json"

    assert "No difference" in project.run("diff", old, old).stdout
    text = project.run("diff", old, new, status=1).stdout
    assert "towns:\n  This analysis was removed." in text
    assert "villages:\n  This analysis was added." in text
    markdown = project.run("diff", old, new, "--format", "md", status=1).stdout
    assert "| gate P(p > 0.5) > 0.9 | passed | FAILED |" in markdown
    assert r'| title | "Support" | "&lt;b>a\|b&lt;/b>" |' in markdown
    assert "survey.csv:1:1" in project.run("diff", old, "survey.csv", status=2).stderr


def test_conclusions_are_the_outcomes_of_gates(project):
    check = ("check", "survey.yaml", "--conclusions", "--junit", "junit.xml")
    project.add_survey()
    project.run(*RUN)
    project.add_survey(agree=35)
    assert "reaches the conclusions" in project.run(*check).stdout
    assert "<failure" not in (project / "junit.xml").read_text("utf-8")
    project.add_survey(agree=27)
    assert "passed → FAILED" in project.run(*check, status=1).stdout
    project.run(*RUN, status=1)
    project.run(*check)
    assert "<failure" not in (project / "junit.xml").read_text("utf-8")
    project.add_survey()
    assert "FAILED → passed" in project.run(*check, status=1).stdout


def test_check_finds_outputs_that_are_out_of_date(project):
    project.add_coin("specs/coin.yaml")
    project.add_coin("elsewhere/other.yaml")
    project.run("run", "specs", "elsewhere")
    project.run("check", "specs")
    (project / "reports/coin/.posterity-files").unlink()
    project.run("check", "specs")
    project.edit("reports/coin/report.md", "4 of 10", "9 of 10")
    (project / "elsewhere/other.yaml").unlink()
    said = project.run("check", "specs", status=1).stdout
    assert "The committed results do not give `report.md`." in said
    assert "other holds results whose spec is gone" in said


def test_diff_takes_folders_and_revisions_and_leads_with_the_difference(project):
    project.add_survey()
    project.add_coin()
    project.run("run", ".", "--format", "json")
    shutil.copytree(project / "reports", project / "old")
    project.run("init", "-q", program="git")
    project.run("add", ".", program="git")
    tree = project.run("write-tree", program="git").stdout.strip()
    assert "No difference" in project.run("diff", tree).stdout

    project.edit("survey.yaml", "successes: [4, 9]", "successes: [4, 12]")
    project.run(*RUN)
    said = project.run("diff", tree, status=1).stdout
    assert said == project.run("diff", "old", "reports", status=1).stdout
    assert re.match(r"survey:\n  towns:\n    .*west minus east: 23 .* → 37 ", said)
    assert len(said.splitlines()) < 10
    assert project.run("diff", tree, "reports/survey/results.json", status=1).stdout[:6] == "towns:"
    shutil.rmtree(project / "reports/coin")
    assert "coin:\n  This study was removed." in project.run("diff", tree, status=1).stdout
    assert "nor a revision" in project.run("diff", "--", "--output=x", status=2).stderr


def test_variants_that_would_fail_and_missed_advice_are_told(project):
    project.add_coin()
    more = "    advise: P(p > 0.5) > 0.9\n    vary: {prior: ['beta(2, 2)', 'beta(500, 1)']}\n"
    project.edit("coin.yaml", "    expect:", f"{more}    expect:")
    said = project.run("run", "coin.yaml", "--format", "json").stdout
    assert re.search(r"passed: .*; 1 of 2 variants would fail\)", said)
    assert "Advice missed" in project.run("check", "coin.yaml", "--junit", "junit.xml").stdout
    suites = ElementTree.parse(project / "junit.xml").getroot()
    assert [suites.get(key) for key in ("tests", "failures", "skipped")] == ["3", "0", "1"]


def test_validate_refuses_what_needs_no_fit(project):
    project.add_coin("a/coin.yaml")
    project.add_coin("b/coin.yaml")
    assert "one folder" in project.run("validate", "a", "b", status=2).stderr
    project.write("d.csv", "t,k\n" + "".join(f"{t},{t % 2}\n" for t in range(10_001)))
    data = "{file: d.csv, outcome: k, over: t}"
    project.write("long.yaml", f"analyses:\n  a: {{kind: proportion, data: {data}}}\n")
    assert "past the limit" in project.run("validate", "long.yaml", status=2).stderr


def test_ci_hears_of_gates_and_problems_and_obeys_no_title(project):
    project.add_coin("studies/a,b.yaml")
    title = json.dumps("::add-mask::x ##[group]y <i>\x1b")
    project.edit("studies/a,b.yaml", "A coin", title)
    project.edit("studies/a,b.yaml", "> 0.5\n", "> 0.5\n" + "      - P(p > 90%) > 0.5\n" * 2)
    project.write("studies/bad.yaml", 'analyses:\n  a: {kind: "x\\n::warning::z ##[error]"}\n')
    github = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_WORKSPACE": str(project.folder.parent),
        "GITHUB_STEP_SUMMARY": str(project / "summary.md"),
    }
    project.write("summary.md", "Earlier.\n")
    options = ("--format", "json", "--junit", "ci/junit.xml")
    done = project.run("run", "studies", *options, env=github, status=2)

    lines = (done.stdout + done.stderr).splitlines()
    commands = [line for line in lines if line.lstrip().startswith("::")]
    assert [re.match(r"::error file=(.*?),line=(\d+),", line).groups() for line in commands] == [
        ("project/studies/a%2Cb.yaml", "8"),
        ("project/studies/a%2Cb.yaml", "9"),
        ("project/studies/bad.yaml", "2"),
    ]
    assert "P(p > 90%25)" in commands[0]
    assert not any("##[" in line for line in lines if line not in commands)

    summary = (project / "summary.md").read_text("utf-8")
    assert summary.startswith("Earlier.\n## ✗ project/studies/bad.yaml did not run")
    assert "4 of 10" in summary
    assert "**✗ failed**: `P(p > 90%) > 0.5`" in summary
    assert "<i>" not in summary
    assert "](" not in summary

    suites = ElementTree.parse(project / "ci/junit.xml").getroot()
    assert [suites.get(key) for key in ("tests", "failures", "errors")] == ["4", "2", "1"]
    cases = suites.findall(".//testcase")
    assert len({case.get("name") for case in cases}) == 4
    assert [[child.tag for child in case] for case in cases[:2]] == [[], ["failure"]]
    assert cases[1][0].text == cases[1][0].get("message")


def test_errors_past_the_ten_that_github_shows_are_counted(project):
    project.write("bad.yaml", "analyses:\n" + "".join(f"  a{i}: {{}}\n" for i in range(13)))
    done = project.run("validate", "bad.yaml", env={"GITHUB_ACTIONS": "true"}, status=2)
    assert done.stdout.count("::error ") == 10
    assert "::warning title=3 more errors::" in done.stdout
    assert done.stderr.count("has no `kind`") == 13


def test_the_action_and_the_hooks_run_the_command(project):
    project.add_coin("specs/a coin.yaml")
    project.run("run", "specs", "--format", "json")
    for hook in yaml.safe_load((TOP / ".pre-commit-hooks.yaml").read_text()):
        program, *arguments = hook["entry"].split()
        assert program == "posterity"
        assert "pre-commit" in hook["stages"]
        assert "commit-msg" not in hook["stages"]
        assert "a coin.yaml" in project.run(*arguments, *hook["args"]).stdout

    action = yaml.safe_load((TOP / "action.yml").read_text())
    step = action["runs"]["steps"][-1]
    inputs = {name: each["default"] for name, each in action["inputs"].items()}
    inputs |= {"specs": "specs/a coin.yaml\n", "junit": "$(touch owned).xml"}
    inputs |= {"allow": "../far data\n\n", "python-path": "/tool/x64/bin/python"}
    env = {key: inputs[re.search(r"\.([\w-]+) }}", each)[1]] for key, each in step["env"].items()}
    installed = project / "posterity/bin/posterity"
    installed.parent.mkdir(parents=True)
    installed.symlink_to(project.command)
    env |= {"RUNNER_TEMP": str(project.folder), "RUNNER_OS": "Linux", "GITHUB_ACTIONS": "true"}
    env |= {"GITHUB_STEP_SUMMARY": str(project / "summary.md")}
    project.write("../far data/coin.csv", "s,n\n5,10\n")
    far = "file: ../../far data/coin.csv, successes: s, trials: n"
    project.edit("specs/a coin.yaml", "successes: 4, trials: 10", far)
    script = "trap 'echo \"libraries: $LD_LIBRARY_PATH\"' EXIT\n" + step["run"]
    done = project.run("-eo", "pipefail", "-c", script, program="bash", env=env, status=1)
    assert "libraries: /tool/x64/lib" in done.stdout
    assert "::error file=specs/a coin.yaml,line=3,col=1,title=coin differs" in done.stdout
    assert "| p mean | 0.4167 | 0.5 |" in (project / "summary.md").read_text("utf-8")
    assert "0.4167 → 0.5" in ElementTree.parse(project / inputs["junit"]).find(".//failure").text
    assert not (project / "owned").exists()
