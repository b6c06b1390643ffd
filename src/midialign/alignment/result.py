"""What every aligner returns."""

from dataclasses import dataclass
from typing import Literal

from midialign.alignment.segment import Segment
from midialign.midi.score import Score

Verdict = Literal["match", "unsure", "no-match"]


@dataclass(frozen=True, eq=False)
class Result:
    """A time map from a score to a recording, and how far to trust it."""

    score: Score
    segments: tuple[Segment, ...]  # in the order played, disjoint in the recording; none if nothing fits
    confidence: float  # 0 to 1; the default method's estimate of the share of notes within 50 ms
    verdict: Verdict
    audio_coverage: float  # the share of the recording's sounding time that the segments span
    midi_coverage: float  # the share of the MIDI's notes that are played at least once
    audio_duration: float
    method: str
    transposition: int = 0  # semitones from the MIDI up to the recording, -6 to +5
    tuning_cents: float = 0.0  # of the recording, against A = 440 Hz
    absent_parts: tuple[int, ...] = ()  # indices into score.parts that the recording seems to lack
    paper_score: float | None = None  # only from the paper's method; lower is better
    damage: tuple[str, ...] = ()  # what could not be read in either file, each naming its file
