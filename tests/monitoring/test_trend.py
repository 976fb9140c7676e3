import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xbearing as xb
from tests.signals import GEOMETRY
from xbearing.monitoring.series import growth
from xbearing.monitoring.trend import trend
from xbearing.monitoring.words import finding

# What each letter of a history stands for: a label and a condition.
STATES = {
    ".": ("normal", "healthy"),
    "o": ("outer", "faulty"),
    "i": ("inner", "faulty"),
    "b": ("inner+outer", "faulty"),
    "c": ("normal", "changed"),
    "_": ("", "stopped"),
    "x": ("", "sensor"),
}
START = np.datetime64("2025-03-01", "ns")
DAY = np.timedelta64(1, "D")


def report(**histories):
    """A report whose amplitudes double every second day."""
    states = np.array([[STATES[letter] for letter in each] for each in histories.values()]).T
    count, rows = states.shape[1], ("file", "component")
    rising = 2 ** (np.arange(count) / 2)[:, None] * np.where(states[0] == "", np.nan, 1)
    order = np.linspace(0, 30, 50)
    return xr.Dataset(
        {
            "label": (rows, states[0]),
            "condition": (rows, states[1]),
            "amplitude": ((*rows, "defect"), np.stack([rising, rising], -1), {"units": "g"}),
            "velocity_rms": (rows, rising, {"units": "mm/s"}),
            "spectrum": ((*rows, "order"), rising[..., None] * np.ones(50)),
            "healthy_spectrum": (("component", "order"), np.ones((len(histories), 50))),
        },
        {
            "file": [f"{day}.mat" for day in range(count)],
            "recorded": ("file", START + np.arange(count) * DAY),
            "fr": ("file", np.full(count, 30.0)),
            "component": list(histories),
            "defect": ["outer", "inner"],
            "order": order,
            **{k: ("component", [v] * len(histories)) for k, v in GEOMETRY.orders.items()},
        },
    )


@pytest.mark.parametrize(
    ("history", "label", "condition", "since"),
    [
        ("....o....o", "normal", "healthy", None),
        (".o....oooo", "outer", "faulty", 6),
        ("..o__xo_o__", "outer", "faulty", 2),
        ("..oo.o.oo.o", "outer", "faulty", 2),
        ("..oooo" + "c" * 30, "outer", "faulty", 2),
        ("..ooooo...", "outer", "faulty", 2),
        ("o" * 50 + "." * 18, "normal", "healthy", None),
        ("..oooobbb", "inner+outer", "faulty", 2),
        ("..oio", "outer", "faulty", 2),
        ("...cccc", "normal", "changed", 3),
        ("....xx_x", "", "sensor", 4),
        ("___", "", "stopped", None),
    ],
)
def test_an_alarm_needs_persistence(history, label, condition, since):
    found = trend(report(drive=history)).squeeze("component")
    assert (found.label.item(), found.condition.item()) == (label, condition)
    assert found.since.isnull() if since is None else found.since == START + since * DAY
    assert finding(found)


def test_each_bearing_has_its_own_finding_in_any_order_and_from_a_store(tmp_path):
    whole = report(drive="...ooooo__", fan="........x_")
    found = trend(whole)
    assert found.label.values.tolist() == ["outer", "normal"]
    np.testing.assert_allclose(found.growth, [np.log(2) / 2, np.nan])
    np.testing.assert_allclose(found.spectrum.isel(order=0), 2**3.5)
    assert "since 4 March 2025.\n    Its amplitude doubles every 2 days" in finding(
        found.isel(component=0)
    )
    shuffled = whole.isel(file=np.random.default_rng(0).permutation(10)).astype(object)
    shuffled = shuffled.assign({k: shuffled[k].astype(float) for k in list(whole)[2:]})
    shuffled.assign_coords(file=np.arange(10)).to_netcdf(tmp_path / "report.nc")
    with xr.open_dataset(tmp_path / "report.nc", chunks={"file": 3}) as stored:
        xr.testing.assert_equal(trend(stored), found)
    found.to_zarr(tmp_path / "trend.zarr")


def test_the_windows_of_one_date_are_one_snapshot():
    windows = report(drive="......oooooo").isel(component=0, drop=True).rename(file="window")
    dates = pd.DatetimeIndex(START + np.arange(12) // 6 * DAY, tz="UTC").tz_convert("CET")
    found = trend(windows.assign_coords(recorded=("window", dates)))
    assert (found.label.item(), found.diagnosed.values.tolist()) == ("normal", ["normal", "outer"])
    assert "measure again" in finding(found)


@pytest.mark.parametrize(("count", "follows"), [(6, 0), (40, 0), (40, 0.6)])
def test_the_interval_holds_the_growth_despite_speed_and_odd_snapshots(count, follows):
    rng, held, widths = np.random.default_rng(0), [], []
    for _ in range(200):
        days = np.sort(rng.uniform(0, 20, count))
        fr = np.where(days > rng.uniform(5, 15), 45, 30)
        scatter = rng.normal(0, 0.1, count)
        for i in range(1, count):
            scatter[i] += follows * scatter[i - 1]
        scatter[rng.integers(count)] += count > 10
        _, low, high = growth(days, fr ** rng.uniform(0.5, 2.5) * np.exp(0.1 * days + scatter), fr)
        held.append(low < 0.1 < high)
        widths.append(high - low)
    assert np.mean(held) >= 0.9
    assert count < 10 or np.median(widths) < 0.1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.label, "Dataset from"),
        (lambda x: x.drop_vars("recorded"), "no 'recorded'"),
        (lambda x: x.assign_coords(recorded=x.file), "to_datetime"),
        (lambda x: x.assign_coords(recorded=x.recorded.shift(file=1)), "1 rows have no"),
        (lambda x: x.isel(file=0), "each of the report's"),
    ],
)
def test_bad_reports_are_refused(change, message):
    with pytest.raises(xb.InputError, match=message):
        trend(change(report(drive="....")))


def test_the_page_states_the_finding_and_marks_the_onset():
    plt = pytest.importorskip("matplotlib.pyplot")
    plt.switch_backend("agg")
    found = trend(report(fan="..........", **{"$drive$": "...ooooo__"}))
    figure = found.bearing.plot()
    figure.canvas.draw()
    assert figure.subfigs[0].texts[0].get_text().startswith(r"\$drive\$: outer race fault since 4")
    amplitude, _, _, latest = figure.axes
    assert amplitude.lines[1].get_xdata()[0] == START + 3 * DAY
    assert latest.lines[1].get_xdata()[0] == GEOMETRY.bpfo
    trend(report(fan="..ooo_")[["label"]]).bearing.plot().canvas.draw()
    trend(report(fan="___")).bearing.plot().canvas.draw()
    plt.close("all")
