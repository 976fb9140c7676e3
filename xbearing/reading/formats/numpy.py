"""NumPy's .npy and .npz files. Pickled objects are never loaded."""

import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import IO, Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from xbearing.errors import InputError
from xbearing.reading.contents import HEAD, TRUNCATED, Contents, Request, check_size
from xbearing.reading.formats import bytes_at, is_local, size_of


@contextmanager
def read(stream: BinaryIO, request: Request) -> Iterator[Contents]:
    size, contents = size_of(stream), Contents()
    if stream.read(2) != b"PK":
        stream.seek(0)
        contents.seekable = is_local(stream)
        if _add(contents, "", stream, size, partial(bytes_at, stream)).hasobject:
            raise InputError("It holds pickled objects, which could run code. Save plain arrays.")
        yield contents
        return
    with zipfile.ZipFile(stream) as archive:
        for info in archive.infolist():
            if not (name := info.filename).endswith(".npy"):
                contents.unread[name] = "a packed file", 0
                continue
            with archive.open(info) as member:
                fetch = partial(_unpack, archive, info)
                _add(contents, name.removesuffix(".npy"), member, info.file_size, fetch)
        if len(contents.unread) == len(archive.infolist()) and not name.endswith(".npy"):
            raise InputError("It is a zip file or a workbook. Unpack it, or save it as CSV.")
        yield contents


def _unpack(archive: zipfile.ZipFile, info: zipfile.ZipInfo, start: int, count: int) -> np.ndarray:
    check_size(count)
    data, done = np.empty(start + count, np.uint8), 0
    with archive.open(info) as member:
        while done < len(data) and (piece := member.read(min(2**18, len(data) - done))):
            data[done : (done := done + len(piece))] = np.frombuffer(piece, np.uint8)
    return data[start:done]


def _add(
    contents: Contents, name: str, file: IO[bytes], size: int, fetch: Callable[[int, int], Any]
) -> np.dtype:
    old = npy.read_magic(file) == (1, 0)
    shape, fortran, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    start, count = file.tell(), math.prod(shape)
    if dtype.hasobject:
        contents.unread[name] = "pickled objects, which could run code", size // 8
        return dtype
    if start + count * dtype.itemsize > size:
        raise InputError(TRUNCATED)
    if size - start - count * dtype.itemsize > 64:
        raise InputError("It holds more than its header counts. Save each array to its own file.")

    @cache
    def values(count: int = count, shape: Any = shape) -> Any:
        data = fetch(start, count * dtype.itemsize).view(dtype)
        return data.reshape(shape, order="F" if fortran else "C")

    if dtype.names is None:
        contents.add(name, shape, dtype, values, head=partial(values, min(count, HEAD), -1))
    for field in dtype.names or ():
        part, column = dtype[field], partial(lambda field: values()[field], field)
        contents.add(f"{name}.{field}".lstrip("."), shape + part.shape, part.base, column)
    return dtype
