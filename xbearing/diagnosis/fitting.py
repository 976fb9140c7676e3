"""Fit a model for each machine: sample, screen, learn the baseline, train."""

import hashlib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from tqdm.auto import tqdm

from xbearing.bridge import metadata
from xbearing.bridge.apply import Invalid
from xbearing.bridge.apply.lost import refuse_lost
from xbearing.defects import DEFECTS, defects_of
from xbearing.diagnosis.baseline import WINDOW_LIMITS
from xbearing.diagnosis.evidence import BALL, CAGE, INNER
from xbearing.diagnosis.features import Features
from xbearing.diagnosis.fitted import Fitted, Model, Sample, Setup
from xbearing.diagnosis.inputs import channel_names
from xbearing.diagnosis.learning import Measured, generic_model
from xbearing.diagnosis.measuring import max_order
from xbearing.diagnosis.predicting import REFUSALS
from xbearing.diagnosis.training import Recipe, features_of, train
from xbearing.diagnosis.windows import LEAST_REVOLUTIONS, State
from xbearing.errors import InputError, InvalidWindowError
from xbearing.synthesis.parameters import describe
from xbearing.synthesis.screening import plain_faults
from xbearing.synthesis.synthesize import DEFAULT_FAULTS, check_faults

LONGEST_WINDOW = 2**22
# A window must hold so many of a cage's impacts for the default faults to include it.
_CAGE_IMPACTS = 3
_BAR = "{l_bar}{bar}| {elapsed}<{remaining}"


def make_setup(
    healthy: xr.DataArray,
    samples: Sequence[Sample],
    by: str | None,
    faults: Sequence[str] | None,
    features: Features | None,
) -> Setup:
    """Settle what is to be diagnosed, and refuse windows in which it cannot be."""
    signal, machine = metadata.read(healthy), metadata.machine_of(healthy)
    if machine is not None and features is not None:
        raise InputError(
            "Your own features know one bearing. Assign a geometry in place of the machine."
        )
    fr = np.concatenate([sample.windows.speed.mean(axis=1) for sample in samples])
    orders = np.concatenate([sample.windows.orders for sample in samples])
    known = (fr > 0) & (orders > 0).all(axis=(1, 2))
    if not known.any():
        raise InputError(
            f"The shaft of {signal.name} never turns, or its orders are NaN. Assign them."
        )
    fr, orders, seconds = fr[known], orders[known], signal.size / signal.fs
    slowest = np.median(fr) * (min(machine.ratios.values()) if machine else 1)
    if slowest * seconds < LEAST_REVOLUTIONS:
        raise InputError(
            f"A window of {signal.name} covers {slowest * seconds:.3g} revolutions, too few to "
            f"tell the defects' lines apart. Use windows of at least "
            f"{np.ceil(LEAST_REVOLUTIONS * signal.fs / slowest):.0f} samples, better thrice that."
        )
    if faults is None:
        has_cage = features is None and (orders[..., CAGE].T * fr).min() * seconds >= _CAGE_IMPACTS
        faults = (*DEFAULT_FAULTS, "cage") if has_cage else DEFAULT_FAULTS
    classes = candidates = list(check_faults(faults))
    if "normal" not in classes or len(classes) < 2:
        raise InputError(f"faults must hold 'normal' and at least one fault, not {faults}.")
    if features is None:
        classes = [
            "normal",
            *(d for d in DEFECTS if any(d in defects_of(name) for name in candidates)),
        ]
        candidates = list(dict.fromkeys([*candidates, *classes]))
    return Setup(
        fs=signal.fs,
        size=signal.size,
        channels=channel_names(healthy),
        by=by,
        classes=classes,
        candidates=candidates,
        # A band shows impacts if it is a few times as wide as their rate.
        narrowest=max(3 * float(np.median(orders[..., INNER].min(axis=1) * fr)), 64 / seconds),
        max_order=float(np.ceil(max_order(orders.max(), np.median(fr), signal.fs))),
        machine=machine,
        sensors=metadata.own_channels(signal, machine) if machine else [None],
        features=features,
    )


