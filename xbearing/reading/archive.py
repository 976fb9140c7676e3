"""Open many files as one lazy array of windows."""

import json
import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd
import xarray as xr

from xbearing import hints
from xbearing.analysis.windows import START_ATTRS, window_step
from xbearing.bridge.apply import float_dtype
from xbearing.errors import InputError, MetadataError, check_choice, check_count, check_positive
from xbearing.reading.chunks import Cut, Member, lazy_windows, survey
from xbearing.reading.contents import Key, Request
from xbearing.reading.interpretation import SAME_RATE
from xbearing.reading.paths import File, expand, per_file
from xbearing.reading.recording import FILE_ATTRS, RECORD_ATTRS, labelled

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
    root: str | os.PathLike[str] | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> hints.DataArray:
    """Cut files of any lengths into one lazy array of windows, leaving out each file's remainder.

    Parameters
    ----------
    paths
        A file, a folder or a glob, or a list of them; each may be an fsspec URL.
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
    dtype
        As for `open_recording`.
    root
        The folder that ``file`` is relative to. By default, the folder that was given, or the
        fixed part of the glob.
    storage_options
        What fsspec needs to reach a URL, on the workers too.
    **options
        The other arguments of `open_recording`, such as ``reader``.

    Returns
    -------
    xarray.DataArray
        ``(window, time)`` or ``(window, channel, time)``, with ``file``, ``start`` and, if any file
        has them, ``fr`` and ``recorded`` along ``window``. A speed that varies is along ``time``
        too. The attr ``left_out`` lists, as JSON, all else in the files.

    See Also
    --------
    open_recording : One file, in memory.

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
    files = expand(paths, root, storage_options)
    given = {"channel": channel, "fs": fs, "fr": fr, "rpm": rpm, "units": units}
    found = [file.path for file in files]
    lookups = {name: per_file(name, value, found) for name, value in given.items()}
    requests = {}
    for file, path in zip(files, found, strict=True):
        try:
            requests[file] = Request(
                **{k: lookup(path) for k, lookup in lookups.items()}, **options, headers_only=True
            )
        except InputError as error:
            raise type(error)(f"For {file}: {error}") from None
    members, skipped = _survey_all(requests, files, cut, on_error)

    members, names = _align_channels(_with_all_sensors(members, cut))
    rate, stated_units = target or _common_rate(members), _common_units(members)
    real = np.result_type(*{member.dtype for member in members}) if real is None else real
    samples, speed = lazy_windows(members, cut, real)
    data = xr.Variable(("window", "channel", "time"), samples)
    if len(members[0].names) == 1 and not isinstance(members[0].request.channel, tuple):
        data = data.isel(channel=0)
    attrs = {"skipped": json.dumps(skipped)} if on_error == "skip" else {}
    if left_out := list(dict.fromkeys(name for member in members for name in member.left_out)):
        attrs["left_out"] = json.dumps(left_out, ensure_ascii=False)
    attrs["history"] = f"open_archive(window={size}, overlap={size - cut.step})"
    along = _window_coords(members, files, cut, coords or {})
    if speed is not None:
        along["fr"] = xr.Variable(("window", "time"), speed)
    return labelled(data, rate, names, stated_units, along, attrs)


def _survey_all(
    requests: Mapping[File, Request], names: Mapping[File, str], cut: Cut, on_error: str
) -> tuple[list[Member], dict[str, str]]:
    """Return the usable files, and the reason why each other one is not."""

    def attempt(file: File) -> Member | str:
        try:
            return survey(file, requests[file], cut)
        except MetadataError:
            raise  # The file is sound, and an argument would open it.
        except InputError as error:
            if on_error == "raise":
                raise InputError(f"{error} To leave it out, pass on_error='skip'.") from error
            reason = str(error).removeprefix(f"{file}: ")
            return reason.replace(file.location, names[file]).replace(f"{file.path.parent}/", "")

    # An object store's files are mostly waited for; other connections may not be shared.
    with ThreadPoolExecutor(8) as pool:
        waiting = all(getattr(file.fs, "async_impl", False) for file in requests)
        found = dict(zip(requests, (pool.map if waiting else map)(attempt, requests), strict=True))
    skipped = {names[file]: each for file, each in found.items() if isinstance(each, str)}
    if len(skipped) == len(found):
        raise InputError("No file is usable. {}: {}".format(*next(iter(skipped.items()))))
    return [each for each in found.values() if isinstance(each, Member)], skipped


def _window_coords(
    members: Sequence[Member], names: Mapping[File, str], cut: Cut, extra: Mapping[str, PerFile]
) -> dict[str, xr.Variable]:
    paths, counts = [m.file.path for m in members], [member.count for member in members]
    places = [np.divmod(np.arange(m.count), m.count // (m.records or 1)) for m in members]
    record, window = np.concatenate(places, axis=1)
    coords = {
        "file": xr.Variable(
            "window", _repeated([names[m.file] for m in members], counts), FILE_ATTRS
        ),
        "start": xr.Variable("window", window * cut.step, START_ATTRS),
    }
    if record.any():
        coords["record"] = xr.Variable("window", record, RECORD_ATTRS)
    speeds = np.concatenate([np.broadcast_to(member.fr, member.count) for member in members])
    if not np.isnan(speeds).all():
        coords["fr"] = xr.Variable("window", speeds)
    for name in dict.fromkeys(name for member in members for name in member.labels):
        coords[name] = xr.Variable(
            "window", _repeated([m.labels.get(name) for m in members], counts)
        )
    for name, table in extra.items():
        values = list(map(per_file(name, table, paths), paths))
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
    column, kind = pd.Series(values), pd.api.types.infer_dtype(values)
    if kind.startswith("date"):
        column = pd.to_datetime(column, utc=True).dt.tz_localize(None)
    return np.repeat((column.fillna("") if kind == "string" else column).to_numpy(), counts)


def _with_all_sensors(members: list[Member], cut: Cut) -> list[Member]:
    """Where a series vibrates in some files, take it from all: a failed sensor must show."""
    live = {n: None for m in members for n in m.names if n not in m.flat}
    shared = set(members[0].names).intersection(*(member.names for member in members))
    wanted = tuple(live | dict.fromkeys(sorted(shared)))
    if any(m.request.keys or not {*m.names, *m.left_out}.issuperset(wanted) for m in members):
        return members
    return [
        replace(survey(m.file, replace(m.request, channel=wanted), cut), request=m.request)
        if wanted and set(wanted) != set(m.names)
        else m
        for m in members
    ]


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
        f"{first.file} has the channels {first.names}, but {other.file} has {other.names}. "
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
            usual = next(each.file for each in members if each.fs == rate)
            raise MetadataError(
                f"The files mix sampling rates: {usual} has {rate:g} Hz, but {member.file} has "
                f"{member.fs:g} Hz. Bring them to one, as with resample={min(rate, member.fs):g}."
            )
    return rate


def _common_units(members: Sequence[Member]) -> list[str]:
    common = []
    for row in range(len(members[0].names)):
        stated = {member.units[row]: member.file for member in members if member.units[row]}
        if len(stated) > 1:
            examples = ", ".join(f"{path} has {units!r}" for units, path in stated.items())
            raise MetadataError(
                f"The files mix units: {examples}. Open each kind apart and convert it; or, if "
                "only the spelling differs, pass units=."
            )
        common.append(next(iter(stated), ""))
    return common
