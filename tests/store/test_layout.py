"""Whatever is written opens in plain xarray as it was."""

import json
import subprocess
import sys
import tempfile

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import xbearing as xb
from tests.stores import assert_holds, carriers, contents, job
from xbearing.store import layout


def report():
    return xr.Dataset(
        {
            "label": ("window", ["normal", "", "inner+outer"]),
            "probability": (("window", "candidate"), [[0.9, 0.1], [np.nan] * 2, [0.0, 1.0]]),
            "novel": ("window", [False, False, True]),
            "score": 0.5,
        },
        {
            "candidate": ["normal", "inner+outer"],
            "file": ("window", np.array(["a [1].mat", "ü%20.mat", "c"], object)),
            "start_time": ("window", np.array(["2024-01-01", "NaT", "2024-03-01"], "M8[ns]")),
            "pump": "north",
        },
    )


def varying_speed():
    healthy = carriers()
    return healthy.bearing.assign(fr=xr.ones_like(healthy, float) * (29 + healthy.time))


RESULTS = {
    "signals": lambda: job(replicas=2, model=xb.HannPulse(gain=[15, 40])),
    "masked": lambda: job(carriers().where(lambda x: x.start != 4096), invalid="mask"),
    "augmented": lambda: job().signal.bearing.augment(seed=1),
    "spectra": lambda: job().bearing.order_spectrum(),
    "varying speed": lambda: job(varying_speed()),
    "time first": lambda: carriers().transpose().chunk(time=1000),
    "uneven chunks": lambda: carriers().chunk(window=(1, 3, 2)),
    "counts": lambda: (carriers() * 100).astype("i2").chunk(window=4),
    "one signal": lambda: carriers()[0].chunk(),
    "report": lambda: report().chunk(window=2),
}


@pytest.mark.parametrize("lazy", [True, False])
@pytest.mark.parametrize("name", RESULTS)
def test_a_result_comes_back_identical(name, lazy, path):
    result = RESULTS[name]() if lazy else RESULTS[name]().compute()
    result.bearing.to_zarr(path)
    assert_holds(path, result)
    before = contents(path)
    result.bearing.to_zarr(path)
    assert contents(path) == before


@given(st.lists(st.integers(1, 40), min_size=1, max_size=3), st.data())
def test_any_shape_and_chunks_come_back(shape, data):
    values = np.random.default_rng(0).normal(size=(*shape[:-1], shape[-1] * 25))
    dims = data.draw(st.permutations(["channel", "window", "time"]))[: len(shape)]
    array = xr.DataArray(values, dims=dims, name="x")
    if data.draw(st.booleans()):
        sizes = array.sizes.items()
        array = array.chunk({d: data.draw(st.integers(-(-n // 4), n)) for d, n in sizes})
    with tempfile.TemporaryDirectory() as folder:
        array.bearing.to_zarr(folder)
        assert_holds(folder, array, chunks=None)


def test_a_store_opens_without_xbearing_and_without_warnings(path):
    job().bearing.order_spectrum().bearing.to_zarr(path)
    script = (
        "import sys, warnings, xarray, dask.array, zarr; warnings.simplefilter('error')\n"
        "a, b = (xarray.open_zarr(sys.argv[1], consolidated=c).load() for c in (None, False))\n"
        "assert a.identical(b) and 'xbearing' not in sys.modules\n"
        "print(a.signal.sel(fault='outer').attrs['model'])"
    )
    run = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert json.loads(run.stdout or "{}").get("name") == "HannPulse", run.stderr


def test_chunks_hold_whole_signals_within_shards(path):
    job().bearing.to_zarr(path)
    encoding = xr.open_zarr(path).signal.encoding
    assert encoding["chunks"] == (1, 1, 2, 4096)
    assert encoding["shards"] == (4, 1, 2, 4096)


def test_small_dask_chunks_are_joined(path):
    carriers(16).chunk(window=1).bearing.to_zarr(path)
    assert xr.open_zarr(path).vibration.encoding["shards"][0] * 4096 * 4 == layout.SHARD_BYTES


def test_inherited_encoding_is_dropped(tmp_path, path):
    packed = {"dtype": "i2", "scale_factor": 0.01, "_FillValue": -1000, "chunks": (5, 1000)}
    source = tmp_path / "source.zarr"
    carriers().to_zarr(source, zarr_format=2, encoding={"vibration": packed})
    healthy = xr.open_zarr(source).vibration
    finer = healthy.copy(data=healthy.data / 1000).chunk(window=2)
    finer.bearing.to_zarr(path)
    assert_holds(path, finer)
    assert finer.encoding["scale_factor"] == 0.01


def test_a_carrier_without_labels_is_numbered(path):
    job(carriers().drop_vars("start")).bearing.to_zarr(path)
    assert xr.open_zarr(path).isel(window=[4, 1]).window.values.tolist() == [4, 1]


def test_an_unnamed_array_is_called_signal(path):
    carriers().rename(None).bearing.to_zarr(path)
    assert_holds(path, carriers().rename("signal"))


def test_a_flipped_bit_is_noticed(path):
    job().bearing.to_zarr(path)
    file = path / "signal/c/0/0/0/0"
    content = bytearray(file.read_bytes())
    content[100] ^= 1
    file.write_bytes(content)
    with pytest.raises(ValueError, match="checksum"):
        xr.open_zarr(path).load()
    with pytest.raises(xb.InputError, match="damaged"):
        job().bearing.to_zarr(path)


@pytest.mark.parametrize("name", ["scale_factor", "add_offset", "missing_value", "_FillValue"])
def test_no_attr_changes_the_values_that_are_read(name, path):
    counts = (carriers() * 3).round()
    counts.assign_attrs({name: 2.0}).bearing.to_zarr(path)
    assert_holds(path, counts.assign_attrs({f"source_{name}": 2.0}))


def test_metadata_is_strict_json(path):
    odd = carriers().assign_attrs(limit=np.nan, span=[0, np.inf]).to_dataset()
    odd.assign_attrs(floor=np.float32("-inf")).bearing.to_zarr(path)
    for file in path.rglob("*.json"):
        json.loads(file.read_text(), parse_constant=pytest.fail)
    assert xr.open_zarr(path).vibration.attrs["span"] == [0, "Infinity"]


def test_odd_labels_come_back(path):
    labels = {
        "age": ("window", np.array([1, 2, "NaT"], "m8[h]").astype("m8[s]")),
        "day": np.datetime64("2024-05-01"),
        "mixed": ("window", np.array([1, 2, 3], object)),
        "note": ("window", np.array(["a", None, "c"], object)),
    }
    carriers(3).assign_coords(labels).bearing.to_zarr(path)
    assert_holds(path, carriers(3).assign_coords(labels | {"note": ("window", ["a", "", "c"])}))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.assign_attrs(owner=object()), "not JSON serializable"),
        (lambda x: x.stack(row=["window", "time"]), "reset_index"),
        (lambda x: x[:0], "nothing to write"),
        (lambda x: x.start, "Rename"),
        (lambda x: x.rename("a/b"), "Rename"),
        (lambda x: x.rename(".xbearing"), "Rename"),
    ],
)
def test_what_zarr_cannot_hold_is_refused_before_any_write(change, message, path):
    with pytest.raises(xb.InputError, match=message):
        change(carriers()).bearing.to_zarr(path)
    assert not path.exists()
