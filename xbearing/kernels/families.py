"""The families of lines in an envelope spectrum, with no order known beforehand."""

import numpy as np

from xbearing.kernels.jit import inline, jit

# Powers over the floor. In the best of a bank of bands, noise seldom has a peak that reaches the
# first, and a family must hold one that reaches the second.
_LINE, _SURE = 11.0, 22.0
_HARMONICS = 10
# How far a line may lie from its place: in half bins, and as a share, for a bearing that slips.
_REACH, _SLIP = 1.5, 0.003
_SIDEBANDS = 3


@jit
def strongest(ratios: np.ndarray, counts: np.ndarray, found: np.ndarray) -> None:
    """Fill ``(rows, families, 4)``: fundamental, harmonics, sideband spacing and largest power.

    ``ratios`` is ``(rows, half bins)`` of power over the floor, and places are in half bins. Each
    line belongs to one family. NaN stands for a family or for sidebands that are not there.
    """
    found[:] = np.nan
    for row in range(len(ratios)):
        places, powers = _peaks(ratios[row, : counts[row]])
        weights = np.log(powers / 4)
        members = np.empty(_HARMONICS, np.int64)
        for family in found[row]:
            best, leading = -1, 0.0
            for line in range(len(places)):
                if not weights[line]:
                    continue
                score = _follow(places, weights, line, members)[0]
                if score > leading and powers[members[members >= 0]].max() > _SURE:
                    best, leading = line, score
            if best < 0:
                break
            fundamental = _follow(places, weights, best, members)[1]
            own = members[members >= 0]
            weights[own] = 0
            family[0], family[1], family[3] = fundamental, len(own), powers[own].max()
            family[2] = _take_sidebands(places, weights, places[own], fundamental)


@inline
def _peaks(ratio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places, powers, count = np.empty(len(ratio)), np.empty(len(ratio)), 0
    for i in range(4, len(ratio) - 1):
        # The skirt of a strong or slipping line has peaks of its own.
        reach = 3 + int(2 * _SLIP * i)
        if ratio[i] > _LINE and ratio[i] >= ratio[max(i - reach, 0) : i + reach + 1].max():
            left, right = ratio[i - 1], ratio[i + 1]
            places[count], powers[count] = i + (right - left) / (left + ratio[i] + right), ratio[i]
            count += 1
    return places[:count], powers[:count]


@inline
def _free_line_at(places: np.ndarray, weights: np.ndarray, place: float) -> int:
    """Return the line that lies at a place and has no family yet, or -1."""
    line = min(int(np.searchsorted(places, place)), len(places) - 1)
    if line > 0 and place - places[line - 1] < abs(places[line] - place):
        line -= 1
    return line if weights[line] and abs(places[line] - place) < _REACH + _SLIP * place else -1


@inline
def _follow(
    places: np.ndarray, weights: np.ndarray, first: int, members: np.ndarray
) -> tuple[float, float]:
    """Fill in a line's harmonics, until two in a row are missing; return score and fundamental."""
    members[:] = -1
    fundamental, score, missed, moment, squares = places[first], 0.0, 0, 0.0, 0.0
    for harmonic in range(1, _HARMONICS + 1):
        line = _free_line_at(places, weights, harmonic * fundamental)
        missed = missed + 1 if line < 0 else 0
        if missed == 2:
            break
        if line >= 0:
            members[harmonic - 1] = line
            score += weights[line] / np.sqrt(harmonic)
            moment, squares = moment + harmonic * places[line], squares + harmonic**2
            fundamental = moment / squares
    return score, fundamental


@inline
def _take_sidebands(
    places: np.ndarray, weights: np.ndarray, centres: np.ndarray, fundamental: float
) -> float:
    """Return the spacing of the strongest pairs around some lines, and clear their weights."""
    spacing, leading = np.nan, 0.0
    for centre in centres[:3]:
        for line in range(len(places)):
            gap, score, pairs = places[line] - centre, 0.0, 0
            if not (weights[line] and 2 * _REACH < gap < 0.45 * fundamental):
                continue
            for other in centres:
                below = _free_line_at(places, weights, other - gap)
                above = _free_line_at(places, weights, other + gap)
                if below >= 0 and above >= 0:
                    score += weights[below] + weights[above]
                    pairs += 1
            # Second sidebands may be the stronger, so the narrower spacing is favoured.
            if pairs and score / gap > leading:
                spacing, leading = gap, score / gap
    if leading:
        for harmonic in range(1, _HARMONICS + 1):
            for side in range(-_SIDEBANDS, _SIDEBANDS + 1):
                line = _free_line_at(places, weights, harmonic * fundamental + side * spacing)
                if line >= 0:
                    weights[line] = 0
    return spacing
