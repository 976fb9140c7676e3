"""Pictures of signals, spectra and diagnoses, on matplotlib."""

from xbearing.plot.accessor import PlotAccessor
from xbearing.plot.lines import compare, spectrum, waveform
from xbearing.plot.maps import kurtogram, order_map
from xbearing.plot.page import trend
from xbearing.plot.reports import confusion, diagnosis

__all__ = [
    "PlotAccessor",
    "compare",
    "confusion",
    "diagnosis",
    "kurtogram",
    "order_map",
    "spectrum",
    "trend",
    "waveform",
]
