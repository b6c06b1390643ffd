"""Guesses at the key and the overall tempo, from short straight matches."""

from dataclasses import dataclass

import numpy as np

from midialign.alignment.default.evidence import Evidence
from midialign.alignment.default.settings import Settings
from midialign.alignment.default.similarity import expected_roll
from midialign.compiled import kernel
from midialign.features.grid import FRAME_SECONDS, PITCHES
from midialign.features.roll import Voices

KEYS = np.arange(-6, 6)
_SPEEDS = 2 ** np.linspace(-1.25, 1.25, 27)
_FRAMES, _PROBE_STEPS, _PROBES = 4, 32, 10
_KEYS_TRIED, _MOST_GUESSES = 12, 4


@dataclass(frozen=True)
class Guess:
    transposition: int
    speed: float  # MIDI seconds in a second of the recording


def guesses(evidence: Evidence, voices: Voices, keys: np.ndarray, settings: Settings) -> list[Guess]:
    """The best guess first, and any that are nearly as good."""
    heard = evidence.pooled(_FRAMES)
    length = min(_PROBE_STEPS, len(heard))
    starts = np.linspace(0, len(heard) - length, min(_PROBES, 2 * len(heard) // length) + 2)[1:-1].astype(int)
    probes = np.vstack([heard[start : start + length] for start in starts])
    roll = expected_roll(voices, _FRAMES * FRAME_SECONDS, settings)
    roll = np.pad(roll, ((0, 0), (length // 2, int(length * _SPEEDS[-1]))))
    probes = probes - probes.mean(axis=1, keepdims=True) * 0
    pitched, unpitched = _classes(roll), probes[:, 2 * PITCHES :] @ roll[2 * PITCHES :]
    classes = _classes(np.exp(probes.T)) / (PITCHES // 12)
    classes = np.log(classes)
    fits = np.empty((len(keys), len(_SPEEDS)))
    for row, key in enumerate(keys):
        similar = np.roll(classes, -key, axis=1).reshape(24, -1).T @ pitched.reshape(24, -1) + unpitched
        if row == 0:
            spread = similar.std() + 1e-6
        fits[row] = _best_lines(similar, _SPEEDS, length).mean(axis=1) / length / spread
    fits += settings.written_key_bonus * (keys == 0)[:, None]
    fits -= settings.written_tempo_pull * np.abs(np.log2(_SPEEDS))

    found, best = [], fits.max()
    while len(found) < _MOST_GUESSES and fits.max() >= best - settings.rival_margin:
        row, column = np.unravel_index(fits.argmax(), fits.shape)
        found.append(Guess(int(keys[row]), float(_SPEEDS[column])))
        fits[row, max(column - 4, 0) : column + 5] = -np.inf
    return found


def _classes(rows: np.ndarray) -> np.ndarray:
    """Tones and pitched onsets summed over octaves: (2, 12, steps)."""
    return rows[: 2 * PITCHES].reshape(2, PITCHES // 12, 12, -1).sum(axis=1)


@kernel
def _best_lines(similar: np.ndarray, slopes: np.ndarray, length: int) -> np.ndarray:
    """(slopes, probes): the best sum along a straight line through each `length` rows."""
    best = np.empty((len(slopes), len(similar) // length))
    width = similar.shape[1] - int(length * slopes[-1])
    total = np.empty(width, np.float32)
    for probe in range(best.shape[1]):
        for index in range(len(slopes)):
            total[:] = 0
            for step in range(length):
                row = similar[probe * length + step, int(slopes[index] * step + 0.5) :]
                for column in range(width):
                    total[column] += row[column]
            top = total[0]
            for column in range(width):
                top = max(top, total[column])
            best[index, probe] = top
    return best
