"""What the user knows, checked against the score."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real

import numpy as np

from midialign.errors import MidialignError
from midialign.features.roll import Voices
from midialign.midi.score import Score


@dataclass(frozen=True)
class Steering:
    anchors: tuple[tuple[float, float], ...] = ()  # (MIDI seconds, recording seconds), both rising
    max_shift: float | None = None
    transposition: int | None = None
    jumps: bool = True
    parts: tuple[int, ...] | None = None  # the indices into Score.parts to listen for

    def voices(self, score: Score) -> Voices:
        """The notes to listen for."""
        notes = score.notes
        return Voices.of(notes if self.parts is None else notes[np.isin(notes["part"], self.parts)])


def steering_of(
    score: Score,
    anchors: Iterable[tuple[float, float]] | None,
    max_shift: float | None,
    transposition: int | None,
    jumps: bool,
    tracks: Iterable[int | str] | None,
) -> Steering:
    """From the keywords of `midialign.align`."""
    pairs = () if anchors is None else _anchors(anchors, score)
    if max_shift is not None and not (isinstance(max_shift, Real) and 0 < max_shift < math.inf):
        raise MidialignError(f"the maximum shift must be a positive number of seconds, not {max_shift!r}")
    for anchor in pairs:
        if max_shift is not None and abs(anchor[1] - anchor[0]) > max_shift:
            raise MidialignError(
                f"{anchor_name(anchor, score)} moves its note by more than the maximum shift, {max_shift} s"
            )
    if transposition is not None and transposition not in range(-24, 25):
        raise MidialignError(
            f"the transposition must be a whole number from -24 to 24, not {transposition!r}"
        )
    key = None if transposition is None else int(transposition)
    return Steering(pairs, max_shift, key, jumps, None if tracks is None else _parts(tracks, score))


def anchor_name(anchor: tuple[float, float], score: Score) -> str:
    """Such as "the anchor of bar 9, beat 2 at 1:03.20"."""
    bar, beat = score.beats.locate(anchor[0])
    minutes, seconds = divmod(round(anchor[1], 2), 60)
    return f"the anchor of bar {bar}{f', beat {beat:.3g}' * bool(beat != 1)} at {minutes:.0f}:{seconds:05.2f}"


def _anchors(anchors: Iterable[tuple[float, float]], score: Score) -> tuple[tuple[float, float], ...]:
    try:
        pairs = tuple((float(midi_time), float(audio_time)) for midi_time, audio_time in anchors)
    except (TypeError, ValueError):
        raise MidialignError("anchors must be pairs of numbers: (MIDI seconds, recording seconds)") from None
    for number, (midi_time, audio_time) in enumerate(pairs, 1):
        if not (0 <= midi_time <= score.beats.times[-1] and 0 <= audio_time < math.inf):
            where = f"({midi_time:g} s, {audio_time:g} s)"
            raise MidialignError(f"anchor {number} {where} lies outside {score.name} or the recording")
    for number, (before, after) in enumerate(pairwise(pairs), 1):
        if after[0] <= before[0] or after[1] <= before[1]:
            raise MidialignError(f"anchors {number} and {number + 1} go backwards: {before}, then {after}")
    return pairs


def _parts(tracks: Iterable[int | str], score: Score) -> tuple[int, ...]:
    chosen: set[int] = set()
    for track in [tracks] if isinstance(tracks, int | str) else tracks:
        wanted = str(track).strip().casefold()
        found = {n for n, part in enumerate(score.parts) if wanted == str(part.track + 1)}
        found = found or {n for n, part in enumerate(score.parts) if wanted == part.name.casefold()}
        if not found:
            known = ", ".join(
                dict.fromkeys(f"{part.track + 1} {part.name or '(unnamed)'}" for part in score.parts)
            )
            raise MidialignError(f"{score.name} has no track {track!r} with notes. It has: {known}")
        chosen |= found
    if not chosen:
        raise MidialignError("the list of tracks to listen for is empty")
    return tuple(sorted(chosen))
