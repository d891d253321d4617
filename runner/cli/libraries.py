"""Load the numerical libraries for the command, without the parts that a run seldom uses.

The command owns its process, so it may do this. The Python API leaves the libraries as they are.
"""

import sys
from contextlib import suppress
from importlib import import_module, util
from types import ModuleType

# scipy imports these for its own tests. They take 15 ms.
_SELDOM_USED = ("concurrent.futures", "shutil", "subprocess")


def load_special_functions() -> None:
    """Make `from scipy import special` give the compiled functions now, and the rest on demand.

    Those functions are a tenth of the 0.1 s that importing `scipy.special` takes. Its `__init__.py`
    spends the rest on scipy.linalg, on numpy's subpackages and on docstrings. Should scipy be laid
    out otherwise one day, it is simply imported in the usual way.
    """
    if "scipy" in sys.modules:
        return
    scipy = _import_scipy()
    # The compiled module links to LAPACK, so it needs both packages to seem present.
    packages = [spec for name in ("linalg", "special") if (spec := util.find_spec(f"scipy.{name}"))]
    sys.modules.update({spec.name: util.module_from_spec(spec) for spec in packages})
    with suppress(ImportError, AttributeError):
        compiled, special = import_module("scipy.special._ufuncs"), ModuleType("scipy.special")
        vars(special).update({name: getattr(compiled, name) for name in compiled.__all__})
        vars(special)["__getattr__"] = lambda name: getattr(import_module("scipy.special"), name)
        vars(scipy)["special"] = special
    for spec in packages:
        del sys.modules[spec.name]


def _import_scipy() -> ModuleType:
    """Import scipy, with its imports of `_SELDOM_USED` made lazy."""
    mode, chosen = sys.get_lazy_imports(), sys.get_lazy_imports_filter()
    sys.set_lazy_imports_filter(lambda _importer, name, _names: name in _SELDOM_USED)
    sys.set_lazy_imports("all")
    try:
        return import_module("scipy")
    finally:
        sys.set_lazy_imports(mode)
        sys.set_lazy_imports_filter(chosen)
