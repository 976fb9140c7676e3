"""Find the windows of a healthy sample that are not healthy, and would hide a fault."""

import numpy as np

from xbearing.diagnosis.baseline import LEAST_SPREAD_DB, RECORDING_LIMITS
from xbearing.diagnosis.windows import REASONS, Inspected, State

# The scores under which outer, inner and ball lines are never held against a window or a recording.
WINDOW_SCORES = np.array([7.0, 11.0, 11.0])
RECORDING_SCORES = 1.6 * RECORDING_LIMITS[:2]
_OVER_TYPICAL = 2.5
_STRAY = 6.0
# Windows are compared with at least so many others, of the nearest speeds.
_PEERS, _LIKE_SPEED = 8, 0.04
_LINES = np.array(
    [
        f"it shows the lines of {fault} fault"
        for fault in ("an outer-race", "an inner-race", "a ball")
    ]
)


def reasons(
    seen: Inspected,
    profiles: np.ndarray,
    scores: np.ndarray,
    least: np.ndarray,
    channels: int,
) -> np.ndarray:
    """Return why each window is to be left out, or "" if it is not.

    ``scores`` are `scores_of` each row with no lines discounted, as far as ``least`` goes.
    """
    why = np.array([REASONS[State(state)] for state in seen.state], object)
    for channel in range(channels):
        rows = np.flatnonzero(
            (np.arange(len(why)) % channels == channel) & (seen.state == State.USABLE)
        )
        speeds, groups = np.unique(np.round(np.log(seen.fr[rows]), 2), return_inverse=True)
        for number, speed in enumerate(speeds):
            apart = np.abs(np.log(seen.fr[rows]) - speed)
            own, peers = (
                rows[groups == number],
                rows[apart <= np.sort(apart)[:_PEERS][-1] + _LIKE_SPEED],
            )
            why[own[_strays(profiles[own], profiles[peers])]] = (
                "its spectrum or kurtosis is unlike the others'"
            )
            typical = np.quantile(scores[peers], 0.25, axis=0)
            excess = (scores[own] / np.maximum(least, _OVER_TYPICAL * typical)).max(axis=1)
            faulty = excess.max(axis=1) > 1
            why[own[faulty]] = _LINES[excess[faulty].argmax(axis=1)]
    # The longest reason of a window's channels will do, since "" is the shortest.
    return np.array([max(each, key=len) for each in why.reshape(-1, channels)], object)


def _strays(profiles: np.ndarray, peers: np.ndarray) -> np.ndarray:
    centre = np.median(peers, axis=0)
    # The distance within which two thirds lie: a standard deviation that a third cannot move.
    spread = np.hypot(np.quantile(np.abs(peers - centre), 0.68, axis=0), LEAST_SPREAD_DB)
    away = np.abs(profiles - centre) / spread
    # A knock now and then is part of a healthy machine's life, and only the kurtosis shows it.
    return np.asarray((away[:, :-1].max(axis=1) > _STRAY) | (away[:, -1] > 3 * _STRAY))
