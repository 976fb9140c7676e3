"""One reader a format, chosen by the file's first bytes.

A reader is a module with a context manager ``read(path, request)`` that gives the file's
`Contents`. It is imported on first use.
"""

import importlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from xbearing.errors import InputError, XBearingError, check_choice
from xbearing.reading.contents import Contents
from xbearing.reading.request import Request

SIGNATURES = {
    "matlab73": rb"MATLAB 7\.3 MAT",
    "matlab": rb"MATLAB \d\.\d MAT",
    "wav": rb"(RIFF|RIFX|RF64)....WAVE",
    "tdms": rb"TDSm",
    "numpy": rb"\x93NUMPY|PK\x03\x04",
    "uff": rb"\s*-1 *\r?\n +(58b|\d+ *\r?\n(?![ +-]*\d+ *\r?\n))",
    "text": rb"",
}


@contextmanager
def open_file(path: Path, request: Request) -> Iterator[Contents]:
    """Open a file of any format. Whatever goes wrong while it is open names the file."""
    kind = request.format
    if kind is not None:
        check_choice("format", kind, SIGNATURES)
    try:
        kind = kind or _recognise(path)
        with importlib.import_module(f"{__name__}.{kind}").read(path, request) as contents:
            yield contents
    except InputError as error:
        raise type(error)(f"{path}: {error}") from error.__cause__
    except (XBearingError, MemoryError):
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(
            f"{path}: {error.strerror}. Check the path; open_archive takes folders and globs."
        ) from error
    except Exception as error:
        # The libraries raise all kinds of error for a damaged file, down to plain Exception.
        raise InputError(
            f"{path}: It is truncated, damaged or not {kind} data ({error}). Copy or export it "
            "again, or name its format with format=."
        ) from error


def _recognise(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(512)
    if not head:
        raise InputError("It is empty. Copy or export it again.")
    if head.startswith((b"\x89HDF", b"CDF\x01", b"CDF\x02")):
        raise InputError(
            "It is netCDF or HDF5. Open it with xarray.open_dataset, then use .bearing.assign."
        )
    return next(kind for kind, start in SIGNATURES.items() if re.match(start, head, re.DOTALL))
