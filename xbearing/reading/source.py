"""Make a recording of a file's contents: its channels, sampling rate, shaft rate and units."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from xbearing.errors import InputError, MetadataError
from xbearing.reading import facts, selection
from xbearing.reading.clock import fit_rate, roundest
from xbearing.reading.contents import Contents, Series, load
from xbearing.reading.formats import open_file
from xbearing.reading.names import Role, hertz_per, meaning, seconds_per
from xbearing.reading.request import Request

# Rates this close, relatively, are one rate written with different care.
SAME_RATE = 1e-4
# In seconds, times that give this rate are credible; in milliseconds they would mean megahertz.
_LEAST_UNITLESS_RATE = 999
# A shorter vector, such as a filter's band, is no signal with a rate and units of its own.
_LONGEST_SETTING = 256


@contextmanager
def open_source(path: Path, request: Request) -> Iterator["Source"]:
    """Open a file and choose its channels."""
    with open_file(path, request) as contents:
        contents.series = selection.distinct(contents.series)
        yield Source(contents, selection.choose_channels(contents.series, request), request)


@dataclass(frozen=True)
class Source:
    """An open file. What the request states overrides what the file does."""

    contents: Contents
    channels: list[Series]
    request: Request

    @property
    def size(self) -> int:
        return self.channels[0].size

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.channels)

    @property
    def dtype(self) -> np.dtype:
        """float32 if that holds the stored values exactly, or else float64."""
        if any(channel.dtype.kind not in "iuf" for channel in self.channels):
            raise InputError("channel= picks time stamps. Choose a signal.")
        exact = all(np.can_cast(channel.dtype, np.float32) for channel in self.channels)
        return np.dtype(np.float32 if exact else np.float64)

    @property
    def left_out(self) -> list[str]:
        """The series that the default passes over, other than a time or speed column in use."""
        series = [] if self.request.keys else self.contents.series
        used = [*self.channels, *self._speeds()]
        return [
            each.name
            for each in series
            if each.size != self.size or not (each in used or selection.is_time(each))
        ]

    def units(self) -> tuple[str, ...]:
        """Return each channel's units, or an empty text."""
        found = []
        for channel in self.channels:
            texts = {
                name: value.strip()
                for name, value in self._own_facts(channel).items()
                if isinstance(value, str) and re.fullmatch(r"(.*\.)?units?", name.lower())
            }
            near = facts.nearest(texts, channel)
            stated = near.pop() if len(near) == 1 else ""
            found.append(str(self.request.units or channel.units or stated))
        return tuple(found)

    def fs(self) -> float:
        """Return the sampling rate, and refuse a time column with gaps whatever the rate."""
        clock = selection.choose_clock(self.contents.series, self.size, self.request)
        fitted = None if clock is None else self._fitted_rate(clock)
        if isinstance(self.request.fs, str):
            return self._named("fs", self.request.fs)
        if self.request.fs is not None:
            return float(self.request.fs)
        rates = {channel.fs or self._stated("fs", channel) for channel in self.channels}
        stated = sorted(rate for rate in rates if rate)
        if stated and not math.isclose(stated[0], stated[-1], rel_tol=SAME_RATE):
            raise MetadataError(f"Its signals have the rates {stated} Hz. Choose with channel=.")
        if stated and fitted and not math.isclose(stated[0], fitted[0], rel_tol=fitted[1] + 1e-3):
            raise MetadataError(
                f"It states a rate of {stated[0]:g} Hz, but its times give {fitted[0]:g} Hz. "
                "Settle it with fs=."
            )
        if stated or fitted:
            return float(stated[0] if stated or not fitted else fitted[0])
        if clock is not None:
            raise MetadataError(
                f"It states no sampling rate, and its column {clock.name!r} has no unit. "
                "Pass time_units='s' or 'ms' if those are times, or else fs= in Hz."
            )
        numbers = [name for name, value in self.contents.facts.items() if facts.number_in(value)]
        hint = f", or the name of the number that holds it: {numbers[:20]}" if numbers else ""
        raise MetadataError(f"It states no sampling rate. Pass fs= in Hz{hint}.")

    def fr(self) -> float | np.ndarray | None:
        """Return the shaft rate in Hz: one value, one for each sample, or none."""
        if speeds := self._speeds():
            return _speed(speeds)
        for argument, per_hertz in facts.PER_HERTZ.items():
            given = getattr(self.request, argument)
            if given is not None:
                return self._named(argument, given) if isinstance(given, str) else given / per_hertz
        rates = {
            self._stated("fr", channel) or self._bare_rate(channel) for channel in self.channels
        }
        if len(rates) > 1:
            raise MetadataError("Its signals differ in speed. Choose with channel=, or pass rpm=.")
        return rates.pop()

    def _speeds(self) -> dict[Series, float]:
        """Return the columns that give the shaft rate, each with its unit in hertz."""
        columns = [each for each in self.contents.series if each.size == self.size]
        for argument in facts.PER_HERTZ:
            given = getattr(self.request, argument)
            if isinstance(given, str) and selection.matches(given, (c.name for c in columns)):
                named = selection.find(given, columns, argument)
                return {each: facts.unit_of(argument, each.name, each.units) for each in named}
            if given is not None:
                return {}
        meanings = {c: meaning(c.name, c.units) for c in columns if c not in self.channels}
        return {each: unit for each, (role, unit) in meanings.items() if role == "fr" and unit}

    def _own_facts(self, channel: Series) -> dict[str, Any]:
        """Return the facts but for those in a struct or group of other signals."""
        signals = (each for each in self.contents.series if each.size > _LONGEST_SETTING)
        others = {group for each in signals for group in facts.groups(each.name)}
        others -= facts.groups(channel.name)
        return {k: v for k, v in self.contents.facts.items() if k.rpartition(".")[0] not in others}

    def _fitted_rate(self, clock: Series) -> tuple[float, float] | None:
        times = load([clock])[0]
        rate, doubt = fit_rate(times, clock.name)
        unit = 1 if times.dtype.kind in "mM" else meaning(clock.name, clock.units)[1]
        if self.request.time_units and times.dtype.kind not in "mM":
            unit = seconds_per(self.request.time_units)
        if unit is None and (clock.units or rate < _LEAST_UNITLESS_RATE):
            return None
        return roundest(rate / (unit or 1), doubt), doubt

    def _stated(self, role: Role, channel: Series) -> float | None:
        """Return the rate in Hz that the facts nearest to a channel give for a role."""
        rates = {}
        # A speed, unlike a sampling rate, holds for the other sensors too.
        stated = self._own_facts(channel) if role == "fs" else self.contents.facts
        for name, value in stated.items():
            found, unit = meaning(name)
            number, units = facts.number_in(value) or (0, None)
            if number > 0 and found == role and (unit := hertz_per(units) if units else unit):
                rates[name] = facts.in_hertz(number, unit)
            # A step in text has been rounded, and would make the rate drift.
            elif number > 0 and (found, role) == ("step", "fs") and not isinstance(value, str):
                rates[name] = roundest(1 / (number * (unit or 1)), 1e-7)
        near = sorted(facts.nearest(rates, channel))
        if near and not math.isclose(near[0], near[-1], rel_tol=SAME_RATE):
            raise MetadataError(
                f"It states several values for {role}: {rates} Hz. Settle it with {role}=."
            )
        return near[0] if near else None

    def _bare_rate(self, channel: Series) -> float | None:
        """Return a plain "rate" if it can only be the shaft's: far below a stated sampling rate."""
        rate, fs = self._stated("rate", channel), self._stated("fs", channel)
        return rate if rate and fs and rate < fs / 100 else None

    def _named(self, argument: str, key: str) -> float:
        """Return, in Hz, the rate that the caller has named."""
        numbers = {k: pair for k, v in self.contents.facts.items() if (pair := facts.number_in(v))}
        found = {name: numbers[name] for name in selection.matches(key, numbers)}
        near = facts.nearest(found, self.channels[0])
        if len(near) != 1 or not min(near)[0] > 0:
            listed = {name: number for name, (number, _) in numbers.items()}
            raise MetadataError(
                f"{argument}={key!r} must name one positive number among {listed}, or be one."
            )
        name, (number, units) = next(item for item in found.items() if item[1] in near)
        rate = facts.in_hertz(number, facts.unit_of(argument, name, units))
        if argument == "fs" and rate < 1:
            raise MetadataError(
                f"{name!r} is {number:g}: a step, not a rate. Pass fs= in Hz, which is about "
                f"{1 / number:.6g} if that is in seconds."
            )
        return rate


def _speed(units: Mapping[Series, float]) -> float | np.ndarray:
    if len(units) > 1:
        raise MetadataError(
            f"It has several speeds: {selection.listing(list(units))}. Name one with rpm= or fr=."
        )
    ((column, unit),) = units.items()
    speed = np.abs(load([column])[0].astype(float)) / (1 / unit)
    return float(speed[0]) if (speed == speed[0]).all() else speed
