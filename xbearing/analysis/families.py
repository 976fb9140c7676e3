"""What repeats in a signal's envelope, when its bearings are unknown."""

from collections.abc import Hashable
from functools import partial

import numpy as np
import xarray as xr

from xbearing import hints, kernels
from xbearing.analysis.bands import bank, check_resolvable, order_problems
from xbearing.bridge import metadata
from xbearing.bridge.apply import Invalid, Job, Output, apply
from xbearing.bridge.results import labelled_dataset, provenance
from xbearing.errors import check_count, check_positive
from xbearing.kernels.batch import Batch

_DESCRIBED = {
    "order": {"long_name": "order of the first harmonic", "units": "1/rev"},
    "harmonics": {"long_name": "harmonics found"},
    "sideband_spacing": {"long_name": "spacing of the sidebands", "units": "1/rev"},
    "height": {"long_name": "height of the highest harmonic over the noise floor", "units": "dB"},
}


def families(
    data: xr.DataArray | xr.Dataset,
    count: int = 5,
    *,
    max_order: float = 40,
    invalid: Invalid = "raise",
    variable: Hashable | None = None,
    dim: Hashable = "time",
) -> hints.Dataset:
    """List the strongest families of lines in the envelope, in whichever band shows each best.

    Whole orders are the shaft's. Of the others, an outer race has no sidebands, an inner race has
    them one order apart, and a ball about 0.4 apart.

    Parameters
    ----------
    data
        The signal. It needs ``fr``, but no geometry.
    count
        How many families to list.
    max_order
        The highest order at which a line is looked for.
    invalid
        ``"mask"`` gives NaN and a false ``valid`` for a window that cannot be used.
    variable, dim
        The variable of a Dataset, and the dimension of the samples.

    Returns
    -------
    xarray.Dataset
        Along ``family``, the strongest first: ``order``, the number of ``harmonics``,
        ``sideband_spacing`` and ``height``. What is not there is NaN, with no harmonics.

    See Also
    --------
    fault_metrics : The lines of a known bearing.

    Examples
    --------
    >>> import xbearing as xb
    >>> faulty = xb.tutorial.healthy_machine(windows=1).bearing.synthesize("outer", seed=0)
    >>> round(faulty.signal.bearing.families().order.isel(family=0).item(), 1)
    3.6
    """
    signal = metadata.read(data, variable, dim)
    count, max_order = check_count("count", count), check_positive("max_order", max_order)
    check_resolvable(signal, signal.fs / 64)
    outputs = dict.fromkeys(_DESCRIBED, Output(np.float32, {"family": count}))
    outputs["harmonics"] = Output(np.int16, {"family": count})
    check = partial(order_problems, max_order=4, remedy="record at a higher rate")
    job = Job(partial(_fill, max_order), outputs, ["fr"], check)
    attrs = provenance(signal, "families", count=count, max_order=max_order)
    coords = {"family": xr.Variable("family", np.arange(count))}
    return labelled_dataset(signal, apply(job, signal, invalid), _DESCRIBED, attrs, coords)


def _fill(max_order: float, batch: Batch, out: dict[str, np.ndarray]) -> None:
    top = np.minimum(max_order, batch.fs / 4 / batch.fr)
    ratios, steps = kernels.bank.ratios(
        batch.transform(), bank(batch.fs), batch.fr, batch.speed, top
    )
    found = np.empty((*out["order"].shape, 4))
    kernels.families.strongest(ratios.max(axis=1), (top * steps).astype(np.int64), found)
    order, harmonics, spacing, power = np.moveaxis(found, -1, 0)
    out["order"][:], out["sideband_spacing"][:] = np.array([order, spacing]) / steps[:, np.newaxis]
    out["harmonics"][:], out["height"][:] = np.nan_to_num(harmonics), 10 * np.log10(power)
