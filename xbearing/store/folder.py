"""The files under a local path or a URL."""

import os
import uuid
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xbearing.errors import InputError, import_extra


@dataclass(frozen=True)
class Folder:
    """Reads, writes and removes files by key. No name is ever taken as a pattern."""

    fs: Any
    root: str

    @classmethod
    def at(cls, store: object, storage_options: Mapping[str, Any] | None) -> "Folder":
        import fsspec

        name = os.fspath(store) if isinstance(store, os.PathLike) else store
        if not isinstance(name, str) or not name:
            raise InputError(f"store must be a path or a URL, not {store!r}.")
        if "://" not in name:
            if storage_options:
                raise InputError(f"storage_options are for URLs, and {name} is a local path.")
            return cls(fsspec.filesystem("file"), Path(name).expanduser().resolve().as_posix())
        if name.startswith("s3://"):
            import_extra("s3fs", "s3")
        try:
            fs, root = fsspec.url_to_fs(name, **(storage_options or {}))
        except ValueError as error:
            raise InputError(f"Cannot use {name}: {error}. Check the URL.") from error
        return cls(fs, root.rstrip("/"))

    def __str__(self) -> str:
        return self.root if self.is_local else str(self.fs.unstrip_protocol(self.root))

    @property
    def is_local(self) -> bool:
        return bool(self.fs.protocol == ("file", "local"))

    def holds_only(self, name: str) -> bool:
        """Tell whether nothing is at this path but, perhaps, the entry ``name``."""
        self.fs.invalidate_cache()
        try:
            entries = {entry.rstrip("/") for entry in self.fs.ls(self.root, detail=False)}
        except FileNotFoundError:
            return True
        # An object store may list a folder as an entry of itself.
        return entries <= {self.root, f"{self.root}/{name}"} and not self.fs.isfile(self.root)

    def files(self) -> dict[str, int]:
        """Return the size of every file, by its key."""
        self.fs.invalidate_cache()
        found = self.fs.find(self.root, detail=True)
        return {path.removeprefix(f"{self.root}/"): info["size"] for path, info in found.items()}

    def read(self, key: str) -> bytes | None:
        """Return a file's content, or None if there is no such file."""
        with suppress(FileNotFoundError, NotADirectoryError):
            return bytes(self.fs.cat_file(f"{self.root}/{key}"))
        return None

    def write(self, key: str, content: bytes | memoryview) -> None:
        """Write a file whole or not at all."""
        if not self.is_local:
            self.fs.pipe_file(f"{self.root}/{key}", bytes(content))
            return
        path = Path(self.root, key)
        partial = path.with_name(f"{path.name}.{uuid.uuid4().hex}.partial")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content)
                # Or else a node that dies could take a file with it that counts as written.
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def remove(self, keys: Iterable[str]) -> None:
        """Remove files, and the directories that this leaves empty."""
        paths = [f"{self.root}/{key}" for key in keys]
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(self.fs.rm_file, paths))
        if self.is_local:
            for directory in {Path(path).parent for path in paths}:
                with suppress(OSError):
                    os.removedirs(directory)
