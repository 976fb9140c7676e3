"""Shuffled NumPy batches, from memory, from a store or from a lazy synthesis."""

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xbearing.bridge import metadata
from xbearing.bridge.apply.lost import refuse_lost
from xbearing.errors import InputError, check_count
from xbearing.internals import array_scheduler, graph_of, in_memory
from xbearing.store import refuse_damaged
from xbearing.synthesis.draws import resolve_seed
from xbearing.synthesis.synthesize import DEFAULT_FAULTS

Labelled = tuple[np.ndarray, np.ndarray]
# Examples, with the label of each and whether it is masked.
_Pool = tuple[np.ndarray, np.ndarray, np.ndarray]


def batches(
    data: xr.DataArray | xr.Dataset,
    size: int,
    seed: int | None = None,
    *,
    classes: Sequence[str] | None = None,
    buffer_bytes: int = 2**28,
    variable: Hashable | None = None,
    dim: Hashable | None = None,
) -> Iterator[Any]:
    """Yield each signal or spectrum once, in shuffled batches, with integer labels if it has any.

    Windows that ``invalid="mask"`` has masked are left out. Any other NaN is an error, and so is
    a store that has lost a file.

    Parameters
    ----------
    data
        Signals or spectra, whose classes are in the coordinate ``fault``. Without that
        coordinate, the examples are yielded alone.
    size
        Examples in a batch. The last batch holds what is left.
    seed
        One seed gives the same batches for the same chunks. Pass a new one for each epoch.
    classes
        The faults that the labels 0, 1, ... stand for. By default those along the ``fault``
        dimension or, where ``fault`` is only a coordinate, normal, outer, inner and ball.
    buffer_bytes
        Lazy data is read in a random order of chunks, and shuffled this much at a time.
    variable
        The variable of a Dataset.
    dim
        The last dimension of one example: by default ``order``, or else ``time``.

    Returns
    -------
    iterator
        Pairs of NumPy arrays. The examples are ``(size, channel, band, dim)``, without ``channel``
        or ``band`` if the data has none. The labels are ``(size,)``, in int64.

    See Also
    --------
    split : Holds out a validation set first.

    Examples
    --------
    >>> import xbearing as xb
    >>> healthy = xb.tutorial.healthy_machine(windows=10)
    >>> synthetic = healthy.bearing.synthesize(seed=0)
    >>> [examples.shape for examples, labels in xb.batches(synthetic, 32, seed=0)]
    [(32, 12000), (8, 12000)]
    >>> [examples.shape for examples in xb.batches(healthy, 8, seed=0)]
    [(8, 12000), (2, 12000)]
    """
    if not isinstance(data, (xr.DataArray, xr.Dataset)):
        raise InputError(
            f"batches takes a DataArray or a Dataset, not {type(data).__name__}. "
            "Open a store with xarray.open_zarr."
        )
    size, buffer_bytes = check_count("size", size), check_count("buffer_bytes", buffer_bytes)
    rng = np.random.default_rng(resolve_seed(seed))
    refuse_damaged(data)
    if isinstance(data, xr.Dataset):
        data = data.set_coords(list(data.keys() & {"fault", "valid"}))
    dim = dim or ("order" if "order" in data.dims else "time")
    source = metadata.pick(data, variable, dim)
    inner = list(dict.fromkeys(name for name in ("channel", "band", dim) if name in source.dims))
    outer = {name: count for name, count in source.sizes.items() if name not in inner}
    if not outer:
        raise InputError("batches needs several examples. Cut a recording with .bearing.windows.")
    labelled = "fault" in source.coords or classes is not None
    labels = _labels(source, classes) if labelled else xr.Variable((), 0)
    if not set(labels.dims) <= set(outer):
        raise InputError(f"Each example needs one class, but fault runs along {labels.dims}.")
    valid = source.coords.variables.get("valid", xr.Variable((), True)).to_base_variable()
    valid = valid.astype(bool).all([name for name in inner if name in valid.dims]).set_dims(outer)

    examples, numbers = source.variable.transpose(*outer, *inner), labels.set_dims(outer).values
    if in_memory(examples):
        gaps = _gaps(examples.values, len(outer))
        _refuse_unmasked(gaps, valid.values)
        pools: Iterator[_Pool] = iter([(examples.values, numbers, gaps)])
    else:
        lazy = examples if examples.chunks else examples.chunk(dict.fromkeys(outer, "auto"))
        pools = _pools(lazy.chunk(dict.fromkeys(inner, -1)), numbers, valid, buffer_bytes, rng)
    return (batch if labelled else batch[0] for batch in _shuffled(pools, size, rng))


