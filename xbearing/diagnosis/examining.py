"""Examine windows and recordings in memory, on each channel apart."""

from dataclasses import dataclass

import numpy as np

from xbearing import kernels
from xbearing.diagnosis import segments
from xbearing.diagnosis.claims import Claims
from xbearing.diagnosis.deciding import Unexplained, decide
from xbearing.diagnosis.evidence import PLAIN
from xbearing.diagnosis.features import matrix_of
from xbearing.diagnosis.fitted import SPECTRUM_BINS, Model, Setup
from xbearing.diagnosis.measuring import Rows, Spectra, pool
from xbearing.diagnosis.weighing import Votes
from xbearing.diagnosis.windows import ANY_ORDERS, COARSE, LONGEST_HOLD, Inspected, State, Windows
from xbearing.errors import InputError

# A defect lasts if it is named in most windows, or in this share of them and this many.
LASTING_SHARE, LASTING_WINDOWS = 0.2, 3
# A recording takes after its windows where this share of them is novel, or cannot be used.
TELLING_SHARE = 0.3
_AMPLITUDE_HARMONICS = 3


@dataclass(frozen=True)
class Findings:
    """What one channel of each window or recording shows.

    ``probability`` is along ``(bearings, candidate)``, ``named`` and ``amplitude`` along
    ``(bearings, defect)``. ``skipped`` is the share of a recording that could not be used.
    """

    state: np.ndarray
    novel: np.ndarray
    glitches: np.ndarray
    skipped: np.ndarray
    fr: np.ndarray
    probability: np.ndarray
    named: np.ndarray
    amplitude: np.ndarray
    claims: Claims
    unexplained: Unexplained


def examine_windows(windows: Windows, setup: Setup, model: Model) -> Findings:
    """Judge each window alone."""
    return _judge_windows(windows, *_measure_windows(windows, setup, model), setup, model)


def _measure_windows(
    windows: Windows, setup: Setup, model: Model
) -> tuple[Inspected, np.ndarray, Spectra]:
    """Return the windows as inspected, their profiles and their spectra."""
    longest_hold = float(model.habits.longest_hold) if model.habits else LONGEST_HOLD
    seen = Inspected.of(windows, setup.fs, longest_hold)
    spectrum = seen.transform(setup.fs)
    return seen, seen.profile(spectrum), seen.measure(spectrum, setup.bands)


def _judge_windows(
    windows: Windows,
    seen: Inspected,
    profiles: np.ndarray,
    spectra: Spectra,
    setup: Setup,
    model: Model,
) -> Findings:
    """Discount ``spectra`` and judge them. Windows that turn out silent are marked in ``seen``."""
    habits, channel = model.habits, windows.channel
    model.windows.discount(spectra, channel, setup.beats)
    claims, unexplained = decide(spectra, seen.orders, model.judge(setup, model.windows))
    if setup.features is None:
        probability, named = _of_candidates(claims.probability, setup), claims.named
    else:
        probability = _by_own_features(windows, seen.state, setup, model)
        named = setup.parts[probability.argmax(axis=-1)]

    novel, glitches = np.zeros((2, len(channel)), bool)
    if habits is not None:
        novel = habits.is_novel(profiles, channel)
        glitches = seen.glitches > habits.most_glitches
        plain = (named & (claims.score > PLAIN)).any(axis=(1, 2))
        quiet = habits.is_quiet(seen.std, profiles, channel) & ~plain
        # So faint a signal also holds and repeats its few values, which is no trouble of its own.
        quiet &= (seen.state == State.USABLE) | (seen.state > State.IDLE)
        seen.state[quiet] = np.where(seen.last_bit[quiet] > COARSE, State.IDLE, State.QUIET)
    elif model.is_novel is not None:
        novel, unexplained.order[:] = model.is_novel(windows, setup.fs), np.nan
    amplitude = _amplitudes(spectra, claims, seen.orders, unexplained.speed)
    nothing = np.zeros(len(channel))
    found = seen.state, novel, glitches, nothing, seen.fr, probability, named, amplitude
    return Findings(*found, claims, unexplained)


