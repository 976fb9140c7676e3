"""Train a small network from a store of synthetic spectra, and score it on real faults.

    python examples/benchmarks/network.py FOLDER [--only NAME ...] [--seeds 3]

It needs PyTorch, which is no dependency of xbearing. rigs.py describes the folder.
"""

import argparse
import itertools
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import torch
import xarray as xr
from rigs import windows_of
from torch import nn

import xbearing as xb

EXAMPLES, STEPS, BATCH = 2000, 1000, 64


def one_band(signals):
    return signals.bearing.order_spectrum().expand_dims("band", axis=-2)


def all_bands(signals):
    """The network takes the bands as its input channels."""
    return signals.bearing.band_spectra()


def training_set(**options):
    return lambda healthy, seed: healthy.bearing.training_set(
        examples=EXAMPLES, seed=seed, **options
    )


def synthesize(model):
    return lambda healthy, seed: healthy.bearing.synthesize(
        model=model, replicas=-(-EXAMPLES // len(healthy)), seed=seed
    )


# The signals, what the network is shown of them, and whether it also sees unlabelled real windows.
CONFIGURATIONS = {
    "training_set": (training_set(), one_band, False),
    "band_spectra": (training_set(band=None), all_bands, False),
    "published": (synthesize(xb.HannPulse()), one_band, False),
    "Resonant": (synthesize(xb.Resonant()), one_band, False),
    "adapted": (training_set(), one_band, True),
}


def make_network(channels, classes):
    """Return the layers up to 64 features, and the one from those to the classes."""
    stages = [
        (nn.Conv2d(a, b, (1, 9), padding=(0, 4)), nn.MaxPool2d((1, 2)), nn.ReLU())
        for a, b in itertools.pairwise((channels, 16, 32, 16))
    ]
    top = nn.Flatten(), nn.Dropout(0.4), nn.Linear(16 * 125, 64), nn.ReLU()
    # On a processor, flat images with their channels last convolve fastest.
    body = nn.Sequential(*itertools.chain(*stages), *top).to(memory_format=torch.channels_last)
    return body, nn.Linear(64, classes)


def tensor(spectra):
    images = torch.from_numpy(np.log1p(spectra) - 0.7)[:, :, None]
    return images.contiguous(memory_format=torch.channels_last)


def domain_loss(critic, features, logits, weight):
    """Return the loss of Wang, Taal and Fink's augmented conditional alignment (arXiv:2107.01849).

    The critic tells synthetic (the first half) from real by the outer product of features and
    predicted classes, each mixed with another of its half. The features learn to fool it.
    """
    features = (1 + weight) * features.detach() - weight * features
    half = len(features) // 2
    other, share = (
        torch.cat([torch.randperm(half), half + torch.randperm(half)]),
        torch.rand(2 * half, 1),
    )
    features, classes = (
        share * x + (1 - share) * x[other] for x in (features, logits.detach().softmax(1))
    )
    guess = critic((features[:, None] * classes[..., None]).flatten(1))[:, 0]
    return nn.functional.binary_cross_entropy_with_logits(
        guess, 1.0 * (torch.arange(2 * half) >= half)
    )


def train(spectra, seed, unlabelled=None, steps=STEPS):
    torch.manual_seed(seed)
    body, head = make_network(spectra.sizes["band"], spectra.sizes["fault"])
    critic = nn.Sequential(
        nn.Linear(64 * spectra.sizes["fault"], 128), nn.ReLU(), nn.Linear(128, 1)
    )
    optimizer = torch.optim.AdamW(nn.ModuleList([body, head, critic]).parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=steps)
    epochs = (xb.batches(spectra, BATCH, seed + epoch) for epoch in itertools.count())
    for step, (examples, labels) in zip(
        range(steps), itertools.chain.from_iterable(epochs), strict=False
    ):
        inputs, count = tensor(examples), len(labels)
        if unlabelled is not None:
            inputs = torch.cat([inputs, unlabelled[torch.randint(len(unlabelled), (count,))]])
        features = body(inputs)
        logits = head(features)
        loss = nn.functional.cross_entropy(logits[:count], torch.from_numpy(labels))
        if unlabelled is not None:
            loss += domain_loss(critic, features, logits, np.tanh(5 * step / steps))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return nn.Sequential(body, head).eval()


def score(name, manifest, seed):
    signals, shown, adapted = CONFIGURATIONS[name]
    torch.set_num_threads(1)
    healthy, test = windows_of(manifest, "train", overlap=0.5), windows_of(manifest, "test")
    with tempfile.TemporaryDirectory() as folder, dask.config.set(scheduler="synchronous"):
        synthetic = shown(signals(healthy.chunk(window=32), seed).signal)
        synthetic.bearing.to_zarr(f"{folder}/spectra.zarr", progress=False)
        spectra = xr.open_zarr(f"{folder}/spectra.zarr").signal.load()
    real = tensor(shown(test).values)
    network = train(spectra, seed, real if adapted else None)
    with torch.no_grad():
        scores = xb.evaluate(spectra.fault.values[network(real).argmax(1)], test.fault.values)
    figures = {"balanced": float(scores.balanced_accuracy), **scores.recall.to_series()}
    print(
        name,
        manifest.parent.name,
        seed,
        {k: round(float(v), 3) for k, v in figures.items()},
        flush=True,
    )
    return {"signals": name, "rig": manifest.parent.name, **figures}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="*", choices=CONFIGURATIONS, default=CONFIGURATIONS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cores", type=int, default=2)
    arguments = parser.parse_args()
    manifests = sorted(arguments.folder.glob("*/manifest.csv"))
    runs = itertools.product(arguments.only, manifests, range(arguments.seeds))
    with ProcessPoolExecutor(arguments.cores, multiprocessing.get_context("spawn")) as pool:
        table = pd.DataFrame(pool.map(score, *zip(*runs, strict=True)))
    for figure in ("balanced", "normal"):
        means = table.pivot_table(figure, "signals", "rig", sort=False)
        print(f"\n{figure}\n{means.assign(mean=means.mean(axis=1)).round(3).to_string()}")


if __name__ == "__main__":
    main()
