"""What the user knows, checked against the score, and what it rules out."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from midialign._storage.files import PathLike
from midialign.errors import MidialignError
from midialign.features.grid import ONSET_FRAME_SECONDS
from midialign.features.templates import Templates
from midialign.midi.score import Score
from midialign.timeline.segment import Segment
from midialign.timeline.time_map import TimeMap

_ANCHOR_SECONDS = 0.05  # how exactly people place an anchor
_ANCHOR_REACH = (1.0, 2.0)  # seconds of the score and of the recording, within which a segment owns an anchor
_TUNING_SLACK = 15.0  # cents
_EPSILON = 1e-5


@dataclass(frozen=True)
class Constraints:
    # (MIDI seconds, recording seconds), rising in the recording.
    anchors: tuple[tuple[float, float], ...] = ()
    max_shift: float | None = None
    transposition: int | None = None
    jumps: bool = True
    parts: tuple[int, ...] | None = None  # the indices into Score.parts to listen for
    soundfont: PathLike | None = None
    any_tempo: bool = False  # the score's own tempo may be far off
    is_transcribed: bool = False  # the score is another recording's notes, and has no beats
    alternatives: bool = True  # whether to look for other places that fit

    @property
    def steer(self) -> bool:
        """Whether any is given that a plain warping path cannot obey."""
        return replace(self, jumps=True, soundfont=None, any_tempo=False) != FREE

    def templates(self, score: Score) -> Templates:
        """The notes to listen for."""
        notes = score.notes
        return Templates.of(notes if self.parts is None else notes[np.isin(notes["part"], self.parts)])

    def transpositions(self, tuning_cents: np.ndarray) -> range:
        """Those to try. With drift, or near a quarter tone, a recording is heard a semitone off its key."""
        if self.transposition is None:
            return range(-6, 6)
        flattest = (tuning_cents.min() - _TUNING_SLACK) / 100
        sharpest = (tuning_cents.max() + _TUNING_SLACK) / 100
        return range(self.transposition - round(sharpest), self.transposition - round(flattest) + 1)

    def starting_path(self, score: Score) -> tuple[Segment, float] | None:
        """A time map that is known to be nearly right, and how many seconds the true one may be from it."""
        whole = np.array([0, score.duration + 1])
        return None if self.max_shift is None else (Segment.through(whole, whole), self.max_shift)

    def anchors_in(self, segment: Segment) -> list[tuple[float, float]]:
        """Those of this segment, and not of another that plays the same bars."""
        return [
            (midi_time, audio_time)
            for midi_time, audio_time in self.anchors
            if segment.start - _ANCHOR_REACH[0] <= midi_time <= segment.stop + _ANCHOR_REACH[0]
            and abs(segment.to_second(midi_time) - audio_time) < _ANCHOR_REACH[1]
        ]

    def log_prior(
        self, segment: Segment, midi_times: np.ndarray, candidates: np.ndarray
    ) -> np.ndarray | float:
        """For recording times shaped (onsets, candidates): zero, and far less for those ruled out."""
        anchors = self.anchors_in(segment)
        if not anchors and self.max_shift is None:
            return 0.0
        beyond = np.abs(candidates - midi_times[:, None]) - (self.max_shift or np.inf)
        deviations = np.maximum(beyond, 0) / ONSET_FRAME_SECONDS
        for midi_time, audio_time in anchors:
            nearest = np.abs(midi_times - midi_time).argmin()
            lead = segment.to_second(midi_times[nearest]) - segment.to_second(midi_time)
            deviations[nearest] += np.abs(candidates[nearest] - lead - audio_time) / (
                _ANCHOR_SECONDS + abs(lead) / 4
            )
        return -(deviations**2)

    def imposed(self, segment: Segment) -> Segment:
        """Exactly through the anchors, and exactly within the maximum shift."""
        midi_times, audio_times = segment.midi_times, segment.audio_times
        if self.max_shift is not None:
            limit = self.max_shift * (1 - 1e-4)
            audio_times = np.clip(audio_times, midi_times - limit, midi_times + limit)
        for midi_time, audio_time in self.anchors_in(segment):
            earlier = (midi_times < midi_time - _EPSILON) & (audio_times < audio_time - _EPSILON)
            later = (midi_times > midi_time + _EPSILON) & (audio_times > audio_time + _EPSILON)
            midi_times = np.r_[midi_times[earlier], midi_time, midi_times[later]]
            audio_times = np.r_[audio_times[earlier], audio_time, audio_times[later]]
        return replace(segment.resampled(midi_times), second_times=audio_times)

    def check_reachable(self, score: Score, audio_duration: float) -> None:
        for anchor in self.anchors:
            if anchor[1] > audio_duration:
                raise MidialignError(
                    f"{_name(anchor, score)} cannot be met: the recording ends at {audio_duration:.2f} s"
                )

    def check_met(self, score: Score, segments: TimeMap) -> None:
        met = {anchor for segment in segments for anchor in self.anchors_in(segment)}
        for anchor in self.anchors:
            if anchor not in met:
                raise MidialignError(
                    f"{_name(anchor, score)} cannot be met: too few notes of {score.name} fit around it"
                )

    def as_options(self, score: Score) -> dict[str, Any]:
        """As JSON, under the keywords of `midialign.align`."""
        return {
            "anchors": [list(anchor) for anchor in self.anchors],
            "max_shift": self.max_shift and float(self.max_shift),
            "transposition": self.transposition,
            "jumps": bool(self.jumps),
            "tracks": self.parts and sorted({score.parts[index].track + 1 for index in self.parts}),
            "soundfont": self.soundfont and Path(self.soundfont).name,
        }


FREE = Constraints()


def constraints_of(
    score: Score,
    anchors: Iterable[tuple[float, float]] | None,
    max_shift: float | None,
    transposition: int | None,
    jumps: bool,
    tracks: Iterable[int | str] | None,
    soundfont: PathLike | None,
) -> Constraints:
    """From the keywords of `midialign.align`."""
    pairs = () if anchors is None else _anchors(anchors, score)
    if max_shift is not None and not (isinstance(max_shift, Real) and 0 < max_shift < math.inf):
        raise MidialignError(f"the maximum shift must be a positive number of seconds, not {max_shift!r}")
    for anchor in pairs:
        if max_shift is not None and abs(anchor[1] - anchor[0]) > max_shift:
            raise MidialignError(
                f"{_name(anchor, score)} moves its note by more than the maximum shift, {max_shift} s"
            )
    for before, after in pairwise(pairs):
        if after[0] <= before[0] and (max_shift is not None or not jumps):
            raise MidialignError(f"{_name(after, score)} goes back in the MIDI, but repeats are ruled out")
    if transposition is not None and transposition not in range(-24, 25):
        raise MidialignError(
            f"the transposition must be a whole number from -24 to 24, not {transposition!r}"
        )
    key = None if transposition is None else int(transposition)
    return Constraints(
        pairs,
        max_shift,
        key,
        jumps,
        None if tracks is None else _parts(tracks, score),
        soundfont,
        bool(score.sheet),
    )


def _name(anchor: tuple[float, float], score: Score) -> str:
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
        if after[1] <= before[1]:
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
