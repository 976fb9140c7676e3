"""Pre-whitening and the squared envelope."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tests import reference
from tests.analysis.recorded import line_db
from tests.analysis.test_kurtogram import FS, planted, ringing
from tests.signals import noise
from xbearing import kernels

ORDER = FS / 112 / 30


def test_squared_envelope_is_the_square():
    signal = planted(2500).assign_attrs(units="g")
    squared = signal.bearing.envelope(squared=True)
    np.testing.assert_allclose(squared, signal.bearing.envelope() ** 2, rtol=1e-4, atol=1e-6)
    assert squared.units == "(g)^2"


def test_squared_spectrum_agrees_with_scipy():
    signal = planted(2500)
    expected = reference.order_spectrum(signal, FS, 30, power=2)
    assert reference.relative_error(signal.bearing.order_spectrum(squared=True), expected) < 0.03


def test_whitening_uncovers_impacts_under_gear_tones():
    # Impacts must slip a little, as real ones do, or they too are tones.
    starts = 20 + 112 * np.arange(106) + np.random.default_rng(0).normal(0, 2, 106)
    signal = noise(FS) + ringing(2500, 6, starts.astype(int))
    tones = sum(10 * np.sin(2 * np.pi * f * signal.time) for f in (1350, 1380, 1470, 2700, 2790))
    plain, white = ((signal + tones).bearing.order_spectrum(whiten=w) for w in (False, True))
    assert abs(plain.idxmax() - ORDER) > 0.3
    assert abs(white.idxmax() - ORDER) < 0.03
    assert line_db(white, ORDER) > 15


@given(seed=st.integers(0, 99), max_order=st.floats(5, 60), fs=st.sampled_from([10_000, 25_600]))
def test_thinning_an_envelope_leaves_its_bins_as_they_are(seed, max_order, fs):
    # Sparse clicks make an envelope as wide as any, and so the most that could fold back.
    rng = np.random.default_rng(seed)
    clicks = kernels.rows.readable(rng.standard_normal((2, 8192)) ** 9)
    transform = kernels.analytic.transform(clicks, clicks.std(axis=1), fs, np.dtype(float))
    for _, envelopes, bins in kernels.spectrum.envelope_spectra(
        transform, (500, 4000), np.array([20.0, 30.0]), None, max_order
    ):
        whole = np.fft.rfft(stats.zscore(envelopes, axis=1)) * np.sqrt(8192) / envelopes.shape[1]
        np.testing.assert_allclose(bins, whole[:, : bins.shape[1]], atol=5e-6 * np.abs(whole).max())
