"""Read a file of format 1 as a Diagnoser with features of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from xbearing.diagnosis import archive
from xbearing.diagnosis.archive import Saved
from xbearing.diagnosis.baseline import RECORDING_LIMITS, WINDOW_LIMITS
from xbearing.diagnosis.features import Features, HarmonicFeatures
from xbearing.diagnosis.fitted import Fitted, Model, Setup
from xbearing.diagnosis.format1.features import harmonic_features
from xbearing.diagnosis.format1.forest import Forest
from xbearing.diagnosis.format1.novelty import Baseline
from xbearing.diagnosis.learning import no_baseline
from xbearing.errors import InputError


@dataclass(frozen=True)
class Fitted1(Fitted):
    """It keeps the file's ``arrays``, since it can be saved in no other format."""

    arrays: Mapping[str, np.ndarray]


def read(
    header: Any, arrays: Mapping[str, np.ndarray], features: Features | None, trusted: Sequence[str]
) -> Saved:
    settings, state, described = (
        header["settings"],
        header["fitted"],
        header["settings"]["features"],
    )
    features = archive.rebuild_features(described, features)
    if archive.describe_part(features) != described:
        raise InputError(f"was fitted with other features: {described}. Pass the same ones.")
    settings |= {
        "features": features,
        "model": archive.rebuild_part(settings["model"]),
        "faults": tuple(settings["faults"]),
    }
    setup = Setup(
        *(state[name] for name in ("fs", "size", "channels", "by", "candidates", "candidates")),  # type: ignore[misc]
        narrowest=max(375.0, 64 * state["fs"] / state["size"]),
        max_order=30.0,
        machine=None,
        sensors=[None],
        features=harmonic_features if type(features) is HarmonicFeatures else features,
    )
    limits = [no_baseline(setup, scores, 1) for scores in (WINDOW_LIMITS, RECORDING_LIMITS)]
    models = {}
    for number, name in enumerate(state["machines"]):
        if f"{number}/skops" in arrays:
            classifier = settings["estimator"] = archive.from_skops(
                arrays[f"{number}/skops"], trusted
            )
        else:
            trees = (arrays[f"{number}/{field.name}"] for field in fields(Forest)[1:])
            classifier = Forest(state["n_features"], *trees)
            if not classifier.is_sound(len(state["candidates"])):
                raise ValueError("its trees are malformed")
        baseline = Baseline(arrays[f"{number}/centre"], arrays[f"{number}/allowed"])
        models[name] = Model(classifier, limits[0], limits[1], 1, None, None, baseline.is_novel)
    fitted = Fitted1(setup, models, state["seed"], state["digest"], arrays)
    return Saved(
        settings, fitted, pd.DataFrame({"reason": []}), setup, {}, fitted.seed, generic=False
    )
