"""The Dataset that a Diagnoser returns, as users hand it back."""

from typing import cast

import xarray as xr

from xbearing import hints
from xbearing.bridge.results import plain_text, text_encoding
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
    report = report[[name for name in REPORT_ATTRS if name in report]].compute()
    texts = {"label", "condition", "candidate"} & report.variables.keys()
    # A blanked window counts as masked.
    plain = {name: plain_text(report[name]).variable for name in texts}
    return report.assign(plain | {"novel": report["novel"].fillna(False).astype(bool).variable})


def described(dataset: xr.Dataset, attrs: dict[str, dict[str, str]]) -> hints.Dataset:
    for name, variable in dataset.variables.items():
        variable.attrs = attrs.get(str(name), variable.attrs)
        variable.encoding = text_encoding(variable)
    return cast(hints.Dataset, dataset)
