"""What a format's reader is asked for, and what it finds, before anything is made of that."""

import codecs
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

import numpy as np

from xbearing.errors import InputError, MetadataError, check_choice, check_count, check_positive
from xbearing.reading.vocabulary import meaning, seconds_per

Key = str | int
Gaps = Literal["raise", "nan", "skip_empty_rows"]
Records = Literal["rows", "columns", False] | None

MAX_CHANNELS = 256
# The most that one read may hold: a larger file is opened as an archive, or split.
MAX_BYTES = 2**32
# The first values of a series, which are nearly always enough to tell vibration.
HEAD = 256
WHOLE = slice(None)
TRUNCATED = "It is truncated: it holds less than its header claims. Copy it again."


@dataclass(frozen=True)
class Request:
    """The checked arguments of `open_recording`.

    Under ``headers_only`` a reader should put the samples off. ``part_of`` identifies a file that
    is opened anew for each of its parts.
    """

    channel: Key | Iterable[Key] | None = None
    fs: float | str | None = None
    fr: float | str | None = None
    rpm: float | str | None = None
    units: str | None = None
    time: Key | None = None
    time_units: str | None = None
    records: Records = None
    format: str | None = None
    reader: Callable[[Path], Any] | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    skip_rows: int | None = None
    gaps: Gaps = "raise"
    headers_only: bool = False
    part_of: Hashable = None

    def __post_init__(self) -> None:
        if isinstance(self.channel, Iterable) and not isinstance(self.channel, str):
            vars(self)["channel"] = tuple(self.channel)
        wrong = [k for k in self.keys if isinstance(k, bool) or not isinstance(k, str | Integral)]
        if wrong or (self.channel is not None and not self.keys):
            raise InputError(
                "channel must be a name, a glob, a column number or a list of them, "
                f"not {self.channel!r}."
            )
        if self.fr is not None and self.rpm is not None:
            raise MetadataError("fr (Hz) and rpm both give the shaft rate. Pass one of them.")
        for name in ("fs", "fr", "rpm"):
            if not isinstance(getattr(self, name), str | None):
                check_positive(name, getattr(self, name))
        if self.time_units is not None and seconds_per(str(self.time_units)) is None:
            raise InputError(f"time_units must be such as 'ms' or 'days', not {self.time_units!r}.")
        if self.delimiter is not None and len(str(self.delimiter)) != 1:
            raise InputError(f"delimiter must be one character, not {self.delimiter!r}.")
        if self.reader is not None and not callable(self.reader):
            raise InputError(f"reader must be a function of the path, not {self.reader!r}.")
        try:
            codecs.lookup(self.encoding)
        except (LookupError, TypeError):
            raise InputError(f"encoding must be such as 'cp1252', not {self.encoding!r}.") from None
        if self.decimal is not None:
            check_choice("decimal", self.decimal, (".", ","))
        if self.records is not None and self.records is not False:
            check_choice("records", self.records, ("rows", "columns"))
        if self.skip_rows is not None:
            check_count("skip_rows", self.skip_rows, minimum=0)
        check_choice("gaps", self.gaps, ("raise", "nan", "skip_empty_rows"))

    @property
    def keys(self) -> tuple[Key, ...]:
        """The entries of ``channel``."""
        if isinstance(self.channel, str | int) or not isinstance(self.channel, Iterable):
            return () if self.channel is None else (self.channel,)
        return tuple(self.channel)


@dataclass(eq=False)
class Series:
    """A run of numbers: a signal, a clock, a speed or a flag.

    ``read`` returns a span of it, with a row for each of its ``records`` if it has several. Series
    that are stored together share one ``read``, and each has its ``row`` in that.
    """

    name: str
    size: int
    dtype: np.dtype
    read: Callable[[slice], np.ndarray]
    row: int = 0
    records: int = 0
    fs: float | None = None
    units: str | None = None
    start: np.datetime64 | None = None
    kind: str | None = None  # What the format knows it to be: "signal", "time" or another thing.
    column: int | None = None  # Its number in a table or matrix.
    leading: bool = False  # Whether it is the first of those, as a clock mostly is.
    head: Callable[[], np.ndarray] | None = None  # Its first values, if those come cheaper.
    integer: bool = False  # Whether it is written as whole numbers.
    fault: str | None = None  # Why it cannot be used, which does no harm until it is chosen.

    @property
    def shape(self) -> tuple[int, int]:
        return self.records or 1, self.size


@dataclass
class Array:
    """A vector or a matrix. ``values()`` gives something to slice."""

    name: str
    shape: Sequence[int]
    dtype: np.dtype
    values: Callable[[], Any]
    about: dict[str, Any]
    transposed: bool = False

    def series(self, time: int, as_records: bool, names: Sequence[str] = ()) -> Iterator[Series]:
        """Yield its lines along the axis ``time``: as channels, or as the records of one."""
        size = self.shape[time]
        count = math.prod(self.shape) // size

        def read(span: slice) -> np.ndarray:
            part = np.asarray(self.values()[(WHOLE,) * time + (span,)])
            return np.moveaxis(part, time, -1).reshape(count, -1)

        if count == 1 or as_records:
            records = count if as_records else 0
            yield Series(self.name or "0", size, self.dtype, read, 0, records, **self.about)
            return
        about: dict[str, Any] = self.about | {"head": cache(lambda: read(slice(HEAD)))}
        for row, name in enumerate(names or map(str, range(count))):
            name = f"{self.name}.{name}" if self.name else name
            yield Series(name, size, self.dtype, read, row, column=row, leading=not row, **about)


