"""Open many files as one lazy array of windows."""

import json
import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd
import xarray as xr

from xbearing.analysis.windows import START_ATTRS, window_step
from xbearing.bridge.apply import float_dtype
from xbearing.errors import InputError, MetadataError, check_choice, check_count, check_positive
from xbearing.reading.members import Cut, Member, lazy_windows, survey
from xbearing.reading.paths import expand, per_file
from xbearing.reading.recording import FILE_ATTRS, labelled
from xbearing.reading.request import Key, Request
from xbearing.reading.source import SAME_RATE

PerFile: TypeAlias = "Mapping[Any, Any] | pd.Series | pd.DataFrame | Callable[[Path], Any] | None"


def open_archive(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    window: int,
    overlap: float = 0,
    *,
    channel: "Key | Sequence[Key] | PerFile" = None,
    fs: "float | str | PerFile" = None,
    fr: "float | str | PerFile" = None,
    rpm: "float | str | PerFile" = None,
    units: "str | PerFile" = None,
    coords: Mapping[str, PerFile] | None = None,
    resample: float | None = None,
    on_error: Literal["raise", "skip"] = "raise",
    dtype: npt.DTypeLike | None = None,
    **options: Any,
) -> xr.DataArray:
    """Cut files of any lengths into one lazy array of windows, leaving out each file's remainder.

    Parameters
    ----------
    paths
        A file, a folder or a glob, or a list of them.
    window, overlap
        Samples in a window, and what neighbours share: samples, or a fraction below 1.
    channel, fs, fr, rpm, units
        As for `open_recording`; or, for each file, a table by file name (a dict or a pandas column)
        or a function of the path. None leaves it to the file.
    coords
        More coordinates along ``window``, such as ``{"fault": table}``, given in the same ways.
    resample
        The rate in Hz to bring every file to. ``window`` and ``start`` then count at that rate.
    on_error
        ``"skip"`` leaves out the files that are found unusable on opening, and lists them with
        their reasons, as JSON, in the attr ``skipped``.
    dtype, **options
        As for `open_recording`.

    Returns
    -------
    xarray.DataArray
        ``(window, time)`` or ``(window, channel, time)``, with ``file``, ``start`` and, if any file
        has one, ``fr`` along ``window``.

    Examples
    --------
    >>> folder = getfixture("tmp_path")
    >>> np.save(folder / "a.npy", np.zeros(2500))
    >>> np.save(folder / "b.npy", np.zeros(1000))
    >>> archive = open_archive(folder / "*.npy", 1000, fs=8000, rpm={"a.npy": 600, "b.npy": 900})
    >>> archive.start.values, archive.fr.values
    (array([   0, 1000,    0]), array([10., 10., 15.]))
    """
    size = check_count("window, in samples,", window, minimum=2)
    target = None if resample is None else check_positive("resample", resample)
    cut = Cut(size, window_step(size, overlap), target)
    check_choice("on_error", on_error, ("raise", "skip"))
    real = None if dtype is None else float_dtype(dtype)
    file_names = expand(paths)
    files = list(file_names)
    given = {"channel": channel, "fs": fs, "fr": fr, "rpm": rpm, "units": units}
    lookups = {name: per_file(name, value, files) for name, value in given.items()}

    members, skipped = [], {}
    for file in files:
        try:
            request = Request(**{name: lookup(file) for name, lookup in lookups.items()}, **options)
        except InputError as error:
            raise type(error)(f"For {file}: {error}") from None
        try:
            members.append(survey(file, request, cut))
        except MetadataError:
            raise  # The file is sound, and an argument would open it.
        except InputError as error:
            if on_error == "raise":
                raise InputError(f"{error} To leave it out, pass on_error='skip'.") from error
            skipped[file_names[file]] = str(error).removeprefix(f"{file}: ")
    if not members:
        raise InputError("No file is usable. {}: {}".format(*next(iter(skipped.items()))))

    members, names = _align_channels(members)
    rate, stated_units = target or _common_rate(members), _common_units(members)
    real = np.result_type(*{member.dtype for member in members}) if real is None else real
    data = xr.Variable(("window", "channel", "time"), lazy_windows(members, cut, real))
    if len(members[0].names) == 1 and not isinstance(members[0].request.channel, tuple):
        data = data.isel(channel=0)
    attrs = {"skipped": json.dumps(skipped)} if on_error == "skip" else {}
    attrs["history"] = f"open_archive(window={size}, overlap={size - cut.step})"
    along = _window_coords(members, file_names, cut, coords or {})
    return labelled(data, rate, names, stated_units, along, attrs)


