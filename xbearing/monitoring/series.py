"""When a sign began to last, and how fast an amplitude grows."""

import math

import numpy as np

# What a snapshot without the sign takes back of one with it. A sign that shows in more than a
# third of the snapshots therefore lasts.
_FORGIVEN = 0.5
# No more than this many times the persistence is remembered, so that a repair clears an alarm.
_MEMORY = 3
# The power of the speed with which an amplitude rises, and the doubt in it. It counts only where
# the data cannot tell a change of speed from growth.
_SPEED_POWER, _SPEED_DOUBT = 1.5, 1.0
_HUBER = 1.345


def lasting(shown: np.ndarray, absent: np.ndarray, persistence: int) -> int | None:
    """Return the snapshot at which a sign that still lasts began, by Page's cumulative sum.

    A snapshot that is neither ``shown`` nor ``absent`` says nothing.
    """
    total, onset, raised = 0.0, 0, False
    for index, step in enumerate((shown - _FORGIVEN * absent).tolist()):
        if total == 0:
            onset, raised = index, False
        total = min(max(total + step, 0), _MEMORY * persistence)
        raised |= total >= persistence
    return onset if raised and total > 0 else None


def growth(times: np.ndarray, amplitude: np.ndarray, fr: np.ndarray) -> tuple[float, float, float]:
    """Return the slope of an amplitude's logarithm at a steady speed, and its 95% interval.

    The fit is Huber's, which one odd snapshot hardly moves. The interval is widened for residuals
    that follow each other.
    """
    from scipy.special import stdtrit

    known = amplitude > 0
    if (count := int(known.sum())) < 3:
        return math.nan, math.nan, math.nan
    speed = np.log(np.where(fr > 0, fr, np.nan))[known]
    speed = speed - speed.mean() if np.isfinite(speed).all() else np.zeros(count)
    times = times[known] - times[known].mean()
    span = np.ptp(times)
    design = np.column_stack([times / span, np.ones(count), speed])
    level = np.log(amplitude[known]) - _SPEED_POWER * speed
    weights, spread = np.ones(count), 0.1
    for _ in range(10):
        prior = np.diag([0, 0, (spread / _SPEED_DOUBT) ** 2])
        inverse = np.linalg.inv((design.T * weights) @ design + prior)
        fitted = inverse @ (design.T * weights) @ level
        residual = level - design @ fitted
        limit = _HUBER * max(1.4826 * float(np.median(np.abs(residual))), 1e-6)
        weights = limit / np.maximum(np.abs(residual), limit)
        spread = max(math.sqrt(weights @ residual**2 / (count - 2)), 1e-6)
    clipped = weights * residual
    # A fit hides some of the correlation: about four over the count.
    follows = clipped[1:] @ clipped[:-1] / max(clipped @ clipped, 1e-30) + 4 / count
    widening = (1 + (follows := min(max(follows, 0), 0.9))) / (1 - follows)
    freedom = max(count / widening - 2, min(count - 2, 4))
    margin = stdtrit(freedom, 0.975) * spread * math.sqrt(inverse[0, 0] * widening)
    return fitted[0] / span, (fitted[0] - margin) / span, (fitted[0] + margin) / span
