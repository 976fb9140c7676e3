"""The physical units of vibration."""

import re

import numpy as np

from xbearing.bridge.metadata import Signal
from xbearing.errors import MetadataError
from xbearing.kernels.motion import Motion

_G = 9806.65
_MILLIMETRES = {"m": 1e3, "cm": 10.0, "mm": 1.0, "um": 1e-3, "in": 25.4, "mil": 0.0254}
# Each unit in millimetres, and the power of the second that divides those.
_UNITS = {
    **dict.fromkeys(("g", "gs", "g's", "gn"), (_G, 2)),
    "mg": (_G / 1000, 2),
    "ips": (25.4, 1),
    "mils": (0.0254, 0),
    **{
        length + per: (size, power)
        for length, size in _MILLIMETRES.items()
        for power, spellings in enumerate([("",), ("/s", "s-1"), ("/s2", "/s/s", "s-2")])
        for per in spellings
    },
}
_PLAIN = str.maketrans("\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}\N{SUPERSCRIPT TWO}", "uu2")


def units_of(signal: Signal) -> list[str]:
    """Return the units of each channel, as they are written; "" where there are none."""
    stated = signal.coords.get("units")
    if stated is None or not set(stated.dims) <= {"channel"}:
        written = [signal.attrs.get("units", "")]
    else:
        written = np.ravel(stated.values).tolist()
    return [str(each) for each in np.resize(written, signal.source.sizes.get("channel", 1))]


def motion_of(signal: Signal) -> Motion | None:
    """Return what each channel measures, or None unless all their units are known."""
    spellings = (
        re.sub(r"[\s^*.()\[\]]", "", each.translate(_PLAIN).lower()).replace("sec", "s")
        for each in units_of(signal)
    )
    known = [_UNITS.get(each) for each in spellings]
    if None in known:
        return None
    millimetres, derivatives = zip(*filter(None, known), strict=True)
    return Motion(millimetres, derivatives)


def require_motion(signal: Signal, remedy: str) -> Motion:
    """Return what each channel measures, or say how to state it, or else to use ``remedy``."""
    if (motion := motion_of(signal)) is not None:
        return motion
    written = sorted(set(units_of(signal)))
    problem = "no units" if written == [""] else f"the units {written}, not all of them of motion"
    raise MetadataError(
        f"{signal.name} has {problem}. Scale it by the sensor's sensitivity if need be, and set "
        f".bearing.assign(units='g'), or 'm/s2' or 'mm/s'; or {remedy}."
    )
