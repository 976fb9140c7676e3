"""Run a job over a labelled signal."""

from dataclasses import replace

import numpy as np
import xarray as xr

from xbearing.bridge.apply.job import Invalid, Job, Output
from xbearing.bridge.apply.lazy import run_lazily
from xbearing.bridge.apply.places import WINDOW_LABELS
from xbearing.bridge.apply.task import Task
from xbearing.bridge.metadata import Signal, compact, is_lazy
from xbearing.errors import InputError, check_choice

VALID_ATTRS = {"long_name": "the window could be used"}
# Among Dask's threads, time in Python counts for more than the cache: the others wait for it.
_SHARED_BATCH = 2**21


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
    value_dims = {name: value.dims for name, value in values.items()}
    if lazy := is_lazy(source):
        job = replace(job, batch_samples=max(job.batch_samples, _SHARED_BATCH))
    task = Task(job, outputs, signal.name, dims, signal.dim, signal.fs, value_dims)
    samples = source if source.dims[-1] == signal.dim else source.transpose(*dims, signal.dim)
    if not lazy:
        indices = [np.arange(size) for size in (*job.variants.values(), *samples.shape[:-1])]
        arrays = task(samples.values, [value.values for value in values.values()], indices)
    else:
        labels = {k: signal.coords[k] for k in (*WINDOW_LABELS, *dims) if k in signal.coords}
        arrays = run_lazily(task, samples, list(values.values()), labels)
    return {
        name: xr.Variable(
            (*job.variants, *dims, *output.sizes), array, VALID_ATTRS if name == "valid" else None
        )
        for (name, output), array in zip(outputs.items(), arrays, strict=True)
    }
