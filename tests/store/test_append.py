"""A store that grows holds what one write would have left."""

import shutil
import tempfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import xbearing as xb
from tests.stores import assert_holds, carriers, contents, intercepted, job, recordings, stamps


def grow(path, *results, along="window"):
    for result in results:
        result.bearing.to_zarr(path, append=along)


CALLS = {
    "signals": lambda x: job(x, replicas=2),
    "augmented spectra": lambda x: job(x).bearing.augment(seed=1).bearing.order_spectrum(),
    "time first": lambda x: x.transpose().chunk(window=4).bearing.augment(seed=1),
    "arithmetic": lambda x: job(x) * 2,
    "spectra in memory": lambda x: x.bearing.order_spectrum(),
}
DAYS = {
    "growing": ["a", "ab", "abcd"],
    "rolling": ["ab", "bc", "cd"],
    "new alone": ["a", "bc", "d"],
}


@pytest.mark.parametrize(
    ("call", "days"),
    [*(("signals", days) for days in DAYS), *((c, "rolling") for c in [*CALLS][1:])],
)
def test_days_add_up_to_one_write_and_a_repeat_adds_nothing(call, days, path):
    results = [CALLS[call](recordings(names)) for names in DAYS[days]]
    grow(path, *results)
    assert_holds(path, CALLS[call](recordings("abcd")), consolidated=False)
    before = contents(path)
    grow(path, results[-1], results[0])
    assert contents(path) == before


@settings(max_examples=10)
@given(
    st.lists(
        st.tuples(st.sets(st.integers(0, 15), min_size=1), st.integers(0, 5)),
        min_size=2,
        max_size=3,
    )
)
def test_rows_are_kept_once_in_the_order_of_their_arrival(days):
    values = np.random.default_rng(0).normal(size=(2, 16, 3000))
    data = xr.DataArray(values, {"row": np.arange(16)}, ("fault", "row", "time"), name="x")
    with tempfile.TemporaryDirectory() as folder:
        for rows, chunk in days:
            part = data.sel(row=sorted(rows))
            grow(folder, part.chunk(row=chunk) if chunk else part, along="row")
        arrived = dict.fromkeys(row for rows, _ in days for row in sorted(rows))
        assert_holds(folder, data.sel(row=list(arrived)))


def test_files_that_sort_between_the_stored_ones_get_draws_of_their_own(path):
    grow(path, *(job(recordings(names)) for names in ("bd", "abcd", "abcde")))
    assert_holds(path, job(recordings("bdace")))


def test_rows_selected_after_the_synthesis_keep_draws_apart(path):
    def later_windows(names):
        result = job(recordings(names))
        return result.isel(window=result.start.values > 0)

    grow(path, *map(later_windows, ("a", "ab", "c", "cd")))
    stored = xr.open_zarr(path)
    xr.testing.assert_equal(stored.isel(window=range(4)), later_windows("ab"))
    assert len(np.unique(stored.beta.sel(fault="outer"))) == stored.sizes["window"] == 8


def test_only_what_is_new_is_read_computed_and_written(path, kernel_rows):
    grow(path, job(recordings("abc")))
    before, reads = stamps(path), []
    kernel_rows.clear()
    grow(path, job(intercepted(recordings("abcd"), reads.append)))
    # The new windows, and the last old one as a check.
    assert (sum(kernel_rows), set(reads)) == (4, {4, 5})
    assert len(before.items() - stamps(path).items()) == 1


def test_a_dataset_from_before_an_append_keeps_its_values(path):
    grow(path, job(recordings("a")))
    before = xr.open_zarr(path)
    grow(path, job(recordings("ab")))
    xr.testing.assert_equal(before, job(recordings("a")))


@pytest.mark.parametrize("lazy", [False, True])
def test_labels_may_outgrow_those_of_the_first_day(lazy, path):
    def report(file, label, recorded, load):
        variables = {"label": ("file", [label]), "load": ("file", [load])}
        day = xr.Dataset(
            variables, {"file": [file], "recorded": ("file", pd.to_datetime([recorded]))}
        )
        return day.chunk() if lazy else day

    days = [
        ("a", "ball", "2024-01-01", 1),
        ("später/b.mat", "inner+outer", "2024-01-02T03:04:05.123456789", 1.5),
        ("c", "", "NaT", 2),
    ]
    grow(path, *(report(*day) for day in days), along="file")
    stored = xr.open_zarr(path, consolidated=False)
    for name, values in zip(
        ("file", "label", "recorded", "load"), zip(*days, strict=True), strict=True
    ):
        expected = np.array(values, "M8[ns]") if name == "recorded" else values
        np.testing.assert_array_equal(stored[name], expected)


