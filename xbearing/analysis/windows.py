"""Cut recordings into windows."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from xbearing.bridge import metadata
from xbearing.bridge.apply import TASK_BYTES
from xbearing.bridge.metadata import Data, Signal
from xbearing.bridge.results import in_callers_type, labelled_array, provenance, time_coordinate
from xbearing.errors import InputError, check_count, check_number, check_positive

START_ATTRS = {"long_name": "first sample of the window in its recording"}


def windows(
    data: Data,
    size: int | None = None,
    overlap: float = 0,
    *,
    seconds: float | None = None,
    revolutions: float | None = None,
    variable: Hashable | None = None,
    dim: Hashable = "time",
) -> Data:
    """Cut ``time`` into ``(window, time)``, leaving out a remainder shorter than a window.

    In-memory windows are read-only views of the input, in its own dtype. ``start`` gives each
    window's first sample, and ``start_time`` its time stamp if the recording has those.

    Parameters
    ----------
    data
        The recording.
    size
        Samples in a window.
    overlap
        What neighbours share: a number of samples, or a fraction below 1.
    seconds, revolutions
        In place of ``size``. Revolutions are those of the slowest signal, at its mean shaft rate.
    variable, dim
        The variable of a Dataset, and the dimension of the samples.

    Returns
    -------
    xarray.DataArray or xarray.Dataset
        The windows, in the type of ``data``.

    See Also
    --------
    open_archive : Windows straight from many files.

    Examples
    --------
    >>> import numpy as np, xarray as xr
    >>> recording = xr.DataArray(np.zeros(1000), dims="time").bearing.assign(fs=1000)
    >>> recording.bearing.windows(400, overlap=0.5).start.values
    array([  0, 200, 400, 600])
    """
    signal = metadata.read(data, variable, dim)
    if "window" in signal.source.dims:
        raise InputError(
            f"{signal.name} is already cut into windows. "
            "To cut them further, first use .rename(window='segment')."
        )
    size = _size(signal, size, seconds, revolutions)
    step = window_step(size, overlap)
    if size > signal.size:
        raise InputError(
            f"{signal.name} has {signal.size} samples, too few for one window of {size}. "
            "Choose a shorter window."
        )

    cut = partial(_cut, dim=dim, size=size, step=step)
    start = np.arange(0, signal.size - size + 1, step)
    carried: dict[Any, xr.Variable] = {**signal.coords, **signal.values}
    coords = {key: cut(value) for key, value in carried.items() if dim in value.dims and key != dim}
    # Windows that are cut again go on counting from the start of their recording.
    earlier = carried["start"] if "start" in carried and _counts(carried["start"], dim) else 0
    coords["start"] = earlier + xr.Variable("window", start)
    coords["start"].attrs = START_ATTRS
    if dim in carried and carried[dim].dtype.kind == "M":
        coords["start_time"] = xr.Variable("window", carried[dim].to_index()[start])
    attrs = provenance(signal, "windows", size=size, overlap=size - step)
    time = time_coordinate(size, signal.fs, dim)
    return in_callers_type(
        data, signal, labelled_array(signal, cut(signal.source.variable), attrs, coords, time=time)
    )


def window_step(size: int, overlap: float) -> int:
    """Return the samples from one window's start to the next's."""
    shared = check_number("overlap, in samples or as a fraction,", overlap, 0, size - 1)
    if shared >= 1 and not shared.is_integer():
        raise InputError(f"overlap must be whole samples or a fraction below 1, not {overlap!r}.")
    return max(1, size - round(shared * size if shared < 1 else shared))


def _size(
    signal: Signal, size: int | None, seconds: float | None, revolutions: float | None
) -> int:
    if [size, seconds, revolutions].count(None) != 2:
        raise InputError("Give a window's length once: as size (samples), seconds or revolutions.")
    if revolutions is not None:
        fr = signal.require("fr")
        rates = (fr.mean([signal.dim]) if signal.dim in fr.dims else fr).values
        if not (rates > 0).any():
            raise InputError(f"The shaft of {signal.name} never turns. Give size or seconds.")
        seconds = check_positive("revolutions", revolutions) / rates[rates > 0].min()
    if seconds is not None:
        size = round(check_positive("seconds", seconds) * signal.fs)
    return check_count("A window's size in samples", size, minimum=2)


def _counts(start: xr.Variable, dim: Hashable) -> bool:
    return start.dtype.kind in "iu" and dim not in start.dims


def _cut(value: xr.Variable, dim: Hashable, size: int, step: int) -> xr.Variable:
    axis = value.get_axis_num(dim)
    dims = (*value.dims[:axis], "window", *value.dims[axis:])
    view = _lazy_view if value.chunks is not None else _view
    return xr.Variable(dims, view(value.data, axis, size, step), value.attrs)


def _view(array: Any, axis: int, size: int, step: int) -> Any:
    sliding = np.lib.stride_tricks.sliding_window_view(array, size, axis=axis)
    return np.moveaxis(sliding[(slice(None),) * axis + (slice(None, None, step),)], -1, axis + 1)


def _lazy_view(array: Any, axis: int, size: int, step: int) -> Any:
    from xbearing.analysis.overlap import overlapping

    count, shared = (array.shape[axis] - size) // step + 1, size - step
    array = array[(slice(None),) * axis + (slice(count * step + shared),)]
    window_bytes = size * array.itemsize * np.prod(array.chunksize) // array.chunksize[axis]
    per_chunk = min(round(array.chunksize[axis] / step), TASK_BYTES // window_bytes)
    per_chunk = int(max(per_chunk, 1, -(-shared // step)))
    whole, rest = divmod(count, per_chunk)
    counts = (per_chunk,) * whole + ((rest,) if rest else ())
    array = overlapping(array, axis, range(0, count * step, per_chunk * step), shared)
    chunks = list(array.chunks)
    chunks[axis : axis + 1] = [counts, (size,)]
    meta = np.empty((0,) * len(chunks), array.dtype)
    return array.map_blocks(
        _view, axis, size, step, chunks=tuple(chunks), new_axis=axis + 1, meta=meta
    )
