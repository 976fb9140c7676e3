"""The resumable Zarr writer. ``docs/store-format.md`` specifies what it writes."""

from xbearing.store.write import to_zarr

__all__ = ["to_zarr"]
