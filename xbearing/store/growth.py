"""Find the rows of a result that a store lacks, and plan the store that has them too."""

import copy
from collections import Counter
from dataclasses import replace
from pathlib import PureWindowsPath

import numpy as np
import pandas as pd
import xarray as xr

from xbearing.bridge.apply.places import find_places
from xbearing.errors import InputError
from xbearing.store.arrays import Array, arrays_of
from xbearing.store.compare import ROUNDING, OtherJobError, same_job, same_values
from xbearing.store.folder import Folder
from xbearing.store.layout import Plan, describe
from xbearing.store.steps import Growth, Steps

_LAYOUT = ("chunk_grid", "chunk_key_encoding", "codecs", "data_type", "fill_value")


def row_labels(dataset: xr.Dataset, dim: str) -> dict[str, xr.Variable]:
    """Return the coordinates that tell the rows along ``dim`` apart."""
    along = {name for name, value in dataset.variables.items() if value.dims == (dim,)}
    names = ["file", "start"] if {"file", "start"} <= along else [dim, "file", "start"]
    labels = {name: dataset.variables[name] for name in names if name in along}
    if not labels or not _index([value.values for value in labels.values()]).is_unique:
        raise InputError(
            f"To append along {dim!r}, it must be one of {list(dataset.dims)}, and each row needs "
            "a label of its own, or its own file and start. Set them with .assign_coords."
        )
    return labels


def plan_first(dataset: xr.Dataset, dim: str, plan: Plan) -> Plan:
    """Note how far the draws of a store's first rows reach."""
    places = find_places(dataset, row_labels(dataset, dim), np.arange(dataset.sizes[dim]), None)
    return replace(plan, drawn=max((int(p.rows.max()) + 1 for p in places.values()), default=0))


def plan_growth(
    dataset: xr.Dataset, dim: str, wanted: Plan, stored: Plan, folder: Folder
) -> tuple[Plan, Growth]:
    """Return the grown store and what to write; or raise OtherJobError."""
    labels, old = row_labels(dataset, dim), arrays_of(stored.root)
    same_job(stored.root, wanted.root, dim)
    if not labels.keys() <= old.keys():
        raise OtherJobError(f"it has no {' and '.join(labels)}")
    columns = {name: _decoded(old[name], folder, dataset[name].dtype) for name in labels}
    known = dict(columns)
    if "file" in labels and columns["file"].dtype == object:
        known["file"] = _renamed(columns["file"], labels["file"].values)
    index = _index(list(known.values()))
    if not index.is_unique:
        raise OtherJobError(f"its rows are not told apart by {' and '.join(labels)}")
    found = index.get_indexer(_index([value.values for value in labels.values()]))
    rows, shared = np.flatnonzero(found < 0), np.flatnonzero(found >= 0)
    kept, drawn = len(index), max(stored.drawn, len(index))

    whole = {}
    for name, variable in dataset.variables.items():
        name = str(name)
        if name not in old:
            if variable.ndim and (variable.chunks or len(shared) < kept):
                raise OtherJobError(f"it has no {name}")
            order = [*shared[np.argsort(found[shared])], *rows]
            whole[name] = variable.isel({dim: order}, missing_dims="ignore").compute()
        elif dim not in variable.dims:
            same_values(
                name, _decoded(old[name], folder, variable.dtype), variable.values, ROUNDING
            )
        else:
            if name not in labels and not variable.chunks and len(shared):
                values = _decoded(old[name], folder, variable.dtype, dim, found[shared])
                same_values(name, values, variable.isel({dim: shared}).values, ROUNDING)
            renamed = name in labels and (known[name] != columns[name]).any()
            if renamed or _outgrown(old[name], arrays_of(wanted.root)[name]):
                before = known[name] if renamed else _decoded(old[name], folder, variable.dtype)
                values = np.concatenate([before, variable[rows].values])
                whole[name] = xr.Variable(dim, values, variable.attrs)
    if len(shared):
        last = shared[found[shared].argmax()]
        _check_row(dataset, stored, folder, labels, last, found[last], drawn - kept)
    if not len(rows):
        return stored, Growth(dim, kept, rows, {})
    _refuse_old_draws(dataset, labels, rows, old, folder)

    places = find_places(dataset, labels, rows, drawn)
    drawn = max([drawn + len(rows), *(int(p.positions.max()) + 1 for p in places.values())])
    anew = describe(xr.Dataset(whole), dim, stored) if whole else stored
    root = copy.deepcopy(wanted.root)
    for name, array in arrays_of(root).items():
        model = arrays_of((anew if name in whole else stored).root)[name].document
        array.document.update({key: model[key] for key in _LAYOUT})
        array.document["attributes"] = model["attributes"] | array.document["attributes"]
        if dim in array.dims:
            array.document["shape"][array.dims.index(dim)] = kept + len(rows)
    return Plan(root, stored.grid, anew.generation, kept, drawn), Growth(
        dim, kept, rows, places, whole
    )


