"""The analyst's tools beside the best plain SciPy way."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import plain
import xarray as xr
from scipy import fft, ndimage, signal
from timing import Case, report

import xbearing as xb

FS, FR, SECONDS = 25_600, 29.95, 160


def plain_kurtogram(x, levels=6):
    """A batched float32 short-time transform for each level, with half-overlapping bands."""
    result = []
    for level in range(levels):
        size = 2 ** (level + 2)
        frames = np.lib.stride_tricks.sliding_window_view(x, size, axis=-1)[:, :: size // 2]
        bins = fft.rfft(frames * signal.get_window("hann", size).astype("f4"))
        power = bins.real**2 + bins.imag**2
        result.append((power**2).mean(axis=1) / power.mean(axis=1) ** 2 - 2)
    return result


def plain_tacho_speed(x):
    """Threshold crossings, a median filter against bad pulses, and interpolation."""
    high = x > (x.min() + x.max()) / 2
    edges = np.flatnonzero(high[1:] & ~high[:-1])
    rates = ndimage.median_filter(FS / np.diff(edges), 5, mode="nearest")
    return np.interp(np.arange(x.size), (edges[1:] + edges[:-1]) / 2, rates)


def plain_estimate_speed(x, harmonics=20):
    """The comb with the highest sum of log power over a running floor."""
    size = x.shape[-1]
    nominal = FR * size / FS
    x = (x - x.mean(axis=-1, keepdims=True)) * signal.get_window("hann", size).astype("f4")
    level = np.log(np.abs(fft.rfft(x)[:, : int(1.2 * harmonics * nominal)]))
    level -= ndimage.uniform_filter1d(level, int(nominal))
    rates = nominal * np.linspace(0.9, 1.1, int(0.4 * nominal * harmonics))
    teeth = np.rint(rates[:, None] * np.arange(1, harmonics + 1)).astype(int)
    return rates[level[:, teeth].sum(axis=-1).argmax(axis=-1)] * FS / size


def plain_order_map(x, fr):
    cut = partial(np.lib.stride_tricks.sliding_window_view, window_shape=FS)
    return plain.order_spectrum(cut(x)[:: FS // 2], FS, cut(fr)[:: FS // 2] if np.ndim(fr) else fr)


def plain_indicators(x):
    """Moments, and the velocity from a tapered transform."""
    x = x - x.mean(axis=-1, keepdims=True)
    square = x * x
    bins = fft.rfft(x * signal.get_window(("tukey", 0.25), x.shape[-1]).astype("f4"))[:, 10:1001]
    velocity = np.linalg.norm(bins / np.arange(10, 1001, dtype="f4"), axis=-1)
    return square.mean(axis=-1), square.max(axis=-1), (square * square).mean(axis=-1), velocity


def plain_spectrum(x):
    x = x - x.mean(axis=-1, keepdims=True)
    return np.abs(fft.rfft(x * signal.get_window("hann", x.shape[-1]).astype("f4")))


def cases() -> Iterator[Case]:
    windows = xb.tutorial.healthy_machine(SECONDS, FS, fs=FS, fr=FR)
    record = xb.tutorial.healthy_machine(1, SECONDS * FS, fs=FS, fr=FR).squeeze()
    long_windows = record.bearing.windows(seconds=4).copy()
    fr = FR * np.linspace(0.8, 1.2, record.size)
    run_up = record.bearing.assign(fr=xr.DataArray(fr, dims="time"))
    pulses = record.copy(data=(np.cumsum(fr) / FS % 1 < 0.1) + record.data / 20)
    for call, given, data, baseline in [
        ("kurtogram", "1 s windows", windows, plain_kurtogram),
        ("indicators", "1 s windows", windows, plain_indicators),
        ("spectrum", "1 s windows", windows, plain_spectrum),
        ("estimate_speed", "4 s windows", long_windows, plain_estimate_speed),
        ("tacho_speed", "160 s run-up", pulses, plain_tacho_speed),
        ("order_map", "160 s, steady", record, partial(plain_order_map, fr=FR)),
        ("order_map", "160 s run-up", run_up, partial(plain_order_map, fr=fr)),
    ]:
        yield Case(
            call, given, getattr(data.bearing, call), partial(baseline, data.data), data.size
        )


if __name__ == "__main__":
    report(cases())
