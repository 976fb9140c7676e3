"""Reports on windows and on recordings: their variables and their labels."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from xbearing import hints
from xbearing.analysis.metrics import METRIC_ATTRS, LineSearch
from xbearing.analysis.spectra import ORDER_ATTRS
from xbearing.bridge import metadata
from xbearing.bridge.apply import Output, even_chunks
from xbearing.bridge.metadata import Signal
from xbearing.bridge.results import labelled_dataset, provenance
from xbearing.defects import DEFECTS
from xbearing.diagnosis.fitted import SPECTRUM_BINS, Fitted, Setup
from xbearing.diagnosis.report import REPORT_ATTRS

_ATTRS = {
    **REPORT_ATTRS,
    **METRIC_ATTRS,
    "amplitude": {"long_name": "amplitude of the defect's lines in the envelope"},
    "implied_fr": {"long_name": "shaft rate that the fault's lines imply", "units": "Hz"},
    "unexplained_order": {"long_name": "order of a new family of lines", "units": "1/rev"},
    "note": {"long_name": "remarks"},
    "sensor": {"long_name": "channel that gave the label"},
    "score": {"long_name": "evidence for the defect's lines"},
    "band_score": {"long_name": "evidence for the defect's lines in each band"},
    "windows": {"long_name": "windows that could be used"},
    "velocity_rms": {"long_name": "velocity from 10 to 1,000 Hz", "units": "mm/s"},
    "spectrum": {"long_name": "envelope spectrum"},
    "healthy_spectrum": {"long_name": "envelope spectrum when healthy"},
}
_IN_THE_SIGNALS_UNIT = ("amplitude", "spectrum", "healthy_spectrum")


def finding_outputs(setup: Setup) -> dict[str, Output]:
    """Return the variables of every report, less the dimensions of its rows."""
    names = setup.machine.bearings if setup.machine else [""]
    outputs = {
        "label": Output(setup.labels.dtype),
        "condition": Output("U7"),
        "novel": Output(bool),
        "probability": Output(np.float32, {"candidate": len(setup.candidates)}),
        "amplitude": Output(np.float32, {"defect": len(DEFECTS)}),
        "implied_fr": Output(float),
        "unexplained_order": Output(float),
        "note": Output(f"U{120 + 2 * max(map(len, names))}"),
    }
    if setup.channels:
        outputs["sensor"] = Output(f"U{max(len(str(name)) for name in setup.channels)}")
    return for_each_bearing(outputs, setup)


def evidence_outputs(setup: Setup, channels: int | None = None) -> dict[str, Output]:
    """Return the variables of the evidence, on one channel or along so many."""
    defect: dict[Hashable, int] = {"defect": len(DEFECTS)}
    outputs = LineSearch().outputs | dict.fromkeys(("band_low", "band_high"), Output(float, defect))
    outputs["score"] = Output(np.float32, defect)
    outputs["band_score"] = Output(np.float32, defect | {"band": len(setup.bands)})
    outputs = for_each_bearing(outputs, setup)
    return outputs if channels is None else _along({"channel": channels}, outputs)


def for_each_bearing(outputs: Mapping[str, Output], setup: Setup) -> dict[str, Output]:
    return _along({"component": len(setup.ratios)} if setup.machine else {}, outputs)


def _along(sizes: Mapping[Hashable, int], outputs: Mapping[str, Output]) -> dict[str, Output]:
    return {name: Output(each.dtype, {**sizes, **each.sizes}) for name, each in outputs.items()}


@dataclass(frozen=True)
class Layout:
    """The rows of a report, the ``signal`` whose coordinates label them, and its variables."""

    signal: Signal
    sizes: Mapping[Hashable, int]
    outputs: Mapping[str, Output]

    def variables(self, arrays: Mapping[str, Any]) -> dict[str, xr.Variable]:
        """Give each list of rows its dimensions."""
        variables = {}
        for name, output in self.outputs.items():
            sizes = {**self.sizes, **output.sizes}
            array = arrays[name].reshape(tuple(sizes.values()))
            if not isinstance(array, np.ndarray):
                from xbearing.bridge.chunks import rechunked

                array = rechunked(array, even_chunks(array.chunks))
            variables[name] = xr.Variable(tuple(sizes), array)
        return variables

    def labelled(
        self, results: Mapping[str, xr.Variable], fitted: Fitted, call: str
    ) -> hints.Dataset:
        """Return the report. Results that are not among its variables become coordinates."""
        setup, bands = fitted.setup, fitted.setup.bands
        coords = {
            "candidate": xr.Variable("candidate", np.array(setup.candidates)),
            **LineSearch().coords,
            "lower_edge": xr.Variable("band", np.array(bands.low), {"units": "Hz"}),
            "upper_edge": xr.Variable("band", np.array(bands.high), {"units": "Hz"}),
            "order": xr.Variable(
                "order", np.linspace(0, setup.max_order, SPECTRUM_BINS), ORDER_ATTRS
            ),
        }
        dims = {dim for result in results.values() for dim in result.dims}
        coords = {name: value for name, value in coords.items() if dims >= set(value.dims)}
        attrs = provenance(self.signal, call)
        attrs |= {"diagnoser_seed": fitted.seed, "diagnoser_digest": fitted.digest}
        model = next(iter(fitted.models.values()))
        attrs["baseline"] = "healthy data" if model.habits or model.is_novel else "none"
        described = dict(_ATTRS)
        if "units" in self.signal.attrs:
            unit = {"units": self.signal.attrs["units"]}
            described |= {name: _ATTRS[name] | unit for name in _IN_THE_SIGNALS_UNIT}
        report = labelled_dataset(self.signal, results, described, attrs, coords)
        return (
            report.assign_coords(metadata.component_coords(setup.machine))
            if setup.machine
            else report
        )
