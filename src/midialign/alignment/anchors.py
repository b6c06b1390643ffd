"""Anchors: places where the user knows that the MIDI and the recording meet."""

import math
from itertools import pairwise

from midialign._storage.files import PathLike
from midialign._storage.tables import Row, read_table
from midialign.alignment import default
from midialign.alignment.constraints import Constraints
from midialign.audio.decode import Audio
from midialign.errors import MidialignError
from midialign.features.activations import Activations
from midialign.midi.score import Score
from midialign.timeline.time_map import to_first


def read_anchors(
    path: PathLike, score: Score, audio: "Audio | Activations | None" = None
) -> list[tuple[float, float]]:
    """(MIDI seconds, recording seconds), rising in the recording. Going back in the MIDI is a repeat.

    The table has `audio_s`, and either `midi_s` or `bar` with an optional `beat`, both counted from 1.
    Of a bar that is written out again, an anchor means the playing nearest to where `audio` is then.
    """
    rows = read_table(path, "audio_s", ("midi_s", "bar"), optional=["beat"]).rows
    if not rows:
        raise MidialignError(f"{path} has no anchors under its header")
    midi_times, audio_times = midi_times_of(rows, score), [_time(row, "audio_s") for row in rows]
    if audio is not None:
        midi_times = _nearest_playings(rows, score, audio, midi_times, audio_times)
    anchors = list(zip(midi_times, audio_times, strict=True))
    for (above, before), (row, anchor) in pairwise(zip(rows, anchors, strict=True)):
        if anchor[1] <= before[1] and anchor != before:
            fault = "go backwards" if anchor[1] < before[1] else "stand still"
            raise MidialignError(
                f"{path}, rows {above.line} and {row.line}: the anchors {fault} in the recording,"
                f" from {before[1]:g} s to {anchor[1]:g} s"
            )
    return list(dict.fromkeys(anchors))


def midi_times_of(rows: list[Row], score: Score) -> list[float]:
    """From `midi_s`, or from `bar` and `beat`.

    A bar that is written out again is taken in the rows' order.
    """
    times = [-1.0]
    for above, row in zip([None, *rows], rows, strict=False):
        is_again = above is not None and above.cells == row.cells
        times.append(times[-1] if is_again else _midi_time(row, score, times[-1]))
    return times[1:]


def _nearest_playings(
    rows: list[Row],
    score: Score,
    audio: "Audio | Activations",
    midi_times: list[float],
    audio_times: list[float],
) -> list[float]:
    """By an alignment without anchors. Where that has no place, a row keeps its playing in `midi_times`."""
    playings = [_playings(row, score) for row in rows]
    if all(len(each) == 1 for each in playings):
        return midi_times
    free = default.align(audio, score, default.Settings(), Constraints(alternatives=False))
    if free.verdict == "no-match":
        return midi_times
    return [
        kept if math.isnan(heard) else min(choices, key=lambda time: abs(time - heard))
        for kept, heard, choices in zip(
            midi_times, to_first(free.segments, audio_times).tolist(), playings, strict=True
        )
    ]


def _playings(row: Row, score: Score) -> list[float]:
    times = [_midi_time(row, score, -1.0)]
    while (later := _midi_time(row, score, times[-1])) > times[-1]:
        times.append(later)
    return times


def _time(row: Row, column: str) -> float:
    if (time := row.seconds(column)) < 0:
        raise row.error(f"{column} is {time:g}, before the start")
    return time


def _midi_time(row: Row, score: Score, after: float) -> float:
    if row.text("midi_s") or "bar" not in row.table.columns:
        time = _time(row, "midi_s")
        if time > score.beats.times[-1]:
            raise row.error(f"midi_s is {time:g}, but {score.name} ends at {score.duration:.1f} s")
        return time
    bar, beat = row.number("bar"), row.number("beat") if row.text("beat") else None
    if not bar.is_integer():
        raise row.error(f"bar {bar:g} is not a whole number; give the beat in a column named beat")
    if bar not in (labels := score.beats.bar_labels):
        raise row.error(
            f"there is no bar {bar:g}; {score.name} has bars {labels.min()} to {labels[:-1].max()}"
        )
    if (place := score.beats.time_of(int(bar), beat, after=after)) is None:
        raise row.error(f"bar {bar:g} of {score.name} has no beat {beat:g}; beats count from 1")
    return place
