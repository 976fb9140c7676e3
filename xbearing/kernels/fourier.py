"""SciPy's transforms of rows, fast for a long row, and the same whatever rows are beside it.

SciPy is fastest on many rows that fit the cache. So a long row is folded into a matrix, whose
columns and then rows are transformed: the four-step algorithm (Bailey, 1990).
"""

import math
from functools import lru_cache

import numpy as np
from scipy import fft

from xbearing.kernels.jit import jit

# A row is folded if it holds more real numbers than this.
_LONG = 2**17
_RUN = 64


def rfft(rows: np.ndarray, count: int | None = None) -> np.ndarray:
    """Return the first ``count`` bins of each real row, or all of them."""
    size = rows.shape[1]
    if size <= _LONG:
        return np.asarray(fft.rfft(rows)[:, :count])
    height = _height(size)
    out = np.empty((len(rows), min(count or size, size // 2 + 1)), np.result_type(rows, "c8"))
    for row, target in zip(rows, out, strict=True):
        matrix = fft.rfft(row.reshape(height, -1), axis=0)
        _twiddle(matrix, -2 * np.pi / size)
        _unfold(fft.fft(matrix, overwrite_x=True), height, target)
    return out


def ifft(bins: np.ndarray) -> np.ndarray:
    """Return the inverse transform of each row, not divided by its length. It spoils ``bins``."""
    size = bins.shape[1]
    if 2 * size <= _LONG:
        return _ifft_in_fours(bins)
    height = _height(size)
    out = np.empty_like(bins)
    for row, target in zip(bins, out, strict=True):
        matrix = fft.ifft(row.reshape(height, -1), axis=0, norm="forward", overwrite_x=True)
        _twiddle(matrix, 2 * np.pi / size)
        _unfold(fft.ifft(matrix, norm="forward", overwrite_x=True), height, target)
    return out


def irfft(bins: np.ndarray, length: int, size: int | None = None) -> np.ndarray:
    """Return the first ``size`` samples of each real row, not divided by its ``length``."""
    return np.ascontiguousarray(fft.irfft(bins, length, norm="forward")[:, :size])


def _ifft_in_fours(bins: np.ndarray) -> np.ndarray:
    """Pad the last rows: SciPy takes complex ones four at a time, and rounds the rest otherwise."""
    whole = len(bins) // 4 * 4
    if whole == len(bins):
        return np.asarray(fft.ifft(bins, norm="forward", overwrite_x=True))
    last = np.zeros((4, bins.shape[1]), bins.dtype)
    last[: len(bins) - whole] = bins[whole:]
    if whole:
        # This copies nothing if SciPy has worked in place.
        bins[:whole] = _ifft_in_fours(bins[:whole])
    bins[whole:] = _ifft_in_fours(last)[: len(bins) - whole]
    return bins


@lru_cache(maxsize=64)
def _height(size: int) -> int:
    """Return a divisor of ``size`` that keeps the columns, which are strided, the shorter side."""
    heights = np.arange(1, math.isqrt(size) + 1)
    heights = heights[size % heights == 0]
    # A stride with a large power of two in it makes poor use of the cache.
    twos = np.gcd([heights, size // heights], 2**30).max(axis=0).clip(16)
    return int(heights[np.argmin(np.abs(np.log(6 * heights / math.sqrt(size))) + np.log(twos) / 2)])


def _twiddle(matrix: np.ndarray, radians: float) -> None:
    """Multiply the element ``(i, j)`` by ``exp(1j * radians * i * j)``."""
    _rotate(matrix.view(matrix.real.dtype), radians)


@jit
def _rotate(parts: np.ndarray, radians: float) -> None:
    real = parts.dtype.type
    cosine, sine = np.empty(_RUN, parts.dtype), np.empty(_RUN, parts.dtype)
    for i in range(len(parts)):
        step, turned = np.exp(1j * radians * i), 1 + 0j
        for j in range(_RUN):
            cosine[j], sine[j] = turned.real, turned.imag
            turned *= step
        leap, turned = np.exp(1j * radians * i * _RUN), 1 + 0j
        for first in range(0, parts.shape[1], 2 * _RUN):
            run, a, b = parts[i, first : first + 2 * _RUN], real(turned.real), real(turned.imag)
            for j in range(len(run) // 2):
                c, s = a * cosine[j] - b * sine[j], a * sine[j] + b * cosine[j]
                x, y = run[2 * j], run[2 * j + 1]
                run[2 * j], run[2 * j + 1] = x * c - y * s, x * s + y * c
            turned *= leap


@jit
def _unfold(matrix: np.ndarray, height: int, out: np.ndarray) -> None:
    """Read down the columns. The rows that a real signal's matrix lacks are mirror images."""
    stored = len(matrix)
    for first in range(0, -(-len(out) // height), _RUN):
        for i in range(height):
            stop = min(first + _RUN, -((i - len(out)) // height))
            columns = range(np.uint64(first), np.uint64(stop))
            target, stride = out[i:], np.uint64(height)
            if i < stored:
                for j in columns:
                    target[j * stride] = matrix[i, j]
            else:
                mirror = matrix[height - i, ::-1]
                for j in columns:
                    target[j * stride] = mirror[j].conjugate()
