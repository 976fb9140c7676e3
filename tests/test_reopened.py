"""What was stored and opened again serves each call as the result in memory does."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr

import xbearing as xb

MACHINE = xb.Machine(
    {"drive": xb.tutorial.GEOMETRY, "fan": xb.Geometry.from_orders(bpfo=4.3, bpfi=6.7)},
    channels={"drive": "DE", "fan": "FE"},
)


def by_our_store(data, path):
    data.bearing.to_zarr(path)
    return xr.open_zarr(path)


def by_our_store_without_dask(data, path):
    data.bearing.to_zarr(path)
    return xr.open_zarr(path, chunks=None)


def by_netcdf(data, path):
    data.to_netcdf(path)
    return xr.load_dataset(path)


@pytest.fixture(params=[by_our_store, by_our_store_without_dask, by_netcdf])
def reopened(request, tmp_path):
    return lambda data: request.param(data, tmp_path / "stored")


@pytest.fixture(scope="module", params=["bearing", "machine"])
def made(request):
    """Returns a Diagnoser, and each kind of result of a history in which a fault appears."""
    sensors = [xb.tutorial.healthy_machine(18, 4096, seed=seed) for seed in (0, 1)]
    day = np.arange(18) // 2
    healthy = xr.concat(sensors, xr.Variable("channel", ["DE", "FE"])).assign_coords(
        file=("window", [f"day {number}.wav" for number in day]),
        recorded=("window", np.datetime64("2025-03-01", "s") + day * 86_400),
    )
    history = healthy.copy()
    history[0, 10:] = healthy[0, 10:].bearing.synthesize("outer", seed=0).signal.values[0, 0]
    history[:, 8:10] = 0
    history.coords["fault"] = "window", np.where(day < 5, "normal", "outer")
    if request.param == "machine":
        history = history.bearing.assign(machine=MACHINE)
    diagnoser = xb.Diagnoser(0, examples=60).fit(history[:, :8], progress=False)
    report = diagnoser.diagnose(history)
    return diagnoser, {
        "history": history.to_dataset(),
        "healthy": history[:, :8].to_dataset(),
        "training": history[:, :8].bearing.training_set(replicas=1, seed=0),
        "spectra": history[:, :8].bearing.synthesize(seed=0).bearing.order_spectrum(),
        "windows": diagnoser.predict(history),
        "report": report,
        "trend": xb.trend(report),
        "scores": xb.evaluate(report),
    }


def drawn(_, data):
    figure = data.bearing.plot()
    texts = [text.get_text() for text in figure.findobj(plt.Text)]
    plt.close(figure)
    return xr.DataArray(texts)


def first_batch(_, data):
    return xr.DataArray(np.sort(next(iter(xb.batches(data, 999, seed=0)))[0], axis=None))


USES = {
    "predict": ("history", lambda diagnoser, data: diagnoser.predict(data)),
    "diagnose": ("history", lambda diagnoser, data: diagnoser.diagnose(data)),
    "diagnose signals": ("training", lambda diagnoser, data: diagnoser.diagnose(data)),
    "metrics": ("healthy", lambda _, data: data.bearing.fault_metrics()),
    "indicators": ("healthy", lambda _, data: data.bearing.indicators()),
    "training_set": ("healthy", lambda _, data: data.bearing.training_set(replicas=1, seed=0)),
    "band_spectra": ("training", lambda _, data: data.bearing.band_spectra(bins=50)),
    "split": ("spectra", lambda _, data: xb.split(data, seed=0)[1]),
    "batches": ("spectra", first_batch),
    "verdict": ("windows", lambda _, data: xb.verdict(data)),
    "evaluate windows": ("windows", lambda _, data: xb.evaluate(data)),
    "evaluate": ("report", lambda _, data: xb.evaluate(data)),
    "trend": ("report", lambda _, data: xb.trend(data)),
    "trend of windows": ("windows", lambda _, data: xb.trend(data)),
    "plot trend of": ("report", lambda _, data: drawn(_, xb.trend(data))),
    **{
        f"plot {kind}": (kind, drawn)
        for kind in ("healthy", "spectra", "windows", "report", "trend", "scores")
    },
}


@pytest.mark.parametrize(("kind", "use"), USES.values(), ids=USES)
def test_a_reopened_result_serves_as_well(made, reopened, kind, use):
    diagnoser, results = made
    found = use(diagnoser, reopened(results[kind])).compute()
    xr.testing.assert_equal(found, use(diagnoser, results[kind]))


def test_a_reopened_history_gives_the_same_diagnoser(made, reopened, tmp_path):
    diagnoser, results = made
    again = xb.Diagnoser(0, examples=60).fit(reopened(results["healthy"]), progress=False)
    again.save(tmp_path / "again.npz")
    found = xb.Diagnoser.load(tmp_path / "again.npz").diagnose(results["history"])
    xr.testing.assert_equal(found, diagnoser.diagnose(results["history"]))
