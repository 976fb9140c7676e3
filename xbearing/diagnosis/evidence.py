"""Named evidence for each defect, and the features that a classifier makes of it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from xbearing import kernels
from xbearing.defects import DEFECTS
from xbearing.diagnosis.measuring import TEXTURE_NAMES, Rows, Spectra
from xbearing.kernels.sizes import HARMONICS, SIDEBANDS

OUTER, INNER, BALL, CAGE = range(len(DEFECTS))
# How far from its nominal order each defect is searched for.
TOLERANCE = np.array([0.04, 0.04, 0.04, 0.03])
# A score that no healthy bearing and no coincidence reaches: four harmonics of 13 dB.
PLAIN = 12.0
CARRIED = np.array([defect.carried_by is not None for defect in DEFECTS.values()])
# From so many revolutions on, a line that lies 1% off a whole order can be told from it.
_RESOLVING_REVOLUTIONS = 40


@dataclass(frozen=True)
class Survey(Rows):
    """Spectra as they are searched: the evidence in each half bin, less what combs explain.

    ``shaft`` is the shaft's order as found, and ``comb`` that of the strongest other comb.
    """

    ratios: np.ndarray
    evidence: np.ndarray
    texture: np.ndarray
    steps: np.ndarray
    fr: np.ndarray
    shaft: np.ndarray
    shaft_score: np.ndarray
    comb: np.ndarray
    comb_score: np.ndarray

    @classmethod
    def of(cls, spectra: Spectra, orders: np.ndarray, speed: np.ndarray | float = 1.0) -> Self:
        """Survey spectra for defects at ``(rows, ...)`` orders, at a share of the stated speed."""
        steps = spectra.steps * speed
        evidence = spectra.ratios.copy()
        combs = kernels.evidence.find_combs(
            evidence,
            spectra.tones,
            spectra.counts,
            steps,
            orders.reshape(len(orders), -1).copy(),
            steps >= 2 * _RESOLVING_REVOLUTIONS,
        )
        kernels.evidence.weigh(evidence, spectra.counts)
        return cls(spectra.ratios, evidence, spectra.texture, steps, spectra.fr * speed, *combs.T)

    @property
    def bursts(self) -> np.ndarray:
        """How far the louder parts of the whitened envelopes stand over the typical one."""
        return np.asarray(self.texture[:, 1, 0])


@dataclass(frozen=True)
class Evidence(Rows):
    """What a survey shows of one bearing's defects, along ``(rows, defect)``.

    Attributes
    ----------
    band_scores
        Along ``band``: the log-likelihood ratio of the best family in each.
    band
        The band with the highest.
    order, error, spacing
        The family's order there, in turns of the stated shaft; its relative error; and the orders
        between its sidebands.
    lines
        Along ``(harmonic, sideband)``: its powers over the floor.
    """

    band_scores: np.ndarray
    band: np.ndarray
    order: np.ndarray
    error: np.ndarray
    spacing: np.ndarray
    lines: np.ndarray

    @classmethod
    def of(cls, survey: Survey, orders: np.ndarray, ratio: float) -> Self:
        """Search at ``(rows, defect)`` orders, for a shaft at ``ratio`` of the stated rate."""
        steps = survey.steps[:, np.newaxis]
        spacing = np.repeat(ratio * survey.shaft[:, np.newaxis], len(DEFECTS), axis=1)
        spacing[:, BALL] = orders[:, CAGE]
        scores, band, found, lines = kernels.evidence.find_families(
            survey.evidence, survey.ratios, orders * steps, spacing * steps, CARRIED, TOLERANCE
        )
        return cls(scores, band, found / steps, found / steps / orders - 1, spacing, lines)

    @property
    def score(self) -> np.ndarray:
        """The mean of the two best bands' scores: overlapping bands both hear a true fault."""
        return np.asarray(np.sort(self.band_scores)[..., -2:].mean(axis=-1))


_OF_A_DEFECT = (
    *("score", "score in a third of the bands", "order error", "comb", "lead"),
    *(f"harmonic {number + 1}" for number in range(HARMONICS)),
    *("harmonics", "near sidebands", "high sidebands", "far sidebands", "over sidebands"),
)
FEATURE_NAMES = (
    *(f"{defect} {name}" for defect in DEFECTS for name in _OF_A_DEFECT),
    *("shaft comb", "other comb", "ball hump", "mean ball hump"),
    *(
        f"{pool} {name}, {bands}"
        for bands in ("whitened", "coloured")
        for pool in ("highest", "mean")
        for name in TEXTURE_NAMES
    ),
)


def features(survey: Survey, evidence: Evidence, orders: np.ndarray) -> np.ndarray:
    """Return ``(rows, FEATURE_NAMES)``. All are ratios within a signal: none reads its level."""
    ranked = np.sort(evidence.band_scores)
    score = np.log1p(ranked[..., -2:].mean(axis=-1))
    best = np.sort(score)
    rival = np.where(score == best[:, -1:], best[:, -2:-1], best[:, -1:])
    heights = np.log1p(np.maximum(evidence.lines, 0) / 2)
    lines = heights[..., SIDEBANDS]
    near = (heights[..., SIDEBANDS - 1] + heights[..., SIDEBANDS + 1]) / 2
    far = (heights[..., 0] + heights[..., -1]) / 2
    comb = np.log1p(np.maximum(survey.comb_score, 0))[:, np.newaxis]
    is_comb = np.abs(survey.comb[:, np.newaxis] / evidence.order - 1) < 0.015
    columns = [
        score,
        np.log1p(ranked[..., -ranked.shape[-1] // 3]),
        np.abs(evidence.error),
        comb * is_comb,
        score - rival,
        *np.moveaxis(lines, -1, 0),
        lines.mean(axis=-1),
        near[..., :2].mean(axis=-1),
        near[..., 2:].mean(axis=-1),
        far[..., :3].mean(axis=-1),
        (lines - near).mean(axis=-1),
    ]
    humps = kernels.evidence.humps(survey.ratios, orders[:, BALL] * survey.steps)
    general = [
        np.log1p(np.maximum(survey.shaft_score, 0)),
        comb[:, 0] * ~is_comb.any(axis=1),
        *(np.arcsinh(pool(humps, axis=1)) for pool in (np.max, np.mean)),
    ]
    parts = np.stack(columns, axis=-1), np.stack(general, axis=-1), survey.texture
    return np.concatenate([part.reshape(len(score), -1) for part in parts], 1, dtype=np.float32)
