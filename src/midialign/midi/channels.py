"""What a synthesizer remembers of each channel as it plays a file, under General MIDI, GS, XG and MPE."""

import numpy as np

from midialign.compiled import kernel
from midialign.midi.events import BEND, CONTROL, PORT, PROGRAM, SYSEX, MidiFile

# Controller numbers. RPN and NRPN select a parameter's high byte, and the controller below each its low byte.
BANK, MODULATION, DATA, VOLUME, PAN, EXPRESSION, PEDAL = 0, 1, 6, 7, 10, 11, 64
NRPN, RPN, RESET_CONTROLLERS = 99, 101, 121
CLEARED_BY_RESET = (MODULATION, EXPRESSION, PEDAL, 65, 66, 67)
# Each controller's value at power-on.
CONTROL_DEFAULTS = np.zeros(128, np.uint8)
CONTROL_DEFAULTS[[8, PAN, *range(70, 80)]] = 64
CONTROL_DEFAULTS[[EXPRESSION, NRPN - 1, NRPN, RPN - 1, RPN, 122]] = 127
CONTROL_DEFAULTS[[VOLUME, 91]] = 100, 40
DRUM_BANKS = (120, 126, 127)  # GM2's, and XG's two

STATE = np.dtype(
    [
        ("gain", "f4"),  # volume times expression, 0 to 1
        ("wheel", "f4"),  # semitones of pitch bend
        ("shift", "i2"),  # semitones from coarse tuning and key-shift messages
        ("program", "u1"),
        ("bank", "u1"),
        ("pan", "u1"),
        ("modulation", "u1"),
        ("pedal", "?"),
        ("drum", "?"),
    ],
    align=True,
)

_DRUM_CHANNEL, _GM2_MELODY_BANK, _MPE_BEND_RANGE = 9, 121, 48
_BEND_RANGE_RPN, _COARSE_TUNING_RPN, _MPE_RPN = 0, 2, 6
# SysEx messages that change what a note means become these statuses, which no real event has.
_SET_DRUM, _SHIFT_PART, _SHIFT_ALL, _TUNE_ALL, _RESET = range(1, 6)
# A channel's memory: its 128 controllers, and then these.
_PROGRAM, _DRUM, _WHEEL, _RANGE, _COARSE, _PART_SHIFT = range(128, 134)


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


def is_reset(sysex: bytes) -> bool:
    """Whether a SysEx message is a GM, GS or XG reset."""
    match list(sysex[:7]):
        case [0x7E, _, 9, *_] | [0x41, _, 0x42, 0x12, 0 | 0x40, 0, 0x7F] | [0x43, _, 0x4C, 0, 0, 0x7E, _]:
            return True
    return False


def channel_states(file: MidiFile, times: np.ndarray) -> np.ndarray:
    """A STATE for each event: that of its channel just after it. `times` has each event's time."""
    events, ports = file.events.copy(), event_ports(file)
    drum_banks = np.zeros(128, bool)
    for index in np.flatnonzero(events["status"] == SYSEX):
        event, sysex = events[index], file.payload(index)
        event["status"], event["data1"], event["data2"] = _meaning(sysex)
        drum_banks[_drum_banks(sysex)] = True
    memory = np.zeros((ports.max() + 1, 16, _PART_SHIFT + 1), np.int64)
    memory[..., :128], memory[..., _RANGE], memory[:, _DRUM_CHANNEL, _DRUM] = CONTROL_DEFAULTS, 2, 1
    states = np.zeros(len(events), STATE)
    _follow(events, np.argsort(times, kind="stable"), times, ports, drum_banks, memory, states)
    return states


