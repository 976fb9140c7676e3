"""Find the windows that would make a training set's labels untrue."""

from collections.abc import Iterator, Sequence

import numpy as np
import xarray as xr

from xbearing import kernels
from xbearing.analysis.bands import MIN_REVOLUTIONS, USABLE_BAND
from xbearing.bridge import metadata
from xbearing.bridge.apply import Job, Output, Problem, apply
from xbearing.defects import DEFECTS
from xbearing.kernels.batch import Batch

_RACES = ("outer", "inner")
_HARMONICS = 4
# Noise gives such a power over its floor about once in 20,000 times.
_PLAIN = 10.0


def too_few_revolutions(windows: Batch) -> Problem:
    needed = MIN_REVOLUTIONS * windows.fs / windows.fr
    return (
        windows.size < needed,
        lambda row: (
            f"covers {windows.revolutions[row]:.3g} revolutions: too little for a fault to show. "
            f"Use windows of at least {needed[row]:.0f} samples, better five times that"
        ),
    )


def unlabelled_faults(windows: Batch, defects: Sequence[str]) -> Iterator[Problem]:
    for name, rows in _plain_faults(windows, defects).items():
        message = (
            f"plainly shows the lines of an {name}-race fault, so that signals made from it would "
            "have wrong labels. Select healthy recordings (or, if the machine is known to be "
            "healthy, say so with .assign_coords(fault='normal'))"
        )
        yield rows, message.format


def plain_faults(windows: xr.DataArray) -> dict[str, np.ndarray]:
    """Return, for each race, the windows that plainly show its fault."""

    def fill(batch: Batch, out: dict[str, np.ndarray]) -> None:
        for name, rows in _plain_faults(batch, _RACES).items():
            out[name][:] = rows

    job = Job(fill, dict.fromkeys(_RACES, Output(bool)), needs=["fr", "bpfo", "bpfi"])
    return {name: rows.values for name, rows in apply(job, metadata.read(windows), "raise").items()}


def _plain_faults(windows: Batch, defects: Sequence[str]) -> dict[str, np.ndarray]:
    """Find the windows in which all of a race's first harmonics stand far over the floor."""
    orders = {d: DEFECTS[d].order(windows.values) for d in defects if d in _RACES}
    if not orders:
        return {}
    top = (_HARMONICS + 0.5) * np.max(list(orders.values()), axis=0)
    # The other checks refuse the rest.
    usable = (windows.std > 0) & (windows.revolutions >= MIN_REVOLUTIONS) & (top > 1)
    usable &= top * windows.fr < USABLE_BAND * windows.fs
    if not usable.any():
        return dict.fromkeys(orders, usable)
    part, plain = windows.take(usable), np.zeros((len(orders), len(windows)), bool)
    band = (USABLE_BAND * windows.fs / 8, USABLE_BAND * windows.fs * 7 / 8)
    for rows, _, bins in kernels.spectrum.envelope_spectra(
        part.spectrum, band, part.fr, part.speed, top[usable], oversampling=(1, 1)
    ):
        places, turns = np.flatnonzero(usable)[rows], part.revolutions[rows]
        spectra = kernels.lines.Lines.of(bins, turns, top[places])
        for number, order in enumerate(orders.values()):
            family = spectra.family(order[places], _HARMONICS, tolerance=0.02)
            lines = family.heights[..., 0]
            # At a whole order, they could as well be impacts in step with the shaft.
            off_shaft = np.abs(family.order - np.rint(family.order)) * turns > 0.5
            plain[number, places] = off_shaft & ((lines > _PLAIN).sum(axis=1) >= _HARMONICS)
    return dict(zip(orders, plain, strict=True))
