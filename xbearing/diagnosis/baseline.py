"""What a machine is like while it is healthy, and how far it may stray."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from xbearing import kernels
from xbearing.diagnosis.evidence import Evidence, Survey
from xbearing.diagnosis.lines import HealthyLines, sharpen
from xbearing.diagnosis.measuring import Spectra

# The least limits for the scores of outer, inner, ball and cage, of the shaft's comb and of any
# other, and for bursts. Noise stays under them; a recording has more places in which to be lucky.
WINDOW_LIMITS = np.array([3.0, 4.0, 3.0, 6.0, 10.0, 10.0, 0.0])
RECORDING_LIMITS = np.array([6.5, 10.5, 7.0, 9.0, 15.0, 15.0, 0.0])
SHAFT, COMB, BURSTS = 4, 5, 6
# One knock looks much like a ball's burst, so bursts must stand this far over the healthy ones to
# leave a ball's odds as they are. From there on, it takes the odds of defects that lack lines.
STRONG_BURSTS = 1.6
_MARGIN = np.array([1.1, 1.1, 1.1, 1.1, 1.5, 1.5, 1.0])
# A short healthy record understates how much a machine varies from day to day.
LEAST_SPREAD_DB = 1.5
LEAST_STRAY = 5.0


@dataclass(frozen=True)
class Limits:
    """The healthy lines of windows or of recordings, and the scores that healthy ones stay under.

    ``scores`` is ``(bearings, 7)``, laid out as `WINDOW_LIMITS`. Evidence gains from pooling up to
    ``most_windows``.
    """

    lines: HealthyLines
    scores: np.ndarray
    most_windows: np.ndarray

    def discount(
        self,
        spectra: Spectra,
        channel: np.ndarray,
        beats: Sequence[float],
        held_out: np.ndarray | int = -1,
    ) -> None:
        """Take out of spectra what is healthy: this machine's lines, and its own beats."""
        self.lines.discount(spectra, channel, np.broadcast_to(held_out, len(channel)))
        sharpen(spectra, float(self.most_windows))
        for order in beats:
            kernels.evidence.remove_families(
                spectra.ratios, order * spectra.steps, spectra.steps, 0 * spectra.counts
            )

    def raised(self, scores: np.ndarray, quantile: float) -> Self:
        """Return limits that also clear the `scores_of` healthy signals."""
        healthy = _MARGIN * np.quantile(scores, quantile, axis=0)
        # Bursts only admit a ball fault, which the classifier must then still find.
        healthy[:, BURSTS] = 0.88 * np.quantile(scores[..., BURSTS], 0.98, axis=0)
        return replace(self, scores=np.maximum(self.scores, healthy))


def scores_of(spectra: Spectra, orders: np.ndarray, ratios: Sequence[float]) -> np.ndarray:
    """Return ``(rows, bearings, 7)``: the scores that have limits."""
    survey = Survey.of(spectra, orders)
    combs = survey.shaft_score, survey.comb_score, survey.bursts
    each = [Evidence.of(survey, orders[:, i], ratio).score for i, ratio in enumerate(ratios)]
    return np.stack([np.column_stack([score, *combs]) for score in each], axis=1)


@dataclass(frozen=True)
class Habits:
    """The colour, kurtosis and level of each channel, and what its recorder does when all is well.

    Attributes
    ----------
    centre, allowed
        ``(channels, profile)``: the mean profile, and how far a window may lie from it.
    level
        ``(channels,)``: the standard deviation of the quietest windows.
    longest_hold, most_glitches
        The limits for a run of one value, and for lone spikes in a window.
    speeds, spectra
        Shaft rates, and at each the ``(channels, order)`` envelope spectrum, to plot beside others.
    """

    centre: np.ndarray
    allowed: np.ndarray
    level: np.ndarray
    longest_hold: np.ndarray
    most_glitches: np.ndarray
    speeds: np.ndarray
    spectra: np.ndarray

    def is_novel(self, profiles: np.ndarray, channel: np.ndarray) -> np.ndarray:
        """Tell the windows that stray far in one respect, or half as far in all."""
        away = np.abs(profiles - self.centre[channel]) / self.allowed[channel]
        return np.asarray((away.max(axis=1) > 1) | (np.mean(away**2, axis=1) > 1 / 4))

    def is_quiet(self, std: np.ndarray, profiles: np.ndarray, channel: np.ndarray) -> np.ndarray:
        """Tell a machine or a sensor that has fallen silent from a gain that was turned down."""
        # Only a colour of its own tells this machine from a dead sensor's white noise.
        colour = profiles[:, :-1]
        own = 2 * np.std(colour - self.centre[channel, :-1], axis=1) < np.std(colour, axis=1)
        changed = ~own | self.is_novel(profiles, channel)
        return np.asarray((std < 0.2 * self.level[channel]) & changed)


def profile_limits(profiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the centre and the allowance of ``(windows, channels, profile)``."""
    centre = profiles.mean(axis=0)
    spread = np.hypot(profiles.std(axis=0), LEAST_SPREAD_DB)
    strays = (np.abs(profiles - centre) / spread).max(axis=(1, 2))
    return centre, spread * max(LEAST_STRAY, 1.25 * np.quantile(strays, 0.9))
