"""What the names and units in a file mean."""

import re
from functools import lru_cache
from typing import Literal

from xbearing.bridge.metadata import SECONDS_PER_UNIT

Role = Literal["time", "fs", "step", "fr", "rate"]

_MICRO = "[u\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]"
_UNIT = re.compile(
    rf"(m|{_MICRO}|n)?s|secs?|(milli|micro|nano)?seconds?|k?hz|rpm|[1ru]/min|m?g|gs|m?v|m?a|k?pa|"
    rf"k?n|nm|(m|mm|{_MICRO}m|in)(/s(ec)?(\^?2|\N{{SUPERSCRIPT TWO}}|/s)?)?|volts?|counts?|"
    r"\N{DEGREE SIGN}[cf]?|deg|rad(/s)?|bar|db|%|-",
    re.IGNORECASE,
)
_HERTZ_PER_UNIT = {
    r"hz|hertz|[sr]ps|(1|sa?|samples|rev)/s(ec)?": 1,
    r"k(hz|sps|(sa?|samples)/s(ec)?)": 1000,
    r"rpm|([1ru]|rev)/min": 1 / 60,
}
_SHAFT = r"([a-z]*\d+|shaft|motor|rotor|running|rotation(al)?|rotating)"
_ROLES: dict[Role, str] = {
    # Dewesoft names the times of its channel AI_1 Data1_time_AI_1.
    "time": r"t|(elapsed|rel(ative)?|abs(olute)?|date)?time(stamps?|vector|axis)?|seconds|zeit|"
    r"data\d+time\w+",
    "fs": r"fs|sr|srate|fsamp(le)?|sampl(e|ing)(rate|freq(uency)?)",
    "step": r"dt|deltat|timestep|sampl(e|ing)(interval|period)",
    "fr": rf"fr|{_SHAFT}?(speed)?rpm|{_SHAFT}?speed|{_SHAFT}(rate|freq(uency)?)|shaft|drehzahl",
    "rate": r"rate",
}


def is_unit(text: str) -> bool:
    """Tell whether a text is a common unit, perhaps in brackets."""
    return bool(_UNIT.fullmatch(text.strip("[]() ")))


def split_units(heading: str) -> tuple[str, str | None]:
    """Part ``"Time [ms]"`` into name and units, but leave ``"Accel (DE)"`` whole."""
    match = re.fullmatch(r"(.+?)\s*(\[([^\d\]][^\]]*|1/min)\]|\((.+)\))", heading)
    if match and (match[3] or is_unit(match[4])):
        return match[1], (match[3] or match[4]).strip()
    return heading, None


@lru_cache(maxsize=1024)
def meaning(name: str, units: str | None = None) -> tuple[Role | None, float | None]:
    """Return the role that a name states, and its unit in seconds or hertz if that is known."""
    name, bracketed = split_units(name)
    name = re.sub(r"([a-z])(Hz|Ms)$", r"\1 \2", name.rpartition(".")[2] or name)
    words = re.findall(r"[^\W_]+", name.lower())
    units = units or bracketed
    if len(words) > 1 and is_unit(words[-1]):
        suffix = words.pop()
        units = units or suffix
        words = words[:-1] if words[-1] == "in" else words
    stem = "".join(words)
    role = next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, stem)), None)
    if role in ("time", "step", None):
        unit = seconds_per(units or stem)
        # T is as often a torque, a temperature or a tangential axis.
        return None if stem == "t" and not unit and is_unit(units or "") else role, unit
    # With a capital, Fr is a radial load or a front right wheel.
    if is_other_unit(units) or (stem == "fr" and not units and not name.islower()):
        return None, None
    if not units:
        # A bare "speed" could be in either unit.
        units = "rpm" if stem.endswith("rpm") else "hz" if role != "fr" or stem == "fr" else ""
    return role, hertz_per(units)


def seconds_per(units: str) -> float | None:
    """Return a unit of time in seconds."""
    units = re.sub(f"^{_MICRO}", "u", units.strip().lower())
    return SECONDS_PER_UNIT.get(units.replace("secs", "s").replace("msec", "ms"))


def hertz_per(units: str) -> float | None:
    """Return a unit of rate in hertz."""
    found = (v for k, v in _HERTZ_PER_UNIT.items() if re.fullmatch(k, units.strip().lower()))
    return next(found, None)


def is_other_unit(units: str | None) -> bool:
    """Tell whether a text is a common unit of something that is no rate."""
    return units is not None and units != "-" and is_unit(units) and hertz_per(units) is None
