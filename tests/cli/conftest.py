"""Runs the command in a folder of its own."""

import io
import os
import subprocess
import sysconfig
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from textwrap import dedent
from unittest.mock import patch

import pytest

from runner.cli.commands import exit_status

SURVEY = """\
title: A survey
text: Invented answers.
analyses:
  support:
    kind: proportion
    title: Support
    data: {file: survey.csv, outcome: agrees}
    ask:
      majority: P(p > 0.5)
    expect:
      - P(p > 0.5) > 0.9
    text: A majority agrees with probability {{ majority }}.
  follow_up:
    kind: proportion
    prior: posterior(support)
    data: {successes: 3, trials: 5}
  towns:
    kind: proportion
    data: {by: [east, west], successes: [4, 9], trials: [20, 20]}
"""
COIN = """\
title: A coin
analyses:
  coin:
    kind: proportion
    data: {successes: 4, trials: 10}
    expect:
      - P(p < 0.9) > 0.5
"""


class Project:
    command = str(Path(sysconfig.get_path("scripts"), "posterity"))

    def __init__(self, folder):
        self.folder, self.cache = folder / "project", folder / "cache"
        self.folder.mkdir()
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("GITHUB_", "CI_"))}
        self.env = inherited | {"POSTERITY_CACHE": str(self.cache)}

    def __truediv__(self, name):
        return self.folder / name

    def write(self, name, text):
        path = self / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(dedent(text).encode())

    def edit(self, name, old, new):
        text = (self / name).read_text("utf-8")
        assert old in text
        self.write(name, text.replace(old, new))

    def add_survey(self, agree=34):
        self.write("survey.yaml", SURVEY)
        self.write("survey.csv", "agrees\n" + "yes\n" * agree + "no\n" * (50 - agree))

    def add_coin(self, name="coin.yaml"):
        self.write(name, COIN)

    def start(self, *arguments, env=None, program=None, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        return subprocess.Popen(
            [program or self.command, *arguments],
            cwd=self.folder,
            env=self.env | (env or {}),
            **(pipes | options),
        )

    def run(self, *arguments, status=0, **options):
        process = self.start(*arguments, **options)
        out, err = process.communicate(timeout=300)
        assert process.returncode == status, (out, err)
        assert status == 3 or "Traceback" not in (err or "")
        return subprocess.CompletedProcess(arguments, status, out, err)

    def imports(self, *arguments):
        """The top-level packages that a command imports."""
        lines = self.run(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.splitlines()
        return {line.split("|")[-1].strip().split(".")[0] for line in lines}

    def files(self, name="reports"):
        top = self / name
        paths = (path for path in top.rglob("*") if path.is_file())
        return {path.relative_to(top).as_posix(): path.read_bytes() for path in paths}


class InProcessProject(Project):
    """Saves the command's start-up, in tests that are about what it says and writes."""

    def run(self, *arguments, status=0, env=None, **options):
        if options:
            return super().run(*arguments, status=status, env=env, **options)
        out, err = io.StringIO(), io.StringIO()
        with (
            chdir(self.folder),
            patch.dict(os.environ, self.env | (env or {}), clear=True),
            patch("sys.argv", ["posterity", *map(str, arguments)]),
            # Unless `--jobs` asks for workers, they would only add their own start-up.
            patch("runner.cli.batch.usable_cores", lambda: 1),
            redirect_stdout(out),
            redirect_stderr(err),
        ):
            found = exit_status()
        assert found == status, (out.getvalue(), err.getvalue())
        return subprocess.CompletedProcess(arguments, status, out.getvalue(), err.getvalue())


@pytest.fixture
def in_process(tmp_path):
    return InProcessProject(tmp_path)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
