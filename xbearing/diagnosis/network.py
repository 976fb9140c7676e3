"""The default classifier, as plain arrays: a saved one outlives any version of scikit-learn."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np

from xbearing import kernels

_MEMBERS = 3


@dataclass(frozen=True)
class Network:
    """One hidden layer of rectifiers, on features clipped to the range that it was trained on."""

    lowest: np.ndarray
    highest: np.ndarray
    hidden_weights: np.ndarray
    hidden_offsets: np.ndarray
    class_weights: np.ndarray
    class_offsets: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, classes: np.ndarray, seed: int) -> Self:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier
        from threadpoolctl import threadpool_limits

        mean, spread = features.mean(axis=0), features.std(axis=0) + np.float32(1e-3)
        batch = min(200, max(len(features) // 16, 1))
        members = [
            MLPClassifier(
                (64,),
                alpha=batch / 4000,
                batch_size=batch,
                learning_rate_init=3e-3,
                max_iter=25,
                random_state=(seed + number) % 2**32,
            )
            for number in range(_MEMBERS)
        ]
        # On such small batches, BLAS's threads only wait for each other.
        with warnings.catch_warnings(), threadpool_limits(1, "blas"):
            # Stopping early is meant: synthetic faults are not to be fitted closely.
            warnings.simplefilter("ignore", ConvergenceWarning)
            for member in members:
                member.fit((features - mean) / spread, classes)
        # Side by side they are one wider network, with the mean of their scores.
        first = np.hstack([member.coefs_[0] for member in members])
        first_offsets = np.hstack([member.intercepts_[0] for member in members])
        second = np.vstack([member.coefs_[1] for member in members]) / _MEMBERS
        offsets = np.mean([member.intercepts_[1] for member in members], axis=0)
        if second.shape[1] == 1:
            # Of two classes, scikit-learn scores the second against the first.
            second, offsets = np.pad(second, ((0, 0), (1, 0))), np.pad(offsets, (1, 0))
        first_offsets -= (mean / spread) @ first
        limits = features.min(axis=0), features.max(axis=0)
        arrays = *limits, first / spread[:, np.newaxis], first_offsets, second, offsets
        return cls(*(np.ascontiguousarray(array, np.float32) for array in arrays))

    def is_sound(self, n_features: int, n_classes: int) -> bool:
        """Tell whether the arrays fit together: the kernel does not check."""
        hidden = self.hidden_offsets.size
        shapes = [
            *2 * [(n_features,)],
            (n_features, hidden),
            (hidden,),
            (hidden, n_classes),
            (n_classes,),
        ]
        arrays = vars(self).values()
        return [a.shape for a in arrays] == shapes and all(np.isfinite(a).all() for a in arrays)

    def predict_proba(self, features: np.ndarray) -> np.ndarray:
        clipped = np.clip(features, self.lowest, self.highest, dtype=np.float32)
        hidden = kernels.evidence.layer(clipped, self.hidden_weights, self.hidden_offsets)
        scores = kernels.evidence.layer(
            np.maximum(hidden, 0), self.class_weights, self.class_offsets
        )
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))
