"""Events to notes: each note-on with the event that ends it, and its channel's state."""

import numpy as np

from midialign.compiled import kernel
from midialign.midi.channels import channel_states, event_ports
from midialign.midi.events import CONTROL, NOTE_ON, MidiFile

NOTE = np.dtype(
    [
        ("start", "f8"),  # seconds
        ("end", "f8"),  # when the key comes up
        ("release", "f8"),  # when the sound is let go: `end`, or later under the pedal
        ("gain", "f4"),  # volume times expression at the start, 0 to 1
        ("peak_gain", "f4"),  # the most that it reaches while the key is down
        ("bend", "f4"),  # semitones from `pitch` to what sounds at the start: wheel and tuning messages
        ("on", "i4"),  # the index of its note-on among the file's events
        ("off", "i4"),  # of the event that ends it, or -1 if none does
        ("track", "i4"),
        ("part", "i4"),  # its index in Score.parts
        ("pitch", "i2"),
        ("velocity", "i2"),
        ("program", "i2"),
        ("bank", "i2"),
        ("channel", "i2"),
        ("port", "i2"),
        ("drum", "?"),
        ("pitched", "?"),  # its key names a pitch, and not a drum, a noise, a button or a switch
        ("silent", "?"),  # a key switch or a game's marker, which makes no sound of its own
    ],
    align=True,
)

UNENDED_SECONDS = 0.5  # the length given to a note that nothing ends
_ALL_SOUND_OFF, _ALL_NOTES_OFF = 120, 123


def notes_of(file: MidiFile, times: np.ndarray) -> np.ndarray:
    """The notes, as NOTE rows in order of start. `times` has each event's time in seconds."""
    events, ports, states = file.events, event_ports(file), channel_states(file, times)
    order = np.argsort(times, kind="stable")
    ons = order[((events["status"] & 0xF0 == NOTE_ON) & (events["data2"] > 0))[order]]
    notes, struck, state = np.zeros(len(ons), NOTE), events[ons], states[ons]
    notes["on"], notes["off"], notes["start"], notes["port"] = ons, -1, times[ons], ports[ons]
    notes["end"] = notes["release"] = notes["start"] + UNENDED_SECONDS
    notes["track"], notes["channel"] = struck["track"], struck["status"] & 15
    notes["pitch"], notes["velocity"] = struck["data1"], struck["data2"]
    notes["gain"] = notes["peak_gain"] = state["gain"]
    notes["program"], notes["bank"], notes["drum"] = state["program"], state["bank"], state["drum"]
    notes["bend"] = state["wheel"] + state["shift"]
    _end_notes(events, order, times, ports, states, np.full((ports.max() + 1, 16, 128), -1), notes)
    return notes


@kernel
def _end_notes(
    events: np.ndarray,
    order: np.ndarray,
    times: np.ndarray,
    ports: np.ndarray,
    states: np.ndarray,
    sounding: np.ndarray,
    notes: np.ndarray,
) -> None:
    """`sounding` holds the latest note on each key, and `under` the one that each note was struck over."""
    under, count = np.full(len(notes), -1), 0
    for index in order:
        event, time, state = events[index], times[index], states[index]
        kind, key = event["status"] & 0xF0, event["data1"] + 0
        keys = sounding[ports[index], event["status"] & 0x0F]
        if kind == NOTE_ON and event["data2"] > 0:
            if keys[key] >= 0 and notes[keys[key]]["off"] >= 0:
                notes[keys[key]]["release"] = time
            elif keys[key] >= 0:
                under[count] = keys[key]
            keys[key] = count
            count += 1
        elif kind <= NOTE_ON or (kind == CONTROL and key in (_ALL_SOUND_OFF, _ALL_NOTES_OFF)):
            for pitch in range(0 if kind == CONTROL else key, 128 if kind == CONTROL else key + 1):
                latest = held = keys[pitch]
                if held < 0 or notes[held]["off"] >= 0:
                    continue
                if notes[held]["start"] == time and under[held] >= 0:  # this ends the note before, not it
                    held, under[latest] = under[held], -1
                elif not state["pedal"]:
                    keys[pitch] = -1
                while held >= 0:
                    notes[held]["end"] = notes[held]["release"] = time
                    notes[held]["off"], held = index, under[held]
        elif kind == CONTROL:
            for pitch in range(128):
                if keys[pitch] >= 0:
                    note = notes[keys[pitch]]
                    if note["off"] < 0:
                        note["peak_gain"] = max(note["peak_gain"], state["gain"])
                    elif not state["pedal"]:
                        note["release"], keys[pitch] = time, -1
