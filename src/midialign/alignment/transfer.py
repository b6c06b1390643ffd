"""Carrying a time map over to another MIDI file of the same score."""

import numpy as np

from midialign.alignment.segment import Segment
from midialign.errors import MidialignError
from midialign.limits import MAX_SECONDS
from midialign.midi.score import Score

_SAME_SECONDS = 0.005
_SAME_NOTES_SHARE, _SAME_LENGTH_SHARE = 0.5, 0.03
_ROUNDING_SECONDS = 1e-9  # keeps a note on a segment's first knot inside it


def transferred(segments: tuple[Segment, ...], old: Score, new: Score) -> tuple[Segment, ...]:
    """The segments in the seconds of `new`.

    The files share their seconds, unless more onsets agree in quarter notes: a part is often saved
    without the score's tempo changes.
    """
    old_onsets, new_onsets = np.unique(old.notes["start"]), np.unique(new.notes["start"])
    by_seconds = _agreeing(old_onsets, _through_quarters(new_onsets, new, old)) <= _agreeing(
        old_onsets, new_onsets
    )
    starts = new.notes["start"] if by_seconds else _through_quarters(new.notes["start"], new, old)
    if not _same_music(old, starts, new.notes["pitch"]):
        raise MidialignError(
            f"{new.name} does not seem to be the score of {old.name}: neither its notes nor its length agree"
        )
    if by_seconds:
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


def _same_music(old: Score, starts: np.ndarray, pitches: np.ndarray) -> bool:
    """Whether these notes are largely the score's, in some key, or else a new part that ends with it."""
    if abs(starts[-1] - old.notes["start"][-1]) <= _SAME_LENGTH_SHARE * old.duration:
        return True
    apart = 2 * MAX_SECONDS  # puts each pitch on a time line of its own
    known = np.sort(old.notes["start"] + apart * old.notes["pitch"].astype(float))
    shared = max(_agreeing(known, starts + apart * (pitches + float(key))) for key in range(-24, 25))
    return shared >= _SAME_NOTES_SHARE * min(len(known), len(starts))


def _through_quarters(times: np.ndarray, source: Score, target: Score) -> np.ndarray:
    scale = target.tempo.ticks_per_quarter / source.tempo.ticks_per_quarter
    return target.tempo.seconds(source.tempo.ticks(times) * scale)


def _agreeing(onsets: np.ndarray, others: np.ndarray) -> int:
    before, after = np.searchsorted(onsets, [others - _SAME_SECONDS, others + _SAME_SECONDS])
    return int(np.count_nonzero(after - before))
