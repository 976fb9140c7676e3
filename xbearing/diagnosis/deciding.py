"""Explain each line once: by one bearing's defect, by a misstated speed, or by nothing known."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from xbearing import kernels
from xbearing.diagnosis.baseline import COMB, SHAFT
from xbearing.diagnosis.claims import Claims, Judge
from xbearing.diagnosis.evidence import BALL, CAGE, INNER, OUTER, PLAIN, Survey
from xbearing.diagnosis.measuring import Rows, Spectra
from xbearing.diagnosis.rivals import is_mains
from xbearing.diagnosis.weighing import Votes
from xbearing.kernels.sizes import HARMONICS

# The stated speed may be off by this much. Within the first, the usual search finds the lines.
_SPEED_ERROR = (0.035, 0.115)
# Orders that lie nearer than this cannot tell two bearings apart.
_SAME_ORDER = 0.01
_MOST_DEFECTS = 3
# The sidebands that go with each defect's family.
_SIDEBANDS = np.array([2, 3, 2, 0])


@dataclass(frozen=True)
class Unexplained(Rows):
    """For each row: the true speed over the stated, and the ``order`` of a new family, or NaN."""

    speed: np.ndarray
    order: np.ndarray


def decide(
    spectra: Spectra, orders: np.ndarray, judge: Judge, votes: Votes | None = None
) -> tuple[Claims, Unexplained]:
    """Name the defects in discounted spectra. ``votes`` marks recordings."""
    survey = Survey.of(spectra, orders)
    claims = Claims.of(survey, orders, judge, votes)
    speed = _correct_speed(spectra, survey, claims, orders, judge, votes)
    first = _keep_strongest(claims, orders)
    order = _unexplained_order(survey, claims, judge)
    _add_further_defects(spectra, claims, first, speed, orders, judge, votes)
    if votes is not None:
        # Two defects are named together where that many windows must have named both.
        together = votes.share + _top(votes.share * first) - 1
        further = (together >= 0.2) & (claims.score > 1.2 * PLAIN) & ~claims.named
        further &= first.any(axis=(1, 2), keepdims=True)
        claims.named[further] = True
        claims.probability[further] = 0.5 + votes.probability[further] / 2
    return claims, Unexplained(speed, np.where(claims.named.any(axis=(1, 2)), np.nan, order))


def _top(values: np.ndarray) -> np.ndarray:
    return np.asarray(values.max(axis=(1, 2), keepdims=True))


def _keep_strongest(claims: Claims, orders: np.ndarray) -> np.ndarray:
    """Leave each row its strongest claim, for every bearing that has that defect's order."""
    strength = claims.strength
    best = (strength == _top(strength)) & claims.named
    alike = np.abs(orders / (_top(orders * best) + 1e-9) - 1) < _SAME_ORDER
    kept = claims.named & alike & best.any(axis=1, keepdims=True)
    claims.probability[(claims.named & ~kept).any(axis=2)] *= 0.2
    claims.named[:] = kept
    return np.asarray(kept)


def _add_further_defects(
    spectra: Spectra,
    claims: Claims,
    last: np.ndarray,
    speed: np.ndarray,
    orders: np.ndarray,
    judge: Judge,
    votes: Votes | None,
) -> None:
    """Take each named family away, and name what plainly remains."""
    first = _top(claims.score * last)
    least = np.maximum(0.9 * PLAIN, 0.35 * first)
    if votes is not None:
        # A recording also shows the faint marks that any fault leaves on the other parts.
        least = np.where(first > 1.5 * PLAIN, np.maximum(1.5 * PLAIN, 0.65 * first), np.inf)
    rows = np.arange(len(last))
    for _ in range(_MOST_DEFECTS - 1):
        # What remains of a family is no stronger than it was.
        worth = last.any(axis=(1, 2)) & ((claims.score > least) & ~claims.named)[rows].any(
            axis=(1, 2)
        )
        if not worth.any():
            return
        rows, last, spectra = rows[worth], last[worth], spectra.take(worth)
        steps = spectra.steps * speed[rows]
        found, spacing = (
            _top(each[rows] * last).ravel() * steps for each in (claims.order, claims.spacing)
        )
        kernels.evidence.remove_families(
            spectra.ratios, found, spacing, _SIDEBANDS[last.any(axis=1).argmax(axis=1)]
        )
        rest = Claims.of(
            Survey.of(spectra, orders[rows], speed[rows]),
            orders[rows],
            judge,
            votes and votes.take(rows),
        )
        rest.named[:] &= (rest.score > least[rows]) & ~claims.named[rows]
        last = _keep_strongest(rest, orders[rows])
        row, bearing, defect = np.nonzero(last)
        claims.put((rows[row], bearing, defect), rest.take((row, bearing, defect)))


