import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import xbearing as xb


def recording(overlap, size=4096, windows=20):
    whole = xb.tutorial.healthy_machine(1, size * windows)[0].drop_vars("start").drop_attrs()
    return whole.bearing.windows(size, overlap)


@given(
    st.lists(st.integers(1, 6), min_size=2, max_size=9), st.floats(0.01, 0.99), st.integers(0, 99)
)
def test_each_file_is_whole_on_one_side(counts, fraction, seed):
    files = np.repeat([f"{n}.mat" for n in range(len(counts))], counts)
    start = np.concatenate([np.arange(count) for count in counts])
    coords = {"file": ("window", files), "start": ("window", start)}
    data = xr.DataArray(np.zeros((len(files), 4)), coords, ("window", "order"))
    training, validation = xb.split(data, fraction=fraction, seed=seed)
    assert not set(training.file.values) & set(validation.file.values)
    assert len(training) + len(validation) == len(data)
    assert min(len(training), len(validation)) > 0
    assert abs(len(validation) - fraction * len(data)) <= max(counts)


@given(st.integers(0, 30), st.floats(0.1, 0.5), st.integers(0, 99))
def test_no_sample_of_a_recording_is_on_both_sides(overlap, fraction, seed):
    numbers = xr.DataArray(np.arange(1000), dims="time").bearing.assign(fs=100)
    windows = numbers.bearing.windows(40, overlap)
    training, validation = xb.split(windows, fraction=fraction, seed=seed)
    shares = np.isin(windows, validation).any(axis=1)
    xr.testing.assert_identical(training, windows[~shares])
    assert abs(len(validation) - fraction * len(windows)) <= 0.5


def test_signals_and_spectra_split_like_their_carriers():
    healthy = recording(overlap=0.75)
    synthetic = healthy.chunk(window=16).bearing.synthesize(replicas=2, seed=0)
    expected = [side.start.values.tolist() for side in xb.split(healthy, seed=3)]
    for data in (synthetic, synthetic.bearing.order_spectrum()):
        sides = xb.split(data, seed=3)
        assert [side.start.values.tolist() for side in sides] == expected
        assert all(side.signal.chunks and side.sizes["replica"] == 2 for side in sides)


def test_no_sample_is_read(healthy):
    lazy = healthy.assign_coords(file=("window", list("aabbcc"))).chunk(window=2)
    lazy = lazy.copy(data=lazy.data.map_blocks(lambda _: 1 / 0, meta=lazy.data._meta))
    sides = xb.split(lazy.bearing.synthesize(seed=0), fraction=0.3, seed=0)
    assert [side.sizes["window"] for side in sides] == [4, 2]


def test_overlap_counts_across_other_groups():
    healthy = recording(overlap=0.5, windows=5)
    loaded = healthy.assign_coords(load=("window", [0] * 6 + [1] * 3))
    training, validation = xb.split(loaded, by="load", seed=0)
    assert np.abs(training.start.values[:, None] - validation.start.values).min() == 4096


def test_windows_of_different_files_do_not_overlap(healthy):
    files = {"file": list("aaabbb"), "load": [0, 0, 0, 1, 1, 1], "start": [0, 9, 18] * 2}
    labelled = healthy.assign_coords({key: ("window", value) for key, value in files.items()})
    assert [len(side) for side in xb.split(labelled, by="load", seed=0)] == [3, 3]


def test_the_seed_chooses_the_split():
    healthy = recording(overlap=0)
    assert len({int(xb.split(healthy, seed=seed)[1].start[0]) for seed in range(8)}) > 3


def test_a_dimension_of_machines_is_split(healthy):
    training, validation = xb.split(healthy.expand_dims(pump=list("abcde")), by="pump", seed=0)
    assert sorted([*training.pump.values, *validation.pump.values]) == list("abcde")


def test_unlabelled_windows_are_numbered(healthy):
    for side in xb.split(healthy.drop_vars("start"), seed=0):
        np.testing.assert_array_equal(side, healthy.values[side.window])


