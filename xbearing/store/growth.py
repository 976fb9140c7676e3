"""Find the rows of a result that a store lacks, and plan the store that has them too."""

import copy
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xbearing.bridge.apply.places import WINDOW_LABELS, find_places
from xbearing.errors import InputError
from xbearing.store.arrays import Array, Document, arrays_of
from xbearing.store.compare import ROUNDING, OtherJobError, same_job, same_values
from xbearing.store.folder import Folder
from xbearing.store.layout import Plan, describe
from xbearing.store.steps import Growth, Steps

_LAYOUT = ("chunk_grid", "chunk_key_encoding", "codecs", "data_type", "fill_value")


class Appending:
    """A result whose rows along ``dim`` are known by their labels."""

    def __init__(self, dataset: xr.Dataset, dim: str, folder: Folder) -> None:
        self.dataset, self.dim, self.folder = dataset, dim, folder
        along = {name for name, value in dataset.variables.items() if value.dims == (dim,)}
        names = WINDOW_LABELS if {"file", "start"} <= along else (dim, *WINDOW_LABELS)
        self.labels = {name: dataset.variables[name] for name in names if name in along}
        self.columns = {name: _plain(value.values) for name, value in self.labels.items()}
        if not self.labels or not _index(self.columns).is_unique:
            raise InputError(
                f"To append along {dim!r}, it must be one of {list(dataset.dims)}, and each row "
                "needs a label of its own, or its own file and start. Set them with .assign_coords."
            )

    def plan_first(self, plan: Plan) -> Plan:
        """Note how far the draws of a store's first rows reach."""
        rows = np.arange(self.dataset.sizes[self.dim])
        places = find_places(self.dataset, self.labels, rows, 0).values()
        return replace(plan, drawn=max((int(p.rows.max()) + 1 for p in places), default=0))

    def plan(self, wanted: Plan, stored: Plan) -> tuple[Plan, Growth]:
        """Return the grown store and what to write; or raise OtherJobError."""
        dim, old, new = self.dim, arrays_of(stored.root), arrays_of(wanted.root)
        same_job(stored.root, wanted.root, dim)
        if not self.labels.keys() <= old.keys():
            raise OtherJobError(f"it has no {' and '.join(self.labels)}")
        known = {name: self._read(old[name]) for name in self.labels}
        renames = _renames(known["file"], self.columns["file"]) if "file" in known else {}
        if renames:
            known["file"] = np.array([renames.get(name, name) for name in known["file"]], object)
        if not (index := _index(known)).is_unique:
            raise OtherJobError(f"its rows are not told apart by {' and '.join(known)}")
        found, kept = index.get_indexer(_index(self.columns)), len(index)
        rows, shared = np.flatnonzero(found < 0), np.flatnonzero(found >= 0)
        shared, drawn = shared[np.argsort(found[shared])], max(stored.drawn, kept)

        whole, lazy = {}, []
        for name, array in new.items():
            variable = self.dataset.variables[name]
            if name not in old:
                if variable.ndim and (variable.chunks or len(shared) < kept):
                    raise OtherJobError(f"it has no {name}")
                whole[name] = variable.isel({dim: np.r_[shared, rows]}, missing_dims="ignore")
                continue
            if dim not in array.dims:
                same_values(name, self._read(old[name]), variable.values, ROUNDING)
            elif len(shared) and name not in known and variable.chunks:
                lazy.append(name)
            elif len(shared) and name not in known:
                values = variable.isel({dim: shared}).values
                same_values(name, self._read(old[name], found[shared]), values, ROUNDING)
            if _outgrown(old[name].document, array.document) or (name == "file" and renames):
                before = known[name] if name in known else self._read(old[name])
                values = np.concatenate([before, _plain(variable[rows].values)])
                whole[name] = xr.Variable(dim, values, variable.attrs)
        if lazy:
            self._check_row(lazy, stored, shared[-1:], int(found[shared[-1]]), drawn - kept)
        if not len(rows):
            return stored, Growth(dim, kept, rows, {})

        self._refuse_old_draws(rows, old)
        places = find_places(self.dataset, self.labels, rows, drawn)
        drawn = max([drawn + len(rows), *(int(p.positions.max()) + 1 for p in places.values())])
        anew = describe(xr.Dataset(whole), dim, stored) if whole else stored
        root = _resized(wanted.root, dim, kept + len(rows))
        for name, array in arrays_of(root).items():
            model = arrays_of((anew if name in whole else stored).root)[name].document
            array.document.update({key: model[key] for key in _LAYOUT})
            array.document["attributes"] = model["attributes"] | array.document["attributes"]
        plan = Plan(root, stored.grid, anew.generation, kept, drawn)
        return plan, Growth(dim, kept, rows, places, whole)

    def _read(self, array: Array, rows: np.ndarray | None = None) -> np.ndarray:
        """Return stored values as xarray reads them: all, or some rising rows."""
        region = [slice(0, size) for size in array.shape]
        if rows is not None:
            region[axis := array.dims.index(self.dim)] = slice(int(rows[0]), int(rows[-1]) + 1)
        values = array.read(self.folder, tuple(region))
        values = values if rows is None else values.take(rows - rows[0], axis)
        if self.dataset.variables[array.name].dtype.kind in "mM":
            times = xr.Dataset({"times": (array.dims, values, array.document["attributes"])})
            values = xr.decode_cf(times)["times"].values
        return _plain(values)

    def _check_row(
        self, names: list[str], stored: Plan, row: np.ndarray, at: int, gap: int
    ) -> None:
        """Compute one stored row again: a name can be used twice, and no attr shows arithmetic."""
        dataset = xr.Dataset({name: self.dataset.variables[name] for name in names})
        plan = replace(stored, root=_resized(stored.root, self.dim, at + 1))

        def compare(places: Any) -> None:
            steps = Steps(dataset, plan, False, Growth(self.dim, at, row, places))
            steps.compare(sorted({0, len(steps) - 1}), self.folder, ROUNDING)

        own = find_places(dataset, self.labels, row, 0)
        try:
            compare({name: replace(p, positions=np.array([at + gap])) for name, p in own.items()})
        except OtherJobError:
            compare(own)

    def _refuse_old_draws(self, rows: np.ndarray, old: dict[str, Array]) -> None:
        """Refuse rows whose draws are already made, if they are those of stored rows."""
        seeded = any({"seed", "augment_seed"} & {*v.attrs} for v in self.dataset.variables.values())
        for name in {"beta", "scale"} & old.keys() if seeded else ():
            draws = xr.Dataset({"x": self.dataset.variables[name]})
            if self.dim not in draws.dims or find_places(draws, self.labels, rows, 0):
                continue
            if len(np.intersect1d(draws["x"].isel({self.dim: rows}), self._read(old[name]))) > 1:
                raise InputError(
                    f"The new rows repeat the random draws of those in {self.folder}. Append the "
                    "result while it is lazy: call .chunk() on the windows before the synthesis."
                )


