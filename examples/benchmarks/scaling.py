"""How the cost grows with workers and with size, and what it is before any work."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import dask
import dask.array as da
import numpy as np
import plain
import xarray as xr
from core import FR, computed, labelled, rng
from distributed import Client, LocalCluster
from timing import best_times

import xbearing as xb

CALLS = {
    "order_spectrum": lambda signal: signal.bearing.order_spectrum(),
    "synthesize": lambda signal: signal.bearing.synthesize(seed=0).signal,
}
PLAIN = {
    "order_spectrum": lambda x: plain.order_spectrum(x, 12_000, FR),
    "synthesize": lambda x: plain.synthesize(x, 12_000, FR, rng),
}


def archive(windows, size, chunk):
    """Return lazy windows that cost nothing to read: one chunk, over and over."""
    block = labelled(size, 12_000, rows=chunk).data
    repeated = da.broadcast_to(
        da.from_array(block, -1), (windows // chunk, chunk, size), (1, chunk, size)
    )
    signal = xr.DataArray(repeated.reshape(windows, size), dims=("window", "time"))
    return signal.bearing.assign(fs=12_000, fr=FR, geometry=xb.tutorial.GEOMETRY)


def drain(array, function=lambda block: block, **options):
    """Compute every chunk, and keep one value of each."""
    dask.compute(
        [dask.delayed(first)(function, block) for block in array.to_delayed().flat], **options
    )


def first(function, block):
    return float(function(block).flat[0])


def workers():
    print("| Call, 98 million samples | Two workers, s | Plain on those |")
    print("|---|--:|--:|")
    signal = archive(24_000, 4096, 1000)
    noise = da.random.default_rng(0).standard_normal(signal.shape, signal.chunks, dtype="f4")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster):
        held = signal.copy(data=noise).persist()
        for name, call in CALLS.items():
            ours, theirs = best_times(
                partial(drain, call(held).data), partial(drain, held.data, PLAIN[name]), seconds=15
            )
            print(f"| {name} | {ours:.2f} | {theirs:.2f} |")


def sizes():
    print("\n| Call | 8 million samples, ms | 80 million | Growth | A million windows, s | Plain |")
    print("|---|--:|--:|--:|--:|--:|")
    small, large = (labelled(4096, 12_000, rows=rows) for rows in (2000, 20_000))
    million = archive(1_000_000, 1024, 4000)
    for name, call in CALLS.items():
        short, long = best_times(*(partial(computed, call, signal=x) for x in (small, large)))
        times = []
        for arguments in ((call(million).data,), (million.data, PLAIN[name])):
            started = time.perf_counter()
            drain(*arguments)
            times.append(time.perf_counter() - started)
        print(
            f"| {name} | {short * 1e3:.0f} | {long * 1e3:.0f} | {long / short:.1f} "
            f"| {times[0]:.1f} | {times[1]:.1f} |"
        )


def importing():
    code = "import timeit, xarray; print(timeit.timeit('import xbearing', number=1))"
    seconds = np.min(
        [float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5)]
    )
    print(f"\nImporting xbearing after xarray: {seconds:.2f} s")


def first_fit():
    code = (
        "import timeit, xbearing as xb; healthy = xb.tutorial.healthy_machine(86, 4096);"
        "print(timeit.timeit(lambda: xb.Diagnoser(0).fit(healthy, progress=False), number=1))"
    )
    with tempfile.TemporaryDirectory() as cache:
        command, env = [sys.executable, "-c", code], os.environ | {"NUMBA_CACHE_DIR": cache}
        first, second = (float(subprocess.check_output(command, env=env)) for _ in range(2))
    print(f"fit in a new process: {first:.1f} s with no kernel cached, and then {second:.1f} s")


def main():
    workers()
    sizes()
    importing()
    first_fit()


if __name__ == "__main__":
    main()
