"""The arrays that a store's root metadata describes: their files, and what is in those."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from xbearing.errors import InputError
from xbearing.store.folder import Folder
from xbearing.store.shards import pack

Document = dict[str, Any]
Index = tuple[int, ...]
Region = tuple[slice, ...]

_UNCOMPRESSED = [{"name": "bytes", "configuration": {"endian": "little"}}, {"name": "crc32c"}]


@dataclass(frozen=True)
class Array:
    """One Zarr array. A block is what one file holds: a shard, or a chunk if there are none."""

    name: str
    document: Document

    @cached_property
    def dims(self) -> list[str]:
        return list(self.document.get("dimension_names") or ())

    @cached_property
    def shape(self) -> Index:
        return tuple(self.document["shape"])

    @cached_property
    def block_shape(self) -> Index:
        return tuple(self.document["chunk_grid"]["configuration"]["chunk_shape"])

    def blocks(self, region: Region | None = None) -> Iterator[Index]:
        """Yield the blocks that hold a region, or all."""
        parts = zip(region or [slice(0, n) for n in self.shape], self.block_shape, strict=True)
        return product(*(range(part.start // n, -(-part.stop // n)) for part, n in parts))

    def region(self, index: Index) -> Region:
        sizes = zip(index, self.block_shape, self.shape, strict=True)
        return tuple(slice(i * size, min((i + 1) * size, total)) for i, size, total in sizes)

    def key(self, index: Index) -> str:
        encoding = self.document["chunk_key_encoding"]
        parts = ("c", *index) if encoding["name"] == "default" else index or (0,)
        return f"{self.name}/{encoding['configuration']['separator'].join(map(str, parts))}"

    def encode(self, index: Index, values: np.ndarray) -> memoryview:
        """Return the content of a block's file."""
        sharding = self.document["codecs"][0].get("configuration", {})
        if sharding.get("codecs") == _UNCOMPRESSED:
            values = np.asarray(values, self.document["data_type"])
            checksums = len(sharding["index_codecs"]) - 1
            return pack(values, self.block_shape, tuple(sharding["chunk_shape"]), checksums)
        files: dict[str, Any] = {}
        self._open(files)[self.region(index)] = values
        return memoryview(files[self.key(index)].as_numpy_array())

    def read(self, folder: Folder, region: Region | None = None) -> np.ndarray:
        """Return the stored values of a region, or all."""
        keys = [self.key(index) for index in self.blocks(region)]
        contents = (_buffer(content or b"?") for content in folder.each(folder.read, keys))
        try:
            return np.asarray(self._open(dict(zip(keys, contents, strict=True)))[region or ...])
        except ValueError as error:
            raise InputError(
                f"A file of {self.name} in {folder} is damaged. "
                "Copy the store again, or pass overwrite=True."
            ) from error

    @cached_property
    def _metadata(self) -> Any:
        import zarr

        document: Any = copy.deepcopy(self.document)
        store = zarr.storage.StorePath(zarr.storage.MemoryStore())
        return zarr.AsyncArray(document, store).metadata

    def _open(self, files: dict[str, Any]) -> Any:
        import zarr

        store = zarr.storage.StorePath(zarr.storage.MemoryStore(files), self.name)
        # With every chunk written, a missing file can only mean damage.
        config: Any = {"write_empty_chunks": True}
        return zarr.Array(zarr.AsyncArray(self._metadata, store, config))


def arrays_of(root: Document | None) -> dict[str, Array]:
    """Return the arrays that root metadata lists, by name."""
    members = ((root or {}).get("consolidated_metadata") or {}).get("metadata", {})
    return {
        name: Array(name, members[name]) for name in sorted(members) if "shape" in members[name]
    }


def keys_of(root: Document | None) -> set[str]:
    """Return the key of every file of values."""
    return {array.key(index) for array in arrays_of(root).values() for index in array.blocks()}


def as_numbers(values: Any) -> np.ndarray:
    """Return values as they are stored: dates and durations as nanoseconds."""
    values = np.asarray(values)
    if values.dtype.kind not in "mM":
        return np.asarray(values)
    return np.asarray(pd.Index(values.ravel()).as_unit("ns").asi8.reshape(values.shape))


def _buffer(content: bytes) -> Any:
    from zarr.buffer.cpu import Buffer

    return Buffer.from_bytes(content)
