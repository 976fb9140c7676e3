"""Overall levels, in physical units."""

from collections.abc import Hashable
from functools import partial

import numpy as np
import xarray as xr

from xbearing import hints, kernels
from xbearing.analysis.bands import check_band
from xbearing.analysis.units import require_motion
from xbearing.bridge import metadata
from xbearing.bridge.apply import Invalid, Job, Output, apply
from xbearing.bridge.results import labelled_dataset, provenance
from xbearing.errors import InputError
from xbearing.kernels.batch import Batch
from xbearing.kernels.motion import Motion

VELOCITY_ATTRS = {"long_name": "RMS velocity", "units": "mm/s"}


def indicators(
    data: xr.DataArray | xr.Dataset,
    velocity_band: tuple[float, float] | None = (10.0, 1000.0),
    *,
    invalid: Invalid = "raise",
    variable: Hashable | None = None,
    dim: Hashable = "time",
) -> hints.Dataset:
    """Measure each window's overall level and shape, about its mean.

    Parameters
    ----------
    data
        The signal. Its velocity needs ``units`` of acceleration, velocity or displacement.
    velocity_band
        In Hz; by default that of ISO 20816. None leaves ``velocity_rms`` out.
    invalid
        ``"mask"`` gives NaN and a false ``valid`` for a window that cannot be used.
    variable, dim
        The variable of a Dataset, and the dimension of the samples.

    Returns
    -------
    xarray.Dataset
        ``rms`` and ``peak`` in the signal's units, their ratio ``crest``, ``kurtosis`` (3 for
        Gaussian noise), and ``velocity_rms`` in mm/s.

    See Also
    --------
    spectrum : Where in frequency the level lies.

    Examples
    --------
    >>> tone = xr.DataArray(np.sin(2 * np.pi * 50 * np.arange(12_000) / 12_000), dims="time")
    >>> levels = tone.bearing.assign(fs=12_000, units="g").bearing.indicators()
    >>> round(levels.velocity_rms.item(), 1), round(levels.kurtosis.item(), 1)
    (22.1, 1.5)
    """
    signal = metadata.read(data, variable, dim)
    units = {"units": signal.attrs["units"]} if "units" in signal.attrs else {}
    described = {
        "rms": {"long_name": "RMS", **units},
        "peak": {"long_name": "peak", **units},
        "crest": {"long_name": "crest factor", "units": "1"},
        "kurtosis": {"long_name": "kurtosis", "units": "1"},
    }
    motion = None
    if velocity_band is not None:
        motion = require_motion(signal, "leave the velocity out with velocity_band=None")
        velocity_band = check_band(velocity_band, signal.fs, "velocity_band={}")
        if signal.size < (needed := round(signal.fs / velocity_band[0])):
            raise InputError(
                f"{signal.name} has {signal.size} samples in a window, too few to show "
                f"{velocity_band[0]:g} Hz. Use at least {needed}, or a higher velocity_band."
            )
        described["velocity_rms"] = VELOCITY_ATTRS
    job = Job(partial(_fill, motion, velocity_band), dict.fromkeys(described, Output(np.float32)))
    attrs = provenance(signal, "indicators", velocity_band=velocity_band)
    return labelled_dataset(signal, apply(job, signal, invalid), described, attrs, {})


def _fill(
    motion: Motion | None,
    band: tuple[float, float] | None,
    batch: Batch,
    out: dict[str, np.ndarray],
) -> None:
    peak, out["kurtosis"][:] = kernels.indicators.peak_and_kurtosis(
        batch.raw, batch.mean, batch.std
    )
    out["rms"][:], out["peak"][:], out["crest"][:] = batch.std, peak, peak / batch.std
    if motion is not None and band is not None:
        out["velocity_rms"][:] = kernels.indicators.velocity_rms(batch, motion, band)
