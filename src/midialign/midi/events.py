"""A MIDI file as one table of events."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from midialign._storage.files import encoding_of

# Status bytes. Those below SYSEX carry the channel in their low four bits.
NOTE_OFF, NOTE_ON, KEY_PRESSURE, CONTROL, PROGRAM, PRESSURE, BEND = range(0x80, 0xF0, 0x10)
SYSEX, ESCAPE, META = 0xF0, 0xF7, 0xFF

# Types of meta event, which are stored in `data1`.
TEXT, COPYRIGHT, TRACK_NAME, INSTRUMENT_NAME, LYRIC, MARKER, CUE = range(1, 8)
PORT, END_OF_TRACK, TEMPO, SMPTE_OFFSET, TIME_SIGNATURE, KEY_SIGNATURE = 0x21, 0x2F, 0x51, 0x54, 0x58, 0x59

EVENT = np.dtype(
    [
        ("tick", "i8"),  # from the start of the track
        ("offset", "i4"),  # of a meta or SysEx event's bytes, in MidiFile.payloads
        ("size", "i4"),
        ("track", "i4"),
        ("status", "u1"),
        ("data1", "u1"),
        ("data2", "u1"),
    ],
    align=True,
)


@dataclass(frozen=True, eq=False)
class MidiFile:
    """Every event of a Standard MIDI File, ordered by track and then as played."""

    events: np.ndarray  # of EVENT
    payloads: bytes
    division: int  # the header's word: ticks a quarter note or, with the top bit set, SMPTE frames
    format: int = 1
    damage: tuple[str, ...] = ()  # what could not be read

    @property
    def track_count(self) -> int:
        return int(self.events["track"].max(initial=0)) + 1

    def payload(self, index: int | np.integer) -> bytes:
        """The bytes of one meta or SysEx event."""
        start = self.events["offset"][index]
        return self.payloads[start : start + self.events["size"][index]]

    def text(self, index: int | np.integer) -> str:
        """One text event, for display. Files keep the bytes themselves."""
        payload = self.payload(index).rstrip(b"\0")
        return payload.decode("ascii" if payload.isascii() else self._encoding, "replace")

    @cached_property
    def _encoding(self) -> str:
        """A MIDI file does not state its encoding, and one name is too short to tell it by."""
        texts = [[self.payload(index) for index in self.metas(kind)] for kind in range(TEXT, CUE + 1)]
        # Syllables are joined, since it takes whole words to tell one alphabet from another.
        joined = [
            (b"" if kind in (TEXT, LYRIC) else b" ").join(each) for kind, each in enumerate(texts, TEXT)
        ]
        return encoding_of(b" ".join(each for each in joined if not each.isascii()))

    def metas(self, kind: int, *, min_size: int = 0) -> np.ndarray:
        """The indices of the meta events of one type."""
        events = self.events
        found = np.flatnonzero(events["status"] == META)
        return found[(events["data1"][found] == kind) & (events["size"][found] >= min_size)]
