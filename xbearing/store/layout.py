"""Choose each array's shards, chunks and codecs, and describe them as Zarr metadata."""

import json
import math
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xbearing.bridge.apply.lost import LOST_FILL
from xbearing.bridge.results import is_text
from xbearing.errors import InputError
from xbearing.internals import encoded_for_zarr
from xbearing.store.arrays import Document, arrays_of
from xbearing.version import __version__

FORMAT = 1
# A shard is a file, and the unit of writing. A chunk is the least that a reader can fetch.
SHARD_BYTES = 2**25
CHUNK_BYTES = 2**20
# A shard is lost with the last of its tasks, so it must not wait for too many.
MAX_MERGED = 32
# The rows that a growing store is laid out for, however few it begins with.
MIN_ROWS = 1024
MAX_CHECKSUMS = 16
# A reader would take these attrs for instructions, and change the values.
_CODING = {"scale_factor", "add_offset", "missing_value", "_FillValue", "_Unsigned", "dtype"}
_TIME_UNITS = {"M": "nanoseconds since 1970-01-01", "m": "nanoseconds"}

Sizes = dict[Any, int]


@dataclass(frozen=True)
class Plan:
    """A store's root metadata, and what the writer keeps beside it, as the format describes."""

    root: Document
    grid: Sizes
    generation: int = 0
    kept: int = 0
    drawn: int = 0
    steps: Sequence[str] = ()

    @classmethod
    def read(cls, noted: Document) -> "Plan":
        largest = max(arrays_of(noted["root"]).values(), key=lambda array: math.prod(array.shape))
        noted = {"grid": dict(zip(largest.dims, largest.block_shape, strict=True))} | noted
        return cls(**{f.name: noted[f.name] for f in fields(cls) if f.name in noted})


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
    variables = {}
    for name, variable in data.variables.items():
        attrs = {f"source_{k}" if k in _CODING else k: v for k, v in variable.attrs.items()}
        try:
            if isinstance(variable.dtype, pd.StringDtype):
                variable = xr.Variable(variable.dims, np.asarray(variable, object))
            if not isinstance(variable.dtype, np.dtype):
                raise TypeError(f"it has pandas' type {variable.dtype}, and not one of NumPy")
            if variable.dtype == object and not variable.chunks and not is_text(variable):
                variable = encoded_for_zarr(variable.drop_encoding(), str(name))
                attrs |= {k: v for k, v in variable.attrs.items() if k in ("units", "calendar")}
        except (TypeError, ValueError, NotImplementedError) as error:
            raise InputError(f"Zarr cannot hold {name!r}, so change or drop it: {error}") from error
        variables[name] = variable.to_base_variable().copy(deep=False)
        variables[name].attrs, variables[name].encoding = attrs, {}
    coords = xr.Coordinates({name: variables.pop(name) for name in data.coords}, indexes={})
    attrs = {**data.attrs, "xbearing_format": FORMAT, "xbearing_version": __version__}
    return xr.Dataset(variables, coords, attrs)


