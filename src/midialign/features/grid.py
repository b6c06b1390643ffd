"""The time and pitch axes that the recording's and the score's features share."""

import numpy as np

RATE = 11025
HOP = 512  # frame n is centred on sample n * HOP
OVERSAMPLING = 4  # onset frames in a frame; onset frame n is centred on sample n * HOP / OVERSAMPLING
FRAME_SECONDS = HOP / RATE
ONSET_FRAME_SECONDS = FRAME_SECONDS / OVERSAMPLING

LOWEST_PITCH, PITCHES = 28, 72  # the first bins of tones and onsets
KICK, SNARE, TOM, HAT, CYMBAL, ANY_ONSET = range(PITCHES, PITCHES + 6)  # the further bins of onsets
ONSET_BINS = ANY_ONSET + 1

ANY_DRUM = 128  # in place of a key, for a sound of which only the time is known
_DRUM_BINS = np.full(ANY_DRUM + 1, HAT)  # shakers, tambourines and the like sound most like a hi-hat
_DRUM_BINS[ANY_DRUM] = ANY_ONSET
_DRUM_BINS[[33, 35, 36]] = KICK
_DRUM_BINS[[27, 28, 31, 34, 37, 38, 39, 40]] = SNARE
_DRUM_BINS[[41, 43, 45, 47, 48, 50, 56, *range(60, 69), *range(75, 80), 86, 87]] = TOM
_DRUM_BINS[[46, 49, 51, 52, 53, 55, 57, 59]] = CYMBAL


GRID = {
    "rate": RATE,
    "hop": HOP,
    "oversampling": OVERSAMPLING,
    "lowest_pitch": LOWEST_PITCH,
    "pitches": PITCHES,
}


def bins_of(pitches: np.ndarray, drum: np.ndarray) -> np.ndarray:
    """Each note's bin. A pitch out of range is heard by its octave inside."""
    note_bin = np.asarray(pitches, np.int64) - LOWEST_PITCH
    note_bin = np.where(note_bin < 0, note_bin % 12, np.minimum(note_bin, PITCHES - 12 + note_bin % 12))
    return np.where(drum, _DRUM_BINS[np.clip(pitches, 0, ANY_DRUM)], note_bin)
