"""How kernels are compiled and cached."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from filelock import SoftFileLock

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
}
# Seconds to wait for another process to compile a kernel.
_PATIENCE = 5.0


def inline(function: Function) -> Function:
    """Compile a helper of the kernels in the same file; Numba's cache watches no other."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))


def jit(function: Function) -> Function:
    """Compile a kernel on its first call, and keep the result on disk where that is possible."""
    try:
        kernel: Any = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # No directory is writable.
        return inline(function)
    if kernel is function:  # NUMBA_DISABLE_JIT is set.
        return function
    compile_or_load = kernel.compile

    def compile_alone(signature: Any) -> Any:
        # Workers that save two signatures at once could file one's code under the other's name.
        # The lock is a file's existence, since cluster file systems may lack any other kind.
        path = Path(kernel.stats.cache_path, f"{function.__name__}.compiling")
        try:
            with SoftFileLock(path, timeout=_PATIENCE):
                return compile_or_load(signature)
        except Exception:
            # Whatever the cache's trouble, do without it. A kernel's own error comes again here.
            uncached: Any = numba.njit(**_OPTIONS)(function)
            uncached.compile(signature)
            (result,) = uncached.overloads.values()
            if tuple(result.signature.args) not in kernel.overloads:
                kernel.add_overload(result)
            return kernel.overloads[tuple(result.signature.args)].entry_point

    kernel.compile = compile_alone
    return cast(Function, kernel)