def _meaning(sysex: bytes) -> tuple[int, int, int]:
    """A SysEx message as (status, channel, value), if it bears on the notes."""
    match list(sysex[:8]):
        case [0x41, _, 0x42, 0x12, 0x40, block, 0x15 | 0x16 as address, value] if block >> 4 == 1:  # GS part
            part = block & 15
            channel = _DRUM_CHANNEL if part == 0 else part - (part < 10)
            return _SET_DRUM if address == 0x15 else _SHIFT_PART, channel, value
        case [0x43, _, 0x4C, 0x08, part, 0x07 | 0x08 as address, value, *_] if part < 16:  # XG part
            return _SET_DRUM if address == 0x07 else _SHIFT_PART, part, value
        case [0x41, _, 0x42, 0x12, 0x40, 0, 0x05, value] | [0x43, _, 0x4C, 0, 0, 0x06, value, *_]:
            return _SHIFT_ALL, 0, value
        case [0x7F, _, 0x04, 0x04, _, value, *_]:  # master coarse tuning
            return _TUNE_ALL, 0, value
    return _RESET if is_reset(sysex) else SYSEX, 0, 0


def _drum_banks(sysex: bytes) -> list[int]:
    """The banks that hold drums in the standard that a message belongs to. In GS they hold instruments."""
    match list(sysex[:4]):
        case [0x43, _, 0x4C, _]:  # XG
            return list(DRUM_BANKS[1:])
        case [0x7E, _, 0x09, 3]:  # GM2 on
            return list(DRUM_BANKS[:1])
    return []


@kernel
def _follow(
    events: np.ndarray,
    order: np.ndarray,
    times: np.ndarray,
    ports: np.ndarray,
    drum_banks: np.ndarray,
    memory: np.ndarray,
    states: np.ndarray,
) -> None:
    master_shift = master_tuning = 0
    for index in order:
        event, channels = events[index], memory[ports[index]]
        status, data1, data2 = event["status"], event["data1"] + 0, event["data2"] + 0
        kind, channel = status & 0xF0, status & 0x0F
        now = channels[channel]
        if kind == CONTROL:
            now[data1] = data2
            parameter = now[RPN] << 7 | now[RPN - 1] if data1 == DATA else -1
            if parameter == _BEND_RANGE_RPN:
                now[_RANGE] = data2
            elif parameter == _COARSE_TUNING_RPN:
                now[_COARSE] = data2 - 64
            elif parameter == _MPE_RPN and (channel == 0 or channel == 15):  # a zone of `data2` channels
                for step in range(1, min(data2, 15) + 1):
                    member = channels[abs(channel - step)]
                    member[_DRUM], member[_RANGE] = 0, _MPE_BEND_RANGE
            elif data1 == RESET_CONTROLLERS:
                now[_WHEEL] = 0
                for number in CLEARED_BY_RESET:
                    now[number] = CONTROL_DEFAULTS[number]
            if data1 in (NRPN, NRPN - 1, RESET_CONTROLLERS):
                now[RPN] = now[RPN - 1] = 127
        elif kind == PROGRAM:
            now[_PROGRAM] = data1
        elif kind == BEND:
            now[_WHEEL] = (data2 << 7 | data1) - 8192
        elif status == _SET_DRUM:
            channels[data1, _DRUM] = data2
        elif status == _SHIFT_PART:
            channels[data1, _PART_SHIFT] = data2 - 64
        elif status == _SHIFT_ALL:
            master_shift = data2 - 64
        elif status == _TUNE_ALL:
            master_tuning = data2 - 64
        elif status == _RESET and times[index] > 0:  # at time zero, the order of tracks is no order of play
            master_shift = 0
            for each in range(16):
                channels[each, _DRUM], channels[each, _PART_SHIFT] = each == _DRUM_CHANNEL, 0
        state = states[index]
        state["gain"], state["wheel"] = (
            now[VOLUME] * now[EXPRESSION] / 127**2,
            now[_WHEEL] / 8192 * now[_RANGE],
        )
        state["program"], state["bank"], state["pan"] = now[_PROGRAM], now[BANK], now[PAN]
        state["modulation"], state["pedal"] = now[MODULATION], now[PEDAL] >= 64
        state["drum"] = drum_banks[now[BANK]] or (now[_DRUM] > 0 and now[BANK] != _GM2_MELODY_BANK)
        key_shift = now[_PART_SHIFT] + (0 if state["drum"] else master_shift)
        state["shift"] = now[_COARSE] + master_tuning + key_shift
