"""MATLAB v7.3 files, which are HDF5, through h5py."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from xbearing.errors import import_extra
from xbearing.reading.contents import Contents, cut_short
from xbearing.reading.request import Request

h5py = import_extra("h5py", "formats")


@contextmanager
def read(path: Path, request: Request) -> Iterator[Contents]:
    contents = Contents(seekable=True)
    with h5py.File(path, "r") as file:
        for name in file:
            # MATLAB keeps the elements of cells, and its objects, under names with a hash.
            if not name.startswith("#"):
                _walk(contents, name, file[name])
        yield contents


def _walk(contents: Contents, name: str, node: Any) -> None:
    kind = node.attrs.get("MATLAB_class", b"")
    kind = kind.decode() if isinstance(kind, bytes) else kind
    if isinstance(node, h5py.Group):
        for field in () if "MATLAB_sparse" in node.attrs else node:
            _walk(contents, f"{name}.{field}", node[field])
    elif {"MATLAB_empty", "MATLAB_object_decode"} & set(node.attrs) or kind == "logical":
        return
    elif kind == "char":
        contents.facts[name] = node[()].astype("<u2").tobytes().decode("utf-16-le")
    elif h5py.check_ref_dtype(node.dtype):
        for number, reference in enumerate(node[()].flat):
            _walk(contents, name if node.size == 1 else f"{name}.{number}", node.file[reference])
    else:
        # HDF5 would make up zeros for the parts of an array that were never written.
        if node.size and node.id.get_space_status() != h5py.h5d.SPACE_STATUS_ALLOCATED:
            chunks = zip(node.shape, node.chunks or node.shape, strict=True)
            expected = math.prod(-(-size // chunk) for size, chunk in chunks)
            if node.chunks is None or node.id.get_num_chunks() < expected:
                raise cut_short()
        contents.add(name, node.shape, node.dtype, lambda: node)
