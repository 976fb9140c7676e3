"""Check the stores from which lazy data is read."""

import asyncio
import json
import uuid
from collections.abc import Iterator
from typing import Any

import xarray as xr

from xbearing.errors import InputError
from xbearing.internals import await_in_zarr, zarr_arrays
from xbearing.store.arrays import Document, keys_of
from xbearing.store.folder import Folder
from xbearing.store.journal import ROOT, WORK, seal_key


def refuse_damaged(data: xr.DataArray | xr.Dataset) -> None:
    """Refuse lazy data from a store that has lost a file, which Zarr would read as blank.

    A file that is there but damaged fails its checksum when it is read.
    """
    for group, root in _stores(data):
        if lost := await_in_zarr(_missing(group, sorted(keys_of(root)))):
            raise InputError(
                f"The store {group} has lost its file {lost}. Copy it again, or write it again "
                "with overwrite=True."
            )


def refuse_own_input(dataset: xr.Dataset, folder: Folder) -> None:
    """Refuse to replace a store in which a new file shows through the job's own source.

    Nothing depends on finding it: the old files stay as they are until the job is complete.
    """
    if groups := [group for group, _ in _stores(dataset)]:
        folder.write(probe := f"{WORK}/{uuid.uuid4().hex}", b"probe")
        try:
            if any(await_in_zarr((group / probe).exists()) for group in groups):
                raise InputError(f"{folder} is this job's own input. Choose a path beside it.")
        finally:
            folder.remove([probe])


def _stores(data: xr.DataArray | xr.Dataset) -> Iterator[tuple[Any, Document]]:
    """Yield each group behind lazy data that ``to_zarr`` wrote, with its metadata."""
    from zarr.storage import StorePath

    own = data.variables.values() if isinstance(data, xr.Dataset) else [data.variable]
    arrays = zarr_arrays([*own, *data.coords.variables.values()])
    groups = [StorePath(array.store, array.path.rpartition("/")[0]) for array in arrays]
    for group in {(id(group.store), group.path): group for group in groups}.values():
        content = await_in_zarr((group / ROOT).get())
        root = json.loads(content.to_bytes()) if content else {}
        if root.get("consolidated_metadata") and await_in_zarr((group / seal_key(root)).exists()):
            yield group, root


async def _missing(group: Any, keys: list[str]) -> str | None:
    # A listing would stay in fsspec's cache, and hide from the reader what is appended later.
    for part in (keys[first : first + 64] for first in range(0, len(keys), 64)):
        found = await asyncio.gather(*((group / key).exists() for key in part))
        if not all(found):
            return part[found.index(False)]
    return None
