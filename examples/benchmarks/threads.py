"""How a job gains from each of this machine's cores, and the share of its time that holds the GIL.

python examples/benchmarks/threads.py

The share needs py-spy, and leave to trace.
"""

import os
import re
import subprocess
import tempfile
import threading
from functools import partial

import dask.array as da
import numpy as np
import xarray as xr
from scipy import fft
from timing import best_times

import xbearing as xb

FS, CHUNK, CHUNKS = 25_600, 80, 32
SECONDS = 10


def jobs():
    """Return lazy results of windows in chunks of 8 MB, and in recordings of ten."""
    healthy = xb.tutorial.healthy_machine(CHUNK, FS, fs=FS)
    diagnoser = xb.Diagnoser(0, examples=100).fit(healthy[:16], progress=False)
    chunks = CHUNKS * max(os.cpu_count() // 4, 1)
    samples = da.concatenate([da.from_array(healthy.data, -1)] * chunks).persist()
    recording, number = np.divmod(np.arange(len(samples)), 10)
    places = {"file": ("window", recording), "start": ("window", number * FS)}
    signal = xr.DataArray(samples, places, healthy.dims, "vibration")
    signal = signal.bearing.assign(fs=FS, fr=29.95, geometry=xb.tutorial.GEOMETRY)
    return {
        "Two bare SciPy transforms": xr.DataArray(
            samples.map_blocks(there_and_back, drop_axis=1, dtype="f4")
        ),
        "order_spectrum": signal.bearing.order_spectrum(),
        "synthesize and spectra": signal.bearing.synthesize().bearing.order_spectrum(),
        "training_set and spectra": signal.bearing.training_set(
            replicas=1
        ).bearing.order_spectrum(),
        "predict": diagnoser.predict(signal),
        "diagnose": diagnoser.diagnose(signal),
    }


def there_and_back(block):
    return fft.irfft(fft.rfft(block)).max(axis=1)


def sightings(*options):
    """Return how often py-spy finds this process at work, or holding the GIL."""
    with tempfile.NamedTemporaryFile() as file:
        command = ["py-spy", "record", "-p", str(os.getpid()), "-d", str(SECONDS), "-r", "500"]
        command += ["--nonblocking", "-f", "raw", "-o", file.name, *options]
        subprocess.run(command, capture_output=True, check=True)
        lines = file.read().decode().splitlines()
    return sum(int(re.findall(r"\d+$", line)[0]) for line in lines if "repeat" in line)


def gil_share(lazy):
    def repeat():
        while not stop.is_set():
            lazy.persist(scheduler="synchronous")

    stop = threading.Event()
    (worker := threading.Thread(target=repeat)).start()
    held, every = sightings("--gil"), sightings("--idle")
    stop.set()
    worker.join()
    return held / every


def main():
    counts = [2**power for power in range(os.cpu_count().bit_length())]
    print("| Job | GIL held | One thread, s |", *(f"Gain on {count} |" for count in counts[1:]))
    print("|---|--:|" + "--:|" * len(counts))
    for name, job in jobs().items():
        one, *more = best_times(*(partial(job.persist, num_workers=n) for n in counts), seconds=8)
        gains = (f"{one / each:.2f} |" for each in more)
        print(f"| {name} | {gil_share(job):.1%} | {one:.2f} |", *gains, flush=True)


if __name__ == "__main__":
    main()
