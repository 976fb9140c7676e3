"""``.bearing.plot``, which forwards to a function for each kind of picture."""

from typing import TYPE_CHECKING, Any

import xarray as xr

from xbearing.bridge.forwarding import Accessor, forward
from xbearing.plot import lines, maps, page, reports

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class PlotAccessor(Accessor[Any]):
    """Pictures of a DataArray or a Dataset. Each kind returns its matplotlib figure.

    Parameters
    ----------
    data
        A signal, or a result that was made from one.

    See Also
    --------
    xbearing.BearingAccessor : Has this as ``plot``.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> import xbearing as xb
    >>> figure = xb.tutorial.healthy_machine(windows=2).bearing.plot.waveform()
    >>> len(figure.axes)
    1
    >>> plt.close(figure)
    """

    def __call__(self, **options: Any) -> "Figure":
        """Draw the kind of picture that suits the data's dimensions.

        Parameters
        ----------
        **options
            For that kind.

        Returns
        -------
        matplotlib.figure.Figure
            The figure of ``ax``, or else a new one.

        See Also
        --------
        waveform : The kind for a signal.
        spectrum : The kind for a spectrum.
        """
        dims = set(self._data.dims)
        is_report = isinstance(self._data, xr.Dataset) and "label" in self._data
        if isinstance(self._data, xr.Dataset) and "since" in self._data:
            kind = self.trend
        elif "candidate" in dims:
            kind = self.confusion if "fault" in dims and not is_report else self.diagnosis
        elif {"level", "frequency"} <= dims:
            kind = self.kurtogram
        elif "order" in dims:
            kind = self.order_map if "time" in dims else self.spectrum
        elif "frequency" in dims:
            kind = self.spectrum
        else:
            kind = self.waveform
        return kind(**options)

    waveform = forward(lines.waveform)
    spectrum = forward(lines.spectrum)
    compare = forward(lines.compare)
    order_map = forward(maps.order_map)
    kurtogram = forward(maps.kurtogram)
    diagnosis = forward(reports.diagnosis)
    trend = forward(page.trend)
    confusion = forward(reports.confusion)
