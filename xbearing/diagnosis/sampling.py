"""Choose the healthy windows to learn from."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xbearing.diagnosis.fitted import Sample
from xbearing.diagnosis.inputs import Table, labels_of, machine_names, rows_of
from xbearing.diagnosis.recordings import starts_of
from xbearing.machine import Machine

_MOST_SAMPLES = 2**24
_MOST_WINDOWS = 1024
# A large archive is sampled in this many runs of neighbours, which bounds the chunks to read.
_RUNS = 64


def samples(
    healthy: xr.DataArray, machine: Machine | None, by: str | None, seed: int
) -> Iterator[tuple[Any, Sample, pd.DataFrame]]:
    """Yield each machine's name and sample, and a table of where its windows come from."""
    dims = sorted(set(healthy.dims) - {"time", "channel"}, key=lambda d: (d == "window", str(d)))
    sizes: dict[Hashable, int] = {dim: healthy.sizes[dim] for dim in dims}
    start = starts_of(healthy, sizes)
    has_files = "file" in healthy.coords and set(healthy["file"].dims) <= set(sizes)
    files = labels_of(healthy["file"].variable, sizes) if has_files else np.full(len(start), "")
    names = (
        np.full(len(start), None) if by is None else labels_of(machine_names(healthy, by), sizes)
    )
    codes, distinct = pd.factorize(names, sort=by is not None, use_na_sentinel=False)
    unused = [
        name
        for name in healthy.coords
        if name not in ("time", "fs", "fr", "bpfo", "bpfi", "bsf", "ftf")
    ]
    for code, name in enumerate(distinct.tolist() if by else [None]):
        numbers = _some(np.flatnonzero(codes == code), healthy.size // len(start), seed)
        places = (
            dict(zip(sizes, np.unravel_index(numbers, tuple(sizes.values())), strict=True))
            if sizes
            else {}
        )
        chosen = healthy.drop_vars(unused).isel(
            {d: xr.Variable("window", i) for d, i in places.items()}
        )
        windows = rows_of(*Table.of(chosen.compute(), machine).columns)
        sample = Sample(windows, _recordings(files[numbers], start[numbers]), start[numbers])
        yield name, sample, pd.DataFrame({**places, "file": files[numbers]})


def _some(numbers: np.ndarray, window_samples: int, seed: int) -> np.ndarray:
    most = min(max(_MOST_SAMPLES // window_samples, _RUNS // 4), _MOST_WINDOWS)
    if len(numbers) <= most:
        return numbers
    # Runs of a few windows at least, so that recordings can be measured as well as windows.
    runs = min(_RUNS, most // 4)
    run, stretch = most // runs, len(numbers) / runs
    offsets = np.random.default_rng(seed).uniform(0, stretch - run, runs)
    starts = (np.arange(runs) * stretch + offsets).astype(int)
    return np.asarray(numbers[(starts[:, np.newaxis] + np.arange(run)).ravel()])


def _recordings(files: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Number the recordings. A single one counts as two, so that each half can test the other."""
    recording = pd.factorize(files, use_na_sentinel=False)[0]
    if not recording.any():
        recording = np.cumsum(np.r_[False, np.diff(start) < 0])
    if not recording.any():
        recording = 2 * np.arange(len(start)) // len(start)
    return np.asarray(recording)
