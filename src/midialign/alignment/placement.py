"""Where a time map puts the notes, beats and bars: one row for each time that one is played."""

from collections.abc import Sequence

import numpy as np

from midialign.alignment.segment import Segment
from midialign.midi.retime.passages import Passage
from midialign.midi.retime.source import transposed
from midialign.midi.score import Score

_PLACED = [
    ("start", "f8"),  # seconds in the recording
    ("end", "f8"),
    ("midi_start", "f8"),  # seconds in the original MIDI
    ("midi_end", "f8"),
    ("bar", "i4"),  # the original's, from 1
    ("beat", "f8"),  # within the bar, from 1
    ("confidence", "f8"),  # the chance that `start` is right to within 50 ms
    ("passage", "i4"),  # counts up at each jump or stop
]
PLACED = np.dtype(_PLACED)
PLACED_NOTE = np.dtype([*_PLACED, ("pitch", "i2"), ("velocity", "i2"), ("note", "i4")])


def place_notes(
    score: Score, segments: Sequence[Segment], passages: Sequence[Passage], transposition: int
) -> np.ndarray:
    """PLACED_NOTE rows. `pitch` is in the recording's key, and `note` is the row in `score.notes`."""
    notes = score.notes
    placed, rows = _place(score, segments, passages, notes["start"], notes["end"], PLACED_NOTE)
    placed["note"], placed["velocity"] = rows, notes["velocity"][rows]
    placed["pitch"] = np.where(notes["pitched"], transposed(notes["pitch"], transposition), notes["pitch"])[
        rows
    ]
    return placed


def place_beats(score: Score, segments: Sequence[Segment], passages: Sequence[Passage]) -> np.ndarray:
    """PLACED rows for the beats."""
    times = score.beats.times
    return _place(score, segments, passages, times[:-1], times[1:], PLACED)[0]


def place_bars(score: Score, passages: Sequence[Passage], beats: np.ndarray, notes: np.ndarray) -> np.ndarray:
    """PLACED rows for the bars, whole or not. A bar's confidence is the mean of its notes', or NaN."""
    lines = score.beats.bar_times
    pieces = [np.zeros(0, PLACED)]
    for index, passage in enumerate(passages):
        own = [each[slice(*np.searchsorted(each["passage"], [index, index + 1]))] for each in (beats, notes)]
        numbers = np.union1d(own[0]["bar"], own[1]["bar"]).clip(max=len(lines) - 1)
        bars = np.zeros(len(numbers), PLACED)
        bars["bar"], bars["passage"] = numbers, index
        bars["midi_start"], bars["midi_end"] = np.maximum(lines[numbers - 1], passage.start), lines[numbers]
        bars["start"], bars["end"] = passage.to_audio(bars["midi_start"]), passage.to_audio(bars["midi_end"])
        bars["beat"] = score.beats.locate(bars["midi_start"])[1]
        owners = np.searchsorted(numbers, own[1]["bar"].clip(max=len(lines) - 1))
        with np.errstate(invalid="ignore"):
            totals = np.bincount(owners, own[1]["confidence"], len(bars))
            bars["confidence"] = totals / np.bincount(owners, minlength=len(bars))
        pieces.append(bars)
    return np.concatenate(pieces)


def _place(
    score: Score,
    segments: Sequence[Segment],
    passages: Sequence[Passage],
    starts: np.ndarray,
    ends: np.ndarray,
    dtype: np.dtype,
) -> tuple[np.ndarray, np.ndarray]:
    """Rows for things with these MIDI starts and ends, and the index of each."""
    pieces, indices = [np.zeros(0, dtype)], [np.zeros(0, int)]
    for index, passage in enumerate(passages):
        rows = np.arange(*np.searchsorted(starts, [passage.start, passage.stop]))
        piece = np.zeros(len(rows), dtype)
        piece["midi_start"], piece["midi_end"], piece["passage"] = starts[rows], ends[rows], index
        piece["start"], piece["end"] = passage.to_audio(starts[rows]), passage.to_audio(ends[rows])
        pieces.append(piece)
        indices.append(rows)
    placed = np.concatenate(pieces)
    placed["bar"], placed["beat"] = score.beats.locate(placed["midi_start"])
    if segments:
        knots = np.concatenate([segment.audio_times for segment in segments])
        confidences = np.concatenate([segment.confidences for segment in segments])
        placed["confidence"] = np.interp(placed["start"], knots, confidences)
    return placed, np.concatenate(indices)
