"""Run a function over blocks of a list of windows, at once or as Dask tasks."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from xbearing.bridge.apply import OWN_TASK, Output

# The samples that are examined together: enough to spread Python's overhead.
BATCH_SAMPLES = 2**21


def map_rows(function: Callable[..., Any], columns: Sequence[Any], counts: Sequence[int]) -> Any:
    """Call ``function`` on each run of ``counts`` rows. Lazy if the first column is.

    The result has one object for each run.
    """
    if isinstance(columns[0], np.ndarray):
        arrays, edges = [np.asarray(column) for column in columns], np.cumsum([0, *counts])
        return (function(*(array[a:b] for array in arrays)) for a, b in pairwise(edges))
    import dask.array as da

    from xbearing.bridge.chunks import rechunked

    inputs: list[Any] = []
    for number, column in enumerate(columns):
        chunks = (tuple(counts), *((size,) for size in column.shape[1:]))
        if isinstance(column, np.ndarray):
            column = da.from_array(column, chunks, name=False if column.dtype == object else None)
        inputs += [
            rechunked(column, chunks),
            ("row", *(f"{number}.{i}" for i in range(1, column.ndim))),
        ]
    return _blockwise(function, inputs)


def map_groups(function: Callable[[list[Any]], Any], objects: Any, counts: Sequence[int]) -> Any:
    """Call ``function`` on each list of ``counts`` of the objects from `map_rows`."""
    if not hasattr(objects, "dask"):
        return (function([next(objects) for _ in range(count)]) for count in counts)
    from xbearing.bridge.chunks import rechunked

    inputs = [rechunked(objects, (tuple(counts),)), ("row",)]
    return _blockwise(function, inputs)


def unpack(objects: Any, outputs: Mapping[str, Output], counts: Sequence[int]) -> dict[str, Any]:
    """Return whole arrays from objects that each map names to ``counts`` rows of them."""
    if not hasattr(objects, "dask"):
        return concatenate(list(objects), outputs)
    import dask.array as da

    arrays = {}
    for name, output in outputs.items():
        arrays[name] = da.blockwise(
            *(_unboxed, ("row", *output.sizes), objects, ("row",), name, None),
            new_axes=dict(output.sizes),
            adjust_chunks={"row": tuple(counts)},
            meta=np.empty((0,) * (1 + len(output.sizes)), output.dtype),
            token=f"{OWN_TASK}{name}",
        )
    return arrays


def concatenate(
    parts: Sequence[Mapping[str, np.ndarray]], outputs: Mapping[str, Output]
) -> dict[str, np.ndarray]:
    """Join the rows of each output, and give them its dtype and shape."""
    return {
        name: np.concatenate([part[name] for part in parts])
        .astype(output.dtype)
        .reshape(-1, *output.sizes.values())
        for name, output in outputs.items()
    }


def _blockwise(function: Callable[..., Any], inputs: list[Any]) -> Any:
    import dask.array as da
    from dask.base import tokenize
    from dask.delayed import Delayed
    from dask.task_spec import DataNode

    # As an input, the models behind the function go to a worker once, and not with every task.
    name = f"diagnoser-{tokenize(function)}"
    return da.blockwise(
        *(_boxed, ("row",), Delayed(name, {name: DataNode(name, function)}), None, *inputs),
        adjust_chunks={"row": 1},
        align_arrays=False,
        meta=np.empty(0, object),
        token=f"{OWN_TASK}diagnosis",
    )


def _boxed(function: Callable[..., Any], *blocks: Any) -> np.ndarray:
    arrays = []
    for block in blocks:
        # Each whole axis comes as a list of one chunk; Dask's own joining would copy it.
        while isinstance(block, list):
            block = block[0]
        arrays.append(block)
    box = np.empty(1, object)
    box[0] = function(*arrays)
    return box


def _unboxed(box: np.ndarray, name: str) -> Any:
    return box[0][name]
