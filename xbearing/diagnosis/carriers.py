"""Choose the healthy windows to train on."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import xarray as xr

from xbearing.bridge.apply import Invalid
from xbearing.errors import InputError
from xbearing.geometry import ORDERS

_MOST_SAMPLES = 2**25
_MOST_WINDOWS = 1024
# A large archive is sampled in this many runs of neighbours, which bounds the chunks to read.
_RUNS = 64


def by_machine(healthy: xr.DataArray, by: str | None) -> Iterator[tuple[Any, np.ndarray | range]]:
    """Yield each machine's name, with the numbers of its windows in row-major order."""
    sizes = _window_sizes(healthy)
    if by is None:
        yield None, range(math.prod(sizes.values()))
        return
    names = machine_names(healthy, by).compute().set_dims(sizes).values.ravel()
    for name in np.unique(names).tolist():
        yield name, np.flatnonzero(names == name)


def machine_names(windows: xr.DataArray, by: str) -> xr.Variable:
    """Return the coordinate that tells machines apart."""
    if by not in windows.coords and by not in windows.dims:
        raise InputError(
            f"The windows have no {by!r} to tell machines apart by. "
            f"Attach it with .assign_coords({by}=...)."
        )
    names = windows[by].variable.to_base_variable()
    if {"time", "channel"} & set(names.dims) or names.dtype.kind not in "iufUOT":
        raise InputError(f"{by!r} must give each window one name or number, for all its channels.")
    return names


def sample(
    healthy: xr.DataArray,
    numbers: np.ndarray | range,
    seed: int,
    check: Callable[[xr.DataArray, Invalid], xr.DataArray],
    invalid: Invalid,
) -> xr.DataArray:
    """Load some of the numbered windows as ``(window, channel, time)``.

    ``check`` gives NaN for, or refuses, a window that cannot be used.
    """
    window_samples = healthy.sizes["time"] * healthy.sizes.get("channel", 1)
    run = min(max(_MOST_SAMPLES // window_samples, _RUNS), _MOST_WINDOWS) // _RUNS
    if len(numbers) > run * _RUNS:
        stretch = len(numbers) / _RUNS
        offsets = np.random.default_rng(seed).uniform(0, stretch - run, _RUNS)
        starts = (np.arange(_RUNS) * stretch + offsets).astype(int)
        numbers = np.array([numbers[start + i] for start in starts for i in range(run)])

    sizes = _window_sizes(healthy)
    indices = np.unravel_index(np.asarray(numbers), tuple(sizes.values())) if sizes else ()
    places = dict(zip(sizes, indices, strict=True))
    unused = [name for name in healthy.coords if name not in ("time", "fs", "fr", *ORDERS)]
    chosen = healthy.drop_vars(unused).isel(
        {d: xr.Variable("window", i) for d, i in places.items()}
    )
    missing = [dim for dim in ("window", "channel") if dim not in chosen.dims]
    chosen = chosen.compute().expand_dims(missing).transpose("window", "channel", "time")

    checked = check(chosen, "mask")
    valid = (
        np.isfinite(checked.transpose("window", ...).values).reshape(len(chosen), -1).all(axis=1)
    )
    if not valid.all() and (invalid == "raise" or not valid.any()):
        place = {dim: int(index[valid.argmin()]) for dim, index in places.items()}
        where = ", ".join(f"{dim}={index}" for dim, index in place.items())
        check(
            healthy.isel(place).compute().rename(f"{healthy.name or 'healthy'}[{where}]"), "raise"
        )
        raise InputError(f"The features of the healthy window [{where}] are not finite.")
    return chosen.isel(window=valid)


def _window_sizes(healthy: xr.DataArray) -> dict[Any, int]:
    dims = sorted(set(healthy.dims) - {"time", "channel"}, key=lambda d: (d == "window", str(d)))
    return {dim: healthy.sizes[dim] for dim in dims}
