"""The shaft rate along time, from a tachometer."""

from collections.abc import Hashable, Iterator
from functools import partial

import numpy as np
import numpy.typing as npt
import xarray as xr

from xbearing import kernels
from xbearing.analysis.speed import Measurement, label_rate
from xbearing.bridge import metadata
from xbearing.bridge.apply import Invalid, Job, Output, Problem, apply
from xbearing.bridge.metadata import Signal
from xbearing.bridge.results import chunked_like, provenance
from xbearing.errors import InputError, check_count
from xbearing.kernels.batch import Batch


def tacho_speed(
    data: xr.DataArray | xr.Dataset,
    pulses_per_rev: int = 1,
    *,
    pulse_times: npt.ArrayLike | None = None,
    revolutions: int = 2,
    invalid: Invalid = "raise",
    variable: Hashable | None = None,
    dim: Hashable = "time",
) -> xr.DataArray:
    """Measure the shaft rate at each sample, from a pulse channel or from pulse times.

    Extra pulses are dropped, and up to three missed in a row are bridged. Where pulses stop for
    longer, or the rate changes by about a tenth from one to the next, the rate is NaN.

    Parameters
    ----------
    pulses_per_rev
        The pulses in one revolution of the shaft.
    pulse_times
        When the pulses came, on the signal's own clock: seconds, or its type of time stamp.
        The signal then lends only its times. None reads the signal as the pulse channel.
    revolutions
        Each rate is a mean over this many, or over 512 samples if that is longer.
    invalid
        ``"mask"`` gives NaN and a false ``valid`` for a channel with no regular pulses.
    variable, dim
        The variable of a Dataset, and the dimension of the samples.

    Returns
    -------
    xarray.DataArray
        ``fr`` in Hz along ``time``, ready for ``.bearing.assign(fr=...)``.

    Examples
    --------
    >>> pulses = xr.DataArray(1.0 * (np.arange(12_000) % 400 < 20), dims="time")
    >>> round(pulses.bearing.assign(fs=12_000).bearing.tacho_speed().mean().item(), 2)
    30.0
    """
    signal = metadata.read(data, variable, dim)
    per_rev = check_count("pulses_per_rev", pulses_per_rev)
    revolutions = check_count("revolutions", revolutions)
    if pulse_times is None:
        rates = Measurement(partial(_from_channel, per_rev, revolutions))
        outputs = {"fr": Output(np.float32, {dim: signal.size})}
        results = apply(Job(rates, outputs, check=partial(_problems, rates)), signal, invalid)
    else:
        results = {"fr": _from_times(signal, pulse_times, per_rev, revolutions)}
    history = provenance(signal, "tacho_speed", pulses_per_rev=per_rev, revolutions=revolutions)
    return label_rate(signal, results, history)


def _from_channel(per_rev: int, revolutions: int, batch: Batch) -> np.ndarray:
    rates = np.empty(batch.samples.shape, np.float32)
    for samples, out in zip(batch.samples, rates, strict=True):
        edges = kernels.tacho.rising_edges(samples)
        kernels.tacho.fill_rates(edges, per_rev, revolutions, batch.fs, out)
    return rates


def _problems(rates: Measurement, batch: Batch) -> Iterator[Problem]:
    yield (
        np.array([np.isnan(row[len(row) // 2]) and np.isnan(row).all() for row in rates.of(batch)]),
        lambda _: (
            f"has no run of {kernels.tacho.LEAST_PULSES} regular pulses between two clear levels, "
            f"over {kernels.tacho.LEAST_PERIOD} samples apart. Check that it is the tachometer's "
            "channel and long enough; clip an AC-coupled one with .clip(min=0)"
        ),
    )


def _from_times(
    signal: Signal, pulse_times: npt.ArrayLike, per_rev: int, revolutions: int
) -> xr.Variable:
    if "window" in signal.source.dims:
        raise InputError(
            f"{signal.name} is cut into windows, each with its own clock. "
            "Take the rate from pulse_times, and assign it, before .bearing.windows()."
        )
    positions = _seconds_in(signal, np.asarray(pulse_times)) * signal.fs
    if not (np.isfinite(positions).all() and (np.diff(positions) >= 0).all()):
        raise InputError("pulse_times must be finite and in rising order. Sort and clean them.")
    rates = np.empty(signal.size, np.float32)
    kernels.tacho.fill_rates(np.unique(positions), per_rev, revolutions, signal.fs, rates)
    if np.isnan(rates).all():
        raise InputError(
            f"pulse_times has no run of {kernels.tacho.LEAST_PULSES} regular pulses within the "
            f"{signal.size / signal.fs:g} s of {signal.name}. Give them on its clock, in seconds."
        )
    rate, source = xr.Variable((signal.dim,), rates), signal.source.variable
    return rate if source.chunks is None else chunked_like(rate, source.chunksizes)


def _seconds_in(signal: Signal, times: np.ndarray) -> np.ndarray:
    """Return the seconds from the signal's first sample to each of ``times``."""
    clock = signal.coords.get(signal.dim, xr.Variable((signal.dim,), [0]))
    first = clock[0].values
    if times.ndim == 1 and times.dtype.kind == first.dtype.kind and first.dtype.kind in "mM":
        return np.asarray((times - first) / np.timedelta64(1, "s"))
    if times.ndim != 1 or times.dtype.kind not in "iuf" or first.dtype.kind not in "iuf":
        raise InputError(
            f"pulse_times must be one list of times like those of {signal.name}, which are "
            f"{first.dtype}; not {times.dtype} of shape {times.shape}."
        )
    unit = metadata.SECONDS_PER_UNIT.get(str(clock.attrs.get("units")).strip(), 1.0)
    unit = 1 / signal.fs if metadata.counts_samples(clock) else unit
    return np.asarray(times - float(first) * unit, float)
