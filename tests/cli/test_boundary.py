"""A spec reads only inside its project, and outputs stay inside their folder."""

import json
import os
import pickle
import re
import shlex
import sys
from pathlib import Path

import pytest

import runner
from runner.core.project import Project, matching_paths, name_from
from runner.execution.inputs import Inputs
from runner.execution.tasks import TaskRunner
from runner.spec import read_study

ROWS = "y\n1\n0\n1\n"
JSON_ONLY = ("--format", "json")


@pytest.fixture
def project(in_process):
    return in_process


def spec_reading(file, **settings):
    data = {"file": file, "outcome": "y"}
    return {"analyses": {"a": {"kind": "proportion", "data": data} | settings}}


def write_spec(project, file, **settings):
    project.write("specs/s.yaml", json.dumps(spec_reading(file, **settings)))
    return project / "specs/s.yaml"


def trials(results):
    return results["analyses"]["a"]["data"]["totals"]["trials"]


@pytest.fixture
def outside(project):
    """Make the project a work tree, beside a folder whose name starts in the same way."""
    project.write(".git/rows.csv", ROWS)
    project.write("data/rows.csv", ROWS)
    folder = project.folder.with_name("project-private")
    folder.mkdir()
    (folder / "rows.csv").write_text(ROWS)
    (folder / "secret.csv").write_text("hunter2\n1\n")
    return folder


@pytest.mark.parametrize(
    "entry",
    [
        "../../project-private/secret.csv",
        "../../project-private/absent.csv",
        "../../project-private/*.csv",
        "../../*/absent*.csv",
        "{outside}/secret.csv",
        "/**/*.csv",
        "file.csv",
        "f*.csv",
        "folder/secret.csv",
        "folder/../project-private/secret.csv",
        "*/absent*.csv",
        "**/secret.csv",
        "loop/../file.csv",
        "../.git/rows.csv",
        "../.GIT/rows.csv",
        "../.*/rows.csv",
        "git.csv",
    ],
)
def test_no_name_pattern_or_link_leads_outside(project, outside, entry):
    spec = write_spec(project, entry.format(outside=outside))
    (project / "specs/file.csv").symlink_to(outside / "secret.csv")
    (project / "specs/folder").symlink_to(outside)
    (project / "specs/loop").symlink_to("loop")
    (project / "specs/git.csv").symlink_to("../.git/rows.csv")
    for call in (runner.load, runner.run):
        with pytest.raises(runner.SpecError, match=r"outside the project|under `\.git`") as caught:
            call(spec)
        assert "hunter2" not in str(caught.value)
        assert caught.value.problems[0].position.line == 1


def test_every_place_for_a_file_is_checked(project, outside):
    far = {"file": str(outside / "rows.csv"), "outcome": "y"}
    for settings in (
        {"data": far | {"file": ["../data/rows.csv", far["file"]]}},
        {"data": {"groups": {"A": far, "file": far}}},
        {"vary": {"data": [far]}},
    ):
        with pytest.raises(runner.SpecError, match="outside the project"):
            runner.load(write_spec(project, "../data/rows.csv", **settings))


def test_the_file_that_is_checked_is_the_one_that_is_read(project, outside):
    project.write("a/b/c/keep", "")
    project.write("a/project-private/rows.csv", ROWS + "1\n")
    spec = write_spec(project, "deep/../../project-private/rows.csv")
    (project / "specs/deep").symlink_to("../a/b/c")
    assert trials(runner.run(spec)) == 4


def test_the_whole_work_tree_may_be_read_but_not_the_current_folder(project, outside, monkeypatch):
    monkeypatch.chdir(outside)
    assert trials(runner.run(write_spec(project, "../data/rows.csv"))) == 3
    with pytest.raises(runner.SpecError, match="outside the project"):
        runner.run(write_spec(project, str(outside / "rows.csv")))


def test_without_git_a_spec_reads_its_own_folder_and_the_current_one(project, monkeypatch):
    project.write("data/rows.csv", ROWS)
    spec = write_spec(project, "../data/rows.csv")
    monkeypatch.chdir(project.folder)
    assert trials(runner.run(spec)) == 3
    monkeypatch.chdir(project / "specs")
    for each in (spec, spec_reading("../data/rows.csv")):
        with pytest.raises(runner.SpecError, match="outside the project"):
            runner.run(each)


def test_allow_opens_a_folder_to_each_function_but_never_git(project, outside):
    spec = write_spec(project, str(outside / "rows.csv"))
    assert trials(runner.run(spec, allow=outside)) == 3
    assert trials(runner.run(runner.load(spec, allow=[str(outside)]))) == 3
    assert runner.render(spec, project / "out", formats="json", allow=outside).is_dir()
    with pytest.raises(runner.SpecError, match="not a folder"):
        runner.run(spec, allow="")
    with pytest.raises(runner.SpecError, match=r"under `\.git`"):
        runner.run(write_spec(project, "../.git/rows.csv"), allow=project / ".git")


def test_the_mend_works_on_each_command_and_the_cache_does_not_remember_it(project, outside):
    write_spec(project, "../../project-private/rows.csv")
    for command in (("run", *JSON_ONLY), ("check",), ("validate",)):
        said = project.run(*command, "specs", status=2).stderr
        project.run(*command, "specs", *shlex.split(re.search("`(--allow .*?)`", said)[1]))
    assert "outside the project" in project.run("run", "specs", *JSON_ONLY, status=2).stderr


