"""Changes to a signal that are no bearing fault.

Every training signal's carrier gets them, whatever its class, so that only the impacts tell the
classes apart, and a few healthy windows cannot be learnt by heart.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr

from xbearing.bridge import metadata
from xbearing.bridge.apply import Job, Output, apply
from xbearing.bridge.results import label
from xbearing.kernels.batch import Batch
from xbearing.synthesis.draws import Draws
from xbearing.synthesis.trains import cosine

_HUM_POINTS = 8192


def disturb(windows: xr.DataArray, seed: int) -> xr.DataArray:
    """Return the windows as they might be on another day, each with its own nuisances."""
    signal = metadata.read(windows)
    outputs = {"signal": Output(np.float32, {"time": signal.size})}
    job = Job(partial(_disturb, seed), outputs, needs=["fr"])
    return label(signal, apply(job, signal, "raise")["signal"], signal.attrs)


def _disturb(seed: int, batch: Batch, out: dict[str, np.ndarray]) -> None:
    signals = out["signal"]
    signals[:] = _recolour(batch, Draws(batch.position, seed, "colour"))
    signals /= signals.std(axis=1, keepdims=True)
    chances = Draws(batch.position, seed, "chance")
    for name, (chance, change) in _CHANGES.items():
        rows = chances.uniform(name) < chance
        if rows.any():
            part = batch.take(rows)
            signals[rows] = change(signals[rows], part, Draws(part.position, seed, name))


def _column(draws: Draws, name: str, low: float = 0, high: float = 1) -> np.ndarray:
    return draws.uniform(name, low, high, 1).astype(np.float32)


def _recolour(batch: Batch, draws: Draws) -> np.ndarray:
    """Renew part of the randomness, add noise, and mount the sensor differently."""
    from scipy import fft

    draw = partial(_column, draws)
    bins = fft.rfft(batch.samples)
    frequency = np.linspace(0.005, 0.5, bins.shape[1], dtype=np.float32)
    log_frequency = np.log(10 * frequency)

    renewed = draw("renewed") * (draw("renew") < 0.6)
    noise_power = batch.size * 10 ** draw("noise", -3, 0.6) * (draw("noisy") < 0.4)
    noise_power = noise_power * np.exp(
        log_frequency * draw("slope", -2, 0.6) * (draw("sloped") < 0.5)
    )
    spread = np.sqrt((renewed * np.abs(bins) ** 2 + noise_power) / 2)
    bins *= np.sqrt(1 - renewed)
    bins += spread * draws.normal("noise values", 2 * bins.shape[1]).view(np.complex64)

    log_gain = log_frequency * draw("tilt", -1, 1)
    for k in range(2):
        detuning = (frequency - draw(f"peak {k}", 0.02, 0.45)) / draw(f"width {k}", 0.005, 0.06)
        log_gain += draw(f"gain {k}", -1.5, 2.5) / (1 + detuning**2)
    bins *= np.exp(log_gain * (draw("remounted") < 0.6))
    return np.asarray(fft.irfft(bins, batch.size))


def _shaft_angle(batch: Batch) -> np.ndarray:
    if batch.speed is not None:
        return np.asarray(np.cumsum(batch.speed, axis=1) / batch.fs)
    return np.outer(batch.fr / batch.fs, np.arange(batch.size))


def _harmonics(cycles: np.ndarray, draws: Draws, heights: dict[int, float]) -> np.ndarray:
    """Sum cosines at multiples of an angle, of random phases, and of heights up to those given."""
    total = np.zeros(cycles.shape, np.float32)
    for k, height in heights.items():
        phase = draws.uniform(f"phase {k}", count=1)
        total += _column(draws, f"height {k}", 0, height) * cosine(cycles, k, phase)
    return total


def _mains(draws: Draws) -> np.ndarray:
    return np.where(draws.uniform("grid", count=1) < 0.5, 50, 60)


def _hum(signals: np.ndarray, batch: Batch, draws: Draws) -> np.ndarray:
    """Add mains hum, from a pure tone to a rectifier's buzz."""
    harmonics = np.arange(1, 25)
    mains = _mains(draws)
    heights = draws.uniform("heights", count=harmonics.size) * (harmonics * mains < batch.fs / 2)
    heights /= harmonics ** draws.uniform("fall", 0.3, 2, 1)
    lines = heights * np.exp(2j * np.pi * draws.uniform("phases", count=harmonics.size))
    period = np.fft.irfft(np.pad(lines, ((0, 0), (1, 0))), _HUM_POINTS, norm="forward")
    points = (mains * (_HUM_POINTS / batch.fs) * np.arange(batch.size)).astype(int) % _HUM_POINTS
    hum = np.take_along_axis(period.astype(np.float32), points, axis=1)
    return np.asarray(signals + 10 ** _column(draws, "level", -1, 0.7) * hum)


