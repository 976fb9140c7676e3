"""A bank of frequency bands."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Bank:
    """The edges of bands, in Hz. The first ``whitened`` of them have their noise floor levelled."""

    low: tuple[float, ...]
    high: tuple[float, ...]
    whitened: int

    def __len__(self) -> int:
        return len(self.low)

    @property
    def widths(self) -> np.ndarray:
        return np.asarray(np.subtract(self.high, self.low))
