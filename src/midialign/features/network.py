"""A small transcription network, run in NumPy. training/ makes its weights.

One half looks at the whole spectrum, and hears drums and attacks. The other slides over the pitches.
"""

from functools import cache

import numpy as np

from midialign.compiled import kernel
from midialign.features.grid import GRID, ONSET_BINS, OVERSAMPLING, PITCHES
from midialign.features.inputs import inputs_of
from midialign.features.model import WEIGHTS, manifest
from midialign.features.spectra import Spectra

CONTEXT = 2  # frames of input, on each side, that one frame of output depends on
DRUM_OUTPUTS = OVERSAMPLING * (ONSET_BINS - PITCHES)
_BLOCK_FRAMES = 60


@cache
def _weights() -> dict[str, np.ndarray]:
    if manifest()["grid"] != GRID:
        raise RuntimeError("the network was trained on another grid than that of features/grid.py")
    with WEIGHTS.open("rb") as file:
        weights = dict(np.load(file))
    weights["register"] = np.ascontiguousarray(weights["register"].T)
    return weights


def transcribe(spectra: Spectra) -> tuple[np.ndarray, np.ndarray]:
    """Logits that a pitch sounds (PITCHES, frames) and each bin starts (ONSET_BINS, onset frames)."""
    frames = len(spectra.long)
    tones, onsets = (
        np.empty((PITCHES, frames), np.float32),
        np.empty((ONSET_BINS, frames, OVERSAMPLING), np.float32),
    )
    for first in range(0, frames, _BLOCK_FRAMES):
        count = min(_BLOCK_FRAMES, frames - first)
        by_pitch, by_frame = inputs_of(spectra.long, spectra.short, first - CONTEXT, count + 2 * CONTEXT)
        drums, shared, context = _whole_spectrum(by_frame)
        _store(_each_pitch(by_pitch, context), shared, drums, first, tones, onsets)
    return tones, onsets.reshape(ONSET_BINS, -1)


def _whole_spectrum(by_frame: np.ndarray) -> list[np.ndarray]:
    """Drum outputs, a term that all pitches' outputs share, and the pitches' context."""
    weights = _weights()

    def layer(name: str, values: np.ndarray) -> np.ndarray:
        return values @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    taps = layer("frame_time", np.maximum(layer("frame_in", by_frame), 0)).reshape(len(by_frame), 3, -1)
    out = layer("frame_out", np.maximum(taps[:-2, 0] + taps[1:-1, 1] + taps[2:, 2], 0))
    context = DRUM_OUTPUTS + 1 + OVERSAMPLING
    return [out[1:-1, :DRUM_OUTPUTS], out[1:-1, DRUM_OUTPUTS:context], out[:, context:]]


def _each_pitch(by_pitch: np.ndarray, context: np.ndarray) -> np.ndarray:
    """(1 + OVERSAMPLING, frames * PITCHES). On that shared axis, a step in time is a shift by PITCHES."""
    weights = _weights()
    hidden = weights["pitch_in.weight"] @ by_pitch.reshape(len(by_pitch), -1)[:, PITCHES:-PITCHES]
    _add_and_rectify(hidden, weights["register"], context)
    narrow = _sum_taps(weights["pitch_time.weight"] @ hidden)
    return weights["pitch_out.weight"] @ narrow + weights["pitch_skip.weight"] @ hidden[:, PITCHES:-PITCHES]


@kernel
def _add_and_rectify(hidden: np.ndarray, register: np.ndarray, context: np.ndarray) -> None:
    for unit in range(len(hidden)):
        bias = register[unit]
        for frame in range(len(context)):
            row, shared = hidden[unit, frame * PITCHES :], context[frame, unit]
            for pitch in range(PITCHES):
                value = row[pitch] + bias[pitch] + shared
                row[pitch] = value if value > 0 else np.float32(0)


@kernel
def _sum_taps(taps: np.ndarray) -> np.ndarray:
    units, size = len(taps) // 3, taps.shape[1] - 2 * PITCHES
    out = np.empty((units, size), np.float32)
    for unit in range(units):
        before, now, after = taps[unit], taps[units + unit, PITCHES:], taps[2 * units + unit, 2 * PITCHES :]
        for index in range(size):
            value = before[index] + now[index] + after[index]
            out[unit, index] = value if value > 0 else np.float32(0)
    return out


@kernel
def _store(
    out: np.ndarray, shared: np.ndarray, drums: np.ndarray, first: int, tones: np.ndarray, onsets: np.ndarray
) -> None:
    for pitch in range(PITCHES):
        for frame in range(len(shared)):
            at = frame * PITCHES + pitch
            tones[pitch, first + frame] = out[0, at] + shared[frame, 0]
            for subframe in range(OVERSAMPLING):
                onsets[pitch, first + frame, subframe] = out[1 + subframe, at] + shared[frame, 1 + subframe]
    for drum in range(ONSET_BINS - PITCHES):
        for frame in range(len(shared)):
            for subframe in range(OVERSAMPLING):
                onsets[PITCHES + drum, first + frame, subframe] = drums[
                    frame, subframe * (ONSET_BINS - PITCHES) + drum
                ]
