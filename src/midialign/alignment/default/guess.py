"""Guesses at the key and the overall tempo, from short straight matches."""

from dataclasses import dataclass

import numpy as np

from midialign.alignment.default.evidence import Evidence
from midialign.alignment.default.settings import Settings
from midialign.alignment.default.similarity import expected_roll
from midialign.alignment.default.steering import Steering
from midialign.compiled import kernel
from midialign.features.grid import FRAME_SECONDS, PITCHES
from midialign.features.roll import Voices

FRAMES = 4
_SPEEDS = 2 ** np.linspace(-1.25, 1.25, 27)
_PROBE_STEPS, _PROBES = 32, 10
_MOST_GUESSES = 4


@dataclass(frozen=True)
class Guess:
    transposition: int
    speed: float  # MIDI seconds in a second of the recording
    prior: float  # in deviations of fit; 0 for the written key and tempo, and otherwise less


def guesses(
    evidence: Evidence, heard: np.ndarray, voices: Voices, settings: Settings, steering: Steering
) -> list[Guess]:
    """The best guess first, and any that are nearly as good. `heard` has steps of FRAMES frames."""
    keys = np.arange(-6, 6) if steering.transposition is None else np.array([steering.transposition])
    keys = keys[np.abs(keys).argmin()][None] if voices.drum.all() else keys
    speeds = _SPEEDS if steering.max_shift is None else np.ones(1)
    fits = _line_fits(heard, expected_roll(voices, FRAMES * FRAME_SECONDS, settings), keys, speeds)
    fits += settings.profile_weight * _profile_fits(evidence, voices, keys)[:, None]
    priors = -settings.written_key_bonus * (keys != 0)[:, None] - settings.written_tempo_pull * np.abs(
        np.log2(speeds)
    )
    fits += priors

    found: list[Guess] = []
    best = fits.max()
    while len(found) < _MOST_GUESSES and fits.max() >= best - settings.rival_margin:
        row, column = divmod(int(fits.argmax()), len(speeds))
        found.append(Guess(int(keys[row]), float(speeds[column]), float(priors[row, column])))
        fits[row, max(column - 4, 0) : column + 5] = -np.inf
    # The probes may have fallen on silence or on drums, so the file as written gets its chance.
    row, column = int(np.abs(keys).argmin()), len(speeds) // 2
    if fits[row, column] >= best - 3 * settings.rival_margin:
        found.append(Guess(int(keys[row]), 1.0, float(priors[row, column])))
    return found


def _line_fits(heard: np.ndarray, roll: np.ndarray, keys: np.ndarray, speeds: np.ndarray) -> np.ndarray:
    """(keys, speeds): how well stretches of the recording fit somewhere in the roll, in deviations."""
    steps = heard.shape[1]
    length = min(_PROBE_STEPS, steps)
    # A recording much longer than the score gets more probes, and only the best of them count.
    count = min(_PROBES * max(1, steps // (2 * roll.shape[1])), 2 * steps // length)
    starts = np.linspace(0, steps - length, count + 2)[1:-1].astype(int)
    probes = np.hstack([heard[:, start : start + length] for start in starts])
    roll = np.pad(roll - roll.mean(axis=1, keepdims=True), ((0, 0), (length // 2, int(length * speeds[-1]))))

    # Pitch classes make a transposition a rotation. Drums do not turn with it.
    classes = np.log(_classes(np.exp(probes)) / (PITCHES // 12))
    expected = np.vstack([_classes(roll).reshape(24, -1), roll[2 * PITCHES :]])
    fits, spread = np.empty((len(keys), len(speeds))), 0.0
    for row, key in enumerate(keys):
        turned = np.vstack([np.roll(classes, -key, axis=1).reshape(24, -1), probes[2 * PITCHES :]])
        similar = turned.T @ expected
        spread += similar[:, ::7].std() / len(keys)
        fits[row] = np.sort(_best_lines(similar, speeds, length))[:, -_PROBES:].mean(axis=1) / length
    return fits / (spread + 1e-6)


def _profile_fits(evidence: Evidence, voices: Voices, keys: np.ndarray) -> np.ndarray:
    """For each key, how alike the two sides' overall use of pitch classes is, from -1 to 1."""
    lengths = (voices.ends - voices.starts) * voices.weights * ~voices.drum
    profiles = np.sqrt([evidence.profile, np.bincount(voices.columns % 12, lengths, 12)])
    profiles -= profiles.mean(axis=1, keepdims=True)
    heard, written = profiles / (np.linalg.norm(profiles, axis=1, keepdims=True) + 1e-9)
    return np.array([heard @ np.roll(written, key) for key in keys])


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
