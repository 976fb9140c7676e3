"""Which defect of which bearing explains a signal's lines, if any does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from xbearing import kernels
from xbearing.diagnosis.baseline import BURSTS, COMB, RECORDING_LIMITS, SHAFT
from xbearing.diagnosis.evidence import (
    BALL,
    CAGE,
    INNER,
    OUTER,
    SIDEBANDS,
    Evidence,
    Survey,
    features,
)
from xbearing.diagnosis.measuring import Rows

# Real race faults are fainter than most of those in training, and must pass their limits anyway.
_RACE_ODDS = 3.0
# One knock looks much like a ball's burst, so bursts must stand this far over the healthy ones to
# leave a ball's odds as they are. From there on, it takes the odds of defects that lack lines.
_STRONG_BURSTS = 1.6
# A comb from this score on is no chance, and under this order it is slow.
_CLEAR_COMB, _SLOW = 5.5, 2.0
# A score that no healthy bearing and no coincidence reaches: four harmonics of 13 dB.
PLAIN = 12.0
# A belt may slap at any rate, so a cage must keep close to its own.
_CAGE_ERROR = 0.015
# The spacings, in orders, at which another shaft's sidebands are searched for.
_FOREIGN_SPACINGS = (0.3, 2.2)


@dataclass(frozen=True)
class Judge:
    """All that turns evidence into claims.

    ``classify`` gives ``(rows, 5)`` probabilities of features: normal, and each defect.
    ``limits`` is ``(bearings, 7)``, and ``ratios`` has the rate of each bearing's shaft.
    """

    classify: Callable[[np.ndarray], np.ndarray]
    limits: np.ndarray
    ratios: Sequence[float]


@dataclass(frozen=True)
class Votes(Rows):
    """What a recording's windows showed, each alone, along ``(rows, bearings, defect)``.

    ``lasting`` is true where so many windows named a defect that chance cannot explain it.
    """

    probability: np.ndarray
    share: np.ndarray
    lasting: np.ndarray


@dataclass(frozen=True)
class Claims(Rows):
    """Evidence and belief, along ``(rows, bearings, defect)``.

    ``probability`` is over one half only for a bearing's likeliest defect. ``foreign`` marks a
    family that has a defect's order, but another part's sidebands. The rest is `Evidence`'s.
    """

    probability: np.ndarray
    named: np.ndarray
    foreign: np.ndarray
    score: np.ndarray
    band_scores: np.ndarray
    band: np.ndarray
    order: np.ndarray
    error: np.ndarray
    spacing: np.ndarray
    lines: np.ndarray

    @classmethod
    def of(cls, survey: Survey, orders: np.ndarray, judge: Judge, votes: Votes | None) -> Self:
        """Weigh each bearing as if it were the only one."""
        each: list[Sequence[np.ndarray]] = []
        for number, ratio in enumerate(judge.ratios):
            own = orders[:, number]
            twins = [
                i for i in range(number) if judge.ratios[i] == ratio and (orders[:, i] == own).all()
            ]
            if twins:
                each.append(each[twins[0]])
                continue
            evidence = Evidence.of(survey, own, ratio)
            believed, score = judge.classify(features(survey, evidence, own)), evidence.score
            limits = judge.limits[number]
            foreign = _has_foreign_sidebands(survey, evidence, score, own, ratio)
            if votes is not None:
                # Joined windows can have sidebands of their seams, which none has alone.
                foreign &= votes.share[:, number] < 0.5
            possible = ~foreign & _is_possible(survey, evidence, score, limits)
            if votes is None:
                allowed = possible & (shows(score, survey.bursts, limits) | _sure_of_ball(believed))
                bursts = survey.bursts / max(limits[BURSTS], 1e-3)
                # Plain lines of a race account for the bursts themselves.
                bursts = np.where(
                    score[:, :BALL].max(axis=1) > 0.8 * PLAIN,
                    np.minimum(bursts, _STRONG_BURSTS),
                    bursts,
                )
                probability, named = _in_a_window(believed, bursts, allowed)
            else:
                shown = votes.take((slice(None), number))
                probability, named = _in_a_recording(believed, score, limits, possible, shown)
            each.append((probability, named, foreign, score, *vars(evidence).values()))
        return cls(*(np.stack(arrays, axis=1) for arrays in zip(*each, strict=True)))

    @property
    def strength(self) -> np.ndarray:
        """The score of each named defect, the lower the further it lies from its order; else 0."""
        return np.asarray(self.named * (self.score * (1 - 200 * self.error**2) + 1e-3))


def shows(score: np.ndarray, bursts: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Tell which defects have any signs in a window. A ball's impacts may keep no time."""
    shown = score > limits[:SHAFT]
    shown[:, BALL] = (score[:, BALL] > 1.5 * limits[BALL]) | (bursts > 1.1 * limits[BURSTS])
    return np.asarray(shown)


def _sure_of_ball(believed: np.ndarray) -> np.ndarray:
    return np.asarray((believed[:, 1:] > 0.95) & (np.arange(believed.shape[1] - 1) == BALL))


