"""Each binary format, as its own library writes it."""

import warnings

import h5py
import nptdms
import numpy as np
import pytest
import pyuff
import scipy.io
import soundfile
import xarray as xr

import xbearing as xb
from xbearing.reading import members

FS = 12_000
VALUES = np.random.default_rng(0).uniform(-0.9, 0.9, (2, 3000))


def matlab(path, **options):
    run = {"de": VALUES[0], "fe": VALUES[1], "info": {"SampleRate": FS, "units": "g"}, "note": "x"}
    scipy.io.savemat(path, {"run": run, "rpm": 1500}, appendmat=False, **options)


def matlab_matrix(path):
    variables = {"rpm": 1500, "units": "g", "data": np.c_[np.arange(3000) / FS, VALUES.T]}
    scipy.io.savemat(path, variables, appendmat=False)


def matlab73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        cells = [file.create_dataset(f"#refs#/{n}", data=VALUES[[n]], chunks=True) for n in (0, 1)]
        file["run/x"] = np.array([[cell.ref for cell in cells]], h5py.ref_dtype)
        file["run/fs"], file["rpm"], file["units"] = [[FS]], [[1500.0]], np.uint16([[ord("g")]])
        file["units"].attrs["MATLAB_class"] = np.bytes_("char")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def tdms(path):
    properties = {"wf_increment": 1 / FS, "unit_string": "g"}
    with nptdms.TdmsWriter(path) as writer:
        for part in np.split(VALUES, 3, axis=1):
            channels = [nptdms.ChannelObject("run", f"ai{n}", part[n], properties) for n in (0, 1)]
            writer.write_segment([nptdms.RootObject({"RPM": 1500}), *channels])


def uff(path, binary=0):
    for node, values in enumerate(VALUES):
        fields = {"rsp_node": node, "rsp_dir": 3, "ref_node": 0, "ref_dir": 0, "func_type": 1}
        fields |= {"abscissa_spacing": 1, "abscissa_spec_data_type": 17, "binary": binary}
        fields |= {"ordinate_spec_data_type": 12, "orddenom_spec_data_type": 0, "type": 58}
        fields |= {"x": np.arange(3000) / FS, "data": values, "ordinate_axis_units_lab": "g"}
        # pyuff's binary writer leaves its file for the garbage collector to close.
        with warnings.catch_warnings(action="ignore", category=ResourceWarning):
            pyuff.UFF(str(path)).write_sets(fields, "add")


def npz(path):
    with path.open("wb") as file:
        times = np.arange(3000) / FS
        np.savez_compressed(file, t=times, de=VALUES[0], fe=VALUES[1], rpm=1500, units="g")


def npy(path):
    with path.open("wb") as file:
        np.save(file, np.c_[np.arange(3000) / FS, VALUES.T])


def records(path):
    with path.open("wb") as file:
        np.save(file, np.rec.fromarrays([np.arange(3000) / 12, *VALUES], names="time_ms,de,fe"))


def wav(path, subtype="DOUBLE", kind="WAV"):
    soundfile.write(path, VALUES.T, FS, subtype, format=kind)


# Each writer, with the shaft rate and units that it states.
WRITERS = {
    "matlab": (matlab, 25, "g"),
    "compressed matlab": (lambda path: matlab(path, do_compression=True), 25, "g"),
    "matlab matrix": (matlab_matrix, 25, "g"),
    "matlab73": (matlab73, 25, "g"),
    "tdms": (tdms, 25, "g"),
    "uff": (uff, None, "g"),
    "binary uff": (lambda path: uff(path, 1), None, "g"),
    "npz": (npz, 25, "g"),
    "npy": (npy, None, None),
    "records": (records, None, None),
    "wav": (wav, None, None),
    "rf64": (lambda path: wav(path, kind="RF64"), None, None),
}


@pytest.fixture(params=WRITERS)
def written(request, tmp_path):
    write, *stated = WRITERS[request.param]
    write(tmp_path / "run [1] 5% é")
    return tmp_path / "run [1] 5% é", *stated


def test_a_file_gives_what_it_states(written):
    path, fr, units = written
    result = xb.open_recording(path)
    np.testing.assert_allclose(result, VALUES, atol=1e-11)
    assert not isinstance(result.values.base, np.memmap)
    assert (result.fs, result.coords.get("fr"), result.attrs.get("units")) == (FS, fr, units)
    assert result.values.flags.writeable
    xr.testing.assert_identical(xr.open_dataset(path, engine="xbearing").signal, result)


@pytest.mark.parametrize("rate", [None, 8000])
def test_an_archive_read_in_parts_equals_the_recording(written, rate, monkeypatch):
    monkeypatch.setattr(members, "CHUNK_BYTES", 20_000)
    recording = xb.open_recording(written[0]).bearing.resample(rate or FS, dtype=float)
    expected = recording.bearing.windows(500, 100).transpose("window", ...)
    archive = xb.open_archive(written[0], 500, 100, resample=rate)
    np.testing.assert_array_equal(archive, expected)
    np.testing.assert_array_equal(archive.start, expected.start)


