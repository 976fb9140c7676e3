"""Parquet tables, through pyarrow."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from xbearing.errors import import_extra
from xbearing.reading.contents import Contents, Request, Series
from xbearing.reading.formats.labelled import add_attrs
from xbearing.reading.vocabulary import split_units

arrow, parquet = import_extra("pyarrow", "formats"), import_extra("pyarrow.parquet", "formats")


@contextmanager
def read(stream: BinaryIO, request: Request) -> Iterator[Contents]:
    file = parquet.ParquetFile(stream, page_checksum_verification=True)
    sizes = [file.metadata.row_group(n).num_rows for n in range(file.num_row_groups)]
    borders, contents = np.cumsum([0, *sizes]), Contents(seekable=True)
    stated = {key.decode(): value for key, value in (file.schema_arrow.metadata or {}).items()}
    add_attrs(contents, "", stated | json.loads(stated.get("PANDAS_ATTRS", "{}")))
    for number, column in enumerate(file.schema_arrow):
        (name, units), kind = split_units(column.name), column.type
        if not arrow.types.is_primitive(kind) or arrow.types.is_boolean(kind):
            listed = arrow.types.is_nested(kind) or arrow.types.is_decimal(kind)
            contents.unread[name] = f"values of the type {kind}", (int(borders[-1]) + 1) * listed
            continue
        units = (column.metadata or {}).get(b"units", b"").decode() or units
        dtype = arrow.chunked_array([], kind).to_numpy().dtype
        samples = partial(_samples, file, column.name, borders)
        series = Series(name, int(borders[-1]), dtype, samples, units=units, column=number)
        series.leading = not contents.series
        contents.series.append(series)
    yield contents


def _samples(file: Any, name: str, borders: np.ndarray, span: slice) -> np.ndarray:
    rows = range(borders[-1])[span]
    first, last = np.searchsorted(borders, [rows[0], rows[-1]], "right") - 1
    column = file.read_row_groups(range(first, last + 1), [name], use_threads=False).column(0)
    return np.asarray(column.slice(rows[0] - borders[first], len(rows)).to_numpy())
