"""The Dataset that a Diagnoser returns, as users hand it back."""

from typing import cast

import numpy as np
import xarray as xr

from xbearing import hints
from xbearing.bridge.results import label_encoding
from xbearing.errors import InputError

REPORT_ATTRS = {
    "label": {"long_name": "likeliest class"},
    "condition": {"long_name": "healthy, faulty, changed, stopped or sensor"},
    "probability": {"long_name": "probability"},
    "novel": {"long_name": "unlike the healthy data"},
}


def loaded(report: xr.Dataset) -> xr.Dataset:
    if not isinstance(report, xr.Dataset) or not report.keys() >= {"label", "probability", "novel"}:
        raise InputError("report must be the Dataset that Diagnoser.predict returns.")
    return with_plain_labels(report[[name for name in REPORT_ATTRS if name in report]].compute())


def with_plain_labels(report: xr.Dataset) -> xr.Dataset:
    """Undo what files and ``where`` do to a report's types. A blanked window counts as masked."""
    plain = {}
    for name, kind in {"label": str, "condition": str, "candidate": str, "novel": bool}.items():
        if name in report.variables:
            variable = report.variables[name].to_base_variable()
            values = np.where(variable.isnull(), kind(), variable.values.astype(object))
            plain[name] = variable.copy(data=values.astype(kind))
    return report.assign(plain)


def described(dataset: xr.Dataset, attrs: dict[str, dict[str, str]]) -> hints.Dataset:
    for name, variable in dataset.variables.items():
        variable.attrs = attrs.get(str(name), variable.attrs)
        variable.encoding = label_encoding(variable)
    return cast(hints.Dataset, dataset)
