"""Which paths are written to, and which never are."""

import pytest
import xarray as xr
from zarr.storage import LocalStore

import xbearing as xb
from tests.stores import assert_holds, carriers, contents, job


@pytest.mark.parametrize("name", ["run [1] 50%.zarr", "a*?", "größe 振動", "new/parents/x"])
def test_a_name_is_only_text(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for neighbour in ("run 1 50%.zarr", "abc"):
        carriers().bearing.to_zarr(neighbour)
    for data in (carriers(2), carriers(4)):
        data.bearing.to_zarr(name, overwrite=True)
    assert_holds(LocalStore(tmp_path / name), carriers(4), consolidated=False)
    for neighbour in ("run 1 50%.zarr", "abc"):
        assert_holds(neighbour, carriers())


def xarray_copy(path):
    carriers().bearing.to_zarr(path.with_name("original"))
    xr.open_zarr(path.with_name("original")).load().to_zarr(path)


OTHER_THINGS = {
    "file": lambda path: path.write_text("notes"),
    "folder": lambda path: (path / "raw").mkdir(parents=True),
    "zarr 2": lambda path: carriers().to_zarr(path, zarr_format=2),
    "zarr 3": lambda path: carriers().to_zarr(path, consolidated=False),
    "copy with our attrs": xarray_copy,
    "folder of stores": lambda path: carriers().bearing.to_zarr(path / "inner"),
}


@pytest.mark.parametrize("kind", OTHER_THINGS)
def test_what_is_not_our_store_is_never_replaced(kind, path, tmp_path):
    OTHER_THINGS[kind](path)
    before = contents(tmp_path)
    with pytest.raises(xb.InputError, match="never replaced"):
        job().bearing.to_zarr(path, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("read", ["out.zarr", "link", "file://{}/out.zarr"])
@pytest.mark.parametrize("write", ["x/../out.zarr/", "link", "file://{}/link", "link/sub", "."])
def test_a_job_never_writes_onto_its_input(read, write, path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    carriers().bearing.to_zarr(path)
    (tmp_path / "link").symlink_to(path)
    before = contents(tmp_path)
    result = job(xr.open_zarr(read.format(tmp_path)).vibration[1:] * 2).bearing.order_spectrum()
    with pytest.raises(xb.InputError, match="own input"):
        result.bearing.to_zarr(write.format(tmp_path), overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("options", [{"chunks": None}, {"chunks": {}, "inline_array": True}])
def test_an_input_is_found_however_it_was_opened(options, path):
    carriers().bearing.to_zarr(path)
    with pytest.raises(xb.InputError, match="own input"):
        xr.open_dataset(path, engine="zarr", **options).bearing.to_zarr(path, overwrite=True)


def test_an_input_kept_inside_the_store_survives_an_overwrite(path):
    job(seed=1).bearing.to_zarr(path)
    carriers().to_netcdf(path / "healthy.nc")
    with xr.open_dataarray(path / "healthy.nc", chunks={"window": 2}) as healthy:
        job(healthy).bearing.to_zarr(path, overwrite=True)
        assert_holds(path, job(healthy))


@pytest.mark.parametrize(
    ("store", "options"), [("", None), ({}, None), ("nowhere://x", None), ("x", {"anon": True})]
)
def test_a_bad_address_is_refused(store, options):
    with pytest.raises(xb.InputError):
        carriers().bearing.to_zarr(store, storage_options=options)
