"""Which defect of which bearing explains a signal's lines, if any does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from xbearing.diagnosis.evidence import (
    CARRIED,
    Evidence,
    Survey,
    features,
)
from xbearing.diagnosis.measuring import Rows
from xbearing.diagnosis.rivals import has_foreign_sidebands, is_possible, slow_comb
from xbearing.diagnosis.weighing import Votes, in_a_recording, in_a_window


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
            foreign = has_foreign_sidebands(survey, evidence, score, own, ratio)
            if votes is not None:
                # Joined windows can have sidebands of their seams, which none has alone.
                foreign &= votes.share[:, number] < 0.5
            possible = ~foreign & is_possible(survey, evidence, score, limits, ratio)
            if votes is None:
                probability, named = in_a_window(believed, score, survey.bursts, limits, possible)
            else:
                shown = votes.take((slice(None), number))
                probability, named = in_a_recording(
                    believed, score, slow_comb(survey, ratio), limits, possible, shown
                )
            each.append((probability, named, foreign, score, *vars(evidence).values()))
        return cls(*(np.stack(arrays, axis=1) for arrays in zip(*each, strict=True)))

    @property
    def strength(self) -> np.ndarray:
        """The score of each named defect, the lower the further it lies from its order; else 0."""
        # A defect that turns must earn the rest by its sidebands, against one at rest on its order.
        fit = (1 - 200 * self.error**2) * np.where(CARRIED, 0.9, 1)
        return np.asarray(self.named * (self.score * fit + 1e-3))