@pytest.mark.parametrize("kept", [0.001, 0.34, 0.6, 0.99])
def test_a_truncated_file_is_refused_on_opening(written, kept):
    path = written[0]
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    for call in (xb.open_recording, lambda path, fs: xb.open_archive(path, 100, fs=fs)):
        with pytest.raises(xb.InputError, match=r"run \[1\]"):
            call(path, fs=FS)


@pytest.mark.parametrize(
    ("subtype", "step"),
    [("PCM_16", 2**-15), ("PCM_24", 2**-23), ("PCM_32", 2**-31), ("FLOAT", 1e-7)],
)
def test_every_wav_depth_is_on_one_scale(tmp_path, subtype, step):
    wav(tmp_path / "a.WAV", subtype)
    np.testing.assert_allclose(xb.open_recording(tmp_path / "a.WAV"), VALUES, atol=step, rtol=0)


@pytest.mark.parametrize(
    ("write", "honest", "boastful"),
    [
        (npy, b"(3000, 3), }" + b" " * 9, b"(3000000000000, 3), }"),
        (uff, b"      3000", b"2000000000"),
        (wav, b"data" + (48_000).to_bytes(4, "little"), b"data\0\0\0\x70"),
        (matlab_matrix, np.int32([3000, 3]).tobytes(), np.int32([2**31 - 1, 3]).tobytes()),
    ],
)
def test_a_header_that_claims_too_much_is_refused(tmp_path, write, honest, boastful):
    path = tmp_path / "a"
    write(path)
    path.write_bytes(path.read_bytes().replace(honest, boastful))
    with pytest.raises(xb.InputError, match="less than its header claims"):
        xb.open_archive(path, 100)


def test_samples_that_hdf5_would_make_up_are_refused(tmp_path):
    with h5py.File(tmp_path / "a", "w", userblock_size=512) as file:
        file.create_dataset("x", (1, 10**6), float, chunks=(1, 1000))[0, :1000] = 1
    with pytest.raises(xb.InputError, match="less than its header claims"):
        xb.open_recording(tmp_path / "a", fs=FS, format="matlab73")


def test_pickles_are_never_loaded(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").mkdir, ()

    np.save(tmp_path / "a.npy", np.array([Trap(), Trap()]))
    np.savez(tmp_path / "a.npz", trap=np.array([Trap()]), x=VALUES[0])
    with pytest.raises(xb.InputError, match="pickled"):
        xb.open_recording(tmp_path / "a.npy", fs=FS)
    assert xb.open_recording(tmp_path / "a.npz", fs=FS).shape == (3000,)
    assert not (tmp_path / "ran").exists()


def test_tdms_channels_at_two_rates_must_be_picked(tmp_path):
    channels = [
        nptdms.ChannelObject("run", name, VALUES[0], {"wf_increment": step})
        for name, step in {"fast": 1e-4, "slow": 1e-3}.items()
    ]
    with nptdms.TdmsWriter(tmp_path / "a.tdms") as writer:
        writer.write_segment(channels)
    with pytest.raises(xb.MetadataError, match="channel="):
        xb.open_recording(tmp_path / "a.tdms")
    assert xr.open_dataset(tmp_path / "a.tdms", channel="run/slow").fs == 1000


def test_a_tdms_file_that_goes_on_at_another_rate_is_refused(tmp_path):
    for mode, step in (("w", 1e-4), ("a", 2e-4)):
        with nptdms.TdmsWriter(tmp_path / "a.tdms", mode) as writer:
            channel = nptdms.ChannelObject("run", "x", VALUES[0], {"wf_increment": step})
            writer.write_segment([channel])
    with pytest.raises(xb.InputError, match="rate changes"):
        xb.open_recording(tmp_path / "a.tdms")


def test_a_tdms_index_is_no_recording(tmp_path):
    with nptdms.TdmsWriter(str(tmp_path / "a.tdms"), index_file=True) as writer:
        writer.write_segment([nptdms.ChannelObject("run", "x", VALUES[0])])
    assert len(list(tmp_path.iterdir())) == 2
    assert xb.open_archive(tmp_path, 1000, fs=FS).shape == (3, 1000)


def test_a_wav_file_that_was_never_closed_is_refused_unlike_a_tagged_one(tmp_path):
    wav(tmp_path / "a.wav")
    whole = (tmp_path / "a.wav").read_bytes()
    (tmp_path / "a.wav").write_bytes(whole + b"TAG".ljust(128))
    np.testing.assert_array_equal(xb.open_recording(tmp_path / "a.wav"), VALUES)
    (tmp_path / "a.wav").write_bytes(whole + VALUES.tobytes())
    with pytest.raises(xb.InputError, match="more than its header counts"):
        xb.open_recording(tmp_path / "a.wav")


def test_netcdf_is_left_to_xarray(tmp_path, healthy):
    healthy.to_netcdf(tmp_path / "a.nc")
    with pytest.raises(xb.InputError, match=r"xarray\.open_dataset"):
        xb.open_recording(tmp_path / "a.nc")
