"""A score's reduction, which a catalog keeps: its distinct audible notes, on the recording's frame grid."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from midialign.errors import MidialignError
from midialign.features.grid import FRAME_SECONDS, SNARE
from midialign.features.templates import Templates
from midialign.midi.score import Score
from midialign.notation.reading import read_midi

_AUDIBLE = 0.3  # of Templates.weights
_LONGEST = 255  # frames


@dataclass(frozen=True, eq=False)
class Reduction:
    """Notes by start. Doubled notes count once, and of the drums only the kick and the snare count."""

    starts: np.ndarray  # frames
    lengths: np.ndarray  # frames
    bins: np.ndarray  # as in features/grid.py

    @classmethod
    def of(cls, score: Score) -> "Reduction":
        templates = Templates.of(score.notes)
        bins = templates.bins
        keep = (templates.weights >= _AUDIBLE) & (bins <= SNARE)
        starts = np.rint(templates.starts[keep] / FRAME_SECONDS).astype(np.int64)
        lengths = np.rint((templates.ends - templates.starts)[keep] / FRAME_SECONDS).astype(np.int64)
        notes = np.sort(starts << 16 | bins[keep] << 8 | lengths.clip(1, _LONGEST))
        notes = notes[np.diff(notes >> 8, append=-1) != 0]
        return cls((notes >> 16).astype(np.int32), notes.astype(np.uint8), (notes >> 8).astype(np.uint8))

    def to_bytes(self) -> bytes:
        gaps = np.diff(self.starts, prepend=0).astype("<i4").view(np.uint8).reshape(-1, 4)
        return zlib.compress(np.vstack([gaps.T, self.lengths, self.bins]).tobytes(), 1)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Reduction":
        planes = np.frombuffer(zlib.decompress(data), np.uint8).reshape(6, -1)
        gaps = planes[:4].T.copy().view("<i4")
        return cls(np.cumsum(gaps, dtype=np.int32), planes[4], planes[5])


def reduce_files(paths: list[str]) -> list[bytes | str]:
    """Each MIDI file's reduction as it is stored, or why it has none."""
    return [_reduce_file(path) for path in paths]


def _reduce_file(path: str) -> bytes | str:
    if Path(path).exists() and not Path(path).is_file():
        return f"{path} is not a regular file"
    try:
        reduction = Reduction.of(read_midi(path))
    except MidialignError as error:
        return str(error)
    return (
        reduction.to_bytes()
        if len(reduction.bins)
        else f"{path} has no pitches, kicks or snares to be found by"
    )
