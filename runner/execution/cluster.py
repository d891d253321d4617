"""Work on a Dask cluster, whose scheduler hands a lost worker's tasks to the others."""

import logging
import pickle
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from functools import cache
from typing import Any

lazy from distributed import KilledWorker
lazy from threadpoolctl import ThreadpoolController

from runner.core.errors import refusal
from runner.core.progress import report_progress
from runner.execution.executor import Executor, Work
from runner.execution.installation import installation

# This is long enough for a lost worker to restart, and short enough to report a wrong address.
TIMEOUT_SECONDS = 20
# A Dask worker may have several threads, and matplotlib's settings belong to the whole process.
_one_at_a_time = threading.Lock()


class Cluster(Executor):
    """Hands work to the Dask scheduler at an address."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise refusal(
                "`--cluster` needs Dask, which is not installed.",
                "Install Posterity with its `cluster` extra, here and on the workers.",
            ) from None
        # What goes wrong is said once, below, and not also in Dask's tracebacks.
        logging.disable()
        dask: Any = distributed
        self._address = address
        try:
            self._client = dask.Client(address, timeout=TIMEOUT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise refusal(
                f"No Dask scheduler answers at `{address}`: {error}.",
                "Give the address that `dask scheduler` printed, such as `tcp://HOST:8786`.",
            ) from None

    def map[A, B](self, work: Work[A, B]) -> Iterator[B]:
        """Submit every item to the cluster, and give the results in the order of the items."""
        if not work.items:
            return
        try:
            if self._client.status != "running":
                raise ConnectionError("its scheduler is gone.")
            # As bytes, the function crosses the network once, and the scheduler never opens it.
            function = self._client.submit(bytes, pickle.dumps(work.function))
            items = [pickle.dumps(item) for item in work.items]
            futures = self._client.map(
                _perform, items, function=function, expected=installation(), pure=False
            )
            for done, future in enumerate(futures):
                report_progress(work.activity, done / len(futures))
                yield self._result(future)
        except (OSError, CancelledError, KilledWorker) as error:
            raise refusal(
                f"The cluster at `{self._address}` could not finish: {error}",
                "Check that its scheduler runs, and that it has workers with enough memory.",
            ) from None

    def close(self) -> None:
        """Disconnect from the scheduler."""
        self._client.close()

    def _result(self, future: Any) -> Any:
        while True:
            try:
                return future.result(timeout=TIMEOUT_SECONDS)
            except TimeoutError:
                if not self._client.nthreads():
                    raise TimeoutError("it has no workers.") from None
            except ModuleNotFoundError as error:
                raise refusal(
                    f"A worker of the cluster lacks a package: {error}.",
                    "Install this release of Posterity on every worker.",
                ) from None


def _perform(item: bytes, function: bytes, expected: Mapping[str, str]) -> Any:
    if other := [name for name, own in installation().items() if own != expected.get(name)]:
        raise refusal(
            f"A worker of the cluster has another version of {', '.join(other)}.",
            "Install the same versions here and on every worker, and restart the workers.",
        )
    with _one_at_a_time, _thread_pools().limit(limits=1):
        return pickle.loads(function)(pickle.loads(item))


@cache
def _thread_pools() -> Any:
    """BLAS rounds differently with more threads than the one that the command gives it."""
    # Only loaded libraries are found, and SciPy has a BLAS of its own.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()
