"""Diagnoses and their scores."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from xbearing.bridge.results import plain_text
from xbearing.errors import InputError
from xbearing.plot import panels
from xbearing.plot.panels import COLOURS, Size

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SCORES = {"balanced_accuracy": "balanced accuracy", "false_alarm_rate": "false alarms"}


def diagnosis(
    data: xr.DataArray | xr.Dataset,
    *,
    x: Hashable = None,
    col: Hashable = None,
    ax: Any = None,
    figsize: Size = None,
) -> "Figure":
    """Draw a report's labels, its probabilities, and each defect's height or amplitude.

    Parameters
    ----------
    data
        From ``Diagnoser.diagnose``, ``predict`` or ``explain``.
    x
        The dimension or coordinate to run across: by default time stamps, if there are any.
    col
        A dimension, or a coordinate along one, that gives a column to each of its values.
        By default, ``component``.
    ax
        An array of axes: two rows for the result of ``predict``, and otherwise three.
    figsize
        Of a new figure, in inches.

    Returns
    -------
    matplotlib.figure.Figure
        The figure of ``ax``, or else a new one.

    See Also
    --------
    xbearing.Diagnoser.diagnose : Makes the report.
    """
    if not isinstance(data, xr.Dataset) or not {"label", "probability"} <= data.keys():
        raise InputError("This draws the Dataset from Diagnoser.diagnose, predict or explain.")
    strength = "height" if "height" in data else "amplitude"
    drawn = ("label", "condition", "novel", "probability", strength)
    report = data[[name for name in drawn if name in data]].compute()
    labels = plain_text(report["label"])
    unjudged = plain_text(report["condition"]) if "condition" in report else ""
    report["label"] = labels.where(labels != "", unjudged)
    col = panels.default(report["label"], col, "component", x)
    x = _across(report["label"], col) if x is None else x
    (dim,) = panels.dims_of(report["label"], x)
    others = set(report["label"].dims) - {dim, *panels.dims_of(report["label"], col)}
    if others := {name for name in others if report.sizes[name] > 1}:
        raise InputError(f"The report also runs along {others}. Select one, or name it with col=.")

    traces = {name: report[name] for name in ("probability", strength) if name in report}
    if "channel" in traces.get(strength, report["label"]).dims:
        loudest = traces[strength].fillna(-np.inf).max("channel", keep_attrs=True)
        traces[strength] = loudest.where(np.isfinite(loudest))
    names = [*map(str, report["candidate"].values), *report["label"].values.ravel().tolist()]
    names = list(dict.fromkeys(names))
    columns = panels.groups(report["label"], col)
    figure, axes = panels.grid(
        1 + len(traces), len(columns), ax, figsize, sharex=True, sharey="row"
    )
    for value, column in zip(columns, axes.T, strict=True):
        parts = {
            name: panels.groups(report[name] if name not in traces else traces[name], col)[value]
            for name in ("label", "novel", *traces)
            if name in report
        }
        parts = {name: part.sortby(x) for name, part in parts.items()}
        across = panels.positions(parts["label"][x])
        _labels(column[0], across.values, parts, names)
        panels.add_title(column[0], {} if col is None else {col: value})
        panels.label_axes(column[:1], panels.axis_label(across), "label")
        for axis, name in zip(column[1:], traces, strict=True):
            _traces(axis, across.values, parts[name])
            quantity = panels.axis_label(traces[name].assign_attrs(long_name=name))
            panels.label_axes([axis], panels.axis_label(across), quantity)
        column[1].set_ylim(-0.05, 1.05)
        panels.space_ticks(column[-1], across)
    for axis in axes[1:, :-1].flat:
        axis.get_legend().remove()
    return figure


def confusion(data: xr.DataArray | xr.Dataset, *, ax: Any = None, figsize: Size = None) -> "Figure":
    """Draw the counts from ``evaluate``, each shaded by its share of the true class.

    Parameters
    ----------
    data
        From ``xbearing.evaluate``.
    ax
        The axes to draw on.
    figsize
        Of a new figure, in inches.

    Returns
    -------
    matplotlib.figure.Figure
        The figure of ``ax``, or else a new one.

    See Also
    --------
    xbearing.evaluate : Counts the labels.
    """
    counts = data.get("confusion") if isinstance(data, xr.Dataset) else data
    if counts is None or set(counts.dims) != {"fault", "candidate"}:
        raise InputError("This draws confusion(fault, candidate), from xbearing.evaluate.")
    values = counts.transpose("fault", "candidate").values
    shares = values / np.maximum(values.sum(axis=1, keepdims=True), 1)
    figure, ((axis,),) = panels.grid(1, 1, ax, figsize or (5, 4))
    image = axis.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(values):
        ink = "white" if shares[row, column] > 0.55 else "black"
        axis.text(column, row, f"{count:.0f}", ha="center", va="center", color=ink)
    for side, dim in ((axis.xaxis, "candidate"), (axis.yaxis, "fault")):
        names = [panels.plain(name or "masked") for name in counts[dim].values]
        side.set_ticks(range(len(names)), names)
    scores = data.data_vars if isinstance(data, xr.Dataset) else {}
    title = [f"{name} {float(scores[key]):.2f}" for key, name in _SCORES.items() if key in scores]
    axis.set_title(", ".join(title), fontsize="medium")
    axis.set(xlabel="diagnosed", ylabel="true")
    figure.colorbar(image, ax=axis, label="share of the true class")
    return figure


def _across(label: xr.DataArray, col: Hashable) -> Hashable:
    """Return time stamps if the labels have them, or else the labels' last free dimension."""
    dims = [dim for dim in label.dims if dim != col]
    if not dims:
        raise InputError("The report has one label. Diagnose windows to draw it over time.")
    stamps = [k for k, v in label.coords.items() if v.dtype.kind == "M" and v.ndim == 1]
    return stamps[0] if stamps else "window" if "window" in dims else dims[-1]


def _labels(ax: Any, x: np.ndarray, parts: dict[str, xr.DataArray], names: list[str]) -> None:
    labels = parts["label"].values.ravel()
    levels = np.array([names.index(label) for label in labels])
    ax.scatter(x, levels, s=14, color=[COLOURS.get(label, "black") for label in labels])
    if "novel" in parts and (novel := parts["novel"].values.ravel() == 1).any():
        top = np.full(novel.sum(), len(names) - 0.3)
        panels.legend(ax, {"novel": ax.scatter(x[novel], top, 25, "k", marker="|", linewidth=0.6)})
    ax.set_yticks(range(len(names)), [panels.plain(name or "masked") for name in names])
    ax.set_ylim(-0.6, len(names))


def _traces(ax: Any, x: np.ndarray, data: xr.DataArray) -> None:
    entries = {}
    for name, part in panels.groups(
        data, "defect" if "defect" in data.dims else "candidate"
    ).items():
        style = {"color": COLOURS.get(name), "marker": ".", "markersize": 3, "linewidth": 1}
        (entries[name],) = ax.plot(x, part.values.ravel(), **style)
    panels.legend(ax, entries)
