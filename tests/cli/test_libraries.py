"""The command's short way to scipy's special functions gives what the usual import does."""

import subprocess
import sys
from textwrap import dedent


def run_after_loading(code):
    start = "import sys, runner.cli.libraries as own; own.load_special_functions()\n"
    subprocess.run([sys.executable, "-W", "error", "-c", start + dedent(code)], check=True)


def test_the_compiled_functions_are_scipys_own_and_come_without_the_rest():
    run_after_loading("""
        from scipy import special
        early = {name: x for name, x in vars(special).items() if not name.startswith("_")}
        assert {"betainc", "ndtri", "gammaln"} <= early.keys()
        assert not {"scipy.special", "scipy.linalg", "numpy.testing"} & sys.modules.keys()
        assert (sys.get_lazy_imports(), sys.get_lazy_imports_filter()) == ("normal", None)

        assert special.softmax([0, 0]).tolist() == [0.5, 0.5]
        whole = sys.modules["scipy.special"]
        assert all(x is getattr(whole, name) for name, x in early.items())
    """)


def test_the_rest_of_scipy_still_imports():
    run_after_loading("""
        from scipy import linalg, ndimage, sparse, stats
        assert linalg.inv([[2.0]]) == 0.5 and stats.beta(2, 3).mean() == 0.4
        assert sparse.eye_array(3).sum() == 3 and ndimage.label([1, 0, 1])[1] == 2
    """)
