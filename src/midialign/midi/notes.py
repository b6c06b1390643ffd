"""Events to notes, by following each channel's state as a synthesizer would."""

import numpy as np

from midialign.compiled import kernel
from midialign.midi.events import BEND, CONTROL, NOTE_OFF, NOTE_ON, PORT, PROGRAM, SYSEX, MidiFile

NOTE = np.dtype(
    [
        ("start", "f8"),  # seconds
        ("end", "f8"),  # when the key comes up
        ("release", "f8"),  # when the sound is let go: `end`, or later under the pedal
        ("gain", "f4"),  # volume times expression at the start, 0 to 1
        ("bend", "f4"),  # semitones from `pitch` to what sounds at the start: wheel and tuning messages
        ("on", "i4"),  # the index of its note-on among the file's events
        ("off", "i4"),  # of the event that ends it, or -1 if none does
        ("track", "i4"),
        ("part", "i4"),  # its index in Score.parts
        ("pitch", "i2"),
        ("velocity", "i2"),
        ("program", "i2"),
        ("channel", "i2"),
        ("port", "i2"),
        ("drum", "?"),
    ],
    align=True,
)

UNENDED_SECONDS = 0.5  # the length given to a note that nothing ends
_DRUM_CHANNEL = 9
# SysEx messages that change what a note means become these statuses, which no real event has.
_SET_DRUM, _TRANSPOSE, _RESET = 1, 2, 3
_PROGRAM, _DRUM, _BANK, _VOLUME, _EXPRESSION, _PEDAL, _WHEEL, _RANGE, _COARSE, _RPN_HIGH, _RPN_LOW = range(11)
_AT_POWER_ON = np.array([0, 0, 0, 100, 127, 0, 0, 2, 0, 127, 127])


def event_ports(file: MidiFile) -> np.ndarray:
    """Each event's port: the one that its track last named, or names first, or else 0."""
    tracks, named = file.events["track"], file.metas(PORT, min_size=1)
    if not len(named):
        return np.zeros(len(tracks), np.int64)
    values = np.frombuffer(file.payloads, np.uint8)[file.events["offset"][named]]
    after = np.searchsorted(named, np.arange(len(tracks)), "right")
    before, after = np.maximum(after - 1, 0), np.minimum(after, len(named) - 1)
    nearest = np.where(tracks[named[before]] == tracks, before, after)
    return np.where(tracks[named[nearest]] == tracks, values[nearest], 0).astype(np.int64)


def _meaning(sysex: bytes) -> tuple[int, int, int]:
    """A SysEx message as (status, channel, value), if it bears on the notes."""
    match list(sysex[:8]):
        case [0x41, _, 0x42, 0x12, 0x40, block, 0x15, value] if block >> 4 == 1:  # GS: use for rhythm part
            part = block & 15
            return _SET_DRUM, _DRUM_CHANNEL if part == 0 else part - (part < 10), value
        case [0x43, _, 0x4C, 0x08, part, 0x07, value, *_] if part < 16:  # XG: part mode
            return _SET_DRUM, part, value
        case [0x7F, _, 0x04, 0x04, _, value, *_]:  # master coarse tuning
            return _TRANSPOSE, 0, value
        case [0x7E, _, 0x09, 1 | 3, *_] | [0x41, _, 0x42, 0x12, 0x40, 0, 0x7F, _]:  # GM on, GS reset
            return _RESET, 0, 0
    return SYSEX, 0, 0


def _drum_banks(sysex: bytes) -> list[int]:
    """The banks that hold drums in the standard that a message belongs to. In GS they hold instruments."""
    match list(sysex[:4]):
        case [0x43, _, 0x4C, _]:  # XG
            return [126, 127]
        case [0x7E, _, 0x09, 3]:  # GM2 on
            return [120]
    return []


def notes_of(file: MidiFile, times: np.ndarray) -> np.ndarray:
    """The notes, as NOTE rows in order of start. `times` has each event's time in seconds."""
    events = file.events.copy()
    drum_banks = np.zeros(128, bool)
    for index in np.flatnonzero(events["status"] == SYSEX):
        event, sysex = events[index], file.payload(index)
        event["status"], event["data1"], event["data2"] = _meaning(sysex)
        drum_banks[_drum_banks(sysex)] = True
    ports = event_ports(file)
    state = np.tile(_AT_POWER_ON, (ports.max() + 1, 16, 1))
    state[:, _DRUM_CHANNEL, _DRUM] = 1
    struck = np.count_nonzero((events["status"] & 0xF0 == NOTE_ON) & (events["data2"] > 0))
    notes, sounding = np.zeros(struck, NOTE), np.full((len(state), 16, 128), -1)
    _play(events, np.argsort(times, kind="stable"), times, ports, drum_banks, state, sounding, notes)
    return notes


