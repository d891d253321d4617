import os
import pickle
import subprocess
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

import runner
from runner.core import digests
from runner.core.errors import SpecError
from runner.core.project import Project
from runner.execution import cache, inputs
from runner.execution.cache import Cache, key_of
from runner.execution.executor import Executor, Work
from runner.execution.graph import TaskGraph
from runner.execution.inputs import Inputs
from runner.execution.installation import folder_digest
from runner.execution.pool import Pool
from runner.execution.tasks import TaskRunner, task_keys
from runner.spec import read_study


def meet(folder, caller, dies, item):
    """The caller's first item lasts until another process has taken one."""
    if os.getpid() != caller:
        Path(folder, "joined").touch()
        if dies:
            os._exit(1)
    deadline = time.monotonic() + 60
    while not Path(folder, "joined").exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    return item, os.getpid()


@pytest.mark.parametrize("dies", [False, True])
def test_a_pool_shares_work_in_order_and_redoes_a_dead_workers(tmp_path, dies):
    work = Work("", partial(meet, tmp_path, os.getpid(), dies), range(40), int, head_start=0.01)
    with closing(Pool(2)) as pool:
        items, processes = zip(*pool.map(work), strict=True)
    assert items == tuple(range(40))
    assert (tmp_path / "joined").exists()
    assert len(set(processes)) == (1 if dies else 2)


def test_a_fault_in_a_worker_is_raised_in_the_caller():
    with closing(Pool(2)) as pool:
        pool.start_early(int)
        work = Work("", int, ["1", "x"], int, min_share=9, caller_is_prepared=False)
        with pytest.raises(ValueError, match="'x'"):
            list(pool.map(work))


def test_the_cache_is_bounded_keeps_what_is_used_and_hides_from_git(tmp_path):
    store = Cache(tmp_path, max_bytes=200_000)
    (tmp_path / "mine").write_text("mine")
    for index in range(200):
        store.put(key_of(index), {"a": bytes(5000), "b": b"\n"})
        assert store.get(key_of(0)) == {"a": bytes(5000), "b": b"\n"}
    assert sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()) < 200_000
    assert store.get(key_of(1)) is None
    git = "git init -q && git status --porcelain"
    assert subprocess.check_output(git, shell=True, cwd=tmp_path) == b"?? mine\n"


def test_a_cache_that_cannot_be_written_is_an_empty_one(tmp_path):
    (tmp_path / "file").touch()
    store = Cache(tmp_path / "file")
    store.put_json(key_of(1), [1])
    assert store.get_json(key_of(1)) is None


def test_keys_cover_the_code_and_the_libraries(tmp_path, monkeypatch):
    import numpy

    found, before = cache.installation(), key_of(1)
    assert found["numpy"] == numpy.__version__
    assert folder_digest(Path(runner.__file__).parent, skip="templates") in found["posterity"]
    empty = folder_digest(tmp_path)
    (tmp_path / "module.py").touch()
    assert folder_digest(tmp_path) != empty
    monkeypatch.setattr(cache, "installation", lambda: found | {"posterity": "edited"})
    assert key_of(1) != before


def test_a_key_changes_with_all_that_a_result_depends_on(tmp_path):
    def keys(text):
        (tmp_path / "study.yaml").write_text(text)
        return task_keys(read_study(tmp_path / "study.yaml"), Inputs(Project.around(tmp_path), ()))

    spec = """
    seed: 0
    level: 0.95
    analyses:
      a: {kind: proportion, data: {by: [007], successes: [1], trials: [2]}}
      b: {kind: proportion, vary: {prior: [jeffreys, posterior(a)]}}
      c: {kind: proportion}
    """
    before = keys(spec)

    def moved(old, new):
        return {task for task, key in keys(spec.replace(old, new)).items() if key != before[task]}

    assert moved("seed: 0", "seed: 1") == moved("0.95", "0.9") == set(before)
    assert moved("007", "7") == {("a", None), ("b", None), ("b", 1)}
    assert moved("c: {", "c: {title: C, why: None, ") == set()


def test_a_large_file_is_hashed_again_only_once_it_is_touched(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "_LARGE_BYTES", 0)
    monkeypatch.setattr(digests, "_TICK_NANOSECONDS", -(10**9))
    path = tmp_path / "big.csv"

    def digest():
        return Inputs(Project.around(tmp_path), ["big.csv"], Cache(tmp_path)).digests(["big.csv"])

    path.write_text("one")
    first, times = digest(), path.stat()
    with monkeypatch.context() as patch:
        patch.setattr(inputs, "Digest", None)
        assert digest() == first
    while path.stat().st_ctime_ns == times.st_ctime_ns:
        path.write_text("two")
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert digest() != first


@pytest.fixture
def study(tmp_path):
    (tmp_path / "a.csv").write_text("y\n1\n0\n")
    spec = "analyses: {a: {kind: proportion, data: {file: a.csv, outcome: y}}}"
    (tmp_path / "study.yaml").write_text(spec)
    return read_study(tmp_path / "study.yaml")


def test_data_that_change_during_a_run_are_refused_and_not_cached(study, tmp_path):
    seen = Inputs.of(study)
    seen.digests(seen.entries)
    (tmp_path / "a.csv").write_text("y\n1\n1\n1\n")
    with pytest.raises(SpecError, match="changed while"):
        TaskGraph(study, seen, Cache(tmp_path / "cache")).compute(Executor())
    assert not (tmp_path / "cache").exists()


def test_a_worker_with_other_data_refuses(study, tmp_path):
    sent = pickle.dumps(TaskRunner(study, Inputs.of(study)))
    (tmp_path / "a.csv").write_text("y\n1\n1\n")
    assert "copy of `a.csv` is missing or differs" in str(pickle.loads(sent)(("a", None)))
