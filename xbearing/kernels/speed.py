"""The shaft rate, from the comb of its harmonics in a spectrum and in an envelope's."""

import numpy as np

from xbearing.kernels import bank
from xbearing.kernels.analytic import Transform
from xbearing.kernels.bands import Bank
from xbearing.kernels.jit import inline, jit
from xbearing.kernels.lines import running_mean

_HARMONICS = 20
_FLOOR_BINS = 12
# A peak's vote is its log power over the floor, less what noise reaches, up to a limit. Noise
# reaches further in the envelope, which is the best of many bands.
_NOISE, _ENVELOPE_NOISE, _LARGEST_VOTE = 0.5, 1.7, 9.0
# A peak votes for the rates that put a harmonic within this many bins, plus this share, of it.
# So narrow a reach is what parts a shaft's harmonics from those of the mains beside them.
_REACH_BINS, _REACH_SHARE = 0.3, 5e-4
# Noise alone scores up to 3. A rate must pass the first, and by the second factor beat every
# rival that differs from it by the third.
_LEAST_SCORE, _LEAD, _DISTINCT = 5.5, 1.5, 0.01
_SURE_SCORE = 8.0
# Every second or third harmonic of a rate may be the whole comb of a faster one. So a rate scores
# at most this many times what its other harmonics do.
_OWN_HARMONICS = 2.5
# Faults and inverters make combs in the envelope too. So it votes only with its lowest orders, and
# at most multiplies the spectrum's own score.
_ENVELOPE_ORDERS, _DIRECT = 5.3, 3.0
# A rate is itself a harmonic if half or a third of it has this share of its score in other lines.
_SLOWER = 0.5
_MAINS, _MAINS_DRIFT, _MOST_POLE_PAIRS = np.array([[50.0], [60.0]]), 1.2e-3, 4


