import json
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
import yaml

from runner.cli.starting import write_starter
from runner.spec import kind_names

distributed = pytest.importorskip("distributed")

STUDY = """\
analyses:
  support:
    kind: proportion
    data: {file: survey.csv, outcome: agrees}
  sampled:
    kind: proportion
    prior: posterior(support)
    method: rejection
    data: {successes: 14, trials: 20}
    vary:
      draws: %s
"""
# What the starters lack: Hamiltonian sampling, and enough rows for BLAS to use its threads.
SAMPLED = """\
indexed:
  kind: model
  parameters: {"level[g]": "normal(0, 1)"}
  likelihood: y ~ normal(level[g], 1)
  data: {g: [a, a, b, b], y: [1, 2, -1, 0]}
long:
  kind: regression
  formula: y ~ a + b + c
  data: {file: rows.csv}
"""
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@contextmanager
def cluster(project, names):
    """A Dask client, and its workers' processes by name. Each has two threads for BLAS."""
    with ExitStack() as stack:

        def dask(*arguments):
            process = project.start(
                *(*arguments, "--scheduler-file", "scheduler.json", *LOOPBACK),
                program=str(Path(project.command).with_name("dask")),
                env={"OPENBLAS_NUM_THREADS": "2"},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        dask("scheduler", "--port", "0")
        workers = {
            name: dask("worker", "--no-nanny", "--nthreads=1", "--name", name) for name in names
        }
        file = project / "scheduler.json"
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        client = stack.enter_context(distributed.Client(address, set_as_default=False))
        client.wait_for_workers(len(names), timeout=120)
        yield client, workers


def test_a_pool_and_a_cluster_that_loses_a_worker_give_the_serial_bytes(project):
    project.add_survey()
    project.write("study.yaml", STUDY % list(range(20_000, 20_014)))
    run = ("run", "study.yaml", "--no-cache", "-o")
    project.run(*run, "serial", "--jobs", "1")
    project.run(*run, "pool", "--jobs", "2")
    assert project.files("pool") == project.files("serial")
    with cluster(project, "ab") as (client, workers):
        known = client.scheduler_info()["workers"]
        doomed = next(at for at, about in known.items() if about["name"] == "a")
        process = project.start(*run, "cluster", "--cluster", client.scheduler.address)
        wait_until(lambda: any("perform" in str(key) for key in client.processing()[doomed]))
        workers["a"].kill()
        assert process.poll() is None
        assert (process.communicate(timeout=300)[1], process.returncode) == ("", 0)
        assert len(client.nthreads()) == 1
    assert project.files("cluster") == project.files("serial")


def test_every_kind_gives_the_serial_bytes_on_a_cluster(project):
    analyses = yaml.safe_load(SAMPLED)
    for kind in kind_names():
        write_starter(kind, project / "starters")
        starter = yaml.safe_load((project / f"starters/{kind}.yaml").read_text("utf-8"))
        analyses |= {f"{kind}_{id}": each for id, each in starter["analyses"].items()}
    project.write("study.yaml", json.dumps({"analyses": analyses}))
    rows = np.random.default_rng(0).normal(size=(12_000, 4)).round(3).tolist()
    project.write("rows.csv", "".join(",".join(map(str, row)) + "\n" for row in ["yabc", *rows]))
    run = ("run", "study.yaml", "--no-cache", "--format", "md,json,csv", "-o")
    project.run(*run, "serial", "--jobs", "1", env={"OPENBLAS_NUM_THREADS": "1"})
    with cluster(project, "a") as (client, _):
        project.run(*run, "cluster", "--cluster", client.scheduler.address)
    serial, shared = project.files("serial"), project.files("cluster")
    assert [name for name in serial | shared if serial.get(name) != shared.get(name)] == []
