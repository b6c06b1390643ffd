"""A score on the same axes as a recording's activations. Nothing is synthesized."""

from dataclasses import dataclass, replace

import numpy as np

from midialign.compiled import kernel
from midialign.features.grid import ANY_DRUM, ANY_ONSET, ONSET_BINS, PITCHES, bins_of
from midialign.midi.programs import FIRST_SOUND_EFFECT, audible_seconds

ROWS = PITCHES + ONSET_BINS  # of a roll: tones, then onsets
# Recordings rarely follow a file's dynamics, so a note counts less only below this share of the median
# loudness.
_SOFT_SHARE, _SOFTEST_WEIGHT = 0.6, 0.2
_SOUND_EFFECT_WEIGHT = 0.1  # few recordings have the file's seashore or helicopter


@dataclass(frozen=True, eq=False)
class Templates:
    """Note templates: the notes to listen for, by start."""

    starts: np.ndarray
    ends: np.ndarray  # when the note stops being audible
    pitches: np.ndarray  # as they sound
    drum: np.ndarray  # unpitched, and so never transposed
    parts: np.ndarray
    weights: np.ndarray  # how much each should count, from 0 to 1

    @classmethod
    def of(cls, notes: np.ndarray) -> "Templates":
        """From rows of Score.notes."""
        notes = notes if notes["silent"].all() else notes[~notes["silent"]]
        starts, drum = notes["start"].copy(), ~notes["pitched"]
        ends = starts + audible_seconds(notes["program"], notes["release"] - starts)
        pitches = notes["pitch"] + np.where(drum, 0, np.rint(notes["bend"])).astype(np.int64)
        pitches[drum & ~notes["drum"]] = ANY_DRUM
        loudness = notes["velocity"] * notes["peak_gain"].astype(float)
        weights = np.clip((loudness + 1e-6) / (_SOFT_SHARE * np.median(loudness) + 1e-6), _SOFTEST_WEIGHT, 1)
        weights[(notes["program"] >= FIRST_SOUND_EFFECT) & ~notes["drum"]] = _SOUND_EFFECT_WEIGHT
        return cls(starts, ends, pitches, drum, notes["part"].astype(np.int64), weights)

    @property
    def bins(self) -> np.ndarray:
        return bins_of(self.pitches, self.drum)

    def transposed(self, semitones: int | np.ndarray) -> "Templates":
        return replace(self, pitches=self.pitches + semitones * ~self.drum)

    def weighted(self, part_gains: np.ndarray) -> "Templates":
        return replace(self, weights=self.weights * part_gains[self.parts])

    def between(self, start: float, stop: float) -> "Templates":
        return self.only(slice(*np.searchsorted(self.starts, [start, stop])))

    def pitched(self) -> "Templates":
        return self.only(~self.drum)

    def only(self, rows: slice | np.ndarray) -> "Templates":
        return Templates(*(values[rows] for values in vars(self).values()))


def roll_of(templates: Templates, step: float) -> np.ndarray:
    """(ROWS, frames), with frame n centred on n * `step` seconds. Doubled notes count once."""
    roll = np.zeros((ROWS, int(templates.ends.max() / step) + 3), np.float32)
    _draw(templates.starts / step, templates.ends / step, templates.bins, templates.weights, roll)
    return roll


@kernel
def _draw(
    starts: np.ndarray, ends: np.ndarray, bins: np.ndarray, weights: np.ndarray, roll: np.ndarray
) -> None:
    for note in range(len(starts)):
        start, end, note_bin, weight = starts[note], ends[note], bins[note], weights[note]
        before = int(start)
        for frame in (before, before + 1):
            for row in (PITCHES + note_bin, PITCHES + ANY_ONSET):
                roll[row, frame] = max(roll[row, frame], weight * (1 - abs(frame - start)))
        if note_bin < PITCHES:
            for frame in range(int(start + 0.5), int(end + 0.5) + 1):
                overlap = min(end, frame + 0.5) - max(start, frame - 0.5)
                roll[note_bin, frame] = max(roll[note_bin, frame], weight * overlap)
