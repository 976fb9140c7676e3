"""Rule out the defects whose signs another part of the machine explains better."""

import numpy as np

from xbearing import kernels
from xbearing.diagnosis.baseline import BURSTS, COMB, SHAFT, STRONG_BURSTS
from xbearing.diagnosis.evidence import BALL, CAGE, INNER, OUTER, PLAIN, Evidence, Survey
from xbearing.kernels.sizes import SIDEBANDS

# A comb from this score on is no chance, and under this order it is slow.
_CLEAR_COMB, _SLOW = 5.5, 2.0
# A belt may slap at any rate, so a cage must keep close to its own.
_CAGE_ERROR = 0.015
# The spacings, in orders, at which another shaft's sidebands are searched for.
_FOREIGN_SPACINGS = (0.3, 2.2)


def is_possible(
    survey: Survey, evidence: Evidence, score: np.ndarray, limits: np.ndarray, ratio: float
) -> np.ndarray:
    """Tell, along ``(rows, defect)``, where no rival accounts for a defect's signs.

    The bearing's shaft turns at ``ratio`` of the stated rate.
    """
    comb = survey.comb[:, np.newaxis]
    is_comb = np.abs(comb / evidence.order - 1) < 0.02
    # A comb has more teeth than a family has harmonics, and so gives the order more precisely.
    order = np.where(is_comb, comb, evidence.order)
    error = np.abs(order / evidence.order * (1 + evidence.error) - 1)
    possible = ~(is_mains(order * survey.fr[:, np.newaxis]) & (error > 0.01))
    possible &= ~_is_part_of_comb(survey, evidence, score, limits)
    possible[:, CAGE] &= (error[:, CAGE] < _CAGE_ERROR) & is_comb[:, CAGE]

    lined = ~_is_vanes(survey, evidence, order, score, limits)
    # A few teeth of a slow comb, or sidebands of a strong one, fall on any defect's lines.
    slow = slow_comb(survey, ratio) * ~is_comb[:, :CAGE].any(axis=1)
    other = survey.comb_score * ~is_comb.any(axis=1)
    strong = other * (other > limits[COMB]) * (np.abs(survey.comb / ratio - 1) > 0.04)
    least = np.minimum(np.maximum(0.4 * slow, 0.6 * strong), 0.7 * PLAIN)[:, np.newaxis]
    possible[:, :BALL] &= lined[:, :BALL] & (score[:, :BALL] > least)

    # A ball fault marks the races and modulates at the cage rate, but keeps no other steady beat.
    beat = np.max([other, slow, survey.shaft_score / 2], axis=0)
    rivals = np.max([1.3 * score[:, CAGE], 0.5 * beat, 1.2 * slow], axis=0)
    plain = lined[:, BALL] & (score[:, BALL] > np.maximum(rivals, PLAIN / 2))
    vanes = ~lined[:, BALL] & (score[:, BALL] > 1.2 * limits[BALL])
    vanes &= survey.bursts < STRONG_BURSTS * limits[BURSTS]
    possible[:, BALL] &= plain | (~vanes & (beat < _CLEAR_COMB))
    return np.asarray(possible)


def _is_part_of_comb(
    survey: Survey, evidence: Evidence, score: np.ndarray, limits: np.ndarray
) -> np.ndarray:
    """Find the families that are only every second, third or fourth tooth of a strong comb."""
    comb, strength = survey.comb[:, np.newaxis], survey.comb_score[:, np.newaxis]
    multiple = np.rint(evidence.order / comb)
    on_teeth = np.isin(multiple, (2, 3, 4)) & (
        np.abs(evidence.order / comb - multiple) < 0.01 * multiple
    )
    return np.asarray(
        on_teeth & (comb > _SLOW / 1.5) & (strength > np.maximum(score, limits[COMB]))
    )


def _is_vanes(
    survey: Survey, evidence: Evidence, order: np.ndarray, score: np.ndarray, limits: np.ndarray
) -> np.ndarray:
    """Find the families that rest on a line or two at whole orders: only impacts make many."""
    shaft, steps = survey.shaft[:, np.newaxis], survey.steps[:, np.newaxis]
    heights = evidence.lines[..., SIDEBANDS]
    places = np.stack([order, evidence.order * (heights.argmax(axis=-1) + 1)])
    whole, tallest_is_whole = np.abs(places - np.rint(places / shaft) * shaft) * steps < 1
    without_tallest = score - np.log1p((heights.max(axis=-1) - 1) ** 2 / 8) / 2
    alone = tallest_is_whole & (without_tallest <= 0.8 * limits[:SHAFT])
    return np.asarray((whole | alone) & (score <= 0.7 * PLAIN))


def slow_comb(survey: Survey, ratio: float) -> np.ndarray:
    """Return the score of a comb that is slow beside a bearing's shaft, and not its own; or 0."""
    order = survey.comb / ratio
    return np.asarray(survey.comb_score * (order < _SLOW) * (np.abs(order - 1) > 0.04))


def is_mains(rate: np.ndarray) -> np.ndarray:
    """Tell the rates, in Hz, at which the mains beat."""
    return np.asarray((np.abs(rate[..., np.newaxis] / (100, 120) - 1) < 0.004).any(axis=-1))


def has_foreign_sidebands(
    survey: Survey, evidence: Evidence, score: np.ndarray, orders: np.ndarray, ratio: float
) -> np.ndarray:
    """Find the clear families that are modulated at neither their shaft's nor their cage's rate."""
    foreign = np.zeros(score.shape, bool)
    for defect in (OUTER, INNER, BALL):
        rows = np.flatnonzero(
            (score[:, defect] > PLAIN / 2) & (score[:, defect] > 0.3 * survey.comb_score)
        )
        shaft = ratio * survey.shaft[rows]
        scores = kernels.evidence.sideband_scores(
            survey.ratios,
            rows,
            evidence.band[rows, defect],
            evidence.order[rows, defect] * survey.steps[rows],
            np.column_stack([shaft, orders[rows, CAGE]]) * survey.steps[rows, np.newaxis],
            12 if defect == INNER else 2,
            np.outer(survey.steps[rows] * ratio, _FOREIGN_SPACINGS),
        )
        lines, own, other = scores.T
        foreign[rows, defect] = other > np.maximum(np.maximum(0.2 * lines, 1.5 * own), 4)
    return foreign
