"""Signs in the samples themselves that the recorder, not the machine, made them."""

import numpy as np

from xbearing.kernels.jit import inline, jit

SIGNS = ("clipped", "held", "repeats", "last_bit", "glitches", "kurtosis")
_ANCHORS, _MATCH = 4, 24
# A glitch stands so many standard deviations out, and so many times as far as the samples near it.
_GLITCH, _ALONE, _NEAR = 6.0, 3.0, 6


@jit
def inspect(samples: np.ndarray, most_glitches: np.ndarray) -> np.ndarray:
    """Return `SIGNS` for standardised float32 rows, and mend their glitches in place.

    The signs are the share of the samples at one extreme, the longest run of one other value, the
    share of probed stretches that recur exactly, the least step, the lone spikes, and the kurtosis.
    More spikes than ``most_glitches`` could be a fault's impacts, and are left.
    """
    signs = np.empty((len(samples), len(SIGNS)), np.float32)
    for row in range(len(samples)):
        values, bits = samples[row], samples[row].view(np.int32)
        # Floats of one sign sort as their bits do, and only integer extremes vectorise.
        top, bottom, least, equal = np.int32(0), np.uint32(0), np.uint32(2**32 - 1), 0
        for i in range(len(values) - 1):
            step = np.float32(abs(values[i + 1] - values[i])).view(np.uint32)
            top, bottom = max(top, bits[i]), max(bottom, np.uint32(bits[i]))
            least = min(least, np.uint32(step - np.uint32(1)))
            equal += step == 0
        at_top = at_bottom = far = 0
        for i in range(len(bits)):
            at_top += bits[i] == top
            at_bottom += np.uint32(bits[i]) == bottom
            far += abs(values[i]) > _GLITCH
        signs[row, 0] = max(at_top, at_bottom) / len(bits)
        signs[row, 1] = _longest_run(bits, top, np.int32(bottom)) if equal > 6 else 1
        signs[row, 2] = _repeats(bits)
        signs[row, 3] = np.uint32(least + 1).view(np.float32)
        signs[row, 4] = _mend_glitches(values, most_glitches[row]) if far else 0
        second = fourth = np.float32(0)
        for i in range(len(values)):
            square = values[i] * values[i]
            second += square
            fourth += square * square
        signs[row, 5] = fourth * len(values) / second**2
    return signs


@inline
def _longest_run(bits: np.ndarray, top: np.int32, bottom: np.int32) -> int:
    longest = run = 1
    for i in range(1, len(bits)):
        run = run * ((bits[i] == bits[i - 1]) & (bits[i] != top) & (bits[i] != bottom)) + 1
        longest = max(longest, run)
    return longest


@inline
def _repeats(bits: np.ndarray) -> float:
    found, count = 0, len(bits) - _MATCH
    for anchor in range(_ANCHORS):
        start = (2 * anchor + 1) * count // (2 * _ANCHORS)
        a, b, c, alike = bits[start], bits[start + 1], bits[start + 2], 0
        for i in range(count):
            alike += (bits[i] == a) & (bits[i + 1] == b) & (bits[i + 2] == c)
        for i in range(count if alike > 1 else 0):
            length = 0
            while length < _MATCH and bits[i + length] == bits[start + length]:
                length += 1
            if length == _MATCH and abs(i - start) > _MATCH:
                found += 1
                break
    return found / _ANCHORS


@inline
def _mend_glitches(values: np.ndarray, most: int) -> int:
    places, count = np.empty(most + 1, np.int64), 0
    for i in range(1, len(values) - 1):
        if abs(values[i]) > _GLITCH and count <= most:
            middle, near = (values[i - 1] + values[i + 1]) / 2, 0.0
            for j in range(max(i - _NEAR, 0), min(i + _NEAR + 1, len(values))):
                # Another glitch may lie near, but ringing has no gap after its first peak.
                if j != i and (abs(j - i) < 4 or abs(values[j]) <= _GLITCH):
                    near = max(near, abs(values[j] - middle))
            if abs(values[i] - middle) > _ALONE * near:
                places[count] = i
                count += 1
    for number in range(count if count <= most else 0):
        i = places[number]
        values[i] = (values[i - 1] + values[i + 1]) / 2
    return count
