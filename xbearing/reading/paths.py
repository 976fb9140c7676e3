"""Find an archive's files, and what the caller says of each."""

import glob
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

import pandas as pd

from xbearing.errors import InputError
from xbearing.reading.recording import full_path

_TDMS_INDEX = ".tdms_index"


def expand(paths: Any) -> list[Path]:
    """Return the files that paths, folders and globs name, each once, in the order given."""
    several = isinstance(paths, Iterable) and not isinstance(paths, str)
    files = [file for path in (paths if several else [paths]) for file in _files(full_path(path))]
    if not files:
        raise InputError("No file was given. Pass paths, a folder or a glob.")
    return list(dict.fromkeys(files))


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
        if rows.setdefault(full_path(key).parts if ".." in parts else parts, entry) != entry:
            raise InputError(f"The table for {name} has two values for {key}. Keep one.")
    owners: dict[tuple[str, ...], Path] = {}
    for file in files:
        endings = [*(file.parts[first:] for first in range(len(file.parts))), (file.stem,)]
        row = next((ending for ending in endings if ending in rows), None)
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


def _files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    # Brackets in the part that exists are its name, not a pattern.
    root = next(folder for folder in (path, *path.parents) if folder.is_dir())
    pattern = "*" if root == path else str(path.relative_to(root))
    if not glob.has_magic(pattern):
        return [path]
    found = [root / name for name in sorted(glob.glob(pattern, root_dir=root, recursive=True))]  # noqa: PTH207
    if files := [file for file in found if not file.is_dir() and file.suffix != _TDMS_INDEX]:
        return files
    raise InputError(f"No file matches {path}. Check the path; ** reaches into subfolders.")
