"""Frequency bands, and the limits that every envelope analysis shares."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from xbearing.bridge.apply import Problem
from xbearing.bridge.metadata import Signal
from xbearing.errors import InputError, check_range
from xbearing.kernels.bands import Bank
from xbearing.kernels.batch import Batch

DEFAULT_BAND = (500.0, 4000.0)
# The share of the sampling rate below which a recorder's anti-alias filter leaves a signal alone.
USABLE_BAND = 0.4
MIN_REVOLUTIONS = 2
MIN_BAND_BINS = 8


def check_band(
    band: Any, fs: float | None = None, usage: str = "band={}", *, adapt: bool = False
) -> tuple[float, float]:
    """Return a band in Hz that lies above zero and, if ``fs`` is known, below Nyquist.

    ``usage`` shows how the caller passes another. With ``adapt``, the default band is lowered
    where it would pass Nyquist.
    """
    low, high = check_range("band, in Hz,", band)
    if not 0 < low < high:
        raise InputError(f"band must be (low, high) with 0 < low < high, in Hz; not {band!r}.")
    if fs is not None and high >= fs / 2:
        if adapt and band is DEFAULT_BAND:
            return min(low, fs / 10), fs * USABLE_BAND
        lower = f"({min(low, fs / 10):g}, {fs * USABLE_BAND:g})"
        raise InputError(
            f"The band of {low:g} to {high:g} Hz passes Nyquist, {fs / 2:g} Hz at fs={fs:g}. "
            f"Choose a lower one, such as {usage.format(lower)}."
        )
    return low, high


@lru_cache(maxsize=64)
def bank(fs: float, narrowest: float = 375.0, each: int = 3) -> Bank:
    """Return the usable band, and bands that halve in width down to about ``narrowest`` Hz.

    Of each width there are at most ``each``, overlapping by half, from low frequencies up: a fault
    may ring anywhere, but a low resonance is a narrow one. Those are whitened, which shows faint
    impacts. Three wide bands keep their colour, in which a fault's own resonance stands out.
    """
    levels = int(np.clip(np.log2(USABLE_BAND * fs / narrowest), 3, 7))
    shares = [(1 / 32, 1.0)]
    for parts in (2**level for level in range(1, levels + 1)):
        # Half of the lowest band of a width is mostly the shaft's own tones.
        first = int(2 * parts - 1 > each)
        starts = (k / 2 for k in range(first, min(first + each, 2 * parts - 1)))
        shares += [(start / parts, (start + 1) / parts) for start in starts]
    coloured = [(1 / 4, 1.0), (1 / 12, 1 / 2), (1 / 36, 1 / 6)]
    low, high = (USABLE_BAND * fs * np.array(shares + coloured)).T.tolist()
    return Bank(tuple(low), tuple(high), len(shares))


def check_resolvable(signal: Signal, width: float) -> None:
    """Refuse windows too short to filter to a band ``width`` Hz wide."""
    needed = int(MIN_BAND_BINS * signal.fs / width) + 1
    if signal.size < needed:
        raise InputError(
            f"{signal.name} has {signal.size} samples in a window, too short for a band "
            f"{width:g} Hz wide. Use windows of at least {needed} samples, or a wider band."
        )


def narrow_band(band: tuple[float, float], rate: np.ndarray, remedy: str) -> Problem:
    """Find the rows whose impacts, at ``rate`` Hz, come too fast for a band's envelope to beat."""
    width = band[1] - band[0]
    return (
        rate >= width,
        lambda row: (
            f"has a fault rate of {rate[row]:.0f} Hz, which a band {width:g} Hz wide cannot "
            f"show. {remedy}"
        ),
    )


def order_problems(batch: Batch, max_order: Any, remedy: str) -> Iterator[Problem]:
    """Find the rows that turn too little to resolve orders, or too fast to hold ``max_order``."""
    yield (
        batch.revolutions < MIN_REVOLUTIONS,
        lambda row: (
            f"covers {batch.revolutions[row]:.3g} revolutions at fr={batch.fr[row]:g} Hz, too "
            "short to resolve a fault. Use windows of at least "
            f"{MIN_REVOLUTIONS * batch.fs / batch.fr[row]:.0f} samples, better five times that"
        ),
    )
    yield (
        max_order * batch.fr > batch.fs / 2,
        lambda row: (
            f"has fr={batch.fr[row]:g} Hz, so that orders above "
            f"{batch.fs / 2 / batch.fr[row]:.3g} pass Nyquist. Check that fr is not in rpm, "
            f"or {remedy}"
        ),
    )
