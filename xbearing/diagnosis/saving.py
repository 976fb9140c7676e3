"""Save and load a Diagnoser. docs/diagnoser-format.md specifies the file."""

import json
import os
import warnings
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np
import pandas as pd

from xbearing.diagnosis import archive, format1
from xbearing.diagnosis.archive import Saved
from xbearing.diagnosis.baseline import Habits, Limits
from xbearing.diagnosis.evidence import FEATURE_NAMES
from xbearing.diagnosis.features import Features, HarmonicFeatures
from xbearing.diagnosis.fitted import SPECTRUM_BINS, Fitted, Model, Sample, Setup
from xbearing.diagnosis.network import Network
from xbearing.diagnosis.training import features_of
from xbearing.diagnosis.windows import PROFILE_SIZE, Windows
from xbearing.errors import InputError
from xbearing.machine import Machine
from xbearing.synthesis.resonant import Resonant
from xbearing.synthesis.synthesize import synthesize
from xbearing.version import __version__

FORMAT = 2
# Processors round differently, which now and then makes a search settle on another line.
_PROBES_THAT_AGREE = 0.85


def save(
    path: str | os.PathLike[str],
    settings: Mapping[str, Any],
    fitted: Fitted,
    left_out: pd.DataFrame,
) -> None:
    if isinstance(fitted, format1.Fitted1):
        return archive.write(path, fitted.arrays)
    arrays: dict[str, np.ndarray] = {}
    setup = fitted.setup
    for number, model in enumerate(fitted.models.values()):
        own = isinstance(model.classifier, Network)
        probes = _probes(setup, model)
        parts = {
            "sample": model.sample,
            "probes": probes,
            "probe_features": features_of(probes, -1, 0, setup, model)[0],
            "network" if own else "skops": model.classifier
            if own
            else archive.to_skops(model.classifier),
            "windows": model.windows,
            "recordings": model.recordings,
            "segment": np.array(model.segment),
            "habits": model.habits,
        }
        for name, part in parts.items():
            arrays |= _flattened(f"{number}/{name}", part)
    header = {
        "xbearing_diagnoser": FORMAT,
        "xbearing_version": __version__,
        "settings": {
            **{key: value for key, value in settings.items() if key != "estimator"},
            **{
                key: archive.describe_part(settings[key])
                for key in ("model", "features", "nuisances")
            },
        },
        "setup": {f.name: getattr(setup, f.name) for f in fields(setup) if f.name != "features"}
        | {"machine": setup.machine and setup.machine.to_json()},
        "machines": list(fitted.models),
        "seed": fitted.seed,
        "digest": fitted.digest,
        "generic": next(iter(fitted.models.values())).habits is None,
        "left_out": left_out.to_dict("list"),
    }
    arrays["header"] = np.array(json.dumps(header, default=lambda value: value.tolist()))
    return archive.write(path, arrays)


