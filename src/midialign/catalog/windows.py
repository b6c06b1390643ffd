"""Eleven seconds of harmony as one vector, from a reduction or from a recording.

A window is rotated to the key that its notes suggest, so a recording need not be tried in all twelve. Nothing
here is learned from a catalog, so a song's vectors never change.
"""

from dataclasses import dataclass

import numpy as np

from midialign.catalog.reduction import Reduction
from midialign.compiled import kernel
from midialign.features.activations import Activations
from midialign.features.grid import FRAME_SECONDS, OVERSAMPLING, PITCHES

_FRAMES, _STEPS, _TERMS = 4, 60, 16  # frames a step, steps a window, cosine terms a pitch class
DIMENSIONS = 12 * _TERMS
STEP_SECONDS = _FRAMES * FRAME_SECONDS
SPEEDS = np.geomspace(0.69, 1.45, 13)  # MIDI seconds in a second of the recording

_SONG_HOP, _QUERY_HOP = 13, 2  # steps
_MOST_QUERY_CENTRES = 160
_SAME = 0.93  # windows of one song that are more alike than this are kept once
_MEMORY = 256  # how many windows back that is checked
_KEY_DOUBT, _MOST_KEYS = 0.12, 4  # a recording's window is also tried in keys that fit this much worse

_ORDERS = np.arange(_TERMS)[:, None]
# Slow terms carry most of the energy and say least about the song, so they are scaled down.
_BASIS = np.cos(np.pi * _ORDERS * (np.arange(_STEPS) + 0.5) / _STEPS) * np.sqrt(_ORDERS + 1)
_BASIS = (_BASIS * np.where(_ORDERS == 0, 0.7, 1)).astype(np.float32)
_SCALES = np.stack(
    [np.roll([1.2, 0, 1, 0, 1.1, 0.8, 0, 1.1, 0, 1.1, 0, 0.8], key) for key in range(12)], axis=1
)
_REGISTER = np.interp(np.arange(PITCHES), [14, 24], [1.5, 1]).astype(np.float32)  # versions share their bass


@dataclass(frozen=True, eq=False)
class Windows:
    """One row a window."""

    vectors: np.ndarray  # (windows, DIMENSIONS), of unit length
    keys: np.ndarray  # the semitones that each was rotated down by
    times: np.ndarray  # of the centres, in seconds
    speeds: np.ndarray


