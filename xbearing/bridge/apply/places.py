"""Move some rows of a lazy result to other positions, and so give them other random draws.

A store that grows needs this: windows that are passed alone must follow those that it holds.
Each kernel in a graph has an input for it, which is None until a writer replaces it.
"""

import uuid
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xbearing.bridge.apply.job import OWN_TASK
from xbearing.bridge.apply.task import Task
from xbearing.internals import as_tasks, dependents_in

# Together, these say which window a row is.
WINDOW_LABELS = ("file", "record", "start")
_INPUT = "places-"
# The layers that never look at a skipped row: kernels, and those that only move values.
_ROW_WISE = (
    f"{OWN_TASK}kernel",
    f"{OWN_TASK}output",
    f"{OWN_TASK}rechunk",
    "getitem",
    "transpose",
    "rechunk",
)


@dataclass(frozen=True)
class Places:
    """The positions of a kernel's ``rows`` along ``dim``. If ``alone``, it skips the others."""

    dim: Hashable
    rows: np.ndarray
    positions: np.ndarray
    alone: bool


@dataclass(frozen=True)
class _Rows:
    """What a kernel runs along. It is for the writer alone, so no worker is sent it."""

    sizes: Mapping[Hashable, int]
    labels: Mapping[Hashable, xr.Variable]

    def __reduce__(self) -> tuple[Any, ...]:
        return _Rows, ({}, {})

    def find(self, labels: Mapping[str, xr.Variable], rows: np.ndarray) -> np.ndarray | None:
        """Return where a result's rows stand here: it may have been selected from since."""
        if not labels.keys() <= self.labels.keys():
            # They were labelled afterwards.
            return (
                rows
                if all(v.sizes.items() <= self.sizes.items() for v in labels.values())
                else None
            )
        if any(self.labels[name].dims != value.dims for name, value in labels.items()):
            return None
        if all(self.labels[name].equals(value) for name, value in labels.items()):
            return rows
        here = pd.MultiIndex.from_arrays([self.labels[name].values for name in labels])
        wanted = pd.MultiIndex.from_arrays([value.values[rows] for value in labels.values()])
        found = here.get_indexer(wanted) if here.is_unique else np.array([-1])
        return found if found.min() >= 0 else None


def places_input(
    token: str, sizes: Mapping[Hashable, int], labels: Mapping[Hashable, xr.Variable]
) -> Any:
    """Return a kernel's input, in a layer that also says which rows the kernel has."""
    from dask.delayed import Delayed
    from dask.task_spec import DataNode

    name = f"{_INPUT}{token}"
    nodes = [DataNode(name, None), DataNode(f"rows-{name}", _Rows(sizes, labels))]
    return Delayed(name, {node.key: node for node in nodes})


def find_places(
    data: xr.Dataset, labels: Mapping[str, xr.Variable], rows: np.ndarray, first: int
) -> dict[str, Places]:
    """Place the ``rows`` of a result, which ``labels`` tell apart, in each kernel behind it.

    They keep their positions if none lies before ``first``, and else count on from it.
    """
    graph: Any = data.__dask_graph__()
    inputs = [name for name in (graph.layers if graph else ()) if name.startswith(_INPUT)]
    if not inputs:
        return {}
    (dim,) = next(iter(labels.values())).dims
    kernels = {name: graph.layers[name][f"rows-{name}"].value for name in inputs}
    found = {name: k.find(labels, rows) if dim in k.sizes else None for name, k in kernels.items()}
    alone = all(here is not None for here in found.values()) and all(
        name.startswith(_ROW_WISE) for name in _dependents(graph.dependents, inputs) - {*inputs}
    )
    return {
        name: Places(dim, here, here, alone)
        if here.min() >= first
        else Places(dim, here, first + np.arange(len(here)), alone)
        for name, here in found.items()
        if here is not None
    }


def with_places(
    graph: Mapping[Any, Any], keys: Sequence[Any], places: Mapping[str, Places]
) -> tuple[dict[Any, Any], list[Any]]:
    """Return a graph of plain tasks with its kernels' inputs replaced, and ``keys`` in it."""
    from dask.task_spec import DataNode

    places = {name: value for name, value in places.items() if name in graph}
    if not places:
        return dict(graph), list(keys)
    nodes = as_tasks(graph) | {name: DataNode(name, value) for name, value in places.items()}
    changed = _dependents(dependents_in(nodes), [*places])
    # Under their old names, a cluster might take the old tasks' results for them.
    run = uuid.uuid4().hex
    new: Any = {
        k: (f"{k[0]}-{run}", *k[1:]) if isinstance(k, tuple) else f"{k}-{run}" for k in changed
    }
    moved = {new[key]: nodes[key].substitute(new, key=new[key]) for key in changed}
    kept = {key: task for key, task in graph.items() if key not in changed}
    return kept | moved, [new.get(key, key) for key in keys]


def run_placed(
    task: Task,
    places: Places,
    samples: np.ndarray,
    values: Sequence[np.ndarray],
    indices: list[np.ndarray],
) -> tuple[np.ndarray, ...]:
    """Run a task with the rows of its chunk at their new positions."""
    axis = task.dims.index(places.dim)
    outer = len(task.job.variants) + axis
    index = indices[outer]
    inside = (places.rows >= index[0]) & (places.rows <= index[-1])
    rows = places.rows[inside] - index[0]
    index[rows] = places.positions[inside]
    if not places.alone or len(rows) == len(index):
        return task(samples, values, indices)
    values = [
        value.take(rows, dims.index(places.dim)) if places.dim in dims else value
        for value, dims in zip(values, task.value_dims.values(), strict=True)
    ]
    indices[outer] = index[rows]
    results = []
    for part in task(samples.take(rows, axis), values, indices):
        whole = np.zeros((*part.shape[:outer], len(index), *part.shape[outer + 1 :]), part.dtype)
        whole[(*(slice(None),) * outer, rows)] = part
        results.append(whole)
    return tuple(results)


def _dependents(dependents: Mapping[Any, set[Any]], keys: list[Any]) -> set[Any]:
    """Return ``keys`` and all that is made from them."""
    found, stack = set(keys), list(keys)
    while stack:
        new = dependents[stack.pop()] - found
        found |= new
        stack += new
    return found
