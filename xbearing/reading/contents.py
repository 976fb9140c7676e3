"""What a reader finds in a file, before anything is made of it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from xbearing.errors import InputError
from xbearing.reading.clock import rises

MAX_CHANNELS = 256
# The most that one read may hold: a larger file is opened as an archive, or split.
MAX_BYTES = 2**32
WHOLE = slice(None)


@dataclass(frozen=True, eq=False)
class Series:
    """A run of numbers: a signal, a time column or a speed.

    ``read`` returns a span of it. Series that are stored together share one ``read``, which then
    returns ``(rows, samples)``. ``is_time`` marks a clock that its name would not give away.
    ``column`` is its number in a table that may also hold text.
    """

    name: str
    size: int
    dtype: np.dtype
    read: Callable[[slice], np.ndarray]
    row: int = 0
    fs: float | None = None
    units: str | None = None
    is_time: bool = False
    column: int | None = None


@dataclass
class Contents:
    """A file's series, and its single numbers and texts by name.

    A file is ``seekable`` if reading a span costs no more than the span, and ``loaded`` if its
    samples are in memory already.
    """

    series: list[Series] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    seekable: bool = False
    loaded: bool = False

    def add(
        self, name: str, shape: Sequence[int], dtype: np.dtype, array: Callable[[], Any]
    ) -> None:
        """File an array as a fact or as series; ``array()`` gives something to index for it."""
        if math.prod(shape) == 1 and dtype.kind in "iufU":
            self.facts[name] = np.asarray(array()).item()
        elif dtype.kind in "iufmM" and math.prod(shape) > 1:
            self.series += _columns(name, shape, dtype, array)


def load(series: Sequence[Series], span: slice = WHOLE) -> np.ndarray:
    """Return ``(len(series), samples)``, with no copy where they are stored so: perhaps mapped."""
    count = len(range(series[0].size)[span])
    check_size(count * sum(each.dtype.itemsize for each in series))
    result = np.empty((len(series), count), np.result_type(*(each.dtype for each in series)))
    for read in dict.fromkeys(each.read for each in series):
        block = np.atleast_2d(read(span))
        if block.shape[1] != count:
            raise cut_short()
        rows = {place: each.row for place, each in enumerate(series) if each.read is read}
        if len(rows) == len(series) and list(rows.values()) == list(range(len(block))):
            return block
        for place, row in rows.items():
            result[place] = block[row]
    return result


def check_size(size: int) -> None:
    """Refuse to hold more bytes than the limit."""
    if size > MAX_BYTES:
        raise InputError(
            f"Reading it takes {size / 2**30:.1f} GiB at once, past the limit of "
            f"{MAX_BYTES / 2**30:g} GiB. Split it; or, if it is WAV, TDMS, .npy or MATLAB v7.3, "
            "use open_archive, which reads those in parts."
        )


def cut_short() -> InputError:
    """Return the error for a file that holds less than it claims."""
    return InputError("It is truncated: it holds less than its header claims. Copy it again.")


def _columns(
    name: str, shape: Sequence[int], dtype: np.dtype, array: Callable[[], Any]
) -> Iterator[Series]:
    """Yield a vector, or each line of a matrix along its longer side."""
    size = max(shape)
    axis, count = list(shape).index(size), math.prod(shape) // size
    if count > MAX_CHANNELS or sum(length > 1 for length in shape) > 2:
        return

    def read(span: slice) -> np.ndarray:
        part: np.ndarray = array()[(WHOLE,) * axis + (span,)]
        return np.moveaxis(part, axis, -1).reshape(count, -1)

    timed = count > 1 and rises(read(slice(1024))[0])
    for row in range(count):
        parts = [name, str(row)] if count > 1 or not name else [name]
        yield Series(
            ".".join(filter(None, parts)), size, dtype, read, row, is_time=timed and not row
        )
