"""Write a result to a Zarr store, add to one, or go on with one that was interrupted."""

import os
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any

import xarray as xr

from xbearing.errors import InputError
from xbearing.store.arrays import arrays_of
from xbearing.store.compare import ROUNDING, OtherJobError, same_job
from xbearing.store.folder import Folder
from xbearing.store.journal import Journal
from xbearing.store.layout import Plan, as_stored, describe
from xbearing.store.sources import refuse_damaged, refuse_own_input

if TYPE_CHECKING:
    from xbearing.store.steps import Steps


def to_zarr(
    data: xr.DataArray | xr.Dataset,
    store: str | os.PathLike[str],
    overwrite: bool = False,
    *,
    append: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> None:
    """Write to a Zarr store, which changes only once the write is complete.

    After an interruption, the same call with the same seed goes on from what was written. The
    work runs on Dask's current scheduler.

    Parameters
    ----------
    data
        Any result. An array without a name is stored as ``signal``.
    store
        A local path, or a URL such as ``"s3://bucket/synthetic.zarr"``.
    overwrite
        Replace the store of another job. What this method did not write is never replaced.
    append
        A dimension, such as ``"window"`` or ``"file"``. Only the rows along it that the store
        lacks are computed and written, with random draws that follow the stored ones.
    storage_options
        For the fsspec file system of a URL.
    progress
        Show a bar for work that takes over a second.

    See Also
    --------
    xarray.open_zarr : Reads the store.

    Examples
    --------
    >>> import xbearing as xb
    >>> store, healthy = getfixture("tmp_path"), xb.tutorial.healthy_machine(windows=4).chunk()
    >>> healthy[:3].bearing.synthesize(seed=7).bearing.to_zarr(store, append="window")
    >>> healthy[1:].bearing.synthesize(seed=7).bearing.to_zarr(store, append="window")
    >>> xr.open_zarr(store).sizes["window"]
    4
    """
    from xbearing.store.growth import Appending
    from xbearing.store.steps import Steps

    if overwrite not in (True, False):
        raise InputError(f"overwrite must be True or False, not {overwrite!r}. See also append=.")
    dataset, folder = as_stored(data), Folder.at(store, storage_options)
    refuse_damaged(dataset)
    journal = Journal(folder)
    finished, unfinished, growth, done = journal.finished, journal.unfinished, None, {}
    plan = describe(dataset, append, finished)
    try:
        if finished and not overwrite:
            journal.check_whole()
            if not append:
                same_job(finished.root, plan.root)
                steps = Steps(dataset, finished, progress)
                noted = zip(range(len(steps)), chain(finished.steps, repeat("")), strict=False)
                _confirmed(steps, dict(noted), journal)
                return
            plan, growth = Appending(dataset, append, folder).plan(plan, finished)
            if not len(growth.rows):
                return
        elif append:
            plan = Appending(dataset, append, folder).plan_first(plan)
        if finished and overwrite:
            refuse_own_input(dataset, folder)
        if unfinished and (unfinished.generation, unfinished.kept) == (plan.generation, plan.kept):
            try:
                same_job(unfinished.root, plan.root)
                steps = Steps(dataset, unfinished, progress, growth)
                done = _confirmed(steps, journal.receipts, journal)
                plan = replace(unfinished, drawn=plan.drawn)
            except OtherJobError:
                # A folder may have grown since its first write was stopped.
                if not (overwrite or append):
                    raise
                if not (overwrite or finished):
                    same_job(unfinished.root, plan.root, append)
    except OtherJobError as difference:
        hint = " To add rows, pass append=, and to training_set replicas=."
        raise InputError(
            f"{folder} holds another job{_seeds(finished or unfinished)}: {difference}. Repeat "
            "that job to go on with it, choose another path, or pass overwrite=True."
            + (hint if "shape" in str(difference) else "")
        ) from None

    steps = Steps(dataset, plan, progress, growth)
    try:
        claim = journal.claim()
        if not done:
            journal.begin(claim, plan)
        done |= steps.write([step for step in range(len(steps)) if step not in done], claim)
        journal.commit(claim, plan, {} if growth else done)
    except OSError as error:
        error.add_note(f"What was written to {folder} is kept. Repeat the call to go on from it.")
        raise


def _confirmed(steps: "Steps", noted: Mapping[int, str], journal: Journal) -> dict[int, str]:
    """Return the checksums of the steps that are written, if this job would write the same."""
    written = [step for step in sorted(noted) if steps.files(step) <= journal.files.keys()]
    checksums = steps.checksums(written)
    # Another checksum may only mean other chunks, so the values decide.
    changed = {step for step in written if checksums[step] != noted[step]}
    steps.compare(sorted(changed), journal.folder, tolerance=0)
    # No checksum sees a change in the code of a user's own model.
    steps.compare(sorted({*written[:1], *written[-1:]} - changed), journal.folder, ROUNDING)
    return checksums


def _seeds(plan: Plan | None) -> str:
    seeds = {
        f"{key}={value}"
        for array in arrays_of(plan.root if plan else None).values()
        for key, value in array.document["attributes"].items()
        if key in ("seed", "augment_seed")
    }
    return f", made with {' and '.join(sorted(seeds))}" if seeds else ""
