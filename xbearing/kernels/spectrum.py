"""Envelope spectra over shaft orders."""

import math
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from xbearing.kernels.analytic import Transform, envelope
from xbearing.kernels.angle import grid_sizes, transform_by_angle
from xbearing.kernels.batch import Index, index_of
from xbearing.kernels.fourier import rfft
from xbearing.kernels.jit import jit
from xbearing.kernels.memo import by_value

# An envelope is wider than its band. It gets the highest frequency wanted plus, for each Hz of
# band, this many samples a second: the first always, and up to the second while that stays under
# 40% of the signal's rate. What folds back then stays within the accuracy in docs/spectra.md.
_OVERSAMPLING = (1.6, 2.0)
# Where the bins wanted end below this share of an envelope's points, every other point will do.
# A filter that reaches so many points to each side then keeps aliases 106 dB down.
_PASSED, _REACH = 0.15, 5


class EnvelopeSpectra(NamedTuple):
    """The envelopes of some rows, and their spectra.

    ``bins`` is ``rfft(e) / sqrt(N)`` of the standardised envelope ``e``. Bin ``k`` stands for ``k``
    cycles in the shaft angle that the window covers.
    """

    rows: Index
    envelopes: np.ndarray
    bins: np.ndarray


def envelope_spectra(
    spectrum: Transform,
    band: tuple[float, float],
    fr: np.ndarray,
    speed: np.ndarray | None,
    max_order: float | np.ndarray,
    *,
    squared: bool = False,
    oversampling: tuple[float, float] = _OVERSAMPLING,
    blank: float = 0,
) -> Iterator[EnvelopeSpectra]:
    """Yield the spectra, to just past ``max_order``, for groups of rows that share a route.

    A row's route depends on that row alone. ``blank`` is the share of the envelope at each end to
    replace by its mean.
    """
    size, length, fs = spectrum.size, spectrum.length, spectrum.fs
    top_speed = fr if speed is None else speed[:, :: max(1, size // 64)].max(axis=1)
    by_angle = speed is not None or length != size
    for rows, count, cells, top in _routes(
        size, length, fs, band[1] - band[0], fr, top_speed, max_order, oversampling, by_angle
    ):
        values = envelope(spectrum.take(rows), band, count, squared=squared)
        inside = values[:, : math.ceil(size * count / length)]
        if ends := round(blank * count):
            inside[:, :ends] = inside[:, -ends:] = inside[:, ends:-ends].mean(axis=1, keepdims=True)
        if by_angle:
            rates = np.ones((1, 1)) if speed is None else speed[rows]
            bins, _ = transform_by_angle(values, length / count, size, rates, cells, top)
            bins[:, 0] = 0
        else:
            thinned = np.empty((len(values), cells), values.dtype)
            _standardise(values, _low_pass(values.dtype), thinned)
            gain = _correction(size, count, cells, top, values.dtype)
            bins = (rfft(thinned, top).view(values.dtype) * gain).view(spectrum.bins.dtype)
        yield EnvelopeSpectra(rows, inside, bins)


@by_value
def _routes(
    size: int,
    length: int,
    fs: float,
    band_width: float,
    fr: np.ndarray,
    top_speed: np.ndarray,
    max_order: float | np.ndarray,
    oversampling: tuple[float, float],
    by_angle: bool,
) -> list[tuple[Index, int, int, int]]:
    """Return groups of rows, with their envelope's points, the cells to transform and the bins."""
    wanted = np.ceil(max_order * fr * size / fs).astype(np.int64) + 2
    fastest = max_order * top_speed * length / fs + 2
    width = band_width * length / fs
    # Whole steps of the rate let rows of different speeds share a transform.
    step = max(width / 8, 16)
    least, most = (factor * width + fastest for factor in oversampling)
    needed = np.maximum(np.clip(0.4 * length, least, most), 2.2 * fastest)
    steps, which = np.unique(np.ceil(needed / step) * step, return_inverse=True)
    fast = [min(fft.next_fast_len(int(min(n, length)), real=True), length) for n in steps]
    points = np.take(fast, which)
    halved = (points % 2 == 0) & (wanted <= _PASSED * points)
    grid = grid_sizes(wanted) if by_angle else points >> halved
    routes = []
    for count, cells in set(zip(points.tolist(), grid.tolist(), strict=True)):
        alike = (points == count) & (grid == cells)
        routes.append((index_of(alike), count, cells, int(wanted[alike].max())))
    return routes


def _response(turns: np.ndarray) -> np.ndarray:
    """Return the gain, at so many turns a point, of a Dolph-Chebyshev window."""
    polynomial, edge = np.polynomial.Chebyshev.basis(2 * _REACH), math.sin(math.pi * _PASSED)
    return np.asarray(polynomial(np.cos(np.pi * turns) / edge) / polynomial(1 / edge))


@cache
def _low_pass(dtype: np.dtype) -> np.ndarray:
    """Return that window's taps, from the middle one on."""
    return np.asarray(fft.irfft(_response(fft.rfftfreq(4 * _REACH)))[: _REACH + 1], dtype)


@lru_cache(maxsize=32)
def _correction(size: int, count: int, cells: int, top: int, dtype: np.dtype) -> np.ndarray:
    """Return the factor on the real and the imaginary part of each bin."""
    bins = np.arange(min(top, cells // 2 + 1))
    gain = math.sqrt(size) / cells * (bins > 0) / (_response(bins / count) if cells < count else 1)
    return np.repeat(gain, 2).astype(dtype)


@jit
def _standardise(values: np.ndarray, taps: np.ndarray, out: np.ndarray) -> None:
    """Write rows over their standard deviations; if ``out`` is half as long, low-passed."""
    real, size, cells = values.dtype.type, values.shape[1], out.shape[1]
    even, odd = np.empty(cells + 6, values.dtype), np.empty(cells + 6, values.dtype)
    for row in range(len(values)):
        source, target, centre = values[row], out[row], values[row, size // 2]
        total = squares = 0.0
        # Short runs keep single-precision sums accurate.
        for first in range(0, size, 2048):
            part_total = part_squares = real(0)
            for i in range(np.uint64(first), np.uint64(min(first + 2048, size))):
                part_total += source[i] - centre
                part_squares += (source[i] - centre) * (source[i] - centre)
            total += part_total
            squares += part_squares
        variance = squares / size - (total / size) ** 2
        mean, scale = (
            real(centre + total / size),
            real(1 / np.sqrt(variance) if variance > 0 else 0),
        )
        if cells == size:
            for i in range(size):
                target[i] = (source[i] - mean) * scale
            continue
        for i in range(cells):
            even[i + 3], odd[i + 3] = source[2 * i] - mean, source[2 * i + 1] - mean
        # The transform is circular, and so is the filter.
        for i in range(3):
            even[i], even[cells + 3 + i] = even[cells + i], even[3 + i]
            odd[i], odd[cells + 3 + i] = odd[cells + i], odd[3 + i]
        for i in range(cells):
            value = taps[0] * even[i + 3] + taps[1] * (odd[i + 2] + odd[i + 3])
            value += taps[2] * (even[i + 2] + even[i + 4]) + taps[3] * (odd[i + 1] + odd[i + 4])
            value += taps[4] * (even[i + 1] + even[i + 5]) + taps[5] * (odd[i] + odd[i + 5])
            target[i] = scale * value


@jit
def regrid(
    magnitude: np.ndarray,
    rows: np.ndarray,
    stride: np.ndarray,
    pooled: np.ndarray,
    grid: np.ndarray,
) -> None:
    """Fill ``rows`` of a grid whose points lie ``stride`` bins apart.

    A ``pooled`` row keeps the largest bin in each cell; the others are interpolated.
    """
    last = magnitude.shape[1] - 1
    below, share = np.empty(grid.shape[1], np.uint32), np.empty(grid.shape[1], grid.dtype)
    step = -1.0
    for number in range(len(rows)):
        row = rows[number]
        values, next_values, out = magnitude[number], magnitude[number, 1:], grid[row]
        if stride[row] != step:
            step = stride[row]
            for i in range(len(out)):
                whole = min(np.floor(i * step), last - 1)
                below[i], share[i] = whole, i * step - whole
        for i in range(len(out)):
            low = values[below[i]]
            out[i] = low + share[i] * (next_values[below[i]] - low)
        if pooled[row]:
            # The last cell ends at the top order, so that no row reads more bins than it asked for.
            stop = min(int((len(out) - 1) * step) + 1, last) + 1
            start = 0
            for i in range(len(out)):
                end = min(math.ceil((i + 0.5) * step), stop)
                if end > start:
                    top = values[start]
                    for k in range(start + 1, end):
                        top = max(top, values[np.uint64(k)])
                    out[i] = top
                start = end
