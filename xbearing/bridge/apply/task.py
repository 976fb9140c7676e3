"""Run a job on one in-memory chunk, and deal with its bad windows."""

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from xbearing import kernels
from xbearing.bridge.apply.job import Job, Output, Problem
from xbearing.errors import InvalidWindowError
from xbearing.kernels.batch import Batch


@dataclass(frozen=True)
class Task:
    """Runs a job on one in-memory chunk, a batch at a time."""

    job: Job
    outputs: Mapping[str, Output]
    name: str
    dims: tuple[Hashable, ...]
    fs: float
    value_names: tuple[str, ...]

    def __call__(self, samples: np.ndarray, *rest: np.ndarray) -> tuple[np.ndarray, ...]:
        arguments = iter(rest)
        values = {name: next(arguments) for name in self.value_names}
        variants = {dim: next(arguments) for dim in self.job.variants}
        indices = list(arguments)
        shape, size = samples.shape[:-1], samples.shape[-1]
        count = math.prod(shape)
        leading = tuple(len(wanted) for wanted in variants.values())
        every = (slice(None),) * len(leading)
        results = {
            name: np.empty((*leading, count, *output.sizes.values()), output.dtype)
            for name, output in self.outputs.items()
        }

        raw = _Rows(samples, shape)
        columns = {name: _Rows(value, shape) for name, value in values.items()}
        files = columns.pop("file", None)
        grid = np.empty((count, len(shape)), np.int64)
        for axis, index in enumerate(np.meshgrid(*indices, indexing="ij", sparse=True)):
            grid.reshape(*shape, -1)[..., axis] = index

        # SciPy transforms rows in groups of four.
        step = max(self.job.batch_samples // size, 1)
        step = step // 4 * 4 or step
        for first in range(0, count, step):
            rows = slice(first, first + step)
            batch = self._batch(raw[rows], {k: v[rows] for k, v in columns.items()}, grid[rows])
            valid = np.ones(len(batch), bool)
            for bad, describe in self._problems(batch):
                if bad.any() and "valid" not in results:
                    row = int(bad.argmax())
                    file = None if files is None else files[rows][row, 0]
                    raise self._error(grid[rows][row], file, describe(row))
                valid &= ~bad
            out = {name: result[(*every, rows)] for name, result in results.items()}
            if "valid" in out:
                out.pop("valid")[...] = valid
            if valid.all():
                self.job.kernel(batch, out, **variants)
            else:
                self._run_masked(batch, valid, out, variants)
        return tuple(
            result.reshape((*leading, *shape, *result.shape[len(leading) + 1 :]))
            for result in results.values()
        )

    def _batch(self, raw: np.ndarray, columns: Mapping[str, np.ndarray], grid: np.ndarray) -> Batch:
        raw = kernels.rows.readable(raw)
        mean, std = kernels.rows.moments(raw)
        values = {name: column[:, 0].astype(float) for name, column in columns.items()}
        speed = None
        if "fr" in columns and columns["fr"].shape[1] > 1:
            speed = kernels.rows.readable(columns["fr"].astype(float, copy=False))
            values["fr"] = kernels.rows.mean_rate(speed)
        # Sorted, so that draws do not depend on the order of the dimensions.
        axes = dict(sorted((str(dim), axis) for axis, dim in enumerate(self.dims)))
        channel = grid[:, axes.pop("channel")] if "channel" in axes else np.zeros(len(raw), int)
        position, dtype = grid[:, list(axes.values())], np.dtype(self.job.dtype)
        return Batch(raw, mean, std, dtype, self.fs, values, speed, position, channel)

    def _problems(self, batch: Batch) -> Iterator[Problem]:
        yield ~np.isfinite(batch.std), lambda _: "holds NaN or infinity. Fill or drop the gap"
        yield batch.std == 0, lambda _: "is flat. Check the sensor and the channel"
        for name, value in batch.values.items():
            message = (
                "has a shaft that is stopped, or whose rate is unknown. Select the running part"
                if name == "fr"
                else f"has a {name} that no bearing has. Assign orders, not frequencies in Hz"
            )
            yield ~((value > 0) & (value < (1 if name == "ftf" else np.inf))), message.format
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


class _Rows:
    """Runs of rows from an array of any layout, with no copy of the whole."""

    def __init__(self, array: np.ndarray, shape: tuple[int, ...]) -> None:
        self.array = np.broadcast_to(array, (*shape, array.shape[-1]))
        try:
            self.array = self.array.reshape((-1, array.shape[-1]), copy=False)
        except ValueError:
            self.count = math.prod(shape)

    def __getitem__(self, rows: slice) -> np.ndarray:
        if self.array.ndim == 2:
            return self.array[rows]
        flat = np.arange(*rows.indices(self.count))
        return self.array[np.unravel_index(flat, self.array.shape[:-1])]
