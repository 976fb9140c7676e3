"""Evidence for families of lines, in ``(rows, bands, half bins)`` of power over the floor."""

import numpy as np

from xbearing.kernels.jit import inline, jit
from xbearing.kernels.sizes import HARMONICS, SIDEBANDS

# A comb is searched for between these orders, over so many of its teeth.
_SLOWEST, _FASTEST, _TEETH = 0.18, 13.0, 12
# What the strongest of the bands holds where there is only noise.
_NOISE = 0.8
# A defect that turns through the load zone has at least this share of power in its sidebands.
_DEEP = 0.25
# Slip smears a line over 2% of its order at most: over three bins and seven from these half bins.
_WIDE, _WIDER = 300, 700
# The score from which a comb is more than chance.
_CLEAR = 4.0
# Of a comb that is peeled off, a tooth keeps up to this ratio: no more than noise reaches.
_STUMP = np.float32(2.5)


@inline
def _weigh(ratio: float) -> np.float32:
    """Return the evidence of a line: a log-likelihood ratio, so compressed that none rules."""
    excess = max(np.float32(ratio) - np.float32(1), np.float32(0))
    # A float's bits, read as an integer, are its logarithm to within 6%.
    bits = np.float32(np.float32(1) + excess * excess * np.float32(1 / 8)).view(np.int32)
    return np.float32(bits - 0x3F800000) * np.float32(np.log(2) / 2**23)


@inline
def _at(values: np.ndarray, place: float) -> float:
    """Return the value nearest to a place, or the last or the first, which hold no evidence."""
    return values[np.uint64(min(max(int(place + 0.5), 0), len(values) - 1))]  # type: ignore[no-any-return]


@jit
def discount(
    ratios: np.ndarray,
    rows: np.ndarray,
    steps: float,
    to_order: np.ndarray,
    to_hertz: np.ndarray,
    bands: np.ndarray,
    heights: np.ndarray,
    width: float,
) -> None:
    """Divide ``rows`` by healthy lines, each laid both where its order and its frequency fall."""
    lines = np.ones(ratios.shape[1:], np.float32)
    for line in range(len(heights)):
        out, scale = lines[bands[line]], np.float32(1 / heights[line])
        for order in (to_order[line], to_hertz[line]):
            reach = width + 0.002 * order * steps
            first, last = int(order * steps - reach + 1), int(order * steps + reach)
            for i in range(max(first, 0), min(last + 1, len(out))):
                out[i] = min(out[i], scale)
    for row in rows:
        for band in range(len(lines)):
            values, scales = ratios[row, band], lines[band]
            for i in range(len(values)):
                values[i] *= scales[i]


@jit
def weigh(ratios: np.ndarray, counts: np.ndarray) -> None:
    """Turn ratios into the evidence at each half bin, for the likeliest of three widths of line."""
    size, real = ratios.shape[2], np.float32
    low = np.ones(size + 12, np.float32)
    for row in range(len(ratios)):
        count = counts[row] - 1
        for band in range(ratios.shape[1]):
            values = ratios[row, band]
            # Kept low, so that a tall narrow line does not pass for a wide one.
            for i in range(count):
                low[i + 6] = min(values[i], real(6))
            low[count + 6 : count + 12] = 1
            for i in range(min(count, _WIDE)):
                values[i] = _weigh(values[i])
            rest, near = values[_WIDE:count], low[_WIDE:]
            for i in range(len(rest)):
                three = near[i + 4] + near[i + 6] + near[i + 8]
                seven = three + near[i] + near[i + 2] + near[i + 10] + near[i + 12]
                wider = (seven - real(7)) * (real(0.47) if i >= _WIDER - _WIDE else real(0))
                wide = max((three - real(3)) * real(0.65), wider)
                rest[i] = _weigh(max(rest[i], real(1) + wide))
            values[:2] = 0
            values[count:] = 0


@inline
def _comb(strongest: np.ndarray, spacing: float, teeth: int) -> float:
    """Return the evidence that neighbouring teeth share, which a faster comb does not give."""
    total, previous = 0.0, _at(strongest, spacing)
    for tooth in range(2, teeth + 1):
        current = _at(strongest, tooth * spacing)
        total += min(previous, current) - _NOISE * (current > 0)
        previous = current
    return total


