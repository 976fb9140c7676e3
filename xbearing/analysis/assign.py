"""Attach metadata to a signal."""

from collections.abc import Hashable, Mapping

import numpy as np
import xarray as xr

from xbearing.bridge import metadata
from xbearing.bridge.metadata import Data
from xbearing.bridge.results import TIME_ATTRS, label, like, time_coordinate
from xbearing.errors import MetadataError
from xbearing.geometry import ORDERS, Geometry

Value = float | xr.DataArray | None


def assign(
    data: Data,
    *,
    fs: float | None = None,
    fr: Value = None,
    rpm: Value = None,
    geometry: Geometry | Mapping[str, float] | None = None,
    bpfo: Value = None,
    bpfi: Value = None,
    bsf: Value = None,
    ftf: Value = None,
    variable: Hashable | None = None,
    dim: Hashable = "time",
) -> Data:
    """Check metadata, and attach it as coordinates.

    What is not given is kept from the coordinates or attrs. The sampling rate must be known
    afterwards, since the result always has a time coordinate.

    Parameters
    ----------
    fs
        Sampling rate in Hz.
    fr, rpm
        Shaft rate in Hz, or in revolutions a minute. A DataArray may vary along any dimension.
    geometry
        Supplies the four fault orders.
    bpfo, bpfi, bsf, ftf
        Single orders, which override ``geometry``. A DataArray may vary along all but time.
    variable, dim
        The variable of a Dataset, and the dimension of the samples.

    Examples
    --------
    >>> import numpy as np, xarray as xr
    >>> samples = xr.DataArray(np.zeros(4096), dims="time")
    >>> float(samples.bearing.assign(fs=12_000, rpm=1800).fr)
    30.0
    """
    if isinstance(data, xr.Dataset) and variable is None:
        # Coordinates belong to the whole Dataset, so any of its signals will do.
        variable = next(iter(metadata.signals_of(data, dim)), None)
    source = metadata.pick(data, variable, dim)
    given = metadata.given_values(
        source, geometry, fs=fs, fr=fr, rpm=rpm, bpfo=bpfo, bpfi=bpfi, bsf=bsf, ftf=ftf
    )
    if fs is not None and _times_follow_another_rate(source, dim, fs):
        first = source[dim].values[0] * source["fs"].values.flat[0] / fs
        data = data.assign_coords(time_coordinate(source.sizes[dim], fs, dim, first))
        source = metadata.pick(data, variable, dim)
    signal = metadata.read(data, variable, dim, given)
    _refuse_impossible(signal.values)

    time = signal.coords.get(dim)
    if time is None or metadata.counts_samples(time):
        first = 0.0 if time is None else float(time[0].values) / signal.fs
        times = time_coordinate(signal.size, signal.fs, dim, first)
    else:
        times = None
    along_time = {k: v for k, v in signal.coords.items() if dim in v.dims and k != dim}
    result = label(signal, source.variable, signal.attrs, along_time, time=times)
    clock = result.coords.variables[dim]
    if clock.dtype.kind in "iuf" and "units" not in clock.attrs:
        clock.attrs = {**TIME_ATTRS, **clock.attrs}
    return like(data, signal, result)


def _times_follow_another_rate(source: xr.DataArray, dim: Hashable, fs: float) -> bool:
    """Tell whether the times were only worked out from the rate that is being corrected."""
    coords = source.coords.variables
    if dim not in coords or coords[dim].attrs != TIME_ATTRS or "fs" not in coords:
        return False
    first, last = coords[dim][[0, -1]].values
    steps = (last - first) * coords["fs"].values
    return bool(np.all((coords["fs"].values != fs) & np.isclose(steps, source.sizes[dim] - 1)))


def _refuse_impossible(values: Mapping[str, xr.Variable]) -> None:
    known = {k: metadata.compact(v) for k, v in values.items() if v.chunks is None}
    if "fr" in known and (known["fr"].values < 0).any():
        raise MetadataError("The shaft rate is negative in places. Pass its absolute value.")
    for key in known.keys() & ORDERS:
        # NaN is an order that is unknown, as in the padding of a join.
        orders = known[key].values[~np.isnan(known[key].values)]
        if not (np.isfinite(orders) & (orders > 0)).all() or (key == "ftf" and (orders >= 1).any()):
            raise MetadataError(
                f"No bearing has {key} from {orders.min():g} to {orders.max():g}. Orders are "
                "positive multiples of the shaft rate, not Hz, and ftf is below 1."
            )