@dataclass
class Contents:
    """All that is in a file.

    ``facts`` are its single numbers and texts, and ``scalars`` those that are variables, not
    properties. ``unread`` says what each other thing is, and how many samples it may hold.
    ``labels`` become coordinates. A file is ``seekable`` if a span costs no more than the span.
    """

    series: list[Series] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    scalars: list[str] = field(default_factory=list)
    unread: dict[str, tuple[str, int]] = field(default_factory=dict)
    labels: dict[str, Any] = field(default_factory=dict)
    arrays: list[Array] = field(default_factory=list)
    seekable: bool = False
    stamp: tuple[bool, int] = (False, 0)

    def add(
        self,
        name: str,
        shape: Sequence[int],
        dtype: np.dtype,
        values: Callable[[], Any],
        transposed: bool = False,
        **about: Any,
    ) -> None:
        """File a variable by its type and shape. ``about`` are fields of its series."""
        count, numeric = math.prod(shape), dtype.kind in "iufmM"
        if count == 1 and (numeric or dtype.kind in "SUT"):
            self.facts[name] = plain(values()[...])
            self.scalars.append(name)
        elif numeric and count and sum(length > 1 for length in shape) <= 2:
            self.arrays.append(Array(name, shape, dtype, values, about, transposed))
        else:
            what = f"{dtype.name} values in {len(shape)} dimensions, of shape {tuple(shape)}"
            self.unread[name or "0"] = what, count if dtype.kind in "iufcV" else 0

    def lay_out(self, records: Records) -> None:
        """Turn the arrays into series, now that each can be judged beside the others."""
        vectors = [each for each in self.arrays if max(each.shape) == math.prod(each.shape)]
        roles = {(max(each.shape), meaning(each.name)[0]) for each in vectors}
        for each in self.arrays:
            sides = [axis for axis, length in enumerate(each.shape) if length > 1]
            sides = sides[::-1] if each.transposed else sides
            lengths = [each.shape[axis] for axis in sides]
            longer = lengths.index(max(lengths))
            way = False if len(sides) == 1 else records
            if way is None and (way := _records(*lengths, roles=roles)) is None:
                each.about["fault"] = (
                    f"{each.name or 'It'} is {lengths[0]} by {lengths[1]}, and could hold a record "
                    "in each row or in each column. Pass records='rows' or records='columns'."
                )
                way = "rows"
            self.series += each.series(sides[int(way == "rows") if way else longer], bool(way))


def _records(rows: int, columns: int, *, roles: set[tuple[int, str | None]]) -> Records:
    """Tell whether a matrix holds records, from the lengths and roles of the vectors beside it."""
    few, many = sorted((rows, columns))
    labelled = {size for size, role in roles if role in ("label", "fr", "fs")}
    # A vector as long as the shorter side has a value for each record.
    if few > 16 and rows != columns and any(size == few for size, _ in roles - {(few, "time")}):
        return "rows" if few == rows else "columns"
    if (many, "time") in roles and (few <= MAX_CHANNELS or many not in labelled):
        return few > MAX_CHANNELS and ("rows" if few == rows else "columns")
    if many in labelled and few > 64 and rows != columns:
        return None if few <= MAX_CHANNELS else "rows" if many == rows else "columns"
    return few > MAX_CHANNELS and ("rows" if rows < columns else None)


def plain(value: Any) -> Any:
    """Return a single stored value as a number, a text or a time stamp."""
    value = np.asarray(value).flat[0]
    value = (
        value.item() if isinstance(value, np.generic) and value.dtype.kind not in "mM" else value
    )
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def load(series: Sequence[Series], span: slice = WHOLE) -> np.ndarray:
    """Return ``(series, records, samples)``, with no copy where they are stored so."""
    records, count = series[0].shape[0], len(range(series[0].size)[span])
    check_size(records * count * sum(each.dtype.itemsize for each in series))
    sharing: dict[Any, dict[int, int]] = {}
    for place, each in enumerate(series):
        if each.fault:
            raise InputError(each.fault)
        sharing.setdefault(each.read, {})[place] = each.row
    result = np.empty((len(series), records, count), np.result_type(*(s.dtype for s in series)))
    for read, rows in sharing.items():
        block: np.ndarray = read(span)
        if block.shape[-1] != count:
            raise InputError(TRUNCATED)
        block = block.reshape(-1, records, count)
        if len(sharing) == 1 and list(rows.values()) == list(range(len(block))):
            return block
        for place, row in rows.items():
            result[place] = block[row]
    return result


def check_size(size: int) -> None:
    """Refuse to hold more bytes than the limit."""
    if size > MAX_BYTES:
        raise InputError(
            f"Reading it takes {size / 2**30:.1f} GiB at once, past the limit of "
            f"{MAX_BYTES / 2**30:g} GiB. Split it; or use open_archive, which reads WAV, TDMS, "
            "HDF5, netCDF-4, Zarr, Parquet and .npy files in parts."
        )
