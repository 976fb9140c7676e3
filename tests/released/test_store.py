"""Every release opens the stores that earlier ones wrote. Never write these stores again.

``format-1.zarr`` holds simulated data, and was made by version 0.1.0 with tiny shards from
``healthy_machine(3, 512, fs=8192, fr=60).chunk(window=2)``, given a ``file`` coordinate, and
``synthesize(("normal", "outer"), seed=1)``.
"""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import xbearing as xb
from tests.stores import assert_holds
from xbearing.store import layout, steps

STORE = Path(__file__).with_name("format-1.zarr")


@pytest.mark.parametrize("consolidated", [True, False])
def test_format_1_opens_whole(consolidated):
    stored = xr.open_zarr(STORE, consolidated=consolidated).load()
    assert stored.attrs == {"xbearing_format": 1, "xbearing_version": "0.1.0"}
    assert dict(stored.signal.sizes) == {"fault": 2, "replica": 1, "window": 3, "time": 512}
    assert stored.fault.values.tolist() == ["normal", "outer"]
    assert stored.file.values.tolist() == ["a.mat", "a.mat", "b.mat"]
    assert stored.start.values.tolist() == [0, 512, 1024]
    assert (stored.fs.item(), stored.fr.attrs["units"], stored.signal.seed) == (8192, "Hz", 1)
    assert json.loads(stored.signal.model)["gain"] == 40
    np.testing.assert_allclose(stored.signal.sel(fault="normal").std("time"), stored.beta[0], 1e-5)

    digest = hashlib.sha256()
    for name in sorted(stored.variables):
        digest.update(json.dumps([name, stored[name].values.tolist()]).encode())
    assert digest.hexdigest() == "6d4a0221a0025872fe4fff6af418538b5f8d079c6e28774237bd18da9ad96807"


def test_format_1_is_analysed_split_and_batched():
    training, validation = xb.split(xr.open_zarr(STORE).bearing.envelope(), seed=0)
    assert sorted(len(next(xb.batches(side, 8))[1]) for side in (training, validation)) == [2, 4]


def test_format_1_is_known_to_the_writer(healthy, tmp_path):
    path = shutil.copytree(STORE, tmp_path / "copy")
    with pytest.raises(xb.InputError, match="seed=1"):
        healthy.bearing.to_zarr(path)
    healthy.bearing.to_zarr(path, overwrite=True)
    assert list(xr.open_zarr(path, consolidated=False)) == ["vibration"]


def day(windows, files):
    healthy = xb.tutorial.healthy_machine(3, 512, fs=8192, fr=60)[windows].chunk(window=2)
    return healthy.assign_coords(file=("window", files)).bearing.synthesize(
        ("normal", "outer"), seed=1
    )


def test_format_1_is_appended_to(tmp_path):
    path = shutil.copytree(STORE, tmp_path / "copy")
    grown = day([0, 1, 2, 0, 1], ["a.mat", "a.mat", "b.mat", "a longer name.mat", "d.mat"])
    grown.bearing.to_zarr(path, append="window")
    stored = xr.open_zarr(path, consolidated=False)
    xr.testing.assert_equal(stored.isel(window=[0, 1, 2]), xr.open_zarr(STORE))
    xr.testing.assert_equal(stored.isel(window=[3, 4]), grown.isel(window=[3, 4]))


def test_whole_paths_and_coarse_dates_of_format_1_are_brought_up_to_date(tmp_path, monkeypatch):
    def spectra(files, dates):
        labels = {"file": ("window", files), "recorded": ("window", np.array(dates, "M8[ns]"))}
        healthy = xb.tutorial.healthy_machine(3, 4096)[: len(files)].chunk(window=2)
        return healthy.assign_coords(labels).bearing.order_spectrum()

    # As the first release wrote them: in days, and with no window_size.
    with monkeypatch.context() as patch:
        patch.setitem(layout._TIME_UNITS, "M", "days since 1970-01-01")
        patch.setattr(
            steps,
            "as_numbers",
            lambda v: v.astype("M8[D]").astype(int) if v.dtype.kind == "M" else v,
        )
        old = spectra(["/data/pump/1/a.mat", "/data/pump/2/a.mat"], ["2024-01-01", "2024-01-02"])
        old.drop_vars("window_size", errors="ignore").bearing.to_zarr(tmp_path)
    new = spectra(
        ["1/a.mat", "2/a.mat", "3/a.mat"], ["2024-01-01", "2024-01-02", "2024-01-03T00:00:00.5"]
    )
    new.bearing.to_zarr(tmp_path, append="window")
    assert_holds(tmp_path, new)


def test_format_1_that_lost_a_file_is_refused(tmp_path):
    path = shutil.copytree(STORE, tmp_path / "copy")
    (path / "file/c/1").unlink()
    with pytest.raises(xb.InputError, match="lost its file"):
        xb.batches(xr.open_zarr(path).bearing.envelope(invalid="mask"), 2)
