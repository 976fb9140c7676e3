"""Training sets and diagnosis, beside plain SciPy and scikit-learn."""

from functools import partial

import numpy as np
import plain
from core import FR, rng
from sklearn.ensemble import ExtraTreesClassifier
from timing import Case, report

import xbearing as xb
from xbearing.analysis.bands import bank

EXAMPLES = 1024


def plain_fit(x):
    signals = plain.synthesize(np.resize(x, (EXAMPLES, x.shape[1])), 12_000, FR, rng)
    spectra = plain.order_spectrum(signals.reshape(-1, x.shape[1]), 12_000, FR)
    trees = ExtraTreesClassifier(200, min_samples_leaf=3, n_jobs=-1)
    return trees.fit(spectra, np.repeat(np.arange(4), EXAMPLES))


def plain_bands(x):
    """The least that a plain version of the evidence would do: a spectrum in each band."""
    bands = bank(12_000, each=5)
    edges = zip(bands.low, bands.high, strict=True)
    return [plain.order_spectrum(x, 12_000, FR, (max(low, 50), high)) for low, high in edges]


def cases():
    healthy, today = (xb.tutorial.healthy_machine(count, 4096) for count in (64, 2000))
    diagnoser = xb.Diagnoser(0, examples=EXAMPLES)
    fit = partial(diagnoser.fit, healthy, progress=False)
    yield Case(
        "fit",
        "beside the method's pipeline",
        fit,
        partial(plain_fit, healthy.data),
        4 * EXAMPLES * 4096,
    )
    files = today.assign_coords(file=("window", np.arange(len(today)) // 20))
    for windows in (files, files[:1]):
        name, theirs = (
            f"{len(windows)} windows, beside each band's spectrum",
            partial(plain_bands, windows.data),
        )
        yield Case("predict", name, partial(fit().predict, windows), theirs, windows.size)
        yield Case("diagnose", name, partial(diagnoser.diagnose, windows), theirs, windows.size)
        yield Case("band_spectra", name, windows.bearing.band_spectra, theirs, windows.size)
    for size, fs in ((4096, 12_000), (20_000, 20_000), (64_000, 64_000)):
        bearing = xb.tutorial.healthy_machine(1_000_000 // size, size, fs=fs).bearing
        ours, theirs = (
            partial(spectra_of, call) for call in (bearing.training_set, bearing.synthesize)
        )
        yield Case(
            "training_set and spectra",
            f"{size:,}, beside synthesize and spectra",
            ours,
            theirs,
            32_000_000,
            1 / 1.6,
        )


def spectra_of(make):
    return make(replicas=8, seed=0).bearing.order_spectrum()


if __name__ == "__main__":
    report(cases())
