"""Train a small PyTorch network on order spectra that are synthesized afresh for each epoch.

The score is on synthetic faults in held-out, simulated carriers: it says nothing of real faults.
PyTorch is no dependency of xbearing, so install it first.
"""

import torch
from torch import nn

import xbearing as xb

FAULTS = ("normal", "outer", "inner", "ball")
BINS = 1000
EPOCHS = 5


def tensors(healthy, seed):
    synthetic = healthy.bearing.training_set(FAULTS, replicas=8, seed=seed)
    for spectra, labels in xb.batches(synthetic.bearing.order_spectrum(bins=BINS), 64, seed=seed):
        yield torch.from_numpy(spectra).log1p(), torch.from_numpy(labels)


if __name__ == "__main__":
    torch.manual_seed(0)
    healthy = xb.tutorial.healthy_machine(windows=100).chunk(window=20)
    training, validation = xb.split(healthy, fraction=0.2, seed=0)
    network = nn.Sequential(nn.Linear(BINS, 64), nn.ReLU(), nn.Linear(64, len(FAULTS)))
    optimizer = torch.optim.Adam(network.parameters())

    for epoch in range(1, EPOCHS + 1):
        for spectra, labels in tensors(training, seed=epoch):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(spectra), labels).backward()
            optimizer.step()
        with torch.no_grad():
            hits = [network(x).argmax(1) == y for x, y in tensors(validation, seed=0)]
        print(f"epoch {epoch}: validation accuracy {torch.cat(hits).float().mean():.3f}")
