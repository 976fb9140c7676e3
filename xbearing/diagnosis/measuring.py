"""Measure signals once, in a bank of bands, and pool the measurements of a recording."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from xbearing import kernels
from xbearing.analysis.bands import USABLE_BAND
from xbearing.kernels.bands import Bank

# The band in which amplitudes are stated, as shares of the usable band.
AMPLITUDE_BAND = (1 / 8, 1.0)
_TONE_ORDERS = 7
# Each window's envelope is cut into so many parts, and the strongest is passed over: it may hold
# a knock, whereas a fault strikes again.
_PARTS = 16
_POWER_RANKS = ((13, 7), (14, 7), (11, 7), (7, 2))
_KURTOSIS_RANKS = (14, 13, 12, 10, 7, 3)
TEXTURE_NAMES = (
    *(f"power {_PARTS - high} over {_PARTS - low}" for high, low in _POWER_RANKS),
    *(f"kurtosis {_PARTS - rank}" for rank in _KURTOSIS_RANKS),
)


class Rows:
    """A dataclass of arrays that share their first axis."""

    def take(self, rows: Any) -> Self:
        this: Any = self
        taken = {field.name: getattr(self, field.name)[rows] for field in fields(this)}
        return replace(this, **taken)  # type: ignore[no-any-return]

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def put(self, rows: Any, other: Self) -> None:
        for name, values in vars(other).items():
            getattr(self, name)[rows] = values


@dataclass(frozen=True)
class Spectra(Rows):
    """What some signals show, each on one channel: a window, or a whole recording.

    Attributes
    ----------
    ratios
        ``(rows, bands, half bins)``: envelope power over its noise floor.
    tones
        ``(rows, 1, half bins)``: the same for the signal itself, at the first orders.
    power
        ``(rows, 1, bins)``: squared amplitudes of the envelope in `AMPLITUDE_BAND`, in its unit.
    texture
        ``(rows, 4, TEXTURE_NAMES)``: how impulsive the envelopes are. The four are the maximum and
        the mean over the whitened bands, and then over the others.
    steps, counts
        The half bins in an order, and how many of them were measured.
    fr
        The mean shaft rate.
    longest, windows
        The windows in the longest unbroken segment, and in all.
    """

    ratios: np.ndarray
    tones: np.ndarray
    power: np.ndarray
    texture: np.ndarray
    steps: np.ndarray
    counts: np.ndarray
    fr: np.ndarray
    longest: np.ndarray
    windows: np.ndarray

    def to_discount(self) -> Self:
        """Return spectra whose ratios may be changed."""
        return replace(self, ratios=self.ratios.copy())


def measure(
    spectrum: "kernels.analytic.Transform",
    std: np.ndarray,
    fr: np.ndarray,
    speed: np.ndarray | None,
    highest_order: np.ndarray,
    bands: Bank,
    windows: int = 1,
) -> Spectra:
    """Measure the transforms of rows of unit variance, each so many ``windows`` long."""
    steps = kernels.bank.bins_an_order(spectrum, fr, speed)
    counts = np.ceil(max_order(highest_order, fr, spectrum.fs) * steps).astype(np.int64) + 4
    ratios = np.empty((len(fr), len(bands), counts.max() // 2 * 2 + 4), np.float32)
    moments: tuple[list[np.ndarray], list[np.ndarray]] = ([], [])
    for level in kernels.bank.levels(spectrum, bands):
        kernels.bank.fill_ratios(level, spectrum, speed, steps, counts, ratios)
        # A narrow band blurs impacts.
        if bands.widths[level.bands.start] > max(bands.high) / 9:
            moments[level.bands.start >= bands.whitened].append(
                kernels.bank.segment_moments(level.envelopes, level.inside, _PARTS * windows)
            )
    textures = [_texture(np.concatenate(each, axis=2), windows) for each in moments]
    low, high = (USABLE_BAND * spectrum.fs * share for share in AMPLITUDE_BAND)
    power = kernels.bank.line_power(spectrum, Bank((low,), (high,), 0), speed, counts)
    return Spectra(
        ratios,
        kernels.bank.tones(spectrum, steps, np.ceil(_TONE_ORDERS * steps).astype(np.int64) + 8),
        power * np.square(std, dtype=float)[:, np.newaxis, np.newaxis],
        np.stack([pool(each, axis=1) for each in textures for pool in (np.max, np.mean)], axis=1),
        steps,
        counts,
        fr,
        *np.full((2, len(fr)), windows, float),
    )


def max_order(highest_order: Any, fr: Any, fs: float) -> Any:
    """Return the order that holds five harmonics of the fastest defect, or all that can be had."""
    return np.minimum(5.2 * highest_order + 2, USABLE_BAND * fs / fr)


def _texture(moments: np.ndarray, windows: int) -> np.ndarray:
    ranked = np.log(np.sort(moments.reshape(*moments.shape[:3], windows, _PARTS)))
    high, low = np.transpose(_POWER_RANKS)
    bursts = ranked[0][..., high] - ranked[0][..., low]
    described = np.concatenate([bursts, ranked[1][..., _KURTOSIS_RANKS]], axis=-1)
    return np.asarray(np.log1p(np.abs(described)).mean(axis=2))


def pool(parts: list[tuple[Spectra, np.ndarray]]) -> tuple[Spectra, np.ndarray]:
    """Average the rows that share a key, by their lengths, on the finest of their grids.

    Each part comes with a key for each row. The result's are sorted.
    """
    if len(parts) == 1 and (np.diff(parts[0][1]) > 0).all():
        return parts[0]
    keys = np.unique(np.concatenate([keys for _, keys in parts]))
    targets = [np.searchsorted(keys, own) for _, own in parts]
    steps, reach, longest, windows, fr = np.zeros((5, len(keys)))
    for (part, _), target in zip(parts, targets, strict=True):
        np.maximum.at(steps, target, part.steps)
        np.maximum.at(reach, target, part.counts / part.steps)
        np.maximum.at(longest, target, part.longest)
        np.add.at(windows, target, part.windows)
        np.add.at(fr, target, part.fr * part.windows)
    counts = np.rint(reach * steps).astype(np.int64)
    shape = len(keys), parts[0][0].ratios.shape[1], counts.max() // 2 * 2 + 4
    pooled = Spectra(
        np.zeros(shape, np.float32),
        np.zeros((len(keys), 1, int(_TONE_ORDERS * steps.max()) + 9), np.float32),
        np.zeros((len(keys), 1, counts.max() // 2 + 3)),
        np.zeros((len(keys), *parts[0][0].texture.shape[1:]), np.float32),
        steps,
        counts,
        fr / windows,
        longest,
        windows,
    )
    for (part, _), target in zip(parts, targets, strict=True):
        weights, stride = part.windows / windows[target], part.steps / steps[target]
        kernels.evidence.accumulate(part.ratios, stride, weights, target, pooled.ratios)
        kernels.evidence.accumulate(part.tones, stride, weights, target, pooled.tones)
        # A line's power is shared among the finer bins.
        kernels.evidence.accumulate(part.power, stride, weights * stride, target, pooled.power)
        np.add.at(pooled.texture, target, part.texture * weights[:, np.newaxis, np.newaxis])
    return pooled, keys
