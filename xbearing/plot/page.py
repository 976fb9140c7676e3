"""One page on a machine's trend."""

import textwrap
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from xbearing.defects import defects_of
from xbearing.errors import InputError, import_extra
from xbearing.monitoring.words import finding, when
from xbearing.plot import markers, panels
from xbearing.plot.panels import COLOURS, Size

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_URGENCY = ("faulty", "sensor", "changed", "stopped", "healthy")
_ALARMED = ("#D55E00", "#0072B2", "#CC79A7", "#E69F00")
_CALM = ("#7A7A7A", "#56B4E9", "#4DB6A0", "#B9A66B")
_QUANTITIES = {"amplitude": "amplitude", "velocity_rms": "RMS velocity", "diagnosed": ""}
_MAX_SPECTRA = 3
_LINE_INCHES, _LETTER_INCHES = 0.21, 0.082


def trend(data: xr.DataArray | xr.Dataset, *, figsize: Size = None) -> "Figure":
    """Draw a trend as one page: the finding, the levels over time, and the latest spectrum.

    Parameters
    ----------
    data
        From ``xbearing.trend``, for one machine.
    figsize
        Of the page, in inches.

    Returns
    -------
    matplotlib.figure.Figure
        The page.

    See Also
    --------
    xbearing.trend : Finds what the page shows.
    """
    if not isinstance(data, xr.Dataset) or not {"since", "diagnosed"} <= data.keys():
        raise InputError("This draws the Dataset from xbearing.trend.")
    data = data.compute()
    if others := set(data["label"].dims) - {"component"}:
        raise InputError(f"A page shows one machine. Select one along {others}.")
    (along,) = set(data["diagnosed"].dims) - {"component"}
    bearings = _bearings(data)
    alarmed = [name for name, found in bearings.items() if found["condition"] == "faulty"]
    colours = {
        name: (_ALARMED if name in alarmed else _CALM)[number % len(_CALM)]
        for number, name in enumerate(bearings)
    }
    series = [name for name in ("amplitude", "velocity_rms") if name in data] or ["diagnosed"]
    shown = (alarmed or list(bearings)[:1])[:_MAX_SPECTRA] if "spectrum" in data else []

    width = figsize[0] if figsize else 9
    letters = max(int(width / _LETTER_INCHES) - 12, 20)
    lines = [
        (line, name in alarmed)
        for name, found in bearings.items()
        for paragraph in f"{name}: {finding(found)}".split("\n")
        for line in textwrap.wrap(paragraph, letters, subsequent_indent="    ")
    ]
    heights = [_LINE_INCHES * (len(lines) + 2), 2.1 * len(series), 2.3 * len(shown)]
    heights = [height for height in heights if height]
    figure = import_extra("matplotlib.pyplot", "plot").figure(
        figsize=figsize or (width, sum(heights)), layout="constrained"
    )
    words, levels, *rest = figure.subfigures(len(heights), height_ratios=heights)
    _words(words, data, along, lines)
    axes = levels.subplots(len(series), sharex=True, squeeze=False)[:, 0]
    for ax, name in zip(axes, series, strict=True):
        _series(ax, name, along, bearings, colours)
    across = panels.positions(data[along])
    axes[-1].set_xlabel("" if across.dtype.kind == "M" else panels.axis_label(across))
    panels.space_ticks(axes[-1], across)
    for part in rest:
        for name, pair in zip(
            shown, part.subplots(len(shown), 2, sharey="row", squeeze=False), strict=True
        ):
            _spectra(pair, name, bearings[name], colours[name])
    return figure  # type: ignore[no-any-return]


def _bearings(data: xr.Dataset) -> dict[str, xr.Dataset]:
    """Return each bearing's part by its name, the most urgent first."""
    if "component" not in data.dims:
        return {str(data["component"].item()) if "component" in data.coords else "Bearing": data}
    parts = {str(name): data.sel(component=name) for name in data["component"].values}
    return dict(sorted(parts.items(), key=lambda item: _URGENCY.index(item[1]["condition"].item())))


