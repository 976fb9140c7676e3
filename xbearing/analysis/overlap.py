"""Chunks that overlap along time. This module imports Dask, so import it inside a function."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from xbearing.bridge.apply import even_chunks
from xbearing.bridge.chunks import rechunked
from xbearing.internals import overlap_internal


def overlapping(array: Any, axis: int, starts: Sequence[int], depth: int) -> Any:
    """Return a Dask array whose chunks begin at ``starts``, and reach ``depth`` into the next.

    A chunk borrows from its neighbour alone, which must be that long.
    """
    chunks = list(even_chunks(array.chunks))
    chunks[axis] = tuple(high - low for low, high in pairwise([*starts, array.shape[axis]]))
    array = rechunked(array, tuple(chunks))
    return overlap_internal(array, {axis: (0, depth)}) if depth and len(starts) > 1 else array
