"""Jobs to write, and checks of what was written."""

from pathlib import Path

import numpy as np
import xarray as xr

import xbearing as xb
from xbearing.store.journal import RETIRED


def carriers(windows=6):
    return xb.tutorial.healthy_machine(windows, size=4096)


def recordings(names="abcde", windows=3):
    """Return the windows of some files, each of which has the samples that its name gives it."""
    parts = [
        xb.tutorial.healthy_machine(windows, size=4096, seed=ord(name[-1])).assign_coords(
            file=("window", np.full(windows, f"{name}.mat", object))
        )
        for name in names
    ]
    return xr.concat(parts, "window", coords="minimal", compat="equals")


def job(healthy=None, seed=0, **options):
    healthy = carriers() if healthy is None else healthy
    lazy = healthy if healthy.chunks else healthy.chunk(window=2)
    return lazy.bearing.synthesize(seed=seed, **options)


def intercepted(healthy, hook):
    """Return lazy carriers that call ``hook`` with each chunk's number as it is read."""

    def read(block, block_id):
        hook(block_id[0])
        return block

    lazy = healthy.chunk(window=2)
    return lazy.copy(data=lazy.data.map_blocks(read, meta=np.empty((0, 0), lazy.dtype)))


def assert_holds(store, expected, **options):
    stored = xr.open_zarr(store, **options).load()
    expected = expected.to_dataset() if isinstance(expected, xr.DataArray) else expected
    expected = expected.assign_attrs(xbearing_format=1, xbearing_version=xb.__version__)
    xr.testing.assert_identical(stored, expected.compute())


def contents(folder):
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def live(folder):
    """Return the files that a reader can use, which leaves out what an overwrite has retired."""
    arrays = {*xr.open_zarr(folder).variables, "zarr.json"}
    files = contents(folder).items()
    return {key for key, content in files if content != RETIRED and key.split("/")[0] in arrays}


def stamps(folder):
    """Tell a signal's file that was kept from one that was written again."""
    files = Path(folder, "signal").rglob("0")
    return {f: (f.stat().st_ino, f.stat().st_mtime_ns) for f in files if f.is_file()}