OTHER_JOBS = {
    "seed": lambda: job(recordings("c"), seed=1),
    "model": lambda: job(recordings("c"), model=xb.HannPulse(gain=41)),
    "faults": lambda: job(recordings("c"), faults=["normal", "outer", "inner", "cage"]),
    "order of the faults": lambda: job(recordings("c")).isel(fault=[1, 0, 2, 3]),
    "length": lambda: job(recordings("c")[:, :4000]),
    "precision": lambda: job(recordings("c"), dtype="f8"),
    "lost label": lambda: job(recordings("c")).drop_vars("fr"),
    "new label": lambda: job(recordings("c")).assign_coords(load=("window", [1, 2, 3])),
    "arithmetic": lambda: job(recordings("abc")) * 2,
    "a stored label": lambda: job(recordings("abc")).assign_coords(
        fr=lambda x: x.fr.compute() + (np.arange(9) == 0)
    ),
    "a name used again": lambda: job(recordings("cd").assign_coords(file=recordings("bd").file)),
}


@pytest.fixture(scope="module")
def two_files(tmp_path_factory):
    grow(path := tmp_path_factory.mktemp("stored"), job(recordings("ab")))
    return path


@pytest.mark.parametrize("other", OTHER_JOBS)
def test_another_job_is_not_appended(other, two_files, path):
    shutil.copytree(two_files, path)
    with pytest.raises(xb.InputError, match=r"another job, made with seed=0"):
        grow(path, OTHER_JOBS[other]())
    assert contents(path) == contents(two_files)


def test_draws_that_are_already_made_are_not_repeated(path):
    grow(path, job(recordings("a")).compute(), job(recordings("ab")).compute())
    with pytest.raises(xb.InputError, match=r"repeat the random draws.*chunk"):
        grow(path, job(recordings("c")).compute())
    assert_holds(path, job(recordings("ab")))


@pytest.mark.parametrize(
    ("data", "along"),
    [
        (carriers().drop_vars("start"), "window"),
        (recordings("ab").drop_vars("file"), "window"),
        (carriers(), "file"),
    ],
)
def test_rows_must_be_told_apart(data, along, path):
    with pytest.raises(xb.InputError, match="label of its own"):
        grow(path, data, along=along)
    assert not path.exists()


def test_a_first_write_that_was_stopped_may_have_grown_since(path):
    broken = recordings("ab")
    broken[5] = 0
    with pytest.raises(xb.InvalidWindowError):
        grow(path, job(broken))
    with pytest.raises(xb.InputError, match="seed=0"):
        grow(path, job(recordings("abc"), seed=1))
    grow(path, job(recordings("abc")))
    assert_holds(path, job(recordings("abc")))


@pytest.mark.parametrize("listed", [False, True])
def test_a_growing_archive_leaves_no_folder_in_the_store(listed, path, tmp_path):
    folder = tmp_path / "private"

    def synthetic():
        files = sorted(folder.rglob("*.npy")) if listed else folder / "*/*.npy"
        archive = xb.open_archive(files, 4096, fs=12_000, fr=30, on_error="skip")
        return job(archive.bearing.assign(geometry=xb.tutorial.GEOMETRY))

    for day in "12":
        (folder / day).mkdir(parents=True)
        np.save(folder / day / "a.npy", recordings(day).values.ravel())
        (folder / day / "broken.npy").write_text("no array")
        grow(path, synthetic())
    assert_holds(path, synthetic())
    assert "private" not in str(xr.open_zarr(path).load().to_dict(data=False))
    assert set(xr.open_zarr(path).file.values) == {"1/a.npy", "2/a.npy"}


def test_the_records_of_a_file_are_rows_of_their_own(path):
    labels = {"file": ["a.mat"] * 6, "record": [0, 0, 0, 1, 1, 1]}
    records = recordings("ab").assign_coords({k: ("window", v) for k, v in labels.items()})
    grow(path, job(records[:3]), job(records[3:]))
    assert_holds(path, job(records))
