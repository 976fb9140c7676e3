"""Tell the NaN that Zarr reads from a missing file of a store from any other NaN."""

import numpy as np

from xbearing.errors import InputError

# A store's fill values: one quiet NaN in both precisions, whose payload outlasts arithmetic.
LOST_FILL = {"float32": "0x7fdb10c5", "float64": "0x7ffb6218a0000000"}


def refuse_lost(values: np.ndarray, name: object) -> None:
    """Refuse values of which some were read from a file that a store has lost."""
    if values.dtype.kind != "f" or not values.size or not np.isnan(values.max()):
        return
    bits = np.abs(values[np.isnan(values)].astype(np.float32)).view(np.uint32)
    if (bits == int(LOST_FILL["float32"], 16)).any():
        raise InputError(
            f"{name} comes from a store that has lost a file. Copy the store again, or write it "
            "again with overwrite=True."
        )
