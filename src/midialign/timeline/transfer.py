"""Carrying a time map over to another MIDI file of the same score, once their notes show that it is one."""

from dataclasses import dataclass, replace

import numpy as np

from midialign.errors import MidialignError
from midialign.limits import MAX_SECONDS
from midialign.midi.score import Score
from midialign.timeline.segment import Segment
from midialign.timeline.time_map import TimeMap, main_transposition

_SAME_SECONDS = 0.03  # a copy may have been quantized or humanized
_SHARED_NOTES = 0.6  # of the smaller file. Another song in the same key and rhythm shares up to 0.4.
_WINDOW_NOTES, _MOST_WINDOWS = 24, 40  # a window is tested for having moved as a whole
_MOVED_SHARE, _MOVED_GAIN = 0.9, 0.25  # it has if this many of its notes agree elsewhere, and this many more
_PITCH_SPACING = 4.0 * MAX_SECONDS  # puts each pitch on a time line of its own
_ROUNDING_SECONDS = 1e-9  # keeps a note on a segment's first knot inside it


@dataclass(frozen=True)
class Relation:
    """How a copy stands to its original."""

    by_quarters: bool  # they agree in quarter notes, as when a part is saved without the tempo changes
    semitones: int  # from the original up to the copy
    doubt: str  # why it may be no copy at all, or ""


def relation_of(old: Score, new: Score) -> Relation:
    """Compare the files' notes, by seconds and by quarter notes, in each transposition."""
    pitched = old.notes["pitched"].any() and new.notes["pitched"].any()  # many songs share their drums
    ours, theirs = (score.notes[score.notes["pitched"] == pitched] for score in (old, new))
    if not len(ours) or not len(theirs):
        return Relation(False, 0, "one has only drums, and the other has none")
    known, pitches = np.sort(_places(ours["start"], ours["pitch"])), theirs["pitch"].astype(int)
    starts = {False: theirs["start"], True: _through_quarters(theirs["start"], new, old)}
    steps = sorted(range(-24, 25), key=abs) if pitched else [0]
    by_quarters, semitones = max(
        ((each, step) for step in steps for each in starts),
        key=lambda way: np.count_nonzero(_agree(known, _places(starts[way[0]], pitches - way[1]))),
    )
    places = _places(starts[by_quarters], pitches - semitones)
    agreeing = _agree(known, places)
    shared = max(agreeing.mean(), _agree(np.sort(places), known).mean())
    if (moved := _first_moved(known, places, agreeing)) is not None:
        bar = new.beats.locate(theirs["start"][moved])[0]
        return Relation(by_quarters, semitones, f"from about bar {bar}, its notes lie in other bars")
    doubt = "" if shared >= _SHARED_NOTES else f"only {shared:.0%} of their notes agree"
    return Relation(by_quarters, semitones, doubt)


def transferred(segments: TimeMap, old: Score, new: Score, *, force: bool) -> tuple[Segment, ...]:
    """The segments in the seconds of `new`, with the transpositions that take it to the recording's keys."""
    relation = relation_of(old, new)
    if relation.doubt and not force:
        raise MidialignError(
            f"{new.name} does not seem to be the score of {old.name}: {relation.doubt}."
            " Align it with the recording; or, if it is a new part in the same bars, use --force"
        )
    if relation.doubt:
        relation = Relation(False, 0, "")
    # A part that was moved by whole octaves stays in its octave, unless that is the recording's.
    main = main_transposition(segments)
    step = relation.semitones if relation.semitones % 12 or abs(main - relation.semitones) < abs(main) else 0
    moved = []
    for segment in segments:
        if relation.by_quarters:
            knots = np.union1d(
                segment.midi_times, old.tempo.start_times[segment.holds(old.tempo.start_times)]
            )
            midi_times = _through_quarters(knots, old, new) - _ROUNDING_SECONDS
            rising = np.diff(midi_times, prepend=-np.inf) > _ROUNDING_SECONDS
            segment = replace(segment.resampled(knots[rising]), first_times=midi_times[rising])
        moved.append(replace(segment, transposition=segment.transposition - step))
    return tuple(moved)


def _first_moved(known: np.ndarray, places: np.ndarray, agreeing: np.ndarray) -> int | None:
    """The first note of two neighbouring windows, or of the last, that agree far better at another time."""
    count = max(len(places) // _WINDOW_NOTES, 1)
    windows = np.array_split(np.arange(len(places)), count)
    suspects = [at for at, rows in enumerate(windows) if agreeing[rows].mean() <= 1 - _MOVED_GAIN]
    tested = dict.fromkeys(suspects[: _MOST_WINDOWS // 2] + suspects[-_MOST_WINDOWS // 2 :])
    moved = [at for at in tested if _has_moved(known, places[windows[at]], agreeing[windows[at]])]
    runs = [at for at in moved if at + 1 in moved or at == count - 1]
    if not runs or agreeing.mean() == 1:
        return None
    # Notes that were only added, such as a part that doubles another, leave the original's all in place.
    return None if _agree(np.sort(places), known).mean() >= _MOVED_SHARE else int(windows[runs[0]][0])


def _has_moved(known: np.ndarray, window: np.ndarray, agreeing: np.ndarray) -> bool:
    strays = window[~agreeing][[0, -1], None]
    shifts = (known - strays)[np.abs(known - strays) < MAX_SECONDS]  # to each note of the same pitch
    best = _agree(known, window + shifts[:, None]).mean(axis=1).max(initial=0)
    return best >= max(_MOVED_SHARE, agreeing.mean() + _MOVED_GAIN)


def _places(starts: np.ndarray, pitches: np.ndarray) -> np.ndarray:
    return starts + _PITCH_SPACING * pitches.astype(float)


def _agree(known: np.ndarray, places: np.ndarray) -> np.ndarray:
    return np.searchsorted(known, places + _SAME_SECONDS) > np.searchsorted(known, places - _SAME_SECONDS)


def _through_quarters(times: np.ndarray, source: Score, target: Score) -> np.ndarray:
    scale = target.tempo.ticks_per_quarter / source.tempo.ticks_per_quarter
    return target.tempo.seconds(source.tempo.ticks(times) * scale)
