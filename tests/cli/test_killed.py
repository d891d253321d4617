"""A run that is killed leaves whole files and no process, and the next run works."""

import shutil
import signal
import sys
import time
from contextlib import suppress

import psutil
import pytest

from runner.execution.formats import FORMATS

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

SIGNALS = ["SIGKILL", "SIGTERM", "SIGINT"]
# Minutes of sampling, in enough parts to be shared with a worker.
LONG = """\
analyses:
  coin:
    kind: proportion
    method: rejection
    data: {successes: 40, trials: 90}
    vary: {draws: %s}
"""
# The command, which sends itself a signal just before it moves one named file into place.
SIGNALLED = """\
import os, sys
from runner.cli import main
number, name = int(sys.argv.pop(1)), sys.argv.pop(1)
def hook(event, arguments):
    if event == "os.rename" and os.fspath(arguments[1]).endswith(name):
        os.kill(os.getpid(), number)
sys.addaudithook(hook)
main()
"""


def status_after(number):
    return 130 if number == signal.SIGINT else -number


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("name", SIGNALS)
def test_while_sampling(project, name):
    run, number = ("run", "coin.yaml", "--jobs", "2", "--format", "json"), signal.Signals[name]
    project.add_coin()
    project.run(*run)
    old = project.files()
    project.write("coin.yaml", LONG % list(range(5_000_000, 5_000_020)))
    with project.start(*run) as process:
        try:
            started = psutil.Process(process.pid)
            wait_until(lambda: any(each.cpu_times().user > 0.6 for each in started.children()))
            workers = started.children(recursive=True)
            process.send_signal(number)
            errors = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert (errors.strip(), process.returncode) == ("", status_after(number))
    wait_until(lambda: not any(map(is_running, workers)))
    assert project.files() == old
    project.add_coin()
    project.run(*run)
    assert project.files() == old


def test_while_writing_each_format(project):
    run = ("run", "coin.yaml", "--format", ",".join(FORMATS), "--jobs", "1")
    project.add_coin()
    project.run(*run)
    old = project.files()
    shutil.copytree(project / "reports", project / "old")
    project.edit("coin.yaml", "successes: 4", "successes: 5")
    project.run(*run)
    new = project.files()
    changed = [name for name in new if new[name] != old.get(name)]
    for at, ending in enumerate([*FORMATS, "svg"]):
        number = signal.Signals[SIGNALS[at % len(SIGNALS)]]
        file = next(name for name in changed if name.endswith(f".{ending}"))
        shutil.rmtree(project / "reports")
        shutil.copytree(project / "old", project / "reports")
        driver = ("-c", SIGNALLED, str(number.value), file)
        project.run(*driver, *run, program=sys.executable, status=status_after(number))
        left = project.files()
        assert left.get(file) == old.get(file)
        for name in old:
            assert "/.posterity" in name or left[name] in (old[name], new.get(name))
        project.run(*run)
        assert project.files() == new
