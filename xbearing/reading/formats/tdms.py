"""NI TDMS files, through npTDMS."""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from xbearing.errors import InputError, import_extra
from xbearing.reading.clock import roundest
from xbearing.reading.contents import Contents, Series, cut_short
from xbearing.reading.names import seconds_per
from xbearing.reading.request import Request

nptdms = import_extra("nptdms", "formats")
# The format's code for a property in double precision.
_DOUBLE = 10


@contextmanager
def read(path: Path, request: Request) -> Iterator[Contents]:
    # Given an open file, npTDMS does not trust an index file that may be stale.
    with path.open("rb") as file:
        steps = _survey(file)
        tdms = nptdms.TdmsFile.open(file)
        contents = Contents(facts=dict(tdms.properties), seekable=True)
        for group in tdms.groups():
            contents.facts |= {f"{group.name}.{k}": v for k, v in group.properties.items()}
            for channel in group.channels():
                name = f"{group.name}.{channel.name}"
                contents.facts |= {f"{name}.{k}": v for k, v in channel.properties.items()}
                if len(channel) == 1:
                    contents.facts[name] = channel[0]
                elif len(channel) and channel.dtype.kind in "iufM":
                    contents.series.append(_series(name, channel))
        if steps - {v for k, v in contents.facts.items() if k.endswith("wf_increment")}:
            raise InputError(
                f"Its sampling rate changes along the file, which has the steps {sorted(steps)}. "
                "Record each run to a file of its own."
            )
        yield contents


def _survey(file: BinaryIO) -> set[float]:
    """Refuse a cut segment, and return every time step stated: npTDMS passes over both."""
    size, end, steps = file.seek(0, os.SEEK_END), 0, set()
    while end < size:
        file.seek(end)
        lead_in = file.read(28).ljust(28, b"\xff")
        order = ">" if lead_in[4] & 64 else "<"
        length, described = struct.unpack(f"{order}QQ", lead_in[12:])
        end += 28 + length
        if end > size or described > length:
            raise cut_short()
        pattern = b"wf_increment" + re.escape(struct.pack(f"{order}I", _DOUBLE)) + b"(.{8})"
        found = re.findall(pattern, file.read(described), re.DOTALL)
        steps |= {struct.unpack(f"{order}d", value)[0] for value in found}
    file.seek(0)
    return steps


def _series(name: str, channel: Any) -> Series:
    properties = channel.properties
    unit = seconds_per(properties.get("wf_xunit_string") or "s")
    step = properties.get("wf_increment", 0) * (unit or 0)
    # LabVIEW writes a step of 1 for a waveform that was given no timing.
    fs = roundest(1 / step, 1e-7) if 0 < step < 1 else None
    units = properties.get("unit_string") or properties.get("NI_UnitDescription")
    return Series(name, len(channel), channel.dtype, partial(_samples, channel), 0, fs, units)


def _samples(channel: Any, span: slice) -> np.ndarray:
    return np.asarray(channel[span])
