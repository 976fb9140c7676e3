"""Clocks: their times in seconds, and the sampling rate behind rounded ones."""

import math
from typing import Any

import numpy as np
import xarray as xr

from xbearing.errors import MetadataError
from xbearing.internals import in_memory

SECONDS_PER_UNIT = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "\N{MICRO SIGN}s", "microsecond", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanosecond", "nanoseconds"), 1e-9),
}


def seconds(times: Any, since: Any = None, unit: float = 1.0) -> np.ndarray:
    """Return the seconds from ``since``, or from the first, to each of an array or index of times.

    Numbers count in ``unit`` seconds; time types know their own.
    """
    since = times[0] if since is None else since
    if times.dtype.kind in "mM":
        return np.asarray((times - since) / np.timedelta64(1, "s"))
    return np.asarray((np.asarray(times, float) - float(since)) * unit)


def unit_of(time: xr.Variable, fs: float | None = None) -> float | None:
    """Return the ``unit`` of a coordinate, or None if it is unknown.

    That of sample numbers is known if ``fs`` is.
    """
    if time.dtype.kind in "mM":
        return 1.0
    if time.dtype.kind not in "iuf":
        return None
    if fs is not None and counts_samples(time):
        return 1 / fs
    return SECONDS_PER_UNIT.get(str(time.attrs.get("units")).strip())


def counts_samples(time: xr.Variable) -> bool:
    """Tell whether a coordinate merely numbers the samples."""
    if time.dtype.kind not in "iuf" or "units" in time.attrs:
        return False
    first, last = ends(time).tolist()
    return bool(last - first == time.size - 1)


def ends(time: xr.Variable) -> Any:
    """Return the first and the last time, and compute no other."""
    if time.dtype.kind in "mM":
        return time[[0, -1]].to_index()
    return time.values[[0, -1]] if in_memory(time) else time[[0, -1]].values


def fit_rate(times: Any, subject: str, remedy: str) -> tuple[float, float]:
    """Return the samples in one unit of evenly spaced times, and the relative doubt in that.

    Time types count in seconds. An error calls the times ``subject``, and ends with the
    ``remedy`` that ignores them.
    """
    times = seconds(times) if times.dtype.kind in "mM" else np.asarray(times)
    if not (np.isfinite(times).all() and times[-1] > times[0]):
        raise MetadataError(
            f"{subject} do not rise, or some are missing. To ignore them, {remedy}."
        )
    size = len(times)
    residual = (times - times[0]).astype(float, copy=False)
    index = np.arange(size) - (size - 1) / 2
    step = float(np.einsum("i,i", index, residual)) / (size * (size**2 - 1) / 12)
    if not step > 0:
        raise _uneven(times, subject, remedy)
    index *= step
    residual -= index
    spread = float(np.ptp(residual))
    ticks = size
    if spread > step / 4:
        tick = _resolution(times)
        ticks = min(size, math.ceil(size * step / tick))
        # Where a tick is one step, the times need no rounding and a skipped tick is a lost sample.
        rounding = 0 if abs(step / tick - 1) < 0.02 else tick * (1 + 3 / ticks)
        if spread > step / 4 + rounding or ticks < 10:
            raise _uneven(times, subject, remedy)
    return 1 / step, max(1e-10, spread / (size * step) * min(1, 4 / math.sqrt(ticks)))


def roundest(rate: float, doubt: float) -> float:
    """Return the number with the fewest digits within a relative ``doubt`` of ``rate``."""
    candidates = (float(f"{rate:.{digits}e}") for digits in range(16))
    return next((value for value in candidates if abs(value - rate) <= doubt * rate), rate)


def _resolution(times: np.ndarray) -> float:
    """Return the coarsest step to which the times were rounded, by decimals or by their type."""
    largest = np.abs(times).max()
    floor = float(np.spacing(largest))
    # Under a fixed count of significant digits, the top decade is the coarsest.
    decade = math.floor(math.log10(largest))
    top = np.unique(times[np.abs(times) >= 10.0**decade]).astype(float)
    if len(top) < 8:
        top = np.unique(times[np.abs(times) >= 10.0 ** (decade - 1)]).astype(float)
    for exponent in range(decade, math.ceil(math.log10(8 * floor)) - 1, -1):
        tick = 10.0**exponent
        if np.abs(top - np.rint(top / tick) * tick).max() <= max(2 * floor, 1e-6 * tick):
            return tick + floor
    return floor


def _uneven(times: np.ndarray, subject: str, remedy: str) -> MetadataError:
    steps = np.diff(times.astype(float))
    steps /= steps.mean()
    worst = int(np.abs(steps - 1).argmax())
    return MetadataError(
        f"{subject} have a gap or are not evenly spaced: after sample {worst} comes a step of "
        f"{steps[worst]:.3g} times the mean. Split the recording at its gaps; or, if the samples "
        f"are even and only the times are poor, {remedy}."
    )
