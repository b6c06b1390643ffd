"""The original's events, in the order played, ready to be cut into passages."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from midialign.midi import events as midi
from midialign.midi.channels import event_ports
from midialign.midi.key import moved_sharps, transposed
from midialign.midi.repairs import STRAY_SECONDS
from midialign.midi.score import Score

_REWRITTEN = (midi.TEMPO, midi.TIME_SIGNATURE, midi.END_OF_TRACK)
_SEQUENCE_NUMBER, _DEVICE_NAME, _CHANNEL_PREFIX = 0, 9, 0x20
# Meta events that describe a track, not a moment in it.
_LABELS = (
    *(_SEQUENCE_NUMBER, midi.COPYRIGHT, midi.TRACK_NAME, midi.INSTRUMENT_NAME),
    *(_DEVICE_NAME, _CHANNEL_PREFIX, midi.PORT, midi.SMPTE_OFFSET),
)


class Message(NamedTuple):
    """An event without a time."""

    track: int
    status: int
    data1: int = 0
    data2: int = 0
    payload: bytes = b""


class Source:
    """Columns with one row an event. Every note has a note-off, and the old tempo and metre are gone."""

    def __init__(self, score: Score) -> None:
        self.score = score
        self.payloads = bytearray(score.file.payloads)
        self.first_onset, self.last_onset = score.notes["start"][[0, -1]].tolist()

        events, notes, ports = score.file.events, score.notes, event_ports(score.file)
        unended = (notes["off"] < 0) | ~is_note_off(events[notes["off"]])
        endings = note_offs_for(events[notes["on"][unended]])
        kept = (
            ~is_meta(events, *_REWRITTEN)
            & ~is_note_on(events)
            & (score.times <= self.last_onset + STRAY_SECONDS)
        )
        kept[notes["on"]] = True
        times = np.r_[_ends(notes)[unended], score.times]
        rows = np.flatnonzero(np.r_[np.ones(len(endings), bool), kept])
        # An added note-off comes before the notes struck at that moment, unless it ends one of them.
        late = np.r_[notes["start"][unended] == times[: len(endings)], np.zeros(len(events), bool)]
        rows = rows[np.lexsort((late[rows], times[rows]))]
        self.events = np.concatenate([endings, events], dtype=midi.EVENT)[rows]
        self.times = times[rows]
        self.end = float(self.times[-1])
        self.ports = np.r_[ports[notes["on"][unended]], ports][rows]

        row_of = np.zeros(len(times), int)
        row_of[rows] = np.arange(len(rows))
        self.note_ons = row_of[len(endings) + notes["on"]]  # the row of each of the score's notes
        self.note_offs = row_of[np.where(unended, np.cumsum(unended) - 1, len(endings) + notes["off"])]
        self.is_setup = self.times <= self.first_onset
        self.is_label = self._labels()
        self.is_sysex = np.isin(self.events["status"], (midi.SYSEX, midi.ESCAPE))
        self.key_signatures = np.flatnonzero(is_meta(self.events, midi.KEY_SIGNATURE))

    def payload(self, row: int) -> bytes:
        start = self.events["offset"][row]
        return bytes(self.payloads[start : start + self.events["size"][row]])

    def new_events(self, messages: Sequence[Message], ticks: ArrayLike) -> np.ndarray:
        """Messages as EVENT rows, whose bytes are added to `payloads`."""
        rows = []
        for track, status, data1, data2, payload in messages:
            rows.append((0, len(self.payloads), len(payload), track, status, data1, data2))
            self.payloads += payload
        events = np.array(rows, midi.EVENT)
        events["tick"] = ticks
        return events

    def keys(self, rows: np.ndarray) -> np.ndarray:
        """For note events, a number that is the same for those of one port, channel and pitch."""
        return (self.ports[rows] * 16 + (self.events["status"][rows] & 15)) * 128 + self.events["data1"][rows]

    def key_change_times(self) -> np.ndarray:
        """When the key signature changes."""
        keys = np.array([int.from_bytes(self.payload(row)[:2]) for row in self.key_signatures.tolist()])
        return self.times[self.key_signatures[np.diff(keys, prepend=-1) != 0]]

    def transposed(self, rows: np.ndarray, semitones: int) -> np.ndarray:
        """The events of these rows, with their pitches and key signatures in another key."""
        events = self.events[rows]
        if semitones:
            events["data1"][self._pitched[rows]] = transposed(events["data1"][self._pitched[rows]], semitones)
        return self.with_moved_signatures(events, semitones)

    def with_moved_signatures(self, events: np.ndarray, semitones: int) -> np.ndarray:
        """An impossible key signature becomes one that other programs read."""
        for index in np.flatnonzero(is_meta(events, midi.KEY_SIGNATURE)).tolist():
            old = self.payloads[
                events["offset"][index] : events["offset"][index] + min(events["size"][index], 2)
            ]
            sharps = moved_sharps(int.from_bytes(old[:1], signed=True), semitones)
            events["offset"][index], events["size"][index] = len(self.payloads), 2
            self.payloads += bytes([sharps % 256, old[1:] == b"\1"])
        return events

    def _labels(self) -> np.ndarray:
        rows = np.flatnonzero(is_meta(self.events, *_LABELS))
        _, firsts = np.unique(
            self.events["track"][rows] * 256 + self.events["data1"][rows], return_index=True
        )
        labels = np.zeros(len(self.events), bool)
        labels[rows[firsts]] = labels[rows[self.times[rows] == 0]] = True
        return labels

    @cached_property
    def _pitched(self) -> np.ndarray:
        """The rows whose key is a pitch. A note-off or key pressure goes with the last note on its key."""
        rows = np.flatnonzero(self.events["status"] < midi.CONTROL)
        rows = rows[np.argsort(self.keys(rows), kind="stable")]
        fixed = np.zeros(len(self.events), bool)
        fixed[self.note_ons] = ~self.score.notes["pitched"]
        leads = is_note_on(self.events[rows]) | (np.diff(self.keys(rows), prepend=-1) != 0)
        leaders = rows[np.maximum.accumulate(np.where(leads, np.arange(len(rows)), 0))]
        return np.bincount(rows[~fixed[leaders]], minlength=len(self.events)) > 0


def is_meta(events: np.ndarray, *kinds: int) -> np.ndarray:
    return (events["status"] == midi.META) & np.isin(events["data1"], kinds)


def is_note_on(events: np.ndarray) -> np.ndarray:
    return (events["status"] & 0xF0 == midi.NOTE_ON) & (events["data2"] > 0)


def is_note_off(events: np.ndarray) -> np.ndarray:
    return (events["status"] < midi.KEY_PRESSURE) & ~is_note_on(events)


def note_offs_for(note_events: np.ndarray) -> np.ndarray:
    """A note-off on the key of each of these events."""
    offs = note_events.copy()
    offs["status"], offs["data2"] = midi.NOTE_OFF | offs["status"] & 15, 0
    return offs


def _ends(notes: np.ndarray) -> np.ndarray:
    """When each note ends, at the latest when its key is struck again."""
    order = np.lexsort((notes["pitch"], notes["channel"], notes["port"]))
    keys = notes[["port", "channel", "pitch"]][order]
    again = np.flatnonzero(keys[1:] == keys[:-1])
    ends = notes["end"].copy()
    ends[order[again]] = np.minimum(ends[order[again]], notes["start"][order[again + 1]])
    return ends
