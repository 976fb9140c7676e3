"""Windows, synthesis, augmentation and spectra, on inputs of many shapes."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import plain
import xarray as xr
from timing import Case, report

import xbearing as xb

SAMPLES = 8_000_000
FR = 29.95
rng = np.random.default_rng(0)


def labelled(size, fs, rows=None, dtype="f4", fr=FR):
    values = rng.standard_normal((rows or SAMPLES // size, size), np.float32)
    values *= 1000
    signal = xr.DataArray(
        values.astype(dtype, copy=False), dims=("window", "time"), name="vibration"
    )
    return signal.bearing.assign(fs=fs, fr=fr, geometry=xb.tutorial.GEOMETRY)


def inputs():
    """Yield a name, what xbearing is given, and the speeds that the plain version is given."""
    for size, fs in ((4096, 12_000), (48_000, 48_000), (10_000, 10_000), (100_000, 100_000)):
        yield f"{size:,} at {fs / 1000:g} kHz", labelled(size, fs), FR
    yield "odd: 12,345 at 25.6 kHz", labelled(12_345, 25_600), FR
    yield "prime: 4,099 at 12 kHz", labelled(4099, 12_000), FR
    yield "prime: 20,011 at 20 kHz", labelled(20_011, 20_000), FR
    yield "float64", labelled(8192, 25_600, dtype="f8"), FR
    yield "int16", labelled(8192, 25_600, dtype="i2"), FR
    signal = labelled(8192, 25_600).transpose()
    yield "time first", signal.copy(data=np.ascontiguousarray(signal)), FR
    yield "Dataset", labelled(8192, 25_600).to_dataset(), FR
    yield "Dask, one thread", labelled(8192, 25_600, rows=4000).chunk(window=1000), FR
    speeds = xr.DataArray(rng.uniform(15, 45, SAMPLES // 8192), dims="window")
    yield "a speed for each window", labelled(8192, 25_600, fr=speeds), speeds.values


def cases_for(name, data, fr, targets=(6, 10)):
    signal = data["vibration"] if isinstance(data, xr.Dataset) else data
    x, fs = signal.transpose("window", "time").values, float(signal.fs)
    calls = {
        "order_spectrum": (data.bearing.order_spectrum, partial(plain.order_spectrum, x, fs, fr)),
        "synthesize": (data.bearing.synthesize, partial(plain.synthesize, x, fs, fr, rng)),
    }
    for (call, (ours, theirs)), target in zip(calls.items(), targets, strict=True):
        yield Case(call, name, partial(computed, ours), theirs, x.size, target)


def computed(call, **options):
    result = call(**options)
    # Persisting computes each chunk without joining them, as a writer does.
    return result.persist(scheduler="synchronous") if result.chunks else result


def loop_of_scipy_calls(x, fs):
    for row in x[:, np.newaxis]:
        for synthetic in plain.synthesize(row, fs, FR, rng):
            plain.band_pass.cache_clear()
            plain.order_spectrum(synthetic, fs, FR)


def cases() -> Iterator[Case]:
    for name, data, fr in inputs():
        yield from cases_for(name, data, fr)
    yield from cases_for("one window of 4,096", labelled(4096, 12_000, rows=1), FR, (1, 1))

    for size, fs in ((4096, 12_000), (48_000, 48_000)):
        signal, name = labelled(size, fs), f"{size:,} at {fs / 1000:g} kHz"
        x, bearing = signal.values, signal.bearing
        resonant = partial(bearing.synthesize, model=xb.Resonant())
        rung = partial(plain.synthesize, x, fs, FR, rng, resonant=True)
        yield Case("synthesize, Resonant", name, resonant, rung, x.size, 10)
        yield Case("augment", name, bearing.augment, partial(plain.augment, x, rng), x.size)
        yield Case("envelope", name, bearing.envelope, partial(plain.envelope, x, fs), x.size)
        metrics = partial(plain.order_spectrum, x, fs, FR)
        yield Case("fault_metrics", name, bearing.fault_metrics, metrics, x.size)
        ramp = np.tile(np.linspace(24, 36, size), (len(x), 1))
        run_up = bearing.assign(fr=xr.DataArray(ramp, dims=signal.dims)).bearing
        tracked = partial(plain.order_spectrum, x, fs, ramp)
        yield Case("order_spectrum", f"run-up, {name}", run_up.order_spectrum, tracked, x.size, 6)

    few = labelled(4096, 12_000, rows=250)
    yield Case(
        "synthesize and order_spectrum",
        "beside a loop over windows",
        lambda: few.bearing.synthesize().bearing.order_spectrum(),
        partial(loop_of_scipy_calls, few.values, 12_000),
        few.size,
        30,
    )
    record = labelled(SAMPLES, 25_600)[0]
    starts = range(0, SAMPLES - 8191, 4096)
    yield Case(
        "windows",
        "8,192, half overlapping",
        partial(record.bearing.windows, 8192, 0.5),
        lambda: np.stack([record.data[start : start + 8192] for start in starts]),
        record.size,
    )


def large_cases() -> Iterator[Case]:
    hour = labelled(3600 * 12_000, 12_000, rows=1)
    yield from cases_for(
        "one hour at 12 kHz, in windows of 1 s", hour[0].bearing.windows(12_000), FR
    )
    yield from cases_for("one hour at 12 kHz, as one window", hour, FR)
    yield from cases_for("one record of 1,948,217 at 48 kHz", labelled(1_948_217, 48_000, 1), FR)


if __name__ == "__main__":
    report(cases())
