"""The parameters of a model: check them, sweep them and write them down."""

import dataclasses
import json
from collections.abc import Callable, Mapping
from itertools import product
from typing import Any, TypeVar, cast

import numpy as np

from xbearing.errors import InputError

Model = TypeVar("Model")
# Field metadata for a pair whose default, None, does not show that it is one.
PAIR = {"ndim": 1}
# And for one that does nothing at zero, where it is left out of the description.
OPTIONAL = {"optional": True}


def swept(model: Any) -> dict[str, tuple[Any, ...]]:
    """Return the fields of a dataclass that hold a list of what their default is one of."""
    found = {}
    for field in dataclasses.fields(model) if dataclasses.is_dataclass(model) else ():
        value = getattr(model, field.name)
        known = "ndim" in field.metadata or isinstance(field.default, int | float | tuple)
        if known and value is not field.default:
            depth = field.metadata.get("ndim", _depth(field.default))
            if _depth(value) > depth:
                found[field.name] = tuple(value)
    return found


def check_fields(model: Any, **checks: Callable[[str, Any], Any]) -> None:
    """Replace each field of a frozen model, or each value of a swept one, by its checked form."""
    sweeps = swept(model)
    for name, check in checks.items():
        if name not in sweeps:
            vars(model)[name] = check(name, getattr(model, name))
            continue
        values = vars(model)[name] = tuple(check(name, value) for value in sweeps[name])
        if not values or len(set(values)) < len(values):
            raise InputError(f"{name} must be one value or a list of different ones: {values}.")


def variants(model: Any, sweeps: Mapping[str, tuple[Any, ...]]) -> tuple[Any, ...]:
    """Return a model for each combination of the swept fields, the last varying fastest."""
    return tuple(
        with_fields(model, dict(zip(sweeps, values, strict=True)))
        for values in product(*sweeps.values())
    )


def with_fields(model: Model, values: Mapping[str, Any]) -> Model:
    """Return a dataclass with other values, or any model as it is if there are none."""
    return cast(Model, dataclasses.replace(cast(Any, model), **values)) if values else model


def sweep_labels(values: tuple[Any, ...]) -> np.ndarray:
    """Label the values of a sweep: numbers as they are, and pairs as text, such as "0, 5"."""
    if _depth(values) == 1:
        return np.array(values)
    return np.array([", ".join(f"{part:g}" for part in value) for value in values])


def describe(part: object) -> str:
    """Return an object's class and parameters as JSON."""
    attributes = getattr(part, "__dict__", {})
    fields = {key: value for key, value in attributes.items() if not key.startswith("_")}
    for field in dataclasses.fields(part) if dataclasses.is_dataclass(part) else ():
        if "optional" in field.metadata and not fields[field.name]:
            del fields[field.name]
    name = getattr(part, "__name__", type(part).__name__)
    return json.dumps({"name": name, **fields}, default=_plain)


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else type(value).__name__


def _depth(value: Any) -> int:
    if isinstance(value, list | tuple | range):
        return 1 + (_depth(value[0]) if len(value) else 0)
    return int(getattr(value, "ndim", 0))