@inline
def _best_comb(strongest: np.ndarray, count: int, low: float, high: float, most: int) -> float:
    best, found, spacing = -np.inf, low, low
    while spacing <= high:
        teeth = min(most, max(int((count - 1) / spacing), 2))
        step = 1 / teeth
        for i in range(min(int((high - spacing) * teeth) + 1, 16)):
            tried = spacing + i * step
            # Most spacings are ruled out by their first teeth.
            if _tones(strongest, tried, 4) > 4 * _NOISE:
                score = _comb(strongest, tried, teeth)
                if score > best:
                    best, found = score, tried
        spacing += 16 * step
    return found


@inline
def _strongest(ratios: np.ndarray, count: int) -> np.ndarray:
    """Return the evidence of the strongest band at each half bin, and 0 from ``count`` on."""
    strongest = np.zeros(count, np.float32)
    for band in range(len(ratios)):
        values = ratios[band]
        for i in range(count - 1):
            strongest[i] = max(strongest[i], values[i])
    for i in range(count):
        strongest[i] = _weigh(strongest[i])
    return strongest


@inline
def _peel(ratios: np.ndarray, count: int, spacing: float, whole: bool) -> None:
    """Divide each tooth of a comb by its neighbours' geometric mean, or remove it ``whole``."""
    teeth = int((count - 3) / spacing)
    levels = np.zeros(teeth + 2, np.float32)
    for band in range(len(ratios) if teeth > 1 else 0):
        values = ratios[band]
        for tooth in range(1, teeth + 1):
            i = int(tooth * spacing + 0.5)
            levels[tooth] = max(values[i - 1], values[i], values[i + 1])
        levels[0], levels[-1] = levels[2], levels[teeth - 1]
        for tooth in range(1, teeth + 1):
            level = levels[tooth] if whole else np.sqrt(levels[tooth - 1] * levels[tooth + 1])
            if level > _STUMP:
                centre = tooth * spacing
                reach = min(2.2 + 0.0003 * centre, spacing / 2)
                for i in range(int(centre - reach + 1), min(int(centre + reach) + 1, count)):
                    values[i] = max(values[i] * _STUMP / level, min(values[i], np.float32(1)))


@inline
def _other_comb(strongest: np.ndarray, step: float) -> tuple[float, float]:
    """Return the spacing and the score of the strongest comb."""
    count = len(strongest)
    low, high = max(_SLOWEST * step, 5.0), min(_FASTEST * step, count / 2.1)
    spacing = _best_comb(strongest, count, low, high, _TEETH)
    score = _comb(strongest, spacing, min(_TEETH, int(count / spacing)))
    if score > _CLEAR:
        # Every other tooth of a comb, or every third, is a comb too.
        for part in (2, 2, 3, 5, 7):
            if spacing / part >= low and _comb(strongest, spacing / part, _TEETH) > 0.6 * score:
                spacing /= part
        spacing = _best_comb(strongest, count, spacing - 0.2, spacing + 0.2, 64)
    return spacing, score


@inline
def _is_near(order: float, others: np.ndarray) -> bool:
    near = False
    for other in others:
        near |= abs(order / other - 1) < 0.04
    return near


@jit
def find_combs(
    ratios: np.ndarray,
    tones: np.ndarray,
    counts: np.ndarray,
    steps: np.ndarray,
    spared: np.ndarray,
    resolved: np.ndarray,
) -> np.ndarray:
    """Find the shaft's comb and the strongest other, and peel them off ``ratios``.

    A comb near to a row's ``spared`` orders stays. The shaft's goes whole where it is ``resolved``
    from them. Returns ``(rows, 4)``: the order and the score of the one and of the other.
    """
    found = np.zeros((len(ratios), 4))
    for row in range(len(ratios)):
        step, count = steps[row], counts[row]
        strongest, shaft, best = _strongest(ratios[row], count), step, 0.0
        own = _strongest(tones[row], tones.shape[2])
        for i in range(-int(0.03 * step * _TEETH), int(0.03 * step * _TEETH) + 1):
            spacing = step + i / _TEETH
            # Higher up, a defect's lines and sidebands nearly make such a comb too.
            score = _tones(own, spacing, 2) + _tones(strongest, spacing, 2)
            score += min(_comb(strongest, spacing, _TEETH) / 4, score / 2)
            # The stated rate stands unless another is clearly better.
            score -= 1.0 * (i != 0) + 100 * abs(spacing / step - 1)
            if score > best:
                shaft, best = spacing, score
        found[row, 0], found[row, 1] = shaft / step, _comb(strongest, shaft, _TEETH)
        other, score = _other_comb(strongest, step)
        # A comb that holds the shaft's, as an engine's does, must go before that breaks it up.
        slower = score > _CLEAR and other < 0.9 * shaft
        if slower and not _is_near(other / step, spared[row]):
            _peel(ratios[row], count, other, False)
        _peel(ratios[row], count, shaft, resolved[row])
        if not slower:
            if found[row, 1] > 0:
                other, score = _other_comb(_strongest(ratios[row], count), step)
            near = _is_near(other / step, spared[row]) or abs(other / shaft - 1) < 0.04
            if score > _CLEAR and not near:
                _peel(ratios[row], count, other, False)
        found[row, 2], found[row, 3] = other / step, score
    return found


