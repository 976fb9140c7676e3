"""Weigh a classifier's belief against the machine's limits, in a window and in a recording."""

from dataclasses import dataclass

import numpy as np

from xbearing.diagnosis.baseline import BURSTS, COMB, RECORDING_LIMITS, SHAFT, STRONG_BURSTS
from xbearing.diagnosis.evidence import BALL, CAGE, PLAIN
from xbearing.diagnosis.measuring import Rows


@dataclass(frozen=True)
class Votes(Rows):
    """What a recording's windows showed, each alone, along ``(rows, bearings, defect)``.

    ``lasting`` is true where so many windows named a defect that chance cannot explain it.
    """

    probability: np.ndarray
    share: np.ndarray
    lasting: np.ndarray


def shows(score: np.ndarray, bursts: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Tell which defects have any signs in a window. A ball's impacts may keep no time."""
    shown = score > limits[:SHAFT]
    shown[:, BALL] = (score[:, BALL] > 1.5 * limits[BALL]) | (bursts > 1.1 * limits[BURSTS])
    return np.asarray(shown)


def in_a_window(
    believed: np.ndarray,
    score: np.ndarray,
    bursts: np.ndarray,
    limits: np.ndarray,
    possible: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Set the classifier's odds right by what this machine's healthy windows reach."""
    allowed = shows(score, bursts, limits)
    allowed[:, BALL] |= believed[:, 1 + BALL] > 0.95
    allowed &= possible
    odds, refused = believed[:, 1:] * allowed, (believed[:, 1:] * ~allowed).sum(axis=1)

    bursts = bursts / max(limits[BURSTS], 1e-3) / STRONG_BURSTS
    # Plain lines of a race account for the bursts themselves.
    bursts = np.where(score[:, :BALL].max(axis=1) > 0.8 * PLAIN, np.minimum(bursts, 0.85), bursts)
    bursting = allowed[:, BALL] & (bursts > 1)
    odds[:, BALL] += refused * bursting
    odds[:, BALL] *= np.clip(bursts**6, 1 / 4, 10)

    likeliest = odds == odds.max(axis=1, keepdims=True)
    margin = ((score / limits[:SHAFT]) * likeliest)[:, :BALL].max(axis=1)
    # Real race faults are fainter than those in training, so lines well over the limit count more.
    normal = (believed[:, 0] + refused * ~bursting) / np.clip(1.5 * margin**4, 1, 12)
    probability = odds / (normal + odds.sum(axis=1))[:, np.newaxis]
    return probability, likeliest & (odds > normal[:, np.newaxis])


def in_a_recording(
    believed: np.ndarray,
    score: np.ndarray,
    slow: np.ndarray,
    limits: np.ndarray,
    possible: np.ndarray,
    votes: Votes,
) -> tuple[np.ndarray, np.ndarray]:
    """Name the best supported defect: by its lines over the limit, or by lasting in the windows."""
    margin = score / limits[:SHAFT]
    by_lines = (margin > 1) & (believed[:, :1] < 0.8) & (believed[:, 1:] + votes.probability > 0.01)
    # Ball faults have lines at the cage rate too. Only a cage's own impacts show in the windows.
    by_lines[:, CAGE] &= votes.share[:, CAGE] >= 0.25
    # The windows may have taken the shaft's harmonics for a race's, or a slow beat for a ball's
    # bursts, and the recording parts those.
    by_windows = votes.lasting & possible & (margin > 0.6)
    by_windows[:, BALL] = votes.lasting[:, BALL] & (possible[:, BALL] | (slow < limits[COMB]))
    by_windows[:, CAGE] |= votes.share[:, CAGE] > 0.5
    supported = (possible & by_lines) | by_windows
    support = (score / RECORDING_LIMITS[:SHAFT] + by_windows) ** 2
    weight = supported * support * ((believed[:, 1:] + 2 * votes.probability) / 3 + 0.1)
    # A loose ball marks both races, so their lines do not outweigh its bursts.
    weight[:, BALL] *= 2.5
    weight[by_windows[:, BALL] & (votes.share[:, BALL] >= votes.share.max(axis=1)), BALL] = 1e9
    # A cage strikes so slowly that its harmonics fall on every other defect's lines.
    weight[supported[:, CAGE] & (votes.share[:, CAGE] >= 0.25)] *= np.arange(len(margin.T)) == CAGE
    named = supported & (weight == weight.max(axis=1, keepdims=True))
    sure = np.maximum(1 - 1 / (1 + np.maximum(margin, 1) ** 4), 0.51 + 0.49 * votes.probability)
    doubt = 1 - (sure * named).max(axis=1, keepdims=True)
    unnamed = np.minimum(votes.probability, 0.3) * doubt
    return np.where(named, sure, unnamed).astype(np.float32), named
