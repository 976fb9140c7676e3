"""Open one file as a labelled signal."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import xarray as xr

from xbearing.analysis.resample import narrow
from xbearing.bridge.apply import float_dtype
from xbearing.bridge.metadata import Signal
from xbearing.bridge.results import label, time_coordinate
from xbearing.errors import InputError
from xbearing.reading.contents import load
from xbearing.reading.request import Gaps, Key, Request
from xbearing.reading.source import open_source

FILE_ATTRS = {"long_name": "file of the recording"}


def open_recording(
    path: str | os.PathLike[str],
    channel: Key | Iterable[Key] | None = None,
    *,
    fs: float | str | None = None,
    fr: float | str | None = None,
    rpm: float | str | None = None,
    units: str | None = None,
    dtype: npt.DTypeLike | None = None,
    time: Key | None = None,
    time_units: str | None = None,
    format: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    skip_rows: int | None = None,
    gaps: Gaps = "raise",
) -> xr.DataArray:
    """Read a MATLAB, delimited text, WAV, TDMS, UFF 58 or NumPy file into memory.

    Parameters
    ----------
    path
        The file. Its format is told from its first bytes, not from its name.
    channel
        A name, a glob or a column number from 0, or a list of them. By default, all the signals of
        the common length, but no time or speed column.
    fs, fr, rpm
        The sampling rate in Hz, and the shaft rate in Hz or in revolutions a minute: a number, or
        the name that it has in the file. By default, what the file states.
    units
        The units of the samples, in place of the file's.
    dtype
        float32 or float64. By default, the smaller that holds the file's values exactly.
    time, time_units
        The time column, or False to ignore the times; and their unit, such as ``"ms"``.
    format
        ``"matlab"``, ``"matlab73"``, ``"text"``, ``"wav"``, ``"tdms"``, ``"uff"`` or ``"numpy"``.
    delimiter, decimal, encoding, skip_rows
        For text: the character between columns, the decimal mark, the encoding, and how many
        lines to pass over at the top.
    gaps
        For text: ``"nan"`` reads a missing value as NaN, and ``"skip_empty_rows"`` says that rows
        with no value at all are not lost samples.

    Returns
    -------
    xarray.DataArray
        ``(channel, time)``, or ``(time,)`` for one channel that no list picked; with ``fs``,
        ``file`` and, if it is known, ``fr``.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "pump.npz"
    >>> np.savez(path, accel=np.zeros(4096), fs=25_600, rpm=1500)
    >>> recording = open_recording(path)
    >>> float(recording.fs), float(recording.fr)
    (25600.0, 25.0)
    """
    text = (delimiter, decimal, encoding, skip_rows, gaps)
    request = Request(channel, fs, fr, rpm, units, time, time_units, format, *text)
    real = None if dtype is None else float_dtype(dtype)
    path = full_path(path)
    with open_source(path, request) as source:
        rate, speed, stored = source.fs(), source.fr(), source.dtype
        samples = narrow(load(source.channels), stored if real is None else real, "It")
    # A copy cuts the tie to a mapped file, which may change or vanish.
    samples = np.array(samples) if isinstance(samples, np.memmap) else samples
    coords = {"file": xr.Variable((), path.name, FILE_ATTRS)}
    if speed is not None:
        coords["fr"] = xr.Variable(("time",) * np.ndim(speed), speed)
    attrs = {"left_out": json.dumps(source.left_out)} if source.left_out else {}
    several = len(samples) > 1 or isinstance(request.channel, tuple)
    data = xr.Variable(("channel", "time"), samples) if several else xr.Variable("time", samples[0])
    return labelled(data, rate, source.names, source.units(), coords, attrs)


def full_path(path: Any) -> Path:
    """Return the absolute path, which keeps files of one name apart and suits any worker."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A file is given by its path, not by {path!r}.")
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def labelled(
    data: xr.Variable,
    fs: float,
    names: Sequence[str] | None,
    units: Sequence[str],
    coords: Mapping[str, xr.Variable],
    attrs: Mapping[Any, Any],
) -> xr.DataArray:
    """Name samples that were read, and give them their channels, units and times."""
    coords, attrs = dict(coords), dict(attrs)
    if names is not None:
        several = "channel" in data.dims
        coords["channel"] = xr.Variable(
            ("channel",) * several, np.array(names if several else names[0])
        )
    if len(set(units)) > 1:
        coords["units"] = xr.Variable("channel", np.array(units))
    elif units[0]:
        attrs["units"] = units[0]
    signal = Signal(xr.DataArray(data, name="signal"), "time", {}, fs, attrs)
    return label(signal, data, attrs, coords, time=time_coordinate(data.sizes["time"], fs))
