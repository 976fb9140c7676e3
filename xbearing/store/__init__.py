"""The resumable Zarr writer. ``docs/store-format.md`` specifies what it writes."""

from xbearing.store.sources import refuse_damaged
from xbearing.store.write import to_zarr

__all__ = ["refuse_damaged", "to_zarr"]
