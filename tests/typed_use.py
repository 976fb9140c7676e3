"""What a user's type checker sees. mypy checks this file, and nothing runs it."""

from typing import assert_type

import xarray as xr
from matplotlib.figure import Figure

import xbearing as xb


def return_types_are_kept(array: xr.DataArray, dataset: xr.Dataset) -> None:
    assert_type(xb.order_spectrum(array), xr.DataArray)
    assert_type(xb.order_spectrum(dataset), xr.Dataset)
    assert_type(xb.BearingAccessor(array).order_spectrum(), xr.DataArray)
    assert_type(xb.BearingAccessor(dataset).order_spectrum(), xr.Dataset)
    assert_type(xb.BearingAccessor(array).synthesize(seed=0), xr.Dataset)
    assert_type(xb.BearingAccessor(dataset).estimate_speed(), xr.DataArray)
    assert_type(xb.BearingAccessor(array).plot.waveform(), Figure)
    assert_type(xb.Diagnoser().fit(array), xb.Diagnoser)


def arguments_are_checked(array: xr.DataArray) -> None:
    # In strict mode, an ignore that silences nothing is an error.
    xb.BearingAccessor(array).synthesize(sed=0)  # type: ignore[call-arg]
    xb.BearingAccessor(array).windows("long")  # type: ignore[arg-type]
