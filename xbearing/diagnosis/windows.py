"""Windows in memory, and whether each can be diagnosed at all."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
import xarray as xr

from xbearing import kernels
from xbearing.analysis.bands import USABLE_BAND
from xbearing.defects import DEFECTS
from xbearing.diagnosis.measuring import Rows, Spectra, measure
from xbearing.kernels.bands import Bank

# With fewer revolutions in a window, the defects' lines and sidebands run together.
LEAST_REVOLUTIONS = 3.5
_COLOUR_BANDS = 24
PROFILE_SIZE = _COLOUR_BANDS + 1
# Beyond these, clipping makes envelope lines of its own, and a gap passes for impacts.
_MOST_CLIPPED = 0.08
LONGEST_HOLD = 16
# A recorder is coarse where its last bit is this share of the standard deviation.
COARSE = 0.5
# What stands in for orders that are not known.
ANY_ORDERS = (3.5, 5.5, 4.7, 0.4)


class State(IntEnum):
    """Why a window cannot be diagnosed, if so. The first after ``USABLE`` that applies counts."""

    USABLE = 0
    MISSING = 1
    FAST = 2
    STOPPED = 3
    SLOW = 4
    FLAT = 5
    IDLE = 6
    CLIPPED = 7
    DROPOUT = 8
    REPEATED = 9
    QUIET = 10


REASONS = {
    State.USABLE: "",
    State.MISSING: "a sample, the speed or an order is NaN",
    State.FAST: "at this speed the impacts pass Nyquist",
    State.STOPPED: "the shaft is stopped",
    State.SLOW: "the shaft turns too slowly for this window",
    State.FLAT: "the signal is flat",
    State.IDLE: "the signal hardly leaves its recorder's last bit",
    State.CLIPPED: "the signal is clipped",
    State.DROPOUT: "the signal drops out",
    State.REPEATED: "the recorder repeats a buffer",
    State.QUIET: "far quieter than when healthy",
}


@dataclass(frozen=True)
class Windows(Rows):
    """One row for each window and channel.

    Attributes
    ----------
    samples
        ``(rows, size)``, as recorded.
    speed
        ``(rows, 1)`` or ``(rows, size)``: the stated shaft's rate.
    orders
        ``(rows, bearings, defect)``: each defect's impacts in a turn of that shaft.
    channel
        The index of each row's channel.
    """

    samples: np.ndarray
    speed: np.ndarray
    orders: np.ndarray
    channel: np.ndarray

    def labelled(self, fs: float, ratio: float = 1.0, bearing: int = 0) -> xr.DataArray:
        """Return the rows along ``window``, with one bearing's orders and its own shaft's rate."""
        fr = xr.DataArray(self.speed * ratio, dims=("window", "time"))
        orders = {
            defect.order_name: xr.DataArray(column / (ratio * defect.multiple), dims="window")
            for defect, column in zip(DEFECTS.values(), self.orders[:, bearing].T, strict=True)
        }
        signal = xr.DataArray(self.samples, dims=("window", "time"), name="vibration")
        return signal.assign_coords({"fs": fs, "fr": fr if fr.shape[1] > 1 else fr[:, 0], **orders})


@dataclass(frozen=True)
class Inspected(Rows):
    """Windows with unit variance and no glitches. Noise stands in for those that have no signal.

    ``last_bit`` is the least step, ``held`` the longest run of one value, and ``glitches`` the
    number of lone spikes.
    """

    samples: np.ndarray
    mean: np.ndarray
    std: np.ndarray
    speed: np.ndarray
    fr: np.ndarray
    orders: np.ndarray
    state: np.ndarray
    last_bit: np.ndarray
    held: np.ndarray
    glitches: np.ndarray
    kurtosis: np.ndarray

    @classmethod
    def of(cls, windows: Windows, fs: float, longest_hold: float = LONGEST_HOLD) -> Self:
        raw, size = kernels.rows.readable(windows.samples), windows.samples.shape[1]
        mean, std = kernels.rows.moments(raw)
        speed = kernels.rows.readable(windows.speed.astype(float, copy=False))
        fr = kernels.rows.mean_rate(speed)
        unknown = ~np.isfinite(std) | ~(windows.orders > 0).all(axis=(1, 2))
        if np.isnan(fr).any():
            unknown |= ~np.isfinite(speed).all(axis=1)
        slow = fr * size < LEAST_REVOLUTIONS * fs
        fast = fr * windows.orders.max(axis=(1, 2)) > USABLE_BAND * fs
        state = np.select([unknown, fast, np.isnan(fr), slow, std == 0], range(1, State.IDLE))

        samples, orders = np.empty(raw.shape, np.float32), windows.orders
        kernels.rows.detrend(raw, mean, np.zeros(len(raw)), std, samples)
        if (blank := state != State.USABLE).any():
            samples[blank] = np.random.default_rng(0).standard_normal(size)
            mean, std, fr = (
                np.where(blank, *pair) for pair in ((0, mean), (1, std), (10 * fs / size, fr))
            )
            speed = np.where(blank[:, np.newaxis], fr[:, np.newaxis], speed)
            orders = np.where(blank[:, np.newaxis, np.newaxis], ANY_ORDERS, orders)
        signs = kernels.trouble.inspect(samples, (fr * size / fs).astype(np.int64))
        clipped, held, repeats, last_bit, glitches, kurtosis = signs.T
        troubles = [
            blank,
            last_bit > 2,
            clipped > _MOST_CLIPPED,
            held >= longest_hold,
            repeats >= 0.5,
        ]
        # A coarse recorder rests at its extremes, or on any value, by chance.
        troubles[2] &= last_bit < COARSE
        troubles[3] &= (last_bit < COARSE / 5) | (held >= 4 * longest_hold)
        state = np.select(troubles, [state, *range(State.IDLE, State.QUIET)], State.USABLE)
        return cls(samples, mean, std, speed, fr, orders, state, last_bit, held, glitches, kurtosis)

    def transform(self, fs: float) -> "kernels.analytic.Transform":
        samples = kernels.rows.readable(self.samples)
        return kernels.analytic.transform(samples, np.ones(len(samples)), fs, samples.dtype)

    def measure(self, spectrum: "kernels.analytic.Transform", bands: Bank) -> Spectra:
        varying = self.speed if self.speed.shape[1] > 1 else None
        return measure(spectrum, self.std, self.fr, varying, self.orders.max(axis=(1, 2)), bands)

    def profile(self, spectrum: "kernels.analytic.Transform") -> np.ndarray:
        """Return, in dB, each row's spectrum against its own median, and then its kurtosis."""
        # The lowest tenth of the first band holds drift, and the step between the window's ends.
        shares = kernels.analytic.cumulative_power(spectrum, round(5 * _COLOUR_BANDS / USABLE_BAND))
        edges = np.maximum(10 * np.arange(_COLOUR_BANDS + 1), 1)
        levels = 10 * np.log10(np.diff(shares[:, edges]) + 1e-12)
        levels -= np.median(levels, axis=1, keepdims=True)
        return np.column_stack([levels, 20 * np.log10(self.kurtosis)]).astype(np.float32)
