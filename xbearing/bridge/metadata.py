"""The one place that reads and checks a signal's sampling rate, shaft rate and fault orders."""

import json
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from xbearing import hints
from xbearing.bridge import clock
from xbearing.errors import InputError, MetadataError, check_positive
from xbearing.geometry import ORDERS, Geometry, as_geometry
from xbearing.internals import in_memory
from xbearing.machine import Machine

Data = TypeVar("Data", hints.DataArray, hints.Dataset, xr.DataArray, xr.Dataset)

ATTRS: dict[str, dict[str, str]] = {
    "fs": {"long_name": "sampling rate", "units": "Hz"},
    "fr": {"long_name": "shaft rate", "units": "Hz"},
    "bpfo": {"long_name": "ball pass order, outer race"},
    "bpfi": {"long_name": "ball pass order, inner race"},
    "bsf": {"long_name": "ball spin order"},
    "ftf": {"long_name": "cage order"},
}
CONSUMED_ATTRS = (*ATTRS, "geometry")
# The scalar coordinate that holds a Machine as JSON. Fleets use the name "machine".
DRIVETRAIN = "drivetrain"
DRIVETRAIN_ATTRS = {"long_name": "the machine's bearings, shafts and sensors"}


@dataclass(frozen=True)
class Signal:
    """A variable with checked metadata.

    ``values`` holds ``fr`` and the orders, as far as they are known. ``coords`` holds every
    other coordinate but ``fs``, and ``attrs`` every attr that is not metadata.
    """

    source: xr.DataArray
    dim: Hashable
    values: Mapping[str, xr.Variable]
    stated_fs: float | None
    attrs: Mapping[Hashable, Any]

    @property
    def name(self) -> str:
        """How messages refer to the variable."""
        return _describe(self.source)

    @property
    def size(self) -> int:
        """The number of samples in each window."""
        return self.source.sizes[self.dim]

    @cached_property
    def coords(self) -> dict[Hashable, xr.Variable]:
        return {k: v for k, v in self.source.coords.variables.items() if k not in ATTRS}

    @cached_property
    def fs(self) -> float:
        """The sampling rate in Hz: the stated one if it agrees with time, or else time's own."""
        time = self.coords.get(self.dim)
        if self.stated_fs is None:
            return _rate_of(time, self.name)
        if time is not None:
            _check_time(time, self.stated_fs, self.name)
        return self.stated_fs

    def require(self, name: str) -> xr.Variable:
        """Return ``fr`` or an order, or say how to supply it."""
        if name in self.values:
            return self.values[name]
        if name == "fr":
            raise MetadataError(
                f"{self.name} has no shaft rate. "
                "Set it with .bearing.assign(fr=29.95) in Hz, or rpm=1797."
            )
        if DRIVETRAIN in self.coords:
            raise MetadataError(
                f"{self.name} has a machine, but this call takes one bearing. "
                "Choose it with .bearing.assign(geometry=...), and the rate of its own shaft."
            )
        raise MetadataError(
            f"{self.name} has no {name} order. "
            f"Set it with .bearing.assign(geometry=xbearing.Geometry(...)), or {name}=."
        )


def signals_of(data: xr.Dataset, dim: Hashable) -> list[Hashable]:
    """Return the names of a Dataset's variables along ``dim``, other than metadata."""
    return [k for k in data.data_vars if dim in data.variables[k].dims and k not in ATTRS]


def pick(data: xr.DataArray | xr.Dataset, variable: Hashable | None, dim: Hashable) -> xr.DataArray:
    """Return the variable of ``data`` that runs along ``dim``."""
    if isinstance(data, xr.Dataset):
        data = data.set_coords([name for name in ATTRS if name in data.data_vars])
        names = signals_of(data, dim)
        if not names:
            raise InputError(f"No variable has a {dim!r} dimension. Name the right one with dim=.")
        if variable not in names and (variable is not None or len(names) > 1):
            raise InputError(f"Choose one of the variables {names} with variable=.")
        return data[names[0] if variable is None else variable]
    if variable is not None and variable != data.name:
        raise InputError("variable= picks from a Dataset. Leave it out for a DataArray.")
    if dim not in data.dims:
        raise InputError(
            f"{_describe(data)} has no {dim!r} dimension, only {data.dims}. "
            "Name the one that holds the samples with dim=."
        )
    return data