def _unbalance(signals: np.ndarray, batch: Batch, draws: Draws) -> np.ndarray:
    tones = _harmonics(_shaft_angle(batch), draws, {k: 1 / k for k in (1, 2, 3)})
    return np.asarray(signals + 10 ** _column(draws, "level", -0.5, 1) * tones)


def _gear(signals: np.ndarray, batch: Batch, draws: Draws) -> np.ndarray:
    angle = _shaft_angle(batch)
    most = np.clip(0.4 * batch.fs / batch.fr, 13, 200)
    mesh = np.rint(draws.log_uniform("teeth", 12, most))[:, np.newaxis] * angle
    tone = cosine(mesh) + np.maximum(_column(draws, "second", -0.7, 0.7), 0) * cosine(mesh, 2)
    tone *= 1 + _harmonics(angle, draws, {1: 1.0, 2: 0.3})
    return np.asarray(signals + 10 ** _column(draws, "level", -1, 0.7) * tone)


def _rub(signals: np.ndarray, batch: Batch, draws: Draws) -> np.ndarray:
    depths = {k: 0.3 * k**-0.5 for k in (1, 2, 3)}
    return np.asarray(signals * (1 + _harmonics(_shaft_angle(batch), draws, depths)))


def _knock(signals: np.ndarray, batch: Batch, draws: Draws) -> np.ndarray:
    draw = partial(_column, draws)
    since = np.arange(batch.size, dtype=np.float32) - np.floor(draw("start", 0, batch.size))
    longest = max(4, min(0.02 * batch.fs, batch.size / 25))
    decay = np.exp(-np.clip(since / (0.5 + longest * draw("decay") ** 3), 0, 50))
    ringing = np.cos(draw("pitch", 0.1, 2.7) * since)
    shape = np.where(draw("rings") < 0.5, ringing, draws.normal("rattle", batch.size))
    return np.asarray(signals + 10 ** draw("level", 0.5, 1.7) * (since >= 0) * decay * shape)


def _rings(cycles: np.ndarray, draws: Draws) -> np.ndarray:
    """Return one and the same ringing impact for each whole number that ``cycles`` passes."""
    draw = partial(_column, draws)
    period = (cycles.shape[1] - 1) / (cycles[:, -1:] - cycles[:, :1])
    since = ((cycles + draws.uniform("phase", count=1)) % 1 * period).astype(np.float32)
    pitch = draw("pitch", 0.15, 2.5)
    decay = np.maximum(pitch * 10 ** draw("damping", -1.8, -0.4), 4 / period.astype(np.float32))
    ringing = np.exp(-np.minimum(decay * since, 50)) * np.sin(pitch * since)
    # A slow train may have next to no impact within the window.
    spread = ringing.std(axis=1, keepdims=True) + 1e-3
    return np.asarray(10 ** draw("level", -1, 0.3) / spread * ringing)


def _tap(signals: np.ndarray, batch: Batch, draws: Draws) -> np.ndarray:
    """Add impacts that are locked to the shaft, as from a cracked tooth or a piston."""
    count = np.ceil(3 * draws.uniform("count", count=1) ** 2)
    return np.asarray(signals + _rings(count * _shaft_angle(batch), draws))


def _belt(signals: np.ndarray, batch: Batch, draws: Draws) -> np.ndarray:
    """Add the slap of a belt's joint, which is slower than the shaft."""
    order = draws.uniform("order", 0.25, 0.95, 1)
    return np.asarray(signals + _rings(order * _shaft_angle(batch), draws))


def _pickup(signals: np.ndarray, batch: Batch, draws: Draws) -> np.ndarray:
    """Add a thyristor's spikes, or let the magnetic pull modulate all, at twice the mains."""
    cycles = 2 * _mains(draws) / batch.fs * np.arange(batch.size)
    pulled = signals * (1 + _harmonics(cycles, draws, {1: 0.5, 2: 0.15}))
    spiked = signals + _rings(cycles, draws)
    return np.asarray(np.where(_column(draws, "kind") < 0.4, pulled, spiked))


def _vanes(signals: np.ndarray, batch: Batch, draws: Draws) -> np.ndarray:
    """Let the passing of a pump's or a fan's vanes modulate all."""
    passes = np.floor(draws.uniform("vanes", 3, 13, 1)) * _shaft_angle(batch)
    return np.asarray(signals * (1 + _harmonics(passes, draws, {1: 0.6, 2: 0.15})))


# Each change, with the share of the signals that get it.
_CHANGES: dict[str, tuple[float, Callable[[np.ndarray, Batch, Draws], np.ndarray]]] = {
    "hum": (0.2, _hum),
    "unbalance": (0.2, _unbalance),
    "gear": (0.3, _gear),
    "rub": (0.2, _rub),
    "knock": (0.35, _knock),
    "tap": (0.15, _tap),
    "belt": (0.1, _belt),
    "pickup": (0.15, _pickup),
    "vanes": (0.15, _vanes),
}
