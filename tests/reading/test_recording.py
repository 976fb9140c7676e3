import numpy as np
import pandas as pd
import pytest
import scipy.io
import xarray as xr

import xbearing as xb
from xbearing.reading import contents

A, B, C = np.random.default_rng(0).standard_normal((3, 500))


@pytest.fixture
def saved(tmp_path):
    def saved(**arrays):
        np.savez(tmp_path / "a.npz", **arrays)
        return tmp_path / "a.npz"

    return saved


@pytest.mark.parametrize(
    ("channel", "names"),
    [
        (None, ["de", "fe", "x[0]"]),
        ("fe", "fe"),
        ("f*", "fe"),
        ("x[0]", "x[0]"),
        (np.int64(1), "de"),
        ("?e", ["de", "fe"]),
        (["fe"], ["fe"]),
        ([-2, "d*"], ["x[0]", "de"]),
    ],
)
def test_channels_by_name_glob_and_number(saved, channel, names):
    arrays = {"time": np.arange(500) / 8000, "de": A, "fe": B, "x[0]": C, "gains": [1, 2]}
    result = xb.open_recording(saved(**arrays), channel)
    assert result.channel.values.tolist() == names
    np.testing.assert_array_equal(np.atleast_2d(result), [arrays[n] for n in np.atleast_1d(names)])


def test_signals_of_another_length_are_recorded_as_left_out(saved):
    assert xb.open_recording(saved(a=A, b=B, c=C[:400]), fs=99).left_out == '["c"]'
    with pytest.raises(xb.InputError, match=r"'a' \(500 samples\), 'c' \(400.*channel="):
        xb.open_recording(saved(a=A, c=C[:400]), fs=99)


@pytest.mark.parametrize("clock", ["t", "Data1_time_AI_1"])
def test_what_has_times_is_the_recording(saved, clock):
    result = xb.open_recording(saved(x=A, f=B[:251], P1=C[:251], **{clock: np.arange(500) / 8000}))
    assert (result.channel, result.fs, result.left_out) == ("x", 8000, '["f", "P1"]')


def test_a_struct_keeps_its_name_units_and_rate_to_itself(tmp_path):
    fields = [(name, object) for name in ("Name", "Data", "Unit", "fs")]
    sensors = np.array([("force", A, "kN", 4000), ("vibration", B, "", [])], fields)
    scipy.io.savemat(tmp_path / "a.mat", {"Y": sensors})
    assert xb.open_recording(tmp_path / "a.mat", "force").units == "kN"
    with pytest.raises(xb.MetadataError, match="no sampling rate"):
        xb.open_recording(tmp_path / "a.mat", "vibration")
    vibration = xb.open_recording(tmp_path / "a.mat", "vibration", fs=64_000)
    np.testing.assert_array_equal(vibration, B)
    assert "units" not in vibration.attrs


def test_an_excerpt_with_times_does_not_displace_the_channels(saved):
    path = saved(de=A, fe=B, t=np.arange(99) / 8000, part=A[:99], fs=8000)
    assert xb.open_recording(path).channel.values.tolist() == ["de", "fe"]


def test_structs_of_one_name_and_a_struct_of_settings(tmp_path):
    fields = [(name, object) for name in ("name", "data", "fs")]
    runs = np.array([("acc", A, 4000), ("acc", B, 8000)], fields)
    scipy.io.savemat(tmp_path / "a.mat", {"runs": runs, "setup": {"units": "g", "band": [5, 9]}})
    first = xb.open_recording(tmp_path / "a.mat", "runs.0")
    assert (first.fs, first.units) == (4000, "g")


def test_arguments_override_the_file_or_name_its_numbers(saved):
    path = saved(a=A, fs=8000, rpm=600, units="V", clock=4000, n=1200)
    result = xb.open_recording(path, fs=9000, fr=7, units="g", dtype="float32")
    assert (result.fs, result.fr, result.units, result.dtype) == (9000, 7, "g", np.float32)
    result = xb.open_recording(path, fs="clock", rpm="n")
    assert (result.fs, result.fr, result.time[1]) == (4000, 20, 1 / 4000)


def test_each_record_of_a_file_has_its_own_speed(saved):
    path = saved(R1_x=A, R1RPM=600, R2_x=B, R2RPM=1200, max_rpm=9000, fs=8000)
    assert xb.open_recording(path, "R2_x").fr == 20
    with pytest.raises(xb.MetadataError, match="differ in speed"):
        xb.open_recording(path)


