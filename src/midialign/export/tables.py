"""Notes as a table, and beats and bars as labels."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from midialign._storage.files import PathLike, write_bytes
from midialign._storage.tables import write_table
from midialign.timeline.alignment import Alignment
from midialign.timeline.summary import beat_tempi

_HIDDEN_SECONDS = 1.0  # in a longer gap, Soundslice is told to hide its playhead
_NOTE_COLUMNS = (
    *("audio_start", "audio_end", "midi_start", "midi_end", "pitch", "midi_pitch", "velocity"),
    *("track", "track_name", "channel", "drum", "bar", "beat", "confidence"),
)


def write_notes(result: Alignment, path: PathLike) -> None:
    """A row each time that a note is played, then one without new times for each note that never is."""
    write_table(path, _NOTE_COLUMNS, _note_rows(result))


def write_beats(result: Alignment, path: PathLike) -> None:
    """Point labels like 12:3, for bar 12, beat 3; or as .tsv, a table."""
    if Path(path).suffix.lower() == ".tsv":
        return write_table(path, ("bar", "beat", "time", "tempo", "confidence"), _beat_rows(result))
    beats = result.beats[["start", "bar", "beat"]].tolist()
    return _write_labels(path, [(start, start, f"{bar}:{beat:.0f}") for start, bar, beat in beats])


def write_bars(result: Alignment, path: PathLike) -> None:
    """A region for each bar whose downbeat is played; or as .json, Soundslice's sync points."""
    if Path(path).suffix.lower() == ".json":
        return write_bytes(path, f"{json.dumps(_sync_points(result))}\n".encode())
    bars = result.bars[result.bars["beat"] == 1][["start", "end", "bar"]].tolist()
    return _write_labels(path, [(start, end, f"Bar {bar}") for start, end, bar in bars])


def _beat_rows(result: Alignment) -> Iterator[list[Any]]:
    """A beat that a jump cuts short has no tempo."""
    tempi = {start: float(np.round(tempo, 2)) for start, tempo in beat_tempi(result).items()}
    for bar, beat, start, confidence in result.beats[["bar", "beat", "start", "confidence"]].tolist():
        yield [bar, round(beat), round(start, 4), tempi.get(start), round(confidence, 3)]


def _sync_points(result: Alignment) -> list[list[float]]:
    """[bar, seconds], with how far into the bar if not at its start, and then 1 where the playhead is hidden.

    Bars count from 0 with the written repeats unrolled, and a bar is 480 long.
    """
    grid, bars, points = result.score.beats, result.bars, []

    def point(midi_time: float, seconds: float) -> list[float]:
        bar, within = divmod(
            round(480 * np.interp(midi_time, grid.bar_times, np.arange(len(grid.bar_times)))), 480
        )
        return [bar, round(seconds, 3), within]

    for index, segment in enumerate(result.segments):
        entries = [point(*each) for each in bars[bars["passage"] == index][["midi_start", "start"]].tolist()]
        points += [each if each[2] else each[:2] for each in entries]
        following = result.segments[index + 1 : index + 2]
        if not following or following[0].second_times[0] - segment.second_times[-1] > _HIDDEN_SECONDS:
            points.append([*point(segment.stop, float(segment.second_times[-1])), 1])
    return points


def _note_rows(result: Alignment) -> Iterator[list[Any]]:
    score, placed = result.score, result.notes
    bars, beats = score.beats.locate(score.notes["start"])
    notes = score.notes[["start", "end", "pitch", "velocity", "part"]].tolist()
    written = []
    for (start, end, pitch, velocity, index), bar, beat in zip(
        notes, bars.tolist(), beats.tolist(), strict=True
    ):
        part = score.parts[index]
        where = [part.track + 1, part.name, part.channel + 1, int(part.drum), bar, round(beat, 4)]
        written.append(([round(start, 6), round(end, 6)], [pitch, velocity, *where]))
    for start, end, pitch, confidence, note in placed[
        ["start", "end", "pitch", "confidence", "note"]
    ].tolist():
        times, rest = written[note]
        yield [round(start, 6), round(end, 6), *times, pitch, *rest, round(confidence, 3)]
    for note in np.setdiff1d(np.arange(len(notes)), placed["note"]).tolist():
        times, rest = written[note]
        yield [None, None, *times, None, *rest, None]


def _write_labels(path: PathLike, labels: list[tuple[float, float, str]]) -> None:
    """Sonic Visualiser's instants have a time and a label. Audacity's labels have an end too."""
    if Path(path).suffix.lower() == ".csv":
        lines = [f"{start:.6f},{label}\n" for start, _, label in labels]
    else:
        lines = [f"{start:.6f}\t{end:.6f}\t{label}\n" for start, end, label in labels]
    write_bytes(path, "".join(lines).encode())
