"""What fitting learns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from xbearing.analysis.bands import bank
from xbearing.defects import DEFECTS, defects_of, fault_of
from xbearing.diagnosis.baseline import Habits, Limits
from xbearing.diagnosis.claims import Judge
from xbearing.diagnosis.features import Features
from xbearing.diagnosis.windows import Windows
from xbearing.kernels.bands import Bank
from xbearing.machine import Machine

# The points of a report's envelope spectra.
SPECTRUM_BINS = 800


@dataclass(frozen=True)
class Setup:
    """The windows that a Diagnoser takes, and what it says of them.

    Attributes
    ----------
    fs, size, channels
        The sampling rate, the samples in a window, and the labels along ``channel``, if any.
    by
        The coordinate that tells a fleet's machines apart.
    classes, candidates
        The faults that the classifier tells apart, and those that a report gives a probability.
    narrowest, max_order
        The width in Hz down to which bands halve, and the end of a report's spectra.
    machine, sensors
        The bearings, if there are several, and the position of each one's own channel, if known.
    features
        The user's own; None for the evidence.
    """

    fs: float
    size: int
    channels: list[Any]
    by: str | None
    classes: list[str]
    candidates: list[str]
    narrowest: float
    max_order: float
    machine: Machine | None
    sensors: list[int | None]
    features: Features | None

    @property
    def bands(self) -> Bank:
        return bank(self.fs, self.narrowest, each=5)

    @property
    def ratios(self) -> list[float]:
        return list(self.machine.ratios.values()) if self.machine else [1.0]

    @property
    def beats(self) -> list[float]:
        return list(self.machine.beats.values()) if self.machine else []

    @cached_property
    def parts(self) -> np.ndarray:
        """``(candidates, defect)``: which defects make up each."""
        return np.array([[d in defects_of(fault) for d in DEFECTS] for fault in self.candidates])

    @cached_property
    def labels(self) -> np.ndarray:
        """The label for each set of defects, as bits: a candidate's spelling, if it is one."""
        spelt = {fault_of(defects_of(name)): name for name in self.candidates}
        sets = [
            [d for bit, d in enumerate(DEFECTS) if n >> bit & 1] for n in range(2 ** len(DEFECTS))
        ]
        return np.array([spelt.get(fault_of(each), fault_of(each)) for each in sets])


@dataclass(frozen=True)
class Sample:
    """The healthy windows that a model was fitted on, with each one's recording and start."""

    windows: Windows
    recording: np.ndarray
    start: np.ndarray

    def take(self, kept: np.ndarray) -> "Sample":
        rows = np.repeat(kept, len(self.windows.channel) // len(kept))
        return Sample(self.windows.take(rows), self.recording[kept], self.start[kept])


@dataclass(frozen=True)
class Model:
    """One machine's classifier and baseline.

    ``segment`` is the most windows that are joined, ``habits`` is None with no healthy history,
    and ``is_novel`` stands in for them where a file of format 1 brings its own.
    """

    classifier: Any
    windows: Limits
    recordings: Limits
    segment: int
    habits: Habits | None
    sample: Sample | None
    is_novel: Callable[[Windows, float], np.ndarray] | None = None

    def judge(self, setup: Setup, limits: Limits) -> Judge:
        def classify(features: np.ndarray) -> np.ndarray:
            probability = np.zeros((len(features), 1 + len(DEFECTS)), np.float32)
            if setup.features is None:
                columns = [("normal", *DEFECTS).index(name) for name in setup.classes]
                probability[:, columns] = self.classifier.predict_proba(features)
            else:
                probability[:, 0] = 1
            return probability

        return Judge(classify, limits.scores, setup.ratios)


@dataclass(frozen=True)
class Fitted:
    """A model for each machine, by its label along ``by``, or else under None.

    ``digest`` tells this fit from another with the same seed, as a store must.
    """

    setup: Setup
    models: Mapping[Any, Model]
    seed: int
    digest: str

    def without_samples(self) -> "Fitted":
        """Return all that diagnosing needs, which is small enough to send to workers."""
        return replace(self, models={k: replace(v, sample=None) for k, v in self.models.items()})