@inline
def _tones(evidence: np.ndarray, spacing: float, harmonics: int) -> float:
    total = 0.0
    for harmonic in range(1, harmonics + 1):
        total += _at(evidence, harmonic * spacing)
    return total


@jit
def tone_scores(tones: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Return the evidence for a shaft's first tones in each row's own spectrum."""
    scores = np.empty(len(tones))
    for row in range(len(tones)):
        scores[row] = _tones(_strongest(tones[row], tones.shape[2]), spacing[row], 6)
    return scores


@jit
def find_families(
    evidence: np.ndarray,
    ratios: np.ndarray,
    nominal: np.ndarray,
    spacing: np.ndarray,
    carried: np.ndarray,
    tolerance: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Find each defect's family near its ``nominal`` half bin, for ``(rows, defects)``.

    Sidebands lie ``spacing`` apart, and count for a ``carried`` defect as far as their harmonic
    stands. Returns each band's score, the best band, the half bin there, and that band's ratios
    along ``(harmonic, sideband)``.
    """
    rows, bands, size = evidence.shape
    defects = nominal.shape[1]
    scores = np.zeros((rows, defects, bands), np.float32)
    best_band, found = np.zeros((rows, defects), np.int64), nominal.copy()
    lines = np.ones((rows, defects, HARMONICS, 2 * SIDEBANDS + 1), np.float32)
    joined = np.zeros(size, np.float32)
    for row in range(rows):
        for defect in range(defects):
            centre, gap = nominal[row, defect], int(spacing[row, defect] + 0.5)
            # Steps small enough for the last harmonic to visit every half bin.
            reach = max(int(tolerance[defect] * centre * HARMONICS), 1)
            places = np.empty((2 * reach + 1, HARMONICS), np.uint32)
            doubts = np.empty(len(places), np.float32)
            for i in range(len(places)):
                doubts[i] = 1.5 * (i / reach - 1) ** 2
                for h in range(HARMONICS):
                    places[i, h] = min((h + 1) * (centre + (i - reach) / HARMONICS) + 0.5, size - 1)
            best = np.float32(0)
            for band in range(bands):
                values = evidence[row, band]
                if carried[defect]:
                    _join_sidebands(values, gap, joined)
                    values = joined
                score, at = np.float32(0), reach
                for i in range(len(places)):
                    total = largest = np.float32(0)
                    for h in range(HARMONICS):
                        total += values[places[i, h]]
                        largest = max(largest, values[places[i, h]])
                    # One line may be anything, so the largest counts half.
                    total -= np.float32(0.5) * largest + doubts[i]
                    if total > score:
                        score, at = total, i
                scores[row, defect, band] = score
                if score > best:
                    best, best_band[row, defect] = score, band
                    found[row, defect] = centre + (at - reach) / HARMONICS
            values = ratios[row, best_band[row, defect]]
            for h in range(HARMONICS):
                for side in range(-SIDEBANDS, SIDEBANDS + 1):
                    place = (h + 1) * found[row, defect] + side * spacing[row, defect]
                    lines[row, defect, h, side + SIDEBANDS] = _at(values, place)
    return scores, best_band, found, lines


@inline
def _join_sidebands(values: np.ndarray, gap: int, out: np.ndarray) -> None:
    count = max(len(values) - gap, gap)
    for i in range(min(gap, len(values))):
        out[i], out[len(out) - 1 - i] = values[i], values[len(out) - 1 - i]
    below, middle, above, target = values, values[gap:], values[2 * gap :], out[gap:count]
    for i in range(len(target)):
        target[i] = middle[i] + min(middle[i], np.float32(0.5) * (below[i] + above[i]))


@jit
def sideband_scores(
    ratios: np.ndarray,
    rows: np.ndarray,
    bands: np.ndarray,
    found: np.ndarray,
    own: np.ndarray,
    sidebands: int,
    reach: np.ndarray,
) -> np.ndarray:
    """Return the evidence for families' harmonics, and for their best own and other sidebands.

    Own sidebands are spaced by up to ``sidebands`` times a row's ``own`` shaft rate, or twice
    its cage rate; the others by anything else within its ``reach``.
    """
    scores = np.zeros((len(rows), 3))
    for i, row in enumerate(rows):
        values, harmonics = ratios[row, bands[i]], 0.0
        for h in range(1, HARMONICS + 1):
            scores[i, 0] += _weigh(_at(values, h * found[i]))
            harmonics += _at(values, h * found[i]) - 1
        for spacing in np.arange(max(reach[i, 0], 5.0), min(reach[i, 1], found[i] / 2), 0.5):
            total, power, kind = 0.0, 0.0, 2
            for gap in (spacing, 2 * spacing):
                power += _at(values, gap) - 1
                for h in range(1, HARMONICS + 1 if gap < found[i] - 4 else 0):
                    centre = h * found[i]
                    pair = min(_at(values, centre - gap), _at(values, centre + gap))
                    power += _at(values, centre - gap) + _at(values, centre + gap) - 2
                    # A tall line's own skirts reach this high.
                    skirt = 0.4 * _at(values, centre) / gap**2
                    total += float(_weigh(pair - skirt)) * spacing / gap
            # What modulates the impacts has lines of its own.
            beat = float(_weigh(_at(values, spacing)) + _weigh(_at(values, 2 * spacing)))
            total = min(total, 3 * beat) + min(beat, 2 * total)
            # The next harmonic's sidebands lie here too.
            for gap in (spacing, found[i] - spacing):
                for rate, most in ((own[i, 0], sidebands), (own[i, 1], 2)):
                    if abs(gap - rate * min(np.rint(gap / rate), most)) < 1 + 0.01 * gap:
                        kind = 1
            if kind == 1 or power > _DEEP * harmonics:
                scores[i, kind] = max(scores[i, kind], total)
    return scores


@jit
def remove_families(
    ratios: np.ndarray, found: np.ndarray, spacing: np.ndarray, sidebands: np.ndarray
) -> None:
    """Take each row's family out of every band: its harmonics, and so many of their sidebands."""
    size = ratios.shape[2]
    for row in range(len(ratios)):
        for h in range(int(size / found[row]) + 2):
            for side in range(-sidebands[row], sidebands[row] + 1):
                centre = h * found[row] + side * spacing[row]
                reach = 2 + 0.003 * centre
                first, stop = max(int(centre - reach + 1), 0), min(int(centre + reach) + 1, size)
                for band in range(ratios.shape[1]):
                    for i in range(first, stop):
                        ratios[row, band, i] = min(ratios[row, band, i], 1)


@jit
def humps(ratios: np.ndarray, period: np.ndarray) -> np.ndarray:
    """Return each band's rise at the first three multiples of ``period`` half bins.

    Impacts that keep time only for a few beats make such humps, and no lines.
    """
    heights = np.zeros(ratios.shape[:2], np.float32)
    for row in range(len(ratios)):
        first, stop = int(0.5 * period[row]), int(3.5 * period[row])
        wave = np.empty(stop - first, np.float32)
        for i in range(len(wave)):
            # A triangle, from 1 at the multiples to -1 between them.
            turns = (first + i) / period[row]
            wave[i] = 1 - 4 * abs(turns - np.rint(turns))
        for band in range(ratios.shape[1]):
            values, total = ratios[row, band, first:stop], np.float32(0)
            for i in range(len(values)):
                total += (min(values[i], np.float32(6)) - np.float32(1)) * wave[i]
            heights[row, band] = total / np.sqrt(len(wave))
    return heights


@jit
def accumulate(
    values: np.ndarray,
    stride: np.ndarray,
    weights: np.ndarray,
    targets: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each weighted row of ``(rows, bands, n)`` to its row of ``sums``, on a finer grid."""
    for row in range(len(values)):
        for band in range(values.shape[1]):
            source, out = values[row, band], sums[targets[row], band]
            for i in range(len(out)):
                out[i] += weights[row] * _at(source, i * stride[row])


@jit
def layer(inputs: np.ndarray, weights: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return ``inputs @ weights + offsets``. BLAS would round a row by the rows beside it."""
    outputs = np.empty((len(inputs), len(offsets)), np.float32)
    for row in range(len(inputs)):
        out = outputs[row]
        for j in range(len(out)):
            out[j] = offsets[j]
        for i in range(len(weights)):
            value, column = inputs[row, i], weights[i]
            for j in range(len(out)):
                out[j] += value * column[j]
    return outputs