def test_a_number_that_could_mean_two_things_is_not_taken(saved):
    with pytest.raises(xb.MetadataError, match=r"fs=.*'rate'"):
        xb.open_recording(saved(a=A, rate=25))
    assert "fr" not in xb.open_recording(saved(a=A, fs=8000, rate=8000, speed=30, Fr=4000)).coords


def test_large_counts_keep_every_digit(saved):
    counts = 2**30 + np.arange(500) % 7
    np.testing.assert_array_equal(xb.open_recording(saved(a=counts), fs=99), counts)
    with pytest.raises(xb.InputError, match="float64"):
        xb.open_recording(saved(a=counts), fs=99, dtype="float32")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"channel": "b"}, "no 'b'.*'a'"),
        ({"channel": 1}, "no 1"),
        ({"channel": 1.5}, "channel must"),
        ({"channel": ["a", 0]}, "twice"),
        ({"fs": -1}, "above zero"),
        ({"fs": "speed"}, "must name one"),
        ({"fr": 1, "rpm": 60}, "one of them"),
        ({"format": "xls"}, "format must"),
    ],
)
def test_bad_arguments(saved, options, message):
    with pytest.raises(xb.InputError, match=message):
        xb.open_recording(saved(a=A, fs=99), **options)


def test_a_missing_file_and_one_past_the_limit(saved, tmp_path, monkeypatch):
    with pytest.raises(xb.InputError, match=r"b\.mat: No such file"):
        xb.open_recording(tmp_path / "b.mat")
    monkeypatch.setattr(contents, "MAX_BYTES", 1000)
    with pytest.raises(xb.InputError, match="past the limit"):
        xb.open_recording(saved(a=A, fs=99))


def test_a_recording_writes_with_xarray(tmp_path):
    pd.DataFrame({"a [m/s^2]": A, "b [V]": B}).to_csv(tmp_path / "a.csv")
    result = xb.open_recording(tmp_path / "a.csv", fs=8000, rpm=600)
    assert result.units.values.tolist() == ["m/s^2", "V"]
    result.to_zarr(tmp_path / "a.zarr")
    result.to_netcdf(tmp_path / "a.nc")
    for name in ("a.zarr", "a.nc"):
        xr.testing.assert_equal(xr.load_dataarray(tmp_path / name), result)


@pytest.mark.parametrize(
    ("rig", "lacks"),
    [("cwru", ["fs"]), ("hit", ["fs", "fr"]), ("uestc", ["fr"]), ("ims", ["fs", "fr"])],
)
def test_real_recordings_match_their_manifests(recordings, rig, lacks):
    for row in pd.read_csv(recordings / rig / "manifest.csv").itertuples():
        path, known = recordings / rig / row.file, {"fs": row.fs_hz, "fr": row.shaft_hz}
        result = xb.open_recording(path, row.channel, **{name: known[name] for name in lacks})
        stored = np.loadtxt(path).T if rig == "ims" else scipy.io.loadmat(path)
        np.testing.assert_array_equal(result, stored[row.channel].ravel())
        assert (result.fs, float(result.fr)) == (row.fs_hz, pytest.approx(row.shaft_hz, abs=1e-3))


@pytest.mark.parametrize(
    ("name", "options", "shape", "fs", "fr"),
    [
        ("cwru_97.mat", {"fs": 48_000}, (2, 243_938), 48_000, 1796 / 60),
        ("cwru_174.mat", {"fs": 48_000, "channel": "*DE*"}, (63_788,), 48_000, 1796 / 60),
        ("mfpt_inner_1.mat", {}, (146_484,), 48_828, 25),
        ("femto_comma.csv", {"fs": 25_600, "channel": [4, 5]}, (2, 2560), 25_600, None),
        (
            "femto_semicolon.csv",
            {"time": 3, "time_units": "us", "channel": 4},
            (2560,),
            25_600,
            None,
        ),
    ],
)
def test_real_formats(recordings, name, options, shape, fs, fr):
    result = xb.open_recording(recordings / "formats" / name, **options)
    assert (result.shape, result.fs, result.coords.get("fr")) == (shape, fs, fr)
