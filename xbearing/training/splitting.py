"""Split data so that no carrier is on both sides."""

import json
from collections.abc import Hashable
from contextlib import suppress

import numpy as np
import pandas as pd
import xarray as xr

from xbearing.bridge.metadata import Data
from xbearing.errors import InputError, check_count, check_number
from xbearing.internals import in_memory
from xbearing.store import refuse_damaged
from xbearing.synthesis.draws import resolve_seed

# Along these dimensions, and those of a model's swept fields, signals share their carrier.
_SHARED = {"fault", "replica", "channel", "component", "band", "time", "order"}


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
    Each class of ``fault`` is on both sides, if it is in more than one group.

    Parameters
    ----------
    data
        Windows, or signals or spectra that were made from them.
    by
        The coordinate whose groups stay whole. ``"start"`` holds out one unbroken run of windows,
        and so does ``"file"`` for data without that coordinate. Training windows that overlap a
        validation window of their recording are left out.
    fraction
        The share to hold out for validation, as nearly as the groups allow.
    seed
        One seed gives the same split for the signals, their spectra and their carriers.
    window
        The samples in a window, for spectra that lack the coordinate ``window_size``.

    Returns
    -------
    training : xarray.DataArray or xarray.Dataset
        What is left to train on.
    validation : xarray.DataArray or xarray.Dataset
        What is held out.

    See Also
    --------
    batches : Shuffles either side into batches.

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
    refuse_damaged(data)
    labelled: Data = data
    if isinstance(data, xr.Dataset):
        labelled = data.set_coords(
            list(data.keys() & {by, "file", "start", "fault", "window_size"})
        )
    in_time = by == "start" or (by == "file" and "file" not in (*labelled.coords, *data.dims))
    if in_time:
        by = "start" if "start" in labelled.coords else "window"
    dim, groups = _groups(labelled, by)

    classes = _classes(labelled, dim)
    if in_time:
        held = _run(groups, fraction, rng)
        if classes is not None:
            held = _run_of_each(groups, classes, held, fraction, rng)
            # Without start, only its group tells that a window is there twice.
            held = held if by == "start" else np.isin(groups, groups[held])
    else:
        order = rng.permutation(groups.max() + 1)
        chosen = [] if classes is None else _stratified(groups, classes, order, fraction)
        held = np.isin(groups, chosen or order[: _count(np.bincount(groups)[order], fraction)])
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


def _count(sizes: np.ndarray, fraction: float) -> int:
    """Return how many of some groups come nearest to a share of all: neither none nor all."""
    return int(1 + np.abs(np.cumsum(sizes)[:-1] - fraction * sizes.sum()).argmin())


def _run(groups: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    """Hold out neighbouring groups, if there is more than one."""
    sizes = np.bincount(groups)
    count = _count(sizes, fraction) if len(sizes) > 1 else 0
    first = rng.integers(len(sizes) - count + 1)
    return np.asarray((groups >= first) & (groups < first + count))


def _run_of_each(
    groups: np.ndarray,
    classes: np.ndarray,
    held: np.ndarray,
    fraction: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Hold out a run of each class, unless the ``held`` one has every class on both sides."""
    if len({*classes[held]}) == len({*classes[~held]}) == classes.max() + 1:
        return held
    each = np.zeros_like(held)
    for number in range(classes.max() + 1):
        rows = classes == number
        each[rows] = _run(np.unique(groups[rows], return_inverse=True)[1], fraction, rng)
    return each if each.any() else held


def _classes(data: Data, dim: Hashable) -> np.ndarray | None:
    """Number the classes along ``dim``, if it has several."""
    if "fault" not in data.coords or data["fault"].dims != (dim,):
        return None
    classes = pd.factorize(data["fault"].values, use_na_sentinel=False)[0]
    return np.asarray(classes) if classes.max() else None


def _stratified(
    groups: np.ndarray, classes: np.ndarray, order: np.ndarray, fraction: float
) -> list[int]:
    """Choose groups that hold each class, and then its share, but never all of one."""
    table = np.zeros((len(order), classes.max() + 1), int)
    np.add.at(table, (groups, classes), 1)
    total, held, chosen = table.sum(axis=0), np.zeros_like(table[0]), {}
    # The rarest classes go first, as they have the fewest groups to choose from.
    for number in np.argsort(np.count_nonzero(table, axis=0), kind="stable"):
        spare = order[(table[order, number] > 0) & (held + table[order] < total).all(axis=1)]
        if not held[number] and len(spare):
            chosen[spare[0]], held = True, held + table[spare[0]]
    for group in order if chosen else ():
        more = held + table[group]
        nearer = np.abs(more - fraction * total).sum() < np.abs(held - fraction * total).sum()
        if group not in chosen and nearer and (more < total).all():
            chosen[group], held = True, more
    return list(chosen)


def _side(data: Data, dim: Hashable, chosen: np.ndarray) -> Data:
    """Select entries, leaving lazy data in the equal chunks that Zarr needs."""
    data = data.copy(deep=False)
    for variable in _variables(data):
        stored = variable.encoding.get("preferred_chunks")
        if stored and variable.chunks is None and not in_memory(variable):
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
    shared: set[str] = _SHARED | _swept(data)
    if labels.ndim > 1 or set(labels.dims) & shared:
        outer = next((dim for dim in labels.dims if dim not in (*shared, "window")), "file")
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


def _swept(data: xr.DataArray | xr.Dataset) -> set[str]:
    """Return the dimensions that a sweep of the fault model would have."""
    fields = {"gain"}
    for part in [data, *data.values()] if isinstance(data, xr.Dataset) else [data]:
        with suppress(KeyError, TypeError, ValueError):
            fields |= {*json.loads(part.attrs["model"])} - {"name"}
    return fields | {f"{name}_range" for name in fields}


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
    if "record" in data.coords and set(data["record"].dims) <= set(sizes):
        # Each record of a file counts its samples anew.
        records = data["record"].variable.to_base_variable().set_dims(sizes).values.ravel()
        recording = pd.MultiIndex.from_arrays([recording, records]).factorize()[0]
    if len(sizes) == 1 and not files.ndim and pd.Series(start).groupby(group).min().nunique() == 1:
        # Groups that all begin at the same sample are recordings of their own, like machines.
        recording = group
    # Lay the recordings end to end, a window apart.
    start = start.astype(np.int64) + recording * (np.ptp(start) + size)
    taken = np.sort(start[taken])
    near = np.searchsorted(taken, start + size) > np.searchsorted(taken, start - size, "right")
    return np.asarray(near.reshape(len(held), -1).any(axis=1))


def _window_size(data: xr.DataArray | xr.Dataset) -> int:
    stated = int(data["window_size"].values.max()) if "window_size" in data.coords else 0
    size = max(stated, data.sizes.get("time", 0))
    if not size:
        raise InputError(
            "Nothing says how long the windows were, and so which of them overlap. "
            "Give their length in samples with window=."
        )
    return size
