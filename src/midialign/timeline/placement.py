"""Where a time map puts a score's notes, beats and bars: one row for each time that one is played."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from midialign.midi.key import transposed
from midialign.midi.score import Score
from midialign.timeline.time_map import TimeMap

_PLACED = [
    ("start", "f8"),  # seconds in the recording
    ("end", "f8"),
    ("midi_start", "f8"),  # seconds in the score
    ("midi_end", "f8"),
    ("bar", "i4"),  # the score's label for it
    ("beat", "f8"),  # within the bar, from 1
    ("confidence", "f8"),  # the probability that `start` is right to within 50 ms
    ("passage", "i4"),  # the index of its segment
]
PLACED = np.dtype(_PLACED)
PLACED_NOTE = np.dtype([*_PLACED, ("pitch", "i2"), ("velocity", "i2"), ("note", "i4")])
_RESUMING_SECONDS = (-1e-3, 0.25)  # of the score, between two segments with no jump


@dataclass(frozen=True, eq=False)
class Placement:
    """A score along a time map."""

    score: Score
    segments: TimeMap
    audio_duration: float

    def resumes(self, index: int) -> bool:
        """Whether a segment goes on from where the one before stopped, skipping and repeating no note."""
        stop, start = self.segments[index - 1].stop, self.segments[index].start
        first, second = np.searchsorted(self.score.notes["start"], [stop, start])
        return bool(index and first == second and _RESUMING_SECONDS[0] < start - stop < _RESUMING_SECONDS[1])

    def times(self, index: int, midi_times: ArrayLike) -> np.ndarray:
        """When one segment plays events. The music's last notes ring on; others end with their segment."""
        segment, following = self.segments[index], self.segments[index + 1 : index + 2]
        latest = segment.audio_times[-1]
        if segment.stop > self.score.notes["start"][-1]:
            latest = max(latest, following[0].audio_times[0] if following else self.audio_duration)
        return np.clip(segment.to_second(midi_times), segment.audio_times[0], latest)

    def place(
        self, starts: np.ndarray, ends: np.ndarray, dtype: np.dtype = PLACED
    ) -> tuple[np.ndarray, np.ndarray]:
        """Rows for things with these rising starts and these ends in the score, and the index of each."""
        pieces, indices = [np.zeros(0, dtype)], [np.zeros(0, int)]
        for index, segment in enumerate(self.segments):
            rows = np.arange(*np.searchsorted(starts, [segment.start, segment.stop]))
            piece = np.zeros(len(rows), dtype)
            piece["midi_start"], piece["midi_end"], piece["passage"] = starts[rows], ends[rows], index
            piece["start"], piece["end"] = self.times(index, starts[rows]), self.times(index, ends[rows])
            piece["confidence"] = segment.confidence_at(starts[rows])
            pieces.append(piece)
            indices.append(rows)
        placed = np.concatenate(pieces)
        placed["bar"], placed["beat"] = self.score.beats.locate(placed["midi_start"])
        return placed, np.concatenate(indices)

    @cached_property
    def notes(self) -> np.ndarray:
        """PLACED_NOTE rows. `pitch` is in the recording's key, and `note` is the row in `score.notes`."""
        notes = self.score.notes
        placed, rows = self.place(notes["start"], notes["end"], PLACED_NOTE)
        semitones = np.array([each.transposition for each in self.segments], int)[placed["passage"]]
        placed["note"], placed["velocity"] = rows, notes["velocity"][rows]
        placed["pitch"] = transposed(notes["pitch"][rows], semitones * notes["pitched"][rows])
        return placed

    @cached_property
    def beats(self) -> np.ndarray:
        times = self.score.beats.times
        return self.place(times[:-1], times[1:])[0]

    @cached_property
    def bar_places(self) -> np.ndarray:
        """Which printed bar each row of `bars` is."""
        return self.score.beats.bar_places[self.score.beats.bar_indices(self.bars["midi_start"])]

    @cached_property
    def coverage(self) -> float:
        """The share of the printed notes that are played at least once."""
        firsts, of_note = self.score.printed_order
        return len(np.unique(of_note[self.notes["note"]])) / len(firsts)

    @cached_property
    def bars(self) -> np.ndarray:
        """PLACED rows for the bars, whole or not. A bar's confidence is the mean of its notes', or NaN."""
        grid, pieces = self.score.beats, [np.zeros(0, PLACED)]
        for index, segment in enumerate(self.segments):
            beats, notes = (
                each[slice(*np.searchsorted(each["passage"], [index, index + 1]))]
                for each in (self.beats, self.notes)
            )
            of_notes = grid.bar_indices(notes["midi_start"])
            played = np.union1d(grid.bar_indices(beats["midi_start"]), of_notes)
            bars = np.zeros(len(played), PLACED)
            bars["midi_start"] = np.maximum(grid.bar_times[played], segment.start)
            bars["midi_end"], bars["passage"] = grid.bar_times[played + 1], index
            bars["start"], bars["end"] = (
                self.times(index, bars["midi_start"]),
                self.times(index, bars["midi_end"]),
            )
            bars["bar"], bars["beat"] = grid.locate(bars["midi_start"])
            owners = np.searchsorted(played, of_notes)
            with np.errstate(invalid="ignore"):
                totals = np.bincount(owners, notes["confidence"], len(bars))
                bars["confidence"] = totals / np.bincount(owners, minlength=len(bars))
            pieces.append(bars)
        return np.concatenate(pieces)
