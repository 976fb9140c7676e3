"""Choose a file's channels, and its time column."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from xbearing.errors import InputError
from xbearing.reading.contents import MAX_CHANNELS, Series
from xbearing.reading.names import meaning, split_units
from xbearing.reading.request import Key, Request


def distinct(series: Sequence[Series]) -> list[Series]:
    """Add its number to each name that stands twice."""
    counts = Counter(each.name for each in series)
    return [
        replace(each, name=f"{each.name}.{number}") if counts[each.name] > 1 else each
        for number, each in enumerate(series)
    ]


def matches(key: str, names: Iterable[str]) -> list[str]:
    """Return the names that a key stands for: itself, or else those with such a part or shape."""
    names = list(names)
    tests = (
        lambda name: name == key,
        lambda name: name == split_units(key)[0],
        lambda name: f".{key.replace('/', '.')}." in f".{name}.",
        lambda name: fnmatchcase(name, key) or fnmatchcase(name, f"*.{key}"),
    )
    return next(filter(None, (list(filter(test, names)) for test in tests)), [])


def find(key: Key, series: Sequence[Series], argument: str) -> list[Series]:
    """Return the series that a name, a glob or a number stands for."""
    if isinstance(key, str):
        names = matches(key, (each.name for each in series))
        found = [each for each in series if each.name in names]
    else:
        numbered = {
            n if each.column is None else each.column: each for n, each in enumerate(series)
        }
        numbered |= dict(enumerate(series, -len(series)))
        found = [numbered[key]] if key in numbered else []
    if not found:
        raise InputError(f"It has no {key!r}. Give {argument}= one of: {listing(series)}.")
    return found


def choose_channels(series: Sequence[Series], request: Request) -> list[Series]:
    """Return the channels asked for, or else all the signals of the common length."""
    series = [each for each in series if each.size > 1]
    others = [each for each in series if is_time(each) or is_speed(each)]
    for argument in ("time", "fr", "rpm"):
        key = getattr(request, argument)
        if isinstance(key, str) and matches(key, (each.name for each in series)):
            others += find(key, series, argument)
    if type(request.time) is int:
        others += find(request.time, series, "time")
    signals = [each for each in series if each not in others]
    if not signals and not (series and request.keys):
        raise InputError(
            f"It holds no signal: no vector, or matrix of up to {MAX_CHANNELS} channels, of real "
            "numbers other than times and speeds. Export the samples as such or, for text, check "
            "skip_rows=."
        )
    if not request.keys:
        return _of_common_length(signals, {each.size for each in series if is_time(each)})
    chosen: list[Series] = []
    for key in request.keys:
        found = find(key, series, "channel")
        chosen += [each for each in found if each not in others] or found
    if len(set(chosen)) < len(chosen):
        raise InputError(f"channel={request.channel!r} picks a signal twice. Name each once.")
    if len({each.size for each in chosen}) > 1:
        raise _unequal(chosen)
    return chosen


def choose_clock(series: Sequence[Series], size: int, request: Request) -> Series | None:
    """Return the column that times ``size`` samples."""
    if request.time is False:
        return None
    if request.time is not None:
        clock, *more = find(request.time, series, "time")
        if more or clock.size != size:
            raise InputError(f"time= must pick one column of {size} values: {listing(series)}.")
        return clock
    clocks = [each for each in series if is_time(each) and each.size == size]
    # A column that says it is time comes before one that only rises, as a row number does.
    return min(clocks, key=lambda each: meaning(each.name, each.units)[0] != "time", default=None)


def is_time(series: Series) -> bool:
    return series.is_time or series.dtype.kind in "mM" or _role(series) == "time"


def is_speed(series: Series) -> bool:
    return _role(series) in ("fr", "fs")


def listing(series: Sequence[Series]) -> str:
    """Describe series for a message."""
    names = [f"{each.name!r} ({each.size} samples)" for each in series[:20]]
    return ", ".join(names) + (", ..." if len(series) > 20 else "")


def _role(series: Series) -> str | None:
    return meaning(series.name, series.units)[0]


def _of_common_length(signals: Sequence[Series], timed: set[int]) -> list[Series]:
    # Short vectors are settings or slow sensors, however many there are.
    longest = max(each.size for each in signals)
    rivals = [each for each in signals if each.size * 10 >= longest]
    if longest in timed:
        # That is the recording, and the rest of a workspace was computed from it.
        rivals = [each for each in rivals if each.size == longest]
    (size, count), *rest = Counter(each.size for each in rivals).most_common(2)
    if rest and rest[0][1] == count:
        raise _unequal(rivals)
    return [each for each in rivals if each.size == size]


def _unequal(series: Sequence[Series]) -> InputError:
    return InputError(f"Its signals differ in length: {listing(series)}. Choose with channel=.")
