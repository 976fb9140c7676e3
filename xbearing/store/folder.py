"""The files under a local path or a URL."""

import os
import uuid
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from xbearing.errors import InputError, import_extra

# These have no folders, and show a file only once it is whole.
_OBJECT_STORES = {"s3", "gcs", "abfs"}


@dataclass(frozen=True)
class Folder:
    """Reads, writes and removes files by key. No name is ever taken as a pattern."""

    root: str
    url: str | None
    options: Mapping[str, Any]

    @classmethod
    def at(cls, store: object, storage_options: Mapping[str, Any] | None) -> "Folder":
        import fsspec

        name = os.fspath(store) if isinstance(store, os.PathLike) else store
        if not isinstance(name, str) or not name:
            raise InputError(f"store must be a path or a URL, not {store!r}.")
        if "://" not in name:
            if storage_options:
                raise InputError(f"storage_options are for URLs, and {name} is a local path.")
            return cls(Path(name).expanduser().resolve().as_posix(), None, {})
        if name.startswith("s3://"):
            import_extra("s3fs", "s3")
        try:
            fs, root = fsspec.url_to_fs(name, **(storage_options or {}))
        except ValueError as error:
            raise InputError(f"Cannot use {name}: {error}. Check the URL.") from error
        if "cache::" in name:
            raise InputError(f"A cache would hide what {name} holds. Write to the plain URL.")
        return cls(
            root.rstrip("/"), None if "local" in fs.protocol else name, storage_options or {}
        )

    def __str__(self) -> str:
        return str(self.fs.unstrip_protocol(self.root)) if self.url else self.root

    @property
    def fs(self) -> Any:
        import fsspec

        # fsspec keeps one for each thread where a connection cannot be shared.
        return fsspec.url_to_fs(self.url or "file://", **self.options)[0]

    def holds_only(self, name: str) -> bool:
        """Tell whether nothing is at this path but, perhaps, the entry ``name``."""
        self.fs.invalidate_cache()
        if not self.fs.exists(self.root):
            return True
        # An object store may list a folder as an entry of itself.
        allowed = {self.root, f"{self.root}/{name}"}
        return not self.fs.isfile(self.root) and allowed >= {
            entry.rstrip("/") for entry in self.fs.ls(self.root, detail=False)
        }

    def files(self) -> dict[str, int]:
        """Return the size of every file, by its key."""
        self.fs.invalidate_cache()
        found = self.fs.find(self.root, detail=True)
        self.fs.invalidate_cache()
        return {path.removeprefix(f"{self.root}/"): info["size"] for path, info in found.items()}

    def read(self, key: str) -> bytes | None:
        """Return a file's content, or None if there is no such file."""
        with suppress(FileNotFoundError, NotADirectoryError):
            return bytes(self.fs.cat_file(f"{self.root}/{key}"))
        return None

    def write(self, key: str, content: bytes | memoryview) -> None:
        """Write a file whole or not at all."""
        path = f"{self.root}/{key}"
        partial = f"{path}.{uuid.uuid4().hex}.partial"
        if self.url is None:
            _write_durably(Path(path), Path(partial), content)
        elif _OBJECT_STORES.intersection(np.ravel((fs := self.fs).protocol)):
            fs.pipe_file(path, bytes(content))
        else:
            # Another thread may be making the same folders; if none does, the write fails.
            for depth in range(key.count("/") + 1, 0, -1):
                with suppress(Exception):
                    fs.makedirs(path.rsplit("/", depth)[0], exist_ok=True)
                fs.invalidate_cache()
            fs.pipe_file(partial, bytes(content))
            fs.mv(partial, path)

    def remove(self, keys: Iterable[str]) -> None:
        """Remove files, and the folders within the store that this leaves empty."""
        keys = list(keys)
        self.each(lambda key: self.fs.rm_file(f"{self.root}/{key}"), keys)
        if not _OBJECT_STORES.intersection(np.ravel(self.fs.protocol)):
            folders = {folder.as_posix() for key in keys for folder in Path(key).parents[:-1]}
            for folder in sorted(folders, reverse=True):
                with suppress(Exception):
                    self.fs.rmdir(f"{self.root}/{folder}")

    def each(self, function: Callable[[Any], Any], items: list[Any]) -> list[Any]:
        """Call a function for many files, at once unless each thread needs a connection."""
        together = len(items) > 1 and (self.url is None or self.fs.async_impl)
        with ThreadPoolExecutor(16) as pool:
            return list((pool.map if together else map)(function, items))


def _write_durably(path: Path, partial: Path, content: bytes | memoryview) -> None:
    """Flush a file and its name, or a node that dies could lose one that counts as written."""
    changed = [path.parent, *(folder.parent for folder in path.parents if not folder.exists())]
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    for folder in changed:
        # Windows and some network file systems cannot flush a folder.
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
