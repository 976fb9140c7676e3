"""Envelopes and their order spectra."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import numpy.typing as npt
import xarray as xr

from xbearing import kernels
from xbearing.analysis.bands import DEFAULT_BAND, check_band, check_resolvable, order_problems
from xbearing.bridge import metadata
from xbearing.bridge.apply import Invalid, Job, Output, apply, float_dtype
from xbearing.bridge.metadata import Data, Signal
from xbearing.bridge.results import in_callers_type, labelled_array, provenance
from xbearing.errors import check_choice, check_count, check_positive
from xbearing.kernels.batch import ALL, Batch, Index, index_of
from xbearing.kernels.memo import by_value

Band = tuple[float, float] | Literal["auto"]
Regrid = Literal["auto", "linear", "max"]

ORDER_ATTRS = {"long_name": "order", "units": "1/rev"}
BAND_ATTRS = {
    "band_low": {"long_name": "lower edge of the chosen band", "units": "Hz"},
    "band_high": {"long_name": "upper edge of the chosen band", "units": "Hz"},
}
_COORD_ATTRS = {
    **BAND_ATTRS,
    "regrid": {"long_name": "how the transform's bins were put on the order grid"},
}


def order_spectrum(
    data: Data,
    band: Band = DEFAULT_BAND,
    max_order: float = 30,
    bins: int = 1000,
    *,
    regrid: Regrid = "auto",
    whiten: bool = False,
    squared: bool = False,
    invalid: Invalid = "raise",
    dtype: npt.DTypeLike = np.float32,
    variable: Hashable | None = None,
    dim: Hashable = "time",
) -> Data:
    """Turn ``time`` into ``order``: the spectrum of the standardised envelope in a band.

    Where ``fr`` varies along time, the envelope is taken in time and analysed by shaft angle.

    Parameters
    ----------
    data
        The signal, with ``fr``.
    band
        In Hz. ``"auto"`` takes each window's most impulsive band from its kurtogram, and
        records it as ``band_low`` and ``band_high``.
    max_order, bins
        The grid is ``linspace(0, max_order, bins)``.
    regrid
        ``"linear"`` interpolates, and ``"max"`` keeps the largest value in each cell. ``"auto"``
        keeps the largest where interpolation could step over a line. The coordinate ``regrid``
        records the choice.
    whiten
        Pre-whiten by the cepstrum, which removes tones and resonances before the band-pass.
    squared
        Use the squared envelope.
    invalid
        ``"mask"`` gives NaN and a false ``valid`` for a window that cannot be used.
    dtype
        float32 or float64.
    variable, dim
        The variable of a Dataset, and the dimension of the samples.

    Returns
    -------
    xarray.DataArray or xarray.Dataset
        The spectra, in the type of ``data``.

    See Also
    --------
    band_spectra : The same in a bank of bands.
    fault_metrics : The height of each defect's lines.
    spectrum : The spectrum of the signal itself.

    Examples
    --------
    >>> import xbearing as xb
    >>> faulty = xb.tutorial.healthy_machine(windows=1).bearing.synthesize("outer", seed=0)
    >>> peak = faulty.signal.bearing.order_spectrum().idxmax("order")
    >>> round(peak.item(), 1), round(faulty.bpfo.item(), 1)
    (3.6, 3.6)
    """
    signal = metadata.read(data, variable, dim)
    real = float_dtype(dtype)
    method = Demodulation.checked(signal, band, whiten, squared)
    max_order, bins = check_positive("max_order", max_order), check_count("bins", bins, 2)
    check_choice("regrid", regrid, ("auto", "linear", "max"))
    job = Job(
        partial(_fill_order_spectrum, method, max_order, regrid),
        {"spectrum": Output(real, {"order": bins}), "regrid": Output("U6"), **method.outputs},
        needs=["fr"],
        check=partial(order_problems, max_order=max_order, remedy="lower max_order"),
        dtype=real,
    )
    coords = _described(apply(job, signal, invalid))
    coords["order"] = xr.Variable("order", np.linspace(0, max_order, bins), ORDER_ATTRS)
    dims = ["order" if name == dim else name for name in signal.source.dims]
    attrs = provenance(
        signal, "order_spectrum", **vars(method), max_order=max_order, bins=bins, regrid=regrid
    )
    attrs |= {"long_name": "envelope spectrum", "units": "1"}
    return in_callers_type(
        data, signal, labelled_array(signal, coords.pop("spectrum").transpose(*dims), attrs, coords)
    )


def envelope(
    data: Data,
    band: Band = DEFAULT_BAND,
    *,
    whiten: bool = False,
    squared: bool = False,
    invalid: Invalid = "raise",
    dtype: npt.DTypeLike = np.float32,
    variable: Hashable | None = None,
    dim: Hashable = "time",
) -> Data:
    """Return the Hilbert envelope in a band, at the signal's own rate and in its units.

    Parameters
    ----------
    data
        The signal. No shaft rate is needed.
    band, whiten, squared, invalid, dtype, variable, dim
        As for ``order_spectrum``.

    Returns
    -------
    xarray.DataArray or xarray.Dataset
        The envelope, in the type of ``data``.

    See Also
    --------
    order_spectrum : Its spectrum.

    Examples
    --------
    >>> tone = xr.DataArray(2 * np.sin(np.arange(12_000)), dims="time")
    >>> round(tone.bearing.assign(fs=12_000).bearing.envelope().median().item(), 2)
    2.0
    """
    signal = metadata.read(data, variable, dim)
    real = float_dtype(dtype)
    method = Demodulation.checked(signal, band, whiten, squared)
    outputs = {"envelope": Output(real, {dim: signal.size}), **method.outputs}
    job = Job(partial(_fill_envelope, method), outputs, dtype=real)
    coords = _described(apply(job, signal, invalid))
    attrs = provenance(signal, "envelope", **vars(method))
    attrs["long_name"] = "squared envelope" if squared else "envelope"
    if squared and "units" in attrs:
        attrs["units"] = f"({attrs['units']})^2"
    result = coords.pop("envelope").transpose(*signal.source.dims)
    return in_callers_type(data, signal, labelled_array(signal, result, attrs, coords))


@dataclass(frozen=True)
class Demodulation:
    """How an envelope is taken."""

    band: Band
    whiten: bool = False
    squared: bool = False

    @classmethod
    def checked(cls, signal: Signal, band: Any, whiten: bool, squared: bool) -> "Demodulation":
        if isinstance(band, str) and band == "auto":
            check_resolvable(signal, signal.fs / 64)
        else:
            band = check_band(band, signal.fs)
            check_resolvable(signal, band[1] - band[0])
        return cls(band, bool(whiten), bool(squared))

    @property
    def outputs(self) -> dict[str, Output]:
        return dict.fromkeys(
            ("band_low", "band_high") if self.band == "auto" else (), Output(float)
        )

    def groups(
        self, batch: Batch, out: dict[str, np.ndarray]
    ) -> Iterator[tuple[Index, "kernels.analytic.Transform", tuple[float, float]]]:
        """Yield each band with the rows that use it, and their transform."""
        spectrum = batch.transform(whiten=self.whiten)
        if self.band != "auto":
            yield ALL, spectrum, self.band
            return
        bands = kernels.kurtogram.best_bands(spectrum)
        out["band_low"][:], out["band_high"][:] = bands.T
        for low, high in np.unique(bands, axis=0).tolist():
            rows = index_of((bands == (low, high)).all(axis=1))
            yield rows, spectrum.take(rows), (low, high)

    def spectra(
        self, batch: Batch, max_order: np.ndarray, out: dict[str, np.ndarray]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the numbers of some rows, each time with the bins of their envelope spectra."""
        numbers = np.arange(len(batch))
        for in_band, spectrum, band in self.groups(batch, out):
            part = batch.take(in_band)
            for alike, _, bins in kernels.spectrum.envelope_spectra(
                spectrum, band, part.fr, part.speed, max_order[in_band], squared=self.squared
            ):
                yield numbers[in_band][alike], bins


