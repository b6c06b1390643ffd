"""Time signatures for printed bars of any length. A MIDI file has no other way to say where a bar begins."""

import math
from typing import Any

import numpy as np

TICKS_A_QUARTER = 960
_NOTE_VALUES = (1, 2, 4, 8, 16, 32)
_CLICK = bytes([24, 8])


def _full_ticks(measure: dict[str, Any]) -> float:
    count, unit = measure["metre"] or (0, 4)
    return 4 * TICKS_A_QUARTER * count / max(unit, 1)


def lead_in_ticks(bounds: np.ndarray, measures: list[dict[str, Any]]) -> int:
    """The rest that makes a whole bar of a pickup. `bounds` has each bar's first tick, and the end."""
    return max(round(_full_ticks(measures[0]) - bounds[1]), 0) if len(measures) > 1 else 0


def time_signatures(bounds: np.ndarray, measures: list[dict[str, Any]]) -> list[tuple[int, bytes]]:
    """Ticks and bytes. Two short bars that make a whole one, as around a repeat sign, count as that one."""
    starts, signatures, at, last = [0, *bounds[1:].tolist()], [], 0, None
    while at < len(measures):
        full, stop = _full_ticks(measures[at]), at + 1
        stop += stop < len(measures) and starts[stop] - starts[at] < full == starts[stop + 1] - starts[at]
        length = starts[stop] - starts[at]
        length = max(length, full) if stop == len(measures) else length
        own = (measures[at]["metre"] or (4, 4))[1]
        units = [each for each in _NOTE_VALUES if each >= own] or [4]
        unit = next((each for each in units if length * each % (4 * TICKS_A_QUARTER) == 0), units[0])
        count = length * unit / (4 * TICKS_A_QUARTER)
        data = bytes([min(max(math.ceil(count), 1), 255), unit.bit_length() - 1]) + _CLICK
        if data != last:
            signatures.append((starts[at], data))
        at, last = stop, data if count == data[0] else None
    return signatures
