"""scikit-learn's protocol for parameters. Its own base class takes a second to import."""

from dataclasses import fields
from typing import Any, Self

from xbearing.errors import InputError


class Parameters:
    """Makes a dataclass's fields those that scikit-learn clones and searches over."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the arguments that this was made with and, if ``deep``, theirs."""
        this: Any = self
        own = {field.name: getattr(self, field.name) for field in fields(this) if field.init}
        nested = {k: v.get_params() for k, v in own.items() if deep and hasattr(v, "get_params")}
        return own | {f"{k}__{name}": v for k, each in nested.items() for name, v in each.items()}

    def set_params(self, **parameters: Any) -> Self:
        """Replace arguments, or theirs, named as ``get_params`` names them."""
        for key, value in sorted(parameters.items()):
            name, _, inner = key.partition("__")
            if name not in self.get_params(deep=False):
                raise InputError(f"{type(self).__name__} has no parameter {name!r}.")
            if inner:
                getattr(self, name).set_params(**{inner: value})
            else:
                vars(self)[name] = value
        return self
