"""A small transcription network, run in NumPy. training/ makes its weights.

One half looks at the whole spectrum, and hears drums and attacks. The other is convolutional over time and
pitch. Its arrays are (units, frames * PITCHES), so that a step in time is a shift by PITCHES.
"""

from functools import cache

import numpy as np

from midialign.compiled import kernel
from midialign.features.grid import GRID, ONSET_BINS, OVERSAMPLING, PITCHES
from midialign.features.inputs import inputs_of
from midialign.features.model import WEIGHTS, manifest
from midialign.features.spectra import Spectra

Weights = dict[str, np.ndarray]

# What each convolution reads of the layer before: rows of (frames later, semitones higher, first unit,
# units). The second hears slow attacks, the note that a legato leaves, and the notes that a tone may be an
# overtone of.
TAPS = {
    "pitch_near": np.array([(frames, 0, 0, 32) for frames in (-1, 0, 1)]),
    "pitch_far": np.array(
        [(frames, 0, 0, 24) for frames in (-3, 0, 3)]
        + [(0, semitones, 0, 4) for semitones in (-2, -1, 1, 2)]
        + [(0, semitones, 4, 4) for semitones in (-19, -12, 7, 12)]
    ),
}
CONTEXT = 5  # frames of input, on each side, that one frame of output depends on
DRUM_OUTPUTS = OVERSAMPLING * (ONSET_BINS - PITCHES)
_BLOCK_FRAMES = 70


@cache
def shipped_weights() -> Weights:
    if manifest()["grid"] != GRID:
        raise RuntimeError("the network was trained on another grid than that of features/grid.py")
    with WEIGHTS.open("rb") as file:
        return dict(np.load(file))


def transcribe(spectra: Spectra, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    """Logits that a pitch sounds (PITCHES, frames) and that each bin starts (ONSET_BINS, onset frames)."""
    frames = len(spectra.long)
    tones = np.empty((PITCHES, frames), np.float32)
    onsets = np.empty((ONSET_BINS, frames, OVERSAMPLING), np.float32)
    for first in range(0, frames, _BLOCK_FRAMES):
        count = min(_BLOCK_FRAMES, frames - first)
        by_pitch, by_frame = inputs_of(spectra.long, spectra.short, first - CONTEXT, count + 2 * CONTEXT)
        drums, shared, context = _whole_spectrum(by_frame, weights)
        _store(_each_pitch(by_pitch, context, weights), shared, drums, first, tones, onsets)
    return tones, onsets.reshape(ONSET_BINS, -1)


def _whole_spectrum(by_frame: np.ndarray, weights: Weights) -> list[np.ndarray]:
    """Drum outputs, a term that all pitches' outputs share, and the pitches' context."""

    def layer(name: str, values: np.ndarray) -> np.ndarray:
        return values @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    taps = layer("frame_time", np.maximum(layer("frame_in", by_frame), 0)).reshape(len(by_frame), 3, -1)
    out = layer("frame_out", np.maximum(taps[:-2, 0] + taps[1:-1, 1] + taps[2:, 2], 0))
    context, inner = DRUM_OUTPUTS + 1 + OVERSAMPLING, slice(CONTEXT - 1, 1 - CONTEXT)
    return [out[inner, :DRUM_OUTPUTS], out[inner, DRUM_OUTPUTS:context], out[:, context:]]


def _each_pitch(by_pitch: np.ndarray, context: np.ndarray, weights: Weights) -> np.ndarray:
    """(1 + OVERSAMPLING, frames * PITCHES). Every layer feeds the output as well as the next."""
    hidden = weights["pitch_in.weight"] @ by_pitch.reshape(len(by_pitch), -1)[:, PITCHES:-PITCHES]
    _add_and_rectify(hidden, weights["register"], context)
    margin = (CONTEXT - 1) * PITCHES
    out = weights["out.pitch_in.weight"] @ hidden[:, margin:-margin]
    for name, taps in TAPS.items():
        hidden = weights[f"{name}.weight"] @ _unfolded(hidden, taps)
        _add_and_rectify(
            hidden, weights[f"{name}_register"], np.zeros((hidden.shape[1] // PITCHES, len(hidden)), "f4")
        )
        margin -= taps[:, 0].max() * PITCHES
        out += weights[f"out.{name}.weight"] @ hidden[:, margin : hidden.shape[1] - margin]
    return out


@kernel
def _add_and_rectify(hidden: np.ndarray, register: np.ndarray, context: np.ndarray) -> None:
    """`register` is a bias for each unit and pitch, and `context` one for each frame and unit."""
    for unit in range(len(hidden)):
        bias = register[unit]
        for frame in range(len(context)):
            row, shared = hidden[unit, frame * PITCHES :], context[frame, unit]
            for pitch in range(PITCHES):
                value = row[pitch] + bias[pitch] + shared
                row[pitch] = value if value > 0 else np.float32(0)


@kernel
def _unfolded(hidden: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """The shifted copies of `hidden` that make a convolution one matrix product."""
    margin, rows = 0, 0
    for tap in range(len(taps)):
        margin, rows = max(margin, taps[tap, 0] * PITCHES), rows + taps[tap, 3]
    out, row = np.empty((rows, hidden.shape[1] - 2 * margin), np.float32), 0
    for tap in range(len(taps)):
        for unit in range(taps[tap, 2], taps[tap, 2] + taps[tap, 3]):
            source, target = hidden[unit, margin + taps[tap, 0] * PITCHES + taps[tap, 1] :], out[row]
            for index in range(len(target)):
                target[index] = source[index]
            row += 1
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