def _labels(source: xr.DataArray, classes: Sequence[str] | None) -> xr.Variable:
    if "fault" not in source.coords:
        raise InputError(
            "classes= needs examples that each have a class. Use .bearing.synthesize, "
            "or label windows with .assign_coords(fault=...)."
        )
    fault = source["fault"].variable
    names = fault.values.ravel().astype(object)
    if classes is None:
        # Never the names that happen to occur, which may differ between the sides of a split.
        named = [name for name in dict.fromkeys(names) if name != ""]
        classes = named if "fault" in source.dims else DEFAULT_FAULTS
    known = pd.Index(np.ravel(classes).tolist())
    if not known.is_unique or not set(names) <= set(known):
        raise InputError(
            f"The classes are {list(known)}, but the data has {list(dict.fromkeys(names))}. "
            "Name each fault once with classes=."
        )
    return xr.Variable(fault.dims, known.get_indexer(names).astype(np.int64).reshape(fault.shape))


def _pools(
    examples: xr.Variable,
    labels: np.ndarray,
    valid: xr.Variable,
    buffer_bytes: int,
    rng: np.random.Generator,
) -> Iterator[_Pool]:
    """Compute chunks in a random order, about a buffer of them at a time."""
    from dask.base import compute

    array, axes = examples.data, range(labels.ndim)
    graph = graph_of(array)
    edges = [np.cumsum([0, *array.chunks[axis]]) for axis in axes]
    # A carrier's faults are drawn together, so that every pool has every class.
    whole = [axis for axis in axes if examples.dims[axis] == "fault"]
    grid = np.arange(array.npartitions).reshape(array.numblocks)
    units = np.moveaxis(grid, whole, [-1] * len(whole))
    units = units.reshape(-1, math.prod(grid.shape[axis] for axis in whole))
    count = min(len(units), math.ceil(array.nbytes / buffer_bytes))
    for pool in np.array_split(rng.permutation(units), count) if array.size else ():
        indices = np.column_stack(np.unravel_index(pool.ravel(), grid.shape)).tolist()
        regions = [tuple(slice(*edges[a][i[a] : i[a] + 2]) for a in axes) for i in indices]
        keys = [(array.name, *index) for index in indices]
        blocks = array_scheduler()(graph.cull(keys), keys)
        gaps = [_gaps(block, labels.ndim) for block in blocks]
        # A lazy mask may cost as much as its examples, so it is computed only where there is NaN.
        asked = [(gap, valid.data[at]) for gap, at in zip(gaps, regions, strict=True) if gap.any()]
        for gap, stated in compute(*asked):
            _refuse_unmasked(gap, stated)
        rows = np.concatenate([b.reshape(-1, *array.shape[labels.ndim :]) for b in blocks])
        del blocks
        classes = np.concatenate([labels[region] for region in regions], axis=None)
        yield rows, classes, np.concatenate(gaps, axis=None)
        del rows


def _gaps(examples: np.ndarray, leading: int) -> np.ndarray:
    """Find the examples that hold NaN."""
    peaks = examples.max(axis=tuple(range(leading, examples.ndim)))
    gaps = np.asarray(np.isnan(peaks))
    refuse_lost(examples[gaps], "An example")
    return gaps


def _refuse_unmasked(gaps: np.ndarray, valid: np.ndarray) -> None:
    if (gaps & valid).any():
        raise InputError(
            "An example holds NaN, and no false valid marks it as masked. Drop or fill such "
            "examples, or compute them with invalid='mask'."
        )


def _shuffled(pools: Iterator[_Pool], size: int, rng: np.random.Generator) -> Iterator[Labelled]:
    rest: Labelled | None = None
    seen = usable = 0
    for examples, labels, masked in pools:
        order = rng.permutation(labels.size)
        order = order[~masked.ravel()[order]]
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
            "Every example is masked or NaN. Call without invalid='mask' to learn why."
        )
