"""Semitone spectra of a recording: a long window for pitch, and a short one for attacks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from midialign.compiled import kernel
from midialign.features.grid import HOP, OVERSAMPLING, RATE

LOWEST_BAND, BANDS = 24, 88  # MIDI pitches, up to the Nyquist frequency
LONG_WINDOW, _SHORT_WINDOW = 2048, 512
_BLOCK_SAMPLES = 1 << 16  # of windowed frames at a time, which stay in the processor's cache
_LEVEL_FRAMES = 65
_FLOOR = 3e-6  # power, against the loudest band nearby, at which the log scale levels off


@dataclass(frozen=True, eq=False)
class Spectra:
    """Log power against the local level, from 0 to about 3. Time is the first axis."""

    long: np.ndarray  # (frames, 2 * BANDS): each semitone, and the quarter tone above it
    short: np.ndarray  # (frames * OVERSAMPLING, BANDS)
    level: np.ndarray  # (frames,): the log of that local level, less its mean


def spectra_of(samples: np.ndarray, tuning: np.ndarray | float) -> Spectra:
    """`samples` are at RATE, and `tuning` is their offset in semitones, in all frames or in each."""
    frames = len(samples) // HOP + 1
    tuning = np.broadcast_to(tuning, frames)
    long = _band_power(samples, LONG_WINDOW, HOP, 0.5, tuning)
    short = _band_power(samples, _SHORT_WINDOW, HOP // OVERSAMPLING, 1.0, np.repeat(tuning, OVERSAMPLING))
    peaks = long.max(axis=1)
    window = np.hanning(_LEVEL_FRAMES)
    level = np.convolve(np.pad(peaks, _LEVEL_FRAMES // 2), window / window.sum(), "valid")
    gains = (1 / (_FLOOR * (level + 0.01 * level.mean()) + 1e-30)).astype(np.float32)
    for power in (long, short.reshape(frames, -1)):
        power *= gains[:, None]
        power += 1
        np.log(power, out=power)
        power *= 0.25
    return Spectra(long, short, np.log(gains).mean() - np.log(gains))


@cache
def _window(size: int) -> np.ndarray:
    return np.hanning(size + 1)[:-1].astype(np.float32)


def transforms(samples: np.ndarray, size: int, hop: int, count: int) -> Iterator[tuple[int, np.ndarray]]:
    """Blocks of a centred Fourier transform, (bins, frames), each with the index of its first frame."""
    step = _BLOCK_SAMPLES // size + 8  # not a power of two, whose strides would collide in the cache
    windowed, out = np.empty((step, size), np.float32), np.empty((size // 2 + 1, step), np.complex64)
    for first in range(0, count, step):
        _cut_frames(samples, first * hop - size // 2, hop, _window(size), windowed)
        # Without a norm, NumPy transforms in double precision, at a fifth of the speed.
        np.fft.rfft(windowed, norm="forward", out=out.T)  # type: ignore[arg-type]
        yield first, out


def _band_power(samples: np.ndarray, size: int, hop: int, step: float, tuning: np.ndarray) -> np.ndarray:
    """(frames, bands) of power, in bands `step` semitones apart. `tuning` has a value for each frame."""
    centres = 440 * 2 ** ((LOWEST_BAND + np.arange(0, BANDS, step) - 69) / 12) * size / RATE
    power = np.empty((len(tuning), len(centres)), np.float32)
    for first, block in transforms(samples, size, hop, len(tuning)):
        out = power[first : first + block.shape[1]]
        tuned = centres * 2 ** (tuning[first + len(out) // 2] / 12)
        _sum_bands(block.view(np.float32), tuned, 2 ** (step / 12) - 1, out)
    return power


@kernel
def _cut_frames(samples: np.ndarray, start: int, hop: int, window: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        at = start + row * hop
        low, high = max(0, -at), min(len(window), len(samples) - at)
        if low > 0 or high < len(window):
            out[row] = 0
        source, shape, target = samples[at + low :], window[low:], out[row, low:]
        for index in range(high - low):
            target[index] = source[index] * shape[index]


@kernel
def _sum_bands(block: np.ndarray, centres: np.ndarray, spacing: float, out: np.ndarray) -> None:
    """Triangular bands that reach their neighbours' centres, or the next bin if that is further.

    `block` has real and imaginary parts side by side. Each weight is applied to many frames at once.
    """
    sums = np.zeros((out.shape[1], block.shape[1]), np.float32)
    for band in range(len(centres)):
        centre, width, target = centres[band], max(1.0, centres[band] * spacing), sums[band]
        for at in range(int(centre - width) + 1, min(int(centre + width) + 1, len(block))):
            source, weight = block[at], np.float32(1 - abs(at - centre) / width)
            for part in range(block.shape[1]):
                target[part] += weight * source[part] * source[part]
    for frame in range(len(out)):
        real, imaginary = np.uint64(2 * frame), np.uint64(2 * frame + 1)
        for band in range(out.shape[1]):
            out[frame, band] = sums[band, real] + sums[band, imaginary]
