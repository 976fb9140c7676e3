"""The fault model of Wang, Taal and Fink."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from xbearing import kernels
from xbearing.analysis.bands import DEFAULT_BAND, check_band, narrow_band
from xbearing.bridge.apply import Problem
from xbearing.defects import DEFECTS
from xbearing.errors import InputError, check_count, check_number, check_positive, check_range
from xbearing.kernels.batch import Batch
from xbearing.synthesis.draws import Draws
from xbearing.synthesis.model import Impacts
from xbearing.synthesis.trains import cosine, impact_numbers, normal_by_impact


@dataclass(frozen=True)
class HannPulse:
    """Band-passed Hann pulses at the fault period, after Wang, Taal and Fink (arXiv:2107.01849).

    Parameters
    ----------
    gain
        ``G``, the factor on each pulse. Several values add a ``gain`` dimension over the same
        draws.
    band
        The band-pass, in Hz, that stands for the structure's resonance.
    duty, min_width
        A pulse is ``duty`` of the fault period long, and at least ``min_width`` samples.
    slip
        The standard deviation of each impact's time, as a share of the period.
    height_spread
        The standard deviation of gamma, each impact's own factor.
    load_harmonics
        The coefficients alpha of the load zone's cosine series.
    beta
        The range of the carrier's level.
    random_phase
        Start each window at a random point of the impact and load-zone cycles. False puts a full
        impact at the start of every window.
    """

    gain: float | Sequence[float] = 40.0
    band: tuple[float, float] = DEFAULT_BAND
    duty: float = 0.05
    min_width: int = 10
    slip: float = 0.01
    height_spread: float = 0.1
    load_harmonics: Sequence[float] = (1.0, 0.76, 0.38, 0.11, 0.05)
    beta: tuple[float, float] = (0.25, 1.0)
    random_phase: bool = True

    recorded: ClassVar[Mapping[str, Mapping[str, str]]] = {}

    def __post_init__(self) -> None:
        gains = tuple(check_positive("gain", gain) for gain in np.ravel(self.gain).tolist())
        harmonics = tuple(check_number("load_harmonics", a) for a in np.ravel(self.load_harmonics))
        if not gains or len(set(gains)) < len(gains):
            raise InputError(f"gain must be a number or a list of different ones: {self.gain!r}.")
        if not any(harmonics):
            raise InputError("load_harmonics needs a coefficient that is not zero.")
        vars(self).update(
            gain=gains if np.ndim(self.gain) else gains[0],
            band=check_band(self.band),
            duty=check_number("duty", self.duty, 0, 1),
            min_width=check_count("min_width", self.min_width, 3),
            slip=check_number("slip", self.slip, 0, 0.2),
            height_spread=check_number("height_spread", self.height_spread, 0),
            load_harmonics=harmonics,
            beta=check_range("beta", self.beta, 0),
            random_phase=bool(self.random_phase),
        )

    def problems(self, defect: str, carriers: Batch) -> Iterator[Problem]:
        """Find the rows whose impacts the band would erase: too frequent, or too wide."""
        check_band(self.band, carriers.fs, "model=HannPulse(band={})")
        rate = DEFECTS[defect].order(carriers.values) * carriers.fr
        yield narrow_band(self.band, rate, "Use model=Resonant() or a wider band")
        null = 2 * carriers.fs / (self._widths(defect, carriers) - 1)
        yield (
            null <= self.band[0],
            lambda row: (
                f"turns at {carriers.fr[row]:g} Hz, where the Hann pulse for {defect!r} has no "
                f"energy above {null[row]:.3g} Hz and the band from {self.band[0]:g} Hz would "
                "erase it. Use model=Resonant() or a lower band"
            ),
        )

    def background(self, draws: Draws) -> np.ndarray:
        """Draw ``beta``."""
        return draws.uniform("beta", *self.beta)

    def impacts(self, defect: str, carriers: Batch, draws: Draws, beta: np.ndarray) -> Impacts:
        """Place, weigh and shape the impacts."""
        order = DEFECTS[defect].order(carriers.values)[:, np.newaxis]
        widths, kinds = np.unique(self._widths(defect, carriers), return_inverse=True)
        shapes = [kernels.impacts.hann_pulse(int(w), carriers.fs, self.band) for w in widths]
        lengths = np.array([len(shape) for shape in shapes])
        pulses = np.zeros((len(shapes), lengths.max()))
        for pulse, shape in zip(pulses, shapes, strict=True):
            pulse[: len(shape)] = self.gain * shape

        numbers = impact_numbers(order[:, 0], carriers, lengths[kinds])
        slips = normal_by_impact(draws, f"{defect} slip", numbers)
        spreads = normal_by_impact(draws, f"{defect} height", numbers)
        angles = np.add(self.slip * slips, numbers, dtype=float)
        if self.random_phase:
            angles += draws.uniform(f"{defect} phase", count=1)
        angles *= 1 / order
        heights = 1 + self.height_spread * spreads
        if DEFECTS[defect].carried_by:
            phase = draws.uniform(f"{defect} load phase", count=1) * self.random_phase
            turning = cosine(angles, DEFECTS[defect].modulation(carriers.values), phase)
            heights *= kernels.impacts.cosine_series(turning, np.array(self.load_harmonics))
        return Impacts(angles, heights, pulses, kinds, lengths)

    def _widths(self, defect: str, carriers: Batch) -> np.ndarray:
        order = DEFECTS["outer" if defect == "cage" else defect].order(carriers.values)
        period = carriers.fs / (order * carriers.fr)
        return np.asarray(np.maximum(self.min_width, np.ceil(self.duty * period)))
