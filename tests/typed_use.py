"""What a user's type checker sees. mypy checks this file, and nothing runs it."""

from typing import assert_type

import xarray as xr
from matplotlib.figure import Figure

import xbearing as xb
from xbearing import hints


def return_types_are_kept(array: xr.DataArray, dataset: xr.Dataset) -> None:
    assert_type(xb.order_spectrum(array), xr.DataArray)
    assert_type(xb.order_spectrum(dataset), xr.Dataset)
    assert_type(xb.BearingAccessor(array).order_spectrum(), xr.DataArray)
    assert_type(xb.BearingAccessor(dataset).order_spectrum(), xr.Dataset)
    assert_type(xb.BearingAccessor(array).synthesize(seed=0), hints.Dataset)
    assert_type(xb.BearingAccessor(dataset).estimate_speed(), hints.DataArray)
    assert_type(xb.BearingAccessor(array).plot.waveform(), Figure)
    assert_type(xb.Diagnoser().fit(array), xb.Diagnoser)


def what_xbearing_returns_has_the_accessor() -> None:
    signal = xb.open_recording("a.wav").bearing.assign(fs=1).isel(time=slice(9))
    assert_type(xb.windows(signal, 4).bearing.order_spectrum(), hints.DataArray)
    assert_type(signal.bearing.training_set().bearing.band_spectra(), hints.Dataset)
    assert_type(xb.Diagnoser().diagnose(signal).bearing.plot.waveform(), Figure)


def arguments_are_checked(array: xr.DataArray) -> None:
    # In strict mode, an ignore that silences nothing is an error.
    xb.BearingAccessor(array).synthesize(sed=0)  # type: ignore[call-arg]
    xb.BearingAccessor(array).windows("long")  # type: ignore[arg-type]
