"""Learn a machine's baseline from its healthy sample."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from xbearing.diagnosis import screening, segments
from xbearing.diagnosis.baseline import (
    RECORDING_LIMITS,
    WINDOW_LIMITS,
    Habits,
    Limits,
    profile_limits,
    scores_of,
)
from xbearing.diagnosis.examining import envelope_spectra
from xbearing.diagnosis.fitted import Model, Sample, Setup
from xbearing.diagnosis.lines import HealthyLines
from xbearing.diagnosis.measuring import Spectra, pool
from xbearing.diagnosis.windows import LONGEST_HOLD, Inspected, State

# Real healthy bearings have faint lines. Where nothing says how faint, the limits rise by this.
_CAUTION = 1.5
# Over much longer than the healthy ones, recordings would show lines that those hid.
_LONGER = 1.25
_LONGEST_SEGMENT = 2**22
_MOST_SPEEDS = 8


@dataclass(frozen=True)
class Measured:
    """A sample's windows and recordings as measured, with no lines discounted.

    ``keys`` gives each row of ``windows`` its key, and ``recording_keys`` those of ``recordings``.
    """

    seen: Inspected
    profiles: np.ndarray
    windows: Spectra
    recordings: Spectra
    keys: np.ndarray
    recording_keys: np.ndarray
    segment: int

    @classmethod
    def of(cls, sample: Sample, setup: Setup) -> Self:
        # What most windows do is this recorder's habit, and no dropout.
        seen = Inspected.of(sample.windows, setup.fs, np.inf)
        seen.state[(seen.held >= _longest_hold(seen)) & (seen.state == State.USABLE)] = (
            State.DROPOUT
        )
        spectrum = seen.transform(setup.fs)
        channels = len(seen.fr) // len(sample.start)
        keys = np.repeat(sample.recording, channels) * channels + sample.windows.channel
        order, runs = segments.cut(sample.recording, sample.start, setup.size, len(sample.start))
        most = _most_joined(seen, setup)
        most = min(most, math.ceil(_LONGER * np.bincount(runs).max()))
        order, segment = segments.cut(sample.recording, sample.start, setup.size, most)
        rows = (order[:, np.newaxis] * channels + np.arange(channels)).ravel()
        windows = seen.measure(spectrum, setup.bands)
        alone = windows.take(rows) if most == 1 else None
        joined = segments.pooled(
            seen.take(rows), sample.recording[order], segment, setup.fs, setup.bands, alone
        )
        return cls(seen, seen.profile(spectrum), windows, joined[0], keys, joined[1], int(most))

    def scores(self, setup: Setup, *, pooled: bool) -> np.ndarray:
        """Return `scores_of` each window, or of its ``pooled`` recording."""
        spectra = (self.recordings if pooled else self.windows).to_discount()
        no_baseline(setup, WINDOW_LIMITS, 1).discount(spectra, 0 * spectra.counts, setup.beats)
        orders = self._recording_orders() if pooled else self.seen.orders
        scores = scores_of(spectra, orders, setup.ratios)
        return scores[np.searchsorted(self.recording_keys, self.keys)] if pooled else scores

    def faults(self, setup: Setup, scores: np.ndarray, *, pooled: bool) -> np.ndarray:
        """Return why each window is not healthy, or "": alone, or by its ``pooled`` recording."""
        least = screening.RECORDING_SCORES if pooled else screening.WINDOW_SCORES
        channels = max(len(setup.channels), 1)
        return screening.reasons(
            self.seen, self.profiles, scores[..., : len(least)], least, channels
        )

    def baseline(self, sample: Sample, setup: Setup) -> Model:
        """Return a model that still lacks its classifier. This spoils the spectra."""
        channels, seen = max(len(setup.channels), 1), self.seen
        mean_windows, _ = pool([(self.windows, self.keys)])
        recording, channel = np.divmod(self.recording_keys, channels)
        speeds, spectra = self._spectra_by_speed(setup, channels)

        windows = no_baseline(setup, WINDOW_LIMITS, 1)
        windows = replace(windows, lines=HealthyLines.of(mean_windows, recording, channel))
        windows.discount(self.windows, self.keys % channels, setup.beats, self.keys // channels)
        windows = windows.raised(scores_of(self.windows, seen.orders, setup.ratios), 0.95)

        recordings = no_baseline(
            setup, RECORDING_LIMITS, max(_LONGER * self.recordings.windows.max(), 4)
        )
        recordings = replace(recordings, lines=HealthyLines.of(self.recordings, recording, channel))
        recordings.discount(self.recordings, channel, setup.beats, recording)
        scores = scores_of(self.recordings, self._recording_orders(), setup.ratios)
        habits = Habits(
            *profile_limits(self.profiles.reshape(len(sample.start), channels, -1)),
            level=seen.std.reshape(-1, channels).min(axis=0),
            longest_hold=np.array(_longest_hold(seen)),
            most_glitches=np.array(1 + 2 * np.quantile(seen.glitches, 0.99)),
            speeds=speeds,
            spectra=spectra,
        )
        return Model(None, windows, recordings.raised(scores, 1.0), self.segment, habits, sample)

    def _recording_orders(self) -> np.ndarray:
        return np.asarray(self.seen.orders[np.unique(self.keys, return_index=True)[1]])

    def _spectra_by_speed(self, setup: Setup, channels: int) -> tuple[np.ndarray, np.ndarray]:
        fr = self.recordings.fr[::channels]
        spectra = envelope_spectra(self.recordings, setup.max_order).reshape(len(fr), channels, -1)
        step = max(np.ptp(np.log(fr)) / (_MOST_SPEEDS - 1), 0.04)
        groups = np.unique(np.rint(np.log(fr / fr.min()) / step), return_inverse=True)[1]
        each = [groups == number for number in range(groups.max() + 1)]
        return np.array([fr[rows].mean() for rows in each]), np.stack(
            [spectra[rows].mean(axis=0) for rows in each]
        )


def no_baseline(setup: Setup, scores: np.ndarray, most_windows: float) -> Limits:
    """Return the limits of a machine of which no healthy lines are known."""
    nothing = HealthyLines(*np.zeros((3, 0), np.int16), *np.zeros((4, 0), np.float32))
    return Limits(nothing, np.tile(scores, (len(setup.ratios), 1)), np.array(most_windows, float))


def generic_model(noise: Sample, setup: Setup) -> Model:
    """Return a model with no healthy history, and as yet no classifier."""
    measured = Measured.of(noise, setup)
    model, most = measured.baseline(noise, setup), _most_joined(measured.seen, setup)
    windows, recordings = (
        replace(no_baseline(setup, each.scores[0], most), scores=_CAUTION * each.scores)
        for each in (model.windows, model.recordings)
    )
    return Model(None, windows, recordings, most, habits=None, sample=noise)


def _most_joined(seen: Inspected, setup: Setup) -> int:
    revolutions = seen.fr.max() * min(setup.ratios) * setup.size / setup.fs
    return int(
        max(min(segments.MOST_REVOLUTIONS // revolutions, _LONGEST_SEGMENT // setup.size), 1)
    )


def _longest_hold(seen: Inspected) -> float:
    return float(max(LONGEST_HOLD, 3 * np.median(seen.held)))
