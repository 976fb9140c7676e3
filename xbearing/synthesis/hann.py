"""The fault model of Wang, Taal and Fink."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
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
from xbearing.synthesis.parameters import check_fields
from xbearing.synthesis.trains import cosine, impact_numbers, normal_by_impact


@dataclass(frozen=True)
class HannPulse:
    """Band-passed Hann pulses at the fault period, after Wang, Taal and Fink (arXiv:2107.01849).

    A list of values for any field adds a dimension that sweeps it, over the same draws.

    Parameters
    ----------
    gain
        ``G``, the factor on each pulse.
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

    See Also
    --------
    Resonant : Impacts as varied as real ones, to train on.
    synthesize : Injects this model's faults by default.

    Examples
    --------
    >>> import xbearing as xb
    >>> model = xb.HannPulse(gain=[10, 40])
    >>> xb.tutorial.healthy_machine(2).bearing.synthesize("outer", model).gain.values.tolist()
    [10.0, 40.0]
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
        check_fields(
            self,
            gain=check_positive,
            band=lambda _, band: check_band(band),
            duty=partial(check_number, low=0, high=1),
            min_width=partial(check_count, minimum=3),
            slip=partial(check_number, low=0, high=0.2),
            height_spread=partial(check_number, low=0),
            load_harmonics=_check_harmonics,
            beta=partial(check_range, low=0),
            random_phase=lambda _, value: bool(value),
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


def _check_harmonics(name: str, values: Sequence[float]) -> tuple[float, ...]:
    harmonics = tuple(check_number(name, value) for value in np.ravel(values))
    if not any(harmonics):
        raise InputError(f"{name} needs a coefficient that is not zero.")
    return harmonics
