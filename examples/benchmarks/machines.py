"""Is the right bearing named, and at what cost? python examples/benchmarks/machines.py FOLDER

FOLDER holds ``cwru``, as rigs.py describes. Its recordings are those of the Case Western Reserve
University Bearing Data Center, all with their fault at the drive end.
"""

import sys
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import xbearing as xb

FAULTS = ["outer", "inner", "ball"]


def both_ends(folder):
    """Return each CWRU test recording's true fault, and the label of each end."""
    rows = pd.read_csv(folder / "manifest.csv").set_index("file")
    bearings = {end: xb.Geometry.from_catalog(f"CWRU {end} end") for end in ("drive", "fan")}
    motor = xb.Machine(bearings, channels={"drive": "DE", "fan": "FE"})

    def windows(split, overlap):
        parts = []
        for file, row in rows[rows.split == split].iterrows():
            sensors = [row.channel, row.channel.replace("DE", "FE")]
            recording = xb.open_recording(folder / file, sensors, fs=row.fs_hz, fr=row.shaft_hz)
            part = recording.assign_coords(channel=["DE", "FE"]).bearing.windows(4096, overlap)
            parts.append(part.assign_coords(file=("window", [file] * part.sizes["window"])))
        joined = xr.concat(parts, "window", coords="minimal", compat="override")
        return joined.bearing.assign(machine=motor)

    diagnoser = xb.Diagnoser(seed=0).fit(windows("train", 0.5), progress=False)
    labels = diagnoser.diagnose(windows("test", 0)).label.transpose("file", ...).to_pandas()
    return labels.assign(fault=rows.label)


def gearbox(seed):
    """Return the share of faults, on three shafts and one sensor, put at their bearing alone."""
    rng = np.random.default_rng(seed)
    names = ["input", "middle", "output"]
    counts = rng.choice(np.arange(8, 15), 3, replace=False)
    bearings = [xb.Geometry(count, rng.uniform(0.5, 0.7) * np.pi / count, 1) for count in counts]
    ratios = [1, *np.cumprod(rng.uniform(0.5, 0.8, 2))]
    machine = xb.Machine(
        dict(zip(names, bearings, strict=True)),
        dict(zip(names, ratios, strict=True)),
        beats={"mesh": 23},
    )
    healthy, later = (
        xb.tutorial.healthy_machine(count, 36_000, seed=2 * seed + number)
        for number, count in enumerate([12, 4])
    )
    diagnoser = xb.Diagnoser(seed=0).fit(healthy.bearing.assign(machine=machine), progress=False)
    alone, named = [], []
    for name, geometry, ratio in zip(names, bearings, ratios, strict=True):
        own = later.bearing.assign(geometry=geometry, fr=later.fr * ratio)
        faulty = own.bearing.synthesize(FAULTS, xb.Resonant(), seed=seed).signal.isel(replica=0)
        for fault in FAULTS:
            heard = later.copy(data=faulty.sel(fault=fault).values * float(later.std()))
            labels = diagnoser.diagnose(heard.bearing.assign(machine=machine), by="start").label
            others = (labels.drop_sel(component=name) == "normal").all("component")
            alone += [*(others & ~labels.sel(component=name).isin(["normal", ""])).values]
            named += [*(others & (labels.sel(component=name) == fault)).values]
    return np.mean(alone), np.mean(named)


def cost_of_four():
    """Return the time to diagnose four different bearings over that for one, on four channels."""
    channels = [xb.tutorial.healthy_machine(40, 25_600, fs=25_600, seed=seed) for seed in range(4)]
    one = xr.concat(channels, "channel")
    bearings = {str(n): xb.Geometry(8 + n, 0.18, 1) for n in range(4)}
    four = one.bearing.assign(machine=xb.Machine(bearings, channels={n: n for n in bearings}))
    seconds = []
    for signal in (one, four):
        diagnoser = xb.Diagnoser(seed=0).fit(signal.isel(window=slice(16)), progress=False)
        call = partial(diagnoser.diagnose, signal, by="start")
        seconds.append(min(timeit.repeat(call, number=1, repeat=4)))
    return seconds[1] / seconds[0]


if __name__ == "__main__":
    ends = both_ends(Path(sys.argv[1]) / "cwru")
    faulty = ends[ends.fault != "normal"]
    placed = (faulty.drive == faulty.fault) & (faulty.fan == "normal")
    print(f"CWRU: {placed.sum()} of {len(faulty)} named rightly at the drive end alone. The rest:")
    print(faulty[~placed], flush=True)
    alone, named = np.mean([gearbox(seed) for seed in range(3)], axis=0)
    print(f"Gearboxes: {alone:.1%} at the right bearing alone; {named:.1%} with the right defect")
    print(f"Four bearings cost {cost_of_four():.2f} times one")
