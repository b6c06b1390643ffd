"""The name of the music's key, where that is clear."""

import numpy as np

from midialign.midi.events import KEY_SIGNATURE
from midialign.midi.retime.source import moved_sharps
from midialign.midi.score import Score

# How well each pitch class fits a major and a minor key, from Krumhansl and Kessler (1982).
_PROFILES = np.array(
    [
        [6.35, 2.23, 3.48, 2.33, 4.38, 4.09, 2.52, 5.19, 2.39, 3.66, 2.29, 2.88],
        [6.33, 2.68, 3.52, 5.38, 2.60, 3.53, 2.54, 4.75, 3.98, 2.69, 3.34, 3.17],
    ]
)
_FIFTHS = "FCGDAEB"


def key_name(score: Score, transposition: int) -> str | None:
    """The key after `transposition`, if the file has one key signature and its notes bear that out.

    Many files say C major whatever they hold, and the notes alone can mislead, so both must agree.
    """
    file, notes = score.file, score.notes[score.notes["pitched"]]
    stated = {int.from_bytes(file.payload(i)[:1], signed=True) for i in file.metas(KEY_SIGNATURE, min_size=1)}
    if len(stated) != 1 or not len(notes):
        return None
    sharps = stated.pop()
    weights = np.bincount(notes["pitch"] % 12, np.minimum(notes["end"] - notes["start"], 2), 12)
    profiles = (_PROFILES - _PROFILES.mean(axis=1, keepdims=True)) / _PROFILES.std(axis=1, keepdims=True)
    fits = [np.roll(profiles, tonic, axis=1) @ weights for tonic in range(12)]
    tonic, minor = divmod(int(np.argmax(fits)), 2)
    if (7 * sharps + 9 * minor - tonic) % 12:
        return None
    octave, letter = divmod(moved_sharps(sharps, transposition) + 1 + 3 * minor, 7)
    return f"{_FIFTHS[letter]}{('', '-sharp', '-flat')[octave]} {'minor' if minor else 'major'}"
