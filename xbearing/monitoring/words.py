"""A trend's finding in words."""

import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xbearing.defects import defects_of

_PARTS = {"outer": "outer race", "inner": "inner race", "ball": "rolling element", "cage": "cage"}


def finding(found: xr.Dataset) -> str:
    """Say what a trend holds of one bearing."""
    condition, since = found["condition"].item(), when(found["since"].values)
    states = found["diagnosed"].values.tolist()
    if condition == "faulty":
        parts = " and ".join(_PARTS[name] for name in defects_of(found["label"].item()))
        text = f"{parts} fault since {since}.\n    {_growth(found)}"
    elif condition == "sensor":
        return f"unknown. Its sensor has given no usable signal since {since}."
    elif condition == "stopped":
        return "unknown. The machine never ran."
    elif condition == "changed":
        text = f"unlike its healthy self since {since}, with no fault named."
    else:
        last = next(state for state in reversed(states) if state not in ("stopped", "sensor"))
        text = "no lasting fault."
        if last != "normal":
            text += f" The latest snapshot reads {last!r}: measure again."
    if states[-1] == "sensor":
        text += " Its sensor gave no usable signal in the last snapshot."
    note = found["note"].item() if "note" in found else ""
    return f"{text.strip()} Note: {note}." if isinstance(note, str) and note else text.strip()


def when(value: Any) -> str:
    """Return a date to the minute, or a number."""
    value = np.asarray(value)[()]
    if pd.isna(value):
        return "never"
    if value.dtype.kind == "M":
        stamp = pd.Timestamp(value)
        hour = "" if stamp == stamp.normalize() else f", {stamp:%H:%M}"
        return f"{stamp.day} {stamp:%B %Y}{hour}"
    return str(pd.Timedelta(value)) if value.dtype.kind == "m" else f"{value:g}"


def _growth(found: xr.Dataset) -> str:
    rate, low, high = (found[name].item() for name in ("growth", "growth_low", "growth_high"))
    unit = found["growth"].attrs["units"].removeprefix("1/")
    unit = "days" if unit == "day" else unit.replace("unit of", "units of")
    if math.isnan(rate):
        return ""
    if low > 0:
        usual, soonest, last = (_figure(math.log(2) / value) for value in (rate, high, low))
        return f"Its amplitude doubles every {usual} {unit} (95%: {soonest} to {last})."
    if high < 0:
        return "Its amplitude is falling, which does not mean that it heals."
    soonest = _figure(math.log(2) / max(high, 1e-9))
    return f"No clear growth: a doubling takes at least {soonest} {unit}."


def _figure(value: float) -> str:
    return np.format_float_positional(value, 2, fractional=False, trim="-")
