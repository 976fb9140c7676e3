"""Write a result to a Zarr store, or go on with one that was interrupted."""

import json
import os
from collections.abc import Mapping
from typing import Any

import xarray as xr

from xbearing.errors import InputError
from xbearing.store.arrays import Document, arrays_of
from xbearing.store.folder import Folder
from xbearing.store.inputs import refuse_own_input
from xbearing.store.journal import Journal, OtherJobError, Record
from xbearing.store.layout import as_stored, describe

# Processors differ in their last digits, and a job may go on with other nodes than it began on.
ROUNDING = 1e-5


def to_zarr(
    data: xr.DataArray | xr.Dataset,
    store: str | os.PathLike[str],
    overwrite: bool = False,
    *,
    storage_options: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> None:
    """Write to a Zarr store that opens only once it is complete.

    After an interruption, the same call with the same seed goes on from what was written. The
    work runs on Dask's current scheduler. ``xarray.open_zarr`` reads the store, in which an array
    without a name is ``signal``.

    Parameters
    ----------
    store
        A local path, or a URL such as ``"s3://bucket/synthetic.zarr"``.
    overwrite
        Replace the store of another job, which stays whole until the new one is complete. The
        job's own input, and whatever this method did not write, are never replaced.
    storage_options
        For the fsspec file system of a URL.
    progress
        Show a bar for work that takes over a second.

    Examples
    --------
    >>> import tempfile
    >>> import xbearing as xb
    >>> synthetic = xb.tutorial.healthy_machine(windows=4).chunk().bearing.synthesize(seed=7)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     synthetic.bearing.to_zarr(folder, progress=False)
    ...     xr.open_zarr(folder).signal.attrs["seed"]
    7
    """
    from xbearing.store.steps import Steps

    if overwrite not in (True, False):
        raise InputError(
            f"overwrite must be True or False, not {overwrite!r}. To append, use xarray's to_zarr."
        )
    dataset, folder = as_stored(data), Folder.at(store, storage_options)
    refuse_own_input(dataset, folder)
    journal = Journal(folder)
    root = describe(dataset, beside=arrays_of(journal.finished.root if journal.finished else None))

    done: dict[int, str] = {}
    earlier = journal.unfinished if overwrite else journal.finished or journal.unfinished
    if earlier:
        try:
            done = _reusable(earlier, dataset, root, journal, progress)
            if earlier is journal.finished:
                return
            root = earlier.root
        except OtherJobError as difference:
            if not overwrite:
                raise InputError(
                    f"{folder} holds another job{_seeds(earlier.root)}: {difference}. Repeat that "
                    "job to go on with it, choose another path, or pass overwrite=True."
                ) from None

    steps = Steps(dataset, root, progress)
    try:
        claim = journal.claim()
        if not done:
            journal.begin(claim, root)
        done |= steps.write([step for step in range(len(steps)) if step not in done], claim)
        journal.commit(claim, Record(root, done))
    except OSError as error:
        error.add_note(f"What was written to {folder} is kept. Repeat the call to go on from it.")
        raise


def _reusable(
    earlier: Record, dataset: xr.Dataset, root: Document, journal: Journal, progress: bool
) -> dict[int, str]:
    """Return the checksums of the steps that are written, if this job would write the same."""
    from xbearing.store.steps import Steps

    stored, wanted = _identity(earlier.root), _identity(root)
    if differing := sorted({key for key, _ in stored.items() ^ wanted.items()}):
        raise OtherJobError(f"it differs in {', '.join(differing[:5])}")
    steps = Steps(dataset, earlier.root, progress)
    written = [
        step for step in sorted(earlier.checksums) if steps.files(step) <= journal.files.keys()
    ]
    if earlier is journal.finished and not journal.is_whole():
        raise InputError(
            f"{journal.folder} has files that are missing or cut short. "
            "Copy it again, or pass overwrite=True."
        )

    checksums = steps.checksums(written)
    # Another checksum may only mean other chunks, so the values decide.
    changed = {step for step in written if checksums[step] != earlier.checksums[step]}
    steps.compare(sorted(changed), journal.folder, tolerance=0)
    # No checksum sees a change of code, such as arithmetic on the result.
    steps.compare(sorted({*written[:1], *written[-1:]} - changed), journal.folder, ROUNDING)
    return checksums


def _identity(root: Document) -> dict[str, str]:
    """Return all that the metadata says of a job, apart from its layout."""
    facts = dict(root["attributes"])
    for name, array in arrays_of(root).items():
        facts[f"the shape of {name}"] = [array.dims, array.shape]
        facts[f"the type of {name}"] = array.document["data_type"]
        facts |= {f"the {key} of {name}": v for key, v in array.document["attributes"].items()}
    return {key: json.dumps(value, sort_keys=True) for key, value in facts.items()}


def _seeds(root: Document) -> str:
    seeds = {
        f"{key}={value}"
        for array in arrays_of(root).values()
        for key, value in array.document["attributes"].items()
        if key in ("seed", "augment_seed")
    }
    return f", made with {' and '.join(sorted(seeds))}" if seeds else ""
