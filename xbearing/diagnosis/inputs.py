"""Bring what a Diagnoser is given into one form, and refuse what does not suit it."""

import math
from collections.abc import Hashable
from typing import Any, cast

import xarray as xr

from xbearing.analysis.assign import assign
from xbearing.bridge import metadata
from xbearing.diagnosis.fitted import Fitted
from xbearing.errors import InputError


def as_windows(
    data: xr.DataArray | xr.Dataset, variable: Hashable | None, dim: Hashable
) -> xr.DataArray:
    """Return the signal with its metadata as coordinates and its samples along ``time``."""
    if not isinstance(data, xr.DataArray | xr.Dataset):
        raise InputError(
            f"Windows must be a DataArray or a Dataset, not {type(data).__name__}. Wrap them: "
            "xarray.DataArray(values, dims=('window', 'time')).bearing.assign(fs=..., fr=...)."
        )
    windows = metadata.pick(assign(cast(Any, data), variable=variable, dim=dim), variable, dim)
    if dim == "time":
        return windows
    moved = {"time": "snapshot"} if "time" in (*windows.dims, *windows.coords) else {}
    return windows.rename(moved).rename({dim: "time"})


def channel_names(windows: xr.DataArray) -> list[Any]:
    return list(windows["channel"].values.tolist()) if "channel" in windows.dims else []


def suited(fitted: Fitted, windows: xr.DataArray) -> xr.DataArray:
    """Refuse windows unlike those that were fitted, and put their channels in the same order."""
    fs, size, channels = float(windows["fs"]), windows.sizes["time"], channel_names(windows)
    if not math.isclose(fs, fitted.fs, rel_tol=1e-3):
        raise InputError(
            f"The windows are sampled at {fs:g} Hz, but the Diagnoser was fitted at "
            f"{fitted.fs:g} Hz. Use .bearing.resample({fitted.fs:g}), or fit at this rate."
        )
    if size != fitted.size:
        raise InputError(
            f"The windows have {size} samples, but the Diagnoser was fitted on {fitted.size}. "
            f"Cut the recording with .bearing.windows({fitted.size}), or fit on this length."
        )
    if channels == fitted.channels or max(len(channels), len(fitted.channels)) == 1:
        return windows
    if not fitted.channels or not set(channels) >= set(fitted.channels):
        raise InputError(
            f"The Diagnoser was fitted on {fitted.channels or 'a single sensor'}, but the windows "
            f"have {channels or 'a single sensor'}. Select the same channels."
        )
    return windows.isel(channel=[channels.index(name) for name in fitted.channels])
