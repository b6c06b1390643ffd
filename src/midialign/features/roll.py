"""A score on the same axes as a recording's activations. Nothing is synthesized."""

from dataclasses import dataclass, replace

import numpy as np

from midialign.compiled import kernel
from midialign.features.grid import ANY_DRUM, ANY_ONSET, ONSET_COLUMNS, PITCHES, columns_of

ROWS = PITCHES + ONSET_COLUMNS  # of a roll: tones, then onsets
_STRUCK_SECONDS, _LONGEST_SECONDS, _SHORTEST_SECONDS = 1.5, 12.0, 0.08
_FIRST_SOUND_EFFECT = 120
_STRUCK = np.zeros(128, bool)  # the programs whose notes die away
_STRUCK[[*range(16), *range(24, 29), 45, 46, 47, *range(104, 109), *range(112, 120)]] = True


@dataclass(frozen=True, eq=False)
class Voices:
    """The notes to listen for, by start."""

    starts: np.ndarray
    ends: np.ndarray  # when the note stops being audible
    pitches: np.ndarray  # as they sound
    drum: np.ndarray
    parts: np.ndarray
    weights: np.ndarray  # how much each should count, from 0 to 1

    @classmethod
    def of(cls, notes: np.ndarray) -> "Voices":
        """From rows of Score.notes."""
        notes = notes if notes["silent"].all() else notes[~notes["silent"]]
        starts, drum = notes["start"].copy(), ~notes["pitched"]
        longest = np.where(_STRUCK[notes["program"]], _STRUCK_SECONDS, _LONGEST_SECONDS)
        ends = starts + np.clip(notes["release"] - starts, _SHORTEST_SECONDS, longest)
        pitches = notes["pitch"] + np.where(drum, 0, np.rint(notes["bend"])).astype(np.int64)
        pitches[drum & ~notes["drum"]] = ANY_DRUM
        # Recordings rarely follow a file's dynamics, so only notes that are nearly silent count less.
        loudness = notes["velocity"] * notes["peak_gain"].astype(float)
        weights = np.clip((loudness + 1e-6) / (0.6 * np.median(loudness) + 1e-6), 0.2, 1)
        weights[(notes["program"] >= _FIRST_SOUND_EFFECT) & ~notes["drum"]] = 0.1
        return cls(starts, ends, pitches, drum, notes["part"].astype(np.int64), weights)

    @property
    def columns(self) -> np.ndarray:
        return columns_of(self.pitches, self.drum)

    def transposed(self, semitones: int) -> "Voices":
        return replace(self, pitches=self.pitches + semitones * ~self.drum)

    def weighted(self, part_gains: np.ndarray) -> "Voices":
        return replace(self, weights=self.weights * part_gains[self.parts])

    def between(self, start: float, stop: float) -> "Voices":
        rows = slice(*np.searchsorted(self.starts, [start, stop]))
        return Voices(*(values[rows] for values in vars(self).values()))


def roll_of(voices: Voices, step: float) -> np.ndarray:
    """(ROWS, frames), with frame n centred on n * `step` seconds. Doubled notes count once."""
    roll = np.zeros((ROWS, int(voices.ends.max() / step) + 3), np.float32)
    _draw(voices.starts / step, voices.ends / step, voices.columns, voices.weights, roll)
    return roll


@kernel
def _draw(
    starts: np.ndarray, ends: np.ndarray, columns: np.ndarray, weights: np.ndarray, roll: np.ndarray
) -> None:
    for note in range(len(starts)):
        start, end, column, weight = starts[note], ends[note], columns[note], weights[note]
        before = int(start)
        for frame in (before, before + 1):
            for row in (PITCHES + column, PITCHES + ANY_ONSET):
                roll[row, frame] = max(roll[row, frame], weight * (1 - abs(frame - start)))
        if column < PITCHES:
            for frame in range(int(start + 0.5), int(end + 0.5) + 1):
                overlap = min(end, frame + 0.5) - max(start, frame - 0.5)
                roll[column, frame] = max(roll[column, frame], weight * overlap)
