"""What a signal is like apart from its lines: its colour, and how impulsive it is."""

import math

import numpy as np

from xbearing.kernels.analytic import Transform
from xbearing.kernels.jit import jit
from xbearing.kernels.lines import running_mean

# A bin this far above the geometric mean of its neighbours is taken for a tone.
_TONE = 2.2
_SEGMENTS = 16
IMPULSIVENESS_SIZE = 10


def flatten(spectrum: Transform, top: int) -> Transform:
    """Level the noise floor below bin ``top``, and cut tones down to it."""
    rows = len(spectrum.bins)
    magnitude = np.abs(spectrum.bins[:, :top]) + np.float32(1e-12)
    reach = np.full(rows, max(16, top // 96))
    floor = np.exp(running_mean(np.log(magnitude), np.full(rows, top), reach))
    bins = np.zeros_like(spectrum.bins)
    np.multiply(spectrum.bins[:, :top], 1 / np.maximum(_TONE * floor, magnitude), out=bins[:, :top])
    return Transform(bins, spectrum.size, spectrum.length, spectrum.fs)


def impulsiveness(envelopes: np.ndarray) -> np.ndarray:
    """Describe each envelope by the ranked power and peakedness of its segments.

    Ranks tell one knock, which lifts only the top one or two, from many impacts.
    """
    power, peakedness = np.log(np.sort(_segment_moments(envelopes, _SEGMENTS)) + 1e-30)
    bursts = power[:, [15, 13, 11, 7]] - power[:, [7, 7, 7, 2]]
    return np.asarray(np.log1p(np.abs(np.hstack([bursts, peakedness[:, [15, 14, 13, 11, 7, 3]]]))))


@jit
def _segment_moments(envelopes: np.ndarray, segments: int) -> np.ndarray:
    moments = np.zeros((2, len(envelopes), segments))
    size = envelopes.shape[1]
    for row in range(len(envelopes)):
        for segment in range(segments):
            part = envelopes[row, segment * size // segments : (segment + 1) * size // segments]
            first = second = fourth = 0.0
            for i in range(len(part)):
                value = np.float64(part[i])
                first += value
                second += value**2
                fourth += value**4
            if first > 0:
                moments[0, row, segment] = second / len(part)
                moments[1, row, segment] = fourth * float(len(part)) ** 3 / first**4
    return moments


@jit
def periodicity(magnitude: np.ndarray, period: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return how far a spectrum swells at the first three multiples of ``period`` bins.

    Impacts that keep time only for a few beats make such humps, and no lines.
    """
    humps = np.zeros(len(magnitude))
    wave = np.empty(magnitude.shape[1])
    for row in range(len(magnitude)):
        first, stop = math.ceil(0.5 * period[row]), min(int(3.5 * period[row]), len(wave))
        if row == 0 or period[row] != period[row - 1]:
            turn = 2 * np.pi / period[row]
            phase, step = np.exp(1j * turn * first), np.exp(1j * turn)
            for i in range(stop - first):
                wave[i] = phase.real
                phase *= step
        values, weighted, total = magnitude[row, first : min(stop, counts[row])], 0.0, 0.0
        for i in range(len(values)):
            weighted += values[i] * wave[i]
            total += values[i]
        if total > 0:
            humps[row] = weighted / total
    return humps
