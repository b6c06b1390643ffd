"""Eleven seconds of music as one vector, from a reduction or from a recording.

Harmony, bass and melody are each the slow cosine terms of a chroma. They are rotated to the key that the
harmony suggests, so a recording need not be tried in all twelve. Rhythm is the spectrum of the onsets, and
is all that a file of drums alone has. Nothing here is learned from a catalog, so a song's vectors never
change.
"""

from dataclasses import dataclass

import numpy as np

from midialign.catalog.reduction import Reduction
from midialign.compiled import kernel
from midialign.features.activations import Activations
from midialign.features.grid import FRAME_SECONDS, KICK, OVERSAMPLING, PITCHES, SNARE

VERSION = 2  # of the vectors; an index of others is made anew
_FRAMES, _STEPS = 4, 60  # frames a step, steps a window
STEP_SECONDS = _FRAMES * FRAME_SECONDS
SPEEDS = np.geomspace(0.69, 1.45, 13)  # MIDI seconds in a second of the recording

_SONG_HOP, _QUERY_HOP = 11, 3  # steps
_MOST_QUERY_CENTRES, _RHYTHM_QUERY_SHARE = 110, 8
_SAME = 0.93  # windows of one song that are more alike than this are kept once
_MEMORY = 256  # how many windows back that is checked
_KEY_DOUBT, _MOST_KEYS = 0.12, 4  # a recording's window is also tried in keys that fit this much worse

# For harmony, bass and melody: the weight of each pitch, the number of terms, and their share of the vector.
_REGISTERS = np.array(
    [
        np.interp(np.arange(PITCHES), *each)
        for each in (([14, 24], [1.5, 1]), ([18, 26], [1, 0]), ([26, 36], [0, 1]))
    ],
    np.float32,
)
_TERMS, _WEIGHTS, _RHYTHM_WEIGHT = (12, 8, 8), (1.0, 0.45, 0.55), 0.38
_RHYTHM_HERTZ = np.geomspace(0.9, 7.2, 24)
DIMENSIONS = 12 * sum(_TERMS) + 2 * len(_RHYTHM_HERTZ)

_ORDERS = np.arange(max(_TERMS))[:, None]
# Slow terms carry most of the energy and say least about the song, so they are scaled down.
_BASIS = np.cos(np.pi * _ORDERS * (np.arange(_STEPS) + 0.5) / _STEPS) * np.sqrt(_ORDERS + 1)
_BASIS = (_BASIS * np.where(_ORDERS == 0, 0.7, 1)).astype(np.float32)
_BANDS = np.log(np.fft.rfftfreq(_STEPS * _FRAMES, FRAME_SECONDS)[1:, None] / _RHYTHM_HERTZ)
_BANDS = np.maximum(1 - np.abs(_BANDS) / np.log(_RHYTHM_HERTZ[1] / _RHYTHM_HERTZ[0]), 0).astype(np.float32)
_SCALES = np.stack(
    [np.roll([1.2, 0, 1, 0, 1.1, 0.8, 0, 1.1, 0, 1.1, 0, 0.8], key) for key in range(12)], axis=1
)


@dataclass(frozen=True, eq=False)
class Windows:
    """One row a window."""

    vectors: np.ndarray  # (windows, DIMENSIONS), of unit length
    keys: np.ndarray  # the semitones that each was rotated down by
    times: np.ndarray  # of the centres, in seconds
    speeds: np.ndarray


def song_windows(reduction: Reduction) -> Windows:
    """A song's distinct windows, at its own tempo."""
    steps = (reduction.starts + reduction.lengths).max(initial=0) // _FRAMES + 1
    roll, onsets = np.zeros((steps, PITCHES), np.float32), np.zeros((steps * _FRAMES, 3), np.float32)
    _draw(reduction.starts, reduction.lengths, reduction.bins, roll, onsets)
    centres = _centres(steps, _SONG_HOP)
    speeds = np.ones(len(centres))
    terms, rhythms = _terms(roll, centres, speeds), _rhythms(onsets, centres, speeds)
    keys = (terms[:, 0] @ _SCALES).argmax(axis=1)
    vectors = _vectors(terms, keys, rhythms)
    keep = _distinct(vectors, keys, _SAME, _MEMORY) & (
        terms.any(axis=(1, 2)) if roll.any() else rhythms.any(axis=1)
    )
    return Windows(vectors[keep], keys[keep], centres[keep] * STEP_SECONDS, speeds[keep])


def recording_windows(activations: Activations) -> Windows:
    """Windows all along a recording, at every speed and in the likeliest keys; and some of rhythm alone."""
    starts = OVERSAMPLING * pooled_probabilities(activations.onsets[: SNARE + 1], OVERSAMPLING).T
    steps = len(starts) // _FRAMES
    roll = starts[: steps * _FRAMES, :PITCHES].reshape(steps, _FRAMES, PITCHES).sum(axis=1)
    roll += pooled_probabilities(activations.tones, _FRAMES).T
    onsets = np.c_[starts[:, :PITCHES].sum(axis=1), starts[:, KICK], starts[:, SNARE]]
    centres = _centres(steps, max(_QUERY_HOP, steps / _MOST_QUERY_CENTRES))
    centres, speeds = (grid.ravel() for grid in np.meshgrid(centres, SPEEDS))
    terms, rhythms = _terms(roll, centres, speeds), _rhythms(onsets, centres, speeds)
    fits = terms[:, 0] @ _SCALES
    ranked = np.sort(fits, axis=1)
    is_likely = fits >= np.maximum(ranked[:, -_MOST_KEYS], ranked[:, -1] - _KEY_DOUBT)[:, None]
    rows, keys = np.nonzero(is_likely & terms[:, 0].any(axis=1, keepdims=True))
    vectors = _vectors(terms[rows], keys, rhythms[rows])

    drums = np.flatnonzero(rhythms.any(axis=1))[::_RHYTHM_QUERY_SHARE]
    vectors = np.vstack([vectors, _vectors(0 * terms[drums], 0 * drums, rhythms[drums])])
    rows, keys = np.r_[rows, drums], np.r_[keys, 0 * drums]
    return Windows(vectors, keys, centres[rows] * STEP_SECONDS, speeds[rows])


