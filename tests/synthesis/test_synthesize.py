import json
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import xbearing as xb
from tests.signals import GEOMETRY, impacts_alone, labelled, noise, peak_order

both_models = pytest.mark.parametrize("model", [xb.HannPulse(), xb.Resonant()])


@both_models
def test_more_faults_replicas_or_windows_change_nothing_else(healthy, model):
    few = healthy[:2].bearing.synthesize("ball", model, seed=3)
    many = healthy.bearing.synthesize(model=model, replicas=3, seed=3)
    xr.testing.assert_equal(many.sel(fault=["ball"], replica=[0], window=[0, 1]), few)


def test_only_channels_share_draws(healthy):
    synthetic = healthy.expand_dims(pump=3, channel=2).bearing.synthesize(replicas=3, seed=0)
    xr.testing.assert_equal(synthetic.isel(channel=0), synthetic.isel(channel=1))
    assert np.unique(synthetic.beta).size == synthetic.beta.size // 2


def test_no_seed_draws_one_and_records_it(healthy):
    lazy = healthy.chunk().bearing.synthesize()
    seed = lazy.signal.attrs["seed"]
    xr.testing.assert_identical(lazy.compute(), healthy.bearing.synthesize(seed=seed))
    assert healthy.bearing.synthesize().signal.attrs["seed"] != seed


def test_a_compound_fault_has_the_lines_of_both():
    metrics = noise(24_000).bearing.synthesize("inner+outer", seed=0).bearing.fault_metrics()
    assert (metrics.harmonics_found.sel(defect=["inner", "outer"]) == 5).all()


def test_each_window_has_its_own_speed_and_geometry():
    carrier = noise(2, 12_000, fr=xr.DataArray([20, 31], dims="window"))
    carrier = carrier.bearing.assign(bpfo=xr.DataArray([3.1, 7.2], dims="window"))
    spectra = carrier.bearing.synthesize("outer", seed=0).signal.bearing.order_spectrum()
    peaks = [peak_order(spectra.isel(window=row)) for row in range(2)]
    assert peaks == pytest.approx([3.1, 7.2], abs=0.05)


def test_a_huge_offset_needs_centring():
    counts = labelled(2**30 + np.random.default_rng(0).integers(-50, 50, 4096))
    for call in (counts.bearing.synthesize, counts.bearing.augment):
        with pytest.raises(xb.InputError, match="center=True"):
            call()
    centred = counts.bearing.synthesize("normal", center=True).squeeze()
    expected = centred.beta * (counts - counts.mean()) / counts.std()
    np.testing.assert_allclose(centred.signal, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("carrier", "arguments", "message"),
    [
        (noise(4096), {"faults": "outter"}, "'outer'"),
        (noise(4096), {"faults": "normal+outer"}, "not a fault"),
        (noise(4096), {"faults": ["inner+outer", "outer+inner"]}, "each once"),
        (noise(4096), {"faults": []}, "at least one"),
        (noise(4096), {"replicas": 0}, "at least 1"),
        (noise(4096), {"seed": -1}, "at least 0"),
        (noise(4096), {"model": xb.Resonant}, r"Resonant\(\)"),
        (noise(4096).drop_vars("bpfi"), {}, "no bpfi.*geometry="),
        (noise(4096).assign_coords(fault="inner"), {}, "labelled with the faults"),
        (noise(4096).assign_coords(ftf=11.9), {}, "not frequencies"),
        (noise(100), {}, "too short"),
        (noise(4096, fr=1797), {}, "rpm"),
        (noise(4096, fs=6000), {}, "Nyquist"),
    ],
)
def test_bad_requests_are_refused(carrier, arguments, message):
    with pytest.raises(xb.InputError, match=message):
        carrier.bearing.synthesize(**arguments)


@dataclass
class Clicks:
    height: float = 3.0
    recorded: ClassVar = {"phase": {}}

    def problems(self, defect, carriers):
        return ()

    def background(self, draws):
        return draws.uniform("beta", 1, 1)

    def impacts(self, defect, carriers, draws, beta):
        phase = draws.uniform("phase")
        angles = (np.arange(100) + phase[:, np.newaxis]) / carriers.values["bpfo"][:, np.newaxis]
        return xb.Impacts(angles, self.height, np.ones((1, 1)), 0, recorded={"phase": phase})


