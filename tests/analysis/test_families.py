import numpy as np
import pytest
import xarray as xr

from tests.signals import GEOMETRY, cwru, noise
from xbearing.analysis.families import families
from xbearing.geometry import ORDERS


@pytest.mark.parametrize(
    ("name", "order", "spacing"), [("105", GEOMETRY.bpfi, 1), ("130", GEOMETRY.bpfo, None)]
)
def test_real_faults_lead_with_no_geometry(recordings, name, order, spacing):
    first = families(cwru(recordings, name, 29.95).drop_vars(ORDERS)).isel(family=0)
    assert first.order == pytest.approx(order, rel=0.01)
    assert first.harmonics >= 3
    assert spacing is None or first.sideband_spacing == pytest.approx(spacing, rel=0.02)


def test_two_families_are_told_apart_with_their_sidebands(no_compute):
    signal = noise(2, 48_000)
    turns = 30 * signal.time
    steady, carried = (((order * turns) % 1 < 0.1) for order in (3.13, 7.71))
    signal = signal * (1 + steady + carried * (1 + np.cos(2 * np.pi * 0.41 * turns)))
    with no_compute():
        lazy = families(signal.chunk(window=1))
    xr.testing.assert_identical(lazy.compute(), families(signal))
    found = families(signal[0], 2).sortby("order")
    np.testing.assert_allclose(found.order, [3.13, 7.71], rtol=0.003)
    np.testing.assert_allclose(found.sideband_spacing, [np.nan, 0.41], rtol=0.03)


def test_noise_has_none():
    found = families(noise(100, 12_000))
    assert found.order.notnull().any("family").mean() <= 0.02
    assert ((found.harmonics == 0) == found.order.isnull()).all()
