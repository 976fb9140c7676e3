"""Keep a label true: a fault must show where the model that learns from it will look."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from xbearing import kernels
from xbearing.analysis.bands import bank, narrow_band
from xbearing.bridge.apply import Problem
from xbearing.defects import DEFECTS
from xbearing.kernels.batch import Batch
from xbearing.synthesis.draws import Draws
from xbearing.synthesis.model import FaultModel, Impacts

_RECORDED = {
    "visible_snr_db": {"long_name": "impacts over carrier where they are to show", "units": "dB"},
    "lift_db": {"long_name": "gain on the model's impacts that makes them show", "units": "dB"},
}
# Noise in an envelope spectrum falls with the product of bandwidth and duration, and a line's power
# grows as the SNR squared. A fault shows where the SNR squared times that product reaches this.
_LEAST_HEIGHT = 140.0
# Among many bands, noise has more chances to pass for a fault.
_LEAST_HEIGHT_ANYWHERE = 200.0
# A ball keeps time so loosely that only a part of its power reaches its lines.
_BALL = 4.0
# So much of a pulse, in seconds, tells its spectrum.
_PULSE_SECONDS = 0.015


@dataclass(frozen=True)
class Visible:
    """A fault model whose faintest impacts are lifted until they show in ``band``, or anywhere."""

    model: FaultModel
    band: tuple[float, float] | None

    @property
    def recorded(self) -> Mapping[str, Mapping[str, str]]:
        return {**self.model.recorded, **_RECORDED}

    def problems(self, defect: str, carriers: Batch) -> Iterable[Problem]:
        if self.band is not None:
            rate = DEFECTS[defect].order(carriers.values) * carriers.fr
            yield narrow_band(self.band, rate, "Choose a wider band, or band=None")
        yield from self.model.problems(defect, carriers)

    def background(self, draws: Draws) -> np.ndarray:
        return self.model.background(draws)

    def impacts(self, defect: str, carriers: Batch, draws: Draws, beta: np.ndarray) -> Impacts:
        impacts = self.model.impacts(defect, carriers, draws, beta)
        bands = bank(carriers.fs)
        low, high = np.reshape(self.band or (bands.low, bands.high), (2, 1, -1))
        power = _power(impacts, carriers)
        heard = power[:, np.newaxis] * _shares(impacts, carriers, low, high)
        snr = heard / (beta[:, np.newaxis] ** 2 * carriers.band_power(low, high) + 1e-30) + 1e-30
        least = _LEAST_HEIGHT_ANYWHERE if self.band is None else _LEAST_HEIGHT
        least *= _BALL if defect == "ball" else 1
        margin = snr * np.sqrt((high - low) * carriers.size / carriers.fs / least)
        best = np.arange(len(snr)), margin.argmax(axis=1)
        lift = np.maximum(1 / margin[best], 1)
        recorded = {"visible_snr_db": snr[best] * lift, "lift_db": lift}
        recorded = {name: 10 * np.log10(value) for name, value in recorded.items()}
        return replace(impacts, power=power * lift, recorded={**impacts.recorded, **recorded})


def _power(impacts: Impacts, carriers: Batch) -> np.ndarray:
    """Return the mean square of each train, were its pulses not to overlap."""
    if impacts.power is not None:
        return np.broadcast_to(impacts.power, len(carriers))
    inside = (impacts.angles >= 0) & (impacts.angles < carriers.revolutions[:, np.newaxis])
    # Running sums are the same however far the batch's other rows make these reach.
    energy = np.cumsum(np.square(np.atleast_2d(impacts.pulses), dtype=float), axis=1)[:, -1]
    heights = np.cumsum(inside * np.square(impacts.heights, dtype=float), axis=1)[:, -1]
    return np.asarray(heights * energy[impacts.kinds] / carriers.size)


def _shares(impacts: Impacts, carriers: Batch, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return the share of each row's pulse that lies in each band."""
    length = 2 ** math.ceil(math.log2(max(_PULSE_SECONDS * carriers.fs, 256)))
    pulses = np.atleast_2d(impacts.pulses)[:, :length]
    padded = np.zeros((len(pulses), length), np.float32)
    padded[:, : pulses.shape[1]] = pulses
    spectrum = kernels.analytic.Transform(kernels.fourier.rfft(padded), length, length, carriers.fs)
    below = kernels.analytic.cumulative_power(spectrum, 128)
    shares = kernels.analytic.power_between(below, carriers.fs, low, high) / below[:, -1:]
    return np.asarray(shares[impacts.kinds])
