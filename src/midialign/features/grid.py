"""The time and pitch axes that the recording's and the score's features share."""

import numpy as np

RATE = 11025
HOP = 512  # frame n is centred on sample n * HOP
TICKS = 4  # onsets are resolved this much more finely: tick n is centred on sample n * HOP / TICKS
FRAME_SECONDS = HOP / RATE
TICK_SECONDS = FRAME_SECONDS / TICKS

LOWEST_PITCH, PITCHES = 28, 72  # the first columns of tones and onsets
KICK, SNARE, TOM, HAT, CYMBAL, ANY_ONSET = range(PITCHES, PITCHES + 6)  # the further columns of onsets
ONSET_COLUMNS = ANY_ONSET + 1

ANY_DRUM = 128  # in place of a key, for a sound of which only the time is known
_DRUM_COLUMNS = np.full(ANY_DRUM + 1, HAT)  # shakers, tambourines and the like sound most like a hi-hat
_DRUM_COLUMNS[ANY_DRUM] = ANY_ONSET
_DRUM_COLUMNS[[33, 35, 36]] = KICK
_DRUM_COLUMNS[[27, 28, 31, 34, 37, 38, 39, 40]] = SNARE
_DRUM_COLUMNS[[41, 43, 45, 47, 48, 50, 56, *range(60, 69), *range(75, 80), 86, 87]] = TOM
_DRUM_COLUMNS[[46, 49, 51, 52, 53, 55, 57, 59]] = CYMBAL


def columns_of(pitches: np.ndarray, drum: np.ndarray) -> np.ndarray:
    """Each note's column. A pitch out of range is heard by its octave inside."""
    column = np.asarray(pitches, np.int64) - LOWEST_PITCH
    column = np.where(column < 0, column % 12, np.minimum(column, PITCHES - 12 + column % 12))
    return np.where(drum, _DRUM_COLUMNS[np.clip(pitches, 0, ANY_DRUM)], column)
