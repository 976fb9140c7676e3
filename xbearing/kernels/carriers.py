"""Make new carriers from recorded ones."""

import numpy as np

from xbearing.kernels.jit import jit


@jit
def remix(
    parts: np.ndarray,
    sources: np.ndarray,
    renewed: np.ndarray,
    noise_power: np.ndarray,
    gain: np.ndarray,
    noise: np.ndarray,
) -> None:
    """Turn rows of standard normal ``noise`` into new spectra, as real and imaginary parts.

    Each is a row of ``parts``, with the share ``renewed`` of each bin's power made random. Then
    ``noise_power`` is added and the complex ``gain`` applied, both in even cells of frequency.
    The result's inverse transform has unit variance.
    """
    count, cells, real = parts.shape[1] // 2, gain.shape[1], noise.dtype.type
    for row in range(len(noise)):
        kept, fresh = real(np.sqrt(1 - renewed[row])), real(renewed[row] / 2)
        values, out, total = parts[sources[row]], noise[row], 0.0
        for cell in range(cells):
            c, s = real(gain[row, cell].real), real(gain[row, cell].imag)
            added = real(noise_power[row, cell] / 2)
            first, stop = cell * count // cells, (cell + 1) * count // cells
            for i in range(np.uint64(first), np.uint64(stop)):
                re, im = np.uint64(2) * i, np.uint64(2) * i + np.uint64(1)
                x, y = values[re], values[im]
                spread = np.sqrt(fresh * (x * x + y * y) + added)
                x, y = kept * x + spread * out[re], kept * y + spread * out[im]
                out[re], out[im] = x * c - y * s, x * s + y * c
        out[:2] = 0
        for i in range(len(out)):
            total += out[i] * out[i]
        out *= real(1 / np.sqrt(2 * total))


@jit
def lay_waves(
    signals: np.ndarray,
    rows: np.ndarray,
    periods: np.ndarray,
    rates: np.ndarray,
    speed: np.ndarray,
    modulate: bool,
) -> None:
    """Add a periodic wave to each of ``rows``, or modulate them by one.

    A row of ``periods`` holds one cycle, in a power of two of points. A row's cycles in a sample
    are its rate, times its ``speed`` if that has a value for each sample.
    """
    real, size = signals.dtype.type, signals.shape[1]
    # The phase is a 32-bit fraction of a cycle, which wraps by itself.
    shift = np.uint32(32 - np.log2(periods.shape[1]))
    phases = np.empty(size, np.uint32)
    for number, row in enumerate(rows):
        out, period, step = signals[row], periods[number], rates[number] * 2.0**32
        if speed.shape[1] == 1:
            for i in range(size):
                phases[i] = np.uint32(i) * np.uint32(np.int64(step))
        else:
            phase = 0
            for i in range(size):
                phases[i] = phase
                phase += int(step * speed[number, i])
        for i in range(size):
            out[i] += period[phases[i] >> shift] * (out[i] if modulate else real(1))
