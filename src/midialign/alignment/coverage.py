"""How much of the recording and of the MIDI a time map accounts for."""

from collections.abc import Sequence

import numpy as np

from midialign.alignment.segment import Segment
from midialign.midi.score import Score


def audio_coverage(segments: Sequence[Segment], sounding: np.ndarray) -> float:
    """The share of `Recording.sounding_times` that lie in a segment."""
    spans = [np.searchsorted(sounding, segment.audio_times[[0, -1]]) for segment in segments]
    return float(sum(stop - start for start, stop in spans) / max(len(sounding), 1))


def midi_coverage(segments: Sequence[Segment], score: Score) -> float:
    """The share of the notes that are played at least once."""
    played = np.zeros(len(score.notes), bool)
    for segment in segments:
        played |= segment.plays(score.notes["start"])
    return float(played.mean())