def _plain(values: np.ndarray) -> np.ndarray:
    return values.astype(object) if values.dtype.kind in "UT" else values


def _index(columns: dict[str, np.ndarray]) -> pd.Index:
    return pd.MultiIndex.from_arrays(list(columns.values()))


def _resized(root: Document, dim: str, size: int) -> Document:
    root = copy.deepcopy(root)
    for array in arrays_of(root).values():
        if dim in array.dims:
            array.document["shape"][array.dims.index(dim)] = size
    return root


def _outgrown(old: Document, new: Document) -> bool:
    """Tell whether new values need a wider type, or another unit of time, than the stored ones."""
    before, after = old["data_type"], new["data_type"]
    wider = before != after and np.result_type(before, after) != before
    return wider or any(
        old["attributes"].get(k) != new["attributes"].get(k) for k in ("units", "dtype")
    )


def _renames(stored: np.ndarray, names: np.ndarray) -> dict[str, str]:
    """Return the names that stored files have now, which may begin at another folder.

    The first release stored whole paths, and a list of files is named from where they part.
    """

    def cuts(name: object) -> list[tuple[str, str]]:
        path = str(name).replace("\\", "/")
        return [(path[:i], path[i + 1 :]) for i, letter in enumerate(path) if letter == "/"]

    gone, new = {*stored} - {*names}, {*names} - {*stored}
    pairs = [(head, old, tail) for old in gone for head, tail in cuts(old) if tail in new]
    pairs += [(head, tail, name) for name in new for head, tail in cuts(name) if tail in gone]
    # Where there is a choice, the folder that explains the most names wins.
    counts = Counter(head for head, _, _ in pairs)
    renames: dict[str, str] = {}
    for _, old, name in sorted(pairs, key=lambda pair: (-counts[pair[0]], pair)):
        if old not in renames and name in new:
            renames[old] = name
            new.remove(name)
    return renames
