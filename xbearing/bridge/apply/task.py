"""Run a job on one in-memory chunk, and deal with its bad windows."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from xbearing import kernels
from xbearing.bridge.apply.job import Job, Output, Problem, present_problems
from xbearing.bridge.apply.lost import refuse_lost
from xbearing.errors import InvalidWindowError
from xbearing.geometry import MAX_CAGE_ORDER
from xbearing.kernels.batch import Batch
from xbearing.kernels.memo import by_value

_HUGE_PAGE = 2**21


@dataclass(frozen=True)
class Task:
    """Runs a job on one in-memory chunk, a batch at a time.

    It is called with the samples, along ``(*dims, dim)``; an array for each of ``value_dims``; and
    the chunk's indices along each of the job's variants and of ``dims``.
    """

    job: Job
    outputs: Mapping[str, Output]
    name: str
    dims: tuple[Hashable, ...]
    dim: Hashable
    fs: float
    value_dims: Mapping[str, tuple[Hashable, ...]]

    def __call__(
        self, samples: np.ndarray, values: Sequence[np.ndarray], indices: Sequence[np.ndarray]
    ) -> tuple[np.ndarray, ...]:
        variants = dict(zip(self.job.variants, indices, strict=False))
        shape, leading = samples.shape[:-1], tuple(len(wanted) for wanted in variants.values())
        results = {
            name: _empty((*leading, math.prod(shape), *output.sizes.values()), output.dtype)
            for name, output in self.outputs.items()
        }
        aligned = {
            name: self._aligned(value, dims)
            for (name, dims), value in zip(self.value_dims.items(), values, strict=True)
        }
        files, grid = aligned.pop("file", None), _grid(indices[len(variants) :])
        for rows, batch in self._batches(samples, aligned, grid):
            out = {
                name: result[(slice(None),) * len(leading) + (rows,)]
                for name, result in results.items()
            }
            valid = out.pop("valid", None)
            if not (problems := present_problems(*self._problems(batch))):
                if valid is not None:
                    valid[...] = True
                self.job.kernel(batch, out, **variants)
                continue
            for array in (batch.raw, *batch.values.values()):
                refuse_lost(array, self.name)
            if valid is None:
                bad, describe = problems[0]
                row = int(bad.argmax())
                file = None if files is None else _Rows(files, shape)[rows][row, 0]
                raise self._error(grid[rows][row], file, describe(row))
            valid[...] = usable = ~np.any([bad for bad, _ in problems], axis=0)
            self._run_masked(batch, usable, out, variants)
        return tuple(
            result.reshape((*leading, *shape, *result.shape[len(leading) + 1 :]))
            for result in results.values()
        )

    def _batches(
        self, samples: np.ndarray, values: Mapping[str, np.ndarray], grid: np.ndarray
    ) -> Iterator[tuple[slice, Batch]]:
        """Yield runs of a chunk's rows, each as a batch."""
        shape, size = samples.shape[:-1], samples.shape[-1]
        raw, speeds, columns = _Rows(samples, shape), None, {}
        for name, value in values.items():
            if value.shape[-1] > 1:
                speeds = _Rows(value, shape)
            else:
                columns[name] = np.empty(len(grid))
                columns[name].reshape(*shape, 1)[...] = value
        # Sorted, so that draws do not depend on the order of the dimensions.
        axes = dict(sorted((str(dim), axis) for axis, dim in enumerate(self.dims)))
        channel = grid[:, axes.pop("channel")] if "channel" in axes else np.zeros(len(grid), int)
        position, dtype = grid.take(list(axes.values()), axis=1), np.dtype(self.job.dtype)

        # SciPy transforms rows in groups of four.
        step = max(self.job.batch_samples // size, 1)
        step = step // 4 * 4 or step
        for first in range(0, len(grid), step):
            rows = slice(first, first + step)
            part = kernels.rows.readable(raw[rows])
            known, speed = {name: column[rows] for name, column in columns.items()}, None
            if speeds is not None:
                speed = kernels.rows.readable(speeds[rows].astype(float, copy=False))
                known = {"fr": kernels.rows.mean_rate(speed), **known}
            mean, std = kernels.rows.moments(part)
            place = position[rows], channel[rows]
            yield rows, Batch(part, mean, std, dtype, self.fs, known, speed, *place)

    def _aligned(self, value: np.ndarray, dims: tuple[Hashable, ...]) -> np.ndarray:
        """Give a value the axes of the samples."""
        wanted = (*self.dims, self.dim)
        value = np.asarray(value).transpose([dims.index(dim) for dim in wanted if dim in dims])
        return value[tuple(slice(None) if dim in dims else None for dim in wanted)]

    def _problems(self, batch: Batch) -> Iterator[Problem]:
        # NaN fails either comparison.
        if np.count_nonzero((batch.std > 0) & (batch.std < np.inf)) < len(batch):
            yield ~np.isfinite(batch.std), lambda _: "holds NaN or infinity. Fill or drop the gap"
            yield batch.std == 0, lambda _: "is flat. Check the sensor and the channel"
        yield from _impossible(tuple(batch.values), *batch.values.values())
        if self.job.check is not None:
            # Rows that are already refused may divide by zero in the job's own checks.
            with np.errstate(all="ignore"):
                problems = list(self.job.check(batch))
            yield from problems

    def _run_masked(
        self,
        batch: Batch,
        valid: np.ndarray,
        out: Mapping[str, np.ndarray],
        variants: Mapping[str, np.ndarray],
    ) -> None:
        rows: Any = (*(slice(None),) * len(variants), valid)
        for array in out.values():
            array[...] = np.nan if array.dtype.kind == "f" else array.dtype.type()
        if valid.any():
            part = {name: np.ascontiguousarray(array[rows]) for name, array in out.items()}
            self.job.kernel(batch.take(valid), part, **variants)
            for name, array in out.items():
                array[rows] = part[name]

    def _error(self, index: np.ndarray, file: object, problem: str) -> InvalidWindowError:
        place = ", ".join(f"{dim}={i}" for dim, i in zip(self.dims, index, strict=True))
        place = (f" at {place}" if place else "") + ("" if file is None else f" (from {file})")
        return InvalidWindowError(
            f"{self.name}{place} {problem}, or pass invalid='mask' to get NaN for such windows."
        )


def _empty(shape: tuple[int, ...], dtype: npt.DTypeLike) -> np.ndarray:
    """Put a large array on whole huge pages, which the system hands out far faster than small."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < 16 * _HUGE_PAGE:
        return np.empty(shape, dtype)
    room = np.empty(size + 2 * _HUGE_PAGE, np.uint8)
    return room[-room.ctypes.data % _HUGE_PAGE :][:size].view(dtype).reshape(shape)


def _grid(indices: Sequence[np.ndarray]) -> np.ndarray:
    """Return ``(rows, dimensions)``: each combination of the indices, the last varying fastest."""
    grid = np.empty((*map(len, indices), len(indices)), np.int64)
    for axis, index in enumerate(indices):
        grid[..., axis] = index[:, *(None,) * (len(indices) - axis - 1)]
    return grid.reshape(math.prod(grid.shape[:-1]), len(indices))


@by_value
def _impossible(names: tuple[str, ...], *columns: np.ndarray) -> list[Problem]:
    """Find the rows with a shaft rate or an order that no machine has."""
    problems: list[Problem] = []
    for name, values in zip(names, columns, strict=True):
        good = (values > 0) & (values < (MAX_CAGE_ORDER if name == "ftf" else np.inf))
        message = (
            "has a shaft that is stopped, or whose rate is unknown. Select the running part"
            if name == "fr"
            else f"has a {name} that no bearing has. Assign orders, not frequencies in Hz"
        )
        problems += present_problems((~good, message.format))
    return problems


class _Rows:
    """Runs of rows from an array of any layout, with no copy of the whole."""

    def __init__(self, array: np.ndarray, shape: tuple[int, ...]) -> None:
        whole = array.shape[:-1] == shape
        self.array = array if whole else np.broadcast_to(array, (*shape, array.shape[-1]))
        try:
            self.array = self.array.reshape((-1, array.shape[-1]), copy=False)
        except ValueError:
            self.count = math.prod(shape)

    def __getitem__(self, rows: slice) -> np.ndarray:
        if self.array.ndim == 2:
            return self.array[rows]
        flat = np.arange(*rows.indices(self.count))
        return self.array[np.unravel_index(flat, self.array.shape[:-1])]
