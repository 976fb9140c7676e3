"""How kernels are compiled and cached."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from filelock import SoftFileLock
from numba.extending import register_jitable

from xbearing.internals import NO_CALLBACK, cache_folder, on_new_signature

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    **NO_CALLBACK,
}
# Seconds to wait for another process to compile a kernel.
_PATIENCE = 5.0


def inline(function: Function) -> Function:
    """Compile a helper of the kernels in the same file; Numba's cache watches no other."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def jit_with_gil(function: Function) -> Function:
    """Compile a kernel that keeps the GIL, being done sooner than another thread could wake."""
    return jit(function, nogil=False)


def jit(function: Function, *, nogil: bool = True) -> Function:
    """Compile a kernel on its first call, and keep the result on disk where that is possible."""
    uncached = numba.njit(nogil=nogil, **_OPTIONS)
    try:
        kernel = numba.njit(cache=True, nogil=nogil, **_OPTIONS)(function)
    except RuntimeError:  # No directory is writable.
        return cast(Function, uncached(function))

    def compile_alone(cached: Callable[[], Any], adopt: Callable[..., Any]) -> Any:
        # Workers that save two signatures at once could file one's code under the other's name.
        # The lock is a file's existence, since cluster file systems may lack any other kind.
        path = Path(cache_folder(kernel), f"{function.__name__}.compiling")
        try:
            with SoftFileLock(path, timeout=_PATIENCE):
                return cached()
        except Exception:
            # Whatever the cache's trouble, do without it. A kernel's own error comes again here.
            return adopt(uncached(function))

    if kernel is not function:  # Unless NUMBA_DISABLE_JIT is set.
        on_new_signature(kernel, compile_alone)
    return cast(Function, kernel)
