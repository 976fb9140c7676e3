"""Lay a job out as Dask tasks of bounded size."""

import math
from collections.abc import Hashable, Iterable, Mapping
from functools import partial
from operator import getitem
from typing import Any

import numpy as np
import xarray as xr

from xbearing.bridge.apply.job import OWN_TASK
from xbearing.bridge.apply.places import Places, places_input, run_placed
from xbearing.bridge.apply.task import Task
from xbearing.bridge.results import chunked_like
from xbearing.internals import chunk_slices

TASK_BYTES = 2**26


def run_lazily(
    task: Task,
    samples: xr.Variable,
    values: list[xr.Variable],
    labels: Mapping[Hashable, xr.Variable],
) -> tuple[Any, ...]:
    import dask.array as da
    from dask.base import tokenize

    from xbearing.bridge.chunks import chunks_token, rechunked

    chunks = _task_chunks(task, samples)
    leading = (*task.job.variants, *task.dims)
    arrays = [
        rechunked(value.data, tuple(chunks[dim] for dim in value.dims))
        if value.chunks
        else chunked_like(value, chunks).data
        for value in (samples, *values)
    ]
    # A store knows a job by the first token, which is the same for any source.
    recipe = tokenize(task)
    token = tokenize(recipe, [array.name for array in arrays], chunks_token(chunks.values()))
    sizes = {dim: samples.sizes[dim] for dim in task.dims}
    # Only blockwise layers, whose cost does not grow with the number of chunks.
    inputs: list[Any] = [(chunk_slices(tuple(chunks[dim] for dim in leading)), leading)]
    inputs += [(places_input(token, sizes, labels), None)]
    inputs += zip(arrays, (value.dims for value in (samples, *values)), strict=True)
    results = da.blockwise(
        partial(_run_chunk, task),
        leading,
        *(item for pair in inputs for item in pair),
        concatenate=False,
        align_arrays=False,
        adjust_chunks={dim: chunks[dim] for dim in leading},
        meta=np.empty((0,) * len(leading), object),
        name=f"{OWN_TASK}kernel-{recipe}-{token}",
    )
    return tuple(
        da.blockwise(
            *(getitem, (*leading, *output.sizes), results, leading, number, None),
            new_axes=dict(output.sizes),
            align_arrays=False,
            meta=np.empty((0,) * (len(leading) + len(output.sizes)), output.dtype),
            name=f"{OWN_TASK}output-{name}-{token}",
        )
        for number, (name, output) in enumerate(task.outputs.items())
    )


def _run_chunk(
    task: Task,
    region: tuple[slice, ...],
    places: Places | None,
    *chunks: np.ndarray | list[np.ndarray],
) -> tuple[np.ndarray, ...]:
    # What runs along time comes as a list of one chunk; Dask's own joining would copy it.
    samples, *values = (chunk[0] if isinstance(chunk, list) else chunk for chunk in chunks)
    indices = [np.arange(part.start, part.stop) for part in region]
    if places is None:
        return task(samples, values, indices)
    return run_placed(task, places, samples, values, indices)


def _task_chunks(task: Task, samples: xr.Variable) -> dict[Hashable, tuple[int, ...]]:
    """Keep the input's chunks as far as a task's bytes allow, then add variants as they fit."""
    output_bytes = sum(
        np.dtype(output.dtype).itemsize * math.prod(output.sizes.values())
        for output in task.outputs.values()
    )
    input_bytes = samples.shape[-1] * samples.dtype.itemsize
    room = max(1, TASK_BYTES // max(input_bytes, output_bytes))
    chunks: dict[Hashable, tuple[int, ...]] = {samples.dims[-1]: samples.shape[-1:]}
    rows = 1
    for dim in reversed(task.dims):
        largest = max(samples.chunksizes[dim])
        size = min(largest, max(1, room // rows))
        # Equal parts of a chunk, if there are such, spare each task a second chunk to read.
        size = next((n for n in range(size, size // 2, -1) if largest % n == 0), size)
        chunks[dim] = _split(samples.sizes[dim], size)
        rows *= size
    for dim, total in task.job.variants.items():
        size = min(total, max(1, TASK_BYTES // (output_bytes * rows)))
        chunks[dim] = _split(total, size)
        rows *= size
    return chunks


def even_chunks(chunks: Iterable[tuple[int, ...]]) -> tuple[tuple[int, ...], ...]:
    """Make the chunks along each dimension equal but for a shorter last one, as Zarr needs."""
    return tuple(_split(sum(sizes), max(sizes)) for sizes in chunks)


def _split(total: int, size: int) -> tuple[int, ...]:
    whole, rest = divmod(total, size)
    return (size,) * whole + ((rest,) if rest else ())