def test_spectra_without_their_size_need_the_window_length():
    spectra = recording(overlap=0.5).bearing.order_spectrum()
    with pytest.raises(xb.InputError, match="window="):
        xb.split(spectra.drop_vars("window_size"))
    stated = xb.split(spectra.drop_vars("window_size"), seed=0, window=4096)
    np.testing.assert_array_equal(stated[0].start, xb.split(spectra.drop_attrs(), seed=0)[0].start)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "replica"}, "both sides"),
        ({"by": "beta"}, "both sides"),
        ({"by": "pump"}, "no 'pump'"),
        ({"by": "file"}, "by='start'"),
        ({"fraction": 1}, "between 0 and 1"),
        ({"by": "start", "window": 10**6}, "Every training window"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(options, message, healthy):
    synthetic = healthy.assign_coords(file="a.mat").bearing.synthesize(replicas=2)
    with pytest.raises(xb.InputError, match=message):
        xb.split(synthetic, **options)


@pytest.mark.parametrize("fs", [10_000, 48_000])
def test_spectra_of_resampled_windows_split_as_the_windows_do(fs):
    windows = xb.tutorial.healthy_machine(1, 60_000)[0].bearing.windows(4800, overlap=0.75)
    spectra = windows.bearing.resample(fs).bearing.order_spectrum()
    for before, after in zip(xb.split(windows, seed=0), xb.split(spectra, seed=0), strict=True):
        np.testing.assert_array_equal(after.start, before.start * fs // 12_000)


def counting(size, first=0):
    return xr.DataArray(first + np.arange(size), dims="time", name="n").bearing.assign(fs=100)


@pytest.mark.parametrize("seed", range(3))
def test_machines_without_files_are_recordings_of_their_own(seed):
    parts = [counting(900 + 90 * n, 10_000 * n).bearing.windows(40, 20) for n in range(4)]
    parts = [part.assign_coords(pump=("window", [n] * len(part))) for n, part in enumerate(parts)]
    fleet = xr.concat(parts, "window")
    assert sum(map(len, xb.split(fleet, by="pump", seed=seed))) == len(fleet)


def test_windows_that_were_cut_again_do_not_leak():
    twice = counting(1000).bearing.windows(200, 100).rename(window="segment").bearing.windows(40)
    np.testing.assert_array_equal(twice.start, twice.isel(time=0))
    with pytest.raises(xb.InputError, match="'segment'"):
        xb.split(twice)
    training, validation = xb.split(twice, by="segment", seed=0)
    assert not np.isin(training, validation).any()


def test_labels_may_be_data_variables():
    windows = counting(1000).bearing.windows(40, 30).reset_coords()
    training, validation = xb.split(windows, seed=0)
    assert "start" in training.data_vars
    assert not np.isin(training.n, validation.n).any()


def test_two_syntheses_of_unlabelled_carriers_stay_together(healthy):
    parts = [healthy.drop_vars("start").bearing.synthesize(seed=seed).signal for seed in (0, 1)]
    training, validation = xb.split(xr.concat(parts, "window"), seed=0)
    assert not np.isin(training.carrier_std, validation.carrier_std).any()


@pytest.mark.parametrize("chunks", [None, {}])
def test_the_sides_of_a_store_stay_lazy_and_can_be_written(tmp_path, chunks):
    windows = (
        counting(4480).bearing.windows(40).assign_coords(file=("window", np.arange(112) // 29))
    )
    windows.chunk(window=16).to_zarr(tmp_path / "all")
    stored = xr.open_dataarray(tmp_path / "all", engine="zarr", chunks=chunks)
    for number, side in enumerate(xb.split(stored, seed=0)):
        assert set(side.variable.chunksizes["window"][:-1]) <= {side.variable.data.chunksize[0]}
        side.drop_encoding().to_zarr(tmp_path / str(number))
        np.testing.assert_array_equal(side.isel(time=0), side.start)


def test_blocks_of_joined_recordings_do_not_leak():
    parts = [counting(1000, 10_000 * n).bearing.windows(40, 30) for n in range(2)]
    joined = xr.concat(parts, "window")
    blocks = joined.assign_coords(block=("window", np.arange(len(joined)) // 10))
    training, validation = xb.split(blocks, by="block", seed=0)
    assert not np.isin(training, validation).any()


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(1, 9)), min_size=2, max_size=12),
    st.floats(0.01, 0.99),
    st.integers(0, 99),
)
def test_each_class_with_two_files_is_on_both_sides(files, fraction, seed):
    classes, counts = np.transpose(files)
    labels = {"file": np.arange(len(files)).repeat(counts), "fault": classes.repeat(counts)}
    coords = {name: ("window", values) for name, values in labels.items()}
    data = xr.DataArray(np.zeros((counts.sum(), 4)), coords, ("window", "time"))
    training, validation = xb.split(data, fraction=fraction, seed=seed)
    assert not set(training.file.values) & set(validation.file.values)
    assert min(len(training), len(validation)) > 0
    if several := set(np.flatnonzero(np.bincount(classes) > 1)):
        assert (set(training.fault.values), set(validation.fault.values)) == (set(classes), several)


@pytest.mark.parametrize("seed", range(3))
def test_classes_that_follow_each_other_in_one_recording_are_on_both_sides(seed):
    windows = counting(1220).bearing.windows(40, 20)
    labelled = windows.assign_coords(fault=("window", np.repeat(["normal", "inner", "ball"], 20)))
    training, validation = xb.split(labelled, seed=seed)
    assert not np.isin(training, validation).any()
    assert len(set(training.fault.values)) == 3
    assert np.unique(validation.fault, return_counts=True)[1].tolist() == [4, 4, 4]


def test_no_dimension_that_a_synthesis_adds_is_split(healthy):
    model = xb.HannPulse(duty=[0.04, 0.05], beta=[(0.2, 0.5), (0.5, 1)])
    spectra = healthy.bearing.synthesize(model=model, replicas=2, seed=0).bearing.band_spectra()
    added = set(spectra.dims) - set(healthy.dims)
    assert added > {"duty", "beta_range", "band"}
    for dim in added:
        with pytest.raises(xb.InputError, match="both sides"):
            xb.split(spectra, by=dim)


def test_the_records_of_a_file_do_not_overlap(healthy):
    labels = {"record": ("window", [0, 0, 1, 1, 2, 2]), "start": ("window", [0, 4096] * 3)}
    sides = xb.split(healthy.assign_coords(**labels, file="a.mat"), by="record", seed=0)
    assert [len(side) for side in sides] == [4, 2]
