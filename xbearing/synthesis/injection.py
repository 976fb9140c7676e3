"""Add a model's impacts to a batch of carriers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import numpy.typing as npt

from xbearing import kernels
from xbearing.bridge.apply import Problem
from xbearing.defects import DEFECTS, NEEDS, defects_of
from xbearing.errors import InputError
from xbearing.kernels.batch import Batch
from xbearing.synthesis.draws import Draws
from xbearing.synthesis.model import FaultModel, Impacts

MIN_IMPACTS = 2
BATCH_SAMPLES = 2**22


@dataclass(frozen=True)
class Injection:
    """The kernel of ``synthesize``; it has a model for each place in a sweep of shape ``sweep``."""

    faults: tuple[str, ...]
    models: tuple[FaultModel, ...]
    sweep: tuple[int, ...]
    seed: int
    center: bool

    @property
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
            yield from _rate_problems(defect, carriers)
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
        for place in product(*(range(len(indices)) for indices in wanted.values())):
            fault, replica, *swept = (
                int(v[i]) for v, i in zip(wanted.values(), place, strict=True)
            )
            model = self.models[np.ravel_multi_index(swept, self.sweep) if swept else 0]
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
        power = np.zeros_like(beta)
        for name in model.recorded:
            out[name][:] = np.nan
        if fault == "normal":
            kernels.mixing.rescale(base, scale, offset, out["signal"])
        for defect in defects_of(fault):
            impacts = model.impacts(defect, carriers, draws, beta)
            power += add_impacts(impacts, carriers, base, scale, offset, out["signal"])
            base, scale, offset = out["signal"], np.ones_like(beta), np.zeros_like(beta)
            for name, values in impacts.recorded.items():
                out[name][:] = values
        out["beta"][:], out["carrier_std"][:] = beta, carriers.std
        with np.errstate(divide="ignore", invalid="ignore"):
            out["snr_db"][:] = np.where(power > 0, 10 * np.log10(power / beta**2), np.nan)


def _scaled(
    batch: Batch, gain: np.ndarray, center: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Express the rows times ``gain`` as ``base * scale + offset``, with no copy if possible."""
    exact = np.can_cast(batch.raw.dtype, batch.dtype)
    if exact and not center and gain.max() < np.finfo(batch.dtype).max:
        return batch.raw, gain, np.zeros_like(gain)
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


def _rate_problems(defect: str, carriers: Batch) -> Iterator[Problem]:
    rate = DEFECTS[defect].order(carriers.values) * carriers.fr
    yield (
        rate * carriers.size < MIN_IMPACTS * carriers.fs,
        lambda row: (
            f"is too short for the fault {defect!r}, which strikes {rate[row]:.3g} times a second. "
            f"Use windows of at least {np.ceil(MIN_IMPACTS * carriers.fs / rate[row]):.0f} samples"
        ),
    )
    yield (
        rate >= carriers.fs / 2,
        lambda row: (
            f"has fr={carriers.fr[row]:g} Hz, at which the fault {defect!r} strikes "
            f"{rate[row]:.0f} times a second, past Nyquist. Check that fr is not in rpm"
        ),
    )


def add_impacts(
    impacts: Impacts,
    carriers: Batch,
    base: np.ndarray,
    scale: np.ndarray,
    offset: np.ndarray,
    signals: np.ndarray,
) -> np.ndarray:
    """Write the scaled base plus the impacts to ``signals``, and return the impacts' power."""
    rows = len(carriers)
    angles = _filled(impacts.angles, (rows, np.shape(impacts.angles)[-1]), float)
    pulses = np.require(np.atleast_2d(impacts.pulses), signals.dtype, ["C", "W"])
    kinds = _filled(impacts.kinds, (rows,), np.int64)
    longest = pulses.shape[1]
    lengths = _filled(
        longest if impacts.lengths is None else impacts.lengths, pulses.shape[:1], np.int64
    )
    # The kernel trusts its indices.
    if min(kinds.min(), lengths.min()) < 0 or kinds.max() >= len(pulses) or lengths.max() > longest:
        raise InputError("The fault model's kinds and lengths must lie within its pulses.")
    if not np.isfinite(angles.sum()):
        raise InputError("The fault model's angles must be finite.")
    heights = _filled(impacts.heights, angles.shape, np.float32)
    if (angles[:, 1:] < angles[:, :-1]).any():
        order = np.argsort(angles, kind="stable")
        angles, heights = (np.take_along_axis(each, order, 1) for each in (angles, heights))
    if carriers.speed is None:
        positions = angles * (carriers.fs / carriers.fr)[:, np.newaxis]
    else:
        positions = kernels.impacts.samples_at(angles, carriers.speed, carriers.fs)
    power = np.full(rows, np.nan if impacts.power is None else impacts.power, float)
    kernels.mixing.add_impacts(
        base, scale, offset, positions, heights, pulses, lengths, kinds, power, signals
    )
    return power


def _filled(values: Any, shape: tuple[int, ...], dtype: npt.DTypeLike) -> np.ndarray:
    if np.shape(values) != shape:
        values = np.broadcast_to(values, shape)
    return np.require(values, dtype, ["C", "W"])
