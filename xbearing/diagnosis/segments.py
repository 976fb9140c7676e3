"""Join a recording's windows again, so that its lines are resolved as finely as it allows."""

from collections.abc import Iterator

import numpy as np

from xbearing import kernels
from xbearing.diagnosis.measuring import Spectra, measure, pool
from xbearing.diagnosis.windows import Inspected, State
from xbearing.kernels.bands import Bank

# Beyond so many revolutions, a real shaft's wander smears the lines more than length sharpens them.
MOST_REVOLUTIONS = 128
# The weight of a recording's stand-in, where none of its windows can be used.
_NOTHING = 1e-9


def cut(
    recording: np.ndarray, start: np.ndarray, size: int, most: np.ndarray | int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the windows to use, sorted by recording, and the segment of each.

    A segment is up to ``most`` windows, each beginning where the last ended. A window that
    overlaps the last one would count the same samples twice, and is left out.
    """
    order = np.argsort(recording, kind="stable")
    gaps = np.where(np.diff(recording[order]) == 0, np.diff(start[order]), 0)
    kept, since = np.ones(len(order), bool), 0
    for i in np.flatnonzero((gaps > 0) & (gaps < size)).tolist():
        since = gaps[i] + (0 if kept[i] else since)
        kept[i + 1] = since >= size
    order = order[kept]
    breaks = (np.diff(recording[order]) != 0) | (np.diff(start[order]) != size)
    first = np.flatnonzero(np.r_[True, breaks])
    lengths = np.diff(np.r_[first, len(order)])
    parts = -(-lengths // np.broadcast_to(most, len(start))[order[first]])
    run = np.repeat(np.arange(len(first)), lengths)
    part = (np.arange(len(order)) - first[run]) * parts[run] // lengths[run]
    return order, np.cumsum(np.r_[False, breaks | (np.diff(part) != 0)])


def pooled(
    windows: Inspected,
    recording: np.ndarray,
    segment: np.ndarray,
    fs: float,
    bands: Bank,
    alone: Spectra | None,
) -> tuple[Spectra, np.ndarray]:
    """Measure the usable windows a segment at a time, and average them for each recording.

    ``recording`` and ``segment`` have one value for all of a window's channels. The result has a
    row for each recording and channel, keyed ``recording * channels + channel``. A window that
    is joined to no other is taken from ``alone``, if that has each as measured.
    """
    channels = len(windows.fr) // len(recording)
    keys = (recording[:, np.newaxis] * channels + np.arange(channels)).ravel()
    parts = []
    for rows in _runs(windows, segment, channels):
        if alone is not None and rows.shape[1] == 1:
            spectra = alone.take(rows[:, 0])
        else:
            spectra = _measure_joined(windows, rows, fs, bands)
        parts.append((spectra, keys[rows[:, 0]]))
    distinct, first = np.unique(keys, return_index=True)
    if (empty := ~np.isin(distinct, keys[windows.state == State.USABLE])).any():
        stand_in = _measure_joined(windows, first[empty, np.newaxis], fs, bands)
        stand_in.windows[:] = _NOTHING
        parts.append((stand_in, distinct[empty]))
    return pool(parts)


def _runs(windows: Inspected, segment: np.ndarray, channels: int) -> Iterator[np.ndarray]:
    """Yield ``(runs, length)`` rows: unbroken runs of usable windows, alike in length and kind."""
    rows = np.arange(len(windows.fr)).reshape(-1, channels).T.ravel()
    rows = rows[windows.state[rows] == State.USABLE]
    if not rows.size:
        return
    breaks = (np.diff(rows) != channels) | (np.diff(segment[rows // channels]) != 0)
    first = np.flatnonzero(np.r_[True, breaks])
    lengths, fr = np.diff(np.r_[first, len(rows)]), windows.fr[rows]
    steady = np.minimum.reduceat(fr, first) == np.maximum.reduceat(fr, first)
    for length, kind in sorted(set(zip(lengths.tolist(), steady.tolist(), strict=True))):
        yield rows[first[(lengths == length) & (steady == kind), np.newaxis] + np.arange(length)]


def _measure_joined(windows: Inspected, rows: np.ndarray, fs: float, bands: Bank) -> Spectra:
    count, length = rows.shape
    fr, level = windows.fr[rows], np.sqrt(np.mean(windows.std[rows] ** 2, axis=1))
    speed = None
    if windows.speed.shape[1] > 1 or np.ptp(fr, axis=1).any():
        speed = np.broadcast_to(windows.speed[rows], (count, length, windows.samples.shape[1]))
        speed = speed.reshape(count, -1)
    spectrum = kernels.analytic.transform(
        _joined(windows, rows, level[:, np.newaxis]), np.ones(count), fs, np.dtype(np.float32)
    )
    highest = windows.orders[rows[:, 0]].max(axis=(1, 2))
    return measure(spectrum, level, fr.mean(axis=1), speed, highest, bands, length)


def _joined(windows: Inspected, rows: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Return each run of windows as it was recorded, but over its ``level``."""
    mean, samples = windows.mean[rows], windows.samples[rows]
    samples *= (windows.std[rows] / level).astype(np.float32)[..., np.newaxis]
    samples += ((mean - mean[:, :1]) / level).astype(np.float32)[..., np.newaxis]
    return kernels.rows.readable(samples.reshape(len(rows), -1))
