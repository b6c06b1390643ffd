"""A MIDI file as music: its notes, parts, tempo and bars."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from midialign._storage.files import PathLike
from midialign.errors import MidialignError
from midialign.limits import MAX_BEATS, MAX_SECONDS
from midialign.midi.events import KEY_SIGNATURE, NOTE_ON, TRACK_NAME, MidiFile
from midialign.midi.key import key_name
from midialign.midi.lyrics import Lyrics
from midialign.midi.notes import notes_of
from midialign.midi.reader import read_file
from midialign.midi.repairs import repaired
from midialign.midi.roles import assign_roles
from midialign.midi.sheet import Sheet
from midialign.midi.timing import Beats, TempoMap, play_ticks

_SUBDIVISIONS = (1, 2, 3, 4, 6, 8, 12, 16)  # of a quarter note
_FEWEST_ONSETS, _WINDOW_ONSETS = 16, 96  # most windows must keep to the grid, and not just an introduction
_CHANCE_CLUSTERING = 0.18  # the best of the subdivisions reaches this in a window of free playing


@dataclass(frozen=True)
class Part:
    """The notes of one track and channel."""

    track: int  # from 0
    channel: int  # from 0
    name: str
    program: int
    drum: bool


@dataclass(frozen=True, eq=False, repr=False)
class Score:
    """Written music. Times are seconds from its start, and a note's id is its row in `notes`.

    Only retiming and synthesis look at `file`, `ticks`, `tempo` and `times`, which hold it as a MIDI file.
    """

    name: str  # what messages call it
    file: MidiFile
    ticks: np.ndarray  # of each event
    tempo: TempoMap
    notes: np.ndarray  # NOTE rows by start, without stray ones long after the music
    damage: tuple[str, ...]  # what could not be read, and what was mended
    path: Path | None = None  # absolute, if it was read from a file
    sheet: Sheet | None = None  # if it was read from notation

    @classmethod
    def read(cls, path: PathLike) -> "Score":
        """From a MIDI file of any type."""
        return cls.of(read_file(path), str(path), Path(path).absolute())

    @classmethod
    def of(cls, file: MidiFile, name: str, path: Path | None = None, sheet: Sheet | None = None) -> "Score":
        ticks = play_ticks(file)
        tempo = TempoMap.of(file, ticks)
        times = tempo.seconds(ticks)
        notes = notes_of(file, times)
        if not len(notes):
            damage = f": {file.damage[0]}" if file.damage else ""
            raise MidialignError(f"{name} has no notes{damage}")
        assign_roles(notes, {track: file.payload(index) for track, index in _name_events(file).items()})
        notes, mended = repaired(file, times, notes)
        end = notes["end"].max()
        if end > MAX_SECONDS:
            raise MidialignError(f"{name} lasts {end / 3600:,.1f} hours; the limit is {MAX_SECONDS // 3600}")
        if tempo.ticks(end) > MAX_BEATS * tempo.ticks_per_quarter:
            raise MidialignError(f"{name} has more than the limit of {MAX_BEATS:,} beats")
        keys = (notes["track"] * 16 + notes["channel"]) * 2 + notes["drum"]
        notes["part"] = np.unique(keys, return_inverse=True)[1]
        return cls(name, file, ticks, tempo, notes, (*file.damage, *mended), path, sheet)

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        names, firsts = _name_events(self.file), np.unique(self.notes["part"], return_index=True)[1]
        return tuple(
            Part(track, channel, self.file.text(names[track]).strip() if track in names else "", *sound)
            for track, channel, *sound in self.notes[firsts][["track", "channel", "program", "drum"]].tolist()
        )

    @property
    def duration(self) -> float:
        """When the last note ends."""
        return float(self.notes["end"].max())

    @cached_property
    def times(self) -> np.ndarray:
        """When each event happens."""
        return self.tempo.seconds(self.ticks)

    @cached_property
    def beats(self) -> Beats:
        end_tick = max(float(self.tempo.ticks(self.duration)), self.ticks[self.notes["on"][-1]] + 0.5)
        if self.sheet:
            return Beats.of(
                self.file, self.ticks, self.tempo, max(end_tick, self.sheet.bar_ticks[-1])
            ).in_bars_of(self.sheet, self.tempo)
        return Beats.of(self.file, self.ticks, self.tempo, end_tick)

    @cached_property
    def note_ids(self) -> np.ndarray:
        """For notation, the id of each note's printed note."""
        events = self.file.events
        ons = np.flatnonzero((events["status"] & 0xF0 == NOTE_ON) & (events["data2"] > 0))
        return (
            np.array(self.sheet.note_ids)[np.searchsorted(ons, self.notes["on"])]
            if self.sheet
            else np.zeros(0, str)
        )

    @property
    def printed_labels(self) -> list[int]:
        """The number of each bar as it is printed."""
        return self.sheet.labels if self.sheet else self.beats.bar_labels[:-1].tolist()

    @cached_property
    def printed_order(self) -> tuple[np.ndarray, np.ndarray]:
        """The first row of each note as it is printed, in that order; and each note's place among those."""
        if not self.sheet:
            return np.arange(len(self.notes)), np.arange(len(self.notes))
        bars = self.beats.bar_indices(self.notes["start"])
        within = self.ticks[self.notes["on"]] - np.array(self.sheet.bar_ticks)[bars]
        places = np.c_[self.beats.bar_places[bars], within, self.notes["track"], self.notes["pitch"]]
        _, firsts, of_note = np.unique(places, axis=0, return_index=True, return_inverse=True)
        return firsts, of_note.ravel()

    @cached_property
    def lyrics(self) -> Lyrics:
        return Lyrics.of_sheet(self.sheet, self.tempo) if self.sheet else Lyrics.of(self.file, self.times)

    def key_name(self, transposition: int) -> str | None:
        """The music's key after a transposition, where that is clear."""
        stated = (self.file.payload(index)[:1] for index in self.file.metas(KEY_SIGNATURE, min_size=1))
        return key_name(self.notes, {int.from_bytes(each, signed=True) for each in stated}, transposition)

    @cached_property
    def played_freely(self) -> bool:
        """Whether the notes ignore the beats, as when someone played them in without a click."""
        quarters = np.unique(self.ticks[self.notes["on"]]) / self.tempo.ticks_per_quarter
        if self.sheet or len(quarters) < _FEWEST_ONSETS:
            return False
        # On a grid, the onsets' phase within a subdivision clusters, even if all of them are early or late.
        parts = [each for each in _SUBDIVISIONS if each <= max(self.tempo.ticks_per_quarter / 4, 4)]
        phases = np.exp(2j * np.pi * np.outer(parts, quarters))
        directions = np.exp(-1j * np.angle(phases.sum(axis=1, keepdims=True)))
        windows = np.array_split((phases * directions).real, max(len(quarters) // _WINDOW_ONSETS, 1), axis=1)
        clustering = np.median([each.mean(axis=1).max() for each in windows])
        return bool(clustering < _CHANCE_CLUSTERING + 1.5 / np.sqrt(len(quarters)))

    def __repr__(self) -> str:
        return f"<Score {self.name!r}: {len(self.notes)} notes, {self.duration:.1f} s>"


def _name_events(file: MidiFile) -> dict[int, int]:
    """For each track that has a name, the event that first gives it."""
    return {int(file.events["track"][index]): index for index in file.metas(TRACK_NAME)[::-1]}
