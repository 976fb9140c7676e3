"""The plain spectrum, of the signal and not of its envelope."""

from collections.abc import Hashable
from functools import partial
from typing import Literal

import numpy as np
import xarray as xr

from xbearing import kernels
from xbearing.analysis.bands import order_problems
from xbearing.analysis.spectra import ORDER_ATTRS
from xbearing.analysis.units import require_motion
from xbearing.bridge import metadata
from xbearing.bridge.apply import Invalid, Job, Output, apply
from xbearing.bridge.metadata import Data
from xbearing.bridge.results import in_callers_type, labelled_array, provenance
from xbearing.errors import check_choice, check_count, check_positive
from xbearing.kernels.batch import Batch
from xbearing.kernels.motion import Motion

# Each quantity's derivative of displacement, its unit, and the millimetres in that.
_QUANTITIES = {"velocity": (1, "mm/s", 1.0), "acceleration": (2, "m/s^2", 1e3)}


def spectrum(
    data: Data,
    quantity: Literal["acceleration", "velocity"] | None = None,
    along: Literal["frequency", "order"] = "frequency",
    *,
    max_order: float = 30,
    bins: int = 1000,
    invalid: Invalid = "raise",
    variable: Hashable | None = None,
    dim: Hashable = "time",
) -> Data:
    """Turn ``time`` into ``frequency`` or ``order``: the peak amplitude of each tone.

    The window is Hann's, so a tone that falls between two bins reads up to 15% low.

    Parameters
    ----------
    data
        The signal.
    quantity
        ``"acceleration"`` in m/s² or ``"velocity"`` in mm/s, for which the signal needs
        ``units``. None keeps what was recorded.
    along
        ``"frequency"`` gives each bin up to Nyquist, in Hz. ``"order"`` follows the shaft, also
        where ``fr`` varies along time.
    max_order, bins
        The orders are ``linspace(0, max_order, bins)``. Each keeps the largest value in its cell.
    invalid
        ``"mask"`` gives NaN and a false ``valid`` for a window that cannot be used.
    variable, dim
        The variable of a Dataset, and the dimension of the samples.

    Returns
    -------
    xarray.DataArray or xarray.Dataset
        The amplitudes, in the type of ``data``.

    See Also
    --------
    order_spectrum : The envelope's spectrum, which shows a bearing's faults much sooner.
    indicators : Overall levels.

    Examples
    --------
    >>> tone = xr.DataArray(np.sin(2 * np.pi * 50 * np.arange(12_000) / 12_000), dims="time")
    >>> velocity = tone.bearing.assign(fs=12_000, units="g").bearing.spectrum("velocity")
    >>> velocity.idxmax().item(), round(velocity.max().item(), 1)
    (50.0, 31.2)
    """
    signal = metadata.read(data, variable, dim)
    check_choice("along", along, ("frequency", "order"))
    max_order, bins = check_positive("max_order", max_order), check_count("bins", bins, 2)
    grid = {"max_order": max_order, "bins": bins} if along == "order" else {}
    attrs = provenance(signal, "spectrum", quantity=quantity, along=along, **grid)
    attrs["long_name"] = quantity or "amplitude"
    motion, derivative = None, 0
    if quantity is not None:
        check_choice("quantity", quantity, _QUANTITIES)
        derivative, attrs["units"], millimetres = _QUANTITIES[quantity]
        given = require_motion(signal, "leave quantity out")
        motion = Motion(tuple(each / millimetres for each in given.millimetres), given.derivatives)
    if along == "order":
        axis = xr.Variable(along, np.linspace(0, max_order, bins), ORDER_ATTRS)
        check = partial(order_problems, max_order=max_order, remedy="lower max_order")
        fill, needs = partial(_fill, motion, derivative, max_order), ["fr"]
    else:
        hertz = np.arange(signal.size // 2 + 1) * signal.fs / signal.size
        axis = xr.Variable(along, hertz, {"long_name": "frequency", "units": "Hz"})
        check, fill, needs = None, partial(_fill, motion, derivative, None), []
    job = Job(fill, {"spectrum": Output(np.float32, {along: axis.size})}, needs, check)
    coords = apply(job, signal, invalid) | {along: axis}
    dims = [along if name == dim else name for name in signal.source.dims]
    result = labelled_array(signal, coords.pop("spectrum").transpose(*dims), attrs, coords)
    converted = in_callers_type(data, signal, result)
    return converted if quantity is None else converted.drop_vars("units", errors="ignore")


def _fill(
    motion: Motion | None,
    derivative: int,
    max_order: float | None,
    batch: Batch,
    out: dict[str, np.ndarray],
) -> None:
    grid = out["spectrum"]
    amplitudes = kernels.indicators.amplitudes(batch, motion, derivative, max_order)
    if max_order is None:
        grid[:] = amplitudes
        return
    stride = batch.revolutions * (max_order / (grid.shape[1] - 1))
    kernels.spectrum.regrid(
        amplitudes, np.arange(len(batch)), stride, np.ones(len(batch), bool), grid
    )
