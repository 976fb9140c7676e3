"""A file's single numbers and texts: what they amount to, and which channel they are about."""

import math
import re
from collections.abc import Mapping
from itertools import accumulate, takewhile
from numbers import Real
from typing import Any

from xbearing.errors import MetadataError
from xbearing.reading.contents import Series
from xbearing.reading.names import hertz_per, is_other_unit, meaning, split_units

PER_HERTZ = {"fr": 1, "rpm": 60}
_WORD = re.compile(r"[^\W\d_]+|\d+")


def unit_of(argument: str, name: str, units: str | None) -> float:
    """Return the hertz in a unit of a named rate: the file's own, or else the argument's."""
    role, implied = meaning(name, units)
    units = units or split_units(name)[1]
    if units and hertz_per(units) is None and (argument == "fs" or is_other_unit(units)):
        raise MetadataError(
            f"{name!r} is in {units!r}, which is not Hz or rpm. Convert it, and pass the value as "
            f"{argument}= here or to .bearing.assign."
        )
    stated = hertz_per(units) if units else implied if role in ("fs", "fr") else None
    return stated or 1 / PER_HERTZ.get(argument, 1)


def in_hertz(number: float, unit: float) -> float:
    return number / (1 / unit) if unit < 1 else round(number * unit, 9)


def groups(name: str) -> set[str]:
    """Return a dotted name, and each that it lies within."""
    return set(accumulate(name.split("."), "{}.{}".format))


def nearest(values: Mapping[str, Any], channel: Series) -> set[Any]:
    """Return the values whose names share the most leading words with the channel's."""
    own, shared = _WORD.findall(channel.name), {}
    for name in values:
        pairs = zip(own, _WORD.findall(name), strict=False)
        shared[name] = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
    most = max(shared.values(), default=0)
    return {value for name, value in values.items() if shared[name] == most}


def number_in(value: Any) -> tuple[float, str | None] | None:
    """Return a fact's number and units, unless it has none or reads two ways, as 25,600 does."""
    if isinstance(value, Real):
        return (float(value), None) if math.isfinite(value) else None
    match = re.fullmatch(
        r"(\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)\s*([^\d\s]\S*)?", str(value).strip(), re.I
    )
    if match is None:
        return None
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", match[1]) and (match[2] or "").lower() != "khz":
        return None
    return float(match[1].replace(",", ".")), match[2]
