import numpy as np
import pytest

from xbearing import InputError
from xbearing.bridge.clock import fit_rate, roundest

RATES = [1000, 1024, 8000, 12_000, 20_480, 25_600, 48_828, 51_200]
ROUNDINGS = {
    "exact": lambda times: times,
    "microseconds": lambda times: times.round(6),
    "five decimals": lambda times: times.round(5),
    "six digits": lambda times: np.array([float(f"{time:g}") for time in times]),
    "float32": lambda times: times.astype(np.float32),
    "epoch": lambda times: times + 1.7e9,
    "stamps": lambda times: np.datetime64("2024-01-01") + (times * 1e6).astype("m8[us]"),
}


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("fs", RATES)
def test_rounded_times_give_the_true_rate_and_show_one_lost_sample(fs, rounding):
    times = ROUNDINGS[rounding](np.arange(20_000) / fs)
    assert roundest(*fit_rate(times, "t", "pass time=False")) == fs
    for lost in (3, 10_000, 19_990):
        with pytest.raises(InputError, match="gap"):
            fit_rate(np.delete(times, lost), "t", "pass time=False")


@pytest.mark.parametrize("fs", RATES)
def test_times_coarser_than_the_step_still_give_the_rate_and_show_a_longer_gap(fs):
    times = (np.arange(3 * fs) / fs).round(3)
    assert roundest(*fit_rate(times, "t", "pass time=False")) == pytest.approx(fs, rel=1e-5)
    with pytest.raises(InputError, match="gap"):
        fit_rate(np.delete(times, slice(fs, fs + fs // 1000 + 1)), "t", "pass time=False")


@pytest.mark.parametrize(
    "times",
    [
        np.random.default_rng(0).uniform(0.5, 1.5, 999).cumsum(),
        np.r_[np.arange(500), 500 + 1.01 * np.arange(500)],
        np.r_[np.arange(500), np.arange(499, 999)],
        np.r_[np.arange(500), np.arange(500)],
        np.r_[np.arange(500), np.nan],
        np.zeros(99),
    ],
    ids=["jitter", "two rates", "repeat", "restart", "NaN", "stuck"],
)
def test_uneven_times_are_refused(times):
    with pytest.raises(InputError, match="time=False"):
        fit_rate(times, "t", "pass time=False")