def _fill_order_spectrum(
    method: Demodulation, max_order: float, regrid: Regrid, batch: Batch, out: dict[str, np.ndarray]
) -> None:
    """Fill ``out["spectrum"]`` and ``out["regrid"]`` for a batch."""
    grid = out["spectrum"]
    stride, pooled, out["regrid"][:], top = _cells(
        batch.revolutions, max_order, grid.shape[1], regrid
    )
    for rows, bins in method.spectra(batch, top, out):
        kernels.spectrum.regrid(np.abs(bins), rows, stride, pooled, grid)


@by_value
def _cells(
    revolutions: np.ndarray, max_order: float, bins: int, regrid: Regrid
) -> tuple[np.ndarray, ...]:
    """Return each row's bins in a cell, whether it pools them, the name of that, and its top."""
    stride = revolutions * (max_order / (bins - 1))
    pooled = stride > 1 if regrid == "auto" else np.full(len(stride), regrid == "max")
    return stride, pooled, np.where(pooled, "max", "linear"), np.full(len(stride), max_order)


def _fill_envelope(method: Demodulation, batch: Batch, out: dict[str, np.ndarray]) -> None:
    scale = (batch.std ** (2 if method.squared else 1)).astype(batch.dtype)
    for rows, spectrum, band in method.groups(batch, out):
        values = kernels.analytic.envelope(spectrum, band, spectrum.length, squared=method.squared)
        values *= scale[rows, np.newaxis]
        out["envelope"][rows] = values[:, : batch.size]


def _described(results: dict[str, xr.Variable]) -> dict[str, xr.Variable]:
    for name in results.keys() & _COORD_ATTRS:
        results[name].attrs = _COORD_ATTRS[name]
    return results
