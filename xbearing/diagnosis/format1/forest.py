"""The trees of format 1."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Forest:
    """Extremely randomised trees, their nodes end to end. A leaf's children are -1."""

    n_features_in_: int
    roots: np.ndarray
    children: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    value: np.ndarray

    def is_sound(self, n_classes: int) -> bool:
        """Tell whether every walk ends at a leaf, within the arrays: the kernel does not check."""
        nodes = len(self.feature)
        shapes = [self.children.shape, self.threshold.shape, self.value.shape, self.feature.shape]
        indices = (self.roots, self.children, self.feature)
        if shapes != [(nodes, 2), (nodes,), (nodes, n_classes), (nodes,)] or self.roots.ndim != 1:
            return False
        forward = (self.children > np.arange(nodes)[:, np.newaxis]) & (self.children < nodes)
        return bool(
            all(array.dtype == np.int32 for array in indices)
            and (forward.all(axis=1) | (self.children[:, 0] < 0)).all()
            and ((self.roots >= 0) & (self.roots < nodes)).all()
            and ((self.feature >= 0) & (self.feature < self.n_features_in_)).all()
        )

    def predict_proba(self, features: np.ndarray) -> np.ndarray:
        from xbearing.diagnosis.format1.walking import mean_leaf

        rows = np.require(features, np.float32, ["C", "W"])
        return mean_leaf(rows, self.roots, self.children, self.feature, self.threshold, self.value)