def _window_coords(
    members: Sequence[Member], names: Mapping[Path, str], cut: Cut, extra: Mapping[str, PerFile]
) -> dict[str, xr.Variable]:
    files, counts = [member.path for member in members], [member.count for member in members]
    start = np.concatenate([np.arange(count) for count in counts]) * cut.step
    coords = {
        "file": xr.Variable(
            "window", _repeated([names[file] for file in files], counts), FILE_ATTRS
        ),
        "start": xr.Variable("window", start, START_ATTRS),
    }
    speeds = np.concatenate([np.broadcast_to(member.fr, member.count) for member in members])
    if not np.isnan(speeds).all():
        coords["fr"] = xr.Variable("window", speeds)
    for name, table in extra.items():
        values = list(map(per_file(name, table, files), files))
        taken = name in ("file", "start", "fs", "fr", "window", "channel", "time")
        if taken or any(value is None or np.ndim(value) for value in values):
            raise InputError(
                f"coords must give {name!r} a name of its own and one value for each file: "
                "from a table by file name, or a function of the path."
            )
        coords[name] = xr.Variable("window", _repeated(values, counts))
    return coords


def _repeated(values: Sequence[Any], counts: Sequence[int]) -> np.ndarray:
    """Repeat each file's value for its windows. Texts are shared objects, not wide copies."""
    return np.repeat(pd.Series(values).to_numpy(), counts)


def _align_channels(members: list[Member]) -> tuple[list[Member], Sequence[str] | None]:
    """Put every file's channels in one order, and return their common names if they have such."""
    first = members[0]
    other = next((member for member in members if set(member.names) != set(first.names)), None)
    if other is None and not all(len(m.request.keys) == len(m.names) for m in members):
        return [_ordered(member, first.names) for member in members], first.names
    if all(member.names == first.names for member in members):
        return members, first.names
    if all(len(member.names) == 1 for member in members):
        return members, None
    # The names differ, so only the caller's own list can say which channels correspond.
    keys = first.request.keys
    if all(len(member.request.keys) == len(member.names) == len(keys) for member in members):
        same = all(member.request.keys == keys for member in members)
        return members, [str(key) for key in (keys if same else range(len(keys)))]
    other = other or members[-1]
    raise InputError(
        f"{first.path} has the channels {first.names}, but {other.path} has {other.names}. "
        "Pick those that correspond with channel=: a glob or a number for each."
    )


def _ordered(member: Member, names: tuple[str, ...]) -> Member:
    if member.names == names:
        return member
    units = tuple(member.units[member.names.index(name)] for name in names)
    return replace(member, names=names, units=units)


def _common_rate(members: Sequence[Member]) -> float:
    rate = Counter(member.fs for member in members).most_common(1)[0][0]
    for member in members:
        if not math.isclose(member.fs, rate, rel_tol=SAME_RATE):
            usual = next(each.path for each in members if each.fs == rate)
            raise MetadataError(
                f"The files mix sampling rates: {usual} has {rate:g} Hz, but {member.path} has "
                f"{member.fs:g} Hz. Bring them to one, as with resample={min(rate, member.fs):g}."
            )
    return rate


def _common_units(members: Sequence[Member]) -> list[str]:
    common = []
    for row in range(len(members[0].names)):
        stated = {member.units[row]: member.path for member in members if member.units[row]}
        if len(stated) > 1:
            examples = ", ".join(f"{path} has {units!r}" for units, path in stated.items())
            raise MetadataError(
                f"The files mix units: {examples}. Open each kind apart and convert it; or, if "
                "only the spelling differs, pass units=."
            )
        common.append(next(iter(stated), ""))
    return common
