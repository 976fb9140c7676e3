"""Find files, here or behind a URL; name them; and look up what the caller says of each."""

import glob
import os
import re
import stat
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any, BinaryIO, cast

import pandas as pd

from xbearing.errors import InputError, MissingExtraError

_ZARR_MARKS = ("zarr.json", ".zgroup", ".zarray")
# What file systems call the thing that changes with a file's contents.
_VERSIONS = ("ETag", "etag", "generation", "mtime", "LastModified", "modify", "CRC", "created")
# Small enough that opening an archive fetches little more than the headers.
_BLOCK = 2**17


@dataclass(frozen=True)
class File:
    """A file or a Zarr store, at an absolute path of this machine or of an fsspec file system."""

    location: str
    fs: Any = None

    def __str__(self) -> str:
        return self.location if self.fs is None else str(self.fs.unstrip_protocol(self.location))

    @cached_property
    def path(self) -> Path:
        return Path(self.location)

    def open(self) -> BinaryIO:
        if self.fs is None:
            return open(self.location, "rb")  # noqa: PTH123
        return cast(BinaryIO, self.fs.open(self.location, "rb", block_size=_BLOCK))

    def is_zarr(self) -> bool:
        exists = os.path.exists if self.fs is None else self.fs.exists
        return any(exists(f"{self.location}/{mark}") for mark in _ZARR_MARKS)

    def stamp(self) -> tuple[bool, int]:
        """Return whether it is a folder, and a number that changes when it does."""
        if self.fs is None and stat.S_ISREG((status := os.stat(self.location)).st_mode):  # noqa: PTH116
            return False, hash((status.st_size, status.st_mtime_ns))
        from fsspec import filesystem
        from fsspec.utils import tokenize

        fs = self.fs or filesystem("file")
        fs.invalidate_cache()
        found = [fs.info(self.location)]
        if folder := found[0]["type"] == "directory":
            if not self.is_zarr():
                raise InputError("It is a folder. Name a file in it, or use open_archive.")
            found = [info for _, info in sorted(fs.find(self.location, detail=True).items())]
        elif self.fs is None:
            raise InputError("It is a pipe or a device. Save its data to a file.")
        marks = [(i["size"], next((i[key] for key in _VERSIONS if key in i), 0)) for i in found]
        return folder, int(tokenize(marks), 16)


def locate(path: Any, storage_options: Mapping[str, Any] | None = None) -> File:
    """Return the file at a path or a URL, in a form that suits any worker."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A file is given by its path or URL, not by {path!r}.")
    if isinstance(path, str) and re.match(r"(\w+::)*\w[\w+]+://", path):
        import fsspec

        try:
            fs, path = fsspec.url_to_fs(path, **(storage_options or {}))
        except ImportError as error:
            raise MissingExtraError(f"{error}. S3 comes with xbearing[s3].") from error
        except (ValueError, OSError) as error:
            raise InputError(f"Check the URL and storage_options=: {error}") from error
        if "local" not in fs.protocol:
            return File(path, fs)
    path = Path(path).expanduser().absolute()
    # Only the file system knows where .. leads after a link.
    if ".." in path.parts:
        last = len(path.parts) - path.parts[::-1].index("..")
        path = Path(*path.parts[:last]).resolve().joinpath(*path.parts[last:])
    return File(str(path))


def expand(paths: Any, root: Any, storage_options: Mapping[str, Any] | None) -> dict[File, str]:
    """Return the files that paths, folders and globs stand for, each once, with their names.

    A name starts below the folder, or the fixed part of the glob, so that it does not depend on
    the other files. Several of those add as many of their own last parts as tell them apart.
    """
    several = isinstance(paths, Iterable) and not isinstance(paths, str)
    found = [_listed(locate(path, storage_options)) for path in (paths if several else [paths])]
    if not found:
        raise InputError("No file was given. Pass paths, a folder or a glob.")
    bases = {base.parts for base, _ in found}
    depth = int(len(bases) > 1 or found[0][0] == found[0][1][0].path)
    while depth and len({parts[-depth:] for parts in bases}) < len(bases):
        depth += 1
    names: dict[File, str] = {}
    for base, files in found:
        for file in files:
            name = "/".join(file.path.parts[max(len(base.parts) - depth, bool(base.anchor)) :])
            names.setdefault(file, name_below(file, root, storage_options) if root else name)
    # Of the names of one file, a link's is the likeliest to change.
    shared: dict[Any, list[File]] = {}
    for file in names:
        shared.setdefault(_identity(file), []).append(file)
    kept = {min(links, key=_is_link) if links[1:] else links[0] for links in shared.values()}
    if len({names[file] for file in kept}) < len(kept):
        raise InputError("Files in several places have the same path. Open each place apart.")
    return {file: name for file, name in names.items() if file in kept}


def name_below(file: File, root: Any, storage_options: Mapping[str, Any] | None) -> str:
    """Return a file's path below a folder."""
    folder = locate(root, storage_options).path
    if folder not in file.path.parents:
        raise InputError(f"{file} does not lie in root={str(root)!r}. Name a folder above it.")
    return file.path.relative_to(folder).as_posix()


