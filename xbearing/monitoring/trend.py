"""Which bearing has a lasting fault, since when, and how fast it grows."""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
import xarray as xr

from xbearing import hints
from xbearing.bridge import clock
from xbearing.bridge.results import plain_text, text_encoding
from xbearing.defects import DEFECTS, defects_of
from xbearing.errors import InputError, check_count
from xbearing.geometry import ORDERS
from xbearing.monitoring.series import growth, lasting

_DAY = 86_400
# The share of one date's windows that must show a sign for the date to show it.
_SHARE = 1 / 3
_SERIES = ("amplitude", "velocity_rms")
_LATEST = ("spectrum", "healthy_spectrum", "found_order", "note", "sensor")


class _Finding(NamedTuple):
    """One bearing's state. ``since`` and ``latest`` count dates, and are -1 for none."""

    label: str
    condition: str
    since: int
    latest: int
    growth: float = math.nan
    growth_low: float = math.nan
    growth_high: float = math.nan


def trend(
    report: xr.Dataset, along: Hashable = "recorded", *, persistence: int = 3
) -> hints.Dataset:
    """Find each bearing's lasting fault, its onset and its growth. It predicts no remaining life.

    A snapshot that shows a fault counts one, and a sound one takes back a half. The alarm is
    raised at ``persistence``, dates from the last time that the count left zero, and stands until
    it returns there. Stops and sensor trouble count neither way. The report is computed at once.

    Parameters
    ----------
    report
        From ``Diagnoser.diagnose``, in any order. Rows of one date are one snapshot.
    along
        The report's coordinate of dates, or of numbers such as running hours.
    persistence
        How many snapshots in a row raise an alarm.

    Returns
    -------
    xarray.Dataset
        For each component: ``label``, ``condition``, ``since``, and ``growth`` with its 95%
        interval ``growth_low`` to ``growth_high``. Growth is the slope of the natural logarithm of
        ``amplitude`` since the onset, in a day or a unit of ``along``, at a steady speed. For
        ``.bearing.plot()``: the series ``diagnosed``, ``amplitude`` and ``velocity_rms``, and the
        spectra of the ``latest`` snapshot that could be judged.

    See Also
    --------
    Diagnoser.diagnose : Makes the report.
    Machine : Names the components.

    Examples
    --------
    >>> labels = ["normal", "ball", "normal", "normal", "outer", "outer", "", "outer"]
    >>> report = xr.Dataset({"label": ("file", labels)}, {"hours": ("file", np.arange(8) * 100)})
    >>> found = trend(report, along="hours")
    >>> found.label.item(), found.since.item()
    ('outer', 400.0)
    """
    persistence = check_count("persistence", persistence)
    dim = _check(report, along)
    # The spectra of all snapshots may be large, and only the latest are wanted.
    wanted = [name for name in ("label", "condition", *_SERIES) if name in report]
    rows = report.set_coords(along)[wanted].compute()
    dates, date_of_row = _dates(rows[along])
    times = clock.seconds(dates) / _DAY if dates.dtype.kind in "mM" else dates
    label = plain_text(rows["label"]).transpose(..., dim)
    fr = rows.coords.get("fr", xr.DataArray(np.nan))
    series = xr.Dataset(
        {name: _by_date(rows[name], dim, date_of_row) for name in _SERIES if name in rows}
        | {"fr": _by_date(fr.broadcast_like(rows[along]), dim, date_of_row)}
    )
    condition = rows.get("condition", xr.DataArray("")).broadcast_like(label).transpose(..., dim)

    dims, shape = label.dims[:-1], label.shape[:-1]
    findings, diagnosed = [], []
    for index in np.ndindex(shape):
        signs = _signs(label.values[index], condition.values[index], date_of_row)
        own = series.isel(dict(zip(dims, index, strict=True)), missing_dims="ignore")
        findings.append(_find(signs, times, own, persistence))
        diagnosed.append([_name(row) for row in signs.to_dict("records")])
    columns = zip(_Finding._fields, zip(*findings, strict=True), strict=True)
    found = xr.Dataset({name: (dims, np.reshape(values, shape)) for name, values in columns})

    last_row = np.zeros(len(dates), int)
    last_row[date_of_row] = np.arange(len(date_of_row))
    latest = report.reset_coords()[[n for n in (*_LATEST, *ORDERS) if n in report.variables]]
    at_latest = {dim: xr.Variable(dims, last_row[found["latest"].values])}
    # Whole rows first, since Dask is slow to pick points.
    picked, places = np.unique(at_latest[dim].values, return_inverse=True)
    latest = latest.drop_vars([dim], errors="ignore").isel({dim: picked}, missing_dims="ignore")
    places_of = {dim: xr.Variable(dims, places.reshape(shape))}
    latest = latest.compute().isel(places_of, missing_dims="ignore")

    for name in ("since", "latest"):
        found[name] = found[name].copy(data=dates[found[name].values]).where(found[name] >= 0)
    found["diagnosed"] = ((*dims, dim), np.reshape(diagnosed, (*shape, -1)))
    steady = {k: v for k, v in rows.coords.variables.items() if dim not in v.dims and k != "fr"}
    result = found.assign({**series.data_vars, **latest.data_vars}).assign_coords(steady)
    result = result.rename_dims({dim: along} if dim != along else {})
    result = result.assign_coords({along: (along, dates, rows[along].attrs)})
    result = result.set_coords([name for name in ("fr", *ORDERS) if name in result])
    return cast(hints.Dataset, _described(result, along, persistence))


