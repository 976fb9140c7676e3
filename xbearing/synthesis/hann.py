"""The fault model of Wang, Taal and Fink."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from xbearing import kernels
from xbearing.analysis.bands import DEFAULT_BAND, check_band, narrow_band
from xbearing.bridge.apply import Problem, present_problems
from xbearing.defects import DEFECTS
from xbearing.errors import InputError, check_count, check_number, check_positive, check_range
from xbearing.kernels.batch import Batch
from xbearing.kernels.memo import by_value
from xbearing.synthesis.draws import Draws
from xbearing.synthesis.model import Impacts
from xbearing.synthesis.parameters import check_fields
from xbearing.synthesis.trains import cosine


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

    def problems(self, defect: str, carriers: Batch) -> Iterable[Problem]:
        """Find the rows whose impacts the band would erase: too frequent, or too wide."""
        return _problems(self._pulse, carriers.fs, defect, carriers.fr, *_orders(defect, carriers))

    def background(self, draws: Draws) -> np.ndarray:
        """Draw ``beta``."""
        return draws.uniform("beta", *self.beta)

    def impacts(self, defect: str, carriers: Batch, draws: Draws, beta: np.ndarray) -> Impacts:
        """Place, weigh and shape the impacts."""
        order, sharpest = _orders(defect, carriers)
        first_rate = carriers.fr if carriers.speed is None else carriers.speed[:, 0]
        pulses, kinds, lengths, before, count = _train(
            self._pulse, carriers.fs, order, sharpest, carriers.fr, first_rate, carriers.size
        )
        # A draw depends on its impact's number, and not on how many there are.
        slips = self.slip * draws.normal(f"{defect} slip", count, before=before)
        angles, latest = np.empty(slips.shape), float(self.random_phase)
        phase = draws.uniform(f"{defect} phase", 0, latest)
        kernels.impacts.even_angles(slips, before, phase, 1 / order, angles)
        heights = 1 + self.height_spread * draws.normal(f"{defect} height", count, before=before)
        if DEFECTS[defect].carried_by:
            phase = draws.uniform(f"{defect} load phase", 0, latest)
            turning = cosine(angles, DEFECTS[defect].modulation(carriers.values), phase)
            kernels.impacts.modulate(heights, turning, tuple(self.load_harmonics))
        return Impacts(angles, heights, self.gain * pulses, kinds.copy(), lengths.copy())

    @property
    def _pulse(self) -> "_Pulse":
        return _Pulse(self.band, self.duty, self.min_width)


class _Pulse(NamedTuple):
    band: tuple[float, float]
    duty: float
    min_width: int

    def widths(self, fs: float, rate: np.ndarray) -> np.ndarray:
        return np.asarray(np.maximum(self.min_width, np.ceil(self.duty * (fs / rate))))


def _orders(defect: str, carriers: Batch) -> tuple[np.ndarray, np.ndarray]:
    """Return the impacts in a revolution, and the order that says how sharp they are."""
    order = DEFECTS[defect].order(carriers.values)
    return order, DEFECTS["outer"].order(carriers.values) if defect == "cage" else order


@by_value
def _problems(
    pulse: _Pulse, fs: float, defect: str, fr: np.ndarray, order: np.ndarray, sharpest: np.ndarray
) -> list[Problem]:
    low, _ = check_band(pulse.band, fs, "model=HannPulse(band={})")
    null = 2 * fs / (pulse.widths(fs, sharpest * fr) - 1)
    too_wide = (
        null <= low,
        lambda row: (
            f"turns at {fr[row]:g} Hz, where the Hann pulse for {defect!r} has no energy above "
            f"{null[row]:.3g} Hz and the band from {low:g} Hz would erase it. "
            "Use model=Resonant() or a lower band"
        ),
    )
    return present_problems(
        narrow_band(pulse.band, order * fr, "Use model=Resonant() or a wider band"), too_wide
    )


@by_value
def _train(
    pulse: _Pulse,
    fs: float,
    order: np.ndarray,
    sharpest: np.ndarray,
    fr: np.ndarray,
    first_rate: np.ndarray,
    size: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int, int]:
    """Return the pulses, each row's kind, their lengths, and the impacts before a row and in it."""
    widths, kinds = np.unique(pulse.widths(fs, sharpest * fr), return_inverse=True)
    shapes = [kernels.impacts.hann_pulse(int(width), fs, pulse.band) for width in widths]
    lengths = np.array([len(shape) for shape in shapes])
    pulses = np.zeros((len(shapes), lengths.max()))
    for padded, shape in zip(pulses, shapes, strict=True):
        padded[: len(shape)] = shape
    before = int((order * first_rate * lengths[kinds]).max() / fs)
    return pulses, kinds, lengths, before + 3, int((order * fr).max() * size / fs) + 3


def _check_harmonics(name: str, values: Sequence[float]) -> tuple[float, ...]:
    harmonics = tuple(check_number(name, value) for value in np.ravel(values))
    if not any(harmonics):
        raise InputError(f"{name} needs a coefficient that is not zero.")
    return harmonics
