"""Settings that keep the tests quick, made before NumPy is imported."""

import gc
import os

# As in the command: idle BLAS threads spin, and take the cores of the tests that run beside.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(name, "1")
# Compiled bytecode halves the start-up of each command that a test runs.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def pytest_collection_finish():
    # The collector need not look through every module and test again and again.
    gc.freeze()
