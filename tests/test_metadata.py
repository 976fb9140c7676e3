import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xbearing as xb
from tests.signals import GEOMETRY, noise
from xbearing.bridge import metadata
from xbearing.bridge.results import labelled_dataset

SAMPLES = np.random.default_rng(0).standard_normal(4096)
STEPS = np.arange(4096)


def bare(time=None, **attrs):
    coords = {} if time is None else {"time": time}
    return xr.DataArray(SAMPLES, coords, "time", name="vibration", attrs=attrs)


def test_assign_attaches_coordinates_and_consumes_attrs():
    geometry = {"n_elements": 9, "element_diameter": 0.3126, "pitch_diameter": 1.537}
    source = bare(fs=12_000, geometry=geometry, units="g")
    signal = source.bearing.assign(rpm=1800)
    assert (signal.fs, signal.fr, signal.bpfi) == (12_000, 30, GEOMETRY.bpfi)
    assert signal.time[12] == pytest.approx(1e-3)
    assert signal.attrs == {"units": "g"}
    assert not source.coords
    assert "fs" in source.attrs


@pytest.mark.parametrize(
    "time",
    [
        ("time", STEPS / 12_000, {"units": "s"}),
        ("time", 500 + STEPS / 12, {"units": "ms"}),
        ("time", np.float32(STEPS / 12_000), {"units": "s"}),
        pd.to_timedelta(STEPS / 12_000, "s"),
        pd.Timestamp("2026-01-01", tz="CET") + pd.to_timedelta(STEPS / 12_000, "s"),
        pd.Timestamp("2026-01-01") + pd.to_timedelta(STEPS / 12_000, "s"),
    ],
)
def test_the_rate_is_taken_from_times_with_units(time):
    assert bare(time).bearing.windows(1000).fs == 12_000


def test_sample_numbers_become_seconds():
    assert bare(STEPS).bearing.assign(fs=1000).time[-1] == pytest.approx(4.095)


@pytest.mark.parametrize(
    ("signal", "message"),
    [
        (bare(fr=30), r"no sampling rate.*assign\(fs="),
        (bare(STEPS, fr=30), "no sampling rate"),
        (bare(fs=12_000, fr=30, geometry="{6205"), "must be a Geometry"),
        (bare(fs=12_000), r"'vibration' has no shaft rate.*assign\(fr="),
        (bare(("time", STEPS**1.1, {"units": "ms"}), fr=30), "not evenly spaced"),
        (bare(("time", STEPS * 600, {"units": "s"}), fr=30), "snapshots"),
        (noise(8192).isel(time=slice(None, None, 2)), "resample"),
        (noise(8192).drop_isel(time=range(100, 200)), "samples span"),
        (noise(4096).assign_attrs(fr=25), "contradicts"),
        (noise(4096).assign_coords(fr=((), 1800, {"units": "rpm"})), "rpm"),
        (noise(2, 4096).assign_coords(fs=("window", [12_000, 48_000])), "mixes"),
        (noise(4096).astype(complex), "complex"),
        (noise(2, 4096).isel(window=[]), "empty"),
        (noise(4096).rename(time="sample"), "dim="),
    ],
)
def test_bad_metadata_names_its_remedy(signal, message):
    with pytest.raises(xb.InputError, match=message):
        signal.bearing.order_spectrum()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"fr": 30, "rpm": 1800}, "one of them"),
        ({"fr": 0}, "above zero"),
        ({"fr": [30, 31]}, "DataArray"),
        ({"fr": xr.DataArray([30, 31, 32], dims="window")}, "does not cover"),
        ({"fr": xr.DataArray([30, -31], dims="window")}, "negative"),
        ({"ftf": 11.9}, "not Hz"),
        ({"geometry": "6205"}, "must be a Geometry"),
    ],
)
def test_assign_refuses(arguments, message):
    with pytest.raises(xb.InputError, match=message):
        noise(2, 4096).bearing.assign(**arguments)


def test_assign_settles_a_contradiction():
    assert noise(4096).assign_attrs(fr=25).bearing.assign(fr=26).fr == 26


