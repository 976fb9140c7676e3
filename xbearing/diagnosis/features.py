"""What the estimator is shown of a window."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
import xarray as xr

from xbearing import kernels
from xbearing.analysis.bands import DEFAULT_BAND, USABLE_BAND, check_resolvable
from xbearing.analysis.metrics import SIDEBANDS, LineSearch
from xbearing.analysis.spectra import Band, order_spectrum
from xbearing.bridge import metadata
from xbearing.bridge.apply import Invalid, Job, Output, Problem, apply
from xbearing.bridge.metadata import Signal
from xbearing.bridge.results import label, provenance
from xbearing.defects import DEFECTS
from xbearing.geometry import ORDERS
from xbearing.kernels.batch import Batch

# Shares of the usable band. A fault may ring anywhere, so each is searched for in all of them:
# with the floor levelled and tones cut, which shows faint impacts, and as recorded.
_FLATTENED_BANDS = (
    *((1 / 32, 1), (1 / 2, 1), (1 / 8, 1 / 2)),
    *((3 / 4, 1), (5 / 8, 7 / 8), (1 / 2, 3 / 4), (3 / 8, 5 / 8), (1 / 4, 1 / 2)),
    *((1 / 8, 1 / 4), (1 / 24, 1 / 8)),
)
_RECORDED_BANDS = ((1 / 8, 1), (2 / 3, 1), (1 / 3, 2 / 3), (1 / 8, 1 / 3), (1 / 24, 1 / 8))
BANDS = USABLE_BAND * np.array([*_FLATTENED_BANDS, *_RECORDED_BANDS])
_STRIKING = ("outer", "inner", "ball")
_SEARCH = LineSearch()
_SIZE = 174  # What _fill_features pools the bands to.


class Features(Protocol):
    """Turns windows into features. A plain function will do."""

    def __call__(self, windows: xr.DataArray, *, invalid: Invalid) -> xr.DataArray:
        """Replace ``time`` by one new dimension, lazily for lazy windows.

        Under ``invalid="mask"``, a window that cannot be used gives NaN.
        """


@dataclass(frozen=True)
class HarmonicFeatures:
    """The heights of each defect's lines, and the envelope's impulsiveness, in fifteen bands.

    All are ratios within the window, so none reads its level or its colour, and none reads above
    40% of the sampling rate, where recorders' filters differ.
    """

    def __call__(self, windows: xr.DataArray, *, invalid: Invalid = "raise") -> xr.DataArray:
        signal = metadata.read(windows)
        job = Job(_fill_features, {"features": Output(np.float32, {"feature": _SIZE})})
        results = _apply(job, signal, invalid)
        return label(signal, results.pop("features"), {}, results, name="features")


@dataclass(frozen=True)
class SpectrumFeatures:
    """The envelope order spectrum itself, as in the method of Wang, Taal and Fink."""

    band: Band = DEFAULT_BAND
    max_order: float = 30
    bins: int = 1000

    def __call__(self, windows: xr.DataArray, *, invalid: Invalid = "raise") -> xr.DataArray:
        return order_spectrum(windows, self.band, self.max_order, self.bins, invalid=invalid)


def evidence(signal: Signal, invalid: Invalid) -> xr.Dataset:
    """Return each defect's metrics in the band where its lines are clearest."""
    edge = Output(float, {"defect": len(DEFECTS)})
    job = Job(_fill_evidence, _SEARCH.outputs | {"band_low": edge, "band_high": edge})
    return _SEARCH.labelled(signal, _apply(job, signal, invalid), provenance(signal, "explain"))


def _apply(job: Job, signal: Signal, invalid: Invalid) -> dict[str, xr.Variable]:
    check_resolvable(signal, np.diff(BANDS).min() * signal.fs)
    job = replace(job, needs=["fr", *ORDERS], check=_problems)
    return apply(job, signal, invalid)


def _problems(batch: Batch) -> Iterator[Problem]:
    yield from _SEARCH.problems(batch)
    yield (
        2 * batch.std < kernels.texture.least_step(batch.raw),
        lambda _: (
            "varies by less than half of its recorder's last bit, whose flips look like impacts. "
            "Check that the machine is running, and raise the gain"
        ),
    )


class _Look(NamedTuple):
    """What one band shows of some rows of a batch."""

    band: int
    rows: np.ndarray
    part: Batch
    envelopes: np.ndarray
    bins: np.ndarray
    families: "dict[str, kernels.lines.Family]"


