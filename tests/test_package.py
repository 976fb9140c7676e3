import os
import re
import subprocess
import sys
from pathlib import Path

import jedi
import pytest

import xbearing as xb
from xbearing.errors import import_extra

METHODS = {name for name in dir(xb.BearingAccessor) if not name.startswith("_")}


def run(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_importing_loads_no_slow_library():
    slow = {"numba", "scipy", "dask", "sklearn", "matplotlib", "zarr", "h5py", "tqdm"}
    code = "import sys, xarray; old = set(sys.modules); import xbearing"
    assert run(f"{code}; print((set(sys.modules) - old) & {slow})") == "set()"


def test_every_public_name_can_be_imported():
    code = "from xbearing import *; import xbearing as xb; print(set(xb.__all__) - set(dir()))"
    assert run(code) == "set()"
    with pytest.raises(AttributeError, match="Diagnozer"):
        _ = xb.Diagnozer


@pytest.mark.parametrize("name", sorted(METHODS - {"plot"}))
def test_each_method_is_also_a_function(name):
    assert name in xb.__all__
    assert getattr(xb, name) is getattr(xb.BearingAccessor, name).__wrapped__


def test_each_kind_of_plot_is_also_a_function():
    kinds = {k: v.__wrapped__ for k, v in vars(xb.plot.PlotAccessor).items() if k[0] != "_"}
    assert kinds == {k: getattr(xb.plot, k) for k in xb.plot.__all__ if k != "PlotAccessor"}


def test_no_submodule_can_shadow_a_public_name():
    modules = {path.stem for path in Path(xb.__file__).parent.iterdir()}
    assert modules & {*xb.__all__} == {"plot", "tutorial"}


def test_the_api_page_lists_every_public_name():
    page = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")
    assert {*re.findall(r":: xbearing\.(\w+)", page)} == {*xb.__all__} - {"__version__"}


def test_editors_complete_the_accessor(healthy, tmp_path, monkeypatch):
    monkeypatch.setattr(jedi.settings, "cache_directory", str(tmp_path))
    notebook = jedi.Interpreter("healthy.bearing.", [{"healthy": healthy}])
    assert {choice.name for choice in notebook.complete()} >= METHODS
    for accessor in ("xb.BearingAccessor(data)", "xb.open_archive('*.wav', 4096).bearing"):
        code = f"import xbearing as xb\n{accessor}."
        source = jedi.Script(code, environment=jedi.InterpreterEnvironment())
        assert {choice.name for choice in source.complete()} >= METHODS


def test_kernels_run_where_no_cache_can_be_written():
    code = """
import numpy as np
from xbearing.kernels import rows
print(type(rows.moments._cache).__name__, rows.moments(np.array([[1.0, 5.0]]))[1])
"""
    # This locator serves only notebooks, so Numba finds no directory for a file's kernels.
    assert run(code, NUMBA_CACHE_LOCATOR_CLASSES="IPythonCacheLocator") == "NullCache [2.]"


def test_a_missing_extra_is_named():
    with pytest.raises(xb.MissingExtraError, match=r"xbearing\[plot\]"):
        import_extra("not_an_installed_module", "plot")


def test_the_simulated_machine_is_seeded_and_marked():
    first, same, other = (xb.tutorial.healthy_machine(2, seed=seed) for seed in (0, 0, 1))
    assert first.identical(same)
    assert not first.equals(other)
    assert first.attrs["source"] == "simulated"
