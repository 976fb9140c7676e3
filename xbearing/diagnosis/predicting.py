"""A report with a row for each window."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from xbearing import hints
from xbearing.bridge import metadata
from xbearing.bridge.apply import TASK_BYTES, VALID_ATTRS, Invalid, Output, chunks_to_join
from xbearing.bridge.apply.lost import refuse_lost
from xbearing.diagnosis import blocks
from xbearing.diagnosis.concluding import conclude, evidence_of
from xbearing.diagnosis.examining import examine_windows
from xbearing.diagnosis.fitted import Fitted
from xbearing.diagnosis.inputs import (
    Table,
    column,
    machine_names,
    matched_to_fit,
    model_numbers,
    rows_of,
)
from xbearing.diagnosis.reporting import Layout, evidence_outputs, finding_outputs
from xbearing.diagnosis.windows import State
from xbearing.errors import InvalidWindowError, check_choice

REFUSALS = {
    State.MISSING: "holds NaN or infinity, or has no features. Fill or drop the gap",
    State.FAST: "turns so fast that its impacts pass Nyquist. Check that fr is not in rpm",
}


def predict(
    fitted: Fitted, windows: xr.DataArray, invalid: Invalid, *, explain: bool
) -> hints.Dataset:
    check_choice("invalid", invalid, ("raise", "mask"))
    setup, windows = fitted.setup, matched_to_fit(fitted.setup, windows)
    table, signal = Table.of(windows, setup.machine), metadata.read(windows)
    outputs = finding_outputs(setup)
    if explain:
        outputs |= evidence_outputs(setup, windows.sizes.get("channel"))
    count = len(table.samples)
    names = (
        np.zeros(count)
        if setup.by is None
        else column(machine_names(windows, setup.by), table.sizes)
    )
    if setup.by is not None and isinstance(names, np.ndarray):
        model_numbers(names, list(fitted.models), setup.by)
    known = "file" in signal.coords and set(signal.coords["file"].dims) <= set(table.sizes)
    files = column(signal.coords["file"], table.sizes) if known else np.zeros(count, "U1")

    task = _Task(fitted.without_samples(), outputs, invalid, signal.name, table.sizes)
    counts = _counts(table.samples)
    objects = blocks.map_rows(task, [*table.columns, names, np.arange(count), files], counts)
    layout = Layout(signal, table.sizes, outputs)
    results = layout.variables(blocks.unpack(objects, outputs, counts))
    if invalid == "mask":
        results["valid"] = results["label"] != ""
        results["valid"].attrs = VALID_ATTRS
    return layout.labelled(results, fitted, "predict")


def _counts(samples: Any) -> list[int]:
    """Return the windows of each task: whole chunks, as far as a task's bytes allow."""
    if isinstance(samples, np.ndarray):
        return [len(samples)]
    most, chunks = max(TASK_BYTES * len(samples) // samples.nbytes, 1), samples.chunks[0]
    step = chunks_to_join(
        len(chunks), blocks.BATCH_SAMPLES // (samples.size // len(samples) * max(chunks))
    )
    sizes = (sum(chunks[first : first + step]) for first in range(0, len(chunks), step))
    return [min(most, size - first) for size in sizes for first in range(0, size, most)]


def refusal(name: str, sizes: Mapping[Hashable, int], number: int, file: str, state: int) -> str:
    """Say where a window stands that cannot be used, why, and what to do."""
    index = np.unravel_index(number, tuple(sizes.values()))
    place = ", ".join(f"{dim}={i}" for dim, i in zip(sizes, index, strict=True))
    place = (f" at {place}" if place else "") + (f" (from {file})" if file else "")
    return f"{name}{place} {REFUSALS[State(state)]}, or pass invalid='mask' to go on without it."


@dataclass(frozen=True)
class _Task:
    fitted: Fitted
    outputs: Mapping[str, Output]
    invalid: Invalid
    name: str
    sizes: Mapping[Hashable, int]

    def __dask_tokenize__(self) -> object:
        return (
            self.fitted.digest,
            self.fitted.seed,
            list(self.outputs),
            self.invalid,
            self.name,
            self.sizes,
        )

    def __call__(
        self,
        samples: np.ndarray,
        speed: np.ndarray,
        orders: np.ndarray,
        names: np.ndarray,
        numbers: np.ndarray,
        files: np.ndarray,
    ) -> dict[str, np.ndarray]:
        setup, models = self.fitted.setup, list(self.fitted.models.values())
        which = (
            model_numbers(names, list(self.fitted.models), setup.by)
            if setup.by
            else names.astype(int)
        )
        order, step = (
            np.argsort(which, kind="stable"),
            max(blocks.BATCH_SAMPLES // samples[0].size, 1),
        )
        parts = []
        for own in np.split(order, np.flatnonzero(np.diff(which[order])) + 1):
            model = models[which[own[0]]]
            for rows in np.split(own, range(step, len(own), step)):
                # A slice spares a copy of the samples.
                taken = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows
                windows = rows_of(samples[taken], speed[taken], orders[taken])
                found = examine_windows(windows, setup, model)
                if (refused := np.flatnonzero(np.isin(found.state, list(REFUSALS)))).size:
                    refuse_lost(windows.samples, self.name)
                    if self.invalid == "raise":
                        row, state = rows[refused[0] // samples.shape[1]], found.state[refused[0]]
                        raise InvalidWindowError(
                            refusal(self.name, self.sizes, numbers[row], files[row], state)
                        )
                report, _ = conclude(found, setup, bool(model.habits or model.is_novel))
                parts.append(
                    report | (evidence_of(found, setup) if "score" in self.outputs else {})
                )
        back = np.argsort(order)
        return {
            name: values[back] for name, values in blocks.concatenate(parts, self.outputs).items()
        }
