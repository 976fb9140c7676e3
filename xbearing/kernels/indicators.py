"""Overall levels and plain spectra."""

import math
from functools import lru_cache

import numpy as np
from scipy import fft

from xbearing.kernels.angle import grid_sizes, transform_by_angle
from xbearing.kernels.batch import Batch, index_of
from xbearing.kernels.fourier import irfft, rfft
from xbearing.kernels.jit import jit
from xbearing.kernels.motion import Motion

# The band of ISO 20816, in Hz.
VELOCITY_BAND = (10.0, 1000.0)
# The share of a window that is tapered for a level: enough to keep a tone from leaking to where
# integration would magnify it, and little enough that nearly every sample counts alike.
_TAPERED = 0.25
# Past the last order wanted, enough for all of a tone's peak.
_SPARE_BINS = 16


@jit
def peak_and_kurtosis(raw: np.ndarray, mean: np.ndarray, std: np.ndarray) -> np.ndarray:
    """Return each row's largest deviation from its mean, and its fourth standardised moment."""
    out = np.empty((2, len(raw)))
    for row in range(len(raw)):
        values, centre, scale = raw[row], mean[row], 1 / std[row]
        largest, fourth = np.int64(0), 0.0
        for i in range(len(values)):
            square = np.float64(((values[i] - centre) * scale) ** 2)
            # Positive floats sort as their bits do, and only integer extremes vectorise.
            largest = max(largest, square.view(np.int64))
            fourth += square * square
        out[0, row] = np.sqrt(np.int64(largest).view(np.float64)) * std[row]
        out[1, row] = fourth / len(values)
    return out


def _tapered(batch: Batch, taper: np.ndarray, length: int, count: int | None = None) -> np.ndarray:
    """Return the first bins of the standardised rows under a taper, padded to ``length``."""
    rows = np.empty((len(batch), length), np.float32)
    _taper(batch.raw, batch.mean, batch.std, taper, rows)
    return rfft(rows, count)


@jit
def _taper(
    raw: np.ndarray, mean: np.ndarray, std: np.ndarray, taper: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(raw)):
        centre, scale = mean[row], 1 / std[row]
        for i in range(len(taper)):
            out[row, i] = np.float32((raw[row, i] - centre) * scale) * taper[i]
        out[row, len(taper) :] = 0


def velocity_rms(
    batch: Batch, motion: Motion, band: tuple[float, float] = VELOCITY_BAND
) -> np.ndarray:
    """Return each row's root mean square velocity within ``band``, in mm/s."""
    taper, length = _tukey(batch.size, _TAPERED), fft.next_fast_len(batch.size, real=True)
    first, last = math.ceil(band[0] * length / batch.fs), int(band[1] * length / batch.fs)
    magnitude = np.abs(_tapered(batch, taper, length, last + 1)[:, first:])
    frequency = np.arange(first, first + magnitude.shape[1]) * (batch.fs / length)
    magnitude *= motion.gains(batch.channel, frequency, 1)
    power = np.square(magnitude, dtype=float).sum(axis=1)
    return np.asarray(batch.std * np.sqrt(2 * power / (length * np.square(taper).sum(dtype=float))))


def amplitudes(
    batch: Batch, motion: Motion | None, derivative: int, max_order: float | None
) -> np.ndarray:
    """Return the amplitude of a tone at each count of cycles in a row, under a Hann window.

    They are in the samples' units or, given ``motion``, in a ``derivative`` of millimetres. Given
    ``max_order``, the cycles are of the shaft's angle, and end just past that.
    """
    taper, needed = _tukey(batch.size, 1.0), None
    if max_order is not None:
        fastest = batch.fr if batch.speed is None else batch.speed.max(axis=1)
        needed = (max_order * fastest * (batch.size / batch.fs)).astype(np.int64) + _SPARE_BINS
    bins = _tapered(batch, taper, batch.size, None if needed is None else int(needed.max()))
    if motion is not None:
        frequency = np.arange(bins.shape[1]) * (batch.fs / batch.size)
        bins *= motion.gains(batch.channel, frequency, derivative)
        # The window spreads the mean over two bins, which integration would make a mountain of.
        bins[np.array(motion.derivatives)[batch.channel] > derivative, :2] = 0
    if needed is not None and batch.speed is not None:
        bins = _by_angle(bins, needed, batch.speed, taper)
    magnitude = np.abs(bins)
    magnitude *= (2 * batch.std / taper.sum()).astype(np.float32)[:, np.newaxis]
    return np.asarray(magnitude)


def _by_angle(
    bins: np.ndarray, needed: np.ndarray, speed: np.ndarray, taper: np.ndarray
) -> np.ndarray:
    """Turn each row's ``needed`` bins over time into bins over angle. The rest could only alias."""
    size, cells = len(taper), grid_sizes(needed)
    bins = np.where(np.arange(bins.shape[1]) < needed[:, np.newaxis], bins, 0)
    # The taper is even in time, and so gives the angle another mean weight.
    weight = (speed * taper).sum(axis=1) / speed.sum(axis=1) / taper.mean()
    for count in np.unique(cells).tolist():
        rows, points = index_of(cells == count), fft.next_fast_len(count, real=True)
        top, values = min(needed[rows].max(), bins.shape[1]), irfft(bins[rows], points)
        part, std = transform_by_angle(values, size / points, size, speed[rows], count, top)
        bins[rows, :top] = part * std / (math.sqrt(size) * weight[rows, np.newaxis])
    return bins


@lru_cache(maxsize=4)
def _tukey(size: int, share: float) -> np.ndarray:
    """Return a periodic window whose ends, ``share`` of it in all, are half cosines."""
    inward = np.minimum(np.arange(size), size - np.arange(size)) / (size * share)
    return np.asarray(np.sin(np.pi * np.minimum(inward, 0.5)) ** 2, np.float32)