@dataclass(frozen=True)
class Tally(Rows):
    """Sums over the windows of each recording and channel; but for the first two, usable ones."""

    states: np.ndarray
    fr: np.ndarray
    novel: np.ndarray
    glitches: np.ndarray
    probability: np.ndarray
    defect_probability: np.ndarray
    named: np.ndarray
    orders: np.ndarray
    velocity_power: np.ndarray

    def summed(self, keys: np.ndarray) -> "Tally":
        """Add up the rows that share a key; the result's are sorted."""
        order = np.argsort(keys, kind="stable")
        first = np.flatnonzero(np.r_[True, np.diff(keys[order]) != 0])
        return Tally(*(np.add.reduceat(v[order], first, dtype=float) for v in vars(self).values()))


@dataclass(frozen=True)
class Pooled:
    """Recordings, or parts of them, as measured: a row for each key of `segments.pooled`."""

    keys: np.ndarray
    spectra: Spectra
    tally: Tally


def pool_recordings(
    windows: Windows,
    recording: np.ndarray,
    segment: np.ndarray,
    velocity: np.ndarray,
    setup: Setup,
    model: Model,
) -> Pooled:
    """Measure recordings. ``velocity`` is the RMS of each row, and only passes through."""
    seen, profiles, spectra = _measure_windows(windows, setup, model)
    alone = spectra.to_discount() if (np.bincount(segment - segment[0]) == 1).any() else None
    found = _judge_windows(windows, seen, profiles, spectra, setup, model)
    del spectra  # The segments' need its room.
    usable = found.state == State.USABLE
    columns = found.novel, found.glitches, found.probability, found.claims.probability, found.named
    terms = Tally(
        found.state[:, np.newaxis] == np.arange(len(State)),
        windows.speed.mean(axis=1),
        *(np.where(usable, each.T, 0).T for each in (*columns, seen.orders, velocity**2)),
    )
    channels = len(usable) // len(recording)
    pooled, keys = segments.pooled(seen, recording, segment, setup.fs, setup.bands, alone)
    return Pooled(
        keys, pooled, terms.summed(np.repeat(recording, channels) * channels + windows.channel)
    )


def join(parts: list[Pooled]) -> Pooled:
    """Join the parts of recordings that were measured apart."""
    spectra, keys = pool([(part.spectra, part.keys) for part in parts])
    tally = Tally.concatenate([part.tally for part in parts])
    return Pooled(keys, spectra, tally.summed(np.concatenate([part.keys for part in parts])))


def examine_recordings(pooled: Pooled, setup: Setup, model: Model) -> Findings:
    """Judge whole recordings, from their pooled lines and from what their windows showed."""
    tally, channel = pooled.tally, pooled.keys % max(len(setup.channels), 1)
    spectra = pooled.spectra.to_discount()
    usable = tally.states[:, State.USABLE]
    mean = Tally(*((each.T / np.maximum(usable, 1)).T for each in vars(tally).values()))
    orders = np.where(mean.orders > 0, mean.orders, ANY_ORDERS)
    votes = Votes(mean.defect_probability, mean.named, lasts(tally.named, usable[:, None, None]))
    model.recordings.discount(spectra, channel, setup.beats)
    claims, unexplained = decide(spectra, orders, model.judge(setup, model.recordings), votes)
    if setup.features is None:
        probability, named = _of_candidates(claims.probability, setup), claims.named
    else:
        probability = mean.probability
        lasting = (votes.lasting[..., np.newaxis, :] | ~setup.parts).all(axis=-1)
        named = setup.parts[np.where(lasting, probability + setup.parts.any(axis=1), 0).argmax(-1)]

    total = tally.states.sum(axis=1)
    # A machine may stop during a recording, and what it showed before that still counts.
    troubled = total - usable - tally.states[:, State.STOPPED] - tally.states[:, State.SLOW]
    failed = (usable == 0) | ((troubled >= TELLING_SHARE * total) & ~named.any(axis=(1, 2)))
    return Findings(
        np.where(failed, 1 + tally.states[:, 1:].argmax(axis=1), State.USABLE),
        (mean.novel >= TELLING_SHARE) | votes.lasting.any(axis=(1, 2)),
        mean.glitches >= TELLING_SHARE,
        1 - usable / total,
        spectra.fr,
        probability,
        named,
        _amplitudes(spectra, claims, orders, unexplained.speed),
        claims,
        unexplained,
    )


