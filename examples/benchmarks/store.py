"""Measure the Zarr writer: python store.py {scaling,append,graph,speed}."""

import argparse
import multiprocessing
import re
import shutil
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import xarray as xr
import zarr
from timing import Case, report

import xbearing as xb

SIZE = 12_000
# 12 MB of carriers.
CHUNK = 250
REPLICAS = 10


def write_archive(path, windows):
    """Write simulated healthy windows with xarray alone, and open them lazily."""
    part = xb.tutorial.healthy_machine(CHUNK, SIZE).drop_vars("start").chunk()
    archive = xr.concat([part] * -(-windows // CHUNK), "window", coords="minimal", compat="equals")
    archive[:windows].to_zarr(path, consolidated=False)
    return open_archive(path)


def open_archive(path):
    return xr.open_zarr(path, consolidated=False).vibration


def write_ours(healthy, path, replicas=REPLICAS):
    shutil.rmtree(path, ignore_errors=True)
    healthy.bearing.synthesize(replicas=replicas, seed=0).bearing.to_zarr(path, progress=False)


def write_plain(block, count, path):
    """Write one ready-made block of signals ``count`` times, with xarray's defaults."""
    shutil.rmtree(path, ignore_errors=True)
    signals = da.concatenate([da.from_array(block, -1, name=False)] * count)
    xr.Dataset({"signal": (("row", "time"), signals)}).to_zarr(path, consolidated=False)


def ready_made(healthy):
    return healthy[:CHUNK].bearing.synthesize(seed=0).signal.values.reshape(-1, SIZE)


def cases():
    """Yield the writer, which also reads and synthesizes, beside xarray, which only writes."""
    with tempfile.TemporaryDirectory() as folder:
        healthy = write_archive(Path(folder, "healthy"), 2 * CHUNK)
        block = ready_made(healthy)
        for replicas in (3, 8):
            yield Case(
                "synthesize().bearing.to_zarr",
                f"Zarr to {2 * replicas * block.nbytes / 1e6:.0f} MB of Zarr",
                partial(write_ours, healthy, Path(folder, "ours"), replicas),
                partial(write_plain, block, 2 * replicas, Path(folder, "plain")),
                2 * replicas * block.size,
                target=1 / 1.5,
            )


def timed_write(folder, plain):
    """Return the seconds that one write takes, the process's peak MB, and the MB on disk."""
    healthy, target = open_archive(folder / "healthy"), folder / "target"
    if plain:
        count = healthy.sizes["window"] * REPLICAS // CHUNK
        write = partial(write_plain, ready_made(healthy), count, target)
    else:
        write_ours(healthy[:2], folder / "warm-up")
        write = partial(write_ours, healthy, target)
    started = time.perf_counter()
    write()
    seconds = time.perf_counter() - started
    stored = sum(file.stat().st_size for file in target.rglob("*") if file.is_file())
    shutil.rmtree(target)
    return seconds, peak_megabytes(), stored / 1e6


def peak_megabytes():
    # Linux's figure for this program alone: getrusage would count the parent's peak too.
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def scaling(folder, gigabytes):
    """Write each size in a process of its own, so that its peak memory is its own."""
    print("| Output GB | Writer | s | MB/s | Peak MB | Stored MB |\n|--:|---|--:|--:|--:|--:|")
    for size in gigabytes:
        windows = round(size * 1e9 / (4 * REPLICAS * SIZE * 4) / 25) * 25
        write_archive(folder / str(size) / "healthy", windows)
        output = windows * 4 * REPLICAS * SIZE * 4
        for writer in ("xbearing", "xarray"):
            seconds, peak, stored = in_new_process(
                timed_write, folder / str(size), writer == "xarray"
            )
            print(
                f"| {output / 1e9:.2f} | {writer} | {seconds:.1f} | {output / 1e6 / seconds:.0f} "
                f"| {peak:.0f} | {stored:.0f} |",
                flush=True,
            )


def daily(files, store):
    """The script that is run each day over a growing folder."""
    healthy = xb.open_archive(files, SIZE, fs=SIZE, fr=30).bearing.assign(
        geometry=xb.tutorial.GEOMETRY
    )
    synthetic = healthy.bearing.synthesize(replicas=REPLICAS, seed=0)
    synthetic.bearing.to_zarr(store, append="window", progress=False)


def timed_day(folder):
    """Return the seconds that the script takes after a warm-up, and the process's peak MB."""
    shutil.rmtree(folder / "warm-up", ignore_errors=True)
    daily(folder / "files/0000.npy", folder / "warm-up")
    started = time.perf_counter()
    daily(folder / "files", folder / "store")
    return time.perf_counter() - started, peak_megabytes()


def append(folder, gigabytes):
    """Write a store from 100 files, and then add one file on each of five days."""
    print("| Store GB | Write s | Peak MB | Append 1%, s | Share | Peak MB |")
    print("|--:|--:|--:|--:|--:|--:|")
    for size in gigabytes:
        windows, days = round(size * 1e7 / (4 * REPLICAS * SIZE * 4)), []
        (folder / "files").mkdir()
        for number in range(105):
            # A longer first file, so that each append has a part of a shard to write again.
            count = windows if number else windows * 3 // 2
            healthy = xb.tutorial.healthy_machine(count, SIZE, seed=number)
            np.save(folder / f"files/{number:04}.npy", healthy.values.ravel())
            if number >= 99:
                days.append(in_new_process(timed_day, folder))
        (first, peak), (seconds, peaks) = days[0], np.transpose(days[1:])
        print(
            f"| {windows * 400 * REPLICAS * SIZE * 4 / 1e9:.1f} | {first:.1f} | {peak:.0f} "
            f"| {min(seconds):.2f} to {max(seconds):.2f} "
            f"| {np.mean(seconds) / first:.1%} | {max(peaks):.0f} |",
            flush=True,
        )
        for name in ("files", "store"):
            shutil.rmtree(folder / name)


class FirstGraph(Exception):
    """The scheduler has been handed a graph."""


def stop(*args, **kwargs):
    raise FirstGraph


def graph(folder):
    """Time the graphs for an archive of 1 TB, whose chunks need not exist for that."""
    windows = 10**12 // (SIZE * 4)
    write_ours(xb.tutorial.healthy_machine(2).chunk(), folder / "warm-up")
    print("| Chunk MB | Replicas | Open, synthesize, spectrum, s | Until to_zarr computes, s |")
    print("|--:|--:|--:|--:|")
    for chunk, replicas in ((2796, 1), (2796, REPLICAS), (20_000, 1), (1300, 1), (CHUNK, 1)):
        path = folder / f"{chunk}-{replicas}"
        zarr.open_group(path).create_array(
            "vibration",
            shape=(windows, SIZE),
            chunks=(chunk, SIZE),
            dtype="f4",
            dimension_names=["window", "time"],
        )
        started = time.perf_counter()
        healthy = open_archive(path).bearing.assign(fs=SIZE, fr=30, geometry=xb.tutorial.GEOMETRY)
        synthetic = healthy.bearing.synthesize(replicas=replicas, seed=0)
        synthetic.bearing.order_spectrum()
        built = time.perf_counter()
        try:
            with dask.config.set(scheduler=stop):
                synthetic.bearing.to_zarr(folder / "target", overwrite=True)
        except FirstGraph:
            planned = time.perf_counter()
        print(
            f"| {chunk * SIZE * 4 / 1e6:.0f} | {replicas} | {built - started:.2f} "
            f"| {planned - built:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["scaling", "append", "graph", "speed"])
    parser.add_argument("--gigabytes", type=float, nargs="+", default=[0.8, 8])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measurements = {
            "scaling": partial(scaling, Path(scratch), arguments.gigabytes),
            "append": partial(append, Path(scratch), arguments.gigabytes),
            "graph": partial(graph, Path(scratch)),
            "speed": lambda: report(cases()),
        }
        measurements[arguments.what]()
