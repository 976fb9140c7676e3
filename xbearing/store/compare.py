"""Tell whether what is stored is what a job would write."""

import json

import numpy as np

from xbearing.errors import XBearingError
from xbearing.store.arrays import Document, arrays_of, as_numbers

# Processors differ in their last digits, and a job may go on with other nodes than it began on.
ROUNDING = 1e-5
# These may change while a store grows, and the rest of a job may not.
_PASSING = ("xbearing_version", "skipped", "left_out", "coordinates")


class OtherJobError(XBearingError):
    """What is stored is not what this job would write."""


def same_job(stored: Document, wanted: Document, along: str | None = None) -> None:
    """Compare all that metadata says but for the layout, or as much as appending must keep."""
    names = arrays_of(stored) if along else None
    ours, theirs = (_facts(root, along, names) for root in (stored, wanted))
    if differing := sorted({key for key, _ in ours.items() ^ theirs.items()}):
        raise OtherJobError(f"it differs in {', '.join(differing[:5])}")


def same_values(name: str, stored: np.ndarray, values: np.ndarray, tolerance: float) -> None:
    """Compare values, within a share of their range."""
    stored, values = as_numbers(stored), as_numbers(values)
    if stored.dtype.kind == "f" and tolerance:
        finite = stored[np.isfinite(stored)]
        slack = tolerance * np.ptp(finite) if finite.size else 0
        same = np.allclose(stored, values, tolerance, slack, equal_nan=True)
    else:
        same = np.array_equal(stored, values, equal_nan=stored.dtype.kind in "fc")
    if not same:
        raise OtherJobError(f"its {name} has other values, as from another source")


def _facts(root: Document, along: str | None, names: Document | None) -> dict[str, str]:
    def stated(attrs: Document) -> Document:
        return {key: value for key, value in attrs.items() if not along or key not in _PASSING}

    facts = stated(root["attributes"])
    for name, array in arrays_of(root).items():
        if names is not None and name not in names and array.dims in ([], [along]):
            continue
        attrs = stated(array.document["attributes"]) | {"type": array.document["data_type"]}
        attrs["shape"] = [
            (d, d != along and n) for d, n in zip(array.dims, array.shape, strict=True)
        ]
        if array.dims == [along]:
            # A column takes a wider type, or a finer unit of time, when it needs one.
            is_time = "calendar" in attrs or "dtype" in attrs
            kind = "time" if is_time else "text" if attrs["type"] == "string" else "number"
            attrs |= {"type": kind, "_FillValue": None}
            attrs |= dict.fromkeys(("units", "dtype") if is_time else ())
        facts |= {f"the {key} of {name}": value for key, value in attrs.items()}
    return {key: json.dumps(value, sort_keys=True) for key, value in facts.items()}
