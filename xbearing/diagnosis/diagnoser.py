"""A classifier that learns faults from healthy windows and synthetic faults alone."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from xbearing import hints
from xbearing.bridge import metadata
from xbearing.bridge.apply import Invalid
from xbearing.diagnosis import diagnosing, fitting, predicting, sampling, saving
from xbearing.diagnosis.features import Features, HarmonicFeatures
from xbearing.diagnosis.fitted import Fitted
from xbearing.diagnosis.inputs import as_windows
from xbearing.diagnosis.parameters import Parameters
from xbearing.diagnosis.training import Recipe
from xbearing.errors import InputError, check_choice, check_count
from xbearing.synthesis.draws import resolve_seed
from xbearing.synthesis.model import FaultModel
from xbearing.synthesis.nuisances import Nuisances
from xbearing.synthesis.synthesize import check_model, refuse_faulty
from xbearing.synthesis.training_set import DEFAULT_MODEL


@dataclass(eq=False)
class Diagnoser(Parameters):
    """Names the fault in a window or a recording, having been shown only healthy ones.

    Parameters
    ----------
    seed
        Fixes every draw. None draws one at each ``fit``; a report records it as
        ``diagnoser_seed``, beside a ``diagnoser_digest`` of what it learnt from.
    faults
        The classes, ``"normal"`` among them. None means every defect, and so every compound of
        them; the cage only where a window holds three of its impacts.
    model
        The ``FaultModel`` that makes the training faults; by default that of ``training_set``.
    features
        A ``Features`` callable. Any but the default decides alone, without the machine's limits.
    estimator
        A scikit-learn classifier with ``predict_proba``. None means a small neural network.
    nuisances
        The ``Nuisances`` of the ``training_set``; True for the default. False trains on what
        ``synthesize`` gives instead.
    augment
        Pass the training signals through ``augment``.
    examples
        Training signals of each class. None means 800 to 4,000, fewer for longer windows.

    Attributes
    ----------
    classes_ : numpy.ndarray
        The candidates of a report.
    left_out_ : pandas.DataFrame
        The windows that ``fit`` did not take for healthy: where each stood, and the ``reason``.

    See Also
    --------
    training_set : The signals that it trains on.
    trend : Follows its reports from day to day.

    Examples
    --------
    >>> import xbearing as xb
    >>> diagnoser = xb.Diagnoser(seed=0, examples=200).fit(xb.tutorial.healthy_machine(32, 4096))
    >>> today = xb.tutorial.healthy_machine(8, 4096, seed=1).bearing.synthesize(seed=0)
    >>> diagnoser.diagnose(today).label.values.ravel().tolist()
    ['normal', 'outer', 'inner', 'ball']
    """

    seed: int | None = None
    _: KW_ONLY
    faults: Sequence[str] | None = None
    model: FaultModel = DEFAULT_MODEL
    features: Features = field(default_factory=HarmonicFeatures)
    estimator: Any = None
    nuisances: Nuisances | bool = True
    augment: bool = False
    examples: int | None = None

    def fit(
        self,
        healthy: xr.DataArray | xr.Dataset,
        by: str | None = None,
        *,
        invalid: Invalid = "raise",
        progress: bool = True,
        variable: Hashable | None = None,
        dim: Hashable = "time",
    ) -> Self:
        """Learn from healthy windows. Of a large archive, only a sample is read.

        Windows that show a fault, a stop or a sensor's trouble are left out, with a warning.

        Parameters
        ----------
        healthy
            Windows of at least 3.5 revolutions, and better ten.
        by
            A dimension or coordinate that names machines, to fit a model for each.
        invalid
            ``"mask"`` also leaves out the windows that hold NaN.
        progress
            Show a progress bar.
        variable, dim
            The variable of a Dataset, and the dimension of the samples.

        Returns
        -------
        Diagnoser
            Itself.

        See Also
        --------
        generic : For a machine with no healthy history.
        """
        windows, recipe = _checked(healthy, variable, dim), self._recipe()
        check_choice("invalid", invalid, ("raise", "mask"))
        refuse_faulty(metadata.read(windows), "A Diagnoser is fitted on healthy data alone")
        machines = list(sampling.samples(windows, metadata.machine_of(windows), by, recipe.seed))
        setup = fitting.make_setup(
            windows, [each[1] for each in machines], by, self.faults, self._own_features()
        )
        vouched = "fault" in windows.coords or "fault" in windows.attrs
        kept = {
            name: fitting.screened(sample, places, setup, invalid, vouched)
            for name, sample, places in machines
        }
        left_out = pd.concat([table for _, table in kept.values()], ignore_index=True)
        fitting.announce(left_out)
        samples = {name: sample for name, (sample, _) in kept.items()}
        return self._become(
            fitting.fit_models(samples, setup, recipe, generic=False, progress=progress), left_out
        )

    @classmethod
    def generic(
        cls,
        like: xr.DataArray | xr.Dataset,
        seed: int | None = None,
        *,
        progress: bool = True,
        variable: Hashable | None = None,
        dim: Hashable = "time",
        **settings: Any,
    ) -> Self:
        """Return a Diagnoser for a machine with no healthy history, trained on noise.

        It asks for plainer lines, and cannot tell what has changed, nor a dead sensor from a
        smooth machine. Its reports have the note "no baseline", and the attr ``baseline="none"``.

        Parameters
        ----------
        like
            Windows, of which only the rates, the length, the channels and the orders are used.
        seed
            As for ``Diagnoser``.
        progress, variable, dim
            As for ``fit``.
        **settings
            The other parameters of ``Diagnoser``.

        Returns
        -------
        Diagnoser
            A fitted one.

        See Also
        --------
        fit : Learns from the machine's own healthy recordings.
        """
        self, windows = cls(seed, **settings), _checked(like, variable, dim)
        recipe = self._recipe()
        blank = windows.copy(data=np.broadcast_to(np.float32(0), windows.shape))
        ((_, sample, places),) = sampling.samples(
            blank, metadata.machine_of(windows), None, recipe.seed
        )
        setup = fitting.make_setup(windows, [sample], None, self.faults, self._own_features())
        fitted = fitting.fit_models(
            {None: fitting.noise_like(sample, setup, recipe.seed)},
            setup,
            recipe,
            generic=True,
            progress=progress,
        )
        return self._become(fitted, places[:0].assign(reason=""))

    def diagnose(
        self,
        windows: xr.DataArray | xr.Dataset,
        by: Hashable | None = "file",
        *,
        variable: Hashable | None = None,
        dim: Hashable = "time",
    ) -> hints.Dataset:
        """Judge each recording from all of its evidence; lazily, for lazy windows.

        A bad recording gets a ``condition``, and raises nothing.

        Parameters
        ----------
        windows
            Windows, or whole recordings of any length from that of a window.
        by
            The coordinate or dimension that names recordings. All windows count as one recording
            if this is None, or if they have no ``file``.
        variable, dim
            The variable of a Dataset, and the dimension of the samples.

        Returns
        -------
        xarray.Dataset
            Along ``by``: the variables of ``explain``, on the channel that gave the label; the
            envelope's ``spectrum`` and ``healthy_spectrum``; ``velocity_rms``, if the ``units`` are
            known; and the coordinates that are constant within a recording.

        See Also
        --------
        predict : Judges each window alone.
        trend : Follows the rows from day to day.
        """
        return diagnosing.diagnose(self._require_fitted(), as_windows(windows, variable, dim), by)

    def predict(
        self,
        windows: xr.DataArray | xr.Dataset,
        *,
        invalid: Invalid = "raise",
        variable: Hashable | None = None,
        dim: Hashable = "time",
    ) -> hints.Dataset:
        """Judge each window alone; lazily, for lazy windows.

        Parameters
        ----------
        windows
            With the sampling rate, the length and the channels of the healthy ones.
        invalid
            ``"mask"`` gives a window that holds NaN the condition ``"sensor"``, and adds ``valid``.
        variable, dim
            The variable of a Dataset, and the dimension of the samples.

        Returns
        -------
        xarray.Dataset
            Without ``time`` and ``channel``: ``label``, ``condition``, ``novel``, ``probability``
            along ``candidate``, ``amplitude`` along ``defect``, ``implied_fr``,
            ``unexplained_order``, ``note`` and, if there are channels, ``sensor``.

        See Also
        --------
        diagnose : Finds fainter faults, in whole recordings.
        explain : Adds the evidence.
        """
        source = as_windows(windows, variable, dim)
        return predicting.predict(self._require_fitted(), source, invalid, explain=False)

    def explain(
        self,
        windows: xr.DataArray | xr.Dataset,
        *,
        invalid: Invalid = "raise",
        variable: Hashable | None = None,
        dim: Hashable = "time",
    ) -> hints.Dataset:
        """Return the report of ``predict``, with the evidence for each defect on each channel.

        Parameters
        ----------
        windows, invalid, variable, dim
            As for ``predict``.

        Returns
        -------
        xarray.Dataset
            Also ``score``, ``band_score`` along ``band``, and what ``fault_metrics`` gives in the
            best band, from ``band_low`` to ``band_high``. The healthy lines are discounted in all.

        See Also
        --------
        fault_metrics : The lines in one band, with no baseline.
        """
        source = as_windows(windows, variable, dim)
        return predicting.predict(self._require_fitted(), source, invalid, explain=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted Diagnoser, with its healthy sample, to one file that holds no code.

        Parameters
        ----------
        path
            The file, which is written whole or not at all.

        See Also
        --------
        load : Reads it.
        """
        saving.save(path, self.get_params(deep=False), self._require_fitted(), self.left_out_)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        features: Features | None = None,
        trusted: Sequence[str] = (),
    ) -> Self:
        """Read a saved Diagnoser.

        If this version measures the evidence otherwise than the one that saved it, the Diagnoser
        is fitted again on its healthy sample, with a warning.

        Parameters
        ----------
        path
            The file.
        features
            Your own features, if it was fitted with such: code is never saved.
        trusted
            The names of types in your own estimator that skops should accept beyond its defaults.

        Returns
        -------
        Diagnoser
            A fitted one.

        See Also
        --------
        save : Writes the file.
        """
        saved = saving.load(path, features, trusted)
        self, fitted = cls(**saved.settings), saved.fitted
        if fitted is None:
            recipe = replace(self._recipe(), seed=saved.seed)
            fitted = fitting.fit_models(
                saved.samples, saved.setup, recipe, generic=saved.generic, progress=True
            )
        return self._become(fitted, saved.left_out)

    def _become(self, fitted: Fitted, left_out: pd.DataFrame) -> Self:
        self._fitted, self.classes_, self.left_out_ = (
            fitted,
            np.array(fitted.setup.candidates),
            left_out,
        )
        return self

    def _require_fitted(self) -> Fitted:
        if not hasattr(self, "_fitted"):
            raise InputError("This Diagnoser is not fitted. Call .fit(healthy) first.")
        return self._fitted

    def _own_features(self) -> Features | None:
        return None if type(self.features) is HarmonicFeatures else self.features

    def _recipe(self) -> Recipe:
        if self.estimator is not None and not hasattr(self.estimator, "predict_proba"):
            raise InputError(f"estimator needs a predict_proba method, unlike {self.estimator!r}.")
        nuisances = (
            self.nuisances
            if isinstance(self.nuisances, Nuisances)
            else Nuisances()
            if self.nuisances
            else None
        )
        examples = None if self.examples is None else check_count("examples", self.examples)
        return Recipe(
            check_model(self.model),
            self.estimator,
            nuisances,
            bool(self.augment),
            examples,
            resolve_seed(self.seed),
        )


def _checked(
    data: xr.DataArray | xr.Dataset, variable: Hashable | None, dim: Hashable
) -> xr.DataArray:
    windows = as_windows(data, variable, dim)
    if windows.sizes["time"] > fitting.LONGEST_WINDOW:
        raise InputError(
            f"A Diagnoser takes windows of at most {fitting.LONGEST_WINDOW} samples, not "
            f"{windows.sizes['time']}. Cut them with .bearing.windows(revolutions=20)."
        )
    return windows
