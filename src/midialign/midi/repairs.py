"""The faults of a readable MIDI file that are mended, each with a line that says so."""

import numpy as np

from midialign.midi.events import END_OF_TRACK, KEY_SIGNATURE, META, MidiFile
from midialign.midi.notes import UNENDED_SECONDS

STRAY_SECONDS = 1800  # no rest or held note is this long, but a corrupt delta time easily is
_FEW_NOTES, _TRACK_SHARE = 8, 0.1


def repaired(file: MidiFile, times: np.ndarray, notes: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """The notes without strays and with every one ended, and what was wrong. `times` are the events'."""
    faults = []
    if (first := _first_stray(notes)) < len(notes):
        minutes = (notes["start"][first] - notes["start"][first - 1]) / 60
        faults.append(
            f"{len(notes) - first} stray note(s), {minutes:,.0f} minutes after the music, were left out"
        )
        notes = notes[:first]

    latest = notes["start"][-1] + STRAY_SECONDS
    stuck = notes["end"] > latest
    notes["end"][stuck], notes["off"][stuck] = notes["start"][stuck] + UNENDED_SECONDS, -1
    notes["release"] = np.where(notes["release"] > latest, notes["end"], notes["release"])
    if len(unended := notes["start"][(notes["off"] < 0) & ~notes["drum"]]):  # a drum needs no note-off
        faults.append(
            f"{len(unended)} note(s) never end, and were ended after {UNENDED_SECONDS} s;"
            f" the first starts at {unended[0]:.1f} s"
        )

    is_end = (file.events["status"] == META) & (file.events["data1"] == END_OF_TRACK)
    if not faults and (late := np.count_nonzero(~is_end & (times > latest))):
        faults.append(
            f"{late} stray event(s), over {STRAY_SECONDS // 60} minutes after the music, were left out"
        )
    signatures = [file.payload(index) for index in file.metas(KEY_SIGNATURE)]
    if impossible := sum(len(each) != 2 or 7 < each[0] < 249 or each[1] > 1 for each in signatures):
        faults.append(f"{impossible} impossible key signature(s) were brought into range")
    return notes, faults


def _first_stray(notes: np.ndarray) -> int:
    """Strays follow a very long silence. They are a handful, or the rest of one damaged track."""
    for first in (np.flatnonzero(np.diff(notes["start"]) > STRAY_SECONDS) + 1).tolist():
        count, tracks = len(notes) - first, notes["track"]
        one_track = np.ptp(tracks) and not np.ptp(tracks[first:])
        if count <= min(_FEW_NOTES, first) or (one_track and count <= _TRACK_SHARE * len(notes)):
            return first
    return len(notes)
