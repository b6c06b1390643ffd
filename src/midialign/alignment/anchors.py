"""Anchors: places where the user knows that the MIDI and the recording meet."""

from itertools import pairwise

from midialign._storage.files import PathLike
from midialign._storage.tables import Row, read_table
from midialign.errors import MidialignError
from midialign.midi.score import Score


def read_anchors(path: PathLike, score: Score) -> list[tuple[float, float]]:
    """(MIDI seconds, recording seconds), rising in the recording. Going back in the MIDI is a repeat.

    The table has `audio_s`, and either `midi_s` or `bar` with an optional `beat`, both counted from 1.
    """
    rows = read_table(path, "audio_s", ("midi_s", "bar"), optional=["beat"]).rows
    if not rows:
        raise MidialignError(f"{path} has no anchors under its header")
    anchors = list(zip(midi_times_of(rows, score), (_time(row, "audio_s") for row in rows), strict=True))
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