def comb_rates(
    spectrum: Transform, bands: Bank, stated: np.ndarray, tolerance: float
) -> np.ndarray:
    """Return each row's rate in Hz within ``tolerance`` of the stated one; NaN if none is clear."""
    length, fs = spectrum.length, spectrum.fs
    nominal = stated * (length / fs)
    # Looking further than asked keeps a rate just outside from passing its votes to one inside.
    searched = tolerance + min(2 * tolerance, 0.2)
    top = (_HARMONICS + 1) * (1 + searched) * nominal
    counts = np.minimum(top, length // 2).astype(np.int64)
    bins = spectrum.bins[:, : counts.max() + 1].copy()
    # A Hann window, applied to the few bins that are needed instead of to every sample.
    bins[:, 1:-1] -= (bins[:, :-2] + bins[:, 2:]) / 2
    level = np.log(bins.real**2 + bins.imag**2 + np.float32(1e-20))
    floor = running_mean(level, counts, np.maximum(nominal / 2, _FLOOR_BINS).astype(np.int64))
    no_mains = np.zeros(len(level))
    envelope = np.zeros((len(level), 2 * int(_ENVELOPE_ORDERS * nominal.max()) + 2), np.float32)
    found, score = _search(level, floor, envelope, counts, nominal, searched, no_mains)
    # The envelope costs several times all the rest, so it is asked only where there is doubt.
    if (rows := score <= _SURE_SCORE).any():
        ratios = bank.ratios(spectrum.take(rows), bands, stated[rows], None, _ENVELOPE_ORDERS)[0]
        best = ratios.max(axis=1)[:, : envelope.shape[1]]
        envelope[rows, : best.shape[1]] = np.log(best + np.float32(1e-20))
        part = (level[rows], floor[rows], envelope[rows], counts[rows], nominal[rows])
        found[rows], score[rows] = _search(*part, searched, no_mains[rows])
    found = np.where(score > _LEAST_SCORE, found, np.nan)

    # A rate that divides the mains' may be their hum, so the other peaks vote again.
    multiple = np.rint(_MAINS * (length / fs) / found)
    divides = np.abs(multiple * found * (fs / length) / _MAINS - 1) < _MAINS_DRIFT
    multiple = np.where(divides & (multiple <= _MOST_POLE_PAIRS), multiple, np.inf).min(axis=0)
    if (rows := np.isfinite(multiple)).any():
        first, mains = found[rows], (multiple * found)[rows]
        part = (level[rows], floor[rows], envelope[rows], counts[rows], nominal[rows])
        second, score = _search(*part, searched, mains)
        # A shaft at the mains' own frequency leaves no other peak to confirm it.
        stands = (np.abs(second / first - 1) < _DISTINCT) | (multiple[rows] == 1)
        rival = (np.abs(second / first - 1) >= _DISTINCT) & (score > _LEAST_SCORE)
        found[rows] = np.select([rival, stands], [second, first], np.nan)
    found *= fs / length
    return np.where(np.abs(found / stated - 1) <= tolerance, found, np.nan)


@jit
def _search(
    level: np.ndarray,
    floor: np.ndarray,
    envelope: np.ndarray,
    counts: np.ndarray,
    nominal: np.ndarray,
    searched: float,
    mains: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's rate in bins, or NaN if none leads, and its score."""
    found, leading = np.full(len(level), np.nan), np.zeros(len(level))
    no_floor = np.full(envelope.shape[1], _ENVELOPE_NOISE - _NOISE, floor.dtype)
    for row in range(len(level)):
        # On a logarithmic scale, a harmonic is the same number of steps from every rate.
        step = (_REACH_BINS / (_HARMONICS * nominal[row]) + _REACH_SHARE) / 4
        below = int(np.log(3) / step) + 2
        origin = nominal[row] * (1 - searched) / np.exp(below * step)
        rates = int(np.log((1 + searched) / (1 - searched)) / step) + 1
        votes = np.zeros(below + rates + int(np.log(2 * _HARMONICS) / step) + 3, np.float32)
        _vote(level[row, : counts[row]], floor[row], 1.0, origin, step, mains[row], votes)
        direct = _comb(votes, below, rates, step, 0)
        low_orders = envelope[row, : int(2 * _ENVELOPE_ORDERS * nominal[row])]
        _vote(low_orders, no_floor, 0.5, origin, step, mains[row], votes)
        own = np.minimum(_comb(votes, below, rates, step, 2), _comb(votes, below, rates, step, 3))
        scores = np.minimum(_comb(votes, below, rates, step, 0), _OWN_HARMONICS * own)
        scores = np.minimum(scores, _DIRECT * direct)
        best, near = scores.argmax(), int(_DISTINCT / step)
        score = scores[best]
        scores[max(best - near, 0) : best + near + 1] = 0
        slower = 0.0
        for divisor in (2, 3):
            first = below + best - round(np.log(divisor) / step)
            slower = max(slower, _comb(votes, first, 1, step, divisor)[0])
        # The stated rate may be twice or half the true one, whose comb is then the stronger.
        octave = round(np.log(2) / step)
        halved = _comb(votes, below - octave, rates, step, 2).max()
        doubled = _comb(votes, below + best + octave, 1, step, 0)[0]
        rival = max(_LEAD * scores.max(), slower / _SLOWER, halved, doubled / _LEAD)
        if score > rival:
            found[row], leading[row] = origin * np.exp((below + best) * step), score
    return found, leading


@inline
def _comb(votes: np.ndarray, first: int, rates: int, step: float, skipped: int) -> np.ndarray:
    """Return the score of each rate from ``first`` on, without the multiples of ``skipped``."""
    scores = np.zeros(rates, np.float32)
    for harmonic in range(1, _HARMONICS + 1):
        if not skipped or harmonic % skipped:
            shifted = votes[first + round(np.log(harmonic) / step) :]
            weight = np.float32(1 / harmonic)
            for i in range(rates):
                scores[i] += weight * shifted[i]
    return scores


@inline
def _vote(
    level: np.ndarray,
    floor: np.ndarray,
    spacing: float,
    origin: float,
    step: float,
    mains: float,
    votes: np.ndarray,
) -> None:
    """Lay each peak's vote over its reach, on a logarithmic scale that starts at ``origin``.

    The levels are ``spacing`` bins apart. The harmonics of ``mains``, if not zero, have no vote.
    """
    for k in range(int(2 / spacing), len(level) - 1):
        left, top, right = level[k - 1], level[k], level[k + 1]
        vote = min(top - floor[k] - _NOISE, _LARGEST_VOTE)
        if (vote > 0) & (top > left) & (top >= right):
            peak = spacing * (k + (left - right) / (2 * (left - 2 * top + right)))
            if (
                mains
                and abs(peak - mains * round(peak / mains)) < _REACH_BINS + _REACH_SHARE * peak
            ):
                continue
            centre = np.log(peak / origin) / step
            reach = (_REACH_BINS / peak + _REACH_SHARE) / step
            for i in range(
                max(int(centre - reach) + 1, 0), min(int(centre + reach) + 1, len(votes))
            ):
                votes[np.uint64(i)] += vote * (1 - ((i - centre) / reach) ** 2)
