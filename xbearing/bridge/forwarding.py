"""Make a function of labelled data into a method of an accessor."""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec

import xarray as xr

Arguments = ParamSpec("Arguments")


class Accessor:
    """Holds the data that its methods are called on, and nothing else."""

    def __init__(self, data: xr.DataArray | xr.Dataset) -> None:
        self._data = data


def forward(
    function: Callable[Concatenate[Any, Arguments], Any],
) -> Callable[Concatenate[Accessor, Arguments], Any]:
    """Return a method that calls ``function`` on the accessor's data."""

    @functools.wraps(function)
    def method(self: Accessor, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Any:
        return function(self._data, *args, **kwargs)

    return method