def per_file(name: str, value: Any, files: Sequence[Path]) -> Callable[[Path], Any]:
    """Turn one value, a table of them or a function into a function of the path."""
    if isinstance(value, pd.DataFrame):
        value = value.set_index("file") if "file" in value else value
        if name not in value:
            raise InputError(f"The table for {name} has no such column. Pass one of its columns.")
        value = value[name]
    if not isinstance(value, Mapping | pd.Series):
        return value if callable(value) else lambda _: value
    rows: dict[tuple[str, ...], Any] = {}
    for key, entry in value.items():
        if not isinstance(key, str | os.PathLike):
            raise InputError(f"The table for {name} must be indexed by file, not by {key!r}.")
        entry = None if pd.isna(entry) is True else entry
        parts = PurePath(key).parts
        if rows.setdefault(locate(key).path.parts if ".." in parts else parts, entry) != entry:
            raise InputError(f"The table for {name} has two values for {key}. Keep one.")
    # A result's files have lost their leading folders, which the table may still have.
    longer: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
    for parts in rows:
        for first in range(1, len(parts)):
            longer.setdefault(parts[first:], []).append(parts)
    owners: dict[tuple[str, ...], Path] = {}
    for file in files:
        endings = [*(file.parts[first:] for first in range(len(file.parts))), (file.stem,)]
        fitting = [] if file.parts in rows else longer.get(file.parts, [])
        if len(fitting) > 1:
            raise InputError(
                f"In the table for {name}, {file} could be {PurePath(*fitting[0])} or "
                f"{PurePath(*fitting[1])}. Keep the rows of these files alone."
            )
        row = next((ending for ending in (*fitting, *endings) if ending in rows), None)
        if row is None:
            raise InputError(
                f"The table for {name} has no row for {file}. "
                "Add one, with None to take what the file states."
            )
        if owners.setdefault(row, file) != file:
            raise InputError(
                f"In the table for {name}, {PurePath(*row)} could be {owners[row]} or {file}. "
                "Add the folders to the table's names."
            )
    return {file: rows[row] for row, file in owners.items()}.get


def _listed(given: File) -> tuple[Path, list[File]]:
    """Return the fixed part of a path, a folder or a glob, and its files in order."""
    path, fs = given.path, given.fs
    if fs is None:
        # Brackets in the part that exists are its name, not a pattern.
        base = next(folder for folder in (path, *path.parents) if folder.is_dir())
        pattern = "*" if base == path else str(path.relative_to(base))
        if path.is_file() or not glob.has_magic(pattern) or (base == path and given.is_zarr()):
            return path, [given]
        names = glob.glob(os.path.join(glob.escape(str(base)), pattern), recursive=True)  # noqa: PTH118, PTH207
        kinds = {name.rstrip("/"): _kind(name) for name in names}
    else:
        fs.invalidate_cache()
        pattern = given.location
        if fs.isfile(pattern) or not (glob.has_magic(pattern) or fs.isdir(pattern)):
            return path, [given]
        if not glob.has_magic(pattern):
            if given.is_zarr():
                return path, [given]
            pattern = f"{pattern.rstrip('/')}/*" if pattern else "*"
        base = next(folder for folder in Path(pattern).parents if not glob.has_magic(str(folder)))
        listed = fs.glob(pattern, detail=True).items()
        kinds = {name: info["type"] for name, info in listed if Path(name).name[:1] != "."}
    files: list[File] = []
    stores: tuple[str, ...] = ()
    for name in sorted(kinds, key=_natural_order):
        if name.startswith(stores) or name.endswith(".tdms_index"):
            continue
        if kinds[name] == "directory" and File(name, fs).is_zarr():
            stores += (f"{name}/",)
        elif kinds[name] != "file":
            continue
        files.append(File(name, fs))
    if not files:
        raise InputError(f"No file matches {given}. Check the path; ** reaches into subfolders.")
    return base, files


def _kind(name: str) -> str:
    """Tell a local file from a folder and a pipe. A broken link is a file, to be reported."""
    try:
        mode = os.stat(name).st_mode  # noqa: PTH116
    except OSError:
        return "file"
    return "file" if stat.S_ISREG(mode) else "directory" if stat.S_ISDIR(mode) else "other"


def _natural_order(name: str) -> tuple[list[Any], str]:
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if n % 2 else part for n, part in enumerate(parts)], name


def _is_link(file: File) -> bool:
    return file.fs is None and os.path.realpath(file.location) != file.location


def _identity(file: File) -> Any:
    """Return what all the links to a file share."""
    with suppress(OSError):
        if file.fs is None and (status := file.path.stat()).st_ino:
            return status.st_dev, status.st_ino
    return file
