"""Train a machine's classifier on synthetic faults in its healthy sample."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from xbearing.defects import DEFECTS, defects_of
from xbearing.diagnosis.blocks import BATCH_SAMPLES
from xbearing.diagnosis.evidence import Evidence, Survey, features
from xbearing.diagnosis.features import SpectrumFeatures, matrix_of
from xbearing.diagnosis.fitted import Model, Setup
from xbearing.diagnosis.network import Network
from xbearing.diagnosis.weighing import shows
from xbearing.diagnosis.windows import Inspected, Windows
from xbearing.errors import InputError
from xbearing.internals import cpu_count
from xbearing.synthesis.augment import augment
from xbearing.synthesis.model import FaultModel
from xbearing.synthesis.nuisances import Nuisances
from xbearing.synthesis.synthesize import synthesize
from xbearing.synthesis.training_set import training_set

# The default number of training signals of each class is this many samples' worth, within limits.
_TRAINING_SAMPLES = 2e7
_FEWEST_EXAMPLES, _MOST_EXAMPLES = 800, 4000


@dataclass(frozen=True)
class Recipe:
    """A Diagnoser's settings for training, checked."""

    model: FaultModel
    estimator: Any
    nuisances: Nuisances | None
    augment: bool
    examples: int | None
    seed: int


def train(
    recipe: Recipe, setup: Setup, model: Model, progress: Callable[[Iterator[Any], int], Any]
) -> Any:
    """Return the classifier. ``progress`` wraps an iterator of so many steps."""
    from sklearn.base import clone

    jobs = list(_jobs(recipe, setup, model))
    with ThreadPoolExecutor(min(cpu_count(), 16)) as threads:
        parts = list(progress(threads.map(lambda job: job(), jobs), len(jobs)))
    rows, classes, shown = (np.concatenate(each) for each in zip(*parts, strict=True))
    if not np.isfinite(rows).all():
        raise InputError("The features of some training signals are not finite. Check features=.")
    # A fault that leaves no sign would only teach false alarms. One of each class always stays.
    shown[np.unique(classes, return_index=True)[1]] = True
    rows, classes = rows[shown], classes[shown]
    state = recipe.seed % 2**32
    if recipe.estimator is None:
        return Network.fit(rows.astype(np.float32), classes, state)
    estimator = clone(recipe.estimator)
    unseeded = [
        k for k, v in estimator.get_params().items() if k.endswith("random_state") and v is None
    ]
    return estimator.set_params(**dict.fromkeys(unseeded, state)).fit(rows, classes)


def features_of(
    windows: Windows, held_out: np.ndarray | int, bearing: int, setup: Setup, model: Model
) -> tuple[np.ndarray, np.ndarray]:
    """Return what the classifier is shown of windows, and which defects have any signs in them.

    The lines of the recordings ``held_out`` are not discounted.
    """
    if setup.features is not None:
        values = matrix_of(setup.features, windows.labelled(setup.fs), "raise")
        return values, np.ones((len(values), len(DEFECTS)), bool)
    seen = Inspected.of(windows, setup.fs)
    spectra = seen.measure(seen.transform(setup.fs), setup.bands)
    model.windows.discount(spectra, windows.channel, setup.beats, held_out)
    survey, orders = Survey.of(spectra, seen.orders), seen.orders[:, bearing]
    evidence = Evidence.of(survey, orders, setup.ratios[bearing])
    shown = shows(evidence.score, survey.bursts, model.windows.scores[bearing])
    return features(survey, evidence, orders), shown


def _jobs(recipe: Recipe, setup: Setup, model: Model) -> Iterator[Callable[[], list[np.ndarray]]]:
    """Yield calls that each give the features, classes and `shows` of a few carriers' signals."""
    assert model.sample is not None
    windows = model.sample.windows
    recording = np.repeat(model.sample.recording, len(windows.channel) // len(model.sample.start))
    default = min(max(int(_TRAINING_SAMPLES / setup.size), _FEWEST_EXAMPLES), _MOST_EXAMPLES)
    bearings = np.unique(windows.orders[0], axis=0, return_index=True)[1].tolist()
    examples = math.ceil((recipe.examples or default) / len(bearings))
    step = max(BATCH_SAMPLES // (2 * setup.size), 1)
    rng = np.random.default_rng(recipe.seed)
    for bearing in bearings:
        carriers = np.resize(rng.permutation(len(recording)), examples)
        # Windows of one recording together, since they share the lines that are discounted.
        for rows in np.split(np.sort(carriers), range(step, examples, step)):
            seed = int(rng.integers(2**63))
            yield partial(_job, recipe, setup, model, bearing, rows, recording[rows], seed)


def _job(
    recipe: Recipe,
    setup: Setup,
    model: Model,
    bearing: int,
    rows: np.ndarray,
    recording: np.ndarray,
    seed: int,
) -> list[np.ndarray]:
    assert model.sample is not None
    carriers = model.sample.windows.take(rows)
    # The sample has been screened, with more to go by than one window.
    healthy = carriers.labelled(setup.fs, setup.ratios[bearing], bearing).assign_coords(
        fault="normal"
    )
    signals = _signals(recipe, setup, healthy, seed).values.reshape(
        len(setup.classes), -1, setup.size
    )
    again = np.resize(np.arange(len(rows)), signals.shape[1])
    rest = carriers.speed[again], carriers.orders[again], carriers.channel[again]
    parts = []
    for number, (fault, samples) in enumerate(zip(setup.classes, signals, strict=True)):
        values, shown = features_of(
            Windows(samples, *rest), recording[again], bearing, setup, model
        )
        own = [name in defects_of(fault) for name in DEFECTS]
        parts.append((values, np.full(len(values), number), shown[:, own].all(axis=1)))
    return [np.concatenate(each) for each in zip(*parts, strict=True)]


def _signals(recipe: Recipe, setup: Setup, healthy: xr.DataArray, seed: int) -> xr.DataArray:
    if recipe.nuisances is None:
        made = synthesize(healthy, setup.classes, recipe.model, seed=seed, center=True)
    else:
        band = setup.features.band if isinstance(setup.features, SpectrumFeatures) else None
        options: dict[str, Any] = {
            "band": None if band == "auto" else band,
            "replicas": 1,
            "seed": seed,
        }
        made = training_set(
            healthy, setup.classes, model=recipe.model, nuisances=recipe.nuisances, **options
        )
    return augment(made["signal"], seed=seed) if recipe.augment else made["signal"]
