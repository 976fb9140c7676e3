"""Label the arrays that a call computed: coordinates, provenance and the caller's own type."""

from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import Any, cast

import numpy as np
import pandas as pd
import xarray as xr

from xbearing import hints
from xbearing.bridge.metadata import ATTRS, CONSUMED_ATTRS, Data, Signal, compact, is_lazy
from xbearing.errors import InputError
from xbearing.internals import unchecked_array, unchecked_dataset
from xbearing.version import __version__

# Past this many samples a time index is computed on demand: a stored one would take over 0.5 GB.
MAX_STORED_TIMES = 2**26
# A broadcast view of more values becomes lazy. A smaller one is not worth a task for each chunk.
_MOST_FILLED = 2**18
TIME_ATTRS = {"long_name": "time", "units": "s"}
WINDOW_SIZE_ATTRS = {"long_name": "samples in a window"}


def time_coordinate(
    size: int, fs: float, dim: Hashable = "time", first: float = 0
) -> xr.Coordinates:
    """Return the times, in seconds, of ``size`` samples."""
    if size <= MAX_STORED_TIMES:
        times = np.arange(size, dtype=float)
        times /= fs
        if first:
            times += first
        index: xr.Index = xr.indexes.PandasIndex(pd.Index(times, copy=False), dim)
    else:
        index = xr.indexes.RangeIndex.linspace(first, first + (size - 1) / fs, size, dim=str(dim))
    coords = xr.Coordinates.from_xindex(index)
    coords.variables[dim].attrs.update(TIME_ATTRS)
    return coords


def provenance(signal: Signal, call: str, **arguments: Any) -> dict[Hashable, Any]:
    """Return the signal's attrs, with this call as one more line of its history."""
    line = f"{call}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"
    history = f"{signal.attrs['history']}\n{line}" if "history" in signal.attrs else line
    return {**signal.attrs, "history": history, "xbearing_version": __version__}


def labelled_array(
    signal: Signal,
    result: xr.Variable,
    attrs: Mapping[Hashable, Any],
    coords: Mapping[Any, xr.Variable] | None = None,
    *,
    time: xr.Coordinates | None = None,
    name: Hashable | None = None,
) -> hints.DataArray:
    """Give ``result`` the coordinates of ``signal`` that still apply, and then ``coords``.

    ``time`` replaces the sample times, and with them every coordinate along them.
    """
    coords = {k: v for k, v in (coords or {}).items() if set(v.dims) <= set(result.dims)}
    variables, indexes = _coordinates(signal, result, {*result.dims}, coords, time)
    result = xr.Variable(result.dims, result, attrs, text_encoding(result))
    return unchecked_array(result, variables, indexes, signal.source.name if name is None else name)


def labelled_dataset(
    signal: Signal,
    results: Mapping[str, xr.Variable],
    described: Mapping[str, Mapping[str, str]],
    attrs: Mapping[Hashable, Any],
    coords: Mapping[str, xr.Variable],
) -> hints.Dataset:
    """Return the ``described`` results as a Dataset; the others join ``coords``."""
    attrs = {key: value for key, value in attrs.items() if key not in ("long_name", "units")}
    variables: dict[Hashable, xr.Variable] = {
        name: xr.Variable(v.dims, v, {**attrs, **described[name]}, text_encoding(v))
        for name, v in results.items()
        if name in described
    }
    coords = {**coords, **{name: v for name, v in results.items() if name not in described}}
    widest = max(variables.values(), key=lambda value: value.ndim)
    dims = {dim for value in variables.values() for dim in value.dims}
    labels, indexes = _coordinates(signal, widest, dims, coords, None)
    if taken := variables.keys() & indexes.keys():
        raise InputError(f"{signal.name} already has {taken}, which this call adds. Rename it.")
    return unchecked_dataset(variables, labels, indexes, attrs)


def _coordinates(
    signal: Signal,
    result: xr.Variable,
    dims: set[Hashable],
    new: Mapping[Any, xr.Variable],
    time: xr.Coordinates | None,
) -> tuple[dict[Hashable, xr.Variable], dict[Hashable, xr.Index]]:
    """Return the coordinates of results along ``dims``, and their indexes.

    A result without the samples' dimension records their number as ``window_size``. ``fr`` and the
    orders are laid along ``window``, so that ``concat`` keeps each window's own. Coordinates in
    memory stay there, where xarray can select and group by them; lazy ones and large views are
    chunked like ``result``.
    """
    kept = set(result.dims) - ({signal.dim} if time is not None else set())
    variables = {
        key: value
        for key, value in signal.coords.items()
        if kept >= set(value.dims) and (value.ndim or key not in dims)
    }
    indexes = {k: v for k, v in signal.source.xindexes.items() if k in variables and k not in new}
    if time is not None:
        variables.update(time.variables)
        indexes.update(time.xindexes)
    variables = {key: _writable(value) for key, value in variables.items()}
    if signal.dim in result.dims:
        variables.pop("window_size", None)
    else:
        variables["window_size"] = xr.Variable((), signal.size, WINDOW_SIZE_ATTRS)

    variables["fs"] = xr.Variable((), signal.fs, ATTRS["fs"])
    for key, meaning in ATTRS.items():
        if (value := new.get(key, signal.values.get(key))) is not None:
            if signal.dim in value.dims and signal.dim not in result.dims:
                value = value.mean([signal.dim], skipna=False)
            if set(value.dims) <= set(result.dims) or key in new:
                value = _along_window(value, result)
                variables[key] = xr.Variable(value.dims, value.data, meaning)

    for key, value in new.items():
        if value.dims == (key,):
            indexes[key] = _index(key, value)
            value = indexes[key].create_variables({key: value})[key]
        if key not in ATTRS:
            variables[key] = _writable(value)
    if is_lazy(result):
        variables |= {
            key: chunked_like(value, result.chunksizes)
            for key, value in variables.items()
            if key not in indexes
            and set(value.dims) <= set(result.dims)
            and (is_lazy(value) or _is_large_view(value))
        }
    return variables, indexes


