"""Synthetic bearing faults, envelope order spectra and diagnosis for xarray."""

from xbearing import tutorial
from xbearing.accessor import BearingAccessor
from xbearing.diagnosis.diagnoser import Diagnoser
from xbearing.diagnosis.evaluation import evaluate
from xbearing.diagnosis.features import Features, HarmonicFeatures, SpectrumFeatures
from xbearing.diagnosis.verdict import verdict
from xbearing.errors import (
    InputError,
    InvalidWindowError,
    MetadataError,
    MissingExtraError,
    XBearingError,
)
from xbearing.geometry import Geometry
from xbearing.kernels.batch import Batch
from xbearing.machine import Machine
from xbearing.monitoring.trend import trend
from xbearing.reading.archive import open_archive
from xbearing.reading.recording import open_recording
from xbearing.synthesis.draws import Draws
from xbearing.synthesis.hann import HannPulse
from xbearing.synthesis.model import FaultModel, Impacts
from xbearing.synthesis.nuisances import Nuisances
from xbearing.synthesis.resonant import Resonant
from xbearing.training import batches, split
from xbearing.version import __version__

__all__ = [
    "Batch",
    "BearingAccessor",
    "Diagnoser",
    "Draws",
    "FaultModel",
    "Features",
    "Geometry",
    "HannPulse",
    "HarmonicFeatures",
    "Impacts",
    "InputError",
    "InvalidWindowError",
    "Machine",
    "MetadataError",
    "MissingExtraError",
    "Nuisances",
    "Resonant",
    "SpectrumFeatures",
    "XBearingError",
    "__version__",
    "batches",
    "evaluate",
    "open_archive",
    "open_recording",
    "split",
    "trend",
    "tutorial",
    "verdict",
]
