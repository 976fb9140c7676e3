"""From a healthy machine to a stored training set, a picture and a diagnosis.

The machine is simulated, so nothing is downloaded. The results go to ./quickstart_output.
"""

from pathlib import Path

import xarray as xr
from tqdm import tqdm

import xbearing as xb

output = Path("quickstart_output")
output.mkdir(exist_ok=True)
progress = tqdm(total=4, desc="Writing a training set (the first run compiles)")

healthy = xb.tutorial.healthy_machine(windows=32, size=4096).chunk(window=16)
# Lazy: nothing is computed yet. For the published method, with no nuisances, take synthesize.
training = healthy.bearing.training_set(examples=128, seed=0)
training.bearing.to_zarr(output / "training.zarr", overwrite=True, progress=False)
progress.update()

progress.set_description("Drawing their order spectra")
stored = xr.open_zarr(output / "training.zarr")
stored.signal.bearing.order_spectrum().bearing.plot().savefig(output / "order_spectra.png")
progress.update()

progress.set_description("Fitting on healthy windows alone")
diagnoser = xb.Diagnoser(seed=0, examples=600).fit(healthy, progress=False)
progress.update()

progress.set_description("Diagnosing another day's recording")
# These faults come from HannPulse, which the Diagnoser was not trained on.
today = xb.tutorial.healthy_machine(windows=8, size=4096, seed=1).bearing.synthesize(seed=1)
report = diagnoser.diagnose(today.isel(replica=0, drop=True))
progress.update()
progress.close()

print(f"\nWrote {output / 'training.zarr'} and {output / 'order_spectra.png'}\n")
print(report[["label", "condition"]].reset_coords(drop=True).to_pandas())
