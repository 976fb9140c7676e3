"""A saved Diagnoser: one NumPy archive of plain arrays, with a header in JSON.

docs/diagnosis.md specifies the format.
"""

import json
import os
import tempfile
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from xbearing.diagnosis.features import Features, HarmonicFeatures, SpectrumFeatures
from xbearing.diagnosis.fitted import Fitted, Machine
from xbearing.diagnosis.forest import Forest
from xbearing.diagnosis.novelty import Baseline
from xbearing.errors import InputError
from xbearing.synthesis.hann import HannPulse
from xbearing.synthesis.parameters import describe
from xbearing.synthesis.resonant import Resonant
from xbearing.version import __version__

FORMAT = 1
_OWN_PARTS: dict[Any, Any] = {
    c.__name__: c for c in (HannPulse, Resonant, HarmonicFeatures, SpectrumFeatures)
}


def save(path: str | os.PathLike[str], settings: Mapping[str, Any], fitted: Fitted) -> None:
    """Write the file whole or not at all."""
    arrays: dict[str, Any] = {}
    for number, machine in enumerate(fitted.machines):
        parts = vars(machine.baseline) | _estimator_arrays(machine.estimator)
        arrays |= {f"{number}/{name}": array for name, array in parts.items()}
    header = {
        "xbearing_diagnoser": FORMAT,
        "xbearing_version": __version__,
        "settings": {
            **{key: value for key, value in settings.items() if key != "estimator"},
            **{key: _describe_part(settings[key]) for key in ("model", "features")},
        },
        "fitted": vars(fitted) | {"machines": [machine.name for machine in fitted.machines]},
    }
    arrays["header"] = np.array(json.dumps(header, default=lambda value: value.tolist()))
    target = Path(path).expanduser()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        np.savez_compressed(Path(folder, "new.npz"), allow_pickle=False, **arrays)
        Path(folder, "new.npz").replace(target)


def load(
    path: str | os.PathLike[str], features: Features | None, trusted: Sequence[str]
) -> tuple[dict[str, Any], Fitted]:
    """Return a Diagnoser's settings and what it learnt."""
    try:
        with Path(path).expanduser().open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            return _read(archive, features, trusted)
    except InputError as error:
        raise InputError(f"{path} {error}") from error
    except (KeyError, TypeError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is not a whole saved Diagnoser ({error!r}). Copy or save it again."
        ) from error


def _read(
    archive: Mapping[str, np.ndarray], features: Features | None, trusted: Sequence[str]
) -> tuple[dict[str, Any], Fitted]:
    header = json.loads(archive["header"].item())
    if header["xbearing_diagnoser"] > FORMAT:
        raise InputError(f"was saved by xbearing {header['xbearing_version']}. Upgrade to open it.")
    settings, state = header["settings"], header["fitted"]
    if features is None and not settings["features"]["own"]:
        raise InputError(
            f"was fitted with the features {settings['features']['name']}, whose code is not "
            "saved. Pass them: Diagnoser.load(path, features=...)."
        )
    settings["features"] = features or _rebuild_part(settings["features"])
    settings["model"] = _rebuild_part(settings["model"])
    settings["faults"] = tuple(settings["faults"])
    machines = []
    for number, name in enumerate(state.pop("machines")):
        if f"{number}/skops" in archive:
            estimator = settings["estimator"] = _from_skops(archive[f"{number}/skops"], trusted)
        else:
            estimator = Forest(*(archive[f"{number}/{field.name}"] for field in fields(Forest)))
            if not estimator.is_sound(state["n_features"], len(state["candidates"])):
                raise ValueError("its trees are malformed")
        baseline = Baseline(*(archive[f"{number}/{field.name}"] for field in fields(Baseline)))
        machines.append(Machine(name, estimator, baseline))
    return settings, Fitted(**state, machines=machines)


def _describe_part(part: object) -> dict[str, Any]:
    return {**json.loads(describe(part)), "own": type(part) in _OWN_PARTS.values()}


def _rebuild_part(description: dict[str, Any]) -> Any:
    """Return one of the package's own parts, or else the description, which ``fit`` refuses."""
    if not description.get("own"):
        return description
    parameters = {k: tuple(v) if isinstance(v, list) else v for k, v in description.items()}
    del parameters["own"]
    return _OWN_PARTS[parameters.pop("name")](**parameters)


def _estimator_arrays(estimator: object) -> dict[str, np.ndarray]:
    if isinstance(estimator, Forest):
        return vars(estimator)
    import skops.io

    return {"skops": np.frombuffer(skops.io.dumps(estimator), np.uint8)}


def _from_skops(data: np.ndarray, trusted: Sequence[str]) -> Any:
    import skops.io

    if unknown := set(skops.io.get_untrusted_types(data=data.tobytes())) - set(trusted):
        raise InputError(
            "holds an estimator with types that are not known to be safe. If you trust its "
            f"source, use Diagnoser.load(path, trusted={sorted({*unknown, *trusted})})."
        )
    return skops.io.loads(data.tobytes(), trusted=list(trusted))
