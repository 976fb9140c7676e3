"""Random draws that are functions of their names and places, and so of nothing else.

Each value is SplitMix64 (Steele, Lea and Flood, 2014) of a key and a counter.
"""

import hashlib
from functools import cache, lru_cache

import numpy as np
from scipy.special import ndtri

from xbearing.kernels.jit import inline, jit, jit_with_gil

_STEP = np.uint64(0x9E3779B97F4A7C15)
_RUN = 512


@lru_cache(maxsize=4096)
def key_of(*parts: object) -> np.uint64:
    """Return a key for a sequence of numbers and names."""
    digest = hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


@cache
def quantiles() -> np.ndarray:
    """Return 65,536 equally likely values of the standard normal distribution."""
    return np.asarray(ndtri((np.arange(2**16) + 0.5) / 2**16), np.float32)


@inline
def _mix(state: np.uint64) -> np.uint64:
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@jit_with_gil
def row_keys(key: np.uint64, position: np.ndarray) -> np.ndarray:
    """Return a key for each row of indices."""
    keys = np.empty(len(position), np.uint64)
    for row in range(len(position)):
        keys[row] = key
        for column in range(position.shape[1]):
            keys[row] = _word(keys[row], position[row, column])
    return keys


@inline
def _word(state: np.uint64, number: int) -> np.uint64:
    return _mix(state + _STEP * np.uint64(number + 1))


@jit_with_gil
def uniform(keys: np.ndarray, stream: np.uint64, low: float, span: float, out: np.ndarray) -> None:
    """Fill each key's row with the first values of a stream, from ``low`` over a ``span``."""
    for row in range(len(keys)):
        state = _mix(keys[row] ^ stream)
        for i in range(out.shape[1]):
            out[row, i] = low + span * ((_word(state, i) >> np.uint64(11)) * 2.0**-53)


@jit
def normal(
    keys: np.ndarray,
    stream: np.uint64,
    earlier: np.uint64,
    before: int,
    table: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill rows with `quantiles`: a stream from ``before`` on, and an ``earlier`` one backwards."""
    count, words = out.shape[1] - before, np.empty(_RUN, np.uint64)
    for row in range(len(keys)):
        state, values = _mix(keys[row] ^ earlier), out[row]
        for i in range(before):
            values[before - 1 - i] = table[np.uint16(_word(state, i // 4) >> np.uint64(i % 4 * 16))]
        state = _mix(keys[row] ^ stream)
        # Each word gives four values.
        for first in range(0, count, 4 * _RUN):
            length = min(count - first, 4 * _RUN)
            for i in range((length + 3) // 4):
                words[i] = _word(state, first // 4 + i)
            quarters, start = words.view(np.uint16), np.uint64(before + first)
            for i in range(np.uint64(length)):
                values[start + i] = table[quarters[i]]
