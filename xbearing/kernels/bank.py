"""Envelope spectra in a bank of bands, from one transform, each over its own noise floor."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from xbearing.kernels.analytic import Transform
from xbearing.kernels.angle import grid_sizes, transform_by_angle
from xbearing.kernels.bands import Bank
from xbearing.kernels.batch import index_of
from xbearing.kernels.fourier import ifft, rfft
from xbearing.kernels.jit import inline, jit

# Floors are geometric means, taken over blocks of this many bins.
_BLOCK = 8
# A bin with this power over the geometric mean of its neighbours is taken for a tone.
_TONE = 4.8
# The mean power of noise over its geometric mean.
_MEAN = 1.781
_FLOOR_ORDERS = 2.0
# An envelope is sampled faster than its band is wide, by up to this many Hz, so that less folds.
_HEADROOM = 600.0
# Cutting a strong tone leaves a spike at each end of the window. This share of each is blanked.
_BLANK = 0.01


class Level(NamedTuple):
    """The ``(rows, bands, points)`` envelopes, over their ``means`` and less 1, of some ``bands``.

    The window covers the first ``inside`` points; the rest is padding.
    """

    bands: slice
    envelopes: np.ndarray
    means: np.ndarray
    inside: int


def levels(spectrum: Transform, bands: Bank) -> Iterator[Level]:
    """Yield the envelopes of each run of equally wide bands. Tones are cut down to the floor."""
    count = min(int(max(bands.high) / spectrum.fs * spectrum.length) + 2, spectrum.bins.shape[1])
    whitened, coloured = np.empty((2, len(spectrum.bins), 2 * count), np.float32)
    _cut_tones(spectrum.bins.view(np.float32), max(2, count // (128 * _BLOCK)), whitened, coloured)
    for run in _plan(bands, spectrum.length, spectrum.fs):
        yield _level(whitened if run[0].start < bands.whitened else coloured, spectrum, *run)


def _level(
    parts: np.ndarray, spectrum: Transform, run: slice, starts: np.ndarray, width: int, points: int
) -> Level:
    moved = _move_down(parts, starts, width, points).view(np.complex64)
    inside = math.ceil(points * spectrum.size / spectrum.length)
    envelopes, means = _envelopes(ifft(moved).view(np.float32), inside, round(_BLANK * inside))
    return Level(run, envelopes.reshape(len(parts), len(starts), points), means, inside)


def bins_an_order(spectrum: Transform, fr: np.ndarray, speed: np.ndarray | None) -> np.ndarray:
    """Return the half bins in one order of each row's envelope spectra."""
    samples = spectrum.length if speed is None else spectrum.size
    return np.asarray(fr * (2 * samples / spectrum.fs))


