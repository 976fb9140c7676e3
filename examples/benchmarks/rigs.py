"""The real rigs that accuracy is measured on.

Each FOLDER/<rig>/manifest.csv has a row for each recording: file, channel, label, split, fs_hz,
shaft_hz, start, stop, window, bpfo, bpfi, bsf and ftf, and perhaps ``unit``, the physical bearing.
Models learn from the healthy ``train`` rows, and are scored on windows of the ``test`` rows that
do not overlap.
"""

import pandas as pd
import xarray as xr

import xbearing as xb


def windows_of(manifest, split, overlap=0):
    """Return the windows of one split, with the true class as ``fault``."""
    parts = []
    for row in pd.read_csv(manifest).query("split == @split").to_dict("records"):
        recording = xb.open_recording(
            manifest.parent / row["file"],
            channel=row["channel"],
            fs=row["fs_hz"],
            fr=row["shaft_hz"],
        )
        start, stop = (None if pd.isna(row[end]) else int(row[end]) for end in ("start", "stop"))
        orders = {name: row[name] for name in ("bpfo", "bpfi", "bsf", "ftf")}
        part = (
            recording[start:stop].bearing.assign(**orders).bearing.windows(row["window"], overlap)
        )
        labels = {"file": row["file"], "fault": row["label"], "unit": row.get("unit", "")}
        part = part.assign_coords({k: ("window", [v] * len(part)) for k, v in labels.items()})
        parts.append(part.drop_vars(["channel", "recorded"], errors="ignore").rename("vibration"))
    return xr.concat(parts, "window", coords="minimal", compat="override")
