"""Lay out a shard of uncompressed chunks, as Zarr's ``sharding_indexed`` codec specifies.

Zarr's own encoder copies each chunk several times on one thread, which caps the rate of a write.
"""

import numpy as np

_CRC_BYTES = 4
_ABSENT = 2**64 - 1


def pack(
    values: np.ndarray, shard: tuple[int, ...], chunk: tuple[int, ...], index_checksums: int
) -> memoryview:
    """Return the file for floating-point ``values``, which fall short of a shard at an edge."""
    dtype = values.dtype.newbyteorder("<")
    index = np.full((*np.floor_divide(shard, chunk), 2), _ABSENT, "<u8")
    # Faults and replicas vary first, so that no chunk moves under a reader as windows are added.
    places = [
        p[::-1] for p in np.ndindex(*-np.floor_divide(values.shape, np.negative(chunk))[::-1])
    ]
    stride = int(np.prod(chunk)) * dtype.itemsize + _CRC_BYTES
    content = np.empty(len(places) * stride + index.nbytes + index_checksums * _CRC_BYTES, np.uint8)

    for number, place in enumerate(places):
        index[place] = number * stride, stride
        part = values[tuple(slice(i * n, (i + 1) * n) for i, n in zip(place, chunk, strict=True))]
        if part.shape != chunk:
            padding = [(0, missing) for missing in np.subtract(chunk, part.shape)]
            part = np.pad(part, padding, constant_values=np.nan)
        _put(part, dtype, content[number * stride :][:stride])
    _put(index, index.dtype, content[len(places) * stride :])
    return content.data


def _put(values: np.ndarray, dtype: np.dtype, out: np.ndarray) -> None:
    """Write values, and fill the rest with checksums, each of all that is before it."""
    from google_crc32c import value as crc32c

    out[: values.nbytes].view(dtype).reshape(values.shape)[...] = values
    for end in range(values.nbytes, len(out), _CRC_BYTES):
        out[end:][:_CRC_BYTES].view("<u4")[0] = crc32c(out[:end])
