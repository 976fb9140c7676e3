"""NumPy's .npy and .npz files. Pickled objects are never loaded."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from operator import getitem
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from xbearing.errors import InputError
from xbearing.reading.contents import Contents, cut_short
from xbearing.reading.request import Request


@contextmanager
def read(path: Path, request: Request) -> Iterator[Contents]:
    with path.open("rb") as file:
        zipped = file.read(2) == b"PK"
        file.seek(0)
        if not zipped:
            yield _single(file, path.stat().st_size)
            return
        contents = Contents()
        with np.load(file, allow_pickle=False) as arrays:
            members = [info for info in arrays.zip.infolist() if info.filename.endswith(".npy")]
            if not members:
                raise InputError("It is a zip file or a workbook. Unpack it, or save it as CSV.")
            for info in members:
                with arrays.zip.open(info) as member:
                    shape, _, dtype = _header(member, info.file_size)
                name = info.filename.removesuffix(".npy")
                _add(contents, name, shape, dtype, cache(partial(getitem, arrays, name)))
            yield contents


def _single(file: IO[bytes], size: int) -> Contents:
    shape, fortran, dtype = _header(file, size)
    if dtype.hasobject:
        raise InputError("It holds pickled objects, which could run code. Save plain arrays.")
    contents, start = Contents(seekable=True), file.tell()
    array = partial(np.memmap, file, dtype, "r", start, shape, "F" if fortran else "C")
    _add(contents, "", shape, dtype, array)
    return contents


def _header(file: IO[bytes], size: int) -> tuple[tuple[int, ...], bool, np.dtype]:
    old = npy.read_magic(file) == (1, 0)
    shape, fortran, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    if not dtype.hasobject and file.tell() + math.prod(shape) * dtype.itemsize > size:
        raise cut_short()
    return shape, fortran, dtype


def _add(
    contents: Contents, name: str, shape: tuple[int, ...], dtype: np.dtype, array: Any
) -> None:
    if dtype.names is None:
        contents.add(name, shape, dtype, array)
    for field in dtype.names or ():
        column = partial(lambda field: array()[field], field)
        contents.add(f"{name}.{field}".lstrip("."), shape, dtype[field], column)
