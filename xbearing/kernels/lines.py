"""Families of lines in an envelope spectrum, measured against its noise floor."""

from typing import NamedTuple

import numpy as np

from xbearing.kernels.jit import jit

# The floor is a running geometric mean, over this many orders or bins on each side.
_FLOOR_ORDERS = 2.0
_FLOOR_BINS = 16
# The geometric mean of the power of noise lies this far, in nepers, below its mean.
_EULER = 0.5772


class Family(NamedTuple):
    """Harmonics and sidebands of one order, as powers over the noise floor.

    ``heights`` is ``(rows, harmonics, 2 * sidebands + 1)``, with each harmonic between its
    sidebands, and NaN past the spectrum's end. ``score`` is what the search maximised.
    """

    order: np.ndarray
    heights: np.ndarray
    score: np.ndarray


class Lines(NamedTuple):
    """Envelope spectra at every half bin: power over the floor, and what it adds to a score."""

    ratio: np.ndarray
    evidence: np.ndarray
    revolutions: np.ndarray

    @classmethod
    def of(cls, bins: np.ndarray, revolutions: np.ndarray, max_order: np.ndarray) -> "Lines":
        ratio = _over_floor(bins, revolutions, max_order)
        return cls(ratio, _as_evidence(ratio), revolutions)

    def family(
        self,
        order: np.ndarray | float,
        harmonics: int,
        tolerance: float,
        sidebands: int = 0,
        *,
        spacing: np.ndarray | float = 1.0,
        sideband_weight: float = 0.0,
    ) -> Family:
        """Find the order, within ``tolerance`` of ``order``, whose lines hold the most evidence."""
        found, score = np.empty((2, len(self.ratio)))
        heights = np.empty((len(self.ratio), harmonics, 2 * sidebands + 1), np.float32)
        steps = 2 * self.revolutions
        places = order * steps, spacing * steps
        _search(
            self.ratio, self.evidence, *places, tolerance, sideband_weight, found, heights, score
        )
        return Family(found / steps, heights, score)


def _over_floor(bins: np.ndarray, revolutions: np.ndarray, max_order: np.ndarray) -> np.ndarray:
    """Return power over the noise floor at every half bin, with NaN past ``max_order``."""
    parts = np.ascontiguousarray(bins).view(bins.real.dtype)
    power = np.empty((len(bins), 2 * bins.shape[1] - 1), np.float32)
    whole = _half_bin_power(parts, power)
    counts = np.minimum((max_order * revolutions).astype(np.int64) + 1, bins.shape[1])
    reach = np.maximum(_FLOOR_ORDERS * revolutions, _FLOOR_BINS).astype(np.int64)
    log_floor = running_mean(np.log(whole, out=whole), counts, reach)
    _scale_pairs(power, np.exp(-_EULER - log_floor))
    return power


def _as_evidence(ratio: np.ndarray) -> np.ndarray:
    """Return what each half bin adds to a family's score: 0 at both ends and where unknown."""
    evidence = np.zeros((len(ratio), ratio.shape[1] + 1), np.float32)
    np.multiply(ratio[:, 2:], 0.5, out=evidence[:, 2:-1])
    return np.asarray(np.log1p(np.fmax(evidence, 0, out=evidence), out=evidence))


@jit
def _half_bin_power(parts: np.ndarray, power: np.ndarray) -> np.ndarray:
    """Fill ``power``, and return that of the whole bins, kept above zero."""
    whole = np.empty((len(parts), parts.shape[1] // 2), np.float32)
    for row in range(len(parts)):
        z, out, own = parts[row], power[row], whole[row]
        for i in range(len(own)):
            own[i] = z[2 * i] ** 2 + z[2 * i + 1] ** 2 + np.float32(1e-20)
        for i in range(len(own) - 1):
            out[2 * i] = own[i]
            # The difference of two neighbours recovers a line that falls between them.
            step = (z[2 * i + 2] - z[2 * i]) ** 2 + (z[2 * i + 3] - z[2 * i + 1]) ** 2
            out[2 * i + 1] = step * np.float32(0.5)
        out[-1] = own[-1]
    return whole


@jit
def _scale_pairs(power: np.ndarray, factors: np.ndarray) -> None:
    for row in range(len(power)):
        out, factor = power[row], factors[row]
        for i in range(len(factor) - 1):
            out[2 * i] *= factor[i]
            out[2 * i + 1] *= factor[i]
        out[-1] *= factor[-1]


@jit
def running_mean(values: np.ndarray, counts: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Average each row's values 1 to ``counts`` over ``reach`` on each side; NaN beyond those."""
    means = np.full(values.shape, np.nan, values.dtype)
    sums = np.zeros(values.shape[1] + 1)
    for row in range(len(values)):
        count = counts[row]
        for i in range(1, count):
            sums[i + 1] = sums[i] + values[row, i]
        for i in range(count):
            first, stop = max(1, i - reach[row]), min(count, i + reach[row] + 1)
            means[row, i] = (sums[np.uint64(stop)] - sums[np.uint64(first)]) / (stop - first)
    return means


@jit
def _search(
    ratio: np.ndarray,
    evidence: np.ndarray,
    nominal: np.ndarray,
    spacing: np.ndarray,
    tolerance: float,
    sideband_weight: float,
    found: np.ndarray,
    heights: np.ndarray,
    score: np.ndarray,
) -> None:
    harmonics, sidebands = heights.shape[1], heights.shape[2] // 2
    last, reach = evidence.shape[1] - 1, 1 if sideband_weight > 0 else 0
    # Steps small enough for the last harmonic to visit every half bin.
    all_steps = np.maximum(np.ceil(tolerance * nominal * harmonics), 1).astype(np.int64)
    bases, totals = np.empty((2, 2 * all_steps.max() + 1))
    for row, steps in enumerate(all_steps):
        count, gap, best = 2 * steps + 1, spacing[row], 0
        for i in range(count):
            error = (i - steps) / steps
            # Of two equal families, the one nearer to the nominal order is the likelier.
            bases[i], totals[i] = nominal[row] * (1 + tolerance * error), -1.5 * error**2
        for harmonic in range(1, harmonics + 1):
            for side in range(-reach, reach + 1):
                weight, shift = sideband_weight if side else 1.0, side * gap + 0.5
                for i in range(count):
                    index = min(max(int(harmonic * bases[i] + shift), 0), last)
                    totals[i] += weight * evidence[row, np.uint64(index)]
        for i in range(count):
            best = i if totals[i] > totals[best] else best
        score[row], found[row] = totals[best], bases[best]
        for harmonic in range(harmonics):
            for side in range(-sidebands, sidebands + 1):
                index = int((harmonic + 1) * found[row] + side * gap + 0.5)
                height = ratio[row, np.uint64(index)] if 1 < index < last else np.nan
                heights[row, harmonic, side + sidebands] = height
