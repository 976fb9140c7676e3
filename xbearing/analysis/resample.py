"""Bring a signal to another sampling rate."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt
import pandas as pd
import xarray as xr

from xbearing import hints
from xbearing.bridge import clock, metadata
from xbearing.bridge.apply import TASK_BYTES, float_dtype
from xbearing.bridge.metadata import Data, Signal
from xbearing.bridge.results import in_callers_type, labelled_array, provenance, time_coordinate
from xbearing.errors import InputError, check_positive

if TYPE_CHECKING:
    from xbearing.kernels.polyphase import Resampler

Method = Callable[[np.ndarray, range, np.dtype], np.ndarray]


def resample(
    data: Data,
    fs: float,
    *,
    dtype: npt.DTypeLike = np.float32,
    variable: Hashable | None = None,
    dim: Hashable = "time",
) -> Data:
    """Change the sampling rate, with no aliasing and no delay.

    The filter is flat to 0.88 of the lower Nyquist frequency, and 80 dB down from that frequency
    on. Chunking does not change the values. ``fr`` and other coordinates along time are
    interpolated, and ``start`` is counted at the new rate.

    Parameters
    ----------
    data
        The signal.
    fs
        The new rate in Hz.
    dtype
        float32 or float64.
    variable, dim
        The variable of a Dataset (by default, all along ``dim``), and the dimension of the samples.

    Returns
    -------
    xarray.DataArray or xarray.Dataset
        The signal at the new rate, in the type of ``data``.

    See Also
    --------
    assign : To correct a rate that was stated wrongly.

    Examples
    --------
    >>> recording = xr.DataArray(np.zeros(48_000), dims="time").bearing.assign(fs=48_000)
    >>> recording.bearing.resample(12_000).sizes["time"]
    12000
    """
    fs, real = check_positive("fs", fs), float_dtype(dtype)
    names = [variable]
    if isinstance(data, xr.Dataset) and variable is None:
        names = metadata.signals_of(data, dim) or names
    signal, *others = (metadata.read(data, name, dim) for name in names)
    result = in_callers_type(data, signal, _resample(signal, fs, real))
    for other in others:
        if other.fs != signal.fs:
            raise InputError(f"{signal.name} and {other.name} differ in fs. Choose with variable=.")
        result[other.source.name] = _resample(other, fs, real).variable
    return result


def checked_cast(samples: np.ndarray, dtype: np.dtype, name: str) -> np.ndarray:
    """Convert rows of samples, unless that would round them away beneath their offset."""
    if not np.can_cast(samples.dtype, dtype) and dtype == np.float32:
        low, high = samples.min(axis=-1).astype(float), samples.max(axis=-1).astype(float)
        if ((low < high) & (high < low + 1e-4 * np.abs(low))).any():
            raise InputError(
                f"{name} has so large an offset that float32 would round the signal away. "
                "Pass dtype='float64'."
            )
    return samples.astype(dtype, copy=False)


def _resample(signal: Signal, fs: float, dtype: np.dtype) -> hints.DataArray:
    from xbearing.kernels.polyphase import Resampler

    resampler, dim = Resampler.between(signal.fs, fs), signal.dim
    method = partial(_filter, resampler, signal.name)
    samples = _along(signal.source.variable, dim, resampler, method, dtype)
    coords = {}
    for key, value in (*signal.coords.items(), *signal.values.items()):
        if dim in value.dims and key != dim:
            kind = np.dtype(float) if key == "fr" else value.dtype
            coords[key] = _along(value, dim, resampler, resampler.interpolate, kind)
        elif key == "start" and value.dtype.kind in "iu":
            start = (value.data * (fs / signal.fs)).round().astype(int)
            coords[key] = xr.Variable(value.dims, start, value.attrs)
    time = _times(signal, samples.sizes[dim], fs)
    attrs = provenance(signal, "resample", size=samples.sizes[dim], fs=fs)
    # The old times go first, since they contradict the new rate.
    timeless = signal.source.drop_vars([dim], errors="ignore")
    return labelled_array(
        replace(signal, source=timeless, stated_fs=fs), samples, attrs, coords, time=time
    )


def _filter(
    resampler: "Resampler", name: str, block: np.ndarray, outputs: range, dtype: np.dtype
) -> np.ndarray:
    return resampler.filter(checked_cast(block, dtype, name), outputs, dtype)


def _times(signal: Signal, size: int, fs: float) -> xr.Coordinates:
    """Return new times that start where the old ones did, as stamps if those were."""
    old = signal.coords.get(signal.dim)
    if old is None or old.dtype.kind not in "iufmM":
        return time_coordinate(size, fs, signal.dim)
    first = old[:1].to_index()[0]
    if old.dtype.kind in "mM":
        elapsed = pd.to_timedelta(np.rint(np.arange(size) * (1e9 / fs)), "ns")
        return xr.Coordinates({signal.dim: (signal.dim, first + elapsed, old.attrs)})
    unit = clock.unit_of(old, signal.fs) or 1.0
    return time_coordinate(size, fs, signal.dim, float(first) * unit)


def _along(
    value: xr.Variable, dim: Hashable, resampler: "Resampler", method: Method, dtype: np.dtype
) -> xr.Variable:
    rows = value.transpose(..., dim)
    outputs = range(resampler.size(value.sizes[dim]))
    if rows.chunks is None:
        array = method(rows.values, outputs, dtype)
    else:
        array = _lazily(rows.data, outputs, resampler, method, dtype)
    return xr.Variable(rows.dims, array, value.attrs).transpose(*value.dims)


def _lazily(
    array: Any, outputs: range, resampler: "Resampler", method: Method, dtype: np.dtype
) -> Any:
    from xbearing.analysis.overlap import overlapping

    room = TASK_BYTES // (dtype.itemsize * int(np.prod(array.chunksize[:-1])))
    reach = resampler.taps + 2
    step = max(min(resampler.size(array.chunksize[-1]), room), resampler.size(2 * reach))
    parts = [outputs[first : first + step] for first in outputs[::step]]
    array = overlapping(array, array.ndim - 1, [resampler.source(p).start for p in parts], reach)
    return array.map_blocks(
        partial(_block, method, outputs, step, dtype),
        chunks=(*array.chunks[:-1], tuple(map(len, parts))),
        meta=np.empty((0,) * array.ndim, dtype),
    )


def _block(
    method: Method,
    outputs: range,
    step: int,
    dtype: np.dtype,
    block: np.ndarray,
    block_id: tuple[int, ...],
) -> np.ndarray:
    return method(block, outputs[block_id[-1] * step :][:step], dtype)
