"""The ``.bearing`` accessor, which forwards to functions and holds nothing else."""

import xarray as xr

from xbearing.analysis.assign import assign
from xbearing.analysis.band_spectra import band_spectra
from xbearing.analysis.families import families
from xbearing.analysis.indicators import indicators
from xbearing.analysis.kurtogram import kurtogram
from xbearing.analysis.metrics import fault_metrics
from xbearing.analysis.order_map import order_map
from xbearing.analysis.resample import resample
from xbearing.analysis.spectra import envelope, order_spectrum
from xbearing.analysis.spectrum import spectrum
from xbearing.analysis.speed import estimate_speed
from xbearing.analysis.tacho import tacho_speed
from xbearing.analysis.windows import windows
from xbearing.bridge.forwarding import Accessor, Held, forward
from xbearing.plot import PlotAccessor
from xbearing.store import to_zarr
from xbearing.synthesis.augment import augment
from xbearing.synthesis.synthesize import synthesize
from xbearing.synthesis.training_set import training_set


@xr.register_dataarray_accessor("bearing")
@xr.register_dataset_accessor("bearing")
class BearingAccessor(Accessor[Held]):
    """Bearing analysis of a DataArray, or of a Dataset's one variable along time.

    This is ``data.bearing``. Each method calls the function of its name with ``data`` first.
    Editors and type checkers see it on what xbearing returns. On other data, they see the same
    methods after ``BearingAccessor(data)``.

    Parameters
    ----------
    data
        The signals, or a result that was made from them.

    See Also
    --------
    assign : Attaches the rates and the bearing that most methods need.

    Examples
    --------
    >>> import xbearing as xb
    >>> healthy = xb.tutorial.healthy_machine(windows=2)
    >>> healthy.bearing.envelope().identical(xb.envelope(healthy))
    True
    >>> xb.BearingAccessor(healthy).envelope().dims
    ('window', 'time')
    """

    assign = forward(assign)
    windows = forward(windows)
    resample = forward(resample)
    training_set = forward(training_set)
    synthesize = forward(synthesize)
    augment = forward(augment)
    to_zarr = forward(to_zarr)
    order_spectrum = forward(order_spectrum)
    band_spectra = forward(band_spectra)
    fault_metrics = forward(fault_metrics)
    spectrum = forward(spectrum)
    indicators = forward(indicators)
    families = forward(families)
    envelope = forward(envelope)
    order_map = forward(order_map)
    kurtogram = forward(kurtogram)
    estimate_speed = forward(estimate_speed)
    tacho_speed = forward(tacho_speed)

    @property
    def plot(self) -> PlotAccessor:
        """Pictures: call it for the one that suits the data, or name a kind."""
        return PlotAccessor(self._data)
