"""Make a recording of a file's contents: each channel's own rate, start, speed and units."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, takewhile
from typing import Any

import numpy as np

from xbearing.bridge.clock import fit_rate, roundest
from xbearing.errors import InputError, MetadataError
from xbearing.reading import vocabulary as terms
from xbearing.reading.channels import Courses, choose_channels, find, kind, listing, matches
from xbearing.reading.contents import WHOLE, Contents, Request, Series, load
from xbearing.reading.vocabulary import meaning, number_in

# Rates this close, relatively, are one rate written with different care.
SAME_RATE = 1e-4
# A file that states a rate outside these has more likely stated it in another unit.
_PLAUSIBLE = (60, 1e7)
# Times with no unit that give such a rate in seconds would give an odd one in any other unit.
_PLAUSIBLE_UNITLESS = (999, 270_000)
# A start outside these years is an offset, or counts from another epoch.
_DATED = (np.datetime64("1990"), np.datetime64("2060"))
# A shorter vector, such as a filter's band, is no signal with a rate and units of its own.
_LONGEST_SETTING = 256
_PER_HERTZ = {"fr": 1, "rpm": 60}


class Recording:
    """An open file's chosen channels. What the request states overrides what the file does."""

    def __init__(self, contents: Contents, request: Request) -> None:
        self.contents, self.request, self.courses = contents, request, Courses()
        self.channels = choose_channels(contents, request, self.courses)
        self.records, self.size = self.channels[0].records, self.channels[0].size
        self.names = tuple(channel.name for channel in self.channels)
        for channel in self.channels:
            if channel.fault or channel.dtype.kind not in "iuf":
                raise InputError(channel.fault or "channel= picks time stamps. Choose a signal.")
        exact = all(np.can_cast(channel.dtype, np.float32) for channel in self.channels)
        self.dtype = np.dtype(np.float32 if exact else np.float64)
        self._used = set(self.names)
        self._starts: dict[Series, np.datetime64 | None] = {}
        self._adopt_named_facts()
        self.fs = self._sampling_rate()
        self.labels = contents.labels | self._recorded()
        self.speed = self._speed_column()
        self.fr = self._shaft_rate()
        self.units = tuple(map(self._units, self.channels))
        found = [*(each.name for each in contents.series), *contents.scalars, *contents.unread]
        self.left_out = [name for name in found if name not in self._used]

    def _adopt_named_facts(self) -> None:
        """Give a channel the variables that are named after it, as mic_fs and unit_mic are."""
        facts = self.contents.facts
        for name in self.contents.scalars:
            for own, _, rest in (name.rpartition("_"), name.partition("_")[::-1]):
                if own in self._used and meaning(rest)[0] in ("fs", "step", "units", "start"):
                    facts[f"{own}.{rest}"] = facts[name]
                    self._used.add(name)

    def _units(self, channel: Series) -> str:
        texts = {k: v.strip() for k, v in self._facts("units", channel) if isinstance(v, str)}
        near = _nearest(texts, channel)
        return str(self.request.units or channel.units or (near.pop() if len(near) == 1 else ""))

    def _sampling_rate(self) -> float:
        """Return the one rate of all channels, and refuse times with gaps whatever the rate."""
        given = self.request.fs
        stated = {c: c.fs or (None if given else self._stated("fs", c)) for c in self.channels}
        clocks = self._clocks(seek=not given and not all(stated.values()))
        fitted = {clock: self._fitted_rate(clock) for clock in set(clocks.values())}
        rates = {}
        for channel, own in stated.items():
            rate, doubt = fitted[clocks[channel]] if channel in clocks else (None, 0)
            if own and rate and not given and not math.isclose(own, rate, rel_tol=doubt + 1e-3):
                raise MetadataError(
                    f"It states a rate of {own:g} Hz, but its times give {rate:g} Hz. "
                    "Settle it with fs=."
                )
            rates[channel.name] = own or rate
        known = sorted(filter(None, rates.values()))
        lacking = len(known) < len(rates) and not given
        if known and (lacking or not math.isclose(known[0], known[-1], rel_tol=SAME_RATE)):
            shown = dict(zip(rates.values(), rates, strict=True)).items()
            listed = ", ".join(f"{name!r} has {f'{r:g} Hz' if r else 'none'}" for r, name in shown)
            raise MetadataError(f"Its signals differ in rate: {listed}. Choose with channel=.")
        if given is not None and not isinstance(given, str):
            return float(given)
        if not (given or known):
            raise MetadataError(self._no_rate(next(iter(fitted), None)))
        rate = self._named("fs", given) if given else known[0]
        if not _PLAUSIBLE[0] <= rate <= _PLAUSIBLE[1]:
            raise MetadataError(
                f"Its sampling rate comes to {rate:g} Hz, which is implausible for vibration. Pass "
                "the unit of its times, such as time_units='ms', 'min' or 'days', or fs= in Hz."
            )
        return float(rate)

    def _no_rate(self, clock: Series | None) -> str:
        if clock is not None:
            return (
                f"It states no sampling rate, and its column {clock.name!r} has no known unit. If "
                "those are times, pass their unit, such as time_units='s', 'ms', 'min' or 'days'; "
                f"or else fs= in Hz.{self._rate_hints()}"
            )
        return f"It states no sampling rate. Pass fs= in Hz.{self._rate_hints()}"

    def _rate_hints(self) -> str:
        hints = {"step": "too rounded to give the rate", "rate": "which may be another rate"}
        facts = self.contents.facts.items()
        found = [(name, value, hints.get(meaning(name)[0] or "")) for name, value in facts]
        return "".join(f" Its {k!r} is {v}, {hint}." for k, v, hint in found if hint)[:300]

    def _clocks(self, seek: bool) -> dict[Series, Series]:
        """Return each channel's clock. Under ``seek``, whatever rises is worth a message."""
        if self.request.time is False:
            return {}
        beside = [s for s in self.contents.series if s.shape == (1, self.size)]
        if self.request.time is not None:
            clocks = find(self.request.time, self.contents, "time")
            if len(clocks) > 1 or clocks[0] not in beside:
                raise InputError(f"time= must pick one of these: {listing(beside)}.")
            return dict.fromkeys(self.channels, clocks[0])
        chosen = set(self.channels)
        others = [s for s in beside if s not in chosen and kind(s) == "signal" and not s.fs]
        clocks = [s for s in beside if kind(s) == "time"]
        clocks += [s for s in others if _unit(s) and self.courses[s] == "rising"]
        # A column that rises in other units than time's is an angle or a temperature.
        others = [] if clocks else [s for s in others if not s.units]
        if seek or any(s.leading and self.courses[s] == "rising" for s in others):
            clocks += [s for s in others if self.courses[s] == "rising"]

        def closeness(channel: Series, clock: Series) -> tuple[int, ...]:
            shared = Counter(terms.words(channel.name)) & Counter(terms.words(clock.name))
            # In a table, a clock that has a name stands before its channels.
            before = (clock.column or 0) <= (channel.column or 0) and bool(not others)
            place = (clock.column or 0) if before and clock.dtype == clocks[0].dtype else 0
            return len(self._owner(clock.name)), shared.total(), place

        found = {}
        for channel in self.channels if clocks else ():
            groups = _groups(channel.name)
            own = [
                c for c in clocks if self._owner(c.name) in groups and c.fs in (None, channel.fs)
            ]
            if own:
                found[channel] = max(own, key=lambda clock: closeness(channel, clock))
        return found

    def _fitted_rate(self, clock: Series) -> tuple[float | None, float]:
        times, unit = load([clock])[0, 0], _unit(clock)
        try:
            rate, doubt = fit_rate(times, f"Its times, {clock.name!r},", "pass time=False and fs=")
        except MetadataError as error:
            raise InputError(str(error)) from None  # The file is at fault, and may be skipped.
        self._used.add(clock.name)
        if times.dtype.kind not in "mM" and self.request.time_units:
            unit = terms.seconds_per(self.request.time_units)
        timelike = (kind(clock) == "time" or clock.leading) and "(" not in clock.name
        if unit is None and timelike and not clock.units:
            unit = 1 if _PLAUSIBLE_UNITLESS[0] <= rate <= _PLAUSIBLE_UNITLESS[1] else None
        if unit is None:
            return None, 0
        first = times[0] if times.dtype.kind in "mM" else float(times[0]) * unit
        self._starts[clock] = terms.moment(first)
        return roundest(rate / unit, doubt), doubt

    def _recorded(self) -> dict[str, Any]:
        """Return the start if it is a date, and refuse channels that did not start together."""
        stated = {
            channel: next((terms.moment(v) for _, v in self._facts("start", channel)), None)
            for channel in self.channels
        }
        found = {}
        for starts in (stated, self._starts, {channel: channel.start for channel in self.channels}):
            known = {start: each.name for each, start in starts.items() if start is not None}
            if not known:
                continue
            first, last = min(known), max(known)
            if (apart := (last - first) / np.timedelta64(1, "s")) > 1e-3 + 1 / self.fs:
                raise MetadataError(
                    f"Its signals were not recorded together: {known[last]!r} starts {apart:g} s "
                    f"after {known[first]!r}. Choose with channel=."
                )
            if _DATED[0] < first < _DATED[1]:
                found["recorded"] = first.astype("M8[ns]")
        return found

    def _speed_column(self) -> tuple[Series, float] | None:
        """Return the series that gives the shaft rate, with its unit in hertz."""
        own, shapes = self.channels[0], (self.channels[0].shape, (1, self.records))
        columns = [s for s in self.contents.series if s.shape in shapes]
        columns = [
            s for s in columns if not (s.fs and own.fs) or abs(s.fs / own.fs - 1) < SAME_RATE
        ]
        argument = "rpm" if self.request.fr is None else "fr"
        if isinstance(given := getattr(self.request, argument), str):
            names = matches(given, (each.name for each in columns))
            units = {c: _hertz(argument, c.name, c.units) for c in columns if c.name in names}
        else:
            speeds = [
                c for c in columns if not given and kind(c) == "fr" and c not in self.channels
            ]
            speeds = [c for c in speeds if self._owner(c.name) in _groups(own.name)]
            units = {c: unit for c in speeds if (unit := _unit(c, "fr"))}
            units = units or {c: 1 / 60 for c in speeds if meaning(c.name, c.units)[0] != "fr"}
        if len(units) > 1:
            raise MetadataError(
                f"It has several speeds: {listing(list(units))}. Name one with rpm= or fr=."
            )
        return next(iter(units.items()), None)

    def _shaft_rate(self) -> float | np.ndarray | None:
        """Return Hz: one value, or one for each record and perhaps sample, as two dimensions."""
        if self.speed is not None:
            self._used.add(self.speed[0].name)
            speed = read_speed(*self.speed)
            # Some loggers state the speed in the first row, and pad the column with zeros.
            if (speed == speed[0, 0]).all() or not speed.ravel()[1:].any():
                return float(speed[0, 0])
            return speed if self.speed[0].shape == self.channels[0].shape else speed.T
        for argument, per_hertz in _PER_HERTZ.items():
            given = getattr(self.request, argument)
            if given is not None:
                return self._named(argument, given) if isinstance(given, str) else given / per_hertz
        rates = {self._stated("fr", each) or self._bare_rate(each) for each in self.channels}
        if len(rates) > 1:
            raise MetadataError("Its signals differ in speed. Choose with channel=, or pass rpm=.")
        return rates.pop()

    @cached_property
    def _owners(self) -> set[str]:
        """The variables, and the groups that hold a signal: each keeps its facts to itself."""
        least = min(_LONGEST_SETTING + 1, self.size)
        signals = [s for s in self.contents.series if s.size >= least and kind(s) == "signal"]
        names = [each.name for each in self.contents.series]
        found = {group for each in signals for group in _groups(each.name)}
        return found.union(self.contents.scalars, self.contents.unread, names)

    def _owner(self, name: str) -> str:
        return next((group for group in _groups(name)[1:] if group in self._owners), "")

    @cached_property
    def _by_owner(self) -> dict[tuple[str | None, str], dict[str, Any]]:
        found: dict[tuple[str | None, str], dict[str, Any]] = {}
        for name, value in self.contents.facts.items():
            if role := meaning(name)[0]:
                found.setdefault((role, self._owner(name)), {})[name] = value
        return found

    def _facts(self, role: str, channel: Series) -> Iterator[tuple[str, Any]]:
        """Yield a role's facts from the innermost group around a channel that has any."""
        found = (self._by_owner.get((role, group)) for group in _groups(channel.name))
        facts = next(filter(None, found), {})
        if role == "fr" and not facts:
            # A speed, unlike a sampling rate, holds for the other sensors too.
            facts = {
                k: v for (r, _), f in self._by_owner.items() if r == role for k, v in f.items()
            }
        self._used.update(facts)
        yield from facts.items()

    def _number(self, name: str) -> tuple[float, str | None]:
        """Return a fact's number, or else 0, and the units beside it or in its attribute."""
        number, units = number_in(self.contents.facts[name]) or (0, None)
        return number, units or str(self.contents.facts.get(f"{name}.units", "")) or None

    def _stated(self, role: str, channel: Series) -> float | None:
        """Return the rate in Hz that the facts nearest to a channel give for a role."""
        rates = {}
        for name, _ in self._facts(role, channel):
            number, units = self._number(name)
            if number > 0 and (unit := terms.hertz_per(units) if units else meaning(name)[1]):
                rates[name] = _in_hertz(number, unit)
        for name, value in self._facts("step", channel) if role == "fs" and not rates else ():
            units = self._number(name)[1] or terms.parse_name(name)[1]
            units = units or self._axis_units(name) or self.request.time_units or "s"
            step = value.removesuffix(units).replace(",", ".") if isinstance(value, str) else value
            with suppress(ValueError, TypeError, ZeroDivisionError):
                rates[name] = terms.rate_of_step(step, terms.seconds_per(units) or 0) or 0
        for each in self._rate_columns if role == "fs" else ():
            values = load([each]) * (meaning(each.name, each.units)[1] or 0)
            rates |= {f"{each.name} {rate:g}": float(rate) for rate in (values.min(), values.max())}
        near = sorted(filter(None, _nearest(rates, channel)))
        if near and not math.isclose(near[0], near[-1], rel_tol=SAME_RATE):
            raise MetadataError(
                f"It states several values for {role}: {rates} Hz. Settle it with {role}=."
            )
        return near[0] if near else None

    def _axis_units(self, step: str) -> str | None:
        """Return the unit of time or frequency that stands in a struct beside a step."""
        group = step.rpartition(".")[0]
        texts = [str(v) for k, v in self.contents.facts.items() if k.startswith(f"{group}.")]
        if group and any(map(terms.hertz_per, texts)):
            raise InputError(f"It holds spectra: {step!r} is in Hz. Export the time signals.")
        return next(filter(terms.seconds_per, texts), None) if group else None

    @cached_property
    def _rate_columns(self) -> list[Series]:
        sizes = (self.size, self.records)
        return [s for s in self.contents.series if kind(s) == "fs" and s.size in sizes]

    def _bare_rate(self, channel: Series) -> float | None:
        """Return a plain "rate" if it can only be the shaft's: far below a stated sampling rate."""
        rate = self._stated("rate", channel)
        return rate if rate and rate < (self._stated("fs", channel) or 0) / 100 else None

    def _named(self, argument: str, key: str) -> float:
        """Return, in Hz, the rate that the caller has named."""
        numbers = {k: pair for k in self.contents.facts if (pair := self._number(k))[0] > 0}
        found = {name: numbers[name] for name in matches(key, numbers)}
        if len(near := _nearest(found, self.channels[0])) != 1:
            listed = {name: number for name, (number, _) in list(numbers.items())[:20]}
            raise MetadataError(
                f"{argument}={key!r} must name one positive number among {listed}, or be one."
            )
        name, (number, units) = next(item for item in found.items() if item[1] in near)
        self._used.add(name)
        rate = _in_hertz(number, _hertz(argument, name, units))
        if argument == "fs" and rate < 1:
            raise MetadataError(
                f"{name!r} is {number:g}: a step, not a rate. Pass fs= in Hz, which is about "
                f"{1 / number:.6g} if that is in seconds."
            )
        return rate


