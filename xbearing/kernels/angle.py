"""The Fourier transform over shaft angle of values that are even in time."""

import math
from functools import lru_cache

import numpy as np
from scipy import fft

from xbearing.kernels.fourier import rfft
from xbearing.kernels.jit import inline, jit
from xbearing.kernels.rows import readable

# Points of the angle grid for each bin wanted. The spline then rejects aliases by 48 dB or more.
_GRID_POINTS = 5
# Six times each of the spline's four shares, as a polynomial in the offset within a cell.
_SPLINE = np.array([[1.0, -3, 3, -1], [4, 0, -6, 3], [1, 3, 3, -3], [0, 0, 0, 1]])
_RUN = 4096


def grid_sizes(bins: np.ndarray) -> np.ndarray:
    """Return the cells that so many bins need, in steps, so that rows can share a transform."""
    step = 2 ** np.floor(np.log2(_GRID_POINTS * bins / 2))
    return np.asarray(np.ceil(_GRID_POINTS * bins / step) * step, np.int64)


def transform_by_angle(
    values: np.ndarray, step: float, size: int, speed: np.ndarray, cells: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return ``count`` bins of each row's standardised values, as ``rfft(e) / sqrt(size)``.

    With them comes the standard deviation over the angle, as a column. The values lie ``step``
    samples apart in a window of ``size``. Each row of ``speed`` serves an equal run of rows.
    Each value is shared among the four nearest of ``cells`` even angles by a cubic B-spline, whose
    own transform is known and is divided out.
    """
    cells, speed = fft.next_fast_len(cells, real=True), readable(speed)
    inside = min(values.shape[1], math.ceil(size / step))
    even = np.zeros((len(values), cells + 3), values.dtype)
    angle, mean, std = _moments(values, inside, step, size, speed)
    _spread(values, inside, step, size, speed, angle, mean, std, even)
    even[:, :3] += even[:, cells:]
    bins = rfft(even[:, :cells], count)
    parts = bins.view(values.dtype) * _correction(cells, size, values.dtype)[: 2 * count]
    return parts.view(bins.dtype), std.astype(values.dtype)[:, np.newaxis]


@lru_cache(maxsize=32)
def _correction(cells: int, size: int, dtype: np.dtype) -> np.ndarray:
    """Return the factor on the real and the imaginary part of each bin."""
    spline = np.sinc(np.arange(cells // _GRID_POINTS + 1, dtype=dtype) / cells) ** 2
    return np.repeat(math.sqrt(size) / spline**2, 2)


@inline
def _run(
    first: int, count: int, step: float, size: int, speed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the samples that each value of a run spans, and the one in their middle."""
    starts = step * np.arange(first, min(first + _RUN, count))
    spans = np.minimum(step, size - starts)
    return spans, np.minimum(starts + spans / 2, speed.shape[1] - 1).astype(np.uint32)


@jit
def _moments(
    values: np.ndarray, count: int, step: float, size: int, speed: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's whole angle, and its values' mean and standard deviation over it."""
    angle, total, squares = np.zeros((3, len(values)))
    covered, served = np.empty(_RUN), len(values) // len(speed)
    for first in range(0, count, _RUN):
        spans, middles = _run(first, count, step, size, speed)
        for row in range(len(values)):
            if row % served == 0:
                rates = speed[row // served]
                for i in range(len(spans)):
                    covered[i] = spans[i] * rates[middles[i]]
            run, zeroth, once, twice = values[row, first:], 0.0, 0.0, 0.0
            for i in range(len(spans)):
                zeroth += covered[i]
                once += covered[i] * run[i]
                twice += covered[i] * run[i] * run[i]
            angle[row] += zeroth
            total[row] += once
            squares[row] += twice
    mean = total / angle
    return angle, mean, np.sqrt(np.maximum(squares / angle - mean**2, 1e-60))


@jit
def _spread(
    values: np.ndarray,
    count: int,
    step: float,
    size: int,
    speed: np.ndarray,
    angle: np.ndarray,
    mean: np.ndarray,
    std: np.ndarray,
    even: np.ndarray,
) -> None:
    """Add each standardised value's shares, times the part of the angle that it covers."""
    real, cells, served = values.dtype.type, even.shape[1] - 3, len(values) // len(speed)
    turned, reached = np.empty(_RUN + 1), np.zeros(len(values))
    cell, (part, offset) = np.empty(_RUN, np.uint32), np.empty((2, _RUN), values.dtype)
    zeroth, first, second, third = np.empty((4, cells), values.dtype)
    spline, lowest = (_SPLINE / 6).astype(values.dtype), 0
    for start in range(0, count, _RUN):
        spans, middles = _run(start, count, step, size, speed)
        for row in range(len(values)):
            if row % served == 0:
                turned[0] = total = reached[row]
                rates = speed[row // served]
                for i in range(len(spans)):
                    total += spans[i] * rates[middles[i]]
                    turned[i + 1] = total
                reached[row], inverse = total, 1 / angle[row]
                lowest = int(min(turned[0] * inverse * cells, cells - 1e-6))
                for i in range(len(spans)):
                    place = max(min(turned[i] * inverse * cells, cells - 1e-6) - lowest, 0)
                    cell[i], offset[i] = np.int32(place), place - np.floor(place)
                    part[i] = (turned[i + 1] - turned[i]) * inverse

            # Sums of the powers of the offset within a cell give all four shares at once.
            run, centre, scale = values[row, start:], real(mean[row]), real(1 / std[row])
            touched = np.int64(cell[len(spans) - 1]) + 1
            for i in range(touched):
                zeroth[i] = first[i] = second[i] = third[i] = 0
            for i in range(len(spans)):
                weight, x, k = (run[i] - centre) * scale * part[i], offset[i], cell[i]
                zeroth[k] += weight
                first[k] += weight * x
                second[k] += weight * x * x
                third[k] += weight * x * x * x
            for share in range(4):
                (a, b, c, d), out = spline[share], even[row, lowest + share :]
                for i in range(touched):
                    out[i] += a * zeroth[i] + b * first[i] + c * second[i] + d * third[i]