def _correct_speed(
    spectra: Spectra,
    survey: Survey,
    claims: Claims,
    orders: np.ndarray,
    judge: Judge,
    votes: Votes | None,
) -> np.ndarray:
    """Put in the claims at another speed, where a clear comb is a whole family there."""
    speed = np.ones(len(orders))
    best = np.maximum(1.1 * _top(claims.strength).ravel(), 0.6 * PLAIN)
    clear = (survey.comb_score > judge.limits[:, COMB].min() / 2) & ~is_mains(
        survey.comb * spectra.fr
    )
    clear &= np.abs(survey.comb - np.rint(survey.comb)) * survey.steps > 0.3
    # The comb may be that of a defect's harmonics, of an inner race's sidebands, or of the shaft.
    ratios = np.array(judge.ratios)
    guesses = [
        orders[..., :CAGE].reshape(len(orders), -1),
        orders[..., INNER] - ratios,
        np.ones((len(orders), 1)),
    ]
    factors = survey.comb[:, np.newaxis] / np.hstack(guesses)
    off = np.abs(factors - 1)
    worth = clear[:, np.newaxis] & (off > _SPEED_ERROR[0]) & (off < _SPEED_ERROR[1])
    for column in np.flatnonzero(worth.any(axis=0)):
        rows = np.flatnonzero(worth[:, column])
        part, factor = spectra.take(rows), factors[rows, column]
        shown = None if votes is None else votes.take(rows)
        other = Claims.of(Survey.of(part, orders[rows], factor), orders[rows], judge, shown)
        other.named[:] &= np.abs(other.error) < 0.02
        other.named[..., CAGE] = False
        # The shaft must not be heard at the stated speed: by its tones, by its comb, or by the
        # sidebands of a defect that turns.
        stated, implied = (
            kernels.evidence.tone_scores(part.tones, part.steps * k) for k in (1, factor)
        )
        other.named[stated > implied + 4] = False
        other.named[survey.shaft_score[rows] > judge.limits[:, SHAFT].min(), :, OUTER] = False
        for bearing, defect in product(range(len(ratios)), (INNER, BALL)):
            spacing = orders[rows, bearing, CAGE] if defect == BALL else ratios[bearing]
            family = other.band[:, bearing, defect], other.order[:, bearing, defect] * factor
            stated, implied = (_sidebands(part, *family, spacing * k) for k in (1, factor))
            other.named[:, bearing, defect] &= implied > np.maximum(0.9 * stated, 0.5)
        strength = _top(other.strength).ravel()
        better = strength > best[rows]
        claims.put(rows[better], other.take(better))
        best[rows[better]], speed[rows[better]] = strength[better], factor[better]
    return speed


def _sidebands(
    spectra: Spectra, band: np.ndarray, order: np.ndarray, spacing: np.ndarray | float
) -> np.ndarray:
    """Return the mean log ratio of the lower one of each harmonic's pair of sidebands."""
    lines = order[:, np.newaxis] * np.arange(1, HARMONICS + 1)
    places = (
        lines + np.multiply.outer([-1, 1], spacing * np.ones(len(order)))[..., np.newaxis]
    ) * spectra.steps[:, np.newaxis]
    places = np.rint(places).astype(int).clip(0, spectra.ratios.shape[2] - 1)
    pairs = spectra.ratios[np.arange(len(order))[:, np.newaxis], band[:, np.newaxis], places]
    return np.asarray(np.log(np.maximum(pairs.min(axis=0), 1)).mean(axis=1))


def _unexplained_order(survey: Survey, claims: Claims, judge: Judge) -> np.ndarray:
    foreign = claims.score * claims.foreign
    foreign *= foreign > 0.6 * survey.comb_score[:, np.newaxis, np.newaxis]
    return np.select(
        [
            _top(foreign).ravel() > 0,
            survey.comb_score > judge.limits[:, COMB].min(),
            survey.shaft_score > judge.limits[:, SHAFT].min(),
        ],
        [_top(claims.order * (foreign == _top(foreign))).ravel(), survey.comb, survey.shaft],
        np.nan,
    )