def song_windows(reduction: Reduction) -> Windows:
    """A song's distinct windows, at its own tempo."""
    chroma = np.zeros(((reduction.starts + reduction.lengths).max(initial=0) // _FRAMES + 1, 12), np.float32)
    _draw(reduction.starts, reduction.lengths, reduction.bins, _REGISTER, chroma)
    centres = _centres(len(chroma), _SONG_HOP)
    terms, centres, speeds = _terms(_harmony(chroma), centres, np.ones(1))
    keys = (terms[:, 0] @ _SCALES).argmax(axis=1)
    vectors = _rotated(terms, keys)
    keep = _distinct(vectors, keys, _SAME, _MEMORY)
    return Windows(vectors[keep], keys[keep], centres[keep] * STEP_SECONDS, speeds[keep])


def recording_windows(activations: Activations) -> Windows:
    """Windows all along a recording, at every speed, each in its likeliest keys."""
    starts = (
        _FRAMES * OVERSAMPLING * pooled_probabilities(activations.onsets[:PITCHES], _FRAMES * OVERSAMPLING)
    )
    pitches = _REGISTER[:, None] * (pooled_probabilities(activations.tones, _FRAMES) + starts)
    chroma = pitches.reshape(PITCHES // 12, 12, starts.shape[1]).sum(axis=0).T
    centres = _centres(len(chroma), max(_QUERY_HOP, len(chroma) / _MOST_QUERY_CENTRES))
    terms, centres, speeds = _terms(_harmony(chroma), centres, SPEEDS)
    fits = terms[:, 0] @ _SCALES
    ranked = np.sort(fits, axis=1)
    rows, keys = np.nonzero(fits >= np.maximum(ranked[:, -_MOST_KEYS], ranked[:, -1] - _KEY_DOUBT)[:, None])
    return Windows(_rotated(terms[rows], keys), keys, centres[rows] * STEP_SECONDS, speeds[rows])


def pooled_probabilities(log_odds: np.ndarray, size: int) -> np.ndarray:
    """The mean chance in each run of `size` along the rows."""
    steps, mean = log_odds.shape[1] // size, np.full(size, 1 / size, np.float32)
    rows = (np.tanh(0.5 * row[: steps * size]).reshape(steps, size) @ mean for row in log_odds)
    return np.maximum(0.5 + 0.5 * np.stack(list(rows)), 0)


def _centres(steps: int, hop: float) -> np.ndarray:
    margin = min(_STEPS // 3, steps // 4)
    return np.arange(margin, steps - margin, hop)


def _harmony(chroma: np.ndarray) -> np.ndarray:
    """Each step's contrast between pitch chroma, with loud and soft steps made more alike."""
    contrast = np.sqrt(chroma + np.float32(0.1)) - np.sqrt(np.float32(0.1))
    contrast -= contrast.mean(axis=1, keepdims=True)
    sizes = np.linalg.norm(contrast, axis=1, keepdims=True)
    return np.ascontiguousarray(contrast / np.sqrt(sizes + 0.2 * sizes.sum() / max(len(sizes), 1) + 1e-6))


def _terms(harmony: np.ndarray, centres: np.ndarray, speeds: np.ndarray) -> tuple[np.ndarray, ...]:
    """(windows, _TERMS, 12) of unit size at each centre and speed, with those two. Silence has no windows."""
    centres, speeds = (grid.ravel() for grid in np.meshgrid(centres.astype(float), speeds))
    terms = _BASIS @ _resampled(harmony, centres, speeds, _STEPS)
    sizes = np.sqrt(np.einsum("ijk,ijk->i", terms, terms))
    sound = sizes > 1e-3
    return terms[sound] / sizes[sound, None, None], centres[sound], speeds[sound]


def _rotated(terms: np.ndarray, keys: np.ndarray) -> np.ndarray:
    rotated = np.empty_like(terms)
    for key in np.unique(keys):
        rotated[keys == key] = terms[keys == key][:, :, (np.arange(12) + key) % 12]
    return rotated.reshape(-1, DIMENSIONS)


@kernel
def _draw(
    starts: np.ndarray, lengths: np.ndarray, bins: np.ndarray, register: np.ndarray, chroma: np.ndarray
) -> None:
    """Add each note's onset, and its share of each step in which its pitch was not already sounding."""
    silent_from = np.zeros(PITCHES, np.int64)
    for note in range(len(starts)):
        note_bin, start = bins[note], np.int64(starts[note])
        if note_bin < PITCHES:
            chroma[start // _FRAMES, note_bin % 12] += register[note_bin]
            for frame in range(max(start, silent_from[note_bin]), start + lengths[note]):
                chroma[frame // _FRAMES, note_bin % 12] += register[note_bin] / _FRAMES
            silent_from[note_bin] = max(silent_from[note_bin], start + lengths[note])


@kernel
def _resampled(harmony: np.ndarray, centres: np.ndarray, speeds: np.ndarray, steps: int) -> np.ndarray:
    """(windows, steps, 12), by linear interpolation, with zeros beyond the ends."""
    out = np.zeros((len(centres), steps, 12), np.float32)
    for window in range(len(centres)):
        for step in range(steps):
            at = centres[window] + (step - steps // 2) / speeds[window]
            if 0 <= at < len(harmony) - 1:
                before, share = int(at), np.float32(at - int(at))
                for note_bin in range(12):
                    low, high = harmony[before, note_bin], harmony[before + 1, note_bin]
                    out[window, step, note_bin] = low + share * (high - low)
    return out


@kernel
def _distinct(vectors: np.ndarray, keys: np.ndarray, same: float, memory: int) -> np.ndarray:
    """Which windows are unlike all those kept, in the same key, among the `memory` before."""
    keep = np.ones(len(vectors), np.bool_)
    for window in range(len(vectors)):
        for other in range(max(window - memory, 0), window):
            if keep[other] and keys[other] == keys[window]:
                product = np.float32(0)
                for index in range(vectors.shape[1]):
                    product += vectors[window, index] * vectors[other, index]
                if product > same:
                    keep[window] = False
                    break
    return keep
