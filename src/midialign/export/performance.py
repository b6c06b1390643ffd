"""The notes as played: as a table, as a MIDI file in the recording's seconds, or as JAMS."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from midialign._storage.files import PathLike, write_bytes
from midialign._storage.tables import write_table
from midialign.errors import MidialignError
from midialign.export.match_file import match_lines
from midialign.midi import events as midi
from midialign.midi.writer import encode, file_of
from midialign.timeline.alignment import Alignment

_FIELDS = [
    "status",
    "start",
    "end",
    "pitch",
    "velocity",
    "confidence",
    "midi_start",
    "midi_pitch",
    "bar",
    "beat",
]
_COLUMNS = (*_FIELDS, "track", "track_name", "channel")
_TICKS_A_SECOND = 960  # at the default tempo, as in MAESTRO's files
_JAMS_VERSION = "0.3.4"


def write_performance(result: Alignment, rows: np.ndarray, path: PathLike, min_confidence: float) -> None:
    """Save the PERFORMED `rows` that have at least `min_confidence`, in the format that `path` names."""
    if not 0 <= min_confidence <= 1:
        raise MidialignError(f"the minimum confidence must be from 0 to 1, not {min_confidence!r}")
    kept = rows["confidence"] >= min_confidence
    rows, parts = rows[kept], _parts(result, rows)[kept]
    match Path(path).suffix.lower():
        case ".mid" | ".midi":
            sounded = rows["status"] != "missing"
            write_bytes(path, encode(_midi_file(result, rows[sounded], parts[sounded])))
        case ".match":
            write_bytes(path, "".join(f"{line}.\n" for line in match_lines(result, rows, parts)).encode())
        case ".jams":
            write_bytes(path, (json.dumps(_jams(result, rows, parts)) + "\n").encode())
        case _:
            write_table(path, _COLUMNS, _cells(result, rows, parts))


def _parts(result: Alignment, rows: np.ndarray) -> np.ndarray:
    """Each row's part. An extra note has that of a written note beside it, the nearest in pitch."""
    parts, written = result.score.notes["part"][rows["note"]], np.flatnonzero(rows["note"] >= 0)
    extra = np.flatnonzero(rows["note"] < 0)
    if len(written):
        near = written.take(np.searchsorted(written, extra)[:, None] + np.arange(-6, 6), mode="clip")
        distances = np.abs(rows["pitch"][near] - rows["pitch"][extra, None])
        distances += 128 * (result.score.notes["pitched"][rows["note"][near]] == rows["drum"][extra, None])
        parts[extra] = parts[near[np.arange(len(extra)), distances.argmin(axis=1)]]
    return parts


def _cells(result: Alignment, rows: np.ndarray, parts: np.ndarray) -> Iterator[list[Any]]:
    for (status, start, end, pitch, velocity, confidence, at, written, bar, beat), index in zip(
        rows[_FIELDS].tolist(), parts.tolist(), strict=True
    ):
        part, is_extra = result.score.parts[index], status == "extra"
        yield [
            *(status, round(start, 4), round(end, 4), pitch, velocity or None, round(confidence, 3)),
            *((None, None) if is_extra else (round(at, 6), written)),
            *((None, None) if np.isnan(beat) else (bar, round(beat, 4))),
            *((None,) * 3 if is_extra else (part.track + 1, part.name, part.channel + 1)),
        ]


def _midi_file(result: Alignment, rows: np.ndarray, parts: np.ndarray) -> midi.MidiFile:
    """A track for each part. A key that two voices of a part share is struck once."""
    ticks = np.rint(np.c_[rows["start"], rows["end"]] * _TICKS_A_SECOND).astype(int)
    notes = np.c_[parts, rows["pitch"], ticks, rows["velocity"]]
    notes = notes[np.unique(notes[:, :3], axis=0, return_index=True)[1]]
    channels = np.array(
        [9 if each.drum else each.channel - (each.channel == 9) for each in result.score.parts]
    )
    heads = []
    for track, each in enumerate(result.score.parts):
        heads.append((0, track, midi.META, midi.TRACK_NAME, 0, each.name.encode()))
        heads.append((0, track, midi.PROGRAM | channels[track], each.program, 0, b""))
    return file_of(heads, np.c_[notes[:, 0], channels[notes[:, 0]], notes[:, 1:]], _TICKS_A_SECOND // 2)


def _jams(result: Alignment, rows: np.ndarray, parts: np.ndarray) -> dict[str, Any]:
    """A note_midi annotation for the played notes of each part, and one for the extra notes.

    Missing notes did not sound, so they are only listed in the sandbox. So are the velocities.
    """

    def annotation(chosen: np.ndarray, **sandbox: Any) -> dict[str, Any]:
        return {
            "namespace": "note_midi",
            "annotation_metadata": {
                "annotation_tools": f"midialign {result.version}",
                "data_source": "program",
            },
            "time": 0.0,
            "duration": result.audio_duration,
            "data": [
                {
                    "time": round(start, 4),
                    "duration": round(end - start, 4),
                    "value": pitch,
                    "confidence": round(chance, 3),
                }
                for start, end, pitch, chance in chosen[["start", "end", "pitch", "confidence"]].tolist()
            ],
            "sandbox": sandbox | {"velocities": chosen["velocity"].tolist()},
        }

    played = [
        rows[(parts == index) & (rows["status"] == "played")] for index in range(len(result.score.parts))
    ]
    annotations = [
        annotation(
            chosen, status="played", part=part.name, drum=part.drum, midi_starts=chosen["midi_start"].tolist()
        )
        for part, chosen in zip(result.score.parts, played, strict=True)
    ]
    names = ["start", "pitch", "midi_start", "bar", "beat", "confidence"]
    return {
        "file_metadata": {
            "title": result.audio_name,
            "duration": result.audio_duration,
            "jams_version": _JAMS_VERSION,
        },
        "annotations": [*annotations, annotation(rows[rows["status"] == "extra"], status="extra")],
        "sandbox": {
            "missing": [
                dict(zip(names, row, strict=True))
                for row in rows[rows["status"] == "missing"][names].tolist()
            ]
        },
    }
