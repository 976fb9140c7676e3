"""The manual's code and the examples run as written."""

import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from nptdms import ChannelObject, TdmsWriter
from scipy.io import savemat

import xbearing as xb

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if BLOCK.search(page.read_text("utf-8"))
]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


def write_what_the_pages_open(page):
    machine = xb.tutorial.healthy_machine(3, 25_600, fs=25_600, fr=1480 / 60)
    samples = machine.values.ravel()
    faulty = machine.bearing.synthesize("inner", seed=0).signal.values.ravel()
    for folder in ("healthy", "today", "runs"):
        Path(folder).mkdir()
    savemat("healthy/a.mat", {"accel": samples})
    savemat("today/a.mat", {"accel": faulty})
    savemat("runs/a_1480.mat", {"X_DE_time": samples})
    Path("runs/index.txt").write_text("file,fs,label\na_1480.mat,25600,normal\n")
    pd.DataFrame({"time": np.arange(samples.size) / 25_600, "accel": samples}).to_csv(
        "runs/a.csv", index=False
    )
    with TdmsWriter("pump.tdms") as writer:
        writer.write_segment([ChannelObject("pump", "x", samples, {"wf_increment": 1 / 25_600})])
    healthy = xb.tutorial.healthy_machine(10, 4096)
    healthy.bearing.to_zarr("healthy.zarr")
    if page.stem == "store-format":
        healthy.bearing.synthesize(seed=0).bearing.to_zarr("synthetic.zarr")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_code_runs(page):
    write_what_the_pages_open(page)
    names = {"__name__": "__main__"}
    for block in BLOCK.findall(page.read_text("utf-8")):
        exec(compile(block, page, "exec"), names)
    if page.stem in ("README", "tutorial"):
        assert names["report"].label.compute().item() == "inner"


def run_example(name, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    return runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")


def test_the_quickstart_ends_with_a_right_diagnosis(monkeypatch):
    report = run_example("quickstart.py", monkeypatch)["report"]
    assert (report.label == report.fault).all()
    assert xr.open_zarr("quickstart_output/training.zarr").signal.shape == (4, 4, 32, 4096)
    assert plt.imread("quickstart_output/order_spectra.png").std() > 0


def test_the_cluster_example_writes_its_store(monkeypatch):
    run_example("cluster.py", monkeypatch, "out.zarr", "--workers", 1)
    assert xr.open_zarr("out.zarr").signal[1, 0, -1].notnull().all()
