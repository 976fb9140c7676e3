"""A classifier that learns faults from healthy windows and synthetic faults alone."""

import hashlib
import math
import os
from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np
import xarray as xr

from xbearing.bridge import metadata
from xbearing.bridge.apply import VALID_ATTRS, Invalid
from xbearing.bridge.results import chunked_like, label_all, provenance
from xbearing.diagnosis import carriers, saving
from xbearing.diagnosis.features import Features, HarmonicFeatures, evidence
from xbearing.diagnosis.fitted import Fitted, Machine
from xbearing.diagnosis.forest import Forest
from xbearing.diagnosis.inputs import as_windows, channel_names, suited
from xbearing.diagnosis.novelty import Baseline, profile
from xbearing.diagnosis.nuisances import disturb
from xbearing.diagnosis.report import REPORT_ATTRS
from xbearing.errors import InputError, check_choice, check_count
from xbearing.synthesis.augment import augment
from xbearing.synthesis.draws import resolve_seed
from xbearing.synthesis.model import FaultModel
from xbearing.synthesis.resonant import Resonant
from xbearing.synthesis.synthesize import (
    DEFAULT_FAULTS,
    check_faults,
    check_model,
    refuse_faulty,
    synthesize,
)

# The default number of training signals of each class is this many samples' worth, within limits.
_TRAINING_SAMPLES = 3e7
_FEWEST_EXAMPLES, _MOST_EXAMPLES = 800, 3000
_CHUNK_SAMPLES = 2**20
_LONGEST_WINDOW = 2**22


