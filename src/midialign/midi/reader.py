"""Bytes to events. Reads as a player would, and keeps the sound part of a damaged file."""

from collections.abc import Iterator

import numpy as np

from midialign._storage.files import PathLike, open_input
from midialign.compiled import kernel
from midialign.errors import MidialignError, NotMidiError
from midialign.limits import MAX_MIDI_BYTES, MAX_MIDI_EVENTS, MAX_MIDI_TRACKS
from midialign.midi.events import END_OF_TRACK, ESCAPE, EVENT, META, PRESSURE, PROGRAM, SYSEX, MidiFile

_WHOLE, _CUT_SHORT, _GARBLED, _FULL = range(4)
_WRAPPER_BYTES = 1 << 16  # how far into a file an RMID, MacBinary or mail wrapper may put the header


def read_file(path: PathLike) -> MidiFile:
    """Read every event of a MIDI file."""
    with open_input(path) as file:
        return parse(file.read(MAX_MIDI_BYTES + 1), str(path))


def parse(data: bytes, name: str) -> MidiFile:
    """Parse the bytes of a MIDI file. `name` is what errors call it."""
    header = data.find(b"MThd\0\0", 0, _WRAPPER_BYTES)
    if header < 0:
        raise NotMidiError(f"{name} is not a MIDI file: it has no MThd header")
    if len(data) > MAX_MIDI_BYTES:
        raise MidialignError(f"{name} is larger than the limit of {MAX_MIDI_BYTES >> 20} MB for a MIDI file")
    form, promised, division = (int.from_bytes(data[header + at : header + at + 2]) for at in (8, 10, 12))
    if not (division & 0xFF if division & 0x8000 else division):
        raise MidialignError(f"{name} is damaged: its header gives no time resolution")

    raw = np.frombuffer(data, np.uint8)
    events = np.zeros(min(len(data) // 2, MAX_MIDI_EVENTS) + 1, EVENT)
    count, tracks, damage = 0, 0, []
    mended = np.zeros(2, np.int64)  # data bytes out of range, and messages that have no place in a file
    for start, stop, length_is_right in _track_spans(data, header + 14):
        count, ending = _parse_track(raw, start, stop, tracks, events, count, mended)
        tracks += 1
        if ending == _FULL:
            raise MidialignError(f"{name} has more than the limit of {MAX_MIDI_EVENTS:,} events")
        if tracks > MAX_MIDI_TRACKS:
            raise MidialignError(f"{name} has more than the limit of {MAX_MIDI_TRACKS:,} tracks")
        if ending != _WHOLE:
            fault = "is cut short" if ending == _CUT_SHORT else "turns into bytes that are not MIDI"
            damage.append(f"track {tracks} {fault}; the events before that were kept")
        elif not length_is_right:
            damage.append(f"track {tracks} states a wrong length")
    if not tracks:
        raise MidialignError(f"{name} is damaged: it has no tracks")
    if tracks < promised:
        damage.append(f"only {tracks} of its {promised} tracks are there")
    if mended[0]:
        damage.append(f"{mended[0]} event(s) have a data byte over 127, which was read as 127")
    if mended[1]:
        damage.append(f"{mended[1]} real-time or system message(s), which a file cannot hold, were left out")
    return MidiFile(events[:count].copy(), data, division, form if form <= 2 else 1, tuple(damage))


def _track_spans(data: bytes, at: int) -> Iterator[tuple[int, int, bool]]:
    """Where each track's events lie, and whether its chunk stated that correctly."""
    at = data.find(b"MTrk", at)
    while 0 <= at <= len(data) - 8:
        start = at + 8
        stop = start + int.from_bytes(data[at + 4 : start])
        if stop == len(data) or data.startswith(b"MTrk", stop) or data.startswith(b"\xff\x2f\0", stop - 3):
            at = data.find(b"MTrk", stop)
            yield start, stop, True
        else:
            at = data.find(b"MTrk", start)
            yield start, len(data) if at < 0 else at, False


@kernel
def _quantity(raw: np.ndarray, at: int, stop: int) -> tuple[int, int]:
    """A variable-length number, or -1 if it does not end within four bytes, and the position after it."""
    value = 0
    for here in range(at, min(at + 4, stop)):
        value = value << 7 | raw[here] & 0x7F
        if raw[here] < 0x80:
            return value, here + 1
    return -1, at + 4


@kernel
def _parse_track(
    raw: np.ndarray, at: int, stop: int, track: int, events: np.ndarray, count: int, mended: np.ndarray
) -> tuple[int, int]:
    """Append one track to `events`, always with an end of track. Returns the new count and how it ended."""
    tick, last_tick, running, ending = 0, 0, 0, _WHOLE
    while at < stop:
        if count >= len(events) - 1:
            return count, _FULL
        delta, at = _quantity(raw, at, stop)
        if delta < 0 or at >= stop:
            ending = _CUT_SHORT if at >= stop else _GARBLED
            break
        tick += delta
        status, data1, data2, offset, size = raw[at] + 0, 0, 0, 0, 0
        if status >= 0x80:
            at += 1
        elif running:  # players keep it across meta and SysEx events, though the standard does not
            status = running
        else:
            ending = _GARBLED
            break

        if status < SYSEX:
            running = status
            width = 1 if PROGRAM <= status < PRESSURE + 16 else 2
            if at + width <= stop:
                data1 = min(raw[at], 127)
                data2 = min(raw[at + 1], 127) if width == 2 else 0
                mended[0] += (raw[at] | raw[at + width - 1]) > 127
            at += width
        elif status in (META, SYSEX, ESCAPE):
            if status == META and at < stop:
                data1, at = raw[at], at + 1
                if data1 == END_OF_TRACK:
                    last_tick = tick
                    break
            size, offset = _quantity(raw, at, stop)
            at = offset + size if size >= 0 else stop + 1
        else:  # a real-time or system common message, which has no place in a file
            at += 2 if status == 0xF2 else 1 if status in (0xF1, 0xF3) else 0
            mended[1] += 1
            continue
        if at > stop:
            ending = _CUT_SHORT
            break

        event = events[count]
        event["tick"], event["track"], event["offset"], event["size"] = tick, track, offset, size
        event["status"], event["data1"], event["data2"] = status, data1, data2
        count, last_tick = count + 1, tick

    if count >= len(events):
        return count, _FULL
    event = events[count]
    event["tick"], event["track"], event["status"], event["data1"] = last_tick, track, META, END_OF_TRACK
    return count + 1, ending
