"""The events that retiming adds to the first track: tempo, metre and markers."""

import numpy as np

from midialign.export.retime.bars import Grid
from midialign.export.retime.source import Message, Source
from midialign.midi.events import MARKER, META, TEMPO, TIME_SIGNATURE
from midialign.midi.timing import TempoMap

_USUAL_CLICK = bytes([24, 8])  # a click each quarter note, which has eight thirty-second notes


def conductor_events(source: Source, grid: Grid, tempo: TempoMap) -> np.ndarray:
    """The grid and its tempo, as events."""
    ticks = np.rint(grid.quarters * tempo.ticks_per_quarter)
    metas = [(ticks[row], TIME_SIGNATURE, payload) for row, payload in _time_signatures(source, grid)]
    microseconds = np.rint(tempo.tick_seconds * tempo.ticks_per_quarter * 1e6).astype(int).tolist()
    metas += [(at, TEMPO, each.to_bytes(3)) for at, each in zip(tempo.start_ticks, microseconds, strict=True)]
    metas += [(ticks[row], MARKER, text.encode()) for row, text in grid.markers]
    messages = [Message(0, META, kind, payload=payload) for _, kind, payload in metas]
    return source.new_events(messages, [at for at, _, _ in metas])


def _time_signatures(source: Source, grid: Grid) -> list[tuple[int, bytes]]:
    """One wherever the metre changes, and wherever the original states it."""
    score = source.score
    stated = {score.ticks[i]: score.file.payload(i) for i in score.file.metas(TIME_SIGNATURE, min_size=4)}
    clicks = {payload[:2]: payload[2:4] for payload in stated.values()}
    counts = np.diff(np.r_[grid.bar_starts, len(grid.times) - 1])
    signatures, current = [], b""
    for row, count in zip(grid.bar_starts.tolist(), counts.tolist(), strict=True):
        metre = bytes([count, int(grid.denominators[row]).bit_length() - 1])
        original = grid.original_rows[row]
        own = stated.get(score.beats.ticks[original], b"") if original >= 0 else b""
        if own[:2] == metre:
            signatures.append((row, own[:4]))
        elif metre != current:
            signatures.append((row, metre + clicks.get(metre, _USUAL_CLICK)))
        current = metre
    return signatures
