"""The share of a job's time in which it holds the GIL. It needs py-spy, and leave to trace.

python examples/benchmarks/gil.py
"""

import os
import re
import subprocess
import tempfile
import threading

import numpy as np

import xbearing as xb


def samples(*options):
    """Return how often py-spy finds this process at work, or holding the GIL, in ten seconds."""
    with tempfile.NamedTemporaryFile() as file:
        command = ["py-spy", "record", "-p", str(os.getpid()), "-d", "10", "-r", "200"]
        command += ["--nonblocking", "-f", "raw", "-o", file.name, *options]
        subprocess.run(command, capture_output=True, check=True)
        lines = file.read().decode().splitlines()
    return sum(int(re.findall(r"\d+$", line)[0]) for line in lines if "repeat" in line)


def share(lazy):
    def repeat():
        while not stop.is_set():
            lazy.persist(scheduler="synchronous")

    lazy.persist(scheduler="synchronous")
    stop = threading.Event()
    (worker := threading.Thread(target=repeat)).start()
    held, every = samples("--gil"), samples("--idle")
    stop.set()
    worker.join()
    return held / every


if __name__ == "__main__":
    healthy = xb.tutorial.healthy_machine(640, 25_600, fs=25_600)
    diagnoser = xb.Diagnoser(0, examples=100).fit(healthy[:16], progress=False)
    # In chunks of 8 MB, and recordings of ten windows.
    lazy = healthy.chunk(window=80).assign_coords(file=("window", np.arange(640) // 10))
    jobs = {
        "order_spectrum": lazy.bearing.order_spectrum(),
        "training_set and spectra": lazy.bearing.training_set(replicas=1).bearing.order_spectrum(),
        "predict": diagnoser.predict(lazy),
        "diagnose": diagnoser.diagnose(lazy),
    }
    for name, job in jobs.items():
        print(f"{name}: {share(job):.1%}", flush=True)
