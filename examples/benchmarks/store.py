"""Measure the Zarr writer: python store.py {scaling,graph,codecs,chunks,speed}."""

import argparse
import multiprocessing
import re
import shutil
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from unittest import mock

import dask
import dask.array as da
import numpy as np
import xarray as xr
import zarr
from timing import Case, best_times, report
from zarr.codecs import BloscCodec, Crc32cCodec, ZstdCodec

import xbearing as xb
from xbearing.store import layout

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
    # Linux's figure for this program alone: getrusage would count the parent's peak too.
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    return seconds, peak / 1e6, stored / 1e6


def scaling(folder, gigabytes):
    """Write each size in a process of its own, so that its peak memory is its own."""
    print("| Output GB | Writer | s | MB/s | Peak MB | Stored MB |\n|--:|---|--:|--:|--:|--:|")
    for size in gigabytes:
        windows = round(size * 1e9 / (4 * REPLICAS * SIZE * 4) / 25) * 25
        write_archive(folder / str(size) / "healthy", windows)
        output = windows * 4 * REPLICAS * SIZE * 4
        for writer in ("xbearing", "xarray"):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                job = pool.submit(timed_write, folder / str(size), writer == "xarray")
                seconds, peak, stored = job.result()
            print(
                f"| {output / 1e9:.2f} | {writer} | {seconds:.1f} | {output / 1e6 / seconds:.0f} "
                f"| {peak:.0f} | {stored:.0f} |",
                flush=True,
            )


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
    for chunk, replicas in ((1300, 1), (1300, REPLICAS), (CHUNK, 1)):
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


def codecs():
    """Encode and decode signals in memory, in the writer's chunks."""
    signals = ready_made(xb.tutorial.healthy_machine(CHUNK, SIZE))
    choices = {
        "None": [],
        "Zstandard, Zarr's default": [ZstdCodec()],
        "Blosc LZ4, byte shuffle": [BloscCodec(cname="lz4", clevel=5, shuffle="shuffle")],
        "Blosc LZ4, bit shuffle": [BloscCodec(cname="lz4", clevel=5, shuffle="bitshuffle")],
        "Blosc Zstandard 1, byte shuffle": [BloscCodec(cname="zstd", clevel=1, shuffle="shuffle")],
    }
    print("| Codec | Stored share | Write MB/s | Read MB/s |\n|---|--:|--:|--:|")
    for name, compressors in choices.items():
        array = zarr.create_array(
            {},
            data=signals,
            chunks=(25, SIZE),
            shards=signals.shape,
            compressors=[*compressors, Crc32cCodec()],
        )
        times = best_times(partial(array.__setitem__, ..., signals), partial(np.asarray, array))
        write, read = (signals.nbytes / 1e6 / seconds for seconds in times)
        print(f"| {name} | {array.nbytes_stored() / array.nbytes:.2f} | {write:.0f} | {read:.0f} |")


def read_epoch(path):
    return sum(examples.nbytes for examples, _ in xb.batches(xr.open_zarr(path), 256, seed=0))


def chunks(folder):
    """Write with other chunks than the writer's own, and read each store in shuffled batches."""
    healthy, target = write_archive(folder / "healthy", CHUNK), folder / "target"
    megabytes = healthy.nbytes * 4 * REPLICAS / 1e6
    print("| Chunk MB | Write MB/s | Shuffled read MB/s |\n|--:|--:|--:|")
    for power in (18, 20, 22):
        with mock.patch.object(layout, "CHUNK_BYTES", 2**power):
            write, read = best_times(
                partial(write_ours, healthy, target), partial(read_epoch, target)
            )
        size = np.prod(xr.open_zarr(target).signal.encoding["chunks"]) * 4 / 1e6
        print(f"| {size:.2f} | {megabytes / write:.0f} | {megabytes / read:.0f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["scaling", "graph", "codecs", "chunks", "speed"])
    parser.add_argument("--gigabytes", type=float, nargs="+", default=[0.8, 8])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measurements = {
            "scaling": partial(scaling, Path(scratch), arguments.gigabytes),
            "graph": partial(graph, Path(scratch)),
            "codecs": codecs,
            "chunks": partial(chunks, Path(scratch)),
            "speed": lambda: report(cases()),
        }
        measurements[arguments.what]()
