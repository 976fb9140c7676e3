"""The arrays that a store's root metadata describes: their files, and what is in those."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from xbearing.store.shards import pack

Document = dict[str, Any]
Index = tuple[int, ...]

_UNCOMPRESSED = [{"name": "bytes", "configuration": {"endian": "little"}}, {"name": "crc32c"}]


@dataclass(frozen=True)
class Array:
    """One Zarr array. A block is what one file holds: a shard, or a chunk if there are none."""

    name: str
    document: Document

    @property
    def dims(self) -> list[str]:
        return list(self.document.get("dimension_names") or ())

    @property
    def shape(self) -> Index:
        return tuple(self.document["shape"])

    @property
    def block_shape(self) -> Index:
        return tuple(self.document["chunk_grid"]["configuration"]["chunk_shape"])

    @property
    def key_encoding(self) -> str:
        return str(self.document["chunk_key_encoding"]["name"])

    @property
    def counts(self) -> Index:
        """The number of blocks along each dimension."""
        return tuple(-(-n // size) for n, size in zip(self.shape, self.block_shape, strict=True))

    def blocks(self) -> Iterator[Index]:
        return product(*map(range, self.counts))

    def region(self, index: Index) -> tuple[slice, ...]:
        sizes = zip(index, self.block_shape, self.shape, strict=True)
        return tuple(slice(i * size, min((i + 1) * size, total)) for i, size, total in sizes)

    def key(self, index: Index) -> str:
        if self.key_encoding == "default":
            return "/".join([self.name, "c", *map(str, index)])
        return f"{self.name}/{'.'.join(map(str, index)) or 0}"

    def encode(self, index: Index, values: np.ndarray) -> memoryview:
        """Return the content of a block's file."""
        sharding = self.document["codecs"][0].get("configuration", {})
        if sharding.get("codecs") == _UNCOMPRESSED:
            values = np.asarray(values, self.document["data_type"])
            return pack(values, self.block_shape, tuple(sharding["chunk_shape"]))
        files: dict[str, Any] = {}
        self._open(files)[self.region(index)] = values
        return memoryview(files[self.key(index)].as_numpy_array())

    def decode(self, index: Index, content: bytes) -> np.ndarray:
        """Return the values in a block's file."""
        return np.asarray(self._open({self.key(index): _buffer(content)})[self.region(index)])

    def _open(self, files: dict[str, Any]) -> Any:
        import zarr

        files[f"{self.name}/zarr.json"] = _buffer(json.dumps(self.document).encode())
        array = zarr.open_array(zarr.storage.MemoryStore(files), path=self.name, zarr_format=3)
        # With every chunk written, a missing file can only mean damage.
        config: Any = {"write_empty_chunks": True}
        return zarr.Array(zarr.AsyncArray(array.metadata, array.store_path, config))


def arrays_of(root: Document | None) -> dict[str, Array]:
    """Return the arrays that root metadata lists, by name."""
    members = ((root or {}).get("consolidated_metadata") or {}).get("metadata", {})
    return {
        name: Array(name, members[name]) for name in sorted(members) if "shape" in members[name]
    }


def _buffer(content: bytes) -> Any:
    from zarr.buffer.cpu import Buffer

    return Buffer.from_bytes(content)
