"""Whether a window is unlike the healthy ones, whatever the reason."""

from dataclasses import dataclass

import numpy as np

from xbearing import kernels
from xbearing.analysis.bands import USABLE_BAND
from xbearing.bridge import metadata
from xbearing.bridge.apply import Job, Output, apply
from xbearing.diagnosis.windows import Windows
from xbearing.kernels.batch import Batch

_BANDS = 24
# Where impacts in step with the shaft are listened for, as shares of the usable band.
_BEAT_BANDS = USABLE_BAND * np.array([(1 / 24, 1 / 3), (1 / 3, 1)])
_BEAT_HARMONICS = 6
PROFILE_SIZE = _BANDS + 1 + len(_BEAT_BANDS)


def _fill_profile(batch: Batch, out: dict[str, np.ndarray]) -> None:
    edges = np.linspace(0, USABLE_BAND * batch.fs, _BANDS + 1)[np.newaxis]
    spectrum = batch.transform()
    shares = kernels.analytic.cumulative_power(spectrum)
    power = kernels.analytic.power_between(shares, batch.fs, edges[:, :-1], edges[:, 1:])
    levels = 10 * np.log10(power + 1e-12)
    out["profile"][:, :_BANDS] = levels - np.median(levels, axis=1, keepdims=True)
    out["profile"][:, _BANDS] = 20 * np.log10(np.mean(np.square(np.square(batch.samples)), axis=1))
    for column, band in enumerate((_BEAT_BANDS * batch.fs).tolist(), _BANDS + 1):
        out["profile"][:, column] = _beat(batch, spectrum, tuple(band))


def _beat(
    batch: Batch, spectrum: "kernels.analytic.Transform", band: tuple[float, float]
) -> np.ndarray:
    """Return the mean height of the shaft's harmonics in a band's envelope."""
    beat = np.empty(len(batch))
    top = np.minimum(_BEAT_HARMONICS + 2, 0.45 * batch.fs / batch.fr)
    for rows, _, bins in kernels.spectrum.envelope_spectra(
        spectrum, band, batch.fr, batch.speed, top, oversampling=(1.1, 1.1)
    ):
        lines = kernels.lines.Lines.of(bins, batch.revolutions[rows], top[rows])
        family = lines.family(1.0, _BEAT_HARMONICS, tolerance=0.03)
        beat[rows] = 10 * np.log10(np.fmax(family.heights, 1)).mean(axis=(1, 2))
    return beat


@dataclass(frozen=True)
class Baseline:
    """The profile of a healthy machine: ``(channels, profile)``, and how far it may stray."""

    centre: np.ndarray
    allowed: np.ndarray

    def is_novel(self, windows: Windows, fs: float) -> np.ndarray:
        job = Job(_fill_profile, {"profile": Output(np.float32, {"profile": PROFILE_SIZE})}, ["fr"])
        profiles = apply(job, metadata.read(windows.labelled(fs)), "mask")["profile"].values
        away = np.abs(profiles - self.centre[windows.channel])
        return np.asarray((away > self.allowed[windows.channel]).any(axis=1))
