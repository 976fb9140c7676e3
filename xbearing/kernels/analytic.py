"""Band-passed analytic signals, from one forward transform and a short inverse one."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

from xbearing.kernels.batch import Index
from xbearing.kernels.fourier import ifft, rfft
from xbearing.kernels.jit import jit, jit_with_gil
from xbearing.kernels.rows import detrend

# Bins where the filter passes less than this are left out of a decimated signal.
_LEAST_GAIN = 1e-3


@dataclass(frozen=True)
class Transform:
    """The ``rfft`` of rows of ``size`` samples, padded to a fast ``length``."""

    bins: np.ndarray
    size: int
    length: int
    fs: float

    def take(self, rows: Index) -> "Transform":
        """Return some of the rows."""
        return Transform(self.bins[rows], self.size, self.length, self.fs)


def transform(
    samples: np.ndarray, std: np.ndarray, fs: float, dtype: np.dtype, *, whiten: bool = False
) -> Transform:
    """Transform rows over their ``std``; ``whiten`` gives every bin one magnitude."""
    size = samples.shape[1]
    length = fft.next_fast_len(size)
    if length != size:
        length = fft.next_fast_len(size, real=True)
    # A transform wraps around: the jump between a window's ends would ring like an impact.
    first, last = samples[:, 0].astype(float), samples[:, -1].astype(float)
    joined = np.empty((len(samples), length), dtype)
    detrend(samples, first, (last - first) / (size - 1), std, joined)
    if whiten:
        # Whitening would turn what strong tones leak at the ends into an impact there.
        rise = np.sin(np.linspace(0, np.pi / 2, size // 40, dtype=dtype)) ** 2
        joined[:, : rise.size] *= rise
        joined[:, size - rise.size : size] *= rise[::-1]
    bins = rfft(joined)
    if whiten:
        bins /= np.maximum(np.abs(bins), np.finfo(dtype).tiny ** 0.5)
        bins *= math.sqrt(length)
    return Transform(bins, size, length, fs)


def envelope(
    spectrum: Transform, band: tuple[float, float], points: int, *, squared: bool = False
) -> np.ndarray:
    """Return the envelope in ``band`` at ``points`` even steps over the padded length.

    The filter is the zero-phase, 4th-order Butterworth band-pass of ``sosfiltfilt``.
    """
    real = spectrum.bins.real.dtype
    first, gain = _filter(spectrum.length, spectrum.fs, band, points, real)
    # Moving the band down to zero frequency changes the phase alone.
    moved = np.empty((len(spectrum.bins), points), spectrum.bins.dtype)
    _weigh(spectrum.bins.view(real), 2 * first, gain, moved.view(real))
    analytic = ifft(moved)
    out = np.empty(analytic.shape, real)
    _magnitude(analytic.view(real), squared, out)
    return out


def cumulative_power(spectrum: Transform, cells: int = 256) -> np.ndarray:
    """Return each row's power below each of ``cells + 1`` even steps from 0 to Nyquist."""
    parts = spectrum.bins.view(spectrum.bins.real.dtype)
    below = np.empty((len(parts), cells + 1))
    _accumulate(parts, 2 / (spectrum.length * spectrum.size), below)
    return below


def power_between(shares: np.ndarray, fs: float, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return each row's power between ``(rows, n)`` frequencies in Hz, from `cumulative_power`."""
    edges = np.empty((2, len(shares), np.shape(low)[-1]))
    edges[0], edges[1] = low, high
    edges *= (shares.shape[1] - 1) * 2 / fs
    _between(shares, edges[0], edges[1])
    return np.asarray(edges[0])


@jit_with_gil
def _between(shares: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    """Replace ``low`` by the power in the whole cells that reach from it to ``high``."""
    last = shares.shape[1] - 1
    for row in range(len(shares)):
        for band in range(low.shape[1]):
            first = min(max(math.floor(low[row, band]), 0), last - 1)
            stop = min(max(math.ceil(high[row, band]), first + 1), last)
            low[row, band] = shares[row, stop] - shares[row, first]


@jit
def _accumulate(parts: np.ndarray, scale: float, below: np.ndarray) -> None:
    cells, edges = below.shape[1] - 1, np.empty(below.shape[1], np.uint64)
    for cell in range(cells + 1):
        edges[cell] = 2 * max(1, cell * (parts.shape[1] // 2) // cells)
    for row in range(len(parts)):
        below[row, 0] = running = 0.0
        for cell in range(cells):
            total = parts.dtype.type(0)
            for i in range(edges[cell], edges[cell + 1]):
                total += parts[row, i] * parts[row, i]
            running += scale * total
            below[row, cell + 1] = running


@lru_cache(maxsize=32)
def _filter(
    length: int, fs: float, band: tuple[float, float], points: int, dtype: np.dtype
) -> tuple[int, np.ndarray]:
    """Return the first bin to keep, and the gains of the real and imaginary parts from there."""
    low, high = (math.tan(math.pi * edge / fs) for edge in band)
    first, stop = 1, (length + 1) // 2
    if points < length:
        reach = (high - low) * (1 / _LEAST_GAIN) ** (1 / 8) / 2
        edges = (math.hypot(reach, math.sqrt(low * high)) + side * reach for side in (-1, 1))
        lowest, highest = (round(math.atan(edge) / math.pi * length) for edge in edges)
        first = max(first, lowest)
        stop = min(stop, highest + 1)
        if stop - first > points:
            first = max(first, round(sum(band) / 2 / fs * length) - points // 2)
            stop = min(stop, first + points)
    warped = np.tan(np.arange(first, stop, dtype=dtype) * (np.pi / length))
    distance = np.minimum(np.abs(warped - low * high / warped) / (high - low), 1e4)
    for _ in range(3):
        distance *= distance
    return first, np.repeat(2 / length / (1 + distance), 2)


@jit
def _weigh(parts: np.ndarray, first: int, gain: np.ndarray, moved: np.ndarray) -> None:
    for row in range(len(parts)):
        values, out = parts[row, first:], moved[row]
        for i in range(len(gain)):
            out[i] = values[i] * gain[i]
        out[len(gain) :] = 0


@jit
def _magnitude(parts: np.ndarray, squared: bool, magnitude: np.ndarray) -> None:
    for row in range(len(parts)):
        values, out = parts[row], magnitude[row]
        for i in range(len(out)):
            power = values[2 * i] * values[2 * i] + values[2 * i + 1] * values[2 * i + 1]
            out[i] = power if squared else np.sqrt(power)