def read(
    data: xr.DataArray | xr.Dataset,
    variable: Hashable | None = None,
    dim: Hashable = "time",
    overrides: Mapping[str, xr.Variable] | None = None,
) -> Signal:
    """Gather a signal's metadata from its coordinates and attrs; ``overrides`` replace both."""
    source = pick(data, variable, dim)
    name = _describe(source)
    if source.dtype.kind not in "iuf":
        raise InputError(
            f"{name} holds {source.dtype} values, but a signal is real numbers. "
            "Take .real of complex data, or convert with .astype(float)."
        )
    if source.size == 0:
        raise InputError(f"{name} is empty: {dict(source.sizes)}. Check the selection before it.")

    coords = source.coords.variables
    values = {key: coords[key] for key in ATTRS if key in coords}
    overrides = overrides or {}
    for attrs in (source.attrs, data.attrs if data is not source else {}):
        for key, stated in _from_attrs(attrs, overrides):
            if not np.allclose(values.setdefault(key, xr.Variable((), stated)), stated, rtol=1e-4):
                raise MetadataError(
                    f"{name} has an attr that gives {key}={stated:g}, which its coordinate or "
                    f"another attr contradicts. Settle it with .bearing.assign({key}=...)."
                )
    values.update(overrides)
    for key, value in values.items():
        _check_value(key, value, dim, name)
    fs = _single_rate(values.pop("fs"), name) if "fs" in values else None
    attrs = {key: value for key, value in source.attrs.items() if key not in CONSUMED_ATTRS}
    return Signal(source, dim, values, fs, attrs)


def given_values(
    source: xr.DataArray, geometry: Geometry | Mapping[str, float] | None, **given: Any
) -> dict[str, xr.Variable]:
    """Turn the arguments of ``assign`` into variables that are aligned with ``source``."""
    given = {key: value for key, value in given.items() if value is not None}
    if "fr" in given and "rpm" in given:
        raise MetadataError("fr (Hz) and rpm both give the shaft rate. Pass one of them.")
    if geometry is not None:
        given = as_geometry(geometry).orders | given
    values = {key: aligned(source, key, value) for key, value in given.items()}
    if "rpm" in values:
        rpm = values.pop("rpm")
        values["fr"] = xr.Variable(rpm.dims, rpm.data / 60)
    return values


def machine_of(signal: Signal | xr.DataArray | xr.Dataset) -> Machine | None:
    """Return the machine that was assigned to a signal, or to the one behind a result."""
    if DRIVETRAIN not in signal.coords:
        return None
    first, *others = set(signal.coords[DRIVETRAIN].values.ravel().tolist())
    if others:
        raise MetadataError(
            "The data join machines that differ. Select those that are alike, or describe them "
            "all with one .bearing.assign(machine=...)."
        )
    return Machine.from_json(first)


def component_coords(machine: Machine) -> dict[str, xr.Variable]:
    """Return ``component``, and along it the orders and ``shaft_ratio``, which multiplies fr."""
    bearings = machine.bearings.values()
    return {
        "component": xr.Variable("component", list(machine.bearings), {"long_name": "bearing"}),
        "shaft_ratio": xr.Variable(
            "component", list(machine.ratios.values()), {"long_name": "rate of its shaft over fr"}
        ),
        **{
            name: xr.Variable("component", [each.orders[name] for each in bearings], ATTRS[name])
            for name in ORDERS
        },
    }


def per_component(signal: Signal) -> Signal:
    """Repeat a machine's signal along ``component``, with each bearing's orders and shaft rate.

    The samples are not copied. A signal with no machine, or with ``component``, stays as it is.
    """
    machine = None if "component" in signal.coords else machine_of(signal)
    if machine is None:
        return signal
    values = component_coords(machine)
    names, ratio = values.pop("component"), values.pop("shaft_ratio")
    if "fr" in signal.values:
        fr = signal.values["fr"]
        values["fr"] = fr if (ratio == 1).all() else ratio * compact(fr)
    source = signal.source.expand_dims(component=names.size).assign_coords(component=names)
    return replace(signal, source=source, values=values)


def own_channels(signal: Signal | xr.DataArray, machine: Machine) -> list[int | None]:
    """Return where along ``channel`` each bearing's nearest sensor is; None if it is not there."""
    source = signal.source if isinstance(signal, Signal) else signal
    known = "channel" in source.coords or "channel" in source.dims
    labels = np.ravel(source["channel"].values).tolist() if known else []
    # A file's unnamed columns are "0", "1" and so on, for which people write numbers.
    places = {str(name): place for place, name in enumerate(labels)}
    nearest = {name: places.get(str(channel)) for name, channel in machine.channels.items()}
    return [nearest.get(name) for name in machine.bearings]


def is_lazy(value: xr.Variable) -> bool:
    """Tell whether Dask holds a variable, in a fraction of the time that ``chunks`` takes."""
    return not in_memory(value) and value.chunks is not None