def lasts(count: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """Tell where so many of a recording's windows show a fault that it cannot be chance."""
    often = (count >= LASTING_SHARE * windows) & (count >= LASTING_WINDOWS)
    return np.asarray(often | (2 * count > windows))


def envelope_spectra(spectra: Spectra, max_order: float) -> np.ndarray:
    """Return the envelope's amplitudes on the grid of a report."""
    grid = np.empty((len(spectra.fr), SPECTRUM_BINS), np.float32)
    stride = spectra.steps / 2 * max_order / (SPECTRUM_BINS - 1)
    amplitudes = np.zeros(
        (len(grid), max(int(stride.max() * SPECTRUM_BINS) + 3, spectra.power.shape[2])), np.float32
    )
    amplitudes[:, 1 : spectra.power.shape[2]] = np.sqrt(spectra.power[:, 0, 1:])
    amplitudes *= 2 * np.arange(amplitudes.shape[1]) < spectra.counts[:, np.newaxis] - 4
    kernels.spectrum.regrid(amplitudes, np.arange(len(grid)), stride, stride > 1, grid)
    return grid


def _of_candidates(defects: np.ndarray, setup: Setup) -> np.ndarray:
    """Return the probability of each candidate: a compound's is its least likely part's."""
    each = np.where(setup.parts, defects[..., np.newaxis, :], 1).min(axis=-1)
    each[..., ~setup.parts.any(axis=1)] = np.maximum(1 - defects.sum(axis=-1, keepdims=True), 0)
    return np.asarray(each)


def _by_own_features(windows: Windows, state: np.ndarray, setup: Setup, model: Model) -> np.ndarray:
    """Return ``(rows, 1, candidates)``, and mark the rows that have no features as missing."""
    assert setup.features is not None
    probability = np.zeros((len(state), 1, len(setup.classes)), np.float32)
    if (rows := np.flatnonzero(state == State.USABLE)).size:
        features = matrix_of(setup.features, windows.take(rows).labelled(setup.fs), "mask")
        expected = getattr(model.classifier, "n_features_in_", features.shape[1])
        if features.shape[1] != expected:
            raise InputError(
                f"The features have {features.shape[1]} values, but the Diagnoser was fitted on "
                f"{expected}. Use the same features, or fit again."
            )
        finite = np.isfinite(features).all(axis=1)
        state[rows[~finite]] = State.MISSING
        if finite.any():
            probability[rows[finite], 0] = model.classifier.predict_proba(features[finite])
    return probability


def _amplitudes(
    spectra: Spectra, claims: Claims, orders: np.ndarray, speed: np.ndarray
) -> np.ndarray:
    """Return the root of the summed squares of each defect's first lines."""
    found = np.where(claims.named | (claims.score > PLAIN / 2), claims.order, orders)
    centres = found[..., np.newaxis] * np.arange(1, _AMPLITUDE_HARMONICS + 1)
    centres *= (spectra.steps * speed / 2)[:, np.newaxis, np.newaxis, np.newaxis]
    # Wide enough for a line that slip smears, or that falls between bins.
    reach = 1.5 + 0.005 * centres
    below = np.cumsum(spectra.power[:, 0], axis=1)
    first, last = (
        np.take_along_axis(
            below, edge.clip(0, below.shape[1] - 1).astype(int).reshape(len(below), -1), 1
        )
        for edge in (centres - reach, centres + reach)
    )
    return np.asarray(np.sqrt((last - first).reshape(centres.shape).sum(axis=-1)))
