"""What the names, units and stated values in a file mean."""

import math
import re
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from xbearing.bridge.clock import SECONDS_PER_UNIT, roundest

_MICRO = "[u\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]"
_VIBRATION = rf"m?g|gs|m?v|volts?|(m|mm|{_MICRO}m|in)/s(ec)?(\^?2|²|/s)?"
_UNIT = re.compile(
    rf"(m|{_MICRO}|n)?s|secs?|(milli|micro|nano)?seconds?|k?hz|rpm|[1ru]/min|{_VIBRATION}|m?a|k?pa|"
    rf"k?n|nm|m|mm|{_MICRO}m|in|counts?|°[cf]?|deg|rad(/s)?|bar|db|%|-",
    re.IGNORECASE,
)
_LONG_UNITS = {r"min(ute)?s?": 60.0, r"h(r|our)?s?": 3600.0, r"d(ays?)?": 86_400.0}
_HERTZ_PER_UNIT = {
    r"hz|hertz|[sr]ps|(1|sa?|samples|rev)/s(ec)?": 1,
    r"k(hz|sps|(sa?|samples)/s(ec)?)": 1000,
    r"[ru]pm|([1ru]|rev|tr|giri|obr|\u043e\u0431)/(min|мин)|min\^?[-⁻][1¹]": 1 / 60,
    r"rad/s(ec)?": 1 / math.tau,
}
_SHAFT = r"([a-z]*\d+|shaft|motor|rotor|running|rotation(al)?|rotating)"
_ROLES = {
    # Dewesoft names the times of its channel AI_1 Data1_time_AI_1.
    "time": r"t|(elapsed|rel(ative)?|abs(olute)?|date)?time(stamps?|vector|axis|\d+)?|seconds|zeit|"
    r"data\d+time\w+",
    "fs": r"fs|sr|srate|fsamp(le)?|sampl(e|ing)(rate|freq(uency)?)",
    "step": r"dt|delta[tx]|timestep|x?increment|(t|sampl(e|ing))(interval|period)",
    "fr": rf"fr|{_SHAFT}?(speed)?rpm|{_SHAFT}?speed|{_SHAFT}(rate|freq(uency)?)|shaft|drehzahl",
    "rate": r"rate",
    "start": r"t0|start(date)?(time|value)|recorded|date",
    "units": r"units?",
    "label": r"y|(fault)?(labels?|class(es)?|type)|fault|target|flags?|valid|stat(e|us)|trigger",
    "frequency": r"f|fr[eé][qc]\w*|orders?",
}


def is_unit(text: str) -> bool:
    """Tell whether a text is a common unit, perhaps in brackets."""
    return bool(_UNIT.fullmatch(text.strip("[]() ")))


@lru_cache(maxsize=256)
def is_vibration(units: str | None) -> bool:
    """Tell whether a unit is one that a vibration sensor measures in."""
    return bool(re.fullmatch(_VIBRATION, units or "", re.IGNORECASE))


def is_other_unit(units: str | None) -> bool:
    """Tell whether a text is a common unit of something that is no rate."""
    return units is not None and units != "-" and is_unit(units) and hertz_per(units) is None


def split_units(heading: str) -> tuple[str, str | None]:
    """Part ``"Time [ms]"`` into name and units, but leave ``"Accel (DE)"`` whole."""
    match = re.fullmatch(r"(.+?)\s*(\[([^\d\]][^\]]*|1/\w+)\]|\((.+)\))", heading)
    if match and (match[3] or is_unit(match[4]) or hertz_per(match[4])):
        return match[1], (match[3] or match[4]).strip()
    return heading, None


