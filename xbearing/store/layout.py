"""Choose each array's shards, chunks and codecs, and describe them as Zarr metadata."""

import json
import math
import warnings
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from xbearing.bridge.results import chunked_like, is_text
from xbearing.errors import InputError
from xbearing.store.arrays import Array, Document
from xbearing.version import __version__

FORMAT = 1
# A shard is a file, and the unit of writing. A chunk is the least that a reader can fetch.
SHARD_BYTES = 2**25
CHUNK_BYTES = 2**20
# A shard is lost with the last of its tasks, so it must not wait for too many.
MAX_MERGED = 32

Sizes = dict[Hashable, int]


def as_stored(data: xr.DataArray | xr.Dataset) -> xr.Dataset:
    """Return the Dataset that a store of ``data`` opens as, free of inherited encoding."""
    if isinstance(data, xr.DataArray):
        name = "signal" if data.name is None else data.name
        if name in data.coords:
            raise InputError(f"The array shares the name {name!r} with a coordinate. Rename it.")
        data = data.to_dataset(name=name)
    if not data.data_vars or 0 in data.sizes.values():
        raise InputError(f"There is nothing to write: {dict(data.sizes)}. Check the selection.")
    for key in (*data.variables, *data.dims):
        if not isinstance(key, str) or "/" in key or key.startswith(".") or key == "zarr.json":
            raise InputError(f"{key!r} cannot name an array in a Zarr store. Rename it.")
    dataset = data.drop_encoding()
    for name, variable in dataset.variables.items():
        if not isinstance(variable.dtype, np.dtype):
            raise InputError(
                f"Zarr cannot hold {name!r}, of pandas' type {variable.dtype}. "
                "Convert it to a NumPy type, or drop it."
            )
    chunks = _leader(dataset).chunksizes
    dataset.coords.update(
        {
            name: chunked_like(variable, chunks)
            for name, variable in dataset.coords.variables.items()
            if name not in dataset.xindexes and _can_follow(variable, chunks)
        }
    )
    for variable in dataset.variables.values():
        # Zarr specifies no fixed-width text, and xarray would compute lazy objects to see them.
        if is_text(variable) or (variable.dtype.kind == "O" and variable.chunks):
            variable.encoding = {"dtype": np.dtypes.StringDType()}
    return dataset.assign_attrs(xbearing_format=FORMAT, xbearing_version=__version__)


def describe(dataset: xr.Dataset, beside: Mapping[str, Array]) -> Document:
    """Return the root metadata for a store whose files can lie beside those of older arrays."""
    import dask.array as da
    from zarr.codecs import BloscCodec, Crc32cCodec
    from zarr.storage import MemoryStore

    template = dataset.copy()
    grid = _shard(_leader(dataset), {})
    for name, variable in template.variables.items():
        taken = name in beside and beside[str(name)].key_encoding == "default"
        variable.encoding["chunk_key_encoding"] = {"name": "v2" if taken else "default"}
        # Vibration is mostly noise: no codec saved over 12%, and each slowed writing and reading.
        noisy = name in dataset.data_vars and variable.dtype.kind == "f"
        packing = [] if noisy else [BloscCodec(cname="lz4", shuffle="shuffle")]
        variable.encoding["compressors"] = [*packing, Crc32cCodec()]
        if variable.ndim:
            variable.encoding |= _grid_encoding(variable, grid)
        if variable.chunks or (name not in dataset.xindexes and variable.dtype.kind in "iufc"):
            variable.data = da.empty(variable.shape, dtype=variable.dtype, chunks=-1)

    files: dict[str, Any] = {}
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
            template.to_zarr(
                MemoryStore(files),
                compute=False,
                zarr_format=3,
                consolidated=True,
                safe_chunks=False,
            )
    except (TypeError, ValueError, NotImplementedError) as error:
        reason = error.__cause__ or error
        raise InputError(f"Zarr cannot hold this data, so change or drop it: {reason}") from error
    return dict(json.loads(files["zarr.json"].to_bytes()))


def _leader(dataset: xr.Dataset) -> xr.Variable:
    return max(dataset.variables.values(), key=lambda v: (v.chunks is not None, v.size))


def _can_follow(variable: xr.Variable, chunks: Mapping[Any, Any]) -> bool:
    """Tell whether labels in memory, numbers or texts, can be written beside their signals."""
    if variable.chunks is not None or not variable.ndim or not set(variable.dims) <= set(chunks):
        return False
    return variable.dtype.kind in "iufb" or is_text(variable)


def _grid_encoding(variable: xr.Variable, grid: Sizes) -> dict[str, tuple[int, ...]]:
    # Draws come from the signal's own tasks, so lazy variables share its boundaries.
    shard = _shard(variable, grid if variable.chunks else {})
    chunk, room = {}, CHUNK_BYTES / variable.dtype.itemsize
    for dim in _inner_first(variable):
        size = shard[dim]
        if size == variable.sizes[dim]:
            # A lone shard may overhang the array, so its chunks need not divide it.
            parts = math.ceil(size / max(1, int(room)))
            chunk[dim] = math.ceil(size / parts)
            shard[dim] = chunk[dim] * math.ceil(size / chunk[dim])
        else:
            chunk[dim] = _nearest_divisor(size, room)
        room /= chunk[dim]
    chunks, shards = (tuple(sizes[dim] for dim in variable.dims) for sizes in (chunk, shard))
    return {"chunks": chunks} | ({} if chunks == shards else {"shards": shards})


def _shard(variable: xr.Variable, fixed: Sizes) -> Sizes:
    """Join whole Dask chunks or, in memory, whole Zarr chunks, until they fill a shard."""
    if variable.chunks:
        shard = {dim: fixed.get(dim, max(sizes)) for dim, sizes in variable.chunksizes.items()}
    else:
        shard = _grown(variable, dict.fromkeys(variable.dims, 1), CHUNK_BYTES, {})
    block_bytes = math.prod(shard.values()) * variable.dtype.itemsize
    return _grown(variable, shard, min(SHARD_BYTES, MAX_MERGED * block_bytes), fixed)


def _grown(variable: xr.Variable, block: Sizes, limit: int, fixed: Sizes) -> Sizes:
    block = dict(block)
    for dim in _inner_first(variable):
        factor = limit // (math.prod(block.values()) * variable.dtype.itemsize)
        if dim not in fixed:
            block[dim] = min(variable.sizes[dim], block[dim] * max(1, factor))
    return block


def _inner_first(variable: xr.Variable) -> list[Hashable]:
    """Order the dimensions so that a chunk holds whole signals, with all their channels."""
    first = [dim for dim in ("time", "order", "channel") if dim in variable.dims]
    return [*first, *(dim for dim in reversed(variable.dims) if dim not in first)]


def _nearest_divisor(size: int, wanted: float) -> int:
    small = [n for n in range(1, math.isqrt(size) + 1) if size % n == 0]
    return min(small + [size // n for n in small], key=lambda n: abs(math.log(n / wanted)))
