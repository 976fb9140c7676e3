"""Time responses in Universal File Format (data sets 58 and 58b), through pyuff."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from xbearing.errors import InputError, import_extra
from xbearing.reading.clock import fit_rate, roundest
from xbearing.reading.contents import Contents, Series, check_size, cut_short
from xbearing.reading.names import seconds_per
from xbearing.reading.request import Request

pyuff = import_extra("pyuff", "formats")
# The format's codes.
_FUNCTION, _TIME_RESPONSE, _UNKNOWN, _TIME, _REAL = 58, 1, 0, 17, (2, 4)


@contextmanager
def read(path: Path, request: Request) -> Iterator[Contents]:
    size = path.stat().st_size
    check_size(size)
    with path.open("rb") as file:
        file.seek(max(0, size - 512))
        # pyuff passes over a last data set that is not closed.
        if not file.read().rstrip(b" \r\n\x1a\0").endswith(b"    -1"):
            raise cut_short()
    uff, contents = pyuff.UFF(str(path)), Contents()
    for number in np.flatnonzero(uff.get_set_types() == _FUNCTION).tolist():
        whole = cache(partial(uff.read_sets, number))
        header = uff.read_sets(number, header_only=True) if request.headers_only else whole()
        kind = header["func_type"]
        timed = kind == _UNKNOWN and header["abscissa_spec_data_type"] == _TIME
        if (kind == _TIME_RESPONSE or timed) and header["ord_data_type"] in _REAL:
            if 4 * header["num_pts"] > size:
                raise cut_short()
            contents.series.append(_series(header, whole))
    if not contents.series:
        raise InputError("It holds no time response (data set 58). Export the time signals.")
    yield contents


def _series(header: dict[str, Any], whole: Callable[[], dict[str, Any]]) -> Series:
    name = _text(header["id1"]) or f"{header['rsp_node']}:{header['rsp_dir']}"
    size, step = header["num_pts"], header["abscissa_inc"]
    unit = seconds_per(_text(header["abscissa_axis_units_lab"]) or "s")
    fs = None
    if unit and not header["abscissa_spacing"]:
        rate, doubt = fit_rate(whole()["x"], name)
        fs = roundest(rate / unit, doubt)
    elif unit and step > 0:
        # The step is written with six digits.
        fs = roundest(1 / (step * unit), 5e-6 * 10 ** math.floor(math.log10(step)) / step)

    def samples(span: slice) -> np.ndarray:
        # Writers pad the last line with zeros.
        return np.asarray(whole()["data"][:size][span])

    units = _text(header["ordinate_axis_units_lab"])
    return Series(name, size, np.dtype(float), samples, 0, fs, units)


def _text(field: str) -> str | None:
    return None if field.strip().upper() in ("", "NONE") else field.strip()
