"""The lines that a machine shows while it is healthy, which are held against no bearing."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from xbearing import kernels
from xbearing.diagnosis.measuring import Rows, Spectra

# Noise passes this ratio in one half bin of 8,000.
_LINE = 9.0
# A line that is as high again as when healthy is left at about this ratio.
_LEFT = 1.5
_MOST_LINES = 12_000
_LIKE_SPEED = 0.04


def sharpen(spectra: Spectra, most_windows: float) -> None:
    """Scale the ratios of pooled rows so that their noise spreads as one segment's does.

    A recording gains only up to ``most_windows``: beyond what the healthy ones were measured over,
    their own faint lines would surface.
    """
    segments = np.maximum(np.minimum(spectra.windows, most_windows) / spectra.longest, 1)
    if (pooled := np.flatnonzero(segments > 1)).size:
        gain = np.sqrt(segments[pooled], dtype=np.float32)[:, np.newaxis, np.newaxis]
        spectra.ratios[pooled] = 1 + gain * (spectra.ratios[pooled] - 1)


@dataclass(frozen=True)
class HealthyLines(Rows):
    """The half bins that stood over their floor in healthy recordings, as a list.

    Each has its ``recording``, ``channel`` and ``band``, its ``order`` and its ``height`` over the
    floor, and that recording's shaft rate ``fr`` and half bins in an order, ``steps``.
    """

    recording: np.ndarray
    channel: np.ndarray
    band: np.ndarray
    order: np.ndarray
    height: np.ndarray
    fr: np.ndarray
    steps: np.ndarray

    @classmethod
    def of(cls, spectra: Spectra, recording: np.ndarray, channel: np.ndarray) -> Self:
        """List the lines of pooled spectra, whose ratios have not been sharpened."""
        segments = np.minimum(spectra.windows / spectra.longest, 16)
        least = 1 + (_LINE - 1) / np.sqrt(segments)
        row, band, place = np.nonzero(spectra.ratios > least[:, np.newaxis, np.newaxis])
        height = spectra.ratios[row, band, place]
        kept = np.sort(np.argsort(-height / least[row], kind="stable")[:_MOST_LINES])
        row = row[kept]
        return cls(
            recording[row].astype(np.int16),
            channel[row].astype(np.int16),
            band[kept].astype(np.int16),
            (place[kept] / spectra.steps[row]).astype(np.float32),
            height[kept],
            spectra.fr[row].astype(np.float32),
            spectra.steps[row].astype(np.float32),
        )

    def discount(self, spectra: Spectra, channel: np.ndarray, held_out: np.ndarray) -> None:
        """Divide each row by its channel's lines at a like speed, but for one recording's."""
        keys = np.column_stack([spectra.fr, spectra.steps, channel, held_out])
        distinct, groups = np.unique(keys, axis=0, return_inverse=True)
        for number, (fr, steps, own, left_out) in enumerate(distinct.tolist()):
            usable = np.flatnonzero((self.channel == own) & (self.recording != left_out))
            if not usable.size:
                continue
            apart = np.abs(np.log(self.fr[usable] / np.float32(fr)))
            lines = self.take(usable[apart <= apart.min() + _LIKE_SPEED])
            # A steady line grows over its floor with the time for which it is heard.
            longer = np.maximum(np.float32(steps / fr) * lines.fr / lines.steps, 1)
            kernels.evidence.discount(
                spectra.ratios,
                np.flatnonzero(groups == number),
                steps,
                lines.order,
                lines.order * lines.fr / np.float32(fr),
                lines.band,
                lines.height * longer / np.float32(_LEFT),
                0.8 * float(longer.max()),
            )
