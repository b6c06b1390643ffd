"""Events to bytes."""

import struct

import numpy as np

from midialign.compiled import kernel
from midialign.errors import MidialignError
from midialign.midi.events import (
    END_OF_TRACK,
    EVENT,
    META,
    NOTE_OFF,
    NOTE_ON,
    PRESSURE,
    PROGRAM,
    SYSEX,
    MidiFile,
)
from midialign.midi.reader import parse

_LONGEST_DELTA = 0x0FFFFFFF
_MOST_BYTES_BESIDE_PAYLOAD = 10  # delta 4, status 1, type 1, length 4


def encode(file: MidiFile) -> bytes:
    """A Standard MIDI File. Events are sorted stably by track and tick, and each track is ended once."""
    events = file.events[np.lexsort((file.events["tick"], file.events["track"]))]
    bounds = np.searchsorted(events["track"], np.arange(file.track_count + 1))
    payloads = np.frombuffer(file.payloads, np.uint8)
    form = file.format or int(file.track_count > 1)  # type 0 allows only one track
    chunks = [struct.pack(">4sIHHH", b"MThd", 6, form, file.track_count, file.division)]
    for track in np.split(events, bounds[1:-1]):
        is_end = (track["status"] == META) & (track["data1"] == END_OF_TRACK)
        end = np.zeros(1, track.dtype)
        end["tick"], end["status"], end["data1"] = track["tick"].max(initial=0), META, END_OF_TRACK
        track = np.concatenate([track[~is_end], end], dtype=track.dtype)
        deltas = np.diff(track["tick"], prepend=0)
        if deltas.min() < 0 or deltas.max() > _LONGEST_DELTA:
            raise MidialignError("a gap between two events does not fit in a MIDI file")
        out = np.empty(_MOST_BYTES_BESIDE_PAYLOAD * len(track) + track["size"].sum(), np.uint8)
        size = _encode_track(track, deltas, payloads, out)
        chunks += [struct.pack(">4sI", b"MTrk", size), out[:size].tobytes()]
    return b"".join(chunks)


def file_of(messages: list[tuple], notes: np.ndarray, ticks_per_quarter: int) -> MidiFile:
    """A new file, as it would be read back.

    `messages` are (tick, track, status, data1, data2, payload). `notes` has rows of track, channel, key,
    first tick, last tick and velocity. A note ends at the latest when its track strikes its key again.
    """
    track, channel, key, start, end, velocity = notes.T
    order = np.lexsort((start, key, track))
    again = (np.diff(track[order]) == 0) & (np.diff(key[order]) == 0) & (np.diff(start[order]) > 0)
    end = np.maximum(end, start + 1)
    end[order[:-1][again]] = np.minimum(end[order[:-1]], start[order[1:]])[again]

    offsets = np.cumsum([0, *(len(each[5]) for each in messages)]).tolist()
    others = [(each[0], at, len(each[5]), *each[1:5]) for each, at in zip(messages, offsets, strict=False)]
    keys = np.zeros(2 * len(notes), EVENT)
    keys["tick"], keys["track"], keys["data1"] = np.r_[end, start], np.tile(track, 2), np.tile(key, 2)
    keys["status"], keys["data2"] = np.r_[NOTE_OFF | channel, NOTE_ON | channel], np.r_[0 * key, velocity]
    events = np.concatenate([np.array(others, EVENT), keys], dtype=EVENT)
    return parse(
        encode(MidiFile(events, b"".join(each[5] for each in messages), ticks_per_quarter)), "a new file"
    )


@kernel
def _put_quantity(out: np.ndarray, at: int, value: int) -> int:
    for shift in (21, 14, 7):
        if value >> shift:
            out[at] = value >> shift & 0x7F | 0x80
            at += 1
    out[at] = value & 0x7F
    return at + 1


@kernel
def _encode_track(events: np.ndarray, deltas: np.ndarray, payloads: np.ndarray, out: np.ndarray) -> int:
    at, running = len(events) * 0, np.uint8(0)  # not a literal 0, for which callees would be compiled again
    for index in range(len(events)):
        event = events[index]
        status = event["status"]
        at = _put_quantity(out, at, deltas[index])
        if status != running or status >= SYSEX:
            out[at] = running = status
            at += 1
        if status < SYSEX or status == META:
            out[at] = event["data1"]
            at += 1
        if status >= SYSEX:
            at = _put_quantity(out, at, event["size"] + 0)
            for byte in range(event["size"]):
                out[at + byte] = payloads[event["offset"] + byte]
            at += event["size"]
        elif not PROGRAM <= status < PRESSURE + 16:
            out[at] = event["data2"]
            at += 1
    return at
