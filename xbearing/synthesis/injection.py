"""Add a model's impacts to a batch of carriers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, ClassVar

import numpy as np
import numpy.typing as npt

from xbearing import kernels
from xbearing.bridge.apply import Problem, present_problems
from xbearing.defects import DEFECTS, NEEDS, defects_of
from xbearing.errors import InputError
from xbearing.kernels.batch import Batch
from xbearing.kernels.memo import by_value
from xbearing.synthesis.draws import Draws
from xbearing.synthesis.model import FaultModel, Impacts

MIN_IMPACTS = 2
BATCH_SAMPLES = 2**22


@dataclass(frozen=True)
class Injection:
    """The kernel of ``synthesize``, with a model for each combination of values in ``sweep``."""

    faults: tuple[str, ...]
    models: tuple[FaultModel, ...]
    sweep: Mapping[str, tuple[Any, ...]]
    seed: int
    center: bool

    python_heavy: ClassVar[bool] = False

    @cached_property
    def defects(self) -> list[str]:
        return sorted({defect for fault in self.faults for defect in defects_of(fault)})

    @property
    def needs(self) -> list[str]:
        orders = sorted({name for defect in self.defects for name in NEEDS[defect]})
        return ["fr", *orders] if orders else []

    def problems(self, carriers: Batch) -> Iterator[Problem]:
        if not self.center:
            yield from offset_problems(carriers)
        for defect in self.defects:
            order = DEFECTS[defect].order(carriers.values)
            yield from _rate_problems(defect, order, carriers.fr, carriers.fs, carriers.size)
            for model in self.models:
                yield from model.problems(defect, carriers)

    def __call__(self, carriers: Batch, out: dict[str, np.ndarray], **wanted: np.ndarray) -> None:
        for place, fault, replica, model in self.variants(wanted):
            draws = Draws(carriers.position, self.seed, "synthesize", fault, replica)
            self.inject(fault, model, carriers, draws, {k: v[place] for k, v in out.items()})

    def variants(
        self, wanted: Mapping[str, np.ndarray]
    ) -> Iterator[tuple[tuple[int, ...], str, int, FaultModel]]:
        """Yield each place in a task's output, with its fault, replica and model."""
        shape = [len(values) for values in self.sweep.values()]
        for chosen in product(*(enumerate(indices.tolist()) for indices in wanted.values())):
            place, (fault, replica, *swept) = zip(*chosen, strict=True)
            model = self.models[np.ravel_multi_index(swept, shape) if swept else 0]
            yield place, self.faults[fault], replica, model

    def inject(
        self,
        fault: str,
        model: FaultModel,
        carriers: Batch,
        draws: Draws,
        out: dict[str, np.ndarray],
    ) -> None:
        """Fill a row of ``out`` for each carrier."""
        beta = np.asarray(model.background(draws), float)
        base, scale, offset = _scaled(carriers, beta / carriers.std, self.center)
        for name in model.recorded:
            out[name][:] = np.nan
        out["beta"][:], out["carrier_std"][:], out["snr_db"][:] = beta, carriers.std, np.nan
        if fault == "normal":
            kernels.mixing.rescale(base, scale, offset, out["signal"])
            return
        power: Any = 0
        for number, defect in enumerate(defects_of(fault)):
            if number:
                base, scale, offset = out["signal"], np.ones(len(beta)), np.zeros(len(beta))
            impacts = model.impacts(defect, carriers, draws, beta)
            power += add_impacts(impacts, carriers, base, scale, offset, out["signal"])
            for name, values in impacts.recorded.items():
                out[name][:] = values
        with np.errstate(divide="ignore", invalid="ignore"):
            np.multiply(np.log10(power / (beta * beta)), 10, out=out["snr_db"], where=power > 0)


def _scaled(
    batch: Batch, gain: np.ndarray, center: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Express the rows times ``gain`` as ``base * scale + offset``, with no copy if possible."""
    exact = np.can_cast(batch.raw.dtype, batch.dtype)
    if exact and not center and gain.max() < np.finfo(batch.dtype).max:
        return batch.raw, gain, np.zeros(len(gain))
    return batch.samples, gain * batch.std, gain * (0 if center else batch.mean)


def offset_problems(batch: Batch) -> Iterator[Problem]:
    """Find the rows whose mean would leave the result too few digits for the signal."""
    offset = np.abs(batch.mean) / batch.std
    yield (
        offset * np.finfo(batch.dtype).eps > 1e-3,
        lambda row: (
            f"has an offset {offset[row]:.3g} times its standard deviation, so that "
            f"{batch.dtype} would round the signal away. Pass center=True"
        ),
    )


@by_value
def _rate_problems(
    defect: str, order: np.ndarray, fr: np.ndarray, fs: float, size: int
) -> list[Problem]:
    rate = order * fr
    too_short = (
        rate * size < MIN_IMPACTS * fs,
        lambda row: (
            f"is too short for the fault {defect!r}, which strikes {rate[row]:.3g} times a second. "
            f"Use windows of at least {np.ceil(MIN_IMPACTS * fs / rate[row]):.0f} samples"
        ),
    )
    too_fast = (
        rate >= fs / 2,
        lambda row: (
            f"has fr={fr[row]:g} Hz, at which the fault {defect!r} strikes "
            f"{rate[row]:.0f} times a second, past Nyquist. Check that fr is not in rpm"
        ),
    )
    return present_problems(too_short, too_fast)


def add_impacts(
    impacts: Impacts,
    carriers: Batch,
    base: np.ndarray,
    scale: np.ndarray,
    offset: np.ndarray,
    signals: np.ndarray,
) -> np.ndarray:
    """Write the scaled base plus the impacts to ``signals``, and return the impacts' power."""
    rows, pulses = len(carriers), np.atleast_2d(impacts.pulses)
    angles = _filled(impacts.angles, (rows, np.shape(impacts.angles)[-1]), float)
    heights = _filled(impacts.heights, angles.shape, np.float32)
    kinds = _filled(impacts.kinds, (rows,), np.int64)
    lengths = pulses.shape[1] if impacts.lengths is None else impacts.lengths
    lengths = _filled(lengths, pulses.shape[:1], np.int64)
    # The kernel trusts its indices.
    outside, unknown, falling = kernels.mixing.flaws(angles, kinds, lengths, pulses.shape[1])
    if outside:
        raise InputError("The fault model's kinds and lengths must lie within its pulses.")
    if unknown:
        raise InputError("The fault model's angles must be finite.")
    if falling:
        order = np.argsort(angles, kind="stable")
        angles, heights = (np.take_along_axis(each, order, 1) for each in (angles, heights))
    if carriers.speed is None:
        positions = angles * (carriers.fs / carriers.fr)[:, np.newaxis]
    else:
        positions = kernels.impacts.samples_at(angles, carriers.speed, carriers.fs)
    pulses, power = _filled(pulses, pulses.shape, signals.dtype), np.empty(rows)
    power[:] = np.nan if impacts.power is None else impacts.power
    kernels.mixing.add_impacts(
        base, scale, offset, positions, heights, pulses, lengths, kinds, power, signals
    )
    return power


def _filled(values: Any, shape: tuple[int, ...], dtype: npt.DTypeLike) -> np.ndarray:
    """Return values in the one layout that the kernels are compiled for."""
    array = np.ascontiguousarray(values, dtype)
    if array.shape != shape or not array.flags.writeable:
        return np.broadcast_to(array, shape).copy()
    return array
