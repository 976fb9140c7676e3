"""Divide a write into steps, and run those on Dask.

A step is one cell of a plan's grid, with the blocks of each array that begin within it. Its
checksum is of what it is made from: xbearing's own tasks, and the values that enter those.
"""

import hashlib
import math
import uuid
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from dask.base import tokenize
from dask.task_spec import List, Task, TaskRef
from tqdm.auto import tqdm

from xbearing.bridge.apply import OWN_TASK
from xbearing.bridge.apply.lost import refuse_lost
from xbearing.bridge.apply.places import Places, with_places
from xbearing.bridge.chunks import Grid
from xbearing.internals import graph_of, inputs_of
from xbearing.store.arrays import Array, Index, Region, arrays_of, as_numbers
from xbearing.store.compare import same_values
from xbearing.store.folder import Folder
from xbearing.store.journal import RECEIPTS, Claim
from xbearing.store.layout import Plan
from xbearing.store.scheduler import compute

# The steps in one graph: enough for a large cluster, and few enough to start at once.
ROUND = 1024
QUIET_SECONDS = 1


@dataclass(frozen=True)
class Growth:
    """The ``rows`` that follow ``kept`` stored ones along ``dim``, and columns to write whole."""

    dim: Any
    kept: int
    rows: np.ndarray
    places: Mapping[str, Places]
    whole: Mapping[str, xr.Variable] = field(default_factory=dict)