def _check(report: xr.Dataset, along: Hashable) -> Hashable:
    """Return the dimension of the report's rows."""
    if not isinstance(report, xr.Dataset) or "label" not in report:
        raise InputError("trend takes the Dataset from Diagnoser.diagnose.")
    if along not in report.variables:
        raise InputError(
            f"The report has no {along!r}. Give each recording a date, as with open_archive("
            f"coords={{{along!r}: ...}}), or choose along= from {list(report.coords)}."
        )
    dates = report[along]
    if dates.ndim != 1 or dates.dims[0] not in report["label"].dims or not dates.size:
        raise InputError(
            f"{along!r} has the sizes {dict(dates.sizes)}, but needs a value for each of the "
            "report's recordings. Take one machine's history at a time."
        )
    if dates.dtype.kind not in "iufmM":
        raise InputError(f"{along!r} holds {dates.dtype} values. Use pandas.to_datetime on them.")
    return dates.dims[0]


def _dates(stated: xr.DataArray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct dates in order, in UTC if they had a zone, and each row's among them."""
    index = stated.variable.to_index()
    if index.hasnans:
        raise InputError(
            f"{index.isna().sum()} rows have no {stated.name!r}. Give them one, or drop them."
        )
    values = (index.tz_convert(None) if getattr(index, "tz", None) else index).to_numpy()
    return np.unique(values if values.dtype.kind in "mM" else values + 0.0, return_inverse=True)


def _by_date(values: xr.DataArray, dim: Hashable, date_of_row: np.ndarray) -> xr.DataArray:
    """Return the median of each date's rows."""
    values = values.drop_vars([dim], errors="ignore").reset_coords(drop=True).transpose(dim, ...)
    table = pd.DataFrame(values.values.reshape(len(date_of_row), -1)).groupby(date_of_row).median()
    medians = table.to_numpy().reshape(-1, *values.shape[1:])
    return xr.DataArray(medians, values.coords, values.dims, attrs=values.attrs)


def _signs(labels: np.ndarray, conditions: np.ndarray, date_of_row: np.ndarray) -> pd.DataFrame:
    """Return what each date shows: its defects, and whether it is changed, judged or unheard."""
    named = {label: defects_of(label) if label else () for label in set(labels.tolist())}
    rows = {name: [name in named[label] for label in labels.tolist()] for name in DEFECTS}
    others = {"changed": conditions == "changed", "sensor": conditions == "sensor"}
    counts = pd.DataFrame(rows | others | {"judged": labels != ""}).groupby(date_of_row).sum()
    return (counts > 0) & counts.ge(_SHARE * counts["judged"], axis=0)


def _name(signs: dict[str, bool]) -> str:
    if not signs["judged"]:
        return "sensor" if signs["sensor"] else "stopped"
    fault = "+".join(sorted(name for name in DEFECTS if signs[name]))
    return fault or ("changed" if signs["changed"] else "normal")


def _find(signs: pd.DataFrame, times: np.ndarray, series: xr.Dataset, persistence: int) -> _Finding:
    judged, changed, sensor = (signs[name].to_numpy() for name in ("judged", "changed", "sensor"))
    latest = int(np.flatnonzero(judged)[-1]) if judged.any() else -1
    faulty = signs[list(DEFECTS)].any(axis=1).to_numpy()
    sound = judged & ~faulty & ~changed
    # Near its end a bearing loses its clean lines, and that is no recovery.
    unnamed = changed & ~faulty
    onsets = {
        name: lasting(shown := signs[name].to_numpy(), judged & ~shown & ~unnamed, persistence)
        for name in DEFECTS
    }
    began = {name: onset for name, onset in onsets.items() if onset is not None}
    if not began and (onset := lasting(faulty, sound, persistence)) is not None:
        # The fault lasts, though its name wavers.
        began = {signs[list(DEFECTS)].iloc[onset:].sum().idxmax(): onset}
    if began:
        rates: list[Any] = []
        for name, onset in began.items():
            if "amplitude" in series and name in series["defect"]:
                used = judged & (np.arange(len(times)) >= onset)
                amplitude = series["amplitude"].sel(defect=name).values
                rates.append(growth(times[used], amplitude[used], series["fr"].values[used]))
        fastest = max((rate for rate in rates if not math.isnan(rate[0])), default=())
        return _Finding("+".join(sorted(began)), "faulty", min(began.values()), latest, *fastest)
    unheard = np.flatnonzero(sensor[latest + 1 :]) + latest + 1
    if len(unheard) >= persistence or (latest < 0 and len(unheard)):
        return _Finding("", "sensor", int(unheard[0]), latest)
    if latest < 0:
        return _Finding("", "stopped", -1, latest)
    if (onset := lasting(judged & ~sound, sound, persistence)) is not None:
        return _Finding("normal", "changed", onset, latest)
    return _Finding("normal", "healthy", -1, latest)


def _described(result: xr.Dataset, along: Hashable, persistence: int) -> xr.Dataset:
    dates = result[along]
    unit = "day" if dates.dtype.kind in "mM" else dates.attrs.get("units", f"unit of {along}")
    described = {
        "label": {"long_name": "lasting fault"},
        "since": {"long_name": "onset"},
        "latest": {"long_name": "last snapshot that could be judged"},
        "diagnosed": {"long_name": "what each snapshot showed"},
        "growth": {"long_name": "slope of the amplitude's logarithm", "units": f"1/{unit}"},
        "growth_low": {"long_name": "lower end of growth's 95% interval", "units": f"1/{unit}"},
        "growth_high": {"long_name": "upper end of growth's 95% interval", "units": f"1/{unit}"},
    }
    for name, variable in result.variables.items():
        variable.attrs = variable.attrs | described.get(str(name), {})
        variable.encoding = text_encoding(variable)
    return result.assign_attrs(persistence=persistence)
