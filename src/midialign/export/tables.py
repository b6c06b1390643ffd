"""Notes as a table, and beats and bars as labels."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from midialign._storage.files import PathLike, write_bytes
from midialign._storage.tables import write_table
from midialign.timeline.alignment import Alignment

_NOTE_COLUMNS = (
    *("audio_start", "audio_end", "midi_start", "midi_end", "pitch", "midi_pitch", "velocity"),
    *("track", "track_name", "channel", "drum", "bar", "beat", "confidence"),
)


def write_notes(result: Alignment, path: PathLike) -> None:
    """A row each time that a note is played, then one without new times for each note that never is."""
    write_table(path, _NOTE_COLUMNS, _note_rows(result))


def write_beats(result: Alignment, path: PathLike) -> None:
    """Point labels like 12:3, for bar 12, beat 3."""
    beats = result.beats[["start", "bar", "beat"]].tolist()
    _write_labels(path, [(start, start, f"{bar}:{beat:.0f}") for start, bar, beat in beats])


def write_bars(result: Alignment, path: PathLike) -> None:
    """A region for each bar whose downbeat is played."""
    bars = result.bars[result.bars["beat"] == 1][["start", "end", "bar"]].tolist()
    _write_labels(path, [(start, end, f"Bar {bar}") for start, end, bar in bars])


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
