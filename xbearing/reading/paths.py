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


def expand(paths: Any) -> dict[Path, str]:
    """Return the files that paths, folders and globs stand for, in order, with their names.

    A name starts below the folder, or the fixed part of the glob, so that it does not depend on
    the other files. Several of those add as many of their own last parts as tell them apart.
    """
    several = isinstance(paths, Iterable) and not isinstance(paths, str)
    found = [_files(full_path(path)) for path in (paths if several else [paths])]
    if not found:
        raise InputError("No file was given. Pass paths, a folder or a glob.")
    roots = {root.parts for root, _ in found}
    depth = int(len(roots) > 1 or found[0][1] == [found[0][0]])
    while depth and len({parts[-depth:] for parts in roots}) < len(roots):
        depth += 1
    names: dict[Path, str] = {}
    for root, files in found:
        for file in files:
            names.setdefault(file, "/".join(file.parts[max(1, len(root.parts) - depth) :]))
    return names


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


def _files(path: Path) -> tuple[Path, list[Path]]:
    if path.is_file():
        return path, [path]
    # Brackets in the part that exists are its name, not a pattern.
    root = next(folder for folder in (path, *path.parents) if folder.is_dir())
    pattern = "*" if root == path else str(path.relative_to(root))
    if not glob.has_magic(pattern):
        return path, [path]
    found = [root / name for name in sorted(glob.glob(pattern, root_dir=root, recursive=True))]  # noqa: PTH207
    if files := [file for file in found if not file.is_dir() and file.suffix != _TDMS_INDEX]:
        return root, files
    raise InputError(f"No file matches {path}. Check the path; ** reaches into subfolders.")