@lru_cache(maxsize=4096)
def parse_name(name: str, units: str | None = None) -> tuple[str, str | None]:
    """Return the last part of a name without case or spacing, and the units given or within it."""
    name, bracketed = split_units(name)
    name = re.sub(r"([a-z])(Hz|Ms)$", r"\1 \2", name.rpartition(".")[2] or name)
    words, units = re.findall(r"[^\W_]+", name.lower()), units or bracketed
    last = name.rpartition(",")[2].strip()
    units = units or (last if hertz_per(last) and last.lower() != "rpm" else None)
    if len(words) > 1 and (is_unit(words[-1]) or seconds_per(words[-1])):
        suffix = words.pop()
        units, words = units or suffix, words[:-1] if words[-1] == "in" else words
    return "".join(words), units


@lru_cache(maxsize=4096)
def meaning(name: str, units: str | None = None) -> tuple[str | None, float | None]:
    """Return the role that a name states, and its unit in seconds or hertz if that is known."""
    stem, units = parse_name(name, units)
    role = next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, stem)), None)
    if role not in ("fs", "fr", "rate"):
        unit = seconds_per(units or (stem if len(stem) > 1 else ""))
        # T is as often a torque, a temperature or a tangential axis.
        return None if stem == "t" and not unit and is_unit(units or "") else role, unit
    # With a capital, Fr is a radial load or a front right wheel.
    if is_other_unit(units) or (stem == "fr" and not units and not name.endswith("fr")):
        return None, None
    if not units:
        # A bare "speed" could be in either unit.
        units = "rpm" if stem.endswith("rpm") else "hz" if role != "fr" or stem == "fr" else ""
    return role, hertz_per(units)


@lru_cache(maxsize=256)
def seconds_per(units: str) -> float | None:
    """Return a unit of time in seconds."""
    units = re.sub(f"^{_MICRO}", "u", units.strip().lower())
    return SECONDS_PER_UNIT.get(units) or _look_up(_LONG_UNITS, units)


@lru_cache(maxsize=256)
def hertz_per(units: str) -> float | None:
    """Return a unit of rate in hertz."""
    return _look_up(_HERTZ_PER_UNIT, units.strip().lower())


def number_in(value: Any) -> tuple[float, str | None] | None:
    """Return a value's number and units, unless it has none or reads two ways, as 25,600 does."""
    if isinstance(value, Real):
        return (float(value), None) if math.isfinite(value) else None
    match = re.fullmatch(r"(\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?)\s*([^\d\s]\S*)?", str(value).strip())
    if match is None:
        return None
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", match[1]) and (match[2] or "").lower() != "khz":
        return None
    return float(match[1].replace(",", ".")), match[2]


@lru_cache(maxsize=256)
def rate_of_step(step: float | str, unit: float = 1) -> float | None:
    """Return the rate behind a time step, unless that is written with too few digits to tell."""
    number, doubt = float(step), 1e-7
    if not 0 < number < math.inf:
        return None
    if isinstance(step, str):
        doubt = 0.51 * 10.0 ** int(Decimal(step).as_tuple().exponent) / number
    rate = roundest(1 / (number * unit), doubt)
    exact = math.isclose(rate * number * unit, 1)
    return rate if doubt < (6e-3 if exact else 5e-5) else None


def moment(value: Any) -> np.datetime64 | None:
    """Return a start in UTC: from a stamp, a text with the year first, or seconds after 1970."""
    with suppress(ValueError, TypeError, OverflowError):
        if isinstance(value, np.timedelta64):
            value = value / np.timedelta64(1, "s")
        if isinstance(value, Real):
            return np.datetime64(round(float(value) * 1e6), "us")
        if not isinstance(value, str) or re.match(r"\d{4}([-/]\d\d){2}[ T]\d", value):
            stamp = pd.Timestamp(value)
            return None if pd.isna(stamp) else stamp.to_datetime64().astype("M8[us]")
    return None


@lru_cache(maxsize=4096)
def words(name: str) -> list[str]:
    """Return a name's runs of letters and of digits."""
    return re.findall(r"[^\W\d_]+|\d+", name)


def _look_up(table: dict[str, float], units: str) -> float | None:
    return next((size for pattern, size in table.items() if re.fullmatch(pattern, units)), None)
