"""MATLAB files up to v7, after MathWorks' "MAT-File Format".

SciPy's compiled reader trusts a file's type codes, so that one damaged byte can end the
interpreter, and it cannot list a file that holds an object. It reads version 4 alone.
"""

import io
import math
import struct
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, BinaryIO

import numpy as np

from xbearing.errors import InputError
from xbearing.reading.contents import HEAD, TRUNCATED, Contents, Request, check_size
from xbearing.reading.formats import bytes_at, size_of

# The format's codes: how values are stored, and what class they have.
_STORED = dict(enumerate("bBhHiIf-d--qQ--BHI", 1))
_CLASSES = dict(enumerate("dfbBhHiIqQ", 6))
_CELL, _STRUCT, _CHAR, _OPAQUE, _MATRIX, _COMPRESSED = 1, 2, 4, 17, 14, 15
_COMPLEX, _LOGICAL = 0x800, 0x200
# Enough for a variable's header and its first values.
_PREFIX = 1024 + 8 * HEAD
HARMLESS_OBJECTS = ("string", "datetime", "duration", "categorical", "function_handle")


@contextmanager
def read(stream: BinaryIO, request: Request) -> Iterator[Contents]:
    contents, size, head = Contents(), size_of(stream), stream.read(128)
    if 0 in head[:4]:
        yield _version_4(io.BytesIO(head + stream.read()))
        return
    order, place = {b"IM": "<", b"MI": ">"}[head[126:]], 128
    while place < size:
        code, count = struct.unpack(f"{order}II", bytes_at(stream, place, 8).tobytes())
        if place + 8 + count > size:
            raise InputError(TRUNCATED)
        if code not in (_MATRIX, _COMPRESSED):
            raise ValueError(f"no variable starts at byte {place}")
        prefix: Any = bytes_at(stream, place + 8, min(count, 2 * _PREFIX))
        whole = partial(bytes_at, stream, place + 8, count)
        place += 8 + count
        if code == _COMPRESSED:
            prefix = zlib.decompressobj().decompress(prefix, _PREFIX)
            count, prefix = struct.unpack_from(f"{order}I", prefix, 4)[0], prefix[8:]
            whole = partial(_inflate, whole, count)
        _Matrix(memoryview(prefix), count, cache(whole), order).add_to(contents)
    # Objects keep their data in a last variable that has no name.
    for name, (what, count) in contents.unread.items():
        if count < 0:
            contents.unread[name] = what, max(1, contents.unread.get("", ("", 0))[1] // 8)
    contents.unread.pop("", None)
    yield contents


def _version_4(stream: BinaryIO) -> Contents:
    from scipy.io import loadmat

    contents = Contents()
    with warnings.catch_warnings(action="error"):
        variables = loadmat(stream)
    for name, value in variables.items():
        value = value if isinstance(value, np.ndarray) else np.empty(0)
        contents.add(name, value.shape, value.dtype, partial(np.asarray, value))
    return contents


def _inflate(packed: Callable[[], Any], count: int) -> Any:
    check_size(count)
    inflater = zlib.decompressobj()
    data = inflater.decompress(packed(), count + 16)
    if len(data) < count + 8 or inflater.unconsumed_tail:
        raise ValueError("a compressed variable has another length than it states")
    return memoryview(data)[8:]


class _Matrix:
    """One variable or field, of ``count`` bytes. ``whole()`` is fetched if ``data`` falls short."""

    def __init__(self, data: memoryview, count: int, whole: Callable[[], Any], order: str) -> None:
        self.data, self.count, self.whole, self.order, self.place = data, count, whole, order, 0

    def add_to(self, contents: Contents, name: str | None = None) -> None:
        if not self.count:
            return
        flags = int(self._numbers()[0])
        if flags & 255 == _OPAQUE:
            own, _, what = self._text(), self._text(), self._text()
            harmless = what in HARMLESS_OBJECTS
            contents.unread[name or own] = f"a MATLAB {what} object", 0 if harmless else -1
            return
        shape, own = tuple(map(int, self._numbers())), self._text()
        name, kind, count = name or own, flags & 255, math.prod(shape)
        if min(shape) < 0 or len(shape) > 32:
            raise ValueError(f"{name!r} has the shape {shape}")
        if kind in (_CELL, _STRUCT):
            self._add_parts(contents, name, count, self._fields() if kind == _STRUCT else [""])
        elif kind == _CHAR and count == shape[-1]:
            contents.facts[name] = self._text()
            contents.scalars.append(name)
        elif kind not in _CLASSES or not name:
            contents.unread[name] = "a sparse matrix, text or object", self.count // 8 * (kind < 6)
            contents.unread |= {} if name else {"": ("", count)}
        elif flags & (_COMPLEX | _LOGICAL):
            contents.add(name, shape, np.dtype(complex if flags & _COMPLEX else bool), list)
        else:
            code, start, length = self._tag()
            stored, dtype = np.dtype(self.order + _STORED[code]), np.dtype(_CLASSES[kind])
            if length != count * stored.itemsize:
                raise InputError(TRUNCATED)

            def values(count: int = count, shape: Any = shape) -> np.ndarray:
                data = self._bytes(start, count * stored.itemsize)
                return np.frombuffer(data, stored).reshape(shape, order="F")

            contents.add(name, shape, dtype, values, head=partial(values, min(count, HEAD), -1))

    def _add_parts(self, contents: Contents, name: str, count: int, fields: list[str]) -> None:
        items = [{field: self._part() for field in fields} for _ in range(count * bool(fields))]
        # The elements of a struct array go by their field Name, if that tells them apart.
        called = Contents()
        for number, item in enumerate(items if count > 1 else ()):
            for field in item.keys() & {"Name", "name", "NAME"}:
                item[field].add_to(called, str(number))
                item[field].place = 0
        keys = [text for text in called.facts.values() if text and isinstance(text, str)]
        for number, item in enumerate(items):
            key = "" if count == 1 else keys[number] if len(set(keys)) == count else str(number)
            for field, part in item.items():
                part.add_to(contents, ".".join(filter(None, (name, key, field))))

    def _fields(self) -> list[str]:
        width, names = int(self._numbers()[0]), self._numbers().tobytes()
        starts = range(0, len(names), width or 1)
        found = [names[n : n + width].partition(b"\0")[0].decode("latin-1") for n in starts]
        return [f"{f}.{n}" if found.count(f) > 1 else f for n, f in enumerate(found)]

    def _part(self) -> "_Matrix":
        code, start, length = self._tag()
        if code != _MATRIX:
            raise ValueError("a struct or cell holds something that is no array")
        return _Matrix(self._bytes(start, length), length, bytes, self.order)

    def _tag(self) -> tuple[int, int, int]:
        """Step over an element, and return its type, start and length."""
        code, length = struct.unpack(f"{self.order}II", self._bytes(self.place, 8))
        # Up to four bytes share their tag's eight.
        start, length = (self.place + 4, code >> 16) if code >> 16 else (self.place + 8, length)
        if start + length > self.count:
            raise InputError(TRUNCATED)
        self.place = -(-(start + length) // 8) * 8
        return code & 0xFFFF, start, length

    def _bytes(self, start: int, length: int) -> memoryview:
        if start + length > len(self.data):
            self.data = memoryview(self.whole())
        return self.data[start : start + length]

    def _numbers(self) -> np.ndarray:
        code, start, length = self._tag()
        return np.frombuffer(self._bytes(start, length), self.order + _STORED[code])

    def _text(self) -> str:
        codes = self._numbers()
        if codes.itemsize == 1:
            return codes.tobytes().decode(errors="replace")
        return codes.astype("<u4").tobytes().decode("utf-32-le", "replace")
