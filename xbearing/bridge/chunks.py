"""Cut and join the chunks of a Dask array, at a cost only for the tasks that are run.

This module imports Dask, so import it inside a function.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate, product
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph, Layer, MaterializedLayer
from dask.task_spec import Task, TaskRef

from xbearing.bridge.apply.job import OWN_TASK

Chunks = tuple[tuple[int, ...], ...]
# Along one axis: a chunk's number, what is taken from it, and where that goes.
_Run = tuple[int, slice | np.ndarray, slice]


def rechunked(array: Any, chunks: Chunks) -> Any:
    """Return a Dask array in other chunks. Dask's own ``rechunk`` builds every task at once."""
    if chunks == array.chunks:
        return array
    name = f"{OWN_TASK}rechunk-{tokenize(array.name, chunks_token(chunks))}"
    layer = _Rechunking(Grid(array.name, array.chunks), Grid(name, chunks))
    return da.Array(HighLevelGraph.from_collections(name, layer, [array]), name, chunks, meta=array)


def chunks_token(chunks: Iterable[tuple[int, ...]]) -> str:
    """Return a token for the sizes of chunks, quickly however many they are."""
    return tokenize([np.array(sizes) for sizes in chunks])


class Grid:
    """Where the chunks of a Dask array lie."""

    def __init__(self, name: str, chunks: Chunks) -> None:
        self.name, self.chunks = name, chunks

    @cached_property
    def edges(self) -> list[list[int]]:
        return [[0, *accumulate(sizes)] for sizes in self.chunks]

    def gather(self, key: Any, wanted: Sequence[slice | np.ndarray]) -> Task:
        """Return a task for a slice along each axis; along one, rising indices will do too."""
        runs = [list(_runs(edges, part)) for edges, part in zip(self.edges, wanted, strict=True)]
        chunks = [TaskRef((self.name, *(run[0] for run in piece))) for piece in product(*runs)]
        return Task(key, partial(_join, runs), *chunks)


def _runs(edges: list[int], wanted: slice | np.ndarray) -> Iterator[_Run]:
    if isinstance(wanted, slice):
        first, last = wanted.start, wanted.stop - 1
        for chunk in range(bisect_right(edges, first) - 1, bisect_right(edges, last)):
            low, high = max(first, edges[chunk]), min(last + 1, edges[chunk + 1])
            taken = slice(low - edges[chunk], high - edges[chunk])
            if high > low:
                yield chunk, taken, slice(low - first, high - first)
        return
    cuts = np.searchsorted(wanted, edges)
    for chunk in np.flatnonzero(np.diff(cuts)).tolist():
        place = slice(*cuts[chunk : chunk + 2].tolist())
        yield chunk, wanted[place] - edges[chunk], place


def _join(runs: list[list[_Run]], *chunks: np.ndarray) -> np.ndarray:
    pieces = zip(product(*runs), map(np.asarray, chunks), strict=True)
    parts = [(chunk[(*(r[1] for r in piece), ...)], piece) for piece, chunk in pieces]
    if len(parts) == 1:
        return parts[0][0]
    dtype = np.result_type(*{part.dtype for part, _ in parts})
    joined = np.empty([axis[-1][2].stop for axis in runs], dtype)
    for part, piece in parts:
        joined[tuple(run[2] for run in piece)] = part
    return joined


class _Rechunking(Layer):
    """The tasks of a rechunking, each made when it is asked for."""

    has_legacy_tasks = False

    def __init__(self, source: Grid, target: Grid) -> None:
        super().__init__()
        self.source, self.target = source, target

    def __len__(self) -> int:
        return math.prod(map(len, self.target.chunks))

    def __iter__(self) -> Iterator[Any]:
        return product([self.target.name], *(range(len(sizes)) for sizes in self.target.chunks))

    def __contains__(self, key: object) -> bool:
        return isinstance(key, tuple) and key[0] == self.target.name

    def __getitem__(self, key: Any) -> Any:
        if key not in self:
            raise KeyError(key)
        places = zip(self.target.edges, key[1:], strict=True)
        return self.source.gather(key, [slice(*edges[i : i + 2]) for edges, i in places])

    def is_materialized(self) -> bool:
        return False

    def get_output_keys(self) -> Any:
        return self.keys()

    def cull(self, keys: set[Any], all_hlg_keys: object) -> tuple[Layer, dict[Any, set[Any]]]:
        tasks = {key: self[key] for key in keys if key in self}
        return MaterializedLayer(tasks), {k: set(task.dependencies) for k, task in tasks.items()}