class Steps:
    """The steps that write a Dataset, or what it adds to a store, as a plan lays it out."""

    def __init__(
        self, dataset: xr.Dataset, plan: Plan, progress: bool, growth: Growth | None = None
    ) -> None:
        self._graph = graph_of(dataset)
        self._grid, self._progress, self._growth = plan.grid, progress, growth
        self._rows = growth.rows if growth else np.arange(0)
        self._values: dict[Any, Any] = {**dataset.variables, **(growth.whole if growth else {})}
        self._chunks = {n: Grid(v.data.name, v.chunks) for n, v in self._values.items() if v.chunks}
        self._arrays, sizes = [], dict[str, int]()
        for name, array in arrays_of(plan.root).items():
            sizes.update(zip(array.dims, array.shape, strict=True))
            grows = not growth or growth.dim in array.dims or name in growth.whole
            self._arrays += [array] if grows and name in self._values else []
        kept = {growth.dim: growth.kept} if growth else {}
        # Faults and replicas lead a result. They vary first, so that a carrier is read once.
        self._cells = {
            dim: range(kept.get(dim, 0) // size, -(-sizes[dim] // size))
            for dim, size in reversed(plan.grid.items())
        }
        share = len(growth.rows) / dataset.sizes[growth.dim] if growth else 1
        self._step_bytes = int(share * dataset.nbytes) // len(self)

    def __len__(self) -> int:
        return math.prod(map(len, self._cells.values()))

    def files(self, step: int) -> set[str]:
        """Return the keys of the files that a step writes."""
        return {array.key(index) for array, index in self._blocks(step)}

    def checksums(self, steps: Sequence[int]) -> dict[int, str]:
        """Read the source of some steps, and run no kernel that leads straight to the store."""
        return self._run("Checking the source", steps, len(steps))

    def compare(self, steps: Sequence[int], folder: Folder, tolerance: float) -> None:
        """Compute some steps again, and raise OtherJobError if other values are stored."""
        self._run("Comparing", steps, len(steps), partial(_compare, folder, tolerance))

    def write(self, steps: Sequence[int], claim: Claim) -> dict[int, str]:
        """Write some steps, each with its receipt, and return their checksums."""
        return self._run("Writing", steps, len(self), partial(_write, claim), claim)

    def _kept(self, array: Array) -> dict[str, int]:
        """Return the rows of an array that stay as they are, by the dimension that grows."""
        growth = self._growth
        return {growth.dim: growth.kept} if growth and array.name not in growth.whole else {}

    def _blocks(self, step: int) -> Iterator[tuple[Array, Index]]:
        numbers = np.unravel_index(step, [len(cells) for cells in self._cells.values()])
        place = dict(zip(self._cells, map(int, numbers), strict=True))
        for array in self._arrays:
            if any(number and dim not in array.dims for dim, number in place.items()):
                continue
            ranges = []
            for dim, size, total in zip(array.dims, array.block_shape, array.shape, strict=True):
                first, last = self._kept(array).get(dim, 0) // size, -(-total // size)
                if dim in place:
                    start = self._cells[dim][place[dim]] * self._grid[dim]
                    first = -(-start // size) if place[dim] else first
                    last = min(last, -(-(start + self._grid[dim]) // size))
                ranges.append(range(first, last))
            yield from ((array, index) for index in product(*ranges))

    def _new_part(self, array: Array, index: Index) -> tuple[Region, Task]:
        """Return the part of a block that is not yet stored, and the task for its values."""
        region = list(array.region(index))
        wanted: list[Any] = region.copy()
        for dim, kept in self._kept(array).items():
            axis = array.dims.index(dim)
            region[axis] = part = slice(max(region[axis].start, kept), region[axis].stop)
            wanted[axis] = self._rows[part.start - kept : part.stop - kept]
        key = (f"block-{uuid.uuid4().hex}", array.name, *index)
        if array.name in self._chunks:
            return tuple(region), self._chunks[array.name].gather(key, wanted)
        return tuple(region), Task(key, np.asarray, self._values[array.name][tuple(wanted)])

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
        blocks = [[(*b, *self._new_part(*b)) for b in self._blocks(step)] for step in steps]
        needed = {key for step in blocks for *_, task in step for key in task.dependencies}
        graph: dict[Any, Any] = dict(self._graph.cull(needed))
        run, rows = uuid.uuid4().hex, tokenize(self._rows)

        def add(key: Any, function: Callable[..., Any], *arguments: Any) -> TaskRef:
            graph[key] = Task(key, function, *arguments)
            return TaskRef(key)

        @cache
        def origins(key: Any) -> set[Any]:
            name, *position = key if isinstance(key, tuple) else (key,)
            # The Future of persisted data counts as its own input.
            inputs = inputs_of(graph, key) - {key}
            if not (inputs and str(name).startswith(OWN_TASK)):
                # A small task of its own, so that no large block waits in memory for another.
                return {add((f"checksum-{run}", str(key)), _checksum, str(position), TaskRef(key))}
            # The end of a name changes with the spelling of a path.
            return {f"{name.rpartition('-')[0]}{position}"}.union(*map(origins, inputs))

        ends = []
        for step, parts in zip(steps, blocks, strict=True):
            sums, handled = {rows}, []
            for array, index, region, task in parts:
                if not task.dependencies:
                    graph[task.key] = task
                sums.update(*map(origins, task.dependencies or [task.key]))
                if each_block:
                    values = task if task.dependencies else TaskRef(task.key)
                    handle = partial(each_block, array, index, region)
                    handled.append(add((f"store-{run}", array.name, *index), handle, values))
            ends.append(add((f"step-{run}", step), _finish, claim, step, List(*sums), *handled).key)
        return with_places(graph, ends, self._growth.places if self._growth else {})


def _checksum(position: str, value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return f"{position}{tokenize(value)}"
    if value.dtype.kind in "OT":
        value = value.astype(object).astype(str)
    return f"{position}{value.dtype}{zlib.crc32(value.ravel().view(np.uint8).data)}"


def _finish(claim: Claim | None, step: int, sums: list[str], *handled: None) -> str:
    checksum = hashlib.sha256(repr(sorted(sums)).encode()).hexdigest()[:16]
    if claim:
        claim.write(f"{RECEIPTS}{step}-{checksum}", b"")
    return checksum


def _write(claim: Claim, array: Array, index: Index, new: Region, values: np.ndarray) -> None:
    refuse_lost(values, repr(array.name))
    values, region = as_numbers(values), array.region(index)
    for axis, (whole, part) in enumerate(zip(region, new, strict=True)):
        if whole.start < part.start:
            old = (*region[:axis], slice(whole.start, part.start), *region[axis + 1 :])
            stored = array.read(claim.folder, old)
            values = np.concatenate([stored, values.astype(stored.dtype, copy=False)], axis)
    claim.write(array.key(index), array.encode(index, values))


def _compare(
    folder: Folder, tolerance: float, array: Array, index: Index, new: Region, values: np.ndarray
) -> None:
    same_values(array.name, array.read(folder, new), values, tolerance)
