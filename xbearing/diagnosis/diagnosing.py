"""A report with a row for each recording."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from xbearing import hints, kernels
from xbearing.analysis.units import motion_of
from xbearing.analysis.windows import windows as cut_into_windows
from xbearing.bridge import metadata
from xbearing.bridge.apply import Output
from xbearing.bridge.apply.lost import refuse_lost
from xbearing.diagnosis import blocks, segments
from xbearing.diagnosis.concluding import conclude, evidence_of
from xbearing.diagnosis.examining import (
    Pooled,
    envelope_spectra,
    examine_recordings,
    join,
    pool_recordings,
)
from xbearing.diagnosis.fitted import SPECTRUM_BINS, Fitted
from xbearing.diagnosis.inputs import (
    Table,
    labels_of,
    machine_names,
    matched_to_fit,
    model_numbers,
    rows_of,
)
from xbearing.diagnosis.recordings import Grouping, starts_of
from xbearing.diagnosis.reporting import Layout, evidence_outputs, finding_outputs, for_each_bearing
from xbearing.diagnosis.windows import State, Windows
from xbearing.errors import InputError
from xbearing.kernels.batch import Batch

# The batches in a task.
_BATCHES = 4


def diagnose(fitted: Fitted, windows: xr.DataArray, by: Hashable | None) -> hints.Dataset:
    setup = fitted.setup
    windows, within = _in_windows(windows, setup.size)
    windows = matched_to_fit(setup, windows)
    grouping = Grouping.of(windows, by, within)
    table = Table.of(windows, setup.machine, grouping.pooled)
    outer = {dim: size for dim, size in table.sizes.items() if dim not in grouping.pooled}
    recording = (
        len(grouping.names) * np.arange(math.prod(outer.values()))[:, np.newaxis] + grouping.codes
    ).ravel()
    model = _models_of(fitted, windows, table, recording)
    most = np.array([each.segment for each in fitted.models.values()])[model]
    order, segment = segments.cut(
        recording, starts_of(windows, dict(table.sizes)), setup.size, most
    )
    recording, model = recording[order], model[order]
    batch, counts, groups, rows = _plan(
        recording, segment, model, math.prod(table.samples.shape[1:])
    )

    velocity = motion_of(metadata.read(windows))
    outputs = (
        finding_outputs(setup)
        | evidence_outputs(setup)
        | _extra_outputs(fitted, velocity is not None)
    )
    task = _Tasks(fitted.without_samples(), outputs, velocity)
    in_order = np.array_equal(order, np.arange(len(table.samples)))
    columns = [column if in_order else column[order] for column in table.columns]
    measured = blocks.map_rows(task.measure, [*columns, recording, segment, model, batch], counts)
    arrays = blocks.unpack(blocks.map_groups(task.report, measured, groups), outputs, rows)

    template = grouping.template(windows)
    sizes = outer | ({} if grouping.by is None else {grouping.by: len(grouping.names)})
    layout = Layout(metadata.read(template), sizes, outputs)
    results = layout.variables(arrays)
    if "fr" in template.coords:
        del results["fr"]
    return layout.labelled(results, fitted, "diagnose")


def _in_windows(signal: xr.DataArray, size: int) -> tuple[xr.DataArray, tuple[Hashable, ...]]:
    """Cut a longer signal into windows, and return the dimensions that its windows run along."""
    if signal.sizes["time"] < size:
        raise InputError(
            f"The signal has {signal.sizes['time']} samples in a row, but the Diagnoser was fitted "
            f"on windows of {size}. Pass longer ones, or fit on this length."
        )
    if signal.sizes["time"] == size:
        return signal, ("window",)
    if "window" in signal.dims:
        signal = signal.rename(window="<piece>")
    return cut_into_windows(signal, size), ("<piece>", "window")


def _models_of(
    fitted: Fitted, windows: xr.DataArray, table: Table, recording: np.ndarray
) -> np.ndarray:
    by = fitted.setup.by
    if by is None:
        return np.zeros_like(recording)
    model = model_numbers(
        labels_of(machine_names(windows, by), table.sizes), list(fitted.models), by
    )
    if (model != model[np.unique(recording, return_index=True)[1]][recording]).any():
        raise InputError(
            f"One recording has windows of more than one {by}. "
            f"Give each its own name, or pass by={by!r}."
        )
    return model


def _plan(
    recording: np.ndarray, segment: np.ndarray, model: np.ndarray, samples: int
) -> tuple[np.ndarray, list[int], list[int], list[int]]:
    """Cut the windows into work, between segments and whatever the input's chunks.

    Returns each window's batch, the windows in each task that measures, the number of those behind
    each task that reports, and the recordings in that.
    """
    room = max(blocks.BATCH_SAMPLES // samples, 1)
    first = np.flatnonzero(np.r_[True, np.diff(segment) != 0])
    lengths, whole = np.diff(np.r_[first, len(segment)]).tolist(), np.bincount(recording).tolist()
    batches, counts, groups, rows = [], [0], [1], [0]
    batch, filled, last, last_model = 0, 0, -1, model[0]
    for own, own_model, length in zip(
        recording[first].tolist(), model[first].tolist(), lengths, strict=True
    ):
        is_new = own != last
        needed = whole[own] if is_new else length
        # A task takes whole recordings, or else part of a single one.
        if counts[-1] and (counts[-1] + needed > _BATCHES * room or (is_new and groups[-1] > 1)):
            counts.append(0)
            if is_new:
                groups.append(0)
                rows.append(0)
            groups[-1] += 1
        if filled + needed > room or own_model != last_model or not counts[-1]:
            batch, filled = batch + 1, 0
        batches.append(batch)
        filled, last, last_model = filled + length, own, own_model
        counts[-1] += length
        rows[-1] += is_new
    return np.repeat(batches, lengths), counts, groups, rows


def _extra_outputs(fitted: Fitted, has_velocity: bool) -> dict[str, Output]:
    spectra = dict.fromkeys(
        ("spectrum", "healthy_spectrum"), Output(np.float32, {"order": SPECTRUM_BINS})
    )
    outputs = {"windows": Output(np.int64), **spectra} | (
        {"velocity_rms": Output(np.float32)} if has_velocity else {}
    )
    return for_each_bearing(outputs, fitted.setup) | {"fr": Output(float)}


@dataclass(frozen=True)
class _Tasks:
    fitted: Fitted
    outputs: Mapping[str, Output]
    motion: Any

    def __dask_tokenize__(self) -> object:
        return self.fitted.digest, self.fitted.seed, self.motion

    def measure(
        self,
        samples: np.ndarray,
        speed: np.ndarray,
        orders: np.ndarray,
        recording: np.ndarray,
        segment: np.ndarray,
        model: np.ndarray,
        batch: np.ndarray,
    ) -> list[tuple[int, Pooled]]:
        """Return what each batch holds of its recordings, with the number of their model."""
        models = list(self.fitted.models.values())
        parts: list[tuple[int, Pooled]] = []
        edges = np.flatnonzero(np.r_[True, np.diff(batch) != 0, True]).tolist()
        for rows in map(slice, edges[:-1], edges[1:]):
            windows = rows_of(samples[rows], speed[rows], orders[rows])
            number = int(model[rows.start])
            velocity = self._velocity(windows)
            pooled = pool_recordings(
                windows, recording[rows], segment[rows], velocity, self.fitted.setup, models[number]
            )
            if pooled.tally.states[:, State.MISSING].any():
                refuse_lost(windows.samples, "A recording")
            _append(parts, number, pooled)
        return parts

    def _velocity(self, windows: Windows) -> np.ndarray:
        if self.motion is None:
            return np.zeros(len(windows.channel))
        raw, fs = kernels.rows.readable(windows.samples), self.fitted.setup.fs
        place = windows.channel[:, np.newaxis], windows.channel
        batch = Batch(raw, *kernels.rows.moments(raw), np.dtype(np.float32), fs, {}, None, *place)
        # The windows that give NaN are not counted.
        with np.errstate(all="ignore"):
            return kernels.indicators.velocity_rms(batch, self.motion)

    def report(self, measured: Sequence[list[tuple[int, Pooled]]]) -> dict[str, np.ndarray]:
        parts: list[tuple[int, Pooled]] = []
        for number, pooled in (part for each in measured for part in each):
            _append(parts, number, pooled)
        return blocks.concatenate([self._rows(*part) for part in parts], self.outputs)

    def _rows(self, number: int, pooled: Pooled) -> dict[str, np.ndarray]:
        setup, model = self.fitted.setup, list(self.fitted.models.values())[number]
        channels, tally = max(len(setup.channels), 1), pooled.tally
        found = examine_recordings(pooled, setup, model)
        report, row = conclude(found, setup, bool(model.habits or model.is_novel))
        report |= {k: v[row, np.arange(row.shape[1])] for k, v in evidence_of(found, setup).items()}
        count = tally.states[:, State.USABLE]
        working = np.where(found.state == State.USABLE, 1, np.nan)
        healthy = np.full((len(count), SPECTRUM_BINS), np.nan)
        if model.habits is not None:
            nearest = np.abs(np.log(model.habits.speeds / found.fr[:, np.newaxis])).argmin(axis=1)
            healthy = model.habits.spectra[nearest, pooled.keys % channels]
        velocity = working * np.sqrt(tally.velocity_power / np.maximum(count, 1))
        loudest = np.fmax.reduce(velocity.reshape(-1, channels), axis=1)[:, np.newaxis]
        return report | {
            "windows": count[row],
            "spectrum": (
                envelope_spectra(pooled.spectra, setup.max_order) * working[:, np.newaxis]
            )[row],
            "healthy_spectrum": healthy[row],
            "velocity_rms": np.where(
                [own is None for own in setup.sensors], loudest, velocity[row]
            ),
            "fr": (tally.fr / tally.states.sum(axis=1))[::channels],
        }


def _append(parts: list[tuple[int, Pooled]], number: int, pooled: Pooled) -> None:
    """Add a batch to a list, joined with the last if it goes on with the same recording."""
    if parts and parts[-1][1].keys[-1] >= pooled.keys[0]:
        pooled = join([parts.pop()[1], pooled])
    parts.append((number, pooled))
