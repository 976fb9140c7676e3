"""Add trains of impacts to carriers in one pass: a short pulse at each, with nothing filtered."""

import math

import numpy as np

from xbearing.kernels.jit import inline, jit

# Pulses are padded to whole vectors, which spares the inner loops their remainders.
_VECTOR = 32
# Short runs keep single-precision sums accurate.
_RUN = 4096


@jit
def rescale(base: np.ndarray, scale: np.ndarray, offset: np.ndarray, signals: np.ndarray) -> None:
    """Write ``base * scale + offset`` to each row of ``signals``."""
    for row in range(len(signals)):
        _rescale(base[row], scale[row], offset[row], 0, signals.shape[1], signals[row])


@jit
def flaws(
    angles: np.ndarray, kinds: np.ndarray, lengths: np.ndarray, longest: int
) -> tuple[int, int, int]:
    """Count the indices that lie outside the pulses, and the angles that are not finite or fall."""
    outside = unknown = falling = 0
    for i in range(len(lengths)):
        outside += not 0 <= lengths[i] <= longest
    for row in range(len(angles)):
        outside += not 0 <= kinds[row] < len(lengths)
        for i in range(angles.shape[1]):
            unknown += not abs(angles[row, i]) < np.inf
        for i in range(angles.shape[1] - 1):
            falling += angles[row, i + 1] < angles[row, i]
    return outside, unknown, falling


@jit
def add_impacts(
    base: np.ndarray,
    scale: np.ndarray,
    offset: np.ndarray,
    positions: np.ndarray,
    heights: np.ndarray,
    pulses: np.ndarray,
    lengths: np.ndarray,
    kinds: np.ndarray,
    power: np.ndarray,
    signals: np.ndarray,
) -> None:
    """Do as `rescale`, and add a pulse at each of a row's ``positions``, which must not fall.

    A train is scaled to its row's ``power``, unless that is NaN; its power is then put there.
    """
    size = signals.shape[1]
    longest = -(-pulses.shape[1] // _VECTOR) * _VECTOR
    padded, ends = np.empty(longest, signals.dtype), np.empty(2 * longest, signals.dtype)
    overlaps, starts = np.empty(longest), np.empty(positions.shape[1], np.int64)
    kind = length = -1
    for row in range(len(signals)):
        if kinds[row] != kind:
            kind = kinds[row]
            length = -(-lengths[kind] // _VECTOR) * _VECTOR
            for i in range(length):
                padded[i], overlaps[i] = pulses[kind, i] if i < lengths[kind] else 0, np.nan
        for i in range(len(starts)):
            starts[i] = math.floor(min(max(positions[row, i] + 0.5, -length), size))
        pulse, factors = padded[:length], heights[row]
        energy = _energy(starts, factors, pulse, size, overlaps, ends[: min(2 * length, size)])
        gain = 1.0
        if not np.isnan(power[row]):
            gain = np.sqrt(power[row] * size / energy) if energy > 0 else 0.0
        power[row] = gain**2 * energy / size

        # The carrier is written just ahead of each pulse, which is added while memory catches up.
        values, out, done = base[row], signals[row], 0
        for i in range(len(starts) + 1):
            stop = min(starts[i] + length, size) if i < len(starts) else size
            _rescale(values, scale[row], offset[row], done, stop, out)
            done = stop
            if i < len(starts):
                _add(pulse, gain * factors[i], starts[i], out)


@inline
def _energy(
    starts: np.ndarray,
    heights: np.ndarray,
    pulse: np.ndarray,
    size: int,
    overlaps: np.ndarray,
    ends: np.ndarray,
) -> float:
    """Return the energy that a train has within the window, without laying it.

    Each pair of pulses adds their overlap, which is kept by lag in ``overlaps``. That does not hold
    where the window cuts both, so the cut pulses are laid in ``ends``: the window less its middle.
    """
    length, count = len(pulse), len(starts)
    for i in range(len(ends)):
        ends[i] = 0
    first, stop = 0, count
    while first < count and starts[first] < 0:
        _add(pulse, np.float64(heights[first]), starts[first], ends)
        first += 1
    while stop > first and starts[stop - 1] > size - length:
        stop -= 1
        _add(pulse, np.float64(heights[stop]), starts[stop] - size + len(ends), ends)

    squares = shared = 0.0
    for i in range(stop):
        height = np.float64(heights[np.uint64(i)])
        squares += height**2 if i >= first else 0
        for later in range(np.uint64(max(i + 1, first)), np.uint64(stop if i < first else count)):
            lag = np.uint64(starts[later] - starts[np.uint64(i)])
            if lag >= length:
                break
            if np.isnan(overlaps[lag]):
                overlaps[lag] = _dot(pulse[lag:], pulse)
            shared += height * heights[later] * overlaps[lag]
    return squares * _dot(pulse, pulse) + 2 * shared + _dot(ends, ends)


@inline
def _dot(shorter: np.ndarray, longer: np.ndarray) -> float:
    product = 0.0
    for first in range(0, len(shorter), _RUN):
        total = shorter.dtype.type(0)
        for i in range(np.uint64(first), np.uint64(min(first + _RUN, len(shorter)))):
            total += shorter[i] * longer[i]
        product += total
    return product


@inline
def _add(pulse: np.ndarray, height: float, start: int, out: np.ndarray) -> None:
    first, stop, factor = max(start, 0), min(start + len(pulse), len(out)), out.dtype.type(height)
    for i in range(np.uint64(max(stop - first, 0))):
        out[np.uint64(first) + i] += factor * pulse[np.uint64(first - start) + i]


@inline
def _rescale(
    values: np.ndarray, scale: float, offset: float, first: int, stop: int, out: np.ndarray
) -> None:
    real = out.dtype.type
    for i in range(np.uint64(first), np.uint64(stop)):
        out[i] = real(values[i]) * real(scale) + real(offset)
