"""What the coarse pass finds."""

from dataclasses import dataclass, replace

import numpy as np

from midialign.alignment.default.hypotheses import Hypothesis
from midialign.features.smoothing import moving_mean
from midialign.timeline.segment import Segment
from midialign.timeline.time_map import to_first

_LOCAL_SECONDS = 3.0  # to each side, over which frame scores are averaged
_TYPICAL = 0.7  # the quantile of those means that is typical
_POOR_SHARE = 0.6  # of the typical score


@dataclass(frozen=True, eq=False)
class CoarsePath:
    hypothesis: Hypothesis
    segments: list[Segment]
    score: float  # the mean over the recording, with the hypothesis's prior
    score_seconds: float  # of the whole score, in which it was looked for
    step: float  # seconds from one frame to the next
    frame_scores: np.ndarray  # the emission score of each frame, or 0 outside the segments

    @property
    def typical_score(self) -> float:
        """The frame score where the music fits well."""
        return (
            float(np.quantile(self._local_scores[self.frame_scores != 0], _TYPICAL)) if self.segments else 0.0
        )

    def transposed(self, semitones: int) -> "CoarsePath":
        main, *others = (each + semitones for each in self.hypothesis.transpositions)
        return replace(
            self,
            hypothesis=replace(self.hypothesis, transposition=main, key_changes=tuple(others)),
            segments=[replace(each, transposition=each.transposition + semitones) for each in self.segments],
        )

    def playings(self, times: np.ndarray) -> np.ndarray:
        """How often the music at these times of the recording is played, or 0 where there is none."""
        written = to_first(self.segments, times)
        return sum((each.holds(written) for each in self.segments), np.zeros(len(times)))

    def is_doubted(self) -> np.ndarray:
        """For each frame, whether it has no music, repeated music, or music that fits poorly."""
        times = np.arange(len(self.frame_scores)) * self.step
        return (self.playings(times) != 1) | (self._local_scores < _POOR_SHARE * self.typical_score)

    @property
    def _local_scores(self) -> np.ndarray:
        return moving_mean(self.frame_scores, round(_LOCAL_SECONDS / self.step))
