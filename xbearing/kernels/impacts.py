"""The pulses that impacts make, and where along a turning shaft they fall."""

import math
from functools import lru_cache

import numpy as np

from xbearing.kernels.jit import jit

# Ringing is followed until it falls below this share of its peak.
RINGING_FLOOR = 1e-4


@lru_cache(maxsize=4096)
def hann_pulse(width: int, fs: float, band: tuple[float, float]) -> np.ndarray:
    """Return a Hann window passed through a causal, 4th-order Butterworth band-pass."""
    ringing = _band_pass_response(fs, band)
    pulse = np.convolve(np.hanning(width), ringing)
    loud = np.flatnonzero(np.abs(pulse) > RINGING_FLOOR * np.abs(pulse).max())
    return pulse[: loud[-1] + 1]


@lru_cache(maxsize=32)
def _band_pass_response(fs: float, band: tuple[float, float]) -> np.ndarray:
    from scipy import signal

    zeros, poles, gain = signal.butter(4, band, "bandpass", fs=fs, output="zpk")
    length = math.ceil(2 * math.log(RINGING_FLOOR) / math.log(np.abs(poles).max())) + 8
    return np.asarray(
        signal.sosfilt(signal.zpk2sos(zeros, poles, gain), signal.unit_impulse(length))
    )


def damped_pulses(
    frequency: np.ndarray, damping: np.ndarray, energy: np.ndarray, dtype: np.dtype
) -> tuple[np.ndarray, np.ndarray]:
    """Return a sum of damped sines for each row, and the length of each.

    Each column of ``frequency`` (cycles a sample), ``damping`` and ``energy`` is one resonance.
    """
    turn = 2 * np.pi * frequency
    decay = damping * turn
    lengths = ((2 - math.log(10 * RINGING_FLOOR) / decay) * (energy > 0)).astype(np.int64)
    longest = lengths.max(axis=1)
    pulses = np.zeros((len(frequency), max(longest.max(), 1)), dtype)
    _ring(turn, decay, energy, lengths, pulses)
    return pulses, longest


@jit
def _ring(
    turn: np.ndarray, decay: np.ndarray, energy: np.ndarray, lengths: np.ndarray, pulses: np.ndarray
) -> None:
    for row in range(len(pulses)):
        for mode in range(turn.shape[1]):
            angle, radius = turn[row, mode], math.exp(-decay[row, mode])
            near, far, previous = 2 * radius * math.cos(angle), -radius * radius, 0.0
            current = math.sqrt(4 * decay[row, mode] * energy[row, mode]) * radius * math.sin(angle)
            for i in range(1, lengths[row, mode]):
                pulses[row, np.uint64(i)] += current
                previous, current = current, near * current + far * previous


@jit
def even_angles(
    slips: np.ndarray, before: int, phase: np.ndarray, period: np.ndarray, angles: np.ndarray
) -> None:
    """Write the angle of each impact. It ``slips`` by some periods, and so many come ``before``."""
    for row in range(len(angles)):
        for i in range(angles.shape[1]):
            number = np.float64(np.int32(i - before))
            angles[row, i] = (number + slips[row, i] + phase[row]) * period[row]


@jit
def wrap(cycles: np.ndarray, rate: np.ndarray, phase: np.ndarray, radians: np.ndarray) -> None:
    """Write each row's ``cycles * rate + phase`` as radians within half a turn of 0."""
    for row in range(len(cycles)):
        factor, shift = rate[row], phase[row]
        for i in range(cycles.shape[1]):
            turns = cycles[row, i] * factor + shift
            radians[row, i] = 2 * np.pi * (turns - np.rint(turns))


@jit
def modulate(heights: np.ndarray, cosine: np.ndarray, coefficients: tuple[float, ...]) -> None:
    """Multiply ``heights`` by the sum of ``coefficients[k] * cos(k x)``, given ``cos(x)``."""
    real = cosine.dtype.type
    for row in range(len(heights)):
        for i in range(heights.shape[1]):
            x = cosine[row, i]
            total, previous, current = real(0), x, real(1)
            for k in range(len(coefficients)):
                total += real(coefficients[k]) * current
                previous, current = current, real(2) * x * current - previous
            heights[row, i] *= total


@jit
def samples_at(angles: np.ndarray, speed: np.ndarray, fs: float) -> np.ndarray:
    """Return the sample at which the shaft reaches each of a row's rising angles, in turns."""
    size = speed.shape[1]
    positions = np.empty_like(angles)
    for row in range(len(angles)):
        rates, turned, done = speed[row], 0.0, 0
        for i in range(angles.shape[1]):
            target = angles[row, i] * fs
            while done < size - 1 and turned + rates[done] <= target:
                turned += rates[done]
                done += 1
            positions[row, i] = done + (target - turned) / rates[done]
    return positions
