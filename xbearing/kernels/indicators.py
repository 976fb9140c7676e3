"""Overall levels and plain spectra."""

import math
from functools import lru_cache

import numpy as np
from scipy import fft

from xbearing.kernels.batch import Batch
from xbearing.kernels.fourier import rfft
from xbearing.kernels.jit import jit
from xbearing.kernels.motion import Motion

# The band of ISO 20816, in Hz.
VELOCITY_BAND = (10.0, 1000.0)
# The share of a window that is tapered for a level: enough to keep a tone from leaking to where
# integration would magnify it, and little enough that nearly every sample counts alike.
_TAPERED = 0.25


@jit
def peak_and_kurtosis(raw: np.ndarray, mean: np.ndarray, std: np.ndarray) -> np.ndarray:
    """Return each row's largest deviation from its mean, and its fourth standardised moment."""
    out = np.empty((2, len(raw)))
    for row in range(len(raw)):
        values, centre, scale = raw[row], mean[row], 1 / std[row]
        largest = fourth = 0.0
        for i in range(len(values)):
            square = ((values[i] - centre) * scale) ** 2
            largest = square if square > largest else largest
            fourth += square * square
        out[0, row], out[1, row] = np.sqrt(largest) * std[row], fourth / len(values)
    return out


def velocity_rms(
    batch: Batch, motion: Motion, band: tuple[float, float] = VELOCITY_BAND
) -> np.ndarray:
    """Return each row's root mean square velocity within ``band``, in mm/s."""
    taper, length = _tukey(batch.size, _TAPERED), fft.next_fast_len(batch.size, real=True)
    tapered = np.zeros((len(batch), length), np.float32)
    np.multiply(batch.samples, taper, out=tapered[:, : batch.size])
    first, last = math.ceil(band[0] * length / batch.fs), int(band[1] * length / batch.fs)
    magnitude = np.abs(rfft(tapered, last + 1)[:, first:])
    frequency = np.arange(first, first + magnitude.shape[1]) * (batch.fs / length)
    magnitude *= motion.gains(batch.channel, frequency, 1)
    power = np.square(magnitude, dtype=float).sum(axis=1)
    return np.asarray(batch.std * np.sqrt(2 * power / (length * np.square(taper).sum(dtype=float))))


def amplitudes(batch: Batch, motion: Motion | None, derivative: int, by_angle: bool) -> np.ndarray:
    """Return the amplitude of a tone at each count of cycles in a row, under a Hann window.

    They are in the samples' units or, given ``motion``, in a ``derivative`` of millimetres.
    """
    samples, taper = batch.samples, _tukey(batch.size, 1.0)
    bins = rfft(samples * taper)
    if motion is not None:
        bins *= motion.gains(batch.channel, fft.rfftfreq(batch.size, 1 / batch.fs), derivative)
        # The window spreads the mean over two bins, which integration would make a mountain of.
        bins[np.array(motion.derivatives)[batch.channel] > derivative, :2] = 0
    if by_angle and batch.speed is not None:
        # Four times the rate makes straight lines between the samples good enough.
        fine = fft.irfft(bins, 4 * batch.size) * 4
        angles, places = np.cumsum(batch.speed, axis=1), np.arange(4 * batch.size) / 4
        for row, angle in enumerate(angles):
            even = np.linspace(0, angle[-1], batch.size + 1)[1:]
            when = np.interp(even, angle, np.arange(batch.size))
            weight = np.interp(when, np.arange(batch.size), taper).mean() / taper.mean()
            bins[row] = fft.rfft(np.interp(when, places, fine[row])) / weight
    scale = (2 * batch.std / taper.sum()).astype(np.float32)
    return np.asarray(np.abs(bins) * scale[:, np.newaxis])


@lru_cache(maxsize=4)
def _tukey(size: int, share: float) -> np.ndarray:
    """Return a periodic window whose ends, ``share`` of it in all, are half cosines."""
    inward = np.minimum(np.arange(size), size - np.arange(size)) / (size * share)
    return np.asarray(np.sin(np.pi * np.minimum(inward, 0.5)) ** 2, np.float32)
