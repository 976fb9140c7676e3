"""The engine behind ``xarray.open_dataset(path, engine="xbearing")``."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import xarray as xr
from xarray.backends import BackendEntrypoint

from xbearing.reading.recording import open_recording


class RecordingBackend(BackendEntrypoint):
    """Gives `open_recording`'s result as the variable ``signal``, and takes its arguments."""

    description = "Open vibration recordings: MATLAB, text, WAV, TDMS, UFF 58, LabVIEW and more"
    open_dataset_parameters = ("filename_or_obj", "drop_variables")

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        **arguments: Any,
    ) -> xr.Dataset:
        dataset = open_recording(filename_or_obj, **arguments).to_dataset()
        return dataset.drop_vars(drop_variables or (), errors="ignore")

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        # Other formats have other uses, and perhaps other engines.
        is_path = isinstance(filename_or_obj, str | Path)
        return is_path and Path(filename_or_obj).suffix.lower() in (".tdms", ".uff", ".unv", ".lvm")
