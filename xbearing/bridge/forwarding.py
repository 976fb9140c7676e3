"""Make a function of labelled data into a method of an accessor."""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

import xarray as xr

from xbearing.internals import drop_cached_accessor

Arguments = ParamSpec("Arguments")
Held = TypeVar("Held", bound=xr.DataArray | xr.Dataset, covariant=True)
Result = TypeVar("Result")


class Accessor(Generic[Held]):
    """Holds the data that its methods are called on, and nothing else."""

    def __init__(self, data: Held) -> None:
        self._data = data


# A function returns either one type for all data, or the type that it was given.
@overload
def forward(  # type: ignore[overload-overlap]
    function: Callable[Concatenate[xr.DataArray | xr.Dataset, Arguments], Result],
) -> Callable[Concatenate[Accessor[Any], Arguments], Result]: ...
@overload
def forward(
    function: Callable[Concatenate[xr.DataArray, Arguments], xr.DataArray],
) -> Callable[Concatenate[Accessor[Held], Arguments], Held]: ...
def forward(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a method that calls ``function`` on the accessor's data."""

    @functools.wraps(function)
    def method(self: Accessor[Any], /, *args: Any, **kwargs: Any) -> Any:
        drop_cached_accessor(self._data)
        return function(self._data, *args, **kwargs)

    return method
