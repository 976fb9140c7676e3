"""Work out once what follows from a batch's speeds and orders, which most batches share."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class _Frozen(NamedTuple):
    buffer: bytes
    dtype: np.dtype
    shape: tuple[int, ...]


def by_value(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Cache a function of small arrays by their values. Its callers must not change a result."""

    @lru_cache(maxsize=32)
    def cached(*args: Any) -> Result:
        thawed: Any = [
            np.frombuffer(each.buffer, each.dtype).reshape(each.shape)
            if type(each) is _Frozen
            else each
            for each in args
        ]
        return function(*thawed)  # type: ignore[call-arg]

    @wraps(function)
    def call(*args: Any) -> Result:
        return cached(
            *[_Frozen(a.tobytes(), a.dtype, a.shape) if type(a) is np.ndarray else a for a in args]
        )

    return call  # type: ignore[return-value]
