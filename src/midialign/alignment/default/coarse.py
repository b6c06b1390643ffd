"""The coarse pass: which passages of the score are played, in what order, and roughly when."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from midialign.alignment.constraints import Constraints
from midialign.alignment.default.emissions import recording_frames, score_frames, standardized
from midialign.alignment.default.hypotheses import ROUGH_FRAMES, Hypothesis, likely_hypotheses
from midialign.alignment.default.likelihoods import Likelihoods
from midialign.alignment.default.settings import Settings
from midialign.alignment.default.viterbi import NOWHERE, Path, TransitionCosts, best_path
from midialign.features.grid import FRAME_SECONDS
from midialign.features.smoothing import rising, smoothed
from midialign.features.templates import Templates
from midialign.timeline.segment import Segment

_BLOCK_ROWS = 128  # of emissions at a time, which stay in the processor's cache
_MOST_CELLS = 25e6  # past this, a coarser pass goes first, and the path keeps to a band around its path
_BAND_SECONDS = 45.0  # the half width of that band
_CLEAR_SCORE, _CLEAR_SECONDS = (
    1.0,
    12.0,
)  # around one segment with this mean frame score, a narrow band will do
_NEAR_SECONDS = 4.0  # of the score; a shorter jump forward costs less
_ANCHORED_SECONDS = 6.0  # this near an anchor, jumps cost more and frames score more, so that it is no island
_ANCHORED_JUMP_FACTOR, _ANCHORED_BONUS = 4.0, 1.0
_FORBIDDEN = 1e5
_SMOOTHING_SECONDS = 0.4  # evens out the path's whole steps
_SHORTEST_ROWS = 4  # of a segment


@dataclass(frozen=True, eq=False)
class CoarsePath:
    hypothesis: Hypothesis
    segments: list[Segment]
    score: float  # the mean over the recording, with the hypothesis's prior
    step: float  # seconds from one frame to the next
    frame_scores: np.ndarray  # the emission score of each frame, or 0 outside the segments


class CoarsePass:
    """Decodes a recording against a score. It keeps what several hypotheses can share."""

    def __init__(
        self,
        likelihoods: Likelihoods,
        settings: Settings,
        constraints: Constraints,
        start: tuple[Segment, float] | None = None,
    ) -> None:
        """`start` is a path that is nearly right, and the half width of the band around it."""
        self.likelihoods, self.settings, self.constraints, self.start = (
            likelihoods,
            settings,
            constraints,
            start,
        )
        self._frames: dict[int, np.ndarray] = {}

    def rough_paths(self, templates: Templates) -> list[CoarsePath]:
        """One for each likely transposition and tempo."""
        known = self.constraints.transposition, self.start and 1 / self.start[0].pace
        likely = likely_hypotheses(
            self.likelihoods, self._pooled(ROUGH_FRAMES), templates, self.settings, *known
        )
        return [self.decode(templates, hypothesis, ROUGH_FRAMES) for hypothesis in likely]

    def decode(
        self, templates: Templates, hypothesis: Hypothesis, frames: int, rough: CoarsePath | None = None
    ) -> CoarsePath:
        """The best path, in steps of `frames` of the network's frames. A clear `rough` one saves work."""
        settings, step = self.settings, frames * FRAME_SECONDS
        written = score_frames(
            templates.transposed(hypothesis.transposition), step * hypothesis.speed, settings
        )
        heard, written = standardized(self._pooled(frames), written, step, settings)
        times, columns = np.arange(len(heard)) * step, written.shape[1]
        anchored = np.zeros(len(times), bool)
        for _, audio_time in self.constraints.anchors:
            anchored |= np.abs(times - audio_time) < _ANCHORED_SECONDS
        null_scores = (settings.rest_level - _ANCHORED_BONUS * anchored).astype(np.float32)[:, None]
        centres, width = self._band(templates, hypothesis, frames, times, rough)
        lows, highs = (np.array([centres - width, centres + width]) / step / hypothesis.speed).clip(
            0, columns - 1
        )

        def blocks() -> Iterator[tuple[int, np.ndarray]]:
            for first in range(0, len(times), _BLOCK_ROWS):
                block = slice(first, first + _BLOCK_ROWS)
                low, high = int(lows[block].min()), int(highs[block].max()) + 1
                scores = heard[block] @ written[:, low:high]
                scores -= null_scores[block]
                if self.start:  # elsewhere the band only saves work, and a block's corners may be used
                    here = np.arange(low, high)
                    scores[(here < lows[block, None]) | (here > highs[block, None])] = -np.inf
                yield low, np.maximum(scores, -settings.worst_fit, out=scores)

        path = best_path(blocks(), self._costs(templates, anchored, columns, step, hypothesis.speed))
        scores = np.einsum("rk,kr->r", heard, written[:, path.columns]) * (path.columns != NOWHERE)
        mean = path.score / len(scores) + hypothesis.log_prior
        return CoarsePath(hypothesis, _segments(path, step, hypothesis), mean, step, scores)

    def _pooled(self, frames: int) -> np.ndarray:
        if frames not in self._frames:
            self._frames[frames] = recording_frames(self.likelihoods, frames, self.settings)
        return self._frames[frames]

    def _band(
        self,
        templates: Templates,
        hypothesis: Hypothesis,
        frames: int,
        times: np.ndarray,
        rough: CoarsePath | None,
    ) -> tuple[np.ndarray, float]:
        """For each of these recording `times`, a time in the score, and how far from it the path may go."""
        step = frames * FRAME_SECONDS
        if self.start:
            return self.start[0].to_first(times), self.start[1] + step
        if rough and len(rough.segments) == 1 and rough.score > _CLEAR_SCORE:
            return rough.segments[0].to_first(times), _CLEAR_SECONDS
        length = templates.ends.max()
        cells = len(times) * length / hypothesis.speed / step
        if cells > _MOST_CELLS and length > 4 * _BAND_SECONDS:
            coarser = self.decode(templates, hypothesis, frames * int(np.sqrt(cells / _MOST_CELLS) + 1))
            if coarser.segments:
                knots = np.hstack([[each.second_times, each.first_times] for each in coarser.segments])
                return np.interp(times, *knots), _BAND_SECONDS
            return times * hypothesis.speed, _BAND_SECONDS
        return times, np.inf

    def _costs(
        self, templates: Templates, anchored: np.ndarray, columns: int, step: float, speed: float
    ) -> TransitionCosts:
        settings = self.settings
        jump = settings.jump_price / step if self.constraints.jumps and not self.start else _FORBIDDEN
        pins = np.full(len(anchored), NOWHERE)
        for midi_time, audio_time in self.constraints.anchors:
            row = min(round(audio_time / step), len(pins) - 1)
            pins[row] = min(round(midi_time / step / speed), columns - 1)
        times = np.arange(columns) * step * speed
        inside = np.clip([times - templates.starts[0], templates.starts[-1] - times], 0, 1)
        return TransitionCosts(
            step=settings.bend_price,
            jumps=jump * np.where(anchored, _ANCHORED_JUMP_FACTOR, 1.0),
            near_share=settings.near_jump_share * settings.jump_price / step / jump,
            near=_NEAR_SECONDS / step,
            backward=settings.rewind_price,
            starts=inside[0] * settings.edge_price / step,
            stops=inside[1] * settings.edge_price / step,
            pins=pins,
        )


def _segments(path: Path, step: float, hypothesis: Hypothesis) -> list[Segment]:
    segments = []
    for rows in np.split(np.arange(len(path.columns)), np.flatnonzero(path.entered)):
        rows = rows[path.columns[rows] != NOWHERE]
        if len(rows) >= _SHORTEST_ROWS:
            columns = smoothed(path.columns[rows] - rows, _SMOOTHING_SECONDS / step) + rows
            midi_times = rising(columns, 0.01) * step * hypothesis.speed
            segment = Segment.through(midi_times, rows * step, hypothesis.transposition)
            segments.append(segment.between(segment.start - step, segment.stop + step))
    return segments