def _in_a_window(
    believed: np.ndarray, bursts: np.ndarray, allowed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    normal, odds = believed[:, 0], believed[:, 1:] * allowed
    refused = (believed[:, 1:] * ~allowed).sum(axis=1)
    bursting = allowed[:, BALL] & (bursts > _STRONG_BURSTS)
    odds[:, :BALL] *= _RACE_ODDS
    odds[:, BALL] += refused * bursting
    odds[:, BALL] *= np.clip((bursts / _STRONG_BURSTS) ** 6, 1 / 4, 10)
    normal = normal + refused * ~bursting
    probability = odds / (normal + odds.sum(axis=1))[:, np.newaxis]
    likeliest = odds == odds.max(axis=1, keepdims=True)
    return probability, likeliest & (odds > normal[:, np.newaxis])


def _in_a_recording(
    believed: np.ndarray, score: np.ndarray, limits: np.ndarray, possible: np.ndarray, votes: Votes
) -> tuple[np.ndarray, np.ndarray]:
    margin = score / limits[:SHAFT]
    by_lines = (margin > 1) & (believed[:, :1] < 0.8) & (believed[:, 1:] + votes.probability > 0.01)
    # Ball faults have lines at the cage rate too. Only a cage's own impacts show in every window.
    by_lines[:, CAGE] &= votes.share[:, CAGE] >= 0.5
    # The windows may have taken the shaft's harmonics for a race's, which the recording parts.
    by_windows = votes.lasting & (margin > 0.6)
    by_windows[:, BALL] = votes.lasting[:, BALL]
    supported = (possible & by_lines) | (
        by_windows & (possible | (np.arange(len(possible.T)) == BALL))
    )
    support = (score / RECORDING_LIMITS[:SHAFT] + by_windows) ** 2
    weight = supported * support * ((believed[:, 1:] + 2 * votes.probability) / 3 + 0.1)
    # A loose ball marks both races, so their lines do not outweigh its bursts.
    weight[:, BALL] *= 2.5
    bursts = (
        supported[:, BALL] & (votes.share[:, BALL] >= votes.share.max(axis=1)) & by_windows[:, BALL]
    )
    weight[bursts, BALL] = 1e9
    # A cage strikes so slowly that its harmonics fall on every other defect's lines.
    weight[supported[:, CAGE] & (votes.share[:, CAGE] >= 0.5)] *= np.arange(len(margin.T)) == CAGE
    named = supported & (weight == weight.max(axis=1, keepdims=True))
    sure = np.maximum(1 - 1 / (1 + np.maximum(margin, 1) ** 4), 0.51 + 0.49 * votes.probability)
    doubt = 1 - (sure * named).max(axis=1, keepdims=True)
    unnamed = np.minimum(votes.probability, 0.3) * doubt
    return np.where(named, sure, unnamed).astype(np.float32), named


def _is_possible(
    survey: Survey, evidence: Evidence, score: np.ndarray, limits: np.ndarray
) -> np.ndarray:
    """Rule out the defects whose signs the shaft, the mains or another beat explains better."""
    comb, shaft = survey.comb[:, np.newaxis], survey.shaft[:, np.newaxis]
    is_comb = np.abs(comb / evidence.order - 1) < 0.02
    order = np.where(is_comb, comb, evidence.order)
    error = np.abs(order / evidence.order * (1 + evidence.error) - 1)
    possible = ~(is_mains(order * survey.fr[:, np.newaxis]) & (error > 0.01))

    # Every second, third or fourth tooth of a strong comb is not a family of its own.
    multiple = np.rint(evidence.order / comb)
    on_teeth = (
        (multiple > 1)
        & (multiple < 5)
        & (np.abs(evidence.order / comb - multiple) < 0.01 * multiple)
    )
    possible &= ~(
        on_teeth
        & (comb > _SLOW / 1.5)
        & (survey.comb_score[:, np.newaxis] > np.maximum(score, limits[COMB]))
    )

    # Vanes make a line or two at a whole order, and only impacts make many.
    tallest = evidence.lines[..., SIDEBANDS].argmax(axis=-1)
    places = np.stack([order, evidence.order * (tallest + 1)])
    whole, one_whole = (
        np.abs(places - np.rint(places / shaft) * shaft) * survey.steps[:, np.newaxis] < 1
    )
    rest = score - np.log1p((evidence.lines[..., SIDEBANDS].max(axis=-1) - 1) ** 2 / 8) / 2
    lined = (score > 0.7 * PLAIN) | (~whole & (~one_whole | (rest > 0.8 * limits[:SHAFT])))
    # The teeth of a slow comb lie so close that a few fall on any defect's lines.
    slow = survey.comb_score * (survey.comb < _SLOW) * (np.abs(survey.comb - 1) > 0.04)
    possible[:, :BALL] &= lined[:, :BALL] & (
        score[:, :BALL] > np.minimum(0.4 * slow, 0.7 * PLAIN)[:, np.newaxis]
    )
    possible[:, CAGE] &= (error[:, CAGE] < _CAGE_ERROR) & is_comb[:, CAGE]

    # A ball fault marks the races and modulates at the cage rate, but keeps no other steady beat.
    other = survey.comb_score * ~is_comb.any(axis=1)
    beat = np.maximum(np.maximum(other, slow), survey.shaft_score / 2)
    plain = lined[:, BALL] & (
        score[:, BALL] > np.max([1.3 * score[:, CAGE], 0.5 * beat, 1.2 * slow], axis=0)
    )
    vanes = ~lined[:, BALL] & (score[:, BALL] > 1.2 * limits[BALL])
    vanes &= survey.bursts < _STRONG_BURSTS * limits[BURSTS]
    possible[:, BALL] &= (plain & (score[:, BALL] > PLAIN / 2)) | (~vanes & (beat < _CLEAR_COMB))
    return np.asarray(possible)


def is_mains(rate: np.ndarray) -> np.ndarray:
    """Tell the rates, in Hz, at which the mains beat."""
    return np.asarray((np.abs(rate[..., np.newaxis] / (100, 120) - 1) < 0.006).any(axis=-1))


def _has_foreign_sidebands(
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