def test_a_fleets_speeds_are_matched_by_label():
    fleet = noise(4096).expand_dims(pump=["a", "b"])
    rpm = xr.DataArray([600, 1200, 1800], {"pump": ["c", "b", "a"]})
    assert fleet.bearing.assign(rpm=rpm).fr.values.tolist() == [30, 20]


@pytest.mark.parametrize("new_defaults", [False, True])
def test_concat_keeps_each_windows_speed(new_defaults):
    parts = [noise(8192, fr=fr).bearing.windows(4096) for fr in (20, 30)]
    with xr.set_options(use_new_combine_kwarg_defaults=new_defaults):
        assert xr.concat(parts, "window").fr.values.tolist() == [20, 20, 30, 30]


def test_a_dataset_keeps_its_other_variables():
    dataset = xr.Dataset(
        {"accel": bare(), "load": 3.0}, attrs={"fs": 12_000, "fr": 30, "site": "A"}
    )
    spectra = dataset.bearing.order_spectrum()
    xr.testing.assert_equal(spectra.accel, bare(fs=12_000, fr=30).bearing.order_spectrum())
    assert spectra["load"] == 3
    assert spectra.attrs == {"site": "A"}


def test_a_dataset_of_several_signals_needs_a_choice():
    dataset = xr.Dataset({"x": bare(), "y": 2 * bare()}).bearing.assign(fs=12_000, fr=30)
    with pytest.raises(xb.InputError, match="variable="):
        dataset.bearing.envelope()
    xr.testing.assert_equal(dataset.bearing.envelope(variable="y").x, dataset.x)
    assert list(dataset.bearing.windows(1024, variable="y")) == ["y"]


def test_samples_may_run_along_another_dimension():
    signal = noise(2, 4096)
    renamed = signal.rename(time="sample", window="time").bearing.order_spectrum(dim="sample")
    np.testing.assert_array_equal(renamed, signal.bearing.order_spectrum())


def test_a_time_zone_is_kept():
    stamps = pd.Timestamp("2026-01-01", tz="CET") + pd.to_timedelta(STEPS / 12_000, "s")
    signal = bare(stamps, fr=30)
    for result in (signal.bearing.resample(8000), signal.bearing.order_map(0.1)):
        assert result.indexes["time"].tz == stamps.tz


def test_assign_corrects_a_rate_but_not_times_of_their_own():
    corrected = noise(4096)[120:].bearing.assign(fs=48_000)
    np.testing.assert_allclose(corrected.time, np.arange(120, 4096) / 48_000)
    measured = noise(4096).assign_coords(time=("time", np.arange(4096) / 12, {"units": "ms"}))
    for signal in (measured, noise(4096)[::2]):
        with pytest.raises(xb.MetadataError, match="drop_vars"):
            signal.bearing.assign(fs=48_000)


def test_a_speed_may_carry_its_unit():
    rpm = xr.DataArray([600, 1200], dims="window", attrs={"units": "rpm"})
    fr = noise(2, 4096).bearing.assign(rpm=rpm).fr
    assert (fr.values.tolist(), fr.units) == ([10, 20], "Hz")


def test_units_are_assigned_for_all_channels_or_for_each():
    signal = noise(4096).expand_dims(channel=["a", "b"])
    each = signal.bearing.assign(units=xr.DataArray(["mm/s", "g"], {"channel": ["b", "a"]}))
    assert each.coords["units"].values.tolist() == ["g", "mm/s"]
    together = each.to_dataset().bearing.assign(units="m/s2").vibration
    assert together.attrs["units"] == "m/s2"
    assert "units" not in {*together.coords, *signal.attrs}


def test_a_result_without_time_knows_its_windows_size():
    spectra = noise(8192).bearing.windows(4096).bearing.resample(9000).bearing.order_spectrum()
    assert spectra.window_size == 3072 == spectra.start[1]


def test_results_along_different_dimensions_all_keep_their_labels():
    signal = metadata.read(noise(4096))
    results = {"a": xr.Variable("band", [1, 2]), "b": xr.Variable("candidate", [3])}
    coords = {"band": xr.Variable("band", [5, 6]), "candidate": xr.Variable("candidate", ["x"])}
    labelled = labelled_dataset(signal, results, {"a": {}, "b": {}}, {}, coords)
    assert (labelled.a.sel(band=6), labelled.b.sel(candidate="x")) == (2, 3)