def _words(part: Any, data: xr.Dataset, along: Hashable, lines: list[tuple[str, bool]]) -> None:
    dates = data[along].values
    stopped = int((data["diagnosed"] == "stopped").all(set(data["label"].dims)).sum())
    period = f"{len(dates)} snapshots from {when(dates[0])} to {when(dates[-1])}"
    period += f"; the machine stood still in {stopped}." if stopped else "."
    styles = [{"weight": "bold" if alarmed else "normal"} for _, alarmed in lines]
    texts = [*(line for line, _ in lines), period]
    for number, (text, style) in enumerate(
        zip(texts, [*styles, {"color": "#666666"}], strict=True)
    ):
        part.text(
            0.015, 1 - (number + 1) / (len(texts) + 1), panels.plain(text), va="center", **style
        )


def _series(
    ax: Any, name: str, along: Hashable, bearings: dict[str, xr.Dataset], colours: dict[str, str]
) -> None:
    first = next(iter(bearings.values()))
    usual = defects_of(first["label"].item() or "normal")
    entries = {}
    for bearing, found in bearings.items():
        values, own = found[name], defects_of(found["label"].item() or "normal")
        if "defect" in values.dims:
            # A sound bearing shows the same lines as the worst one, for comparison.
            wanted = [each for each in own or usual if each in values["defect"]]
            values = values.sel(defect=wanted) if wanted else values
        if name != "diagnosed":
            values = values.fillna(-np.inf).max(set(values.dims) - {along})
            values = values.where((values > 0) & (found["diagnosed"] != "stopped"))
        style = {"linewidth": 1.4 if own else 0.9, "zorder": 3 if own else 2, "markersize": 3}
        x = panels.positions(found[along]).values
        (entries[bearing],) = ax.plot(x, values.values, ".-", color=colours[bearing], **style)
        if own:
            onset = panels.positions(found["since"]).values[()]
            entries[f"onset, {bearing}" if len(bearings) > 1 else "onset"] = ax.axvline(
                onset, color=colours[bearing], linestyle="--", linewidth=1
            )
    label = panels.axis_label(first[name].assign_attrs(long_name=_QUANTITIES[name]))
    if name == "amplitude":
        lines = f"{' and '.join(usual)} lines" if usual else "strongest defect's lines"
        ax.set_title(f"Envelope amplitude of the {lines}", loc="left", fontsize="medium")
        if any((found[name] > 0).any() for found in bearings.values()):
            ax.set_yscale("log")
        panels.legend(ax, entries)
    elif name == "velocity_rms":
        ax.set_ylim(0, 1.15 * ax.dataLim.y1 if ax.dataLim.y1 > 0 else 1)
    else:
        panels.legend(ax, entries)
    ax.set_ylabel(label)
    ax.grid(alpha=0.25)


def _spectra(pair: Any, name: str, found: xr.Dataset, colour: str) -> None:
    fault = found["label"].item()
    titles = {"healthy_spectrum": "healthy", "spectrum": when(found["latest"].values)}
    lines = markers.expected_lines(
        found["spectrum"], fault if fault not in ("", "normal") else None
    )
    if "found_order" in found and found["condition"] == "faulty":
        # A real bearing slips, and the marks should stand over its lines.
        actual = found["found_order"] * found.coords.get("shaft_ratio", 1)
        lines = {
            defect: (order if np.isnan(at := actual.sel(defect=defect).item()) else at, spacing)
            for defect, (order, spacing) in lines.items()
        }
    top = min(float(found["order"][-1]), 5.6 * max((o for o, _ in lines.values()), default=np.inf))
    for ax, (variable, title) in zip(pair, titles.items(), strict=True):
        if variable in found:
            ink = colour if variable == "spectrum" else COLOURS["normal"]
            values = found[variable].sel(order=slice(top))
            ax.plot(values["order"], values, color=ink, linewidth=0.8)
        marks = markers.mark(ax, lines, 5, 1)
        ax.set(xlim=(0, top), xlabel="order of the stated shaft")
        ax.set_title(panels.plain(f"{name}, {title}"), loc="left", fontsize="medium")
    markers.make_room(pair[0])
    panels.legend(pair[1], marks)
    pair[0].set_ylabel(panels.axis_label(found["spectrum"].assign_attrs(long_name="envelope")))