def describe(dataset: xr.Dataset, along: Hashable | None, earlier: Plan | None) -> Plan:
    """Lay out a store that may grow ``along`` a dimension, to replace an ``earlier`` one.

    Its files can lie beside the earlier ones. Where they take the names of still older ones,
    they end in another number of checksums, so a Dataset that was opened then cannot read them.
    """
    from zarr.codecs import Crc32cCodec, ZstdCodec
    from zarr.storage import MemoryStore

    beside = arrays_of(earlier.root if earlier else None)
    generation = earlier.generation + 1 if earlier else 0
    sizes = {dim: max(n, MIN_ROWS) if dim == along else n for dim, n in dataset.sizes.items()}
    leader = max(dataset.variables.values(), key=lambda v: (v.chunks is not None, v.size))
    grid, empty = _shard(leader, sizes, {}), {}
    for name, variable in dataset.variables.items():
        kind = variable.dtype.kind
        # Vibration is mostly noise: no codec saved over 12%, and each slowed writing and reading.
        noisy = name in dataset.data_vars and kind == "f"
        encoding: Document = {"compressors": [*([] if noisy else [ZstdCodec()]), Crc32cCodec()]}
        if kind in _TIME_UNITS:
            encoding |= {"units": _TIME_UNITS[kind], "dtype": np.dtype(np.int64)}
        elif kind in "UO":
            # Zarr specifies no fixed-width text.
            encoding["dtype"] = np.dtypes.StringDType()
        if variable.ndim:
            # Draws come from the signal's own tasks, and labels belong with their signals.
            follows = variable.chunks or (leader.chunks and name not in dataset.dims)
            shard = _shard(variable, sizes, grid if follows else {})
            encoding |= _grid_encoding(variable, sizes, shard, along or "window")
        dtype = f"{kind}8[ns]" if kind in _TIME_UNITS else "U1" if kind == "O" else variable.dtype
        values = np.zeros((0,) * variable.ndim, dtype)
        empty[name] = xr.Variable(variable.dims, values, variable.attrs, encoding)

    files: dict[str, Any] = {}
    template = xr.Dataset(empty, attrs=dataset.attrs).set_coords(list(dataset.coords))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
            template.to_zarr(MemoryStore(files), zarr_format=3, consolidated=True)
    except (TypeError, ValueError, NotImplementedError) as error:
        reason = error.__cause__ or error
        raise InputError(f"Zarr cannot hold this data, so change or drop it: {reason}") from error
    # JSON has no NaN or infinity, so such an attr becomes text.
    root = json.loads(files["zarr.json"].to_bytes(), parse_constant=str)
    for name, array in arrays_of(root).items():
        document, codecs = array.document, array.document["codecs"]
        document["shape"] = list(dataset.variables[name].shape)
        document["fill_value"] = LOST_FILL.get(str(document["data_type"]), document["fill_value"])
        if earlier:
            taken = name in beside and beside[name].document["chunk_key_encoding"]["name"] == "v2"
            keys = {"name": "default" if taken else "v2", "configuration": {"separator": "."}}
            document["chunk_key_encoding"] = keys
        codecs = codecs[0].get("configuration", {}).get("index_codecs", codecs)
        codecs += [{"name": "crc32c"}] * (generation // 2 % MAX_CHECKSUMS)
    return Plan(root, grid, generation)


def _grid_encoding(variable: xr.Variable, sizes: Sizes, shard: Sizes, along: Hashable) -> Document:
    if along in shard:
        # Appending writes the last shards again, so together they must be small.
        row_bytes = variable.nbytes / variable.sizes[along]
        shard_bytes = math.prod(shard.values()) * variable.dtype.itemsize
        rows = max(2 * SHARD_BYTES / row_bytes, shard[along] * SHARD_BYTES / 8 / shard_bytes, 1)
        if rows < shard[along] / 2:
            divisor = _nearest_divisor(shard[along], rows)
            shard[along] = divisor if rows / 2 < divisor < rows * 2 else round(rows)
    chunk, room = {}, CHUNK_BYTES / variable.dtype.itemsize
    for dim in _inner_first(variable):
        size = shard[dim]
        if size == sizes[dim]:
            # A lone shard may overhang the array, so its chunks need not divide it.
            parts = math.ceil(size / max(1, int(room)))
            chunk[dim] = math.ceil(size / parts)
            shard[dim] = chunk[dim] * math.ceil(size / chunk[dim])
        else:
            chunk[dim] = _nearest_divisor(size, room)
        room /= chunk[dim]
    chunks, shards = (tuple(each[dim] for dim in variable.dims) for each in (chunk, shard))
    return {"chunks": chunks} | ({} if chunks == shards else {"shards": shards})


def _shard(variable: xr.Variable, sizes: Sizes, fixed: Sizes) -> Sizes:
    """Join whole Dask chunks or, in memory, whole Zarr chunks, until they fill a shard."""

    def grown(block: Sizes, limit: int) -> Sizes:
        for dim in _inner_first(variable):
            factor = limit // (math.prod(block.values()) * variable.dtype.itemsize)
            if dim not in fixed:
                block[dim] = min(sizes[dim], block[dim] * max(1, factor))
        return block

    block = {dim: fixed.get(dim, max(variable.chunksizes.get(dim, [1]))) for dim in variable.dims}
    block = block if variable.chunks else grown(block, CHUNK_BYTES)
    block_bytes = math.prod(block.values()) * variable.dtype.itemsize
    return grown(block, min(SHARD_BYTES, MAX_MERGED * block_bytes))


def _inner_first(variable: xr.Variable) -> list[Hashable]:
    """Order the dimensions so that a chunk holds whole examples, with all their channels."""
    first = [dim for dim in ("time", "order", "band", "channel") if dim in variable.dims]
    return [*first, *(dim for dim in reversed(variable.dims) if dim not in first)]


def _nearest_divisor(size: int, wanted: float) -> int:
    small = [n for n in range(1, math.isqrt(size) + 1) if size % n == 0]
    return min(small + [size // n for n in small], key=lambda n: abs(math.log(n / wanted)))
