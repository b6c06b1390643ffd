"""The match file format, version 1.0.0 (https://cpjku.github.io/matchfile): pairs of written and played
notes.

The score is written out as it was played, so bars and beats count on through a repeat. A note's id ends in
the number of its playing.
"""

import re
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np

from midialign.midi.key import likeliest_signature, spelled
from midialign.timeline.alignment import Alignment

_CLOCK_UNITS, _CLOCK_RATE = 480, 500_000  # ticks and microseconds in a quarter note
_FINEST = 384  # parts of a whole note
_NOT_IN_A_NAME = re.compile(r"[^\w. -]")
_MODIFIERS = {-2: "bb", -1: "b", 0: "n", 1: "#", 2: "##"}


def match_lines(result: Alignment, rows: np.ndarray, parts: np.ndarray) -> Iterator[str]:
    """Each line without its full stop, for PERFORMED `rows` and their parts."""
    score, grid, bars = result.score, result.score.beats, result.bars
    yield "info(matchFileVersion,1.0.0)"
    for name, value in (("scoreFileName", Path(score.name).name), ("audioFileName", result.audio_name)):
        yield f"info({name},{_NOT_IN_A_NAME.sub('_', value)})"
    yield f"info(midiClockUnits,{_CLOCK_UNITS})"
    yield f"info(midiClockRate,{_CLOCK_RATE})"

    # Each bar as played: its downbeat's row in the grid, and the beats from the first downbeat to its own.
    lines = grid.times[grid.bar_rows[1:-1]] - 1e-7
    indices = np.searchsorted(lines, bars["midi_start"])
    goes_on = np.r_[False, (np.diff(indices) == 0) & (np.diff(bars["midi_start"]) > 0)]
    downbeats, measures = grid.bar_rows[indices], np.cumsum(~goes_on)
    sizes = np.diff(grid.bar_rows)[indices] * ~np.r_[goes_on[1:], False]
    origins = np.cumsum(sizes) - sizes

    sharps, minor = np.frombuffer(likeliest_signature(score.notes), np.int8).tolist()
    letter, accidental, _ = spelled((7 * sharps + 9 * minor) % 12, sharps)
    yield f"scoreprop(keySignature,{letter}{_MODIFIERS[accidental].strip('n')}{'m' * minor},1:1,0,0.0000)"
    metres = [f"{grid.numerators[row]}/{grid.denominators[row]}" for row in downbeats]
    for at, metre in enumerate(metres):
        if not at or metre != metres[at - 1]:
            yield f"scoreprop(timeSignature,{metre},{measures[at]}:1,0,{origins[at]:.4f})"

    playings = np.zeros(len(score.notes), int)
    places = bars["passage"] * len(grid.times) + indices
    for number, (row, part) in enumerate(zip(rows, parts.tolist(), strict=True)):
        start, end = (round(row[name] * _CLOCK_UNITS * 1e6 / _CLOCK_RATE) for name in ("start", "end"))
        channel, track = score.parts[part].channel, score.parts[part].track
        fields = row["pitch"], start, max(end, start + 1), row["velocity"], channel, track
        played = f"note(n{number},{','.join(map(str, fields))})"
        if row["status"] == "extra":
            yield f"insertion-{played}"
            continue
        note = score.notes[row["note"]]
        playings[row["note"]] += 1
        at = np.searchsorted(places, row["passage"] * len(grid.times) + np.searchsorted(lines, note["start"]))
        onset, offset = (
            np.interp([note["start"], note["end"]], grid.times, np.arange(len(grid.times))) - downbeats[at]
        )
        beat, whole = int(onset + 1e-6), int(grid.denominators[downbeats[at]])
        within, length = (
            Fraction(each / whole).limit_denominator(_FINEST) for each in (onset - beat, offset - onset)
        )
        letter, accidental, octave = spelled(int(note["pitch"]), sharps)
        written = (
            f"snote(s{row['note']}-{playings[row['note']]},[{letter},{_MODIFIERS[accidental]}],{octave},"
            f"{measures[at]}:{beat + 1},{within},{length},"
            f"{origins[at] + onset:.4f},{origins[at] + offset:.4f},[v1,staff{part + 1}])"
        )
        yield f"{written}-{'deletion' if row['status'] == 'missing' else played}"
