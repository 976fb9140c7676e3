"""What counts as vibration, and whose rate, unit and start it gets."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.io

import xbearing as xb

N, FS = 2000, 8000
A, B = np.random.default_rng(0).standard_normal((2, N)).round(5)
TIMES = np.arange(N) / FS


@pytest.fixture(params=["csv", "npz", "parquet"])
def table(request, tmp_path):
    def table(columns, **options):
        path = tmp_path / f"a.{request.param}"
        if request.param == "npz":
            np.savez(path, **columns)
        else:
            getattr(pd.DataFrame(columns), f"to_{request.param}")(path, index=False)
        return xb.open_recording(path, **options)

    return table


@pytest.fixture
def workspace(tmp_path):
    def workspace(variables, **options):
        scipy.io.savemat(tmp_path / "a.mat", variables)
        return xb.open_recording(tmp_path / "a.mat", **options)

    return workspace


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Zähler", np.arange(N)),
        ("gültig", 1 * (B > -2)),
        ("标签", np.arange(N) // 700),
        ("classe", np.full(N, 2)),
        ("état", (B * 9).astype(int) % 4),
        ("label", np.zeros(N)),
        ("carga", np.repeat([0.5, 1.5], N // 2)),
        ("vitesse", 1500 + B),
        ("Netz [Hz]", 50 + B),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_vibration_is_named_and_can_be_picked(table, name, values):
    result = table({"a": A, name: values}, fs=FS)
    np.testing.assert_allclose(result, A)
    assert [each[:4] for each in json.loads(result.left_out)] == [name[:4]]
    np.testing.assert_allclose(table({"a": A, name: values}, fs=FS, channel=1), values)


@pytest.mark.parametrize(
    "columns",
    [
        {"de": A, "fe": 0 * B},
        {"de": A, "fe": 0 * B + 4.98},
        {"ch1": A, "ch2": np.full(N, 10)},
        {"acc_x": (A * 30).astype(int), "acc_z": (B * 30).astype(int) + 16_384},
        {"de": (A * 300).astype(int), "fe": B.astype(int)},
        {"de": A, "fe": np.sin(TIMES * 30)},
    ],
    ids=["dead", "stuck", "saturated", "gravity", "quiet counts", "slow"],
)
def test_a_dead_or_odd_sensor_stays_a_channel(table, columns):
    assert table(columns, fs=FS).channel.values.tolist() == list(columns)


@pytest.mark.parametrize(
    ("name", "unit"), [("Temps (min)", 60), ("czas [h]", 3600), ("t_days", 86_400)]
)
def test_a_clock_and_a_speed_are_known_by_their_units(table, name, unit):
    result = table({"a": A, name: TIMES / unit, "Régime [tr/min]": 1500 + B})
    assert (result.shape, result.fs) == ((N,), FS)
    np.testing.assert_allclose(result.fr, (1500 + B) / 60)


def test_a_speed_in_the_first_row_holds_throughout(table):
    assert table({"a": A, "rpm": np.r_[1500, np.zeros(N - 1)]}, fs=FS).fr == 25


def test_a_spectrum_is_no_signal(table, workspace):
    with pytest.raises(xb.InputError, match="holds spectra"):
        table({"Frequenz [Hz]": TIMES * 2000, "Betrag [g]": abs(A)}, fs=FS)
    result = workspace({"x": A, "f": TIMES[:1001], "P1": B[:1001], "P2": A[:1001], "fs": FS})
    assert (result.channel, result.left_out) == ("x", '["f", "P1", "P2"]')


def test_times_in_days_need_their_unit_and_an_implausible_rate_is_refused(workspace):
    variables = {"x": A, "time": 738_000.4 + TIMES / 86_400}
    with pytest.raises(xb.MetadataError, match="'days'"):
        workspace(variables)
    assert workspace(variables, time_units="days").fs == FS
    with pytest.raises(xb.MetadataError, match="implausible"):
        workspace({"x": A, "fs": 25.6})


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"x": B}, "differ in rate"),
        ({"x": B, "t": TIMES * 2}, "differ in rate"),
        ({"x": B, "t": TIMES + 5}, "starts 5 s after"),
    ],
)
def test_a_struct_keeps_its_clock_to_itself(workspace, other, message):
    variables = {"one": {"x": A, "t": TIMES, "about": {"units": "g"}}, "two": other}
    with pytest.raises(xb.MetadataError, match=message):
        workspace(variables)
    assert "units" not in workspace(variables, channel="two", fs=FS).attrs


def test_each_channel_of_a_table_has_its_own_clock(table):
    columns = {"time1": TIMES, "x1": A, "time2": TIMES * 2, "x2": B}
    with pytest.raises(xb.MetadataError, match="differ in rate"):
        table(columns, fs=FS)
    assert table(columns, channel="x2").fs == FS / 2


@pytest.mark.parametrize(
    ("data", "message"),
    [(np.ones((5, 8, 600)), r"3 dimensions, of shape \(5, 8, 600\)"), (A + 1j * B, "complex")],
    ids=["three dimensions", "complex"],
)
def test_nothing_smaller_stands_in_for_what_cannot_be_read(workspace, data, message):
    with pytest.raises(xb.InputError, match=f"'data' holds .*{message}"):
        workspace({"data": data, "load": B[:300], "fs": FS})


def test_slower_sensors_never_outvote_the_signal(workspace):
    assert workspace({"x": A, "oil": A[:200], "load": B[:200], "fs": FS}).channel == "x"
    with pytest.raises(xb.InputError, match="channel="):
        workspace({"x": A, "oil": A[:500], "load": B[:500], "fs": FS})


def test_a_matrix_of_records_opens_as_windows(workspace):
    records, rpm = np.random.default_rng(0).standard_normal((300, 512)), np.linspace(600, 900, 300)
    for stored in (records, records.T):
        result = workspace({"data": stored, "rpm": rpm, "label": np.arange(300) // 200, "fs": FS})
        assert (result.dims, result.left_out) == (("window", "time"), '["label"]')
        np.testing.assert_array_equal(result, records)
        np.testing.assert_allclose(result.fr, rpm / 60)
    with pytest.raises(xb.InputError, match="records="):
        workspace({"data": records.T, "fs": FS})
    np.testing.assert_array_equal(
        workspace({"data": records.T, "fs": FS}, records="columns"), records
    )


def test_variables_that_are_named_after_a_channel_are_its_own(workspace):
    variables = {"acc": A, "mic": B, "fs": FS, "fs_mic": 44_100, "acc_unit": "g"}
    with pytest.raises(xb.MetadataError, match="differ in rate"):
        workspace(variables)
    assert workspace(variables, channel="acc").units == "g"
    assert workspace(variables, channel="mic").fs == 44_100


def test_a_step_has_the_unit_of_its_axis(workspace):
    def signal(label):
        return {"S": {"x": {"increment": 0.125, "quantity": {"label": label}}, "y": {"values": A}}}

    assert workspace(signal("ms")).fs == workspace({"x": A, "dt": 0.125}, time_units="ms").fs == FS
    with pytest.raises(xb.InputError, match="holds spectra"):
        workspace(signal("Hz"))


def test_a_label_does_not_stand_in_for_a_column_of_words(table):
    with pytest.raises(xb.InputError, match="holds no signal"):
        table({"t": TIMES, "a": ["clipped"] * N, "Klasse": np.arange(N) // 700})
