"""A missing or damaged file of a store never goes on unnoticed."""

import os
import shutil

import pytest
import xarray as xr

import xbearing as xb
from tests.stores import assert_holds, contents, job, recordings


def flip(file):
    content = bytearray(file.read_bytes())
    content[10] ^= 1
    file.write_bytes(content)


@pytest.fixture
def stored(path):
    job(recordings("ab"), invalid="mask").bearing.to_zarr(path)
    return path


def last_file(store, name):
    return store / max(key for key in contents(store) if key.startswith(f"{name}/c"))


def test_every_missing_file_stops_batches_and_a_copy(stored, tmp_path):
    for key in (key for key in contents(stored) if "/c" in key):
        (stored / key).rename(tmp_path / "aside")
        opened = xr.open_zarr(stored)
        with pytest.raises(xb.InputError, match=f"lost its file {key}"):
            xb.batches(opened, 4)
        with pytest.raises(xb.InputError, match=f"lost its file {key}"):
            opened.bearing.to_zarr(tmp_path / "copy")
        (tmp_path / "aside").rename(stored / key)
    assert not (tmp_path / "copy").exists()


USES = {
    "copy": lambda data, target: data.bearing.to_zarr(target),
    "batches": lambda data, _: list(xb.batches(data, 4)),
    "masked spectra": lambda data, _: data.bearing.order_spectrum(invalid="mask").compute(),
    "fit": lambda data, _: xb.Diagnoser().fit(data.signal.sel(fault="normal", replica=0)),
}


@pytest.mark.parametrize("use", USES)
def test_lost_values_are_known_even_in_memory(use, stored, tmp_path):
    last_file(stored, "signal").unlink()
    with pytest.raises(xb.InputError, match="lost a file"):
        USES[use](xr.open_zarr(stored).load().drop_encoding() * 2, tmp_path / "copy")


@pytest.mark.parametrize(
    "damage", [flip, lambda file: os.truncate(file, 9), lambda file: os.truncate(file, 0)]
)
@pytest.mark.parametrize(
    ("name", "use"), [("signal", "batches"), ("signal", "copy"), ("start", "copy")]
)
def test_a_damaged_file_is_not_read(damage, name, use, stored, tmp_path):
    damage(last_file(stored, name))
    with pytest.raises(ValueError, match=r"checksum|truncated"):
        USES[use](xr.open_zarr(stored), tmp_path / "copy")
    assert not (tmp_path / "copy/zarr.json").exists()


def test_a_store_that_lost_a_file_is_not_appended_to(stored):
    last_file(stored, "beta").unlink()
    with pytest.raises(xb.InputError, match="missing or cut short"):
        job(recordings("abc"), invalid="mask").bearing.to_zarr(stored, append="window")


def test_a_copy_by_xarray_may_leave_out_blank_files(stored, tmp_path):
    blank = xr.open_zarr(stored).drop_encoding().load()
    blank.signal[:, :, 0] = float("nan")
    blank.chunk(window=1).to_zarr(tmp_path / "plain")
    shutil.rmtree(stored)
    xr.open_zarr(tmp_path / "plain").bearing.to_zarr(stored)
    assert_holds(stored, blank.drop_attrs(deep=False))


def test_a_lost_label_stops_a_fit(path):
    recordings("abcd").bearing.to_zarr(path)
    last_file(path, "file").unlink()
    with pytest.raises(xb.InputError, match="lost its file"):
        xb.Diagnoser().fit(xr.open_zarr(path).vibration)