def screened(
    sample: Sample, places: pd.DataFrame, setup: Setup, invalid: Invalid, vouched: bool
) -> tuple[Sample, pd.DataFrame]:
    """Return the windows that are healthy, and a table of the others with the ``reason``."""
    measured = Measured.of(sample, setup)
    scores = measured.scores(setup, pooled=False)
    states, why = measured.seen.state, measured.faults(setup, scores, pooled=False)
    refuse_lost(sample.windows.samples, "The healthy data")
    if invalid == "raise" and (refused := np.flatnonzero(np.isin(states, list(REFUSALS)))).size:
        where = _where(places.iloc[[refused[0] * len(why) // len(states)]])
        problem = REFUSALS[State(states[refused[0]])]
        raise InvalidWindowError(
            f"The healthy window at {where} {problem}, or pass invalid='mask' to go on without it."
        )
    # A recording is judged without its bad windows, and may still show a fault too faint for any.
    if (kept := why == "").any():
        measured = measured if kept.all() else Measured.of(sample.take(kept), setup)
        why[kept] = measured.faults(setup, measured.scores(setup, pooled=True), pooled=True)
    kept = why == ""
    left_out = places[~kept].assign(reason=why[~kept])
    if not kept.any() or (kept.mean() < 0.25 and invalid == "raise"):
        raise InputError(
            f"{len(left_out)} of {len(kept)} healthy windows cannot be learnt from; at "
            f"{_where(left_out[:1])}, {left_out['reason'].iloc[0]}. "
            "Fit on recordings of the sound machine running."
        )
    sample = sample.take(kept) if len(left_out) else sample
    # Where few windows have a race's lines at all, most cannot have plain ones.
    lined = (scores[..., :BALL] > WINDOW_LIMITS[:BALL]).reshape(len(kept), -1)[kept].any(axis=1)
    for bearing, ratio in enumerate(() if vouched or lined.mean() < 0.25 else setup.ratios):
        for race, plain in plain_faults(sample.windows.labelled(setup.fs, ratio, bearing)).items():
            if plain.reshape(len(sample.start), -1).any(axis=1).mean() > 0.5:
                raise InputError(
                    f"Most healthy windows plainly show the lines of an {race}-race fault, which "
                    "would then never be found. Fit on earlier recordings, or use "
                    "Diagnoser.generic. If the machine is known to be healthy, say so with "
                    ".assign_coords(fault='normal')."
                )
    return sample, left_out


def noise_like(sample: Sample, setup: Setup, seed: int) -> Sample:
    """Return white noise in place of a sample's windows, at the speeds that can be diagnosed."""
    revolutions = sample.windows.speed.min(axis=1) * min(setup.ratios) * setup.size / setup.fs
    running = (revolutions >= LEAST_REVOLUTIONS).reshape(len(sample.start), -1).all(axis=1)
    # A few will do, since every carrier is made anew.
    sample = sample.take(running & (np.cumsum(running) % max(running.sum() // 16, 1) == 0))
    noise = np.random.default_rng(seed).standard_normal(sample.windows.samples.shape, np.float32)
    return replace(sample, windows=replace(sample.windows, samples=noise))


def announce(left_out: pd.DataFrame) -> None:
    if len(left_out):
        shown = [
            f"{_where(left_out[i : i + 1])}: {why}" for i, why in enumerate(left_out["reason"][:3])
        ]
        warnings.warn(
            f"fit left out {len(left_out)} of the healthy windows, all listed in left_out_. "
            + "; ".join(shown)
            + ".",
            stacklevel=3,
        )


def _where(place: pd.DataFrame) -> str:
    values = place.drop(columns="reason", errors="ignore").iloc[0].items()
    return ", ".join(f"{name}={value}" for name, value in values if value != "") or "the start"


def fit_models(
    samples: Mapping[Any, Sample], setup: Setup, recipe: Recipe, *, generic: bool, progress: bool
) -> Fitted:
    """Learn from samples that have been screened."""
    models: dict[Any, Model] = {}
    settings = (
        describe(recipe.model),
        describe(recipe.nuisances),
        repr(recipe.estimator),
        recipe.augment,
        recipe.examples,
    )
    digest = hashlib.blake2b(
        repr((settings, replace(setup, features=None), describe(setup.features), generic)).encode(),
        digest_size=16,
    )
    with tqdm(
        total=len(samples), desc="Fitting", bar_format=_BAR, disable=not progress, leave=False
    ) as bar:

        def shown(steps: Iterator[Any], count: int) -> Iterator[Any]:
            for step in steps:
                bar.update(0.999 / count)
                yield step

        for name, sample in samples.items():
            model = (
                generic_model(sample, setup)
                if generic
                else Measured.of(sample, setup).baseline(sample, setup)
            )
            models[name] = replace(model, classifier=train(recipe, setup, model, shown))
            arrays = [*vars(sample.windows).values(), sample.recording, sample.start]
            if setup.features is not None:
                # Two functions may share a name.
                arrays.append(features_of(sample.windows.take([0]), -1, 0, setup, model)[0])
            for array in arrays:
                digest.update(np.ascontiguousarray(array).data)
    return Fitted(setup, models, recipe.seed, digest.hexdigest())
