"""Divide a write into steps, and run those on Dask.

A step is one block of the largest array, with the blocks of the others that begin within it. Its
checksum is of what it is made from: the inputs of its first kernels or, with no kernel, itself.
"""

import hashlib
import math
import uuid
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from dask.array.core import normalize_chunks
from dask.base import tokenize
from dask.core import get_dependencies, toposort
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef
from tqdm.auto import tqdm
from xarray.backends.zarr import encode_zarr_variable

from xbearing.bridge.apply import OWN_TASK
from xbearing.store.arrays import Array, Document, Index, arrays_of
from xbearing.store.folder import Folder
from xbearing.store.journal import Claim, OtherJobError
from xbearing.store.scheduler import compute

# The steps in one graph: enough for a large cluster, and few enough to start at once.
ROUND = 1024
QUIET_SECONDS = 1


class Steps:
    """The steps that write a Dataset in the layout of ``root``."""

    def __init__(self, dataset: xr.Dataset, root: Document, progress: bool) -> None:
        self._arrays = arrays = arrays_of(root)
        self._progress = progress
        self._values = {name: _as_blocks(dataset.variables[name], arrays[name]) for name in arrays}
        self._graph = HighLevelGraph.merge(*(values.dask for values in self._values.values()))
        leader = max(arrays.values(), key=lambda array: math.prod(array.shape))
        self._grid = dict(zip(leader.dims, leader.block_shape, strict=True))
        counts = dict(zip(leader.dims, leader.counts, strict=True))
        # A carrier's faults and replicas come together, so that it is read once.
        order = sorted(counts, key=lambda dim: dim in ("fault", "replica", "gain"))
        self._counts = {dim: counts[dim] for dim in order}
        self._step_bytes = dataset.nbytes // len(self)

    def __len__(self) -> int:
        return math.prod(self._counts.values())

    def files(self, step: int) -> set[str]:
        """Return the keys of the files that a step writes."""
        return {array.key(index) for array, index in self._blocks(step)}

    def checksums(self, steps: Sequence[int]) -> dict[int, str]:
        """Read the source of some steps, and run no kernel."""
        return self._run("Checking the source", steps, len(steps))

    def compare(self, steps: Sequence[int], folder: Folder, tolerance: float) -> None:
        """Compute some steps again, and raise OtherJobError if other values are stored."""
        self._run("Comparing", steps, len(steps), partial(_compare, folder, tolerance))

    def write(self, steps: Sequence[int], claim: Claim) -> dict[int, str]:
        """Write some steps, each with its receipt, and return their checksums."""
        return self._run("Writing", steps, len(self), partial(_write, claim), claim)

    def _blocks(self, step: int) -> Iterator[tuple[Array, Index]]:
        indices = map(int, np.unravel_index(step, tuple(self._counts.values())))
        place = dict(zip(self._counts, indices, strict=True))
        for array in self._arrays.values():
            if any(i and dim not in array.dims for dim, i in place.items()):
                continue
            ranges = [range(count) for count in array.counts]
            for axis, dim in enumerate(array.dims):
                if dim in place:
                    ends = (self._grid[dim] * (place[dim] + i) for i in (0, 1))
                    first, last = (-(-end // array.block_shape[axis]) for end in ends)
                    ranges[axis] = ranges[axis][first:last]
            yield from ((array, index) for index in product(*ranges))

    def _run(
        self,
        title: str,
        steps: Sequence[int],
        total: int,
        each_block: Callable[..., None] | None = None,
        claim: Claim | None = None,
    ) -> dict[int, str]:
        checksums: dict[int, str] = {}
        with tqdm(
            desc=title,
            total=total * self._step_bytes,
            initial=(total - len(steps)) * self._step_bytes,
            unit="B",
            unit_scale=True,
            delay=QUIET_SECONDS,
            disable=not (self._progress and steps),
        ) as bar:
            for first in range(0, len(steps), ROUND):
                part = steps[first : first + ROUND]
                graph, ends = self._tasks(part, each_block, claim)
                results = compute(graph, ends, partial(bar.update, self._step_bytes))
                checksums.update(zip(part, results, strict=True))
        return checksums

    def _tasks(
        self, steps: Sequence[int], each_block: Callable[..., None] | None, claim: Claim | None
    ) -> tuple[dict[Any, Any], list[Any]]:
        blocks = {step: list(self._blocks(step)) for step in steps}
        keys = {
            step: [(self._values[array.name].name, *index) for array, index in blocks[step]]
            for step in steps
        }
        graph = dict(self._graph.cull({key for step in steps for key in keys[step]}))
        sources = _sources(graph)
        run = uuid.uuid4().hex

        def add(key: Any, function: Callable[..., Any], *arguments: Any) -> TaskRef:
            graph[key] = Task(key, function, *arguments)
            return TaskRef(key)

        ends = []
        for step in steps:
            # Small tasks of their own, so that no large block waits in memory for another.
            sums = [
                add((f"checksum-{run}", str(key)), _checksum, _position(key), TaskRef(key))
                for key in frozenset().union(*(sources[block] for block in keys[step]))
            ]
            handled = [
                add((f"store-{run}", array.name, *index), each_block, array, index, TaskRef(key))
                for (array, index), key in zip(blocks[step], keys[step], strict=True)
                if each_block
            ]
            ends.append(add((f"step-{run}", step), _finish, claim, step, List(*sums), *handled).key)
        return graph, ends


def _as_blocks(variable: xr.Variable, array: Array) -> Any:
    """Return a variable as it is stored, with a Dask chunk for each file."""
    if variable.chunks is None and variable.dtype.kind in "iufc":
        # Dask's own from_array would hash the values and copy them.
        name = f"block-{uuid.uuid4().hex}"
        graph = {
            (name, *index): Task((name, *index), np.asarray, variable[array.region(index)])
            for index in array.blocks()
        }
        chunks = normalize_chunks(array.block_shape, array.shape)
        return da.Array(graph, name, chunks, dtype=variable.dtype)
    encoded = encode_zarr_variable(variable.to_base_variable(), name=array.name, zarr_format=3)
    if encoded.chunks is None:
        return da.from_array(encoded.values, array.block_shape, name=False)
    return encoded.data.rechunk(array.block_shape, method="tasks")


def _sources(graph: Mapping[Any, Any]) -> dict[Any, frozenset[Any]]:
    """Return, for each key, the inputs of the first kernels behind it, or else the key itself."""
    # The Future of persisted data counts as its own input.
    inputs = {key: get_dependencies(graph, key) - {key} for key in graph}
    sources: dict[Any, frozenset[Any]] = {}
    for key in toposort(graph, inputs):
        found = frozenset().union(*(sources[other] for other in inputs[key]))
        is_kernel = isinstance(key, tuple) and key[0].startswith(f"{OWN_TASK}kernel")
        sources[key] = found if is_kernel or found != inputs[key] else frozenset([key])
    return sources


def _position(key: Any) -> str:
    # The rest of a key changes with the spelling of a path.
    return str(key[1:]) if isinstance(key, tuple) else ""


def _checksum(position: str, value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return f"{position}{tokenize(value)}"
    if value.dtype.kind in "OT":
        value = value.astype(object).astype(str)
    return f"{position}{value.dtype}{zlib.crc32(value.ravel().view(np.uint8).data)}"


def _finish(claim: Claim | None, step: int, sums: list[str], *handled: None) -> str:
    checksum = hashlib.sha256(repr(sorted(sums)).encode()).hexdigest()[:16]
    if claim:
        claim.write_receipt(step, checksum)
    return checksum


def _write(claim: Claim, array: Array, index: Index, values: np.ndarray) -> None:
    claim.write(array.key(index), array.encode(index, values))


def _compare(folder: Folder, tolerance: float, array: Array, index: Index, values: Any) -> None:
    try:
        stored = array.decode(index, folder.read(array.key(index)) or b"")
    except ValueError as error:
        raise OtherJobError(f"its file {array.key(index)} is damaged") from error
    if stored.dtype.kind == "f":
        finite = stored[np.isfinite(stored)]
        slack = tolerance * np.ptp(finite) if finite.size else 0
        ulps = 8 * np.finfo(stored.dtype).eps if tolerance else 0
        same = np.allclose(stored, values, ulps, slack, equal_nan=True)
    else:
        same = np.array_equal(stored, values, equal_nan=stored.dtype.kind == "c")
    if not same:
        raise OtherJobError(f"its {array.name} has other values, as from another source")
