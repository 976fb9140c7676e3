"""MATLAB files up to v7, through SciPy."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from scipy.io import loadmat, whosmat

from xbearing.reading.contents import Contents, check_size, cut_short
from xbearing.reading.request import Request

# Deflate packs at most this many bytes into one.
_MAX_COMPRESSION = 1032


@contextmanager
def read(path: Path, request: Request) -> Iterator[Contents]:
    contents, size = Contents(), path.stat().st_size
    with path.open("rb") as file:
        variables = whosmat(file)
        # SciPy has skipped to where the last variable claims to end, less one byte.
        counts = [math.prod(shape) for _, shape, kind in variables if kind != "sparse"]
        if file.tell() >= size or sum(counts) > size * _MAX_COMPRESSION:
            raise cut_short()
        check_size(max(size, 8 * sum(counts)))
        # Only a vector can be described unread: a matrix may start with a time column, and
        # SciPy reads a struct or a cell whole.
        put_off = {
            name: (shape, np.dtype(kind))
            for name, shape, kind in variables
            if request.headers_only
            and math.prod(shape) == max(shape) > 1
            and kind.startswith(("double", "single", "int", "uint"))
        }
        rest = [name for name, *_ in variables if name not in put_off]
        values = loadmat(file, variable_names=rest) if rest else {}
        for name, _, kind in variables:
            if name in put_off:
                contents.add(name, *put_off[name], partial(_variable, file, name))
            elif kind != "logical" and not name.startswith("__"):
                _walk(contents, name, values[name])
        yield contents


def _variable(file: BinaryIO, name: str) -> Any:
    return loadmat(file, variable_names=[name])[name]


def _walk(contents: Contents, name: str, value: Any) -> None:
    if not isinstance(value, np.ndarray):
        return
    if not value.dtype.hasobject:
        contents.add(name, value.shape, value.dtype, lambda: value)
        return
    items = value.ravel(order="F")
    for key, item in zip(_own_names(items) or range(len(items)), items, strict=True):
        place = name if value.size == 1 else f"{name}.{key}"
        if value.dtype.names is None:
            _walk(contents, place, item)
        for field in value.dtype.names or ():
            _walk(contents, f"{place}.{field}", item[field])


def _own_names(items: np.ndarray) -> list[str]:
    """Return what a struct array's elements call themselves, if that tells them apart."""
    field = next((field for field in items.dtype.names or () if field.lower() == "name"), None)
    texts = items[field] if field else ()
    names = [text.item() for text in texts if text.dtype.kind == "U" and text.size == 1]
    return names if len(set(names)) == len(items) else []
