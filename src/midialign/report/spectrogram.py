"""A picture of a recording on the piano roll's axes.

A plain spectrogram smears each attack backwards in time, which would make every note look late. This
one moves each bin's energy to the time and frequency that it really has ("reassignment").
"""

import av
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

RATE = 8000
HIGHEST_PITCH = 106  # the last one below half of RATE
_WINDOW, _HOP = 1024, 128
_ROWS = 4  # a semitone
_LEVEL_COLUMNS = 125  # brightness follows the level over this many columns each way
_MARGIN = _LEVEL_COLUMNS + _WINDOW // _HOP
_RANGE_DB = 34
_QUIETEST_LEVEL = 1e-3  # of the recording's mean power; anything softer is shown as soft
_FAINTEST = 3e-5  # of its frame's strongest bin; a weaker one would not show
_QUANTIZER = "5"  # JPEG's, from 2 (best) to 31

_OFFSETS = np.arange(_WINDOW) - _WINDOW // 2
_ANGLES = 2 * np.pi * _OFFSETS / _WINDOW
_HANN = (1 + np.cos(_ANGLES)) / _WINDOW
# The window; its slope, scaled to give a shift in bins; and its moment, to give one in columns.
_WINDOWS = np.array([_HANN, -np.sin(_ANGLES) / _WINDOW, _HANN * _OFFSETS / _HOP], np.float32)


def picture(
    samples: np.ndarray, start: float, seconds: float, pitches: range, *, cents: float, power: float
) -> np.ndarray:
    """Bytes shaped (rows, columns), highest pitch first, for part of a recording of mean `power`."""
    columns = round(seconds * RATE / _HOP)
    first = round(start * RATE) + _HOP // 2 - _MARGIN * _HOP - _WINDOW // 2
    excerpt = np.zeros((columns + 2 * _MARGIN - 1) * _HOP + _WINDOW, np.float32)
    known = samples[max(first, 0) : first + len(excerpt)]
    excerpt[max(-first, 0) :][: len(known)] = known
    energy = _blurred(_reassigned(sliding_window_view(excerpt, _WINDOW)[::_HOP], pitches, cents))

    smoothing = np.hanning(2 * _LEVEL_COLUMNS + 1)
    level = (
        1.5 * np.convolve(energy.max(axis=0), smoothing / smoothing.sum(), "same") + _QUIETEST_LEVEL * power
    )
    decibels = 10 * np.log10((energy / (level + 1e-30))[::-1, _MARGIN:-_MARGIN] + 1e-9)
    return (255 * np.clip(1 + decibels / _RANGE_DB, 0, 1) ** 1.8).astype(np.uint8)


def jpeg(image: np.ndarray) -> bytes:
    """A grey picture as a JPEG file."""
    codec = av.CodecContext.create("mjpeg", "w")
    assert isinstance(codec, av.VideoCodecContext)
    codec.height, codec.width = image.shape
    codec.pix_fmt, codec.options = "yuvj420p", {"qmin": _QUANTIZER, "qmax": _QUANTIZER}
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="gray")
    return b"".join(map(bytes, [*codec.encode(frame), *codec.encode(None)]))


def _reassigned(frames: np.ndarray, pitches: range, cents: float) -> np.ndarray:
    """Energy shaped (rows, frames), lowest pitch first."""
    plain, sloped, timed = (np.fft.rfft(frames * window) for window in _WINDOWS)
    power = plain.real**2 + plain.imag**2
    highest = int(440 * 2 ** ((pitches.stop - 69) / 12) * _WINDOW / RATE) + 4
    frame, band = np.nonzero(power[:, :highest] > _FAINTEST * power.max(axis=1, keepdims=True) + 1e-20)
    inverse = 1 / plain[frame, band]
    hertz = np.maximum(band - (sloped[frame, band] * inverse).imag, 1) * (RATE / _WINDOW)
    columns = frame + (timed[frame, band] * inverse).real
    rows = (69 + 12 * np.log2(hertz / 440) - cents / 100 - pitches.start + 0.5) * _ROWS - 0.5
    height, width = len(pitches) * _ROWS, len(frames)
    inside = (rows >= 0) & (rows < height - 1) & (columns >= 0) & (columns < width - 1)
    rows, columns, weights = rows[inside], columns[inside], power[frame, band][inside]
    cells, upper = rows.astype(int) * width + np.rint(columns).astype(int), weights * (rows % 1)
    energy = np.bincount(cells, weights - upper, height * width) + np.bincount(
        cells + width, upper, height * width
    )
    return energy.reshape(height, width).astype(np.float32)


def _blurred(energy: np.ndarray) -> np.ndarray:
    """Softened along both axes, so that noise fades while the lines of tones and attacks remain."""
    padded = np.pad(energy, 1)
    across = padded[:, :-2] + 2 * padded[:, 1:-1] + padded[:, 2:]
    return (across[:-2] + 2 * across[1:-1] + across[2:]) / 16
