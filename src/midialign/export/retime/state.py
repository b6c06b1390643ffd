"""What a synthesizer remembers at a place in the music, and the messages that take it to another place."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from midialign.export.retime.source import Message, Source, is_meta
from midialign.midi.channels import (
    BANK,
    CLEARED_BY_RESET,
    CONTROL_DEFAULTS,
    DATA,
    NRPN,
    PEDAL,
    RESET_CONTROLLERS,
    RPN,
    is_reset,
)
from midialign.midi.events import BEND, CONTROL, KEY_SIGNATURE, META, PORT, PRESSURE, PROGRAM, SYSEX

# A slot is one thing that is remembered: (kind, port, which). Its value is the messages that set it,
# the last of which names the track. A state lists its slots in the order in which they were set.
Slot = tuple[int, int, Any]
State = dict[Slot, tuple[Message, ...]]

# The kinds of slot, in the order in which they are restored.
_PORT, _SYSEX, _PROGRAM, _CONTROL, _PARAMETER, _SELECTION, _WHEEL, _KEY = range(8)

_BANKS, _PEDALS = (BANK, BANK + 32), (PEDAL, 66)
_DATA_FINE, _DATA_STEPS = DATA + 32, (96, 97)
_MONO, _POLY = 126, 127
_MOMENTARY = (84, 120, 123, 124, 125)
# Bend range, fine and coarse tuning, modulation depth; GS and XG's changes to a sound, centred on 64.
_PARAMETER_DEFAULTS = {
    (RPN, 0, 0): (2, 0),
    (RPN, 0, 1): (64, 0),
    (RPN, 0, 2): (64,),
    (RPN, 0, 5): (0, 64),
}
_PARAMETER_DEFAULTS |= {(NRPN, high, low): (64,) for high in (1, 24) for low in range(128)}
_UNIVERSAL_DEFAULTS = {b"\4\1": b"\x7f\x7f", b"\4\2": b"\0\x40", b"\4\3": b"\0\x40", b"\4\4": b"\0\x40"}


def states_before(source: Source, rows: Iterable[int]) -> dict[int, State]:
    """The state that the events before each of these rows leave."""
    events = source.events
    lasting = (events["status"] >= CONTROL) & (events["status"] != META) | is_meta(
        events, PORT, KEY_SIGNATURE
    )
    state: State = {}
    states, done = {}, 0
    for stop in sorted(set(rows)):
        found = done + np.flatnonzero(lasting[done:stop])
        fields = events[["track", "status", "data1", "data2"]][found].tolist()
        for row, port, values in zip(found.tolist(), source.ports[found].tolist(), fields, strict=True):
            if values[1] < SYSEX:
                _follow_channel(state, port, Message(*values))
            else:
                _follow_system(
                    state, port, Message._make([*values, source.payload(row)]), source.is_setup[row]
                )
        states[stop], done = dict(state), stop
    return states


def without_key(state: State) -> State:
    return {slot: value for slot, value in state.items() if slot[0] != _KEY}


def lift_pedals(state: State) -> list[Message]:
    """The messages that let go of the pedals that are down. `state` is updated."""
    lifted = {
        slot: (messages[0]._replace(data2=0),)
        for slot, messages in state.items()
        if slot[0] == _CONTROL and slot[2][1] in _PEDALS and messages[0].data2 >= 64
    }
    state.update(lifted)
    return [messages[0] for messages in lifted.values()]


def with_sysex_of(state: State, other: State) -> State:
    """`state`, with the SysEx settings that only `other` has."""
    return {slot: value for slot, value in other.items() if slot[0] == _SYSEX} | state


def restore(current: State, wanted: State, soon: State) -> list[Message]:
    """The messages that turn `current` into `wanted`.

    What `wanted` never set goes back to its default, unless the music sets it by the state `soon`.
    """
    unset = [slot for slot in current if slot not in wanted and (slot not in soon or _is_context(slot))]
    target = {slot: _default(slot, current[slot]) for slot in unset} | wanted
    for (kind, port, which), value in list(target.items()):
        if kind == _PARAMETER and value:  # setting it selects it, so the selection must be put back
            selection = (_SELECTION, port, which[0])
            target.setdefault(selection, _default(selection, value))
    now, messages = dict(current), []
    for slot, value in sorted(target.items(), key=lambda item: item[0][0]):
        if not value or _same(value, now.get(slot, ())):
            continue
        kind, port, which = slot
        if kind == _PROGRAM:  # one that was chosen before any bank is in bank 0
            given = [each.data1 for each in value[:-1]]
            stale = [now.get((_CONTROL, port, (which, bank)), ()) for bank in _BANKS if bank not in given]
            value = (*(each._replace(data2=0) for bank in stale for each in bank if each.data2), *value)
        for message in value:
            messages.append(message._replace(track=value[-1].track))
            if message.status < SYSEX:
                _follow_channel(now, port, message)
    return messages


def _is_context(slot: Slot) -> bool:
    """Whether a slot decides what other messages mean."""
    return slot[0] == _SELECTION or (slot[0] == _CONTROL and slot[2][1] in _BANKS)


def _same(one: tuple[Message, ...], other: tuple[Message, ...]) -> bool:
    return [message[1:] for message in one] == [message[1:] for message in other]


def _set(state: State, slot: Slot, *messages: Message) -> None:
    state.pop(slot, None)
    state[slot] = messages


def _follow_channel(state: State, port: int, message: Message) -> None:
    kind, channel, number = message.status & 0xF0, message.status & 15, message.data1
    selection = (_SELECTION, port, channel)
    slot: Slot
    if kind in (BEND, PRESSURE):
        state[_WHEEL, port, message.status] = (message,)
    elif kind == PROGRAM:
        banks = [each for bank in _BANKS for each in state.get((_CONTROL, port, (channel, bank)), ())]
        state[_PROGRAM, port, channel] = (*banks, message)
    elif NRPN - 1 <= number <= RPN:
        other_half = [each for each in state.get(selection, ()) if each.data1 == number ^ 1]
        halves = [*(other_half or [message._replace(data1=number ^ 1, data2=127)]), message]
        state[selection] = tuple(sorted(halves, key=lambda each: -each.data1))
    elif number in (DATA, _DATA_FINE, *_DATA_STEPS):
        chosen = state.get(selection, ())
        if chosen and (chosen[0].data2, chosen[1].data2) != (127, 127):
            slot = (_PARAMETER, port, (channel, chosen[0].data1, chosen[0].data2, chosen[1].data2))
            data = [each for each in state.get(slot, ())[2:] if number != DATA][:128]
            _set(state, slot, *chosen, *(each for each in data if each.data1 != _DATA_FINE), message)
    elif number == RESET_CONTROLLERS:
        controls = [(_CONTROL, port, (channel, each)) for each in CLEARED_BY_RESET]
        for slot in [
            *controls,
            selection,
            (_WHEEL, port, BEND | channel),
            (_WHEEL, port, PRESSURE | channel),
        ]:
            state.pop(slot, None)
    elif number not in _MOMENTARY:
        _set(state, (_CONTROL, port, (channel, min(number, _MONO))), message)


def _follow_system(state: State, port: int, message: Message, is_setup: bool) -> None:
    if message.status == META:
        slot = (_PORT, 0, message.track) if message.data1 == PORT else (_KEY, 0, None)
        state[slot] = (message,)
    elif not is_reset(message.payload):
        _set(state, (_SYSEX, port, _address(message.payload)), message)
    elif not is_setup:  # in the set-up, the order of the tracks is no order of play
        for slot in [slot for slot in state if slot[1] == port and slot[0] not in (_PORT, _KEY)]:
            del state[slot]


def _address(sysex: bytes) -> tuple[bytes, int]:
    """What a SysEx message sets, without the value. An unknown message is a setting of its own."""
    match list(sysex[:4]):
        case [0x41, _, 0x42 | 0x45, 0x12]:  # Roland
            return sysex[:7], len(sysex)
        case [0x43, _, 0x4C, _]:  # Yamaha
            return sysex[:6], len(sysex)
        case [0x7F, _, 4, _]:  # universal device control
            return sysex[:4], len(sysex)
    return sysex, 0


def _default(slot: Slot, value: tuple[Message, ...]) -> tuple[Message, ...]:
    """The messages that put a slot back as it is at power-on, or none if that is not known."""
    kind, _, which = slot
    last = value[-1]
    if kind == _PROGRAM:
        return (last._replace(data1=0),)
    if kind == _CONTROL:
        number = _POLY if which[1] == _MONO else which[1]
        return (last._replace(data1=number, data2=int(CONTROL_DEFAULTS[number])),)
    if kind == _PARAMETER and which[1:] in _PARAMETER_DEFAULTS:
        data = zip((DATA, _DATA_FINE), _PARAMETER_DEFAULTS[which[1:]], strict=False)
        return (*value[:2], *(last._replace(data1=number, data2=byte) for number, byte in data))
    if kind == _SELECTION:
        return last._replace(data1=RPN, data2=127), last._replace(data1=RPN - 1, data2=127)
    if kind == _WHEEL:
        return (last._replace(data1=0, data2=64 if which & 0xF0 == BEND else 0),)
    if kind == _KEY:
        return (last._replace(payload=b"\0\0"),)
    if kind == _SYSEX and last.payload[:1] == b"\x7f" and last.payload[2:4] in _UNIVERSAL_DEFAULTS:
        return (last._replace(payload=last.payload[:4] + _UNIVERSAL_DEFAULTS[last.payload[2:4]] + b"\xf7"),)
    return ()