@dataclass(eq=False)
class Diagnoser:
    """Names the fault in a window, having been shown only healthy ones.

    Parameters
    ----------
    seed
        Fixes every draw. None draws one at each ``fit``; a report records it as
        ``diagnoser_seed``, beside a ``diagnoser_digest`` of what it learnt from.
    faults
        The classes, ``"normal"`` among them.
    model
        The ``FaultModel`` that makes the training faults.
    features
        A ``Features`` callable.
    estimator
        A scikit-learn classifier with ``predict_proba``. None means extremely randomised trees.
    nuisances
        Give the training carriers changes that are no fault: noise, hum, unbalance, gear tones,
        other mountings, knocks, and beats of the shaft, a belt, vanes or the mains.
    augment
        Pass the training signals through ``augment``.
    examples
        Training signals of each class. None means 800 to 3,000, fewer for longer windows.

    Examples
    --------
    >>> import xbearing as xb
    >>> diagnoser = xb.Diagnoser(seed=0, examples=200).fit(xb.tutorial.healthy_machine(32, 4096))
    >>> today = xb.tutorial.healthy_machine(1, 4096, seed=1).bearing.synthesize(seed=0)
    >>> diagnoser.predict(today).label.values.ravel().tolist()
    ['normal', 'outer', 'inner', 'ball']
    """

    seed: int | None = None
    _: KW_ONLY
    faults: Sequence[str] = DEFAULT_FAULTS
    model: FaultModel = field(default_factory=Resonant)
    features: Features = field(default_factory=HarmonicFeatures)
    estimator: Any = None
    nuisances: bool = True
    augment: bool = False
    examples: int | None = None
    _fitted: Fitted | None = field(default=None, init=False, repr=False)

    def fit(
        self,
        healthy: xr.DataArray | xr.Dataset,
        by: str | None = None,
        *,
        invalid: Invalid = "raise",
        variable: Hashable | None = None,
        dim: Hashable = "time",
    ) -> Self:
        """Learn from healthy windows. Of a large archive, only a sample is read.

        Parameters
        ----------
        by
            A dimension or coordinate that names machines, to fit a model for each.
        invalid
            ``"mask"`` leaves out the windows that cannot be used.
        variable, dim
            The variable of a Dataset, and the dimension of the samples.
        """
        windows = as_windows(healthy, variable, dim)
        refuse_faulty(metadata.read(windows), "A Diagnoser is fitted on healthy data alone")
        if windows.sizes["time"] > _LONGEST_WINDOW:
            raise InputError(
                f"A Diagnoser takes windows of at most {_LONGEST_WINDOW} samples, not "
                f"{windows.sizes['time']}. Cut them with .bearing.windows(revolutions=20)."
            )
        check_choice("invalid", invalid, ("raise", "mask"))
        check_model(self.model)
        seed, faults = resolve_seed(self.seed), check_faults(self.faults)
        if "normal" not in faults or len(faults) < 2:
            raise InputError(f"faults must hold 'normal' and at least one fault, not {faults}.")
        if self.estimator is not None and not hasattr(self.estimator, "predict_proba"):
            raise InputError(f"estimator needs a predict_proba method, unlike {self.estimator!r}.")

        machines, digest = [], hashlib.blake2b(repr(self.estimator).encode(), digest_size=16)
        for name, numbers in carriers.by_machine(windows, by):
            sample = carriers.sample(windows, numbers, seed, self._check_carriers, invalid)
            features, classes = self._training_set(sample, faults, seed)
            baseline = Baseline.fit(profile(metadata.read(sample), "raise").values)
            machines.append(Machine(name, self._train(features, classes, seed), baseline))
            digest.update(features.tobytes() + baseline.centre.tobytes())
        self._fitted = Fitted(
            fs=float(windows["fs"]),
            size=windows.sizes["time"],
            channels=channel_names(windows),
            by=by,
            candidates=list(faults),
            n_features=features.shape[1],
            seed=seed,
            digest=digest.hexdigest(),
            machines=machines,
        )
        return self

    def predict(
        self,
        windows: xr.DataArray | xr.Dataset,
        *,
        invalid: Invalid = "raise",
        variable: Hashable | None = None,
        dim: Hashable = "time",
    ) -> xr.Dataset:
        """Label each window; lazily, for lazy windows.

        Returns
        -------
        xarray.Dataset
            Without ``time`` and ``channel``: ``label``, ``probability`` along ``candidate``, and
            ``novel``. Under ``invalid="mask"``, a window that cannot be used has the label ``""``.
        """
        fitted = self._require_fitted()
        source = suited(fitted, as_windows(windows, variable, dim))
        signal = metadata.read(source)
        features = self._features_of(source, invalid)
        if features.shape[-1] != fitted.n_features:
            raise InputError(
                f"The features have {features.shape[-1]} values, but the Diagnoser was fitted on "
                f"{fitted.n_features}. Use the same features, or fit again."
            )
        arrays = [features, profile(signal, invalid)]
        arrays = [a if "channel" in a.dims else a.set_dims(["channel", *a.dims]) for a in arrays]
        core: list[list[Hashable]] = [["channel", array.dims[-1]] for array in arrays]
        if fitted.by is not None:
            names = carriers.machine_names(source, fitted.by)
            if names.chunks is None:
                fitted.check_machines(names.values)
            arrays.append(names)
            core.append([])
        if features.chunks is not None:
            whole = {dim: (array.sizes[dim],) for array in arrays[:2] for dim in array.dims}
            chunks = whole | {d: c for d, c in features.chunksizes.items() if d not in core[0]}
            arrays = [chunked_like(array, chunks) if array.ndim else array for array in arrays]
        candidates = np.array(fitted.candidates)
        outputs = xr.apply_ufunc(
            fitted.classify,
            *arrays,
            input_core_dims=core,
            output_core_dims=[[], ["candidate"], []],
            dask="parallelized",
            output_dtypes=[candidates.dtype, np.float32, bool],
            dask_gufunc_kwargs={"output_sizes": {"candidate": len(candidates)}},
        )
        results = dict(zip(REPORT_ATTRS, outputs, strict=True))
        coords = {"candidate": xr.Variable("candidate", candidates)}
        if invalid == "mask":
            coords["valid"] = results["label"] != ""
            coords["valid"].attrs = VALID_ATTRS
        attrs = provenance(signal, "predict")
        attrs |= {"diagnoser_seed": fitted.seed, "diagnoser_digest": fitted.digest}
        return label_all(signal, results, REPORT_ATTRS, attrs, coords)

    def explain(
        self,
        windows: xr.DataArray | xr.Dataset,
        *,
        invalid: Invalid = "raise",
        variable: Hashable | None = None,
        dim: Hashable = "time",
    ) -> xr.Dataset:
        """Return the report of ``predict``, with the evidence for each defect on each channel.

        The evidence is what ``fault_metrics`` gives, in the band from ``band_low`` to
        ``band_high`` where that defect's lines are clearest.
        """
        source = suited(self._require_fitted(), as_windows(windows, variable, dim))
        report = self.predict(source, invalid=invalid)
        found = evidence(metadata.read(source), invalid)
        found = found.drop_vars([name for name in report.coords if name in found.coords])
        return report.assign_coords(found.coords).assign(found.data_vars.variables)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted Diagnoser to one file, which holds no pickle and no code."""
        settings = {key: value for key, value in vars(self).items() if key != "_fitted"}
        saving.save(path, settings, self._require_fitted())

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        features: Features | None = None,
        trusted: Sequence[str] = (),
    ) -> Self:
        """Read a saved Diagnoser.

        Parameters
        ----------
        features
            Your own features, if it was fitted with such: code is never saved.
        trusted
            The names of types in your own estimator that skops should accept beyond its defaults.
        """
        settings, fitted = saving.load(path, features, trusted)
        diagnoser = cls(**settings)
        diagnoser._fitted = fitted
        return diagnoser

    def _require_fitted(self) -> Fitted:
        if self._fitted is None:
            raise InputError("This Diagnoser is not fitted. Call .fit(healthy) first.")
        return self._fitted

    def _features_of(self, windows: xr.DataArray, invalid: Invalid) -> xr.Variable:
        features = self.features(windows, invalid=invalid).variable
        others = [dim for dim in windows.dims if dim != "time"]
        if features.ndim != len(others) + 1 or not set(others) < set(features.dims):
            raise InputError(f"features must replace 'time' by one dimension, not {features.dims}.")
        return features.transpose(*others, ...)

    def _check_carriers(self, windows: xr.DataArray, invalid: Invalid) -> xr.DataArray:
        """Return values that are NaN for a window that has no features or can carry no fault."""
        features = self._features_of(windows, invalid)
        faulty = synthesize(windows, self.faults, self.model, seed=0, center=True, invalid=invalid)
        total = faulty["beta"].variable + features.sum(features.dims[-1:], skipna=False)
        return xr.DataArray(total)

    def _training_set(
        self, sample: xr.DataArray, faults: tuple[str, ...], seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        windows, channels, size = sample.shape
        default = min(max(int(_TRAINING_SAMPLES / size), _FEWEST_EXAMPLES), _MOST_EXAMPLES)
        examples = default if self.examples is None else check_count("examples", self.examples)
        copies = math.ceil(examples / (windows * channels))
        rows = max(1, _CHUNK_SAMPLES // (size * channels))
        # As a plain dimension, each channel gets draws of its own.
        base = sample.rename(channel="sensor").chunk(window=rows).expand_dims(copy=copies)
        base = base.chunk(copy=max(1, rows // windows))
        if self.nuisances:
            base = disturb(base, seed)
        signals = synthesize(base, faults, self.model, seed=seed, center=True)["signal"]
        if self.augment:
            signals = augment(signals, seed=seed)
        features = self._features_of(signals, "raise").values
        features = features.reshape(-1, features.shape[-1])
        return features, np.repeat(np.arange(len(faults)), len(features) // len(faults))

    def _train(self, features: np.ndarray, classes: np.ndarray, seed: int) -> Any:
        from sklearn.base import clone

        state = seed % 2**32
        if self.estimator is None:
            return Forest.fit(features, classes, state)
        estimator = clone(self.estimator)
        parameters = estimator.get_params()
        unseeded = [k for k, v in parameters.items() if k.endswith("random_state") and v is None]
        return estimator.set_params(**dict.fromkeys(unseeded, state)).fit(features, classes)
