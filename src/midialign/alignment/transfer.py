"""Carrying a time map over to another MIDI file of the same score."""

import numpy as np

from midialign.alignment.segment import Segment
from midialign.midi.score import Score

_SAME_SECONDS = 0.005
_ROUNDING_SECONDS = 1e-9  # keeps a note on a segment's first knot inside it


def transferred(segments: tuple[Segment, ...], old: Score, new: Score) -> tuple[Segment, ...]:
    """The segments in the seconds of `new`.

    The files share their seconds, unless more onsets agree in quarter notes: a part is often saved
    without the score's tempo changes.
    """
    old_onsets, new_onsets = np.unique(old.notes["start"]), np.unique(new.notes["start"])
    if _agreeing(old_onsets, _through_quarters(new_onsets, new, old)) <= _agreeing(old_onsets, new_onsets):
        return segments
    moved = []
    for segment in segments:
        changes = old.tempo.start_times[segment.plays(old.tempo.start_times)]
        knots = np.union1d(segment.midi_times, changes)
        midi_times = _through_quarters(knots, old, new) - _ROUNDING_SECONDS
        rising = np.diff(midi_times, prepend=-np.inf) > _ROUNDING_SECONDS
        knots = knots[rising]
        moved.append(Segment(midi_times[rising], segment.to_audio(knots), segment.confidence_at(knots)))
    return tuple(moved)


def _through_quarters(times: np.ndarray, source: Score, target: Score) -> np.ndarray:
    scale = target.tempo.ticks_per_quarter / source.tempo.ticks_per_quarter
    return target.tempo.seconds(source.tempo.ticks(times) * scale)


def _agreeing(onsets: np.ndarray, others: np.ndarray) -> int:
    before, after = np.searchsorted(onsets, [others - _SAME_SECONDS, others + _SAME_SECONDS])
    return int(np.count_nonzero(after - before))
