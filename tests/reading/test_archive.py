import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import xarray as xr
from distributed import Client
from hypothesis import given
from hypothesis import strategies as st

import xbearing as xb
from xbearing.reading import members
from xbearing.reading.paths import per_file


def noise(size, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, size).astype(np.float32)


@pytest.fixture
def folder(tmp_path):
    """Three files of unequal length, two of them of one name."""
    for seed, name in enumerate(["a/1.wav", "a/2.wav", "b/1.wav"]):
        path = tmp_path / "runs [x]" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, noise(1500 + 1000 * seed, seed), 8000, "FLOAT")
    return tmp_path / "runs [x]"


def test_windows_know_their_file_start_and_speed(folder, no_compute):
    speeds = pd.Series({"a/1.wav": 600, "2.wav": 1200, "b/1.wav": None})
    with no_compute():
        archive = xb.open_archive(
            f"{folder}/**/*.wav", 1000, rpm=speeds, coords={"pump": lambda path: path.parent.name}
        )
    files = ["a/1.wav", *["a/2.wav"] * 2, *["b/1.wav"] * 3]
    assert (archive.dims, archive.file.values.tolist()) == (("window", "time"), files)
    assert "".join(archive.pump.values) == "aaabbb"
    np.testing.assert_array_equal(archive.start, [0, 0, 1000, 0, 1000, 2000])
    np.testing.assert_array_equal(archive.fr, [10, 20, 20, np.nan, np.nan, np.nan])
    np.testing.assert_array_equal(archive[4], noise(3500, 2)[1000:2000])


@pytest.mark.parametrize(
    ("given", "names"),
    [
        (["a"], ["1.wav", "2.wav"]),
        (["*/2.wav"], ["a/2.wav"]),
        (["a/1.wav"], ["1.wav"]),
        (["a/2.wav", "b/1.wav"], ["2.wav", "1.wav"]),
        (["a/1.wav", "b/1.wav"], ["a/1.wav", "b/1.wav"]),
        (["a/2*", "b"], ["a/2.wav", "b/1.wav"]),
    ],
)
def test_files_are_named_from_what_was_given(folder, given, names):
    archive = xb.open_archive([folder / each for each in given], 1000)
    assert list(dict.fromkeys(archive.file.values)) == names
    assert xb.open_recording(folder / "a/2.wav").file == "2.wav"


def test_a_table_of_whole_paths_finds_the_files_of_a_result():
    table = {"/data/a/1.wav": 1, "/data/b/1.wav": 2}
    assert per_file("truth", table, [Path("b/1.wav")])(Path("b/1.wav")) == 2
    with pytest.raises(xb.InputError, match="could be"):
        per_file("truth", table, [Path("1.wav")])


def test_labels_select_group_and_write_as_usual(folder, tmp_path, no_compute):
    coords = {"pump": lambda p: p.parent.name, "day": lambda p: pd.Timestamp(2024, 1, int(p.stem))}
    speeds = {"a/1.wav": 600, "2.wav": 1200, "b/1.wav": 1200}
    with no_compute():
        archive = xb.open_archive(folder / "*/*", 1000, rpm=speeds, coords=coords)
        envelope = archive.bearing.envelope((500, 3000))
        assert len(envelope.sel(window=envelope.pump == "b")) == 3
        assert len(envelope.where(envelope.fr > 15, drop=True)) == 5
        assert len(envelope.groupby("file").mean()) == 3
        assert envelope.day.dt.day.values.tolist() == [1, 2, 2, 1, 1, 1]
    for number, data in enumerate([envelope, envelope[0], archive.chunk(window=2)]):
        data.bearing.to_zarr(tmp_path / f"{number}.ours")
        data.to_zarr(tmp_path / f"{number}.zarr")
        data.to_netcdf(tmp_path / f"{number}.nc")
        for suffix, engine in {"ours": "zarr", "zarr": "zarr", "nc": "netcdf4"}.items():
            stored = xr.load_dataarray(tmp_path / f"{number}.{suffix}", engine=engine)
            xr.testing.assert_equal(stored, data)