def _index(columns: list[np.ndarray]) -> pd.Index:
    return pd.MultiIndex.from_arrays(
        [c.astype(object) if c.dtype.kind in "UT" else c for c in columns]
    )


def _time_units(attrs: dict[str, object]) -> dict[str, object]:
    return {key: attrs[key] for key in ("units", "dtype") if key in attrs}


def _decoded(
    array: Array, folder: Folder, like: np.dtype, dim: str = "", rows: np.ndarray | None = None
) -> np.ndarray:
    """Return stored values as xarray reads them: all, or some rows along ``dim``."""
    if rows is None:
        values = array.read(folder)
    else:
        span = slice(int(rows.min()), int(rows.max()) + 1)
        region = [
            span if d == dim else slice(0, n) for d, n in zip(array.dims, array.shape, strict=True)
        ]
        values = array.read(folder, tuple(region)).take(rows - span.start, array.dims.index(dim))
    if like.kind in "mM":
        variable = xr.Variable(array.dims, values, array.document["attributes"])
        return xr.decode_cf(xr.Dataset({"times": variable}))["times"].values
    return values.astype(object) if values.dtype.kind == "T" else values


def _outgrown(old: Array, new: Array) -> bool:
    """Tell whether new values need a wider type, or another unit of time, than the stored ones."""
    before, after = old.document["data_type"], new.document["data_type"]
    units = [_time_units(array.document["attributes"]) for array in (old, new)]
    return units[0] != units[1] or (before != after and np.result_type(before, after) != before)


def _renamed(stored: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Give stored files the names that they have now, which may begin at another folder.

    The first release stored whole paths, and a list of files is named from where they part.
    """
    before, now = set(stored), set(map(str, names))
    gone, new = {name: PureWindowsPath(name).as_posix() for name in before - now}, now - before
    pairs = [
        (head, old, tail) for old, path in gone.items() for head, tail in _cuts(path) if tail in new
    ]
    pairs += [(head, tail, name) for name in new for head, tail in _cuts(name) if tail in gone]
    counts = Counter(head for head, _, _ in pairs)
    for head, _ in counts.most_common(1):
        # Files that have been deleted lose the same folder.
        if PureWindowsPath(head).root:
            pairs += [
                (head, old, path.removeprefix(head))
                for old, path in gone.items()
                if path.startswith(head)
            ]
    renames, taken = {}, before.copy()
    for _, old, name in sorted(
        pairs, key=lambda pair: (pair[2] not in new, -counts[pair[0]], pair)
    ):
        if old not in renames and name not in taken:
            renames[old] = name
            taken.add(name)
    return np.array([renames.get(name, name) for name in stored], object) if renames else stored


def _cuts(path: str) -> list[tuple[str, str]]:
    return [(path[: i + 1], path[i + 1 :]) for i, letter in enumerate(path) if letter == "/"]


def _check_row(
    dataset: xr.Dataset,
    stored: Plan,
    folder: Folder,
    labels: dict[str, xr.Variable],
    row: int,
    place: int,
    skipped: int,
) -> None:
    """Compute one stored row again: a name can be used twice, and no attr shows arithmetic."""
    (dim,), rows = next(iter(labels.values())).dims, np.array([row])
    arrays = [
        a
        for n, a in arrays_of(stored.root).items()
        if dim in a.dims and dataset[n].chunks and n not in labels
    ]

    def corner(array: Array, at: int) -> tuple[slice, ...]:
        *_, last = array.blocks()
        parts = zip(array.dims, array.region(last), strict=True)
        return tuple(slice(at, at + 1) if d == dim else part for d, part in parts)

    def compare(positions: list[int] | None) -> None:
        places = find_places(dataset, labels, rows, None)
        if positions:
            places = {name: replace(p, positions=np.array(positions)) for name, p in places.items()}
        steps = Steps(dataset, stored, False, Growth(dim, 0, rows, places))
        computed = steps.values({array.name: corner(array, row) for array in arrays})
        for array, values in zip(arrays, computed, strict=True):
            same_values(array.name, array.read(folder, corner(array, place)), values, ROUNDING)

    try:
        compare([place + skipped])
    except OtherJobError:
        compare(None)


def _refuse_old_draws(
    dataset: xr.Dataset,
    labels: dict[str, xr.Variable],
    rows: np.ndarray,
    old: dict[str, Array],
    folder: Folder,
) -> None:
    """Refuse rows whose draws are already made, if they are those of stored rows."""
    (dim,) = next(iter(labels.values())).dims
    seeded = any({"seed", "augment_seed"} & {*v.attrs} for v in dataset.variables.values())
    for name in {"beta", "scale"} & old.keys() if seeded else ():
        draws = xr.Dataset({"draws": dataset.variables[name]})
        if dim not in draws.dims or find_places(draws, labels, rows, None):
            continue
        if len(np.intersect1d(draws["draws"].isel({dim: rows}), old[name].read(folder))) > 1:
            raise InputError(
                f"The new rows repeat the random draws of those in {folder}. Append the result "
                "while it is lazy: call .chunk() on the windows before the call that draws."
            )
