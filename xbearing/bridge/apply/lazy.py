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
_FEWEST_TASKS = 16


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
    job, variants = task.job, list(task.job.variants.values()) or [1]
    together = variants[0] if job.python_heavy else 1
    input_bytes = samples.shape[-1] * samples.dtype.itemsize
    room = max(1, TASK_BYTES // max(input_bytes, output_bytes * together))
    sizes: dict[Hashable, int] = {}
    for dim in reversed(task.dims):
        largest = max(samples.chunksizes[dim])
        size = min(largest, max(1, room // math.prod(sizes.values())))
        # Equal parts of a chunk, if there are such, spare each task a second chunk to read.
        sizes[dim] = next((n for n in range(size, size // 2, -1) if largest % n == 0), size)
    if job.python_heavy and sizes:
        counts = {dim: -(-samples.sizes[dim] // size) for dim, size in sizes.items()}
        fitting = room * together // (math.prod(sizes.values()) * math.prod(variants))
        sizes[max(counts, key=counts.__getitem__)] *= chunks_to_join(max(counts.values()), fitting)
    for dim, total in job.variants.items():
        sizes[dim] = min(total, max(1, TASK_BYTES // (output_bytes * math.prod(sizes.values()))))
    totals = dict([*samples.sizes.items(), *job.variants.items()])
    return {dim: _split(total, sizes.get(dim, total)) for dim, total in totals.items()}


def chunks_to_join(chunks: int, fitting: int) -> int:
    """Return how many chunks to join: as many as fit, while a large node still has enough tasks."""
    return max(min(fitting, chunks // _FEWEST_TASKS), 1)


def even_chunks(chunks: Iterable[tuple[int, ...]]) -> tuple[tuple[int, ...], ...]:
    """Make the chunks along each dimension equal but for a shorter last one, as Zarr needs."""
    return tuple(_split(sum(sizes), max(sizes)) for sizes in chunks)


def _split(total: int, size: int) -> tuple[int, ...]:
    whole, rest = divmod(total, size)
    return (size,) * whole + ((rest,) if rest else ())
