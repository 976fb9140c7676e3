"""Every kind of result grows in a store, and goes through Icechunk and back."""

import numpy as np
import pytest
import xarray as xr

import xbearing as xb
from tests.stores import assert_holds, job, recordings
from xbearing.analysis.indicators import indicators


@pytest.fixture(scope="module")
def diagnoser():
    return xb.Diagnoser(seed=0).fit(recordings("wxyz", 6))


def dated(windows):
    """Stamp the files: the first two on whole days, and the third to the nanosecond."""
    stamps = {
        "a.mat": "2024-01-01",
        "b.mat": "2024-01-02",
        "c.mat": "2024-01-03T00:00:00.000000001",
    }
    recorded = np.array([stamps[name] for name in windows.file.values], "M8[ns]")
    return windows.assign_coords(recorded=("window", recorded))


RESULTS = {
    "windows": lambda x, _: x,
    "signals": lambda x, _: job(x, model=xb.HannPulse(gain=[15, 40]), invalid="mask"),
    "training set": lambda x, _: x.bearing.training_set(replicas=2, seed=0),
    "augmented": lambda x, _: x.bearing.augment(seed=0),
    "spectra": lambda x, _: x.bearing.order_spectrum(),
    "band spectra": lambda x, _: x.bearing.band_spectra(),
    "envelope": lambda x, _: x.bearing.envelope(),
    "metrics": lambda x, _: x.bearing.fault_metrics(),
    "indicators": lambda x, _: indicators(x.assign_attrs(units="g")),
    "kurtogram": lambda x, _: x.bearing.kurtogram(),
    "report": lambda x, diagnoser: diagnoser.predict(x),
    "diagnosis": lambda x, diagnoser: diagnoser.diagnose(dated(x)),
    "verdict": lambda x, diagnoser: xb.verdict(diagnoser.predict(x)),
}


def result_of(name, files, diagnoser):
    windows = recordings(files).chunk(window=2)
    return RESULTS[name](windows.assign_coords(file=windows.file.compute()), diagnoser)


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_grows(name, diagnoser, path):
    for files in ("ab", "bc"):
        result = result_of(name, files, diagnoser)
        result.bearing.to_zarr(path, append="window" if "window" in result.dims else "file")
    assert_holds(path, result_of(name, "abc", diagnoser))


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_comes_back_from_icechunk(name, diagnoser, path):
    icechunk = pytest.importorskip("icechunk")
    from icechunk.xarray import to_icechunk

    result = result_of(name, "ab", diagnoser)
    repository = icechunk.Repository.create(icechunk.local_filesystem_storage(str(path)))
    session = repository.writable_session("main")
    if icechunk.__version__.startswith("1."):
        # The last for Python 3.11, whose to_icechunk passes arguments that xarray has dropped.
        result.to_zarr(session.store, consolidated=False)
    else:
        to_icechunk(result, session)
    session.commit(name)
    stored = xr.open_zarr(repository.readonly_session("main").store, consolidated=False)
    expected = result.to_dataset() if isinstance(result, xr.DataArray) else result
    xr.testing.assert_identical(stored.compute(), expected.compute())
    stored.bearing.to_zarr(path.with_name("plain"))
    assert_holds(path.with_name("plain"), expected)
