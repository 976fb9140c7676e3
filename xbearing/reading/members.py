"""An archive's files: what opening learns of each, and the tasks that read them later."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from xbearing.analysis.resample import narrow
from xbearing.errors import InputError
from xbearing.reading.contents import load
from xbearing.reading.request import Request
from xbearing.reading.source import open_source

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


@dataclass(frozen=True)
class Member:
    """One file, without its samples. ``count`` is its windows, and ``fr`` is NaN if unknown."""

    path: Path
    request: Request
    stamp: tuple[int, int]
    seekable: bool
    names: tuple[str, ...]
    units: tuple[str, ...]
    dtype: np.dtype
    size: int
    fs: float
    fr: float | np.ndarray
    count: int


Piece = tuple[Member, range]


def survey(path: Path, request: Request, cut: Cut) -> Member:
    """Learn what a file holds, reading as little as its format allows."""
    with open_source(path, replace(request, headers_only=True)) as source:
        fs, fr = source.fs(), source.fr()
        resampler = cut.resampler(fs)
        size = source.size if resampler is None else resampler.size(source.size)
        if size < cut.size:
            raise InputError(
                f"It has {size} samples, too few for one window of {cut.size}. "
                "Choose a shorter window."
            )
        if source.contents.loaded:
            load(source.channels)  # It is free, and finds gaps while the file can still be skipped.
        if isinstance(fr, np.ndarray):
            if resampler is not None:
                fr = resampler.interpolate(fr, range(size), fr.dtype)
            fr = sliding_window_view(fr, cut.size)[:: cut.step].mean(axis=1)
        return Member(
            path,
            request,
            _stamp(path),
            source.contents.seekable,
            source.names,
            source.units(),
            source.dtype,
            source.size,
            fs,
            np.nan if fr is None else fr,
            (size - cut.size) // cut.step + 1,
        )


def lazy_windows(members: Sequence[Member], cut: Cut, dtype: np.dtype) -> Any:
    """Return a Dask array, ``(window, channel, time)``, in equal chunks."""
    import dask.array as da
    from dask.base import tokenize

    shape = (len(members[0].names), cut.size)
    per_chunk = max(1, CHUNK_BYTES // (shape[0] * cut.size * dtype.itemsize))
    usual = Counter(member.count for member in members).most_common(1)[0][0]
    # Where files are alike, whole files fill a chunk and nothing need be rearranged.
    per_chunk = per_chunk // usual * usual or per_chunk
    groups = list(_groups(members, per_chunk))
    identity = [(m.path, m.request, m.stamp, m.names, m.fs) for m in members]
    name = f"open_archive-{tokenize(repr(identity), cut, dtype)}"
    graph = {
        (name, n, 0, 0): (partial(_read, group, cut, dtype),) for n, group in enumerate(groups)
    }
    counts = tuple(sum(len(windows) for _, windows in group) for group in groups)
    array = da.Array(graph, name, (counts, *((n,) for n in shape)), meta=np.empty((0, 0, 0), dtype))
    return array.rechunk({0: per_chunk}, method="tasks")


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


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


def _read(pieces: Sequence[Piece], cut: Cut, dtype: np.dtype) -> np.ndarray:
    count = sum(len(windows) for _, windows in pieces)
    result, first = np.empty((count, len(pieces[0][0].names), cut.size), dtype), 0
    for member, windows in pieces:
        wanted = range(windows[0] * cut.step, windows[-1] * cut.step + cut.size)
        sliding = sliding_window_view(_samples(member, wanted, cut, dtype), cut.size, axis=1)
        result[first : first + len(windows)] = sliding[:, :: cut.step].swapaxes(0, 1)
        first += len(windows)
    return result


def _samples(member: Member, wanted: range, cut: Cut, dtype: np.dtype) -> np.ndarray:
    resampler = cut.resampler(member.fs)
    span = slice(wanted.start, wanted.stop) if resampler is None else resampler.source(wanted)
    with open_source(member.path, member.request) as source:
        # Not the time of change, which differs between the copies that workers may hold.
        same = (source.size, set(source.names)) == (member.size, set(member.names))
        if not same or _stamp(member.path)[0] != member.stamp[0]:
            raise InputError(
                "It has changed since the archive was opened, or a channel is complex. "
                "Open the archive again, and pick real signals with channel=."
            )
        channels = [source.channels[source.names.index(name)] for name in member.names]
        samples = narrow(load(channels, span), dtype, "It")
    return samples if resampler is None else resampler.filter(samples, wanted, dtype)
