"""Shuffled NumPy batches, from memory, from a store or from a lazy synthesis."""

import math
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from xbearing.bridge import metadata
from xbearing.errors import InputError, check_count
from xbearing.synthesis.draws import resolve_seed
from xbearing.synthesis.synthesize import DEFAULT_FAULTS

Labelled = tuple[np.ndarray, np.ndarray]


def batches(
    data: xr.DataArray | xr.Dataset,
    size: int,
    seed: int | None = None,
    *,
    classes: Sequence[str] | None = None,
    buffer_bytes: int = 2**28,
    variable: Hashable | None = None,
    dim: Hashable | None = None,
) -> Iterator[Labelled]:
    """Yield each signal or spectrum once, in shuffled batches with integer labels.

    Windows that ``invalid="mask"`` has masked are left out.

    Parameters
    ----------
    size
        Examples in a batch. The last batch holds what is left.
    seed
        One seed gives the same batches for the same chunks. Pass a new one for each epoch.
    classes
        The faults that the labels 0, 1, ... stand for. By default those along the ``fault``
        dimension or, where ``fault`` is only a coordinate, normal, outer, inner and ball.
    buffer_bytes
        Lazy data is read in a random order of chunks, and shuffled this much at a time.
    variable, dim
        The variable of a Dataset, and the dimension of one example: ``time`` or ``order``.

    Yields
    ------
    examples : numpy.ndarray
        ``(size, dim)``, or ``(size, channel, dim)``.
    labels : numpy.ndarray
        ``(size,)``, in int64.

    Examples
    --------
    >>> import xbearing as xb
    >>> synthetic = xb.tutorial.healthy_machine(windows=10).bearing.synthesize(seed=0)
    >>> [examples.shape for examples, labels in xb.batches(synthetic, 32, seed=0)]
    [(32, 12000), (8, 12000)]
    """
    if not isinstance(data, (xr.DataArray, xr.Dataset)):
        raise InputError(
            f"batches takes a DataArray or a Dataset, not {type(data).__name__}. "
            "Open a store with xarray.open_zarr."
        )
    size, buffer_bytes = check_count("size", size), check_count("buffer_bytes", buffer_bytes)
    rng = np.random.default_rng(resolve_seed(seed))
    dim = dim or ("order" if "order" in data.dims else "time")
    source = metadata.pick(data, variable, dim)
    inner = [name for name in ("channel", dim) if name in source.dims]
    outer = {name: count for name, count in source.sizes.items() if name not in inner}
    labels = _labels(source, classes, outer)
    examples = source.variable.transpose(*outer, *inner)
    if examples.chunks is None and not examples._in_memory:
        examples = examples.chunk(dict.fromkeys(outer, "auto"))
    if examples.chunks is None:
        pools: Iterator[Labelled] = iter([(examples.values, labels)])
    else:
        pools = _pools(examples.chunk(dict.fromkeys(inner, -1)), labels, buffer_bytes, rng)
    return _shuffled(pools, size, "valid" in source.coords, rng)


def _labels(
    source: xr.DataArray, classes: Sequence[str] | None, outer: dict[Hashable, int]
) -> np.ndarray:
    if "fault" not in source.coords or not outer or not set(source["fault"].dims) <= set(outer):
        raise InputError(
            "batches needs several examples, each with a class. Use .bearing.synthesize, "
            "or label windows with .assign_coords(fault=...)."
        )
    fault = source["fault"].variable
    names = fault.values.ravel().astype(object)
    if classes is None:
        # Never the names that happen to occur, which may differ between the sides of a split.
        classes = list(dict.fromkeys(names)) if "fault" in source.dims else DEFAULT_FAULTS
    known = pd.Index(np.ravel(classes).tolist())
    if not known.is_unique or not set(names) <= set(known):
        raise InputError(
            f"The classes are {list(known)}, but the data has {list(dict.fromkeys(names))}. "
            "Name each fault once with classes=."
        )
    numbers = known.get_indexer(names).astype(np.int64).reshape(fault.shape)
    across = xr.Variable(tuple(outer), np.broadcast_to(0, tuple(outer.values())))
    return np.asarray(across + xr.Variable(fault.dims, numbers))


def _pools(
    examples: xr.Variable, labels: np.ndarray, buffer_bytes: int, rng: np.random.Generator
) -> Iterator[Labelled]:
    """Compute chunks in a random order, about a buffer of them at a time."""
    from dask.base import get_scheduler

    array, axes = examples.data, range(labels.ndim)
    edges = [np.cumsum([0, *array.chunks[axis]]) for axis in axes]
    # A carrier's faults are drawn together, so that every pool has every class.
    whole = [axis for axis in axes if examples.dims[axis] == "fault"]
    grid = np.arange(array.npartitions).reshape(array.numblocks)
    units = np.moveaxis(grid, whole, [-1] * len(whole))
    units = units.reshape(-1, math.prod(grid.shape[axis] for axis in whole))
    count = min(len(units), math.ceil(array.nbytes / buffer_bytes))
    for pool in np.array_split(rng.permutation(units), count) if array.size else ():
        indices = np.column_stack(np.unravel_index(pool.ravel(), grid.shape)).tolist()
        keys = [(array.name, *index) for index in indices]
        blocks = get_scheduler(collections=[array])(array.dask.cull(keys), keys)
        rows = np.concatenate([b.reshape(-1, *array.shape[labels.ndim :]) for b in blocks])
        del blocks
        regions = (tuple(slice(*edges[a][i[a] : i[a] + 2]) for a in axes) for i in indices)
        yield rows, np.concatenate([labels[region].ravel() for region in regions])
        del rows


def _shuffled(
    pools: Iterator[Labelled], size: int, masked: bool, rng: np.random.Generator
) -> Iterator[Labelled]:
    rest: Labelled | None = None
    seen = usable = 0
    for examples, labels in pools:
        order = rng.permutation(labels.size)
        if masked:
            gaps = np.isnan(examples[..., 0]).reshape(labels.size, -1)
            order = order[~gaps[order].any(axis=1)]
        seen, usable = seen + labels.size, usable + len(order)
        cuts = range(size - (len(rest[1]) if rest else 0), len(order), size)
        for part in np.split(order, cuts):
            rows = np.unravel_index(part, labels.shape)
            batch = examples[rows], labels[rows]
            if rest:
                batch = np.concatenate([rest[0], batch[0]]), np.concatenate([rest[1], batch[1]])
            rest = batch if len(batch[1]) < size else None
            if not rest:
                yield batch
        del examples
    if rest and len(rest[1]):
        yield rest
    if seen and not usable:
        raise InputError(
            "Every example is masked or NaN. If its store was overwritten, open the store again."
        )
