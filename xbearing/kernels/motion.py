"""What a sensor measures. This module needs neither SciPy nor Numba."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Motion:
    """Each channel's unit: so many ``millimetres``, over seconds to the power ``derivatives``."""

    millimetres: tuple[float, ...]
    derivatives: tuple[int, ...]

    def gains(self, channel: np.ndarray, frequency: np.ndarray, derivative: int) -> np.ndarray:
        """Return the ``(rows, frequencies)`` factors that give a derivative of millimetres."""
        steps = derivative - np.array(self.derivatives)[:, np.newaxis]
        # Integration says nothing of the mean.
        radians = np.where(frequency > 0, 2 * np.pi * frequency, np.where(steps < 0, np.inf, 0))
        gains = np.array(self.millimetres)[:, np.newaxis] * radians**steps
        return np.asarray(gains.astype(np.float32)[channel])
