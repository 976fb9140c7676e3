"""Each call's time through each way of passing signals, to show where one falls behind.

python examples/benchmarks/interfaces.py [call ...]
"""

import sys
from functools import partial

import numpy as np
import xarray as xr
from timing import best_times

import xbearing as xb

FS, SIZE, WINDOWS = 32_768, 19_661, 200


def inputs():
    signal = xb.tutorial.healthy_machine(WINDOWS, SIZE, fs=FS, fr=24.7, seed=1)
    signal = signal.assign_coords(
        file=("window", np.arange(WINDOWS) // 5), start=("window", np.arange(WINDOWS) % 5 * SIZE)
    )
    counts = (signal * (3000 / signal.std())).astype("i2").assign_attrs(signal.attrs).T
    speeds = xr.DataArray(np.repeat(np.linspace(20, 30, WINDOWS // 5), 5), dims="window")
    run_up = xr.DataArray(np.linspace(24, 26, SIZE), dims="time")
    return {
        "One window": signal[:1],
        "NumPy": signal,
        "Dask": signal.chunk(window=50),
        "int16, time first, Dataset": counts.copy(data=counts.values.copy()).to_dataset(),
        "A speed a file": signal.bearing.assign(fr=speeds),
        "Run-up": signal.bearing.assign(fr=run_up),
    }


def calls():
    healthy = xb.tutorial.healthy_machine(16, SIZE, fs=FS, fr=24.7)
    diagnoser = xb.Diagnoser(0, examples=100).fit(healthy, progress=False)
    functions = (xb.band_spectra, xb.families, xb.fault_metrics, xb.indicators, xb.spectrum)
    return {
        "training_set": partial(xb.training_set, replicas=1, seed=0),
        **{function.__name__: function for function in functions},
        "spectrum by order": partial(xb.spectrum, quantity="velocity", along="order"),
        "predict": diagnoser.predict,
        "diagnose": diagnoser.diagnose,
    }


def computed(call, data):
    return call(data).persist(scheduler="synchronous")


if __name__ == "__main__":
    given = inputs()
    print("| ms |", " | ".join(given), "|\n|---|" + "--:|" * len(given))
    for name, call in calls().items():
        if name in sys.argv[1:] or len(sys.argv) == 1:
            times = best_times(*(partial(computed, call, data) for data in given.values()))
            print(f"| {name} |", " | ".join(f"{1e3 * each:.3g}" for each in times), "|", flush=True)
