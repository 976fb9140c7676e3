"""The default features of format 1."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from xbearing import kernels
from xbearing.analysis.bands import USABLE_BAND
from xbearing.analysis.metrics import LineSearch
from xbearing.bridge import metadata
from xbearing.bridge.apply import Invalid, Job, Output, apply
from xbearing.defects import DEFECTS
from xbearing.geometry import ORDERS
from xbearing.kernels.batch import Batch, Index
from xbearing.kernels.sizes import SIDEBANDS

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


def harmonic_features(windows: xr.DataArray, *, invalid: Invalid) -> xr.DataArray:
    """Return the heights of each defect's lines, and the impulsiveness, in fifteen bands."""
    signal = metadata.read(windows)
    outputs = {"features": Output(np.float32, {"feature": _SIZE})}
    job = Job(_fill_features, outputs, needs=["fr", *ORDERS], check=_SEARCH.problems)
    return xr.DataArray(apply(job, signal, invalid)["features"])


class _BandView(NamedTuple):
    """What one band shows of some rows of a batch."""

    band: int
    rows: Index
    part: Batch
    envelopes: np.ndarray
    bins: np.ndarray
    families: "dict[str, kernels.lines.Family]"


def _texture() -> Any:
    """Import the kernels on first use, since Numba is slow to import."""
    from xbearing.diagnosis.format1 import texture

    return texture


def _survey(batch: Batch) -> Iterator[_BandView]:
    recorded = batch.transform()
    top = int(USABLE_BAND * recorded.length)
    recorded.bins[:, top:] = 0
    flattened = _texture().flatten(recorded, top)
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
            lines = _SEARCH.spectrum(part, bins)
            shaft = lines.family(1.0, _SEARCH.harmonics, tolerance=0.01)
            families = _SEARCH.families(part, lines) | {"shaft": shaft}
            yield _BandView(number, rows, part, envelopes, bins, families)


def _fill_features(batch: Batch, out: dict[str, np.ndarray]) -> None:
    shape = len(batch), len(BANDS)
    scores = np.empty((*shape, len(DEFECTS) + 1), np.float32)
    lines = np.empty((*shape, len(_STRIKING), _SEARCH.harmonics + 6), np.float32)
    bursts = np.empty((*shape, _texture().IMPULSIVENESS_SIZE), np.float32)
    for view in _survey(batch):
        place = view.rows, view.band
        scores[place] = np.stack([family.score for family in view.families.values()], axis=1)
        lines[place] = _describe_lines(view)
        bursts[place] = _texture().impulsiveness(np.ascontiguousarray(view.envelopes))

    # Pooling over bands lets a fault that rings in one band teach the estimator about all.
    rows, columns = np.arange(len(batch)), []
    for bands in (slice(len(_FLATTENED_BANDS)), slice(len(_FLATTENED_BANDS), None)):
        score, line, burst = scores[:, bands], lines[:, bands], bursts[:, bands]
        for defect in range(len(_STRIKING)):
            clearest = score[:, :, defect].argmax(axis=1)
            columns += [score[rows, clearest], line[rows, clearest, defect]]
        fundamental, humps = line[..., 0], line[..., -1]
        columns += [fundamental.max(axis=1)]
        columns += [pool(x, axis=1) for x in (score, humps, burst) for pool in (np.max, np.mean)]
    out["features"][:] = np.hstack(columns)


def _describe_lines(view: _BandView) -> np.ndarray:
    """Return, for each defect: harmonics, sidebands, order error, modulation depth and humps."""
    part, magnitude = view.part, np.abs(view.bins)
    families = [view.families[name] for name in _STRIKING]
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
            [_texture().periodicity(magnitude, o * part.revolutions, counts) for o in nominal]
        ),
    ]
    return np.dstack([heights[..., SIDEBANDS], *summary]).transpose(1, 0, 2)
