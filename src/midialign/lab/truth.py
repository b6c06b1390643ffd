"""Where the notes of a pair really are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from midialign._storage.files import PathLike
from midialign._storage.tables import read_table
from midialign.alignment.anchors import midi_times_of
from midialign.errors import MidialignError
from midialign.midi.score import Score

_JUMP_BACK_SECONDS = 0.5  # in a table of onsets; a smaller step back is a player's unevenness


@dataclass(frozen=True, eq=False)
class Truth:
    """What an aligner is measured against. All times are seconds."""

    onsets: np.ndarray  # shaped (played notes, 2): the MIDI time and the recording time
    # For the paper's metric, the true time of any MIDI frame: arrays shaped (2, knots), linear between.
    # They run on through crops, where a frame has the time that it would have had, less its own crop.
    curves: tuple[np.ndarray, ...]

    def as_dict(self) -> dict[str, Any]:
        return {
            "onsets": self.onsets.round(6).tolist(),
            "curves": [curve.round(6).tolist() for curve in self.curves],
        }

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Truth":
        curves = tuple(np.array(curve, float).reshape(2, -1) for curve in fields["curves"])
        return cls(np.array(fields["onsets"], float).reshape(-1, 2), curves)

    @classmethod
    def from_table(cls, path: PathLike, score: Score) -> "Truth":
        """From a CSV with a row for each played onset: audio_s, and midi_s or else bar and beat."""
        rows = read_table(path, ("midi_s", "bar"), "audio_s", optional=["beat"]).rows
        if not rows:
            raise MidialignError(f"{path} has no rows")
        rows.sort(key=lambda row: row.seconds("audio_s"))
        is_timed = all(row.text("midi_s") for row in rows)
        written = [row.seconds("midi_s") for row in rows] if is_timed else midi_times_of(rows, score)
        onsets = np.c_[written, [row.seconds("audio_s") for row in rows]]
        onsets = onsets[np.lexsort(onsets.T)]
        curves = []
        for passage in np.split(onsets, np.flatnonzero(np.diff(onsets[:, 0]) < -_JUMP_BACK_SECONDS) + 1):
            midi_times, chords = np.unique(passage[:, 0], return_inverse=True)
            curves.append(np.stack([midi_times, np.bincount(chords, passage[:, 1]) / np.bincount(chords)]))
        return cls(onsets, tuple(curves))
