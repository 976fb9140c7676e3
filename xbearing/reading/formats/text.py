"""Delimited text, through pandas."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xbearing.errors import InputError
from xbearing.reading.clock import rises
from xbearing.reading.contents import MAX_CHANNELS, Contents, Series, check_size
from xbearing.reading.formats.layout import (
    GROUPING,
    MISSING,
    TIME_OF_DAY,
    Layout,
    find_layout,
    holds_numbers,
    split,
)
from xbearing.reading.names import meaning
from xbearing.reading.request import Request
from xbearing.reading.selection import is_time

HEAD_LINES, MAX_LINE = 256, 2**16
_HALF_DAY = 12 * 3600 * 10**9
_WORD_FIRST = re.compile(r'[\s"#*]*[^\W\d]')


@contextmanager
def read(path: Path, request: Request) -> Iterator[Contents]:
    check_size(path.stat().st_size)
    try:
        with path.open(encoding=request.encoding) as file:
            lines = list(islice(iter(partial(file.readline, MAX_LINE), ""), HEAD_LINES))
        if max(map(len, lines), default=0) == MAX_LINE:
            raise InputError(f"It has a line of over {MAX_LINE} characters. Write a row a sample.")
        layout = find_layout(lines, request)
        if len(layout.numbers) > MAX_CHANNELS:
            raise InputError(f"It has over {MAX_CHANNELS} columns. Write a row a sample.")
        tail = _tail(path, request.encoding)
        _check_last_line(tail[-1], layout)
        table = _table(path, layout, request.encoding, lines, tail, file.newlines)
    except UnicodeError as error:
        raise InputError(
            f"It is in no supported format, or is text that is not {request.encoding}. For text, "
            "pass its encoding, such as encoding='cp1252' or 'utf-16'."
        ) from error
    yield _contents(path, table, layout, request)


def _table(
    path: Path, layout: Layout, encoding: str, lines: list[str], tail: list[str], breaks: Any
) -> pd.DataFrame:
    """Read a row for each line, blank or not, so that a fault can be traced to its line."""
    above, rows = lines[: layout.first], lines[layout.first :]
    footer = filter(_WORD_FIRST.match, tail[1:])
    width = max(len(split(line, layout.delimiter)) for line in (*rows[:8], *rows[-8:], *footer))
    read_csv = partial(
        pd.read_csv,
        sep=r"\s+" if layout.delimiter == " " else layout.delimiter,
        decimal=layout.decimal,
        thousands=layout.thousands,
        names=range(width),
        skip_blank_lines=False,
        skipinitialspace=any(" " in row for row in rows),
        keep_default_na=False,
        na_values=[""],
    )
    # pandas is fastest given the path and the types. It counts lines its own way after a lone
    # quote or carriage return, and stops at a cell that is no number.
    if breaks in ("\n", "\r\n") and not any(line.count('"') % 2 for line in above):
        types = {n: float if n in layout.numbers else object for n in range(width)}
        # It is also faster to replace a header than to skip it.
        headed = [len(split(line, layout.delimiter)) for line in above] == [width]
        top = {"header": 0} if headed else {"skiprows": len(above) or None}
        with suppress(ValueError):
            return read_csv(path, encoding=encoding, dtype=types, compression=None, **top)
    with path.open(encoding=encoding) as file:
        for _ in above:
            file.readline()
        try:
            return read_csv(file, low_memory=False, skipinitialspace=True)
        except pd.errors.ParserError as error:
            raise InputError(
                f"Its rows differ in their columns (counting from line {layout.first + 1}: "
                f"{str(error).rpartition(': ')[2].strip()}). Mend that line, or check delimiter=."
            ) from error


def _tail(path: Path, encoding: str) -> list[str]:
    """Return a file's last lines, the first of them perhaps in part."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 4096) // 4 * 4)
        return re.split(r"[\r\n]", file.read().decode(encoding, "ignore"))


def _check_last_line(line: str, layout: Layout) -> None:
    """Refuse a file that ends, with no line break, in a row less complete than the others."""
    if "\0" in line:
        raise InputError("It ends in zero bytes, as a truncated copy does. Copy it again.")
    if not re.match(r'[\s",;|]*[\d+-]', line):
        return
    last, column = split(line, layout.delimiter), max(layout.numbers | layout.stamps)
    decimals = {len(row[column].partition(layout.decimal)[2]) for row in layout.sample[:-1]}
    fixed = len(decimals) == 1 and len(layout.sample) > 16
    if len(last) <= column or (
        fixed and len(last[column].partition(layout.decimal)[2]) < min(decimals)
    ):
        raise InputError(
            f"It is truncated: it ends within the row {line!r}. Copy it again, or delete that row."
        )


