"""An alignment as plain data, which is all that the exports and the report see."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from midialign._storage.version import VERSION
from midialign.audio.decode import Audio
from midialign.errors import MidialignError
from midialign.midi.score import Score
from midialign.timeline.placement import Placement
from midialign.timeline.segment import Segment
from midialign.timeline.time_map import main_transposition

Verdict = Literal["match", "unsure", "no-match"]


@dataclass(frozen=True, eq=False, repr=False)
class Alignment:
    """A time map from a score to a recording, and how far to trust it."""

    score: Score
    segments: tuple[Segment, ...]  # in the order played, disjoint in the recording; none if nothing fits
    confidence: float  # 0 to 1; the default method's estimate of the share of notes within 50 ms
    verdict: Verdict
    audio_coverage: float  # the share of the recording's sounding time that the segments span
    midi_coverage: float  # the share of the score's notes that are played at least once
    audio_duration: float
    method: str
    tuning_cents: float = 0.0  # the recording's median, against A = 440 Hz
    tuning_curve: tuple[float, ...] = ()  # if it drifts: cents, at even steps from its start to its end
    absent_parts: tuple[int, ...] = ()  # indices into score.parts that the recording seems to lack
    paper_score: float | None = None  # only from the paper's method; lower is better
    damage: tuple[str, ...] = ()  # what could not be read in either file, each naming its file
    recording: "Audio | None" = None  # as `align` took it
    video_offset: float | None = None  # seconds by which the sound starts after the picture, if there is one
    version: str = VERSION  # of the midialign that aligned it
    options: dict[str, Any] = field(default_factory=dict)  # the settings and constraints of `align`, as JSON
    alternatives: tuple[Self, ...] = ()  # for other places that fit about as well, best first
    presence: np.ndarray | None = None  # for each row of `notes`, 1 or less if it is not heard at its pitch

    def cents_at(self, audio_times: np.ndarray) -> np.ndarray:
        """The tuning at these times."""
        curve = self.tuning_curve or (self.tuning_cents,)
        return np.interp(audio_times, np.linspace(0, self.audio_duration, len(curve)), curve)

    @cached_property
    def transposition(self) -> int:
        """Semitones from the score up to most of the recording."""
        return main_transposition(self.segments)

    @cached_property
    def placement(self) -> Placement:
        return Placement(self.score, self.segments, self.audio_duration)

    @cached_property
    def notes(self) -> np.ndarray:
        """The notes along the time map, in order: `start`, `end`, `pitch`, `bar`, `beat`, `confidence` and
        more.
        """
        notes = self.placement.notes.copy()
        notes["confidence"] *= 1 if self.presence is None else self.presence
        return notes

    @property
    def beats(self) -> np.ndarray:
        """The beats as played, with the same times, place and confidence as `notes`."""
        return self.placement.beats

    @property
    def bars(self) -> np.ndarray:
        """The bars as played. Each has the mean confidence of its notes' times, or NaN if it has none."""
        return self.placement.bars

    @property
    def audio(self) -> Audio:
        """The recording, for what cannot do without it."""
        if self.recording is None:
            raise MidialignError(
                "this result has no recording; give it one: dataclasses.replace(result, recording=...)"
            )
        return self.recording

    @property
    def audio_path(self) -> Path | None:
        return Path(self.recording) if isinstance(self.recording, str | os.PathLike) else None

    @property
    def audio_name(self) -> str:
        """Without its folder."""
        return Path(self.audio_path or getattr(self.recording, "name", "recording")).name
