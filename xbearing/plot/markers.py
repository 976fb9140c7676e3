"""Where each defect's lines are due."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from xbearing.defects import DEFECTS, defects_of
from xbearing.geometry import ORDERS
from xbearing.plot.panels import COLOURS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Faults = str | Sequence[str] | None

_USUAL = ("outer", "inner", "ball")
# The share of a panel's height that the spectrum may fill; the marks hang above it.
_ROOM = 0.84


def expected_lines(data: xr.DataArray, faults: Faults) -> dict[str, tuple[float, float]]:
    """Return the order and the sidebands' spacing of each defect whose orders the data has.

    They are in the units of the data's axis: Hz, or orders of the shaft that ``fr`` states.
    None for ``faults`` means the data's own, if it has one, and otherwise the usual three.
    """
    if faults is None:
        own = set(np.ravel(data["fault"].values).tolist()) if "fault" in data.coords else set()
        known = len(own) == 1 and set(str(*own).split("+")) <= {"normal", *DEFECTS}
        faults = tuple(own) if known else _USUAL
    orders = {name: _single(data, name) for name in ORDERS}
    names = (faults,) if isinstance(faults, str) else faults
    scale = _single(data, "shaft_ratio") if "shaft_ratio" in data.coords else 1
    scale *= _single(data, "fr") if "frequency" in data.dims else 1
    lines = {
        defect: (scale * DEFECTS[defect].order(orders), scale * DEFECTS[defect].modulation(orders))
        for name in names
        for defect in defects_of(name)
    }
    return {defect: line for defect, line in lines.items() if np.isfinite(line[0])}


def mark(
    ax: "Axes", lines: dict[str, tuple[float, float]], harmonics: int, sidebands: int
) -> dict[str, Any]:
    """Mark harmonics and sidebands above a spectrum, and return their entries for a legend."""
    entries = {}
    for defect, (order, spacing) in lines.items():
        style: dict[str, Any] = {"color": COLOURS[defect], "linewidth": 1}
        arrow: dict[str, Any] = {"marker": "v", "markersize": 4, "markevery": [0]}
        for centre in order * np.arange(1, harmonics + 1):
            entries[defect] = ax.axvline(centre, _ROOM + 0.04, linestyle="--", **arrow, **style)
            for side in range(1, sidebands + 1) if spacing > 0 else ():
                for place in (centre - side * spacing, centre + side * spacing):
                    line = ax.axvline(place, _ROOM + 0.06, linestyle=":", **style)
                    entries[f"{defect} sidebands"] = line
    return entries


def make_room(ax: "Axes") -> None:
    """Scale a panel, and those that share its y axis, so that no spectrum reaches the marks."""
    top = max(each.dataLim.y1 for each in ax.get_shared_y_axes().get_siblings(ax))
    ax.set_ylim(0, top / _ROOM if top > 0 else 1)


def _single(data: xr.DataArray, name: str) -> float:
    values = np.ravel(data[name].values) if name in data.coords else np.array([np.nan])
    return float(values[0]) if np.allclose(values, values[0], rtol=0.005) else np.nan
