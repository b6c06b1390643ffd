"""Semitone spectra of a recording: a long window for pitch, and a short one for attacks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from midialign.compiled import kernel
from midialign.features.grid import HOP, OVERSAMPLING, RATE

LOWEST_BAND, BANDS = 24, 88  # MIDI pitches, up to the Nyquist frequency
_LONG, _SHORT = 2048, 512
_BLOCK_SAMPLES = 1 << 16  # of windowed frames at a time, which stay in the processor's cache
_LEVEL_FRAMES = 65
_FLOOR = 3e-6  # power, against the loudest band nearby, at which the log scale levels off
_TUNING_FRAMES = 300


@dataclass(frozen=True, eq=False)
class Spectra:
    """Log power against the local level, from 0 to about 3. Time is the first axis."""

    long: np.ndarray  # (frames, 2 * BANDS): each semitone, and the quarter tone above it
    short: np.ndarray  # (frames * OVERSAMPLING, BANDS)


def spectra_of(samples: np.ndarray, tuning: float) -> Spectra:
    """`samples` are at RATE, and `tuning` is their offset in semitones."""
    frames = len(samples) // HOP + 1
    long = _band_power(samples, _LONG, HOP, frames, tuning + np.arange(2 * BANDS) / 2)
    short = _band_power(
        samples, _SHORT, HOP // OVERSAMPLING, frames * OVERSAMPLING, tuning + np.arange(BANDS)
    )
    peaks = long.max(axis=1)
    window = np.hanning(_LEVEL_FRAMES)
    level = np.convolve(np.pad(peaks, _LEVEL_FRAMES // 2), window / window.sum(), "valid")
    gains = (1 / (_FLOOR * (level + 0.01 * level.mean()) + 1e-30)).astype(np.float32)
    for power in (long, short.reshape(frames, -1)):
        power *= gains[:, None]
        power += 1
        np.log(power, out=power)
        power *= 0.25
    return Spectra(long, short)


def tuning_of(samples: np.ndarray) -> float:
    """How far the spectral peaks lie from equal temperament at A = 440 Hz, in semitones from -0.5 to 0.5."""
    hop = max(_LONG // 2, len(samples) // _TUNING_FRAMES)
    first_bin, last_bin = 36, 500
    blocks = _transforms(samples, _LONG, hop, len(samples) // hop + 1)
    magnitudes = np.vstack([np.abs(block[first_bin:last_bin].T) for _, block in blocks])
    logs = np.log(magnitudes + 1e-12)
    left, middle, right = logs[:, :-2], logs[:, 1:-1], logs[:, 2:]
    peak = (middle > left) & (middle > right)
    left, middle, right = left[peak], middle[peak], right[peak]
    bins = np.nonzero(peak)[1] + first_bin + 1 + 0.5 * (left - right) / ((left - middle) + (right - middle))
    turns = 2 * np.pi * 12 * np.log2(bins * RATE / _LONG / 440).astype(np.float32)
    weights = np.exp(middle)
    return float(np.arctan2(weights @ np.sin(turns), weights @ np.cos(turns)) / (2 * np.pi))


@cache
def _window(size: int) -> np.ndarray:
    return np.hanning(size + 1)[:-1].astype(np.float32)


def _transforms(samples: np.ndarray, size: int, hop: int, count: int) -> Iterator[tuple[int, np.ndarray]]:
    """Blocks of a centred Fourier transform, (bins, frames), each with the index of its first frame."""
    step = _BLOCK_SAMPLES // size + 8  # not a power of two, whose strides would collide in the cache
    windowed, out = np.empty((step, size), np.float32), np.empty((size // 2 + 1, step), np.complex64)
    for first in range(0, count, step):
        _cut_frames(samples, first * hop - size // 2, hop, _window(size), windowed)
        # Without a norm, NumPy transforms in double precision, at a fifth of the speed.
        np.fft.rfft(windowed, norm="forward", out=out.T)  # type: ignore[arg-type]
        yield first, out


def _band_power(samples: np.ndarray, size: int, hop: int, count: int, semitones: np.ndarray) -> np.ndarray:
    """Power in triangular bands that reach their neighbours' centres, or the next bin if that is further."""
    centres = 440 * 2 ** ((LOWEST_BAND + semitones - 69) / 12) * size / RATE
    widths = np.maximum(1, centres * (2 ** ((semitones[1] - semitones[0]) / 12) - 1))
    weights = np.maximum(0, 1 - np.abs(np.arange(size // 2 + 1) - centres[:, None]) / widths[:, None])
    bands, bins = np.nonzero(weights)
    weights = weights[bands, bins].astype(np.float32)
    power = np.empty((count, len(centres)), np.float32)
    for first, block in _transforms(samples, size, hop, count):
        _sum_bands(block.view(np.float32), bands, bins, weights, power[first : first + block.shape[1]])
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
def _sum_bands(
    block: np.ndarray, bands: np.ndarray, bins: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """`block` has real and imaginary parts side by side. Each weight is applied to many frames at once."""
    sums = np.zeros((out.shape[1], block.shape[1]), np.float32)
    for entry in range(len(weights)):
        target, source, weight = sums[bands[entry]], block[bins[entry]], weights[entry]
        for part in range(block.shape[1]):
            target[part] += weight * source[part] * source[part]
    for frame in range(len(out)):
        real, imaginary = np.uint64(2 * frame), np.uint64(2 * frame + 1)
        for band in range(out.shape[1]):
            out[frame, band] = sums[band, real] + sums[band, imaginary]
