"""An archive's files: what opening learns of each, and the tasks that read them later."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import getitem
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from xbearing.analysis.resample import checked_cast
from xbearing.errors import InputError
from xbearing.reading.contents import Request, load
from xbearing.reading.formats import open_file
from xbearing.reading.interpretation import Recording, read_speed
from xbearing.reading.paths import File

if TYPE_CHECKING:
    from xbearing.kernels.polyphase import Resampler

CHUNK_BYTES = 2**24


@dataclass(frozen=True)
class Cut:
    """How every file is cut: into windows of ``size``, ``step`` apart, perhaps at a new rate."""

    size: int
    step: int
    fs: float | None

    def resampler(self, fs: float) -> "Resampler | None":
        if self.fs is None or self.fs == fs:
            return None
        from xbearing.kernels.polyphase import Resampler

        return Resampler.between(fs, self.fs)

    def windows(self, rows: np.ndarray) -> np.ndarray:
        """Turn ``(channel, record, time)`` into a view, ``(record, window, channel, time)``."""
        return np.moveaxis(sliding_window_view(rows, self.size, -1)[:, :, :: self.step], 0, 2)


@dataclass(frozen=True, slots=True)
class Member:
    """One file, without its samples.

    ``count`` is its windows, in all its ``records``. ``speed`` is the name and unit of a column
    that varies; otherwise ``fr`` is one rate or one for each window, and NaN if unknown.
    """

    file: File
    request: Request
    stamp: tuple[bool, int]
    seekable: bool
    names: tuple[str, ...]
    units: tuple[str, ...]
    flat: tuple[str, ...]
    left_out: tuple[str, ...]
    labels: dict[str, Any]
    dtype: np.dtype
    fs: float
    fr: float | np.ndarray
    speed: tuple[str, float] | None
    records: int
    count: int


Piece = tuple[Member, range]


def survey(file: File, request: Request, cut: Cut) -> Member:
    """Learn what a file holds, reading as little as its format allows."""
    with open_file(file, request) as contents:
        found = Recording(contents, request)
        resampler = cut.resampler(found.fs)
        size = found.size if resampler is None else resampler.size(found.size)
        if size < cut.size:
            raise InputError(
                f"It has {size} samples, too few for one window of {cut.size}. "
                "Choose a shorter window."
            )
    count, fr, speed = (size - cut.size) // cut.step + 1, found.fr, None
    if isinstance(fr, np.ndarray) and found.speed and fr.shape[1] > 1:
        fr, speed = None, (found.speed[0].name, found.speed[1])
    flat = tuple(s.name for s, (course, _) in found.courses.known.items() if course == "constant")
    return Member(
        file,
        request,
        contents.stamp,
        seekable=contents.seekable and not found.records,
        names=found.names,
        units=found.units,
        flat=flat,
        left_out=tuple(found.left_out),
        labels=found.labels,
        dtype=found.dtype,
        fs=found.fs,
        fr=np.nan if fr is None else np.repeat(fr, count) if isinstance(fr, np.ndarray) else fr,
        speed=speed,
        records=found.records,
        count=count * (found.records or 1),
    )


def lazy_windows(members: Sequence[Member], cut: Cut, dtype: np.dtype) -> tuple[Any, Any]:
    """Return Dask arrays in equal chunks: ``(window, channel, time)``, and a speed that varies."""
    import dask.array as da
    from dask.base import tokenize

    shape = (len(members[0].names), cut.size)
    per_chunk = max(1, CHUNK_BYTES // (shape[0] * cut.size * dtype.itemsize))
    usual = Counter(member.count for member in members).most_common(1)[0][0]
    # Where files are alike, whole files fill a chunk and nothing need be rearranged.
    per_chunk = per_chunk // usual * usual or per_chunk
    groups = list(_groups(members, per_chunk))
    identity = [(str(m.file), vars(m.request) | {"reader": 0}, m.stamp, m.names) for m in members]
    token = tokenize(repr(identity), members[0].request.reader, cut, dtype)
    varies = any(member.speed for member in members)
    reads = {
        (f"read-{token}", n): (partial(_read, group, cut, dtype, varies),)
        for n, group in enumerate(groups)
    }
    counts = tuple(sum(len(windows) for _, windows in group) for group in groups)

    def array(name: str, part: int, sizes: tuple[int, ...], dtype: np.dtype) -> Any:
        parts = {(name, key[1], *(0,) * len(sizes)): (getitem, key, part) for key in reads}
        meta = np.empty((0,) * (len(sizes) + 1), dtype)
        whole = da.Array(reads | parts, name, (counts, *((n,) for n in sizes)), meta=meta)
        return whole.rechunk({0: per_chunk}, method="tasks")

    speed = array(f"speed-{token}", 1, shape[1:], np.dtype(float)) if varies else None
    return array(f"open_archive-{token}", 0, shape, dtype), speed


def _groups(members: Sequence[Member], per_chunk: int) -> Iterator[list[Piece]]:
    """Yield each task's pieces. A file that can only be read whole is never shared by two."""
    group: list[Piece] = []
    room = per_chunk
    for member in members:
        windows = range(member.count)
        while windows:
            taken = windows[:room] if member.seekable else windows
            group.append((member, taken))
            windows, room = windows[len(taken) :], room - len(taken)
            if room <= 0:
                yield group
                group, room = [], room % per_chunk or per_chunk
    if group:
        yield group


def _read(pieces: Sequence[Piece], cut: Cut, dtype: np.dtype, varies: bool) -> tuple[Any, Any]:
    count, first = sum(len(windows) for _, windows in pieces), 0
    result = np.empty((count, len(pieces[0][0].names), cut.size), dtype)
    speeds = np.empty((count, cut.size * varies))
    for member, windows in pieces:
        place, first = slice(first, first + len(windows)), first + len(windows)
        samples, speed = _windows(member, windows, cut, dtype)
        result[place].reshape(samples.shape)[:] = samples
        speeds[place] = speed if member.speed else np.reshape(member.fr, (-1, 1))
    return result, speeds


def _windows(member: Member, windows: range, cut: Cut, dtype: np.dtype) -> tuple[Any, Any]:
    whole, resampler = len(windows) == member.count, cut.resampler(member.fs)
    last = windows[-1] // (member.records or 1)
    wanted = range(windows[0] * cut.step, last * cut.step + cut.size)
    span = slice(wanted.start, wanted.stop) if resampler is None else resampler.source(wanted)
    part_of = None if whole else (member.file, member.stamp)
    request = replace(member.request, headers_only=False, part_of=part_of)
    with open_file(member.file, request, member.stamp) as contents:
        series = {each.name: each for each in contents.series}
        samples = checked_cast(load([series[name] for name in member.names], span), dtype, "It")
        speed = member.speed and read_speed(series[member.speed[0]], member.speed[1], span)
    if resampler is not None:
        samples = resampler.filter(samples, wanted, dtype)
    if isinstance(speed, np.ndarray):
        speed = speed if resampler is None else resampler.interpolate(speed, wanted, speed.dtype)
        speed = cut.windows(speed[np.newaxis]).reshape(-1, cut.size)
    return cut.windows(samples), speed