def pooled_probabilities(log_odds: np.ndarray, size: int) -> np.ndarray:
    """The mean chance in each run of `size` along the rows."""
    steps, mean = log_odds.shape[1] // size, np.full(size, 1 / size, np.float32)
    rows = (np.tanh(0.5 * row[: steps * size]).reshape(steps, size) @ mean for row in log_odds)
    return np.maximum(0.5 + 0.5 * np.stack(list(rows)), 0)


def _centres(steps: int, hop: float) -> np.ndarray:
    margin = min(_STEPS // 3, steps // 4)
    return np.arange(margin, steps - margin, hop, dtype=float)


def _contrasts(chroma: np.ndarray) -> np.ndarray:
    """Each step's contrast between pitch classes, with loud and soft steps made more alike."""
    contrast = np.sqrt(chroma + np.float32(0.1)) - np.sqrt(np.float32(0.1))
    contrast -= contrast.mean(axis=1, keepdims=True)
    sizes = np.linalg.norm(contrast, axis=1, keepdims=True)
    return np.ascontiguousarray(contrast / np.sqrt(sizes + 0.2 * sizes.sum() / max(len(sizes), 1) + 1e-6))


def _unit(values: np.ndarray) -> np.ndarray:
    """Each row at length 1, or 0 if it is silent."""
    sizes = np.sqrt(np.square(values).sum(axis=tuple(range(1, values.ndim)), keepdims=True))
    return values * ((sizes > 1e-3) / (sizes + 1e-9))


def _terms(roll: np.ndarray, centres: np.ndarray, speeds: np.ndarray) -> np.ndarray:
    """(windows, terms, 12): those of the harmony, then of the bass and of the melody."""
    parts = []
    for register, count, weight in zip(_REGISTERS, _TERMS, _WEIGHTS, strict=True):
        chroma = (roll * register).reshape(len(roll), PITCHES // 12, 12).sum(axis=1)
        parts.append(weight * _unit(_BASIS[:count] @ _resampled(_contrasts(chroma), centres, speeds, _STEPS)))
    return np.concatenate(parts, axis=1)


def _rhythms(onsets: np.ndarray, centres: np.ndarray, speeds: np.ndarray) -> np.ndarray:
    """From the pitched onsets, kicks and snares of each frame: how all of them pulse, and the backbeat."""
    pitched, kicks, snares = np.sqrt(onsets.T + np.float32(0.1))
    envelopes = np.c_[0.5 * pitched + kicks + snares, kicks - snares]
    envelopes -= envelopes.sum(axis=0) / max(len(envelopes), 1)
    spectra = np.fft.rfft(
        _resampled(envelopes, centres * _FRAMES, speeds, _STEPS * _FRAMES), axis=1, norm="ortho"
    )[:, 1:]
    bands = np.sqrt((np.square(spectra.real) + np.square(spectra.imag)).transpose(0, 2, 1) @ _BANDS)
    return _unit(bands - bands.mean(axis=2, keepdims=True)).reshape(len(centres), 2 * len(_RHYTHM_HERTZ))


def _vectors(terms: np.ndarray, keys: np.ndarray, rhythms: np.ndarray) -> np.ndarray:
    rotated = np.empty_like(terms)
    for key in np.unique(keys):
        rotated[keys == key] = np.roll(terms[keys == key], -key, axis=2)
    return _unit(np.hstack([rotated.reshape(len(terms), 12 * sum(_TERMS)), _RHYTHM_WEIGHT * rhythms]))


@kernel
def _draw(
    starts: np.ndarray, lengths: np.ndarray, bins: np.ndarray, roll: np.ndarray, onsets: np.ndarray
) -> None:
    """Add each note's onset, and its share of each step in which its pitch was not already sounding."""
    silent_from = np.zeros(PITCHES, np.int64)
    for note in range(len(starts)):
        note_bin, start = int(bins[note]), int(starts[note])
        onsets[start, note_bin - PITCHES + 1 if note_bin >= PITCHES else 0] += 1
        if note_bin < PITCHES:
            roll[start // _FRAMES, note_bin] += 1
            for frame in range(max(start, silent_from[note_bin]), start + lengths[note]):
                roll[frame // _FRAMES, note_bin] += 1 / _FRAMES
            silent_from[note_bin] = max(silent_from[note_bin], start + lengths[note])


@kernel
def _resampled(values: np.ndarray, centres: np.ndarray, speeds: np.ndarray, steps: int) -> np.ndarray:
    """(windows, steps, columns), by linear interpolation, with zeros beyond the ends."""
    out = np.zeros((len(centres), steps, values.shape[1]), np.float32)
    for window in range(len(centres)):
        for step in range(steps):
            at = centres[window] + (step - steps // 2) / speeds[window]
            if 0 <= at < len(values) - 1:
                before, share = int(at), np.float32(at - int(at))
                for column in range(values.shape[1]):
                    low, high = values[before, column], values[before + 1, column]
                    out[window, step, column] = low + share * (high - low)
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