def text_encoding(value: xr.Variable) -> dict[Any, Any]:
    """Return the encoding with which strings write cleanly to both Zarr and netCDF."""
    return {"dtype": np.dtypes.StringDType()} if is_text(value) else {}


def plain_text(labels: xr.DataArray) -> xr.DataArray:
    """Undo what files and ``where`` do to the type of text. What was blanked becomes ""."""
    values = np.asarray(labels).astype(object)
    text = np.where(pd.isna(values), "", values).astype(str)
    return xr.DataArray(text, labels.coords, labels.dims, labels.name, labels.attrs)


def is_text(value: xr.Variable) -> bool:
    """Tell whether a variable holds strings, without computing it."""
    if value.dtype != object:
        return bool(value.dtype.kind == "U")
    if is_lazy(value):
        return isinstance(value.encoding.get("dtype"), np.dtypes.StringDType)
    return bool(pd.api.types.infer_dtype(value.values.ravel(), skipna=False) == "string")


def in_callers_type(data: Data, signal: Signal, result: hints.DataArray) -> Data:
    """Return ``result`` as the type of ``data``, beside the variables that still fit with it."""
    if isinstance(data, xr.DataArray):
        return result
    same_samples = "window" in signal.source.dims or "window" not in result.dims
    same_samples &= result.sizes.get(signal.dim) == signal.size
    replaced = [
        key
        for key, value in data.variables.items()
        if key in result.coords
        or key in (signal.source.name, "window_size")
        or (signal.dim in value.dims and not same_samples)
    ]
    others = data.drop_vars(replaced)
    dataset = cast(hints.Dataset, result.to_dataset()).assign_coords(others.coords)
    dataset = dataset.assign({key: others.variables[key] for key in others.data_vars})
    dataset.attrs = {key: value for key, value in data.attrs.items() if key not in CONSUMED_ATTRS}
    return dataset


def _along_window(value: xr.Variable, result: xr.Variable) -> xr.Variable:
    if "window" in value.dims or "window" not in result.dims:
        return value
    sizes = {dim: size for dim, size in result.sizes.items() if dim in ("window", *value.dims)}
    return cast(xr.Variable, value.set_dims(sizes))


def _index(name: Hashable, value: xr.Variable) -> xr.Index:
    if value.dtype.kind in "iufU" and value.nbytes < 2**14:
        # A view, since pandas lets users rename an index in place.
        index = _small_index(name, value.values.tobytes(), value.dtype).view()
        return xr.indexes.PandasIndex(index, name, value.dtype)
    return xr.Coordinates({name: value}).xindexes[name]


@lru_cache(maxsize=64)
def _small_index(name: Hashable, values: bytes, dtype: np.dtype) -> pd.Index:
    """Return an index to share: pandas takes as long to make one as a short job does."""
    return xr.Coordinates({name: np.frombuffer(values, dtype)}).indexes[name]


def _is_large_view(value: xr.Variable) -> bool:
    """Tell whether a variable is a broadcast view that would be costly to fill."""
    numeric = isinstance(value.dtype, np.dtype) and value.dtype.kind in "iuf"
    return numeric and value.size > _MOST_FILLED and compact(value).size < value.size


def _writable(value: xr.Variable) -> xr.Variable:
    """Return a copy without the chunks and codecs of its last store, which suit no other."""
    encoding = {k: v for k, v in value.encoding.items() if k in ("units", "calendar")}
    value = value.copy(deep=False)
    value.encoding = encoding | text_encoding(value)
    return value


def chunked_like(value: xr.Variable, chunks: Mapping[Any, tuple[int, ...]]) -> xr.Variable:
    """Chunk a variable along the dimensions it shares with ``chunks``, never filling a view."""
    import dask.array as da

    from xbearing.bridge.chunks import rechunked

    wanted = tuple(chunks[dim] for dim in value.dims)
    if value.chunks is not None:
        array = rechunked(value.data, wanted)
    elif (small := compact(value)).ndim == 0 and value.dtype.kind in "iuf":
        array = da.full(value.shape, small.values[()], chunks=wanted, dtype=value.dtype)
    else:
        array = small.set_dims(value.dims).values
        sizes = tuple(
            c if d in small.dims else (1,) for d, c in zip(value.dims, wanted, strict=True)
        )
        # To hash a million paths, Dask would join them into one string.
        array = da.from_array(array, sizes, name=False if array.dtype == object else None)
        array = da.broadcast_to(array, value.shape, wanted)
    return xr.Variable(value.dims, array, value.attrs, value.encoding)
