"""The `posterity` command. Unlike the library it owns its process, and sets it up to be quick."""

import atexit
import gc
import os
from typing import NoReturn

lazy from runner.cli.commands import exit_status

# Just under the most to which glibc will raise its threshold for mapping memory.
_REUSED_BYTES = 30 << 20
_THREAD_SETTINGS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def main() -> NoReturn:
    """Run the command that the process was started with, and exit with its status."""
    # Imports make many objects and no garbage. Work that lasts turns the collector on again.
    gc.disable()
    # Once it has freed a block this large, glibc reuses the memory of smaller arrays. Otherwise it
    # asks the system for fresh pages each time, which costs a tenth of a long scan.
    bytes(_REUSED_BYTES)
    # Idle BLAS threads spin, and the cores are better spent on whole analyses and figures.
    if not any(name in os.environ for name in _THREAD_SETTINGS):
        os.environ.update(dict.fromkeys(_THREAD_SETTINGS, "1"))

    status = exit_status()
    # All is written. Taking the modules apart one by one would add a tenth to a small run.
    atexit._run_exitfuncs()
    os._exit(status)