def load(path: str | os.PathLike[str], features: Features | None, trusted: Sequence[str]) -> Saved:
    try:
        with Path(path).expanduser().open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            header = json.loads(arrays["header"].item())
            if header["xbearing_diagnoser"] > FORMAT:
                raise InputError(
                    f"was saved by xbearing {header['xbearing_version']}. Upgrade to open it."
                )
            read = format1.read if header["xbearing_diagnoser"] == 1 else _read
            saved = read(header, dict(arrays), features, trusted)
    except InputError as error:
        raise InputError(f"{path} {error}") from error
    except (
        KeyError,
        IndexError,
        TypeError,
        ValueError,
        EOFError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(
            f"{path} is not a whole saved Diagnoser ({error!r}). Copy or save it again."
        ) from error
    if saved.fitted is None:
        warnings.warn(
            f"{path} was saved by xbearing {header['xbearing_version']}, which measured the "
            "evidence otherwise. It is fitted again on its healthy sample; save it to keep that.",
            stacklevel=3,
        )
    return saved


def _read(
    header: Any, arrays: Mapping[str, np.ndarray], features: Features | None, trusted: Sequence[str]
) -> Saved:
    settings = header["settings"]
    settings |= {key: archive.rebuild_part(settings[key]) for key in ("model", "nuisances")}
    settings["features"] = features = archive.rebuild_features(settings["features"], features)
    settings["faults"] = settings["faults"] and tuple(settings["faults"])
    machine = header["setup"].pop("machine")
    is_default = type(features) is HarmonicFeatures
    setup = Setup(
        **header["setup"],
        machine=machine and Machine.from_json(machine),
        features=None if is_default else features,
    )
    samples, models = {}, {}
    for number, name in enumerate(header["machines"]):
        samples[name] = _built(Sample, f"{number}/sample", arrays)
        if f"{number}/skops" in arrays:
            classifier = settings["estimator"] = archive.from_skops(
                arrays[f"{number}/skops"], trusted
            )
        else:
            classifier = _built(Network, f"{number}/network", arrays)
        model = Model(
            classifier,
            _built(Limits, f"{number}/windows", arrays),
            _built(Limits, f"{number}/recordings", arrays),
            int(arrays[f"{number}/segment"]),
            None if header["generic"] else _built(Habits, f"{number}/habits", arrays),
            samples[name],
        )
        expected = arrays[f"{number}/probe_features"]
        if _fits_together(setup, model, expected.shape[1]) and _agree(
            features_of(_built(Windows, f"{number}/probes", arrays), -1, 0, setup, model)[0],
            expected,
        ):
            models[name] = model
        elif not _is_own(features):
            raise InputError(
                "was fitted with other features: these give other values for its probes. "
                "Pass the same ones."
            )
    fitted = (
        Fitted(setup, models, header["seed"], header["digest"])
        if len(models) == len(samples)
        else None
    )
    return Saved(
        settings,
        fitted,
        pd.DataFrame(header["left_out"]),
        setup,
        samples,
        header["seed"],
        header["generic"],
    )


def _is_own(features: object) -> bool:
    return bool(archive.describe_part(features)["own"])


def _probes(setup: Setup, model: Model) -> Windows:
    """Return a healthy window, as it is and with faults, whose features a later version checks."""
    assert model.sample is not None
    healthy = model.sample.windows.take([0])
    labelled = healthy.labelled(setup.fs, setup.ratios[0])
    signals = synthesize(labelled, setup.classes, Resonant(snr_db=(10, 10)), seed=0, center=True)[
        "signal"
    ]
    rest = healthy.take([0] * len(signals))
    return Windows(signals.values.reshape(-1, setup.size), rest.speed, rest.orders, rest.channel)


def _agree(features: np.ndarray, expected: np.ndarray) -> bool:
    if features.shape != expected.shape:
        return False
    close = np.isclose(features, expected, rtol=0.01, atol=1e-4 * np.abs(expected).mean())
    return bool(close.mean() >= _PROBES_THAT_AGREE)


def _fits_together(setup: Setup, model: Model, n_features: int) -> bool:
    """Tell whether a model's arrays suit this version, and refuse those that suit none."""
    if isinstance(model.classifier, Network) and not model.classifier.is_sound(
        n_features, len(setup.classes)
    ):
        raise ValueError("its network is malformed")
    for lines in (model.windows.lines, model.recordings.lines):
        if len({array.shape for array in vars(lines).values()}) > 1 or (lines.band < 0).any():
            raise ValueError("its healthy lines are malformed")
        if (lines.band >= len(setup.bands)).any():
            return False
    habits = model.habits
    sizes = (
        (habits.centre.shape[1], habits.spectra.shape[2])
        if habits
        else (PROFILE_SIZE, SPECTRUM_BINS)
    )
    return sizes == (PROFILE_SIZE, SPECTRUM_BINS) and (
        setup.features is not None or n_features == len(FEATURE_NAMES)
    )


def _flattened(name: str, part: Any) -> dict[str, np.ndarray]:
    if not is_dataclass(part):
        return {} if part is None else {name: part}
    return {
        k: v
        for key, value in vars(part).items()
        for k, v in _flattened(f"{name}/{key}", value).items()
    }


def _built(kind: Any, name: str, arrays: Mapping[str, np.ndarray]) -> Any:
    if not is_dataclass(kind):
        return arrays[name]
    build: Any = kind
    return build(
        **{key: _built(each, f"{name}/{key}", arrays) for key, each in get_type_hints(kind).items()}
    )
