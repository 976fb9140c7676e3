"""The sampling rate behind rounded times."""

import math

import numpy as np

from xbearing.errors import InputError


def rises(values: np.ndarray) -> bool:
    """Tell whether a column starts like a clock or a counter, as no vibration does."""
    head = values[:1024]
    if not (head[1:] >= head[:-1]).all():
        return False
    return bool(np.count_nonzero(head[1:] > head[:-1]) >= min(8, max(3, len(head) - 1)))


def fit_rate(times: np.ndarray, name: str) -> tuple[float, float]:
    """Return the samples in one unit of evenly spaced times, and the relative doubt in that.

    Time types count in seconds.
    """
    if times.dtype.kind in "mM":
        times = (times - times[0]) / np.timedelta64(1, "s")
    if not (np.isfinite(times).all() and times[-1] > times[0]):
        raise InputError(
            f"Its times, {name!r}, do not rise, or some are missing. "
            "To ignore them, pass time=False and fs=."
        )
    size = len(times)
    residual = (times - times[0]).astype(float, copy=False)
    index = np.arange(size) - (size - 1) / 2
    step = float(np.einsum("i,i", index, residual)) / (size * (size**2 - 1) / 12)
    if not step > 0:
        raise _uneven(times, name)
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
            raise _uneven(times, name)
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


def _uneven(times: np.ndarray, name: str) -> InputError:
    steps = np.diff(times.astype(float))
    steps /= steps.mean()
    worst = int(np.abs(steps - 1).argmax())
    return InputError(
        f"Its times, {name!r}, have a gap or are uneven: after sample {worst} comes a step of "
        f"{steps[worst]:.3g} times the mean. Split the file at its gaps; or, if the samples are "
        "even and only the times are poor, pass time=False and fs=."
    )
