"""Turn what each channel shows into one finding for each bearing."""

from typing import Any

import numpy as np

from xbearing import kernels
from xbearing.analysis.metrics import LineSearch
from xbearing.defects import DEFECTS
from xbearing.diagnosis.evidence import BALL, PLAIN
from xbearing.diagnosis.examining import Findings
from xbearing.diagnosis.fitted import Setup
from xbearing.diagnosis.windows import REASONS, State

NO_BASELINE = "no baseline"
# Sensors whose amplitudes differ by less than this factor do not say which is nearer the source.
_LOUDER = 1.2
# Two bearings' families that lie nearer than this are one.
_SAME_FAMILY = 0.015
_REASONS = np.array([REASONS[state] for state in State], object)


def conclude(
    found: Findings, setup: Setup, has_baseline: bool
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return a report's variables along ``(rows, bearings)``, and the finding behind each.

    ``found`` has a row for each of those rows' channels.
    """
    channels = max(len(setup.channels), 1)
    usable = found.state == State.USABLE
    changed = found.novel | found.glitches | np.isfinite(found.unexplained.order)
    # A fault may show on one axis alone, so the least healthy channel speaks.
    normal = found.probability[..., setup.candidates.index("normal")]
    concern = np.where(
        usable[:, np.newaxis], 8 * found.named.any(axis=2) + 2 * changed[:, np.newaxis] - normal, 4
    )
    channel = concern.reshape(-1, channels, len(setup.sensors)).argmax(axis=1)
    for bearing, own in enumerate(setup.sensors):
        if own is not None:
            channel[:, bearing] = own
    row = channel + channels * np.arange(len(channel))[:, np.newaxis]
    at = row, np.arange(len(setup.sensors))

    named, probability, amplitude = found.named[at], found.probability[at], found.amplitude[at]
    note = _notes(found, row, has_baseline)
    explained = found.named[row].any(axis=(2, 3))
    if len(setup.sensors) > 1:
        hearing = _find_sources(named, amplitude, found.claims.take(at), channel, note, setup)
        probability[hearing] = ~setup.parts.any(axis=1)
    # Another bearing's fault explains a change, unless this one has a claim of its own as well.
    explained &= probability[..., setup.candidates.index("normal")] > 0.9
    faulty, working = named.any(axis=2), usable[row]
    condition = np.select(
        [
            ~working & _has_stopped(found.state.reshape(-1, channels))[:, np.newaxis],
            ~working,
            faulty,
            changed[row] & ~explained,
        ],
        ["stopped", "sensor", "faulty", "changed"],
        "healthy",
    )
    error = np.take_along_axis(
        found.claims.error[at], (named * found.claims.score[at]).argmax(axis=2)[..., None], 2
    )
    implied = (found.fr * found.unexplained.speed)[row] * (1 + error[..., 0])
    amplitude = _on_loudest_channel(found, amplitude, setup)
    report = {
        "label": np.where(working, setup.labels[named @ 2 ** np.arange(len(DEFECTS))], ""),
        "condition": condition,
        "novel": condition != "healthy",
        "probability": _where(working, probability),
        "amplitude": _where(working, amplitude),
        "implied_fr": _where(working & faulty, implied),
        "unexplained_order": _where(working, found.unexplained.order[row]),
        "note": note,
        "sensor": np.array([str(name) for name in setup.channels or [""]])[channel],
    }
    return report, row


def evidence_of(found: Findings, setup: Setup) -> dict[str, np.ndarray]:
    """Return the named evidence, along ``(rows, bearings, defect)``."""
    claims, bands = found.claims, setup.bands
    shape = claims.score.shape
    orders = (claims.order / np.array(setup.ratios)[:, np.newaxis]).reshape(-1, len(DEFECTS))
    lines = np.maximum(claims.lines, 0).reshape(-1, *claims.lines.shape[2:])
    families = {
        name: kernels.lines.Family(orders[:, i], lines[:, i], orders[:, i])
        for i, name in enumerate(DEFECTS)
    }
    evidence = {
        k: v.reshape(*shape, *v.shape[2:]) for k, v in LineSearch().metrics(families).items()
    }
    evidence |= {"score": claims.score, "band_score": claims.band_scores}
    evidence |= {
        "band_low": np.take(bands.low, claims.band),
        "band_high": np.take(bands.high, claims.band),
    }
    return {name: _where(found.state == State.USABLE, values) for name, values in evidence.items()}


def _where(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.where(known.T, values.T, np.nan if values.dtype.kind == "f" else 0).T


def _has_stopped(states: np.ndarray) -> np.ndarray:
    """Tell a machine at rest, which every sensor would hear as such, from a sensor that is dead."""
    at_rest = np.isin(states, (State.STOPPED, State.SLOW))
    silent = np.isin(states, (State.IDLE, State.QUIET) if states.shape[1] > 1 else (State.IDLE,))
    return np.asarray(at_rest.any(axis=1) | silent.all(axis=1))


def _on_loudest_channel(found: Findings, amplitude: np.ndarray, setup: Setup) -> np.ndarray:
    """Give a bearing with no sensor of its own the largest, which compares from day to day."""
    usable = np.where((found.state == State.USABLE), found.amplitude.T, 0).T
    loudest = usable.reshape(len(amplitude), -1, *amplitude.shape[1:]).max(axis=1)
    return np.where(
        np.array([own is None for own in setup.sensors])[:, np.newaxis], loudest, amplitude
    )


def _notes(found: Findings, row: np.ndarray, has_baseline: bool) -> np.ndarray:
    notes = np.full(len(found.state), "" if has_baseline else NO_BASELINE, object)
    speed, order = found.unexplained.speed, found.unexplained.order
    remarks = [
        (found.glitches, "lone spikes, as from a cable", speed),
        (np.isfinite(order), "a new family of lines at order {:.2f}", order),
        (speed != 1, "found at {:.0%} of the stated speed", speed),
        (found.skipped > 0, "{:.0%} of it could not be used", found.skipped),
    ]
    for applies, text, values in remarks:
        for i in np.flatnonzero(applies):
            notes[i] = _joined(notes[i], text.format(values[i]))
    return np.asarray(np.where(found.state == State.USABLE, notes, _REASONS[found.state])[row])


def _joined(first: str, second: str) -> str:
    return f"{first}; {second}" if first else second


def _find_sources(
    named: np.ndarray,
    amplitude: np.ndarray,
    claims: Any,
    channel: np.ndarray,
    note: np.ndarray,
    setup: Setup,
) -> np.ndarray:
    """Leave a family that several bearings claim to the loudest. Return those left with none."""
    assert setup.machine is not None
    names, before = list(setup.machine.bearings), named.copy()
    placed = np.array([own is not None for own in setup.sensors])
    for row, defect in zip(*np.nonzero(before.sum(axis=1) > 1), strict=True):
        order, level = claims.order[row, :, defect], amplitude[row, :, defect]
        # Bursts that keep no time have no order by which to tell them apart.
        vague = (defect == BALL) & (claims.score[row, :, defect] < PLAIN)
        for own in np.flatnonzero(before[row, :, defect]):
            rivals = before[row, :, defect] & (
                (np.abs(order / order[own] - 1) < _SAME_FAMILY) | vague | vague[own]
            )
            rivals[own] = False
            if not rivals.any():
                continue
            other = int(np.where(rivals, level, -1).argmax())
            apart = placed[own] and placed[other] and channel[row, own] != channel[row, other]
            if apart and level[other] > _LOUDER * level[own]:
                named[row, own, defect] = False
                remark = f"hears the {list(DEFECTS)[defect]} fault of {names[other]}"
            elif apart and level[own] > _LOUDER * level[other]:
                continue
            else:
                remark = f"cannot be told from {names[other]}"
            note[row, own] = _joined(note[row, own], remark)
    return np.asarray(before.any(axis=2) & ~named.any(axis=2))