@given(
    st.lists(st.integers(50, 900), min_size=1, max_size=6), st.integers(0, 40), st.integers(1, 9)
)
def test_any_lengths_give_equal_chunks_of_the_right_windows(
    tmp_path_factory, sizes, overlap, chunk
):
    root, files, expected = tmp_path_factory.mktemp("archive"), [], []
    for seed, size in enumerate(sizes):
        # One kind can be read in parts, and the other only whole.
        save, suffix = (np.save, "npy") if size % 2 else (np.savez, "npz")
        files.append(root / f"{seed}.{suffix}")
        save(files[-1], noise(size, seed))
        expected += [noise(size, seed)[n : n + 50] for n in range(0, size - 49, 50 - overlap)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(members, "CHUNK_BYTES", 200 * chunk)
        archive = xb.open_archive(files, 50, overlap, fs=100)
    *whole, last = archive.chunksizes["window"]
    assert len(set(whole)) <= 1
    assert last <= max(whole, default=chunk) <= chunk
    np.testing.assert_array_equal(archive, expected)


def test_opening_reads_no_sample(folder, monkeypatch):
    monkeypatch.delattr(soundfile.SoundFile, "read")
    assert xb.open_archive([folder / "a", folder / "b"], 500).shape == (15, 500)


def test_mixed_rates_need_a_rate_to_resample_to(folder):
    soundfile.write(folder / "a/3.wav", noise(4000), 16_000, "FLOAT")
    with pytest.raises(xb.MetadataError, match=r"3\.wav has 16000 Hz.*resample=8000"):
        xb.open_archive(folder / "a", 1000)
    archive = xb.open_archive(folder / "a", 1000, resample=8000)
    expected = xb.open_recording(folder / "a/3.wav").bearing.resample(8000)
    np.testing.assert_array_equal(archive[-2:].values.ravel(), expected)


@pytest.mark.parametrize("content", [b"RIFF\0\0\0\0WAVE", b"1\n2\n", b"1\nNaN\n" * 999])
def test_a_broken_file_is_named_or_skipped_on_record(folder, content):
    (folder / "a/bad").write_bytes(content)
    with pytest.raises(xb.InputError, match=r"bad: .*on_error='skip'"):
        xb.open_archive(folder / "a", 1000, fs=8000)
    archive = xb.open_archive(folder / "a", 1000, fs=8000, on_error="skip")
    assert list(json.loads(archive.skipped)) == ["bad"]
    assert archive.compute().shape == (3, 1000)


def test_a_file_that_changes_is_named(folder):
    archive = xb.open_archive(folder / "a", 1000)
    soundfile.write(folder / "a/2.wav", noise(9000), 8000)
    with pytest.raises(xb.InputError, match=r"2\.wav: It has changed"):
        archive.compute()


def test_channels_are_matched_by_name_or_by_the_callers_list(tmp_path):
    de, fe = noise(100, 1), noise(100, 2)
    np.savez(tmp_path / "1.npz", r1_de=de, r1_fe=fe, fs=99)
    np.savez(tmp_path / "2.npz", r1_fe=fe, r1_de=de, fs=99)
    np.testing.assert_array_equal(xb.open_archive(tmp_path, 100), [[de, fe]] * 2)
    np.savez(tmp_path / "3.npz", r3_fe=fe, r3_de=de, fs=99)
    with pytest.raises(xb.InputError, match="channel="):
        xb.open_archive(tmp_path, 100)
    archive = xb.open_archive(tmp_path, 100, channel=["*de", "*fe"])
    np.testing.assert_array_equal(archive.sel(channel="*fe"), [fe] * 3)


def test_a_varying_speed_is_averaged_over_each_window(tmp_path):
    np.savez(tmp_path / "a.npz", x=noise(200), rpm=np.repeat([600, 1200], 100), fs=100)
    np.testing.assert_allclose(xb.open_archive(tmp_path, 100, 0.5).fr, [10, 15, 20])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rpm": {"1.wav": 1, "2.wav": 1}}, "Add the folders"),
        ({"rpm": {"a/1.wav": 1}}, r"no row for .*2\.wav"),
        ({"units": lambda path: path.parent.name}, "mix units"),
        ({"coords": {"start": 1}}, "name of its own"),
        ({"coords": {"fault": ["a", "b", "c"]}}, "one value for each file"),
        ({"rpm": {"a/1.wav": 1, "2.wav": 0, "b/1.wav": 1}}, r"2\.wav: rpm must be above"),
        ({"window": 9000, "on_error": "skip"}, "No file is usable"),
        ({"paths": "nothing/*.wav"}, "No file matches"),
    ],
)
def test_bad_arguments(folder, options, message):
    with pytest.raises(xb.InputError, match=message):
        xb.open_archive(**{"paths": folder / "*/*", "window": 1000} | options)


def test_an_archive_writes_from_a_cluster_in_another_directory(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(members, "CHUNK_BYTES", 16_000)
    monkeypatch.chdir(folder)
    archive = xb.open_archive(Path("*/*.wav"), 1000, rpm=600, on_error="skip")
    monkeypatch.chdir(tmp_path)
    archive.to_netcdf("a.nc")
    with Client(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        archive.to_zarr("a.zarr")
    for name in ("a.zarr", "a.nc"):
        xr.testing.assert_identical(xr.load_dataarray(name), archive.compute())


def test_a_real_rig_opens_from_its_manifest(recordings):
    table = pd.read_csv(recordings / "cwru/manifest.csv", index_col="file")
    archive = xb.open_archive(
        recordings / "cwru/*.mat",
        4096,
        channel="*DE_time",
        fs=table.fs_hz,
        coords={"fault": table.label},
    ).compute()
    rows = table.loc[[Path(file).name for file in archive.file.values]]
    np.testing.assert_allclose(archive.fr, rows.shaft_hz, atol=1e-3)
    np.testing.assert_array_equal(archive.fault, rows.label)
    assert set(rows.index) == set(table.index)