def test_a_user_can_add_a_model():
    synthetic, train = impacts_alone(noise(4096), "outer", Clicks())
    times = np.rint((np.arange(36) + synthetic.phase.item()) * 400 / GEOMETRY.bpfo).astype(int)
    np.testing.assert_array_equal(np.flatnonzero(train > 1)[:36], times)
    np.testing.assert_allclose(train[times], 3)
    assert json.loads(synthetic.signal.attrs["model"]) == {"name": "Clicks", "height": 3.0}


@pytest.mark.parametrize("size", [1000, 1400, 50_001])
@pytest.mark.parametrize("ringing", [1, 64, 700, 20_000])
@pytest.mark.parametrize("power", [None, 2.0])
def test_a_train_holds_each_impact_once_in_any_order(size, ringing, power):
    rng = np.random.default_rng(ringing)
    edges = np.array([[0], [size]]) + np.array([-ringing, 1 - ringing, -1, 0, 0, 1])
    starts = rng.permutation([*edges.ravel(), *rng.integers(-ringing, size + 10, 300)])
    heights = rng.standard_normal(starts.size, np.float32)
    pulse = rng.standard_normal(ringing)

    class Scattered(Clicks):
        def impacts(self, defect, carriers, draws, beta):
            angles = (starts + rng.uniform(-0.4, 0.4, starts.size))[np.newaxis] / 400
            return xb.Impacts(angles, heights, pulse, 0, power=power)

    expected = np.zeros(size + 3 * ringing + 10)
    for start, height in zip(starts + ringing, heights, strict=True):
        expected[start : start + ringing] += height * pulse
    expected = expected[ringing : ringing + size]
    if power:
        expected *= np.sqrt(power / np.mean(expected**2))
    synthetic, train = impacts_alone(noise(size), "outer", Scattered())
    np.testing.assert_allclose(train, expected, atol=1e-9)
    assert synthetic.snr_db.item() == pytest.approx(10 * np.log10(np.mean(expected**2)))


def test_augment_applies_the_draws_that_it_records():
    source = (5 * noise(500, 4096) + 1).expand_dims(channel=2)
    augmented = source.bearing.augment(seed=0)
    added = augmented / augmented.scale - source
    snr_db = 20 * np.log10(source.std("time") / added.std("time"))
    np.testing.assert_allclose(snr_db, augmented.noise_snr_db, atol=0.5)
    assert stats.kstest(augmented.scale[0], stats.uniform(0.5, 1).cdf).pvalue > 0.001
    assert stats.kstest(augmented.noise_snr_db[0], stats.uniform(5, 25).cdf).pvalue > 0.001
    white = (added / added.std("time")).values
    assert stats.kurtosis(white, axis=None) == pytest.approx(0, abs=0.02)
    for product in (
        white[0] * white[1],
        white[:, 1:] * white[:, :-1],
        white[..., 1:] * white[..., :-1],
    ):
        assert abs(product.mean()) < 0.005


@given(count=st.integers(1, 5000), before=st.integers(0, 9))
def test_a_normal_draw_depends_on_its_number_alone(count, before):
    draws = xb.Draws(np.arange(3)[:, np.newaxis], 0)
    most = draws.normal("slip", 5000, before=9)
    np.testing.assert_array_equal(
        draws.normal("slip", count, before=before), most[:, 9 - before : 9 + count]
    )
    np.testing.assert_array_equal(draws.normal("slip"), most[:, 9])


@pytest.mark.parametrize(("count", "before"), [(5, -2), (-2, 5)])
def test_a_negative_number_of_draws_is_refused(count, before):
    with pytest.raises(xb.InputError, match="0 values or more"):
        xb.Draws(np.zeros((1, 1), int), 0).normal("slip", count, before=before)


def test_a_model_that_changes_its_impacts_spoils_no_later_call():
    class Spoiling(xb.HannPulse):
        def impacts(self, *given):
            impacts = super().impacts(*given)
            impacts.pulses[:], impacts.lengths[:] = 0, 1
            return impacts

    bearing = noise(2, 4096).bearing
    expected = bearing.synthesize(seed=0)
    bearing.synthesize(model=Spoiling(), seed=0)
    xr.testing.assert_identical(bearing.synthesize(seed=0), expected)