def read_speed(column: Series, unit: float, span: slice = WHOLE) -> np.ndarray:
    """Return a speed in Hz, as ``(records, samples)``."""
    return np.asarray(np.abs(load([column], span)[0].astype(float)) / (1 / unit))


def _unit(series: Series, role: str = "time") -> float | None:
    """Return a clock's unit in seconds, or that of a series named as a speed in hertz."""
    found, unit = meaning(series.name, series.units)
    return 1 if series.dtype.kind in "mM" else unit if (found == "fr") == (role == "fr") else None


def _hertz(argument: str, name: str, units: str | None) -> float:
    """Return the hertz in a unit of a named rate: the file's own, or else the argument's."""
    role, implied = meaning(name, units)
    units = units or terms.split_units(name)[1]
    stated = terms.hertz_per(units) if units else implied if role in ("fs", "fr") else None
    if units and not stated and (argument == "fs" or terms.is_other_unit(units)):
        raise MetadataError(
            f"{name!r} is in {units!r}, which is not Hz or rpm. Convert it, and pass the value as "
            f"{argument}= here or to .bearing.assign."
        )
    return stated or 1 / _PER_HERTZ.get(argument, 1)


def _in_hertz(number: float, unit: float) -> float:
    return number / (1 / unit) if unit < 1 else round(number * unit, 9)


def _groups(name: str) -> list[str]:
    """Return a dotted name, and each that it lies within, out to the file itself."""
    return [*reversed(list(accumulate(name.split("."), "{}.{}".format))), ""]


def _nearest(values: Mapping[str, Any], channel: Series) -> set[Any]:
    """Return the values whose names share the most leading words with the channel's."""
    own = terms.words(channel.name)
    shared = {
        name: sum(takewhile(bool, map(str.__eq__, own, terms.words(name)))) for name in values
    }
    most = max(shared.values(), default=0)
    return {value for name, value in values.items() if shared[name] == most}
