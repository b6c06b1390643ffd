"""The paper's constant-Q spectrum: four octaves of semitones from MIDI note 36, as librosa computes it.

Every octave is the same bank of twelve filters, run at half the rate of the octave above.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from midialign.compiled import kernel

RATE, HOP = 22050, 1024
FRAME_SECONDS = HOP / RATE
LOWEST_NOTE, OCTAVES = 36, 4
_FIRST_DECIMATION = 4
_SIZE = 256  # samples in a frame, at each octave's own rate
_SPARSITY = 0.01  # the share of each filter's spectrum that librosa discards
_TAPS_PER_FACTOR = 16


def cqt(samples: np.ndarray) -> np.ndarray:
    """Magnitudes, shaped (frames, 48), of mono samples at RATE. Frame `n` is centred on sample `n * HOP`."""
    magnitudes = np.empty((1 + len(samples) // HOP, OCTAVES, 12), np.float32)
    signal, hop = samples.astype(np.float32, copy=False), HOP
    for depth in range(OCTAVES):
        factor = 2 if depth else _FIRST_DECIMATION
        signal, hop = _decimate(signal, factor), hop // factor
        frames = sliding_window_view(np.pad(signal, (_SIZE // 2, _SIZE)), _SIZE)[::hop][: len(magnitudes)]
        responses = (np.ascontiguousarray(frames) @ _filters()).view(np.complex64)
        magnitudes[:, OCTAVES - 1 - depth] = np.abs(responses) * np.float32(np.sqrt(HOP / hop))
    return magnitudes.reshape(len(magnitudes), -1)


@cache
def _filters() -> np.ndarray:
    """Hann-windowed sinusoids for one octave, shaped (samples, 12 pairs of real and imaginary parts)."""
    notes = LOWEST_NOTE + 12 * (OCTAVES - 1) + np.arange(12)
    frequencies = 440 * 2 ** ((notes - 69) / 12) * _FIRST_DECIMATION / RATE
    quality = (2 ** (1 / 6) + 1) / (2 ** (1 / 6) - 1)
    bank = np.zeros((12, _SIZE), complex)
    for row, frequency in zip(bank, frequencies, strict=True):
        length = quality / frequency
        times = np.arange(-length // 2, length // 2)
        window = np.hanning(len(times) + 1)[:-1]
        first = (_SIZE - len(times)) // 2
        row[first : first + len(times)] = np.exp(2j * np.pi * frequency * times) * window / window.sum()
        row *= np.sqrt(length)
    spectra = np.fft.fft(bank)[:, : _SIZE // 2 + 1]
    sizes = np.sort(np.abs(spectra))
    weakest = (np.cumsum(sizes, axis=1) < _SPARSITY * sizes.sum(axis=1, keepdims=True)).sum(axis=1)
    spectra[np.abs(spectra) < sizes[np.arange(12), weakest, None]] = 0
    return np.ascontiguousarray(np.fft.fft(spectra, _SIZE).T / _SIZE, np.complex64).view(np.float32)


def _decimate(signal: np.ndarray, factor: int) -> np.ndarray:
    """Only the lower half of the new band is used, so a short filter keeps aliases 110 dB down."""
    size = _TAPS_PER_FACTOR * factor
    taps = np.sinc((np.arange(size) - size // 2) / factor) * np.kaiser(size + 1, 12)[:-1]
    out = np.empty(-(-len(signal) // factor), np.float32)
    _convolve(np.pad(signal, size // 2), (taps / taps.sum()).astype(np.float32), factor, out)
    return out


@kernel
def _convolve(signal: np.ndarray, taps: np.ndarray, stride: int, out: np.ndarray) -> None:
    for index in range(len(out)):
        total, first = np.float32(0), np.uint64(index * stride)
        for tap in range(np.uint64(len(taps))):
            total += taps[tap] * signal[first + tap]
        out[index] = total