@kernel
def _let_go(notes: np.ndarray, sounding: np.ndarray, time: float) -> None:
    """The pedal comes up on one channel."""
    for pitch in range(128):
        if sounding[pitch] >= 0 and notes[sounding[pitch]]["off"] >= 0:
            notes[sounding[pitch]]["release"] = time
            sounding[pitch] = -1


@kernel
def _play(
    events: np.ndarray,
    order: np.ndarray,
    times: np.ndarray,
    ports: np.ndarray,
    drum_banks: np.ndarray,
    state: np.ndarray,
    sounding: np.ndarray,
    notes: np.ndarray,
) -> None:
    """Fill `notes`. `sounding` holds the latest note on each key, and `under` the one it was struck over."""
    under = np.full(len(notes), -1)
    count, transposition = 0, 0
    for index in order:
        event, time, port = events[index], times[index], ports[index]
        status, data1, data2 = event["status"], event["data1"] + 0, event["data2"] + 0
        kind, channel = status & 0xF0, status & 0x0F
        now, keys = state[port, channel], sounding[port, channel]
        if kind == NOTE_ON and data2 > 0:
            note = notes[count]
            note["start"], note["on"], note["off"], note["track"] = time, index, -1, event["track"]
            note["end"] = note["release"] = time + UNENDED_SECONDS
            note["pitch"], note["velocity"], note["channel"], note["port"] = data1, data2, channel, port
            note["program"], note["drum"] = now[_PROGRAM], now[_DRUM] > 0 or drum_banks[now[_BANK]]
            note["gain"] = now[_VOLUME] * now[_EXPRESSION] / 127**2
            note["bend"] = now[_WHEEL] / 8192 * now[_RANGE] + now[_COARSE] + transposition
            if keys[data1] >= 0 and notes[keys[data1]]["off"] >= 0:
                notes[keys[data1]]["release"] = time
            elif keys[data1] >= 0:
                under[count] = keys[data1]
            keys[data1] = count
            count += 1
        elif kind in (NOTE_ON, NOTE_OFF) or (kind == CONTROL and data1 in (120, 123)):
            for pitch in range(0 if kind == CONTROL else data1, 128 if kind == CONTROL else data1 + 1):
                latest = held = keys[pitch]
                if held < 0 or notes[held]["off"] >= 0:
                    continue
                if notes[held]["start"] == time and under[held] >= 0:  # this ends the note before, not it
                    held, under[latest] = under[held], -1
                elif not now[_PEDAL]:
                    keys[pitch] = -1
                while held >= 0:
                    notes[held]["end"] = notes[held]["release"] = time
                    notes[held]["off"], held = index, under[held]
        elif kind == CONTROL:
            if data1 == 0:
                now[_BANK] = data2
            elif data1 == 7:
                now[_VOLUME] = data2
            elif data1 == 11:
                now[_EXPRESSION] = data2
            elif data1 == 64:
                now[_PEDAL] = data2 >= 64
            elif data1 in (100, 101):
                now[_RPN_LOW if data1 == 100 else _RPN_HIGH] = data2
            elif data1 in (98, 99):
                now[_RPN_HIGH] = now[_RPN_LOW] = 127
            elif data1 == 6 and now[_RPN_HIGH] == 0 and now[_RPN_LOW] == 0:
                now[_RANGE] = data2
            elif data1 == 6 and now[_RPN_HIGH] == 0 and now[_RPN_LOW] == 2:
                now[_COARSE] = data2 - 64
            elif data1 == 121:
                now[_EXPRESSION], now[_PEDAL], now[_WHEEL], now[_RPN_HIGH], now[_RPN_LOW] = (
                    127,
                    0,
                    0,
                    127,
                    127,
                )
            if data1 in (64, 121) and not now[_PEDAL]:
                _let_go(notes, keys, time)
        elif kind == PROGRAM:
            now[_PROGRAM] = data1
        elif kind == BEND:
            now[_WHEEL] = (data2 << 7 | data1) - 8192
        elif status == _SET_DRUM:
            state[port, data1, _DRUM] = data2
        elif status == _TRANSPOSE:
            transposition = data2 - 64
        elif status == _RESET and time > 0:  # at time zero, the order of tracks is no order of play
            for each in range(16):
                state[port, each, _DRUM] = each == _DRUM_CHANNEL
