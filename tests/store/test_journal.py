"""Wherever a write stops, the store is whole, old or new, or does not open."""

import errno
import itertools
import shutil
import warnings

import dask
import numpy as np
import pytest
import xarray as xr

from tests.stores import assert_holds, contents
from xbearing.store.folder import Folder


def version(number, *names):
    values = np.full((2, 2**15), number, "f4")
    variables = {"signal": (("window", "time"), values), **dict.fromkeys(names, number)}
    return xr.Dataset(variables).chunk(window=1)


def opened(path, **options):
    with warnings.catch_warnings():
        # Without consolidated metadata, Zarr remarks on the files of an unfinished job.
        warnings.filterwarnings("ignore", "Object at")
        try:
            return xr.open_zarr(path, chunks=None, **options).load().drop_attrs()
        except (FileNotFoundError, ValueError):
            return None


def fail_at(number, patch):
    """Let ``number`` changes to the store succeed, and none after."""
    count, write, remove = itertools.count(), Folder.write, Folder.remove

    def attempt(change, *arguments):
        if next(count) >= number:
            raise OSError(errno.ENOSPC, "No space left on device")
        change(*arguments)

    patch.setattr(Folder, "write", lambda *arguments: attempt(write, *arguments))
    patch.setattr(
        Folder, "remove", lambda self, keys: [attempt(remove, self, [key]) for key in sorted(keys)]
    )


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_write_may_stop_after_any_change(overwrite, tmp_path):
    old, new = version(1, "age", "beta"), version(2, "beta", "gain")
    start, unbroken = tmp_path / "start", tmp_path / "unbroken"
    start.mkdir()
    if overwrite:
        old.bearing.to_zarr(start)
    new.bearing.to_zarr(shutil.copytree(start, unbroken), overwrite)

    for number in itertools.count():
        path = shutil.copytree(start, tmp_path / str(number))
        try:
            with pytest.MonkeyPatch.context() as patch, dask.config.set(scheduler="sync"):
                fail_at(number, patch)
                new.bearing.to_zarr(path, overwrite)
            break
        except OSError:
            found, listed = opened(path), opened(path, consolidated=False)
        assert found is not None or not overwrite
        assert found is None or found.equals(new) or (overwrite and found.equals(old))
        assert listed is None or listed.equals(found)
        new.bearing.to_zarr(path, overwrite)
        assert_holds(path, new, consolidated=False)
        assert len(contents(path)) == len(contents(unbroken))
    assert number > 15
