"""Sort a list of windows into recordings, and label those."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from xbearing.diagnosis.inputs import is_computed, labels_of
from xbearing.errors import InputError
from xbearing.geometry import ORDERS


def starts_of(windows: xr.DataArray, sizes: dict[Hashable, int]) -> np.ndarray:
    """Return each window's first sample. Where that is unknown, none follows on another."""
    start = windows.coords.variables.get("start")
    if start is None or start.dtype.kind not in "iu" or not set(start.dims) <= set(sizes):
        return np.zeros(math.prod(sizes.values()), np.int64)
    return labels_of(start, sizes).astype(np.int64)


@dataclass(frozen=True)
class Grouping:
    """The dimensions that are ``pooled``, and along them each window's recording, from 0 on.

    ``by`` is the new dimension, if there is one, and ``names`` its labels.
    """

    pooled: tuple[Hashable, ...]
    codes: np.ndarray
    by: Hashable | None
    names: np.ndarray

    @classmethod
    def of(cls, windows: xr.DataArray, by: Hashable | None, within: tuple[Hashable, ...]) -> Self:
        """Group by a coordinate. The dimensions ``within`` never part two recordings."""
        if by is not None and by not in (*windows.coords, *windows.dims):
            if by != "file":
                raise InputError(
                    f"The windows have no {by!r}. Choose by= from {list(windows.coords)}."
                )
            by = None
        along = () if by is None else windows[by].dims
        if {"channel", "time"} & set(along):
            raise InputError(
                f"{by!r} runs along {along}, and so names no recordings. Choose another."
            )
        # Under another name, or stacked, the windows are still what ``start`` runs along.
        if "start" in windows.coords and windows["start"].ndim == 1:
            within += windows["start"].dims
        pooled = tuple(dim for dim in windows.dims if dim in (*along, *within))
        sizes = {dim: windows.sizes[dim] for dim in pooled}
        if by is None:
            return cls(pooled, np.zeros(math.prod(sizes.values()), np.int64), None, np.zeros(1))
        labels = labels_of(windows[by].variable, sizes)
        codes = pd.factorize(labels, use_na_sentinel=False)[0]
        return cls(pooled, codes, by, labels[np.unique(codes, return_index=True)[1]])

    def template(self, windows: xr.DataArray) -> xr.DataArray:
        """Return a stand-in for the recordings, with the coordinates that are constant in each."""
        first = np.unique(self.codes, return_index=True)[1]
        leader, sizes = first[self.codes], {dim: windows.sizes[dim] for dim in self.pooled}
        new = {} if self.by is None else {self.by: len(first)}
        coords: dict[Hashable, xr.Variable] = {}
        for name, value in windows.coords.variables.items():
            if not set(value.dims) & set(sizes):
                coords[name] = value
            elif name == self.by:
                continue
            elif name in ORDERS or not (
                name in ("start", *sizes) or "time" in value.dims or is_computed(value)
            ):
                rest = {dim: size for dim, size in value.sizes.items() if dim not in sizes}
                values = labels_of(value, rest | sizes).reshape(*rest.values(), -1)
                same = values[..., leader]
                unequal = values != same
                if (pd.isna(values[unequal]) & pd.isna(same[unequal])).all():
                    kept = values[..., first if new else 0]
                    coords[name] = xr.Variable((*rest, *new), kept, value.attrs)
        if self.by is not None:
            coords[self.by] = xr.Variable(self.by, self.names, windows[self.by].attrs)
        shape = {dim: n for dim, n in windows.sizes.items() if dim not in sizes} | new
        values = np.broadcast_to(np.float32(0), tuple(shape.values()))
        return xr.DataArray(values, coords, tuple(shape), windows.name, windows.attrs)
