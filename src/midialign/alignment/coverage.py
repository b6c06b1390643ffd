"""How much of the recording and of the MIDI a time map accounts for."""

from collections.abc import Sequence

import numpy as np

from midialign.alignment.segment import Segment
from midialign.audio.decode import Recording
from midialign.midi.score import Score

_FRAME_SECONDS = 0.1
_QUIET = 10 ** (-45 / 10)  # of the loud frames' power


def sounding_times(recording: Recording) -> np.ndarray:
    """The centres of the recording's tenths of a second that are not silent."""
    size = round(_FRAME_SECONDS * recording.rate)
    frames = recording.samples[: len(recording.samples) // size * size].reshape(-1, size)
    power = np.einsum("ij,ij->i", frames, frames)
    loud = np.quantile(power, 0.99) if len(power) else 0
    return (np.flatnonzero(power > _QUIET * loud) + 0.5) * size / recording.rate


def audio_coverage(segments: Sequence[Segment], sounding: np.ndarray) -> float:
    """The share of the `sounding_times` that lie in a segment."""
    spans = [np.searchsorted(sounding, segment.audio_times[[0, -1]]) for segment in segments]
    return float(sum(stop - start for start, stop in spans) / max(len(sounding), 1))


def midi_coverage(segments: Sequence[Segment], score: Score) -> float:
    """The share of the notes that are played at least once."""
    played = np.zeros(len(score.notes), bool)
    for segment in segments:
        played |= segment.plays(score.notes["start"])
    return float(played.mean())
