"""A time map, made ready for retiming."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from midialign.midi.score import Score

_BREATH_SECONDS = 2.0  # notes are held through a shorter stop, and released at a longer one
_PACE_SECONDS = 4.0  # how much of a passage's edge tells the pace at which it would go on


@dataclass(frozen=True, eq=False)
class Passage:
    """Music that is played without a jump or a stop: the events from `start` up to, but not at, `stop`."""

    midi_times: np.ndarray
    audio_times: np.ndarray
    resumes: bool  # it goes on from where the passage before stopped
    silent_by: float  # the recording time at which whatever still sounds is released

    @property
    def start(self) -> float:
        return float(self.midi_times[0])

    @property
    def stop(self) -> float:
        return float(self.midi_times[-1])

    @cached_property
    def _paces(self) -> np.ndarray:
        """Recording seconds a MIDI second, at each end. A median, so that one pause does not count."""
        steps = np.linspace(0, min(_PACE_SECONDS, self.stop - self.start), 10)
        edges = np.interp([self.start + steps, self.stop - steps[::-1]], self.midi_times, self.audio_times)
        return np.median(np.diff(edges), axis=1) / steps[1]

    def extended(self, midi_times: ArrayLike) -> np.ndarray:
        """Recording times, as if the passage went on at both ends."""
        times = np.asarray(midi_times)
        before, after = np.minimum(times - self.start, 0), np.maximum(times - self.stop, 0)
        inside = np.interp(times, self.midi_times, self.audio_times)
        return inside + before * self._paces[0] + after * self._paces[1]

    def to_audio(self, midi_times: ArrayLike) -> np.ndarray:
        """When events at these MIDI times are played."""
        return np.clip(self.extended(midi_times), self.audio_times[0], self.silent_by)


def passages_of(
    score: Score, time_map: Iterable[tuple[np.ndarray, np.ndarray]], audio_duration: float
) -> list[Passage]:
    """Join the stretches that only a breath divides, and give the music's last notes room to ring."""
    onsets = score.notes["start"]
    joined: list[tuple[np.ndarray, np.ndarray, bool]] = []
    for midi, audio in time_map:
        resumes = bool(joined) and _goes_on(onsets, joined[-1][0][-1], midi[0])
        if resumes and audio[0] - joined[-1][1][-1] < _BREATH_SECONDS:
            earlier_midi, earlier_audio, resumes = joined.pop()
            earlier_midi = np.minimum(earlier_midi, midi[0])  # of two equal knots, np.interp takes the later
            midi, audio = np.r_[earlier_midi, midi], np.r_[earlier_audio, audio]
        joined.append((midi, audio, resumes))
    if not joined:
        return []
    next_starts = [audio[0] for _, audio, _ in joined[1:]] + [audio_duration]
    return [
        Passage(midi, audio, resumes, max(audio[-1], room) if midi[-1] > onsets[-1] else audio[-1])
        for (midi, audio, resumes), room in zip(joined, next_starts, strict=True)
    ]


def _goes_on(onsets: np.ndarray, stop: float, start: float) -> bool:
    """Whether going from `stop` to `start` is no jump: it is short, and skips or repeats no note."""
    first, second = np.searchsorted(onsets, [stop, start])
    return bool(first == second and -1e-3 < start - stop < 0.25)
