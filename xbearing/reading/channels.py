"""Tell a file's vibration from its clocks, speeds, flags and spectra, and choose the channels."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache

import numpy as np

from xbearing.errors import InputError
from xbearing.reading.contents import HEAD, Contents, Key, Request, Series
from xbearing.reading.vocabulary import hertz_per, is_vibration, meaning, parse_name, split_units

# A flag or a label has no more levels than this.
_LEVELS = 16
_MOST_JUDGED = 2**22


@dataclass
class Courses:
    """How each series runs, read on demand.

    That is "lively" as vibration is, "rising" as a clock, "constant", in "steps" as a label, on a
    few whole "levels", or "steady" about a large value as a speed.
    """

    known: dict[Series, tuple[str, np.ndarray]] = field(default_factory=dict)

    def __getitem__(self, series: Series) -> str:
        if series not in self.known:
            self.known[series] = _course(series)
        return self.known[series][0]

    def is_vibration(self, series: Series, peers: Sequence[Series]) -> bool:
        """Judge a series that is not lively beside those that are: a dead sensor must stay."""
        course, values = self[series], self.known[series][1]
        if course == "levels":
            return len(np.unique(values)) > 2 and all(map(_is_integer, peers))
        family = _family(series.name)
        if course == "constant" and not family and series.column is not None:
            # In columns with no names, only what stands before the clock is surely no sensor.
            clocks = [each for each, (course, _) in self.known.items() if course == "rising"]
            return all((each.column or 0) < series.column for each in clocks)
        alike = [each for each in peers if _is_integer(each) == _is_integer(series)]
        sibling = any(_family(each.name) == family for each in (peers if family else alike))
        if course == "constant" and not sibling:
            whole = values.any() and not (values % 1).any()
            return bool(alike) and not whole and not _is_label(series.name)
        return sibling and course in ("constant", "steady")


def matches(key: str, names: Iterable[str]) -> list[str]:
    """Return the names that a key stands for: itself, or else those with such a part or shape."""
    names, bare = list(names), split_units(key)[0]
    tests = (
        lambda name: name == key,
        lambda name: name == bare,
        lambda name: f".{key.replace('/', '.')}." in f".{name}.",
        lambda name: fnmatchcase(name, key) or fnmatchcase(name, f"*.{key}"),
    )
    return next(filter(None, (list(filter(test, names)) for test in tests)), [])


def find(key: Key, contents: Contents, argument: str) -> list[Series]:
    """Return the series that a name, a glob or a number stands for."""
    series = contents.series
    if isinstance(key, str):
        names = set(matches(key, (each.name for each in series)))
        found = [each for each in series if each.name in names]
        if not found and (unread := matches(key, contents.unread)):
            raise _unreadable(unread[0], contents)
    else:
        # A table's numbers count its text columns too.
        table = all(each.column is not None and not each.row for each in series)
        numbered = {each.column if table else n: each for n, each in enumerate(series)}
        found = [
            each for each in [(numbered | dict(enumerate(series, -len(series)))).get(key)] if each
        ]
    if not found:
        raise InputError(f"It has no {key!r}. Give {argument}= one of: {listing(series)}.")
    return found


def choose_channels(contents: Contents, request: Request, courses: Courses) -> list[Series]:
    """Return the channels asked for, or else the vibration signals of the longest length."""
    series = [each for each in contents.series if each.size > 1]
    named = find(request.time, contents, "time") if type(request.time) is int else []
    for key in (request.time, request.fr, request.rpm):
        if isinstance(key, str) and matches(key, (each.name for each in series)):
            named += find(key, contents, "")
    signals = [each for each in series if each not in named and kind(each) == "signal"]
    if not request.keys:
        return _by_default(contents, signals, courses)
    chosen: list[Series] = []
    for key in request.keys:
        found = find(key, contents, "channel")
        own = [each for each in found if each not in named and kind(each) == "signal"]
        chosen += _vibrating(own, courses) or found
    if len(set(chosen)) < len(chosen):
        raise InputError(f"channel={request.channel!r} picks a signal twice. Name each once.")
    if len({each.shape for each in chosen}) > 1:
        raise _unequal(chosen)
    return chosen


def kind(series: Series) -> str:
    """Return what a series is by its type, name and unit: "time", "fr", "signal" or another."""
    if series.dtype.kind in "mM":
        return "time"
    return _named_kind(series.name, series.units) or series.kind or "signal"


@lru_cache(maxsize=4096)
def _named_kind(name: str, units: str | None) -> str | None:
    role, units = meaning(name, units)[0], parse_name(name, units)[1] or ""
    if role in ("time", "fs", "fr") or hertz_per(units) == 1 / 60:
        return role if role in ("time", "fs") else "fr"
    return "spectrum" if hertz_per(units) or units.lower().startswith("db") else None


def listing(series: Sequence[Series]) -> str:
    """Describe series for a message."""
    names = [f"{each.name!r} ({math.prod(each.shape)} samples)" for each in series[:20]]
    return ", ".join(names) + (", ..." if len(series) > 20 else "")


def _by_default(contents: Contents, signals: list[Series], courses: Courses) -> list[Series]:
    timed = {each.size for each in contents.series if kind(each) == "time"}
    axes = {
        each.size: each.name
        for each in contents.series
        if kind(each) == "spectrum" or meaning(each.name, each.units)[0] == "frequency"
        if each.size not in timed
        and courses[each] == "rising"
        and (each.leading or not each.column)
    }
    spectra = [each for each in signals if each.size in axes and not each.fs]
    spectra += [each for each in contents.series if each.kind == "spectrum"]
    signals = [each for each in signals if each.size not in axes or each.fs]
    signals = _vibrating(signals, courses)
    # Even alone, a label is no signal if it is called so, or if something else was passed over.
    signals = [
        each
        for each in signals
        if not (_is_label(each.name) and courses[each] in ("steps", "levels"))
        if not (contents.unread and courses[each] == "steps")
    ]
    unread = max(contents.unread, key=lambda name: contents.unread[name][1], default="")
    hidden = contents.unread[unread][1] if unread else 0
    longest = max(signals, key=lambda each: math.prod(each.shape), default=None)
    most = math.prod(longest.shape) if longest else 0
    if longest is None or longest.size not in timed:
        if hidden > most:
            raise _unreadable(unread, contents)
        if any(each.size > most for each in spectra):
            raise InputError(
                f"It holds spectra, along a frequency axis: {listing(spectra)}. Export the time "
                "signals, or pick them with channel=."
            )
    if longest is None:
        found = listing(contents.series) or ", ".join([*contents.scalars, *contents.unread][:20])
        raise InputError(
            f"It holds no signal: no vector or matrix of real numbers other than times and speeds, "
            f"only {found or 'headers'}. Export the samples as such, or pick them with channel=."
        )
    # Short vectors are settings or slow sensors. If the longest have times, they are the
    # recording, and the rest of a workspace was computed from them.
    rivals = [each for each in signals if math.prod(each.shape) * 10 > most]
    counts = Counter(each.shape for each in rivals)
    if counts.pop(longest.shape) <= max(counts.values(), default=0) and longest.size not in timed:
        raise _unequal(rivals)
    return [each for each in rivals if each.shape == longest.shape]


def _vibrating(signals: list[Series], courses: Courses) -> list[Series]:
    """Drop what runs as no vibration does, if something is left that is not far shorter."""
    if len(signals) < 2:
        return signals
    lively = [each for each in signals if courses[each] == "lively"]
    longest = max(each.size for each in signals if courses[each] != "rising" or each is signals[0])
    if not any(math.prod(each.shape) * 10 > longest for each in lively):
        return [each for each in signals if courses[each] != "rising"] or signals[1:]
    return [s for s in signals if courses[s] == "lively" or courses.is_vibration(s, lively)]


def _course(series: Series) -> tuple[str, np.ndarray]:
    if series.kind == "signal" or series.records or is_vibration(series.units):
        return "lively", np.empty(0)
    values = np.atleast_2d(series.head() if series.head else series.read(slice(HEAD)))[series.row]
    if len(set(values.tolist())) <= _LEVELS or np.count_nonzero(values[1:] < values[:-1]) < 3:
        values = np.atleast_2d(series.read(slice(_MOST_JUDGED)))[series.row]
    values = values[np.isfinite(values)].astype(float)
    moves = (values[1:] > values[:-1]).astype(np.int8) - (values[1:] < values[:-1])
    up, changes = int(np.count_nonzero(moves > 0)), int(np.count_nonzero(moves))
    low, high = (values.min(), values.max()) if changes else (0, 0)
    if not changes:
        return "constant", values[:1]
    # A clock may wrap around, or be coarser than the samples.
    if up >= max(min(8, max(3, len(moves))), len(moves) / 128, 100 * (changes - up)):
        return "rising", values[:1]
    if 16 * changes < len(moves) and not (moves[1:] * moves[:-1]).any():
        return "steps", values[:1]
    if not (values % 1).any() and len(levels := np.unique(values)) <= min(_LEVELS, len(moves) / 4):
        return "levels", levels
    return "steady" if low > max(60, 0.9 * high) else "lively", values[:1]


def _is_label(name: str) -> bool:
    # A y is as often an axis.
    return meaning(name)[0] == "label" and parse_name(name)[0] != "y"


def _is_integer(series: Series) -> bool:
    return series.integer or series.dtype.kind in "iu"


def _family(name: str) -> str:
    """Return a name without the number or axis that tells it from its siblings."""
    return re.sub(r"[\W\d_]|^[xyz](?![a-z])|[xyz]$", "", name.lower())


def _unequal(series: Sequence[Series]) -> InputError:
    return InputError(f"Its signals differ in length: {listing(series)}. Choose with channel=.")


def _unreadable(name: str, contents: Contents) -> InputError:
    others = f", or pick with channel= from {listing(contents.series)}" if contents.series else ""
    return InputError(
        f"Its {name!r} holds {contents.unread[name][0]}, which cannot be read as a signal. Save "
        f"the samples as a real vector or matrix, convert them with reader={others}."
    )
