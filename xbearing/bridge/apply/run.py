"""Run a job over a labelled signal."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from xbearing.bridge.apply.job import Invalid, Job, Output
from xbearing.bridge.apply.lazy import run_lazily
from xbearing.bridge.apply.task import Task
from xbearing.bridge.metadata import Signal, compact
from xbearing.errors import InputError, check_choice

VALID_ATTRS = {"long_name": "the window could be used"}


def apply(job: Job, signal: Signal, invalid: Invalid) -> dict[str, xr.Variable]:
    """Return the job's outputs, shaped ``(*variants, <the signal's other dimensions>, *sizes)``.

    They are lazy if the signal is. Under ``invalid="mask"``, ``valid`` is one of them.
    """
    check_choice("invalid", invalid, ("raise", "mask"))
    source = signal.source.variable
    dims = tuple(dim for dim in source.dims if dim != signal.dim)
    outputs = dict(job.outputs) | ({"valid": Output(bool)} if invalid == "mask" else {})
    added = {*job.variants, *(dim for output in outputs.values() for dim in output.sizes)}
    present = {*dims, *(name for name, coord in signal.coords.items() if coord.ndim)}
    if taken := added & present - {signal.dim}:
        raise InputError(
            f"{signal.name} already has {taken}, which this call adds. Select one, or rename it."
        )

    values = {name: compact(signal.require(name)) for name in job.needs}
    if "file" in signal.coords and signal.dim not in signal.coords["file"].dims:
        values["file"] = signal.coords["file"]
    task = Task(job, outputs, signal.name, dims, signal.fs, tuple(values))
    samples = source.transpose(*dims, signal.dim)
    run = _run_now if source.chunks is None else run_lazily
    arrays = run(task, samples, list(values.values()))
    return {
        name: xr.Variable(
            (*job.variants, *dims, *output.sizes), array, VALID_ATTRS if name == "valid" else None
        )
        for (name, output), array in zip(outputs.items(), arrays, strict=True)
    }


def _run_now(task: Task, samples: xr.Variable, values: list[xr.Variable]) -> Sequence[Any]:
    indices = [np.arange(size) for size in (*task.job.variants.values(), *samples.shape[:-1])]
    return task(samples.values, *(v.set_dims(samples.dims).values for v in values), *indices)
