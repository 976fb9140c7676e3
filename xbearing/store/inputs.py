"""Keep a job from writing onto the store that it reads."""

import gc
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import xarray as xr

from xbearing.errors import InputError
from xbearing.store.folder import Folder


def refuse_own_input(dataset: xr.Dataset, folder: Folder) -> None:
    """Refuse a target that is, holds or lies in a Zarr group from which ``dataset`` is read."""
    for array in _zarr_arrays(dataset):
        store = array.store
        if hasattr(store, "fs"):
            local, root = Folder(store.fs, store.path).is_local, store.path
        elif hasattr(store, "root"):
            local, root = True, store.root
        else:
            continue
        group = str(PurePosixPath(root, array.path.rpartition("/")[0]))
        if local == folder.is_local and (
            _within(group, folder.root, local) or _within(folder.root, group, local)
        ):
            raise InputError(
                f"This job reads its own input from {group}, so it cannot write to {folder}. "
                "Choose a path beside the input."
            )


def _within(inner: str, outer: str, local: bool) -> bool:
    if not local:
        return PurePosixPath(inner).is_relative_to(outer)
    path = Path(inner).resolve()
    # Links, mounts and letter case give one directory many names.
    return Path(outer).exists() and any(
        parent.exists() and parent.samefile(outer) for parent in (path, *path.parents)
    )


def _zarr_arrays(dataset: xr.Dataset) -> Iterator[Any]:
    """Find the Zarr arrays behind lazy variables, however xarray and Dask have wrapped them."""
    import zarr

    seen: set[int] = set()
    stack: list[object] = list(dataset.variables.values())
    while stack:
        item = stack.pop()
        if isinstance(item, zarr.Array):
            yield item
        elif id(item) not in seen and (
            isinstance(item, (dict, list, tuple, partial))
            or str(type(item).__module__).startswith(("dask", "xarray", "xbearing"))
        ):
            seen.add(id(item))
            stack += filter(gc.is_tracked, gc.get_referents(item))
