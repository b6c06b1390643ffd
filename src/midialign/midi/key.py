"""Keys: moving pitches and signatures, and naming the music's key where that is clear."""

import numpy as np

# How well each pitch class fits a major and a minor key, from Krumhansl and Kessler (1982).
_PROFILES = np.array(
    [
        [6.35, 2.23, 3.48, 2.33, 4.38, 4.09, 2.52, 5.19, 2.39, 3.66, 2.29, 2.88],
        [6.33, 2.68, 3.52, 5.38, 2.60, 3.53, 2.54, 4.75, 3.98, 2.69, 3.34, 3.17],
    ]
)
_FIFTHS = "FCGDAEB"


def transposed(pitches: np.ndarray, semitones: np.ndarray | int) -> np.ndarray:
    """Pitches that would leave MIDI's range come back by octaves."""
    moved = pitches.astype(int) + semitones
    return np.where(moved < 0, moved % 12, np.where(moved > 127, 127 - (127 - moved) % 12, moved))


def moved_sharps(sharps: int, semitones: int) -> int:
    """The sharps of a transposed key signature. Flats are negative."""
    return (sharps + 7 * semitones + 5) % 12 - 5 if semitones % 12 or abs(sharps) > 7 else sharps


def spelled(pitch: int, sharps: int) -> tuple[str, int, int]:
    """The letter, the sharps and the octave of a pitch, as near as can be to a key signature's notes."""
    fifths = (7 * pitch - sharps + 4) % 12 + sharps - 4  # from C
    accidental, letter = divmod(fifths + 1, 7)
    return _FIFTHS[letter], accidental, (pitch - accidental) // 12 - 1


def likeliest_signature(notes: np.ndarray) -> bytes:
    """A key signature event's bytes, for notes that have none."""
    tonic, minor = _likeliest_key(notes[notes["pitched"]])
    return bytes([((7 * (tonic + 3 * minor) + 5) % 12 - 5) % 256, minor])


def _likeliest_key(notes: np.ndarray) -> tuple[int, int]:
    """The tonic's pitch class, and 1 for minor."""
    weights = np.bincount(notes["pitch"] % 12, np.minimum(notes["end"] - notes["start"], 2), 12)
    profiles = (_PROFILES - _PROFILES.mean(axis=1, keepdims=True)) / _PROFILES.std(axis=1, keepdims=True)
    return divmod(int(np.argmax([np.roll(profiles, tonic, axis=1) @ weights for tonic in range(12)])), 2)


def key_name(notes: np.ndarray, signatures: set[int], transposition: int) -> str | None:
    """The key after `transposition`, if a score has one key signature and its notes bear that out.

    Many files say C major whatever they hold, and the notes alone can mislead, so both must agree.
    """
    notes = notes[notes["pitched"]]
    if len(signatures) != 1 or not len(notes):
        return None
    (sharps,) = signatures
    tonic, minor = _likeliest_key(notes)
    if (7 * sharps + 9 * minor - tonic) % 12:
        return None
    octave, letter = divmod(moved_sharps(sharps, transposition) + 1 + 3 * minor, 7)
    return f"{_FIFTHS[letter]}{('', '-sharp', '-flat')[octave]} {'minor' if minor else 'major'}"