def _transform(
    level: Level, spectrum: Transform, speed: np.ndarray | None, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the ``(rows, bands, bins)`` of a level's envelopes, and how many each row has."""
    rows, bands, points = level.envelopes.shape
    wanted = np.minimum(counts // 2 + 2, int(0.48 * points))
    if speed is None:
        return rfft(level.envelopes.reshape(-1, points)).reshape(rows, bands, -1), wanted
    bins = np.zeros((rows, bands, wanted.max()), np.complex64)
    cells, step = grid_sizes(wanted), spectrum.length / points
    for size in np.unique(cells).tolist():
        alike = index_of(cells == size)
        top, values = int(wanted[alike].max()), level.envelopes[alike].reshape(-1, points)
        part, std = transform_by_angle(values, step, spectrum.size, speed[alike], size, top)
        part *= std * (level.inside / math.sqrt(spectrum.size))
        bins[alike, :, :top] = part.reshape(-1, bands, top)
    return bins, wanted


def fill_ratios(
    level: Level,
    spectrum: Transform,
    speed: np.ndarray | None,
    steps: np.ndarray,
    counts: np.ndarray,
    ratios: np.ndarray,
) -> None:
    """Fill a level's part of ``(rows, bands, half bins)`` with power over the noise floor.

    A row has ``steps`` half bins in an order, and needs ``counts`` of them. What lies beyond
    those, or beyond what a band can hold, is 1.
    """
    bins, wanted = _transform(level, spectrum, speed, counts)
    _over_floor(bins.view(np.float32), wanted, _reach(steps), level.bands.start, ratios)


def tones(spectrum: Transform, steps: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return ``(rows, 1, half bins)`` of the signal's own power over its floor."""
    out = np.empty((len(steps), 1, counts.max()), np.float32)
    parts = spectrum.bins.view(np.float32)[:, np.newaxis]
    _over_floor(parts, np.minimum(counts // 2, spectrum.bins.shape[1]), _reach(steps), 0, out)
    return out


def line_power(
    spectrum: Transform, band: Bank, speed: np.ndarray | None, counts: np.ndarray
) -> np.ndarray:
    """Return ``(rows, 1, bins)``: the squared amplitudes of one band's envelope, as recorded."""
    (run,) = _plan(band, spectrum.length, spectrum.fs)
    level = _level(spectrum.bins.view(np.float32), spectrum, *run)
    bins, wanted = _transform(level, spectrum, speed, counts)
    bins = bins[:, 0, : wanted.max()]
    power = np.zeros((len(bins), 1, counts.max() // 2 + 3), np.float32)
    scale = (4 * level.means / (spectrum.length * level.inside))[:, np.newaxis] ** 2
    inside = np.arange(bins.shape[1]) < wanted[:, np.newaxis]
    power[:, 0, : bins.shape[1]] = (bins.real**2 + bins.imag**2) * scale * inside
    return power


def _reach(steps: np.ndarray) -> np.ndarray:
    return np.asarray(np.maximum(np.rint(_FLOOR_ORDERS * steps / (2 * _BLOCK)), 2), np.int64)


@jit
def segment_moments(envelopes: np.ndarray, inside: int, segments: int) -> np.ndarray:
    """Return ``(2, rows, bands, segments)``: the power and kurtosis of each part of a `Level`."""
    moments = np.empty((2, len(envelopes), envelopes.shape[1], segments), np.float32)
    for row in range(len(envelopes)):
        for band in range(envelopes.shape[1]):
            values = envelopes[row, band]
            for segment in range(segments):
                part = values[segment * inside // segments : (segment + 1) * inside // segments]
                first = second = fourth = np.float32(1e-9)
                for i in range(len(part)):
                    value = part[i] + np.float32(1)
                    first += value
                    second += value * value
                    fourth += (value * value) * (value * value)
                count = max(len(part), 1)
                moments[0, row, band, segment] = second / count
                moments[1, row, band, segment] = fourth / count / (first / count) ** 4
    return moments


def ratios(
    spectrum: Transform,
    bands: Bank,
    fr: np.ndarray,
    speed: np.ndarray | None,
    max_order: float | np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return ``(rows, bands, half bins)`` of power over the floor, and `bins_an_order`."""
    steps = bins_an_order(spectrum, fr, speed)
    counts = np.ceil(max_order * steps).astype(np.int64) + 2
    out = np.empty((len(fr), len(bands), counts.max()), np.float32)
    for level in levels(spectrum, bands):
        fill_ratios(level, spectrum, speed, steps, counts, out)
    return out, steps


@lru_cache(maxsize=64)
def _plan(bands: Bank, length: int, fs: float) -> list[tuple[slice, np.ndarray, int, int]]:
    low, high = np.array([bands.low, bands.high]) * (length / fs)
    changes = np.flatnonzero(np.abs(np.diff(high - low)) > 0.01) + 1
    cuts = sorted({0, *changes.tolist(), bands.whitened, len(bands)})
    plan = []
    for run in map(slice, cuts[:-1], cuts[1:]):
        width = max(int((high - low)[run.start]), 4)
        points = width + min(width, round(_HEADROOM * length / fs))
        # Factors of two transform fastest.
        points = 8 * fft.next_fast_len(-(-points // 8), real=True)
        plan.append((run, low[run].astype(np.int64), width, points))
    return plan


@inline
def _power_and_floor(
    parts: np.ndarray,
    count: int,
    reach: int,
    sums: np.ndarray,
    power: np.ndarray,
    floor: np.ndarray,
) -> None:
    """Write each bin's power, and the geometric mean of the blocks within ``reach`` of its own."""
    for i in range(count):
        power[i] = parts[2 * i] ** 2 + parts[2 * i + 1] ** 2 + np.float32(1e-25)
    # The mean is gone, and would drag the floor down.
    power[0] = power[1]
    for i in range(count, _BLOCK):
        power[i] = power[1]
    # A float's bits, read as an integer, are its logarithm to within 6%; and so back again.
    blocks, sums[0] = max(count // _BLOCK, 1), 0
    for block in range(blocks):
        total = np.int64(0)
        for i in range(_BLOCK):
            total += np.float32(power[np.uint64(block * _BLOCK + i)]).view(np.int32)
        sums[block + 1] = sums[block] + total
    for block in range(blocks + 1):
        first, stop = max(block - reach, 0), min(block + reach + 1, blocks)
        bits = (sums[np.uint64(stop)] - sums[np.uint64(first)]) / (_BLOCK * (stop - first))
        for i in range(_BLOCK):
            floor[np.uint64(block * _BLOCK + i)] = np.int32(bits).view(np.float32)


@inline
def _room(count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the arrays that `_power_and_floor` fills."""
    size = count + 2 * _BLOCK
    return (
        np.empty(size // _BLOCK, np.int64),
        np.empty(size, np.float32),
        np.empty(size, np.float32),
    )


@jit
def _cut_tones(parts: np.ndarray, reach: int, whitened: np.ndarray, coloured: np.ndarray) -> None:
    count = whitened.shape[1] // 2
    sums, power, floor = _room(count)
    for row in range(len(parts)):
        values, white, colour = parts[row], whitened[row], coloured[row]
        _power_and_floor(values, count, reach, sums, power, floor)
        for i in range(count):
            limit = np.float32(_TONE) * floor[i]
            gain = np.float32(1) / np.sqrt(max(power[i], limit))
            x, y, level = gain * values[2 * i], gain * values[2 * i + 1], np.sqrt(limit)
            white[2 * i], white[2 * i + 1] = x, y
            colour[2 * i], colour[2 * i + 1] = level * x, level * y


@jit
def _move_down(parts: np.ndarray, starts: np.ndarray, width: int, points: int) -> np.ndarray:
    moved = np.empty((len(parts) * len(starts), 2 * points), np.float32)
    for row in range(len(parts)):
        for band in range(len(starts)):
            values = parts[row, 2 * starts[band] : 2 * (starts[band] + width)]
            out = moved[row * len(starts) + band]
            for i in range(len(values)):
                out[i] = values[i]
            out[len(values) :] = 0
    return moved


@jit
def _envelopes(parts: np.ndarray, inside: int, blank: int) -> tuple[np.ndarray, np.ndarray]:
    envelopes = np.empty((len(parts), parts.shape[1] // 2), np.float32)
    means = np.empty(len(parts), np.float32)
    for row in range(len(parts)):
        values, out = parts[row, 2 * blank :], envelopes[row, blank : inside - blank]
        total = np.float32(1e-20)
        for i in range(len(out)):
            out[i] = np.sqrt(values[2 * i] ** 2 + values[2 * i + 1] ** 2)
            total += out[i]
        scale, means[row] = np.float32(len(out)) / total, total / len(out)
        for i in range(len(out)):
            out[i] = out[i] * scale - np.float32(1)
        envelopes[row, :blank] = 0
        envelopes[row, inside - blank :] = 0
    return envelopes, means


@jit
def _over_floor(
    parts: np.ndarray, wanted: np.ndarray, reach: np.ndarray, first: int, ratios: np.ndarray
) -> None:
    sums, power, floor = _room(parts.shape[2] // 2)
    for row in range(len(parts)):
        count = wanted[row]
        for band in range(parts.shape[1]):
            z, out = parts[row, band], ratios[row, first + band]
            _power_and_floor(z, count, reach[row], sums, power, floor)
            pairs = min(count - 1, len(out) // 2)
            for i in range(pairs):
                scale = np.float32(1 / _MEAN) / floor[i]
                # The difference of two neighbours recovers a line that falls between them.
                step = (z[2 * i + 2] - z[2 * i]) ** 2 + (z[2 * i + 3] - z[2 * i + 1]) ** 2
                out[2 * i], out[2 * i + 1] = power[i] * scale, step * np.float32(0.5) * scale
            out[0] = out[1] = 1
            out[2 * pairs :] = 1