def compact(value: xr.Variable) -> xr.Variable:
    """Drop the dimensions along which an in-memory variable is only a broadcast view."""
    if value.ndim == 0 or is_lazy(value):
        return value
    array = value.values
    if all(array.strides):
        return value
    index = tuple(slice(None) if stride else 0 for stride in array.strides)
    dims = [dim for dim, stride in zip(value.dims, array.strides, strict=True) if stride]
    return xr.Variable(dims, array[(*index, ...)])


def _describe(source: xr.DataArray) -> str:
    return "The signal" if source.name is None else repr(source.name)


def _from_attrs(
    attrs: Mapping[Any, Any], overrides: Mapping[str, xr.Variable]
) -> list[tuple[str, float]]:
    stated = [(key, attrs[key]) for key in ATTRS if key in attrs]
    if "geometry" in attrs and not overrides.keys() >= set(ORDERS):
        geometry = attrs["geometry"]
        with suppress(TypeError, json.JSONDecodeError):
            geometry = json.loads(geometry)
        stated += as_geometry(geometry).orders.items()
    return [(k, check_positive(f"The attr {k}", v)) for k, v in stated if k not in overrides]


def aligned(source: xr.DataArray, key: str, value: Any) -> xr.Variable:
    """Return a positive number, or a DataArray laid out as ``source`` is."""
    if not isinstance(value, xr.DataArray):
        if np.ndim(value):
            raise MetadataError(
                f"{key} has several values but no dimension. "
                "Wrap it, as in xarray.DataArray(values, dims='window')."
            )
        return xr.Variable((), check_positive(key, value))
    try:
        labels = {
            dim: source.indexes[dim]
            for dim in value.dims
            if dim in source.indexes
            and dim in value.indexes
            and not source.indexes[dim].equals(value.indexes[dim])
        }
        value = value.sel(labels)
        if all(source.sizes[dim] == size for dim, size in value.sizes.items()):
            return xr.as_variable(value)
    except KeyError:
        pass
    raise MetadataError(
        f"{key}, with sizes {dict(value.sizes)}, does not cover {_describe(source)}, with "
        f"{dict(source.sizes)}. Give it the signal's dimensions and a value for each label."
    )


def _check_value(key: str, value: xr.Variable, dim: Hashable, name: str) -> None:
    if value.dtype.kind not in "iuf":
        raise MetadataError(f"{name} has a {key} of type {value.dtype}. Assign it as a number.")
    if dim in value.dims and key in ORDERS:
        raise MetadataError(f"{name} has a {key} that varies along {dim!r}. Only fr may do so.")
    if key == "fr" and str(value.attrs.get("units", "Hz")).lower() in ("rpm", "1/min", "r/min"):
        raise MetadataError(f"{name} has an fr in rpm, not Hz. Pass it to .bearing.assign(rpm=).")


def _single_rate(fs: xr.Variable, name: str) -> float:
    rates = compact(fs).values.ravel()
    rate = check_positive("fs", rates[0])
    if (rates != rate).any():
        raise MetadataError(
            f"{name} mixes the sampling rates {np.unique(rates)[:5]} Hz. "
            "Bring the parts to one rate with .bearing.resample(fs) before joining them."
        )
    return rate


def _rate_of(time: xr.Variable | None, name: str) -> float:
    unit = None if time is None or time.size < 2 else clock.unit_of(time)
    if time is None or unit is None:
        raise MetadataError(
            f"{name} has no sampling rate, and no time coordinate with units to take it from. "
            "Set it with .bearing.assign(fs=12_000) in Hz."
        )
    times = time.to_index() if time.dtype.kind in "mM" else time.values
    remedy = "set the rate with .bearing.assign(fs=...)"
    rate, doubt = clock.fit_rate(times, f"{name} has times that", remedy)
    if rate < unit:
        raise MetadataError(
            f"{name} has times {unit / rate:g} s apart: those of snapshots, not of samples. "
            "Name the dimension of the samples with dim=, and set .bearing.assign(fs=...)."
        )
    return clock.roundest(rate / unit, max(doubt, 1e-7))


def _check_time(time: xr.Variable, fs: float, name: str) -> None:
    if time.size < 2 or time.dtype.kind not in "iufmM" or clock.counts_samples(time):
        return
    span = float(clock.seconds(clock.ends(time), unit=clock.unit_of(time) or 1.0)[1])
    steps = time.size - 1
    # The slack admits rounded time stamps and a rate that is quoted to four figures.
    if not abs(span * fs - steps) <= 0.5 + 2e-4 * steps:
        raise MetadataError(
            f"{name} has fs={fs:g} Hz, but its {time.size} samples span {span:g} s, not "
            f"{steps / fs:g} s. If samples were skipped, use .bearing.resample(fs) instead; if fs "
            "is wrong, set it with .bearing.assign(fs=...); if the times are, use "
            f".drop_vars({time.dims[0]!r})."
        )