def _survey(batch: Batch) -> Iterator[_Look]:
    recorded = batch.transform()
    top = int(USABLE_BAND * recorded.length)
    recorded.bins[:, top:] = 0
    flattened = kernels.texture.flatten(recorded, top)
    max_order = _SEARCH.max_order(batch)
    for number, (low, high) in enumerate((BANDS * batch.fs).tolist()):
        spectrum = flattened if number < len(_FLATTENED_BANDS) else recorded
        # Cutting a strong tone leaves a spike at each end of the window, hence the blanking.
        for rows, envelopes, bins in kernels.spectrum.envelope_spectra(
            spectrum,
            (low, high),
            batch.fr,
            batch.speed,
            max_order,
            oversampling=(1.1, 1.1),
            blank=0.01,
        ):
            part = batch.take(rows)
            yield _Look(number, rows, part, envelopes, bins, _SEARCH(part, bins))


def _fill_evidence(batch: Batch, out: dict[str, np.ndarray]) -> None:
    best = np.full((len(batch), len(DEFECTS)), -np.inf)
    for look in _survey(batch):
        score = np.stack([look.families[name].score for name in DEFECTS], axis=1)
        better = score > best[look.rows]
        row, defect = np.nonzero(better)
        place = np.flatnonzero(look.rows)[row], defect
        best[place] = score[better]
        out["band_low"][place], out["band_high"][place] = BANDS[look.band] * batch.fs
        for name, values in _SEARCH.metrics(look.families).items():
            out[name][place] = values[better]


def _fill_features(batch: Batch, out: dict[str, np.ndarray]) -> None:
    shape = len(batch), len(BANDS)
    scores = np.empty((*shape, len(DEFECTS) + 1), np.float32)
    lines = np.empty((*shape, len(_STRIKING), _SEARCH.harmonics + 6), np.float32)
    bursts = np.empty((*shape, kernels.texture.IMPULSIVENESS_SIZE), np.float32)
    for look in _survey(batch):
        place = look.rows, look.band
        scores[place] = np.stack([family.score for family in look.families.values()], axis=1)
        lines[place] = _describe_lines(look)
        bursts[place] = kernels.texture.impulsiveness(np.ascontiguousarray(look.envelopes))

    # Pooling over bands lets a fault that rings in one band teach the estimator about all.
    rows, columns = np.arange(len(batch)), []
    for bands in (slice(len(_FLATTENED_BANDS)), slice(len(_FLATTENED_BANDS), None)):
        score, line, burst = scores[:, bands], lines[:, bands], bursts[:, bands]
        for defect in range(len(_STRIKING)):
            clearest = score[:, :, defect].argmax(axis=1)
            columns += [score[rows, clearest], line[rows, clearest, defect]]
        fundamental, swell = line[..., 0], line[..., -1]
        columns += [fundamental.max(axis=1)]
        columns += [pool(x, axis=1) for x in (score, swell, burst) for pool in (np.max, np.mean)]
    out["features"][:] = np.hstack(columns)


def _describe_lines(look: _Look) -> np.ndarray:
    """Return, for each defect: harmonics, sidebands, order error, modulation depth and swell."""
    part, magnitude = look.part, np.abs(look.bins)
    families = [look.families[name] for name in _STRIKING]
    nominal = np.stack([DEFECTS[name].order(part.values) for name in _STRIKING])
    found = np.stack([family.order for family in families])
    heights = np.stack([family.heights for family in families])
    heights = np.log1p(np.where(np.isnan(heights), 1, heights) / 2)
    near = (heights[..., SIDEBANDS - 1] + heights[..., SIDEBANDS + 1]) / 2
    far = (heights[..., 0] + heights[..., -1]) / 2
    counts = (_SEARCH.max_order(part) * part.revolutions).astype(np.int64)
    line = np.minimum(np.rint(found * part.revolutions).astype(np.int64), counts)
    summary = [
        near[..., :2].mean(axis=-1),
        near[..., 2:].mean(axis=-1),
        far[..., :3].mean(axis=-1),
        np.abs(found / nominal - 1),
        np.log1p(magnitude[np.arange(len(part)), line]),
        np.stack(
            [kernels.lines.periodicity(magnitude, o * part.revolutions, counts) for o in nominal]
        ),
    ]
    return np.dstack([heights[..., SIDEBANDS], *summary]).transpose(1, 0, 2)