def test_a_file_outside_is_not_hashed_and_its_mending_is_noticed(project, outside):
    link = project / "rows.csv"
    link.symlink_to(outside / "rows.csv")
    inputs = Inputs(Project.around(project.folder), ["rows.csv"])
    assert inputs.digests(inputs.entries) == {}
    assert inputs.untouched()
    link.unlink()
    link.symlink_to("data/rows.csv")
    assert not inputs.untouched()


def test_a_worker_applies_the_callers_rule_to_its_own_disk(project, outside, monkeypatch):
    spec = write_spec(project, "../data/rows.csv")
    studies = read_study(spec), read_study(spec, outside)
    strict, lenient = (pickle.dumps(TaskRunner(each, Inputs.of(each))) for each in studies)
    (project / "data/rows.csv").unlink()
    (project / "data/rows.csv").symlink_to(outside / "rows.csv")
    monkeypatch.chdir(outside)
    assert "outside the project" in str(pickle.loads(strict)(("a", None)))
    assert not isinstance(pickle.loads(lenient)(("a", None)), runner.SpecError)


def test_a_spec_or_its_folder_may_not_be_a_link_out(project, outside):
    (outside / "s.yaml").write_text("analyses: hunter2\n")
    (project / "s.yaml").symlink_to(outside / "s.yaml")
    (project / "specs").symlink_to(outside)
    said = project.run("run", "s.yaml", "specs/s.yaml", "-o", "a", status=2).stderr
    said += "".join(project.run("validate", each, status=2).stderr for each in ("s.yaml", "specs"))
    assert said.count("outside the project") == 2
    assert "hunter2" not in said


@pytest.mark.parametrize("link", ["reports", "reports/coin", "reports/coin/figures"])
@pytest.mark.parametrize("target", ["../project-private", ".git"])
def test_outputs_are_not_written_through_a_link(project, outside, link, target):
    project.add_coin()
    (project / link).parent.mkdir(parents=True, exist_ok=True)
    (project / link).symlink_to(project / target)
    before = project.files(target)
    with pytest.raises(runner.SpecError, match=r"link|in the way"):
        runner.render(project / "coin.yaml", project / "reports", formats="md")
    assert project.files(target) == before


def test_the_commands_neither_write_nor_compare_through_a_link(project, outside):
    project.add_coin()
    (project / "reports").mkdir()
    (project / "reports/coin").symlink_to(outside)
    (project / "junit.xml").symlink_to(outside / "secret.csv")
    before = project.files("../project-private")
    said = project.run("run", "coin.yaml", *JSON_ONLY, "--junit", "junit.xml", status=2).stderr
    assert said.count("outside the output folder") == 2
    assert "outside the output folder" in project.run("check", "coin.yaml", status=2).stderr

    (project / "reports/coin").unlink()
    project.run("run", "coin.yaml", *JSON_ONLY)
    (project / "reports/coin/results.json").unlink()
    (project / "reports/coin/results.json").symlink_to(outside / "secret.csv")
    project.run("check", "coin.yaml", status=2)
    assert "hunter2" not in project.run("diff", *["reports/coin/results.json"] * 2, status=2).stderr
    project.run("run", "coin.yaml", *JSON_ONLY)
    assert project.files("../project-private") == before


@pytest.mark.parametrize("pattern", ["*.csv", "**/*.csv", "**", "*/x[1].csv", ".*", "a/**/y*"])
def test_patterns_match_as_the_standard_library_does(project, pattern):
    import glob

    for name in ("x.csv", ".x.csv", "a/x[1].csv", "a/x1.csv", "a/b/y.csv", ".h/y.csv", "a/y.txt"):
        project.write(name, "")
    escaped = "*".join(map(glob.escape, pattern.split("*")))
    names = glob.glob(escaped, root_dir=project.folder, recursive=True)
    assert sorted(matching_paths(project.folder, pattern)) == sorted(project / n for n in names)


def test_a_loop_of_links_ends(project):
    project.write("x.csv", "")
    for name in "ab":
        (project / name).symlink_to(".")
    assert matching_paths(project.folder, "**/*.csv") == [project / "x.csv"]


def test_a_file_on_another_drive_keeps_its_whole_path(monkeypatch):
    def across_drives(*_):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    monkeypatch.setattr(os.path, "relpath", across_drives)
    assert name_from(Path("C:/study"), Path("D:/data/rows.csv")) == "D:/data/rows.csv"


@pytest.mark.parametrize("ids", [("Dose", "dose"), ("con",), ("LPT1",), ("Été", "éTÉ")])
def test_an_id_that_cannot_name_files_everywhere_is_refused(ids):
    with pytest.raises(runner.SpecError, match="Windows") as caught:
        runner.load({"analyses": {id: {"kind": "proportion"} for id in ids}})
    mended = (*ids[:-1], re.search("`(.*)`", caught.value.problems[0].mend)[1], "control")
    runner.load({"analyses": {id: {"kind": "proportion"} for id in mended}})


@pytest.mark.skipif(sys.platform == "win32", reason="can't make such files")
def test_a_spec_name_that_windows_reserves_is_refused(project):
    for name in ("con", "Aux.v2", "trial.", "console"):
        project.add_coin(f"specs/{name}.yaml")
    assert project.run("run", "specs", *JSON_ONLY, status=2).stderr.count("Windows") == 3
    assert (project / "reports/console/results.json").exists()