def _contents(path: Path, table: pd.DataFrame, layout: Layout, request: Request) -> Contents:
    cells = dict(table.items())
    numeric = layout.numbers | {n for n, column in cells.items() if _is_numeric(column)}
    columns = {n: _numbers(cells[n], layout) for n in numeric}
    columns |= {n: _stamps(cells[n]) for n in layout.stamps}
    count, blank = _extent(table, columns, min(layout.numbers | layout.stamps))
    rows = np.arange(count)
    if len(blank) and request.gaps != "nan":
        rows = np.delete(rows, blank)

    contents, position = Contents(facts=dict(layout.facts), loaded=True), 0
    for number, column in cells.items():
        name, units = layout.headings.get(number, ("", None))
        values = columns.get(number)
        if values is not None and np.isnan(values[1:count]).all() and column[rows[1:]].isna().all():
            # The column is empty, or states one number, such as the speed, in its first row.
            contents.facts[f"{name} [{units}]" if units else name] = values[0]
            continue
        name, position = name or str(position), position + 1
        if values is None:
            continue
        values = values if len(rows) == len(values) else values[rows]
        gap = None
        if request.gaps != "nan" and (missing := np.isnan(values)).any():
            row = rows[missing.argmax()]
            gap = _gap(name, column.iloc[row], layout.first + row + 1)
        # A column that rises in other units than time's is an angle or a temperature.
        may_time = units is None or meaning(name, units)[1] is not None
        clock = may_time and not contents.series and len(columns) > 1 and rises(values)
        # LabVIEW repeats the times before each channel.
        clock |= any(each.is_time and each.name == name for each in contents.series)
        samples = partial(_samples, values, gap)
        contents.series.append(
            Series(name, len(rows), values.dtype, samples, 0, None, units, clock, position - 1)
        )

    if len(blank) and request.gaps == "raise" and not _timed(contents, request):
        _check_blank_rows(path, layout, request, blank, count)
    return contents


def _extent(
    table: pd.DataFrame, columns: dict[int, np.ndarray], leading: int
) -> tuple[int, np.ndarray]:
    """Return how many rows precede the footer, and which of those are empty."""
    valueless = np.logical_and.reduce([np.isnan(values) for values in columns.values()])
    # A footer may hold numbers, after a word in the leading column.
    last = len(table) - int(np.isnan(columns[leading])[::-1].argmin())
    for row in np.flatnonzero(~valueless[last:]) + last:
        cell = str(table.at[row, leading])
        valueless[row] = bool(_WORD_FIRST.match(cell)) and not MISSING.fullmatch(cell)
    if not valueless.any():
        return len(table), np.empty(0, int)
    count = len(table) - int(valueless[::-1].argmin())
    footer = table.iloc[count:].astype(str).to_numpy()[table.iloc[count:].notna().to_numpy()]
    count = len(table) if any(map(MISSING.fullmatch, footer)) else count
    suspects = np.flatnonzero(valueless[:count])
    return count, suspects[table.iloc[suspects].isna().all(axis=1).to_numpy()]


def _timed(contents: Contents, request: Request) -> bool:
    """Tell whether a time column will show if empty rows are lost samples."""
    return request.time is not False and any(map(is_time, contents.series))


def _check_blank_rows(
    path: Path, layout: Layout, request: Request, blank: np.ndarray, count: int
) -> None:
    """Refuse empty rows that look just as lost samples would."""
    if np.array_equal(blank, np.arange(1, count, 2)):
        return  # Doubled line breaks.
    suspects = set((blank + layout.first).tolist())
    with path.open(encoding=request.encoding) as file:
        for number, line in enumerate(file):
            # Among several columns, lost samples would leave their delimiters behind.
            if number in suspects and (line.strip(" \n") or len(layout.sample[0]) == 1):
                raise InputError(
                    f"Line {number + 1} has no values, and no time column tells whether samples "
                    "were lost there. Pass gaps='skip_empty_rows' if none were, or gaps='nan'."
                )


def _is_numeric(column: pd.Series) -> bool:
    if column.dtype.kind in "iuf":
        return True
    cells = column.dropna()
    return cells.empty or holds_numbers(list(map(str, cells.iloc[:: len(cells) // 256 + 1])))


def _numbers(column: pd.Series, layout: Layout) -> np.ndarray:
    if column.dtype.kind not in "iuf":
        text = column.astype(str).str.strip().str.replace("\N{MINUS SIGN}", "-")
        text = text.str.replace(re.compile(GROUPING), "", regex=True)
        if layout.thousands:
            text = text.str.replace(layout.thousands, "")
        column = pd.to_numeric(text.str.replace(layout.decimal, "."), errors="coerce")
    return np.asarray(column)


def _stamps(column: pd.Series) -> np.ndarray:
    stamps = pd.to_datetime(column, format="ISO8601", utc=True, errors="coerce")
    if stamps.notna().any():
        return np.asarray(stamps.dt.tz_localize(None))
    # The order of day and month cannot be told, and the time of day is all that a rate needs.
    clock = column.str.extract(f"({TIME_OF_DAY})", expand=False).str.replace(",", ".")
    times = np.array(pd.to_timedelta(clock), "m8[ns]")
    known = ~np.isnat(times)
    times[known] = np.unwrap(times[known].view(np.int64), period=_HALF_DAY)
    return times


def _gap(name: str, cell: Any, line: int) -> InputError:
    found = "no value" if pd.isna(cell) else f"{cell!r}, which it cannot read,"
    return InputError(
        f"Line {line} has {found} in column {name!r}: a gap in the signal. Mend the line, pass "
        "gaps='nan' to read it as NaN, or check decimal= and skip_rows=."
    )


def _samples(values: np.ndarray, fault: InputError | None, span: slice) -> np.ndarray:
    """Return values, or raise their fault only now: a gap in another column does no harm."""
    if fault is not None:
        raise fault
    return np.require(values[span], requirements="W")
