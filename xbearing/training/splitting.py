"""Split data so that no carrier is on both sides."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd
import xarray as xr

from xbearing.bridge.metadata import Data
from xbearing.errors import InputError, check_count, check_number
from xbearing.synthesis.draws import resolve_seed

# Along these dimensions, signals share their carrier.
_SHARED = ("fault", "replica", "gain", "channel", "time", "order")
_WINDOW_IN_HISTORY = re.compile(r"^(?:windows|resample|open_archive)\(\w+=(\d+)", re.MULTILINE)


def split(
    data: Data,
    by: Hashable = "file",
    fraction: float = 0.2,
    seed: int | None = None,
    *,
    window: int | None = None,
) -> tuple[Data, Data]:
    """Return a training and a validation set that share no recording and no sample.

    Lazy data stays lazy: only the coordinates that say where each window came from are read.

    Parameters
    ----------
    by
        The coordinate whose groups stay whole. ``"start"`` holds out one unbroken run of windows,
        and so does ``"file"`` for data without that coordinate. Training windows that overlap a
        validation window of their recording are left out.
    fraction
        The share to hold out for validation, as nearly as the groups allow.
    seed
        One seed gives the same split for the signals, their spectra and their carriers.
    window
        The samples in a window, for spectra that have lost their ``history``.

    Examples
    --------
    >>> import xbearing as xb
    >>> synthetic = xb.tutorial.healthy_machine(windows=10).bearing.synthesize(seed=0)
    >>> training, validation = xb.split(synthetic, fraction=0.3, seed=0)
    >>> training.sizes["window"], validation.sizes["window"]
    (7, 3)
    """
    if not isinstance(data, (xr.DataArray, xr.Dataset)):
        raise InputError(f"split takes a DataArray or a Dataset, not {type(data).__name__}.")
    if check_number("fraction", fraction, 0, 1) in (0, 1):
        raise InputError(f"fraction must lie between 0 and 1, not at {fraction!r}.")
    rng = np.random.default_rng(resolve_seed(seed))
    labelled: Data = data
    if isinstance(data, xr.Dataset):
        labelled = data.set_coords(list(data.keys() & {by, "file", "start"}))
    in_time = by == "start" or (by == "file" and "file" not in (*labelled.coords, *data.dims))
    if in_time:
        by = "start" if "start" in labelled.coords else "window"
    dim, groups = _groups(labelled, by)

    counts = np.bincount(groups)
    order = np.arange(len(counts)) if in_time else rng.permutation(len(counts))
    count = 1 + np.abs(np.cumsum(counts[order])[:-1] - fraction * len(groups)).argmin()
    first = rng.integers(len(counts) - count + 1) if in_time else 0
    held = np.isin(groups, order[first : first + count])
    kept = ~held if by == "file" else ~held & ~_overlapping(labelled, dim, groups, held, window)
    if not kept.any():
        raise InputError(
            "Every training window would overlap a validation window. "
            "Lower fraction, or use a longer recording or less overlap."
        )
    if dim not in data.coords and "start" not in labelled.coords:
        # Nothing else would say where a window stood before the split.
        data = data.assign_coords({dim: np.arange(len(groups))})
    return _side(data, dim, kept), _side(data, dim, held)


def _side(data: Data, dim: Hashable, chosen: np.ndarray) -> Data:
    """Select entries, leaving lazy data in the equal chunks that Zarr needs."""
    data = data.copy(deep=False)
    for variable in _variables(data):
        stored = variable.encoding.get("preferred_chunks")
        if stored and variable.chunks is None and not variable._in_memory:
            # Zarr takes gigabytes to pick scattered rows itself.
            variable.data = variable.chunk(stored).data
    side = data.isel({dim: np.flatnonzero(chosen)})
    for variable in _variables(side):
        if variable.chunks and dim in variable.dims:
            variable.data = variable.chunk({dim: variable.chunksizes[dim][0]}).data
    return side


def _variables(data: Data) -> list[xr.Variable]:
    if isinstance(data, xr.Dataset):
        return list(data.variables.values())
    return [data.variable, *data.coords.variables.values()]


def _groups(data: Data, by: Hashable) -> tuple[Hashable, np.ndarray]:
    """Return the dimension to split, and the rank of each entry's group."""
    if by not in data.coords and by not in data.dims:
        raise InputError(
            f"The data has no {by!r} to split by. Cut a recording with .bearing.windows first, "
            f"or name one of {list(data.coords)} with by=."
        )
    labels = data[by]
    if labels.ndim > 1 or set(labels.dims) & set(_SHARED):
        outer = next((dim for dim in labels.dims if dim not in (*_SHARED, "window")), "file")
        raise InputError(
            f"{by!r} runs along {labels.dims}, so one carrier could land on both sides. "
            f"Split by a coordinate along one dimension of the carriers, such as {outer!r}."
        )
    groups, names = pd.factorize(labels.values.ravel(), sort=True, use_na_sentinel=False)
    if len(names) < 2:
        raise InputError(
            f"The data has only one {by!r}, which cannot be on both sides. Add recordings, or "
            "pass by='start' to hold out a run of one recording's windows."
        )
    return labels.dims[0], groups


def _overlapping(
    data: Data, dim: Hashable, groups: np.ndarray, held: np.ndarray, window: int | None
) -> np.ndarray:
    """Find the entries along ``dim`` that share a sample with a held one."""
    if "start" not in data.coords or dim not in data["start"].dims:
        return np.zeros_like(held)
    size = _window_size(data) if window is None else check_count("window", window)
    files = data["file"].variable if "file" in data.coords else xr.Variable((), "")
    sizes = {dim: len(held), **data["start"].sizes, **files.sizes}
    start, names, group, taken = (
        each.to_base_variable().set_dims(sizes).values.ravel()
        for each in (data["start"].variable, files, *(xr.Variable(dim, v) for v in (groups, held)))
    )
    recording = pd.factorize(names)[0]
    if len(sizes) == 1 and not files.ndim and pd.Series(start).groupby(group).min().nunique() == 1:
        # Groups that all begin at the same sample are recordings of their own, like machines.
        recording = group
    # Lay the recordings end to end, a window apart.
    start = start.astype(np.int64) + recording * (np.ptp(start) + size)
    taken = np.sort(start[taken])
    near = np.searchsorted(taken, start + size) > np.searchsorted(taken, start - size, "right")
    return np.asarray(near.reshape(len(held), -1).any(axis=1))


def _window_size(data: xr.DataArray | xr.Dataset) -> int:
    parts = [data, *data.values()] if isinstance(data, xr.Dataset) else [data]
    history = "\n".join(str(part.attrs.get("history")) for part in parts)
    # The last of these calls counted its size as `start` is counted now.
    size = max([*map(int, _WINDOW_IN_HISTORY.findall(history)[-1:]), data.sizes.get("time", 0)])
    if not size:
        raise InputError(
            "Nothing says how long the windows were, and so which of them overlap. "
            "Give their length in samples with window=."
        )
    return size
